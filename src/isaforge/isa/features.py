"""CPU features and the levels of the x86-64 psABI.

A feature is named as Linux names it, but for `sse3` (Linux: `pni`) and `lzcnt` (Linux: `abm`).
What every x86-64 CPU has, SSE2 included, is no feature: v1 is the empty set.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from isaforge.base.errors import IsaforgeError

LEVELS = (1, 2, 3, 4)
DEFAULT_LEVELS = (1, 2, 3)

_ADDED_AT = {
    1: "",
    2: "sse3 ssse3 sse4_1 sse4_2 popcnt cx16 lahf_lm",
    3: "avx avx2 fma f16c bmi1 bmi2 lzcnt movbe",
    4: "avx512f avx512bw avx512cd avx512dq avx512vl",
}
_IN_NO_LEVEL = """
    aes pclmulqdq sha_ni rdrand rdseed adx gfni vaes vpclmulqdq sha512 sm3 sm4
    xsave xsaveopt xsavec fsgsbase clflushopt clwb clzero rdpid rdtscp rtm pku serialize waitpkg
    movdiri movdir64b cmpccxadd 3dnow 3dnowext sse4a fma4 xop tbm
    avx_vnni avx_vnni_int8 avx_vnni_int16 avx_ifma avx_ne_convert
    avx512er avx512pf avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg
    avx512_vpopcntdq avx512_bf16 avx512_fp16 avx512_vp2intersect avx512_4fmaps avx512_4vnniw
    amx_tile amx_int8 amx_bf16 amx_fp16 amx_complex
"""

FEATURES = tuple(" ".join([*_ADDED_AT.values(), _IN_NO_LEVEL]).split())
"""Every feature that isaforge knows, in the order in which it lists them."""

CONDA_FLOOR = frozenset({"sse3", "cx16"})
"""What conda-forge's compilers assume (`-march=nocona`), so what an ungated package claims."""

_LEVEL_OF = {feature: level for level, added in _ADDED_AT.items() for feature in added.split()}
_RANK = {feature: rank for rank, feature in enumerate(FEATURES)}

# Other tools' names, with case and punctuation removed.
_BY_BARE_NAME = {feature.replace("_", ""): feature for feature in FEATURES} | {
    "pni": "sse3",
    "abm": "lzcnt",
    "avx10": "avx",  # macOS's AVX1.0
    "bmi": "bmi1",
    "cmpxchg16b": "cx16",
    "lahf": "lahf_lm",
    "sahf": "lahf_lm",
    "lahfsahf": "lahf_lm",
    "fma3": "fma",
    "aesni": "aes",
    "pclmul": "pclmulqdq",
    "pclmuldq": "pclmulqdq",  # Coreinfo's spelling
    "supplementalsse3": "ssse3",
    "sha": "sha_ni",
    "rdrnd": "rdrand",
    "rdwrfsgs": "fsgsbase",
    "clfsopt": "clflushopt",
}

# The one feature without which each other cannot be used.
_PARENT = {
    "ssse3": "sse3",
    "sse4a": "sse3",
    "sse4_1": "ssse3",
    "sse4_2": "sse4_1",
    "avx": "sse4_2",
    **dict.fromkeys(["avx2", "fma", "f16c", "fma4", "xop", "vaes", "vpclmulqdq"], "avx"),
    **{feature: "avx2" for feature in FEATURES if feature.startswith("avx_")},
    **{feature: "avx512f" for feature in FEATURES if feature.startswith("avx512")},
    "avx512f": "avx2",
}

_DISPLAY = {"sse4_1": "SSE4.1", "sse4_2": "SSE4.2", "sse4a": "SSE4a", "lahf_lm": "LAHF"}


def feature_named(word: str) -> str | None:
    """The feature that Linux, macOS, a compiler or a person means by `word`."""
    return _BY_BARE_NAME.get(re.sub(r"[-_.]", "", word.lower()))


def ordered(features: Iterable[str]) -> list[str]:
    """Features in the order of `FEATURES`: by level, then those of no level."""
    return sorted(set(features), key=lambda feature: (_RANK.get(feature, len(_RANK)), feature))


def display(features: Iterable[str]) -> str:
    """Features as prose spells them: `SSE4.1, AVX`."""
    return ", ".join(_DISPLAY.get(feature, feature.upper()) for feature in ordered(features))


def prerequisites(feature: str) -> frozenset[str]:
    """The features that any CPU with a usable `feature` has too."""
    parent = _PARENT.get(feature)
    return prerequisites(parent) | {parent} if parent else frozenset()


def usable(listed: Iterable[str]) -> frozenset[str]:
    """A hypervisor may show AVX2 and hide AVX, and then AVX2 cannot be used."""
    features = frozenset(listed)
    return frozenset(feature for feature in features if prerequisites(feature) <= features)


def level_features(level: int) -> frozenset[str]:
    """All that a CPU of this level has."""
    return frozenset(feature for feature, added in _LEVEL_OF.items() if added <= level)


def level_of(feature: str) -> int | None:
    """The level that adds this feature, or None for a feature of no level."""
    return _LEVEL_OF.get(feature)


def level_covering(required: Iterable[str]) -> int:
    """The lowest level that has all of `required`, features of no level aside."""
    return max((_LEVEL_OF.get(feature, 1) for feature in required), default=1)


def level_reached(available: Iterable[str]) -> int:
    """The highest level all of whose features are `available`."""
    features = frozenset(available)
    return max(level for level in LEVELS if level_features(level) <= features)


def level_name(level: int) -> str:
    return f"x86-64-v{level}"


def level_named(word: str) -> int | None:
    """The level that `2`, `v2`, `x86-64-v2` or `x86_64_v2` names. Plain `x86-64` is v1."""
    match = re.fullmatch(r"x86[-_]64|(?:x86[-_]64[-_]?)?v?([1-4])", word.strip().lower())
    return int(match[1] or 1) if match else None


def parse_level(word: str) -> int:
    if level := level_named(word):
        return level
    raise IsaforgeError(f"unknown level {word!r}", "use v1, v2, v3 or v4")
