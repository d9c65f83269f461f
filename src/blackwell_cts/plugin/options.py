"""The command line's options. A bad value is refused here, before anything runs."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import pytest

from blackwell_cts import arch, defects
from blackwell_cts.arch import TARGETS
from blackwell_cts.backends import parse_device_name
from blackwell_cts.device import DeviceInfo
from blackwell_cts.run.contexts import LARGE_GPU_SMS, ON_A_LARGE_GPU, ON_A_SMALL_GPU
from blackwell_cts.run.setup import SEEDS

_NOT_IN_A_GATE = {
    "lf": "--lf",
    "stepwise": "--sw",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
}
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("blackwell-cts").addoption
    add(
        "--device",
        type=device_names,
        action="extend",
        metavar="LIST",
        help="gpu (every visible one; the default), gpu:N, a UUID, model or model:TARGET, separated by commas.",
    )
    add(
        "--require",
        type=targets,
        action="extend",
        default=[],
        metavar="TARGET",
        help="Fail unless a real GPU of this target, such as sm_100a, ran.",
    )
    add("--expect-gpus", type=_count, metavar="N", help="Fail unless exactly N real GPUs ran.")
    add("--exhaustive", action="store_true", help="Add the redundant combinations, and on the model the heavy cases.")
    add("--every-sm", action="store_true", help="On the model too, run a copy of each case on every SM, as on a GPU.")
    add("--jit", action="store_true", help="Give a GPU's driver the PTX to compile, in place of NVRTC's cubins.")
    add("--allow-faults", action="store_true", help="Add the cases that fault a GPU on purpose, which logs Xid errors.")
    add(
        "--soak",
        type=duration,
        default=0.0,
        metavar="DURATION",
        help="Keep each device busy with the screen and a test of HBM for this long: 90s, 10m, 1h30m.",
    )
    add(
        "--screen-seed",
        type=screen_seed,
        metavar="N",
        help="Replay the screen's operands from the seed that an earlier run showed. Default: a new one.",
    )
    add(
        "--plant",
        type=_defect,
        metavar="NAME",
        help=f"Give SM {defects.BAD_SM} a defect in software, to test alerts. The run then says nothing of the GPU.",
    )
    add("--report", type=path, metavar="DIR", help="Write junit.xml, report.json and report.html to this folder.")
    add("--waivers", type=path, metavar="FILE", help="A TOML file of known failures, which do not fail the run.")
    add(
        "--workers-per-gpu",
        type=_count,
        metavar="N",
        help=f"The most workers, and so CUDA contexts, on one GPU. Default: {ON_A_LARGE_GPU}, "
        f"or {ON_A_SMALL_GPU} on a GPU of under {LARGE_GPU_SMS} SMs, as its free memory allows.",
    )


def check_combinations(option: argparse.Namespace) -> None:
    """A gate must not be weakened by an option that runs nothing, or whose choice rests on another run's cache."""
    if option.require or option.expect_gpus:
        for name, flag in _NOT_IN_A_GATE.items():
            if getattr(option, name, False):
                raise pytest.UsageError(f"{flag} leaves cases out, so it cannot go with --require or --expect-gpus")


def check_plant(option: argparse.Namespace, devices: Sequence[DeviceInfo]) -> None:
    """A defect that could strike nothing would let the run pass."""
    defect = defects.NAMED[option.plant]
    for info in devices:
        if defect.needs and not arch.has(info.target, defect.needs):
            raise pytest.UsageError(f"--plant {option.plant}: {info.name} is {info.target}, which lacks {defect.needs}")
        if defect.hangs and info.is_hardware and not option.allow_faults:
            raise pytest.UsageError(f"--plant {option.plant} faults the GPU, which logs an Xid: add --allow-faults")


def screen_seed(text: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) >= SEEDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {SEEDS - 1}")
    return int(text)


def _defect(text: str) -> str:
    if text not in defects.NAMED:
        raise argparse.ArgumentTypeError(f"no defect is named {text!r}: use one of {', '.join(defects.NAMED)}")
    return text


def device_names(text: str) -> list[str]:
    try:
        return [str(parse_device_name(name.strip())) for name in text.split(",")]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def targets(text: str) -> list[str]:
    names = [target.strip() for target in text.split(",")]
    if unknown := [target for target in names if target not in TARGETS]:
        raise argparse.ArgumentTypeError(f"no target is named {unknown[0]!r}: use one of {', '.join(TARGETS)}")
    return names


def _count(text: str) -> int:
    if not re.fullmatch("0*[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def duration(text: str) -> float:
    """A bare number is seconds."""
    spelled = re.sub(r"^[0-9.]+$", r"\g<0>s", text)
    part = r"([0-9]+(?:\.[0-9]+)?)([hms])"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelled))
    if not seconds or not re.fullmatch(f"(?:{part})+", spelled):
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration above 0, such as 90s, 10m or 1h30m")
    return seconds


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser().absolute()
