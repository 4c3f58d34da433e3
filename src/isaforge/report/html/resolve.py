"""The page of `isaforge resolve`: each package of each CPU's environment."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from isaforge.audit.wording import cpu_phrase, leading
from isaforge.conda.channels.records import Record, name_in
from isaforge.conda.resolve import Outcome, Resolution
from isaforge.isa.features import display, level_covering
from isaforge.report.html.audit import audit_cell
from isaforge.report.html.page import Cell, HtmlPage, Row, write_page


def write_resolve_page(path: Path, resolution: Resolution) -> None:
    asked = list(map(name_in, resolution.specs))
    installed = {record.name for outcome in resolution.outcomes for record in outcome.environment}
    names = dict.fromkeys([*asked, *sorted(installed)])
    basis = "judged from its machine code" if resolution.audited else "by what it declares"
    page = HtmlPage(
        f"Installing {' '.join(resolution.specs)}",
        f"What each CPU gets from {', '.join(resolution.channels)}, {basis}.",
        [outcome.cpu for outcome in resolution.outcomes],
        [_row(name, name in asked, resolution) for name in names],
    )
    write_page(path, page)


def _row(name: str, asked: bool, resolution: Resolution) -> Row:
    cells, needs, is_audited = [], set[str](), False
    for outcome in resolution.outcomes:
        record = next((each for each in outcome.environment if each.name == name), None)
        if record:
            audit = outcome.audits.get(record)
            is_audited |= audit is not None
            needs |= audit.requires if audit else record.claimed
            cell = _cell(record, outcome)
            cells.append(replace(cell, caption=f"{record.version} {record.build}"))
        elif outcome.failure and asked:
            cells.append(Cell("no", outcome.failure, caption="gets nothing"))
        else:
            cells.append(Cell("absent", f"{cpu_phrase(outcome.cpu)} does not install {name}."))
    most = f"at most {display(leading(frozenset(needs)))}" if needs else ""
    level = level_covering(needs) if needs or is_audited else None
    caption = "asked for" if asked else ""
    return Row(name, caption, level, most if level else "not known", cells)


def _cell(record: Record, outcome: Outcome) -> Cell:
    where = cpu_phrase(outcome.cpu)
    if missing := outcome.cpu.lacks(record.claimed):
        return Cell(
            "no", f"{record} declares that it needs {display(missing)}, which {where} lacks."
        )
    if audit := outcome.audits.get(record):
        return audit_cell(audit, outcome.cpu)
    explanation = f"{where} installs {record} from {record.channel}. Its code was not audited."
    return Cell("installs", explanation)
