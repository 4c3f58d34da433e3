"""The audit of one artifact: what it says of itself, beside what its code requires."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from isaforge.artifacts.model import Artifact
from isaforge.audit.analysis.package import audit_code
from isaforge.audit.results import BinaryAudit, CodeAudit, Evidence
from isaforge.isa.features import level_covering, level_of


@dataclass(frozen=True)
class Gap:
    """A member that holds native code, or may, and has no verdict."""

    file: str
    kind: Literal["damaged", "packed", "static", "unknown"]
    """`damaged`: it could not be read. `packed`: an archive inside the artifact. `static`: a
    static library, which runs only as part of what is linked with it. `unknown`: whatever
    else may hold code."""
    reason: str


@dataclass(frozen=True)
class Scan:
    """The verdicts on an artifact's members, before they are joined."""

    binaries: Mapping[str, BinaryAudit]
    gaps: Sequence[Gap]
    files: int


@dataclass(frozen=True)
class BuildAudit:
    """One level's build in a bundle."""

    level: int
    promised: frozenset[str]
    """What the loader makes sure of before it chooses this build."""
    requires: frozenset[str]
    evidence: tuple[Evidence, ...]

    @property
    def beyond_claim(self) -> frozenset[str]:
        return frozenset(filter(level_of, self.requires)) - self.promised


@dataclass(frozen=True)
class ArtifactAudit(Artifact):
    """What a wheel, conda package, binary or folder really requires."""

    requires: frozenset[str] = frozenset()
    """The features without which it crashes in ordinary use. Of a bundle, its lowest build's."""
    dispatched: frozenset[str] = frozenset()
    """The features that it uses only after checking the CPU."""
    binaries: tuple[BinaryAudit, ...] = ()
    gaps: tuple[Gap, ...] = ()
    builds: tuple[BuildAudit, ...] = ()
    files: int = 0
    """How many files were looked at, binaries or not."""

    @property
    def level(self) -> int | None:
        """The lowest level that covers `requires`; None if its code is for another architecture."""
        if self.binaries and all(binary.level is None for binary in self.binaries):
            return None
        return level_covering(self.requires)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """For what it requires, the strongest first."""
        return _evidence(self.binaries, self.requires)

    def evidence_for(self, features: frozenset[str]) -> tuple[Evidence, ...]:
        """For some of what it, or any build in its bundle, requires."""
        found = [*self.evidence, *(each for build in self.builds for each in build.evidence)]
        return tuple(dict.fromkeys(each for each in found if each.feature in features))

    @property
    def beyond_claim(self) -> frozenset[str]:
        """The required features that break its claim, or in a bundle any build's."""
        excess = self.claim.exceeded_by(self.requires)
        return excess.union(*(build.beyond_claim for build in self.builds))

    @property
    def damaged(self) -> tuple[Gap, ...]:
        return tuple(gap for gap in self.gaps if gap.kind == "damaged")

    @property
    def unanalysed(self) -> tuple[str, ...]:
        """A sentence for each piece of code that may run and could not be analysed."""
        gaps = [f"{gap.file}: {gap.reason}" for gap in self.gaps if gap.kind != "static"]
        parts = [
            f"{binary.path}: {reason}"
            for binary in self.binaries
            for reason in binary.unanalysed
            if binary.level is not None
        ]
        return (*gaps, *parts)


def code_digests(audit: ArtifactAudit) -> frozenset[str]:
    """The same for two artifacts whose binaries hold the same machine code."""
    return frozenset(filter(None, (binary.code_digest for binary in audit.binaries)))


def assemble(artifact: Artifact, scan: Scan) -> ArtifactAudit:
    binaries = dict(sorted(scan.binaries.items()))
    code, builds = _bundled(artifact, binaries) if artifact.bundle else (audit_code(binaries), ())
    return ArtifactAudit(
        **vars(artifact),
        requires=code.requires,
        dispatched=code.dispatched,
        binaries=code.binaries,
        gaps=tuple(sorted(scan.gaps, key=lambda gap: gap.file)),
        builds=builds,
        files=scan.files,
    )


def _bundled(
    artifact: Artifact, binaries: Mapping[str, BinaryAudit]
) -> tuple[CodeAudit, tuple[BuildAudit, ...]]:
    """Each build is judged alone. To the whole, what the higher ones add is dispatched."""
    listed = {name for build in artifact.bundle for name in build.files}
    in_manifest = {name: _manifest_name(name, listed) for name in binaries}
    codes, builds = [], []
    for build in artifact.bundle:
        own = {None, *build.files}
        code = audit_code({name: binaries[name] for name in binaries if in_manifest[name] in own})
        evidence = _evidence(code.binaries, code.requires)
        codes.append(code)
        builds.append(BuildAudit(build.level, build.features, code.requires, evidence))

    lowest, *higher = codes
    every = {each.path: replace(each, optional=True) for code in higher for each in code.binaries}
    every |= {each.path: each for each in lowest.binaries}
    used = lowest.dispatched.union(*(code.requires | code.dispatched for code in higher))
    in_order = tuple(every[name] for name in sorted(every))
    # Below what the lowest build was promised, the loader refuses the import.
    requires = lowest.requires | builds[0].promised
    return CodeAudit(requires, used - requires, in_order), tuple(builds)


def _manifest_name(name: str, listed: set[str]) -> str | None:
    """The manifest names a file as the wheel does; once installed, it lies in site-packages."""
    return next(
        (each for each in (name, name.partition("site-packages/")[2]) if each in listed), None
    )


def _evidence(binaries: Iterable[BinaryAudit], features: frozenset[str]) -> tuple[Evidence, ...]:
    def weakness(each: Evidence) -> tuple[bool, bool, int]:
        return each.certainty != "certain", not each.instruction, -(level_of(each.feature) or 0)

    # Among equals, the binary that needs the most is likely the package's main one.
    loaded = sorted(
        (each for each in binaries if not each.optional), key=lambda b: -len(b.requires)
    )
    found = (each for binary in loaded for each in binary.evidence if each.feature in features)
    return tuple(sorted(found, key=weakness))
