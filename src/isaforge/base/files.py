"""Writing files so that a failure or an interrupt leaves what was there before."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs

from isaforge.base.errors import IsaforgeError
from isaforge.base.scratch import scratch_file, scratch_folder

_UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)


class UnwritableCacheError(IsaforgeError, OSError):
    """Also an `OSError`, so that code which can do without the cache passes over it."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` when the block ends without an error.

    A file that is replaced keeps its permissions, and a symbolic link is written through.
    """
    path = path.resolve()
    with scratch_beside(path) as folder:
        yield folder / path.name
        _replace(path, folder / path.name)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder from which a rename to `path` is atomic."""
    with ExitStack() as stack:
        with writing_to(path):
            folder = stack.enter_context(scratch_folder(_place_for_scratch(path)))
        yield folder


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Where `path` is in the cache and cannot be written, say how to choose another cache."""
    try:
        yield
    except OSError as error:
        if error.errno in _UNWRITABLE and _cache_part(path):
            raise unwritable_cache(error.strerror) from error
        raise


def unwritable_cache(cause: str | None) -> UnwritableCacheError:
    variable = "WIN_PD_OVERRIDE_LOCAL_APPDATA" if os.name == "nt" else "XDG_CACHE_HOME"
    return UnwritableCacheError(
        f"cannot write to the cache {cache_dir('')}: {cause}",
        f"set {variable} to a folder that you may write to",
    )


def write_file(path: Path, content: str | bytes) -> None:
    """Write one file atomically. Text is UTF-8, with its line ends as given."""
    write_files({path: content})


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files, none of which changes until all are on the disk."""
    with ExitStack() as stack:
        written = {}
        for name, content in contents.items():
            with writing_to(path := name.resolve()):
                written[path] = stack.enter_context(scratch_file(_place_for_scratch(path)))
            written[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, scratch in written.items():
            _replace(path, scratch)


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cache_dir(purpose: str) -> Path:
    """The folder under the user's cache for one purpose. It may not exist yet."""
    return platformdirs.user_cache_path("isaforge", appauthor=False) / purpose


def _replace(path: Path, scratch: Path) -> None:
    if path.exists():
        shutil.copymode(path, scratch)
    with writing_to(path):
        scratch.replace(path)


def _place_for_scratch(path: Path) -> Path:
    """Each part of the cache has one, where any later run finds what a kill left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return _cache_part(path) or path.parent


def _cache_part(path: Path) -> Path | None:
    cache = cache_dir("").resolve()
    return next((folder for folder in path.resolve().parents if folder.parent == cache), None)
