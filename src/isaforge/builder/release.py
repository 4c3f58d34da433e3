"""Putting builds that have all passed into the output folder's channel and wheel folders."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.files import replacing, sha256_of, write_file
from isaforge.conda.channels.index import publish
from isaforge.recipes.generate import selector_packages
from isaforge.recipes.manifest import manifest_text, read_manifest
from isaforge.spec.model import Spec
from isaforge.wheels.index import index_folder

SUBDIR = "linux-64"


@dataclass(frozen=True)
class OutputFolder:
    """What `build` keeps in its output folder."""

    root: Path

    @property
    def channel(self) -> Path:
        return self.root / "channel"

    @property
    def wheels(self) -> Path:
        return self.root / "wheels"

    @property
    def bundle(self) -> Path:
        return self.root / "bundle"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def state(self) -> Path:
        return self.root / ".isaforge"

    @property
    def folders(self) -> list[Path]:
        return [self.root, self.channel, self.wheels, self.bundle, self.logs, self.state]

    def place_of(self, artifact: Path) -> Path:
        return (self.wheels if artifact.suffix == ".whl" else self.channel / SUBDIR) / artifact.name


def release(
    spec: Spec, output: OutputFolder, files: Mapping[Path, Path], *, force: bool
) -> list[str]:
    """Copy `files`, given by their places, and index them. Returns the index's warnings."""
    ours = _claim(output, files, force=force)
    if packages := [file for file in files.values() if file.suffix == ".conda"]:
        publish(output.channel, [*selector_packages(spec), *packages])
    wheels = {place: file for place, file in files.items() if file.suffix == ".whl"}
    if not wheels:
        return []
    with ExitStack() as stack:
        for place, file in wheels.items():
            shutil.copyfile(file, stack.enter_context(replacing(place)))
    # A changed glibc floor changes the name, and installers might prefer the old one.
    replaced = set(map(_without_platform, wheels))
    for place in ours - set(wheels):
        if place.suffix == ".whl" and _without_platform(place) in replaced:
            place.unlink(missing_ok=True)
    return list(index_folder(output.wheels).warnings)


def _claim(output: OutputFolder, files: Mapping[Path, Path], *, force: bool) -> set[Path]:
    """Enter the places in the manifest, and return all that it has."""
    manifest = output.state / "published.json"
    known = read_manifest(manifest)
    new = {place.relative_to(output.root).as_posix(): sha256_of(files[place]) for place in files}
    taken = [name for name in new if name not in known and (output.root / name).exists()]
    if not force and (foreign := [n for n in taken if sha256_of(output.root / n) != new[n]]):
        remedy = "move it away, or pass --force to replace it; the builds are kept"
        raise InvalidInputError(
            Problem(str(output.root / name), None, "isaforge did not write this file", remedy)
            for name in foreign
        )
    write_file(manifest, manifest_text(known | new))
    return {output.root / name for name in known | new}


def _without_platform(wheel: Path) -> Path:
    return wheel.with_name(str(replace(WheelName.parse(wheel.name), platform="any")))
