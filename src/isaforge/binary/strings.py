"""Names as object formats store them."""

from __future__ import annotations

import re

_UP_TO_NUL = re.compile(rb"[^\0]*")


def string_at(table: bytes | memoryview, offset: int = 0) -> str:
    """The text from `offset` to the next NUL or the table's end; empty beyond that end."""
    found = _UP_TO_NUL.match(table, offset)
    return found[0].decode(errors="replace") if found else ""
