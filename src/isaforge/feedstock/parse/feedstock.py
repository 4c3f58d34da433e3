"""A feedstock on the disk: where its recipe is, and which platforms have levels."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.feedstock.parse.document import Document
from isaforge.feedstock.parse.jobs import CiJob, read_jobs
from isaforge.feedstock.parse.outputs import is_skipped
from isaforge.feedstock.parse.platforms import X86_PLATFORMS
from isaforge.feedstock.parse.recipe import ACTIVATION, GATE, Recipe
from isaforge.feedstock.parse.source import SourceFile
from isaforge.feedstock.parse.variants import VariantConfig

_RECIPE_NAMES = ("meta.yaml", "recipe.yaml")
_FEEDSTOCK_MARKS = ("conda-forge.yml", ".ci_support")
_SCRIPT_SUFFIXES = (".sh", ".bat")


@dataclass(frozen=True)
class Feedstock:
    folder: Path
    recipe: Recipe
    config: VariantConfig
    jobs: Sequence[CiJob]

    def built_platforms(self) -> list[str]:
        """The x86-64 platforms that the recipe does not skip, and that CI, if set up, builds."""
        in_ci = {job.platform for job in self.jobs} or X86_PLATFORMS
        root = self.recipe.root
        return [p for p in X86_PLATFORMS if p in in_ci and not is_skipped(self.recipe, root, p)]

    def levels(self) -> dict[str, tuple[int, ...]]:
        """The levels of each platform that has them, even if only v1 is left."""
        recipe = self.recipe
        listed = {p: self.config.levels(recipe.key, p) for p in self.built_platforms()}
        specs = recipe.mentions_of(ACTIVATION, recipe.root) + recipe.mentions_of(GATE, recipe.root)
        return {p: levels for p, levels in listed.items() if max(levels, default=1) > 1} or {
            platform: levels
            for platform, levels in listed.items()
            if levels and any(recipe.may_apply(spec, [platform], 3) for spec in specs)
        }

    def scripts(self) -> list[SourceFile]:
        """The shell scripts and batch files in the recipe's folder, but for links to others."""
        paths = sorted(self.recipe.path.parent.rglob("*"))
        scripts = [path for path in paths if path.suffix in _SCRIPT_SUFFIXES and path.is_file()]
        return [
            SourceFile(p) for p in scripts if not p.is_symlink() and b"\0" not in p.read_bytes()
        ]


def open_feedstock(path: Path) -> Feedstock:
    file = find_recipe(path)
    folder = file.parent if file == path else path
    above = Path(os.path.normpath(folder / ".."))
    if folder == file.parent and any((above / name).exists() for name in _FEEDSTOCK_MARKS):
        folder = above
    config, jobs = VariantConfig(file), read_jobs(folder)
    variant: dict[str, set[str]] = {}
    for values in (config.values(), *(job.variant for job in jobs)):
        for key, texts in values.items():
            variant.setdefault(key, set()).update(texts)
    return Feedstock(folder, Recipe(file, variant), config, jobs)


def find_recipe(path: Path) -> Path:
    """`path` is a feedstock, its recipe folder, or the recipe itself."""
    return path if path.name in _RECIPE_NAMES and path.is_file() else _recipe_in(path)


def _recipe_in(folder: Path) -> Path:
    if not folder.is_dir():
        reason = "is not a folder" if folder.exists() else "does not exist"
        raise InvalidInputError([Problem(str(folder), None, reason, "give a feedstock's folder")])
    settings = {n.key: n.text for n in Document(folder / "conda-forge.yml").root.children}
    for place in (folder / settings.get("recipe_dir", "recipe"), folder):
        found = [place / name for name in _RECIPE_NAMES if (place / name).is_file()]
        if found:
            return (
                found[-1] if settings.get("conda_build_tool") == "rattler-build" else _only(found)
            )
    reason = "has no meta.yaml or recipe.yaml, in it or in recipe/"
    raise InvalidInputError([Problem(str(folder), None, reason, "give a feedstock's folder")])


def _only(found: Sequence[Path]) -> Path:
    if len(found) > 1:
        reason, remedy = "has both a meta.yaml and a recipe.yaml", "name the one to edit"
        raise InvalidInputError([Problem(str(found[0].parent), None, reason, remedy)])
    return found[0]
