"""The report of `isaforge wheel install`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from isaforge.audit.wording import cpu_phrase, need_phrase
from isaforge.base.text import redact
from isaforge.fit.next_steps import building
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.search.results import Outlook
from isaforge.fit.venv.one_wheel import Installation
from isaforge.isa.features import ordered
from isaforge.report import terminal
from isaforge.wheels.choose import Chosen, PassedOver
from isaforge.wheels.offers import Offer

_MOST_REASONS = 8
_MOST_NAMED_FOR_A_REASON = 3


def choice_document(plan: Installation, *, installed: bool) -> dict[str, object]:
    choice = plan.choice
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
        "dependencies": [
            {"name": each.name, "version": each.version, "runs": outlook.runs}
            for each, outlook in _dependencies(plan)
        ],
    }


def _dependencies(plan: Installation) -> list[tuple[Distribution, Outlook]]:
    if not plan.dependencies:
        return []
    fitted, own = plan.dependencies.fitted, canonicalize_name(plan.choice.requirement.name)
    return [(each, fitted.outlooks[each.name]) for each in fitted.packages if each.name != own]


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


def show_choice(plan: Installation, *, installed: bool) -> None:
    choice = plan.choice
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
        _show_dependencies(plan)
    else:
        terminal.say(terminal.styled(f"No wheel of {name} suits {cpu}.", terminal.BAD))
    _show_passed_over(choice.passed_over)
    if not chosen:
        unfit = plan.dependencies.fitted.unfit if plan.dependencies else ()
        missing = unfit[0].cause.package.name if unfit else name
        terminal.next_step(building(missing, missing, "wheel", [choice.cpu]))


def _show_dependencies(plan: Installation) -> None:
    for change in plan.dependencies.fitted.changes if plan.dependencies else ():
        terminal.say(f"With {change.spec}, as {change.reason}.")
    for each, outlook in _dependencies(plan):
        if outlook.runs != "yes":
            terminal.warning(f"{each.name} {each.version} may not run: {outlook.doubt}")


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
