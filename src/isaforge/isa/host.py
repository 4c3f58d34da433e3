"""The CPU that this process runs on.

It is asked directly, by CPUID, on every system. `/proc/cpuinfo` describes another CPU under
emulation, and Windows has no such list.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import platform
import struct
import sys
from collections.abc import Callable
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.isa import cpuid
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import prerequisites
from isaforge.isa.names import described_cpu
from isaforge.isa.pasted import cpus_in

# Each takes the address of four 32-bit words in RDI, loads EAX and ECX from the first and the
# third, runs its instruction, and stores EAX, EBX, ECX and EDX there.
_LOAD = bytes.fromhex("53 8b07 8b4f08")
_STORE = bytes.fromhex("8907 895f04 894f08 89570c 5b")
_CPUID, _XGETBV, _RET = bytes.fromhex("0fa2"), bytes.fromhex("0f01d0"), b"\xc3"
# Windows passes the argument in RCX, and wants RDI kept.
_WINDOWS_ENTER, _WINDOWS_LEAVE = bytes.fromhex("57 4889cf"), b"\x5f"

_BRAND_LEAVES = (0x80000002, 0x80000003, 0x80000004)
_PAGES: list[mmap.mmap] = []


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
        return _asked(functools.cache(_instruction(_CPUID)), _instruction(_XGETBV))
    except OSError as error:
        # SELinux can forbid executable memory.
        cpuinfo = Path("/proc/cpuinfo")
        if cpuinfo.exists() and (listed := cpus_in(cpuinfo.read_text())):
            return listed[0]
        raise IsaforgeError(
            f"cannot ask this CPU for its features: {error}", "name the CPU, such as v2 or nehalem"
        ) from error


def _asked(ask: cpuid.Cpuid, xgetbv: cpuid.Cpuid) -> Cpu:
    state = xgetbv(0, 0)[cpuid.EAX] if cpuid.is_set(ask, cpuid.OSXSAVE) else 0
    if sys.platform == "darwin" and state & cpuid.AVX_STATE == cpuid.AVX_STATE:
        # macOS turns the AVX-512 registers on at their first use.
        state |= cpuid.AVX512_STATE
    reported = cpuid.usable_features(ask, state)
    features = {feature for feature in reported if prerequisites(feature) <= reported}
    _, ebx, ecx, edx = ask(0, 0)
    has_brand = ask(0x80000000, 0)[cpuid.EAX] >= _BRAND_LEAVES[-1]
    brand = _text(*(word for leaf in _BRAND_LEAVES for word in ask(leaf, 0))) if has_brand else ""
    virtual = cpuid.is_set(ask, cpuid.HYPERVISOR)
    return described_cpu(brand or "host", features, _text(ebx, edx, ecx), virtual=virtual)


def _text(*words: int) -> str:
    packed = struct.pack(f"<{len(words)}I", *words)
    return " ".join(packed.partition(b"\0")[0].decode("ascii", "replace").split())


def _instruction(opcode: bytes) -> cpuid.Cpuid:
    body = _LOAD + opcode + _STORE
    if sys.platform == "win32":
        body = _WINDOWS_ENTER + body + _WINDOWS_LEAVE
    function = _function(body + _RET)

    def run(eax: int, ecx: int) -> list[int]:
        registers = (ctypes.c_uint32 * 4)(eax, 0, ecx, 0)
        function(registers)
        return list(registers)

    return run


def _function(code: bytes) -> Callable[[object], None]:
    """Machine code as a function, in memory that is never freed."""
    if sys.platform == "win32":
        commit_and_reserve, execute_read_write = 0x3000, 0x40
        allocate = ctypes.WinDLL("kernel32").VirtualAlloc
        allocate.restype = ctypes.c_void_p
        address = allocate(None, ctypes.c_size_t(len(code)), commit_and_reserve, execute_read_write)
        if not address:
            raise ctypes.WinError()
    else:
        access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        _PAGES.append(mmap.mmap(-1, len(code), mmap.MAP_PRIVATE, access))
        address = ctypes.addressof(ctypes.c_char.from_buffer(_PAGES[-1]))
    ctypes.memmove(address, code, len(code))
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
