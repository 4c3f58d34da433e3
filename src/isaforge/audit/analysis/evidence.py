"""The rules' findings as results: with their names, their scopes and the CPUs they strike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from isaforge.audit.analysis.evaluation.values import Lanes
from isaforge.audit.analysis.program import CALLS, USES
from isaforge.audit.analysis.rules.baseline import is_built_for
from isaforge.audit.analysis.rules.case import Case, Witness
from isaforge.audit.analysis.rules.table import Requirement, rule_named
from isaforge.audit.results import Evidence, Hazard, Scope
from isaforge.binary.decoding.instructions import text_of
from isaforge.binary.symbols import demangled
from isaforge.isa.features import level_covering, level_name, level_of, ordered

_OF_THE_WHOLE_FILE = ("pervasive", "everywhere")


def evidence_for(case: Case, findings: list[Requirement]) -> tuple[Evidence, ...]:
    """What the file declares is certain, though an instruction still makes the better example."""
    evidence = {each.feature: each for each in _describe(case, findings)}
    declared = case.program.image.declared
    reason = f"the file declares that it needs {level_name(level_covering(declared))}"
    for feature in declared:
        example = evidence.get(feature, Evidence(feature, "inferred", "", ""))
        if example.certainty != "certain":
            example = replace(example, certainty="certain", reason=reason, rule="declared")
        evidence[feature] = replace(example, scope="loading", exports=())
    return tuple(evidence[feature] for feature in ordered(evidence))


def hazards_in(case: Case) -> tuple[Hazard, ...]:
    """The faults that spare some CPUs which lack the feature."""
    rule = rule_named("misdirected")
    if not rule or not case.checks:
        return ()
    found = case.misdirections
    features = ordered(found.faults.keys() - case.required - case.program.image.declared)
    faults = [max(found.faults[each], key=lambda fault: fault.lanes) for each in features]
    findings = [
        Requirement(feature, rule, Witness(fault.path[-1], fault.step, fault.path))
        for feature, fault in zip(features, faults, strict=True)
    ]
    return tuple(
        hazard
        for evidence in _describe(case, findings)
        for hazard in _striking(case, evidence, found.lanes(evidence.feature))
    )


def _striking(case: Case, evidence: Evidence, lanes: Lanes) -> Iterator[Hazard]:
    """Hazards that strike the CPUs in `lanes` and those like them, and no other evaluated CPU."""
    processors = case.exposure.guards.evaluator.processors
    struck = [each.features for each in processors.among(lanes)]
    spared = [e.features for e in processors.among(processors.lacking(evidence.feature) & ~lanes)]
    while struck:
        oldest = min(struck, key=len)
        hazard = Hazard(evidence, frozenset(filter(level_of, oldest)))
        for other in spared:
            if hazard.strikes(other) and oldest - other:
                hazard = replace(hazard, having=hazard.having | {ordered(oldest - other)[0]})
            elif hazard.strikes(other) and other - oldest:
                hazard = replace(hazard, without=hazard.without | {ordered(other - oldest)[0]})
        struck = [each for each in struck if not hazard.strikes(each) and each != oldest]
        yield hazard


def _describe(case: Case, findings: list[Requirement]) -> Iterator[Evidence]:
    program = case.program
    paths = [[each for each in f.witness.path if not program.is_stub(each)] for f in findings]
    symbols = program.names({finding.witness.function for finding in findings}.union(*paths))
    plain = demangled(symbols.values())
    names = {function: plain[symbol] for function, symbol in symbols.items()}
    entries = {*case.exposure.loaders, *case.exposure.starts}
    for finding, path in zip(findings, paths, strict=True):
        witness = finding.witness
        is_certain = bool(path) and path[0] in entries and case.direct.is_sure(path, witness.step)
        scope, exports = _scope(case, finding, findings)
        yield Evidence(
            finding.feature,
            "certain" if is_certain else "inferred",
            finding.rule.reason.format(witness.detail),
            "",
            names.get(witness.function),
            witness.step.address,
            text_of(witness.step.instruction),
            tuple(names.get(each) or f"{program.graph.starts[each]:#x}" for each in path),
            finding.rule.name,
            scope,
            exports,
        )


def _scope(
    case: Case, finding: Requirement, findings: list[Requirement]
) -> tuple[Scope, tuple[str, ...]]:
    """When the instruction runs, and for the scope `exports`, the symbols that lead to it."""
    program, exposure, witness = case.program, case.exposure, finding.witness
    if witness.path and witness.path[0] in exposure.on_loading:
        return "loading", ()
    has_baseline = any(each.rule.name in _OF_THE_WHOLE_FILE for each in findings)
    follows = has_baseline and finding.rule.name in ("companion", "implied")
    if finding.rule.name in _OF_THE_WHOLE_FILE or follows or is_built_for(case, finding.feature):
        return "throughout", ()
    if program.image.kind != "library":
        return "use", ()
    graph = program.graph
    users = exposure.in_use.among(case.prevalence.users(finding.feature))
    users = [each for each in users if each not in case.checks.guards] + list(witness.path)
    if program.entries("module"):
        own = graph.walk(exposure.loaders, USES)
        called = graph.walk(exposure.loaders, CALLS)
        functions = range(len(program.traits))
        has_methods = len(own.among(functions)) > len(called.among(functions))
        if own.among([witness.function, *users]) or not has_methods:
            return "use", ()
    stops = case.checks.guards.difference(witness.path, exposure.passed)
    leading = graph.walk([witness.function, *users], USES, stops, backwards=True)
    if leading.among(exposure.passed):  # such a guard still covers what is not exposed
        functions_on_the_way = leading.among(range(len(program.traits)))
        stops |= {f for f in functions_on_the_way if f not in exposure.in_use} - {*witness.path}
        leading = graph.walk([witness.function, *users], USES, stops, backwards=True)
    if leading.among(exposure.loaders):
        return "use", ()
    exported = [each for each in leading.among(exposure.interface) if each not in stops]
    symbols = program.image.export_names([graph.starts[each] for each in exported])
    return ("exports", tuple(sorted(symbols))) if symbols else ("use", ())
