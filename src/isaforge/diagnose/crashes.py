"""From the bytes at which a process died to whose they are and what they need."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.environments import owner_of
from isaforge.binary.instructions import Instruction, decode_instruction
from isaforge.binary.symbols import symbol_at
from isaforge.diagnose.remedies import Package, ways_out
from isaforge.diagnose.results import Crash, CrashKind
from isaforge.diagnose.trace import Ending, Fault
from isaforge.isa.cpu import Cpu

TRAPS = {"ud0", "ud1", "ud2"}
_DELETED = " (deleted)"
# Memory that /proc names like a file, and that compilers at run time write their code to.
_NOT_FILES = ("/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage")


def explain_ending(ending: Ending, cpu: Cpu, unemulated: frozenset[str]) -> Crash:
    if ending.fault:
        crash = _at(ending.fault, ending.program, cpu, unemulated)
    else:
        crash = Crash("sent" if ending.signalled else "unexplained", ending.program)
    return replace(crash, next_steps=tuple(_next_steps(crash, cpu)))


def _at(fault: Fault, program: str, cpu: Cpu, unemulated: frozenset[str]) -> Crash:
    instruction = decode_instruction(fault.code, fault.address)
    features = instruction.features if instruction else frozenset()
    crash = Crash(
        _kind(instruction, cpu, unemulated),
        program,
        code=fault.code[: instruction.length] if instruction else fault.code,
        instruction=instruction.text if instruction else None,
        features=features,
        missing=cpu.lacks(features),
    )
    if not fault.mapped.startswith("/") or fault.mapped.startswith(_NOT_FILES):
        return replace(crash, generated=True)
    file = Path(fault.mapped.removesuffix(_DELETED))
    # Whatever has that name now is another file.
    symbol = None if fault.mapped.endswith(_DELETED) else symbol_at(file, fault.offset)
    return replace(crash, file=file, offset=fault.offset, package=owner_of(file), symbol=symbol)


def _kind(instruction: Instruction | None, cpu: Cpu, unemulated: frozenset[str]) -> CrashKind:
    if not instruction:
        return "unexplained"
    if instruction.mnemonic in TRAPS:
        return "trap"
    if cpu.lacks(instruction.features):
        return "missing-feature"
    return "not-emulated" if instruction.features & unemulated else "unexplained"


def _next_steps(crash: Crash, cpu: Cpu) -> list[str]:
    if crash.kind == "missing-feature" and crash.generated:
        return [
            "empty the caches of compiled code, which may come from another machine (__pycache__ "
            "for Numba), and unset any setting that names a CPU for it, such as NUMBA_CPU_NAME"
        ]
    if crash.kind == "missing-feature":
        owner = crash.package
        package = (
            Package(owner.name, owner.version, owner.installer, owner.build) if owner else None
        )
        return ways_out(package, crash.missing, cpu)
    return [
        {
            "not-emulated": "run it on a real CPU of this kind, or with a newer QEMU",
            "trap": f"report it as a bug in {crash.culprit}, with what was printed before the "
            "crash: a failed check or unreachable code is the usual cause",
            "sent": "look for what sends it: kill(1), raise(3) or a watchdog",
            "unexplained": "reinstall it, in case a file is damaged; if it crashes again, "
            "report this to its maintainers, as memory may have been overwritten",
        }[crash.kind]
    ]
