"""The verdict on one binary, from its bytes alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from isal.isal_zlib import crc32

from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.program import USES, Program
from isaforge.audit.analysis.rules import Requirement, Rules
from isaforge.audit.results import BinaryAudit, Evidence, Linkage
from isaforge.binary.cuda import read_cuda_targets
from isaforge.binary.decoding.forms import UNDECODED, UNLISTED
from isaforge.binary.decoding.instructions import text_of
from isaforge.binary.formats import Contents, read_image
from isaforge.binary.image import X86_64, Image
from isaforge.binary.symbols import demangled
from isaforge.isa.features import level_covering, level_name, ordered


def audit_binary(data: Contents, *, accept: Collection[str] = ()) -> BinaryAudit:
    """Audit one executable or library. The paths in the result are left empty.

    The functions whose names match a pattern in `accept` are taken to be safe, with all that only
    they lead to.
    """
    image = read_image(data)
    cuda = read_cuda_targets(image.cuda_sections)
    if image.architecture != X86_64:
        return BinaryAudit("", image.format, image.architecture, cuda=cuda)
    program = Program(image)
    exposure = Exposure(program, CpuChecks(program))
    findings = Rules(exposure).apply()
    accepted = _accepted_functions(program, accept, findings)
    if accepted:
        exposure = Exposure(program, exposure.checks, set().union(*accepted.values()))
        findings = Rules(exposure).apply()
    evidence = _with_declared(_describe(program, findings), image)
    unguarded = frozenset(each.feature for each in evidence)
    half_precision = frozenset(f.feature for f in findings if f.half_precision) - image.declared
    is_module = any(entry.kind == "module" for entry in image.entries)
    role = "module" if is_module else image.kind
    return BinaryAudit(
        "",
        image.format,
        X86_64,
        unguarded - half_precision,
        program.features - unguarded,
        evidence,
        cuda,
        unanalysed=(*image.unanalysed, *_undecoded(exposure)),
        linkage=Linkage(role, image.soname, image.needed, bool(exposure.checks)),
        accepted=tuple(accepted),
        code_digest=_digest(image),
        half_precision=half_precision,
    )


def _accepted_functions(
    program: Program, patterns: Collection[str], findings: list[Requirement]
) -> dict[str, set[int]]:
    """For each pattern that bears on the findings, the functions that it names."""
    if not patterns or not findings:
        return {}
    required = {finding.feature for finding in findings}
    users = [each for each in program.featured if program.features_of(each) & required]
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


def _describe(program: Program, findings: list[Requirement]) -> Iterator[Evidence]:
    paths = [[each for each in finding.path if not program.is_stub(each)] for finding in findings]
    symbols = program.names({finding.function for finding in findings}.union(*paths))
    plain = demangled(symbols.values())
    names = {function: plain[symbol] for function, symbol in symbols.items()}
    for finding, path in zip(findings, paths, strict=True):
        yield Evidence(
            finding.feature,
            "certain" if finding.certain else "inferred",
            finding.reason,
            "",
            names.get(finding.function),
            finding.step.address,
            text_of(finding.step.instruction),
            tuple(names.get(each) or f"{program.graph.starts[each]:#x}" for each in path),
        )


def _with_declared(found: Iterable[Evidence], image: Image) -> tuple[Evidence, ...]:
    """What the file declares is certain, though an instruction still makes the better example."""
    evidence = {each.feature: each for each in found}
    reason = f"the file declares that it needs {level_name(level_covering(image.declared))}"
    for feature in image.declared:
        example = evidence.setdefault(feature, Evidence(feature, "certain", reason, ""))
        if example.certainty != "certain":
            evidence[feature] = replace(example, certainty="certain", reason=reason)
    return tuple(evidence[feature] for feature in ordered(evidence))


def _undecoded(exposure: Exposure) -> Iterator[str]:
    """Unguarded functions that run into an instruction which iced-x86 does not know."""
    program = exposure.program
    suspects = [each for each in program.having(UNDECODED) if not program.traits[each] & UNLISTED]
    addresses = [
        step.address
        for function in (exposure.in_use.among(suspects)[:200] if suspects else ())
        for step in program.flow(function).unknown_instructions()
        if step.address not in exposure.checks.governed(function)
    ]
    if addresses:
        others = f" and {len(addresses) - 1} other places" if len(addresses) > 1 else ""
        yield f"an instruction that cannot be decoded, at {addresses[0]:#x}{others}"


def _digest(image: Image) -> str:
    checksum = 0
    for region in image.code:
        checksum = crc32(image.data[region.offset : region.offset + region.size], checksum)
    return f"{sum(region.size for region in image.code):x}-{checksum:08x}"
