"""Downloading the packages that lock files name, so that they can be audited."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from isaforge.artifacts.model import OpenedLock, Unreadable
from isaforge.artifacts.sources import find_locks
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress


def open_locks(
    paths: Iterable[Path], python: str | None, glibc: str | None, progress: Progress
) -> list[OpenedLock]:
    """Each lock file among `paths`, or in a folder among them."""
    locks = dict.fromkeys(lock for path in paths for lock in find_locks(path))
    return [_opened(lock, python, glibc, progress) for lock in locks]


def _opened(path: Path, python: str | None, glibc: str | None, progress: Progress) -> OpenedLock:
    # These take longer to import than a small audit takes.
    from isaforge.artifacts.locks import read_lock
    from isaforge.conda.channels.downloads import fetch_files

    try:
        lock = read_lock(path, python, glibc)
        for sentence in lock.skipped:
            progress.warn(f"{path}: not audited: {sentence}")
        packages = fetch_files(lock.packages, progress)
    except (IsaforgeError, OSError) as error:
        return OpenedLock(path, (), (Unreadable.because(path, error),))
    remedy = "install the lock, and audit the environment"
    unread = (Unreadable(str(path), f"{path}: not audited: {each}", remedy) for each in lock.unread)
    return OpenedLock(path, tuple(packages), tuple(unread))
