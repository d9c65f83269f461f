"""`blackwell-cts repro`: one case as a folder that needs nvcc and no Python.

The case runs once on the device, to collect its results (`results.py`). It then runs on the host with those results
played back (`playback.py`), which shows whether the case accepts them, and records each launch's inputs.
"""
