"""Writing bounds in the one form of spec that conda, micromamba and pixi all read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from rattler import Version, VersionSpec

from isaforge.fit.search.results import Amendment


def absent(name: str) -> str:
    """A constraint that no build meets."""
    return f"{name} <0a0"


def joined(changes: Iterable[Amendment]) -> tuple[Amendment, ...]:
    """With one bound for each package, as solvers want it. It keeps the first one's cause."""
    found: dict[tuple[str, str], Amendment] = {}
    for change in changes:
        key = change.kind, change.name if change.kind == "bound" else change.spec
        first = found.setdefault(key, change)
        if change.kind == "bound":
            found[key] = replace(first, spec=_both(first.spec, change.spec))
    return tuple(found.values())


def _both(one: str, other: str) -> str:
    """Each is `NAME VERSIONS` or `NAME VERSIONS BUILD`."""
    (name, *first), (_, *second) = one.split(), other.split()
    limits = list(dict.fromkeys([*first[0].split(","), *second[0].split(",")]))
    builds = sorted([*first[1:], *second[1:]], key=lambda build: "*" in build)
    exact = [limit for limit in limits if limit.startswith("==")]
    if exact and VersionSpec(",".join(limits)).matches(Version(exact[0][2:])):
        limits = exact[:1]
    return " ".join([name, ",".join(sorted(limits, reverse=True)), *builds[:1]])
