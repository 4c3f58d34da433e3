"""`isaforge run`. The report goes to standard error, since standard output is the command's."""

from __future__ import annotations

from collections.abc import Iterable

from isaforge.audit.wording import cpu_phrase
from isaforge.diagnose.results import Crash, Run, Suspicion
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_name, level_of, ordered
from isaforge.report import terminal
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, styled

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
    for crash in run.wrong_answers:
        terminal.warning(
            f"{crash.culprit} ran LZCNT, to which {run.cpu.name} gives a wrong answer, as it got "
            f"here: `{crash.instruction}` in {_one_line(_place(crash))}"
        )
    if run.kept_going and run.crashes:
        _show_all(run)
        return
    for crash in run.crashes:
        show_crash(crash, run.cpu)
    if run.suspicion:
        _show_suspicion(run.suspicion, run.cpu)
    elif not run.crashes:
        _show_other_ending(run)


def show_crash(crash: Crash, cpu: Cpu) -> None:
    _say()
    _say(f"Illegal instruction: {crash.summary}.", UNSURE if crash.kind == "not-emulated" else BAD)
    _show_details(crash, cpu)


def _show_all(run: Run) -> None:
    """What a run that kept going met, by package."""
    by_culprit: dict[str, list[Crash]] = {}
    for crash in run.crashes:
        if crash.kind == "missing-feature":
            by_culprit.setdefault(crash.culprit, []).append(crash)
        else:
            show_crash(crash, run.cpu)
    for culprit, crashes in by_culprit.items():
        missing = display(feature for crash in crashes for feature in crash.missing)
        _say()
        _say(f"{culprit} would have crashed: it uses {missing}, which this CPU lacks.", BAD)
        for crash in crashes:
            _say(f"  {display(crash.missing):12} `{crash.instruction}` in {_place(crash)}")
    _show_steps(step for crashes in by_culprit.values() for step in crashes[0].next_steps)


def _place(crash: Crash) -> str:
    file = crash.file.name if crash.file else "generated code"
    return f"{crash.symbol} ({file})" if crash.symbol else file


def _show_details(crash: Crash, cpu: Cpu) -> None:
    package = crash.package
    details = {
        "process": crash.program,
        "package": package and f"{crash.culprit}, installed by {package.installer}",
        "library": "none: generated code" if crash.generated else crash.file and str(crash.file),
        "symbol": crash.symbol or (crash.file and f"none; at offset {crash.offset:#x} of the file"),
        "instruction": crash.instruction
        or (crash.code and f"no valid one begins {crash.code.hex(' ')}"),
        "needs": ", ".join(map(_with_level, ordered(crash.features))),
        "this CPU": crash.features and _described(cpu),
    }
    for label, text in details.items():
        if text:
            terminal.say(styled(f"  {label:13}", QUIET), _one_line(str(text)), stderr=True)
    _show_steps(crash.next_steps)


def _show_other_ending(run: Run) -> None:
    for crash in run.handled:
        _say()
        _say(f"{crash.program} caught a SIGILL itself, and later failed. That may be why:", UNSURE)
        _say(f"{crash.summary}.")
        _show_details(crash, run.cpu)
    if run.handled:
        return
    if run.other_crashes:
        death = run.other_crashes[-1]
        _say(
            f"{death.program} died of {death.signal}, which is not an illegal instruction.", UNSURE
        )
        _show_steps([_READ_ITS_MESSAGE])
    elif run.ended_as_if_by_sigill:
        _say(f"The status is {run.status}, but no process that it started died of SIGILL.", UNSURE)
        _show_steps(["if the work is done in a container or by a server, use `isaforge run` there"])
    elif run.method != "host" and run.outcome == "inconclusive":
        _say(f"Inconclusive: not all of the command was held to {run.cpu.name}.", UNSURE)
    elif run.method != "host" and run.outcome == "passed":
        _say(f"No illegal instruction on {run.cpu.name}, in the code that this command ran.", GOOD)
        _show_steps([f"for the code that it did not run: isaforge audit --cpu {run.cpu.archspec}"])
    elif run.untraced and run.status:
        _show_steps([f"see if the CPU could be the cause: isaforge audit --cpu {run.cpu.archspec}"])
    elif run.method != "host" and run.status:
        _say("The command failed, and no illegal instruction was seen.")
        _show_steps([_READ_ITS_MESSAGE])


def _show_limits(run: Run) -> None:
    _say()
    _say(f"Ran as {cpu_phrase(run.cpu)}, {_METHODS[run.method]}.", QUIET)
    if run.fallback:
        _say(f"It could not run natively: {run.fallback}.", QUIET)
    if run.overrides:
        _say(f"The command ran without {', '.join(run.overrides)}, set for the real CPU.", QUIET)
    if run.unemulated:
        cause = "QEMU cannot emulate" if run.emulated else "this machine lacks"
        terminal.warning(f"{cause} {display(run.unemulated)}, which the command did without")
    if run.crashes and not run.kept_going:
        return
    if run.emulated and run.blind_spots:
        _say(f"Emulation cannot show {'; or '.join(run.blind_spots)}.", QUIET)
    elif run.blind_spots:
        _say(f"Not watched: {'; '.join(run.blind_spots)}. --emulate sees such code.", UNSURE)
    if run.left_alone:
        most = max(run.left_alone, key=lambda each: each.places)
        total = sum(each.places for each in run.left_alone)
        where = "" if total == most.places else f"{most.places:,} of them "
        _say(
            f"Places that may be data, and got no trap: {total:,}, {where}in {most.file.name}.",
            QUIET,
        )


def _show_suspicion(suspicion: Suspicion, cpu: Cpu) -> None:
    where = " and ".join(map(str, suspicion.audited))
    _say()
    _say(f"Illegal instruction, on {_described(cpu)}.", BAD)
    for message in suspicion.unreadable:
        terminal.warning(f"not audited: {message}")
    for suspect in suspicion.suspects:
        _say(f"Suspect: {suspect.name} requires {display(suspect.missing)}, which this CPU lacks.")
        if suspect.evidence:
            _say(f"  {suspect.evidence}")
    _show_steps(step for suspect in suspicion.suspects for step in suspect.next_steps)
    if not suspicion.suspects:
        _say(f"Nothing that was audited in {where} requires more than this CPU has.")
        _show_steps(
            ["allow tracing (Docker: --cap-add SYS_PTRACE), or audit other paths that it loads"]
        )


def _show_steps(steps: Iterable[str]) -> None:
    for step in dict.fromkeys(steps):
        terminal.next_step(step, stderr=True)


def _with_level(feature: str) -> str:
    level = level_of(feature)
    return f"{display([feature])} ({level_name(level) if level else 'of no level'})"


def _described(cpu: Cpu) -> str:
    has = display(filter(level_of, cpu.features)) or "nothing beyond SSE2"
    return f"{cpu_phrase(cpu)}, which has {has}"


def _say(text: str = "", style: str = "") -> None:
    terminal.say(styled(_one_line(text), style), stderr=True)


def _one_line(text: str) -> str:
    """A file's name may hold a line feed."""
    return text.replace("\n", "\\n")
