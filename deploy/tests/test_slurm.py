"""A Slurm of one node with two GPUs, configured by deploy/slurm/slurm.conf."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from servers import call, until

CLUSTER = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/saved
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
PartitionName=all Nodes=n1 Default=YES
"""
DRAINED = r"drain(ed|ing) blackwell-cts: FAIL: drain; PLANTED; retest gpu:0.*"


@pytest.fixture
def folder():
    """A socket needs a short path, which munge wants open to all."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def start_slurm(folder, site, start, monkeypatch):
    if os.geteuid():
        pytest.skip("slurmd needs root")

    def start_slurm(health_check_interval=0):
        ours = (site.deploy / "slurm/slurm.conf").read_text().replace("=3600", f"={health_check_interval}")
        (folder / "slurm.conf").write_text(CLUSTER.format(folder=folder, host=os.uname().nodename.split(".")[0]) + ours)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # version 2's would need systemd
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-1]\n")
        for name in ("nvidia0", "nvidia1"):
            (folder / name).symlink_to(os.devnull)  # Slurm wants a device
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        site.set(SLURM_CONF=folder / "slurm.conf")

        call("ip", "address", "replace", "127.0.0.2/8", "dev", "lo")  # Slurm resolves nothing with only 127.0.0.1
        call("mungekey", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "n1")
        until(lambda: node().startswith(("idle ", "drain")))

    yield start_slurm
    if (folder / "slurmd.pid").exists():
        call("scancel", "--partition=all")
        until(lambda: not call("squeue", "--noheader"))


def node():
    return call("sinfo", "--noheader", "--format=%T %E")


def submit(site, command, *options):
    return call("sbatch", "--parsable", f"--wrap={command}", *options, cwd=site.folder)


def test_the_prolog_tests_each_jobs_own_gpu_and_keeps_a_sound_node(site, start_slurm):
    start_slurm()

    for job in ("first", "second"):
        submit(site, f"touch {job}; sleep 600", "--gpus=1")
        until((site.folder / job).exists)

    assert [each.split()[0] for each in site.calls("blackwell-cts")] == ["[0]", "[1]"]
    assert 'blackwell_cts_exit_code{node="n1"} 0.0' in site.metrics.read_text()
    assert node() == "mixed none"


def test_the_prolog_drains_a_node_with_a_defect_and_the_job_waits_for_another(site, start_slurm):
    site.plant()
    start_slurm()

    job = submit(site, "touch ran", "--gpus=1")
    until(lambda: node().startswith("drained"))

    assert re.fullmatch(DRAINED, node())
    state, priority = call("squeue", "--noheader", f"--job={job}", "--format=%T %Q").split()
    assert (state, priority != "0") == ("PENDING", True)  # a held job has no priority
    assert not (site.folder / "ran").exists()
    assert list(site.state.glob("report-*/report.json"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--wrong-everywhere tma-load-wrong-row", "INCONCLUSIVE"),
        ("--time-limit 5s --soak 10m -m soak -k soak tests/conformance/soak", "INCOMPLETE"),
        ("--expect-gpus 8", "FAIL: fix-host"),
        ("--no-such-option", "no verdict"),
    ],
    ids=["suite", "time", "host", "usage"],
)
def test_the_prolog_keeps_a_node_through_any_other_trouble(site, start_slurm, options, said):
    site.give(options)
    start_slurm()

    submit(site, "touch ran; sleep 600", "--gpus=1")
    until((site.folder / "ran").exists)

    assert f"-- {said}" in site.calls("logger")[-1]
    assert node() == "mixed none"


def test_a_job_that_is_cancelled_in_its_prolog_drains_nothing(site, start_slurm):
    start_slurm()
    job = submit(site, "true", "--gpus=1")
    until(lambda: site.calls("blackwell-cts"))

    call("scancel", job)

    until(lambda: site.calls("logger") and not call("squeue", "--noheader"))
    assert node() == "idle none"


def test_the_health_check_keeps_a_sound_node_spares_a_job_and_drains_on_a_defect(site, start_slurm):
    start_slurm(health_check_interval=10)
    until(lambda: "-- PASS" in "".join(site.calls("logger")))
    assert node() == "idle none"

    job = submit(site, "touch ran; sleep 600", "--gpus=1")
    until((site.folder / "ran").exists)
    site.plant()
    runs = site.calls("blackwell-cts")
    site.run("slurm/health-check.sh")  # as slurmd does when it restarts
    assert (site.calls("blackwell-cts"), node()) == (runs, "mixed none")

    call("scancel", job)
    until(lambda: node().startswith("drained"))
    assert re.fullmatch(DRAINED, node())
