"""The targets that the suite supports: each one's limits and features."""

from dataclasses import dataclass

# Every feature, in the order in which tables and messages list them.
_FEATURE_NAMES = (
    "tma",
    "tma_hopper_only",  # behaviour that no specification gives, measured on Hopper alone
    "tma_cluster_by_driver",  # a copy into another CTA is a call into the driver
    "tma_byte_mask",
    "tma_gather4",
    "tma_im2col_w",
    "tma_scatter4",
    "tma_im2col_w128",
    "tma_cta_group",
    "tma_atom_swizzle",
    "tma_atomicity_field",  # tensormap.replace can set the swizzle's atomicity
    "tma_packed_types",
    "tma_swizzle_96b",
    "tma_store_48b",  # a 6-bit store may move 64 elements of each row, and not only 128
    "cluster_launch_control",
    "tcgen05",
    "tcgen05_i8",
    "tcgen05_k96",  # K = 96, with the absolute LBO that it needs
    "tcgen05_ld_red",
    "tcgen05_scale_input_d",
    "mma_kind",  # the assembler takes kind::f8f6f4 on mma.sync, if only for fp8
    "mma_narrow",  # mma.sync has fp6, fp4 and block scales, and does not widen fp8 to fp16
    "mma_by_routine",  # b1, and most of mma.sp, are routines of the assembler that Hopper does not run
    "wgmma",
    "matrix_b8",  # ldmatrix and stmatrix of bytes, and of packed 6- and 4-bit elements
    "wmma_sub_byte_routines",  # 4- and 1-bit products call routines that Hopper does not run
    "fast_fp64",  # other targets have a few percent of this fp64 throughput
    "cvt_narrow",
    "cvt_rs",
    "f32x2",
    "mixed_precision",
    "min_max_of_three",
    "redux_f32",
    "ld_st_256",
    "st_bulk",
    "async_release",  # st.async and red.async to global memory
    "attention",  # the suite has an attention kernel for the target
    "sm_90a_ptx",  # this and the next three: the target runs the stored PTX of that name
    "sm_100a_ptx",
    "sm_103a_ptx",
    "sm_120a_ptx",
)


@dataclass(frozen=True)
class Target:
    shared_kib: int  # the most SMEM that one CTA can have
    threads: int  # the most that one SM holds at once
    features: set[str]

    def __post_init__(self) -> None:
        if unknown := self.features.difference(_FEATURE_NAMES):
            raise ValueError(f"no feature is named {min(unknown)!r}")


# Groups of features that come together. A target has a group only if its record names it.
_BLACKWELL = {
    "tma",
    "tma_byte_mask",
    "tma_gather4",
    "tma_im2col_w",
    "tma_atomicity_field",
    "cluster_launch_control",
    "mma_kind",
    "mma_by_routine",
    "matrix_b8",
    "wmma_sub_byte_routines",
    "cvt_narrow",
    "f32x2",
    "mixed_precision",
    "min_max_of_three",
    "ld_st_256",
    "st_bulk",
    "async_release",
}
_TCGEN05 = {
    "tcgen05",
    "attention",
    "tma_scatter4",
    "tma_im2col_w128",
    "tma_cta_group",
    "tma_atom_swizzle",
    "tma_packed_types",
}

_RECORDS = {
    "sm_90a": Target(
        shared_kib=227,
        threads=2048,
        features={"tma", "tma_hopper_only", "wgmma", "attention", "fast_fp64", "sm_90a_ptx"},
    ),
    "sm_100a": Target(
        shared_kib=227,
        threads=2048,
        features=_BLACKWELL
        | _TCGEN05
        | {"tcgen05_i8", "tcgen05_scale_input_d", "cvt_rs", "redux_f32", "fast_fp64", "sm_100a_ptx"},
    ),
    "sm_103a": Target(
        shared_kib=227,
        threads=2048,
        features=_BLACKWELL
        | _TCGEN05
        | {"tcgen05_k96", "tcgen05_ld_red", "tcgen05_scale_input_d", "tma_swizzle_96b", "tma_store_48b"}
        | {"cvt_rs", "redux_f32", "sm_103a_ptx"},
    ),
    "sm_110a": Target(
        shared_kib=227,
        threads=1536,
        features=_BLACKWELL | _TCGEN05 | {"tcgen05_i8", "tcgen05_ld_red"},
    ),
    "sm_120a": Target(
        shared_kib=99,
        threads=1536,
        features=_BLACKWELL | {"mma_narrow", "tma_cluster_by_driver", "sm_120a_ptx"},
    ),
    "sm_121a": Target(  # it has sm_120a's instructions, so only `.target` changes in the stored PTX
        shared_kib=99,
        threads=1536,
        features=_BLACKWELL | {"mma_narrow", "tma_cluster_by_driver", "sm_120a_ptx"},
    ),
}

TARGETS = tuple(_RECORDS)

# The targets that have each feature.
FEATURES = {name: tuple(target for target in TARGETS if name in _RECORDS[target].features) for name in _FEATURE_NAMES}


def has(target: str, feature: str) -> bool:
    return target in FEATURES[feature]


def target_of(major: int, minor: int) -> str | None:
    """The target for a compute capability, or None if the suite does not support it."""
    target = f"sm_{major}{minor}a"
    return target if target in TARGETS else None


def max_shared_bytes(target: str) -> int:
    """The most shared memory that one block can have."""
    return _RECORDS[target].shared_kib * 1024


def max_threads(target: str) -> int:
    """The most threads that one SM holds at once."""
    return _RECORDS[target].threads
