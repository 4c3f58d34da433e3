"""The audit of one artifact: what it says of itself, beside what its code requires."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from isaforge.artifacts.model import Artifact, Unreadable
from isaforge.audit.results import (
    NO_SCRIPTS,
    BinaryAudit,
    Doubt,
    Evidence,
    Hazard,
    Scripts,
    SmokeTest,
)
from isaforge.audit.usage.names import is_in_sysroot, is_test_file
from isaforge.isa.features import level_covering, level_of
from isaforge.levels.names import pin_name


@dataclass(frozen=True)
class Gap:
    """A member that holds native code, or may, and has no verdict."""

    file: str
    kind: Literal["damaged", "packed", "static", "unknown"]
    """`damaged`: it could not be read. `packed`: an archive inside the artifact. `static`: a
    static library, which runs only as part of what is linked with it. `unknown`: whatever
    else may hold code."""
    reason: str

    @property
    def may_run(self) -> bool:
        """Whether ordinary use may come to it. What cannot be read is never let off."""
        is_unused = is_test_file(self.file) or is_in_sysroot(self.file)
        return self.kind == "damaged" or (self.kind != "static" and not is_unused)


@dataclass(frozen=True)
class Scan:
    """The verdicts on an artifact's members, before they are joined."""

    binaries: Mapping[str, BinaryAudit]
    gaps: Sequence[Gap]
    files: int
    scripts: Scripts = NO_SCRIPTS


@dataclass(frozen=True)
class BuildAudit:
    """One level's build in a bundle."""

    level: int
    promised: frozenset[str]
    """What the loader makes sure of before it chooses this build."""
    requires: frozenset[str]
    evidence: tuple[Evidence, ...]
    hazards: tuple[Hazard, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @property
    def beyond_claim(self) -> frozenset[str]:
        needs = self.requires | _at_risk(self.hazards, self.promised)
        return frozenset(filter(level_of, needs)) - self.promised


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
    hazards: tuple[Hazard, ...] = ()
    """Where it crashes on some CPUs that have all that it `requires`."""
    doubts: tuple[Doubt, ...] = ()
    scripts: Scripts = NO_SCRIPTS
    smoke_tests: tuple[SmokeTest, ...] = ()
    """Empty unless it was run."""
    only_for: tuple[frozenset[str], ...] = ()
    """The features of each CPU that it was judged for, unless it was judged for all."""
    has_front: bool = False
    """It is a part of a split bundle, judged beside the wheel whose loader chooses the part."""

    @property
    def level(self) -> int | None:
        """The lowest level that covers `requires`; None if its code is for another architecture."""
        if self.binaries and all(binary.level is None for binary in self.binaries):
            return None
        return level_covering(self.requires)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        """For what it requires, the strongest first."""
        return evidence_of(self.binaries, self.requires)

    def evidence_for(self, features: frozenset[str]) -> tuple[Evidence, ...]:
        """For some of what it, or any build in its bundle, requires or is at risk of."""
        parts: list[ArtifactAudit | BuildAudit] = [self, *self.builds]
        found = [each for part in parts for each in part.evidence]
        found += [hazard.evidence for part in parts for hazard in part.hazards]
        return tuple(dict.fromkeys(each for each in found if each.feature in features))

    @property
    def beyond_claim(self) -> frozenset[str]:
        """The features whose use breaks its claim, or in a bundle any build's."""
        excess = self.claim.exceeded_by(self.requires | _at_risk(self.hazards, self.claim.features))
        return excess.union(*(build.beyond_claim for build in self.builds))

    @property
    def open_doubts(self) -> tuple[Doubt, ...]:
        """The doubts that its claim does not put to rest."""
        return tuple(each for each in self.doubts if each.features - self.claim.features)

    @property
    def front_name(self) -> str | None:
        """Of a part of a split bundle, the package that holds its loader."""
        if not self.name or len(self.builds) != 1:
            return None
        front = self.name.removesuffix(pin_name("", self.builds[0].level))
        return None if front == self.name else front

    @property
    def damaged(self) -> tuple[Gap, ...]:
        return tuple(gap for gap in self.gaps if gap.kind == "damaged")

    @property
    def unreadable(self) -> tuple[Unreadable, ...]:
        """An error for each damaged member."""
        return tuple(
            Unreadable(self.path, f"{self.path}: {gap.file}: {gap.reason}", "get it again")
            for gap in self.damaged
        )

    @property
    def unanalysed(self) -> tuple[str, ...]:
        """A sentence for each piece of code that may run and could not be analysed."""
        gaps = [f"{gap.file}: {gap.reason}" for gap in self.gaps if gap.may_run]
        parts = [
            f"{binary.path}: {reason}"
            for binary in self.binaries
            for reason in binary.unanalysed
            if binary.level is not None and (not binary.optional or self.builds)
        ]
        return (*gaps, *parts)


def code_digests(audit: ArtifactAudit) -> frozenset[str]:
    """The same for two artifacts whose binaries hold the same machine code."""
    return frozenset(filter(None, (binary.code_digest for binary in audit.binaries)))


def _at_risk(hazards: Iterable[Hazard], promised: frozenset[str]) -> frozenset[str]:
    """The features of those hazards that some CPU with the `promised` features would meet."""
    met = (each for each in hazards if each.strikes(promised | each.having))
    return frozenset(each.evidence.feature for each in met)


def evidence_of(binaries: Iterable[BinaryAudit], features: frozenset[str]) -> tuple[Evidence, ...]:
    """Why the loaded ones among `binaries` need these features, the strongest first."""

    def weakness(each: Evidence) -> tuple[bool, bool, int]:
        return each.certainty != "certain", not each.instruction, -(level_of(each.feature) or 0)

    # Among equals, the binary that needs the most is likely the package's main one.
    loaded = sorted(
        (each for each in binaries if not each.optional), key=lambda b: -len(b.requires)
    )
    found = (e for b in loaded for e in b.evidence if e.feature in features - b.uncalled)
    return tuple(sorted(found, key=weakness))
