"""Build strings, which must differ between levels and still begin as other recipes expect."""

from __future__ import annotations

import re

from isaforge.feedstock.edit.numbers import OFFSET, plus_offset, summand
from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.parse.expressions import names_in
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.outputs import Output, setting
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.levels.names import TAG_PREFIX

_SPEC_SECTIONS = ("requirements", "run_exports", "requires")
_HASH = re.compile(r"\{\{.*\b(PKG_HASH|hash)\b")
_EXPRESSION = re.compile(r"(?<=\{\{ )(?:(?!\}\}).)*?(?= \}\})")


def level_strings(plan: Plan) -> None:
    """Show the new number where a string showed the old, and tell apart any that would be alike."""
    recipe = plan.recipe
    for output in plan.outputs:
        if not (output.levelled and output.packaged):
            continue
        for node in setting(recipe, output, "string"):
            if _may_show_offset(plan, output, node):
                _show_offset(plan, output, node)
        for node in setting(recipe, output, "string"):
            if not shows_level(recipe, node) and not _HASH.search(node.text):
                _append_level(plan, output, node)


def shows_level(recipe: Recipe, string: Node) -> bool:
    """Whether a string differs between levels, even if its hash does not."""
    expressions = re.findall(r"\{\{.*?\}\}", string.text)
    names = {name for each in expressions for name in recipe.variables_behind(each)}
    builtin = {"build_number"} - {assignment.name for assignment in recipe.assignments()}
    by_selector = any(recipe.key in condition for condition in string.conditions())
    return by_selector or bool(names & {"PKG_BUILDNUM", recipe.key, *builtin})


def suffix(recipe: Recipe, quote: str) -> str:
    """What a string gains above v1 if nothing else in it differs."""
    level = f"{quote}_{TAG_PREFIX}{quote} ~ {recipe.key}"
    return recipe.jinja(f"{level} if {OFFSET} else {quote}{quote}")


def _number_variables(plan: Plan, output: Output) -> set[str]:
    own = setting(plan.recipe, output, "number")
    assigned = {assignment.name for assignment in plan.recipe.assignments()}
    return {name for node in own for name in names_in(node.text)} & assigned - {OFFSET}


def _may_show_offset(plan: Plan, output: Output, string: Node) -> bool:
    """Not if an unlevelled output shares the string, nor if a pin spells the old number."""
    variables = _number_variables(plan, output)
    pinned = any(names_in(spec.text) & variables for spec in _specs(plan.recipe))
    return not pinned and not _is_shared(plan, string)


def _is_shared(plan: Plan, string: Node) -> bool:
    unlevelled = [output for output in plan.outputs if output.packaged and not output.levelled]
    return any(string in setting(plan.recipe, output, "string") for output in unlevelled)


def _show_offset(plan: Plan, output: Output, string: Node) -> None:
    recipe = plan.recipe
    numbers = [node.text for node in setting(recipe, output, "number")]

    def with_offset(match: re.Match[str]) -> str:
        if match[0].isdecimal() or OFFSET in match[0]:
            return match[0]
        new = plus_offset(summand(plan, match[0], string.line))
        is_number = any(recipe.jinja(new) == number for number in numbers)
        is_base = match[0] in _number_variables(plan, output) and _counts(plan, match[0], string)
        return new if is_number or is_base else match[0]

    for index in range(string.line, string.end):
        if (line := _EXPRESSION.sub(with_offset, recipe.lines[index])) != recipe.lines[index]:
            recipe.rewrite(index, line)


def _counts(plan: Plan, variable: str, string: Node) -> bool:
    """Whether a variable in the number is the count of builds, and not, say, an MPI's name."""
    return "build" in variable and summand(plan, variable, string.line) == variable


def _append_level(plan: Plan, output: Output, string: Node) -> None:
    recipe = plan.recipe
    if _is_pinned_to_its_end(recipe, output) or string.continuation or _is_shared(plan, string):
        hashed = "h" + recipe.jinja("PKG_HASH" if recipe.has_selectors else "hash")
        reason = f"every level of {output.label} would have this build string"
        raise recipe.refusal(string.line, reason, f"put {hashed} into it")
    quote = string.value[0] if string.value[0] in "\"'" else ""
    inner = "'" if quote == '"' else '"'
    recipe.set_value(string, string.value.removesuffix(quote) + suffix(recipe, inner) + quote)


def _is_pinned_to_its_end(recipe: Recipe, output: Output) -> bool:
    """Whether a spec such as `name 1.0 *_cpu` would not match a longer string."""
    for spec in _specs(recipe):
        name, *rest = re.split(r"[ =]+", re.sub(r"\{\{.*?\}\}", "x", spec.text))
        if name in output.names and len(rest) == 2 and not rest[1].endswith("*"):
            return True
    return False


def _specs(recipe: Recipe) -> list[Node]:
    lists = [node for node in recipe.root.walk() if node.key in _SPEC_SECTIONS]
    return [spec for section in lists for spec in section.walk() if spec.value]
