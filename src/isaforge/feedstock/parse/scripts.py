"""Finding the script that builds an output on a platform."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from isaforge.feedstock.parse.expressions import Values
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.outputs import Output, setting
from isaforge.feedstock.parse.platforms import WINDOWS
from isaforge.feedstock.parse.recipe import Recipe


@dataclass(frozen=True)
class ScriptFile:
    path: Path


@dataclass(frozen=True)
class InlineScript:
    line: int
    """Of the key whose value is the commands."""


@dataclass(frozen=True)
class OpaqueScript:
    """One to which no shell command can be added."""

    line: int


Script = ScriptFile | InlineScript | OpaqueScript

_SHELLS = ("bash", "cmd", "cmd.exe")
_RECIPE_FOLDER = re.compile(r"^[${% ]+RECIPE_DIR[ }%]*[/\\]+")


def scripts_of(recipe: Recipe, output: Output, platform: str) -> list[Script]:
    """One script, unless the variant decides between several."""
    block = recipe.blocks()[output.position]
    nodes = setting(recipe, output, "script")
    if recipe.has_selectors and output.position and not output.merged:
        nodes = block.find("script") or block.find("build", "script")
    found = [script for node in nodes for script in _scripts(recipe, node, platform)]
    if found or (recipe.has_selectors and output.position and not output.merged):
        return found
    batch = "bld.bat" if recipe.has_selectors else "build.bat"
    default = recipe.path.with_name(batch if platform == WINDOWS else "build.sh")
    return [ScriptFile(default)] if default.is_file() else []


def _scripts(recipe: Recipe, node: Node, platform: str) -> Iterator[Script]:
    if not recipe.may_apply(node, [platform], 2):
        return
    keys = {child.key for child in node.children}
    if any(each.text not in _SHELLS for each in node.find("interpreter")):
        yield OpaqueScript(node.line)
    elif keys - {None}:
        for child in node.children:
            if child.key in ("file", "content", "then", "else"):
                yield from _scripts(recipe, child, platform)
    elif node.value.startswith(("[", "&", "*")):
        yield OpaqueScript(node.line)
    elif commands := [item for item in node.items() if recipe.may_apply(item, [platform], 2)]:
        # rattler-build runs a lone word as a file; after another command it would not be found.
        lone = len(commands) == 1 or all(recipe.truth(c, platform, 2) != {True} for c in commands)
        if _is_file_key(node) or (lone and all(_is_file(recipe, c, platform) for c in commands)):
            names = {name for each in commands for name in _names(recipe, each, platform)}
            yield from (_file(recipe, node, name, platform) for name in names)
        else:
            yield InlineScript(node.line)


def _is_file_key(node: Node) -> bool:
    assert node.parent
    beside_name = node.key == "script" and node.parent.key is None and node.parent.parent
    return bool(beside_name) or "file" in (node.key, node.parent.key)


def _names(recipe: Recipe, command: Node, platform: str) -> Values:
    template = _RECIPE_FOLDER.sub("", command.text)
    return recipe.scope(platform, 2).values(template, len(recipe.lines))


def _is_file(recipe: Recipe, command: Node, platform: str) -> bool:
    if command.is_block or " " in re.sub(r"\{\{.*?\}\}", "", command.text):
        return False
    suffixes = [""] if recipe.has_selectors else ["", ".sh", ".bat"]
    return any(
        any(recipe.path.parent.joinpath(name + suffix).is_file() for suffix in suffixes)
        if isinstance(name, str)
        else not recipe.has_selectors
        for name in _names(recipe, command, platform)
    )


def _file(recipe: Recipe, node: Node, name: object, platform: str) -> Script:
    suffix, folder = ".bat" if platform == WINDOWS else ".sh", recipe.path.parent
    if isinstance(name, str):
        path = folder / (name if name.endswith(suffix) else name + suffix)
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
            return ScriptFile(path)
    return OpaqueScript(node.line)
