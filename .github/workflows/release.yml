# A tag such as v0.1.0 gives a draft release. Started by hand, it only tests, builds and packs.
# Nothing is published to a registry.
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
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the oldest Rust that Cargo.toml allows
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"

      - name: Install micromamba, which fetches glibc 2.28
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2

      - name: Install valgrind, by which the binary's functions are put in order
        if: runner.os == 'Linux' && runner.arch == 'X64'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends valgrind

      - name: Allow user namespaces, which the tests need
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Test
        # The usual one on macOS leaves no room in a path for DSH's socket.
        env:
          TMPDIR: /tmp
        run: cargo test --locked --no-fail-fast

      - name: Build
        run: |
          packaging/build target/binaries
          echo "$PWD/target/binaries/$(rustc --print host-tuple)" >> "$GITHUB_PATH"

      - name: Run a task with the binary
        run: HOME=$(mktemp -d) errand run -p demo Hello

      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: test "$(errand --version)" = "errand ${GITHUB_REF_NAME#v}"

      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: target/binaries
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          path: target/binaries
          merge-multiple: true

      - name: Pack
        run: packaging/pack target/binaries target/packages

      - name: Install the tarballs, and run a task
        run: |
          npm install -g --offline --prefix "$RUNNER_TEMP" target/packages/errand-router-{[0-9],linux-x64}*.tgz
          HOME=$(mktemp -d) "$RUNNER_TEMP/bin/errand" run -p demo Hello

      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
