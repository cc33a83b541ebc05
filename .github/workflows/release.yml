# A tag such as v0.1.0 gives a draft release. Started by hand, it only tests and builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the oldest Rust that Cargo.toml allows
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"

      - name: Test
        # The usual one on macOS leaves no room in a path for DSH's socket.
        env:
          TMPDIR: /tmp
        run: cargo test --locked --no-fail-fast

      - name: Build
        run: cargo build --locked --release

      - name: Run a task with the binary
        run: HOME=$(mktemp -d) target/release/errand run -p demo Hello

      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: test "$(target/release/errand --version)" = "errand ${GITHUB_REF_NAME#v}"

      - name: Pack
        run: |
          name=errand-$TARGET
          mkdir "$name"
          cp -R target/release/errand README.md CHANGELOG.md SECURITY.md LICENSE docs config "$name"
          tar -czf "$name.tar.gz" "$name"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: errand-*.tar.gz
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum errand-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes errand-*.tar.gz SHA256SUMS
