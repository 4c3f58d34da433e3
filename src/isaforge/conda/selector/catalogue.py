"""What the channels' indexes say of builds, before any is downloaded."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from rattler import Version, VersionSpec

from isaforge.conda.channels.records import Record, name_in, parse_spec
from isaforge.conda.solver import Solver
from isaforge.isa.features import level_covering

_SUPPORTED_PYTHONS = 5
"""CPython supports each yearly release for five years."""
_OTHER_INTERPRETER = re.compile(r"_cp\d+t|pypy|graalpy")


class Catalogue:
    def __init__(self, solver: Solver) -> None:
        self.builds = functools.cache(solver.builds)
        self._parts = functools.cache(self._parts_of)
        self._admits = functools.cache(self._admits_python)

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
        return frozenset().union(*(part.claimed for part in self._parts(build)))

    def suits(self, build: Record, python: str | None) -> bool:
        """Whether a build may go with the ordinary CPython of this version."""
        specs = (spec for part in self._parts(build) for spec in part.depends)
        return python is None or all(self._admits(spec, python) for spec in specs)

    def pythons_for(self, builds: list[Record]) -> list[str]:
        """The supported Pythons that have one of `builds`, or else the newest Python that has."""
        releases = (
            re.fullmatch(r"(\d+\.\d+)[.\d]*", each.version) for each in self.builds("python")
        )
        minors = sorted({match[1] for match in releases if match}, key=Version)
        served = [minor for minor in minors if any(self.suits(each, minor) for each in builds)]
        return [minor for minor in served if minor in minors[-_SUPPORTED_PYTHONS:]] or served[-1:]

    def _admits_python(self, spec: str, python: str) -> bool:
        if name_in(spec) == "python_abi":
            versions = VersionSpec(parse_spec(spec).version or "*")
            return versions.matches(Version(python)) and not _OTHER_INTERPRETER.search(spec)
        return name_in(spec) != "python" or any(
            release.matches(spec)
            for release in self.builds("python")
            if f"{release.version}.".startswith(f"{python}.")
        )

    def _parts_of(self, build: Record) -> list[Record]:
        """A build and those that it pins exactly, to which a metapackage leaves gate and Python."""
        exact = (spec for spec in build.depends if re.fullmatch(r"\S+ [^\s*]+ [^\s*]+", spec))
        pinned = (
            each
            for spec in exact
            for each in self.builds(name_in(spec))
            if spec.endswith(f" {each.build}") and each.matches(spec)
        )
        return [build, *pinned]


def uses_cuda(build: Record) -> bool:
    toolkit = any(name_in(spec).lstrip("_").startswith("cuda") for spec in build.depends)
    return toolkit or bool(re.search("(?<!no)(?<!no_)(cuda|gpu)", build.build))
