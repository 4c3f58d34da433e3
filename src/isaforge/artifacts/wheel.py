"""Wheels: their metadata and their members."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from isaforge.artifacts.archive import read_metadata, zip_chunks
from isaforge.artifacts.bundle import MANIFEST_NAME, read_manifest
from isaforge.artifacts.claims import Claim, wheel_claim
from isaforge.artifacts.members import PackedMember
from isaforge.artifacts.model import Artifact, Contents
from isaforge.artifacts.variant import Properties, read_variants
from isaforge.artifacts.wheel_name import WheelName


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


def dist_info_of(archive: zipfile.ZipFile, path: Path) -> DistInfo:
    """A wheel's own `.dist-info`, which is empty and nameless where it has none."""
    names = {name for name in archive.namelist() if ".dist-info/" in name}
    folders = {name.partition("/")[0] for name in names}
    folder = min((each for each in folders if each.endswith(".dist-info")), default="")

    def read(name: str) -> bytes | None:
        if f"{folder}/{name}" not in names:
            return None
        with archive.open(f"{folder}/{name}") as stream:
            return read_metadata(stream, f"{path}: {folder}/{name}")

    return DistInfo(folder, f"{path}: {folder}", read)


def wheel_contents(archive: zipfile.ZipFile, path: Path) -> Contents:
    """A wheel, or any other zip, which is taken for a folder."""
    dist_info = dist_info_of(archive, path)
    if dist_info.name or path.suffix == ".whl":
        artifact = dist_info.describe(path, WheelName.of(path))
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
