"""The verdict on one binary, from its bytes alone."""

from __future__ import annotations

from collections.abc import Collection

from isaforge.audit.results import BinaryAudit, Evidence, Linkage
from isaforge.audit.verdict.checks import Checks
from isaforge.audit.verdict.program import CALLS, Program
from isaforge.binary.cuda import read_cuda_targets
from isaforge.binary.formats import Contents, read_image
from isaforge.binary.forms import BIT
from isaforge.binary.image import X86_64
from isaforge.binary.instructions import text_of


def audit_binary(data: Contents, *, accept: Collection[str] = ()) -> BinaryAudit:
    image = read_image(data)
    if image.architecture != X86_64:
        return BinaryAudit("", image.format, image.architecture)
    program = Program(image)
    checks = Checks(program)
    load = program.graph.walk(program.entries("constructor", "module"), CALLS, checks.guards)
    evidence = {}
    for function in [*load.among(program.featured), *(() if checks else program.featured)]:
        for feature in program.features_of(function) - evidence.keys():
            step = program.flow(function).first(lambda step, bit=BIT[feature]: step.traits & bit)
            if step and function not in checks.guards:
                name = program.names([function]).get(function)
                certainty = "certain" if function in load else "inferred"
                text = text_of(step.instruction)
                evidence[feature] = Evidence(
                    feature, certainty, "no CPU check guards it", "", name, step.address, text
                )
    return BinaryAudit(
        "",
        image.format,
        image.architecture,
        frozenset(evidence) | image.declared,
        program.features - evidence.keys() - image.declared,
        tuple(evidence.values()),
        read_cuda_targets(image.cuda_sections),
        linkage=Linkage(
            "module" if program.entries("module") else image.kind, image.soname, image.needed
        ),
    )
