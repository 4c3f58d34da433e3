"""`isaforge audit --json`"""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.gpu import capability_name
from isaforge.audit.checks.runs import runs_on, verdict_on
from isaforge.audit.record import to_record
from isaforge.audit.review import Review
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import ordered
from isaforge.isa.names import generations

_INTERNAL = (
    "record_version",
    "subdir",
    "linkage",
    "accepted",
    "code_digest",
    "scripts",
    "exports",
    "has_front",
    "only_for",
)


def audit_document(review: Review) -> dict[str, object]:
    cpu, gpu = review.target.cpu or review.host, review.target.gpu
    return {
        "ok": review.ok,
        "held_against": "cpu" if review.target.cpu else "claim",
        "cpu": cpu and {"name": cpu.name, "level": cpu.level, "features": ordered(cpu.features)},
        "gpu": gpu and capability_name(gpu),
        "artifacts": (_artifact(audit, cpu) for audit in review.artifacts),
        "findings": [_public(asdict(finding)) for finding in review.findings],
        "unreadable": [asdict(unreadable) for unreadable in review.unreadable],
    }


def _artifact(audit: ArtifactAudit, cpu: Cpu | None) -> dict[str, object]:
    record = _public(to_record(audit))
    binaries = record.pop("binaries")
    verdict = cpu and verdict_on(audit, cpu)
    return {
        **record,
        "runs": verdict and verdict.runs,
        "lacks": verdict and ordered(verdict.lacks),
        "reason": (verdict and verdict.reason) or None,
        "generations": {each.name: runs_on(audit, each) for each in generations()},
        "binaries": binaries,
    }


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _public(each) for key, each in value.items() if key not in _INTERNAL}
    return list(map(_public, value)) if isinstance(value, list | tuple) else value
