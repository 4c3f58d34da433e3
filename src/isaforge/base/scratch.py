"""Scratch folders and files. Each is locked while in use, so one that a kill left is known."""

from __future__ import annotations

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isaforge.base.locking import try_lock

_PREFIX = "isaforge-scratch-"
_NAME = re.compile(rf"\.?{_PREFIX}\w{{8}}")


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder, in `parent` or else among the system's temporary files."""
    # Beside a user's files it is hidden, so that indexers and mirrors pass over it.
    prefix = f".{_PREFIX}" if parent else _PREFIX
    parent = parent or Path(tempfile.gettempdir())
    _clear_once(parent)
    held = None
    # Until we hold its lock, another process may take a new folder for one that a kill left.
    while not held:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        held = try_lock(folder / "lock")
    try:
        with held:
            (folder / "files").mkdir()
            yield folder / "files"
    finally:
        _remove(folder)


@contextmanager
def scratch_file(parent: Path) -> Iterator[Path]:
    """Yield a path in `parent` to write and rename. It is its own lock, so nothing else is left."""
    if os.name == "nt":  # where a locked file can be neither written nor renamed
        with scratch_folder(parent) as folder:
            yield folder / "file"
        return
    _clear_once(parent)
    held = None
    while not held:
        parent.mkdir(parents=True, exist_ok=True)
        path = parent / f".{_PREFIX}{os.urandom(4).hex()}"
        held = try_lock(path, for_all=False)
    with held:
        yield path


def remove_scratch(folder: Path) -> None:
    """Remove what `scratch_folder` yielded to a process that has died."""
    _remove(folder.parent)


def clear_scratch(parent: Path) -> None:
    """Remove the scratch files and folders in `parent` that no process is using."""
    for path in parent.glob(f"*{_PREFIX}*"):
        with suppress(OSError):
            is_ours = _NAME.fullmatch(path.name) and not path.is_symlink()
            lock = path / "lock" if path.is_dir() else path
            if is_ours and (held := try_lock(lock, if_unsupported=False)):
                with held:
                    if lock != path:
                        _remove(path)


_clear_once = functools.lru_cache(maxsize=1024)(clear_scratch)
"""Listing a folder for each of the thousands of files that go into it would be too slow."""


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # Some tools, such as Go, leave what they download read-only.
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in [*folders, *files]):
                with suppress(OSError):
                    if not path.is_symlink() and (os.name == "nt" or path.is_dir()):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
