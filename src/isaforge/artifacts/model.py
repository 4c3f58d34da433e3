"""What every kind of artifact has in common."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from isaforge.artifacts.bundle import BundledBuild
from isaforge.artifacts.claims import NO_CLAIM, Claim
from isaforge.artifacts.members import Member, one_line
from isaforge.base.errors import IsaforgeError
from isaforge.base.text import redact

Kind = Literal["wheel", "conda", "binary", "folder"]


@dataclass(frozen=True)
class Artifact:
    """What a package, binary or folder says of itself."""

    path: str
    """For an installed package, its `.dist-info` folder or its file in `conda-meta`."""
    kind: Kind
    name: str | None = None
    version: str | None = None
    build: str | None = None
    """A conda package's build string, or a wheel's variant label."""
    claim: Claim = NO_CLAIM
    bundle: tuple[BundledBuild, ...] = ()
    environment: str | None = None
    """The environment that it is installed in."""
    subdir: str | None = None
    """A conda package's platform, such as `linux-64` or `noarch`."""

    @property
    def title(self) -> str:
        if self.name:
            label = f"[{self.build}]" if self.build and self.kind == "wheel" else None
            return one_line(" ".join(filter(None, [self.name, self.version, label])))
        return "files that no package owns" if self.environment else one_line(self.path)


@dataclass(frozen=True)
class Tree:
    """An artifact that lies unpacked on the disk."""

    artifact: Artifact
    root: Path
    files: tuple[str, ...]
    """Relative to `root`."""
    editable: str | None = None
    """Where the code of an editable install lies, which is not among its `files`."""


@dataclass(frozen=True)
class Contents:
    """An artifact that is open for reading."""

    artifact: Artifact
    members: Iterable[Member]
    size: int | None = None
    """The sum of the members' sizes, where it is known beforehand."""
    sequential: bool = False
    """A member must be done with before the next is asked for."""
    stamp: str | None = None
    """Of a tree: the same for as long as none of its files is written, added or removed."""


@dataclass(frozen=True)
class Unreadable:
    """An input that could not be read, of which nothing is therefore known."""

    path: str
    message: str
    remedy: str | None = None

    @classmethod
    def because(cls, path: str | Path, error: IsaforgeError | OSError) -> Unreadable:
        if isinstance(error, IsaforgeError):
            return cls(str(path), error.message, error.remedy)
        # A path has lost the double slash by which a URL's secrets are found.
        if address := re.match(r"(https?):/+(.*)", Path(path).as_posix()):
            url = redact(f"{address[1]}://{address[2]}")
            return cls(url, f"{url} is an address, not a file", "download it, and audit the file")
        message = f"cannot read {path}: {error.strerror or error}"
        return cls(str(path), message, "check the path and its permissions")

    def as_error(self) -> IsaforgeError:
        return IsaforgeError(self.message, self.remedy)


@dataclass(frozen=True)
class OpenedLock:
    """A lock file whose packages have been downloaded."""

    path: Path
    packages: tuple[Path, ...]
    unread: tuple[Unreadable, ...] = ()


Source = Path | Tree
"""An artifact that has been found but not opened: one file, or a tree of them."""
