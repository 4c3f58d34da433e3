"""TOML with the place of each value, so that a file is edited and never written anew."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from typing import Any, TypeVar

from packaging.requirements import InvalidRequirement

from isaforge.base.errors import InvalidInputError
from isaforge.base.text import redact
from isaforge.fit.entry import Entry
from isaforge.fit.files.text import UserText
from isaforge.fit.pypi.inputs import entry_of

Key = tuple[str | int, ...]
_Value = TypeVar("_Value")

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"|'{3}.*?'{3,5}|'[^']*'|#[^\n]*'''
    r"""|[][{}=,.\n]|[^][{}=,.\s#"']+""",
    re.DOTALL,
)
_KINDS = {dict: "a table", list: "a list", str: "text", bool: "true or false"}


class TomlText:
    def __init__(self, source: UserText) -> None:
        self.source = source
        try:
            self.data = tomllib.loads(source.readable)
        except tomllib.TOMLDecodeError as error:
            cause, _, place = str(error).partition(" (at ")
            line = source.line(int(found[1])) if (found := re.match(r"line (\d+)", place)) else None
            raise source.error(line, f"not valid TOML: {cause}", "mend that line") from None
        self.offsets: dict[Key, int] = {}
        """Where each value begins."""
        self.headers: dict[Key, int] = {}
        """Where each table's header begins."""
        self._tokens = (each for each in _TOKEN.finditer(source.text) if each[0][0] != "#")
        self._index_tables()

    def get(self, key: Key, kind: type[_Value]) -> _Value:
        """The value at `key`, or an empty one of that kind."""
        value: Any = self.data
        for depth, part in enumerate(key):
            if isinstance(part, str) and not isinstance(value, dict):
                raise self.error(key[:depth], "must be a table")
            if isinstance(part, str) and part not in value:
                return kind()
            value = value[part]
        if not isinstance(value, kind):
            raise self.error(key, f"must be {_KINDS[kind]}")
        return value

    def line(self, key: Key) -> int | None:
        places = self.headers | self.offsets
        nearest = (places[key[:end]] for end in range(len(key), 0, -1) if key[:end] in places)
        return next(map(self.source.line_at, nearest), None)

    def entry(self, key: Key, text: str, name: str | None = None) -> Entry:
        return Entry(text, name, self.source.name, self.line(key))

    def requirement(self, key: Key, text: str) -> Entry:
        try:
            return entry_of(text.strip(), self.source.name, self.line(key))
        except InvalidRequirement as error:
            message = f"{redact(text)!r} is not a requirement: " + str(error).partition("\n")[0]
            remedy = "write it as pip takes it, such as `numpy>=2`"
            raise self.source.error(self.line(key), message, remedy) from None

    def error(self, key: Key, fault: str, remedy: str = "mend that line") -> InvalidInputError:
        name = ".".join(part for part in key if isinstance(part, str))
        return self.source.error(self.line(key), f"{name} {fault}", remedy)

    def _index_tables(self) -> None:
        table: Key = ()
        for token in self._tokens:
            if token[0] == "[":
                table = tuple(self._key(token, until="\n"))
                self.headers.setdefault(table, token.start())
            elif token[0] != "\n":
                self._pair(table, token)

    def _pair(self, table: Key, first: re.Match[str]) -> str:
        return self._value((*table, *self._key(first, until="=")), next(self._tokens))

    def _key(self, token: re.Match[str], until: str) -> Iterator[str]:
        while token[0] != until:
            if token[0] not in "[].":
                yield (
                    next(iter(tomllib.loads(f"{token[0]} = 0")))
                    if token[0][0] == '"'
                    else token[0].strip("'")
                )
            token = next(self._tokens)

    def _value(self, key: Key, first: re.Match[str]) -> str:
        """Index one value, and return the comma, bracket or line end that follows it."""
        self.offsets.setdefault(key, first.start())
        closer, count = {"[": "]", "{": "}"}.get(first[0]), 0
        while closer and (token := next(self._tokens))[0] != closer:
            if token[0] not in ",\n":
                end = self._value((*key, count), token) if closer == "]" else self._pair(key, token)
                count += 1
                if end == closer:
                    break
        return next(token[0] for token in self._tokens if token[0] in ",]}\n")
