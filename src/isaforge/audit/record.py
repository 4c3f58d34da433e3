"""An audit as plain JSON data, and back: for a survey's rows and `--json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import msgspec

from isaforge.artifacts.claims import Claim
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.results import BinaryAudit
from isaforge.base.errors import refuse_newer
from isaforge.binary.cuda import CudaTargets
from isaforge.isa.features import ordered

RECORD_VERSION = 2
"""Version 2 added fields, each with a default that is right for a record of version 1."""

Record = dict[str, Any]

# A record holds each result's fields, and these of its properties.
_PROPERTIES: dict[type, tuple[str, ...]] = {
    ArtifactAudit: ("level", "beyond_claim"),
    BinaryAudit: ("level",),
    Claim: ("level",),
    CudaTargets: ("sass", "ptx"),
}


def to_record(audit: ArtifactAudit) -> Record:
    record: Record = {"record_version": RECORD_VERSION, **_plain(audit)}
    for listed, build in zip(record["bundle"], record.pop("builds"), strict=True):
        listed |= {name: build[name] for name in ("requires", "evidence", "hazards", "doubts")}
    return record


def from_record(record: Mapping[str, Any]) -> ArtifactAudit:
    refuse_newer(f"the stored audit of {record['path']}", record["record_version"], RECORD_VERSION)
    builds = [each | {"promised": each["features"]} for each in record["bundle"]]
    return msgspec.convert({**record, "builds": builds}, ArtifactAudit)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        names = *vars(value), *_PROPERTIES.get(type(value), ())
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, frozenset):
        return ordered(value)
    return list(map(_plain, value)) if isinstance(value, tuple) else value
