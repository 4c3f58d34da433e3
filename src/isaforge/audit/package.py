"""The verdict on a package's binaries together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from isaforge.audit.results import BinaryAudit, CodeAudit


def audit_code(binaries: Mapping[str, BinaryAudit]) -> CodeAudit:
    placed = tuple(
        replace(each, path=path, evidence=tuple(replace(e, file=path) for e in each.evidence))
        for path, each in sorted(binaries.items())
    )
    requires = frozenset().union(*(each.requires for each in placed))
    dispatched = frozenset().union(*(each.dispatched for each in placed))
    return CodeAudit(requires, dispatched - requires, placed)
