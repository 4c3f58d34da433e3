"""From the paths that a user names to artifacts, and from an artifact to its contents."""

from __future__ import annotations

import codecs
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isaforge.artifacts import conda
from isaforge.artifacts.archive import open_zip
from isaforge.artifacts.environments import (
    installed_conda_package,
    installed_package,
    installed_packages,
    is_environment,
)
from isaforge.artifacts.folders import tree_contents, walk
from isaforge.artifacts.lock_names import is_lock_name
from isaforge.artifacts.members import FileMember
from isaforge.artifacts.model import Artifact, Contents, Source, Tree, Unreadable
from isaforge.artifacts.wheel import wheel_contents
from isaforge.base.errors import IsaforgeError

PACKAGE_SUFFIXES = (".whl", ".conda", ".tar.bz2")

_MAY_BE_A_LOCK = re.compile(r"(?:(?:lock|explicit|spec)[^/]*\.(?:txt|ya?ml|toml)|\.lock)$")
_NOT_OURS = re.compile(r"(?:^|/)(?:(?:\.git|node_modules|site-packages)/|Cargo\.lock$)")


def find_sources(path: Path) -> Iterator[Source | Unreadable]:
    """The artifacts at `path`. A folder's loose files, which come last, are one of them."""
    try:
        if not path.is_dir():
            yield source_at(path)
        elif is_environment(path):
            yield from installed_packages(path)
        elif path.suffix == ".dist-info" or (path / conda.INDEX).is_file():
            yield source_at(path)
        else:
            yield from _in_folder(path)
    except (IsaforgeError, OSError) as error:
        yield Unreadable.because(path, error)


def find_locks(path: Path) -> list[Path]:
    """`path` if it is a lock file, or those in a folder. An environment's are not its own."""
    try:
        if not path.is_dir():
            return [path] if _is_lock(path) else []
        found = () if _holds_packages(path) else walk(path, stop_at=_holds_packages)
        return [path / each for each in found if isinstance(each, str) and _is_own_lock(path, each)]
    except OSError:  # auditing it says why
        return []


def source_at(path: Path) -> Source:
    """`path` as one artifact, whatever packages a folder there may hold."""
    if path.suffix == ".json" and path.parent.name == "conda-meta":
        return installed_conda_package(path)
    if not path.is_dir():
        return path
    if path.suffix == ".dist-info":
        return installed_package(path)
    files = []
    for found in walk(path, stop_at=lambda folder: False):
        if isinstance(found, Unreadable):
            raise found.as_error()
        files.append(str(found))
    if conda.INDEX not in files:
        return Tree(Artifact(str(path), "folder"), path, tuple(files))
    record = conda.read_record((path / conda.INDEX).read_bytes(), str(path / conda.INDEX))
    payload = tuple(name for name in files if not name.startswith("info/"))
    return Tree(conda.describe_record(record, path), path, payload)


@contextmanager
def open_source(source: Source) -> Iterator[Contents]:
    """Open an artifact. A file that is no archive is taken for a binary, for the caller to try."""
    if isinstance(source, Tree):
        yield tree_contents(source)
        return
    status = source.stat()
    if not stat.S_ISREG(status.st_mode):
        raise IsaforgeError(f"{source} is not a regular file", "save it to a file, and audit that")
    file = FileMember(source.name, str(source), status.st_size)
    head = file.head()
    if head.startswith(b"BZh") or source.name.endswith(".tar.bz2"):
        with conda.CondaPackage(source).contents() as contents:
            yield contents
    elif head.startswith(b"PK") or source.name.endswith(PACKAGE_SUFFIXES):
        with open_zip(source) as archive:
            if source.suffix == ".conda" or conda.is_conda_zip(archive):
                with conda.CondaPackage(source).contents() as contents:
                    yield contents
            elif _is_zip_of_packages(archive.namelist()):
                raise IsaforgeError(
                    f"{source} is a zip of packages", "unpack it, and audit the folder"
                )
            else:
                yield wheel_contents(archive, source)
    else:
        yield Contents(Artifact(str(source), "binary"), [file], file.size)


def _is_zip_of_packages(names: list[str]) -> bool:
    """As a CI service hands them over. Taken for one artifact, it could never fail."""
    packages = [name for name in names if name.endswith(PACKAGE_SUFFIXES) and name.count("/") <= 1]
    return bool(packages) and not any(".dist-info/" in name for name in names)


def _in_folder(root: Path) -> Iterator[Source | Unreadable]:
    loose = []
    for found in walk(root, stop_at=_holds_packages):
        if isinstance(found, Unreadable):
            yield found
        elif isinstance(found, Path):
            yield from find_sources(found)
        elif found.endswith(PACKAGE_SUFFIXES):
            yield root / found
        elif _is_own_lock(root, found):
            message = f"{root / found} is a lock file, whose packages were not downloaded"
            yield Unreadable(str(root / found), message, "give it to `isaforge audit`")
        else:
            loose.append(found)
    yield Tree(Artifact(str(root), "folder"), root, tuple(loose))


def _is_own_lock(root: Path, name: str) -> bool:
    """Whether a file that a walk came to locks the project's own wheels or conda packages."""
    return (
        _MAY_BE_A_LOCK.search(name) is not None
        and not _NOT_OURS.search(name)
        and _is_lock(root / name)
    )


def _is_lock(path: Path) -> bool:
    if path.name.endswith(PACKAGE_SUFFIXES) or not path.is_file():
        return False
    if is_lock_name(path.name):
        return True
    with suppress(OSError), path.open("rb") as stream:
        head = stream.read(64)
        # The reader of locks takes longer to import than a small audit takes.
        if b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            from isaforge.artifacts.locks import is_lock_file

            return is_lock_file(path)
    return False


def _holds_packages(folder: Path) -> bool:
    try:
        return is_environment(folder) or (folder / conda.INDEX).is_file()
    except OSError:  # the walk reports it on going in
        return False
