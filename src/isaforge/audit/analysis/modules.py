"""The tables in which a Python module lists its functions."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from isaforge.audit.analysis.program import Program
from isaforge.binary.decoding.forms import Edge

# Offsets in a PyModuleDef, and the numbers of Py_mod_create and Py_mod_exec.
_NAME, _SLOTS = 40, 72
_SLOT_SIZE, _RUN_ON_IMPORT = 16, (1, 2)


def definitions(program: Program, entry: int) -> list[int]:
    """The cells that an entry refers to which, like a PyModuleDef, have no early pointer."""
    graph = program.graph

    def has_the_shape(node: int) -> bool:
        start = graph.address(node)
        cells = graph.cells_between(start, start + _NAME + 1)
        return [graph.address(cell) - start for cell in cells] == [0, _NAME]

    return list(filter(has_the_shape, graph.targets(entry, Edge.ADDRESS)))


def run_on_import(program: Program, entry: int) -> Iterator[int]:
    """The functions that Python calls after a module's entry, to create it and to fill it in."""
    graph = program.graph

    def pointed_at(address: int) -> list[int]:
        cells = graph.cells_between(address, address + 1)
        return [target for cell in cells for target in graph.targets(cell, Edge.POINTER)]

    found = definitions(program, entry)
    tables = [table for each in found for table in pointed_at(graph.address(each) + _SLOTS)]
    if program.image.exports.get(graph.starts[entry], "").startswith("PyModExport"):
        tables += graph.targets(entry, Edge.ADDRESS)
    for table in tables:
        for row in count(graph.address(table), _SLOT_SIZE):
            number = int.from_bytes(program.image.bytes_at(row, 4), "little")
            if not number:
                break
            if number in _RUN_ON_IMPORT:
                yield from filter(graph.is_function, pointed_at(row + 8))
