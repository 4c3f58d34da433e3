"""The packages and index records that steer a solver to what the search found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from isaforge.conda.channels.records import Record, name_in
from isaforge.conda.gate import level_dependency, level_gate, pins
from isaforge.conda.package import Package
from isaforge.fit.selector.results import Slot
from isaforge.isa.features import level_name
from isaforge.levels.names import (
    CONDA_FORGE_GATE,
    level_tag,
    without_level_tag,
)
from isaforge.levels.numbers import STEP, build_number

Found = Sequence[tuple[Slot, Record]]
"""The slots that have a build, each with that build, from the lowest level up."""


@dataclass(frozen=True)
class SelectorLayout:
    gates: list[Package]
    """Shared with any other selector in the channel."""
    metapackages: list[Package]
    records: dict[Record, dict[str, object]] = field(default_factory=dict)
    """Published builds to copy, each with the fields that change in its record."""


def lay_out(
    name: str, slots: Sequence[Slot], platform: str, *, gated_records: bool
) -> SelectorLayout:
    found = [(slot, slot.build) for slot in slots if slot.build]
    if not found:
        return SelectorLayout([], [_dead_end(name, platform)])
    gates = level_gate()
    if any(each.name == CONDA_FORGE_GATE for slot in slots for each in slot.environment):
        # Theirs cannot be installed at all on a CPU whose name it lacks, even at level 1.
        gates += level_gate(CONDA_FORGE_GATE)
    own_pins = [
        _pin(name, level, version, platform, by_keeper=gated_records)
        for level, version in dict.fromkeys((slot.level, build.version) for slot, build in found)
    ]
    if not gated_records:
        return SelectorLayout(
            gates, [*(_front(slot, build, platform) for slot, build in found), *own_pins]
        )
    keepers = [_keeper(slot, build, platform) for slot, build in found]
    return SelectorLayout(gates, [*keepers, *own_pins], _gated_records(found))


def front_would_do(slot: Slot) -> bool:
    """Whether the rest of the environment would take a front for the build that it stands for."""
    if not slot.build:
        return True
    front = replace(slot.build, build=_build_string(slot, slot.build))
    specs = (spec for each in slot.environment for spec in (*each.depends, *each.constrains))
    return all(front.matches(spec) for spec in specs if name_in(spec) == front.name)


def _pin(name: str, level: int, version: str, platform: str, *, by_keeper: bool) -> Package:
    """It has the version of the build that it installs, which may differ from Python to Python."""
    (pin,) = pins(name, version, [level])
    build = f"=={version} {pin.depends[0].split()[-1]}"
    depends = (name, f"{_keeper_name(name)} {build}") if by_keeper else (f"{name} {build}",)
    return replace(pin, depends=depends, subdir=platform)


def _front(slot: Slot, build: Record, platform: str) -> Package:
    """A published metapackage over again, with the level's gate and bounds."""
    python = [f"python {slot.python}.*"] if slot.python else []
    added = [bound.spec for bound in slot.bounds if bound.added]
    return Package(
        build.name,
        build.version,
        _build_string(slot, build),
        _build_number(slot),
        depends=tuple(
            dict.fromkeys([*build.depends, *added, *python, *level_dependency(slot.level)])
        ),
        constrains=(*build.constrains, *(bound.spec for bound in slot.bounds if not bound.added)),
        subdir=platform,
        summary=f"Selects the build of {build.name} that runs on {level_name(slot.level)}",
        license=build.license,
    )


def _keeper(slot: Slot, build: Record, platform: str) -> Package:
    """What a front would say, for a package that cannot have one.

    An index has one record for a file, though one file may serve several levels, each with its own
    bounds. So the record depends on this, of which there is a build for each level.
    """
    bare = replace(build, depends=(), constrains=(build.exact,))
    return replace(_front(slot, bare, platform), name=_keeper_name(build.name))


def _keeper_name(name: str) -> str:
    return f"_isaforge-selector-{name}"


def _gated_records(found: Found) -> dict[Record, dict[str, object]]:
    lowest: dict[Record, Slot] = {}
    for slot, build in found:
        lowest.setdefault(build, slot)
    return {
        build: {
            "depends": [*build.depends, *level_dependency(slot.level), _keeper_name(build.name)],
            "constrains": list(build.constrains),
            "build_number": _build_number(slot),
            "track_features": "",
        }
        for build, slot in lowest.items()
    }


def _dead_end(name: str, platform: str) -> Package:
    """With no package of this name here, a solver would go on to the builds that crash."""
    return Package(
        name,
        "0",
        "no_build_runs",
        depends=("__a_cpu_that_runs_it",),
        subdir=platform,
        summary=f"No build of {name} runs at the levels that were searched",
    )


def _build_number(slot: Slot) -> int:
    """Within a version, the level decides, and then the newer Python."""
    return build_number(slot.level, STEP + (int(slot.python.split(".")[1]) if slot.python else 0))


def _build_string(slot: Slot, build: Record) -> str:
    """The published one with the level inside, since other packages match on its start and end."""
    untagged = without_level_tag(build.build)
    start, _, end = untagged.rpartition("_")
    if not end.isdigit():
        start, end = untagged, str(build.build_number)
    python = f"py{slot.python.replace('.', '')}" if slot.python else ""
    parts = [start, "" if python in start else python, level_tag(slot.level), end]
    return "_".join(filter(None, parts))
