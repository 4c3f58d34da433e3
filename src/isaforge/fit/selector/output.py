"""Putting a selector into a channel, in place of an earlier one for the same package."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from isaforge.artifacts.conda import CondaPackage
from isaforge.base.errors import IsaforgeError, refuse_newer
from isaforge.base.transaction import finish_pending
from isaforge.conda.channels.downloads import fetch_package
from isaforge.conda.channels.index import (
    INSTRUCTIONS,
    check_folder,
    publish,
    read_document,
    section_of,
)
from isaforge.conda.channels.records import Record
from isaforge.conda.metapackage_recipe import metapackage_recipe
from isaforge.conda.package import Package
from isaforge.fit.selector.layout import SelectorLayout

MANIFEST_VERSION = 1

_PACKAGE_PATH = re.compile(r"[\w-]+/[^/\\]+\.(conda|tar\.bz2)")
_ELSEWHERE = "choose another folder with -o"


@dataclass(frozen=True)
class SelectorFolder:
    """The place of one package's selector for one platform. A channel may hold several."""

    folder: Path
    name: str
    platform: str

    @property
    def recipe(self) -> Path:
        return self.folder / "recipes" / f"{self.name}-{self.platform}" / "recipe.yaml"

    @property
    def _manifest(self) -> Path:
        return self.recipe.with_name("selector.json")

    def check(self) -> None:
        """Fail if the channel holds anything under this name that no selector wrote."""
        check_folder(self.folder)
        finish_pending(self.folder)
        manifests = self.folder.glob(f"recipes/{self.name}-*/{self._manifest.name}")
        ours = {self.folder / file for manifest in manifests for file in _files_in(manifest)}
        present = [
            path
            for subdir in (self.platform, "noarch")
            for path in sorted((self.folder / subdir).glob(f"{self.name}-*"))
            if path.name.rsplit("-", 2)[0] == self.name and path not in ours
        ]
        if self.recipe.exists() and not self._manifest.exists():
            present.append(self.recipe)
        if present:
            raise IsaforgeError(f"{present[0]} is not from an earlier selector", _ELSEWHERE)

    def write(self, layout: SelectorLayout) -> None:
        """Lock files name earlier files and their checksums, so none is changed or deleted.

        One that is selected no more leaves the index. One whose name is needed again keeps its
        bytes, and its record is patched.
        """
        current = [*map(_path_of, layout.metapackages), *map(_path_of, layout.records)]
        earlier = _files_in(self._manifest) if self._manifest.exists() else []
        manifest = {"version": MANIFEST_VERSION, "files": sorted({*earlier, *current})}
        documents = {
            self._manifest: json.dumps(manifest, indent=2) + "\n",
            self.recipe: metapackage_recipe(
                f"{self.name}-selector", [*layout.gates, *layout.metapackages]
            ),
        }
        kept = [each for each in layout.metapackages if (self.folder / _path_of(each)).exists()]
        new = [each for each in layout.metapackages if each not in kept]
        patches = {_path_of(record): patch for record, patch in layout.records.items()}
        patches |= {_path_of(each): patch for each in kept if (patch := self._patch_for(each))}
        publish(
            self.folder,
            [*layout.gates, *new, *map(fetch_package, layout.records)],
            listed={file: file in current for file in earlier},
            patches=patches,
            documents={
                str(path.relative_to(self.folder)): text for path, text in documents.items()
            },
        )

    def _patch_for(self, package: Package) -> dict[str, object]:
        """Empty if both the file of its name and that file's record say what it does."""
        path = self.folder / _path_of(package)
        wanted: dict[str, object] = {
            "depends": list(package.depends),
            "constrains": list(package.constrains),
            "build_number": package.build_number,
        }
        patched = read_document(path.with_name(INSTRUCTIONS)).get(section_of(path.name), {})
        found = {"depends": [], "constrains": [], **CondaPackage(path).index()}
        is_right = all(found.get(field) == value for field, value in wanted.items())
        return {} if is_right and path.name not in patched else wanted


def _path_of(package: Package | Record) -> str:
    return f"{package.subdir}/{package.file_name}"


def _files_in(manifest: Path) -> list[str]:
    try:
        document = json.loads(manifest.read_bytes())
        refuse_newer(manifest, document["version"], MANIFEST_VERSION)
        if all(map(_PACKAGE_PATH.fullmatch, document["files"])):
            return list(document["files"])
    except (ValueError, LookupError, TypeError):
        pass
    raise IsaforgeError(f"{manifest} is damaged", f"delete the channel, or {_ELSEWHERE}")
