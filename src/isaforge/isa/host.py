"""The CPU that this process runs on.

It is asked directly, by CPUID, on every system. `/proc/cpuinfo` describes another CPU under
emulation, and Windows has no such list.
"""

from __future__ import annotations

import functools
import platform
import struct
import sys
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.isa import cpuid, machine_code
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import usable
from isaforge.isa.names import described_cpu
from isaforge.isa.pasted import cpus_in

# The code saves RBX, sets EAX and ECX, runs its instruction, and stores the four results at RDI.
_LOAD = struct.Struct("<2sIcI")
_STORE = bytes.fromhex("8907 895f04 894f08 89570c 5b")
_CPUID, _XGETBV, _RET = bytes.fromhex("0fa2"), bytes.fromhex("0f01d0"), b"\xc3"
# Windows passes the argument in RCX, and wants RDI kept.
_WINDOWS_ENTER, _WINDOWS_LEAVE = bytes.fromhex("57 4889cf"), b"\x5f"

_BRAND_LEAVES = (0x80000002, 0x80000003, 0x80000004)


def host_is_x86_64() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and sys.maxsize > 2**32


@functools.cache
def host_cpu() -> Cpu:
    """This machine's CPU, with only the features that the operating system lets programs use."""
    if not host_is_x86_64():
        raise IsaforgeError(
            f"this is not an x86-64 machine, or not a 64-bit Python ({platform.machine()})",
            "name the CPU that you mean, such as v2 or nehalem",
        )
    try:
        return _asked(host_cpuid)
    except OSError as error:
        # SELinux can forbid executable memory.
        cpuinfo = Path("/proc/cpuinfo")
        if cpuinfo.exists() and (listed := cpus_in(cpuinfo.read_text())):
            return listed[0]
        raise IsaforgeError(
            f"cannot ask this CPU for its features: {error}", "name the CPU, such as v2 or nehalem"
        ) from error


@functools.cache
def host_cpuid(leaf: int, subleaf: int) -> tuple[int, ...]:
    """What CPUID answers here: EAX, EBX, ECX and EDX."""
    return _run(_CPUID, leaf, subleaf)


def _asked(ask: cpuid.Cpuid) -> Cpu:
    state = _run(_XGETBV, 0, 0)[cpuid.EAX] if cpuid.is_set(ask, cpuid.OSXSAVE) else 0
    if sys.platform == "darwin" and state & cpuid.AVX_STATE == cpuid.AVX_STATE:
        # macOS turns the AVX-512 registers on at their first use.
        state |= cpuid.AVX512_STATE
    features = usable(cpuid.usable_features(ask, state))
    _, ebx, ecx, edx = ask(0, 0)
    has_brand = ask(0x80000000, 0)[cpuid.EAX] >= _BRAND_LEAVES[-1]
    brand = _text(*(word for leaf in _BRAND_LEAVES for word in ask(leaf, 0))) if has_brand else ""
    virtual = cpuid.is_set(ask, cpuid.HYPERVISOR)
    return described_cpu(brand or "host", features, _text(ebx, edx, ecx), virtual=virtual)


def _text(*words: int) -> str:
    packed = struct.pack(f"<{len(words)}I", *words)
    return " ".join(packed.partition(b"\0")[0].decode("ascii", "replace").split())


def _run(opcode: bytes, eax: int, ecx: int) -> tuple[int, ...]:
    body = _LOAD.pack(b"\x53\xb8", eax, b"\xb9", ecx) + opcode + _STORE
    if sys.platform == "win32":
        body = _WINDOWS_ENTER + body + _WINDOWS_LEAVE
    return struct.unpack("<4I", machine_code.run(body + _RET, 16))
