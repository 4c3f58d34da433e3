"""What stands between a feedstock and working levels, and is for its maintainer to decide."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from isaforge.base.errors import Problem
from isaforge.feedstock.edit.changes import plan_for
from isaforge.feedstock.edit.flag_lines import our_block
from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.parse.feedstock import Feedstock
from isaforge.feedstock.parse.outputs import OutputKind, build_pins, requirements
from isaforge.feedstock.parse.platforms import WINDOWS
from isaforge.feedstock.parse.source import SourceFile
from isaforge.feedstock.results import Edit, Kind, RecipeFinding
from isaforge.levels.flag_scan import scan_text, scan_tree

_ASSIGNMENT = re.compile(
    r"""^\s*(?:-\s+|then:\s+)?(?:export\s+|set\s+"?)?
        (?P<name>(?:C|CXX|F|FC|RUST|CARGO_BUILD_RUST)FLAGS)=(?P<value>.*)""",
    re.VERBOSE,
)
_KEEP_FLAG = "take it out, or keep it to code that checks the CPU first"


def review(feedstock: Feedstock, edit: Edit) -> Iterator[RecipeFinding]:
    """`feedstock` is as it stands on the disk, so that the lines can be looked up there."""
    if not edit.levels:
        return
    plan, scripts = plan_for(feedstock), feedstock.scripts()
    if WINDOWS not in edit.levels:
        scripts = [script for script in scripts if script.path.suffix != ".bat"]
    levels = {level for own in edit.levels.values() for level in own}
    old = {level for own in edit.levels_before.values() for level in own}
    yield from _defeating_flags(plan, scripts)
    for file in (plan.recipe, *scripts):
        yield from _flags_set_afresh(plan, file)
    yield from _outputs_left_behind(plan)
    yield from edit.unmended
    if old and levels - old:
        yield from _scripts_that_choose(plan, scripts, levels - old)
    if 1 not in levels:
        problem = feedstock.config.problem(
            None, "has no v1, so old CPUs get no build", "add it with --levels 1"
        )
        yield RecipeFinding(Kind.NO_V1, problem)
    if 4 in levels - old:
        message = "v4 can be built anywhere, but tested only on a CI machine with AVX-512"
        remedy = f"keep the tests to {edit.key} < 4, or ask for such machines"
        yield RecipeFinding(Kind.V4_TESTS, plan.recipe.problem(None, message, remedy))


def _defeating_flags(plan: Plan, scripts: Collection[SourceFile]) -> Iterator[RecipeFinding]:
    recipe, folder = plan.recipe, plan.recipe.path.parent
    flags = [
        replace(flag, file=str(folder / flag.file))
        for flag in scan_tree(folder)
        if not flag.file.endswith((".sh", ".bat"))
    ]
    for file in (recipe, *scripts):
        lines = _their_lines(plan, file)
        found = scan_text("\n".join(lines), str(file.path))
        flags += [flag for flag in found if not _is_level_aware(lines, flag.line - 1, recipe.key)]
    for place, group in itertools.groupby(flags, lambda flag: (flag.file, flag.line)):
        first, *others = group
        more = f" (and {len(others)} more on this line)" if others else ""
        yield RecipeFinding(
            Kind.DEFEATING_FLAG, Problem(*place, f"{first.flag} {first.effect}{more}", _KEEP_FLAG)
        )


def _flags_set_afresh(plan: Plan, file: SourceFile) -> Iterator[RecipeFinding]:
    for index, line in enumerate(_their_lines(plan, file)):
        match = _ASSIGNMENT.match(line)
        if match and not re.search(rf"FLAGS|{plan.recipe.key}", match["value"], re.IGNORECASE):
            message = f"{match['name']} is set afresh, which drops the level's flag"
            yield RecipeFinding(
                Kind.DEFEATING_FLAG, file.problem(index, message, f"add to {match['name']} instead")
            )


def _their_lines(plan: Plan, file: SourceFile) -> list[str]:
    """A file's lines, but for our flags, and what the recipe keeps to some levels."""
    key = plan.recipe.key
    blank = set(our_block(file.lines, key))
    for node in plan.recipe.root.walk() if file is plan.recipe else ():
        if node.value and any(key in condition for condition in node.conditions()):
            blank.update(range(node.line, node.end))
    return ["" if index in blank else line for index, line in enumerate(file.lines)]


def _is_level_aware(lines: list[str], index: int, key: str) -> bool:
    """Whether a flag is chosen by a test of the level, on its own line or the one above."""
    return any(key in line for line in lines[max(index - 1, 0) : index + 1])


def _outputs_left_behind(plan: Plan) -> Iterator[RecipeFinding]:
    recipe = plan.recipe
    levelled = [output for output in plan.outputs if output.levelled]
    for output in plan.outputs:
        pins = list(build_pins(recipe, output, levelled)) if output.role is OutputKind.HELD else []
        for pin in pins[-1:]:
            message = f"{output.label} is noarch and pins one build, so its users always get v1"
            remedy = "pin the version and the start of the build string only"
            yield RecipeFinding(Kind.HELD_AT_V1, recipe.problem(pin.line, message, remedy))
        hosts = requirements(recipe, output, "host") if output.role is OutputKind.COMPILED else []
        for spec in [spec for spec in hosts if spec.text.split(" ")[0] == "r-base"][:1]:
            message = f"R compiles {output.label} with its own flags, and not with the level's"
            remedy = "pass CFLAGS and CXXFLAGS on in a Makevars file, named in R_MAKEVARS_USER"
            yield RecipeFinding(Kind.FLAGS_MISSED, recipe.problem(spec.line, message, remedy))


def _scripts_that_choose(
    plan: Plan, scripts: Collection[SourceFile], new: Collection[int]
) -> Iterator[RecipeFinding]:
    names = ", ".join(f"v{level}" for level in sorted(new))
    for script in scripts:
        lines = _their_lines(plan, script)
        for index in [at for at, line in enumerate(lines) if plan.recipe.key in line][:1]:
            problem = script.problem(
                index, "this script reads the level", f"see that it knows {names}"
            )
            yield RecipeFinding(Kind.LEVEL_IN_SCRIPT, problem)
