"""Wheels: their metadata and their members."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.utils import canonicalize_name

from isaforge.artifacts.archive import open_zip, read_metadata, zip_chunks
from isaforge.artifacts.bundle import MANIFEST_NAME, read_manifest
from isaforge.artifacts.claims import Claim, wheel_claim
from isaforge.artifacts.members import PackedMember
from isaforge.artifacts.metadata import Metadata
from isaforge.artifacts.model import Artifact, Contents
from isaforge.artifacts.variant import Properties, read_variants
from isaforge.artifacts.wheel_files import BUILD_AGAIN, ZipEntry, recorded_files
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError


@dataclass(frozen=True)
class DistInfo:
    """A `.dist-info` folder, in a wheel or installed."""

    name: str
    origin: str
    """Where it is, for messages."""
    read: Callable[[str], bytes | None]
    """Gives one of its files, or None where there is no such file."""

    def variants(self) -> dict[str, Properties] | None:
        data = self.read("variant.json")
        return None if data is None else read_variants(data, f"{self.origin}/variant.json")

    def describe(self, path: Path, filename: WheelName | None = None) -> Artifact:
        """The wheel that this folder belongs to. An installed one has no `filename`."""
        name, _, version = self.name.removesuffix(".dist-info").partition("-")
        variants = self.variants() or {}
        label = next(iter(variants), None)
        if filename:
            name, version, label = filename.distribution, filename.version, filename.label
        claim = wheel_claim(label, variants.get(label or ""))
        name = canonicalize_name(name)
        artifact = Artifact(str(path), "wheel", name or None, version or None, label, claim)

        manifest = self.read(MANIFEST_NAME)
        if manifest and (builds := read_manifest(manifest, f"{self.origin}/{MANIFEST_NAME}")):
            return replace(artifact, claim=Claim(builds[0].features, "bundle"), bundle=builds)
        return artifact


@dataclass(frozen=True)
class Wheel:
    """An open wheel, which can be read until it is closed."""

    path: Path
    archive: zipfile.ZipFile

    @property
    def name(self) -> WheelName:
        return WheelName.parse(self.path.name)

    @cached_property
    def dist_info(self) -> DistInfo:
        found = _dist_info_folders(self.archive)
        if len(found) != 1:
            message = f"{self.path} has {len(found)} .dist-info folders, where a wheel has one"
            raise IsaforgeError(message, BUILD_AGAIN)
        return DistInfo(found[0], f"{self.path}: {found[0]}", partial(self._read, found[0]))

    @property
    def metadata(self) -> Metadata:
        if (data := self.dist_info.read("METADATA")) is None:
            raise IsaforgeError(f"{self.path} has no {self.dist_info.name}/METADATA", BUILD_AGAIN)
        return Metadata.parse(data)

    @cached_property
    def members(self) -> Mapping[str, ZipEntry]:
        """Asking for these reads the whole wheel, and raises unless it matches its RECORD."""
        return recorded_files(self.archive, self.dist_info.name, self.path)

    def _read(self, folder: str, name: str) -> bytes | None:
        if f"{folder}/{name}" not in self.archive.NameToInfo:
            return None
        with self.archive.open(f"{folder}/{name}") as stream:
            return read_metadata(stream, f"{self.path}: {folder}/{name}")


@contextmanager
def open_wheel(path: Path, *, verify: bool = False) -> Iterator[Wheel]:
    """With `verify`, a wheel that has no wheel's name or does not match its RECORD is refused."""
    with open_zip(path) as archive:
        wheel = Wheel(path, archive)
        if verify:
            _ = wheel.name, wheel.members
        yield wheel


def _dist_info_folders(archive: zipfile.ZipFile) -> list[str]:
    tops = {name.partition("/")[0] for name in archive.namelist() if "/" in name}
    return [top for top in tops if top.endswith(".dist-info")]


def wheel_contents(archive: zipfile.ZipFile, path: Path) -> Contents:
    """A wheel, or any other zip, which is taken for a folder."""
    if path.suffix == ".whl" or len(_dist_info_folders(archive)) == 1:
        artifact = Wheel(path, archive).dist_info.describe(path, WheelName.of(path))
    else:
        artifact = Artifact(str(path), "folder")
    # Of two members with one name, an installer takes the later.
    by_name = {info.filename: info for info in archive.infolist()}
    # The largest goes first, so that the others are done on other cores in the meantime.
    infos = sorted(by_name.values(), key=lambda info: -info.file_size)
    members = (
        PackedMember(info.filename, info.file_size, zip_chunks(archive, info)) for info in infos
    )
    return Contents(artifact, members, sum(info.file_size for info in infos))
