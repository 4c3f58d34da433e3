"""What a recipe is to become, and the one way in which lines are added to its sections."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from isaforge.feedstock.parse.document import both
from isaforge.feedstock.parse.outline import EMPTY, Node
from isaforge.feedstock.parse.outputs import Output, language_of
from isaforge.feedstock.parse.recipe import Recipe

_LAST_SECTIONS = ("test", "tests", "outputs", "app", "about", "extra")
_LAST_LISTS = ("run_constrained", "run_constraints", "run_exports", "ignore_run_exports")
# The keys that a new key must come before, to please conda-smithy's linter.
_BEFORE = {
    "build": ("requirements", "host", "run", *_LAST_LISTS, *_LAST_SECTIONS),
    "number": ("string", "script", "requirements", *_LAST_SECTIONS),
    "requirements": _LAST_SECTIONS,
    "run": _LAST_LISTS,
}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    outputs: Sequence[Output]
    platforms: tuple[str, ...]
    """The platforms that get levels."""
    levels: tuple[int, ...]

    def block(self, output: Output) -> Node:
        return self.recipe.blocks()[output.position]

    def add(
        self, block: Node, path: Sequence[str], lines: Sequence[str], condition: str | None = None
    ) -> None:
        """Put lines under a path of keys, making the keys that are missing.

        `condition` is the one that the lines carry, if they carry one.
        """
        parent, missing = block, list(path)
        while missing and (found := parent.find(missing[0])):
            parent = self._open(found, condition)
            del missing[0]
        for key in reversed(missing):
            lines = self.recipe.under(key, lines, condition)
        if block.selector and all(child.selector for child in block.children):
            lines = [_only_if(line, block.selector) for line in lines]
        if parent is self.recipe.root:
            lines = ["", *lines]
        self.recipe.add_children(parent, lines, _predecessor(parent, lines))

    def _open(self, found: Sequence[Node], condition: str | None) -> Node:
        """The one node of a key, made to be there wherever its new lines will be."""
        node, recipe = found[-1], self.recipe
        assert node.parent
        if len(found) > 1:
            by_hand = "merge the two, with the conditions on their entries"
            raise recipe.refusal(node.line, f"{node.key} is given twice", by_hand)
        if node.value in EMPTY:
            recipe.rewrite(node.line, recipe.lines[node.line].replace(f" {node.value}", "", 1))
        elif node.value:
            by_hand = "write it out with one entry on each line, and no anchor or alias"
            raise recipe.refusal(node.line, f"cannot add to {node.key}: {node.value}", by_hand)
        if not self._always(node.guards[len(node.parent.guards) :], node):
            by_hand = f"move {node.key}: above the {{% if %}}, and leave its entries inside"
            raise recipe.refusal(node.line, f"{node.key} is there only in some variants", by_hand)
        narrower = node.selector and node.selector not in (node.parent.selector, condition)
        if narrower and not self._always([str(node.selector)], node):
            recipe.set_selector(node, f"{node.selector} or {condition or 'True'}")
        return node

    def _always(self, conditions: Collection[str], node: Node) -> bool:
        scopes = [self.recipe.scope(platform, 2) for platform in self.platforms]
        return all(scope.truth(conditions, node.line) == {True} for scope in scopes)


def _predecessor(parent: Node, lines: Sequence[str]) -> Node | None:
    """The child after which new lines read best."""
    first = next(line for line in lines if line and not line.startswith("#"))
    later = _BEFORE.get(first.partition(":")[0], ())
    earlier = []
    for child in parent.children:
        if child.key in later and child.line > parent.line:
            break
        if child.guards == parent.guards:
            earlier.append(child)
    compilers = [child for child in earlier if language_of(child) or "stdlib(" in child.text]
    return next(reversed(compilers if parent.key == "build" and compilers else earlier), None)


def _only_if(line: str, selector: str) -> str:
    if own := re.fullmatch(r"(.*  # \[)(.*)\]", line):
        return f"{own[1]}{both(selector, own[2])}]"
    return line if line.startswith("#") else f"{line}  # [{selector}]"
