"""Writing what a spec generates, without ever losing a file that someone else wrote."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.files import write_files
from isaforge.conda.gate import level_gate, pins
from isaforge.conda.metapackage_recipe import metapackage_recipe
from isaforge.conda.package import Package
from isaforge.levels.names import LEVEL_GATE
from isaforge.recipes import conda as recipes
from isaforge.recipes.manifest import manifest_text, read_manifest
from isaforge.recipes.wheel_plan import wheel_plan
from isaforge.recipes.workflow import github_workflow
from isaforge.spec.model import SelectorSpec, Spec

WORKFLOW = ".github/workflows/isaforge.yml"
_MANIFEST = ".isaforge-generated.json"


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

    @property
    def is_current(self) -> bool:
        return not self.changed and not self.obsolete


def plan_generation(spec: Spec | SelectorSpec, folder: Path, ci: str | None = None) -> Generation:
    """A workflow, once it has been generated, is kept current without being asked for."""
    written = read_manifest(folder / _MANIFEST)
    files = _files(spec, folder, with_workflow=bool(ci) or WORKFLOW in written)
    paths = {name: folder / name for name in [*files, *written]}
    present = {name: _digest(path.read_bytes()) for name, path in paths.items() if path.exists()}
    changed = [name for name, text in files.items() if present.get(name) != _digest(text.encode())]
    obsolete = [name for name in present if name not in files]
    foreign = [
        name
        for name in changed + obsolete
        if name in present and present[name] != written.get(name)
    ]
    return Generation(folder, files, tuple(changed), tuple(obsolete), tuple(foreign))


def write_generation(generation: Generation, *, force: bool = False) -> None:
    folder, files = generation.folder, generation.files
    if generation.foreign and not force:
        message = "isaforge did not write this file, or it has been edited since"
        remedy = "move it away, or pass --force to replace it"
        raise InvalidInputError(
            Problem(str(folder / name), None, message, remedy) for name in generation.foreign
        )
    manifest = manifest_text({name: _digest(text.encode()) for name, text in files.items()})
    contents = {folder / name: files[name] for name in generation.changed}
    write_files({folder / _MANIFEST: manifest, **contents})
    for name in generation.obsolete:
        (folder / name).unlink()


def selector_packages(spec: Spec) -> list[Package]:
    """The pins, and the gate unless it is conda-forge's, which conda-forge publishes."""
    gate = level_gate() if spec.gate == LEVEL_GATE else []
    return [*gate, *pins(spec.name, spec.version, spec.levels)]


def _files(spec: Spec | SelectorSpec, folder: Path, *, with_workflow: bool) -> dict[str, str]:
    # The rest of a selector over published builds depends on what is published: `build` finds it.
    packages = selector_packages(spec) if isinstance(spec, Spec) else level_gate()
    files = {"selector/recipe.yaml": metapackage_recipe(f"{spec.name}-selector", packages)}
    if isinstance(spec, SelectorSpec):
        return files
    for builder, recipe in recipes.RECIPES.items():
        files |= {
            f"{builder}/{name}": text
            for name, text in recipe(spec, recipes.Site(folder / builder)).items()
        }
    if spec.makes_wheels:
        files["wheels/plan.json"] = wheel_plan(spec)
        files["wheels/level.sh"] = recipes.level_script(spec)
    if with_workflow:
        files[WORKFLOW] = github_workflow(spec, folder)
    return dict(sorted(files.items()))


def _digest(content: bytes) -> str:
    # Git may have changed the line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
