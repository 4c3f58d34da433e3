"""Running a command, natively or on an emulated CPU, and saying what became of it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.results import Crash, OtherCrash, Run
from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu, host_is_x86_64
from isaforge.tracing.launch import INHERITED, Launch, runnable, start
from isaforge.tracing.overrides import overrides_in
from isaforge.tracing.qemu import Emulator, emulator_for
from isaforge.tracing.trace import Ending, Trace


def run_command(command: Sequence[str], cpu: Cpu | None = None, launch: Launch = INHERITED) -> Run:
    """Run a command and all that it starts on `cpu` under QEMU, or natively without one."""
    if not host_is_x86_64():
        raise IsaforgeError(
            "commands can be watched only on an x86-64 machine",
            "use `isaforge audit --cpu CPU`, which runs nothing",
        )
    if cpu and sys.platform != "linux":
        raise IsaforgeError(
            "QEMU emulates single programs only on Linux",
            "run this in a Linux container or WSL, or use `isaforge audit --cpu` instead",
        )
    words = runnable(command, launch)
    emulator = emulator_for(cpu) if cpu else None
    environment = os.environ if launch.env is None else launch.env
    overrides = overrides_in(environment)
    if emulator and overrides:
        # They describe the real CPU.
        launch = replace(launch, env={k: v for k, v in environment.items() if k not in overrides})
    with emulator.with_cpuinfo() if emulator else nullcontext() as emulator:
        trace = _watch(words, launch, emulator)
    run = Run(
        tuple(command),
        cpu or host_cpu(),
        emulated=bool(emulator),
        status=trace.status,
        unemulated=emulator.lacks if emulator else frozenset(),
        blind_spots=emulator.blind_spots if emulator else (),
        overrides=overrides,
        escaped=trace.escaped,
        untraced=trace.untraced,
    )
    return _with_endings(run, trace.endings)


def _watch(command: Sequence[str], launch: Launch, emulator: Emulator | None) -> Trace:
    if sys.platform == "linux":
        from isaforge.tracing.watching import watch

        return watch(command, launch, emulator)
    process = start(command, launch)
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            # The terminal interrupts the command too, which may choose to go on.
            if not launch.foreground:
                raise
    return Trace(process.returncode, untraced="isaforge traces only on Linux")


def _with_endings(run: Run, endings: Sequence[Ending]) -> Run:
    fatal = [ending for ending in endings if ending.status == -signal.SIGILL]
    others = [ending for ending in endings if ending not in fatal] if run.status else []
    deaths = (OtherCrash(e.program, signal.Signals(-e.status).name) for e in others if e.status < 0)
    return replace(
        run,
        crashes=_explained(fatal, run),
        handled=_explained([ending for ending in others if ending.fault], run),
        other_crashes=tuple(dict.fromkeys(deaths)),
    )


def _explained(endings: Sequence[Ending], run: Run) -> tuple[Crash, ...]:
    """One crash for each place, however many workers died there."""
    if not endings:
        return ()
    # Slow to import, and most commands do not crash.
    from isaforge.diagnose.crashes import explain_ending

    places = {(e.fault.mapped, e.fault.offset) if e.fault else e.program: e for e in endings}
    # A launcher whose child died of the signal may send it to itself, to end in the same way.
    faulted = [ending for ending in places.values() if ending.fault or not ending.signalled]
    return tuple(explain_ending(ending, run) for ending in faulted or places.values())
