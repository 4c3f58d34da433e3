"""The search for one level and one Python: the best build whose whole environment runs."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import replace

from isaforge.audit.results import Verdict
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.auditor import doubts, shortfalls, side_needs
from isaforge.conda.channels.records import Record, Shortfall, name_in
from isaforge.conda.gate import bare_cpu, floor_cpu
from isaforge.conda.solver import Solver
from isaforge.fit.conda.backend import CondaBackend
from isaforge.fit.conda.catalogue import Catalogue
from isaforge.fit.conda.rattler_source import RattlerSource
from isaforge.fit.conda.source import Request
from isaforge.fit.conda.verdicts import Judge
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.engine import search
from isaforge.fit.search.results import Cause
from isaforge.fit.selector.results import Bound, Slot
from isaforge.isa.cpu import Cpu


class SlotSearch:
    """What the searches of one selector share, so that each package is audited once."""

    def __init__(self, solver: Solver, levels: Sequence[int], progress: Progress) -> None:
        source = RattlerSource(solver, Request([]), progress)
        cpus = [cpu for level in levels for cpu in (floor_cpu(level), bare_cpu(level))]
        self.catalogue = Catalogue(source.builds)
        self.judge = Judge(source, list(dict.fromkeys(cpus)), progress)
        self._solver = solver
        self._progress = progress
        self._guesses: dict[int, dict[str, str]] = {level: {} for level in levels}

    def best_of(self, builds: Sequence[Record], level: int, python: str | None) -> Slot:
        """`builds` are ranked, the best first."""
        self._progress.note(f"Searching v{level}" + (f", Python {python}" if python else ""))
        cpu, catalogue, empty = floor_cpu(level), self.catalogue, Slot(level, python)
        suiting = [build for build in builds if catalogue.suits(build, python)]
        claims = (Shortfall(each, cpu.lacks(catalogue.claimed(each))) for each in suiting[:1])
        declared = next((claim for claim in claims if claim.missing), None)
        usable = [build for build in suiting if not cpu.lacks(catalogue.claimed(build))]
        if not usable:
            return replace(empty, obstacle=declared)

        name = usable[0].name
        request = Request([name, *([f"python {python}.*"] if python else [])])
        source = _BestBuild(self._solver, request, self._progress, usable)
        backend = CondaBackend(source, request, [cpu], self.judge, catalogue)
        try:
            fitted = search(backend, guesses=self._guesses[level])
        except ConflictError as conflict:
            return replace(empty, obstacle=declared or conflict.message)
        if fitted.unfit:
            return replace(empty, obstacle=_shortfall(fitted.unfit[0].cause))

        build = next(each for each in fitted.packages if each.name == name)
        changes = backend.steering(fitted)
        causes = [_shortfall(change.cause) for change in changes if change.cause.outlook.missing]
        audited = causes[0] if causes and build not in backend.solve(()) else None
        return replace(
            empty,
            build=build,
            environment=fitted.packages,
            side_needs=side_needs(self._verdicts(fitted.packages, cpu)),
            assumed=shortfalls(self._verdicts(fitted.packages, bare_cpu(level))),
            bounds=tuple(
                Bound(change.spec, _shortfall(change.cause), change.kind == "add")
                for change in changes
                if name_in(change.spec) != name
            ),
            obstacle=audited or declared or source.first_failure,
        )

    def unanalysed(self, slots: Sequence[Slot]) -> tuple[str, ...]:
        """A sentence for each package in their environments of which the audit is unsure."""
        found = (self._verdicts(slot.environment, floor_cpu(slot.level)) for slot in slots)
        return tuple(dict.fromkeys(doubt for verdicts in found for doubt in doubts(verdicts)))

    def _verdicts(self, environment: Sequence[Record], cpu: Cpu) -> dict[Record, Verdict]:
        packages = self.judge.verdicts(environment, [cpu])
        for build, package in packages.items():
            if package.error:
                remedy = "tell whoever published it, and use another version"
                raise IsaforgeError(f"cannot audit {build}: {package.error.message}", remedy)
        return {build: package.verdicts[0] for build, package in packages.items()}


class _BestBuild(RattlerSource):
    """Solves for the first of some builds that can be installed, whichever a solver prefers."""

    def __init__(
        self, solver: Solver, request: Request, progress: Progress, builds: Sequence[Record]
    ) -> None:
        super().__init__(solver, request, progress)
        self.first_failure: str | None = None
        """Why the best build cannot be installed, whatever the audit finds."""
        self._builds = builds

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        name, *others = self.request.specs
        own = [spec for spec in constraints if name_in(spec) == name]
        builds = [build for build in self._builds if all(map(build.matches, own))]

        def attempt(spec: str) -> Sequence[Record] | ConflictError:
            try:
                return self.solve_for([spec, *others, *added], cpu, constraints)
            except ConflictError as conflict:
                return conflict

        def reaches(build: Record) -> bool:
            return not isinstance(attempt(f"{name} >={build.version}"), ConflictError)

        found = attempt(builds[0].exact) if builds else ConflictError(f"no build of {name} is left")
        if not (constraints or added):
            self.first_failure = found.message if isinstance(found, ConflictError) else None
        if not isinstance(found, ConflictError):
            return found
        for build in builds[bisect.bisect_left(builds, True, min(1, len(builds)), key=reaches) :]:
            if not isinstance(environment := attempt(build.exact), ConflictError):
                return environment
        raise found


def _shortfall(cause: Cause) -> Shortfall:
    assert isinstance(cause.package, Record)
    return Shortfall(cause.package, cause.outlook.missing, cause.outlook.evidence)
