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
    "runs_on": "audit.checks.cpu",
}
_FORMER_NAMES = {"GateError": "LevelError", "GateResult": "LevelCheck", "check_gate": "check_level"}

__all__ = [
    "Accepted",
    "ArtifactAudit",
    "BinaryAudit",
    "Claim",
    "Cpu",
    "Evidence",
    "Finding",
    "GateError",
    "GateResult",
    "IsaforgeError",
    "LevelCheck",
    "LevelError",
    "Progress",
    "Review",
    "Target",
    "Unreadable",
    "audit_artifact",
    "audit_paths",
    "check_gate",
    "check_level",
    "parse_cpu",
    "review",
    "runs_on",
]

if TYPE_CHECKING:
    from isaforge.artifacts.claims import Claim
    from isaforge.artifacts.model import Unreadable
    from isaforge.audit.artifact import ArtifactAudit
    from isaforge.audit.checks.accepted import Accepted
    from isaforge.audit.checks.cpu import runs_on
    from isaforge.audit.checks.level import LevelCheck, LevelError, check_level
    from isaforge.audit.findings import Finding
    from isaforge.audit.paths import audit_artifact, audit_paths
    from isaforge.audit.results import BinaryAudit, Evidence
    from isaforge.audit.review import Review, Target, review
    from isaforge.base.errors import IsaforgeError
    from isaforge.base.progress import Progress
    from isaforge.isa.cpu import Cpu
    from isaforge.isa.parse import parse_cpu

    GateError = LevelError
    GateResult = LevelCheck
    check_gate = check_level
else:

    def __getattr__(name):
        name = _FORMER_NAMES.get(name, name)
        if name not in _HOMES:
            raise AttributeError(f"module 'isaforge' has no attribute {name!r}")
        return getattr(importlib.import_module(f"isaforge.{_HOMES[name]}"), name)

    def __dir__():
        return sorted([*globals(), *__all__])
