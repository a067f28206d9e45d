name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Tests that need root or the public vectors are skipped, and listed as such. .ci/run has them all.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # A fixed version, since each new clippy has new warnings.
      - name: Install Rust
        run: |
          rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
          rustup default 1.95.0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            kernel/target
          key: cargo-${{ hashFiles('kernel/Cargo.*') }}
      - name: Install the programs that tests use
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes --no-install-recommends \
            fish jq mosquitto mosquitto-clients openmpi-bin qemu-user xxd zsh
      - run: make lint test
