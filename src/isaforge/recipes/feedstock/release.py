"""The three values of a recipe that conda-forge's bot changes: version, checksum and number."""

from __future__ import annotations

import re
from dataclasses import dataclass

from isaforge.recipes.sources import yaml_checksum

_VERSION = re.compile(r"""(?m)^(?:\{% set version = | +version: )(["']?([\w.+!-]+)["']?)""")
_SHA256 = re.compile(r"""(?m)^ +sha256: (["']?([\da-fA-F]{64})["']?)""")
_NUMBER = re.compile(r"(?m)^(?:\{% set build_number = | +(?:build_)?number: )((\d+))")


@dataclass(frozen=True)
class RecipeRelease:
    version: str
    sha256: str | None
    number: int


def release_of(recipe: str) -> RecipeRelease | None:
    """None if the recipe no longer gives these as we wrote them."""
    version, sha256, number = (each.search(recipe) for each in (_VERSION, _SHA256, _NUMBER))
    if not version or not number:
        return None
    return RecipeRelease(version[2], sha256[2] if sha256 else None, int(number[2]))


def with_release(recipe: str, release: RecipeRelease) -> str:
    """A value that is right already keeps its spelling."""
    values = {
        _VERSION: (release.version, f'"{release.version}"'),
        _SHA256: (release.sha256, yaml_checksum(release.sha256 or "")),
        _NUMBER: (str(release.number), str(release.number)),
    }
    for pattern, (value, written) in values.items():
        if (match := pattern.search(recipe)) and value and match[2] != value:
            recipe = recipe[: match.start(1)] + written + recipe[match.end(1) :]
    return recipe


def without_release(recipe: str) -> str:
    """What stays the same when the bot edits a recipe. It may move comments and blank lines."""
    for pattern in (_VERSION, _SHA256, _NUMBER):
        recipe = pattern.sub("", recipe, count=1)
    recipe = re.sub(r" {2,}#", "  #", recipe)
    return "\n".join(filter(None, map(str.rstrip, recipe.splitlines())))
