# What is too slow for every change: the tests marked `nightly` in full, many kills of each kind of process, and the whole suite on
# the model of each target but the default one.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e '.[dev]'
      - run: NIGHTLY=1 KILLS=20 pytest tests/unit --device model -n auto -m nightly

  targets:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [sm_90a, sm_103a, sm_110a, sm_120a, sm_121a]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e .
      - run: pytest -n auto --device "model:$TARGET"
        env:
          TARGET: ${{ matrix.target }}
