"""How far this machine can pass for a CPU."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu
from isaforge.tracing.models import playable
from isaforge.tracing.ptrace import LIBC

ARCH_PRCTL, ARCH_SET_CPUID = 158, 0x1012


@dataclass(frozen=True)
class Imitation:
    cpu: Cpu
    """The CPU that the command sees."""
    lacks: frozenset[str]
    """The features that were asked for, and that this machine does not have."""
    faulting: bool
    """The machine can make every CPUID fault, so that even one in generated code is answered."""
    passable: frozenset[str]
    """The missing features whose use is noted and allowed, instead of crashing the process."""


def imitation_of(cpu: Cpu, *, keep_going: bool = False) -> Imitation:
    host = host_cpu().features
    features = playable(cpu, host)
    passable = host if keep_going else frozenset()
    return Imitation(replace(cpu, features=features), cpu.features - features, _faults(), passable)


def _faults() -> bool:
    if os.environ.get("ISAFORGE_NO_CPUID_FAULTING"):
        return False
    # Allowing CPUID changes nothing, and fails where it could not be forbidden.
    return bool(LIBC.syscall(ARCH_PRCTL, ARCH_SET_CPUID, 1) == 0)
