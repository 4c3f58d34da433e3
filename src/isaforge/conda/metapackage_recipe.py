"""The recipe from which rattler-build makes the same empty packages that we write directly."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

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
    requirements = {"run": _strict(package.depends), "run_constraints": _strict(package.constrains)}
    about = {"summary": package.summary, "license": _spdx(package.license)}
    sections = {
        "package": {"name": package.name, "version": package.version},
        "build": {"number": package.build_number, "string": package.build, **noarch},
        "requirements": {key: specs for key, specs in requirements.items() if specs},
        "about": {key: text for key, text in about.items() if text},
    }
    return {key: section for key, section in sections.items() if section}


def _strict(specs: Sequence[str]) -> list[str]:
    """Indexes write an exact version bare, which rattler-build refuses."""
    return [re.sub(r"^(\S+) (\d[^\s*,|]*)(?= |$)", r"\1 ==\2", spec) for spec in specs]


def _spdx(license_name: str | None) -> str | None:
    """rattler-build takes nothing else."""
    try:
        return license_name and canonicalize_license_expression(license_name)
    except InvalidLicenseExpression:
        return None
