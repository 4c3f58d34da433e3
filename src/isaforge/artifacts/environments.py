"""Virtual environments and conda prefixes: which package owns which file."""

from __future__ import annotations

import csv
import json
import os
import posixpath
import sys
import sysconfig
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from isaforge.artifacts.claims import NO_CLAIM, conda_claim
from isaforge.artifacts.conda import describe_record, read_record
from isaforge.artifacts.folders import walk
from isaforge.artifacts.model import Artifact, Tree, Unreadable
from isaforge.artifacts.wheel import DistInfo
from isaforge.base.errors import IsaforgeError

_SITE_FOLDERS = ("lib*/p*/site-packages", "Lib/site-packages")
# A base prefix holds conda's package cache and the other environments.
_NOT_INSTALLED = ("pkgs", "envs", "conda-bld", "conda-meta")


@dataclass(frozen=True)
class Owner:
    """The installed package that a file belongs to."""

    name: str
    version: str
    build: str | None
    installer: Literal["conda", "pip"]
    prefix: Path


def active_environment() -> Path:
    """The activated environment, or else the one that isaforge runs in."""
    if activated := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return Path(activated)
    # A system Python's prefix is /usr, most of which is not Python's.
    return Path(sys.prefix if _is_prefix(Path(sys.prefix)) else sysconfig.get_path("platlib"))


def is_environment(folder: Path) -> bool:
    """Whether it is a prefix, or a folder that packages are installed in."""
    return _is_prefix(folder) or any(folder.glob("*.dist-info"))


def installed_packages(root: Path) -> Iterator[Tree | Unreadable]:
    """Each package in an environment, and last the files that none of them owns."""
    owned: set[str] = set()
    # conda's Python packages hold a .dist-info of their own, for the very same files.
    for package in _packages(root, but_not=owned):
        if isinstance(package, Tree):
            owned.update(package.files)
        yield package

    is_conda = (root / "conda-meta").is_dir()
    left_out = {root / name for name in _NOT_INSTALLED if is_conda}
    unowned = []
    for found in walk(root, stop_at=left_out.__contains__):
        if isinstance(found, Unreadable):
            yield found
        elif isinstance(found, str) and found not in owned and not found.endswith(".pyc"):
            unowned.append(found)
    claim = conda_claim([]) if is_conda else NO_CLAIM
    artifact = Artifact(str(root), "folder", claim=claim, environment=str(root))
    yield Tree(artifact, root, tuple(unowned))


def installed_package(dist_info: Path) -> Tree:
    """The one package that a `.dist-info` folder stands for."""
    if not (dist_info / "RECORD").is_file():
        raise IsaforgeError(
            f"{dist_info} has no RECORD to list its package's files",
            "audit the folder that it is in",
        )
    return _pip(dist_info, dist_info.parent)


def installed_conda_package(record: Path) -> Tree:
    """The package that a file in `conda-meta` stands for."""
    return _conda(record, record.parent.parent)


def owner_of(file: Path) -> Owner | None:
    """The package that installed `file`, found from its path alone."""
    in_real_folder = Path(os.path.realpath(file.parent), file.name)
    for path in dict.fromkeys([in_real_folder, Path(os.path.realpath(file))]):
        roots = [folder for folder in path.parents if is_environment(folder)]
        # The prefix is asked before its site-packages, where conda's files look like pip's.
        for root in sorted(roots, key=lambda folder: not _is_prefix(folder)):
            if owner := _owner_in(root, path.relative_to(root).as_posix()):
                return owner
    return None


def _owner_in(root: Path, name: str) -> Owner | None:
    trees = (each for each in _packages(root) if isinstance(each, Tree) and name in each.files)
    first = next(trees, None)
    if first is None:
        return None
    # pip may have overwritten what conda installed, which leaves conda's record stale.
    package = next((tree for tree in trees if _record_of(tree) not in first.files), first).artifact
    installer: Literal["conda", "pip"] = "conda" if package.kind == "conda" else "pip"
    return Owner(package.name or "", package.version or "", package.build, installer, root)


def _is_prefix(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in ("conda-meta", "pyvenv.cfg"))


def _record_of(package: Tree) -> str:
    return Path(package.artifact.path, "METADATA").relative_to(package.root).as_posix()


def _packages(root: Path, but_not: Container[str] = ()) -> Iterator[Tree | Unreadable]:
    """`but_not` holds the METADATA files of packages to leave out, and may grow meanwhile."""
    records = sorted(root.glob("conda-meta/*.json"))
    for site in _site_folders(root):
        # Without a RECORD a package would seem to have no code, so its files count as unowned.
        listed = (record.parent for record in site.glob("*.dist-info/RECORD"))
        records += sorted(listed, key=lambda path: path.name.lower())
    for record in records:
        if (record / "METADATA").relative_to(root).as_posix() in but_not:
            continue
        try:
            yield (_conda if record.suffix == ".json" else _pip)(record, root)
        except (IsaforgeError, OSError) as error:
            yield Unreadable.because(record, error)


def _site_folders(root: Path) -> list[Path]:
    """`root` and its site-packages, each once: `lib64` and `python3.1` are often links."""
    found = sorted(site for pattern in _SITE_FOLDERS for site in root.glob(pattern))
    by_target = {}
    for site in found:
        target = site.resolve()
        if target not in by_target or target == root.resolve() / site.relative_to(root):
            by_target[target] = site
    return [root, *by_target.values()]


def _conda(record: Path, root: Path) -> Tree:
    fields = read_record(record.read_bytes(), str(record))
    files = [name.replace("\\", "/") for name in fields.get("files") or []]
    return Tree(replace(describe_record(fields, record), environment=str(root)), root, tuple(files))


def _pip(folder: Path, root: Path) -> Tree:
    def read(name: str) -> bytes | None:
        return (folder / name).read_bytes() if (folder / name).is_file() else None

    site = folder.parent.relative_to(root).as_posix()
    lines = (read("RECORD") or b"").decode(errors="surrogateescape").splitlines()
    try:
        names = [row[0].replace("\\", "/") for row in csv.reader(lines) if row]
    except csv.Error as error:
        raise IsaforgeError(f"{folder}/RECORD is corrupt: {error}", "reinstall it") from error
    files = [posixpath.normpath(f"{site}/{name}") for name in names]
    artifact = DistInfo(folder.name, str(folder), read).describe(folder)
    editable = _editable_source(read("direct_url.json") or b"{}")
    return Tree(replace(artifact, environment=str(root)), root, tuple(files), editable)


def _editable_source(direct_url: bytes) -> str | None:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        origin = json.loads(direct_url)
        if origin["dir_info"]["editable"]:
            return unquote(origin["url"].removeprefix("file://"))
    return None
