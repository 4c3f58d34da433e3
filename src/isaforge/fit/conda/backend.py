"""What the search asks of conda's packages."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

from rattler import Version

from isaforge.conda.channels.records import Record, name_in
from isaforge.fit.conda.catalogue import Catalogue, admits_python, python_of, uses_cuda
from isaforge.fit.conda.levels import Levels
from isaforge.fit.conda.solving import NewestSolver
from isaforge.fit.conda.source import PackageSource, Request
from isaforge.fit.conda.specs import joined
from isaforge.fit.conda.verdicts import Judge
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.results import Amendment, Cause, Fitted, Outlook
from isaforge.isa.cpu import Cpu
from isaforge.isa.parse import common_cpu


class CondaBackend:
    def __init__(
        self,
        source: PackageSource,
        request: Request,
        cpus: Sequence[Cpu],
        judge: Judge,
        catalogue: Catalogue | None = None,
    ) -> None:
        self.requested = request.names
        self._judge = judge
        self._cpus = cpus
        self._request = request
        self._cpu = common_cpu(cpus)
        self._catalogue = catalogue or Catalogue(source.builds)
        self._levels = Levels(self._catalogue, request, self._cpu)
        self._solver = NewestSolver(source, self._levels, self._cpu)
        self._changes: dict[tuple[Record, ...], Sequence[Amendment]] = {}
        self._python: str | None = None

    @property
    def archspec(self) -> str:
        """The name by which the solver knows the CPU."""
        return self._solver.cpu.archspec

    def solve(
        self, changes: Sequence[Amendment], without: Collection[str] = ()
    ) -> Sequence[Record]:
        environment = self._solver.solve(changes, without)
        self._changes[environment] = changes
        return environment

    def judge(self, environment: Sequence[Record]) -> Mapping[Record, Outlook]:
        self._python = python_of(environment)
        return self._judge.outlooks(environment, self._cpus)

    def probe(self, build: Record, environment: Sequence[Record]) -> Outlook:
        others = [each for each in environment if each.name != build.name]
        return self._judge.outlooks([build, *others], self._cpus)[build]

    def releases(self, package: Record) -> Sequence[Sequence[Record]]:
        catalogue = self._catalogue
        rivals = (
            build
            for build in catalogue.builds(package.name)
            if uses_cuda(build) == uses_cuda(package)
            and not self._cpu.lacks(catalogue.claimed(build))
        )
        ranked = catalogue.ranked(dict.fromkeys([package, *rivals]))
        suiting = [
            each for each in ranked if each == package or catalogue.suits(each, self._python)
        ]
        releases = list(map(_samples, _by_version(suiting)))
        if self._python_may_change():  # for the versions from before this Python
            earlier = (each for each in ranked if self.is_older(each, suiting[-1]))
            releases += [builds[:1] for builds in _by_version(earlier)]
        return releases

    def bounds(self, good: Record, avoid: Sequence[Record]) -> Sequence[str]:
        version = Version(good.version)
        avoided = [Version(each.version) for each in avoid]
        if version in avoided:  # Its builds differ, and no range of versions tells them apart.
            return [good.exact]
        limits = [f">={good.version}"] if min(avoided) < version else []
        if max(avoided) > version:
            known = (each.version for each in (*self._catalogue.builds(good.name), *avoid))
            limits.append(f"<{min((v for v in known if Version(v) > version), key=Version)}")
        return [f"{good.name} {','.join(limits)}"]

    def own_builds(self, cause: Cause, environment: Sequence[Record]) -> Iterator[Amendment]:
        """A package that loads one of several runtimes depends on one, and constrains the rest."""
        offender = cause.package.name
        stem, present = offender.rpartition("-")[0], {each.name for each in environment}
        changes = self._changes[tuple(environment)]
        for parent in (each for each in environment if stem and each.needs(offender)):
            for name in dict.fromkeys(map(name_in, reversed(parent.constrains))):
                if name.startswith(f"{stem}-") and name not in present:
                    change = Amendment("add", parent.name, name, cause)
                    with suppress(ConflictError):
                        beside = self._judge.outlooks(self.solve([*changes, change]), self._cpus)
                        pair = (beside[each] for each in beside if each.name in (name, offender))
                        if all(outlook.runs != "no" for outlook in pair):
                            yield change

    def dependencies(self, package: Record) -> Iterable[str]:
        return map(name_in, package.depends)

    def is_older(self, one: Record, other: Record) -> bool:
        return Version(one.version) < Version(other.version)

    def steering(self, fitted: Fitted[Record]) -> tuple[Amendment, ...]:
        """All that made the solver give the fitted environment, on the CPU that it is for."""
        return joined([*fitted.changes, *self._solver.floors[fitted.packages]])

    def lasting(self, fitted: Fitted[Record]) -> tuple[Amendment, ...]:
        """What makes a solver give it on a newer machine too."""
        bounds = [change.spec for change in fitted.changes if change.kind == "bound"]
        pins = self._levels.pins(fitted.packages, bounds)
        return joined([*fitted.changes, *pins, *self._solver.floors[fitted.packages]])

    def _python_may_change(self) -> bool:
        request = self._request
        if self._python is None or python_of(request.settled):
            return False
        major, _, minor = self._python.partition(".")
        previous = f"{major}.{max(int(minor or 0) - 1, 0)}"
        return all(admits_python(spec, previous) for spec in (*request.specs, *request.pins))


def _by_version(ranked: Iterable[Record]) -> list[list[Record]]:
    return [list(builds) for _, builds in groupby(ranked, lambda build: Version(build.version))]


def _samples(release: list[Record]) -> list[Record]:
    """The last and the first build of each kind: a version may have been rebuilt many times."""
    kinds: dict[str, list[Record]] = {}
    for build in release:
        hash_and_number = rf"h[0-9a-f]{{7}}|_?\d+$|_{build.build_number}(?=_)"
        kinds.setdefault(re.sub(hash_and_number, "", build.build), []).append(build)
    return list(dict.fromkeys(builds[end] for end in (0, -1) for builds in kinds.values()))
