"""Telling the kinds of file apart: by name where that is usual, and else by content."""

from __future__ import annotations

import re
from pathlib import Path

from isaforge.fit.files.model import UserFile
from isaforge.fit.files.text import UserText


def read_file(path: Path) -> UserFile:
    source = UserText.read(path)
    suffix, text = path.suffix.lower(), source.text
    if re.search(
        r"^\s*@EXPLICIT|^# This file may be used to create an env|^lock-version", text, re.M
    ):
        remedy = "fit the file that it was made from, or install it and fit the environment"
        raise source.error(None, "is a lock file, which fixes every version", remedy)
    if suffix == ".toml" or re.search(r"^\[(project|workspace)\]", text, re.MULTILINE):
        return _read_toml(path, source)
    if suffix in (".yml", ".yaml") or re.search(r"^dependencies\s*:", text, re.MULTILINE):
        from isaforge.fit.files.environment_yml import read_environment_yml

        return read_environment_yml(path, source)

    from isaforge.fit.files.requirements import read_requirements

    return read_requirements(path, source)


def _read_toml(path: Path, source: UserText) -> UserFile:
    from isaforge.fit.files.pyproject import read_pyproject
    from isaforge.fit.files.toml_text import TomlText

    toml = TomlText(source)
    for root in (), ("tool", "pixi"):
        table = toml.get(root, dict)
        is_workspace = "workspace" in table or "channels" in toml.get((*root, "project"), dict)
        if is_workspace or path.name == "pixi.toml":
            from isaforge.fit.files.pixi import read_pixi

            return read_pixi(path, toml, root)
    return read_pyproject(path, toml)
