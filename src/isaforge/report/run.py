"""`isaforge run`. The report goes to standard error, since standard output is the command's."""

from __future__ import annotations

from isaforge.audit.advice import command_line, cpu_options
from isaforge.audit.wording import cpu_phrase
from isaforge.diagnose.results import Crash, Run, Suspicion
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_of, ordered
from isaforge.report import terminal
from isaforge.report.crashes import (
    described,
    place_of,
    say,
    show_all,
    show_crash,
    show_details,
    show_steps,
)
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE

_READ_ITS_MESSAGE = "if it printed an error, paste that into: isaforge explain"
_METHODS = {
    "faulting": "natively, with traps and CPUID faulting",
    "breakpoints": "natively, with traps and breakpoints",
    "qemu": "emulated with QEMU",
}


def run_document(run: Run) -> dict[str, object]:
    return {
        "command": list(run.command),
        "cpu": cpu_summary(run.cpu),
        "method": run.method,
        "emulated": run.emulated,
        "fallback": run.fallback,
        "kept_going": run.kept_going,
        "status": run.status,
        "outcome": run.outcome,
        "crashes": [_crash_document(crash) for crash in run.crashes],
        "handled": [_crash_document(crash) for crash in run.handled],
        "other_crashes": [{"program": c.program, "signal": c.signal} for c in run.other_crashes],
        "wrong_answers": [_crash_document(crash) for crash in run.wrong_answers],
        "left_alone": [{"file": str(each.file), "places": each.places} for each in run.left_alone],
        "unemulated": ordered(run.unemulated),
        "blind_spots": list(run.blind_spots),
        "overrides": list(run.overrides),
        "escaped": list(run.escaped),
        "untraced": run.untraced,
        "audit": run.suspicion and _suspicion_document(run.suspicion),
    }


def cpu_summary(cpu: Cpu) -> dict[str, object]:
    return {"name": cpu.name, "level": cpu.level, "features": ordered(cpu.features)}


def _crash_document(crash: Crash) -> dict[str, object]:
    package = crash.package
    return {
        "kind": crash.kind,
        "summary": crash.summary,
        "program": crash.program,
        "file": crash.file and str(crash.file),
        "offset": crash.offset,
        "generated": crash.generated,
        "package": package
        and {
            "name": package.name,
            "version": package.version,
            "build": package.build,
            "installer": package.installer,
            "environment": str(package.prefix),
        },
        "symbol": crash.symbol,
        "bytes": crash.code.hex(),
        "instruction": crash.instruction,
        "features": ordered(crash.features),
        "missing": ordered(crash.missing),
        "level": max(filter(None, map(level_of, crash.features)), default=None),
        "next": list(crash.next_steps),
    }


def _suspicion_document(suspicion: Suspicion) -> dict[str, object]:
    return {
        "paths": [str(path) for path in suspicion.audited],
        "suspects": [
            {
                "name": suspect.name,
                "missing": ordered(suspect.missing),
                "evidence": suspect.evidence,
                "next": list(suspect.next_steps),
            }
            for suspect in suspicion.suspects
        ],
        "unreadable": list(suspicion.unreadable),
    }


def show_run(run: Run) -> None:
    if run.method != "host":
        _show_limits(run)
    for note in run.escaped:
        terminal.warning(note)
    if run.untraced and not run.suspicion:
        terminal.warning(f"a crash in a child process would not have been seen: {run.untraced}")
    got = "would have got" if run.kept_going else "got"
    for crash in run.wrong_answers:
        terminal.warning(
            f"{crash.culprit} ran LZCNT, and {got} a wrong answer from {run.cpu.name}: "
            f"`{crash.instruction}` in {place_of(crash)}"
        )
    if run.kept_going and run.crashes:
        show_all(run.crashes, run.cpu)
        return
    for crash in run.crashes:
        show_crash(crash, run.cpu)
    if run.suspicion:
        _show_suspicion(run.suspicion, run.cpu)
    elif not run.crashes:
        _show_other_ending(run)


def _show_other_ending(run: Run) -> None:
    for crash in run.handled:
        say()
        say(f"{crash.program} caught a SIGILL itself, and later failed. That may be why:", UNSURE)
        say(f"{crash.summary}.")
        show_details(crash, run.cpu)
    if run.handled:
        return
    if run.other_crashes:
        death = run.other_crashes[-1]
        say(f"{death.program} died of {death.signal}, which is not an illegal instruction.", UNSURE)
        show_steps([_READ_ITS_MESSAGE])
    elif run.ended_as_if_by_sigill:
        say(f"The status is {run.status}, but no process that it started died of SIGILL.", UNSURE)
        show_steps(["if the work is done in a container or by a server, use `isaforge run` there"])
    elif run.method != "host" and run.outcome == "inconclusive":
        say(f"Inconclusive: not all of the command was held to {run.cpu.name}.", UNSURE)
    elif run.method != "host" and run.outcome == "passed":
        say(f"No illegal instruction on {run.cpu.name}, in the code that this command ran.", GOOD)
        show_steps([f"for the code that it did not run: {_audit_command(run.cpu)}"])
    elif run.untraced and run.status:
        show_steps([f"see if the CPU could be the cause: {_audit_command(run.cpu)}"])
    elif run.method != "host" and run.status:
        say("The command failed, and no illegal instruction was seen.")
        show_steps([_READ_ITS_MESSAGE])


def _audit_command(cpu: Cpu) -> str:
    return command_line(["isaforge", "audit", *(cpu_options([cpu]) or ["--cpu", "host"])])


def _show_limits(run: Run) -> None:
    say()
    say(f"Ran as {cpu_phrase(run.cpu)}, {_METHODS[run.method]}.", QUIET)
    if run.fallback:
        say(f"It could not run natively: {run.fallback}.", QUIET)
    if run.overrides:
        say(f"The command ran without {', '.join(run.overrides)}, set for the real CPU.", QUIET)
    if run.unemulated:
        cause = "QEMU cannot emulate" if run.emulated else "this machine lacks"
        terminal.warning(f"{cause} {display(run.unemulated)}, which the command did without")
    # Without faulting, generated code that has asked the real CPU may be the cause of a crash.
    if not run.crashes or run.kept_going or run.method == "breakpoints":
        _show_unseen(run)


def _show_unseen(run: Run) -> None:
    if run.emulated and run.blind_spots:
        say(f"Emulation cannot show {'; or '.join(run.blind_spots)}.", QUIET)
    elif run.blind_spots:
        say(f"Not watched: {'; '.join(run.blind_spots)}. --emulate sees such code.", UNSURE)
    if run.left_alone:
        most = max(run.left_alone, key=lambda each: each.places)
        total = sum(each.places for each in run.left_alone)
        where = "" if total == most.places else f"{most.places:,} of them "
        say(
            f"Places that may be data, and got no trap: {total:,}, {where}in {most.file.name}.",
            QUIET,
        )


def _show_suspicion(suspicion: Suspicion, cpu: Cpu) -> None:
    where = " and ".join(map(str, suspicion.audited))
    say()
    say(f"Illegal instruction, on {described(cpu)}.", BAD)
    for message in suspicion.unreadable:
        terminal.warning(f"not audited: {message}")
    for suspect in suspicion.suspects:
        say(f"Suspect: {suspect.name} requires {display(suspect.missing)}, which this CPU lacks.")
        if suspect.evidence:
            say(f"  {suspect.evidence}")
    show_steps(step for suspect in suspicion.suspects for step in suspect.next_steps)
    if not suspicion.suspects:
        say(f"Nothing that was audited in {where} requires more than this CPU has.")
        show_steps(
            ["allow tracing (Docker: --cap-add SYS_PTRACE), or audit other paths that it loads"]
        )
