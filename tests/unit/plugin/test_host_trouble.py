"""Trouble with the temporary folder, the cache or the job's limits: the run goes on or is UNUSABLE."""

import math
import os
import signal
import subprocess
import sys
import tempfile

import pytest

from blackwell_cts import cli, paths
from blackwell_cts.node import cgroup
from blackwell_cts.run import run_folder

from ..gpu.fake_driver import eventually

UNUSABLE = 11
A_FILE = "tests/conformance/tma/test_first_tiles.py"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("processes", ["-n0", "-n1"])
@pytest.mark.parametrize(
    "trouble",
    [
        "shutil.rmtree(shared.folder)",
        "(shared.folder / 'gpu:0.stop').write_text('[tr')",
        "(shared.folder / 'gpu:0.plan').write_bytes(bytes([255])); shared.noted('gpu:0', 'plan')",
        "(shared.folder / 'journal').open('ab', buffering=0).write(b'{')",
        "(shared.folder / 'gpu:0.identity').unlink(); (shared.folder / 'gpu:0.identity').mkdir(); "
        "shared.note('gpu:0', 'identity', '')",
    ],
    ids=["removed", "damaged-stop", "damaged-plan", "damaged-journal", "unwritable"],
)
def test_trouble_with_the_folder_during_a_run_is_unusable(project, processes, trouble):
    project.machine("sm_100a")
    project.write(f"""
        import shutil
        from blackwell_cts.plugin.session import SESSION

        @cases(number=range(3))
        def test_work(device, request, number):
            shared = request.config.stash[SESSION].shared
            device.work()
            {trouble}
    """)

    result = project.run(processes)

    assert result.ret == UNUSABLE
    result.stdout.fnmatch_lines(["*temporary folder is missing, full or damaged*"])


@pytest.mark.nightly(sample=3)
@pytest.mark.parametrize("processes", ["-n0", "-n1"])
@pytest.mark.parametrize("failing", ["tempfile.mkdtemp", "blackwell_cts.run.shared_state.write_atomically"])
def test_a_temporary_folder_that_is_full_from_the_start_is_unusable(project, failing, processes):
    project.machine("sm_100a")
    project.write("def test_work(device): device.work()")
    project.pytester.makepyfile(
        full=f"""
        import pytest

        def no_room(*_, **__):
            raise OSError(28, "No space left on device")

        def pytest_addoption():
            pytest.MonkeyPatch().setattr({failing!r}, no_room)
        """
    )

    run = project.start("-p", "full", processes)

    assert "temporary folder is missing, full or damaged" in run.communicate()[0]
    assert run.returncode == UNUSABLE


def test_the_command_is_unusable_without_any_temporary_folder(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(tempfile, "_candidate_tempdir_list", lambda: [str(tmp_path / "missing")])
    assert cli.main(["--device=model", A_FILE]) == UNUSABLE
    assert "Set TMPDIR" in capsys.readouterr().out


def test_the_next_run_removes_a_killed_controllers_folder_but_not_a_live_ones(project, temporary):
    project.write("""
        def test_stall(device):
            Path("stalled").touch()
            time.sleep(100)
    """)
    controller = project.start()
    assert eventually((project.path / "stalled").exists)
    (its_folder,) = temporary.iterdir()

    with run_folder.new():
        assert its_folder.exists()
    os.killpg(controller.pid, signal.SIGKILL)
    controller.communicate()
    with run_folder.new() as folder:
        assert list(temporary.iterdir()) == [folder]


def test_no_other_folder_is_removed(temporary, tmp_path, monkeypatch):
    (checkout := temporary / "blackwell-cts-checkout").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "controller.lock").touch()
    (temporary / "blackwell-cts-link").symlink_to(elsewhere)
    with run_folder.new():
        assert checkout.exists()
        assert (elsewhere / "controller.lock").exists()

    (checkout / "controller.lock").touch()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)  # so that it is another user's
    with run_folder.new():
        assert checkout.exists()


def run_command(cache, *options):
    environment = os.environ | {"PYTHONPATH": str(paths.SUITE_ROOT / "src"), "BLACKWELL_CTS_CACHE": str(cache)}
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
        environment.pop(name, None)
    command = [sys.executable, "-m", "blackwell_cts", "--device=model", *options, A_FILE]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_a_cache_that_anyone_can_write_is_not_used(tmp_path):
    tmp_path.chmod(0o777)
    assert f"The cache {tmp_path} is not used" in run_command(tmp_path, "-n1")
    assert not list(tmp_path.iterdir())


def test_info_says_that_the_cache_is_not_used(tmp_path, monkeypatch, capsys):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path))
    assert cli.main(["info", "--device=model"]) == 0
    assert f"The cache {tmp_path} is not used" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("", {}, (math.inf, math.inf)),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, (math.inf, math.inf)),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "4096"}, (2.5, 4096)),
        ("0::/job/step", {"job/memory.max": "4096", "job/step/memory.max": "8192"}, (math.inf, 4096)),
        (
            "4:memory:/outside\n1:cpu,cpuacct:/outside",
            {
                "memory/memory.limit_in_bytes": "4096",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            (2, 4096),
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, (math.inf, math.inf)),
    ],
    ids=["none", "unlimited", "container", "job", "version-1", "version-1-unlimited"],
)
def test_the_limits_of_a_cgroup_are_read(tmp_path, groups, files, expected):
    for name, text in ({"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": files[name] for name in files}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (cgroup.cores(tmp_path), cgroup.memory(tmp_path)) == expected
