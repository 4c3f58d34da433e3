"""Taking our edits out of a feedstock again. They are known by their exact form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from isaforge.feedstock.edit.base_number import BASE_COMMENT, fold_base
from isaforge.feedstock.edit.flag_lines import every_inline_command, our_block
from isaforge.feedstock.edit.gating import activation_spec, gate_spec
from isaforge.feedstock.edit.numbers import OFFSET, OFFSET_COMMENT, uses_offset
from isaforge.feedstock.edit.strings import suffix
from isaforge.feedstock.edit.unlevelled import HELD_SKIP, NUMBER_COMMENT, without_offset
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.recipe import ACTIVATION, Recipe
from isaforge.feedstock.parse.source import SourceFile
from isaforge.feedstock.parse.variants import VariantConfig


def are_our_levels(recipe: Recipe) -> bool:
    return uses_offset(recipe) and bool(recipe.mentions_of(gate_spec(recipe), recipe.root))


def remove_edits(recipe: Recipe, config: VariantConfig, scripts: Iterable[SourceFile]) -> None:
    if not are_our_levels(recipe):
        _refuse_leftovers(recipe, recipe.key)
        by_hand = f"take {recipe.key} out of it by hand"
        raise config.refusal(None, "lists levels that isaforge did not write", by_hand)
    _remove_commands(recipe)
    _remove_entries(recipe)
    _remove_own_numbers(recipe)
    _remove_offset(recipe)
    while keys := config.root.find(recipe.key):
        config.delete(keys[0].line, keys[0].end)
    for script in scripts:
        if block := our_block(script.lines, recipe.key):
            script.delete(block.start, block.stop + _is_blank(script, block.stop))
        _refuse_leftovers(script, recipe.key)
    _refuse_leftovers(recipe, recipe.key)
    _refuse_leftovers(config, recipe.key)


def _refuse_leftovers(file: SourceFile, key: str) -> None:
    for index, line in enumerate(file.lines):
        if re.search(rf"\b({key}|{OFFSET})\b", line) and not line.lstrip().startswith("#"):
            by_hand = "take it out by hand, or keep v1 alone with --drop 2,3,4"
            raise file.refusal(index, "isaforge did not write this use of the level", by_hand)


def _is_blank(file: SourceFile, index: int) -> bool:
    return file.lines[index : index + 1] == [""]


def _first(recipe: Recipe, wanted: Callable[[Node], bool]) -> Node | None:
    return next(filter(wanted, recipe.root.walk()), None)


def _remove_commands(recipe: Recipe) -> None:
    commands = every_inline_command(recipe)
    while node := _first(recipe, lambda each: each.value in commands):
        script = node
        while script.parent and not (script.key and script.children and _is_script(script)):
            script = script.parent
        recipe.remove(node)
        _unwrap(recipe, script.line)
    for index, line in reversed(list(enumerate(recipe.lines))):
        if any(command in line for command in commands):
            recipe.delete(index, index + 1)


def _is_script(node: Node) -> bool:
    """Whether a key holds a whole script, and not one branch of a list entry."""
    return node.parent is not None and node.parent.key is not None


def _unwrap(recipe: Recipe, line: int) -> None:
    """Turn a list of one command back into `script: command`."""
    script = _first(recipe, lambda node: node.line == line and node.key is not None)
    if not script or len(script.children) != 1 or script.children[0].line != line + 1:
        return
    (item,) = script.children
    if item.children or item.selector != script.selector or item.value.startswith("|"):
        return
    for index in range(item.line + 1, item.end):
        recipe.rewrite(index, recipe.lines[index].removeprefix(" " * (item.indent - script.indent)))
    key = recipe.lines[line][: script.column].rstrip()
    recipe.rewrite(line, f"{key} {recipe.lines[item.line][item.column :]}")
    recipe.delete(item.line, item.line + 1)


def _remove_entries(recipe: Recipe) -> None:
    above_v1 = recipe.above_v1()

    def is_ours(node: Node) -> bool:
        if node.value == recipe.key and node.parent:
            return node.parent.key in ("force_ignore_keys", "ignore_keys")
        if node.key == "skip" and node.selector:
            return node.selector.endswith(recipe.above_v1_unhashed())
        values = (activation_spec(recipe), gate_spec(recipe), ACTIVATION)
        confined = any(test.endswith(above_v1) for test in node.conditions())
        return node.value == HELD_SKIP or (node.value in values and confined)

    while node := _first(recipe, is_ours):
        recipe.remove(node)
    widened = re.compile(rf" or (\(\w+ or \w+\) and |\w+ and )?x86_64 and {re.escape(above_v1)}$")
    for node in list(recipe.root.walk()):
        if node.key and node.selector and widened.search(node.selector):
            recipe.set_selector(node, widened.sub("", node.selector))


def _remove_own_numbers(recipe: Recipe) -> None:
    while (comment := _comment(recipe, NUMBER_COMMENT)) is not None:
        recipe.delete(comment, comment + 1)
        count = len(recipe.root.find("build", "number"))
        for _ in range(count):
            if node := _first(recipe, lambda each: each.line == comment and each.key == "number"):
                recipe.remove(node)


def _comment(recipe: Recipe, comment: str) -> int | None:
    return next((at for at, line in enumerate(recipe.lines) if line.strip() == comment), None)


def _remove_offset(recipe: Recipe) -> None:
    definition = next(each.line for each in recipe.assignments() if each.name == OFFSET)
    recipe.delete(definition, definition + 1)
    for index, line in enumerate(recipe.lines):
        if OFFSET in line:
            for ours in (suffix(recipe, '"'), suffix(recipe, "'"), f" or {HELD_SKIP}"):
                line = line.replace(ours, "")
            recipe.rewrite(index, without_offset(line))
    if (comment := _comment(recipe, OFFSET_COMMENT)) is None:
        return
    if definition == comment + 2:
        fold_base(recipe, comment + 1)
    recipe.delete(comment, comment + 1)
    if (own := _comment(recipe, BASE_COMMENT)) is not None and fold_base(recipe, own + 1):
        recipe.delete(own, own + 1)
    if comment == 0 and _is_blank(recipe, 0):
        recipe.delete(0, 1)
    for context in recipe.root.find("context"):
        if not context.children:
            recipe.delete(context.line, context.end + _is_blank(recipe, context.end))
