"""A maintainer's file, changed a few lines at a time with every other byte kept."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem


class SourceFile:
    """`lines` have no line ends. A file that does not exist has no lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = path.read_bytes() if path.exists() else None
        data = self.original or b""
        if b"\0" in data:
            raise self.refusal(None, "is not UTF-8 text", "save it as UTF-8")
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        text = data.removeprefix(self._mark).decode(errors="surrogateescape")
        self._newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        self._unterminated = bool(text) and not text.endswith("\n")
        pairs = re.findall(r"(.*?)(\r?\n)", text + self._newline * self._unterminated)
        self.lines: list[str] = [line for line, _ in pairs]
        self._ends: list[str] = [end for _, end in pairs]
        self.numbers = list(range(1, len(pairs) + 1))
        """The number that each line has on the disk. A new line has that of the one above."""
        self.revision = 0

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def content(self) -> bytes | None:
        """The bytes to write, or None where no file should be left."""
        if not self.revision:
            return self.original
        if not self.lines:
            return None
        text = "".join(line + end for line, end in zip(self.lines, self._ends, strict=True))
        if self._unterminated:
            text = text.removesuffix(self._ends[-1])
        return self._mark + text.encode(errors="surrogateescape")

    def rewrite(self, index: int, line: str) -> None:
        self.lines[index] = line
        self.revision += 1

    def insert(self, index: int, lines: Sequence[str]) -> None:
        self.lines[index:index] = lines
        self._ends[index:index] = [self._newline] * len(lines)
        self.numbers[index:index] = [self.numbers[index - 1] if index else 1] * len(lines)
        self.revision += 1

    def delete(self, start: int, stop: int) -> None:
        del self.lines[start:stop], self._ends[start:stop], self.numbers[start:stop]
        self.revision += 1

    def problem(self, index: int | None, message: str, remedy: str | None = None) -> Problem:
        line = None if index is None else self.numbers[index]
        return Problem(str(self.path), line, message, remedy)

    def refusal(self, index: int | None, reason: str, by_hand: str) -> InvalidInputError:
        return InvalidInputError([self.problem(index, reason, by_hand)])
