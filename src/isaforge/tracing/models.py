"""The real CPU that a set of features passes for, and its /proc/cpuinfo.

Libraries such as OpenBLAS choose their code by a CPU's family and model. So a command sees the
newest real model whose marks the CPU has, with the features then set one by one.
"""

from __future__ import annotations

import os
from dataclasses import dataclass

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import ordered, prerequisites

INTEL, AMD = "GenuineIntel", "AuthenticAMD"


@dataclass(frozen=True)
class CpuModel:
    vendor: str
    family: int
    number: int
    qemu_name: str
    marks: str


_MODELS = (
    CpuModel(AMD, 25, 17, "EPYC", "avx512f sse4a"),
    CpuModel(AMD, 23, 1, "EPYC", "avx2 fma bmi2 sse4a"),
    CpuModel(AMD, 16, 2, "phenom", "3dnow sse4a"),
    CpuModel(AMD, 15, 6, "Opteron_G1", "3dnow"),
    CpuModel(INTEL, 6, 143, "Haswell-noTSX", "avx512f amx_tile"),
    CpuModel(INTEL, 6, 106, "Haswell-noTSX", "avx512_vbmi2"),
    CpuModel(INTEL, 6, 85, "Haswell-noTSX", "avx512vl"),
    CpuModel(INTEL, 6, 60, "Haswell-noTSX", "avx2 fma bmi2"),
    CpuModel(INTEL, 6, 58, "IvyBridge", "avx f16c"),
    CpuModel(INTEL, 6, 42, "SandyBridge", "avx"),
    CpuModel(INTEL, 6, 26, "Nehalem", "sse4_2"),
    CpuModel(INTEL, 6, 23, "Penryn", "sse4_1"),
    CpuModel(INTEL, 6, 15, "core2duo", "ssse3"),
    CpuModel(INTEL, 15, 6, "kvm64", ""),
)
_BASE_FLAGS = (
    "fpu de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse sse2 "
    "syscall nx lm"
)
_LINUX_NAMES = {"sse3": "pni", "lzcnt": "abm"}


def model_of(cpu: Cpu) -> CpuModel:
    return next(
        model
        for model in _MODELS
        if model.vendor in (INTEL, cpu.vendor) and not cpu.lacks(model.marks.split())
    )


def playable(cpu: Cpu, available: frozenset[str]) -> frozenset[str]:
    """The features that a command gets of `cpu`, where only those `available` can run."""
    common = cpu.features & available
    features = frozenset(feature for feature in common if prerequisites(feature) <= common)
    # Linux turns AVX on through XSAVE, which a list of flags may leave out.
    return features | {"xsave"} if "avx" in features else features


def processor_count() -> int:
    return os.cpu_count() or 1


def cpuinfo(cpu: Cpu) -> bytes:
    model, count = model_of(cpu), processor_count()
    flags = [_BASE_FLAGS, *(_LINUX_NAMES.get(name, name) for name in ordered(cpu.features))]
    return "".join(
        f"processor\t: {number}\nvendor_id\t: {model.vendor}\ncpu family\t: {model.family}\n"
        f"model\t\t: {model.number}\nmodel name\t: {' '.join(cpu.name.split())}\nstepping\t: 1\n"
        f"cpu MHz\t\t: 2000.000\ncache size\t: 8192 KB\nphysical id\t: 0\nsiblings\t: {count}\n"
        f"core id\t\t: {number}\ncpu cores\t: {count}\napicid\t\t: {number}\n"
        f"flags\t\t: {' '.join(flags)}\n\n"
        for number in range(count)
    ).encode(errors="replace")
