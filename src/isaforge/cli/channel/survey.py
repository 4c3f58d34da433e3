"""`isaforge channel survey`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.base.errors import IsaforgeError
from isaforge.cli.channel.options import survey_options
from isaforge.cli.shared import Exit, example, html_option, json_option

if TYPE_CHECKING:
    from isaforge.survey.run import SurveyOptions


@click.command(
    "survey",
    epilog=example(
        "isaforge channel survey ./channel",
        "isaforge channel survey ./wheelhouse --name 'torch*' --platform 'manylinux*'",
        "isaforge channel survey https://conda.example.org/main --scheduler tcp://head:8786",
    ),
)
@click.argument("source")
@survey_options
@click.option("--dry-run", is_flag=True, help="Only say how much there is to read and download.")
@json_option
@html_option
def command(
    source: str, options: SurveyOptions, dry_run: bool, as_json: bool, html: Path | None
) -> None:
    """Find undeclared CPU requirements in a channel or an index.

    SOURCE is the folder or URL of a conda channel, a wheel index or a plain listing of wheels.
    Results are kept by checksum, so a survey that was stopped goes on where it was, and a later
    one reads only what is new.
    """
    from isaforge.report.conda.survey import plan_document, show_plan, show_survey, survey_document
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.survey.run import open_survey

    if dry_run and html:
        raise IsaforgeError("--dry-run has no results for --html to show", "leave one of them out")
    progress = TerminalProgress()
    with open_survey(source, options, progress) as survey:
        if dry_run:
            if as_json:
                print_json(plan_document(survey))
            else:
                show_plan(survey)
            return
        tally = survey.read(progress)
        if as_json:
            print_json(survey_document(survey, tally))
        else:
            show_survey(survey, tally)
        if html:
            from isaforge.report.html.audit import write_survey_page

            write_survey_page(html, survey.source.label, survey.audits())
    if tally.unreadable or tally.beyond_claim:
        raise click.exceptions.Exit(Exit.INCOMPLETE if tally.unreadable else Exit.FINDING)
