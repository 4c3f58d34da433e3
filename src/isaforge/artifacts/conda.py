"""Conda packages, in the `.conda` and `.tar.bz2` formats."""

from __future__ import annotations

import bz2
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isaforge.artifacts.archive import chunks_of, read_metadata, reading, tar_members, zstd_stream
from isaforge.artifacts.claims import conda_claim
from isaforge.artifacts.members import PackedMember
from isaforge.artifacts.model import Artifact, Contents
from isaforge.artifacts.variant import are_strings
from isaforge.base.errors import IsaforgeError

INDEX = "info/index.json"


def read_record(data: bytes, origin: str) -> dict[str, Any]:
    """A package's index.json, or its record in an environment's `conda-meta`."""
    try:
        record: dict[str, Any] = json.loads(data)
        lists = [record["name"]], record.get("depends") or [], record.get("files") or []
        sound = all(map(are_strings, lists))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        sound = False
    if not sound:
        raise IsaforgeError(f"{origin} is not the record of a conda package", "get it again")
    return record


def describe_record(record: dict[str, Any], path: Path) -> Artifact:
    keys = "version", "build", "subdir"
    version, build, subdir = (str(record.get(key) or "") or None for key in keys)
    claim = conda_claim(record.get("depends") or [])
    return Artifact(str(path), "conda", record["name"], version, build, claim, subdir=subdir)


def is_conda_zip(archive: zipfile.ZipFile) -> bool:
    return _component(archive, "pkg") is not None and _component(archive, "info") is not None


@contextmanager
def open_conda(archive: zipfile.ZipFile, path: Path) -> Iterator[Contents]:
    """The contents of a `.conda`, which need not have kept its file name."""
    info, payload = _component(archive, "info"), _component(archive, "pkg")
    if not info or not payload:
        raise _not_a_package(path, "info-*.tar.zst and pkg-*.tar.zst")
    with archive.open(info) as packed, zstd_stream(packed) as stream:
        artifact = _describe(stream, path)
    with archive.open(payload) as packed, zstd_stream(packed) as stream:
        yield Contents(artifact, _members(stream, path), sequential=True)


@contextmanager
def open_tar_bz2(path: Path) -> Iterator[Contents]:
    with reading(path), bz2.open(path) as stream:
        artifact = _describe(stream, path)
        stream.seek(0)
        yield Contents(artifact, _members(stream, path), sequential=True)


def _component(archive: zipfile.ZipFile, part: str) -> str | None:
    names = (name for name in archive.namelist() if name.endswith(".tar.zst"))
    return next((name for name in names if name.startswith(f"{part}-")), None)


def _describe(stream: IO[bytes], path: Path) -> Artifact:
    for info, content in tar_members(stream, path):
        if info.name.removeprefix("./") == INDEX:
            origin = f"{path}: {INDEX}"
            return describe_record(read_record(read_metadata(content, origin), origin), path)
    raise _not_a_package(path, INDEX)


def _members(stream: IO[bytes], path: Path) -> Iterator[PackedMember]:
    for info, content in tar_members(stream, path):
        name = info.name.removeprefix("./")
        # What lies in info/, a recipe's test programs for one, is never installed.
        if not name.startswith("info/"):
            yield PackedMember(name, info.size, chunks_of(content))


def _not_a_package(path: Path, missing: str) -> IsaforgeError:
    return IsaforgeError(
        f"{path} is not a conda package: it lacks {missing}",
        "if it is an ordinary archive, unpack it and audit the folder",
    )
