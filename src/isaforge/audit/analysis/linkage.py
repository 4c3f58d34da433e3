"""What a binary asks of other binaries, and what it tells them about the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import filterfalse

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.evaluator import Evaluator
from isaforge.audit.analysis.evaluation.processors import Processors
from isaforge.audit.analysis.evaluation.values import Value
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.names import names_a_cpu, tells_of_the_cpu
from isaforge.audit.results import Answer, Linkage, symbol_set
from isaforge.binary.image import Image
from isaforge.isa.features import ordered

_FEW_REPORTS = 12
_FROM_THE_LINKER = ("_init", "_fini")


def linkage_of(exposure: Exposure) -> Linkage:
    program, checks = exposure.program, exposure.checks
    image = program.image
    checked = set()
    if checks:
        slots = checks.downstream.among(program.graph.nodes_at(image.imports))
        guarded = {program.graph.address(slot) for slot in slots if slot not in exposure.in_use}
        checked = {name for slot, name in image.imports.items() if slot in guarded}
        checked -= {name for slot, name in image.imports.items() if slot not in guarded}
    return Linkage(
        "module" if program.entries("module") else image.kind,
        image.soname,
        image.needed,
        bool(checks),
        imports=symbol_set(set(image.imports.values()) - checked),
        checked_imports=symbol_set(checked),
        reports=tuple(_reports(exposure.guards.evaluator))
        if checks.probes or exposure.guards.evaluator.answers
        else (),
        exports_name_cpus=_exports_name_cpus(image),
    )


def _exports_name_cpus(image: Image) -> bool:
    own = filterfalse(_FROM_THE_LINKER.__contains__, image.exports.values())
    first = next(own, "")
    return image.kind == "library" and names_a_cpu(first) and all(map(names_a_cpu, own))


def values_of(answer: Answer, processors: Processors) -> Value:
    known = {frozenset(features): value for features, value in answer.values}
    return v.per_lane(known.get(each.reported) for each in processors.among(v.ALL))


def _reports(evaluator: Evaluator) -> Iterator[Answer]:
    """The exports that are seen to have different values on different CPUs."""
    program, checks = evaluator.program, evaluator.checks
    graph, image = program.graph, program.image
    if image.kind != "library" or program.entries("module"):
        return
    starts = (graph.starts[each] for each in checks.reporters if graph.is_function(each))
    names = {start: image.exports[start] for start in starts if start in image.exports}
    names |= image.name_variables([graph.address(cell) for cell in checks.answers])
    # Where many exports touch a check, they do so through an allocator or a logger.
    are_few = len(names) <= _FEW_REPORTS
    evaluator.steps_left = thresholds.STEPS_A_FILE if are_few else thresholds.STEPS_A_GUARD
    for address in sorted(names, key=lambda each: (not tells_of_the_cpu(names[each]), each)):
        if functions := program.functions_at([address]):
            evaluation = evaluator.evaluate(functions[0])
            value = evaluation.results[0] if evaluation else v.UNKNOWN
        else:
            word = evaluator.variables.word(address - address % 8, reader=-1)
            value = v.shifted_right(word, address % 8 * 8)
        if value.taint:
            answer = _answer(names[address], value, evaluator.processors)
            if len({number for _, number in answer.values}) > 1:
                yield answer


def _answer(symbol: str, value: Value, processors: Processors) -> Answer:
    """A `long`, an `int` or a `bool`: whichever is the widest that is known."""
    values = {}
    for lane, processor in processors.by_lane.items():
        numbers = (v.masked(value, 2**width - 1).number(lane) for width in (64, 32, 8))
        if (number := next((each for each in numbers if each is not None), None)) is not None:
            values[tuple(ordered(processor.reported))] = number
    return Answer(symbol, tuple(values.items()))
