"""What the channels' indexes say of builds, before any is downloaded."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from rattler import Version, VersionSpec

from isaforge.conda.records import Record, name_in, parse_spec
from isaforge.conda.solver import Solver
from isaforge.isa.features import level_covering

_SUPPORTED_PYTHONS = 5
"""CPython supports each yearly release for five years."""
_OTHER_INTERPRETER = re.compile(r"_cp\d+t|pypy|graalpy")


class Catalogue:
    def __init__(self, solver: Solver) -> None:
        self.builds = functools.cache(solver.builds)
        self.claimed = functools.cache(self._claimed)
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

    def suits(self, build: Record, python: str | None) -> bool:
        """Whether a build may go with the ordinary CPython of this version."""
        if python is None:
            return True
        for abi in build.needs("python_abi"):
            versions = VersionSpec(parse_spec(abi).version or "*")
            if _OTHER_INTERPRETER.search(abi) or not versions.matches(Version(python)):
                return False
        return all(self._admits(spec, python) for spec in build.needs("python"))

    def pythons_for(self, builds: list[Record]) -> list[str]:
        """The supported Pythons that have one of `builds`, or else the newest Python that has."""
        releases = (
            re.fullmatch(r"(\d+\.\d+)[.\d]*", each.version) for each in self.builds("python")
        )
        minors = sorted({match[1] for match in releases if match}, key=Version)
        served = [minor for minor in minors if any(self.suits(each, minor) for each in builds)]
        return [minor for minor in served if minor in minors[-_SUPPORTED_PYTHONS:]] or served[-1:]

    def _admits_python(self, spec: str, python: str) -> bool:
        releases = (
            each for each in self.builds("python") if f"{each.version}.".startswith(f"{python}.")
        )
        return any(release.matches(spec) for release in releases)

    def _claimed(self, build: Record) -> frozenset[str]:
        """A metapackage leaves the gate to the builds that it pins, so theirs count as its own."""
        claimed = build.claimed
        for spec in build.depends:
            if re.fullmatch(r"\S+ \S+ [^\s*]+", spec):
                pinned = (each for each in self.builds(name_in(spec)) if each.matches(spec))
                claimed = claimed.union(*(each.claimed for each in pinned))
        return claimed


def uses_cuda(build: Record) -> bool:
    toolkit = any(name_in(spec).lstrip("_").startswith("cuda") for spec in build.depends)
    return toolkit or bool(re.search("cuda|gpu", build.build))
