"""The table of which CPU generations run which artifact."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import chosen_build, runs_on
from isaforge.isa.cpu import Cpu
from isaforge.isa.names import generations
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

STYLES = {"yes": GOOD, "no": BAD, "unsure": UNSURE}

_SCREENFUL = 20


def show_generations(named: Sequence[tuple[str, ArtifactAudit]], *, in_full: bool) -> None:
    """Unless `in_full`, one row stands for all that run on every generation.

    The names come last, where a long one squeezes no column.
    """
    cpus = generations()
    few_have_code = sum(bool(audit.binaries) for _, audit in named) <= _SCREENFUL
    rows = [
        [*(_cell(audit, cpu) for cpu in cpus), styled(name)]
        for name, audit in named
        if in_full
        or (few_have_code and audit.binaries)
        or any(runs_on(audit, cpu) != "yes" for cpu in cpus)
    ]
    if others := len(named) - len(rows):
        name = f"{others} more" if rows else f"all {others}"
        rows.append([*(styled("yes", GOOD) for _ in cpus), styled(name, QUIET)])
    names = [styled(cpu.name, "bold") for cpu in cpus]
    levels = [styled(f"v{cpu.level}", QUIET) for cpu in cpus]
    _show_columns([[*names, Text()], [*levels, Text()], *rows])


def _show_columns(rows: Sequence[Sequence[Text]]) -> None:
    widths = [max(map(len, column)) + 1 for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        line = Text.assemble(*(cell + " " * (width - len(cell)) for cell, width in cells))
        line.rstrip()
        say(line)


def _cell(audit: ArtifactAudit, cpu: Cpu) -> Text:
    answer, build = runs_on(audit, cpu), chosen_build(audit, cpu)
    return styled(f"yes v{build.level}" if build and answer == "yes" else answer, STYLES[answer])
