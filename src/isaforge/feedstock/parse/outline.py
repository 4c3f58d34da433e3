"""The shape of a recipe or variant config, read from its indentation.

No YAML parser will do: a meta.yaml is not YAML until its Jinja and selectors have been applied,
and an edit must see the lines of every platform and variant at once.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

EMPTY = ("[]", "{}")
DOCUMENT_END = "..."

_KEY = re.compile(r"""(["']?)(?P<key>[\w.<-]+)\1\s*:(?:\s+|$)""")
_DASH = re.compile(r"-(?:\s+|$)")
_VALUE = re.compile(r"""(?!#)(?:"(?:\\.|[^"\\])*"|'[^']*')*(?:\{\{.*?\}\}|(?!\s+#|\s+$).)*""")
_SELECTOR = re.compile(r"#.*?\[([^\[\]]+)\][^()]*$")
_TAG = re.compile(r"\{%[-+]?\s*(\w+)\s*(.*?)\s*[-+]?%\}", re.DOTALL)
_BINDING = re.compile(r"(\w+)\s*(?:=|\bin\b)\s*(.+)", re.DOTALL)
_UNDECIDED = "undecided()"


@dataclass(eq=False)
class Node:
    """A `key: value` or a list item. `- key: value` is an item with a child on its own line."""

    line: int
    indent: int
    key: str | None = None
    value: str = ""
    column: int = 0
    """Where `value` starts in the line."""
    selector: str | None = None
    guards: tuple[str, ...] = ()
    """The conditions of the Jinja blocks that enclose it."""
    end: int = 0
    """The line after the last that belongs to it."""
    continuation: list[str] = field(default_factory=list)
    parent: Node | None = None
    children: list[Node] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The whole scalar, without its quotes."""
        first = [] if self.is_block else [self.value]
        text = " ".join([*first, *map(str.strip, self.continuation)]).strip()
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "\"'" else text

    @property
    def is_block(self) -> bool:
        return self.value.startswith(("|", ">"))

    def find(self, *path: str) -> list[Node]:
        """Every node at a path of keys. Selectors let a key stand more than once."""
        found = [self]
        for key in path:
            found = [child for node in found for child in node.children if child.key == key]
        return found

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def items(self) -> list[Node]:
        """The entries of a list, on every branch of its `if`, `then` and `else`."""
        if self.find("if"):
            branches = self.find("then") + self.find("else")
            return [item for branch in branches for item in branch.items()]
        if not self.children or self.children[0].key:
            return [self] if self.value or self.children else []
        return [item for child in self.children for item in child.items()]

    def conditions(self) -> list[str]:
        """The expressions that must all hold for the node to be rendered."""
        own = [*self.guards, *filter(None, [self.selector])]
        if self.parent is None:
            return own
        if self.key in ("then", "else"):
            tests = [node.text for node in self.parent.find("if")]
            own += tests if self.key == "then" else [f"not ({test})" for test in tests]
        return own + self.parent.conditions()


@dataclass(frozen=True)
class Assignment:
    """A Jinja variable gets the value of `template`, or in a loop each of its elements."""

    name: str
    template: str
    line: int
    conditions: tuple[str, ...] = ()
    loops: bool = False


@dataclass(frozen=True)
class Outline:
    root: Node
    assignments: list[Assignment]
    depths: list[int]
    """How many Jinja blocks are open before each line, and at the end of the file."""

    def after(self, node: Node) -> int:
        """The first place past a node that lies in the same Jinja blocks as the node does."""
        places = range(node.end, len(self.depths))
        return next((at for at in places if self.depths[at] <= len(node.guards)), node.end)


def read_outline(lines: Sequence[str], *, statements: bool) -> Outline:
    """`statements` says whether Jinja statements can stand on lines of their own."""
    reader = _OutlineParser()
    index = 0
    while index < len(lines):
        span = _statement_span(lines, index) if statements else 0
        reader.depths += [len(reader.blocks)] * (span or 1)
        if span:
            reader.statement(lines[index : index + span], index)
        else:
            reader.line(lines[index], index)
        index += span or 1
    return Outline(reader.root, reader.assignments, [*reader.depths, len(reader.blocks)])


def _statement_span(lines: Sequence[str], start: int) -> int:
    """How many lines the Jinja statement or comment at `start` takes; 0 if there is none."""
    opener = lines[start].lstrip()[:2]
    if opener not in ("{%", "{#"):
        return 0
    closer, still_open = opener[1] + "}", 0
    for index in range(start, len(lines)):
        still_open += lines[index].count(opener) - lines[index].count(closer)
        if still_open <= 0:
            return index - start + 1
    return len(lines) - start


def _selector(comment: str) -> str | None:
    match = _SELECTOR.search(comment)
    return match[1].strip() if match else None


class _OutlineParser:
    def __init__(self) -> None:
        self.root = Node(line=-1, indent=-1)
        self.assignments: list[Assignment] = []
        self.depths: list[int] = []
        # For each open Jinja block, the tests of its branches so far.
        self.blocks: list[list[str]] = []
        self._last = self.root

    @property
    def _guards(self) -> tuple[str, ...]:
        return tuple(
            " and ".join([*(f"not ({test})" for test in passed), f"({current})"])
            for *passed, current in self.blocks
        )

    def statement(self, lines: Sequence[str], index: int) -> None:
        if lines[0].lstrip().startswith("{#"):
            return
        selector = _selector(lines[-1].rpartition("%}")[2])
        text = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
        for word, rest in _TAG.findall(text):
            binding = _BINDING.match(rest) if word in ("set", "for") else None
            if binding:
                conditions = (*self._guards, *filter(None, [selector]))
                template = "{{ " + binding[2] + " }}"
                self.assignments.append(
                    Assignment(binding[1], template, index, conditions, loops=word == "for")
                )
            self._nest(word, rest)

    def _nest(self, word: str, rest: str) -> None:
        if word == "if":
            self.blocks.append([rest])
        elif word in ("elif", "else") and self.blocks:
            self.blocks[-1].append(rest or "true")
        elif word == "for":
            self.blocks.append(["true"])
        elif word.startswith("end"):
            del self.blocks[-1:]
        elif word in ("macro", "call", "filter", "raw", "with", "block") or (
            word == "set" and "=" not in rest
        ):
            self.blocks.append([_UNDECIDED])

    def line(self, text: str, index: int) -> None:
        content = text.lstrip()
        indent, last = len(text) - len(content), self._last
        continues = indent > last.indent and re.sub(r"^&\S+", "", last.value)
        if not content or text.rstrip() in ("---", DOCUMENT_END):
            return
        if content.startswith("#") and not (continues and last.is_block):
            return
        if continues:
            last.continuation.append(text)
        else:
            self._nodes(text, index, indent)
        node: Node | None = self._last
        while node:
            node.end, node = index + 1, node.parent

    def _nodes(self, text: str, index: int, column: int) -> None:
        added = []
        while dash := _DASH.match(text, column):
            added.append(self._attach(Node(index, column)))
            column = dash.end()
        if key := _KEY.match(text, column):
            added.append(self._attach(Node(index, column, key["key"])))
            column = key.end()
        node = added[-1] if added else self._attach(Node(index, column))
        value = _VALUE.match(text, column)
        node.value, node.column = value[0] if value else "", column
        for each in [*added, node]:
            each.selector = _selector(text[column + len(node.value) :])
        if len(added) == 2:
            _join_alternatives(*added)

    def _attach(self, node: Node) -> Node:
        parent = self._last
        while parent.parent and not _holds(parent, node):
            parent = parent.parent
        node.parent, node.guards = parent, self._guards
        parent.children.append(node)
        self._last = node
        return node


def _holds(parent: Node, node: Node) -> bool:
    """YAML lets a list's dashes stand level with its key."""
    level_list = parent.key is not None and node.key is None and not parent.value
    return parent.indent < node.indent or (parent.indent == node.indent and level_list)


def _join_alternatives(item: Node, key: Node) -> None:
    """Two `- name:` lines in a row, each under a condition, start one item and share its body."""
    assert item.parent
    *_, previous, _ = [item, *item.parent.children]
    if previous is item or [child.key for child in previous.children] != [key.key]:
        return
    if previous.selector and item.selector:
        previous.selector = f"({previous.selector}) or ({item.selector})"
    elif _is_else_of(previous, item):
        previous.guards = previous.guards[:-1]
    else:
        return
    item.parent.children.pop()
    previous.children.append(key)
    key.parent = previous


def _is_else_of(first: Node, second: Node) -> bool:
    alike = bool(first.guards and second.guards) and first.guards[:-1] == second.guards[:-1]
    return alike and second.guards[-1].startswith(f"not {first.guards[-1]}")
