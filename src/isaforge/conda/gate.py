"""Gates and pins: the empty packages by which a solver tells CPUs apart.

All that a solver knows of a CPU is its archspec name, the build string of `__archspec`. A gate has
one build for each name that passes it, so a package that depends on it installs only there.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from isaforge.conda.package import Package
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import (
    CONDA_FLOOR,
    display,
    level_name,
    level_of,
    ordered,
    prerequisites,
)
from isaforge.isa.names import archspec_names, level_cpu, named_cpu
from isaforge.levels.names import (
    FEATURE_GATE_PREFIX,
    LEVEL_GATE,
    level_tag,
    pin_name,
)
from isaforge.levels.numbers import build_number

_LICENSE = "MIT"


@dataclass(frozen=True)
class Gating:
    """The level gate, and a feature gate for each need beyond the level."""

    level: int
    features: frozenset[str] = frozenset()

    @property
    def dependencies(self) -> list[str]:
        singles = (FEATURE_GATE_PREFIX + feature for feature in ordered(self.features))
        return [*level_dependency(self.level), *singles]

    @property
    def rank(self) -> int:
        """A build number that is higher for a build that asks more of the CPU."""
        implied = self.features.union(*map(prerequisites, self.features))
        return build_number(self.level, len(implied - floor_cpu(self.level).features))

    def assumes(self, required: frozenset[str]) -> frozenset[str]:
        """The `required` features that come with these gates in practice, and not by definition."""
        unchecked = bare_cpu(self.level).lacks(required - self.features)
        return frozenset(feature for feature in unchecked if not level_of(feature))

    def admits(self, cpu: Cpu) -> bool:
        return cpu.level >= self.level and not cpu.lacks(self.features)


def level_dependency(level: int, gate: str = LEVEL_GATE) -> list[str]:
    """What a build of this level depends on. At v1 nothing, so that any CPU can install it."""
    return [f"{gate} >={level}"] if level > 1 else []


def level_gate(name: str = LEVEL_GATE) -> list[Package]:
    """The builds of the gate whose version is the CPU's level. An unknown CPU is at level 1."""
    summary = "Installs at the x86-64 level of the CPU"
    gated = [
        Package(name, str(cpu.level), cpu.name, 0, _only_on(cpu), summary=summary, license=_LICENSE)
        for cpu in _known_cpus()
        if cpu.level > 1
    ]
    return [Package(name, "1", "any", summary=summary, license=_LICENSE), *gated]


def feature_gate(feature: str) -> list[Package]:
    """The builds of the gate that installs only on a CPU with `feature`."""
    name, summary = FEATURE_GATE_PREFIX + feature, f"Installs on a CPU with {display([feature])}"
    return [
        Package(name, "1", cpu.name, 0, _only_on(cpu), summary=summary, license=_LICENSE)
        for cpu in _known_cpus()
        if feature in cpu.features
    ]


def gating(required: Iterable[str]) -> Gating:
    """The fewest gates that admit every CPU that has the `required` features, and no other."""
    needed = frozenset(required)
    level = min((cpu.level for cpu in admitted(needed)), default=1)
    gated = set(needed - floor_cpu(level).features)
    for feature in reversed(ordered(gated)):
        if _is_implied(feature, gated - {feature}, level):
            gated.remove(feature)
    return Gating(level, frozenset(gated))


def gate_dependencies(required: Iterable[str]) -> list[str]:
    """What a package depends on if its code needs the `required` features."""
    return gating(required).dependencies


def gate_packages(dependencies: Iterable[str]) -> list[Package]:
    """Every build of those of our gates that `dependencies` name."""
    packages = []
    for name in sorted({dependency.split()[0] for dependency in dependencies}):
        if name == LEVEL_GATE:
            packages += level_gate()
        elif name.startswith(FEATURE_GATE_PREFIX):
            packages += feature_gate(name.removeprefix(FEATURE_GATE_PREFIX))
    return packages


def pins(name: str, version: str, levels: Iterable[int]) -> list[Package]:
    """A pin for each level. It names the build, since a v3 CPU cannot install the gate at 2."""
    return [
        Package(
            pin_name(name, level),
            version,
            "0",
            depends=(f"{name} * *{level_tag(level)}_*",),
            summary=f"Holds {name} at its {level_name(level)} build",
            license=_LICENSE,
        )
        for level in levels
    ]


def admitted(required: Iterable[str]) -> list[Cpu]:
    """Those of the CPUs that a solver can name which have the `required` features."""
    features = frozenset(required)
    return [cpu for cpu in _known_cpus() if features <= cpu.features]


def bare_cpu(level: int) -> Cpu:
    """A CPU with no more than the level and conda-forge's floor, as a virtual machine may be."""
    least = level_cpu(level)
    return replace(least, features=least.features | CONDA_FLOOR)


@functools.cache
def floor_cpu(level: int) -> Cpu:
    """What the level gate lets a package count on: all that archspec's CPUs of the level have.

    That is more than the level itself. Each v3 model has PCLMULQDQ, for one, and micromamba calls
    them all `x86_64_v3`, so a package that needs it has to be open to that name.
    """
    real = (cpu for cpu in map(named_cpu, archspec_names()) if cpu.vendor != "generic")
    shared = frozenset.intersection(*(cpu.features for cpu in real if cpu.level >= level))
    bare = bare_cpu(level)
    return replace(bare, features=bare.features | shared)


@functools.cache
def _known_cpus() -> tuple[Cpu, ...]:
    return tuple(
        replace(cpu, features=cpu.features | floor_cpu(cpu.level).features)
        for cpu in map(named_cpu, archspec_names())
    )


def _is_implied(feature: str, others: set[str], level: int) -> bool:
    # A level's feature keeps its gate even where no CPU lacks it, so that the claim shows it.
    if level_of(feature):
        return any(feature in prerequisites(other) for other in others)
    passing = admitted(floor_cpu(level).features | others)
    return bool(passing) and all(feature in cpu.features for cpu in passing)


def _only_on(cpu: Cpu) -> tuple[str, ...]:
    return (f"__archspec * {cpu.archspec}",)
