"""Bringing feedstocks to the levels asked for: edit, verify, write, rerender."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.process import run
from isaforge.base.programs import require_program
from isaforge.base.progress import SILENT, Progress
from isaforge.base.transaction import changing, finish_pending
from isaforge.feedstock.edit.changes import Request, edit_feedstock
from isaforge.feedstock.parse.feedstock import find_recipe, open_feedstock
from isaforge.feedstock.results import Change, FeedstockResult, Refusal
from isaforge.feedstock.review import review
from isaforge.feedstock.verify.builds import RENDER_SECONDS

_INSTALL_SMITHY = "conda install -c conda-forge conda-smithy, or leave out --rerender"


@dataclass(frozen=True)
class Steps:
    """What to do with an edit."""

    verify: bool = True
    write: bool = True
    rerender: bool = False
    pinning: Path | None = None
    """conda-forge's conda_build_config.yaml, to be used in place of the newest."""


def update_feedstocks(
    paths: Iterable[Path], request: Request, steps: Steps, progress: Progress = SILENT
) -> Iterator[FeedstockResult | Refusal]:
    """One feedstock's faults do not stop the others."""
    smithy = require_program("conda-smithy", _INSTALL_SMITHY) if steps.rerender else None
    for path in paths:
        try:
            result = _update(path, request, steps, progress)
        except InvalidInputError as refusal:
            yield Refusal(path, refusal.problems)
        except OSError as error:
            cause, remedy = error.strerror or str(error), "check permissions and free disk space"
            yield Refusal(path, (Problem(str(error.filename or path), None, cause, remedy),))
        else:
            yield _rerender(smithy, result, steps.pinning, progress) if smithy else result


def _update(path: Path, request: Request, steps: Steps, progress: Progress) -> FeedstockResult:
    finish_pending(find_recipe(path).parent, progress)
    feedstock = open_feedstock(path)
    edit = edit_feedstock(feedstock, request)
    verification = None
    if edit.changes and steps.verify:
        from isaforge.feedstock.verify.rendering import verify

        with progress.task(
            f"rendering {edit.recipe} before and after, for {RENDER_SECONDS} s at most"
        ):
            verification = verify(feedstock, edit, steps.pinning)
    if written := steps.write and bool(edit.changes):
        _write(edit.recipe.parent, edit.changes)
    findings = (*edit.mended, *review(open_feedstock(path), edit))
    return FeedstockResult(edit, findings, verification, written)


def _write(folder: Path, changes: Sequence[Change]) -> None:
    with changing(folder) as transaction:
        for change in changes:
            if (change.path.read_bytes() if change.path.exists() else None) != change.before:
                remedy = "run the command again"
                problem = Problem(str(change.path), None, "was changed meanwhile", remedy)
                raise InvalidInputError([problem])
            if change.after is None:
                transaction.remove(change.path)
            else:
                transaction.write(change.path, change.after)


def _rerender(
    smithy: Path, result: FeedstockResult, pinning: Path | None, progress: Progress
) -> FeedstockResult:
    folder = result.edit.folder
    command: list[str | Path] = [smithy, "rerender"]
    if pinning:
        command += ["--no-check-uptodate", "--exclusive-config-file", pinning.resolve()]
    with progress.task(f"rerendering {folder}"):
        process = run(command, cwd=folder, stderr=subprocess.STDOUT)
    if process.status == 0:
        return replace(result, rerendered=True)
    cause = process.last_words[:300]
    remedy = "the recipe is edited; run `conda-smithy rerender` there, or if offline give --pinning"
    problem = Problem(str(folder), None, f"conda-smithy rerender failed: {cause}", remedy)
    return replace(result, rerender_failure=problem)
