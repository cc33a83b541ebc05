# errand's own tests, and the real agents against mock model APIs. No login or secret is used.
name: CI

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-node@v5
        with:
          node-version: 24

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install the oldest Rust that Cargo.toml allows
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"

      - name: Build
        id: build
        run: cargo build --locked --bins --examples

      - name: Test the sandbox on the system as it is shipped
        run: target/debug/errand doctor --self-test --verbose

      - name: Allow user namespaces, which the tests need
        if: ${{ !cancelled() && runner.os == 'Linux' }}
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install the library with which the mock reads Codex's requests
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: brew install zstd

      - name: Run errand's own tests
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        # The usual one on macOS leaves no room in a path for a socket.
        env:
          TMPDIR: /tmp
        run: cargo test --locked --no-fail-fast

      - name: Run the contract with the real agents
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        env:
          ERRAND_BIN: target/debug/errand
          ERRAND_DISPOSABLE_MACHINE: "1"
        run: tests/real/run test_contract.py test_sandbox.py test_loopback.py

      - name: Show what Seatbelt denied
        if: ${{ failure() && runner.os == 'macOS' }}
        run: |
          log show --last 90m --style compact --predicate 'sender == "Sandbox"' |
            sed -n 's/.*Sandbox: \([^(]*\)([0-9]*) deny([0-9]*)/\1/p' | sort | uniq -c | sort -rn | sed -n 1,200p
