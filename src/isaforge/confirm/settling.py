"""Weighing what happened in a smoke test against what the audit found.

A crash is proof. A clean import disproves only what was found about loading, since the code that
a package runs in use was not run.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import OBSERVED
from isaforge.audit.checks.tags import tag_misfits
from isaforge.audit.results import BinaryAudit, Evidence, Hazard, SmokeTest
from isaforge.audit.review import Review, revised
from isaforge.audit.usage.assembly import together
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.confirm.environments import environment_for, is_packed
from isaforge.confirm.targets import Exercise, installed_name, targets_of
from isaforge.diagnose.attempts import Attempt, attempt
from isaforge.diagnose.results import Crash
from isaforge.isa.cpu import Cpu

_Tried = list[tuple[Exercise, Attempt]]


def settle(review: Review, progress: Progress = SILENT) -> Review:
    """Run the code of the reviewed artifacts as the target's CPU, and review them again."""
    cpu = review.target.cpu
    if cpu is None:
        raise IsaforgeError("there is no CPU to run them as", "name one with --cpu")
    settled: dict[str, ArtifactAudit] = {}
    for group in _groups(review):
        if any(audit.binaries for audit in group):
            settled |= {audit.path: audit for audit in _settled(group, cpu, progress)}
    return revised(review, [settled.get(audit.path, audit) for audit in review.artifacts])


def _groups(review: Review) -> list[list[ArtifactAudit]]:
    """The artifacts that can share an environment. Two builds of one package cannot."""
    groups: dict[object, list[ArtifactAudit]] = defaultdict(list)
    for audit in review.artifacts:
        name = WheelName.of(audit.path)
        is_loose = is_packed(audit) and not (name and tag_misfits(name))
        place = review.locked_by.get(audit.path) or audit.kind if is_loose else None
        groups[audit.environment or place or audit.path].append(audit)
    return [
        part
        for group in groups.values()
        for part in ([group] if _can_share(group) else [[audit] for audit in group])
    ]


def _can_share(audits: Sequence[ArtifactAudit]) -> bool:
    return bool(audits[0].environment) or len({each.name for each in audits}) == len(audits)


def _settled(audits: Sequence[ArtifactAudit], cpu: Cpu, progress: Progress) -> list[ArtifactAudit]:
    try:
        with environment_for(audits, cpu, progress) as prefix:
            tried = _try(audits, prefix.absolute(), cpu, progress)
    except IsaforgeError as error:
        untried = SmokeTest("installing it", "broken", error.message, cpu.features)
        return [replace(audit, smoke_tests=(untried,)) for audit in audits]

    cleared = [_cleared(audit, own, cpu) for audit, own in zip(audits, tried, strict=True)]
    results = [
        _with_tests(audit, own, cpu) for audit, own in zip(together(cleared), tried, strict=True)
    ]
    for index, own in enumerate(tried):
        for target, outcome in own:
            for crash in outcome.crashes:
                if (culprit := _culprit(crash, results, index)) is not None:
                    results[culprit] = _with_crash(results[culprit], crash, target, cpu)
    return results


def _try(
    audits: Sequence[ArtifactAudit], prefix: Path, cpu: Cpu, progress: Progress
) -> list[_Tried]:
    targets = [list(targets_of(audit, prefix, cpu)) for audit in audits]
    modules = list(dict.fromkeys(each.module for own in targets for each in own if each.module))
    commands = [each.command for own in targets for each in own if not each.module]
    with scratch_folder() as home:
        attempts = attempt(
            prefix,
            cpu,
            modules=modules,
            programs=commands,
            env={"HOME": str(home), "XDG_CACHE_HOME": str(home), "XDG_CONFIG_HOME": str(home)},
            progress=progress,
        )
    outcomes = dict(zip([*modules, *commands], attempts, strict=True))
    return [[(each, outcomes[each.module or each.command]) for each in own] for own in targets]


def _cleared(audit: ArtifactAudit, tried: _Tried, cpu: Cpu) -> ArtifactAudit:
    """Without the findings about loading those binaries that did load."""
    loaded = {
        path for target, outcome in tried if _has_run(target, outcome) for path in target.loads
    }
    binaries = (_loaded(each, cpu) if each.path in loaded else each for each in audit.binaries)
    return replace(audit, binaries=tuple(binaries))


def _has_run(target: Exercise, outcome: Attempt) -> bool:
    """A program may refuse its option and still have started. Python must end well."""
    has_ended_well = outcome.run is not None and outcome.run.status == 0
    return outcome.outcome == "passed" and (target.kind == "program" or has_ended_well)


def _loaded(binary: BinaryAudit, cpu: Cpu) -> BinaryAudit:
    """What a check picks while loading runs later, so a misdirected choice is not disproved."""
    picked = {each.feature for each in binary.evidence if each.rule == "misdirected"}
    safe = cpu.lacks(binary.on_loading - picked)
    kept = tuple(each for each in binary.evidence if each.feature not in safe)
    return replace(
        binary, requires=binary.requires - safe, dispatched=binary.dispatched | safe, evidence=kept
    )


def _with_tests(audit: ArtifactAudit, tried: _Tried, cpu: Cpu) -> ArtifactAudit:
    """A doubt about loading goes if every import passed. Otherwise only real work settles it."""
    imports = [_has_run(target, outcome) for target, outcome in tried if target.kind == "import"]
    open_doubts = (d for d in audit.doubts if not (d.on_loading and imports and all(imports)))
    smoke_tests = (_smoke_test(target, outcome, cpu) for target, outcome in tried)
    doubts = tuple(replace(each, on_loading=False) for each in open_doubts)
    return replace(audit, doubts=doubts, smoke_tests=tuple(dict.fromkeys(smoke_tests)))


def _smoke_test(target: Exercise, outcome: Attempt, cpu: Cpu) -> SmokeTest:
    if outcome.outcome == "passed" and not _has_run(target, outcome):
        return SmokeTest(target.description, "broken", "it fails on this machine too", cpu.features)
    message = "" if outcome.outcome == "passed" else outcome.message
    return SmokeTest(target.description, outcome.outcome, message, cpu.features)


def _culprit(crash: Crash, audits: Sequence[ArtifactAudit], tried: int) -> int | None:
    """Which of `audits` holds the instruction. None if it is a dependency that was not audited."""
    owners = [index for index, audit in enumerate(audits) if _file_in(audit, crash)]
    named = [
        index for index in owners if crash.package and audits[index].name == crash.package.name
    ]
    return next(iter(named or owners), None if crash.package else tried)


def _file_in(audit: ArtifactAudit, crash: Crash) -> str | None:
    place = crash.file.as_posix() if crash.file else ""
    found = (each.path for each in audit.binaries)
    return next((path for path in found if place.endswith("/" + installed_name(path))), None)


def _with_crash(audit: ArtifactAudit, crash: Crash, target: Exercise, cpu: Cpu) -> ArtifactAudit:
    reason = f"{target.description} as {cpu.name} crashed there"
    file = _file_in(audit, crash) or crash.culprit
    seen = {each.evidence.feature for each in audit.hazards if each.evidence.rule == OBSERVED}
    hazards = [
        Hazard(
            Evidence(
                feature,
                "certain",
                reason,
                file,
                crash.symbol,
                instruction=crash.instruction,
                rule=OBSERVED,
                scope="loading",
            ),
            having=cpu.features,
        )
        for feature in sorted(crash.missing - seen)
    ]
    return replace(
        audit, hazards=(*hazards, *audit.hazards), dispatched=audit.dispatched - crash.missing
    )
