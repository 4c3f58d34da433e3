"""The wheels that a folder or an index offers for one project."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.download import download, local_path
from isaforge.base.errors import IsaforgeError, did_you_mean
from isaforge.base.package_index import IndexFile, project_files, project_names
from isaforge.base.text import redact
from isaforge.wheels.labels import VARIANT_FILE
from isaforge.wheels.ordering import UnsuitableError, Variants


@dataclass(frozen=True)
class Offer:
    file: IndexFile
    name: WheelName
    title: str
    """Its file name, with its subfolder if it lies in one."""
    variants_file: IndexFile | None

    @property
    def version(self) -> Version:
        return Version(self.name.version)

    @property
    def release(self) -> Version:
        """Builds for different CPUs are often told apart by a local version: `2.1+avx2`."""
        return Version(self.version.public)

    def variants(self) -> Variants:
        """What says what its label means: the release's list, or else a local wheel itself."""
        if self.variants_file:
            listed = Variants.parse(
                download(self.variants_file).read_bytes(), self.variants_file.name
            )
            if self.name.label in listed.labels:
                return listed
        if path := local_path(self.file.url):
            with open_wheel(path) as wheel:
                data = wheel.dist_info.read(VARIANT_FILE)
            if data and self.name.label in (own := Variants.parse(data, str(path))).labels:
                return own
        raise UnsuitableError(f"no {self.name.variants_filename} says what its label means")


def find_offers(source: str, project: str) -> list[Offer]:
    """A folder's subfolders count too, since collections keep builds of one name apart by them."""
    files = {file.url: file for file in _files(source, project)}
    by_name = {file.name: file for file in files.values()}
    offers = [
        Offer(file, name, _title(file, source), by_name.get(name.variants_filename))
        for file in files.values()
        if (name := WheelName.of(file.name))
    ]
    if not offers:
        near = did_you_mean(project, project_names(source)) if local_path(source) else None
        raise IsaforgeError(
            f"{redact(source)} has no wheels of {project}", near or "check the name and the place"
        )
    return offers


def _files(source: str, project: str) -> Iterable[IndexFile]:
    files = project_files(source, project)
    if not (folder := local_path(source)):
        return files
    for subfolder in sorted({wheel.parent for wheel in folder.glob("[!.]*/**/*.whl")}):
        files += project_files(str(subfolder), project)
    # Last, so that what an index in the folder knows of a file, its hash above all, prevails.
    for index in (folder / "simple", folder):
        if (index / "index.html").is_file():
            listed = project_files(str(index), project)
            files += [each for each in listed if (local_path(each.url) or folder).exists()]
    return files


def _title(file: IndexFile, source: str) -> str:
    path, folder = local_path(file.url), local_path(source)
    if path and folder and path.is_relative_to(folder.resolve()):
        return path.relative_to(folder.resolve()).as_posix()
    return file.name
