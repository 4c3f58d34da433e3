"""Making a process that has just called exec call it again, for another program.

At that stop the kernel has read any `#!` line and loaded the program, and none of the program's
code has run. The stack holds argc, argv and envp, from which the second call's arguments are made.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Collection, Sequence
from pathlib import Path

from isaforge.tracing import ptrace

_WORD = 8
_AT_EXECFN = 31
_PATH_MAX = 4096
_ELF64_FOR_X86_64 = (b"\x7fELF\x02", b"\x3e\x00")
# execve(rdi, rsi, rdx); exit_group(126). The code loads rax itself, since the result of the exec
# that has stopped is still to land there.
_CALL_EXECVE = bytes.fromhex("b83b000000 0f05 bf7e000000 b8e7000000 0f05")


def program_of(process: int) -> str:
    """The program that was just loaded, by the path it was called by where that is known.

    A virtual environment's Python finds its packages by that path, and not by the link's target.
    An OSError says why the program cannot be started again.
    """
    proc = Path(f"/proc/{process}")
    with (proc / "exe").open("rb") as executable:
        header = executable.read(20)
    if (header[:5], header[18:]) != _ELF64_FOR_X86_64:
        raise OSError("it is not an x86-64 program")
    auxiliary = dict(struct.iter_unpack("<QQ", (proc / "auxv").read_bytes()))
    called = ptrace.read_memory(process, auxiliary[_AT_EXECFN], _PATH_MAX).partition(b"\0")[0]
    # For a script, the file that was called is the script, and argv[0] is its interpreter.
    names = [os.fsdecode(called), *ptrace.words_of(process, "cmdline")[:1]]
    for name in [*names, str((proc / "exe").readlink())]:
        path = proc / "cwd" / name
        if not name.startswith(("/proc/", "/dev/fd/")) and _same(path, proc / "exe"):
            return name
    raise FileNotFoundError("its file is not on the disk")


def exec_again(
    process: int, program: str, leading: Sequence[str], unset: Collection[str] = ()
) -> None:
    """When resumed, `process` runs `program`, with `leading` in the place of its argv[0].

    `unset` holds the NAME=VALUE entries to leave out of its environment.
    """
    registers = ptrace.registers(process)
    (count,) = struct.unpack("<Q", ptrace.read_memory(process, registers.rsp, _WORD))
    second_argument = registers.rsp + 2 * _WORD
    environment = second_argument + count * _WORD
    if unset:
        _leave_out(process, environment, unset)

    # The new pointers end where argv[1] begins, and their strings lie below them.
    vector = second_argument - len(leading) * _WORD
    strings = [os.fsencode(word) + b"\0" for word in [program, *leading]]
    addresses = [vector - sum(map(len, strings))]
    for string in strings[:-1]:
        addresses.append(addresses[-1] + len(string))
    ptrace.write_memory(process, addresses[0], b"".join(strings) + _packed(addresses[1:]))

    ptrace.write_memory(process, registers.rip, _CALL_EXECVE)
    registers.rdi, registers.rsi, registers.rdx = addresses[0], vector, environment
    ptrace.set_registers(process, registers)


def _leave_out(process: int, environment: int, unset: Collection[str]) -> None:
    entries = ptrace.words_of(process, "environ")
    table = ptrace.read_memory(process, environment, len(entries) * _WORD)
    pointers = struct.unpack(f"<{len(entries)}Q", table)
    kept = [pointer for pointer, entry in zip(pointers, entries, strict=True) if entry not in unset]
    ptrace.write_memory(process, environment, _packed([*kept, 0]))


def _packed(pointers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(pointers)}Q", *pointers)


def _same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return False
