"""From the verdicts on an artifact's members to its audit, alone or beside others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from isaforge.artifacts.model import Artifact
from isaforge.artifacts.subdirs import host_platform
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit, BuildAudit, Scan, evidence_of
from isaforge.audit.usage.links import PackageCode
from isaforge.audit.usage.needs import CodeAudit, audit_code, placed

_FORMATS = {"linux": "ELF", "osx": "Mach-O", "win": "PE"}


def assemble(artifact: Artifact, scan: Scan) -> ArtifactAudit:
    """The audit of an artifact by itself."""
    binaries = [placed(binary, path) for path, binary in sorted(scan.binaries.items())]
    package = PackageCode(binaries, artifact.name, scan.scripts, _format_of(artifact))
    code, builds = _bundled(artifact, package) if artifact.bundle else (_alone(package), ())
    gaps = tuple(sorted(scan.gaps, key=lambda gap: gap.file))
    return ArtifactAudit(
        **vars(artifact),
        **vars(code),
        gaps=gaps,
        builds=builds,
        files=scan.files,
        scripts=scan.scripts,
    )


def together(audits: Sequence[ArtifactAudit]) -> list[ArtifactAudit]:
    """The same audits, for packages that are installed side by side and may call each other."""
    codes = audit_code([PackageCode(a.binaries, a.name, a.scripts, _format_of(a)) for a in audits])
    names = {each.name for each in audits} - {None}
    return [
        replace(audit, has_front=audit.front_name in names)
        if audit.bundle
        else replace(audit, **vars(code))
        for audit, code in zip(audits, codes, strict=True)
    ]


def _format_of(artifact: Artifact) -> str | None:
    """An installed wheel has lost its tags, and is taken to be for this machine's system."""
    wheel = WheelName.of(artifact.path)
    platform = artifact.subdir or (wheel and wheel.platform) or ""
    if artifact.environment and platform in ("", "noarch"):
        platform = host_platform()
    return next((format for word, format in _FORMATS.items() if word in platform), None)


def _alone(package: PackageCode) -> CodeAudit:
    return audit_code([package])[0]


def _bundled(artifact: Artifact, package: PackageCode) -> tuple[CodeAudit, tuple[BuildAudit, ...]]:
    """Each build is judged alone. To the whole, what the higher ones add is dispatched."""
    listed = {name for build in artifact.bundle for name in build.files}
    codes, builds = [], []
    for build in artifact.bundle:
        own = {None, *build.files}
        binaries = [each for each in package.binaries if _manifest_name(each.path, listed) in own]
        code = _alone(replace(package, binaries=binaries))
        evidence = evidence_of(code.binaries, code.requires)
        codes.append(code)
        builds.append(
            BuildAudit(
                build.level, build.features, code.requires, evidence, code.hazards, code.doubts
            )
        )

    lowest, *higher = codes
    every = {each.path: replace(each, optional=True) for code in higher for each in code.binaries}
    every |= {each.path: each for each in lowest.binaries}
    used = lowest.dispatched.union(*(code.requires | code.dispatched for code in higher))
    in_order = tuple(every[name] for name in sorted(every))
    # Below what the lowest build was promised, the loader refuses the import.
    requires = lowest.requires | builds[0].promised
    whole = replace(lowest, binaries=in_order, requires=requires, dispatched=used - requires)
    return whole, tuple(builds)


def _manifest_name(name: str, listed: set[str]) -> str | None:
    """The manifest names a file as the wheel does; once installed, it lies in site-packages."""
    return next(
        (each for each in (name, name.partition("site-packages/")[2]) if each in listed), None
    )
