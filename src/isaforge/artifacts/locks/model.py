"""What a lock file comes down to."""

from __future__ import annotations

from dataclasses import dataclass

from isaforge.base.download import RemoteFile


@dataclass(frozen=True)
class Lock:
    packages: tuple[RemoteFile, ...]
    skipped: tuple[str, ...]
    """A sentence for each part of the file that is not installed on the target."""
    unread: tuple[str, ...] = ()
    """A sentence for each package that is installed, and has no built file to audit."""
