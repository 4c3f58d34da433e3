"""Putting the level's flags at the head of the build scripts that need them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from isaforge.feedstock.edit.flag_lines import file_lines, inline_commands, settings_for
from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.parse.document import both, indented
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.outputs import Output, OutputKind, is_skipped, languages
from isaforge.feedstock.parse.platforms import WINDOWS
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.feedstock.parse.scripts import (
    InlineScript,
    OpaqueScript,
    Script,
    ScriptFile,
    scripts_of,
)
from isaforge.feedstock.parse.source import SourceFile

_PREAMBLE = re.compile(r"#!|set\s+[-+]|@?echo o(n|ff)\b|@?setlocal\b", re.IGNORECASE)
_REMARK = re.compile(r"$|#|::|@?rem\b", re.IGNORECASE)


def scripts_to_flag(
    recipe: Recipe, outputs: Iterable[Output], platforms: Sequence[str]
) -> dict[Script, set[str]]:
    """The scripts that need flags on these platforms, with the languages that each compiles."""
    found: dict[Script, set[str]] = {}
    for output in (output for output in outputs if output.role is OutputKind.COMPILED):
        for platform in platforms:
            used = languages(recipe, output, [platform])
            skipped = is_skipped(recipe, recipe.blocks()[output.position], platform)
            if not skipped and settings_for(used, "", windows=platform == WINDOWS):
                for script in scripts_of(recipe, output, platform):
                    found.setdefault(script, set()).update(used)
    return found


def add_flags(plan: Plan, opened: Iterable[SourceFile]) -> list[SourceFile]:
    """Returns the `opened` script files, and others that were needed.

    A script that names the level is left to itself.
    """
    recipe, files, inline = plan.recipe, {file.path.resolve(): file for file in opened}, []
    unix = [platform for platform in plan.platforms if platform != WINDOWS]
    for platforms in (unix, [platform for platform in plan.platforms if platform == WINDOWS]):
        windows = WINDOWS in platforms
        for script, used in scripts_to_flag(recipe, plan.outputs, platforms).items():
            match script:
                case ScriptFile(path):
                    file = files.setdefault(path.resolve(), SourceFile(path))
                    if recipe.key not in file.text:
                        settings = settings_for(used, recipe.text + file.text, windows=windows)
                        _prepend_to_file(file, file_lines(settings, recipe.key, windows=windows))
                case InlineScript(line) if recipe.key not in _written(recipe, _at(recipe, line)):
                    settings = settings_for(used, recipe.text, windows=windows)
                    commands = inline_commands(settings, recipe, windows=windows)
                    inline.append((line, windows, commands, recipe.above_v1(platforms)))
                case OpaqueScript(line) if not windows:
                    by_hand = "start it from a shell script, which can be given them"
                    raise recipe.refusal(line, "cannot add compiler flags to this script", by_hand)
    # From the bottom up, so that the lines above keep their places.
    for line, _, commands, condition in sorted(inline, reverse=True):
        _prepend_inline(recipe, _at(recipe, line), commands, condition)
    return list(files.values())


def _guarded(recipe: Recipe, command: str, condition: str) -> str:
    """A line for a block of text, where a recipe.yaml can have no `if` and `then`."""
    if recipe.has_selectors:
        return f"{command}  # [{condition}]"
    condition = condition.replace(f"{recipe.key} | int", recipe.level_in_jinja())
    return f"{{% if {condition} %}}{command}{{% endif %}}"


def _at(recipe: Recipe, line: int) -> Node:
    return [node for node in recipe.root.walk() if node.line == line][-1]


def _written(recipe: Recipe, node: Node) -> str:
    return "\n".join(recipe.lines[node.line : node.end])


def _prepend_to_file(file: SourceFile, block: Sequence[str]) -> None:
    index = 0
    for at, line in enumerate(map(str.strip, file.lines)):
        if _PREAMBLE.match(line) and not line.endswith(("\\", "^", "(", "{")):
            index = at + 1
        elif not _REMARK.match(line):
            break
    if index and file.lines[index : index + 1] == [""]:
        index += 1
    file.insert(index, [*block, ""])


def _prepend_inline(recipe: Recipe, node: Node, commands: Sequence[str], condition: str) -> None:
    if node.selector and node.selector not in ("win", "unix", "not win"):
        condition = both(node.selector, condition)
    if node.value.startswith("|"):
        first = node.continuation[0]
        lines = [_guarded(recipe, command, condition) for command in commands]
        recipe.insert(node.line + 1, indented(lines, len(first) - len(first.lstrip())))
        return
    if node.value:
        _make_list(recipe, node)
    recipe.add_children(_at(recipe, node.line), recipe.entries(commands, condition))


def _make_list(recipe: Recipe, node: Node) -> None:
    """Turn `script: command` into a list of that one command."""
    line, step = recipe.lines[node.line], recipe.step_for(["- "])
    for index in range(node.line + 1, node.end):
        recipe.rewrite(index, indented([recipe.lines[index]], step)[0])
    selector = f"  # [{node.selector}]" if node.selector else ""
    recipe.rewrite(node.line, line[: node.column].rstrip() + selector)
    recipe.insert(node.line + 1, indented([f"- {line[node.column :]}"], node.indent + step))
