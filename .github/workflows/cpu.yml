name: CPU

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-colab]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make ${{ matrix.target }}
