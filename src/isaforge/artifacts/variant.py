"""Reading a wheel's `variant.json` and an index's `variants.json`, which have one form."""

from __future__ import annotations

import json
from collections.abc import Mapping

import msgspec

from isaforge.base.errors import IsaforgeError
from isaforge.isa.features import feature_named, level_named

NAMESPACE = "x86_64"

Properties = Mapping[str, Mapping[str, list[str]]]
"""What one label stands for: by namespace and property, the values that suit the wheel."""


def read_variants(data: bytes, origin: str) -> dict[str, Properties]:
    """The properties of each label in a document. `origin` names it in an error."""
    remedy = "write it again with `isaforge wheel tag` or `isaforge wheel index`"
    try:
        return msgspec.convert(json.loads(data)["variants"], dict[str, Properties])
    except (msgspec.ValidationError, TypeError, KeyError):
        raise IsaforgeError(f'{origin} has no table of labels under "variants"', remedy) from None
    except (ValueError, RecursionError) as error:
        raise IsaforgeError(f"{origin} is not valid JSON: {error}", remedy) from error


def level_in(properties: Properties) -> int | None:
    """The lowest level that an installer may give the wheel to, if the properties name one."""
    values = properties.get(NAMESPACE, {}).get("level", [])
    return min(filter(None, map(level_named, values)), default=None)


def features_in(properties: Properties) -> frozenset[str]:
    """The single features, such as `avx2: [on]`, that the properties ask for."""
    named = (name for name, values in properties.get(NAMESPACE, {}).items() if values == ["on"])
    return frozenset(filter(None, map(feature_named, named)))
