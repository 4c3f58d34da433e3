"""The rules, strongest first. docs/how-the-audit-decides.md explains each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from isaforge.audit.analysis.rules import baseline, paths
from isaforge.audit.analysis.rules.case import Case, Witness
from isaforge.isa.features import ordered


@dataclass(frozen=True)
class Rule:
    name: str
    find: Callable[[Case, str], Witness | None]
    reason: str
    files: Literal["all", "checking", "unchecking"] = "checking"
    """Whether it is for files that check the CPU somewhere, or for those that never do."""


RULES = (
    Rule("on-loading", paths.on_loading, "it runs while loading, before any CPU check", "all"),
    Rule("never-checked", paths.never_checked, "nothing in the file checks the CPU", "unchecking"),
    Rule(
        "pervasive",
        baseline.pervasive,
        "{} ordinary functions use it, with no CPU check on the way to them",
    ),
    Rule("everywhere", baseline.everywhere, "{} ordinary functions use it, all through the file"),
    Rule("no-alternative", paths.no_alternative, "it is reached by calls that have no alternative"),
    Rule(
        "widely-called",
        paths.widely_called,
        "many ordinary functions always call one that uses it",
    ),
    Rule(
        "misdirected", paths.misdirected, "a CPU check sends CPUs that lack it to code that uses it"
    ),
    Rule(
        "beside-the-check",
        paths.beside_the_check,
        "the function that checks the CPU uses it, whatever the answer",
    ),
    Rule(
        "oldest-choice",
        paths.oldest_choice,
        "a CPU check chooses between kernels, and even the oldest of them needs it",
    ),
    Rule("unrelated", paths.unrelated, "none of the file's CPU checks leads to it"),
    Rule("companion", baseline.companion, "ordinary code uses it, with no CPU check before"),
    Rule("implied", baseline.implied, "every CPU with the other required features has it", "all"),
)


@dataclass(frozen=True)
class Requirement:
    feature: str
    rule: Rule
    witness: Witness


def apply_rules(case: Case) -> list[Requirement]:
    """One finding for each required feature, by the strongest rule that holds."""
    found = {}
    for rule in RULES:
        if rule.files in ("all", "checking" if case.checks else "unchecking"):
            for feature in ordered(case.program.features - case.required):
                if witness := rule.find(case, feature):
                    case.required.add(feature)
                    found[feature] = Requirement(feature, rule, witness)
    return [found[feature] for feature in ordered(found)]


def rule_named(name: str) -> Rule | None:
    return next((rule for rule in RULES if rule.name == name), None)
