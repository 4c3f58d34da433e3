"""An illegal instruction, in words. All goes to standard error."""

from __future__ import annotations

from collections.abc import Iterable

from isaforge.audit.wording import cpu_phrase
from isaforge.diagnose.results import Crash
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_name, level_of, ordered
from isaforge.report import terminal
from isaforge.report.terminal import BAD, QUIET, UNSURE, styled


def show_crash(crash: Crash, cpu: Cpu) -> None:
    say()
    say(f"Illegal instruction: {crash.summary}.", UNSURE if crash.kind == "not-emulated" else BAD)
    show_details(crash, cpu)


def show_all(crashes: Iterable[Crash], cpu: Cpu) -> None:
    """What a run that kept going met, by package."""
    by_culprit: dict[str, list[Crash]] = {}
    for crash in crashes:
        if crash.kind == "missing-feature":
            by_culprit.setdefault(crash.culprit, []).append(crash)
        else:
            show_crash(crash, cpu)
    for culprit, its in by_culprit.items():
        missing = display(feature for crash in its for feature in crash.missing)
        say()
        say(f"{culprit} would have crashed: it uses {missing}, which this CPU lacks.", BAD)
        for crash in its:
            say(f"  {display(crash.missing):12} `{crash.instruction}` in {place_of(crash)}")
    show_steps(step for its in by_culprit.values() for step in its[0].next_steps)


def place_of(crash: Crash) -> str:
    file = crash.file.name if crash.file else "generated code"
    return _one_line(f"{crash.symbol} ({file})" if crash.symbol else file)


def show_details(crash: Crash, cpu: Cpu) -> None:
    package = crash.package
    details = {
        "process": crash.program,
        "package": package and f"{crash.culprit}, installed by {package.installer}",
        "library": "none: generated code" if crash.generated else crash.file and str(crash.file),
        "symbol": crash.symbol or (crash.file and f"none; at offset {crash.offset:#x} of the file"),
        "instruction": crash.instruction
        or (crash.code and f"no valid one begins {crash.code.hex(' ')}"),
        "needs": ", ".join(map(_with_level, ordered(crash.features))),
        "this CPU": crash.features and described(cpu),
    }
    for label, text in details.items():
        if text:
            terminal.say(styled(f"  {label:13}", QUIET), _one_line(str(text)), stderr=True)
    show_steps(crash.next_steps)


def show_steps(steps: Iterable[str]) -> None:
    for step in dict.fromkeys(steps):
        terminal.next_step(step, stderr=True)


def _with_level(feature: str) -> str:
    level = level_of(feature)
    return f"{display([feature])} ({level_name(level) if level else 'of no level'})"


def described(cpu: Cpu) -> str:
    has = display(filter(level_of, cpu.features)) or "nothing beyond SSE2"
    return f"{cpu_phrase(cpu)}, which has {has}"


def say(text: str = "", style: str = "") -> None:
    terminal.say(styled(_one_line(text), style), stderr=True)


def _one_line(text: str) -> str:
    """A file's name may hold a line feed."""
    return text.replace("\n", "\\n")
