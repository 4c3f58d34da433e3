"""Choosing the wheel that suits a CPU best, with a reason for passing over each other one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from isaforge.artifacts.wheel import open_wheel
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import check_cpu
from isaforge.audit.checks.runs import chosen_build, lacking, runs_on
from isaforge.audit.checks.tags import TagTarget, tag_misfits
from isaforge.audit.paths import audit_artifact
from isaforge.base.download import download, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_covering
from isaforge.wheels.interpreter import Interpreter
from isaforge.wheels.offers import Offer, find_offers
from isaforge.wheels.ordering import Rank, UnsuitableError

_MOST_RELEASES_DOWNLOADED = 3
"""A project whose wheels all need AVX may have a hundred releases, of half a gigabyte each."""


@dataclass(frozen=True)
class Chosen:
    offer: Offer
    path: Path
    """Its verified copy on this machine."""
    requires: frozenset[str]
    """Of a bundle, what the build that this CPU would load requires."""
    unanalysed: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def level(self) -> int:
        return level_covering(self.requires)


@dataclass(frozen=True)
class PassedOver:
    offer: Offer
    reason: str
    unreadable: bool = False


@dataclass(frozen=True)
class Choice:
    requirement: Requirement
    source: str
    cpu: Cpu
    python: Interpreter
    chosen: Chosen | None
    passed_over: tuple[PassedOver, ...]
    gave_up: bool = False
    """Whether older releases were left untried, to spare their download."""


def choose_wheel(
    requirement: str, source: str, cpu: Cpu, python: Interpreter, progress: Progress = SILENT
) -> Choice:
    """The best wheel of the newest release that has one for this CPU and this Python.

    Labelled wheels come first, in PEP 825's order. Of the others, the best is the one whose code
    makes most use of the CPU. Whichever is chosen has been audited: a label can be wrong.
    """
    wanted = _parsed(requirement)
    offers = find_offers(source, wanted.name)
    allowed = set(wanted.specifier.filter(offer.version for offer in offers))
    chooser = _Chooser(cpu, python, progress)
    for offer in offers:
        if offer.version not in allowed:
            matches = wanted.specifier.contains(offer.version, prereleases=True)
            chooser.reject(offer, "it is a pre-release" if matches else f"it is not {wanted}")
        elif offer.file.yanked and not _is_pinned(wanted):
            chooser.reject(offer, "it was yanked")
    chosen = chooser.choose([offer for offer in offers if offer not in chooser.rejected])

    def nearness(each: PassedOver) -> tuple[bool, bool, Version, bool]:
        offer, fits = each.offer, python.rank(each.offer.name) is not None
        return each.unreadable, offer.version in allowed, offer.release, fits

    passed_over = (chooser.rejected[offer] for offer in offers if offer in chooser.rejected)
    nearest_first = tuple(sorted(passed_over, key=nearness, reverse=True))
    return Choice(wanted, source, cpu, python, chosen, nearest_first, chooser.gave_up)


@dataclass
class _Chooser:
    cpu: Cpu
    python: Interpreter
    progress: Progress
    rejected: dict[Offer, PassedOver] = field(default_factory=dict)
    gave_up: bool = False
    _downloaded: set[Version] = field(default_factory=set)

    def reject(self, offer: Offer, reason: str, *, unreadable: bool = False) -> None:
        self.rejected.setdefault(offer, PassedOver(offer, reason, unreadable))

    def choose(self, offers: Sequence[Offer]) -> Chosen | None:
        chosen = None
        for release in sorted({offer.release for offer in offers}, reverse=True):
            of_release = [offer for offer in offers if offer.release == release]
            if not chosen and len(self._downloaded) < _MOST_RELEASES_DOWNLOADED:
                chosen = self._best_of_release(of_release)
                continue
            self.gave_up = not chosen
            for offer in of_release:
                self.reject(offer, "it is of an older release")
        return chosen

    def _best_of_release(self, offers: Sequence[Offer]) -> Chosen | None:
        fitting = [offer for offer in offers if self._fits_python(offer)]
        fitting.sort(key=lambda offer: (offer.version, _build_number(offer)), reverse=True)
        fitting.sort(key=lambda offer: self.python.rank(offer.name) or 0)
        labelled = [offer for offer in fitting if offer.name.label]
        ranks = {offer: rank for offer in labelled if (rank := self._rank(offer))}
        in_order = sorted(ranks, key=lambda offer: (ranks[offer], offer.name.label))
        if chosen := next(filter(None, map(self._examined, in_order)), None):
            for offer in set(fitting) - {chosen.offer}:
                if offer.name.label == chosen.offer.name.label:
                    self.reject(offer, "another with its label has a better tag or build number")
                self.reject(offer, f"{chosen.offer.name.label} comes first in PEP 825's order")
            return chosen
        return self._best_unlabelled([offer for offer in fitting if not offer.name.label])

    def _best_unlabelled(self, offers: Sequence[Offer]) -> Chosen | None:
        running = [each for offer in offers if (each := self._examined(offer))]
        best = max(running, key=_merit, default=None)
        for other in running:
            if best and other is not best:
                self.reject(other.offer, _shortcoming(other, best))
        return best

    def _fits_python(self, offer: Offer) -> bool:
        if self.python.rank(offer.name) is None:
            target = TagTarget(python=".".join(self.python.version.split(".")[:2]))
            reasons = tag_misfits(offer.name, target) or [f"its tags do not fit {self.python.path}"]
            self.reject(offer, reasons[0])
        elif not _admits(offer.file.requires_python, self.python):
            self.reject(offer, f"it requires Python {offer.file.requires_python}")
        return offer not in self.rejected

    def _rank(self, offer: Offer) -> Rank | None:
        try:
            return offer.variants().rank(offer.name.label or "", self.cpu)
        except UnsuitableError as objection:
            self.reject(offer, str(objection))
        except IsaforgeError as error:
            self.reject(offer, error.message, unreadable=True)
        return None

    def _examined(self, offer: Offer) -> Chosen | None:
        """Fetch and audit a wheel. One that does not match its hash stops the whole choice."""
        if not local_path(offer.file.url):
            self._downloaded.add(offer.release)
        path = _verified_copy(offer, self.progress)
        try:
            with open_wheel(path, verify=True) as wheel:
                requires_python = wheel.metadata.get("Requires-Python")
            audit = audit_artifact(path, progress=self.progress)
        except IsaforgeError as error:
            self.reject(offer, error.message.replace(str(path), "it", 1), unreadable=True)
            return None
        if audit.damaged:
            self.reject(offer, f"its {audit.damaged[0].file} is damaged", unreadable=True)
        elif not _admits(requires_python, self.python):
            self.reject(offer, f"it requires Python {requires_python}")
        elif missing := lacking(audit, self.cpu):
            self.reject(offer, f"its code requires {display(missing)}, which the CPU lacks")
        elif runs_on(audit, self.cpu) == "no":
            self.reject(offer, "its code is not for x86-64")
        else:
            warnings = tuple(finding.message for finding in check_cpu(audit, self.cpu))
            return Chosen(offer, path, _requires(audit, self.cpu), audit.unanalysed, warnings)
        return None


def _parsed(text: str) -> Requirement:
    remedy = "give a project's name, with a version if you like: numpy, or 'numpy<2'"
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise IsaforgeError(f"{text!r} is not a requirement", remedy) from None
    if requirement.url or requirement.marker or text.endswith(".whl"):
        raise IsaforgeError(f"{text!r} is more than a name and a version", remedy)
    return requirement


def _is_pinned(requirement: Requirement) -> bool:
    """Whether it names one version, which PEP 592 lets be a yanked one."""
    return any(
        each.operator == "===" or (each.operator == "==" and not each.version.endswith(".*"))
        for each in requirement.specifier
    )


def _admits(requires_python: str | None, python: Interpreter) -> bool:
    try:
        return SpecifierSet(str(requires_python or "")).contains(python.version, prereleases=True)
    except InvalidSpecifier:
        return True  # As pip does.


def _build_number(offer: Offer) -> tuple[int, str]:
    build = offer.name.build or ""
    suffix = build.lstrip("0123456789")
    return int(build.removesuffix(suffix) or -1), suffix


def _verified_copy(offer: Offer, progress: Progress) -> Path:
    try:
        return download(offer.file, progress=progress)
    except IsaforgeError as error:
        if not local_path(offer.file.url):
            raise
        remedy = "if you changed the folder yourself, run `isaforge wheel index` on it again"
        raise IsaforgeError(error.message, remedy) from error


def _requires(audit: ArtifactAudit, cpu: Cpu) -> frozenset[str]:
    build = chosen_build(audit, cpu)
    # The front wheel of a split bundle holds none of a build's code, only what is checked for it.
    return (build.requires or build.promised) if build else audit.requires


def _merit(wheel: Chosen) -> tuple[bool, int, int]:
    return not wheel.unanalysed, wheel.level, len(wheel.requires)


def _shortcoming(wheel: Chosen, best: Chosen) -> str:
    if wheel.unanalysed and not best.unanalysed:
        return "some of its code could not be analysed"
    if _merit(wheel) == _merit(best):
        return "it runs too, and makes no more use of the CPU"
    return f"it runs too, but does not use {display(best.requires - wheel.requires)}"
