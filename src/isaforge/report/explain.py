"""`isaforge explain`"""

from __future__ import annotations

from isaforge.diagnose.explaining import Diagnosis, Explanation
from isaforge.isa.features import level_name, ordered
from isaforge.report import terminal
from isaforge.report.run import cpu_summary
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

_HEADINGS = {
    "fatal": ("", BAD),
    "possible": ("Possible cause: ", UNSURE),
    "harmless": ("Harmless: ", GOOD),
    "unrelated": ("", UNSURE),
}


def explanation_document(explanation: Explanation) -> dict[str, object]:
    return {
        "lines": explanation.lines,
        "cpu": explanation.cpu and cpu_summary(explanation.cpu),
        "machine": explanation.machine,
        "diagnoses": [
            {
                "kind": diagnosis.kind,
                "severity": diagnosis.severity,
                "title": diagnosis.title,
                "evidence": [{"line": line, "text": text} for line, text in diagnosis.evidence],
                "cause": " ".join(diagnosis.cause),
                "features": ordered(diagnosis.features),
                "details": dict(diagnosis.details),
                "next": list(diagnosis.next_steps),
            }
            for diagnosis in explanation.diagnoses
        ],
    }


def show_explanation(explanation: Explanation, name: str) -> None:
    for index, diagnosis in enumerate(explanation.diagnoses):
        if index:
            say()
        _show(diagnosis)
    if not explanation.diagnoses:
        say(f"Nothing that isaforge knows is in {name}.")
        if cpu := explanation.cpu:
            say(f"  It holds the flags of an {level_name(cpu.level)} CPU, and no error message.")
        if explanation.machine == "arm":
            say("  It is from an Arm machine, and isaforge covers only x86-64.")
        elif explanation.machine in (None, "x86"):
            terminal.next_step("if a command crashes, run it again as: isaforge run -- COMMAND")


def _show(diagnosis: Diagnosis) -> None:
    lead, style = _HEADINGS[diagnosis.severity]
    say(styled(f"{lead}{diagnosis.title}.", style))
    for line, text in diagnosis.evidence:
        say(styled(f"  line {line}: {text}", QUIET))
    for sentence in diagnosis.cause:
        say(f"  {sentence}")
    for step in diagnosis.next_steps:
        terminal.next_step(step)
