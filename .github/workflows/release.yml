name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the command and the wheel, with every feature
        run: |
          pip wheel ./python --wheel-dir dist --config-settings 'maturin.build-args=--features millrace/yarn'
          tar -czf "dist/millrace-$(uname -s)-$(uname -m).tar.gz" -C target/release millrace
      - name: Run the wheel's command
        run: pip install dist/*.whl && millrace count --words bench-data/words.txt
      - uses: actions/upload-artifact@v4
        with:
          name: millrace-${{ matrix.os }}
          path: dist
