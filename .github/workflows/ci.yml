name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      # The build of torch for the CPU is several GB smaller.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The tests of the cluster start a private Slurm, which needs root.
      - run: sudo --preserve-env=PIP_EXTRA_INDEX_URL env "PATH=$PATH" .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site
