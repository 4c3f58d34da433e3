"""Putting an environment back when an installer fails halfway, or when we are killed meanwhile."""

from __future__ import annotations

import os
import shutil
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from isaforge.base.errors import refuse_newer
from isaforge.base.progress import Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.transaction import changing, discard, finish_pending

_BACKUP = ".isaforge-backup"
_VERSION = 1


@dataclass(frozen=True)
class _Backup:
    """Paths are relative to the folder that holds the backup."""

    schema: int
    before: frozenset[str]
    kept: tuple[str, ...]
    """The copy of each is named by its place here."""
    arriving: frozenset[str]
    """What the new wheels put at the top of site-packages."""


@contextmanager
def restored_on_failure(
    folders: Sequence[Path], files: Collection[Path], wheels: Iterable[Path]
) -> Iterator[None]:
    """If the block raises, what is new below `folders` goes, and `files` come back.

    If it is killed, `undo_killed_repair` does that. `wheels` are those that it installs.
    """
    home = folders[0].parent
    kept = tuple(os.path.relpath(file, home) for file in files if file.is_file())
    with changing(home):
        backup = _Backup(_VERSION, _listing(folders), kept, frozenset(_top_names(wheels)))
        with scratch_folder(home) as scratch:
            for number, name in enumerate(kept):
                _keep(home / name, scratch / str(number))
            (scratch / "backup.json").write_bytes(msgspec.json.encode(backup))
            scratch.rename(home / _BACKUP)
        try:
            yield
        except BaseException:
            _restore(home, backup, _listing(folders) - backup.before)
            raise
        discard(home / _BACKUP)


def undo_killed_repair(folders: Sequence[Path], progress: Progress) -> None:
    """Whatever the user has added since stays. If that is a package, everything stays."""
    home = folders[0].parent
    finish_pending(home, progress)
    if not (home / _BACKUP).exists():
        return
    with changing(home, progress):
        backup = msgspec.json.decode((home / _BACKUP / "backup.json").read_bytes(), type=_Backup)
        refuse_newer(home / _BACKUP, backup.schema, _VERSION)
        tops = {name: Path(name).parts[1] for name in _listing(folders) - backup.before}
        # pip moves a package that it removes to a name that starts with a tilde.
        ours = {name for name, top in tops.items() if top in backup.arriving or top[0] == "~"}
        if any(name.endswith(".dist-info") for name in tops.keys() - ours):
            progress.warn("an earlier repair was killed, and may have lost a package")
            discard(home / _BACKUP)
        else:
            progress.note("Putting back what an earlier repair had changed when it was killed")
            _restore(home, backup, ours)


def _restore(home: Path, backup: _Backup, new: Iterable[str]) -> None:
    # A folder sorts before what it holds.
    for path in (home / name for name in sorted(new, reverse=True)):
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink(missing_ok=True)
    for number, name in enumerate(backup.kept):
        if (copy := home / _BACKUP / str(number)).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, home / name)
    discard(home / _BACKUP)


def _listing(folders: Sequence[Path]) -> frozenset[str]:
    return frozenset(
        f"{relative}{os.sep}{name}"
        for folder in folders
        for parent, children, files in os.walk(folder)
        for relative in [os.path.relpath(parent, folders[0].parent)]
        for name in [*children, *files]
    )


def _top_names(wheels: Iterable[Path]) -> Iterator[str]:
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            yield from (name.partition("/")[0] for name in archive.namelist())


def _keep(file: Path, copy: Path) -> None:
    """An installer removes a file before it writes another, so a second link keeps the old one."""
    try:
        copy.hardlink_to(file)
    except OSError:
        shutil.copy2(file, copy)
