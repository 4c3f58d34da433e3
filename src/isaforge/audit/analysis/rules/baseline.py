"""The rules that tell what a file was compiled for, from how far a feature has spread in it."""

from __future__ import annotations

from itertools import filterfalse, islice

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.rules.case import Case, Witness
from isaforge.binary.decoding.forms import Edge
from isaforge.isa.features import level_of, prerequisites

# The features by which a compiler's baseline shows. Nobody assumes BMI2, say, without AVX.
_BASELINES = ("sse3", "sse4_1", "sse4_2", "popcnt", "avx")
_BASELINES_BEYOND_AVX = ("avx2", "avx512f", "avx512vl")


def pervasive(case: Case, feature: str) -> Witness | None:
    if not _may_be_a_baseline(case, feature):
        return None
    tally = case.prevalence.exposed(feature)
    is_common = tally.meets(thresholds.DENSE) or tally.meets(thresholds.WIDESPREAD)
    if not is_common or _are_kernels(case, tally.functions):
        return None
    return case.witness(feature, tally.functions, f"{len(tally.functions):,}")


def everywhere(case: Case, feature: str) -> Witness | None:
    if not _may_be_a_baseline(case, feature):
        return None
    least = thresholds.EVERYWHERE
    if feature == "avx" and case.program.is_all_avx:
        least = thresholds.Spread(functions=thresholds.DENSE.functions)
    elif case.prevalence.is_blind:
        least = thresholds.EVERYWHERE_WHEN_BLIND.get(feature, least)
    tally = case.prevalence.anywhere(feature)
    functions = tally.functions if tally.meets(least) else []
    return case.witness(feature, functions, f"{len(functions):,}")


def companion(case: Case, feature: str) -> Witness | None:
    assumed, prevalence = case.assumed_level, case.prevalence
    level = level_of(feature) or assumed
    if assumed == 1 or level > assumed:
        return None
    if level < assumed:
        return case.witness(feature, case.exposure.in_use.among(prevalence.users(feature)))
    tally = prevalence.exposed(feature)
    if prevalence.is_blind and prevalence.anywhere(feature).runs >= thresholds.WIDESPREAD.runs:
        tally = prevalence.anywhere(feature)
    if not tally.meets(thresholds.COMPANION):
        return None
    functions = case.unnamed(tally.functions)
    is_enough = len(functions) >= thresholds.COMPANION.functions
    return case.witness(feature, functions) if is_enough else None


def implied(case: Case, feature: str) -> Witness | None:
    if not any(feature in prerequisites(each) for each in case.required):
        return None
    users = case.prevalence.users(feature)
    return case.witness(feature, case.exposure.in_use.among(users) or users)


def is_built_for(case: Case, feature: str) -> bool:
    """Whether a required feature is the compiler's baseline, and not that of a few functions."""
    program = case.program
    if feature == "avx" or "avx" in prerequisites(feature) or (level_of(feature) or 0) > 2:
        newest = feature if level_of(feature) == 4 else "avx"
        if program.count(newest) <= program.legacy_functions * 2:
            return False
        return newest == "avx" or 10 * program.count(newest) > program.count("avx")
    return program.is_all_avx or case.prevalence.exposed(feature).meets(thresholds.DENSE)


def is_for_half_precision(case: Case) -> bool:
    """In a build for AVX alone, a little F16C runs only if the data is of half precision."""
    f16c, avx = (len(case.prevalence.users(each)) for each in ("f16c", "avx"))
    return "avx2" not in case.required and thresholds.AVX_TO_ONE_OF_F16C * f16c < avx


def _may_be_a_baseline(case: Case, feature: str) -> bool:
    return feature in _BASELINES + (_BASELINES_BEYOND_AVX if "avx" in case.required else ())


def _are_kernels(case: Case, functions: list[int]) -> bool:
    """Whether most are exports like `sum_sse41`, which a guard picks and only tables expose."""
    program, checks = case.program, case.checks

    def is_chosen_by_name(function: int) -> bool:
        if not program.is_named_for_cpu(function) or function not in checks.downstream:
            return False
        callers = case.exposure.in_use.among(program.users(function, Edge.CALL) - checks.guards)
        return all(map(program.is_named_for_cpu, callers))

    enough = thresholds.DENSE.functions
    return len(list(islice(filterfalse(is_chosen_by_name, functions), enough))) < enough
