"""Generating a feedstock into a folder where the bot and the maintainers have been at work too."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.templating import render_template
from isaforge.base.transaction import finish_pending
from isaforge.feedstock.parse.document import Document
from isaforge.feedstock.parse.feedstock import open_feedstock
from isaforge.feedstock.parse.platforms import LINUX, MACOS, WINDOWS
from isaforge.levels.numbers import build_number
from isaforge.recipes.feedstock.advice import advice
from isaforge.recipes.feedstock.recipe import recipe_files
from isaforge.recipes.feedstock.release import (
    RecipeRelease,
    release_of,
    with_release,
    without_release,
)
from isaforge.recipes.formats import FORMATS, META_YAML, RECIPE_YAML, RecipeFormat
from isaforge.recipes.generate import MANIFEST, NO_BUILD_RECIPE, Generation, digest, read_files
from isaforge.recipes.manifest import read_manifest
from isaforge.recipes.scripts import skips_windows
from isaforge.recipes.sources import try_patches
from isaforge.spec.model import SelectorSpec, Spec

SETTINGS = "conda-forge.yml"
# conda-smithy has git ignore every other file at a feedstock's top.
_MANIFEST = f"recipe/{MANIFEST}"
_RECIPES = [f"recipe/{name}" for name in FORMATS]


def plan_feedstock(
    spec: Spec | SelectorSpec,
    folder: Path,
    recipe_format: str | None = None,
    platforms: Collection[str] = (),
    *,
    force: bool = False,
) -> Generation:
    """A feedstock keeps its format and platforms unless others are named.

    An edited file is kept for as long as the spec asks for no change in it. `force` discards edits.
    """
    if isinstance(spec, SelectorSpec):
        raise IsaforgeError(*NO_BUILD_RECIPE)
    finish_pending(folder)
    written = read_manifest(folder / _MANIFEST)
    _refuse_strangers(folder, written, force=force)
    old_recipe = next((name for name in _RECIPES if name in written), _RECIPES[0])
    form = FORMATS[recipe_format or Path(old_recipe).name]
    is_ours = old_recipe in written and (folder / old_recipe).exists()
    old_levels = open_feedstock(folder / old_recipe).levels() if is_ours else {}
    platforms = _platforms(spec, platforms, old_levels)
    own = recipe_files(spec, folder / "recipe", form, platforms)
    ours = {f"recipe/{name}": text for name, text in own.items()}
    present = read_files(folder, [*ours, *written, *_RECIPES])

    digests = {name: _digest(name, text) for name, text in ours.items()}
    found = {name: _digest(name, text) for name, text in present.items()}
    edited = {name for name in found if found[name] not in (written.get(name), digests.get(name))}
    # The spec has nothing new for these, so they stay as they are.
    settled = {n for n in found if n in ours and digests[n] in (found[n], written.get(n))}
    settled -= edited if force else set()
    files = ours | {name: present[name] for name in settled}

    recipe, old = f"recipe/{form.file}", release_of(present[old_recipe]) if is_ours else None
    release, warnings = _next_release(spec, release_of(ours[recipe]), old, force=force)
    levels_change = f"recipe/{form.variants_file}" not in settled
    if levels_change and old and old.version == release.version:
        release, raised = _above_dropped(release, old, old_levels, spec, platforms)
        warnings += raised
    files[recipe] = with_release(files[recipe], release)
    if release_of(files[recipe]) != release:
        files[recipe] = with_release(ours[recipe], release)
        settled.discard(recipe)

    files[SETTINGS] = _settings(folder / SETTINGS, form)
    present |= read_files(folder, [SETTINGS])
    return Generation(
        folder,
        files=dict(sorted(files.items())),
        changed=tuple(sorted(name for name in files if files[name] != present.get(name))),
        obsolete=tuple(name for name in present if name not in files),
        foreign=tuple(sorted(edited - settled)),
        kept=tuple(sorted(edited & settled)),
        warnings=(*warnings, *try_patches(spec), *advice(spec)),
        manifest=(_MANIFEST, digests),
    )


def _refuse_strangers(folder: Path, written: Collection[str], *, force: bool) -> None:
    remedy = f"add levels to it with `isaforge feedstock {folder}`, or give -o another folder"
    for name in [*FORMATS, *([] if force else _RECIPES)]:
        if name not in written and (folder / name).exists():
            message = "isaforge did not write this recipe"
            raise InvalidInputError([Problem(str(folder / name), None, message, remedy)])


def _platforms(spec: Spec, asked: Collection[str], present: Collection[str]) -> list[str]:
    """By default, those on which conda-forge's own package sets a level's flags."""
    built = [LINUX] if spec.cuda else [LINUX, MACOS, *[WINDOWS] * (not skips_windows(spec))]
    for platform in sorted(set(asked) - set(built)):
        raise IsaforgeError(f"the spec is not built for {platform}", "leave it out of --platforms")
    return [each for each in built if each in (asked or present or (LINUX, MACOS))] or [LINUX]


def _digest(name: str, text: str) -> str:
    return digest(without_release(text) if name in _RECIPES else text)


def _next_release(
    spec: Spec, wanted: RecipeRelease | None, old: RecipeRelease | None, *, force: bool
) -> tuple[RecipeRelease, list[str]]:
    """Neither the version nor its build number goes back, since both may have been published."""
    from rattler import Version

    assert wanted
    if old and old.version == wanted.version:
        return replace(wanted, number=max(old.number, wanted.number)), []
    if old and not force and Version(old.version) > Version(wanted.version):
        return old, [
            f"the feedstock stays at {old.version}, which is newer than the spec's {spec.version}:"
            f" run `isaforge bump {spec.file} {old.version}`"
        ]
    return wanted, []


def _above_dropped(
    release: RecipeRelease,
    old: RecipeRelease,
    old_levels: Mapping[str, Collection[int]],
    spec: Spec,
    platforms: Collection[str],
) -> tuple[RecipeRelease, list[str]]:
    """A published build of a dropped level would go on winning by its higher number."""
    dropped = [
        level
        for platform, levels in old_levels.items()
        for level in levels
        if level > 1 and (platform not in platforms or level not in spec.levels)
    ]
    if not dropped:
        return release, []
    highest = build_number(max(max(levels) for levels in old_levels.values()), old.number)
    number = max(release.number, highest + 1)
    return replace(release, number=number), [
        f"the build number is now {number}, above the builds of the levels that were dropped"
    ]


def _settings(file: Path, form: RecipeFormat) -> str:
    """Once it exists, the file is the maintainers'. It only has to name the right builder."""
    if not file.exists():
        return render_template("feedstock/conda-forge.yml.j2", builder=form.builder)
    settings = Document(file)
    named = settings.root.find("conda_build_tool")
    if (bool(named) and named[0].text == RECIPE_YAML.builder) == (form is META_YAML):
        if named:
            settings.set_value(named[0], form.builder)
        elif [line for line in settings.lines if line.strip()] == ["{}"]:
            settings.rewrite(settings.root.children[0].line, f"conda_build_tool: {form.builder}")
        else:
            settings.insert(len(settings.lines), [f"conda_build_tool: {form.builder}"])
    return (settings.content or b"").decode(errors="surrogateescape")
