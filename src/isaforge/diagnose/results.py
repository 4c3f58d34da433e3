"""What became of a command."""

from __future__ import annotations

import signal
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display

if TYPE_CHECKING:
    from isaforge.artifacts.environments import Owner

CrashKind = Literal["missing-feature", "not-emulated", "trap", "sent", "unexplained"]
Method = Literal["host", "faulting", "breakpoints", "qemu"]
Outcome = Literal["passed", "failed", "inconclusive"]

# As `subprocess` gives it, from a shell, from `sys.exit(-4)`, and on Windows.
_ILLEGAL_INSTRUCTION_STATUSES = {-signal.SIGILL, 128 + signal.SIGILL, 252, 0xC000001D}


@dataclass(frozen=True)
class Crash:
    """A process's illegal instruction.

    Its `kind` is one of:

    - missing-feature: the CPU lacks what the instruction needs;
    - not-emulated: the CPU has it, and neither this machine nor QEMU could supply it;
    - trap: the program ran `ud2` or its like, on purpose;
    - sent: no instruction faulted, and SIGILL was sent;
    - unexplained: none of these.
    """

    kind: CrashKind
    program: str
    file: Path | None = None
    offset: int | None = None
    """Where in `file` the instruction is."""
    package: Owner | None = None
    symbol: str | None = None
    code: bytes = b""
    instruction: str | None = None
    features: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    generated: bool = False
    """The instruction is in no file: the program wrote it at run time."""
    next_steps: tuple[str, ...] = ()

    @property
    def culprit(self) -> str:
        """Whose code it is, as exactly as that is known."""
        if self.package:
            return f"{self.package.name} {self.package.version}"
        if self.generated:
            return f"code that {PurePath(self.program).name} generated"
        return PurePath(self.file or self.program).name

    @property
    def summary(self) -> str:
        return {
            "missing-feature": f"{self.culprit} requires {display(self.missing)}, "
            "which this CPU lacks",
            "not-emulated": f"{self.culprit} uses {display(self.features)}, "
            "which this CPU has and could not be given here",
            "trap": f"{self.culprit} ran a deliberate trap, as it would on any CPU",
            "sent": f"{self.culprit} was sent the signal SIGILL: no instruction was at fault",
            "unexplained": f"{self.culprit} met an illegal instruction "
            "that no missing feature explains",
        }[self.kind]


@dataclass(frozen=True)
class OtherCrash:
    """A process that died of something other than an illegal instruction."""

    program: str
    signal: str


@dataclass(frozen=True)
class LeftAlone:
    """The places in a file that look like instructions to trap, but may be data."""

    file: Path
    places: int


@dataclass(frozen=True)
class Suspect:
    """A package that, by its audit, requires more than the CPU has."""

    name: str
    missing: frozenset[str]
    evidence: str | None
    next_steps: tuple[str, ...]


@dataclass(frozen=True)
class Suspicion:
    """The audit that stands in for a trace."""

    audited: tuple[Path, ...]
    suspects: tuple[Suspect, ...]
    unreadable: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    command: tuple[str, ...]
    cpu: Cpu
    method: Method
    """`host`: as this machine. `faulting` and `breakpoints`: natively, held to `cpu`."""
    status: int
    """As `subprocess` gives it: -4 for a death by SIGILL."""
    crashes: tuple[Crash, ...] = ()
    """Where it crashed and, if it `kept_going`, where it would have."""
    handled: tuple[Crash, ...] = ()
    """Illegal instructions that a process survived, and after which it and the command failed."""
    other_crashes: tuple[OtherCrash, ...] = ()
    unemulated: frozenset[str] = frozenset()
    """The features of `cpu` that the command did not have, since `method` cannot supply them."""
    blind_spots: tuple[str, ...] = ()
    """What would go wrong on the real CPU, and goes unnoticed by `method`."""
    overrides: tuple[str, ...] = ()
    """The variables that were set to name a CPU for a library. Another CPU leaves them out."""
    escaped: tuple[str, ...] = ()
    """What was not emulated or not watched, and why."""
    untraced: str | None = None
    """Why the command could not be traced."""
    suspicion: Suspicion | None = None
    fallback: str | None = None
    """Why it ran under QEMU, where that was not asked for."""
    kept_going: bool = False
    wrong_answers: tuple[Crash, ...] = ()
    """For each file, where it ran LZCNT: as BSR, like `cpu`, unless it `kept_going`."""
    left_alone: tuple[LeftAlone, ...] = ()
    hindered: bool = False
    """Being traced may itself have made the command fail. `escaped` says how."""
    timed_out: bool = False

    @property
    def emulated(self) -> bool:
        return self.method == "qemu"

    @property
    def uneventful(self) -> bool:
        """It ran as this machine and fully watched, and ended in a way that needs no explaining."""
        seen = self.crashes or self.handled or self.other_crashes or self.ended_as_if_by_sigill
        return not (seen or self.method != "host" or self.escaped or self.untraced)

    @property
    def ended_as_if_by_sigill(self) -> bool:
        return self.status in _ILLEGAL_INSTRUCTION_STATUSES

    @property
    def outcome(self) -> Outcome:
        """Whether the command works on `cpu`. A crash counts though its parent ignored it."""
        kinds = {crash.kind for crash in self.crashes or self.handled}
        is_sure = any(crash.kind == "missing-feature" for crash in self.crashes)
        if kinds == {"not-emulated"} or ((self.hindered or self.timed_out) and not is_sure):
            return "inconclusive"
        if self.status or self.crashes:
            return "failed"
        return "inconclusive" if self.method != "host" and self.escaped else "passed"
