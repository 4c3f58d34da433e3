"""The base number: the one variable that conda-forge's bot bumps, and all build numbers add to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from isaforge.feedstock.edit.numbers import OFFSET_COMMENT
from isaforge.feedstock.parse.bot import (
    bot_names,
    is_one_more,
    number_nodes,
    number_values,
    rewritten,
    unbumped,
)
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.feedstock.results import Kind, RecipeFinding

BASE_COMMENT = "# conda-forge's bot raises and resets this number."
_FAULT = "conda-forge's bot would overwrite this build number, or never raise it"

_LITERAL = re.compile(r"""(?<![\w.'"])\d+(?![\w.'"])""")
_WHOLE_VALUE = re.compile(
    r"""\s*(?:[\w-]+:\s+|\{%-?\s*set \w+\s*=\s*)(["']?(\d+)["']?)\s*(#|-?%|$)"""
)
_EXPRESSION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}")


@dataclass(frozen=True)
class _Count:
    """The place on a line where builds are counted."""

    line: int
    start: int
    stop: int
    value: int
    text: str = "{}"
    """What is written there, around the count."""


def base_numbers(recipe: Recipe) -> None:
    """Put the numbers on a base, where the bot needs one and one can be had."""
    if (faulty := unbumped(recipe)) and not _use_own_base(recipe, faulty):
        _add_base(recipe, faulty)


def bot_findings(recipe: Recipe) -> tuple[RecipeFinding, ...]:
    remedy = f"compute it from one variable named {bot_names(recipe)[0]}, set to a plain number"
    problems = [recipe.problem(node.line, _FAULT, remedy) for node in unbumped(recipe)]
    return tuple(RecipeFinding(Kind.BOT, problem) for problem in problems[:1])


def fold_base(recipe: Recipe, line: int) -> bool:
    """Undo a base of ours on this line, if it stands only where a plain number could."""
    names = [each.name for each in recipe.assignments() if each.line == line]
    if not names or not (base := _whole_value(recipe, line)):
        return False
    term = rf"{names[0]}(?: \+ (\d+))?"
    use = re.compile(rf"(?<=: )\$?\{{\{{ {term} \}}\}}(?=\s*(?:#|$))|(?<== ){term}(?= -?%)")
    folded = [use.sub(lambda m: str(base.value + int(m[1] or m[2] or 0)), x) for x in recipe.lines]
    if folded == recipe.lines or _mentions("\n".join(folded[:line] + folded[line + 1 :]), names[0]):
        return False
    for index, text in enumerate(folded):
        recipe.rewrite(index, text)
    recipe.delete(line, line + 1)
    return True


def _use_own_base(recipe: Recipe, faulty: Sequence[Node]) -> bool:
    counts = _counts(recipe, faulty)
    for base in (each for each in recipe.assignments() if each.name in bot_names(recipe)):
        own = _whole_value(recipe, base.line)
        others = [count for count in counts if count != own]
        if not own or any(count.value < own.value or count.line <= own.line for count in others):
            continue
        lines = {count.line: _on_base(recipe, count, base.name, own.value) for count in others}
        if not recipe.has_selectors:
            # The bot reads a quoted number as 0.
            lines[own.line] = _written(recipe, own, str(own.value))
        with rewritten(recipe, lines):
            works = not unbumped(recipe)
        if works:
            for index, line in lines.items():
                recipe.rewrite(index, line)
            return True
    return False


def _add_base(recipe: Recipe, faulty: Sequence[Node]) -> None:
    assigned = {assignment.name for assignment in recipe.assignments()}
    free = [n for n in bot_names(recipe) if n not in assigned and not _mentions(recipe.text, n)]
    # In a recipe.yaml the bot then leaves all else alone.
    counts = _counts(recipe, faulty if recipe.has_selectors else number_nodes(recipe))
    if not free or not counts:
        return
    name, value = free[0], min(count.value for count in counts)
    old = {count.line: recipe.lines[count.line] for count in counts}
    for count in counts:
        recipe.rewrite(count.line, _on_base(recipe, count, name, value))
    added = _define(recipe, name, value, min(old))
    if unbumped(recipe):
        recipe.delete(added.start, added.stop)
        for index, line in old.items():
            recipe.rewrite(index, line)


def _define(recipe: Recipe, name: str, value: int, first_use: int) -> range:
    """Above every use, and above any other key that the bot might take for the base."""
    definition = f"{{% set {name} = {value} %}}" if recipe.has_selectors else f"{name}: {value}"
    rivals = [each.line for each in recipe.assignments() if each.name in bot_names(recipe)]
    ours = [at + 1 for at, line in enumerate(recipe.lines) if line.strip() == OFFSET_COMMENT]
    index, lines = min([first_use, *rivals, *ours]), [BASE_COMMENT, definition]
    contexts = recipe.root.find("context")
    if recipe.has_selectors:
        index = min(index, recipe.root.children[0].line)
        while recipe.outline.depths[index]:
            index -= 1
        lines = lines[index in ours :]
    elif contexts and contexts[0].children:
        index = index if contexts[0].line < index < contexts[0].end else contexts[0].line + 1
        lines = [" " * contexts[0].children[0].indent + line for line in lines[index in ours :]]
    else:
        index = next(node.line for node in recipe.root.children if node.key != "schema_version")
        lines = [*recipe.under("context", lines), ""]
    recipe.insert(index, lines)
    return range(index, index + len(lines))


def _counts(recipe: Recipe, nodes: Sequence[Node]) -> list[_Count]:
    """For each number, the plain numbers in or behind it that raise it by one, when they rise."""
    values, found = number_values(recipe), dict[int, _Count]()
    for node in (node for node in nodes if node.line in values):
        for counts in _candidates(recipe, node):
            raised = {c.line: _written(recipe, c, str(c.value + 1)) for c in counts}
            with rewritten(recipe, raised):
                if is_one_more(values[node.line], number_values(recipe).get(node.line)):
                    found |= {count.line: count for count in counts}
                    break
    return list(found.values())


def _candidates(recipe: Recipe, node: Node) -> Iterator[list[_Count]]:
    """The likeliest first: a variable named like a count, any other, a numeral, and a new 0."""
    if whole := _whole_value(recipe, node.line):
        yield [whole]
    behind = recipe.variables_behind(node.text)
    assignments = [each for each in recipe.assignments() if each.name in behind]
    for name in sorted(behind, key=lambda name: (not re.search("build|num", name), name)):
        lines = [each.line for each in assignments if each.name == name]
        if counts := [count for line in lines if (count := _whole_value(recipe, line))]:
            yield counts
    for line in [*(each.line for each in assignments), node.line]:
        for match in _LITERAL.finditer(recipe.lines[line].partition("#")[0]):
            yield [_Count(line, *match.span(), int(match[0]))]
    if expression := _EXPRESSION.search(recipe.lines[node.line]):
        inner = expression[1].replace("{", "{{").replace("}", "}}")
        is_sum = not re.search(r"\b(if|and|or)\b", inner)
        text = f"{{}} + {inner}" if is_sum else f"{{}} + ({inner})"
        yield [_Count(node.line, *expression.span(1), 0, text)]


def _whole_value(recipe: Recipe, line: int) -> _Count | None:
    match = _WHOLE_VALUE.match(recipe.lines[line])
    return _Count(line, *match.span(1), int(match[2])) if match else None


def _on_base(recipe: Recipe, count: _Count, name: str, base: int) -> str:
    term = name if count.value == base else f"{name} + {count.value - base}"
    before = recipe.lines[count.line][: count.start]
    if not re.search(r"\{[{%]", before):
        term = recipe.jinja(term)
    return _written(recipe, count, term)


def _written(recipe: Recipe, count: _Count, term: str) -> str:
    line = recipe.lines[count.line]
    return line[: count.start] + count.text.format(term) + line[count.stop :]


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"\{{[{{%][^#\n]*\b{name}\b", text))
