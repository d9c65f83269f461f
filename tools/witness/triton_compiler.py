"""Compiles a Triton or Gluon kernel with no GPU, and describes its launch as Triton's own launcher would make it."""

import math
from dataclasses import dataclass, field

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from blackwell_cts.tensor_map import ENUMS

from .description import ITEM_BYTES, Tensor, write

PTX_VERSION = 90  # which CUDA 13.0 assembles


@dataclass(frozen=True)
class Descriptor:
    """A tensor passed as a tensor map. Gluon needs a `layout`; `corners` makes it im2col."""

    tensor: Tensor
    block: tuple[int, ...]
    layout: object = None
    corners: tuple[list[int], list[int]] | None = None

    @property
    def type(self):
        kind, rank = (
            ("tensordesc_im2col", f",input_rank={len(self.tensor.shape)}") if self.corners else ("tensordesc", "")
        )
        layout = "" if self.layout is None else f",{self.layout!r}"
        return f"{kind}<{self.tensor.dtype}[{','.join(map(str, self.block))}]{rank}{layout}>"

    def arguments(self, name, meta):
        """The kernel's arguments for this descriptor: the tensor map, then its extents and its strides."""
        shape, size = self.tensor.shape, ITEM_BYTES[self.tensor.dtype]
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        fields = {
            "tensor_map": name,
            "size": 128,
            "dtype": ENUMS["dtype"][TMA_DTYPE_DEVICE_TO_HOST[meta["elem_type"]]],
            "dims": [shape[-1] * (2 if meta["fp4_padded"] else 1), *shape[-2::-1]],
            "strides": [stride * size for stride in strides[-2::-1]],
            "swizzle": ENUMS["swizzle"][meta["swizzle"]],
        }
        if self.corners:
            pixels, channels = meta["block_size"]
            fields |= {"lower_corner": self.corners[0][::-1], "upper_corner": self.corners[1][::-1]}
            fields |= {"channels": channels, "pixels": pixels}
        else:
            fields["box"] = meta["block_size"][::-1]
        return [fields, *(_scalar(n, "u4") for n in shape), *(_scalar(n, "u8") for n in strides)]


@dataclass(frozen=True)
class Witness:
    kernel: triton.JITFunction
    arguments: dict  # by name: tensors, descriptors, scalars and constants
    formula: str
    tolerance: float
    shows: str
    grid: int = 1
    capability: int = 100
    options: dict = field(default_factory=dict)

    def generate(self, name):
        built = self._compile()
        meta, maps = built.metadata, iter(built.metadata.tensordesc_meta or [])
        buffers, arguments = {}, []
        for key, value in self._run_time_arguments().items():
            if isinstance(value, Descriptor):
                buffers[key] = value.tensor.describe()
                arguments += value.arguments(key, next(maps))
            elif isinstance(value, Tensor):
                buffers[key] = value.describe()
                arguments.append({"pointer": key})
            else:
                arguments.append(_scalar(value, "f4" if isinstance(value, float) else "i4"))
        blocks = self.grid * meta.num_ctas
        description = {
            "compiler": f"{'gluon' if self.kernel.is_gluon() else 'triton'} {triton.__version__}",
            "target": f"sm_{self.capability}a",
            "entry": meta.name,
            "grid": blocks,
            "cluster": meta.num_ctas,
            "block": 32 * meta.num_warps,
            "shared": meta.shared,
            "formula": self.formula,
            "tolerance": self.tolerance,
            "buffers": buffers,
            "args": [*arguments, {"scratch": blocks * meta.global_scratch_size}, {"scratch": 0}],
        }
        write(name, built.asm["ptx"], self.shows, description)

    def _run_time_arguments(self):
        return {p.name: self.arguments[p.name] for p in self.kernel.params if not p.is_constexpr}

    def _compile(self):
        passed = self._run_time_arguments()
        signature = {name: _type(passed[name]) if name in passed else "constexpr" for name in self.kernel.arg_names}
        constants = {name: value for name, value in self.arguments.items() if name not in passed}
        aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if kind[0] == "*"}
        source = (GluonASTSource if self.kernel.is_gluon() else ASTSource)(self.kernel, signature, constants, aligned)
        options = {"num_warps": 4, "ptx_version": PTX_VERSION, "enable_fp_fusion": True} | self.options
        with triton.knobs.compilation.scope():
            triton.knobs.compilation.disable_line_info = True  # it would hold this machine's paths
            return triton.compile(source, target=GPUTarget("cuda", self.capability, 32), options=options)


def _scalar(value, dtype):
    return {"scalar": value, "dtype": dtype}


def _type(value):
    if isinstance(value, Descriptor):
        return value.type
    return f"*{value.dtype}" if isinstance(value, Tensor) else "fp32" if isinstance(value, float) else "i32"
