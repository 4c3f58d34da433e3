"""Writing conda packages directly, always to the same bytes."""

from __future__ import annotations

import hashlib
import io
import json
import os
import tarfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from isaforge.artifacts.conda import INDEX
from isaforge.base.compression import zstd
from isaforge.base.files import replacing, sha256_of

PREFIX_PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"
"""In a script's first line, this becomes the environment's path when the script is installed."""

Content = bytes | Path

# 2000-01-01. Files dated before 1980 trouble the tools that later put them in a zip.
_FILE_TIME = 946_684_800


@dataclass(frozen=True)
class Package:
    """A package to be written, directly or by way of a recipe."""

    name: str
    version: str
    build: str
    build_number: int = 0
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    subdir: str = "noarch"
    summary: str = ""
    license: str | None = None
    entry_points: tuple[str, ...] = ()
    """Commands for the installer to make, each as `name = module:function`."""

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}-{self.build}.conda"


def write_package(
    package: Package, folder: Path, files: Mapping[str, Content] | None = None
) -> Path:
    """Write `package` to its subdir of `folder`, with `files` by their paths in an environment.

    The installer moves `site-packages/` to the place that the environment's Python has for it.
    """
    files = files or {}
    path = folder / package.subdir / package.file_name
    info = {name: _as_json(body) for name, body in _info(package, files).items()}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_zip_entry("metadata.json"), _as_json({"conda_pkg_format_version": 2}))
        for part, members in (("pkg", files), ("info", info)):
            large = sum(map(_size, members.values())) > zipfile.ZIP64_LIMIT // 2
            entry = _zip_entry(f"{part}-{path.stem}.tar.zst")
            with archive.open(entry, "w", force_zip64=large) as stream:
                _write_tar(stream, members)
    return path


def _info(package: Package, files: Mapping[str, Content]) -> dict[str, Any]:
    for_python = any(name.startswith("site-packages/") for name in files)
    noarch = "python" if for_python else "generic" if package.subdir == "noarch" else None
    index = {
        "name": package.name,
        "version": package.version,
        "build": package.build,
        "build_number": package.build_number,
        "depends": package.depends,
        "constrains": package.constrains or None,
        "subdir": package.subdir,
        "license": package.license,
        "noarch": noarch,
    }
    paths = [_path_entry(name, files[name]) for name in sorted(files)]
    info: dict[str, Any] = {
        INDEX: {key: value for key, value in index.items() if value is not None},
        "info/about.json": {"summary": package.summary},
        "info/paths.json": {"paths": paths, "paths_version": 1},
    }
    if for_python:
        link = {"type": "python", "entry_points": package.entry_points}
        info["info/link.json"] = {"noarch": link, "package_metadata_version": 1}
    return info


def _path_entry(name: str, content: Content) -> dict[str, object]:
    entry: dict[str, object] = {
        "_path": name,
        "path_type": "hardlink",
        "sha256": hashlib.sha256(content).hexdigest()
        if isinstance(content, bytes)
        else sha256_of(content),
        "size_in_bytes": _size(content),
    }
    if isinstance(content, bytes) and content.startswith(f"#!{PREFIX_PLACEHOLDER}".encode()):
        entry |= {"file_mode": "text", "prefix_placeholder": PREFIX_PLACEHOLDER}
    return entry


def _write_tar(stream: IO[bytes], members: Mapping[str, Content]) -> None:
    with zstd.ZstdFile(stream, "w") as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        for name, content in sorted(members.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = _size(content), _FILE_TIME
            member.mode = 0o755 if _is_executable(content) else 0o644
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as data:
                tar.addfile(member, data)


def _is_executable(content: Content) -> bool:
    return content.startswith(b"#!") if isinstance(content, bytes) else os.access(content, os.X_OK)


def _size(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _zip_entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.create_system = 3  # Unix, on whichever system we run
    return entry


def _as_json(body: object) -> bytes:
    return json.dumps(body, indent=2, sort_keys=True).encode()
