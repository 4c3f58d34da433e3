"""The report of `isaforge resolve`."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from isaforge.artifacts.subdirs import host_platform
from isaforge.audit.wording import evidence_sentence
from isaforge.base.text import redact
from isaforge.conda.channels.records import Shortfall, name_in
from isaforge.conda.resolve import Outcome, Resolution
from isaforge.report import terminal
from isaforge.report.conda.shared import (
    channel_options,
    features,
    record_document,
    shortfall_document,
    show_failure,
    warn_of_side_need,
)

_Finding = TypeVar("_Finding", bound=Hashable)


def document(resolution: Resolution) -> dict[str, object]:
    return {
        "specs": list(map(redact, resolution.specs)),
        "channels": resolution.channels,
        "platform": resolution.platform,
        "channel_priority": resolution.priority,
        "audited": resolution.audited,
        "cpus": list(map(_outcome_document, resolution.outcomes)),
    }


def _outcome_document(outcome: Outcome) -> dict[str, object]:
    return {
        "name": outcome.cpu.name,
        "archspec": outcome.cpu.archspec,
        "level": outcome.cpu.level,
        "ok": outcome.ok,
        "packages": list(map(record_document, outcome.chosen)),
        "claimed_level": outcome.level,
        "environment": list(map(record_document, outcome.environment)),
        "failure": outcome.failure,
        "overclaims": list(map(shortfall_document, outcome.overclaims)),
        "shortfalls": list(map(shortfall_document, outcome.shortfalls)),
        "side_needs": list(map(shortfall_document, outcome.side_needs)),
        "unanalysed": outcome.unanalysed,
    }


def show(resolution: Resolution) -> None:
    names = list(dict.fromkeys(map(name_in, resolution.specs)))
    rows = [_row(outcome, names, resolution.audited) for outcome in resolution.outcomes]
    terminal.table(["CPU", "level", *names, "claims", "verdict"], rows)
    if len(resolution.channels) > 1:
        terminal.say(terminal.styled(f"Channel priority: {resolution.priority}.", terminal.QUIET))
    for shortfall, cpus in _by_finding(resolution, lambda outcome: outcome.overclaims):
        _show_shortfall(shortfall, cpus, "claims")
    for shortfall, cpus in _by_finding(resolution, lambda outcome: outcome.shortfalls):
        _show_shortfall(shortfall, cpus, "requires")
    for failure, cpus in _by_finding(resolution, lambda outcome: filter(None, [outcome.failure])):
        show_failure(f"Nothing can be installed on {cpus}:", failure)
    for need, cpus in _by_finding(resolution, lambda outcome: outcome.side_needs):
        warn_of_side_need(need, f"on {cpus}")
    for gap, _ in _by_finding(resolution, lambda outcome: outcome.unanalysed):
        terminal.warning(f"not analysed: {gap}")
    if name := next(filter(None, (outcome.to_select for outcome in resolution.outcomes)), None):
        terminal.next_step(_selector_command(name, resolution))


def _selector_command(name: str, resolution: Resolution) -> str:
    options = channel_options(resolution.channels)
    if resolution.platform != host_platform():
        options += ["--platform", resolution.platform]
    is_taken = any(Path(channel).name == "channel" for channel in resolution.channels)
    folder = "selector" if is_taken else "channel"
    return shlex.join(["isaforge", "selector", name, *options, "-o", folder])


def _row(outcome: Outcome, names: list[str], audited: bool) -> list[str | Text]:
    builds = {record.name: f"{record.version} {record.build}" for record in outcome.chosen}
    return [
        outcome.cpu.name,
        f"v{outcome.cpu.level}",
        *(builds.get(name, "-") for name in names),
        f"v{outcome.level}" if outcome.level else "-",
        _verdict(outcome, audited),
    ]


def _verdict(outcome: Outcome, audited: bool) -> Text:
    if outcome.failure:
        return terminal.styled("gets nothing", terminal.BAD)
    if outcome.shortfalls:
        culprits = ", ".join(each.record.name for each in outcome.shortfalls)
        return terminal.styled(f"will not run: {culprits}", terminal.BAD)
    if outcome.overclaims:
        return terminal.styled("claims too much", terminal.BAD)
    if outcome.unanalysed:
        return terminal.styled("unsure", terminal.UNSURE)
    return terminal.styled("runs" if audited else "installs", terminal.GOOD)


def _by_finding(
    resolution: Resolution, findings: Callable[[Outcome], Iterable[_Finding]]
) -> list[tuple[_Finding, str]]:
    """Each finding once, with the CPUs that it is true of."""
    cpus = defaultdict(list)
    for outcome in resolution.outcomes:
        for finding in findings(outcome):
            cpus[finding].append(outcome.cpu.name)
    return [(finding, ", ".join(names)) for finding, names in cpus.items()]


def _show_shortfall(shortfall: Shortfall, cpus: str, verb: str) -> None:
    record = terminal.styled(str(shortfall.record), "bold")
    terminal.say("\n", record, f" will not run on {cpus}: it {verb} {features(shortfall.missing)}.")
    if shortfall.evidence:
        terminal.say("  ", evidence_sentence(shortfall.evidence))
