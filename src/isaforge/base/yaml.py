"""YAML as users write it: every value is text, and knows its line.

`version: 1.10` must stay 1.10 and `name: no` must stay no, so nothing is converted here.
"""

from __future__ import annotations

import io
import json
import re
from pathlib import Path
from typing import TypeAlias

from ruamel.yaml import YAML, nodes
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.text import read_text


class Scalar(str):
    """A value as it was written. Nothing, `null` and `~` are the empty one."""

    line = 1


class Items(list["Node"]):
    line = 1


class Fields(dict[str, "Node"]):
    """A mapping, whose keys are scalars too."""

    line = 1

    def line_of(self, key: str) -> int:
        """The line of a key, or of the mapping where it lacks that key."""
        return next((own.line for own in self if own == key and isinstance(own, Scalar)), self.line)


Node: TypeAlias = Scalar | Items | Fields

_MERGE_TAG = "tag:yaml.org,2002:merge"
_NULL_TAG = "tag:yaml.org,2002:null"
_SYNTAX_REMEDY = "indent with spaces, and put a value that holds `: `, ` #` or brackets in quotes"


def read_yaml(path: Path) -> Node:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, file: str) -> Node:
    """Read one document. `file` names it in errors."""
    try:
        root = YAML(typ="safe", pure=True).compose(text)
        tree = _Tree(file)
        node = Scalar() if root is None else tree.convert(root)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = Problem(file, mark.line + 1, f"not valid YAML: {error.problem}", _SYNTAX_REMEDY)
        raise InvalidInputError([problem]) from error
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = Problem(file, line, "holds a control character", "save the file as plain text")
        raise InvalidInputError([problem]) from error
    except RecursionError as error:
        problem = Problem(file, None, "nests without end", "remove the alias that holds itself")
        raise InvalidInputError([problem]) from error
    if tree.problems:
        raise InvalidInputError(tree.problems)
    return node


class _Tree:
    def __init__(self, file: str) -> None:
        self.problems: list[Problem] = []
        self._file = file
        # An alias is the same node again. Converting it once keeps the work linear.
        self._done: dict[int, Node] = {}

    def convert(self, node: nodes.Node) -> Node:
        if id(node) not in self._done:
            result: Node
            if isinstance(node, nodes.MappingNode):
                result = self._fields(node)
            elif isinstance(node, nodes.SequenceNode):
                result = Items(map(self.convert, node.value))
            else:
                result = Scalar("" if node.tag == _NULL_TAG else node.value)
            result.line = node.start_mark.line + 1
            self._done[id(node)] = result
        return self._done[id(node)]

    def _fields(self, node: nodes.MappingNode) -> Fields:
        own, merged = Fields(), Fields()
        for key_node, value_node in node.value:
            key, value = self.convert(key_node), self.convert(value_node)
            if not isinstance(key, Scalar):
                self._report(key, "a key must be text", "put a value that begins with { in quotes")
            elif key_node.tag == _MERGE_TAG:
                for source in value if isinstance(value, Items) else [value]:
                    if isinstance(source, Fields):
                        merged = Fields(source | merged)
                    else:
                        self._report(key, "only a mapping can be merged", "alias a mapping here")
            elif key in own:
                self._report(key, f"{key} is given twice", f"merge it into line {own.line_of(key)}")
            else:
                own[key] = value
        return Fields(own | {key: value for key, value in merged.items() if key not in own})

    def _report(self, node: Node, message: str, remedy: str) -> None:
        self.problems.append(Problem(self._file, node.line, message, remedy))


def quoted(text: str) -> str:
    """Any text as one double-quoted YAML scalar."""
    # A JSON string is one, once the characters that only YAML forbids or folds are escaped.
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]",
        lambda match: f"\\u{ord(match[0]):04x}",
        json.dumps(text, ensure_ascii=False),
    )


def dump_yaml(data: object) -> str:
    """Plain dicts, lists and scalars in block style, in the order given."""
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.representer.ignore_aliases = lambda data: True
    stream = io.StringIO()
    yaml.dump(data, stream)
    return stream.getvalue()
