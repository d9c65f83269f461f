"""Talking to the tools under test."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def call(program, *arguments, **options):
    """The program's output. It must succeed."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    ended = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=180, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout.strip()


def until(look, seconds=120):
    """The first true answer. A server that is starting may refuse."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            answer = look()
            assert answer
            return answer
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.5)
