"""The report of `isaforge selector`."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from isaforge.audit.wording import evidence_sentence
from isaforge.base.text import counted
from isaforge.conda.channels.records import Shortfall
from isaforge.fit.selector.results import Selector, Slot
from isaforge.isa.features import level_covering
from isaforge.levels.names import pin_name
from isaforge.report import terminal
from isaforge.report.conda.shared import (
    features,
    install_command,
    record_document,
    shortfall_document,
    show_failure,
    show_install,
    warn_of_assumption,
    warn_of_side_need,
)


def document(selector: Selector) -> dict[str, object]:
    return {
        "name": selector.name,
        "channel": str(selector.folder),
        "sources": selector.sources,
        "platform": selector.platform,
        "form": "records" if selector.gated_records else "metapackage",
        "complete": selector.complete,
        "builds": list(map(_slot_document, selector.slots)),
        "audited": list(map(record_document, selector.audited)),
        "unanalysed": selector.unanalysed,
        "recipe": str(selector.recipe),
        "install": install_command(selector.name, _channels(selector)),
    }


def _slot_document(slot: Slot) -> dict[str, object]:
    obstacle = slot.obstacle
    return {
        "level": slot.level,
        "python": slot.python,
        "package": record_document(slot.build) if slot.build else None,
        "constraints": [
            {"spec": bound.spec, "cause": shortfall_document(bound.cause)} for bound in slot.bounds
        ],
        "side_needs": list(map(shortfall_document, slot.side_needs)),
        "assumed": list(map(shortfall_document, slot.assumed)),
        "passed_over": shortfall_document(obstacle) if isinstance(obstacle, Shortfall) else None,
        "failure": obstacle if isinstance(obstacle, str) else None,
    }


def show(selector: Selector) -> None:
    headers = ["level", "Python", selector.name, "constraints"]
    terminal.table(headers, list(map(_row, selector.slots)))
    _show_reasons(selector)
    _warn(selector)
    for level in selector.empty_levels:
        verdict = terminal.styled(f"No build of {selector.name} runs at v{level}", terminal.BAD)
        terminal.say("\n", verdict, ". On such a CPU the install now fails in the solver.")
    if not selector.complete:
        _show_way_on(selector)
    terminal.say(f"\nAudited {counted(len(selector.audited), 'package')}. Wrote {selector.folder}.")
    if served := [slot.level for slot in selector.slots if slot.build]:
        form = "gated index records" if selector.gated_records else "a front metapackage"
        pin = pin_name(selector.name, min(served))
        terminal.say(f"It holds the gate, {form}, pins such as {pin}, and their recipe.")
        show_install(selector.name, _channels(selector), pin)


def _warn(selector: Selector) -> None:
    for slot in selector.slots:
        for need in slot.side_needs:
            warn_of_side_need(need, f"at v{slot.level}")
    assumed = (need for slot in selector.slots for need in slot.assumed)
    for package, missing in dict.fromkeys((each.record.name, each.missing) for each in assumed):
        warn_of_assumption(package, missing)
    for gap in selector.unanalysed:
        terminal.warning(f"not analysed: {gap}")


def _channels(selector: Selector) -> list[str]:
    return [str(selector.folder), *selector.sources]


def _row(slot: Slot) -> list[str | Text]:
    build = slot.build
    return [
        f"v{slot.level}",
        slot.python or "-",
        f"{build.version} {build.build}" if build else terminal.styled("none runs", terminal.BAD),
        "; ".join(bound.spec for bound in slot.bounds),
    ]


def _show_reasons(selector: Selector) -> None:
    """Each reason once a level, since the Pythons mostly share them."""
    reasons: dict[tuple[int, str, str], dict[str | None, Shortfall]] = {}
    for slot in selector.slots:
        for heading, cause in _reasons(slot):
            reasons.setdefault((slot.level, heading, cause.record.name), {})[slot.python] = cause
    every_python = {slot.python for slot in selector.slots}
    for (level, heading, _), causes in reasons.items():
        pythons = (
            "" if set(causes) == every_python else f" for Python {', '.join(map(str, causes))}"
        )
        title = terminal.styled(f"{heading} at v{level}{pythons}", "bold")
        cause = next(iter(causes.values()))
        if cause.evidence:
            terminal.say("\n", title, f": {cause.record} requires {features(cause.missing)}.")
            terminal.say("  ", evidence_sentence(cause.evidence))
        elif not cause.missing:
            terminal.say("\n", title, f": a solver would take the older {cause.record}.")
        else:
            terminal.say("\n", title, f": {cause.record} is for v{level_covering(cause.missing)}.")


def _reasons(slot: Slot) -> Iterator[tuple[str, Shortfall]]:
    for bound in slot.bounds:
        yield bound.spec, bound.cause
    if isinstance(obstacle := slot.obstacle, Shortfall):
        if not slot.build:
            yield "Nothing", obstacle
        elif any(bound.cause.record == obstacle.record for bound in slot.bounds):
            return
        elif obstacle.evidence or obstacle.record.version != slot.build.version:
            yield "Not the newest", obstacle


def _show_way_on(selector: Selector) -> None:
    unfilled = [slot for slot in selector.slots if not slot.build]
    for python in dict.fromkeys(slot.python for slot in unfilled if slot.obstacle is None):
        terminal.say(f"\nThe channels have no build of {selector.name} for Python {python}.")
    if unsolved := next((slot for slot in unfilled if isinstance(slot.obstacle, str)), None):
        show_failure(
            f"The solver says, of the newest at v{unsolved.level}:", str(unsolved.obstacle)
        )
    other_python = "try another Python with --python, or " if unfilled[0].python else ""
    terminal.next_step(f"{other_python}build it from source: isaforge init {selector.name} -o SPEC")
