"""An audit as plain JSON data, and back: for the cache, a survey's rows and `--json`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaforge.artifacts.bundle import BundledBuild
from isaforge.artifacts.claims import Claim
from isaforge.audit.artifact import ArtifactAudit, BuildAudit, Gap, Scan
from isaforge.audit.results import BinaryAudit, Evidence, Linkage
from isaforge.base.errors import refuse_newer
from isaforge.binary.cuda import CudaTarget, CudaTargets
from isaforge.isa.features import ordered

RECORD_VERSION = 1

Record = dict[str, Any]


def to_record(audit: ArtifactAudit) -> Record:
    return {
        "record_version": RECORD_VERSION,
        "path": audit.path,
        "kind": audit.kind,
        "name": audit.name,
        "version": audit.version,
        "build": audit.build,
        "environment": audit.environment,
        "subdir": audit.subdir,
        "level": audit.level,
        "requires": ordered(audit.requires),
        "dispatched": ordered(audit.dispatched),
        "claim": {
            "level": audit.claim.level,
            "features": ordered(audit.claim.features),
            "source": audit.claim.source,
        },
        "beyond_claim": ordered(audit.beyond_claim),
        "bundle": [_build_record(*pair) for pair in zip(audit.bundle, audit.builds, strict=True)],
        "files": audit.files,
        "gaps": [_plain(gap) for gap in audit.gaps],
        "binaries": [binary_record(binary) for binary in audit.binaries],
    }


def from_record(record: Mapping[str, Any]) -> ArtifactAudit:
    refuse_newer(f"the stored audit of {record['path']}", record["record_version"], RECORD_VERSION)
    names = "path", "kind", "name", "version", "build", "environment", "files"
    return ArtifactAudit(
        **{name: record[name] for name in names},
        subdir=record.get("subdir"),
        claim=Claim(frozenset(record["claim"]["features"]), record["claim"]["source"]),
        requires=frozenset(record["requires"]),
        dispatched=frozenset(record["dispatched"]),
        bundle=tuple(
            BundledBuild(each["level"], frozenset(each["features"]), tuple(each["files"]))
            for each in record["bundle"]
        ),
        builds=tuple(map(_build, record["bundle"])),
        gaps=tuple(Gap(**gap) for gap in record["gaps"]),
        binaries=tuple(map(binary_from, record["binaries"])),
    )


def scan_record(scan: Scan) -> Record:
    binaries = {name: binary_record(binary) for name, binary in scan.binaries.items()}
    return {"binaries": binaries, "gaps": [_plain(gap) for gap in scan.gaps], "files": scan.files}


def scan_from(record: Mapping[str, Any]) -> Scan:
    binaries = {name: binary_from(binary) for name, binary in record["binaries"].items()}
    return Scan(binaries, [Gap(**gap) for gap in record["gaps"]], record["files"])


def binary_record(binary: BinaryAudit) -> Record:
    return {
        "path": binary.path,
        "level": binary.level,
        **vars(binary),
        "requires": ordered(binary.requires),
        "dispatched": ordered(binary.dispatched),
        "evidence": [_plain(each) for each in binary.evidence],
        "cuda": binary.cuda and _cuda_record(binary.cuda),
        "unanalysed": list(binary.unanalysed),
        "linkage": _plain(binary.linkage),
        "accepted": list(binary.accepted),
        "half_precision": ordered(binary.half_precision),
    }


def binary_from(record: Mapping[str, Any]) -> BinaryAudit:
    cuda = record["cuda"]
    fields: Record = _frozen(record) | {
        "requires": frozenset(record["requires"]),
        "dispatched": frozenset(record["dispatched"]),
        "half_precision": frozenset(record.get("half_precision", ())),
        "evidence": _evidence(record),
        "cuda": cuda and CudaTargets(tuple(CudaTarget(**each) for each in cuda["targets"])),
        "linkage": Linkage(**_frozen(record["linkage"])),
    }
    del fields["level"]
    return BinaryAudit(**fields)


def _cuda_record(cuda: CudaTargets) -> Record:
    targets = [_plain(target) for target in cuda.targets]
    return {"sass": list(cuda.sass), "ptx": list(cuda.ptx), "targets": targets}


def _build_record(listed: BundledBuild, build: BuildAudit) -> Record:
    return {
        "level": build.level,
        "features": ordered(listed.features),
        "files": list(listed.files),
        "requires": ordered(build.requires),
        "evidence": [_plain(each) for each in build.evidence],
    }


def _build(record: Mapping[str, Any]) -> BuildAudit:
    promised, requires = frozenset(record["features"]), frozenset(record["requires"])
    return BuildAudit(record["level"], promised, requires, _evidence(record))


def _evidence(record: Mapping[str, Any]) -> tuple[Evidence, ...]:
    return tuple(Evidence(**_frozen(each)) for each in record["evidence"])


def _plain(flat: object) -> Record:
    return {
        key: list(each) if isinstance(each, tuple) else each for key, each in vars(flat).items()
    }


def _frozen(flat: Mapping[str, Any]) -> Record:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in flat.items()}
