name: Windows and macOS

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    defaults:
      run:
        shell: bash
    env:
      GENTOOLS_PROFILE: ci
      GENTOOLS_DEVICE: cpu # a hosted Mac is a virtual machine, whose GPU cannot be relied on
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install -e ".[test]"
      - run: gentools demo
      - run: python -m pytest --nbval-lax --nbval-current-env --nbval-cell-timeout=3600 @tests/machines/portable.txt
