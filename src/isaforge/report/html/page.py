"""The page, which knows nothing of the command whose result it shows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from isaforge import __version__
from isaforge.audit.findings import Finding
from isaforge.audit.results import Evidence
from isaforge.audit.wording import evidence_sentence
from isaforge.base.files import replacing
from isaforge.base.templating import stream_template
from isaforge.base.text import printable, redact
from isaforge.isa.cpu import Cpu

Mark = Literal["no", "unsure", "installs", "yes", "absent"]

# The worst comes first, which is the order of a sorted column.
_LABELS: dict[Mark, str] = {
    "no": "✗ fails",
    "unsure": "? unsure",
    "installs": "○ installs",
    "yes": "✓ runs",
    "absent": "not used",
}


@dataclass(frozen=True)
class Cell:
    """One package on one CPU."""

    mark: Mark
    explanation: str
    evidence: tuple[Evidence, ...] = ()
    caption: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    caption: str
    level: int | None
    requires: str
    """The features that make its level, or why it has none."""
    cells: Sequence[Cell]
    findings: Sequence[Finding] = ()

    @property
    def evidence(self) -> list[Evidence]:
        """That of all its cells, each piece once."""
        return list(dict.fromkeys(each for cell in self.cells for each in cell.evidence))


@dataclass(frozen=True)
class HtmlPage:
    title: str
    summary: str
    cpus: Sequence[Cpu]
    rows: Iterable[Row]
    """Gone through once, so that a large survey need not be in memory."""


def write_page(path: Path, page: HtmlPage) -> None:
    chunks = stream_template(
        "report/page.html.j2",
        page=page,
        labels=_LABELS,
        ranks={mark: rank for rank, mark in enumerate(_LABELS)},
        sentence=evidence_sentence,
        version=__version__,
    )
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(printable(redact(chunk)) for chunk in chunks)
