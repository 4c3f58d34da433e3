"""Reading a YAML mapping key by key, noting every fault instead of stopping at the first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from isaforge.base.errors import IsaforgeError, Problem, did_you_mean
from isaforge.base.yaml import Fields, Items, Node, Scalar

_T = TypeVar("_T")


class Section:
    """One mapping of a file. A `parse` function raises IsaforgeError to refuse a value."""

    def __init__(self, file: str, node: Node, name: str = "", parent: Section | None = None):
        self.problems: list[Problem] = parent.problems if parent else []
        self._file = file
        self._name = name
        self._explained: set[str] = set()
        self._fields = node if isinstance(node, Fields) else Fields()
        self._fields.line = node.line
        self._is_misshapen = bool(node) and not isinstance(node, Fields)
        if self._is_misshapen:
            message = f"{name or 'the file'} must be a mapping"
            self._note(node.line, message, "write `key: value` lines, indented alike")

    def __contains__(self, key: str) -> bool:
        return bool(self._fields.get(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def allow(self, keys: Collection[str], elsewhere: Collection[str] = ()) -> Section:
        """Report other keys. `elsewhere` has the dotted names of keys that may be misplaced."""
        for key in self._fields:
            if key in keys:
                continue
            homes = [name for name in elsewhere if name.rpartition(".")[2] == key]
            guess = did_you_mean(homes[0], homes) if homes else did_you_mean(key, keys)
            # A misspelt key is one fault, not an unknown key and a missing one.
            self._explained |= {each for each in keys if guess == did_you_mean(each, [each])}
            remedy = guess or f"remove it; the keys here are {', '.join(keys)}"
            self.report(key, f"unknown key {self._dotted(key)}", remedy)
        return self

    def require(self, key: str, example: str) -> None:
        if key not in self and key not in self._explained and not self._is_misshapen:
            self.report(key, f"{self._dotted(key)} is missing", f"add it, as in `{key}: {example}`")

    def value(self, key: str, parse: Callable[[str], _T]) -> _T | None:
        node = self._fields.get(key)
        return next(self._parsed(key, node, parse), None) if node else None

    def values(self, key: str, parse: Callable[[str], _T]) -> tuple[_T, ...]:
        """A list, of which one item may stand alone."""
        return tuple(value for item in self._items(key) for value in self._parsed(key, item, parse))

    def some(self, key: str, parse: Callable[[str], _T]) -> tuple[_T, ...]:
        """A list that has a default, which an empty list must not be taken for."""
        if self.is_empty_list(key):
            remedy = "name at least one, or remove the key to get the default"
            self.report(key, f"{self._dotted(key)} is empty", remedy)
        return self.values(key, parse)

    def is_empty_list(self, key: str) -> bool:
        return self._fields.get(key) == []

    def is_text(self, key: str) -> bool:
        return isinstance(self._fields.get(key), Scalar)

    def is_mapping(self, key: str) -> bool:
        return isinstance(self._fields.get(key), Fields)

    def section(self, key: str) -> Section:
        section = Section(self._file, self._fields.get(key) or Scalar(), self._dotted(key), self)
        section._fields.line = self._fields.line_of(key)
        section._is_misshapen |= key in self._explained
        return section

    def sections(self, key: str) -> list[Section]:
        return [Section(self._file, item, self._dotted(key), self) for item in self._items(key)]

    def report(self, key: str, message: str, remedy: str | None) -> None:
        self._note(self._fields.line_of(key), message, remedy)

    def _items(self, key: str) -> list[Node]:
        node = self._fields.get(key)
        return [] if not node else node if isinstance(node, Items) else [node]

    def _parsed(self, key: str, node: Node, parse: Callable[[str], _T]) -> Iterator[_T]:
        if not isinstance(node, Scalar):
            remedy = "give one value, in quotes if it holds `: ` or begins with a bracket"
            self._note(node.line, f"{self._dotted(key)} must be text", remedy)
            return
        try:
            yield parse(str(node))
        except IsaforgeError as error:
            self._note(node.line, f"{self._dotted(key)}: {error.message}", error.remedy)

    def _dotted(self, key: str) -> str:
        return f"{self._name}.{key}" if self._name else key

    def _note(self, line: int, message: str, remedy: str | None) -> None:
        self.problems.append(Problem(self._file, line, message, remedy))
