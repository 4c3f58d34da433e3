"""Reading and editing an index one record at a time. Parsed whole, it takes six times its size."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from isaforge.conda.channels.index import SECTIONS, damaged, section_of

Record = dict[str, Any]

_CHUNK = 1 << 20
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode
_encode = json.JSONEncoder(separators=(",", ":")).encode


def index_members(path: Path) -> Iterator[tuple[str, str | None, Any]]:
    """Each record as (section, file name, record), and each other field as (key, None, value)."""
    with _reading(path) as reader:
        for key in reader.keys():  # noqa: SIM118
            if key in SECTIONS:
                yield from ((key, name, reader.value()) for name in reader.keys())  # noqa: SIM118
            else:
                yield key, None, reader.value()


def edit_index(
    source: Path,
    target: Path,
    edit: Callable[[str, Record], None],
    new: Mapping[str, Record],
) -> dict[str, Any]:
    """Copy an index with each record edited and the `new` ones added. Returns its other fields."""
    fields: dict[str, Any] = {}
    to_add = {
        section: {name: record for name, record in new.items() if section_of(name) == section}
        for section in set(map(section_of, new))
    }

    def records(reader: _Reader, added: dict[str, Record]) -> Iterator[tuple[str, Any]]:
        for name in reader.keys():  # noqa: SIM118
            record = reader.value()
            edit(name, record)
            yield name, added.pop(name, record)
        yield from added.items()

    def members(reader: _Reader) -> Iterator[tuple[str, Any]]:
        for key in reader.keys():  # noqa: SIM118
            if key in SECTIONS:
                yield key, records(reader, to_add.pop(key, {}))
            else:
                yield key, fields.setdefault(key, reader.value())
        yield from sorted(to_add.items())

    with _reading(source) as reader, target.open("w", encoding="ascii") as stream:
        _write_object(members(reader), stream)
    return fields


def _write_object(members: Iterator[tuple[str, Any]], stream: TextIO) -> None:
    stream.write("{")
    for number, (key, value) in enumerate(members):
        stream.write(f"{',' if number else ''}{_encode(key)}:")
        if isinstance(value, Iterator):
            _write_object(value, stream)
        else:
            stream.write(_encode(value))
    stream.write("}")


@contextmanager
def _reading(path: Path) -> Iterator[_Reader]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield _Reader(stream)
    except ValueError:
        raise damaged(path) from None


class _Reader:
    """A window onto a JSON text."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._at = 0

    def keys(self) -> Iterator[str]:
        """The keys of the object that comes next. Each one's value must be read in its turn."""
        self._take("{")
        more = self._peek() != "}" or not self._take("}")
        while more:
            key = self.value()
            self._take(":")
            yield key
            more = self._take(",}") == ","

    def value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except ValueError:
                if not self._read_more():
                    raise
                continue
            # A number may go on beyond the window: `1`, `1.` and `1e-` are all read as 1.
            if end + 2 < len(self._text) or not self._read_more():
                self._at = end
                return value

    def _take(self, marks: str) -> str:
        if (mark := self._peek()) not in marks:
            raise ValueError(mark)
        self._at += 1
        return mark

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._read_more():
                raise ValueError("the text ends too soon")

    def _read_more(self) -> bool:
        if more := self._stream.read(max(_CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
