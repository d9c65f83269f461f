# The suite as a gate on a self-hosted runner that has a GPU.
# To use it in another repository, install the suite from its git URL in place of the checkout.
name: GPU conformance

# Not on pull requests: a fork's code must not run on your own machine.
on:
  workflow_dispatch:
    inputs:
      target:
        description: The target that the runner's GPUs must have
        default: sm_100a
      gpus:
        description: How many GPUs the runner must have
        default: "1"

permissions:
  contents: read

concurrency: gpu-conformance

jobs:
  conformance:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    env:
      TARGET: ${{ inputs.target }}
      GPUS: ${{ inputs.gpus }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Run the suite
        run: blackwell-cts --require "$TARGET" --expect-gpus "$GPUS" --report report
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: blackwell-cts-report
          path: report
