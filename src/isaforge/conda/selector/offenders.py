"""From a package that does not run at a level to the constraints that would avoid it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby

from rattler import Version

from isaforge.conda.auditor import Auditor
from isaforge.conda.channels.records import Record, Shortfall, name_in
from isaforge.conda.selector.bisection import first_passing
from isaforge.conda.selector.catalogue import Catalogue, uses_cuda
from isaforge.conda.selector.results import Bound
from isaforge.isa.cpu import Cpu

Release = list[Record]
"""The builds of one version, the best first."""


class Offenders:
    """What is known, at one level, of the builds that do not run."""

    def __init__(self, cpu: Cpu, catalogue: Catalogue, auditor: Auditor) -> None:
        self._cpu = cpu
        self._catalogue = catalogue
        self._auditor = auditor
        # Builds that bisection stepped over count as bad, so that they are never downloaded.
        self._stepped_over: dict[Record, Shortfall] = {}
        self._names: set[str] = set()
        self._last_good: dict[str, str] = {}

    def known(self, build: Record) -> Shortfall | None:
        """What is held against a build already."""
        if build in self._auditor.audits:
            return next(iter(self._auditor.shortfalls([build], self._cpu)), None)
        return self._stepped_over.get(build)

    def rules_out(self, build: Record, python: str | None) -> Shortfall | None:
        """What sinks a build without a solve: itself, or a dependency with no way out."""
        if cause := self.known(build):
            return cause
        for spec in (spec for spec in build.depends if name_in(spec) in self._names):
            rivals = self._catalogue.builds(name_in(spec))
            usable = [
                each
                for each in rivals
                if each.matches(spec) and self._catalogue.suits(each, python)
            ]
            if usable and all(map(self.known, usable)):
                return self.known(usable[0])
        return None

    def first_in(self, environment: Iterable[Record]) -> tuple[Record, Shortfall] | None:
        """The first build that does not run. Nothing is downloaded if one is known."""
        builds = list(environment)
        if not any(map(self.known, builds)):
            self._auditor.audit(builds)
        return next(((build, cause) for build in builds if (cause := self.known(build))), None)

    def ways_round(self, offender: Record, cause: Shortfall, python: str | None) -> list[Bound]:
        """Constraints that exclude `offender`, the most promising first."""
        self._names.add(offender.name)
        releases = list(self._releases_up_to(offender, python))
        good = self._newest_good(releases, offender.name)
        newer = releases if good is None else releases[: releases.index(good)]
        for build in (build for release in newer for build in release):
            self._stepped_over.setdefault(build, cause)
        specs = [] if good is None else self._up_to(good, releases)
        return [
            Bound(f"{offender.name} {spec}", cause) for spec in [*specs, f">{offender.version}"]
        ]

    def _releases_up_to(self, offender: Record, python: str | None) -> Iterator[Release]:
        rivals = [
            build
            for build in self._catalogue.builds(offender.name)
            if Version(build.version) <= Version(offender.version)
            and self._catalogue.suits(build, python)
            and uses_cuda(build) == uses_cuda(offender)
            and not self._cpu.lacks(build.claimed)
        ]
        ranked = self._catalogue.ranked(dict.fromkeys([offender, *rivals]))
        return (list(builds) for _, builds in groupby(ranked, lambda build: Version(build.version)))

    def _newest_good(self, releases: list[Release], name: str) -> Release | None:
        doubtful = list(dropwhile(lambda release: all(map(self.known, release)), releases))
        # What held for one Python most likely holds for the next.
        versions = [release[0].version for release in doubtful]
        last = self._last_good.get(name)
        guess = versions.index(last) if last in versions else None
        index = first_passing(doubtful, lambda release: bool(self._running(release)), guess)
        if index is None:
            return None
        self._last_good[name] = versions[index]
        return doubtful[index]

    def _running(self, release: Release) -> Record | None:
        for build in _samples(release):
            if build not in self._auditor.audits and not self.known(build):
                self._auditor.audit([build])
            if not self.known(build):
                return build
        return None

    def _up_to(self, good: Release, releases: list[Release]) -> list[str]:
        name, version = good[0].name, Version(good[0].version)
        older = releases[releases.index(good) + 1 :]
        bad = next((release for release in older if any(map(self.known, release))), None)
        floor = f">{bad[0].version}," if bad else ""
        if any(map(self.known, good)) and (build := self._running(good)):
            # Its builds differ, and no range of versions can tell them apart.
            return [f"=={build.version} {build.build}", f"{floor}<{build.version}"]
        later = (each.version for each in self._catalogue.builds(name))
        return [f"{floor}<{min((each for each in later if Version(each) > version), key=Version)}"]


def _samples(release: Release) -> list[Record]:
    """The last and the first build of each kind: a version may have been rebuilt many times."""
    kinds: dict[str, Release] = {}
    for build in release:
        kinds.setdefault(re.sub(r"h[0-9a-f]{7}|_?\d+$", "", build.build), []).append(build)
    return list(dict.fromkeys(builds[end] for end in (0, -1) for builds in kinds.values()))
