"""Writing files so that a failure or an interrupt leaves what was there before."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` when the block ends without an error.

    A file that is replaced keeps its permissions, and a symbolic link is written through.
    """
    path = path.resolve()
    with scratch_beside(path) as folder:
        scratch = folder / path.name
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder from which a rename to `path` is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".isaforge-", dir=path.parent) as folder:
        yield Path(folder)


def write_file(path: Path, content: str | bytes) -> None:
    """Write one file atomically. Text is UTF-8, with its line ends as given."""
    write_files({path: content})


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files, none of which changes until all are on the disk."""
    with ExitStack() as stack:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            stack.enter_context(replacing(path)).write_bytes(data)


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cache_dir(purpose: str) -> Path:
    """The folder under the user's cache for one purpose. It may not exist yet."""
    return platformdirs.user_cache_path("isaforge", appauthor=False) / purpose
