"""Cases that some versions of the compiler cannot build, or build wrongly."""

import pytest

from blackwell_cts.device.compiler import nvrtc_version

from .codegen.known import known_miscompiles, release_numbers


def needs_nvrtc(release):
    is_too_old = release_numbers(nvrtc_version()) < release_numbers(release)
    return pytest.mark.skipif(is_too_old, reason=f"needs NVRTC {release}")


def skip_if_miscompiled(device, level, name):
    """Skip a case that a known miscompile would fail on a healthy GPU. The driver's JIT always optimises."""
    known, version = known_miscompiles()[name], device.assembler_version
    if (level > 0 or device.jit) and release_numbers(version) < release_numbers(known.mended):
        pytest.skip(f"CUDA {version} has the known miscompile {name}; {known.mended} mends it")
