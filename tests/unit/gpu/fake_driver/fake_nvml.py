"""The child's NVML functions. An answer may also be "refuse", "block", "killed", "missing" or "ERROR_..."."""

import ctypes
import json
import os
import signal
from types import SimpleNamespace

from cuda.bindings import nvml
from fake_cuda import FOLDER

ANSWERS = {
    "init_v2": None,
    "device_get_handle_by_uuid": 1,
    "device_get_serial": "1650000000001",
    "device_get_pci_info_v3": "00000000:1B:00.0",
    "device_get_module_id": 0,
    "device_get_vbios_version": "96.00.00.00.01",
    "device_get_total_ecc_errors": [5, 1],  # corrected, uncorrected
    "device_get_remapped_rows": [0, 1, 0, 0],
    "device_get_temperature_v": 41,
    "device_get_clock_info": [0, 1980, 2619],
    "device_get_power_usage": 71_250,
    "device_get_enforced_power_limit": 700_000,
    "device_get_current_clocks_event_reasons": 1,
    "device_get_field_values": 0,  # the recovery action
    "device_get_repair_status": [0, 0],  # pending for a channel, and for a TPC
    "device_get_sram_ecc_error_status": 0,  # whether the threshold is exceeded
    "device_get_unrepairable_memory_flag_v1": 0,
    "device_get_compute_running_processes_v3": [],  # their ids
    "device_get_count_v2": 1,
    "device_get_handle_by_index_v2": 1,
    "device_get_uuid": "GPU-unlisted",
    "device_get_memory_info_v2": 80 << 30,  # the free bytes
    "event_set_create": 2,
    "device_register_events": None,
    "event_set_wait_v2": [],  # every Xid so far
}
_STRUCTURES = {
    "device_get_memory_info_v2": lambda free: SimpleNamespace(free=free),
    "device_get_pci_info_v3": lambda address: SimpleNamespace(bus_id=address),
    "device_get_field_values": lambda code: [SimpleNamespace(nvml_return=0, value=SimpleNamespace(ui_val=[code]))],
    "device_get_repair_status": lambda flags: SimpleNamespace(
        b_channel_repair_pending=flags[0], b_tpc_repair_pending=flags[1]
    ),
    "device_get_sram_ecc_error_status": lambda flag: SimpleNamespace(b_threshold_exceeded=flag),
    "device_get_compute_running_processes_v3": lambda pids: [SimpleNamespace(pid=pid) for pid in pids],
}
_delivered = []


class Refusal(nvml.NvmlError):
    """The real one needs the library for its text."""

    def __init__(self, status):
        self.status = status


def _check_status(status):
    if status:
        raise Refusal(status)


def install():
    nvml.check_status = _check_status
    for name in ANSWERS:
        assert hasattr(nvml, name)
        setattr(nvml, name, lambda *arguments, name=name: _answer(name, *arguments))


def _answer(name, *arguments):
    answer = (ANSWERS | json.loads((FOLDER / "settings.json").read_text())["nvml"])[name]
    if answer == "block":
        ctypes.PyDLL(None).sleep(300)
    if answer == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if answer == "missing":
        raise RuntimeError(f"{name} is not found")
    if answer == "refuse":
        answer = "ERROR_NOT_SUPPORTED"
    if str(answer).startswith("ERROR_"):
        if name == "device_get_field_values":  # the call succeeds, and the field has the status
            return [SimpleNamespace(nvml_return=int(getattr(nvml.Return, answer)))]
        raise Refusal(getattr(nvml.Return, answer))
    if name in ("device_get_total_ecc_errors", "device_get_clock_info"):
        return answer[arguments[1]]
    if name == "event_set_wait_v2":
        if len(_delivered) == len(answer):
            raise Refusal(nvml.Return.ERROR_TIMEOUT)
        _delivered.append(answer[len(_delivered)])
        return SimpleNamespace(event_data=_delivered[-1])
    return _STRUCTURES[name](answer) if name in _STRUCTURES else answer
