"""A user's file as text, from which our own lines can be taken out and put back.

Every line of ours carries `MARK`. A file is read without them, so that each fit starts from what
the user wrote, and an amendment that is no longer needed is simply not written again.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.text import printable
from isaforge.fit.entry import Entry
from isaforge.fit.search.results import Amendment

MARK = "# isaforge fit"
_OURS = re.compile(rf"^\s*(.*?)\s*(?<!\S){MARK}: (.*?)\s*$")
_SWAP = re.compile(r"([\w.-]+) stands in for ([\w.-]+)")
_STRING_OR_COMMENT = r"""("(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*)"""
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}


@dataclass(frozen=True)
class Splice:
    """Text to put at an offset, in place of `replaces` characters."""

    at: int
    text: str
    replaces: int = 0


class UserText:
    """`text` is the file without our lines. Line numbers are those of the file itself."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.content = content
        # Only a byte order mark is heeded, as by the installers. Other bytes pass through.
        self._bom = next(filter(content.startswith, _BOMS))
        try:
            whole = content[len(self._bom) :].decode(_BOMS[self._bom], "surrogateescape")
        except UnicodeError:
            whole = "\0"
        if "\0" in whole:
            raise self.error(None, "is not a text file", "save it as UTF-8")
        self._newline = next(iter(re.findall(r"\r\n|\n|\r", whole)), "\n")
        if self._newline == "\r":
            whole = whole.replace("\r", "\n")
        self._unended = not whole.endswith("\n")
        self.whole = whole + self._line_end * self._unended
        kept = _without_ours(re.findall(r"[^\n]*\n", self.whole))
        self._numbers = list(kept)
        self.text = "".join(kept.values())

    @classmethod
    def read(cls, path: Path) -> UserText:
        try:
            return cls(str(path), path.read_bytes())
        except OSError as error:
            message = f"cannot read {path}: {error.strerror}"
            raise IsaforgeError(message, "check the path and its permissions") from error

    @property
    def readable(self) -> str:
        """`text`, for a parser that refuses bytes of another encoding, even in a comment."""
        return re.sub("[\ud800-\udfff]", "?", self.text)

    def line(self, number: int) -> int:
        """The file's number for a line of `text`."""
        return self._numbers[min(number, len(self._numbers)) - 1] if self._numbers else number

    def line_at(self, offset: int) -> int:
        return self.line(self.text.count("\n", 0, offset) + 1)

    def error(self, line: int | None, message: str, remedy: str | None) -> InvalidInputError:
        return InvalidInputError([Problem(self.name, line, message, remedy)])

    def swapping(self, change: Amendment, entries: Iterable[Entry]) -> Iterator[Splice]:
        """Rename a package where it is requested, under a comment by which that is undone."""
        lines = re.findall(r"[^\n]*\n", self.text)
        for number in {each.line for each in entries if each.name == change.name and each.line}:
            index = self._numbers.index(number)
            start = sum(map(len, lines[:index]))
            if found := _name_in(lines[index], change.name):
                note = f"{change.spec} stands in for {found[0]}, as {_reason(change)}"
                yield Splice(start, f"{indent_at(self.text, start)}{MARK}: {note}\n")
                yield Splice(start + found.start(), change.spec, len(found[0]))

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The new file. Where only our reasons would change, it is the old one."""
        pieces, done = [], 0
        for each in sorted(splices, key=lambda splice: (splice.at, splice.replaces)):
            pieces += [self.text[done : each.at], each.text.replace("\n", self._line_end)]
            done = each.at + each.replaces
        whole = "".join([*pieces, self.text[done:]])
        if _gist(whole) == _gist(self.whole):
            return self.content
        if self._unended:
            whole = whole.removesuffix(self._line_end)
        if self._newline == "\r":
            whole = whole.replace("\n", "\r")
        return self._bom + whole.encode(_BOMS[self._bom], "surrogateescape")

    @property
    def amendments(self) -> list[str]:
        """What our lines say, without their reasons."""
        return list(filter(None, map(_amendment_in, self.whole.split("\n"))))

    @property
    def _line_end(self) -> str:
        return "\n" if self._newline == "\r" else self._newline


def marked(code: str, change: Amendment) -> str:
    """One of our lines, without its indent."""
    return f"{code}  {MARK}: {_reason(change)}\n"


def indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 :]
    return line[: len(line) - len(line.lstrip(" \t"))]


def next_line(text: str, offset: int) -> int:
    return text.index("\n", offset) + 1


def extending(
    text: str, opener: int, lines: Iterable[str], closing_indent: str = ""
) -> list[Splice]:
    """Add lines, each with its comma, to the bracketed list of TOML or YAML at `opener`."""
    code = _masked(text)
    depth, closer = 1, opener
    while depth:
        closer += 1
        depth += {"[": 1, "]": -1}.get(code[closer], 0)
    second_line = next_line(text, opener)
    last = len(code[:closer].rstrip())
    has_comma = code[last - 1] == ","
    if closer >= second_line and code[:second_line].rstrip().endswith(("[", ",")):
        at_end = has_comma and "\n" in code[last:closer] and last > second_line
        indent = indent_at(text, last - 1)
        at = text.rfind("\n", 0, closer) + 1 if at_end else second_line
        return [Splice(at, "".join(indent + line for line in lines))]
    indent = indent_at(text, opener)
    added = "".join(f"{indent}    {line}" for line in lines)
    return [
        Splice(last, "," * (not has_comma)),
        Splice(closer, f"\n{added}{indent}{closing_indent}"),
    ]


def _masked(text: str) -> str:
    """The text with `x` in place of each string, and spaces in place of each comment."""
    return re.sub(_STRING_OR_COMMENT, lambda m: " x"[m[0][0] != "#"] * len(m[0]), text)


def _reason(change: Amendment) -> str:
    return printable(" ".join(change.reason.split())).encode("ascii", "replace").decode()


def _amendment_in(line: str) -> str | None:
    if not (ours := _OURS.match(line)):
        return None
    swap = _SWAP.match(ours[2])
    return ours[1].strip("-, ").strip("\"'") or (swap[0] if swap else None)


def _gist(text: str) -> list[str]:
    return sorted(_amendment_in(line) or line for line in text.split("\n"))


def _name_in(line: str, name: str) -> re.Match[str] | None:
    """A name in quotes comes first, since an extra may be named for the package that it lists."""
    spelled = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name))) + r"(?![\w.-])"
    patterns = rf"""(?<=["']){spelled}""", rf"(?<![\w.-]){spelled}"
    code = line if not line.lstrip().startswith("#") else ""
    return next(filter(None, (re.search(each, code, re.IGNORECASE) for each in patterns)), None)


def _without_ours(lines: list[str]) -> dict[int, str]:
    """The user's own lines by number, with each of our edits to them undone."""
    kept: dict[int, str] = {}
    swaps: list[tuple[str, str]] = []
    for number, line in enumerate(lines, start=1):
        if ours := _OURS.match(line):
            swaps += _SWAP.findall(ours[2])[:1] if not ours[1] else []
            continue
        for stand_in, original in list(swaps):
            if found := _name_in(line, stand_in):
                line = line[: found.start()] + original + line[found.end() :]
                swaps.remove((stand_in, original))
        last = next(reversed(kept), 0)
        if 0 < last < number - 1 and line.lstrip().startswith("]") and _was_one_line(kept[last]):
            kept[last] = kept[last].rstrip().removesuffix(",") + line.lstrip()
        else:
            kept[number] = line
    return _without_our_empty_tables(kept)


def _was_one_line(line: str) -> bool:
    code = _masked(line)
    return code.count("[") > code.count("]") and line.rstrip().endswith(",") and "#" not in line


def _without_our_empty_tables(lines: dict[int, str]) -> dict[int, str]:
    """A TOML table that we opened goes, with the blank line before it, unless the user fills it."""
    numbers = list(lines)
    for index, number in enumerate(numbers):
        if lines.get(number, "").startswith("[") and lines[number].rstrip().endswith(MARK):
            later = (_masked(lines[each]).strip() for each in numbers[index + 1 :])
            if next(filter(None, later), "[").startswith("["):
                del lines[number]
                if index and not lines.get(numbers[index - 1], "gone").strip():
                    del lines[numbers[index - 1]]
    return lines
