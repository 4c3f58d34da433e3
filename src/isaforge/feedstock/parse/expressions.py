"""What a recipe's Jinja expression or selector could come to, without running it.

Jinja only parses. The tree is walked here, with a set of possible values for each node and a
short list of harmless operations, so a recipe can call nothing. A condition on a variant key goes
both ways, which makes the answer cover variants that are switched off today.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, TypeAlias

import jinja2
from jinja2 import nodes

from isaforge.feedstock.parse.outline import Assignment


class Vague(Enum):
    OTHER = "a value that a variant key could be given one day"
    UNKNOWN = "the result of something that is not understood here"
    UNDEFINED = "a variable that has no value"


Values: TypeAlias = frozenset[Any]
"""Numbers, strings, tuples and members of `Vague`."""

_UNKNOWN: Values = frozenset({Vague.UNKNOWN})
_EITHER = frozenset({True, False})
_MOST_VALUES = 256
_LONGEST_VALUE = 4096

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda left, right: operator.index(left) * operator.index(right),
    "//": operator.floordiv,
    "%": lambda left, right: operator.index(left) % right,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda left, right: left in right,
    "notin": lambda left, right: left not in right,
}
# Filters, functions and string methods alike.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "int": lambda value, fallback=0: int(value),
    "str": str,
    "string": str,
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
    "replace": str.replace,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "split": lambda text, *separator: tuple(str.split(text, *separator)),
}


class Scope:
    """A recipe's variables, over the `given` values of one platform and level."""

    def __init__(self, assignments: Sequence[Assignment], given: Mapping[str, Values]) -> None:
        self._assignments = assignments
        self._given = given
        self._known: dict[tuple[str, int], Values] = {}

    def values(self, template: str, line: int) -> Values:
        """What a text with `{{ }}` in it could render as, at one line of the recipe."""
        tree = parse(template)
        return _UNKNOWN if tree is None else self._values(tree, line)

    def truth(self, conditions: Iterable[str], line: int) -> frozenset[bool]:
        """Whether all of `conditions` could hold, and whether one could fail."""
        trees = [parse("{{ " + condition + " }}") for condition in conditions]
        return _all([_EITHER if tree is None else self._truth(tree, line) for tree in trees])

    def _truth(self, node: nodes.Node, line: int) -> frozenset[bool]:
        match node:
            case nodes.Not():
                return _negated(self._truth(node.node, line))
            case nodes.And():
                return _all([self._truth(side, line) for side in (node.left, node.right)])
            case nodes.Or():
                sides = [_negated(self._truth(side, line)) for side in (node.left, node.right)]
                return _negated(_all(sides))
        values = self._values(node, line)
        if values & {Vague.OTHER, Vague.UNKNOWN}:
            return _EITHER
        return frozenset(value is not Vague.UNDEFINED and bool(value) for value in values)

    def _values(self, node: nodes.Node, line: int) -> Values:
        match node:
            case nodes.Const():
                return frozenset({node.value})
            case nodes.TemplateData():
                return frozenset({node.data})
            case nodes.Name():
                return self._variable(node.name, line)
            case nodes.CondExpr() | nodes.And() | nodes.Or():
                return self._choice(node, line)
            case nodes.Not():
                return self._truth(node, line)
            case nodes.Filter(name="default", node=nodes.Expr() as subject, args=[fallback, *_]):
                return self._default(subject, fallback, line)
            case nodes.Test(name="defined" | "undefined"):
                values = self._values(node.node, line)
                undefined = frozenset(value is Vague.UNDEFINED for value in values)
                if values & {Vague.OTHER, Vague.UNKNOWN}:
                    return _EITHER
                return undefined if node.name == "undefined" else _negated(undefined)
        function, operands = _operation(node)
        results = _applied(function, [self._values(operand, line) for operand in operands])
        undecided = isinstance(node, nodes.Compare) and not results <= _EITHER
        return _EITHER if undecided else results

    def _choice(self, node: nodes.CondExpr | nodes.And | nodes.Or, line: int) -> Values:
        if isinstance(node, nodes.CondExpr):
            branches = {True: node.expr1, False: node.expr2 or nodes.Const("")}
            taken = [self._values(branches[way], line) for way in self._truth(node.test, line)]
            return frozenset().union(*taken)
        ways, right = self._truth(node.left, line), self._values(node.right, line)
        if isinstance(node, nodes.And):
            return (ways - {True}) | (right if True in ways else frozenset())
        left = frozenset(filter(None, self._values(node.left, line) - {Vague.UNDEFINED}))
        return left | right if False in ways else left

    def _default(self, subject: nodes.Expr, fallback: nodes.Expr, line: int) -> Values:
        values = self._values(subject, line)
        if isinstance(subject, nodes.Name) and self._is_unheard_of(subject.name, line):
            values = frozenset({Vague.OTHER})
        if not values & {Vague.UNDEFINED, Vague.OTHER}:
            return values
        return values - {Vague.UNDEFINED} | self._values(fallback, line)

    def _is_unheard_of(self, name: str, line: int) -> bool:
        return name not in self._given and not self._assignments_to(name, line)

    def _assignments_to(self, name: str, line: int) -> list[Assignment]:
        return [each for each in self._assignments if each.name == name and each.line < line]

    def _variable(self, name: str, line: int) -> Values:
        if self._is_unheard_of(name, line):
            return _UNKNOWN
        values = self._given.get(name, frozenset())
        for assignment in self._assignments_to(name, line):
            place = name, assignment.line
            if place not in self._known:
                self._known[place] = self._assigned(assignment, values)
            values = self._known[place]
        return values or frozenset({Vague.UNDEFINED})

    def _assigned(self, assignment: Assignment, old: Values) -> Values:
        ways = self.truth(assignment.conditions, assignment.line)
        if True not in ways:
            return old
        new = self.values(assignment.template, assignment.line)
        if assignment.loops:
            lists = [value if isinstance(value, tuple) else _UNKNOWN for value in new]
            new = frozenset().union(*lists)
        return new | old if False in ways else new


@functools.lru_cache(maxsize=4096)
def parse(template: str) -> nodes.Expr | None:
    """A template of either recipe format as one expression; None if it holds statements."""
    try:
        body = jinja2.Environment().parse(template.replace("${{", "{{").strip()).body
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None
    match body:
        case [nodes.Output(nodes=[only])]:
            return only
        case [nodes.Output(nodes=parts)]:
            return nodes.Concat(parts)
    return None


def names_in(template: str) -> set[str]:
    tree = parse(template)
    found = [] if tree is None else [tree, *tree.find_all(nodes.Name)]
    return {node.name for node in found if isinstance(node, nodes.Name)}


def _operation(node: nodes.Node) -> tuple[Callable[..., Any] | None, Sequence[nodes.Node]]:
    """The function that a node stands for, where it is a harmless one, and its operands."""
    match node:
        case nodes.BinExpr():
            return _ARITHMETIC.get(node.operator), [node.left, node.right]
        case nodes.Neg():
            return operator.neg, [node.node]
        case nodes.Compare(ops=[only]):
            return _loosely(_COMPARISONS[only.op]), [node.expr, only.expr]
        case nodes.Concat():
            return lambda *parts: "".join(map(str, parts)), node.nodes
        case nodes.List() | nodes.Tuple():
            return lambda *items: items, node.items
        case nodes.Getitem():
            return operator.getitem, [node.node, node.arg]
        case nodes.Filter(node=nodes.Expr() as subject, kwargs=[]):
            return _FUNCTIONS.get(node.name), [subject, *node.args]
        case nodes.Call(node=nodes.Name(name=name), kwargs=[]):
            return _FUNCTIONS.get(name), node.args
        case nodes.Call(node=nodes.Getattr(node=subject, attr=name), kwargs=[]):
            return _FUNCTIONS.get(name), [subject, *node.args]
    return None, []


def _loosely(compare: Callable[..., Any]) -> Callable[..., Any]:
    """A level is 3 to one builder and "3" to another, so numerals compare as numbers."""

    def number(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(number, value))
        return int(value) if isinstance(value, str) and value.isdecimal() else value

    return lambda left, right: compare(number(left), number(right))


def _applied(function: Callable[..., Any] | None, operands: Sequence[Values]) -> Values:
    combinations = list(itertools.islice(itertools.product(*operands), _MOST_VALUES + 1))
    if function is None or len(combinations) > _MOST_VALUES:
        return _UNKNOWN
    return frozenset(_result(function, arguments) for arguments in combinations)


def _result(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if vague := {argument for argument in arguments if isinstance(argument, Vague)}:
        return Vague.OTHER if vague == {Vague.OTHER} else Vague.UNKNOWN
    try:
        result = function(*arguments)
        return result if len(str(result)) <= _LONGEST_VALUE else Vague.UNKNOWN
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return Vague.UNKNOWN


def _all(truths: Sequence[frozenset[bool]]) -> frozenset[bool]:
    could = {True: all(True in ways for ways in truths), False: any(False in w for w in truths)}
    return frozenset(way for way, possible in could.items() if possible)


def _negated(ways: frozenset[bool]) -> frozenset[bool]:
    return frozenset(not way for way in ways)
