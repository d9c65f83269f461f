"""A copy of deploy/ as a site would install it, with stand-ins for the programs that it calls."""

import shlex
import shutil
import subprocess
from pathlib import Path

DEPLOY = Path(__file__).parents[3] / "deploy"
PREFIX = "/opt/blackwell-cts/deploy"


class Installed:
    def __init__(self, folder):
        self.folder, self.deploy = folder, folder / "deploy"
        self.state, self.metrics = folder / "state", folder / "metrics" / "blackwell-cts.prom"
        shutil.copytree(DEPLOY, self.deploy, ignore=shutil.ignore_patterns("tests"))
        for name in ("slurm/slurm.conf", "node-problem-detector/monitor.json"):
            (self.deploy / name).write_text((DEPLOY / name).read_text().replace(PREFIX, str(self.deploy)))
        (folder / "bin").mkdir()
        self.set(PATH=f"{folder}/bin:/usr/bin:/bin", TMPDIR=folder, STATE=self.state, METRICS=self.metrics)
        self.set(BLACKWELL_CTS_CACHE=folder / "cache")
        self.stand_in("logger", "")
        self.has_gpus("GPU-a", "GPU-b")

    def set(self, **variables):
        with (self.deploy / "settings.sh").open("a") as settings:
            settings.writelines(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())

    def stand_in(self, program, script):
        """The stand-in records each call, with the GPUs that it could see."""
        path = self.folder / "bin" / program
        path.write_text(f'#!/bin/sh\necho "[$CUDA_VISIBLE_DEVICES] $*" >>{path}.calls\n{script}\n')
        path.chmod(0o755)

    def calls(self, program):
        path = self.folder / "bin" / f"{program}.calls"
        return path.read_text().splitlines() if path.exists() else []

    def has_gpus(self, *uuids, busy=()):
        each, used = ("".join(f"{uuid}\\n" for uuid in some) for some in (uuids, busy))
        self.stand_in("nvidia-smi", f'case $* in *--query-gpu=uuid*) printf "{each}" ;; *) printf "{used}" ;; esac')

    def run(self, script, **environment):
        """Slurm gives a script almost no environment."""
        environment = {"SLURMD_NODENAME": "n1"} | environment
        return subprocess.run([self.deploy / script], env=environment, capture_output=True, text=True, timeout=60)
