"""Auditing what a solver chose: each package is downloaded and audited once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import lacking
from isaforge.audit.paths import Unreadable, audit_paths
from isaforge.audit.results import Evidence
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.records import Record, Shortfall
from isaforge.isa.cpu import Cpu


class Auditor:
    def __init__(self, progress: Progress) -> None:
        self.audits: dict[Record, ArtifactAudit] = {}
        """All that has been audited so far."""
        self._progress = progress

    def shortfalls(self, records: Iterable[Record], cpu: Cpu) -> tuple[Shortfall, ...]:
        """Those of `records` whose code needs more than `cpu` has."""
        records = list(records)
        self.audit(records)
        found = (_shortfall(record, self.audits[record], cpu) for record in records)
        return tuple(filter(None, found))

    def side_needs(self, records: Iterable[Record], cpu: Cpu) -> tuple[Shortfall, ...]:
        """Each binary that would crash on `cpu` in some uses, though its package runs."""
        return tuple(
            Shortfall(record, missing, _first_for(missing, binary.evidence))
            for record in records
            for binary in self.audits[record].binaries
            if (missing := cpu.lacks(binary.side_needs))
        )

    def unanalysed(self, records: Iterable[Record]) -> tuple[str, ...]:
        """A sentence for each piece of their code of which nothing is known."""
        return tuple(f"{each}: {gap}" for each in records for gap in _gaps(self.audits[each]))

    def audit(self, records: Iterable[Record]) -> None:
        # The largest goes first, so that the others are done on other cores in the meantime.
        new = sorted({*records} - self.audits.keys(), key=lambda each: -(each.size or 0))
        if not new:
            return
        paths = fetch_files([record.file for record in new], self._progress)
        self.audits.update(zip(new, audit_files(paths, self._progress), strict=True))


def audit_files(paths: Sequence[Path], progress: Progress) -> list[ArtifactAudit]:
    """The audit of each package. One that cannot be read in full is an error, never a pass."""
    audits = []
    for audit in audit_paths(paths, progress=progress):
        if isinstance(audit, Unreadable):
            raise audit.as_error()
        if audit.damaged:
            gap, remedy = audit.damaged[0], "tell whoever published it, and use another version"
            raise IsaforgeError(f"cannot audit {audit.title}: {gap.file}: {gap.reason}", remedy)
        audits.append(audit)
    return audits


def _gaps(audit: ArtifactAudit) -> tuple[str, ...]:
    foreign = ("none of its code is for x86-64",) if audit.level is None else ()
    return (*foreign, *audit.unanalysed)


def _shortfall(record: Record, audit: ArtifactAudit, cpu: Cpu) -> Shortfall | None:
    missing = lacking(audit, cpu)
    evidence = _first_for(missing, audit.evidence)
    return Shortfall(record, missing, evidence) if missing else None


def _first_for(missing: frozenset[str], evidence: Iterable[Evidence]) -> Evidence | None:
    return next((each for each in evidence if each.feature in missing), None)
