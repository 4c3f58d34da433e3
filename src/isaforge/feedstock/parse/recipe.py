"""A meta.yaml or recipe.yaml: what its lines come to on each platform and level."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

from isaforge.feedstock.parse.document import Document
from isaforge.feedstock.parse.expressions import Scope, Vague, Values, names_in
from isaforge.feedstock.parse.outline import EMPTY, Assignment, Node
from isaforge.feedstock.parse.platforms import platform_condition, platform_variables
from isaforge.feedstock.parse.variants import LEVEL_KEYS
from isaforge.levels.names import CONDA_FORGE_GATE

GATE = CONDA_FORGE_GATE
ACTIVATION = GATE.removeprefix("_")
"""The gate's build-time partner. It sets the C and C++ flags, and run-exports the gate."""


class Recipe(Document):
    def __init__(self, path: Path, variant: Mapping[str, Collection[str]]) -> None:
        """`variant` holds the values that the variant keys are known to take."""
        super().__init__(path)
        self._check_syntax()
        self._variant = {key: frozenset({*values, Vague.OTHER}) for key, values in variant.items()}
        self._scopes: dict[tuple[int, str, int | None], Scope] = {}
        self.key = self._level_key(variant)
        """The variant key that holds the level."""

    def blocks(self) -> list[Node]:
        """The top level, then each thing that is built. No edit changes a block's position."""
        outputs = [item for node in self.root.find("outputs") for item in node.items()]
        return [self.root, *self.root.find("cache"), *outputs]

    def assignments(self) -> list[Assignment]:
        if self.has_selectors:
            return self.outline.assignments
        return [
            Assignment(node.key, as_template(node), node.line)
            for context in self.root.find("context")
            for node in context.children
            if node.key
        ]

    def scope(self, platform: str, level: int | None) -> Scope:
        place = self.revision, platform, level
        if place not in self._scopes:
            given = {**self._variant, **platform_variables(platform)}
            given[self.key] = frozenset({level or Vague.UNDEFINED})
            self._scopes[place] = Scope(self.assignments(), given)
        return self._scopes[place]

    def values(self, node: Node, platform: str, level: int | None) -> Values:
        return self.scope(platform, level).values(as_template(node), self._seen_from(node))

    def truth(self, node: Node, platform: str, level: int | None) -> frozenset[bool]:
        """Whether a node could be rendered, and whether it could be left out."""
        return self.scope(platform, level).truth(node.conditions(), self._seen_from(node))

    def may_apply(self, node: Node, platforms: Iterable[str], level: int | None = 1) -> bool:
        return any(True in self.truth(node, platform, level) for platform in platforms)

    def variables_behind(self, template: str) -> set[str]:
        """The names in a template, and in the assignments to those, and so on."""
        names = names_in(template)
        for assignment in reversed(self.assignments()):
            if assignment.name in names:
                names |= names_in(assignment.template)
        return names

    def specs(self, block: Node, section: str) -> list[Node]:
        return [item for node in block.find("requirements", section) for item in node.items()]

    def mentions_of(self, package: str, within: Node) -> list[Node]:
        pattern = re.compile(rf"{re.escape(package)}(?![\w-])")
        return [node for node in within.walk() if pattern.match(node.text)]

    def level_in_jinja(self) -> str:
        """The level as a number. conda-smithy renders a recipe once with no variant at all."""
        return f"{self.key} | default(1) | int"

    def above_v1(self, platforms: Collection[str] = ()) -> str:
        """The condition that the level is above 1, on these platforms if any are named."""
        test = f"{self.key} > 1" if self.has_selectors else f"{self.key} | int > 1"
        return f"{platform_condition(platforms)} and {test}" if platforms else test

    def above_v1_unhashed(self) -> str:
        """The selector that conda-build does not count as a use of the key, for the hash."""
        return f"int({self.key}) > 1"

    def _seen_from(self, node: Node) -> int:
        # A recipe.yaml's context holds everywhere, wherever it stands.
        return node.line if self.has_selectors else len(self.lines)

    def _level_key(self, keys: Collection[str]) -> str:
        specs = self.mentions_of(ACTIVATION, self.root) + self.mentions_of(GATE, self.root)
        behind = {name for spec in specs for name in self.variables_behind(spec.text)}
        in_use: Sequence[str] = [
            *(key for key in LEVEL_KEYS if key in keys),
            *(key for key in LEVEL_KEYS if re.search(rf"\b{key}\b", self.text)),
            *sorted(behind.intersection(keys)),
        ]
        if specs and not in_use:
            by_hand = f"write its version as {self.jinja(LEVEL_KEYS[0])}, or take the line out"
            raise self.refusal(specs[0].line, "asks for a level that no variant key sets", by_hand)
        return (in_use or LEVEL_KEYS)[0]

    def _check_syntax(self) -> None:
        if self.has_selectors:
            try:
                jinja2.Environment().parse(re.sub(r"(?m)^ *#.*", "", self.text))
            except jinja2.TemplateSyntaxError as error:
                index = min(error.lineno, len(self.lines)) - 1
                reason = f"not valid Jinja: {error.message}"
                raise self.refusal(index, reason, "mend the recipe first") from error
        else:
            from isaforge.base.yaml import parse_yaml

            parse_yaml(self.text.encode(errors="replace").decode(), str(self.path))
        if not any(self.root.find(key) for key in ("package", "recipe", "outputs")):
            raise self.refusal(None, "has no package section", "give a conda recipe")
        for block in self.blocks():
            self._refuse_shorthand(block)
        for index, line in enumerate(self.lines):
            if re.match(r"\s*\{%-?\s*(include|extends)\b", line):
                by_hand = "paste the other file's lines in its place"
                raise self.refusal(index, "takes part of the recipe from another file", by_hand)

    def _refuse_shorthand(self, block: Node) -> None:
        """An alias, a macro or brackets would hide what an output compiles."""
        sections = [block, *block.find("build"), *block.find("requirements")]
        for node in [*sections, *block.find("requirements", "build")]:
            hides = node.value.startswith(("*", "{", "[")) and node.value not in EMPTY
            for alias in [node] if hides else node.find("<<"):
                by_hand = "write it out in full, with one key or entry on each line"
                raise self.refusal(alias.line, f"cannot see through {alias.value}", by_hand)


def as_template(node: Node) -> str:
    """A scalar as Jinja, so that a bare numeral is a number."""
    return "{{ " + str(int(node.value)) + " }}" if node.value.isdecimal() else node.text
