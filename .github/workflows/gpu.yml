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
    env:
      GENTOOLS_PROFILE: gpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make .venv/installed
      - name: Insist on CUDA
        run: .venv/bin/python -c "import torch; assert torch.cuda.is_available(), 'no CUDA device'"
      - run: make test OFFLINE=
