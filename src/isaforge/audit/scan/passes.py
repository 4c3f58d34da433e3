"""Which binaries can wait, and which must be read again, in the light of the others."""

from __future__ import annotations

import re
from collections.abc import Sequence
from posixpath import basename

from isaforge.artifacts.members import Member
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import runs_on
from isaforge.audit.results import Answer, BinaryAudit, symbols_in
from isaforge.audit.usage.names import named_for_cpu
from isaforge.binary.image import X86_64
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import CONDA_FLOOR, level_covering, level_of

_WORTH_SKIPPING = 4 << 20
_LARGEST_REREAD = 24 << 20
"""A larger binary is read again only to clear it: to look for a wrong check costs seconds."""
_LIBRARY = re.compile(r"lib.*\.so(\.\d+)*")

SKIPPED = BinaryAudit(
    "", "ELF", X86_64, unanalysed=("it is a build for particular CPUs, and was skipped",)
)
"""Stands for a library that was not read. Should anything link it, the verdict is `unsure`."""


def may_wait(member: Member) -> bool:
    """Whether it looks like one of the builds among which a package chooses, and is large."""
    name = basename(member.name)
    return member.size >= _WORTH_SKIPPING and bool(_LIBRARY.fullmatch(name)) and named_for_cpu(name)


def can_do_without(audit: ArtifactAudit, cpus: Sequence[Cpu]) -> bool:
    """Whether a package runs on `cpus`, and can choose, with its skipped builds left unread."""
    can_choose = audit.scripts.choose or any(each.linkage.checks_cpu for each in audit.binaries)
    return can_choose and all(runs_on(audit, cpu) == "yes" for cpu in cpus)


def answers_for(audit: ArtifactAudit) -> dict[str, tuple[Answer, ...]]:
    """By binary, what it asks the package's other libraries about the CPU, where that matters."""
    loaded = [each for each in audit.binaries if not each.optional or audit.builds]
    reports = {each.symbol: each for binary in loaded for each in binary.linkage.reports}
    found = {}
    for binary in loaded if reports else ():
        is_suspect = _may_be_cleared(binary) or binary.hazards or binary.doubts
        if is_suspect or (
            binary.dispatched - CONDA_FLOOR and _code_size(binary) <= _LARGEST_REREAD
        ):
            imports = f"{binary.linkage.imports} {binary.linkage.checked_imports}"
            found[binary.path] = tuple(
                reports[each] for each in symbols_in(imports, sorted(reports))
            )
    return {path: answers for path, answers in found.items() if answers}


def _may_be_cleared(binary: BinaryAudit) -> bool:
    """No answer lifts a certain need, and beside one, those of lower levels do not matter."""
    certain = {each.feature for each in binary.evidence if each.certainty == "certain"}
    inferred = binary.requires - certain - CONDA_FLOOR
    return any((level_of(each) or 4) >= level_covering(certain) for each in inferred)


def _code_size(binary: BinaryAudit) -> int:
    return int((binary.code_digest or "0").partition("-")[0], 16)
