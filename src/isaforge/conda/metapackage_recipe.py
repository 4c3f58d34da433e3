"""The recipe from which rattler-build makes the same empty packages that we write directly."""

from __future__ import annotations

from collections.abc import Sequence

from isaforge.base.yaml import dump_yaml
from isaforge.conda.package import Package


def metapackage_recipe(name: str, packages: Sequence[Package]) -> str:
    """A recipe.yaml with an output for each package."""
    recipe = {
        "schema_version": 1,
        "recipe": {"name": name},
        "outputs": list(map(_output, packages)),
    }
    return "# Written by isaforge.\n" + dump_yaml(recipe)


def _output(package: Package) -> dict[str, object]:
    noarch = {"noarch": "generic"} if package.subdir == "noarch" else {}
    requirements = {"run": list(package.depends), "run_constraints": list(package.constrains)}
    about = {"summary": package.summary, "license": package.license}
    sections = {
        "package": {"name": package.name, "version": package.version},
        "build": {"number": package.build_number, "string": package.build, **noarch},
        "requirements": {key: specs for key, specs in requirements.items() if specs},
        "about": {key: text for key, text in about.items() if text},
    }
    return {key: section for key, section in sections.items() if section}
