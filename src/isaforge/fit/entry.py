"""One thing that the user asked for, and where."""

from __future__ import annotations

from dataclasses import dataclass

from isaforge.base.errors import InvalidInputError, Problem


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
