"""The environment markers of variant wheels, which pip does not know."""

from __future__ import annotations

import re
from dataclasses import replace

from isaforge.artifacts.metadata import Metadata
from isaforge.artifacts.wheel import Wheel

_TEXT = r"""(?:"[^"]*"|'[^']*')"""
_NAME = r"variant_(?:label|namespaces|features|properties)"
_COMPARISON = re.compile(rf"({_TEXT}|{_NAME})\s*(==|!=|not\s+in|in)\s*({_TEXT}|{_NAME})")


def settled_metadata(wheel: Wheel) -> Metadata:
    """The wheel's metadata, with each variant marker replaced by a plain one of the same truth."""
    label = wheel.name.label or ""
    properties = (wheel.dist_info.variants() or {}).get(label, {})
    features = [
        (space, name, values) for space, each in properties.items() for name, values in each.items()
    ]
    known: dict[str, str | set[str]] = {
        "variant_label": label,
        "variant_namespaces": set(properties),
        "variant_features": {f"{space}::{name}" for space, name, _ in features},
        "variant_properties": {
            f"{space}::{name}::{value}" for space, name, values in features for value in values
        },
    }

    def settled(comparison: re.Match[str]) -> str:
        left, operator, right = comparison.groups()
        if left not in known and right not in known:
            return comparison[0]
        one, other = (known.get(each, re.sub(r"\s", "", each[1:-1])) for each in (left, right))
        holds = str(one) in other if operator.endswith("in") else one == other
        return 'os_name != ""' if holds == (operator in ("in", "==")) else 'os_name == ""'

    fields = (
        _COMPARISON.sub(settled, field) if field.lower().startswith("requires-dist:") else field
        for field in wheel.metadata.fields
    )
    return replace(wheel.metadata, fields=tuple(fields))
