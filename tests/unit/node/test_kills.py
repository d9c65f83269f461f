"""Each kind of process is killed, on the fake driver. KILLS=N tries each at N random moments, in place of one."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from ..gpu.fake_driver import eventually

# The last case waits for the kill, so that every kind of process still has work to do when it comes.
CASES = """
    @cases(step=range(40))
    def test_case(device, step):
        while step >= 38 and not Path("killed").exists():
            time.sleep(0.02)
        assert_same_bits(device.array(np.ones(4)).numpy(), np.ones(4))
        device.launches += 1
        time.sleep(0.03)
"""


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def kind_of(pid, command_line, supervisor):
    if "gpu.child" in command_line:
        if parent_of(pid) != supervisor:
            return "context"
        return "watcher" if Path(f"/proc/{pid}/comm").read_text().strip() == "cts-nvml" else "discovery"
    return "supervisor" if pid == supervisor else "session" if parent_of(pid) == supervisor else "worker"


@pytest.mark.nightly(sample=2)
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", 1))))
@pytest.mark.parametrize("kind", ["supervisor", "session", "worker", "context", "watcher"])
def test_a_killed_process_gives_no_pass_and_leaves_no_other_behind(project, command, kind, seed):
    chance = random.Random(f"{kind} {seed}")
    command.use_driver(nvml={})
    project.write(CASES)
    process = command.start("-n2", "--report=out", "--maxschedchunk=1")

    def victims():
        try:
            return [pid for pid, line in command.processes().items() if kind_of(pid, line, process.pid) == kind]
        except OSError:  # one has just ended
            return []

    assert eventually(victims)
    time.sleep(chance.uniform(0, 2))
    os.kill(chance.choice(eventually(victims)), chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
    (project.path / "killed").touch()
    output, _ = process.communicate(timeout=120)

    assert process.returncode not in (0, 1, 3), output  # nor is the GPU, or the suite, blamed
    assert not (project.path / "out/report.json").exists() or project.report()["verdict"]["exit_code"] != 0
    assert eventually(lambda: not command.processes(), seconds=20)
