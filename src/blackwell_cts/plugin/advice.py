"""What to tell the reader of a failure: whom to suspect, and how to see it again."""

import os
import shlex

import pytest

from blackwell_cts.errors import CompileError, UnsupportedInstruction
from blackwell_cts.plugin.fixtures import CASE_LOG
from blackwell_cts.plugin.session import SESSION
from blackwell_cts.plugin.traits import TRAITS, Traits, options_for
from blackwell_cts.report.results import SmRecord
from blackwell_cts.report.wording import planted_note
from blackwell_cts.sm_ids import named

_ON_EVERY_SM = "Not one broken SM, since they all gave the same result. "
_TELL_APART = "If `-m compilers`, which runs other compilers' code, passes on this GPU, the kernel is the likely cause."
_PASSED_HERE = "The driver or NVRTC: the same kernel and case have passed on this target{}."
_UNTRIED = {
    "silicon": "The suite first: this kernel has passed only on another target{}. " + _TELL_APART,
    "witness": "The suite first: a witness agrees{}, but this kernel has never passed on this target. " + _TELL_APART,
    "provisional": "The suite first: the case rests on a reading of the specification alone{}. " + _TELL_APART,
    "conjecture": "The suite: no document settles this{}.",
}
_IN_OTHERS_CODE = "The suite's launch or reference, the driver or the assembler. The kernel is another compiler's."


def suspect(traits: Traits, error: BaseException | None, sms: SmRecord | None) -> str:
    """Whom to suspect of a failure that every SM shows each time. The judge words the other kinds."""
    if isinstance(error, CompileError):
        return "The compiler, or the kernel's source. The kernel never reached the device."
    if isinstance(error, UnsupportedInstruction):
        return "The model, which lacks an instruction. This says nothing about the kernel."
    everywhere = _ON_EVERY_SM if sms and sms.is_copied and sms.failed == [sms.reached] else ""
    if not traits.device.is_hardware:
        return f"{everywhere}The kernel, its reference or the model. No hardware was involved."
    if traits.family == "compilers" and not traits.has_passed_here:
        return everywhere + _IN_OTHERS_CODE
    text = _PASSED_HERE if traits.has_passed_here else _UNTRIED.get(traits.grade, "")
    return everywhere + text.format(f" ({traits.evidence})" if traits.evidence else "")


def planted(item: pytest.Item) -> str:
    defect = item.config.option.plant
    return f"The {planted_note(defect)}." if defect else ""


def where(sms: SmRecord | None) -> str:
    if not sms or not sms.failed:
        return ""
    return f"{named(sms.failed_sms)}{', unlike the rest' if sms.singled_out else ''}"


def rerun_command(item: pytest.Item) -> str:
    """The command that runs one case again, for a POSIX shell in the folder where this run began."""
    config, traits = item.config, item.stash[TRAITS]
    log = item.stash.get(CASE_LOG, None)
    soak = (log and log.soak_seconds) or config.option.soak
    needed = options_for(traits.markers, traits.device.is_hardware)
    options = [f"--soak={max(soak, 0.1):.1f}s" if option == "--soak" else option for option in needed]
    if "screen" in getattr(item, "fixturenames", ()):
        options.append(f"--screen-seed={config.stash[SESSION].screen_seed}")
    if config.option.plant:
        needs_leave = config.option.allow_faults and "--allow-faults" not in options
        options += [f"--plant={config.option.plant}", *["--allow-faults"] * needs_leave]
    if config.option.every_sm and not traits.device.is_hardware:
        options.append("--every-sm")
    if config.option.jit and traits.device.is_hardware:
        options.append("--jit")
    if config.stash[SESSION].is_command:
        program, path = "blackwell-cts", item.nodeid.partition("::")[0]
    else:
        program, path = "pytest", os.path.relpath(item.path, config.invocation_params.dir)
    case = f"{path}::{item.nodeid.partition('::')[2]}"
    command = shlex.join([program, f"--device={traits.device.name}", *options, case])
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")  # it decides which GPU has which number
    return (
        f"CUDA_VISIBLE_DEVICES={shlex.quote(visible)} {command}" if visible and traits.device.is_hardware else command
    )
