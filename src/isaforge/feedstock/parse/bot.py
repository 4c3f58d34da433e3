"""What conda-forge's bot does to a recipe's build numbers.

It raises them by one for a rebuild, and sets them to 0 for a new version. In a meta.yaml it finds
them by the look of a line. In a recipe.yaml it overwrites one key of the context, whatever that
holds, or else every `build.number`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from isaforge.feedstock.parse.expressions import Vague
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.platforms import ARM, X86_PLATFORMS
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.isa.features import LEVELS

_NAMES = ("build_number", "build", "number")
_META_LINE = re.compile(
    r'\s*number:\s*(\d+)|\s*\{%\s*set (?:build_number|build)\s*=\s*"?(\d+)"?\s*%\}'
)
_FIRST_NUMBER = re.compile(r"(?:build|number):\s*(\d+)")

_Values = list[set[int]]


def bot_names(recipe: Recipe) -> tuple[str, ...]:
    """The variables in which the bot looks for a build number."""
    return _NAMES[:2] if recipe.has_selectors else _NAMES


def number_nodes(recipe: Recipe) -> list[Node]:
    paths = [("build", "number"), ("number",)]
    return [node for block in recipe.blocks() for path in paths for node in block.find(*path)]


def unbumped(recipe: Recipe) -> list[Node]:
    """The build numbers that a rebuild would not raise by exactly one, at every level."""
    before = number_values(recipe)
    with rewritten(recipe, _rebuilt_lines(recipe)):
        after = number_values(recipe)
        kept = {node.line: node.conditions() for node in number_nodes(recipe)}
    return [
        node
        for node in number_nodes(recipe)
        if node.conditions() != kept.get(node.line)
        or (node.line in before and not is_one_more(before[node.line], after.get(node.line)))
    ]


def number_values(recipe: Recipe) -> dict[int, _Values]:
    """By line, what each build number can be on each platform and level, where that can be told."""
    places = [(platform, level) for platform in (*X86_PLATFORMS, ARM) for level in LEVELS]
    found = {}
    for node in number_nodes(recipe):
        values = [recipe.values(node, *place) - {Vague.OTHER, Vague.UNKNOWN} for place in places]
        numbers = [{int(str(each)) for each in own if str(each).isdecimal()} for own in values]
        if any(numbers):
            found[node.line] = numbers
    return found


def is_one_more(before: _Values, after: _Values | None) -> bool:
    return after == [{number + 1 for number in numbers} for numbers in before]


@contextmanager
def rewritten(recipe: Recipe, lines: Mapping[int, str]) -> Iterator[None]:
    """Try other lines in a recipe, and put the old ones back."""
    old = {index: recipe.lines[index] for index in lines}
    for index, line in lines.items():
        recipe.rewrite(index, line)
    try:
        yield
    finally:
        for index, line in old.items():
            recipe.rewrite(index, line)


def _rebuilt_lines(recipe: Recipe) -> dict[int, str]:
    if recipe.has_selectors:
        # The rest of the line goes, and with it any selector.
        matches = {at: m for at, line in enumerate(recipe.lines) if (m := _META_LINE.match(line))}
        return {
            at: re.sub(r'"?(\d+)"?', lambda old: str(int(old[1]) + 1), match[0])
            for at, match in matches.items()
        }
    first = _FIRST_NUMBER.search(recipe.text)
    new = int(first[1]) + 1 if first else 1
    context = [node for each in recipe.root.find("context") for node in each.children]
    nodes = [node for node in context if node.key in _NAMES][:1] or number_nodes(recipe)
    return {node.line: f"{recipe.lines[node.line][: node.column]}{new}" for node in nodes}
