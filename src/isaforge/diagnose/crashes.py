"""From the bytes at which a process died to whose they are and what they need."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.environments import owner_of
from isaforge.binary.decoding.instructions import Instruction, decode_instruction
from isaforge.binary.symbols import symbol_at
from isaforge.diagnose.remedies import Culprit, ways_out
from isaforge.diagnose.results import Crash, CrashKind, Run
from isaforge.tracing.overrides import is_read_by
from isaforge.tracing.trace import Ending, Fault, is_generated

_TRAPS = {"ud0", "ud1", "ud2"}
_DELETED = " (deleted)"


def explain_ending(ending: Ending, run: Run) -> Crash:
    if ending.fault:
        crash = _at(ending.fault, ending.program, run)
    else:
        crash = Crash("sent" if ending.signalled else "unexplained", ending.program)
    return replace(crash, next_steps=tuple(_next_steps(crash, run)))


def _at(fault: Fault, program: str, run: Run) -> Crash:
    instruction = decode_instruction(fault.code, fault.address)
    features = instruction.features if instruction else frozenset()
    crash = Crash(
        _kind(instruction, run),
        program,
        code=fault.code[: instruction.length] if instruction else fault.code,
        instruction=instruction.text if instruction else None,
        features=features,
        missing=run.cpu.lacks(features),
    )
    if is_generated(fault.mapped):
        return replace(crash, generated=True)
    file = Path(fault.mapped.removesuffix(_DELETED))
    # Whatever has that name now is another file.
    symbol = None if fault.mapped.endswith(_DELETED) else symbol_at(file, fault.offset)
    crash = replace(crash, file=file, offset=fault.offset, symbol=symbol)
    # The rest is worth having where a folder above the file cannot be read.
    with suppress(OSError):
        crash = replace(crash, package=owner_of(file))
    return crash


def _kind(instruction: Instruction | None, run: Run) -> CrashKind:
    if not instruction:
        return "unexplained"
    if instruction.mnemonic in _TRAPS:
        return "trap"
    if run.cpu.lacks(instruction.features):
        return "missing-feature"
    return "not-emulated" if instruction.features & run.unemulated else "unexplained"


def _next_steps(crash: Crash, run: Run) -> list[str]:
    if crash.kind == "missing-feature":
        return _for_a_missing_feature(crash, run)
    return [
        {
            "not-emulated": "run it on a machine that has that feature",
            "trap": f"report it as a bug in {crash.culprit}, with what was printed before the "
            "crash: a failed check or unreachable code is the usual cause",
            "sent": "look for what sends it: kill(1), raise(3) or a watchdog",
            "unexplained": "reinstall it, in case a file is damaged; if it crashes again, "
            "report this to its maintainers, as memory may have been overwritten",
        }[crash.kind]
    ]


def _for_a_missing_feature(crash: Crash, run: Run) -> list[str]:
    steps = [
        f"unset {variable}, which tells this code what CPU to assume"
        for variable in run.overrides
        if is_read_by(variable, crash.file) and run.method == "host"
    ]
    if crash.generated:
        cached = "empty the caches of compiled code, which may come from another machine"
        return [*steps, f"{cached}; if it crashes again, report it to whoever makes the generator"]
    package = None
    if owner := crash.package:
        package = Culprit(owner.name, owner.version, owner.installer, owner.build, owner.prefix)
    return steps + ways_out(package, crash.missing, run.cpu)
