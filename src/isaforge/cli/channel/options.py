"""The options that `channel survey` and `channel patch` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from isaforge.cli.shared import FILE

_OPTIONS = (
    click.option(
        "--name",
        "names",
        metavar="PATTERN",
        multiple=True,
        help="Only packages of this name, such as numpy or 'lib*'. May be repeated.",
    ),
    click.option("--version", metavar="SPEC", help="Only these versions, such as 2.4 or '>=2,<3'."),
    click.option(
        "--platform",
        "platforms",
        metavar="PATTERN",
        multiple=True,
        help="Only this conda subdir or wheel platform tag. May be repeated.  "
        "[default: all that x86-64 runs]",
    ),
    click.option(
        "--database",
        type=FILE,
        help="The SQLite file that keeps the results.  [default: one in your cache]",
    ),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Do the reading on this Dask cluster."),
)


def survey_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `options`."""

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        from isaforge.survey.published import Selection
        from isaforge.survey.run import SurveyOptions

        selection = Selection(*map(values.pop, ("names", "version", "platforms")))
        options = SurveyOptions(selection, *map(values.pop, ("database", "jobs", "scheduler")))
        command(options=options, **values)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered
