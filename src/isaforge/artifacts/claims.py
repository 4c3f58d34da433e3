"""What an artifact's name or metadata promises about the CPUs that run it."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import translate
from typing import Literal

from isaforge.artifacts.variant import Properties, features_in, level_in
from isaforge.isa.features import (
    CONDA_FLOOR,
    LEVELS,
    feature_named,
    level_features,
    level_named,
    level_of,
    level_reached,
    prerequisites,
)
from isaforge.levels.names import CONDA_FORGE_GATE, FEATURE_GATE_PREFIX, LEVEL_GATE

Source = Literal["default", "floor", "label", "gate", "bundle", "level"]

_DEPENDENCY = re.compile(r"(?:\S*::)?(?P<name>[\w.-]+)\s*(?P<rest>.*)", re.DOTALL)
_COMPARISON = re.compile(r"(?P<operator>[<>!=~]*)(?P<number>\d+(\.\d+)?)(\.?\*)?")
_OPERATORS = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Claim:
    """The features that an artifact may assume, because no installer puts it where they lack."""

    features: frozenset[str] = frozenset()
    source: Source = "default"
    """`default`: nothing is declared, so v1. `floor`: likewise for a conda package. `label`: a
    wheel's variant. `gate`: a conda dependency. `bundle`: the lowest build in a bundle. `level`:
    the level that it is about to be published at."""

    @property
    def level(self) -> int:
        """The highest level that the claim covers in full."""
        return level_reached(self.features)

    def exceeded_by(self, required: Iterable[str]) -> frozenset[str]:
        """The `required` features that break the claim. One of no level does not."""
        return frozenset(filter(level_of, required)) - self.features


NO_CLAIM = Claim()


def level_claim(level: int, *, conda: bool = False) -> Claim:
    return Claim(level_features(level) | (CONDA_FLOOR if conda else frozenset()), "level")


def wheel_claim(label: str | None, properties: Properties | None = None) -> Claim:
    """The claim of a wheel's label, and of the `properties` that its variant.json gives it.

    Where the two disagree the lower counts, since someone will believe it.
    """
    named = label_level(label)
    promises = [] if named is None else [level_features(named)]
    if properties:
        level, singles = level_in(properties), with_prerequisites(features_in(properties))
        if level:
            promises = [promise | singles for promise in [*promises, level_features(level)]]
        elif singles:
            promises = [singles]
    return Claim(frozenset.intersection(*promises), "label") if promises else NO_CLAIM


def label_level(label: str | None) -> int | None:
    """The level that a label such as `x86_64_v3` spells. A bare `v3` might mean anything."""
    return level_named(label) if label and label.startswith("x86") else None


def conda_claim(depends: Iterable[str]) -> Claim:
    """The claim of a conda package with these dependencies."""
    promises = [promise for promise in map(_promise_of, depends) if promise is not None]
    return Claim(CONDA_FLOOR.union(*promises), "gate" if promises else "floor")


def _promise_of(dependency: str) -> frozenset[str] | None:
    match = _DEPENDENCY.fullmatch(dependency.strip())
    if not match:
        return None
    name, rest = match["name"], match["rest"]
    if _bracketed("when", rest) is not None:
        return None
    if name in (LEVEL_GATE, CONDA_FORGE_GATE):
        version = _version_in(rest)
        return level_features(next((n for n in LEVELS if _admits(version, n)), 1))
    if name.startswith(FEATURE_GATE_PREFIX):
        feature = feature_named(name.removeprefix(FEATURE_GATE_PREFIX))
        return with_prerequisites([feature]) if feature else None
    if name == "__archspec":
        return _common_to_cpus(_build_in(rest))
    return None


def _version_in(constraint: str) -> str:
    """The version part of `>=3`, `3.* *_haswell`, `=3=0_zen` or `[version=">=3"]`."""
    constraint = _bracketed("version", constraint) or constraint
    packed = re.sub(r"\s*([,|])\s*|([<>=])\s+", r"\1\2", constraint)
    return re.split(r"\s|(?<=[\d*])=", packed)[0]


def _build_in(constraint: str) -> str:
    """The build part of `1.* zen2`, `=1=zen2`, `* ^(zen2|zen3)$` or `[build="zen2"]`."""
    if bracketed := _bracketed("build", constraint):
        return bracketed
    if expression := re.search(r"\^.*\$", constraint):
        return expression[0]
    return re.split(r"[\s=]", re.sub(r"\s*\[\w+\s*=.*", "", constraint))[-1]


def _bracketed(key: str, constraint: str) -> str | None:
    match = re.search(rf"""[\[,]\s*{key}\s*=\s*(?:"(.*?)"|'(.*?)'|([^,\]]*))""", constraint)
    return match and (match[1] or match[2] or match[3] or "").strip()


def _admits(version: str, level: int) -> bool:
    return any(
        all(_holds(comparison, level) for comparison in alternative.split(","))
        for alternative in version.split("|")
    )


def _holds(comparison: str, level: int) -> bool:
    """Whatever is not understood admits every level, which makes the claim the lowest."""
    match = _COMPARISON.fullmatch(comparison)
    if not match:
        return True
    return bool(_OPERATORS.get(match["operator"], operator.eq)(level, float(match["number"])))


def _common_to_cpus(pattern: str) -> frozenset[str] | None:
    from isaforge.isa.names import archspec_names, named_cpu

    is_expression = pattern.startswith("^") and pattern.endswith("$")
    try:
        names = re.compile(pattern if is_expression else f"^{translate(pattern)}", re.IGNORECASE)
    except (re.error, OverflowError, RecursionError):
        return None
    features = [named_cpu(name).features for name in archspec_names() if names.search(name)]
    return frozenset.intersection(*features) if features else None


def with_prerequisites(features: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*(prerequisites(feature) | {feature} for feature in features))
