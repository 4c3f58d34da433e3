"""A spec as recipes that build by themselves, in both formats, with their scripts."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from isaforge.base.templating import render_template
from isaforge.conda.gate import level_dependency
from isaforge.levels.names import TAG_PREFIX
from isaforge.levels.numbers import offset_formula
from isaforge.recipes import requirements
from isaforge.recipes.formats import META_YAML, RECIPE_YAML, Entry, RecipeFormat
from isaforge.recipes.scripts import CRATE_LICENSES, commands_script, script_values, skips_windows
from isaforge.recipes.sources import patch_files, source_fields
from isaforge.spec.model import Spec
from isaforge.spec.pythons import is_free_threaded, variant_python

CONDA_GLIBC = "2.17"

_BUNDLES = 'crate_licenses == "bundle"'


@dataclass(frozen=True)
class Site:
    """Where a recipe will stand, and what it can count on there."""

    folder: Path
    source_is_clean: bool = False
    """The source is our own copy, all of which belongs to it whatever its .gitignore says."""
    has_license_bundler: bool = True
    """The channels have the tool that gathers the licences of Rust crates."""


def conda_build_recipe(spec: Spec, site: Site) -> dict[str, str]:
    """The files of a meta.yaml recipe, by name."""
    return _files(spec, site, META_YAML)


def rattler_build_recipe(spec: Spec, site: Site) -> dict[str, str]:
    """The files of a recipe.yaml recipe, by name."""
    return _files(spec, site, RECIPE_YAML)


RECIPES = {"rattler-build": rattler_build_recipe, "conda-build": conda_build_recipe}
"""Each builder's format."""


def recipe_values(spec: Spec, folder: Path, form: RecipeFormat) -> dict[str, object]:
    """What the templates of a recipe in `folder` and of a feedstock both need."""
    home = "home" if form.has_selectors else "homepage"
    about = {
        home: spec.about.homepage,
        "summary": spec.about.summary,
        "license": spec.about.license,
    }
    return script_values(spec) | {
        "text": form.text,
        "section": form.section,
        "source": source_fields(spec, folder, form),
        "patches": list(patch_files(spec)),
        "run_exports": form.run_exports(spec.name, spec.build.run_exports),
        "about": {key: value for key, value in about.items() if value},
    }


def _files(spec: Spec, site: Site, form: RecipeFormat) -> dict[str, str]:
    values = recipe_values(spec, site.folder, form) | _sections(spec, form)
    values |= {
        "site": site,
        "offset": offset_formula,
        "tag_prefix": TAG_PREFIX,
        "skips_windows": skips_windows(spec),
        "has_free_threading": any(map(is_free_threaded, spec.pythons)),
        "other_axes": _other_axes(spec, site),
        "platform_settings": _platform_settings(spec),
    }
    names = [form.file, form.variants_file, "build.sh", "build.bat"]
    files = {name: render_template(f"build/{name}.j2", **values) for name in names}
    files[form.batch_file] = files.pop("build.bat").replace("\n", "\r\n")
    if spec.test.commands:
        files["run_test.sh"] = commands_script(spec)
    return files | patch_files(spec)


def _sections(spec: Spec, form: RecipeFormat) -> dict[str, object]:
    def at(level: int) -> str:
        test = (
            f"int(microarch_level) == {level}"
            if form.has_selectors
            else f'microarch_level == "{level}"'
        )
        return f"x86_64 and {test}"

    rust = "rust" in spec.build.languages
    abi3 = _abi3_condition(spec)
    return {
        "abi3": abi3,
        "build_requirements": requirements.build(spec, form)
        + [Entry(requirements.LICENSE_BUNDLER, _BUNDLES)] * rust,
        "host_requirements": requirements.host(spec, form, abi3),
        "run_requirements": requirements.run(spec, form)
        + [Entry(gate, at(n)) for n in spec.levels for gate in level_dependency(n, spec.gate)],
        "test_requirements": requirements.test(spec, form, at),
        "license_files": [Entry(form.text(file)) for file in spec.about.license_files]
        + [Entry(CRATE_LICENSES, _BUNDLES)] * rust,
    }


def _abi3_condition(spec: Spec) -> str | None:
    """Which variant builds for the stable ABI: empty if every one does, and None if none."""
    shared = [python for python in spec.built_pythons if spec.is_abi3(python)]
    if not shared:
        return None
    return f'python == "{variant_python(shared[0])}"' if spec.built_pythons[1:] else ""


def _other_axes(spec: Spec, site: Site) -> dict[str, list[str]]:
    axes = {"python": list(map(variant_python, spec.built_pythons))}
    if spec.cuda:
        axes["cuda_compiler"] = ["cuda-nvcc"]
        axes["cuda_compiler_version"] = [spec.cuda.version]
        axes["cuda_arch"] = list(spec.cuda.capabilities)
    if "rust" in spec.build.languages:
        bundles = site.has_license_bundler and requirements.may_use_crates(spec)
        axes["crate_licenses"] = ["bundle" if bundles else "skip"]
    return {key: values for key, values in axes.items() if values}


def _platform_settings(spec: Spec) -> dict[str, dict[str, str]]:
    return {
        "c_stdlib": {"linux": "sysroot", "osx": "macosx_deployment_target", "win": "vs"},
        "c_stdlib_version": {"linux": spec.glibc or CONDA_GLIBC, "osx": "11.0"},
        # Earlier versions have no /arch:SSE4.2.
        "c_compiler": {"win": "vs2022"},
        "cxx_compiler": {"win": "vs2022"},
    }
