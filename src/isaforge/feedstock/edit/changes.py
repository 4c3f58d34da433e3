"""Working out the whole edit of a feedstock, in memory."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from isaforge.feedstock.edit.base_number import base_numbers, bot_findings
from isaforge.feedstock.edit.flags import add_flags, scripts_to_flag
from isaforge.feedstock.edit.gating import GateEditor
from isaforge.feedstock.edit.numbers import (
    highest_numbers,
    level_numbers,
    raise_above,
    uses_offset,
)
from isaforge.feedstock.edit.plan import Plan
from isaforge.feedstock.edit.removal import are_our_levels, remove_edits
from isaforge.feedstock.edit.strings import level_strings
from isaforge.feedstock.edit.tracked_features import drop_tracked_features
from isaforge.feedstock.edit.unlevelled import ignores_the_key, keep_unlevelled
from isaforge.feedstock.parse.feedstock import Feedstock
from isaforge.feedstock.parse.jobs import jobs_per_level
from isaforge.feedstock.parse.outputs import (
    OutputKind,
    is_noarch,
    is_skipped,
    languages,
    read_outputs,
)
from isaforge.feedstock.parse.platforms import ARM, LINUX, WINDOWS
from isaforge.feedstock.parse.scripts import OpaqueScript
from isaforge.feedstock.parse.source import SourceFile
from isaforge.feedstock.results import Change, Edit
from isaforge.isa.features import DEFAULT_LEVELS

_NO_COMPILER = "has no compiler that a level's flag could reach"


@dataclass(frozen=True)
class Request:
    add: tuple[int, ...] = DEFAULT_LEVELS
    drop: tuple[int, ...] = ()
    remove: bool = False
    platforms: tuple[str, ...] = ()
    """The only ones to have levels. If none is named, those that have them, or else all."""


def edit_feedstock(feedstock: Feedstock, request: Request) -> Edit:
    """Changes the documents of `feedstock`, and nothing on the disk."""
    before = feedstock.levels()
    plan = plan_for(feedstock, () if before else request.platforms)
    edit = _summary(feedstock, plan, before)
    wanted = tuple(sorted({*plan.levels, *request.add} - set(request.drop)))
    if not plan.platforms or (not before and (request.remove or wanted == (1,))):
        return edit
    published = highest_numbers(plan)
    moves = bool(request.platforms) and set(request.platforms) != set(plan.platforms)
    scripts = feedstock.scripts() if request.remove or moves else []
    if request.remove:
        wanted = (1,)
        remove_edits(feedstock.recipe, feedstock.config, scripts)
    else:
        target = _start_afresh(feedstock, request.platforms, scripts) if moves else plan
        edit, scripts = _level(feedstock, replace(target, levels=wanted), edit, scripts)
    if set(plan.levels) - set(wanted) or set(before) - set(feedstock.levels()):
        edit = replace(edit, raised_by=raise_above(replace(plan, levels=wanted), published))
    edit = replace(
        edit,
        levels=feedstock.levels(),
        shared_jobs=tuple(p for p in request.platforms or plan.platforms if _shares_jobs(plan, p)),
        changes=_changes([feedstock.recipe, feedstock.config, *scripts]),
    )
    return replace(edit, jobs_added=_jobs_added(feedstock, edit))


def plan_for(feedstock: Feedstock, only: Collection[str] = ()) -> Plan:
    """The levels that a feedstock has, on the platforms that have or can get levels."""
    recipe, present = feedstock.recipe, feedstock.levels()
    platforms = list(present) or [
        p for p in feedstock.built_platforms() if _can_level(feedstock, p)
    ]
    for platform in sorted(set(only) - set(platforms)):
        reason = "is not built" if platform not in feedstock.built_platforms() else _NO_COMPILER
        raise recipe.refusal(None, f"{platform} {reason}", "leave it out of --platforms")
    platforms = [platform for platform in platforms if platform in (only or platforms)]
    levels = sorted({level for own in present.values() for level in own} or {1})
    outputs = read_outputs(recipe, platforms or feedstock.built_platforms())
    return Plan(recipe, outputs, tuple(platforms), tuple(levels))


def _start_afresh(
    feedstock: Feedstock, platforms: Collection[str], scripts: Sequence[SourceFile]
) -> Plan:
    """Take our edits out, since their conditions name the platforms."""
    recipe = feedstock.recipe
    if not are_our_levels(recipe):
        reason = f"has levels that were written by hand, on {', '.join(feedstock.levels())}"
        raise recipe.refusal(None, reason, "change their conditions by hand, or drop --platforms")
    remove_edits(recipe, feedstock.config, scripts)
    return plan_for(feedstock, platforms)


def _can_level(feedstock: Feedstock, platform: str) -> bool:
    recipe = feedstock.recipe
    outputs = read_outputs(recipe, [platform])
    compiled = [output for output in outputs if output.role is OutputKind.COMPILED]
    if not any(output.packaged for output in compiled):
        return False
    if platform != WINDOWS:
        return any(languages(recipe, output, [platform]) for output in compiled)
    # Here only the scripts can pass the level on, and builds without it would all be the same.
    scripts = scripts_to_flag(recipe, outputs, [platform])
    return bool(scripts) and not any(isinstance(script, OpaqueScript) for script in scripts)


def _level(
    feedstock: Feedstock, plan: Plan, edit: Edit, opened: Sequence[SourceFile]
) -> tuple[Edit, list[SourceFile]]:
    recipe, config = feedstock.recipe, feedstock.config
    old = {level for levels in feedstock.levels().values() for level in levels}
    on_arm = bool(config.levels(recipe.key, ARM))
    gating = GateEditor(plan, set(plan.levels) - old, key_is_on_arm=on_arm)
    config.add_levels(recipe.key, plan.levels, plan.platforms)
    config.drop_levels(recipe.key, old - set(plan.levels))
    mended = drop_tracked_features(recipe)
    bot_fault = bot_findings(recipe)
    step, collisions = level_numbers(plan, old_levels=sorted(old))
    base_numbers(recipe)
    unmended = bot_findings(recipe)
    if uses_offset(recipe):
        keep_unlevelled(plan)
        level_strings(plan)
    mended += collisions + gating.ungate_v1()
    ungated = gating.gate_levels()
    scripts = add_flags(plan, opened)
    if old:
        mended += ungated
        mended += [] if unmended else [replace(each, mended=True) for each in bot_fault]
    return replace(edit, step=step, mended=tuple(mended), unmended=unmended), scripts


def _summary(feedstock: Feedstock, plan: Plan, levels: Mapping[str, tuple[int, ...]]) -> Edit:
    roles = {
        output.label: output.role if plan.platforms else OutputKind.UNCHANGED
        for output in plan.outputs
        if output.packaged
    }
    return Edit(
        folder=feedstock.folder,
        recipe=feedstock.recipe.path,
        key=feedstock.recipe.key,
        levels_before=levels,
        levels=levels,
        outputs=roles,
        jobs_are_counted=bool(feedstock.jobs),
    )


def _shares_jobs(plan: Plan, platform: str) -> bool:
    """conda-smithy splits jobs only by the keys that all of a recipe's outputs use."""
    return any(
        not is_skipped(plan.recipe, plan.block(output), platform)
        and (platform == LINUX or not is_noarch(plan.recipe, output, [platform]))
        for output in plan.outputs
        if output.packaged and not output.levelled and ignores_the_key(plan, output)
    )


def _jobs_added(feedstock: Feedstock, edit: Edit) -> int:
    before, after = edit.levels_before, edit.levels
    return sum(
        (len(after.get(platform, [1])) - len(before.get(platform, [1])))
        * jobs_per_level(feedstock.jobs, platform, edit.key)
        for platform in {*before, *after} - set(edit.shared_jobs)
    )


def _changes(files: Iterable[SourceFile]) -> tuple[Change, ...]:
    changes = (
        Change(file.path, file.original, file.content, tuple(file.numbers)) for file in files
    )
    return tuple(change for change in changes if change.before != change.after)
