"""The level check: an artifact that needs more than its level is not published at that level."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.claims import level_claim
from isaforge.artifacts.sources import PACKAGE_SUFFIXES
from isaforge.audit.artifact import ArtifactAudit, Scan
from isaforge.audit.checks.accepted import Accepted
from isaforge.audit.paths import PathLike, scan_artifact
from isaforge.audit.results import Evidence
from isaforge.audit.usage.assembly import assemble
from isaforge.audit.wording import evidence_sentence, likely_flag
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.features import LEVELS, display, level_name, level_of

__all__ = ["Accepted", "LevelCheck", "LevelError", "check_level"]


class LevelError(IsaforgeError):
    """An artifact needs more than its level: a finding, not a failure to do the job."""


@dataclass(frozen=True)
class LevelCheck:
    audit: ArtifactAudit
    """With the level as its claim, and without the accepted code."""
    level: int
    stale: tuple[Accepted, ...] = ()
    """The exceptions that let nothing through in this artifact."""

    @property
    def excess(self) -> frozenset[str]:
        """What it requires beyond its level."""
        return self.audit.beyond_claim

    @property
    def passed(self) -> bool:
        return not self.excess

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.audit.evidence_for(self.excess)

    @property
    def likely_flag(self) -> str | None:
        """The compiler flag that would explain the excess."""
        return likely_flag(self.audit.requires | self.excess, self.excess) if self.excess else None

    @property
    def message(self) -> str:
        name, level = Path(self.audit.path).name, level_name(self.level)
        if self.passed:
            return f"{name} needs no more than {level}"
        lines = [f"{name} needs more than {level}: it requires {display(self.excess)}."]
        lines += map(evidence_sentence, self.evidence[:1])
        return "\n  ".join([*lines, f"The likely cause is {self.likely_flag}."])

    @property
    def remedy(self) -> str | None:
        if self.passed:
            return None
        return (
            "take that flag out of the build, or publish it at a higher level; if the code only"
            " runs after a CPU check, accept its file or symbol in the spec, with the reason"
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        """What the check lets through without being able to vouch for it."""
        name = Path(self.audit.path).name
        cautions = [f"{name}: not analysed: {each}" for each in self.audit.unanalysed]
        cautions += [f"{name}: {each.reason}" for each in self.audit.open_doubts]
        if extra := [feature for feature in self.audit.requires if not level_of(feature)]:
            cautions.append(f"{name} requires {display(extra)}, which no level promises")
        return tuple(cautions)

    @property
    def warnings(self) -> tuple[str, ...]:
        name = Path(self.audit.path).name
        return self.cautions + tuple(
            f"the exception for {each} is stale: nothing that it names in {name} needs more than"
            f" {level_name(self.level)}"
            for each in self.stale
        )

    def require(self) -> None:
        if not self.passed:
            raise LevelError(self.message, self.remedy)


def check_level(
    path: PathLike,
    level: int,
    accepted: Sequence[Accepted] = (),
    *,
    progress: Progress = SILENT,
) -> LevelCheck:
    """Hold an artifact to `level`. Raises if it, or a binary that is not accepted, is damaged."""
    if level not in LEVELS:
        raise IsaforgeError(f"{level!r} is not a level", "give 1, 2, 3 or 4")
    # Packages inside an artifact only draw a warning, so a folder of them would always pass.
    if any(file.name.endswith(PACKAGE_SUFFIXES) for file in Path(path).glob("*")):
        raise IsaforgeError(f"{path} is a folder of packages", "check each by itself")
    artifact, scan = scan_artifact(Path(path), accepted, cache=True, jobs=None, progress=progress)
    artifact = replace(artifact, claim=level_claim(level, conda=artifact.kind == "conda"))

    def is_accepted(name: str) -> bool:
        return any(each.covers(name) for each in accepted if not each.symbol)

    audit = assemble(
        artifact,
        Scan(
            {name: binary for name, binary in scan.binaries.items() if not is_accepted(name)},
            [gap for gap in scan.gaps if not is_accepted(gap.file)],
            scan.files,
            scan.scripts,
        ),
    )
    if audit.damaged:
        gap = audit.damaged[0]
        raise IsaforgeError(f"{path}: {gap.file}: {gap.reason}", "build it again")
    audit = _with_side_needs(audit)
    return LevelCheck(audit, level, tuple(_stale(accepted, scan, audit)))


def _with_side_needs(audit: ArtifactAudit) -> ArtifactAudit:
    """Code that few users run is no reason to shun a package, but it breaks a promise."""
    needs = (binary.side_needs for binary in audit.binaries)
    binaries = (
        replace(each, optional=each.optional and not each.side, uncalled=frozenset())
        for each in audit.binaries
    )
    return replace(audit, requires=audit.requires.union(*needs), binaries=tuple(binaries))


def _stale(accepted: Sequence[Accepted], scan: Scan, audit: ArtifactAudit) -> Iterator[Accepted]:
    for each in accepted:
        binaries = [binary for name, binary in scan.binaries.items() if each.covers(name)]
        if each.symbol:
            used = any(each.symbol in binary.accepted for binary in binaries)
        else:
            used = any(each.covers(gap.file) for gap in scan.gaps) or any(
                binary.requires - audit.claim.features for binary in binaries
            )
        if not used:
            yield each
