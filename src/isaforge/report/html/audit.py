"""The page of `isaforge audit` and `isaforge channel survey`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from isaforge.artifacts.model import Unreadable
from isaforge.artifacts.subdirs import X86_PLATFORMS
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.cpu import check_claim, check_side_needs
from isaforge.audit.checks.runs import chosen_build, verdict_on
from isaforge.audit.findings import Finding
from isaforge.audit.review import Review
from isaforge.audit.wording import cpu_phrase, hazard_phrase, leading
from isaforge.base.text import counted
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display
from isaforge.isa.names import generations
from isaforge.report.audit.order import sections
from isaforge.report.html.page import Cell, HtmlPage, Row, write_page

_SUMMARY = "Which CPUs run which package, judged from the machine code."


def write_audit_page(path: Path, review: Review) -> None:
    cpus = list(dict.fromkeys(filter(None, [review.target.cpu, *generations()])))
    shown, others = sections(review)
    audited = {audit.path for audit in review.artifacts}
    rows = [
        *(_unreadable_row(each, cpus) for each in review.unreadable if each.path not in audited),
        *(_row(each.audit, cpus, each.findings) for each in shown),
    ]
    left_out = f" Not shown: {counted(len(others), 'wheel')} for other platforms." if others else ""
    write_page(path, HtmlPage("Audit", _SUMMARY + left_out, cpus, rows))


def write_survey_page(
    path: Path, source: str, results: Iterable[ArtifactAudit | Unreadable]
) -> None:
    cpus = generations()
    rows = (
        _unreadable_row(result, cpus)
        if isinstance(result, Unreadable)
        else _row(result, cpus, list(check_claim(result)))
        for result in results
    )
    write_page(path, HtmlPage(f"Survey of {source}", _SUMMARY, cpus, rows))


def audit_cell(audit: ArtifactAudit, cpu: Cpu) -> Cell:
    verdict, where = verdict_on(audit, cpu), cpu_phrase(cpu)
    answer = verdict.runs
    if audit.level is None:
        return Cell(answer, f"{audit.title} holds no code for x86-64.")
    if answer != "yes":
        outlook = "will not run" if answer == "no" else "may or may not run"
        explanation = f"{audit.title} {outlook} on {where}: {verdict.reason}."
        return Cell(answer, explanation, verdict.evidence)
    explanation = f"{audit.title} requires nothing that {where} lacks."
    if audit.dispatched:
        explanation += f" It checks the CPU before it uses {display(audit.dispatched)}."
    if caveats := list(check_side_needs(audit, cpu.lacks)):
        explanation += "".join(f" But {caveat.message}" for caveat in caveats)
        evidence = tuple(each for caveat in caveats for each in caveat.evidence)
        return Cell(answer, explanation, evidence, "not in every use")
    build = chosen_build(audit, cpu)
    return Cell(answer, explanation, audit.evidence, f"v{build.level} build" if build else "")


def _requirement(audit: ArtifactAudit) -> str:
    if audit.level is None:
        return "another architecture"
    hazards = (f"crashes on {hazard_phrase(each)}" for each in audit.hazards)
    needs = dict.fromkeys(filter(None, [display(leading(audit.requires)), *hazards]))
    return "; ".join(needs) if audit.binaries else "no native code"


def _row(audit: ArtifactAudit, cpus: Sequence[Cpu], findings: Sequence[Finding]) -> Row:
    cells = [audit_cell(audit, cpu) for cpu in cpus]
    # A conda package can have the same file name on every platform.
    path = PurePath(audit.path)
    file = f"{path.parent.name}/{path.name}" if path.parent.name in X86_PLATFORMS else path.name
    caption = file if audit.name else ""
    return Row(audit.title, caption, audit.level, _requirement(audit), cells, findings)


def _unreadable_row(unreadable: Unreadable, cpus: Sequence[Cpu]) -> Row:
    cell = Cell("unsure", "Nothing is known of it.")
    finding = Finding(unreadable.path, "unanalysed", unreadable.message, unreadable.remedy)
    name = PurePath(unreadable.path).name
    return Row(name, "", None, "could not be read", [cell] * len(cpus), [finding])
