"""Editing a recipe or variant config through its outline, in the style that it already has."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from isaforge.feedstock.parse.outline import Node, Outline, read_outline
from isaforge.feedstock.parse.source import SourceFile

_WITH_SELECTORS = ("meta.yaml", "conda_build_config.yaml")
# Lines that the outline would misread: their pattern, what is wrong, and the remedy.
_UNREADABLE = (
    (r"\t+ *(- |[\w-]+:)", "is indented with a tab", "indent with spaces"),
    (r".*\r *[^\r ]", "ends a line with a carriage return alone", "save it with LF or CRLF"),
    (r"```", "has a Markdown fence", "take the line out"),
    (r"<{7} ", "has a merge conflict", "resolve it first"),
)


class Document(SourceFile):
    """Any edit makes the nodes that were read before it stale, but for those above it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.has_selectors = path.name in _WITH_SELECTORS
        """Whether conditions are `# [selectors]`, and not `if` and `then`."""
        self._outline: tuple[int, Outline] | None = None
        for index, line in enumerate(self.lines):
            for pattern, reason, by_hand in _UNREADABLE:
                if re.match(pattern, line):
                    raise self.refusal(index, reason, by_hand)
        nested = [node for node in self.root.walk() if node.key and node.children]
        self._list_indent = _usual_indent([n for n in nested if not n.children[0].key], 2)
        self._key_indent = _usual_indent([n for n in nested if n.children[0].key], 2)

    @property
    def outline(self) -> Outline:
        if self._outline is None or self._outline[0] != self.revision:
            statements = self.path.name == "meta.yaml"
            self._outline = self.revision, read_outline(self.lines, statements=statements)
        return self._outline[1]

    @property
    def root(self) -> Node:
        return self.outline.root

    def jinja(self, expression: str) -> str:
        return ("{{ " if self.has_selectors else "${{ ") + expression + " }}"

    def entries(self, values: Sequence[str], condition: str | None = None) -> list[str]:
        """List items, not yet indented, that are there only under a condition."""
        if condition is None:
            return [f"- {value}" for value in values]
        if self.has_selectors:
            return [f"- {value}  # [{condition}]" for value in values]
        if len(values) == 1:
            return [f"- if: {condition}", f"  then: {values[0]}"]
        return [f"- if: {condition}", *indented(self.under("then", self.entries(values)), 2)]

    def under(self, key: str, lines: Sequence[str], condition: str | None = None) -> list[str]:
        """A new key with `lines` as its value."""
        selector = f"  # [{condition}]" if condition and self.has_selectors else ""
        return [f"{key}:{selector}", *indented(lines, self.step_for(lines))]

    def step_for(self, lines: Sequence[str]) -> int:
        """How far this file indents such lines from their key."""
        return self._list_indent if lines[0].startswith("- ") else self._key_indent

    def add_children(self, parent: Node, lines: Sequence[str], after: Node | None = None) -> None:
        """Put lines into a list or mapping, after one of its children or else first."""
        if parent.children:
            indent = parent.children[0].indent
        else:
            indent = parent.indent + self.step_for(lines)
        index = self.outline.after(after) if after else parent.line + 1
        self.insert(index, indented(lines, indent))

    def set_value(self, node: Node, value: str) -> None:
        line = self.lines[node.line]
        self.rewrite(node.line, line[: node.column] + value + line[node.column + len(node.value) :])

    def set_selector(self, node: Node, selector: str) -> None:
        line = self.lines[node.line]
        if node.selector is None:
            self.rewrite(node.line, f"{line.rstrip()}  # [{selector}]")
        else:
            self.rewrite(
                node.line, f"{line[: line.rindex('[')]}[{selector}{line[line.rindex(']') :]}"
            )

    def remove(self, node: Node) -> None:
        """Take a node out, and with it whatever would be left empty."""
        while node.parent and node.parent.parent and _is_all_that_is_in(node, node.parent):
            node = node.parent
        self.delete(node.line, node.end)


def indented(lines: Sequence[str], columns: int) -> list[str]:
    return [" " * columns + line if line else line for line in lines]


def both(first: str, second: str) -> str:
    """The condition that two conditions hold."""
    outside_brackets = re.sub(r"\([^()]*\)", "", first)
    loose = re.search(r"\b(or|if)\b", outside_brackets)
    return f"({first}) and {second}" if loose else f"{first} and {second}"


def _is_all_that_is_in(node: Node, parent: Node) -> bool:
    return all(child is node or child.key == "if" for child in parent.children)


def _usual_indent(parents: Sequence[Node], default: int) -> int:
    steps = Counter(parent.children[0].indent - parent.indent for parent in parents)
    return steps.most_common(1)[0][0] if steps else default
