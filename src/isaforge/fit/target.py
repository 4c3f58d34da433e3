"""The machines that an environment is fitted to."""

from __future__ import annotations

from dataclasses import dataclass

from isaforge.isa.cpu import Cpu


@dataclass(frozen=True)
class Machines:
    """What is left as None is taken from the user's file, and then from this machine."""

    cpus: tuple[Cpu, ...]
    python: str | None = None
    """Such as `3.12`."""
    glibc: str | None = None
    """Such as `2.28`. Giving one means that the machines run Linux."""
