"""The host side of kernels/soak/hbm.cu."""

import numpy as np

from blackwell_cts.compare import Mismatch, assert_same_bits
from blackwell_cts.errors import Incomplete
from blackwell_cts.every_sm import for_one_launch
from blackwell_cts.formats import uint8, uint32, uint64

_TILE_BYTES, _WARPS = 4096, 24
_ERROR = [("offset", "u8"), ("sm", "u8"), ("got", "u8", 2), ("expected", "u8", 2)]
_FINDINGS = np.dtype([("tiles", "u8"), ("errors", "u8"), ("first", _ERROR, 8)])
_LEFT_FREE = 1 << 30


def bytes_to_test(free, is_the_hosts):
    """How much memory to test: nearly all that is free, but less where the GPU shares the host's memory."""
    return min(free // 8, 4 << 30) if is_the_hosts else min(free * 9 // 10, free - _LEFT_FREE)


class Memory:
    def __init__(self, device):
        self._tiles = bytes_to_test(*device.free_memory()) // _TILE_BYTES if device.keeps_time else 2 * _WARPS
        if self._tiles <= 0:
            raise Incomplete(f"under {_LEFT_FREE >> 30} GiB of the GPU's memory is free, so none was tested")
        self.nbytes = self._tiles * _TILE_BYTES
        self._buffer, self._findings = device.empty(self.nbytes, uint8), device.empty(1, _FINDINGS)
        self._module, self._ctas = device.module("soak/hbm.cu"), 2 * device.info.sm_count if device.keeps_time else 1

    def write(self, key, inverted, by_tma):
        """Returns the seconds that it took, as `check` does."""
        return self._launch("write", key, inverted, by_tma)

    def check(self, key, inverted, by_tma):
        __tracebackhide__ = True
        self._findings.write(np.zeros(1, _FINDINGS))
        seconds = self._launch("check", key, inverted, by_tma, self._findings)
        (findings,) = self._findings.numpy()
        if errors := int(findings["errors"]):
            head = f"HBM: {errors:,} of {self.nbytes // 16:,} chunks of 16 bytes are wrong, first at"
            raise Mismatch("\n  ".join([head, *map(_described, findings["first"][:errors])]), np.zeros(0, bool))
        assert_same_bits(findings["tiles"][None], uint64.type([self._tiles]), "the count of tiles that were checked")
        return seconds

    def _launch(self, name, key, inverted, by_tma, *more):
        kernel, pattern = self._module.kernel(name), uint64.type([key, 2**64 - 1 if inverted else 0]).tobytes()
        arguments = for_one_launch(
            kernel, [self._buffer, uint64.type(self._tiles), pattern, uint32.type(by_tma), *more]
        )
        return kernel.launch(*arguments, grid=self._ctas, block=32 * _WARPS, shared=_WARPS * _TILE_BYTES + 2048)


def _described(error):
    got, expected = (int.from_bytes(error[name].tobytes(), "little") for name in ("got", "expected"))
    return f"offset {error['offset']:#x}, read by SM {error['sm']}: got {got:#034x}, expected {expected:#034x}"
