"""The report of `isaforge wheel install`."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable

from isaforge.audit.wording import cpu_phrase, need_phrase
from isaforge.base.text import redact
from isaforge.isa.features import ordered
from isaforge.levels.flags import gcc_flag
from isaforge.report import terminal
from isaforge.wheels.choose import Choice, Chosen, PassedOver
from isaforge.wheels.offers import Offer

_MOST_REASONS = 8
_MOST_NAMED_FOR_A_REASON = 3


def choice_document(choice: Choice, *, installed: bool) -> dict[str, object]:
    return {
        "requirement": str(choice.requirement),
        "cpu": {"name": choice.cpu.name, "level": choice.cpu.level},
        "python": str(choice.python.path),
        "chosen": _chosen_document(choice.chosen) if choice.chosen else None,
        "installed": installed,
        "warnings": choice.chosen.warnings if choice.chosen else (),
        "passed_over": [
            _offer_document(each.offer)
            | {"reason": redact(each.reason), "unreadable": each.unreadable}
            for each in choice.passed_over
        ],
    }


def _offer_document(offer: Offer) -> dict[str, object]:
    return {
        "file": offer.title,
        "url": redact(offer.file.url),
        "version": offer.name.version,
        "label": offer.name.label,
    }


def _chosen_document(chosen: Chosen) -> dict[str, object]:
    return _offer_document(chosen.offer) | {
        "checksum": chosen.offer.file.checksum,
        "level": chosen.level,
        "requires": ordered(chosen.requires),
        "unanalysed": chosen.unanalysed,
    }


def show_choice(choice: Choice, *, installed: bool) -> None:
    name, cpu = choice.requirement.name, cpu_phrase(choice.cpu)
    if chosen := choice.chosen:
        verb = "Installed " if installed else "Would install "
        terminal.say(verb, terminal.styled(chosen.offer.title, terminal.GOOD))
        needs = need_phrase(chosen.requires) or "nothing beyond x86-64-v1"
        hashes = "the index's hash and its RECORD" if chosen.offer.file.checksum else "its RECORD"
        terminal.fields(
            {"for": cpu, "requires": needs, "matches": hashes, "python": str(choice.python.path)}
        )
        for warning in chosen.warnings:
            terminal.warning(warning)
    else:
        terminal.say(terminal.styled(f"No wheel of {name} suits {cpu}.", terminal.BAD))
    _show_passed_over(choice.passed_over)
    if not chosen:
        command = shlex.join(["pip", "install", "--no-binary", name, name])
        terminal.next_step(f"build it from source with {gcc_flag(choice.cpu.level)}: {command}")


def _show_passed_over(passed_over: Iterable[PassedOver]) -> None:
    titles = defaultdict(list)
    for each in passed_over:
        titles[each.reason, each.unreadable].append(each.offer.title)
    reasons = list(titles.items())
    for (reason, unreadable), wheels in reasons[:_MOST_REASONS]:
        terminal.say("Passed over, as ", terminal.styled(reason, terminal.BAD * unreadable), ":")
        for title in wheels[:_MOST_NAMED_FOR_A_REASON]:
            terminal.say(terminal.styled(f"  {title}", terminal.QUIET))
        if more := wheels[_MOST_NAMED_FOR_A_REASON:]:
            terminal.say(terminal.styled(f"  and {len(more)} more", terminal.QUIET))
    if others := sum(len(wheels) for _, wheels in reasons[_MOST_REASONS:]):
        terminal.say(f"Passed over {others} more: --json gives the reasons.")
