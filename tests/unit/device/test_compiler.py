import os
import re
import subprocess
import sys

import pytest

from blackwell_cts import CompileError
from blackwell_cts.device import compiler
from blackwell_cts.device.compiler import assemble_ptx, compile_cuda
from blackwell_cts.paths import SUITE_ROOT

STORE = 'extern "C" __global__ void store(int* out) { *out = VALUE; }'
WAIT = 'extern "C" __global__ void wait() { asm volatile("tcgen05.wait::ld.sync.aligned;"); }'
PTX = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry nothing() { ret; }"


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKWELL_CTS_CACHE", str(tmp_path / "cache"))


def test_one_compile_gives_ptx_and_a_cubin_for_the_target():
    binary = compile_cuda(STORE, "sm_103a", ["-DVALUE=4321"])
    assert ".target sm_103a" in binary.ptx
    assert "4321" in binary.ptx
    assert binary.cubin.startswith(b"\x7fELF")


def test_a_compile_error_shows_the_log():
    with pytest.raises(CompileError, match=r'source\.cu\(1\): error: identifier "VALUE" is undefined'):
        compile_cuda(STORE, "sm_100a")


def test_an_instruction_that_the_target_lacks_is_refused():
    assert "tcgen05.wait" in compile_cuda(WAIT, "sm_100a").ptx
    with pytest.raises(CompileError, match=r"tcgen05\.wait.* not supported"):
        compile_cuda(WAIT, "sm_90a")


def test_the_cache_follows_source_headers_options_target_and_version(tmp_path, monkeypatch):
    compiles = []
    monkeypatch.setattr(compiler, "_run_nvrtc", lambda *_: compiles.append(1) or compiler.Binary("", b"", ""))
    source, outer, inner = tmp_path / "store.cu", tmp_path / "deep" / "outer.cuh", tmp_path / "deep" / "inner.cuh"
    outer.parent.mkdir()
    source.write_text('#include "deep/outer.cuh"')
    outer.write_text('  # include "inner.cuh"')
    inner.write_text('#include "outer.cuh"')

    def is_compiled(target="sm_100a", options=()):
        compiles.clear()
        compile_cuda(source, target, options)
        return bool(compiles)

    assert is_compiled()
    assert not is_compiled()
    assert is_compiled(target="sm_90a")
    assert is_compiled(options=["-DN=1"])
    for path in source, outer, inner:
        path.write_text(path.read_text() + "\n// changed")
        assert is_compiled()
    monkeypatch.setattr(compiler, "nvrtc_version", lambda: "99.0")
    assert is_compiled()


def test_an_entry_follows_the_suite_to_another_folder_and_names_the_files_there(tmp_path, monkeypatch):
    def compiled_in(name):
        kernels = tmp_path / name
        (kernels / "include").mkdir(parents=True)
        (kernels / "include/value.cuh").write_text("int value() { int unused; return threadIdx.x; }")
        (kernels / "family").mkdir()
        (kernels / "family/store.cu").write_text(f'#include "value.cuh"\n{STORE}')
        monkeypatch.setattr(compiler, "KERNELS", kernels)
        monkeypatch.setattr(compiler, "_MARKS", {kernels: "\0kernels"})
        return compile_cuda(kernels / "family/store.cu", "sm_100a", ["-DVALUE=value()"])

    compiled_in("première")
    monkeypatch.delattr(compiler, "_run_nvrtc")
    moved = compiled_in("second")

    files = [f"{tmp_path}/second/family/store.cu", f"{tmp_path}/second/include/value.cuh"]
    assert re.findall(r'\.file\s+\d+ "(.*)"', moved.ptx) == files
    assert moved.log.startswith(f"{files[1]}(1): warning")


def test_a_file_saved_on_windows_finds_its_own_headers_and_the_suites(tmp_path):
    (tmp_path / "value.cuh").write_text("constexpr u32 VALUE = 4321;")
    source = tmp_path / "a kernel.cu"
    source.write_text(f'#include "common.cuh"\n#include "value.cuh"\n{STORE}', encoding="utf-8-sig", newline="\r\n")
    assert "4321" in compile_cuda(source, "sm_100a").ptx


def test_a_binary_names_its_file_and_headers_whether_or_not_it_was_cached(tmp_path):
    source, header = tmp_path / "store.cu", tmp_path / "value.cuh"
    source.write_text(f'#include "value.cuh"\n{STORE}')
    header.write_text("#define VALUE 1")
    assert compile_cuda(source, "sm_100a").sources == compile_cuda(source, "sm_100a").sources == (source, header)


def test_ptx_is_assembled_or_refused_with_the_log():
    assert assemble_ptx(PTX, "sm_90a").cubin.startswith(b"\x7fELF")
    with pytest.raises(CompileError, match="frobnicate"):
        assemble_ptx(PTX.replace("ret;", "frobnicate;"), "sm_90a")


def test_compiling_never_looks_for_the_driver():
    calls = f"compile_cuda({WAIT!r}, 'sm_100a'); assemble_ptx({PTX!r}, 'sm_90a')"
    script = f"from blackwell_cts.device.compiler import *; {calls}"
    environment = os.environ | {"LD_DEBUG": "files", "PYTHONPATH": str(SUITE_ROOT / "src")}
    loaded = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True).stderr
    assert b"libnvrtc.so" in loaded
    assert b"libcuda.so" not in loaded


@pytest.mark.parametrize(
    "call",
    ["compile_cuda(KERNELS / 'tma/tile.cu', 'sm_100a')", "assemble_ptx(ptx, 'sm_120a')"],
    ids=["nvrtc", "nvjitlink"],
)
def test_a_compiler_that_is_short_of_memory_blames_the_host(call):
    """Each limit makes it fail in another way. A library may also end its process, which no caller can help."""
    script = f"""
import os, resource
from blackwell_cts.device.compiler import *
from blackwell_cts.paths import CONFORMANCE
ptx = (CONFORMANCE / "compilers/ptx/triton_sm120_mm_e4m3.ptx").read_text()
nvrtc_version(), nvjitlink.version()
for spare in (2, 8, 16, 24):
    if not os.fork():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20),) * 2)
        try:
            {call}
        except Exception as error:
            print(type(error).__name__, flush=True)
        os._exit(0)
    os.wait()
"""
    environment = os.environ | {"PYTHONPATH": str(SUITE_ROOT / "src")}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert set(run.stdout.split()) == {"UnusableEnvironment"}


@pytest.mark.parametrize(
    "ptx",
    ["", "not PTX", PTX.replace("8.0", "99.0"), PTX.replace("ret;", "ret"), PTX.replace("sm_90a", "sm_100a")],
    ids=["empty", "text", "version", "syntax", "target"],
)
def test_ptx_that_is_wrong_does_not_blame_the_host(ptx):
    with pytest.raises(CompileError):
        assemble_ptx(ptx, "sm_90a")


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("__device__ void missing(); __global__ void calls() { missing(); }", []),
        ('#include "missing.cuh"', []),
        ('static_assert(false, "out of memory");', []),
        ("__global__ void large(int* out) { __shared__ int a[1 << 20]; a[*out] = 1; *out = a[out[1]]; }", []),
        ("", ["--no-such-option"]),
    ],
    ids=["undefined", "header", "words", "too-large", "option"],
)
def test_source_that_is_wrong_does_not_blame_the_host(source, options):
    with pytest.raises(CompileError):
        compile_cuda(source, "sm_90a", options)
