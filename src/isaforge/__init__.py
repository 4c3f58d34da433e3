"""Build for each x86-64 level, and audit what a build really requires.

The names here are the public API; every module below is private. Each is imported when it is first
used, so that `import isaforge` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "Accepted": "audit.checks.accepted",
    "ArtifactAudit": "audit.artifact",
    "BinaryAudit": "audit.results",
    "Claim": "artifacts.claims",
    "Cpu": "isa.cpu",
    "Evidence": "audit.results",
    "Finding": "audit.findings",
    "IsaforgeError": "base.errors",
    "LevelCheck": "audit.checks.level",
    "LevelError": "audit.checks.level",
    "Progress": "base.progress",
    "Review": "audit.review",
    "Target": "audit.review",
    "Unreadable": "artifacts.model",
    "audit_artifact": "audit.paths",
    "audit_paths": "audit.paths",
    "check_level": "audit.checks.level",
    "parse_cpu": "isa.parse",
    "review": "audit.review",
    "runs_on": "audit.checks.runs",
}
_FORMER_NAMES = {"GateError": "LevelError", "GateResult": "LevelCheck", "check_gate": "check_level"}

if TYPE_CHECKING:
    from isaforge.artifacts.claims import Claim as Claim
    from isaforge.artifacts.model import Unreadable as Unreadable
    from isaforge.audit.artifact import ArtifactAudit as ArtifactAudit
    from isaforge.audit.checks.accepted import Accepted as Accepted
    from isaforge.audit.checks.level import (
        LevelCheck as LevelCheck,
        LevelError as LevelError,
        check_level as check_level,
    )
    from isaforge.audit.checks.runs import runs_on as runs_on
    from isaforge.audit.findings import Finding as Finding
    from isaforge.audit.paths import audit_artifact as audit_artifact, audit_paths as audit_paths
    from isaforge.audit.results import BinaryAudit as BinaryAudit, Evidence as Evidence
    from isaforge.audit.review import Review as Review, Target as Target, review as review
    from isaforge.base.errors import IsaforgeError as IsaforgeError
    from isaforge.base.progress import Progress as Progress
    from isaforge.isa.cpu import Cpu as Cpu
    from isaforge.isa.parse import parse_cpu as parse_cpu

    GateError = LevelError
    GateResult = LevelCheck
    check_gate = check_level
else:
    __all__ = sorted([*_HOMES, *_FORMER_NAMES])

    def __getattr__(name):
        name = _FORMER_NAMES.get(name, name)
        if name not in _HOMES:
            raise AttributeError(f"module 'isaforge' has no attribute {name!r}")
        return getattr(importlib.import_module(f"isaforge.{_HOMES[name]}"), name)

    def __dir__():
        return sorted([*globals(), *__all__])
