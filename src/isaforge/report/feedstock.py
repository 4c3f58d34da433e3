"""What `isaforge feedstock` did, or would do."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from rich.text import Text

from isaforge.base.errors import InvalidInputError
from isaforge.feedstock.results import (
    Edit,
    FeedstockResult,
    Kind,
    RecipeFinding,
    Refusal,
    Verification,
)
from isaforge.report import terminal
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, styled

Result = FeedstockResult | Refusal

_STATUS = {
    "changed": ("changed", GOOD),
    "due": ("a change is due", UNSURE),
    "current": ("up to date", GOOD),
    "not-compiled": ("nothing is compiled for x86-64, so there is nothing to level", QUIET),
    "refused": ("refused", BAD),
}
_ROLES = {
    "compiled": "levelled",
    "follows": "following",
    "held": "at v1 only",
    "unchanged": "as they were",
}
_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show_feedstocks(results: Sequence[Result], *, as_patch: bool) -> None:
    """With `as_patch`, standard output holds the patch and nothing else."""
    for result in results:
        if isinstance(result, Refusal):
            terminal.error(InvalidInputError(result.problems))
            continue
        if as_patch:
            _show_patch(_patch(result.edit, alone=len(results) == 1))
        elif len(results) == 1:
            _show_summary(result)
        _show_findings(result, stderr=as_patch)
    if len(results) > 1 and not as_patch:
        terminal.table(["feedstock", "status", "levels", "CI jobs", "rendered"], map(_row, results))
    _show_next_step([result for result in results if isinstance(result, FeedstockResult)])


def feedstock_document(results: Sequence[Result]) -> dict[str, object]:
    return {"feedstocks": [_entry(result) for result in results]}


def _status(result: Result) -> str:
    if isinstance(result, Refusal):
        return "refused"
    if result.edit.changes:
        return "changed" if result.written else "due"
    return "current" if "compiled" in result.edit.outputs.values() else "not-compiled"


def _show_summary(result: FeedstockResult) -> None:
    edit = result.edit
    status = _status(result)
    bare = ", with no levels" if status == "current" and not edit.levels else ""
    terminal.say(f"{edit.recipe}: ", styled(*_STATUS[status]), bare)
    if not edit.levels and not edit.changes:
        return
    roles = {
        label: ", ".join(name for name, own in edit.outputs.items() if own == role)
        for role, label in _ROLES.items()
    }
    terminal.fields(
        {
            "levels": _levels_by_platform(edit.levels) or "none",
            **(roles if edit.levels and len(edit.outputs) > 1 else {}),
            "numbers": _numbers(edit),
            "files": ", ".join(_name(change.path, edit) for change in edit.changes),
            "CI jobs": _jobs(edit) if edit.changes else "",
            "rendered": _rendered(result.verification),
            "rerendered": "by conda-smithy" if result.rerendered else "",
        }
    )


def _rendered(verification: Verification | None) -> str:
    if not verification or not verification.jobs:
        return ""
    return (
        f"{len(verification.jobs)} jobs by {verification.renderer}, before and after: "
        "each level is there, and nothing else changed"
    )


def _show_findings(result: FeedstockResult, *, stderr: bool) -> None:
    for finding in result.findings:
        label = styled("warning: ", UNSURE)
        if finding.mended:
            label = styled("mended: " if result.written else "would mend: ", GOOD)
        terminal.say(label, str(finding.problem), stderr=stderr)
        if finding.problem.remedy:
            terminal.next_step(finding.problem.remedy, stderr=stderr)
    if stderr and result.edit.changes:
        terminal.say(f"{result.edit.recipe}: CI jobs: {_jobs(result.edit)}", stderr=True)
    if result.verification and (reason := result.verification.skipped):
        extent = "all of the edit" if result.verification.jobs else "the edit"
        message = f"could not check {extent} with {result.verification.renderer}: {reason}"
        terminal.say(styled("warning: ", UNSURE), f"{result.edit.recipe}: {message}", stderr=stderr)
    if result.rerender_failure:
        terminal.error(InvalidInputError([result.rerender_failure]))


def _show_next_step(results: Sequence[FeedstockResult]) -> None:
    written = [result for result in results if result.written and not result.rerender_failure]
    mended = [
        str(result.edit.recipe)
        for result in written
        if any(finding.mended and finding.kind is not Kind.NUMBERS for finding in result.findings)
    ]
    steps = []
    if mended:
        steps.append(
            f"raise the build number in {', '.join(mended)}, "
            "so that the mended builds replace the published"
        )
    if not all(result.rerendered for result in written):
        steps.append("run `conda-smithy rerender`")
    if steps:
        terminal.next_step("; then ".join(steps))


def _row(result: Result) -> list[str | Text]:
    status = _status(result)
    label = styled(_STATUS[status][0].partition(" for ")[0], _STATUS[status][1])
    if isinstance(result, Refusal):
        return [str(result.folder), label, "", "", ""]
    edit, verification = result.edit, result.verification
    levels = _levels(sorted({level for own in edit.levels.values() for level in own}))
    rendered = ""
    if verification:
        rendered = "no" if not verification.jobs else "in part" if verification.skipped else "yes"
    return [
        str(edit.folder),
        label,
        levels,
        f"{edit.jobs_added:+}" if edit.changes else "",
        rendered,
    ]


def _levels(levels: Iterable[int]) -> str:
    return ", ".join(f"v{level}" for level in levels)


def _levels_by_platform(levels: Mapping[str, tuple[int, ...]]) -> str:
    return "; ".join(
        f"{_levels(alike)} on {', '.join(name for name in levels if levels[name] == alike)}"
        for alike in dict.fromkeys(levels.values())
    )


def _numbers(edit: Edit) -> str:
    step = f"{edit.step} more at each level" if edit.step else ""
    raised = f"all raised by {edit.raised_by}, above the dropped builds" if edit.raised_by else ""
    return "; ".join(filter(None, [step, raised]))


def _jobs(edit: Edit) -> str:
    count = f"{abs(edit.jobs_added)} {'fewer' if edit.jobs_added < 0 else 'more'}"
    guess = "" if edit.jobs_are_counted else ", at one job a platform and level"
    shared = edit.levels and ", ".join(edit.shared_jobs)
    return count + guess + (f"; on {shared} each job builds every level" if shared else "")


def _name(path: Path, edit: Edit) -> str:
    return (path.relative_to(edit.folder) if path.is_relative_to(edit.folder) else path).as_posix()


def _patch(edit: Edit, *, alone: bool) -> bytes:
    """One feedstock's patch applies inside it; that of several, in the current folder."""
    return b"".join(
        change.patch(_name(change.path, edit) if alone else change.path.as_posix())
        for change in edit.changes
    )


def _show_patch(patch: bytes) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
        return
    for line in patch.decode(errors="replace").splitlines():
        terminal.say(styled(line, _PATCH_STYLES.get(line[:1], "")))


def _entry(result: Result) -> dict[str, object]:
    if isinstance(result, Refusal):
        problems = [asdict(problem) for problem in result.problems]
        return {"path": str(result.folder), "status": "refused", "problems": problems}
    edit, failure = result.edit, result.rerender_failure
    return {
        "path": str(edit.folder),
        "status": _status(result),
        "problems": [asdict(failure)] if failure else [],
        "recipe": str(edit.recipe),
        "key": edit.key,
        "levels_before": edit.levels_before,
        "levels": edit.levels,
        "outputs": edit.outputs,
        "step": edit.step,
        "raised_by": edit.raised_by,
        "jobs_added": edit.jobs_added,
        "shared_jobs": edit.shared_jobs,
        "files": [_name(change.path, edit) for change in edit.changes],
        "diff": _patch(edit, alone=True).decode(errors="replace"),
        "findings": [_finding(finding) for finding in result.findings],
        "verification": result.verification and asdict(result.verification),
        "rerendered": result.rerendered,
    }


def _finding(finding: RecipeFinding) -> dict[str, object]:
    return {"kind": finding.kind, "mended": finding.mended, **asdict(finding.problem)}
