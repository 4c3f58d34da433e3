"""Holding an artifact against its claim, or against a CPU."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator
from typing import Literal

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit, BuildAudit
from isaforge.audit.findings import Finding
from isaforge.audit.results import Evidence
from isaforge.audit.wording import claim_phrase, cpu_phrase, likely_flag, need_phrase
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_covering, level_of
from isaforge.levels.flags import gcc_flag
from isaforge.levels.names import pin_name

Runs = Literal["yes", "no", "unsure"]


def runs_on(audit: ArtifactAudit, cpu: Cpu) -> Runs:
    """`unsure` where the CPU lacks nothing that was found, but some code was not analysed."""
    if audit.level is None:
        return "no" if _is_foreign(audit) else "unsure"
    if lacking(audit, cpu):
        return "no"
    return "unsure" if audit.unanalysed else "yes"


def lacking(audit: ArtifactAudit, cpu: Cpu) -> frozenset[str]:
    """What the artifact requires and the CPU does not have."""
    if build := chosen_build(audit, cpu):
        return cpu.lacks(build.requires)
    return frozenset() if _waits_for_a_loader(audit) else cpu.lacks(audit.requires)


def chosen_build(audit: ArtifactAudit, cpu: Cpu) -> BuildAudit | None:
    """The build that a bundle's loader picks on this CPU."""
    return next((build for build in reversed(audit.builds) if not cpu.lacks(build.promised)), None)


def check_cpu(audit: ArtifactAudit, cpu: Cpu) -> Iterator[Finding]:
    if missing := lacking(audit, cpu):
        yield Finding(
            audit.path,
            "cpu",
            f"{audit.title} will not run on {cpu_phrase(cpu)}: it requires {display(missing)}.",
            _way_out(audit, cpu),
            audit.evidence_for(missing),
        )
    yield from check_side_needs(audit, cpu.lacks)
    yield from _doubts(audit, must_run=True)


def check_host(audit: ArtifactAudit, host: Cpu) -> Iterator[Finding]:
    """A build machine may well be older than what it builds for, so this only warns."""
    if missing := lacking(audit, host):
        message = f"{audit.title} will not run on this CPU, which lacks {display(missing)}."
        yield Finding(audit.path, "cpu", message, _way_out(audit, host), warning=True)


def check_claim(audit: ArtifactAudit) -> Iterator[Finding]:
    for build in audit.builds:
        if excess := build.beyond_claim:
            yield Finding(
                audit.path,
                "claim",
                f"The v{build.level} build in {audit.title} requires {display(excess)},"
                " which its loader does not check for.",
                "bundle the wheels again with `isaforge wheel bundle`",
                tuple(each for each in build.evidence if each.feature in excess),
            )
    if not audit.builds and (excess := audit.beyond_claim):
        yield Finding(
            audit.path,
            "claim",
            f"{audit.title} requires {need_phrase(excess)}, but {claim_phrase(audit.claim)}.",
            _mend_claim(audit),
            audit.evidence_for(excess),
        )
    if extra := {each for each in audit.requires - audit.claim.features if not level_of(each)}:
        message = f"{audit.title} requires {display(extra)}, which no level promises."
        evidence = audit.evidence_for(frozenset(extra))
        yield Finding(audit.path, "no-level", message, evidence=evidence, warning=True)
    yield from check_side_needs(audit, audit.claim.exceeded_by)
    yield from _doubts(audit, must_run=False)


def check_side_needs(
    audit: ArtifactAudit, unmet: Callable[[frozenset[str]], frozenset[str]]
) -> Iterator[Finding]:
    """Warnings of what only some uses need. `unmet` picks the features that are not promised."""
    half_precision: list[Evidence] = []
    for binary in audit.binaries:
        missing = unmet(binary.side_needs - audit.requires)
        evidence = tuple(each for each in binary.evidence if each.feature in missing)
        if not binary.side:
            half_precision += evidence
        elif missing:
            message = f"{binary.path} requires {display(missing)}, if it is used."
            yield Finding(audit.path, "side-module", message, evidence=evidence, warning=True)
    if half_precision:
        message = (
            f"{audit.title} uses F16C with no CPU check:"
            " half-precision work would crash on a CPU without it."
        )
        yield Finding(
            audit.path, "half-precision", message, None, tuple(half_precision), warning=True
        )


def _doubts(audit: ArtifactAudit, *, must_run: bool) -> Iterator[Finding]:
    if audit.level is None:
        architectures = ", ".join(sorted({binary.architecture for binary in audit.binaries}))
        message = f"{audit.title} holds code for {architectures}, and none for x86-64."
        fails = must_run and _is_foreign(audit)
        yield Finding(audit.path, "architecture", message, warning=not fails)
    for sentence in audit.unanalysed:
        yield Finding(audit.path, "unanalysed", f"Not analysed: {sentence}", warning=True)


def _is_foreign(audit: ArtifactAudit) -> bool:
    """Whether it is for another machine, and not a package that carries firmware or a sysroot."""
    if any(binary.architecture == "i386" for binary in audit.binaries):
        return False
    if audit.subdir:
        return audit.subdir != "noarch" and not audit.subdir.endswith("-64")
    wheel = WheelName.of(audit.path)
    return audit.kind == "binary" or bool(wheel and wheel.platform != "any")


def _waits_for_a_loader(audit: ArtifactAudit) -> bool:
    """Whether it is an installed part of a split bundle, loaded only where it can run."""
    if not audit.environment or len(audit.builds) != 1:
        return False
    return (audit.name or "").endswith(pin_name("", audit.builds[0].level))


def _way_out(audit: ArtifactAudit, cpu: Cpu) -> str:
    if not audit.name:
        return f"rebuild it with {gcc_flag(cpu.level)}, or get a build for that level"
    if audit.kind == "conda" and audit.claim.features - cpu.features:
        return f"install it again for that CPU, with CONDA_OVERRIDE_ARCHSPEC={cpu.archspec} set"
    if audit.kind == "wheel" and audit.claim.source == "label" and cpu.lacks(audit.claim.features):
        if cpu.level == 1:
            return "install the release's plain wheel"
        return (
            f"install the release's build for v{cpu.level} or below, which may be its plain wheel"
        )
    selector = f"isaforge selector {shlex.quote(audit.name)} -c conda-forge -o channel"
    if audit.kind == "conda":
        return selector
    return (
        f"try an earlier release, build it from source with {gcc_flag(cpu.level)}, or, if"
        f" conda-forge has it, find a build that runs: {selector}"
    )


def _mend_claim(audit: ArtifactAudit) -> str | None:
    if audit.environment:
        return None
    rebuild = (
        f"if it is yours, rebuild it without {likely_flag(audit.requires, audit.beyond_claim)}"
    )
    level = level_covering(audit.requires)
    if audit.kind == "wheel":
        return f"{rebuild}, or declare the need: isaforge wheel tag WHEEL --level {level}"
    if audit.kind == "conda":
        return f"{rebuild}, or gate it in its channel: isaforge channel patch CHANNEL -o DIR"
    return rebuild
