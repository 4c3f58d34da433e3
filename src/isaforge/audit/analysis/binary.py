"""The verdict on one binary, from its bytes alone."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from isal.isal_zlib import crc32

from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.doubts import doubts_in, undecoded
from isaforge.audit.analysis.evaluation.evaluator import Evaluator
from isaforge.audit.analysis.evaluation.processors import Processors, processors_for
from isaforge.audit.analysis.evidence import evidence_for, hazards_in
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.guards import Guards
from isaforge.audit.analysis.linkage import linkage_of, values_of
from isaforge.audit.analysis.program import USES, Program
from isaforge.audit.analysis.rules.baseline import is_for_half_precision
from isaforge.audit.analysis.rules.case import Case
from isaforge.audit.analysis.rules.table import apply_rules
from isaforge.audit.results import Answer, BinaryAudit
from isaforge.binary.cuda import read_cuda_targets
from isaforge.binary.formats import Contents, read_image
from isaforge.binary.image import X86_64, Image
from isaforge.binary.symbols import demangled
from isaforge.isa.cpu import Cpu


def audit_binary(
    data: Contents,
    *,
    accept: Collection[str] = (),
    cpus: Sequence[Cpu] | None = None,
    answers: Sequence[Answer] = (),
) -> BinaryAudit:
    """Audit one executable or library. The paths in the result are left empty.

    The functions whose names match a pattern in `accept` are taken to be safe, with all that only
    they lead to. With `cpus`, the result is only good for those CPUs: what they all have may go
    unexamined. `answers` is what the libraries that it links report about the CPU.
    """
    image = read_image(data)
    cuda = read_cuda_targets(image.cuda_sections)
    if image.architecture != X86_64:
        return BinaryAudit("", image.format, image.architecture, cuda=cuda)
    program = Program(image)
    processors = processors_for(tuple(cpu.features for cpu in cpus or ()))
    lacked = [cpu.lacks(program.features) for cpu in cpus] if cpus else [program.features]
    guards = guards_of(program, processors, frozenset().union(*lacked), answers)
    case = Case(Exposure(guards))
    findings = apply_rules(case) if any(lacked) else []
    accepted = _accepted_functions(case, accept)
    if accepted:
        case = Case(Exposure(guards, set().union(*accepted.values())))
        findings = apply_rules(case)
    evidence = evidence_for(case, findings)
    unguarded = frozenset(each.feature for each in evidence)
    is_module = bool(program.entries("module"))
    # Python calls a module's methods, not its exports.
    dormant = {each.feature for each in evidence if is_module and each.scope == "exports"}
    half_precision = frozenset(
        each.feature
        for each in evidence
        if each.feature == "f16c" and each.certainty != "certain" and is_for_half_precision(case)
    )
    return BinaryAudit(
        "",
        image.format,
        X86_64,
        unguarded - half_precision - dormant,
        program.features - unguarded,
        evidence,
        cuda,
        unanalysed=(*image.unanalysed, *undecoded(case.exposure)),
        linkage=linkage_of(case.exposure),
        accepted=tuple(accepted),
        code_digest=_digest(image),
        half_precision=half_precision - dormant,
        hazards=hazards_in(case),
        doubts=doubts_in(case),
        notes=guards.notes,
    )


def guards_of(
    program: Program, processors: Processors, wanted: frozenset[str], answers: Sequence[Answer] = ()
) -> Guards:
    values = {answer.symbol: values_of(answer, processors) for answer in answers}
    return Guards(Evaluator(CpuChecks(program, values), processors, values), wanted)


def _accepted_functions(case: Case, patterns: Collection[str]) -> dict[str, set[int]]:
    """For each pattern that bears on the findings, the functions that it names."""
    program = case.program
    found = case.required | case.misdirections.faults.keys() if patterns else set()
    if not found:
        return {}
    users = [each for each in program.featured if program.features_of(each) & found]
    functions = program.graph.walk(users, USES, backwards=True).among(range(len(program.traits)))
    symbols = program.names(functions)
    plain = demangled(symbols.values())
    matches = {
        pattern: {
            function
            for function, symbol in symbols.items()
            # A compiler splits `f` into `f`, `f.cold`, `f.part.0` and the like.
            for name in (symbol, symbol.partition(".")[0], plain[symbol])
            if fnmatchcase(name, pattern)
        }
        for pattern in patterns
    }
    return {pattern: functions for pattern, functions in matches.items() if functions}


def _digest(image: Image) -> str:
    checksum = 0
    for region in image.code:
        checksum = crc32(image.data[region.offset : region.offset + region.size], checksum)
    return f"{sum(region.size for region in image.code):x}-{checksum:08x}"
