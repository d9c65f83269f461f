"""`blackwell-cts info`: the devices, whether each is fit for service, and which features would be tested on it."""

from collections.abc import Sequence

from blackwell_cts import arch, backends, paths
from blackwell_cts.device import DeviceInfo, cache
from blackwell_cts.errors import CompileError, DeviceLost, KernelFault, UnusableEnvironment
from blackwell_cts.health import Health
from blackwell_cts.report import health_lines
from blackwell_cts.report.rulings import Status
from blackwell_cts.report.terminal import table
from blackwell_cts.report.wording import described
from blackwell_cts.run.device_choice import check_alive, choose
from blackwell_cts.run.watch import Watch
from blackwell_cts.version import __version__


def describe(names: Sequence[str] | None) -> tuple[list[str], int]:
    """The lines to show, and the exit code."""
    choice = choose(names, may_fall_back=False)
    lines = [
        f"blackwell-cts {__version__}, NVRTC {choice.nvrtc or 'not loaded'}",
        f"Cases: {paths.CONFORMANCE}",
        f"Compile cache: {cache.cache_folder()}",
        *cache_warnings(),
        "",
    ]
    watch = Watch(choice.devices)
    watch.begin()
    problems = [choice.problem, *map(_why_unusable, choice.devices)]
    watch.end()
    problems += [f"NVML did not give the state of {name}" for name, each in watch.health.items() if each.is_end_unknown]
    for info in choice.devices:
        lines.append(f"{info.name}: {described(info)}")
        if health := watch.health.get(info.name):
            lines += [f"  {line}" for line in health_lines.at_present(health)]
    if targets := list(dict.fromkeys(info.target for info in choice.devices)):
        rows = [[name, *("tested" if arch.has(t, name) else "-" for t in targets)] for name in arch.FEATURES]
        lines += ["", *table([["feature", *targets], *rows]), ""]
    objections = [(Status.FAIL, _failure(name, health)) for name, health in watch.health.items() if health.troubles]
    objections += [(Status.UNUSABLE, " ".join(problem.split())) for problem in problems if problem]
    lines += [f"{status.word}: {text}" for status, text in objections] or ["Ready to run."]
    return lines, objections[0][0].exit_code if objections else 0


def cache_warnings() -> list[str]:
    why = "it cannot be made, or another user can write to it"
    return [] if cache.trusted_folder() else [f"The cache {cache.cache_folder()} is not used: {why}."]


def _failure(name: str, health: Health) -> str:
    found = "; ".join(trouble.what for trouble in health.troubles)
    return f"{name} is not fit for service: {found} (cause: hardware, action: {health.troubles[0].action})"


def _why_unusable(info: DeviceInfo) -> str:
    try:
        with backends.open_device(info.name) as device:
            check_alive(device)
    except (UnusableEnvironment, DeviceLost, KernelFault, CompileError) as error:
        return str(error)
    return ""
