"""NVML, through the real child process: a fake library for what cannot be staged, and a real GPU for the calls."""

import contextlib
import re
import subprocess
import sys
import time
from dataclasses import astuple, replace
from subprocess import PIPE

import msgspec
import numpy as np
import pytest

from blackwell_cts import KernelFault
from blackwell_cts.gpu import Watcher, watcher
from blackwell_cts.gpu.child import sharing
from blackwell_cts.health import Health, Identity, Snapshot, Trouble

from .fake_driver import eventually
from .helpers import KERNELS


def watched(meanwhile=lambda watching: None, uuid="GPU-0", **options):
    watching = Watcher(uuid, **options)
    watching.wait_until_ready()
    meanwhile(watching)
    watching.stop()
    watching.join()
    return watching.health


def test_a_healthy_gpu_with_old_errors(fake):
    fake.set(nvml={})
    health = watched()
    assert health.identity == Identity("1650000000001", "0000:1b:00.0", 0, "96.00.00.00.01")
    assert astuple(health.after)[1:] == (5, 1, 0, 1, False, False, 41, 1980, 2619, 71.2, 700, [], "none", *[False] * 4)
    assert (health.xids, health.samples, health.troubles, health.nvml_errors) == ([], [], [], [])
    assert not health.is_end_unknown
    assert not health.was_shared


def actions(health):
    return [trouble.action for trouble in health.troubles]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"device_get_remapped_rows": [0, 1, 1, 0]}, ["reset"]),
        ({"device_get_remapped_rows": [0, 1, 1, 1], "device_get_field_values": 1}, ["replace", "reset", "reset"]),
        ({"device_get_sram_ecc_error_status": 1}, ["replace"]),
        ({"device_get_unrepairable_memory_flag_v1": 1}, ["replace"]),
        ({"device_get_repair_status": [1, 0]}, ["reset"]),
        ({"device_get_repair_status": [0, 1]}, ["reset"]),
        ({"device_get_field_values": 99}, ["reset"]),
        ({"device_get_field_values": 5}, []),
        ({"device_get_field_values": "ERROR_RESET_REQUIRED"}, ["reset"]),
        ({"device_get_handle_by_uuid": "ERROR_GPU_IS_LOST"}, ["reset"]),
        ({"device_get_handle_by_uuid": "ERROR_INSUFFICIENT_POWER"}, ["inspect"]),
        ({"device_get_current_clocks_event_reasons": 0x88}, ["inspect"]),
        ({"device_get_current_clocks_event_reasons": 0x24}, []),
    ],
    ids=str,
)
def test_a_state_that_was_there_before_the_run_counts(fake, state, expected):
    fake.set(nvml=state)
    assert actions(watched()) == expected


def test_an_old_report_of_a_failed_remap_calls_for_a_replacement():
    health = msgspec.convert({"before": {"remap_failed": True}, "after": {"remap_failed": True}, "xids": []}, Health)
    assert health.troubles == [Trouble("replace", "a row remap has failed")]
    assert (health.is_end_unknown, health.was_shared) == (False, None)


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        ({"device_get_total_ecc_errors": [5, 3]}, ["uncorrectable ECC errors rose by 2"]),
        ({"device_get_remapped_rows": [0, 2, 0, 0]}, ["rows remapped for uncorrectable errors rose by 1"]),
        ({"device_get_remapped_rows": [0, 1, 0, 1]}, ["a row remap has failed"]),
        ({"device_get_power_usage": "ERROR_GPU_IS_LOST"}, ["NVML says that the GPU is lost"]),
        ({"event_set_wait_v2": "ERROR_GPU_IS_LOST"}, ["NVML says that the GPU is lost"]),
        ({"device_get_current_clocks_event_reasons": 0x88}, []),
        ({"event_set_wait_v2": [13] * 150 + [79, 79]}, ["Xid 79, the GPU fell off the bus"]),
        ({"event_set_wait_v2": [13, 31, 43, 45, 63], "device_get_total_ecc_errors": [900, 1]}, []),
    ],
)
def test_what_the_hardware_does_during_the_run_counts(fake, change, errors):
    fake.set(nvml={})
    assert [trouble.what for trouble in watched(lambda _: fake.set(nvml=change)).troubles] == errors


def test_a_brake_at_both_ends_that_lifted_between_them_is_nothing(fake, monkeypatch):
    def meanwhile(watching):
        fake.set(nvml={})
        assert eventually(lambda: watching.health.has_slowdown_lifted)
        fake.set(nvml=braked)

    monkeypatch.setattr(watcher, "_LISTEN_SECONDS", 0.02)
    fake.set(nvml=(braked := {"device_get_current_clocks_event_reasons": 0x80}))
    health = watched(meanwhile)
    assert (health.after.throttle_reasons, health.troubles) == (["power brake"], [])


def test_a_new_child_reads_the_end_when_the_host_kills_the_first(fake):
    def meanwhile(watching):
        watching._child._child.kill()
        fake.set(nvml={"device_get_total_ecc_errors": [5, 2]})

    fake.set(nvml={})
    health = watched(meanwhile)
    assert (actions(health), health.is_end_unknown, health.xids, health.was_shared) == (["reset"], False, None, None)


@pytest.mark.parametrize("answer", ["killed", "ERROR_UNKNOWN", "ERROR_NO_PERMISSION"])
def test_an_end_that_cannot_be_read_blames_no_gpu(fake, answer):
    fake.set(nvml={})
    health = watched(lambda _: fake.set(nvml={"device_get_remapped_rows": answer}))
    assert (health.is_end_unknown, health.troubles, health.before.remap_failed) == (True, [], False)


def test_nvml_that_is_broken_is_not_taken_for_absent(fake):
    fake.set(nvml={"init_v2": "ERROR_LIB_RM_VERSION_MISMATCH"})
    assert watched() == Health(nvml_errors=["LIB_RM_VERSION_MISMATCH"], is_end_unknown=True)


def test_samples_show_throttling_that_has_ended_since(fake, monkeypatch):
    def meanwhile(watching):
        fake.set(nvml={"device_get_current_clocks_event_reasons": 0x45})
        assert eventually(lambda: watching.health.throttle_reasons)
        fake.set(nvml={})

    monkeypatch.setattr(watcher, "_LISTEN_SECONDS", 0.02)
    fake.set(nvml={})
    health = watched(meanwhile, sample_seconds=0.05)
    assert (health.throttle_reasons, health.after.throttle_reasons) == (["hardware thermal slowdown", "power cap"], [])


def test_what_nvml_refuses_is_unknown(fake):
    refused = "device_get_serial device_get_total_ecc_errors device_get_remapped_rows device_register_events"
    others = {
        "device_get_sram_ecc_error_status": "ERROR_NO_PERMISSION",
        "device_get_repair_status": "missing",
        "device_get_field_values": "ERROR_INVALID_ARGUMENT",
        "device_get_power_usage": "ERROR_UNKNOWN",
    }
    fake.set(nvml=dict.fromkeys(refused.split(), "refuse") | others)
    health = watched()
    assert (health.identity.serial, health.increase("ecc_uncorrected"), health.after.remap_failed) == (None,) * 3
    assert (health.xids, health.after.temperature_c) == (None, 41)
    assert astuple(health.after)[-5:-1] == (None,) * 4
    assert (health.troubles, health.nvml_errors, health.is_end_unknown) == ([], [], False)


@pytest.mark.parametrize("settings", [None, {"init_v2": "refuse"}, {"device_get_handle_by_uuid": "refuse"}])
def test_without_nvml_everything_is_unknown(fake, settings):
    fake.set(nvml=settings)
    assert watched() == Health()


@pytest.mark.parametrize("answer", ["block", "refuse"])
def test_xids_are_unknown_once_nvml_stops_answering(fake, monkeypatch, answer):
    def meanwhile(_):
        monkeypatch.setattr(watcher, "QUERY_SECONDS", 0.3)
        fake.set(nvml={"event_set_wait_v2": answer})

    fake.set(nvml={})
    health = watched(meanwhile)
    assert (health.xids, health.before.temperature_c) == (None, 41)


def test_an_xid_is_kept_when_the_next_query_hangs(fake, monkeypatch):
    def meanwhile(_):
        monkeypatch.setattr(watcher, "QUERY_SECONDS", 1)
        fake.set(nvml={"event_set_wait_v2": [119], "device_get_remapped_rows": "block"})

    fake.set(nvml={})
    health = watched(meanwhile)
    assert ([xid.code for xid in health.xids], health.after) == ([119], Snapshot())
    assert health.is_end_unknown


# Sharing

STRANGERS = set(range(5_000_000, 5_000_100))  # above any process id


def test_processes_that_are_not_ours_share_the_gpu(fake):
    fake.set(nvml={"device_get_compute_running_processes_v3": list(STRANGERS)})
    health = watched()
    assert (health.was_shared, health.troubles) == (True, [])


@pytest.fixture
def start_cuda_user(tmp_path):
    """Starts a process that has a file named as CUDA's library mapped, and gives its id."""
    (tmp_path / "libcuda.so.1").write_text("only its name counts")
    code = "import mmap; f = open('libcuda.so.1', 'r+b'); m = mmap.mmap(f.fileno(), 0); print(); open(0).read()"

    def start():
        child = subprocess.Popen([sys.executable, "-uc", code], cwd=tmp_path, stdin=PIPE, stdout=PIPE)
        children.enter_context(child).stdout.readline()
        return child.pid

    with contextlib.ExitStack() as children:
        yield start


@pytest.mark.parametrize(
    ("is_on_host", "looks", "expected"),
    [
        (True, ["ours", "ours"], False),
        (True, ["ours", "theirs"], None),
        (True, ["theirs", "theirs", ""], True),
        (True, ["a", "a"], None),  # a sandbox that only looks like the host
        (False, ["", ""], None),
        (False, ["theirs", "theirs"], None),  # ours may have that id on the host
        (False, ["a b", "a c"], None),
        (False, ["a b", "a b"], True),
    ],
)
def test_only_what_cannot_be_ours_is_sharing(monkeypatch, start_cuda_user, is_on_host, looks, expected):
    monkeypatch.setattr(sharing, "_is_on_host", lambda: is_on_host)
    pids = dict(zip("abc", STRANGERS, strict=False), ours=start_cuda_user(), theirs=start_cuda_user())
    tracker = sharing.Sharing(pids["ours"])
    answers = [tracker.look(lambda look=look: {pids[name] for name in look.split()}) for look in looks]
    assert answers[-1] is expected


# A real GPU


def test_a_real_gpu_answers_every_query(gpu):
    if not re.search("H[12]00|B[23]00", gpu.info.product) or "MIG" in gpu.info.product:
        pytest.skip("only a whole data-centre GPU is known to answer them all")
    health = watched(uuid=gpu.info.uuid)
    # The first needs root, and the second driver 590.
    answered = replace(health.after, sram_threshold_exceeded=False, memory_unrepairable=False)
    assert None not in (*astuple(health.identity), *astuple(answered), health.xids)
    assert (health.nvml_errors, health.is_end_unknown) == ([], False)
    assert re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.0", health.identity.pci_address)


@pytest.mark.fault
def test_a_deliberate_fault_is_heard_and_fails_no_gpu(request, gpu):
    def fault(_):
        with pytest.raises(KernelFault):
            gpu.compile(KERNELS).kernel("store_at").launch(gpu.output(4, "u1"), np.int64(1 << 40))
        time.sleep(1)

    if not request.config.getoption("--allow-faults"):
        pytest.skip("faults a GPU on purpose: needs --allow-faults")
    health = watched(fault, uuid=gpu.info.uuid)
    assert health.xids
    assert not health.troubles
