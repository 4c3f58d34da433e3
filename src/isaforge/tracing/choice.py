"""Choosing between a native run and QEMU."""

from __future__ import annotations

from importlib.util import find_spec

from isaforge.base.errors import IsaforgeError
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_of
from isaforge.isa.host import host_cpu
from isaforge.tracing.qemu.emulator import INSTALL_QEMU, Emulator, emulator_for, find_qemu


def obstacle_to(cpu: Cpu) -> str | None:
    """Why a native run as `cpu` is not the best that can be had, as far as is known beforehand."""
    if not find_spec("isaforge.binary._native"):
        return "isaforge was installed without its C extension"
    lacks = host_cpu().lacks(cpu.features)
    if not lacks:
        return None
    if find_qemu():
        is_worse = _shortfall(lacks) > _shortfall(emulator_for(cpu).lacks)
    else:
        # A run that lacks only features of no level is still of use.
        is_worse = any(map(level_of, lacks))
    return f"this machine lacks {display(lacks)}" if is_worse else None


def fallback_for(cpu: Cpu, obstacle: str) -> Emulator:
    if not find_qemu():
        message = f"{obstacle}, so running as {cpu.name} needs qemu-x86_64, which is not installed"
        raise IsaforgeError(message, INSTALL_QEMU)
    return emulator_for(cpu)


def _shortfall(lacks: frozenset[str]) -> tuple[int, int]:
    return sum(bool(level_of(feature)) for feature in lacks), len(lacks)
