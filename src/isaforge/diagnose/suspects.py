"""Where a crash cannot be traced: the packages that, by their audit, could have caused it."""

from __future__ import annotations

from pathlib import Path

from isaforge.artifacts.environments import active_environment, is_environment
from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.judge import lacking
from isaforge.audit.run import audit_paths
from isaforge.audit.wording import evidence_sentence
from isaforge.base.progress import Progress
from isaforge.diagnose.launch import Launch, interpreter_of, locate
from isaforge.diagnose.remedies import Package, ways_out
from isaforge.diagnose.results import Suspect, Suspicion
from isaforge.isa.cpu import Cpu


def audit_for(name: str, launch: Launch, cpu: Cpu, progress: Progress) -> Suspicion:
    """Audit the environment of the program that `name` names, against `cpu`."""
    paths = _code_of(locate(name, launch))
    suspects, unreadable = [], []
    for audit in audit_paths(paths, progress=progress):
        if isinstance(audit, Unreadable):
            unreadable.append(audit.message)
        elif lacking(audit, cpu):
            suspects.append(_suspect(audit, cpu))
    return Suspicion(tuple(paths), tuple(suspects), tuple(unreadable))


def _code_of(program: str) -> list[Path]:
    interpreter = interpreter_of(program)[:1]
    for file in map(Path, [*interpreter, program]):
        # bin/python and Scripts/python.exe, or conda's python.exe.
        for folder in file.absolute().parents[:2]:
            if is_environment(folder):
                return [folder]
    return [active_environment()] if interpreter else [Path(program), active_environment()]


def _suspect(audit: ArtifactAudit, cpu: Cpu) -> Suspect:
    missing = lacking(audit, cpu)
    evidence = next((each for each in audit.evidence if each.feature in missing), None)
    package = None
    if audit.name:
        installer = "conda" if audit.kind == "conda" else "pip"
        package = Package(audit.name, audit.version, installer, audit.build)
    return Suspect(
        audit.title,
        missing,
        evidence and evidence_sentence(evidence),
        tuple(ways_out(package, missing, cpu)),
    )
