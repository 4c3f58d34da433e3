"""Where a crash cannot be traced: the packages that, by their audit, could have caused it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.environments import active_environment, is_environment
from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import lacking
from isaforge.audit.paths import audit_paths
from isaforge.audit.wording import evidence_sentence
from isaforge.base.progress import Progress
from isaforge.diagnose.remedies import Culprit, ways_out
from isaforge.diagnose.results import Run, Suspect, Suspicion
from isaforge.isa.cpu import Cpu
from isaforge.tracing.launch import Launch, interpreter_of, locate


def with_suspects(run: Run, launch: Launch, progress: Progress) -> Run:
    """Where a command seems to have crashed untraced, add the audit of its environment."""
    if not (run.untraced and run.ended_as_if_by_sigill):
        return run
    progress.note(f"The crash could not be traced: {run.untraced}. Auditing instead.")
    paths = _code_of(locate(run.command[0], launch))
    suspects, unreadable = [], []
    for audit in audit_paths(paths, progress=progress):
        if isinstance(audit, Unreadable):
            unreadable.append(audit.message)
        elif lacking(audit, run.cpu):
            suspects.append(_suspect(audit, run.cpu))
        else:
            unreadable += audit.unanalysed
    return replace(run, suspicion=Suspicion(tuple(paths), tuple(suspects), tuple(unreadable)))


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
    evidence = audit.evidence_for(missing)
    package = None
    if audit.name:
        is_conda = audit.kind == "conda"
        package = Culprit(
            audit.name,
            audit.version,
            "conda" if is_conda else "pip",
            audit.build,
            audit.environment,
        )
    return Suspect(
        audit.title,
        missing,
        evidence_sentence(evidence[0]) if evidence else None,
        tuple(ways_out(package, missing, cpu)),
    )
