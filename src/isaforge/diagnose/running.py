"""Running a command, as this machine or as another CPU, and saying what became of it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.results import Crash, LeftAlone, Method, OtherCrash, Run
from isaforge.isa.cpu import Cpu
from isaforge.isa.host import host_cpu, host_is_x86_64
from isaforge.tracing.launch import INHERITED, Launch, launched, runnable
from isaforge.tracing.overrides import overrides_in
from isaforge.tracing.qemu.emulator import Emulator, emulator_for
from isaforge.tracing.trace import Ending, Trace


def run_command(
    command: Sequence[str],
    cpu: Cpu | None = None,
    launch: Launch = INHERITED,
    *,
    emulate: bool = False,
    keep_going: bool = False,
) -> Run:
    """Run a command and all that it starts as `cpu`, or as this machine without one.

    It runs natively where it can, and under QEMU where it cannot or `emulate` asks for that. With
    `keep_going`, a native run notes each feature that `cpu` lacks, and lets the command use it.
    """
    if not host_is_x86_64():
        raise IsaforgeError(
            "commands can be watched only on an x86-64 machine",
            "use `isaforge audit --cpu CPU`, which runs nothing",
        )
    if cpu and sys.platform != "linux":
        raise IsaforgeError(
            "a command can be run as another CPU only on Linux",
            "run this in a Linux container or WSL, or use `isaforge audit --cpu` instead",
        )
    words = runnable(command, launch)
    environment = os.environ if launch.env is None else launch.env
    overrides = overrides_in(environment)
    run = Run(tuple(command), cpu or host_cpu(), "host", 0, overrides=overrides)
    if not cpu:
        return _with_trace(run, _watch(words, launch, None))
    if overrides:
        # They describe the real CPU.
        launch = replace(launch, env={k: v for k, v in environment.items() if k not in overrides})
    if emulate:
        return _emulated(run, words, launch, emulator_for(cpu))
    return _natively_if_possible(run, words, launch, keep_going)


def _natively_if_possible(run: Run, words: list[str], launch: Launch, keep_going: bool) -> Run:
    from isaforge.tracing.choice import fallback_for, obstacle_to
    from isaforge.tracing.handshake import ForbiddenError
    from isaforge.tracing.native.helper import imitate
    from isaforge.tracing.native.imitation import imitation_of

    imitation = imitation_of(run.cpu, keep_going=keep_going)
    if not (obstacle := obstacle_to(run.cpu)):
        try:
            trace = imitate(words, launch, imitation)
        except ForbiddenError as refusal:
            obstacle = str(refusal)
        else:
            method: Method = "faulting" if imitation.faulting else "breakpoints"
            run = replace(run, method=method, unemulated=imitation.lacks, kept_going=keep_going)
            return _with_trace(run, trace)
    emulator = fallback_for(run.cpu, obstacle)
    return _emulated(replace(run, fallback=obstacle), words, launch, emulator)


def _emulated(run: Run, words: list[str], launch: Launch, emulator: Emulator) -> Run:
    with emulator.with_cpuinfo() as prepared:
        trace = replace(_watch(words, launch, prepared), blind_spots=emulator.blind_spots)
    return _with_trace(replace(run, method="qemu", unemulated=emulator.lacks), trace)


def _watch(command: Sequence[str], launch: Launch, emulator: Emulator | None) -> Trace:
    if sys.platform == "linux":
        from isaforge.tracing.watching import watch

        return watch(command, launch, emulator)
    with launched(command, launch) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                # The terminal interrupts the command too, which may choose to go on.
                if not launch.foreground:
                    raise
    return Trace(process.returncode, untraced="isaforge traces only on Linux")


def _with_trace(run: Run, trace: Trace) -> Run:
    fatal = [ending for ending in trace.endings if ending.status == -signal.SIGILL]
    is_failure = trace.status and not trace.timed_out
    others = [ending for ending in trace.endings if ending not in fatal] if is_failure else []
    deaths = (OtherCrash(e.program, signal.Signals(-e.status).name) for e in others if e.status < 0)
    return replace(
        run,
        status=trace.status,
        crashes=_explained([*trace.passed_over, *fatal], run),
        handled=_explained([ending for ending in others if ending.fault], run),
        other_crashes=tuple(dict.fromkeys(deaths)),
        wrong_answers=_explained(trace.wrong_answers, run),
        blind_spots=trace.blind_spots,
        left_alone=tuple(LeftAlone(Path(name), count) for name, count in trace.left_alone),
        escaped=trace.escaped,
        untraced=trace.untraced,
        hindered=trace.hindered,
        timed_out=trace.timed_out,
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
