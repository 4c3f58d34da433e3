"""The newest environment that a solver can be brought to give a CPU."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Collection, Sequence

from isaforge.conda.channels.records import Record
from isaforge.fit.conda.levels import Levels
from isaforge.fit.conda.source import PackageSource
from isaforge.fit.conda.specs import absent, joined
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.results import Amendment, Cause, Outlook
from isaforge.isa.cpu import Cpu

Environment = tuple[Record, ...]
Changes = tuple[Amendment, ...]


class NewestSolver:
    """Solves, and sets a floor under each package that came out older than it need be."""

    def __init__(self, source: PackageSource, levels: Levels, cpu: Cpu) -> None:
        self.cpu = cpu
        """With the name that the solver is given."""
        self.floors: dict[Environment, Changes] = {}
        """What each environment took, beyond the changes that it was asked with."""
        self._source = source
        self._levels = levels
        self._attempt = functools.cache(self._attempt_afresh)
        self._last_floors: Changes = ()

    def solve(self, changes: Sequence[Amendment], without: Collection[str]) -> Environment:
        asked, absentees = tuple(changes), tuple(without)
        floors = self._last_floors
        found = self._solved((*asked, *floors), absentees)
        if floors and isinstance(found, ConflictError):
            floors, found = (), self._solved(asked, absentees)
        if isinstance(found, ConflictError):
            raise found
        for name in [package.name for package in self._levels.packages_in(found)]:
            if raised := self._raised(name, found, (*asked, *floors), absentees):
                floors, found = (*floors, raised[0]), raised[1]
        self.floors[found] = self._last_floors = floors
        return found

    def _raised(
        self, name: str, environment: Environment, changes: Changes, without: tuple[str, ...]
    ) -> tuple[Amendment, Environment] | None:
        chosen = next((each for each in environment if each.name == name), None)
        if chosen is None or not (versions := self._levels.shunned_versions(chosen)):
            return None
        cause = Cause(chosen, Outlook(doubt="is the solver's choice, though a newer one runs"))
        floors = [Amendment("bound", name, f"{name} >={version}", cause) for version in versions]

        def holding(floor: Amendment) -> Environment:
            found = self._solved((*changes, floor), without)
            is_kept = isinstance(found, tuple) and any(each.name == name for each in found)
            return found if is_kept and isinstance(found, tuple) else ()

        index = (
            0
            if holding(floors[0])
            else bisect.bisect_left(floors, True, 1, key=lambda floor: bool(holding(floor)))
        )
        return (floors[index], holding(floors[index])) if index < len(floors) else None

    def _solved(self, changes: Changes, without: tuple[str, ...]) -> Environment | ConflictError:
        found = self._attempt(self.cpu, changes, without)
        if isinstance(found, ConflictError) or self._levels.packages_in(found):
            self.cpu = self._levels.known_to_gate()
        return self._attempt(self.cpu, changes, without)

    def _attempt_afresh(
        self, cpu: Cpu, changes: Changes, without: tuple[str, ...]
    ) -> Environment | ConflictError:
        bounds = [each.spec for each in joined(changes) if each.kind == "bound"]
        added = [each.spec for each in changes if each.kind == "add"]
        try:
            return tuple(self._source.solve(cpu, [*bounds, *map(absent, without)], added))
        except ConflictError as conflict:
            return conflict
