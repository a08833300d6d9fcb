name: CPU

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-extended, test-handouts, test-colab]
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # a test trains with the released commit
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: make ${{ matrix.target }}

  review:
    name: the notebooks' changes, as text
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # the merge, and the branch that it goes into
      - run: |
          { echo '~~~~~diff'; make --silent review BASE=HEAD^; echo '~~~~~'; } >> "$GITHUB_STEP_SUMMARY"
