name: GPU

# Never on a pull request, which could run a stranger's code on the lab's own machine.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    # Without the repository variable this is skipped, and not left waiting for a runner.
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make .venv/installed
      - run: make test-gpu PYTHON=.venv/bin/python
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: gpu-results
          path: |
            runs/gpu/results.json
            runs/gpu/*.log
            runs/gpu/cifar/*.png
