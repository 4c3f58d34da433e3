"""Tracked features, by which some recipes choose a level. Some solvers then always take v1."""

from __future__ import annotations

import re

from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.recipe import Recipe
from isaforge.feedstock.results import Kind, RecipeFinding

_KEYS = {"track_features", "down_prioritize_variant"}
_FAULT = "levels are chosen by tracked features, which some solvers get wrong"


def drop_tracked_features(recipe: Recipe) -> list[RecipeFinding]:
    """Take out the lines that weigh one level down, and nothing but that."""
    findings = []
    while node := next((node for node in recipe.root.walk() if _weighs_level(recipe, node)), None):
        if _weighs_more(recipe, node):
            by_hand = f"take {recipe.key} out of this line; the build numbers will choose"
            raise recipe.refusal(node.line, _FAULT, by_hand)
        findings.append(RecipeFinding(Kind.TRACK_FEATURES, recipe.problem(node.line, _FAULT), True))
        recipe.remove(node)
    return findings


def _level_conditions(recipe: Recipe, node: Node) -> list[str]:
    """Those that decide on the feature, and not on its whole output."""
    build: Node | None = node
    while build and build.key != "build":
        build = build.parent
    own = set(node.conditions()) - set(build.conditions() if build else ())
    return [condition for condition in own if re.search(rf"\b{recipe.key}\b", condition)]


def _weighs_level(recipe: Recipe, node: Node) -> bool:
    if not node.value or _KEYS.isdisjoint({node.key, node.parent and node.parent.key}):
        return False
    return bool(_level_conditions(recipe, node)) or recipe.key in recipe.variables_behind(node.text)


def _weighs_more(recipe: Recipe, node: Node) -> bool:
    """Whether it weighs down something else too, as a build without CUDA."""
    own = {recipe.key, *(assignment.name for assignment in recipe.assignments())}
    alternatives = [test for test in _level_conditions(recipe, node) if " or " in test]
    templates = [node.text, *(recipe.jinja(test) for test in alternatives)]
    return any(recipe.variables_behind(template) - own for template in templates)
