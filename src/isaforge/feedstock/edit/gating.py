"""What makes a solver choose by CPU: the gate above v1, and none at v1."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.edit.strings import shows_level
from isaforge.feedstock.parse.document import both, indented
from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.outputs import (
    Output,
    OutputKind,
    holder,
    is_skipped,
    languages,
    requirements,
    setting,
)
from isaforge.feedstock.parse.platforms import WINDOWS, platform_condition
from isaforge.feedstock.parse.recipe import ACTIVATION, GATE, Recipe
from isaforge.feedstock.results import Kind, RecipeFinding

_V1_GATED = "v1 depends on the gate, so a CPU that the gate does not know can install nothing"


def activation_spec(recipe: Recipe) -> str:
    return f"{ACTIVATION} {'' if recipe.has_selectors else '=='}{recipe.jinja(recipe.key)}"


def gate_spec(recipe: Recipe) -> str:
    return f"{GATE} >={recipe.jinja(recipe.key)}"


class GateEditor:
    def __init__(self, plan: Plan, new_levels: Collection[int], *, key_is_on_arm: bool) -> None:
        self._plan = plan
        self._recipe = plan.recipe
        self._new_levels = new_levels
        self._key_is_on_arm = key_is_on_arm
        # The activation package depends on __unix.
        self._unix = [platform for platform in plan.platforms if platform != WINDOWS]

    def ungate_v1(self) -> list[RecipeFinding]:
        """Returns one finding for them all, at the first line."""
        problems = []
        for output in self._plan.outputs:
            # From the bottom up, so that the lines above keep their places.
            for spec in sorted(self._gates(output, 1), key=lambda spec: -spec.line):
                problems.append(self._recipe.problem(spec.line, _V1_GATED))
                self._confine(spec, self._above_v1(output))
            for spec in self._gates(output, 1):
                raise self._recipe.refusal(spec.line, _V1_GATED, "ask for it above v1 only")
        return [RecipeFinding(Kind.GATED_V1, problem, mended=True) for problem in problems[:1]]

    def gate_levels(self) -> list[RecipeFinding]:
        """Returns the compiled packages that had no gate."""
        findings = []
        for output in (output for output in self._plan.outputs if output.levelled):
            if (
                output.packaged
                and output.role is OutputKind.COMPILED
                and not self._is_gated(output)
            ):
                message = (
                    f"{output.label} is built for each level, but any CPU can install them all"
                )
                problem = self._recipe.problem(max(self._plan.block(output).line, 0), message)
                findings.append(RecipeFinding(Kind.UNGATED, problem, mended=True))
            self._gate(output)
        return findings

    def _gate(self, output: Output) -> None:
        recipe, plan = self._recipe, self._plan
        compiles = output.role is OutputKind.COMPILED and languages(recipe, output, self._unix)
        is_new = not self._specs(output, ACTIVATION) and not self._specs(output, GATE)
        if compiles and is_new:
            self._require(output, "build", activation_spec(recipe), self._unix)
        # Its run export would put the gate into the host environment, which a build machine
        # below the level cannot solve.
        if (is_new or 4 in self._new_levels) and self._exports_gate(output):
            self._ignore_export(output)
        self._refuse_if_fixed(output)
        if output.packaged and not self._is_gated(output) and self._needs_gate(output):
            self._require(output, "run", gate_spec(recipe), plan.platforms)

    def _is_gated(self, output: Output) -> bool:
        block = self._plan.block(output)
        return all(
            self._gates(output, level, [platform])
            for platform, level in itertools.product(self._plan.platforms, self._plan.levels)
            if level > 1 and not is_skipped(self._recipe, block, platform, level)
        )

    def _refuse_if_fixed(self, output: Output) -> None:
        """A recipe that spells out each level's activation cannot know a new level's."""
        recipe, specs = self._recipe, self._specs(output, ACTIVATION)
        following = [spec for spec in specs if recipe.key in recipe.variables_behind(spec.text)]
        for level in set(self._new_levels) - {1} if specs else ():
            if not any(recipe.may_apply(spec, self._unix, level) for spec in following):
                by_hand = f"ask for {activation_spec(recipe)} at every level above v1"
                raise recipe.refusal(specs[0].line, f"v{level} would get no flags", by_hand)

    def _needs_gate(self, output: Output) -> bool:
        """A follower needs one only to get the level into its hash, and so into its string."""
        recipe = self._recipe
        alike = not all(shows_level(recipe, node) for node in setting(recipe, output, "string"))
        return output.role is OutputKind.COMPILED or (alike and recipe.has_selectors)

    def _specs(self, output: Output, package: str) -> list[Node]:
        lists = [requirements(self._recipe, output, name) for name in ("build", "host", "run")]
        bare = [node for node in self._plan.block(output).find("requirements") if _is_list(node)]
        specs = [*(spec for each in lists for spec in each), *bare]
        return [found for spec in specs for found in self._recipe.mentions_of(package, spec)]

    def _gates(self, output: Output, level: int, platforms: Collection[str] = ()) -> list[Node]:
        """The lines that make an output depend on the gate at a level."""
        # Unlike a recipe.yaml's stages, a meta.yaml's top level passes no run exports on.
        passes_on = output.packaged or not self._recipe.has_selectors
        exported = self._specs(output, ACTIVATION) if self._exports_gate(output) else []
        return [
            spec
            for spec in (self._specs(output, GATE) + exported if passes_on else [])
            if self._recipe.may_apply(spec, platforms or self._plan.platforms, level)
        ]

    def _exports_gate(self, output: Output) -> bool:
        recipe = self._recipe
        section = "build" if recipe.has_selectors else "requirements"
        ignored = [
            node
            for key in ("ignore_run_exports", "ignore_run_exports_from")
            for node in holder(recipe, output, section, key).find(section, key)
        ]
        return bool(self._specs(output, ACTIVATION)) and not any(
            recipe.mentions_of(name, node) for node in ignored for name in (ACTIVATION, GATE)
        )

    def _require(self, output: Output, section: str, spec: str, platforms: Sequence[str]) -> None:
        block = holder(self._recipe, output, "requirements", section)
        path = ["requirements", section]
        if any(map(_is_list, block.find("requirements"))):
            del path[1:]
        condition = f"{platform_condition(platforms)} and {self._above_v1(output)}"
        self._plan.add(block, path, self._recipe.entries([spec], condition), condition)

    def _ignore_export(self, output: Output) -> None:
        recipe = self._recipe
        path = ["requirements", "ignore_run_exports", "from_package"]
        if recipe.has_selectors:
            path = ["build", "ignore_run_exports_from"]
        condition = f"{platform_condition(self._unix)} and {self._above_v1(output)}"
        block = holder(recipe, output, *path[:2])
        self._plan.add(block, path, recipe.entries([ACTIVATION], condition), condition)

    def _above_v1(self, output: Output) -> str:
        recipe, block = self._recipe, self._plan.block(output)
        hashed = any(recipe.key in (node.selector or "") for node in block.walk())
        if recipe.has_selectors and self._key_is_on_arm and output.position and not hashed:
            return recipe.above_v1_unhashed()
        return recipe.above_v1()

    def _confine(self, spec: Node, condition: str) -> None:
        """Keep a requirement only where `condition` holds too."""
        recipe = self._recipe
        branch = spec if spec.key == "then" else spec.parent
        assert branch and branch.parent
        tests = branch.parent.find("if") if branch.key == "then" else []
        alone = branch.parent.items() == [spec] and tests and tests[0].value == tests[0].text
        if recipe.has_selectors:
            recipe.set_selector(
                spec, both(spec.selector, condition) if spec.selector else condition
            )
        elif alone:
            recipe.set_value(tests[0], both(tests[0].value, condition))
        elif spec.key is None:
            entry = recipe.entries([recipe.lines[spec.line][spec.column :]], condition)
            recipe.rewrite(spec.line, " " * spec.indent + entry[0])
            recipe.insert(spec.line + 1, indented(entry[1:], spec.indent))


def _is_list(node: Node) -> bool:
    """An output of a meta.yaml may give its run requirements as a bare list."""
    return bool(node.children) and node.children[0].key is None
