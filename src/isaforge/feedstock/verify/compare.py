"""Judging an edit by what the builder renders: each level is there, and nothing else changed."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from isaforge.feedstock.parse.recipe import ACTIVATION, GATE
from isaforge.feedstock.verify.builds import RenderedBuild

Family = Mapping[int, RenderedBuild]
"""One variant of one package, by level."""

_COMPILER = re.compile(r"(gcc|gxx|clang|clangxx|gfortran|rust|go|go-\w+|vs\d+)\w*_(linux|osx|win)-")
_LEVEL_FLAG = re.compile(r"x86-64-v|GOAMD64=|/arch:")
_HASH = re.compile(r"h[0-9a-f]{7}")


@dataclass(frozen=True)
class Expectation:
    """For one platform."""

    old_levels: tuple[int, ...]
    levels: tuple[int, ...]
    renumbers: bool
    """Whether numbers are meant to rise, beyond the step of a new level."""
    rehashes: bool
    """Whether the recipe hashed its level already, so that any edit to it can move a hash."""
    levelled: frozenset[str]
    """The outputs that must gain the levels, whether or not they name a compiler."""
    stay: frozenset[str]
    """The outputs that must gain no build."""


def differences(
    before: Sequence[RenderedBuild], after: Sequence[RenderedBuild], expected: Expectation
) -> Iterator[str]:
    """Each way in which one job's builds are not what the edit should have made them."""
    old, new = _families(before), _families(after)
    names = {build.name for build in before}
    kept = {place for place, family in old.items() if set(family) & set(expected.levels)}
    yield from (f"{name} is no longer built" for name, _ in kept - set(new))
    for place, family in new.items():
        if place in old:
            faults = itertools.chain(
                _missing_levels(old[place], family, expected),
                _selection_faults(family),
                _changes(old[place], family, names, expected),
            )
            yield from (f"{place[0]} {fault}" for fault in faults)
        elif set(family) & set(expected.old_levels):
            yield f"{place[0]} gains a variant that is not a level"
    yield from sorted(_broken_pins(after) - _broken_pins(before))


def collisions(before: Sequence[RenderedBuild], after: Sequence[RenderedBuild]) -> list[str]:
    """The ways in which builds of different levels, from any of a platform's jobs, now clash."""
    return sorted(_collisions(after) - _collisions(before))


def _families(
    builds: Sequence[RenderedBuild],
) -> dict[tuple[str, object], dict[int, RenderedBuild]]:
    families: dict[tuple[str, object], dict[int, RenderedBuild]] = {}
    for build in builds:
        families.setdefault((build.name, build.variant), {})[build.level] = build
    return families


def _package(spec: str) -> str:
    return re.split(r"[\s=<>!]", spec)[0]


def _compiles(build: RenderedBuild) -> bool:
    return not build.noarch and any(map(_COMPILER.match, build.requirements.get("build", ())))


def _gate_level(build: RenderedBuild) -> int | None:
    """The level that a package will demand of the CPU, if it will depend on the gate at all."""
    specs = [spec for spec in build.requirements.get("run", ()) if _package(spec) == GATE]
    if {GATE, ACTIVATION}.isdisjoint(build.ignored_exports):
        tools = (*build.requirements.get("build", ()), *build.requirements.get("host", ()))
        specs += [spec for spec in tools if _package(spec) == ACTIVATION]
    return max((int(n) for spec in specs for n in re.findall(r"[ =](\d)", spec)), default=None)


def _missing_levels(old: Family, new: Family, expected: Expectation) -> Iterator[str]:
    # An output that the recipe itself kept to some levels may go on being so.
    lowest = old[min(old)]
    levelled = _compiles(lowest) or lowest.name in expected.levelled
    at_all_levels = levelled and set(old) == set(expected.old_levels)
    if lowest.name in expected.stay and len({build.string for build in new.values()}) > 1:
        yield "is built anew at each level"
    wanted = set(expected.levels) if at_all_levels else set(old) & set(expected.levels)
    yield from (f"is not built at v{level}" for level in sorted(wanted - set(new)))
    yield from (f"is built at v{level}" for level in sorted(set(new) - set(expected.levels)))


def _selection_faults(family: Family) -> Iterator[str]:
    builds = [family[level] for level in sorted(family)]
    if len(builds) < 2 or not any(_compiles(build) or _gate_level(build) for build in builds):
        return
    for build in builds:
        if _gate_level(build) != (build.level if build.level > 1 else None):
            yield f"is {'gated' if build.level == 1 else 'not gated'} at v{build.level}"
    for low, high in itertools.pairwise(builds):
        if high.number <= low.number:
            yield f"has no higher a build number at v{high.level} than at v{low.level}"
        if high.weight != low.weight:
            yield f"tracks other features at v{high.level} than at v{low.level}"


def _changes(
    old: Family, new: Family, names: Collection[str], expected: Expectation
) -> Iterator[str]:
    """How builds differ from those of the same level before, or a new level's from the lowest."""
    stays = len({build.string for build in new.values()}) == 1 and len(old) == 1
    for level, build in new.items():
        was = old.get(level) or old[min(old)]
        if build.number < was.number:
            yield f"falls from build number {was.number} to {build.number}"
        if level not in old and expected.old_levels != (1,):
            continue
        if _requirements(was, names) != _requirements(build, names):
            yield f"has other requirements at v{level} than before"
        if _commands(was) != _commands(build):
            yield f"has another script at v{level} than before"
        if level in old and not expected.renumbers:
            # An exact pin carries a levelled sibling's new hash into this build's.
            same_hash = stays and not expected.rehashes and was.requirements == build.requirements
            yield from _identity_changes(was, build, same_hash=same_hash)
        if build.noarch and level not in old and _gate_level(build):
            yield "is noarch, and yet gated"


def _identity_changes(
    was: RenderedBuild, build: RenderedBuild, *, same_hash: bool
) -> Iterator[str]:
    if build.number != was.number:
        yield f"goes from build number {was.number} to {build.number} at v{build.level}"
    elif build.string != was.string and (same_hash or _unhashed(build) != _unhashed(was)):
        yield f"goes from build string {was.string} to {build.string} at v{build.level}"
    for key in sorted({*was.rest, *build.rest}):
        old, new = (_HASH.sub("", json.dumps(each.rest.get(key) or None)) for each in (was, build))
        if old != new:
            yield f"has another {key} at v{build.level} than before"


def _unhashed(build: RenderedBuild) -> str:
    return _HASH.sub("", build.string).strip("_")


def _commands(build: RenderedBuild) -> list[str]:
    """All but the level's own, and with no numbers, since a build's may stand in them."""
    return [re.sub(r"\d+", "", line) for line in build.script if not _LEVEL_FLAG.search(line)]


def _requirements(build: RenderedBuild, siblings: Collection[str]) -> set[tuple[str, str]]:
    """All but the level's own. A pin on a sibling is checked against that sibling instead."""
    return {
        (section, _package(spec) if _package(spec) in siblings else spec)
        for section, specs in build.requirements.items()
        for spec in specs
        if _package(spec) not in (GATE, ACTIVATION)
    }


def _collisions(builds: Sequence[RenderedBuild]) -> set[str]:
    found = set()
    for one, other in itertools.combinations(builds, 2):
        if one.name != other.name or one.level == other.level:
            continue
        same_file = one.string == other.string
        if same_file and one.variant == other.variant and _differ(one, other):
            found.add(f"{one.name} has one file name for different builds")
        if (
            not same_file
            and one.number == other.number
            and (_gate_level(one) or _gate_level(other))
        ):
            found.add(f"{one.name} has builds of different levels with one number")
    return found


def _differ(one: RenderedBuild, other: RenderedBuild) -> bool:
    return (one.number, one.requirements) != (other.number, other.requirements)


def _broken_pins(builds: Sequence[RenderedBuild]) -> set[str]:
    found = set()
    for build in builds:
        for spec in build.requirements.get("host", ()) + build.requirements.get("run", ()):
            name, *rest = re.split(r"[\s=]+", spec)
            beside = [b.string for b in builds if (b.name, b.level) == (name, build.level)]
            ours = len(rest) == 2 and any(other.name == name for other in builds)
            if ours and not any(_matches(string, rest[1]) for string in beside):
                found.add(f"{build.name} pins a build of {name} that its job does not make")
    return found


def _matches(string: str, pattern: str) -> bool:
    # conda-build leaves a placeholder for the hash in a pin until it solves.
    return fnmatchcase(string, pattern) or _HASH.sub("", string) == _HASH.sub("", pattern)
