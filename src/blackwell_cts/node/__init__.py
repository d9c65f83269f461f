"""The `blackwell-cts` command's run: a pytest session for each device, under one supervisor."""
