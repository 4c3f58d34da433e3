"""Writing what a spec generates, without ever losing a file that someone else wrote."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.transaction import changing, finish_pending
from isaforge.conda.gate import level_gate, pins
from isaforge.conda.metapackage_recipe import metapackage_recipe
from isaforge.conda.package import Package
from isaforge.levels.names import LEVEL_GATE
from isaforge.recipes.conda import RECIPES, Site
from isaforge.recipes.manifest import manifest_text, read_manifest
from isaforge.recipes.sources import try_patches
from isaforge.recipes.wheels import wheel_files
from isaforge.recipes.workflow import github_workflow
from isaforge.spec.model import SelectorSpec, Spec

WORKFLOW = ".github/workflows/isaforge.yml"
MANIFEST = ".isaforge-generated.json"
NO_BUILD_RECIPE = (
    "a selector's spec has no source, so it has no build recipe: it chooses among published builds",
    "make the selector with `isaforge build`, or add levels to the package's own feedstock"
    " with `isaforge feedstock`",
)


@dataclass(frozen=True)
class Generation:
    """What a spec generates, held against what is in a folder. Names are relative to that."""

    folder: Path
    files: dict[str, str]
    changed: tuple[str, ...]
    """Those of `files` that are missing or different."""
    obsolete: tuple[str, ...]
    """Those that an earlier spec generated, and this one does not."""
    foreign: tuple[str, ...]
    """Those of `changed` and `obsolete` that someone else wrote or edited."""
    kept: tuple[str, ...] = ()
    """Those of `files` that hold someone's edits, and go on holding them."""
    warnings: tuple[str, ...] = ()
    manifest: tuple[str, Mapping[str, str]] | None = None
    """Its name and its digests, where they are not simply those of `files`."""

    @property
    def is_current(self) -> bool:
        return not self.changed and not self.obsolete


def plan_generation(spec: Spec | SelectorSpec, folder: Path, ci: str | None = None) -> Generation:
    """A workflow, once it has been generated, is kept current without being asked for."""
    finish_pending(folder)
    written = read_manifest(folder / MANIFEST)
    files = _files(spec, folder, with_workflow=bool(ci) or WORKFLOW in written)
    present = {name: digest(text) for name, text in read_files(folder, [*files, *written]).items()}
    changed = [name for name, text in files.items() if present.get(name) != digest(text)]
    obsolete = [name for name in present if name not in files]
    foreign = [
        name
        for name in changed + obsolete
        if name in present and present[name] != written.get(name)
    ]
    warnings = try_patches(spec) if isinstance(spec, Spec) else ("; ".join(NO_BUILD_RECIPE),)
    return Generation(folder, files, tuple(changed), tuple(obsolete), tuple(foreign), (), warnings)


def write_generation(generation: Generation, *, force: bool = False) -> None:
    folder, files = generation.folder, generation.files
    if generation.foreign and not force:
        message = "isaforge did not write this file, or it has been edited since"
        remedy = "move it away, or pass --force to replace it"
        raise InvalidInputError(
            Problem(str(folder / name), None, message, remedy) for name in generation.foreign
        )
    manifest, digests = generation.manifest or (MANIFEST, {n: digest(t) for n, t in files.items()})
    with changing(folder) as change:
        for name in generation.changed:
            change.write(folder / name, files[name].encode(errors="surrogateescape"))
        if read_manifest(folder / manifest) != digests:
            change.write(folder / manifest, manifest_text(digests))
        for name in generation.obsolete:
            change.remove(folder / name)


def selector_packages(spec: Spec) -> list[Package]:
    """The pins, and the gate unless it is conda-forge's, which conda-forge publishes."""
    gate = level_gate() if spec.gate == LEVEL_GATE else []
    return [*gate, *pins(spec.name, spec.version, spec.levels)]


def read_files(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Those that exist. A patch may be in any encoding, and must keep its bytes."""
    paths = {name: folder / name for name in names if (folder / name).exists()}
    return {
        name: path.read_bytes().decode(errors="surrogateescape") for name, path in paths.items()
    }


def digest(text: str) -> str:
    # Git may have changed the line ends.
    return hashlib.sha256(text.replace("\r\n", "\n").encode(errors="surrogateescape")).hexdigest()


def _files(spec: Spec | SelectorSpec, folder: Path, *, with_workflow: bool) -> dict[str, str]:
    # The rest of a selector over published builds depends on what is published: `build` finds it.
    packages = selector_packages(spec) if isinstance(spec, Spec) else level_gate()
    files = {"selector/recipe.yaml": metapackage_recipe(f"{spec.name}-selector", packages)}
    if isinstance(spec, SelectorSpec):
        return files
    for builder, recipe in RECIPES.items():
        files |= {
            f"{builder}/{n}": text for n, text in recipe(spec, Site(folder / builder)).items()
        }
    if spec.makes_wheels:
        own = wheel_files(spec, with_workflow=with_workflow)
        files |= {f"wheels/{name}": text for name, text in own.items()}
    if with_workflow:
        files[WORKFLOW] = github_workflow(spec, folder)
    return dict(sorted(files.items()))
