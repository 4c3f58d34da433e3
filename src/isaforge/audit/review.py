"""A whole audit: every artifact at some paths, and every check that applies to them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from isaforge.artifacts.environments import is_environment
from isaforge.artifacts.model import OpenedLock, Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import check_claim, check_cpu, check_host
from isaforge.audit.checks.gpu import check_gpu
from isaforge.audit.checks.regression import check_against
from isaforge.audit.checks.tags import TagTarget, check_tags
from isaforge.audit.checks.variants import check_variants
from isaforge.audit.findings import Finding
from isaforge.audit.paths import Paths, audit_paths, path_list
from isaforge.audit.usage.assembly import together
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu, host_is_x86_64

_Audited = tuple[list[ArtifactAudit], list[Unreadable], dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class Target(TagTarget):
    """What artifacts are held against. With no `cpu`, each is held against its own claim."""

    cpu: Cpu | None = None
    gpu: int | None = None
    """A compute capability, as 86 for 8.6."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gpu is not None and not (isinstance(self.gpu, int) and self.gpu >= 20):
            raise IsaforgeError(f"{self.gpu!r} is not a compute capability", "give 86 for 8.6")


@dataclass(frozen=True)
class Review:
    target: Target
    host: Cpu | None
    """This machine's CPU, where the target names none and the machine is an x86-64."""
    artifacts: tuple[ArtifactAudit, ...]
    findings: tuple[Finding, ...]
    unreadable: tuple[Unreadable, ...]
    """The inputs, and the binaries inside them, that could not be read."""
    locked_by: Mapping[str, str] = field(default_factory=dict)
    """By the path of a downloaded package, the lock file that named it."""

    @property
    def ok(self) -> bool:
        """Whether everything was read, and no finding is more than a warning."""
        return not self.unreadable and all(finding.warning for finding in self.findings)


def review(
    paths: Paths,
    target: Target = Target(),
    *,
    against: Paths = (),
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress = SILENT,
    locks: Sequence[OpenedLock] = (),
    brief: bool = False,
) -> Review:
    """Audit `paths`, and judge what is there. `against` holds the release before.

    Nothing is downloaded, so a lock file at those paths is unreadable unless it is among `locks`.
    With `brief`, environments and locks are judged for the target's CPU alone, which is quicker.
    """
    given, earlier = list(dict.fromkeys(path_list(paths))), path_list(against)
    # `dist/*` names a release's variants.json along with its wheels.
    indexes = [path for path in given if path.name.endswith("-variants.json") and path.is_file()]
    inputs = [path for path in given if path not in indexes] or given

    is_large = bool(locks) or any(map(is_environment, inputs))
    only_for = [target.cpu] if brief and target.cpu and is_large and not earlier else None

    def audit(places: Sequence[Path]) -> _Audited:
        return _audit(
            places,
            locks,
            partial(audit_paths, cache=cache, jobs=jobs, progress=progress, only_for=only_for),
        )

    audits, unreadable, locked_by = audit(inputs)
    audits = _in_company(audits, locked_by, loose_too=target.cpu is not None)
    findings = []
    for result in dict.fromkeys(check_variants(audits, indexes)):
        if isinstance(result, Unreadable):
            unreadable.append(result)
        else:
            findings.append(result)
    if earlier:
        before, lost, _ = audit(earlier)
        unreadable += lost
        findings += check_against(audits, before)
    host = host_cpu() if not target.cpu and host_is_x86_64() else None
    return revised(Review(target, host, (), tuple(findings), tuple(unreadable), locked_by), audits)


def revised(review: Review, audits: Sequence[ArtifactAudit]) -> Review:
    """A review of `audits`, which keeps what `review` found by comparing its artifacts."""
    outdated = set(_findings(review))
    review = replace(review, artifacts=tuple(audits))
    kept = (each for each in review.findings if each not in outdated)
    return replace(review, findings=tuple(dict.fromkeys([*_findings(review), *kept])))


def _findings(review: Review) -> Iterator[Finding]:
    target = review.target
    for_x86 = {audit.name for audit in review.artifacts if audit.level is not None}
    for audit in review.artifacts:
        lock = review.locked_by.get(audit.path)
        if review.host:
            yield from check_host(audit, review.host, lock)
        # An installer passes over a release's wheels for other architectures.
        is_passed_over = audit.level is None and audit.kind == "wheel" and audit.name in for_x86
        if target.cpu and not is_passed_over:
            yield from check_cpu(audit, target.cpu, lock)
        else:
            yield from check_claim(audit)
        if target.gpu:
            yield from check_gpu(audit, target.gpu)
        yield from check_tags(audit, target)


def _audit(
    paths: Sequence[Path],
    locks: Sequence[OpenedLock],
    audit: Callable[[Sequence[Path]], Iterable[ArtifactAudit | Unreadable]],
) -> _Audited:
    """The artifacts at `paths`, and after them those of the lock files that are there."""
    opened = {str(lock.path): lock for lock in locks}
    met = [str(path) for path in paths if str(path) in opened]
    results = list(audit([path for path in paths if str(path) not in opened]))
    met += [each.path for each in results if each.path in opened]
    results = [each for each in results if each.path not in opened]

    locked_by = {str(package): lock for lock in met for package in opened[lock].packages}
    results += [each for lock in dict.fromkeys(met) for each in opened[lock].unread]
    results += audit(list(map(Path, locked_by))) if locked_by else ()
    audits = [each for each in results if isinstance(each, ArtifactAudit)]
    unreadable = [each for each in results if isinstance(each, Unreadable)]
    return audits, unreadable + [gap for each in audits for gap in each.unreadable], locked_by


def _in_company(
    audits: Sequence[ArtifactAudit], locked_by: Mapping[str, str], *, loose_too: bool
) -> list[ArtifactAudit]:
    """Judge together the packages of one lock, unless two of them could not both be installed."""
    groups: dict[str | None, list[ArtifactAudit]] = defaultdict(list)
    for audit in audits:
        if audit.name and not audit.environment and (loose_too or audit.path in locked_by):
            groups[locked_by.get(audit.path)].append(audit)
    judged = {
        audit.path: audit
        for group in groups.values()
        if len({each.name for each in group}) == len(group)
        for audit in together(group)
    }
    return [judged.get(audit.path, audit) for audit in audits]
