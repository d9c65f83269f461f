"""CUDA source and PTX text to cubins, through NVRTC and nvJitLink. Neither needs a driver."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cuda.bindings import nvjitlink, nvrtc

from blackwell_cts.device.cache import Binary, cached
from blackwell_cts.device.sources import headers_of
from blackwell_cts.errors import CompileError, UnusableEnvironment
from blackwell_cts.paths import KERNELS

INSTANCE_NOTE = "\n// instance: "  # the PTX ends with this and the symbol of the requested instance
_NO_CACHE = "-no-cache"  # otherwise both libraries call cuInit, to reach the driver's own cache

# The cache holds these marks in place of the suite's folders, so that an entry serves wherever the suite is installed.
# The kernels come first, since an installed package contains them.
_MARKS = {KERNELS: "\0kernels", Path(__file__).resolve().parents[1]: "\0package"}

# A compiler that is short of memory seldom says so. It cannot load its builtins, or fails with no error in its log.
_NO_MEMORY = re.compile(r"catastrophic error: out of memory|fatal +: Memory allocation|failed to open libnvrtc", re.I)
_COMPLAINT = re.compile(r"\b(error|fatal)\b", re.I)
_LINKERS_OWN_LINES = re.compile(r"^ERROR (\d+: ptxjit|NVJITLINK_ERROR_PTX_COMPILE).*", re.MULTILINE)


@functools.cache
def nvrtc_version() -> str:
    _, major, minor = nvrtc.nvrtcVersion()
    return f"{major}.{minor}"


def compile_cuda(source: str | Path, target: str, options: Sequence[str] = (), instance: str = "") -> Binary:
    """Compile source text or a file. `options` are NVRTC's own, such as `-DN=4` and `-Ifolder`.

    `instance` is a kernel template's instance to make as well, such as `gemm<128>`.
    """
    folders = [Path(option[2:]) for option in options if option.startswith("-I")] + [KERNELS / "include"]
    if isinstance(source, Path):
        if any(map(source.resolve().is_relative_to, _MARKS)):
            source = source.resolve()
        name, text = str(source), source.read_text(encoding="utf-8-sig", errors="replace")
        folders.insert(0, source.parent)
    else:
        name, text = "source.cu", source
    # A real target, unlike a virtual one, runs the assembler, which refuses what the target lacks.
    flags = [f"-arch={target}", "-std=c++20", "-lineinfo", "-default-device", _NO_CACHE]
    flags += [*(f"-I{folder}" for folder in folders), *options]
    headers = headers_of(text, folders)
    marked_headers = {_marked(str(path)): contents for path, contents in headers.items()}
    key = (nvrtc_version(), _marked(name), text, [_marked(flag) for flag in flags], marked_headers, instance)
    entry = cached(key, lambda: _with_paths(_marked, _run_nvrtc(name, text, flags, instance)))
    return replace(_with_paths(_unmarked, entry), sources=(source, *headers) if isinstance(source, Path) else ())


def assemble_ptx(ptx: str, target: str, options: Sequence[str] = ()) -> Binary:
    """Assemble PTX text. `options` are nvJitLink's own, such as `-O0`."""
    flags = [f"-arch={target}", _NO_CACHE, *options]
    return cached((nvjitlink.version(), ptx, flags), lambda: _run_nvjitlink(ptx, flags))


def _marked(text: str, spell: Callable[[Path], str] = str) -> str:
    for folder, mark in _MARKS.items():
        text = text.replace(f"{spell(folder)}/", f"{mark}/")
    return text


def _unmarked(text: str, spell: Callable[[Path], str] = str) -> str:
    for folder, mark in _MARKS.items():
        text = text.replace(mark, spell(folder))
    return text


def _as_in_ptx(path: Path) -> str:
    """The path as a `.file` directive spells it: each byte beyond ASCII is in octal."""
    return "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in os.fsencode(path))


def _with_paths(change: Callable[[str, Callable[[Path], str]], str], binary: Binary) -> Binary:
    """Change the paths in the PTX and the log. The cubin's line table keeps the folder in which it was compiled."""
    return Binary(change(binary.ptx, _as_in_ptx), binary.cubin, change(binary.log, str))


def _out_of_memory(library: str, message: str) -> UnusableEnvironment:
    reason = message.strip().partition("\n")[0] or "it gave no reason"
    return UnusableEnvironment(
        f"{library} ran out of memory, or is not installed whole ({reason}). "
        "Give the job more memory, or use fewer workers (-n)."
    )


def _check_for_out_of_memory(library: str, log: str) -> None:
    """Raise UnusableEnvironment, unless the log of a failed compile reports an error in the code."""
    if _NO_MEMORY.search(log) or not _COMPLAINT.search(log):
        raise _out_of_memory(library, log)


@contextlib.contextmanager
def _reporting_out_of_memory(library: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise _out_of_memory(library, "MemoryError") from None
    except nvjitlink.nvJitLinkError as error:
        if error.status != nvjitlink.Result.ERROR_INTERNAL:
            raise
        raise _out_of_memory(library, str(error)) from None


@_reporting_out_of_memory("NVRTC")
def _run_nvrtc(name: str, text: str, flags: Sequence[str], instance: str) -> Binary:
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), name.encode(), 0, [], [])
    if instance:
        nvrtc.nvrtcAddNameExpression(program, instance.encode())

    def output(part: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{part}Size")(program)
        buffer = bytearray(size)
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer)
        return bytes(buffer)

    try:
        (result,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        log = _text(output("ProgramLog"))
        if result != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            _check_for_out_of_memory("NVRTC", log)
            raise CompileError(f"NVRTC {nvrtc_version()} could not compile {name} ({flags[0]}):\n{log}")
        ptx = _text(output("PTX"))
        if instance:
            ptx += f"{INSTANCE_NOTE}{nvrtc.nvrtcGetLoweredName(program, instance.encode())[1].decode()}\n"
        return Binary(ptx, output("CUBIN"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@_reporting_out_of_memory("nvJitLink")
def _run_nvjitlink(ptx: str, flags: Sequence[str]) -> Binary:
    linker = nvjitlink.create(len(flags), list(flags))
    try:
        data = ptx.encode() + b"\0"
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), "source.ptx")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return Binary(ptx, bytes(cubin), "")
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        if error.status == nvjitlink.Result.ERROR_PTX_COMPILE or not _text(log):
            _check_for_out_of_memory("nvJitLink", _LINKERS_OWN_LINES.sub("", _text(log)))
        raise CompileError(f"the assembler refused the PTX ({flags[0]}): {error}\n{_text(log)}") from None
    finally:
        nvjitlink.destroy(linker)


def _text(data: bytes | bytearray) -> str:
    return data.rstrip(b"\0").decode(errors="replace")
