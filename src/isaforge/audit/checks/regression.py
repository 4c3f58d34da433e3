"""Whether a release needs more than the one before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from isaforge.artifacts.claims import with_prerequisites
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.gpu import capability_name, cuda_of, runs_on_gpu
from isaforge.audit.checks.runs import lacking
from isaforge.audit.findings import Finding
from isaforge.audit.wording import likely_flag
from isaforge.base.errors import IsaforgeError
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display
from isaforge.isa.names import generations


def check_against(new: Sequence[ArtifactAudit], old: Sequence[ArtifactAudit]) -> Iterator[Finding]:
    """Packages are paired by name, and one lone artifact with another whatever their names."""
    if len(new) == len(old) == 1:
        yield from _compare(new[0], old)
        return
    new_by_name, old_by_name = _by_name(new), _by_name(old)
    if new and old and not new_by_name.keys() & old_by_name.keys():
        raise IsaforgeError(
            "--against names no earlier release of anything that was audited",
            "give it the same packages, as they were",
        )
    for name, builds in new_by_name.items():
        # A build for a higher level takes nothing from anyone while a lower one stands beside it.
        for audit in _lowest(builds):
            if before := old_by_name.get(name):
                yield from _compare(audit, _lowest(_most_alike(audit, before)))
            elif old and audit.requires:
                message = f"{audit.title} has no earlier release to be compared with."
                yield Finding(audit.path, "regression", message, warning=True)


def _compare(audit: ArtifactAudit, before: Sequence[ArtifactAudit]) -> Iterator[Finding]:
    for earlier in before:
        if added := audit.requires - with_prerequisites(earlier.requires | earlier.claim.features):
            yield Finding(
                audit.path,
                "regression",
                f"{audit.title} needs more than {earlier.title}: it now requires {display(added)}.",
                f"look for a new {likely_flag(audit.requires, added)} in its build or toolchain",
                audit.evidence_for(added),
            )
            break
        if lost := _newly_struck(audit, earlier):
            names = ", ".join(cpu.name for cpu in lost)
            message = f"{audit.title} crashes on {names}, where {earlier.title} ran."
            evidence = audit.evidence_for(lacking(audit, lost[0]))
            yield Finding(audit.path, "regression", message, "mend its CPU check", evidence)
            break
    if dropped := _dropped_gpus(audit, before):
        cards = ", ".join(map(capability_name, dropped))
        message = f"{audit.title} no longer runs on GPUs of compute capability {cards}."
        yield Finding(audit.path, "regression", message, "put those targets back in its build")


def _newly_struck(audit: ArtifactAudit, earlier: ArtifactAudit) -> list[Cpu]:
    """The CPUs that a new hazard strikes, among those for which the earlier release was meant."""
    served = (cpu for cpu in generations() if not cpu.lacks(earlier.claim.features))
    struck = (cpu for cpu in served if any(each.strikes(cpu.features) for each in audit.hazards))
    return [cpu for cpu in struck if not lacking(earlier, cpu)]


def _dropped_gpus(audit: ArtifactAudit, before: Sequence[ArtifactAudit]) -> list[int]:
    code = cuda_of(audit).values()
    served = {
        cc for each in before for cuda in cuda_of(each).values() for cc in cuda.sass + cuda.ptx
    }
    return sorted(cc for cc in served if code and not any(runs_on_gpu(cuda, cc) for cuda in code))


def _by_name(audits: Sequence[ArtifactAudit]) -> dict[str, list[ArtifactAudit]]:
    groups: dict[str, list[ArtifactAudit]] = {}
    for audit in audits:
        file_name = Path(audit.path).name if audit.kind == "binary" else ""
        groups.setdefault(canonicalize_name(audit.name or file_name), []).append(audit)
    return groups


def _lowest(builds: Sequence[ArtifactAudit]) -> list[ArtifactAudit]:
    claims = {build.claim.features for build in builds}
    return [build for build in builds if not any(claim < build.claim.features for claim in claims)]


def _most_alike(audit: ArtifactAudit, before: Sequence[ArtifactAudit]) -> list[ArtifactAudit]:
    """The earlier builds for the same system and Python, as far as there are any."""

    def likeness(earlier: ArtifactAudit) -> tuple[bool, bool, bool]:
        ours, theirs = WheelName.of(audit.path), WheelName.of(earlier.path)
        same_system = bool(ours and theirs and ours.system == theirs.system)
        same_python = bool(ours and theirs and ours.python == theirs.python)
        return earlier.kind == audit.kind, same_system, same_python

    best = max(map(likeness, before))
    return [earlier for earlier in before if likeness(earlier) == best]
