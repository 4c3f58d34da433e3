"""What each CPU would install, and whether that runs there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.records import Record, Shortfall, name_in
from isaforge.conda.channels.settings import Priority
from isaforge.conda.solver import Solver, UnsolvableError
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import level_covering

if TYPE_CHECKING:
    from isaforge.audit.artifact import ArtifactAudit


@dataclass(frozen=True)
class Outcome:
    """The solver's answer for one CPU."""

    cpu: Cpu
    chosen: tuple[Record, ...] = ()
    """The packages that were asked for."""
    environment: tuple[Record, ...] = ()
    failure: str | None = None
    """The solver's account of why the CPU gets nothing."""
    shortfalls: tuple[Shortfall, ...] = ()
    """The packages whose code needs more than the CPU has. Only an audit finds them."""
    side_needs: tuple[Shortfall, ...] = ()
    """The side modules that would crash if they were used."""
    unanalysed: tuple[str, ...] = ()
    audits: dict[Record, ArtifactAudit] = field(default_factory=dict)

    @property
    def level(self) -> int | None:
        """The lowest level that covers all that the environment claims."""
        claimed = (feature for record in self.environment for feature in record.claimed)
        return None if self.failure else level_covering(claimed)

    @property
    def overclaims(self) -> tuple[Shortfall, ...]:
        """The packages that say themselves that they need more than the CPU has."""
        found = (Shortfall(record, self.cpu.lacks(record.claimed)) for record in self.environment)
        return tuple(each for each in found if each.missing)

    @property
    def ok(self) -> bool:
        return not (self.failure or self.overclaims or self.shortfalls)


@dataclass(frozen=True)
class Resolution:
    specs: tuple[str, ...]
    channels: tuple[str, ...]
    platform: str
    priority: Priority
    outcomes: tuple[Outcome, ...]
    audited: bool = False

    @property
    def ok(self) -> bool:
        return all(outcome.ok for outcome in self.outcomes)


def resolve(
    specs: Sequence[str],
    solver: Solver,
    cpus: Sequence[Cpu],
    *,
    audit: bool = False,
    progress: Progress = SILENT,
) -> Resolution:
    """Solve for each CPU. With `audit`, download each environment and audit the whole of it."""
    for spec in specs:
        solver.require(spec)
    resolution = Resolution(
        tuple(specs),
        tuple(channel.label for channel in solver.channels),
        solver.target.platform,
        solver.priority,
        tuple(_outcome(specs, solver, cpu) for cpu in cpus),
    )
    return _audited(resolution, progress) if audit else resolution


def _outcome(specs: Sequence[str], solver: Solver, cpu: Cpu) -> Outcome:
    try:
        environment = solver.solve(specs, cpu)
    except UnsolvableError as error:
        return Outcome(cpu, failure=error.message)
    by_name = {record.name: record for record in environment}
    asked = dict.fromkeys(map(name_in, specs))
    return Outcome(cpu, tuple(by_name[name] for name in asked if name in by_name), environment)


def _audited(resolution: Resolution, progress: Progress) -> Resolution:
    from isaforge.audit.checks.runs import verdict_on
    from isaforge.conda import auditor

    def judged(outcome: Outcome, audits: dict[Record, ArtifactAudit]) -> Outcome:
        verdicts = {record: verdict_on(audit, outcome.cpu) for record, audit in audits.items()}
        return replace(
            outcome,
            shortfalls=auditor.shortfalls(verdicts),
            side_needs=auditor.side_needs(verdicts),
            unanalysed=auditor.doubts(verdicts),
            audits=audits,
        )

    found = auditor.audit_environments([each.environment for each in resolution.outcomes], progress)
    return replace(
        resolution, outcomes=tuple(map(judged, resolution.outcomes, found)), audited=True
    )
