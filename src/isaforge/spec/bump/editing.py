"""Changing single values in a spec's text, and no other character.

Loading YAML and dumping it again would keep the values, but not the way in which they were written.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from isaforge.base.yaml import quoted
from isaforge.spec.spelling import spelled

_STEP = "  "
_LINE_END = re.compile(r"\r\n?|\n")


class SpecText:
    """A spec's text. Keys are dotted, as in `source.url`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._line_end = next(iter(_LINE_END.findall(text)), "\n")

    def has(self, key: str) -> bool:
        return self._node(key) is not None

    def value(self, key: str) -> str | None:
        node = self._node(key)
        return node.value if isinstance(node, ScalarNode) else None

    def set(self, key: str, value: str) -> None:
        """Change a value that is there, within the same kind of quotes."""
        if node := self._node(key):
            self._rewrite(node, value, in_flow=self._is_in_flow(key))

    def add_after(self, neighbour: str, key: str, value: str) -> None:
        """Add a key to the top level, after one that is there."""
        name, node = self._entry(neighbour) or (None, None)
        assert name and node
        entry, end = f"{key}: {quoted(value)}", self._end_of(node)
        if self._is_in_flow(neighbour):
            self._splice(end, end, f", {entry}")
        else:
            self._add_lines(end, [" " * name.start_mark.column + entry])

    def replace_item(self, key: str, index: int, value: str) -> None:
        node = self._node(key)
        if isinstance(node, SequenceNode):
            self._rewrite(node.value[index], value, in_flow=bool(node.flow_style))
        else:
            self.set(key, value)

    def remove_item(self, key: str, index: int) -> None:
        """A comment on its line stays."""
        node = self._node(key)
        assert node
        item = node.value[index] if isinstance(node, SequenceNode) else node
        start, end = _span(item)
        if not isinstance(node, SequenceNode):
            self._splice(start, end, "[]")
        elif node.flow_style and (comma := re.match(r"\s*, *", self.text[end:])):
            self._splice(start, end + comma.end(), "")
        elif node.flow_style:
            self._splice(len(self.text[:start].rstrip(", ")), end, "")
        else:
            dash, last = self.text.rindex("-", 0, start), self._end_of_line(end)
            if comment := self.text[end:last].strip():
                self._splice(dash, last, comment)
            else:
                self._splice(self._break_before(dash).start(), last, "")

    def add_item(self, key: str, value: str) -> None:
        """At the end of a list, which is made if need be."""
        node = self._node(key)
        if not node:
            self._add_key(key.split("."), value)
        elif isinstance(node, SequenceNode) and node.flow_style:
            at = _span(node.value[-1])[1] if node.value else _span(node)[1] - 1
            self._splice(at, at, ", " * bool(node.value) + spelled(value, in_flow=True))
        elif isinstance(node, SequenceNode):
            start, end = _span(node.value[-1])
            dash = self.text.rindex("-", 0, start)
            margin = self.text[self._break_before(dash).end() : dash]
            self._add_lines(end, [f"{margin}- {spelled(value)}"])
        elif node.value:
            items = (spelled(each, in_flow=True) for each in (node.value, value))
            self._splice(*_span(node), f"[{', '.join(items)}]")
        else:
            self._fill(key, [], value)

    def _add_key(self, path: Sequence[str], value: str) -> None:
        depth = next(n for n in reversed(range(len(path))) if self.has(".".join(path[:n])))
        parent_key, missing = ".".join(path[:depth]), path[depth:]
        parent = self._node(parent_key)
        if not isinstance(parent, MappingNode):
            self._fill(parent_key, missing, value)
        elif parent.flow_style:
            at = _span(parent)[0] + 1
            entry = f"{missing[0]}: {_flow(missing[1:], value)}"
            self._splice(at, at, entry + ", " * bool(parent.value))
        else:
            margin = " " * parent.value[0][0].start_mark.column
            self._add_lines(self._end_of(parent), _block(missing, value, margin))

    def _fill(self, key: str, below: Sequence[str], value: str) -> None:
        """Give a value to a key that has none."""
        name, _ = self._entry(key) or (None, None)
        assert name
        colon = self.text.index(":", _span(name)[1]) + 1
        if self._is_in_flow(key):
            self._splice(colon, colon, f" {_flow(below, value)}")
        else:
            self._add_lines(colon, _block(below, value, " " * name.start_mark.column + _STEP))

    def _node(self, key: str) -> Node | None:
        if not key:
            root: Node = YAML(typ="safe", pure=True).compose(self.text)
            return root
        entry = self._entry(key)
        return entry[1] if entry else None

    def _entry(self, key: str) -> tuple[Node, Node] | None:
        above, _, name = key.rpartition(".")
        parent = self._node(above)
        entries = parent.value if isinstance(parent, MappingNode) else []
        return next((entry for entry in entries if entry[0].value == name), None)

    def _is_in_flow(self, key: str) -> bool:
        return bool(getattr(self._node(key.rpartition(".")[0]), "flow_style", False))

    def _rewrite(self, node: Node, value: str, *, in_flow: bool) -> None:
        start, end = _span(node)
        old = self.text[start:end]
        if isinstance(node, ScalarNode) and node.style == "'":
            new = "'" + value.replace("'", "''") + "'"
        elif old.endswith('"') and node.value != old:
            new = quoted(value)
        else:
            new = value if re.fullmatch(r"[\w.+]+", value) else spelled(value, in_flow=in_flow)
        anchor = re.match(r"(&\S+\s+)?", old)
        assert anchor
        self._splice(start + anchor.end(), start + len(old.rstrip()), new)

    def _end_of(self, node: Node) -> int:
        """Where its last value ends. A block's own mark lies past the comments that follow it."""
        if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
            return len(self.text[: _span(node)[1]].rstrip())
        if isinstance(node, SequenceNode):
            return self._end_of(node.value[-1])
        name, value = node.value[-1]
        return max(_span(name)[1], self._end_of(value) if value.value else 0)

    def _end_of_line(self, position: int) -> int:
        end = _LINE_END.search(self.text, position)
        return end.start() if end else len(self.text)

    def _break_before(self, position: int) -> re.Match[str]:
        *_, last = _LINE_END.finditer(self.text, 0, position)
        return last

    def _add_lines(self, after: int, lines: Sequence[str]) -> None:
        at = self._end_of_line(after)
        self._splice(at, at, "".join(self._line_end + line for line in lines))

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]


def _span(node: Node) -> tuple[int, int]:
    return node.start_mark.index, node.end_mark.index


def _block(keys: Sequence[str], value: str, margin: str) -> list[str]:
    lines = [*(f"{key}:" for key in keys), f"- {spelled(value)}"]
    return [margin + _STEP * depth + line for depth, line in enumerate(lines)]


def _flow(keys: Sequence[str], value: str) -> str:
    if not keys:
        return f"[{spelled(value, in_flow=True)}]"
    return f"{{{keys[0]}: {_flow(keys[1:], value)}}}"
