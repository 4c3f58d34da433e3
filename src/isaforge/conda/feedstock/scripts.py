"""Finding the script that builds an output on a platform."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from isaforge.conda.feedstock.outline import Node
from isaforge.conda.feedstock.outputs import Output, setting
from isaforge.conda.feedstock.platforms import WINDOWS
from isaforge.conda.feedstock.recipe import Recipe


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
    elif _names_a_file(recipe, node, platform):
        yield from (_file(recipe, node, name, platform) for name in _texts(recipe, node, platform))
    elif any(recipe.may_apply(command, [platform], 2) for command in node.items()):
        yield InlineScript(node.line)


def _texts(recipe: Recipe, node: Node, platform: str) -> set[object]:
    items = [item for item in node.items() if recipe.may_apply(item, [platform], 2)]
    return {text for item in items for text in recipe.values(item, platform, 2)}


def _names_a_file(recipe: Recipe, node: Node, platform: str) -> bool:
    assert node.parent
    beside_name = node.key == "script" and node.parent.key is None
    if beside_name or "file" in (node.key, node.parent.key):
        return True
    # rattler-build runs a lone word as a file where it can, and adds the suffix if need be.
    if not node.value or node.continuation or " " in re.sub(r"\{\{.*?\}\}", "", node.text):
        return False
    return any(
        not isinstance(text, str)
        or text.endswith((".sh", ".bat", ".py"))
        or any(recipe.path.parent.joinpath(text + end).is_file() for end in (".sh", ".bat"))
        for text in _texts(recipe, node, platform)
    )


def _file(recipe: Recipe, node: Node, name: object, platform: str) -> Script:
    suffix, folder = ".bat" if platform == WINDOWS else ".sh", recipe.path.parent
    if isinstance(name, str):
        path = folder / (name if name.endswith(suffix) else name + suffix)
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
            return ScriptFile(path)
    return OpaqueScript(node.line)
