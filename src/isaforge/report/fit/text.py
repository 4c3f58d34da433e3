"""`isaforge fit` on a terminal: what fails first, then what changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.text import Text

from isaforge.audit.wording import cpu_phrase, evidence_sentence
from isaforge.base.text import counted
from isaforge.fit.next_steps import allowing, next_step, ways_round
from isaforge.fit.results import Fit, Import, Part
from isaforge.fit.search.results import Amendment, Candidate, Unfit
from isaforge.report import terminal
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

_MOST_NAMED = 4


def show_plan(fit: Fit) -> None:
    """What was found. A package that several lists share is reported for the first of them."""
    seen: set[Candidate] = set()
    for part in fit.parts:
        for unfit in part.fitted.unfit:
            if unfit.cause.package not in seen:
                _show_unfit(fit, part, unfit)
        _show_doubts(fit, part, seen)
        seen.update(part.fitted.packages)
    for part in fit.parts:
        if fit.kind == "environment":
            _show_moves(part)
        elif part.fitted.changes:
            _show_changes(part)
    for amendment in fit.dropped:
        say("No longer needed: ", amendment)
    for index, step in enumerate(fit.steps):
        say(styled("      " if index else "Plan: ", "bold"), step)


def show_outcome(fit: Fit) -> None:
    if fit.imports is not None:
        _show_imports(fit.imports)
    if any(part.fitted.unfit for part in fit.parts) and fit.kind != "package":
        say("While a failing package is installed, any other that tries to import it crashes too.")
    say(_verdict(fit), f" {_action(fit)}".rstrip())
    if step := next_step(fit):
        terminal.next_step(step)


def _show_unfit(fit: Fit, part: Part[Candidate], unfit: Unfit) -> None:
    say(styled(f"{unfit.cause.reason}, and cannot be avoided.", BAD))
    if evidence := unfit.cause.outlook.evidence:
        say(styled(f"  {evidence_sentence(evidence)}", QUIET))
    for chain in unfit.chains[:_MOST_NAMED]:
        places = ", ".join(part.places(chain[0]))
        if len(chain) > 1:
            say(f"  It comes with {chain[0]}{places and f' ({places})'}: {' -> '.join(chain)}")
        elif places:
            say(f"  It is asked for at {places}.")
    name = unfit.cause.package.name
    if unfit.runs:
        say(f"  {name} {unfit.runs.version} runs, but is ruled out: {unfit.conflict}")
    elif unfit.tried:
        say(f"  No release of {name} was found to run. Audited: {', '.join(unfit.tried)}.")
    for shortcoming in unfit.own_builds:
        say(f"  Its build for older CPUs does not help: {shortcoming}.")
    for step in ways_round(fit, part, unfit):
        terminal.next_step(step)


def _show_doubts(fit: Fit, part: Part[Candidate], seen: set[Candidate]) -> None:
    for word, runs in ("Not audited", "unaudited"), ("Unsure", "unsure"), ("Allowed", "no"):
        for package in (each for each in part.having(runs) if each not in seen):
            places = ", ".join(part.places(package.name))
            title = f"{package.name} {package.version}".strip() + (places and f" ({places})")
            doubt = part.fitted.outlooks[package.name].doubt
            if runs != "no":
                say(styled(f"{word}: ", UNSURE), f"{title}: {doubt}")
            elif package.name in fit.allow:
                say(styled(f"{word}: ", UNSURE), f"{title}, though the audit says that it fails")
            if runs == "unaudited" and package.name not in fit.allow:
                terminal.next_step(f"to accept it as it is: {allowing(fit, package.name)}")


def _show_changes(part: Part[Candidate]) -> None:
    versions = {each.name: each.version for each in part.fitted.packages}

    def row(change: Amendment) -> list[str]:
        is_swap = change.kind == "swap"
        name = change.spec if is_swap else change.name
        what = f"{change.spec} for {change.name}" if is_swap else change.spec
        return [what, versions.get(name, ""), change.reason]

    heading = f"add to {part.label}" if part.label else "add"
    terminal.table([heading, "gives", "because"], map(row, part.fitted.changes))


def _show_moves(part: Part[Candidate]) -> None:
    if rows := list(_moves(part)):
        terminal.table([f"{part.label} package".strip(), "now", "then", "because"], rows)


def _moves(part: Part[Candidate]) -> Iterator[list[str]]:
    after = {each.name: each.version for each in part.fitted.packages}
    reasons = {
        name: change.reason
        for change in part.fitted.changes
        for name in (change.name, change.cause.package.name)
    }
    for name in sorted(after.keys() | part.installed.keys(), key=lambda n: (n not in reasons, n)):
        now, then = part.installed.get(name, "-"), after.get(name, "-")
        # What conda provides is in a list of wheels only as a dependency.
        is_provided = part.label and name not in part.installed and not _is_wheel(part, name)
        if (now != then and not is_provided) or name in reasons:
            yield [name, now, then, reasons.get(name, "")]


def _is_wheel(part: Part[Candidate], name: str) -> bool:
    return any(
        each.name == name and getattr(each, "file_name", "") for each in part.fitted.packages
    )


def _show_imports(imports: Sequence[Import]) -> None:
    for each in imports:
        if each.runs != "yes":
            style = BAD if each.runs == "no" else UNSURE
            say(styled(f"{each.target} as {each.cpu.name}: ", style), each.message)
    passed = sum(each.runs == "yes" for each in imports)
    say(f"{passed} of {counted(len(imports), 'import')} passed.")


def _verdict(fit: Fit) -> Text:
    cpus = fit.machines.cpus
    where = " and ".join(map(cpu_phrase, cpus)) if len(cpus) <= 2 else f"all {len(cpus)} CPUs"
    pythons = dict.fromkeys(part.python for part in fit.parts if part.python)
    where += f", with Python {', '.join(pythons)}" if pythons and fit.kind != "environment" else ""
    outlooks = {name: each for part in fit.parts for name, each in part.fitted.outlooks.items()}
    unfit = (each for part in fit.parts for each in part.fitted.unfit)
    sunk = {name for each in unfit for chain in each.chains for name in chain}
    running = sum(each.runs == "yes" and name not in sunk for name, each in outlooks.items())
    lead = (
        "With these changes, "
        if any(part.fitted.changes for part in fit.parts) or fit.steps
        else ""
    )
    if any(each.runs == "no" for each in fit.imports or ()):
        return styled(f"The result does not run on {where}.", BAD)
    sentence = f"{lead}{running} of {counted(len(outlooks), 'package')} will run on {where}."
    return styled(sentence, BAD if fit.fails else UNSURE if fit.is_incomplete else GOOD)


def _action(fit: Fit) -> str:
    if fit.kind == "package":
        return ""
    if fit.applied_to and (fit.due or fit.applied_to != fit.subject):
        return f"{'Wrote' if fit.kind == 'file' else 'Repaired'} {fit.applied_to}."
    if fit.due:
        return f"{fit.subject} has to change."
    return "No further change helps." if fit.fails else f"{fit.subject} needs no change."
