"""One thing that the user asked for, and where."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.text import redact


@dataclass(frozen=True)
class Entry:
    text: str
    """In the installer's own syntax."""
    name: str | None
    """The package's normalised name. A bare path or address has none."""
    file: str = ""
    """Empty where it comes from no file."""
    line: int | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def error(self, message: str, remedy: str | None = None) -> InvalidInputError:
        return InvalidInputError([Problem(self.file or self.text, self.line, message, remedy)])


def conflict_error(conflict: IsaforgeError, entries: Sequence[Entry]) -> IsaforgeError:
    """The solver's account, at the lines that it speaks of."""
    words = set(re.findall(r"[\w.-]*\w", conflict.message.lower()))
    named = [each for each in entries if each.name in words and each.file]
    if not named:
        return IsaforgeError(conflict.message, conflict.remedy)
    first, *others = named
    beside = ", ".join(f"{redact(each.text)} ({each.place})" for each in others[:4])
    message = f"{redact(first.text)} cannot be installed" + (f" with {beside}" if beside else "")
    remedy = (
        conflict.remedy or "check the names and versions on these lines, and the target's Python"
    )
    return first.error(f"{message}: {conflict.message}", remedy)
