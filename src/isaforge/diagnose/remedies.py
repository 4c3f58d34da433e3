"""The ways out, for a package that requires more than a CPU has."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_of
from isaforge.levels.flags import gcc_flag, rustc_flag
from isaforge.levels.names import pin_name, tagged_level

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


def ways_out(package: Culprit | None, missing: Collection[str], cpu: Cpu | None) -> list[str]:
    """Next steps, the cheapest first. What is not known of the case is None, or empty."""
    steps = [virtual_machine(missing)] if cpu and cpu.may_hide_features else []
    # Without the CPU's flags, only the lowest level is safe.
    level = cpu.level if cpu else 1
    if not package:
        return [*steps, _rebuild(level)]
    built_for = tagged_level(package.build or "")
    if built_for and built_for > level and all(map(level_of, missing)):
        return [*steps, _lower_variant(package, level)]
    if package.installer == "pip" and cpu:
        steps.append(_other_release(package, cpu))
    # `import cv2` and the wheel opencv-python are both conda-forge's opencv.
    where = "" if package.installer == "conda" else "if conda-forge has it (its name may differ), "
    selector = f"isaforge selector {shlex.quote(package.name)} -c conda-forge -o channel"
    build = "isaforge init SOURCE -o spec.yaml && isaforge build spec.yaml -o out"
    return [
        *steps,
        f"{where}let conda pick builds that run on this CPU: {selector}",
        f"or build it for this CPU, from a spec: {build}",
    ]


def virtual_machine(missing: Collection[str], *, certain: bool = True) -> str:
    lead = "this is a virtual machine, which" if certain else "if this is a virtual machine, it"
    return f"{lead} may be hiding {display(missing) or 'features'}: {UNHIDE_FEATURES}"


def _rebuild(level: int) -> str:
    return (
        f"rebuild it with {gcc_flag(level)} (Rust: {rustc_flag(level)}), "
        "and without -march=native or flags such as -mavx2"
    )


def _lower_variant(package: Culprit, level: int) -> str:
    lead = "this build is for a higher level than the CPU's"
    if package.installer == "conda":
        pin = shlex.quote(pin_name(package.name, level))
        return f"{lead}, so pin the level: conda install {pin}"
    command = f"isaforge wheel install {shlex.quote(package.name)} --from FOLDER_OR_INDEX"
    return f"{lead}, so install a compatible variant: {command}"


def _other_release(package: Culprit, cpu: Cpu) -> str:
    other = shlex.quote(f"{package.name}!={package.version}")
    return (
        "see whether another release runs on this CPU, and pin it: "
        f"pip download --no-deps -d wheels {other} && isaforge audit wheels --cpu {cpu.archspec}"
    )
