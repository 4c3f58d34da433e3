"""The search at one level: solve, audit, exclude the offenders, and solve again."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from isaforge.base.progress import Progress
from isaforge.conda.auditor import Auditor
from isaforge.conda.channels.records import Record, Shortfall
from isaforge.conda.gate import bare_cpu, floor_cpu
from isaforge.conda.selector.catalogue import Catalogue
from isaforge.conda.selector.offenders import Offenders
from isaforge.conda.selector.results import Bound, Slot
from isaforge.conda.solver import Solver, UnsolvableError


class Search:
    def __init__(
        self, level: int, solver: Solver, catalogue: Catalogue, auditor: Auditor, progress: Progress
    ) -> None:
        self._level = level
        self._cpu = floor_cpu(level)
        self._solver = solver
        self._catalogue = catalogue
        self._auditor = auditor
        self._progress = progress
        self._solve = functools.cache(self._solve_afresh)
        self._offenders = Offenders(self._cpu, catalogue, auditor)

    def first_try(self, builds: Iterable[Record], python: str | None) -> tuple[Record, ...]:
        """The environment with which `best_of` begins."""
        for build in builds:
            if self._catalogue.suits(build, python) and not self._declared(build):
                with suppress(UnsolvableError):
                    return self._solve(build, python, ())
        return ()

    def best_of(self, builds: Iterable[Record], python: str | None) -> Slot:
        """The first of `builds` for this Python whose whole environment runs."""
        self._progress.note(f"Searching v{self._level}" + (f", Python {python}" if python else ""))
        empty = Slot(self._level, python)
        obstacles: list[Shortfall | str | None] = []
        for build in (build for build in builds if self._catalogue.suits(build, python)):
            if declared := self._declared(build):
                slot = replace(empty, obstacle=Shortfall(build, declared))
            elif cause := self._offenders.rules_out(build, python):
                slot = replace(empty, obstacle=cause)
            else:
                slot = self._settle(build, empty)
            if slot.build:
                return replace(slot, obstacle=_most_telling(obstacles))
            obstacles.append(slot.obstacle)
        return replace(empty, obstacle=_most_telling(obstacles))

    def _settle(self, build: Record, slot: Slot) -> Slot:
        """Add bounds to `slot` until the environment of `build` runs, or cannot be solved."""
        try:
            environment = self._solve(build, slot.python, slot.bounds)
        except UnsolvableError as error:
            return replace(slot, obstacle=error.message)
        found = self._offenders.first_in(sorted(environment, key=lambda each: each != build))
        if found is None:
            return replace(
                slot,
                build=build,
                environment=environment,
                side_needs=self._auditor.side_needs(environment, self._cpu),
                assumed=self._auditor.shortfalls(environment, bare_cpu(self._level)),
            )
        offender, cause = found
        for bound in self._offenders.ways_round(offender, cause, slot.python):
            settled = self._settle(build, replace(slot, bounds=(*slot.bounds, bound)))
            if settled.build:
                return settled
        return replace(slot, obstacle=cause)

    def _solve_afresh(
        self, build: Record, python: str | None, bounds: tuple[Bound, ...]
    ) -> tuple[Record, ...]:
        specs = [build.exact, *([f"python {python}.*"] if python else [])]
        return self._solver.solve(specs, self._cpu, [bound.spec for bound in bounds])

    def _declared(self, build: Record) -> frozenset[str]:
        """What a build says that it needs, and this level lacks."""
        return self._cpu.lacks(self._catalogue.claimed(build))


def _most_telling(obstacles: list[Shortfall | str | None]) -> Shortfall | str | None:
    """What the audit found, since nothing else would show it; failing that, the first."""
    audited = (each for each in obstacles if isinstance(each, Shortfall) and each.evidence)
    return next(audited, next(iter(obstacles), None))
