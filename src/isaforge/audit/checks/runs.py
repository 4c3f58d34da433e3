"""Whether an artifact runs on a CPU."""

from __future__ import annotations

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit, BuildAudit
from isaforge.audit.results import Doubt, Evidence, Runs, SmokeTest, Verdict
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display

OBSERVED = "observed"
"""The rule of the evidence that a crash in a smoke test gives."""


def runs_on(audit: ArtifactAudit, cpu: Cpu) -> Runs:
    """`unsure` where no crash was found, but some code was not analysed or left a doubt."""
    if audit.level is None:
        return "no" if is_foreign(audit) else "unsure"
    if lacking(audit, cpu) or _refusal(audit, cpu):
        return "no"
    was_judged = not audit.only_for or cpu.features in audit.only_for
    return "yes" if was_judged and not (audit.unanalysed or doubts_on(audit, cpu)) else "unsure"


def verdict_on(audit: ArtifactAudit, cpu: Cpu) -> Verdict:
    """What `runs_on` says, with the reason."""
    runs, missing = runs_on(audit, cpu), lacking(audit, cpu)
    if audit.level is None:
        return Verdict(runs, reason="none of its code is for x86-64")
    if_used = _if_used(audit, cpu)
    if not missing and (refusal := _refusal(audit, cpu)):
        return Verdict(runs, reason=f"on {refusal.target}, {refusal.message}", if_used=if_used)
    if not missing:
        reasons = [each.reason for each in doubts_on(audit, cpu)]
        reasons += [f"not analysed: {each}" for each in audit.unanalysed]
        return Verdict(runs, reason="; ".join(reasons), if_used=if_used)
    code, hazards = chosen_build(audit, cpu) or audit, _hazards_on(audit, cpu)
    required, seen = cpu.lacks(code.requires), [e for e in hazards if e.rule == OBSERVED]
    reason = f"it requires {display(missing)}"
    if not (required or seen):
        reason = f"its own check of that CPU picks code that uses {display(missing)}"
    evidence = [*seen, *(each for each in code.evidence if each.feature in required), *hazards]
    return Verdict(runs, missing, reason, tuple(dict.fromkeys(evidence)), if_used)


def lacking(audit: ArtifactAudit, cpu: Cpu) -> frozenset[str]:
    """What the artifact would use on this CPU, and the CPU does not have."""
    code = _code_for(audit, cpu)
    struck = (each.feature for each in _hazards_on(audit, cpu))
    return cpu.lacks(code.requires if code else ()).union(struck)


def doubts_on(audit: ArtifactAudit, cpu: Cpu) -> tuple[Doubt, ...]:
    code = _code_for(audit, cpu)
    return tuple(each for each in code.doubts if cpu.lacks(each.features)) if code else ()


def _refusal(audit: ArtifactAudit, cpu: Cpu) -> SmokeTest | None:
    refusals = (each for each in audit.smoke_tests if each.outcome == "refused")
    return next((each for each in refusals if each.cpu == cpu.features), None)


def _hazards_on(audit: ArtifactAudit, cpu: Cpu) -> list[Evidence]:
    """A crash that was seen belongs to the whole artifact, whichever build was loaded."""
    seen = [each for each in audit.hazards if each.evidence.rule == OBSERVED]
    code = _code_for(audit, cpu)
    hazards = dict.fromkeys([*seen, *(code.hazards if code else ())])
    return [each.evidence for each in hazards if each.strikes(cpu.features)]


def _code_for(audit: ArtifactAudit, cpu: Cpu) -> ArtifactAudit | BuildAudit | None:
    return chosen_build(audit, cpu) or (None if _waits_for_a_loader(audit) else audit)


def chosen_build(audit: ArtifactAudit, cpu: Cpu) -> BuildAudit | None:
    """The build that a bundle's loader picks on this CPU."""
    return next((build for build in reversed(audit.builds) if not cpu.lacks(build.promised)), None)


def is_foreign(audit: ArtifactAudit) -> bool:
    """Whether it is for another machine, and not a package that carries firmware or a sysroot."""
    if any(binary.architecture == "i386" for binary in audit.binaries):
        return False
    if audit.subdir:
        return audit.subdir != "noarch" and not audit.subdir.endswith("-64")
    wheel = WheelName.of(audit.path)
    return audit.kind == "binary" or bool(wheel and wheel.platform != "any")


def _waits_for_a_loader(audit: ArtifactAudit) -> bool:
    """Whether it is an installed part of a split bundle, loaded only where it can run."""
    return bool(audit.front_name and (audit.environment or audit.has_front))


def _if_used(audit: ArtifactAudit, cpu: Cpu) -> tuple[Evidence, ...]:
    return tuple(
        each
        for binary in audit.binaries
        for each in binary.evidence
        if each.feature in cpu.lacks(binary.side_needs | binary.if_used) and not audit.builds
    )
