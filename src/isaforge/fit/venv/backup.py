"""Putting an environment back when an installer fails or is interrupted halfway."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from isaforge.base.scratch import scratch_folder


@contextmanager
def restored_on_failure(folders: Collection[Path], files: Collection[Path]) -> Iterator[None]:
    """If the block raises, what is new below `folders` goes, and `files` come back."""
    before = {path for folder in folders for path in _below(folder)}
    with scratch_folder(next(iter(folders)).parent) as scratch:
        copies = {file: scratch / str(n) for n, file in enumerate(files) if file.is_file()}
        for file, copy in copies.items():
            _keep(file, copy)
        try:
            yield
        except BaseException:
            new = {path for folder in folders for path in _below(folder)} - before
            # A folder sorts before what it holds.
            for path in map(Path, sorted(new, reverse=True)):
                (path.rmdir if path.is_dir() and not path.is_symlink() else path.unlink)()
            for file, copy in copies.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(copy, file)
            raise


def _below(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        yield from (f"{parent}{os.sep}{name}" for name in [*folders, *files])


def _keep(file: Path, copy: Path) -> None:
    """An installer removes a file before it writes another, so a second link keeps the old one."""
    try:
        copy.hardlink_to(file)
    except OSError:
        shutil.copy2(file, copy)
