"""`isaforge channel survey`, on the terminal and as JSON."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from rich.text import Text

from isaforge.audit.wording import claim_phrase, need_phrase
from isaforge.base.text import counted
from isaforge.isa.features import ordered
from isaforge.report import terminal
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled
from isaforge.survey.run import Survey, describe
from isaforge.survey.verdict import SurveyedFile, Tally

ROWS = 50
"""A longer list is cut on the terminal."""


def plan_document(survey: Survey) -> dict[str, object]:
    return {
        "source": survey.source.label,
        "kind": survey.source.kind,
        "database": str(survey.database),
        "workload": asdict(survey.workload),
    }


def survey_document(survey: Survey, tally: Tally) -> dict[str, object]:
    return plan_document(survey) | {
        "summary": asdict(tally),
        "artifacts": (artifact_entry(survey, each) for each in survey.verdicts() if each.is_opened),
        "unreadable": unreadable_entries(survey),
    }


def artifact_entry(survey: Survey, verdict: SurveyedFile) -> dict[str, object]:
    file, claim = verdict.file, verdict.claim
    return {
        "path": file.location,
        "file_name": file.file_name,
        "name": file.name,
        "version": file.version,
        "platform": file.platform,
        "checksum": file.checksum,
        "level": verdict.level,
        "requires": ordered(verdict.requires),
        "dispatched": ordered(verdict.dispatched),
        "claim": {
            "level": claim.level,
            "features": ordered(claim.features),
            "source": claim.source,
        },
        "beyond_claim": ordered(verdict.beyond_claim),
        "evidence": [_without_exports(asdict(each)) for each in survey.evidence(verdict)],
        "unanalysed": list(verdict.unanalysed),
    }


def _without_exports(evidence: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in evidence.items() if key != "exports"}


def unreadable_entries(survey: Survey) -> Iterator[dict[str, object]]:
    return (asdict(verdict.error) for verdict in survey.findings() if verdict.error)


def show_plan(survey: Survey) -> None:
    say(f"{survey.source.label}: {describe(survey.workload)}.")


def show_survey(survey: Survey, tally: Tally) -> None:
    noun = "package" if survey.source.kind == "conda" else "wheel"
    if tally.beyond_claim:
        for verdict in islice((each for each in survey.findings() if each.beyond_claim), ROWS):
            show_fault(survey, verdict)
        show_rest(tally.beyond_claim)
        say()
    show_gaps(survey, tally)

    total = counted(survey.workload.artifacts, noun)
    say(f"Of {total} in {survey.source.label}, ", Text("; ").join(_counts(tally)), ".")
    say(styled(f"The results are kept in {survey.database}", QUIET))
    if tally.beyond_claim:
        terminal.next_step(_remedy(survey))


def show_fault(survey: Survey, verdict: SurveyedFile) -> None:
    need = need_phrase(verdict.requires | verdict.beyond_claim)
    say(
        styled(title(verdict), "bold"),
        " requires ",
        styled(need, BAD),
        f", but {claim_phrase(verdict.claim)}.",
    )
    for strongest in survey.evidence(verdict)[:1]:
        mnemonic = f"{strongest.instruction.split()[0]} in " if strongest.instruction else ""
        say(styled(f"  {strongest.certainty}: {mnemonic}{strongest.file}", QUIET))


def show_gaps(survey: Survey, tally: Tally) -> None:
    """On standard error, what could not be read or analysed."""
    if tally.partly_analysed:
        partial = (each for each in survey.findings() if each.unanalysed and not each.error)
        for verdict in islice(partial, ROWS):
            terminal.warning(f"{title(verdict)} was analysed in part: {verdict.unanalysed[0]}")
        show_rest(tally.partly_analysed, stderr=True)
    if tally.unreadable:
        for error in islice(filter(None, (each.error for each in survey.findings())), ROWS):
            terminal.error(error.as_error())
        show_rest(tally.unreadable, stderr=True)


def show_rest(total: int, *, stderr: bool = False) -> None:
    if total > ROWS:
        say(styled(f"and {total - ROWS:,} more, which --json lists", QUIET), stderr=stderr)


def title(verdict: SurveyedFile) -> str:
    file = verdict.file
    if file.depends is None:
        return file.file_name
    return f"{file.platform}/{file.file_name}" + ("" if file.is_indexed else " (not indexed yet)")


def _counts(tally: Tally) -> Iterator[Text]:
    if tally.beyond_claim == 1:
        yield styled("1 needs more than it claims", BAD)
    elif tally.beyond_claim:
        yield styled(f"{tally.beyond_claim:,} need more than they claim", BAD)
    elif tally.unreadable or tally.partly_analysed:
        yield styled("none was found to need more than it claims", UNSURE)
    else:
        yield styled("none needs more than it claims", GOOD)
    if tally.partly_analysed:
        yield styled(f"{tally.partly_analysed:,} could be analysed only in part", UNSURE)
    if tally.unreadable:
        yield styled(f"{tally.unreadable:,} could not be read", BAD)


def _remedy(survey: Survey) -> str:
    if survey.source.kind == "wheel":
        return "label each with `isaforge wheel tag`, and publish an x86-64-v1 build beside it"
    options, selection = survey.options, survey.options.selection
    given = [
        *(("--name", name) for name in selection.names),
        ("--version", selection.version),
        *(("--platform", platform) for platform in selection.platforms),
        ("--database", options.database),
    ]
    words = [word for flag, value in given if value for word in (flag, str(value))]
    return shlex.join(
        ["isaforge", "channel", "patch", survey.source.label, *words, "-o", "patches"]
    )
