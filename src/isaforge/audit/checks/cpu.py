"""Holding what an artifact needs against its claim, or against a CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from isaforge.artifacts.lock_names import manifest_of
from isaforge.audit.advice import command_line, cpu_options, fit_command
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import (
    doubts_on,
    is_foreign,
    lacking,
    verdict_on,
)
from isaforge.audit.findings import Finding
from isaforge.audit.results import BinaryAudit, Doubt, Evidence
from isaforge.audit.wording import (
    claim_phrase,
    cpu_phrase,
    hazard_phrase,
    leading,
    likely_flag,
    need_phrase,
)
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_covering, level_of
from isaforge.isa.names import generations, level_cpu
from isaforge.levels.flags import gcc_flag

Unmet = Callable[[frozenset[str]], frozenset[str]]
"""Picks the features that a CPU lacks, or that a claim does not promise."""


def check_cpu(audit: ArtifactAudit, cpu: Cpu, lock: str | None = None) -> Iterator[Finding]:
    """`lock` is the lock file that named the artifact, if one did."""
    verdict = verdict_on(audit, cpu)
    if verdict.runs == "no" and audit.level is not None:
        message = f"{audit.title} will not run on {cpu_phrase(cpu)}: {verdict.reason}."
        yield Finding(audit.path, "cpu", message, _way_out(audit, cpu, lock), verdict.evidence)
    else:
        yield from (_doubted(audit, each, cpu, lock) for each in doubts_on(audit, cpu))
    yield from _unread(audit, must_run=True)
    yield from _unsettled(audit, crashes=verdict.runs == "no")

    def unmet(features: frozenset[str]) -> frozenset[str]:
        return cpu.lacks(features) - verdict.lacks

    yield from check_side_needs(audit, unmet)
    yield from _unused(audit, unmet)


def check_host(audit: ArtifactAudit, host: Cpu, lock: str | None = None) -> Iterator[Finding]:
    """A build machine may well be older than what it builds for, so this only warns."""
    if missing := lacking(audit, host):
        message = f"{audit.title} will not run on this CPU, which lacks {display(missing)}."
        yield Finding(audit.path, "cpu", message, _way_out(audit, host, lock), warning=True)


def check_claim(audit: ArtifactAudit) -> Iterator[Finding]:
    for build in audit.builds:
        if excess := build.beyond_claim:
            evidence = (*build.evidence, *(each.evidence for each in build.hazards))
            yield Finding(
                audit.path,
                "claim",
                f"The v{build.level} build in {audit.title} requires {display(excess)},"
                " which its loader does not check for.",
                "bundle the wheels again with `isaforge wheel bundle`",
                tuple(each for each in evidence if each.feature in excess),
            )
    if not audit.builds:
        yield from _broken_claim(audit)
    if extra := {each for each in audit.requires - audit.claim.features if not level_of(each)}:
        message = f"{audit.title} requires {display(extra)}, which no level promises."
        evidence = audit.evidence_for(frozenset(extra))
        yield Finding(audit.path, "no-level", message, evidence=evidence, warning=True)
    for doubt in audit.open_doubts:
        older = [each for each in generations() if each.lacks(doubt.features)]
        yield _doubted(audit, doubt, older[-1] if older else level_cpu(1), None)
    yield from _unread(audit, must_run=False)
    yield from check_side_needs(audit, audit.claim.exceeded_by)


def check_side_needs(audit: ArtifactAudit, unmet: Unmet) -> Iterator[Finding]:
    """Warnings of what only some uses need, with no CPU check before it."""
    half_precision: list[Evidence] = []
    for binary in audit.binaries:
        missing = unmet(binary.side_needs - audit.requires)
        half_precision += _evidence(binary, missing & binary.half_precision)
        if missing := missing - binary.half_precision:
            message = _if_used(binary.path, missing, binary.why_unused)
            evidence = _evidence(binary, missing)
            yield Finding(audit.path, "side-module", message, evidence=evidence, warning=True)
    if half_precision:
        message = (
            f"{audit.title} uses F16C with no CPU check:"
            " half-precision work would crash on a CPU without it."
        )
        yield Finding(
            audit.path, "half-precision", message, None, tuple(half_precision), warning=True
        )


def _broken_claim(audit: ArtifactAudit) -> Iterator[Finding]:
    if excess := audit.beyond_claim & audit.requires:
        message = f"{audit.title} requires {need_phrase(excess)}, but {claim_phrase(audit.claim)}."
        yield Finding(audit.path, "claim", message, _mend_claim(audit), audit.evidence_for(excess))
    alike = defaultdict(list)
    for hazard in audit.hazards:
        if hazard.evidence.feature in audit.beyond_claim - audit.requires:
            alike[hazard_phrase(hazard)].append(hazard.evidence)
    for cpus, evidence in alike.items():
        message = f"{audit.title} crashes on {cpus}, but {claim_phrase(audit.claim)}."
        remedy = "if it is yours, make its CPU check ask for all that the chosen code uses"
        yield Finding(
            audit.path, "claim", message, None if audit.environment else remedy, tuple(evidence)
        )


def _unused(audit: ArtifactAudit, unmet: Unmet) -> Iterator[Finding]:
    """Builds for newer CPUs, and a module's dead exports. A bundle's loader is known to choose."""
    for binary in () if audit.builds else audit.binaries:
        missing = unmet(binary.if_used - binary.side_needs - audit.requires)
        if missing and binary.linkage.role != "object":
            message = _if_used(binary.path, missing, binary.why_unused)
            yield Finding(audit.path, "unused", message, None, _evidence(binary, missing), True)


def _if_used(path: str, missing: frozenset[str], why: str | None) -> str:
    return f"{path} requires {display(leading(missing))}, if it is used{f': {why}' if why else ''}."


def _evidence(binary: BinaryAudit, features: frozenset[str]) -> tuple[Evidence, ...]:
    return tuple(each for each in binary.evidence if each.feature in features)


def _doubted(audit: ArtifactAudit, doubt: Doubt, cpu: Cpu, lock: str | None) -> Finding:
    missing = display(leading(cpu.lacks(doubt.features)))
    message = f"{audit.title} may crash on a CPU without {missing}: {doubt.reason}."
    if doubt.on_loading:
        subject = audit.environment or lock or audit.path
        remedy = command_line(["isaforge", "audit", subject, *cpu_options([cpu]), "--run"])
    else:
        run = command_line(["isaforge", "run", *cpu_options([cpu]), "--"])
        remedy = f"run your own work as that CPU: {run} COMMAND"
    return Finding(audit.path, "doubt", message, remedy, warning=True)


def _unsettled(audit: ArtifactAudit, *, crashes: bool) -> Iterator[Finding]:
    """The smoke tests that came to no verdict on it: they failed anyway, or in another package."""
    for test in audit.smoke_tests:
        if test.outcome != "passed" and not crashes:
            word = "crashed" if test.outcome == "crashed" else "settled nothing"
            message = f"{test.target[0].upper()}{test.target[1:]} {word}: {test.message}."
            yield Finding(audit.path, "run", message, warning=True)


def _unread(audit: ArtifactAudit, *, must_run: bool) -> Iterator[Finding]:
    if audit.level is None:
        architectures = ", ".join(sorted({binary.architecture for binary in audit.binaries}))
        message = f"{audit.title} holds code for {architectures}, and none for x86-64."
        fails = must_run and is_foreign(audit)
        yield Finding(audit.path, "architecture", message, warning=not fails)
    for sentence in audit.unanalysed:
        yield Finding(audit.path, "unanalysed", f"Not analysed: {sentence}", warning=True)


def _way_out(audit: ArtifactAudit, cpu: Cpu, lock: str | None) -> str:
    if not audit.name:
        return f"rebuild it with {gcc_flag(cpu.level)}, or get a build for that level"
    if audit.environment:
        return fit_command(audit.environment, [cpu], apply=True)
    is_variant = audit.kind == "wheel" and audit.claim.source == "label"
    if is_variant and not lock and cpu.lacks(audit.claim.features):
        if cpu.level == 1:
            return "install the release's plain wheel"
        return (
            f"install the release's build for v{cpu.level} or below, which may be its plain wheel"
        )
    if lock and not manifest_of(Path(lock)):
        return f"install and activate it, then: {fit_command(None, [cpu], apply=True)}"
    return fit_command(lock or audit.path, [cpu], apply=bool(lock))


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
