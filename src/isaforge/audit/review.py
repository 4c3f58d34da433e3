"""A whole audit: every artifact at some paths, and every check that applies to them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import check_claim, check_cpu, check_host
from isaforge.audit.checks.gpu import check_gpu
from isaforge.audit.checks.regression import check_against
from isaforge.audit.checks.tags import TagTarget, check_tags
from isaforge.audit.checks.variants import check_variants
from isaforge.audit.findings import Finding
from isaforge.audit.paths import Paths, audit_paths, path_list
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu, host_is_x86_64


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
) -> Review:
    """Audit `paths`, and judge what is there. `against` holds the release before."""
    given, earlier = list(dict.fromkeys(path_list(paths))), path_list(against)
    # `dist/*` names a release's variants.json along with its wheels.
    indexes = [path for path in given if path.name.endswith("-variants.json") and path.is_file()]
    inputs = [path for path in given if path not in indexes] or given

    audits, unreadable = _sorted_out(audit_paths(inputs, cache=cache, jobs=jobs, progress=progress))
    host = host_cpu() if not target.cpu and host_is_x86_64() else None
    findings = [finding for audit in audits for finding in _check(audit, target, host)]
    for result in dict.fromkeys(check_variants(audits, indexes)):
        if isinstance(result, Unreadable):
            unreadable.append(result)
        else:
            findings.append(result)
    if earlier:
        before, lost = _sorted_out(audit_paths(earlier, cache=cache, jobs=jobs, progress=progress))
        unreadable += lost
        findings += check_against(audits, before)
    return Review(target, host, tuple(audits), tuple(dict.fromkeys(findings)), tuple(unreadable))


def _check(audit: ArtifactAudit, target: Target, host: Cpu | None) -> Iterator[Finding]:
    if host:
        yield from check_host(audit, host)
    yield from check_cpu(audit, target.cpu) if target.cpu else check_claim(audit)
    if target.gpu:
        yield from check_gpu(audit, target.gpu)
    yield from check_tags(audit, target)


def _sorted_out(
    results: Iterable[ArtifactAudit | Unreadable],
) -> tuple[Sequence[ArtifactAudit], list[Unreadable]]:
    audits, unreadable = [], []
    for result in results:
        if isinstance(result, Unreadable):
            unreadable.append(result)
            continue
        audits.append(result)
        unreadable += result.unreadable
    return audits, unreadable
