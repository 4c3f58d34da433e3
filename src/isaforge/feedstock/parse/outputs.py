"""Which of a recipe's outputs get levels."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from isaforge.feedstock.parse.outline import Node
from isaforge.feedstock.parse.recipe import Recipe


class OutputKind(StrEnum):
    COMPILED = "compiled"
    """May hold machine code, so is built at each level."""
    FOLLOWS = "follows"
    """Pins one build of a levelled output, so is built beside each."""
    UNCHANGED = "unchanged"
    HELD = "held"
    """Cannot have levels, yet pins one build of a levelled output, so is built beside v1 only."""


@dataclass(frozen=True)
class Output:
    """A package, or a stage that compiles for packages, such as the top level of a split recipe."""

    position: int
    """Its place in `Recipe.blocks`."""
    names: frozenset[str]
    """What its name could render as; empty where that cannot be told."""
    label: str
    packaged: bool
    merged: bool
    """Has the top level's name in a meta.yaml, and so takes from there every key that it lacks."""
    role: OutputKind = OutputKind.UNCHANGED

    @property
    def levelled(self) -> bool:
        return self.role in (OutputKind.COMPILED, OutputKind.FOLLOWS)


_COMPILER_CALL = re.compile(r"""\bcompiler\(\s*["']?([\w-]+)""")
_COMPILER_PACKAGES = {
    "c": r"gcc|clang|c-compiler|compilers|vs20\d\d",
    "cxx": r"gxx|clangxx|cxx-compiler",
    "fortran": r"gfortran|flang|fortran-compiler",
    "rust": r"rust|rust-nightly",
    "go": r"go|go-cgo|go-nocgo",
}
_YES = ("true", "yes", "y", "on")
_EXACT_PIN = re.compile(r"\bexact\s*=\s*[Tt]rue|\bPKG_BUILD_STRING\b")
_NUMBER_PIN = re.compile(r"\bPKG_BUILDNUM\b")


def read_outputs(recipe: Recipe, platforms: Collection[str]) -> list[Output]:
    outputs = [_output(recipe, position) for position in range(len(recipe.blocks()))]
    compiling = [out for out in outputs if languages(recipe, out, platforms)]
    outputs = [
        replace(out, role=OutputKind.COMPILED)
        if _holds_code(recipe, out, compiling, platforms)
        else out
        for out in outputs
    ]
    while outputs != (spread := [_with_pins(recipe, out, outputs, platforms) for out in outputs]):
        outputs = spread
    return outputs


def holder(recipe: Recipe, output: Output, section: str, key: str) -> Node:
    """The block whose `section: key:` counts for an output: its own, or the top level."""
    block, root = recipe.blocks()[output.position], recipe.root
    if block.find(section, key):
        return block
    if output.merged or (section == "build" and not recipe.has_selectors):
        return root if root.find(section, key) else block
    # In a meta.yaml an output's build section replaces the top level's, but for the number.
    inherits = section == "build" and (key == "number" or not block.find("build"))
    return root if inherits else block


def setting(recipe: Recipe, output: Output, key: str) -> list[Node]:
    """The lines that give an output one key of the build section."""
    beside_name = recipe.blocks()[output.position].find(key) if output.position else []
    return beside_name or holder(recipe, output, "build", key).find("build", key)


def requirements(recipe: Recipe, output: Output, section: str) -> list[Node]:
    return recipe.specs(holder(recipe, output, "requirements", section), section)


def languages(recipe: Recipe, output: Output, platforms: Collection[str]) -> set[str]:
    """The languages whose compilers an output asks for, as `compiler()` names them."""
    found = set()
    for spec in requirements(recipe, output, "build") + requirements(recipe, output, "host"):
        if (language := language_of(spec)) and recipe.may_apply(spec, platforms):
            found.add(language)
    return found


def language_of(spec: Node) -> str | None:
    if call := _COMPILER_CALL.search(spec.text):
        return "go" if call[1].startswith("go") else call[1]
    for language, packages in _COMPILER_PACKAGES.items():
        if re.match(rf"({packages})(_(linux|osx|win|\$?\{{).*|[ <>=].*)?$", spec.text):
            return language
    return None


def is_skipped(recipe: Recipe, block: Node, platform: str, level: int = 1) -> bool:
    """Whether no variant at all of a block is built on a platform."""
    scope, line = recipe.scope(platform, level), len(recipe.lines)
    tests = [item for node in block.find("build", "skip") for item in node.items()]
    return not recipe.may_apply(block, [platform], level) or any(
        scope.truth([*test.conditions(), _as_condition(test)], line) == {True} for test in tests
    )


def _as_condition(skip: Node) -> str:
    return "True" if skip.text.lower() in _YES else skip.text.strip("${} ")


def build_pins(recipe: Recipe, output: Output, others: Sequence[Output]) -> Iterator[Node]:
    """The lines on which an output pins one build of any of `others`."""
    for spec in _siblings_named(recipe, output, others):
        if _EXACT_PIN.search(spec.text) or pins_by_number(spec):
            yield spec


def pins_by_number(spec: Node) -> bool:
    return bool(_NUMBER_PIN.search(spec.text))


def needs(recipe: Recipe, output: Output, others: Sequence[Output]) -> Iterator[Node]:
    """The lines on which an output needs any of `others` to be built or tested."""
    for spec in _siblings_named(recipe, output, others):
        if not any((key or "").startswith("run_constrain") for key in _keys_above(spec)):
            yield spec


def _keys_above(node: Node) -> Iterator[str | None]:
    while node.parent:
        node = node.parent
        yield node.key


def _siblings_named(recipe: Recipe, output: Output, others: Sequence[Output]) -> Iterator[Node]:
    others = [other for other in others if other.packaged and other.position != output.position]
    blocks = {recipe.blocks()[output.position], holder(recipe, output, "requirements", "run")}
    sections = [section for block in blocks for section in block.find("requirements")]
    for spec in (node for section in sections for node in section.walk() if node.value):
        if "run_exports" in _keys_above(spec) or spec.key == "if":
            continue
        pinned = re.search(r"pin_subpackage\(\s*((?:\([^()]*\)|[^,()])+)", spec.text)
        first_word = re.match(r"(?:\$?\{\{.*?\}\}|[^\s=<>!])*", spec.text)
        template = "{{ " + pinned[1] + " }}" if pinned else first_word[0] if first_word else ""
        names = _names(recipe, template, spec.line)
        # A subpackage whose name cannot be told may be any of them.
        if any(names & other.names or (pinned and not (names and other.names)) for other in others):
            yield spec


def _names(recipe: Recipe, template: str, line: int) -> frozenset[str]:
    values = recipe.scope("linux-64", 1).values(template, line)
    return frozenset(value for value in values if isinstance(value, str))


def _output(recipe: Recipe, position: int) -> Output:
    blocks = recipe.blocks()
    block = blocks[position]
    label, names = _naming(recipe, block)
    if position:
        packaged = block.key != "cache" and not block.find("staging")
        merged = recipe.has_selectors and bool(names & _naming(recipe, recipe.root)[1])
        return Output(position, names, label, packaged, merged)
    # conda-build makes a package of a split recipe's top level if that depends on an output.
    others = [_output(recipe, index) for index in range(1, len(blocks))]
    top = Output(0, names, label, packaged=not others, merged=False)
    if recipe.has_selectors and not any(other.merged for other in others):
        wanted = set(_siblings_named(recipe, top, others))
        implicit = any(
            "pin_subpackage" in spec.text or "run" in _keys_above(spec) for spec in wanted
        )
        return replace(top, packaged=top.packaged or implicit)
    return top


def _naming(recipe: Recipe, block: Node) -> tuple[str, frozenset[str]]:
    paths = [("name",), ("package", "name"), ("recipe", "name"), ("staging", "name")]
    nodes = [node for path in paths for node in block.find(*path)]
    names = frozenset().union(*(_names(recipe, node.text, node.line) for node in nodes))
    return ", ".join(sorted(names)) or (nodes[0].text if nodes else "the recipe"), names


def is_noarch(recipe: Recipe, output: Output, platforms: Collection[str]) -> bool:
    block = recipe.blocks()[output.position]
    own = recipe.has_selectors and not output.merged
    nodes = block.find("build", "noarch") + block.find("noarch")
    nodes = nodes if own else setting(recipe, output, "noarch")
    return any(recipe.may_apply(node, platforms) for node in nodes)


def _has_payload(recipe: Recipe, output: Output) -> bool:
    block = recipe.blocks()[output.position]
    paths = [("script",), ("files",), ("build", "script"), ("build", "files"), ("inherit",)]
    return output.merged or not output.position or any(block.find(*path) for path in paths)


def _holds_code(
    recipe: Recipe, output: Output, compiling: Sequence[Output], platforms: Collection[str]
) -> bool:
    block = recipe.blocks()[output.position]
    if all(is_skipped(recipe, block, platform) for platform in platforms):
        return False
    if is_noarch(recipe, output, platforms):
        if output in compiling:
            _refuse_if_noarch_at_times(recipe, output)
        return False
    if output in compiling or not output.packaged:
        return output in compiling
    # An output that names no compiler can still package what another block compiled.
    if recipe.has_selectors:
        sources = compiling if output.position else []
        return bool(sources) and _has_payload(recipe, output)
    inherits = any(node.text not in ("null", "~") for node in block.find("inherit"))
    stages = [recipe.blocks()[other.position] for other in compiling if not other.packaged]
    return any(inherits or stage.key == "cache" for stage in stages)


def _refuse_if_noarch_at_times(recipe: Recipe, output: Output) -> None:
    block = recipe.blocks()[output.position]
    for node in block.find("build", "noarch"):
        if set(node.conditions()) - set(block.conditions()) or "{{" in node.value:
            raise recipe.refusal(
                node.line,
                f"{output.label} is noarch in some variants and compiled in others",
                "make the noarch build an output of its own",
            )


def _with_pins(
    recipe: Recipe, output: Output, outputs: Sequence[Output], platforms: Collection[str]
) -> Output:
    if output.role is not OutputKind.UNCHANGED or not output.packaged:
        return output
    if any(build_pins(recipe, output, [other for other in outputs if other.levelled])):
        stays = is_noarch(recipe, output, platforms) and _has_payload(recipe, output)
        return replace(output, role=OutputKind.HELD if stays else OutputKind.FOLLOWS)
    if any(needs(recipe, output, [other for other in outputs if other.role is OutputKind.HELD])):
        return replace(output, role=OutputKind.HELD)
    return output
