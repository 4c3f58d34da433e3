"""The table of which CPU generations run which artifact."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.judge import chosen_build, runs_on
from isaforge.isa.cpu import Cpu
from isaforge.isa.names import GENERATIONS, named_cpu
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

STYLES = {"yes": GOOD, "no": BAD, "unsure": UNSURE}

_SCREENFUL = 20


def show_generations(named: Sequence[tuple[str, ArtifactAudit]], *, in_full: bool) -> None:
    """Unless `in_full`, one row stands for all that run on every generation.

    The names come last, where a long one squeezes no column.
    """
    cpus = [named_cpu(name) for name in GENERATIONS]
    few_have_code = sum(bool(audit.binaries) for _, audit in named) <= _SCREENFUL
    rows = [
        (name, audit)
        for name, audit in named
        if in_full
        or (few_have_code and audit.binaries)
        or any(runs_on(audit, cpu) != "yes" for cpu in cpus)
    ]
    widths = [max(len(cpu.name), len("unsure")) + 1 for cpu in cpus]

    def line(cells: Sequence[Text], name: str | Text) -> None:
        padded = (
            cell + " " * (width - len(cell)) for cell, width in zip(cells, widths, strict=True)
        )
        whole = Text.assemble(*padded, " ", styled(name) if isinstance(name, str) else name)
        whole.rstrip()
        say(whole)

    line([styled(cpu.name, "bold") for cpu in cpus], "")
    line([styled(f"v{cpu.level}", QUIET) for cpu in cpus], "")
    for name, audit in rows:
        line([_cell(audit, cpu) for cpu in cpus], name)
    if others := len(named) - len(rows):
        name = f"{others} more" if rows else f"all {others}"
        line([styled("yes", GOOD)] * len(cpus), styled(name, QUIET))


def _cell(audit: ArtifactAudit, cpu: Cpu) -> Text:
    answer, build = runs_on(audit, cpu), chosen_build(audit, cpu)
    return styled(f"yes v{build.level}" if build and answer == "yes" else answer, STYLES[answer])
