"""The files of a feedstock's recipe.

They are written as a maintainer would write them without levels. The editor behind
`isaforge feedstock` then adds the levels, so both commands give them in one form.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.scratch import scratch_folder
from isaforge.base.templating import render_template
from isaforge.feedstock.edit.changes import Request, edit_feedstock
from isaforge.feedstock.parse.feedstock import open_feedstock
from isaforge.feedstock.parse.platforms import platform_condition
from isaforge.recipes import requirements
from isaforge.recipes.conda import CONDA_GLIBC, recipe_values
from isaforge.recipes.formats import Entry, RecipeFormat
from isaforge.recipes.scripts import CRATE_LICENSES, skips_windows
from isaforge.recipes.selectors import all_of
from isaforge.recipes.sources import is_on_pypi, patch_files, stable_source
from isaforge.spec.markers import name_of, split_marker, with_marker
from isaforge.spec.model import Spec
from isaforge.spec.pythons import minor_version

_OLDEST_MINOR = 10
"""Of the Pythons that conda-forge builds for."""
_MODULE_LICENSES = "module-licenses"
_CROSS = "build_platform != target_platform"
# These run or are imported during a build, so a cross build needs them for its own machine too.
_RUN_WHILE_BUILDING = re.compile(
    r"cffi|cython|maturin|meson(-python)?|mypy|nanobind|numpy|pybind11|pythran"
)
_READS_TAGS = re.compile(r"setuptools[-_]scm|hatch-vcs")
_PLAIN_WORD = re.compile(r"[\w./=:,+@-]+")


def recipe_files(
    spec: Spec, folder: Path, form: RecipeFormat, platforms: Sequence[str]
) -> dict[str, str]:
    """By name in `folder`, with levels on `platforms`."""
    if not spec.build.languages:
        message = "conda-forge hands a level to compilers, and the spec names none"
        raise IsaforgeError(message, "list the project's languages in build.languages")
    files = _without_levels(_as_pinned(spec), folder, form, platforms)
    with scratch_folder() as scratch:
        write_files({scratch / name: text for name, text in files.items()})
        request = Request(add=spec.levels, platforms=tuple(platforms))
        for change in edit_feedstock(open_feedstock(scratch), request).changes:
            files[change.path.name] = (change.after or b"").decode()
    return files | patch_files(spec)


def abi3_python(spec: Spec) -> str | None:
    """The Python for which the one stable-ABI build is made."""
    return next(filter(spec.is_abi3, spec.built_pythons), None)


def _as_pinned(spec: Spec) -> Spec:
    """conda-forge's pinning chooses NumPy only for a recipe that gives it no version."""
    host = [
        with_marker("numpy", split_marker(each)[1]) if name_of(each) == "numpy" else each
        for each in spec.requirements.host
    ]
    return replace(spec, requirements=replace(spec.requirements, host=tuple(host)))


def _without_levels(
    spec: Spec, folder: Path, form: RecipeFormat, platforms: Sequence[str]
) -> dict[str, str]:
    names_version = not is_on_pypi(spec.source) and any(
        _READS_TAGS.fullmatch(name_of(each)) for each in spec.requirements.host
    )
    values = recipe_values(replace(spec, source=stable_source(spec.source)), folder, form)
    values |= _sections(spec, form, platforms) | {
        "abi3": bool(abi3_python(spec)),
        "skip": " or ".join(_skips(spec, form)),
        "script": (script := _one_line_script(spec, form)),
        "names_version": names_version,
        "in_quotes": lambda text: re.sub(r'["$`\\]', r"\\\g<0>", text),
        "module_licenses": _MODULE_LICENSES,
    }
    names = {form.file: form.file}
    if not script:
        names["build.sh"] = "build.sh"
    if not script and not skips_windows(spec) and not spec.cuda:
        names[form.batch_file] = "build.bat"
    files = {name: render_template(f"feedstock/{own}.j2", **values) for name, own in names.items()}
    if spec.glibc not in (None, CONDA_GLIBC):
        floor = form.section("c_stdlib_version", [Entry(f'"{spec.glibc}"', "linux")], 0)
        files[form.variants_file] = floor.replace(":\n", ":  # [linux]\n", form.has_selectors)
    return files


def _one_line_script(spec: Spec, form: RecipeFormat) -> str | None:
    """A command that is the same for bash and cmd.exe, where the build needs no more."""
    build = spec.build
    words = [*build.args, *build.environment.values()]
    if (
        not spec.makes_wheels
        or build.directory
        or spec.cuda
        or "rust" in build.languages
        or any(name.endswith("FLAGS") for name in build.environment)
        or not all(_PLAIN_WORD.fullmatch(word) and word[-1] != ":" for word in words)
    ):
        return None
    pip = "-m pip install . -vv --no-deps --no-build-isolation"
    return " ".join([form.jinja("PYTHON"), pip, *build.args])


def _skips(spec: Spec, form: RecipeFormat) -> list[str]:
    skips = ["win"] * skips_windows(spec)
    if spec.cuda:
        skips = ["not linux", 'cuda_compiler_version == "None"']
    oldest = abi3_python(spec) or spec.python_min
    minor = minor_version(oldest) if oldest and spec.pythons else 0
    if minor > _OLDEST_MINOR:
        skips.append(form.python_range(None, minor))
    if abi3_python(spec):
        later = form.python_range(minor + 1, None) if minor > _OLDEST_MINOR else ""
        shared = all_of("is_abi3 and not is_python_min", later)
        skips.append(f"({shared})" if skips else shared)
    return skips


def _sections(spec: Spec, form: RecipeFormat, platforms: Sequence[str]) -> dict[str, object]:
    def at(level: int) -> str:
        key = "microarch_level" if form.has_selectors else "microarch_level | int"
        if spec.levels == (1,):
            return ""
        levelled = platform_condition(platforms)
        return (
            f"not ({levelled} and {key} > 1)" if level == 1 else f"{levelled} and {key} == {level}"
        )

    rust, go = "rust" in spec.build.languages, spec.build.system == "go"
    tools = [requirements.LICENSE_BUNDLER] * rust + ["go-licenses"] * go
    licenses = [*spec.about.license_files, *[CRATE_LICENSES] * rust, *[_MODULE_LICENSES] * go]
    # recipe.yaml's import test runs `pip check` itself.
    pip = spec.makes_wheels and (form.has_selectors or not spec.test.imports)
    commands = [Entry(form.text(each), "unix" * form.has_selectors) for each in spec.test.commands]
    return {
        "build_requirements": _cross_requirements(spec, form)
        + requirements.build(spec, form)
        + form.requirements(tools),
        "host_requirements": requirements.host(spec, form, "is_abi3" if spec.build.abi3 else None),
        "run_requirements": requirements.run(spec, form),
        "test_requirements": [Entry("pip")] * pip + requirements.test(spec, form, at),
        "commands": [Entry("pip check")] * pip + commands,
        "license_files": [Entry(form.text(file)) for file in licenses],
    }


def _cross_requirements(spec: Spec, form: RecipeFormat) -> list[Entry]:
    if not spec.pythons:
        return []
    names = dict.fromkeys(map(name_of, spec.requirements.host))
    tools = [name for name in names if _RUN_WHILE_BUILDING.fullmatch(name)]
    cross = ["python", f"cross-python_{form.jinja('target_platform')}", *tools]
    return [Entry(each, _CROSS) for each in cross]
