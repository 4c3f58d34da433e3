"""Auditing what a solver chose: each package is downloaded and audited once."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.paths import Unreadable, audit_paths
from isaforge.audit.results import Evidence, Verdict
from isaforge.audit.usage.assembly import together
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.records import Record, Shortfall


def audit_environments(
    environments: Sequence[Sequence[Record]], progress: Progress
) -> list[dict[Record, ArtifactAudit]]:
    """The audit of each package, judged beside the others of its environment."""
    # The largest goes first, so that the others are done on other cores in the meantime.
    records = sorted(set().union(*environments), key=lambda each: -(each.size or 0))
    paths = fetch_files([record.file for record in records], progress)
    alone = dict(zip(records, audit_files(paths, progress), strict=True))

    @functools.cache
    def judged(*environment: Record) -> dict[Record, ArtifactAudit]:
        return dict(zip(environment, together([alone[each] for each in environment]), strict=True))

    return [judged(*environment) for environment in environments]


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


def shortfalls(verdicts: Mapping[Record, Verdict]) -> tuple[Shortfall, ...]:
    """The packages whose code needs more than the CPU has."""
    return tuple(
        Shortfall(record, verdict.lacks, next(iter(verdict.evidence), None))
        for record, verdict in verdicts.items()
        if verdict.lacks
    )


def side_needs(verdicts: Mapping[Record, Verdict]) -> tuple[Shortfall, ...]:
    """Each binary that would crash in some uses, though its package runs."""
    found: dict[tuple[Record, str], list[Evidence]] = {}
    for record, verdict in verdicts.items():
        for evidence in verdict.if_used:
            found.setdefault((record, evidence.file), []).append(evidence)
    return tuple(
        Shortfall(record, frozenset(each.feature for each in evidence), evidence[0])
        for (record, _), evidence in found.items()
    )


def doubts(verdicts: Mapping[Record, Verdict]) -> tuple[str, ...]:
    """A sentence for each package that is not said to run, though the CPU lacks nothing for it."""
    return tuple(
        f"{record}: {verdict.reason.removeprefix('not analysed: ')}"
        for record, verdict in verdicts.items()
        if verdict.runs != "yes" and not verdict.lacks
    )
