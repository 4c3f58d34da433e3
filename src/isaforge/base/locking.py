"""Keeping two processes from changing one thing at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from isaforge.base.progress import SILENT, Progress


@contextmanager
def locked(lock_file: Path, progress: Progress = SILENT) -> Iterator[None]:
    """Hold a lock, waiting for it if need be. The lock of a killed process is free."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        progress.note(f"Waiting for another isaforge that is using {lock_file.parent}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
