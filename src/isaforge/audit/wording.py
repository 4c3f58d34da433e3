"""The sentences that the level check, the findings and the reports share."""

from __future__ import annotations

from isaforge.artifacts.claims import Claim
from isaforge.audit.results import Evidence, Hazard
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import (
    display,
    level_covering,
    level_features,
    level_name,
    level_of,
    ordered,
    prerequisites,
)
from isaforge.levels.flags import gcc_flag

_GCC_NAMES = {"bmi1": "bmi", "sse4_1": "sse4.1", "sse4_2": "sse4.2"}


def evidence_sentence(evidence: Evidence) -> str:
    place = evidence.file
    if evidence.instruction:
        place += f" runs `{evidence.instruction}`"
    if evidence.function:
        place += f" in {evidence.function}"
    return f"{place} ({display([evidence.feature])}, {evidence.certainty}): {evidence.reason}."


def leading(features: frozenset[str]) -> list[str]:
    """Those of `features` that no other implies: AVX2 stands for AVX and all of SSE."""
    return ordered(features.difference(*map(prerequisites, features)))


def likely_flag(requires: frozenset[str], excess: frozenset[str]) -> str:
    """The flag that makes a compiler assume `excess`, in code that `requires` all this."""
    level = level_covering(excess)
    tops = [feature for feature in leading(excess) if level_of(feature) == level]
    # Nobody asks for LAHF, or for three unrelated features: they come of naming a CPU.
    if len(tops) > 2 or "lahf_lm" in excess or not all(map(level_of, requires)):
        return f"-march=native or {gcc_flag(level)}"
    switches = " ".join(f"-m{_GCC_NAMES.get(feature, feature)}" for feature in tops)
    return f"{switches} or -march=native"


def need_phrase(features: frozenset[str]) -> str:
    """`AVX, AVX2 (x86-64-v3) and AES`: the features of the highest level, and those of none."""
    level = level_covering(features)
    highest = ordered(feature for feature in features if level_of(feature) == level)
    named = display(highest) if len(highest) <= 4 else f"{display(highest[:3])} and more"
    parts = [f"{named} ({level_name(level)})"] if highest else []
    parts += filter(None, [display(feature for feature in features if not level_of(feature))])
    return " and ".join(parts)


def hazard_phrase(hazard: Hazard) -> str:
    """`a CPU with AVX and without BMI1`"""
    lacked = display([hazard.evidence.feature, *leading(hazard.without)])
    # A whole CPU's features would bury the few that matter.
    asked = sorted(leading(hazard.having), key=lambda each: -(level_of(each) or 0))[:3]
    having = f" with {display(asked)} and" if asked else ""
    return f"a CPU{having} without {lacked}"


def claim_phrase(claim: Claim) -> str:
    """What follows "but" in a sentence on a broken claim."""
    promise = promise_phrase(claim)
    return {
        "label": f"its label promises {promise}",
        "gate": f"its gate promises {promise}",
        "default": "declares nothing",
        "floor": "declares nothing",
    }.get(claim.source, f"claims {promise}")


def promise_phrase(claim: Claim) -> str:
    extra = frozenset(filter(level_of, claim.features)) - level_features(claim.level)
    return level_name(claim.level) + (f" with {display(leading(extra))}" if extra else "")


def cpu_phrase(cpu: Cpu) -> str:
    level = level_name(cpu.level)
    return cpu.name if cpu.name.startswith(level) else f"{cpu.name} ({level})"
