"""Keeping the outputs that get no levels just as they were, in a recipe where others do."""

from __future__ import annotations

import re

from isaforge.feedstock.edit.flags import scripts_to_flag
from isaforge.feedstock.edit.numbers import OFFSET
from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.parse.outputs import (
    Output,
    OutputKind,
    build_pins,
    needs,
    pins_by_number,
    setting,
)
from isaforge.feedstock.parse.platforms import platform_condition
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.feedstock.parse.scripts import scripts_of

NUMBER_COMMENT = "# This output is the same at every x86-64 level."
HELD_SKIP = f"{OFFSET} > 0"
_FORCE_IGNORE = ("build", "force_ignore_keys")


def keep_unlevelled(plan: Plan) -> None:
    unlevelled = [output for output in plan.outputs if output.packaged and not output.levelled]
    _refuse_if_needed_at_each_level(plan, unlevelled)
    for output in unlevelled:
        _keep_number(plan, output)
        _keep_hash(plan, output)
        if output.role is OutputKind.HELD:
            _skip_above_v1(plan, output)


def ignores_the_key(plan: Plan, output: Output) -> bool:
    """Of an output without levels. In a meta.yaml it inherits the key, unless it says no."""
    recipe = plan.recipe
    ignored = plan.block(output).find(*_FORCE_IGNORE)
    return not recipe.has_selectors or any(recipe.mentions_of(recipe.key, node) for node in ignored)


def without_offset(text: str) -> str:
    text = re.sub(rf"\{{\{{ \((.*?)\) \+ {OFFSET} \}}\}}", _unbracketed, text)
    text = re.sub(rf"\$?\{{\{{ (\d+) \+ {OFFSET} \}}\}}", r"\1", text)
    return re.sub(rf"\$?\{{\{{ {OFFSET} \}}\}}", "0", text.replace(f" + {OFFSET}", ""))


def _unbracketed(match: re.Match[str]) -> str:
    inner = match[1]
    while (fewer := re.sub(r"\([^()]*\)", "", inner)) != inner:
        inner = fewer
    return match[0] if ")" in inner else "{{ " + match[1] + " }}"


def _refuse_if_needed_at_each_level(plan: Plan, unlevelled: list[Output]) -> None:
    recipe = plan.recipe
    held = [output for output in unlevelled if output.role is OutputKind.HELD]
    for output in (output for output in plan.outputs if output.levelled):
        for spec in filter(pins_by_number, build_pins(recipe, output, unlevelled)):
            reason = f"{output.label} pins its own build number on an output that gets no levels"
            raise recipe.refusal(spec.line, reason, "use pin_subpackage with exact=True")
        for spec in needs(recipe, output, held):
            reason = f"{output.label} needs a noarch output that pins one level's build"
            raise recipe.refusal(spec.line, reason, "let the noarch output pin only the version")


def _keep_number(plan: Plan, output: Output) -> None:
    recipe, block = plan.recipe, plan.block(output)
    inherited = setting(recipe, output, "number")
    if not any(OFFSET in node.text for node in inherited):
        return
    if not output.position or output.merged or any(node.guards for node in inherited):
        reason = f"{output.label} gets no levels, but has the number of the outputs that do"
        raise recipe.refusal(inherited[0].line, reason, "give each output a number of its own")
    if recipe.has_selectors and output.role is OutputKind.UNCHANGED:
        _spell_out_number(plan, output)
    lines = [without_offset(recipe.lines[node.line].strip()) for node in inherited]
    # A build section would cost the output all else that it takes from the top level's.
    beside_name = recipe.has_selectors and not block.find("build") and _has_more_to_inherit(recipe)
    plan.add(block, [] if beside_name else ["build"], [NUMBER_COMMENT, *lines])


def _spell_out_number(plan: Plan, output: Output) -> None:
    """conda-build's PKG_BUILDNUM is the top level's number, even in an output that has its own."""
    recipe, block = plan.recipe, plan.block(output)
    numbers = setting(recipe, output, "number")
    for node in filter(pins_by_number, [*block.walk(), *setting(recipe, output, "string")]):
        if len(numbers) > 1 or node.continuation or node not in block.walk():
            reason = f"{output.label} gets no levels, but PKG_BUILDNUM would follow them"
            raise recipe.refusal(node.line, reason, "write the output's own number in its place")
        parts = re.split(r"\{\{\s*PKG_BUILDNUM\s*\}\}", recipe.lines[node.line])
        recipe.rewrite(node.line, without_offset(numbers[0].text).join(parts))


def _has_more_to_inherit(recipe: Recipe) -> bool:
    settings = [node for build in recipe.root.find("build") for node in build.children]
    return any(node.key not in ("number", "skip") for node in settings)


def _keep_hash(plan: Plan, output: Output) -> None:
    """rattler-build hashes the keys in the context, and conda-build those in an output's script."""
    recipe, block = plan.recipe, plan.block(output)
    path, condition = ["build", "variant", "ignore_keys"], None
    if recipe.has_selectors:
        sharing = [
            platform
            for platform in plan.platforms
            if scripts_to_flag(recipe, plan.outputs, [platform]).keys()
            & set(scripts_of(recipe, output, platform))
        ]
        if not sharing:
            return
        path, condition = list(_FORCE_IGNORE), platform_condition(sharing)
    if not any(recipe.mentions_of(recipe.key, node) for node in block.find(*path)):
        plan.add(block, path, recipe.entries([recipe.key], condition), condition)


def _skip_above_v1(plan: Plan, output: Output) -> None:
    recipe, block = plan.recipe, plan.block(output)
    skips = block.find("build", "skip")
    written = "\n".join(line for node in skips for line in recipe.lines[node.line : node.end])
    if recipe.key in written or OFFSET in written:
        return
    if recipe.has_selectors and not block.find("build"):
        reason = f"{output.label} must be built at v1 only, but has no build section to say so"
        raise recipe.refusal(block.line, reason, "give it one")
    if recipe.has_selectors:
        plan.add(block, ["build"], [f"skip: true  # [{recipe.above_v1_unhashed()}]"])
    elif not skips:
        plan.add(block, ["build"], [f"skip: {HELD_SKIP}"])
    elif skips[0].value == skips[0].text != "" and not skips[0].value.startswith(("[", "$")):
        recipe.set_value(skips[0], f"{skips[0].value} or {HELD_SKIP}")
    else:
        plan.add(block, ["build", "skip"], recipe.entries([HELD_SKIP]))
