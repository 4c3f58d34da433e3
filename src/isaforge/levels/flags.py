"""How each toolchain is asked for a level."""

from __future__ import annotations

from isaforge.isa.features import level_features, level_name, ordered

_MSVC_ARCH = {2: "/arch:SSE4.2", 3: "/arch:AVX2", 4: "/arch:AVX512"}
_GCC_NAMES = {"sse4_1": "sse4.1", "sse4_2": "sse4.2", "lahf_lm": "sahf", "bmi1": "bmi"}


def target_cpu(level: int) -> str:
    """The level as gcc, clang, gfortran and rustc spell it."""
    return "x86-64" if level == 1 else level_name(level)


def gcc_flag(level: int) -> str:
    """Needed at v1 too, since some toolchains default to a higher level."""
    return f"-march={target_cpu(level)}"


def gcc_10_flags(level: int) -> str:
    """The level feature by feature, since GCC knows its name only from version 11."""
    features = [_GCC_NAMES.get(each, each) for each in ordered(level_features(level))]
    return " ".join([gcc_flag(1), *(f"-m{feature}" for feature in features)])


def rustc_flag(level: int) -> str:
    return f"-Ctarget-cpu={target_cpu(level)}"


def goamd64(level: int) -> str:
    return f"v{level}"


def msvc_flag(level: int) -> str:
    """Empty at v1, which is MSVC's default and has no switch."""
    return _MSVC_ARCH.get(level, "")
