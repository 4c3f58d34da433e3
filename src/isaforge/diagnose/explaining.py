"""From the messages found in a log to what each means, and what to do about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.progress import SILENT, Progress
from isaforge.diagnose.logs import BLOCK_SIZE, stretches
from isaforge.diagnose.matches import Details, LogMatch, LogSearch
from isaforge.diagnose.remedies import Culprit, virtual_machine, ways_out
from isaforge.diagnose.signs import SEVERITIES, Severity, Sign, catalogue
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, feature_named, level_features, level_name, level_named
from isaforge.isa.parse import HOW_TO_DESCRIBE, MODEL_IS_NOT_ENOUGH, common_cpu
from isaforge.isa.pasted.machine import Kind, kind_of

_NEARBY_LINES = 15
_MOST_QUOTED = 5
_WORTH_A_PROGRESS_BAR = 100 * BLOCK_SIZE


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    """The sign's id."""
    severity: Severity
    title: str
    evidence: tuple[tuple[int, str], ...]
    """Line numbers, with what stands there."""
    cause: tuple[str, ...]
    """In sentences."""
    features: frozenset[str]
    """Those that the message names."""
    details: Mapping[str, str]
    next_steps: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    lines: int
    diagnoses: tuple[Diagnosis, ...]
    """The gravest first."""
    cpu: Cpu | None
    """The CPU that the text describes. Of several, what they have in common."""
    machine: Kind | None = None
    """The kind of machine that the text is from, where it shows."""

    @property
    def has_finding(self) -> bool:
        return any(each.severity in ("fatal", "possible") for each in self.diagnoses)


@dataclass(frozen=True)
class _Machine:
    cpu: Cpu | None
    kind: Kind | None
    model: str | None


def explain_log(
    stream: BinaryIO, name: str, size: int = 0, progress: Progress = SILENT
) -> Explanation:
    """Read a log to its end, in constant memory. Nothing of this machine's CPU is assumed."""
    search = LogSearch()
    progress = progress if size > _WORTH_A_PROGRESS_BAR else SILENT
    with progress.task(f"Reading {name}", size, in_bytes=True) as advance:
        for stretch in stretches(stream, name, advance):
            search.read(stretch)
    cpus = search.cpus or search.summarised
    cpu = common_cpu(cpus) if cpus else None
    machine = _Machine(cpu, kind_of([*search.marks, "x86"] if cpu else search.marks), search.model)
    clues = _joined(search.of(catalogue().clues))
    diagnoses = [_diagnose(g, clues, machine) for g in _grouped(search.of(catalogue().signs))]
    diagnoses.sort(key=lambda each: (SEVERITIES.index(each.severity), each.evidence))
    return Explanation(search.lines, tuple(diagnoses), cpu, machine.kind)


def _grouped(matches: Sequence[LogMatch]) -> list[list[LogMatch]]:
    """One group for each failure, led by the match that says most about it."""
    groups: dict[tuple[str, Details], list[LogMatch]] = {}
    for found in matches:
        leader = _leader(found, matches)
        groups.setdefault((leader.sign.id, leader.culprit), [leader]).append(found)
    return list(groups.values())


def _leader(found: LogMatch, matches: Sequence[LogMatch]) -> LogMatch:
    """A bare message, as in a report's title, is taken to be of a failure shown in full."""

    def distance(other: LogMatch) -> int:
        return abs(other.line - found.line)

    def says_more(other: LogMatch) -> bool:
        if other.sign is found.sign:
            return bool(other.culprit and not found.culprit)
        is_same_failure = not found.culprit or distance(other) <= _NEARBY_LINES
        return other.sign.id in found.sign.yields_to and is_same_failure

    nearest = min(filter(says_more, matches), key=distance, default=None)
    return _leader(nearest, matches) if nearest else found


def _joined(matches: Iterable[LogMatch]) -> dict[str, str]:
    values: dict[str, dict[str, None]] = {}
    for found in matches:
        for name, value in found.details:
            values.setdefault(name, {})[value] = None
    return {name: ", ".join(distinct) for name, distinct in values.items()}


def _diagnose(group: Sequence[LogMatch], clues: Mapping[str, str], machine: _Machine) -> Diagnosis:
    sign = group[0].sign
    details = _joined(each for each in group if each.sign is sign)
    features, spelled = _features(details.pop("features", ""))
    if "instruction" in details and machine.kind != "arm":
        from isaforge.diagnose.assembly import features_of_text

        features = features_of_text(details["instruction"])
        spelled = display(features)
    details |= {"features": spelled, **_of_wheel(details)}
    details = {name: value for name, value in details.items() if value}
    known = {**clues, **details}

    cause, steps = _filled(sign.cause, known), _first_of_each(_filled(sign.next, known))
    if sign.lacks_features:
        cause += _about(machine, features)
        steps += _ways_out(sign, details, features, machine.cpu)
        steps += [HOW_TO_DESCRIBE] if machine.model and not machine.cpu else []
        cause, steps = _adapted(cause, steps, machine.kind, known)
    evidence = {each.line: each.excerpt for each in reversed(group[:_MOST_QUOTED])}
    return Diagnosis(
        sign.id,
        sign.severity,
        sign.title.format_map(known),
        tuple(sorted(evidence.items())),
        tuple(cause),
        features,
        details,
        tuple(steps),
    )


def _features(text: str) -> tuple[frozenset[str], str]:
    """The features that a message names, singly or by level, and how to say them."""
    words = re.findall(r"[\w-]+(?:\.\d)?", text.replace("\\n", " "))
    # NumPy writes X86_V2.
    levels = {level_named(re.sub("(?i)^x86_v", "v", word)) or 1 for word in words}
    named = frozenset(filter(None, map(feature_named, words)))
    if (level := max(levels, default=1)) > 1:
        return named | level_features(level), level_name(level)
    return named, display(named) or ", ".join(words)


def _of_wheel(details: Mapping[str, str]) -> dict[str, str]:
    if not (name := WheelName.of(details.get("wheel", ""))):
        return {}
    from isaforge.audit.checks.tags import tag_misfits

    return {
        "project": name.name,
        "tags": f"Python {name.python}, ABI {name.abi} and platform {name.platform}",
        "misfit": ", and ".join(tag_misfits(name)),
    }


def _filled(sentences: Iterable[str], known: Mapping[str, str]) -> list[str]:
    filled = []
    for sentence in sentences:
        with suppress(KeyError):
            filled.append(sentence.format_map(known))
    return filled


def _first_of_each(steps: Iterable[str]) -> list[str]:
    by_purpose: dict[str, str] = {}
    for step in steps:
        by_purpose.setdefault(step.partition(": ")[0], step)
    return list(by_purpose.values())


def _about(machine: _Machine, required: frozenset[str]) -> list[str]:
    if machine.cpu:
        return [_against(machine.cpu, required)]
    if machine.model and machine.kind != "arm":
        return [f"The text names {machine.model} and no flags, and {MODEL_IS_NOT_ENOUGH}."]
    return []


def _adapted(
    cause: list[str], steps: list[str], kind: Kind | None, known: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Without the advice that would not work on this kind of machine, and with its own."""
    if not (elsewhere := catalogue().machines.get(kind or "")):
        return cause, steps
    if kind == "arm":
        cause, steps = [each for each in cause if "x86" not in each], []
    steps = [*_filled(elsewhere.next, known), *(s for s in steps if "isaforge run" not in s)]
    return [*cause, *_filled(elsewhere.cause, known)], _first_of_each(steps)


def _against(cpu: Cpu, required: frozenset[str]) -> str:
    named = f"{cpu.name}, " if cpu.name == cpu.archspec else ""
    flags = f"The text describes {named}an {level_name(cpu.level)} CPU"
    if missing := cpu.lacks(required):
        return f"{flags}, which indeed lacks {display(missing)}."
    if required:
        return f"{flags} that has all this: the flags may be another machine's, or a VM's host's."
    if cpu.short_of_next_level:
        return f"{flags}, which lacks {display(cpu.short_of_next_level)}."
    return (
        f"{flags}, the highest level, so a missing feature is less likely than a deliberate trap."
    )


def _ways_out(
    sign: Sign, details: Mapping[str, str], required: frozenset[str], cpu: Cpu | None
) -> list[str]:
    missing = cpu.lacks(required) if cpu else required
    name = sign.package or details.get("project") or details.get("module")
    if sign.severity == "fatal" and name:
        steps = ways_out(Culprit(name), missing, cpu)
    else:
        steps = [virtual_machine(missing)] if cpu and cpu.may_hide_features else []
    if required and not cpu:
        steps.append(virtual_machine(missing, certain=False))
    return steps
