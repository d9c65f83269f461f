"""What NVML says of one GPU. Every call only reads, and one that NVML refuses gives None."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cuda.bindings import nvml

from blackwell_cts.gpu.child.sharing import MONITOR_NAME, Sharing
from blackwell_cts.health import HARDWARE_ERRORS, RECOVERY_ACTIONS, Identity, Snapshot

# Bits of nvmlClocksEventReasons. The rest say that the GPU is idle, or that its clocks were chosen.
_THROTTLE_REASONS = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x10: "sync boost",
    0x20: "software thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
    0x200: "board limit",
    0x400: "reliability",
}
_DIE_SENSOR, _SM_CLOCK, _MEMORY_CLOCK = 0, 1, 2  # their names differ between releases of cuda-bindings
_MOST_EVENTS = 1000  # in one answer, so that a storm of Xids cannot hold it up

# The values of nvmlReturn_t which say only that the answer is not available here.
_NOT_AVAILABLE = {
    "NOT_SUPPORTED",
    "NO_PERMISSION",
    "LIBRARY_NOT_FOUND",
    "DRIVER_NOT_LOADED",  # from the toolkit's stub of the library
    "FUNCTION_NOT_FOUND",
    "ARGUMENT_VERSION_MISMATCH",  # this driver has another version of the function
    "DEPRECATED",
    "INVALID_ARGUMENT",  # a field that this driver lacks, or a query that a MIG instance cannot take
    "NOT_FOUND",  # a GPU that NVML does not manage
}


class Monitor:
    def __init__(self, uuid: str) -> None:
        self._errors: list[str] = []
        self._gpu: Any = None
        self._events = None
        self._sharing = Sharing(os.getppid())
        with contextlib.suppress(OSError):
            Path("/proc/self/comm").write_text(MONITOR_NAME)
        self._ask(self._open, uuid)

    def _open(self, uuid: str) -> None:
        nvml.init_v2()
        gpu = nvml.device_get_handle_by_uuid(uuid)
        # A MIG instance is told nothing of its own, and its GPU's errors may be another instance's.
        is_instance = uuid.startswith("MIG-")
        self._board = nvml.device_get_device_handle_from_mig_device_handle(gpu) if is_instance else gpu
        self._gpu = gpu
        self._events = None if is_instance else self._try(self._listen)

    def _listen(self) -> int:
        events: int = nvml.event_set_create()
        nvml.device_register_events(self._gpu, nvml.EventType.XID_CRITICAL_ERROR, events)
        return events

    def is_open(self) -> bool:
        """Whether NVML has found the GPU. If not, only `new_errors` may be asked."""
        return self._gpu is not None

    def new_errors(self) -> list[str]:
        """The errors that NVML has given since the last call."""
        errors, self._errors = self._errors, []
        return errors

    def identity(self) -> Identity:
        pci = self._try(nvml.device_get_pci_info_v3, self._board)
        return Identity(
            serial=self._try(nvml.device_get_serial, self._board) or None,
            pci_address=pci and pci.bus_id.lower()[-12:],  # as lspci and the kernel's log spell it
            module_id=self._try(nvml.device_get_module_id, self._board),
            vbios=self._try(nvml.device_get_vbios_version, self._board) or None,
        )

    def snapshot(self, seconds: float) -> Snapshot:
        def ecc(kind: int) -> Any:
            return self._ask(nvml.device_get_total_ecc_errors, self._gpu, kind, nvml.EccCounterType.VOLATILE_ECC)

        def watts(query: Callable[..., int]) -> float | None:
            milliwatts = self._try(query, self._gpu)
            return None if milliwatts is None else round(milliwatts / 1000, 1)

        corrected, uncorrected, pending, failed = self._ask(nvml.device_get_remapped_rows, self._gpu) or [None] * 4
        repairs = self._ask(nvml.device_get_repair_status, self._gpu)
        sram = self._ask(nvml.device_get_sram_ecc_error_status, self._gpu)
        return Snapshot(
            seconds,
            ecc_corrected=ecc(nvml.MemoryErrorType.CORRECTED),
            ecc_uncorrected=ecc(nvml.MemoryErrorType.UNCORRECTED),
            rows_remapped_corrected=corrected,
            rows_remapped_uncorrected=uncorrected,
            remap_pending=_flag(pending),
            remap_failed=_flag(failed),
            temperature_c=self._try(nvml.device_get_temperature_v, self._gpu, _DIE_SENSOR),
            sm_clock_mhz=self._try(nvml.device_get_clock_info, self._gpu, _SM_CLOCK),
            memory_clock_mhz=self._try(nvml.device_get_clock_info, self._gpu, _MEMORY_CLOCK),
            power_w=watts(nvml.device_get_power_usage),
            power_limit_w=watts(nvml.device_get_enforced_power_limit),
            throttle_reasons=self.throttle_reasons(),
            recovery_action=self._ask(self._recovery_action),
            channel_repair_pending=_flag(repairs and repairs.b_channel_repair_pending),
            tpc_repair_pending=_flag(repairs and repairs.b_tpc_repair_pending),
            sram_threshold_exceeded=_flag(sram and sram.b_threshold_exceeded),
            memory_unrepairable=_flag(self._ask(nvml.device_get_unrepairable_memory_flag_v1, self._gpu)),
        )

    def _recovery_action(self) -> str:
        scope = 0  # which cuda-bindings 13.2 and 13.3 otherwise leave uninitialised
        (field,) = nvml.device_get_field_values(self._gpu, [(nvml.FieldId.DEV_GET_GPU_RECOVERY_ACTION, scope)])
        nvml.check_status(field.nvml_return)  # each field has a status of its own
        code = int(field.value.ui_val[0])
        return RECOVERY_ACTIONS.get(code, f"number {code}")

    def throttle_reasons(self) -> list[str] | None:
        bits = self._try(nvml.device_get_current_clocks_event_reasons, self._gpu)
        return None if bits is None else [name for bit, name in _THROTTLE_REASONS.items() if bits & bit]

    def new_xids(self) -> tuple[list[int], bool]:
        """The Xids since the last call, and whether NVML would have told of any others."""
        codes: list[int] = []

        def collect() -> bool:
            try:
                while len(codes) < _MOST_EVENTS:
                    codes.append(int(nvml.event_set_wait_v2(self._events, 0).event_data))
            except nvml.NvmlError as error:
                if error.status != nvml.Return.ERROR_TIMEOUT:  # which means that there are no more
                    raise
            return True

        return codes, self._events is not None and bool(self._try(collect))

    def was_shared(self) -> bool | None:
        """Whether another process has been seen on the GPU, now or earlier. None means unknown."""

        def pids() -> set[int]:
            return {int(process.pid) for process in nvml.device_get_compute_running_processes_v3(self._gpu)}

        return self._sharing.look(lambda: self._try(pids))

    def _ask(self, query: Callable[..., Any], *arguments: object, is_needed: bool = True) -> Any:
        try:
            return query(*arguments)
        except nvml.NvmlError as error:
            name = _name_of(error.status)
            if name in HARDWARE_ERRORS or (is_needed and name not in _NOT_AVAILABLE):
                self._errors.append(name)
        except RuntimeError:  # there is no library, or it lacks the function
            pass
        return None

    def _try(self, query: Callable[..., Any], *arguments: object) -> Any:
        """Make a query that the verdict does not need. Its error is kept only if it describes the GPU."""
        return self._ask(query, *arguments, is_needed=False)


def free_memory_by_uuid() -> dict[str, int]:
    """The free bytes of each GPU, as far as NVML tells. CUDA would need a context."""
    known = {}
    with contextlib.suppress(nvml.NvmlError, RuntimeError):
        nvml.init_v2()
        for gpu in map(nvml.device_get_handle_by_index_v2, range(nvml.device_get_count_v2())):
            known[nvml.device_get_uuid(gpu)] = int(nvml.device_get_memory_info_v2(gpu).free)
    return known


def _name_of(status: int) -> str:
    return next((str(each.name).removeprefix("ERROR_") for each in nvml.Return if each == status), f"error {status}")


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)
