"""Adding packages to a local channel, and keeping its index true to its files."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from isaforge.artifacts.conda import CondaPackage
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.scratch import scratch_folder
from isaforge.base.transaction import Transaction, changing
from isaforge.conda.package import Package, write_package

Patches = Mapping[str, Mapping[str, object]]
"""Fields to replace in index records, by `SUBDIR/FILE`."""

_SUBDIR = re.compile(r"noarch|(linux|osx|win|freebsd|zos|emscripten|wasi)-\w+")
SECTIONS = ("packages", "packages.conda")
INDEX = "repodata.json"
INSTRUCTIONS = "patch_instructions.json"
# Other indexers leave these, and solvers would read them in preference to the new index.
_DERIVED = ("repodata.json.*", "current_repodata.json*", "repodata_shards.*", "repodata.jlap")


def publish(
    channel: Path,
    packages: Iterable[Package | Path] = (),
    *,
    remove: Iterable[str] = (),
    listed: Mapping[str, bool] | None = None,
    patches: Patches | None = None,
    documents: Mapping[str, str] | None = None,
) -> None:
    """Add `packages` to a channel, which need not exist, and index it.

    A file whose content has not changed keeps its record, with any patch. Files are named by their
    paths in the channel. One that is also added is not removed. One that is not `listed` leaves
    the index, and stays for the lock files that name it. Everything is written aside first, so a
    full disk leaves the channel as it was.
    """
    with changing(channel) as change, scratch_folder(channel) as stage:
        for package in packages:
            _stage(package, stage)
        gone = {channel / name for name in remove if not (stage / name).exists()}
        subdirs = sorted({"noarch", *subdirs_of(channel), *subdirs_of(stage)})
        for subdir in subdirs:
            _stage_index(channel / subdir, stage / subdir, gone, listed or {}, patches or {})
        for name, text in (documents or {}).items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_bytes(text.encode())
        _in_order(change, stage)
        for path in sorted(gone):
            change.remove(path)


def check_folder(channel: Path) -> None:
    """Fail before a long job, and not after it, where a file is in the way of its channel."""
    nearest = next(path for path in (channel, *channel.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise IsaforgeError(f"{nearest} is not a folder", "choose another folder with -o")


def subdirs_of(channel: Path) -> list[str]:
    """The platform folders of a local channel."""
    named = (path for path in channel.iterdir() if _SUBDIR.fullmatch(path.name))
    return sorted(path.name for path in named if path.is_dir())


def section_of(file_name: str) -> str:
    """The part of an index that lists a file."""
    return "packages.conda" if file_name.endswith(".conda") else "packages"


def package_record(path: Path, known: dict[str, Any] | None = None) -> dict[str, Any]:
    """The index record of a file: the `known` one, as long as that is of the same content."""
    sha256 = sha256_of(path)
    if known and known.get("sha256") == sha256:
        return known
    with path.open("rb") as stream:
        md5 = hashlib.file_digest(stream, "md5").hexdigest()
    sums = {"sha256": sha256, "md5": md5, "size": path.stat().st_size}
    return (known if known and known.get("md5") == md5 else CondaPackage(path).index()) | sums


def read_document(path: Path) -> dict[str, Any]:
    """An index or a like file, which is empty where it does not exist."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise damaged(path)
    return document


def damaged(path: Path) -> IsaforgeError:
    return IsaforgeError(f"{path} is damaged", "delete it, and run the command again")


def derived_forms(folder: Path) -> list[Path]:
    """The other forms in which a platform's folder has its index."""
    return sorted(path for pattern in _DERIVED for path in folder.glob(pattern))


def index_bytes(index: Mapping[str, Any]) -> bytes:
    return json.dumps(index, separators=(",", ":"), sort_keys=True).encode()


def instructions_text(instructions: Mapping[str, Any]) -> str:
    return json.dumps(instructions, indent=2, sort_keys=True) + "\n"


def _stage(package: Package | Path, stage: Path) -> None:
    if isinstance(package, Package):
        write_package(package, stage)
        return
    subdir = str(CondaPackage(package).index().get("subdir"))
    if not _SUBDIR.fullmatch(subdir):
        raise IsaforgeError(f"{package} names no known platform", "build the package again")
    (stage / subdir).mkdir(exist_ok=True)
    shutil.copyfile(package, stage / subdir / package.name)


def _stage_index(
    folder: Path, staged: Path, gone: set[Path], listed: Mapping[str, bool], patches: Patches
) -> None:
    old = read_document(folder / INDEX)
    # Under a base URL the records are of files that live elsewhere.
    elsewhere = "base_url" in old.get("info", {})
    index = {"info": {"subdir": folder.name}, "removed": [], "repodata_version": 1, **old}
    index |= {key: dict(old.get(key, {})) if elsewhere else {} for key in SECTIONS}
    listing = {
        Path(file).name: on for file, on in listed.items() if Path(file).parent.name == folder.name
    }
    index["removed"] = _unlisted(index["removed"], listing)
    files = {path.name: path for path in [*_packages_in(folder), *_packages_in(staged)]}
    own_patches = {}
    for name, path in files.items():
        if path in gone or name in index["removed"]:
            continue
        section = section_of(name)
        record = package_record(path, old.get(section, {}).get(name))
        if patch := patches.get(f"{folder.name}/{name}"):
            own_patches[name] = patch
        index[section][name] = record | dict(patch or {})
    staged.mkdir(exist_ok=True)
    if index != old:
        (staged / INDEX).write_bytes(index_bytes(index))
    if own_patches or index["removed"] != old.get("removed", []):
        _stage_instructions(folder, staged, listing, own_patches)


def _unlisted(before: list[str], listing: Mapping[str, bool]) -> list[str]:
    others = [name for name in before if name not in listing]
    return [*others, *sorted(name for name, on in listing.items() if not on)]


def _stage_instructions(
    folder: Path, staged: Path, listing: Mapping[str, bool], patches: Patches
) -> None:
    """conda-index applies this file, so the patches outlast its indexing as they do ours."""
    instructions = {"patch_instructions_version": 1, **read_document(folder / INSTRUCTIONS)}
    for name, patch in patches.items():
        instructions.setdefault(section_of(name), {})[name] = patch
    if unlisted := _unlisted(instructions.pop("remove", []), listing):
        instructions["remove"] = unlisted
    (staged / INSTRUCTIONS).write_bytes(instructions_text(instructions).encode())


def _in_order(change: Transaction, stage: Path) -> None:
    """An index comes after the files that it lists, and noarch's, which has the gates, first."""

    def turn(path: Path) -> tuple[bool, bool, Path]:
        return path.name == INDEX, path.parent.name != "noarch", path

    for path in sorted(filter(Path.is_file, stage.rglob("*")), key=turn):
        target = change.folder / path.relative_to(stage)
        if target.name == INDEX:
            for stale in derived_forms(target.parent):
                change.remove(stale)
        path.rename(change.staged(target))


def _packages_in(folder: Path) -> list[Path]:
    return [*folder.glob("*.conda"), *folder.glob("*.tar.bz2")]
