"""A run's answer for the programs that manage a fleet: one line, or one small JSON object. See docs/deploy.md."""

import json
import os
import socket
import textwrap
from collections import defaultdict

from blackwell_cts.health import Identity
from blackwell_cts.report import sms
from blackwell_cts.report.results import DeviceResults, Run
from blackwell_cts.report.rulings import Ruling, Status
from blackwell_cts.report.verdict import Verdict, judge_device
from blackwell_cts.report.wording import counted, planted_note, printable

LINE_BYTES = 80  # node-problem-detector drops the rest
_SHORTEST_SUMMARY = 16


def node_name() -> str:
    """The node's name as the scheduler knows it. A pod's host name is the pod's own, and Slurm may use an alias."""
    return os.environ.get("NODE_NAME") or os.environ.get("SLURMD_NODENAME") or socket.gethostname()


def calls_for_drain(verdict: Verdict) -> bool:
    """Whether there is evidence against a GPU. Everything in deploy/ follows this one policy.

    A fault of the suite, the driver's software or the host, or a time limit, could drain a whole fleet at once.
    """
    return verdict.ruling in (Ruling.REPLACE, Ruling.RESET, Ruling.INSPECT, Ruling.RETEST)


def identity(device: DeviceResults) -> Identity:
    return device.health.identity if device.health else Identity()


def as_line(run: Run, verdict: Verdict) -> str:
    """The verdict in ASCII: "FAIL: drain; replace gpu:3 (0000:1b:00.0); 2 cases failed on gpu:3 (SM 5)"."""
    at_fault: dict[str, list[DeviceResults]] = defaultdict(list)
    for device, its in sorted(_judged(run), key=lambda pair: pair[1].ruling.rank):
        if its.status == Status.FAIL:
            at_fault[its.action].append(device)

    flags = {"drain": calls_for_drain(verdict), "PLANTED": bool(run.selection.plant)}
    lead = [flag for flag, applies in flags.items() if applies]
    if not at_fault and verdict.action != "none":
        lead.append(verdict.action)

    def line(parts: list[str]) -> str:
        return f"{verdict.status.word}: {'; '.join(parts)}"

    # The GPUs are named as fully as fits, and the summary gets what room is left.
    for name in (_with_addresses, _names, _counted):
        parts = lead + [f"{action} {name(devices)}" for action, devices in at_fault.items()]
        if len(line(parts)) <= LINE_BYTES:
            break
    while len(line(parts)) > LINE_BYTES:
        parts[-2:] = ["..."]  # in place of the mildest actions
    if parts[-1:] != ["..."] and (room := LINE_BYTES - len(line([*parts, ""]))) >= _SHORTEST_SUMMARY:
        summary = " ".join(verdict.summary.removesuffix(f"; {planted_note(run.selection.plant)}").split())
        plain = printable(summary).encode("ascii", "backslashreplace").decode()
        parts.append(textwrap.shorten(plain, room, placeholder=" ...", break_on_hyphens=False))
    return line(parts)


def _with_addresses(devices: list[DeviceResults]) -> str:
    """The GPUs with their PCI addresses, because a GPU's number depends on which GPUs the run could see."""
    addresses = (identity(device).pci_address for device in devices)
    return ",".join(d.info.name + (f" ({at})" if at else "") for d, at in zip(devices, addresses, strict=True))


def _names(devices: list[DeviceResults]) -> str:
    return ",".join(device.info.name for device in devices)


def _counted(devices: list[DeviceResults]) -> str:
    return _names(devices) if len(devices) == 1 and devices[0].info.is_hardware else counted(len(devices), "GPU")


def as_json(run: Run, verdict: Verdict) -> str:
    answer = {
        "format": "blackwell-cts verdict",
        "version": 1,
        "node": run.host,
        **_ruling(verdict),
        "exit_code": verdict.status.exit_code,
        "planted": run.selection.plant or None,
        "suite": run.suite,
        "started": run.started,
        "seconds": round(run.seconds, 1),
        "devices": [_device(device, its) for device, its in _judged(run)],
    }
    return json.dumps(answer)


def _device(device: DeviceResults, verdict: Verdict) -> dict[str, object]:
    return {
        "name": device.info.name,
        "uuid": device.info.uuid or None,
        "serial": identity(device).serial,
        "pci_address": identity(device).pci_address,
        **_ruling(verdict),
        "suspect_sms": sorted({sm for suspect in sms.suspects(device) for sm in suspect.sms}),
    }


def _ruling(verdict: Verdict) -> dict[str, object]:
    return {
        "verdict": verdict.status.word,
        "cause": verdict.cause,
        "action": verdict.action,
        "drain": calls_for_drain(verdict),
        "summary": verdict.summary,
    }


def _judged(run: Run) -> list[tuple[DeviceResults, Verdict]]:
    return [(device, judge_device(device)) for device in run.devices]
