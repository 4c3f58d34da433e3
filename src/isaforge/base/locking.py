"""Keeping two processes, of any users, from changing one thing at once."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from isaforge.base.progress import SILENT, Progress

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
"""What a file system without locks answers, as on some clusters."""
_POLL_SECONDS = 0.05


@contextmanager
def locked(lock_file: Path, progress: Progress = SILENT) -> Iterator[None]:
    """Hold a lock, waiting for it if need be. The lock of a killed process is free."""
    has_waited = False
    while True:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        if held := try_lock(lock_file):
            break
        if not has_waited:
            progress.note(f"Waiting for another isaforge that is using {lock_file.parent}")
        has_waited = True
        time.sleep(_POLL_SECONDS)
    with held:
        yield


def try_lock(
    lock_file: Path, *, if_unsupported: bool = True, for_all: bool = True
) -> ExitStack | None:
    """Take a lock if it is free. Closing the result releases it, and removes its file.

    `if_unsupported` says whether it counts as free on a file system that has no locks.
    `for_all` lets every user write a new lock file, without which NFS would not let them lock it.
    """
    from filelock import lock_descriptor

    with ExitStack() as stack:
        try:
            descriptor = _open(lock_file, for_all)
            stack.callback(os.close, descriptor)
            if not lock_descriptor(descriptor, blocking=False):
                return None
            # Its last holder may have removed the file since we opened it.
            if not os.path.samestat(os.fstat(descriptor), lock_file.stat()):
                return None
        except (FileNotFoundError, FileExistsError):
            return None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            if not if_unsupported:
                return None
        held = ExitStack()
        # The file must go while it is locked, but Windows lets it go only once it is closed.
        if os.name == "nt":
            held.callback(_remove, lock_file)
        held.push(stack.pop_all())
        held.callback(_remove, lock_file)
        return held


def _open(lock_file: Path, for_all: bool) -> int:
    flags = getattr(os, "O_NOFOLLOW", 0)
    try:
        return os.open(lock_file, flags | os.O_RDWR)
    except PermissionError:
        return os.open(lock_file, flags | os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(lock_file, flags | os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
    if for_all and os.name != "nt":
        with suppress(OSError):
            os.fchmod(descriptor, 0o666)
    return descriptor


def _remove(lock_file: Path) -> None:
    with suppress(OSError):
        lock_file.unlink()
