name: First run on a Blackwell
description: Send us a run, whether it passed or not. "The first run on a Blackwell" in docs/running.md says what to run.
title: "First run: "
body:
  - type: textarea
    id: info
    attributes:
      label: The output of `blackwell-cts info`
      render: text
    validations:
      required: true
  - type: textarea
    id: verdicts
    attributes:
      label: The summary at the end of each run
      render: text
    validations:
      required: true
  - type: textarea
    id: reports
    attributes:
      label: The reports
      description: Attach the `first` folder as a zip file. It holds the host's name and each GPU's identifiers.
    validations:
      required: true
  - type: textarea
    id: health
    attributes:
      label: What else is known of this GPU?
      description: For example, that it passes `dcgmi diag`, that it is shared, or any Xid in `dmesg` during the run.
