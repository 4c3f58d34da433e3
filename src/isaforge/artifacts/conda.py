"""Conda packages, in the `.conda` and `.tar.bz2` formats."""

from __future__ import annotations

import bz2
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec

from isaforge.artifacts.archive import (
    chunks_of,
    open_zip,
    read_metadata,
    reading,
    tar_members,
    zstd_stream,
)
from isaforge.artifacts.claims import conda_claim
from isaforge.artifacts.members import PackedMember
from isaforge.artifacts.model import Artifact, Contents
from isaforge.base.errors import IsaforgeError

INDEX = "info/index.json"


def read_record(data: bytes, origin: str) -> dict[str, Any]:
    """A package's index.json, or its record in an environment's `conda-meta`."""
    try:
        record: dict[str, Any] = json.loads(data)
        lists = [record["name"]], record.get("depends") or [], record.get("files") or []
        msgspec.convert(lists, list[list[str]])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        message = f"{origin} is not the record of a conda package"
        raise IsaforgeError(message, "get it again") from None
    return record


def describe_record(record: dict[str, Any], path: Path) -> Artifact:
    keys = "version", "build", "subdir"
    version, build, subdir = (str(record.get(key) or "") or None for key in keys)
    claim = conda_claim(record.get("depends") or [])
    return Artifact(str(path), "conda", record["name"], version, build, claim, subdir=subdir)


def is_conda_zip(archive: zipfile.ZipFile) -> bool:
    return _component(archive, "pkg") is not None and _component(archive, "info") is not None


@dataclass(frozen=True)
class CondaPackage:
    """A package's file, in either format. It need not have kept its name."""

    path: Path

    def index(self) -> dict[str, Any]:
        """Its index.json."""
        if (data := self._read_info(INDEX)) is None:
            raise _not_a_package(self.path, INDEX)
        return read_record(data, f"{self.path}: {INDEX}")

    def paths(self) -> list[str]:
        """The files that it installs."""
        if listed := self._read_info("info/paths.json"):
            names = re.findall(rb'"_path"\s*:\s*"([^"]*)', listed)
        else:
            names = (self._read_info("info/files") or b"").splitlines()
        return [name.decode(errors="replace") for name in names if name]

    def holds_files(self) -> bool:
        """Whether it installs anything itself, which a metapackage does not."""
        # rattler-build keeps the files of a recipe's tests there, even in a metapackage.
        return any(not name.startswith("etc/conda/test-files/") for name in self.paths())

    def source_url(self) -> str | None:
        """The first source archive of the recipe that built it, if it holds that recipe."""
        for name in "rendered_recipe.yaml", "meta.yaml":
            recipe = (self._read_info(f"info/recipe/{name}") or b"").decode(errors="replace")
            if found := re.search(
                r"\burl:[\s-]*(https?://[^\s{]+\.(?:tar\.\w+|tgz|zip))\s", recipe
            ):
                return found[1]
        return None

    @contextmanager
    def contents(self) -> Iterator[Contents]:
        artifact = describe_record(self.index(), self.path)
        with self._tar("pkg") as stream:
            yield Contents(artifact, _members(stream, self.path), sequential=True)

    def _read_info(self, name: str) -> bytes | None:
        with self._tar("info") as stream:
            for info, content in tar_members(stream, self.path):
                if info.name.removeprefix("./") == name:
                    return read_metadata(content, f"{self.path}: {name}")
        return None

    @contextmanager
    def _tar(self, part: str) -> Iterator[IO[bytes]]:
        """The tar that holds `info` or `pkg`. The older format has one for both."""
        with self.path.open("rb") as file:
            is_old = file.read(3) == b"BZh" or self.path.name.endswith(".tar.bz2")
        if is_old:
            with reading(self.path), bz2.open(self.path) as stream:
                yield stream
            return
        with open_zip(self.path) as archive:
            if not is_conda_zip(archive):
                raise _not_a_package(self.path, "info-*.tar.zst and pkg-*.tar.zst")
            with archive.open(str(_component(archive, part))) as packed, zstd_stream(packed) as tar:
                yield tar


def _component(archive: zipfile.ZipFile, part: str) -> str | None:
    names = (name for name in archive.namelist() if name.endswith(".tar.zst"))
    return next((name for name in names if name.startswith(f"{part}-")), None)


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
