"""The ways out, for a package that requires more than a CPU has."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from isaforge.audit.advice import fit_command
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display
from isaforge.levels.flags import gcc_flag, rustc_flag

UNHIDE_FEATURES = (
    "set its CPU type to `host` (Proxmox, QEMU) or `host-passthrough` (libvirt), or turn off "
    "processor compatibility (Hyper-V) or EVC (VMware); then power-cycle it"
)


@dataclass(frozen=True)
class Culprit:
    """As much as is known of the package at fault."""

    name: str
    version: str | None = None
    installer: Literal["conda", "pip"] | None = None
    build: str | None = None
    """A conda package's build string, or a wheel's variant label."""
    environment: Path | str | None = None
    """The environment that it is installed in, where that is on this machine."""


def ways_out(package: Culprit | None, missing: Collection[str], cpu: Cpu | None) -> list[str]:
    """Next steps, the cheapest first. What is not known of the case is None, or empty."""
    steps = [virtual_machine(missing)] if cpu and cpu.may_hide_features else []
    if not package:
        # Without the CPU's flags, only the lowest level is safe.
        return [*steps, _rebuild(cpu.level if cpu else 1)]
    if package.environment:
        repair = fit_command(package.environment, [cpu] if cpu else [], apply=True)
        return [*steps, f"install the newest builds that run on this CPU: {repair}"]
    lead = "on the machine that crashed, activate the environment and install builds that run"
    return [*steps, f"{lead}: {fit_command(None, [], apply=True)}"]


def virtual_machine(missing: Collection[str], *, certain: bool = True) -> str:
    lead = "this is a virtual machine, which" if certain else "if this is a virtual machine, it"
    return f"{lead} may be hiding {display(missing) or 'features'}: {UNHIDE_FEATURES}"


def _rebuild(level: int) -> str:
    return (
        f"rebuild it with {gcc_flag(level)} (Rust: {rustc_flag(level)}), "
        "and without -march=native or flags such as -mavx2"
    )
