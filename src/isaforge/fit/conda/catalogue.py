"""What the channels' indexes say of builds, before any is downloaded."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence

from rattler import Version, VersionSpec

from isaforge.conda.channels.records import Record, name_in, parse_spec
from isaforge.isa.features import level_covering

_OTHER_INTERPRETER = re.compile(r"_cp\d+t|pypy|graalpy")
_EXACT = re.compile(r"\S+ [^\s*]+ [^\s*]+")


class Catalogue:
    def __init__(self, query: Callable[[Sequence[str]], Sequence[Record]]) -> None:
        self.builds: Callable[[str], Sequence[Record]] = functools.cache(lambda name: query([name]))
        self.parts = functools.cache(self._parts_of)
        self._query = query
        self._from: dict[Record, list[Record]] = {}

    def rivals(self, builds: Sequence[Record]) -> dict[Record, list[Record]]:
        """For each build, those of its name that are no older."""
        if new := {build.name: build for build in builds if build not in self._from}:
            self._from |= {build: [] for build in new.values()}
            for rival in self._query([f"{each.name} >={each.version}" for each in new.values()]):
                self._from[new[rival.name]].append(rival)
        return {build: self._from[build] for build in builds}

    def ranked(self, builds: Iterable[Record]) -> list[Record]:
        """The best first.

        A solver shuns `track_features` even at the price of years of versions, which is how old
        CPUs come to get ancient builds. Here they only choose among one version's builds.
        """

        def merit(build: Record) -> tuple[Version, int, int, int, int]:
            level, features = level_covering(self.claimed(build)), len(build.track_features)
            return (
                Version(build.version),
                level,
                -features,
                build.build_number,
                build.timestamp or 0,
            )

        return sorted(builds, key=merit, reverse=True)

    def claimed(self, build: Record) -> frozenset[str]:
        return frozenset().union(*(part.claimed for part in self.parts(build)))

    def suits(self, build: Record, python: str | None) -> bool:
        """Whether a build may go with the ordinary CPython of this version."""
        specs = (spec for part in self.parts(build) for spec in part.depends)
        return python is None or all(admits_python(spec, python) for spec in specs)

    def _parts_of(self, build: Record) -> list[Record]:
        """A build and those that it pins exactly, to which a metapackage leaves gate and Python."""
        exact = (spec for spec in build.depends if _EXACT.fullmatch(spec))
        return [
            build,
            *(each for spec in exact for each in self.builds(name_in(spec)) if _names(spec, each)),
        ]


def pins_exactly(build: Record, other: Record) -> bool:
    return any(_EXACT.fullmatch(spec) and _names(spec, other) for spec in build.needs(other.name))


def python_of(environment: Iterable[Record]) -> str | None:
    """The version of its Python, as `3.12`."""
    versions = (each.version for each in environment if each.name == "python")
    return next((".".join(version.split(".")[:2]) for version in versions), None)


@functools.cache
def admits_python(spec: str, python: str) -> bool:
    """Whether a spec, on any package, leaves room for the ordinary CPython of this version."""
    if name_in(spec) not in ("python", "python_abi"):
        return True
    wanted = parse_spec(spec.rpartition("::")[2]).version or "*"
    releases = {python, f"{python}.999", *re.findall(rf"{re.escape(python)}\.\d+", wanted)}
    is_allowed = any(VersionSpec(wanted).matches(Version(each)) for each in releases)
    return is_allowed and not _OTHER_INTERPRETER.search(spec)


def uses_cuda(build: Record) -> bool:
    toolkit = any(name_in(spec).lstrip("_").startswith("cuda") for spec in build.depends)
    return toolkit or bool(re.search("(?<!no)(?<!no_)(cuda|gpu)", build.build))


def _names(exact: str, build: Record) -> bool:
    return exact.endswith(f" {build.build}") and build.matches(exact)
