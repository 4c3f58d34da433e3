"""Build numbers, by which solvers choose between levels."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from jinja2 import nodes

from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.parse.bot import bot_names
from isaforge.feedstock.parse.expressions import Vague, names_in, parse
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.outputs import Output, setting
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.feedstock.results import Kind, RecipeFinding
from isaforge.levels.numbers import offset_formula, step_above

OFFSET = "microarch_offset"
"""The variable that we add to build numbers."""
OFFSET_COMMENT = "# Solvers prefer the highest build number, so it rises with the x86-64 level."

_EXPRESSION = re.compile(r"""(["']?\$?\{\{-?\s*)((?:(?!\}\}).)*?)(\s*-?\}\}["']?)""")
_TIGHT = (nodes.Name, nodes.Const, nodes.Add, nodes.Sub, nodes.Mul, nodes.Filter)


def numbers(plan: Plan, output: Output, platform: str, level: int | None) -> frozenset[int]:
    """Every build number that an output could get, over all its variants."""
    recipe, found = plan.recipe, set[int]()
    for node in setting(recipe, output, "number"):
        ways = recipe.truth(node, platform, level)
        if True not in ways:
            continue
        values = {str(value) for value in recipe.values(node, platform, level) - {Vague.OTHER}}
        if not values or not all(value.isdecimal() for value in values):
            by_hand = "compute it from plain numbers in the recipe, with + and conditions"
            raise recipe.refusal(node.line, "cannot tell what this build number comes to", by_hand)
        found = {*map(int, values), *(found if False in ways else ())}
    return frozenset(found or {0})


def level_numbers(plan: Plan, old_levels: Sequence[int]) -> tuple[int | None, list[RecipeFinding]]:
    """Make numbers rise with the level. Returns the step, if one was set, and the faults met."""
    old = replace(plan, levels=tuple(old_levels))
    findings = [_finding(old, output) for output in _numbered(old) if _fault(old, output)]
    _extend_tables(plan)
    faulty = [output for output in _numbered(plan) if _fault(plan, output)]
    if not faulty:
        return None, []
    step = _step(plan, plan.levels[:1])
    if _widen_step(plan, step):
        return step, findings
    if not uses_offset(plan.recipe):
        step = _step(plan, plan.levels)
        _define_offset(plan, step)
    for output in faulty:
        _add_offset(plan, output)
    _widen_step(plan, step)
    for output in _numbered(plan):
        if fault := _fault(plan, output):
            by_hand = f"add {step} to the number for each level above 1"
            raise plan.recipe.refusal(_line(plan, output), fault, by_hand)
    return step, findings


def uses_offset(recipe: Recipe) -> bool:
    return any(assignment.name == OFFSET for assignment in recipe.assignments())


def plus_offset(expression: str) -> str:
    tight = isinstance(parse("{{ " + expression + " }}"), _TIGHT)
    return f"{expression} + {OFFSET}" if tight else f"({expression}) + {OFFSET}"


def summand(plan: Plan, expression: str, line: int) -> str:
    """An expression in a form that a number can be added to."""
    values = plan.recipe.scope(plan.platforms[0], 1).values("{{ " + expression + " }}", line)
    if all(isinstance(value, int) or value is Vague.OTHER for value in values):
        return expression
    return f"{expression} | int" if expression.isidentifier() else f"({expression}) | int"


def highest_numbers(plan: Plan) -> dict[Output, int]:
    """For each line of numbers, the highest that may have been published."""
    return {output: max(_all(plan, output, plan.levels)) for output in _numbered(plan)}


def raise_above(plan: Plan, published: dict[Output, int]) -> int:
    """Raise the numbers until the lowest beats what is published. Returns by how much.

    An old build with a higher number would win on every CPU that can install it.
    """

    def shortfall(output: Output) -> int:
        return published[output] + 1 - min(_all(plan, output, plan.levels))

    most = max(map(shortfall, published), default=0)
    for output in published:
        if shortfall(output) > 0 and not _raise_base(plan, output, most, shortfall):
            by_hand = f"raise it by {most}, and take the level out of the variant config"
            raise plan.recipe.refusal(_line(plan, output), "cannot raise this number", by_hand)
    return max(most, 0)


def _raise_base(plan: Plan, output: Output, by: int, shortfall: Callable[[Output], int]) -> bool:
    recipe, own = plan.recipe, setting(plan.recipe, output, "number")
    behind = {name for node in own for name in recipe.variables_behind(node.text)}
    bases = [each for each in recipe.assignments() if each.name in behind]
    bases.sort(key=lambda each: each.name not in bot_names(recipe))
    literal = re.compile(r"""[=:]\s*(?:\$?\{\{\s*)?["']?(\d+)""")
    for lines in [*([each.line] for each in bases), [node.line for node in own]]:
        old = {index: recipe.lines[index] for index in lines}
        for index, line in old.items():
            if match := literal.search(line):
                recipe.rewrite(index, _with_number(match, int(match[1]) + by))
        if shortfall(output) <= 0:
            return True
        for index, line in old.items():
            recipe.rewrite(index, line)
    return False


def _numbered(plan: Plan) -> list[Output]:
    """The levelled packages, one for each set of lines that numbers some of them."""
    levelled = [output for output in plan.outputs if output.levelled and output.packaged]
    return list({tuple(setting(plan.recipe, out, "number")): out for out in levelled}.values())


def _all(plan: Plan, output: Output, levels: Sequence[int]) -> set[int]:
    places = itertools.product(plan.platforms, levels)
    return {number for place in places for number in numbers(plan, output, *place)}


def _fault(plan: Plan, output: Output) -> str | None:
    for platform, pair in itertools.product(plan.platforms, itertools.combinations(plan.levels, 2)):
        low, high = (numbers(plan, output, platform, level) for level in pair)
        if shared := low & high:
            return f"v{pair[0]} and v{pair[1]} builds share the number {min(shared)}"
        if min(high) < min(low) or max(high) < max(low):
            return f"v{pair[1]} builds have lower numbers than v{pair[0]} builds"
    return None


def _finding(plan: Plan, output: Output) -> RecipeFinding:
    message = f"{_fault(plan, output)}, so solvers do not choose by level"
    return RecipeFinding(
        Kind.NUMBERS, plan.recipe.problem(_line(plan, output), message), mended=True
    )


def _line(plan: Plan, output: Output) -> int | None:
    return next((node.line for node in setting(plan.recipe, output, "number")), None)


def _step(plan: Plan, levels: Sequence[int]) -> int:
    """The least round number above every offset that the recipe uses."""
    spans = [max(found) - min(found) for found in (_all(plan, o, levels) for o in _numbered(plan))]
    return step_above(max(spans))


def _extend_tables(plan: Plan) -> None:
    """Where a line for each level adds that level's offset, write the lines that are missing."""
    recipe = plan.recipe
    row = re.compile(
        rf"\s*(?:number:|\{{%-?\s*set\b)[^#]*?(\d+)[^#\d]*#\s*\[.*\b{recipe.key}\s*==\s*\W?(\d)"
    )
    for level in plan.levels[1:]:
        if not any(_fault(plan, output) for output in _numbered(plan)):
            return
        rows = {
            int(m[2]): (at, m) for at, line in enumerate(recipe.lines) if (m := row.match(line))
        }
        if not rows or level in rows:
            continue
        offsets = {1: 0} | {known: int(match[1]) for known, (_, match) in rows.items()}
        below = max(known for known in offsets if known < level)
        other = min((known for known in offsets if known > level), default=1)
        if other == below:
            continue
        slope = (offsets[other] - offsets[below]) / (other - below)
        index, model = rows[below if below in rows else other]
        line = model.string[: model.start(2)] + str(level) + model.string[model.end(2) :]
        offset = offsets[below] + int(slope * (level - below))
        new = line[: model.start(1)] + str(offset) + line[model.end(1) :]
        recipe.insert(index + (below in rows), [new])


def _widen_step(plan: Plan, step: int) -> bool:
    """Mend the numbers, if a larger factor for the level is all that they need."""
    recipe = plan.recipe
    for index, factor in list(_factors(recipe)):
        if int(factor[1]) < step:
            recipe.rewrite(index, _with_number(factor, step))
            if not any(_fault(plan, output) for output in _numbered(plan)):
                return True
            recipe.rewrite(index, factor.string)
    return False


def _factors(recipe: Recipe) -> Iterator[tuple[int, re.Match[str]]]:
    for index, line in enumerate(recipe.lines):
        if recipe.key in line.partition("#")[0]:
            for pattern in (r"\b(\d+)\s*\*", r"\*\s*(\d+)"):
                yield from ((index, match) for match in re.finditer(pattern, line))


def _with_number(match: re.Match[str], number: int) -> str:
    return f"{match.string[: match.start(1)]}{number}{match.string[match.end(1) :]}"


def _define_offset(plan: Plan, step: int) -> None:
    recipe = plan.recipe
    formula = offset_formula(recipe.level_in_jinja(), step)
    if recipe.has_selectors:
        above = range(recipe.root.children[0].line)
        header = [
            at for at in above if "%}" in recipe.lines[at] and not recipe.outline.depths[at + 1]
        ]
        lines = [OFFSET_COMMENT, f"{{% set {OFFSET} = {formula} %}}"]
        recipe.insert(header[-1] + 1 if header else 0, lines if header else [*lines, ""])
        return
    lines = [OFFSET_COMMENT, f"{OFFSET}: {recipe.jinja(formula)}"]
    if recipe.root.find("context"):
        plan.add(recipe.root, ["context"], lines)
    else:
        first = next(node for node in recipe.root.children if node.key != "schema_version")
        recipe.insert(first.line, [*recipe.under("context", lines), ""])


def _add_offset(plan: Plan, output: Output) -> None:
    recipe = plan.recipe
    if not (own := setting(recipe, output, "number")):
        plan.add(recipe.root, ["build"], [f"number: {recipe.jinja(OFFSET)}"])
    for node in own:
        if OFFSET not in names_in(node.text):
            recipe.set_value(node, _offset_value(plan, node))


def _offset_value(plan: Plan, node: Node) -> str:
    recipe = plan.recipe
    if node.text.isdecimal() and not node.continuation:
        return recipe.jinja(plus_offset(node.text))
    if (match := _EXPRESSION.fullmatch(node.value)) and not node.continuation:
        return match[1] + plus_offset(summand(plan, match[2], node.line)) + match[3]
    by_hand = f"write it on one line, as {recipe.jinja('EXPRESSION')}"
    raise recipe.refusal(node.line, "cannot add to a build number of this form", by_hand)
