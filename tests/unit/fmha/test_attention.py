"""The host side of attention. The kernels' results are the conformance family's business."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from blackwell_cts import arch, fmha, open_device
from blackwell_cts.device.compiler import compile_cuda
from blackwell_cts.formats import bfloat16, e4m3, e5m2, float16, float32
from blackwell_cts.paths import KERNELS


@pytest.fixture
def model():
    with open_device("model") as device:
        yield device


def ones(*shape, dtype=bfloat16):
    return np.ones(shape, dtype)


def arguments(**changes):
    return {"q": ones(2, 4, 3, 64), "k": ones(2, 2, 9, 64), "v": ones(2, 2, 9, 64)} | changes


def paged(size=16, **changes):
    pages = ones(3, 2, size, 64)
    return {"k": pages, "v": pages, "page_table": [[2, 0], [1, 7]], "kv_lengths": [2 * size, size]} | changes


def all_three(tensor):
    return dict.fromkeys("qkv", tensor)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": [[1.0]]}, TypeError, "q must be a numpy array, not list"),
        ({"k": ones(2, 9, 64)}, ValueError, r"k has shape \(2, 9, 64\)"),
        ({"q": ones(2, 4, 0, 64)}, ValueError, "none of them 0"),
        (all_three(ones(1, 1, 8, 64, dtype=float32)), ValueError, "all bfloat16 or all float16, not float32"),
        (all_three(ones(1, 1, 8, 64, dtype=float16.newbyteorder())), ValueError, "all bfloat16 or all float16"),
        ({"v": ones(2, 2, 9, 64, dtype=float16)}, ValueError, "not bfloat16, bfloat16, float16"),
        ({"v": ones(2, 2, 64, 9)}, ValueError, r"both must be \(batch, kv_heads, keys, dim\)"),
        ({"q": ones(1, 4, 3, 64)}, ValueError, "batch and head dim must be the same"),
        ({"q": ones(2, 4, 3, 128)}, ValueError, "batch and head dim must be the same"),
        (all_three(ones(1, 1, 8, 96)), ValueError, "head dim is 96"),
        ({"q": ones(2, 3, 3, 64)}, ValueError, "3 query heads are not a whole multiple of 2"),
        ({"q": ones(2, 1, 3, 64)}, ValueError, "1 query heads are not a whole multiple of 2"),
        ({"q": ones(2, 4, 3, 128)[..., ::2]}, ValueError, "q has byte strides .* dim axis must be contiguous"),
        ({"q": ones(2, 4, 3, 68)[..., :64]}, ValueError, "q has byte strides .* multiple of 16"),
        ({"k": ones(2, 2, 9, 64)[:, :, ::-1]}, ValueError, r"k has byte strides \(2304, 1152, -128, 2\)"),
        ({"k": ones(2, 2, 64, 16)[..., :9].swapaxes(2, 3)}, ValueError, "k has byte strides"),
        ({"v": ones(2, 2, 64, 9).swapaxes(2, 3)}, ValueError, "v has byte strides .* Pad the rows"),
        ({"v": np.broadcast_to(ones(2, 2, 9, 1), (2, 2, 9, 64))[:, :, ::-1]}, ValueError, "v has byte strides"),
        ({"q": np.broadcast_to(ones(64), (2, 4, 2**31, 64))}, ValueError, r"over 2\*\*30"),
        ({"scale": np.nan}, ValueError, "scale=nan must be finite"),
        ({"scale": -1e39}, ValueError, "must be finite"),
        ({"scale": 10**400}, ValueError, "must be finite"),
        ({"scale": "0.5"}, TypeError, "must be a real number"),
        ({"scale": np.ones(4)}, TypeError, "must be a real number"),
        ({"causal": "no"}, TypeError, "must be True or False"),
        ({"splits": 0}, ValueError, "at least 1"),
        ({"splits": 2.0}, TypeError, "must be an integer"),
        ({"kv_lengths": 5}, ValueError, "one length for each of 2"),
        ({"kv_lengths": [5, 5, 5]}, ValueError, "one length for each of 2"),
        ({"kv_lengths": [5, 4.5]}, ValueError, "must be integers"),
        ({"kv_lengths": [5, -1]}, ValueError, "from 0 to the 9 keys"),
        ({"kv_lengths": [5, 10]}, ValueError, "from 0 to the 9 keys"),
        ({"kv_lengths": np.array([5, 2**32 + 5])}, ValueError, "from 0 to the 9 keys"),
        (all_three(ones(1, 1, 8, 64, dtype=e5m2)), ValueError, "all float8_e4m3fn, .* not float8_e5m2"),
        ({"q": ones(2, 4, 3, 64, dtype=e4m3)}, ValueError, "not float8_e4m3fn, bfloat16, bfloat16"),
        (paged(8), ValueError, "page size must be a multiple of 16, from 16 to 256"),
        (paged(24), ValueError, "page size must be"),
        (paged(272), ValueError, "page size must be"),
        (paged(q=ones(2, 4, 3, 128)), ValueError, "head dim must be the same"),
        (paged(v=ones(3, 2, 64, 16).swapaxes(2, 3)), ValueError, "v has byte strides .* without pages"),
        (paged(kv_lengths=None), ValueError, "kv_lengths is required"),
        (paged(kv_lengths=[33, 0]), ValueError, "from 0 to the 32 keys that a row of page_table has"),
        (paged(kv_lengths=[32, 17]), ValueError, r"page_table\[1, 1\] is 7, but k has pages 0 to 2"),
        (paged(page_table=[[2, 2**32], [1, 0]]), ValueError, r"page_table\[0, 1\] is 4294967296"),
        (paged(page_table=[2, 0]), ValueError, "a row of pages for each of 2"),
        (paged(page_table=[[2, 0]]), ValueError, "a row of pages for each of 2"),
        (paged(page_table=[[2.0, 0], [1, 0]]), ValueError, "page_table must be integers"),
    ],
)
def test_refusals_come_before_the_device_is_touched(model, changes, error, message):
    with pytest.raises(error, match=message):
        fmha.forward(model, **arguments(**changes))

    assert (model.launches, model.encodes) == (0, 0)


def test_a_target_without_the_instructions_is_refused():
    with open_device("model:sm_120a") as device, pytest.raises(ValueError, match="not sm_120a"):
        fmha.forward(device, **arguments())


@pytest.mark.parametrize(
    "options",
    [
        {"kv_lengths": (4, 9), "scale": 0},
        {"kv_lengths": np.array([4, 0, 9], np.uint8)[::2], "scale": bfloat16.type(0), "causal": np.False_},
        {"kv_lengths": range(4, 10, 5), "scale": np.array(0.0), "splits": np.int64(2**40)},
    ],
)
def test_options_may_be_of_any_natural_type(model, options):
    o, lse = fmha.forward(model, ones(2, 1, 1, 64), ones(2, 1, 9, 64), ones(2, 1, 9, 64), **options)

    assert (o.dtype, lse.dtype) == (bfloat16, float32)
    np.testing.assert_allclose(lse.ravel(), np.log([4, 9]), rtol=1e-6)


def test_strides_reach_the_tensor_maps(model, monkeypatch):
    q = ones(2, 3, 4, 72).swapaxes(1, 2)[..., :64]
    k = as_strided(ones(4096), (2, 2, 9, 64), (0, 48, 160, 2))
    v = ones(2, 2, 64, 16)[..., :9].swapaxes(2, 3)
    encoded, encode = [], model.encode
    monkeypatch.setattr(model, "encode", lambda fields: encoded.append(tuple(fields.strides)) or encode(fields))

    fmha.prepare(model, q, k, v)

    assert {(576, 144, 288, 1728), (160, 48, 0), (32, 2048, 4096)} <= set(encoded)


def test_a_prepared_problem_ends_with_its_buffers(model):
    attention = fmha.prepare(model, **arguments())
    model.release()

    with pytest.raises(ValueError, match="released"):
        attention.launch()


@pytest.mark.nightly(sample=4)
@pytest.mark.parametrize(
    ("source", "target", "dim", "define"),
    [
        *(("wgmma.cu", "sm_90a", dim, "-DFP8=0") for dim in fmha.TILE_KEYS),
        *(("tcgen05.cu", "sm_100a", dim, "-DFP8=0") for dim in fmha.TILE_KEYS),
        *(("wgmma_fp8.cu", "sm_90a", dim, "-DFP8=1") for dim in (128, 256)),
        ("tcgen05.cu", "sm_100a", 128, "-DFP8=1"),
        ("wgmma.cu", "sm_90a", 64, "-DTILE_ROWS=192"),
    ],
)
def test_the_assembler_neither_spills_nor_serialises(source, target, dim, define):
    defines = ["-DBF16=1", f"-DDIM={dim}", f"-DTILE_KEYS={fmha.TILE_KEYS[dim]}", "-DV_TRANSPOSED=0", define]

    log = compile_cuda(KERNELS / "fmha" / source, target, [*defines, "--ptxas-options=-v"]).log

    assert log.count("spill stores") == log.count(" 0 bytes spill stores") > 0
    assert "(C75" not in log


@pytest.mark.parametrize("target", sorted(set(arch.FEATURES["attention"]) - {"sm_90a", "sm_100a"}))
def test_the_other_targets_run_it_too(target):
    with open_device(f"model:{target}") as device:
        o, _ = fmha.forward(device, ones(1, 1, 1, 64), ones(1, 1, 9, 64), ones(1, 1, 9, 64))

    assert (o == 1).all()
