"""Which CPUs an environment is installed for."""

from __future__ import annotations

import os
from dataclasses import replace

from isaforge.base.errors import IsaforgeError
from isaforge.conda.gate import floor_cpu
from isaforge.fit.conda.memory import CpuRecord
from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu
from isaforge.isa.names import archspec_names, named_cpu
from isaforge.isa.parse import parse_cpus

VARIABLE = "ISAFORGE_CPU"
SETTING = "plugins.isaforge_cpu"


class CpuNameError(IsaforgeError):
    """The user has named a CPU that cannot be read."""


def cpus_in_force(recorded: CpuRecord | None, setting: str) -> tuple[CpuRecord, str]:
    """The environment's next record, and what decided it.

    Only the variable can make an environment forget a CPU. A setting is often a whole site's, and
    must not undo what one user chose for one environment.
    """
    record = recorded or CpuRecord((), named=False)
    if typed := os.environ.get(VARIABLE, "").strip():
        return replace(record, cpus=_parsed(typed, VARIABLE), named=True), VARIABLE
    if setting.strip():
        cpus = _with(record.cpus if record.named else (), _parsed(setting, SETTING))
        origin = SETTING if not record.named or cpus != record.cpus else "the environment's record"
        return replace(record, cpus=cpus, named=True), origin
    if record.named:
        return record, "the environment's record"
    if override := os.environ.get("CONDA_OVERRIDE_ARCHSPEC"):
        return CpuRecord((_known_as(override),), False, record.allowed), "CONDA_OVERRIDE_ARCHSPEC"
    cpus = _with(record.cpus, (host_cpu(),))
    origin = "this machine" if cpus == (host_cpu(),) else "the environment's record"
    return replace(record, cpus=cpus), origin


def _parsed(text: str, origin: str) -> tuple[Cpu, ...]:
    try:
        return tuple(parse_cpus(text))
    except IsaforgeError as error:
        raise CpuNameError(f"{origin}: {error.message}", error.remedy) from None


def _with(known: tuple[Cpu, ...], more: tuple[Cpu, ...]) -> tuple[Cpu, ...]:
    """Without those of `more` that have all that a known one has."""
    return known + tuple(cpu for cpu in more if all(cpu.lacks(each.features) for each in known))


def _known_as(archspec: str) -> Cpu:
    """What a gate takes a CPU of this name to have. An unknown name is at level 1."""
    cpu = named_cpu(archspec if archspec in archspec_names() else "x86_64")
    return replace(cpu, features=cpu.features | floor_cpu(cpu.level).features)
