"""Which exports are a library's ordinary interface, and which are kernels to be chosen."""

from __future__ import annotations

from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.names import is_twin, names_a_cpu
from isaforge.audit.analysis.program import USES, Program
from isaforge.binary.decoding.forms import bits_of

_MOST_COMPARISONS = 200_000
_SHORT = 4096
_WIDE = bits_of(["avx", "avx512f"])


def ordinary_exports(program: Program, checks: CpuChecks) -> list[int]:
    suspects = _possible_kernels(program, checks)
    kernels: set[int] = set()
    if checks and suspects:
        kernels = set(checks.downstream.among(suspects)) - checks.guards
    symbols = program.names(suspects - kernels)
    named = {function: symbol for function, symbol in symbols.items() if names_a_cpu(symbol)}
    # Python calls a module's methods, not its exports.
    kernels.update(named if checks or program.entries("module") else _with_twins(program, named))
    if checks and named:
        kernels.update(
            program.graph.walk(named, USES, checks.guards).among(suspects - checks.guards)
        )
    if program.legacy_functions > len(program.featured):
        kernels.update(each for each in suspects - kernels if _serves_avx_code(program, each))
    return [function for function in program.exported if function not in kernels]


def _possible_kernels(program: Program, checks: CpuChecks) -> set[int]:
    """The exports that need a closer look, among what may be half a million."""
    if program.is_all_avx:
        return set(program.exported).intersection(program.kernels)
    leading = program.graph.walk(program.featured, USES, checks.guards, backwards=True)
    return set(leading.among(program.exported))


def _with_twins(program: Program, named: dict[int, str]) -> list[int]:
    """With no check in the file, `sum_avx2` is a choice only if there is another `sum` too."""
    if not named or len(named) * len(program.exported) > _MOST_COMPARISONS:
        return list(named)
    symbols = program.names(program.exported)
    twinned = [
        function
        for function, symbol in named.items()
        if any(
            is_twin(symbol, other)
            for each, other in symbols.items()
            if each not in named or program.features_of(each) < program.features_of(function)
        )
    ]
    return program.graph.walk(twinned, USES).among(named)


def _serves_avx_code(program: Program, function: int) -> bool:
    """Whether only a caller that has AVX itself could use this export."""
    if not program.traits[function] & _WIDE or program.graph.size(function) > _SHORT:
        return False
    return program.flow(function).passes_wide_vectors()
