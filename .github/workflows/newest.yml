name: Newest libraries

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # a test trains with the released commit
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
          check-latest: true
      # Nothing is pinned or cached, so this installs the latest release of everything.
      - run: make test test-extended
