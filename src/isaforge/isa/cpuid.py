"""Where the CPUID instruction reports each feature, and which the OS must enable as well."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from isaforge.isa.features import prerequisites

EAX, EBX, ECX, EDX = range(4)


class Bit(NamedTuple):
    leaf: int
    subleaf: int
    register: int
    position: int


# fmt: off
_POSITIONS = {
    (1, 0, ECX): {
        "sse3": 0, "pclmulqdq": 1, "ssse3": 9, "fma": 12, "cx16": 13, "sse4_1": 19, "sse4_2": 20,
        "movbe": 22, "popcnt": 23, "aes": 25, "xsave": 26, "avx": 28, "f16c": 29, "rdrand": 30,
    },
    (7, 0, EBX): {
        "fsgsbase": 0, "bmi1": 3, "avx2": 5, "bmi2": 8, "rtm": 11, "avx512f": 16, "avx512dq": 17,
        "rdseed": 18, "adx": 19, "avx512ifma": 21, "clflushopt": 23, "clwb": 24, "avx512pf": 26,
        "avx512er": 27, "avx512cd": 28, "sha_ni": 29, "avx512bw": 30, "avx512vl": 31,
    },
    (7, 0, ECX): {
        "avx512vbmi": 1, "pku": 3, "waitpkg": 5, "avx512_vbmi2": 6, "gfni": 8, "vaes": 9,
        "vpclmulqdq": 10, "avx512_vnni": 11, "avx512_bitalg": 12, "avx512_vpopcntdq": 14,
        "rdpid": 22, "movdiri": 27, "movdir64b": 28,
    },
    (7, 0, EDX): {
        "avx512_4vnniw": 2, "avx512_4fmaps": 3, "avx512_vp2intersect": 8, "serialize": 14,
        "amx_bf16": 22, "avx512_fp16": 23, "amx_tile": 24, "amx_int8": 25,
    },
    (7, 1, EAX): {
        "sha512": 0, "sm3": 1, "sm4": 2, "avx_vnni": 4, "avx512_bf16": 5, "cmpccxadd": 7,
        "amx_fp16": 21, "avx_ifma": 23,
    },
    (7, 1, EDX): {"avx_vnni_int8": 4, "avx_ne_convert": 5, "amx_complex": 8, "avx_vnni_int16": 10},
    (13, 1, EAX): {"xsaveopt": 0, "xsavec": 1},
    (0x80000001, 0, ECX): {"lahf_lm": 0, "lzcnt": 5, "sse4a": 6, "xop": 11, "fma4": 16, "tbm": 21},
    (0x80000001, 0, EDX): {"rdtscp": 27, "3dnowext": 30, "3dnow": 31},
    (0x80000008, 0, EBX): {"clzero": 0},
}
# fmt: on

BITS = {
    feature: Bit(*word, position)
    for word, positions in _POSITIONS.items()
    for feature, position in positions.items()
}
OSXSAVE = Bit(1, 0, ECX, 27)
"""The OS saves extended registers. XGETBV, which reads XCR0, faults where this is clear."""
HYPERVISOR = Bit(1, 0, ECX, 31)

AVX_STATE, AVX512_STATE, AMX_STATE = 0x6, 0xE6, 0x60000

Cpuid = Callable[[int, int], Sequence[int]]
"""Runs CPUID for a leaf and a subleaf, and gives EAX, EBX, ECX and EDX."""


def state_needed(feature: str) -> int:
    """The bits of XCR0 that the OS must have set for a feature to be usable."""
    family = prerequisites(feature) | {feature}
    if feature.startswith("amx"):
        return AMX_STATE
    if "avx512f" in family:
        return AVX512_STATE
    if "avx" in family:
        return AVX_STATE
    return 1 if feature.startswith("xsave") else 0


def is_set(cpuid: Cpuid, bit: Bit) -> bool:
    # A leaf beyond the last one answers with another leaf's data.
    last_leaf = cpuid(bit.leaf & 0x80000000, 0)[EAX]
    return bit.leaf <= last_leaf and bool(
        cpuid(bit.leaf, bit.subleaf)[bit.register] >> bit.position & 1
    )


def usable_features(cpuid: Cpuid, enabled_state: int) -> frozenset[str]:
    """The features that a CPU reports and whose registers the OS has enabled in XCR0."""
    return frozenset(
        feature
        for feature, bit in BITS.items()
        if is_set(cpuid, bit) and state_needed(feature) & ~enabled_state == 0
    )
