"""A file that a channel or an index publishes, and choosing among such files."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from isaforge.base.download import RemoteFile, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.text import redact


@dataclass(frozen=True)
class Published:
    """One package file, as its index lists it."""

    name: str
    version: str
    platform: str
    """A conda subdir, or a wheel's platform tag."""
    file_name: str
    url: str = field(repr=False)
    """May hold a token."""
    checksum: str | None = None
    """SHA-256, or MD5 where an old index gives nothing else."""
    size: int | None = None
    revision: str | None = None
    """For a served file without a checksum, a digest of what the server says of it."""
    depends: tuple[str, ...] | None = None
    """A conda package's dependencies in the index, which a patch may have changed."""
    timestamp: int | None = None
    is_indexed: bool = True
    """False for a package in a local channel's folder that the index has yet to list."""
    listing_error: str | None = None
    """Set where it stands for a file, or all those of a package, that could not be listed."""

    @classmethod
    def unlisted(cls, name: str, address: str, error: IsaforgeError) -> Published:
        return cls(name, "", "", name, f"{address.rstrip('/')}/{name}", listing_error=error.message)

    @property
    def file(self) -> RemoteFile:
        return RemoteFile(self.url, self.checksum, self.size)

    @property
    def location(self) -> str:
        """Its path or URL, safe to show and to store."""
        return str(local_path(self.url) or redact(self.url))

    @property
    def key(self) -> str | None:
        """What tells this content from any other. None where nothing does."""
        return self.checksum or self.revision


@dataclass(frozen=True)
class Selection:
    """Which files to survey. Names and platforms are shell patterns."""

    names: tuple[str, ...] = ()
    version: str | None = None
    """A constraint such as `>=2,<3`. A bare `2.4` stands for `2.4.*`."""
    platforms: tuple[str, ...] = ()
    """With none, the platforms that x86-64 CPUs run."""


def matches_any(text: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")
