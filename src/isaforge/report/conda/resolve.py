"""The report of `isaforge resolve`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from rich.text import Text

from isaforge.artifacts.subdirs import host_platform
from isaforge.audit.advice import command_line, cpu_options
from isaforge.audit.wording import evidence_sentence
from isaforge.base.text import redact
from isaforge.conda.channels.records import Record, Shortfall, name_in
from isaforge.conda.resolve import Outcome, Resolution
from isaforge.fit.search.results import Fitted
from isaforge.isa.cpu import Cpu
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
_MOST_COLUMNS = 2
"""More packages than this get a table of their own."""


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


def show(resolution: Resolution, fitting: Fitted[Record] | None = None) -> None:
    names = list(dict.fromkeys(map(name_in, resolution.specs)))
    columns = names if len(names) <= _MOST_COLUMNS else []
    rows = [_row(outcome, columns, resolution.audited) for outcome in resolution.outcomes]
    terminal.table(["CPU", "level", *columns, "claims", "verdict"], rows)
    if not columns:
        terminal.say()
        terminal.table(["package", "build", "on"], _package_rows(resolution, names))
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
    failing = [each.cpu for each in resolution.outcomes if each.overclaims or each.shortfalls]
    if fitting:
        _show_fitting(resolution, fitting)
    elif failing:
        terminal.next_step(_fit_command(resolution, failing))


def _show_fitting(resolution: Resolution, fitting: Fitted[Record]) -> None:
    for change in fitting.changes:
        terminal.say("\nAdded ", terminal.styled(change.spec, "bold"), f": {change.reason}.")
    for unfit in fitting.unfit:
        name = unfit.cause.package.name
        if unfit.runs:
            terminal.say(f"\n{name} {unfit.runs.version} runs, but the request rules it out.")
        else:
            terminal.say(f"\nNo build of {name} that runs was found.")
            terminal.next_step(command_line(["isaforge", "init", name, "-o", f"{name}.yaml"]))
    if not fitting.unfit:
        terminal.next_step(_create_command(resolution))


def _fit_command(resolution: Resolution, cpus: list[Cpu]) -> str:
    options = [*_channel_options(resolution), "--channel-priority", resolution.priority]
    options += cpu_options(cpus) or ["--cpu", "host"]
    return command_line(["isaforge", "resolve", *resolution.specs, *options, "--fit"])


def _create_command(resolution: Resolution) -> str:
    strict = ["--strict-channel-priority"] if resolution.priority == "strict" else []
    create = ["conda", "create", "--name", name_in(resolution.specs[0])]
    return command_line([*create, *_channel_options(resolution), *strict, *resolution.specs])


def _channel_options(resolution: Resolution) -> list[str]:
    platform = [] if resolution.platform == host_platform() else ["--platform", resolution.platform]
    return ["--override-channels", *channel_options(resolution.channels), *platform]


def _package_rows(resolution: Resolution, names: list[str]) -> Iterator[list[str]]:
    """A row for each build, with the CPUs that get it."""
    builds = _by_finding(resolution, lambda outcome: outcome.chosen)
    everywhere = ", ".join(outcome.cpu.name for outcome in resolution.outcomes)
    for name in names:
        own = [(record, cpus) for record, cpus in builds if record.name == name]
        for place, (record, cpus) in enumerate(own):
            where = "all" if cpus == everywhere else cpus
            yield ["" if place else name, f"{record.version} {record.build}", where]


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
        names = [each.record.name for each in outcome.shortfalls]
        culprits = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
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
