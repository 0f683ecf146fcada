name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: scripts/${{ matrix.script }}
    runs-on: ubuntu-24.04
    # The tests' pictures and driver workarounds are those of Debian 12's lavapipe.
    container: rust:1.95-bookworm
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        script: [lint, test]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.script }}
          workspaces: |
            .
            examples
      - run: scripts/${{ matrix.script }}
