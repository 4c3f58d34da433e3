"""The JSON documents of `--json`. Each has its JSON Schema in `schemas/`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping

SCHEMA_VERSION = 1


def print_json(body: Mapping[str, object]) -> None:
    """Print a document. A value that is an iterator is written item by item, as an array."""
    opening = "{"
    for key, value in {"schema": SCHEMA_VERSION, **body}.items():
        sys.stdout.write(f"{opening}\n  {json.dumps(key)}: ")
        sys.stdout.writelines(_array(value) if isinstance(value, Iterator) else [_nested(value, 1)])
        opening = ","
    sys.stdout.write("\n}\n")


def _array(items: Iterator[object]) -> Iterator[str]:
    opening = "["
    for item in items:
        yield f"{opening}\n    {_nested(item, 2)}"
        opening = ","
    yield "[]" if opening == "[" else "\n  ]"


def _nested(value: object, depth: int) -> str:
    return json.dumps(value, indent=2).replace("\n", "\n" + "  " * depth)
