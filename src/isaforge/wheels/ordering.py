"""PEP 825's order of variants, with a CPU as the provider of the `x86_64` namespace."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from isaforge.artifacts.variant import NAMESPACE, Properties, read_variants
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import FEATURES, display, feature_named, level_features, level_named

Rank = tuple[tuple[float, ...], ...]
"""The lower sorts first."""

_NEWEST_FORMAT = (0, 2)


class UnsuitableError(Exception):
    """Says, as the end of a sentence, why a wheel is of no use here."""


@dataclass(frozen=True)
class Variants:
    """An index's `variants.json`, or a wheel's `variant.json`."""

    labels: Mapping[str, Properties]
    document: Mapping[str, Any]

    @classmethod
    def parse(cls, data: bytes, origin: str) -> Variants:
        return cls(read_variants(data, origin), json.loads(data))

    def rank(self, label: str, cpu: Cpu) -> Rank:
        """Where a label stands for this CPU. Raises `UnsuitableError` if it does not suit it."""
        version = re.search(r"v(\d+)\.(\d+)[.\d]*\.json$", str(self.document.get("$schema")))
        if not version or (int(version[1]), int(version[2])) > _NEWEST_FORMAT:
            raise UnsuitableError(
                "its variant is described in a format that isaforge does not know"
            )
        keys = [
            self._key(namespace, feature, values, cpu)
            for namespace, features in self.labels[label].items()
            for feature, values in features.items()
        ]
        # Of two variants that begin alike, the one that says more comes first.
        return (*sorted(keys), (math.inf,))

    def _key(self, namespace: str, feature: str, values: list[str], cpu: Cpu) -> tuple[int, ...]:
        if namespace == NAMESPACE:
            features = ["level", *reversed(FEATURES)]
            supported = _supported_by(cpu, feature)
        else:
            static = self._at("providers", namespace, "static-properties")
            features = self._list("providers", namespace, "feature-order") or list(static)
            supported = self._list("providers", namespace, "static-properties", feature)
        if not (usable := [value for value in supported if value in values]):
            raise UnsuitableError(_objection(namespace, feature, values, cpu))
        features = self._list("default-priorities", "feature", namespace) + features
        preferred = self._list("default-priorities", "property", namespace, feature) + supported
        return (
            _position(self._list("default-priorities", "namespace"), namespace),
            min(_position(features, name) for name in (feature, feature_named(feature))),
            min(map(preferred.index, usable)),
        )

    def _at(self, *keys: str) -> dict[str, Any]:
        found: Any = self.document
        for key in keys:
            found = found.get(key) if isinstance(found.get(key), dict) else {}
        return dict(found)

    def _list(self, *keys: str) -> list[str]:
        found = self._at(*keys[:-1]).get(keys[-1])
        return found if isinstance(found, list) else []


def _supported_by(cpu: Cpu, feature: str) -> list[str]:
    if feature == "level":
        return [f"v{level}" for level in range(cpu.level, 0, -1)]
    return ["on"] if feature_named(feature) in cpu.features else []


def _objection(namespace: str, feature: str, values: Sequence[str], cpu: Cpu) -> str:
    if namespace == NAMESPACE:
        if feature == "level" and (level := min(filter(None, map(level_named, values)), default=0)):
            missing = display(cpu.lacks(level_features(level)))
            return f"it is labelled v{level}, and the CPU lacks {missing}"
        if (known := feature_named(feature)) and "on" in values:
            return f"it is labelled for {display([known])}, which the CPU lacks"
    return f"it is for {namespace} :: {feature} :: {'|'.join(values)}, which isaforge cannot check"


def _position(order: Sequence[str], name: str | None) -> int:
    return order.index(name) if name in order else len(order)
