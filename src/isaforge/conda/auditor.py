"""Auditing what a solver chose: each package is downloaded and audited once."""

from __future__ import annotations

from collections.abc import Iterable

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.judge import lacking
from isaforge.audit.run import Unreadable, audit_paths
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.downloads import fetch_files
from isaforge.conda.records import Record, Shortfall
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

    def unanalysed(self, records: Iterable[Record]) -> tuple[str, ...]:
        """A sentence for each piece of their code of which nothing is known."""
        return tuple(f"{each}: {gap}" for each in records for gap in self.audits[each].unanalysed)

    def audit(self, records: Iterable[Record]) -> None:
        # The largest goes first, so that the others are done on other cores in the meantime.
        new = sorted({*records} - self.audits.keys(), key=lambda each: -(each.size or 0))
        if not new:
            return
        paths = fetch_files([record.file for record in new], self._progress)
        for record, audit in zip(new, audit_paths(paths, progress=self._progress), strict=True):
            if isinstance(audit, Unreadable):
                raise audit.as_error()
            for gap in audit.damaged:
                remedy = "tell whoever published it, and ask for another version meanwhile"
                raise IsaforgeError(f"cannot audit {record}: {gap.file}: {gap.reason}", remedy)
            self.audits[record] = audit


def _shortfall(record: Record, audit: ArtifactAudit, cpu: Cpu) -> Shortfall | None:
    missing = lacking(audit, cpu)
    evidence = next(iter(audit.evidence_for(missing)), None)
    return Shortfall(record, missing, evidence) if missing else None
