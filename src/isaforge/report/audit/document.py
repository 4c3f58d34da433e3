"""`isaforge audit --json`"""

from __future__ import annotations

from dataclasses import asdict

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import lacking, runs_on
from isaforge.audit.checks.gpu import capability_name
from isaforge.audit.record import Record, to_record
from isaforge.audit.review import Review
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import ordered
from isaforge.isa.names import generations

_INTERNAL = ("record_version", "subdir", "linkage", "accepted", "code_digest")


def audit_document(review: Review) -> dict[str, object]:
    cpu, gpu = review.target.cpu or review.host, review.target.gpu
    return {
        "ok": review.ok,
        "held_against": "cpu" if review.target.cpu else "claim",
        "cpu": cpu and {"name": cpu.name, "level": cpu.level, "features": ordered(cpu.features)},
        "gpu": gpu and capability_name(gpu),
        "artifacts": (_artifact(audit, cpu) for audit in review.artifacts),
        "findings": [asdict(finding) for finding in review.findings],
        "unreadable": [asdict(unreadable) for unreadable in review.unreadable],
    }


def _artifact(audit: ArtifactAudit, cpu: Cpu | None) -> dict[str, object]:
    record = _public(to_record(audit))
    binaries = [_public(binary) for binary in record.pop("binaries")]
    return record | {
        "runs": cpu and runs_on(audit, cpu),
        "lacks": cpu and ordered(lacking(audit, cpu)),
        "generations": {each.name: runs_on(audit, each) for each in generations()},
        "binaries": binaries,
    }


def _public(record: Record) -> Record:
    return {key: value for key, value in record.items() if key not in _INTERNAL}
