"""Whether each of a set of packages runs on given CPUs, when they are installed together.

Solvers ask this again and again, so a repeat reads one cache entry and imports no analysis.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isaforge.artifacts.model import Unreadable
from isaforge.audit.results import Runs, Verdict
from isaforge.audit.scan import cache
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.cpu import Cpu

if TYPE_CHECKING:
    from isaforge.audit.artifact import ArtifactAudit

__all__ = ["Package", "PackageVerdict", "Verdict", "is_known", "judge"]


@dataclass(frozen=True)
class Package:
    """A wheel or a conda package. The path may be left out of one that `is_known`."""

    path: Path | None = None
    """Its archive, or the folder into which conda has unpacked it."""
    sha256: str | None = None
    """Of its archive. It is trusted, so the caller must have checked the download against it."""


@dataclass(frozen=True)
class PackageVerdict:
    name: str | None
    version: str | None
    build: str | None
    verdicts: tuple[Verdict, ...]
    """One for each CPU."""
    error: Unreadable | None = None
    """Why it could not be read in full. It is then `yes` on no CPU."""

    @property
    def runs(self) -> Runs:
        """The worst of its verdicts."""
        answers = {verdict.runs for verdict in self.verdicts}
        return "no" if "no" in answers else "unsure" if "unsure" in answers else "yes"


def is_known(sha256: str, cpus: Sequence[Cpu]) -> bool:
    """Whether the package with this digest can be judged for `cpus` without its file."""
    return any(map(cache.holds, cache.keys_for(sha256, cpus)))


def judge(
    packages: Sequence[Package | Path], cpus: Sequence[Cpu], *, progress: Progress = SILENT
) -> tuple[PackageVerdict, ...]:
    """A verdict for each package, in order. A crash is laid on the package that holds the code."""
    given = [Package(each) if isinstance(each, Path) else each for each in packages]
    identities = [each.sha256 or (each.path and cache.stamp_of(each.path)) for each in given]
    key = cache.cache_key("verdicts", [*identities, *(sorted(cpu.features) for cpu in cpus)])
    if all(identities) and (stored := cache.load(key, tuple[PackageVerdict, ...])):
        return stored

    from isaforge.audit.paths import audit_together

    audits = audit_together([(each.path, each.sha256) for each in given], cpus, progress)
    results = tuple(_judged(audit, cpus) for audit in audits)
    if all(identities) and not any(result.error for result in results):
        cache.store(key, results)
    return results


def _judged(audit: ArtifactAudit | Unreadable, cpus: Sequence[Cpu]) -> PackageVerdict:
    from isaforge.audit.checks.runs import verdict_on

    if isinstance(audit, Unreadable):
        unsure = Verdict("unsure", reason=audit.message)
        return PackageVerdict(None, None, None, (unsure,) * len(cpus), audit)
    verdicts = tuple(verdict_on(audit, cpu) for cpu in cpus)
    error = next(iter(audit.unreadable), None)
    return PackageVerdict(audit.name, audit.version, audit.build, verdicts, error)
