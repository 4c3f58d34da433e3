"""Changing several files of one folder so that a kill leaves nothing half done.

New files are written aside, with a plan. One rename then makes the change pending, and its steps
are carried out in order. Whoever next takes the folder's lock finishes a pending change.
"""

from __future__ import annotations

import errno
import filecmp
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from isaforge.base.errors import refuse_newer
from isaforge.base.files import replacing
from isaforge.base.locking import locked
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import clear_scratch, scratch_folder

_LOCK = ".isaforge-lock"
_PENDING = ".isaforge-pending"
_VERSION = 1


class Transaction:
    """Changes to files below `folder`. They are made in the order in which they were last named."""

    def __init__(self, folder: Path, stage: Path, resumed: dict[str, Any] | None) -> None:
        self.folder = folder
        self.steps: dict[Path, Path | None] = {}
        """By file, where its new content is. None removes it."""
        self.memo: dict[str, Any] = {}
        """What to tell the process that finishes this change, should this one be killed."""
        self.resumed = resumed
        """The memo of a killed change that was finished before this one began."""
        self._stage = stage

    def staged(self, path: Path) -> Path:
        """Where to write the new content of `path`."""
        staged = self._stage / "new" / path.relative_to(self.folder)
        staged.parent.mkdir(parents=True, exist_ok=True)
        self.steps.pop(path, None)
        self.steps[path] = staged
        return staged

    def write(self, path: Path, content: str | bytes) -> None:
        self.staged(path).write_bytes(content.encode() if isinstance(content, str) else content)

    def remove(self, path: Path) -> None:
        """Remove a file, and the folders that this leaves empty."""
        self.steps.pop(path, None)
        self.steps[path] = None

    def postpone(self, path: Path) -> None:
        """Make a file's change after all that have been named so far."""
        self.steps[path] = self.steps.pop(path)


@contextmanager
def changing(folder: Path, progress: Progress = SILENT) -> Iterator[Transaction]:
    """Lock a folder, which need not exist, and make the changes if the block ends well."""
    is_new = not folder.exists()
    try:
        with locked(folder / _LOCK, progress):
            clear_scratch(folder)
            resumed = _resume(folder, progress)
            with scratch_folder(folder) as stage:
                yield (transaction := Transaction(folder, stage, resumed))
                if transaction.steps:
                    plan = _plan(transaction, stage)
                    (stage / "plan.json").write_text(json.dumps(plan))
                    stage.rename(folder / _PENDING)
                    _carry_out(folder, plan)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def finish_pending(folder: Path, progress: Progress = SILENT) -> None:
    """Finish and tidy up after a killed change. Call this before judging what a folder holds."""
    if (folder / _PENDING).exists() or (folder / _LOCK).exists():
        with changing(folder, progress):
            pass


def discard(folder: Path) -> None:
    """Remove a folder in one step, so that no kill leaves a part of it."""
    with scratch_folder(folder.parent) as scratch:
        folder.rename(scratch / "done")


def _plan(transaction: Transaction, stage: Path) -> dict[str, Any]:
    steps = [
        [path.relative_to(transaction.folder).as_posix(), staged is not None, _state(path)]
        for path, staged in transaction.steps.items()
    ]
    inode = stage.stat().st_ino
    return {"schema": _VERSION, "inode": inode, "steps": steps, "memo": transaction.memo}


def _state(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None


def _resume(folder: Path, progress: Progress) -> dict[str, Any] | None:
    pending = folder / _PENDING
    if not pending.exists():
        return None
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        plan = json.loads((pending / "plan.json").read_bytes())
        refuse_newer(pending, plan["schema"], _VERSION)
        # A plan that came with a clone or an archive is a stranger's, and is never obeyed.
        is_ours = plan["inode"] == pending.lstat().st_ino
        if is_ours and all(_can_resume(folder, *step) for step in plan["steps"]):
            progress.note(f"Finishing an interrupted change to {folder}")
            _carry_out(folder, plan)
            return dict(plan["memo"])
    progress.warn(f"dropping an interrupted change to {folder}, whose files have changed since")
    discard(pending)
    return None


def _can_resume(folder: Path, name: str, writes: bool, before: list[int] | None) -> bool:
    """Whether a step is done already, or would replace only what it was meant to."""
    staged, path = folder / _PENDING / "new" / name, folder / name
    if not (staged if writes else path).exists() or _state(path) == before:
        return True
    return writes and path.exists() and filecmp.cmp(staged, path, shallow=False)


def _carry_out(folder: Path, plan: dict[str, Any]) -> None:
    for name, writes, _ in plan["steps"]:
        if not writes:
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (folder / parent).rmdir()
        elif (staged := folder / _PENDING / "new" / name).exists():
            _move(staged, (folder / name).resolve())
    discard(folder / _PENDING)


def _move(staged: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        with suppress(PermissionError):
            shutil.copymode(path, staged)
    try:
        staged.replace(path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with replacing(path) as scratch:
            shutil.copy(staged, scratch)
        staged.unlink()
