"""CPUs by their archspec names, which are also the names that conda's solvers see."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import archspec.cpu

from isaforge.base.errors import IsaforgeError, did_you_mean
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import feature_named, level_features, level_name

GENERATIONS = ("core2", "k10", "nehalem", "sandybridge", "haswell", "zen3", "skylake_avx512")

# archspec lists enough to tell CPUs apart, which is not all that they have. What a CPU has
# beyond its list, it passes on to its descendants.
_UNLISTED = {
    "nocona": "cx16",
    "core2": "lahf_lm",
    "nehalem": "rdtscp",
    "sandybridge": "xsave xsaveopt",
    "ivybridge": "fsgsbase",
    "k10": "sse3 popcnt lahf_lm rdtscp",
    "bulldozer": "rdtscp",
    "steamroller": "xsaveopt",
    "zen": "rdrand adx sha_ni rdtscp",
    "zen2": "rdpid",
    "sapphirerapids": "avx_vnni avx512_fp16",
}


@functools.cache
def _targets() -> dict[str, archspec.cpu.Microarchitecture]:
    targets = archspec.cpu.TARGETS.items()
    return {name: target for name, target in targets if target.family.name == "x86_64"}


def archspec_names() -> list[str]:
    """Every x86-64 name that `__archspec` can have, each after its ancestors."""
    return list(_targets())


@functools.cache
def listed_features(name: str) -> frozenset[str]:
    """The features that archspec looks for before it gives a CPU this name."""
    return frozenset(filter(None, map(feature_named, _targets()[name].features)))


def named_cpu(name: str) -> Cpu:
    """A typical CPU of an archspec name."""
    if name not in _targets():
        raise IsaforgeError(f"unknown CPU {name!r}", did_you_mean(name, _targets()))
    target = _targets()[name]
    lineage = (_UNLISTED.get(each.name, "") for each in [target, *target.ancestors])
    return Cpu(name, listed_features(name).union(" ".join(lineage).split()), name, target.vendor)


def generations() -> list[Cpu]:
    """The range of CPUs that a table shows where the user names none."""
    return [named_cpu(name) for name in GENERATIONS]


def level_cpu(level: int) -> Cpu:
    """The least CPU of a level."""
    features = level_features(level)
    # The psABI's v3 includes OSXSAVE, without which no AVX instruction runs.
    return described_cpu(level_name(level), features | {"xsave"} if level >= 3 else features)


def described_cpu(
    name: str, features: Iterable[str], vendor: str = "generic", *, virtual: bool = False
) -> Cpu:
    """A CPU known by its features, with the name that archspec's detection would give it."""
    has = frozenset(features)
    fitting = [
        target
        for target in _targets().values()
        if target.vendor in (vendor, "generic") and listed_features(target.name) <= has
    ]
    generic = max((target for target in fitting if target.vendor == "generic"), key=_newness)
    best = max((target for target in fitting if target > generic), key=_newness, default=generic)
    return Cpu(name, has, best.name, vendor, virtual)


def _newness(target: archspec.cpu.Microarchitecture) -> tuple[int, int]:
    return len(target.ancestors), len(target.features)
