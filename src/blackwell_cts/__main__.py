"""`python -m blackwell_cts` is the `blackwell-cts` command."""

from blackwell_cts.cli import main

raise SystemExit(main())
