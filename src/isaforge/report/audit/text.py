"""`isaforge audit` on the terminal: verdicts and evidence, the table, and what to do next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from rich.text import Text

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.gpu import (
    capability_name,
    cuda_of,
    needs_compiling,
    runs_on_gpu,
    target_names,
)
from isaforge.audit.checks.runs import doubts_on, lacking, runs_on
from isaforge.audit.findings import Finding
from isaforge.audit.results import BinaryAudit
from isaforge.audit.review import Review, Target
from isaforge.audit.wording import cpu_phrase, hazard_phrase, need_phrase, promise_phrase
from isaforge.base.text import counted
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_name, ordered
from isaforge.report import terminal
from isaforge.report.audit.evidence import show_evidence
from isaforge.report.audit.order import FEW, sections
from isaforge.report.audit.summary import show_summary
from isaforge.report.audit.table import STYLES, show_generations
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

_WARNINGS_SHOWN = 3
_CLAIM_SOURCES = {
    "default": "by default",
    "floor": "conda-forge's floor",
    "label": "by its label",
    "gate": "by its gate",
    "bundle": "the lowest build in its bundle",
}


def show_review(review: Review, *, verbose: bool = False) -> None:
    if not review.artifacts:
        return
    shown, others = sections(review, every=verbose)
    in_full = verbose or len(shown) <= FEW
    view = _View(review.target, review.host, in_full, verbose)
    audits = [section.audit for section in shown]
    names = _distinct_names(audits)

    # A step that mends a whole environment comes last, where a long report's reader sees it.
    wholes = (
        each for each in shown if each.audit.environment or each.audit.path in review.locked_by
    )
    steps = (f.remedy for each in wholes for f in each.findings if f.check in ("cpu", "doubt"))
    last = list(dict.fromkeys(filter(None, steps)))
    said = set(last)
    for name, section in zip(names, shown, strict=True):
        if in_full or any(each.check != "tags" or not each.warning for each in section.findings):
            view.show(section.audit, name, section.findings, said)
            say()

    has_summary = len(review.artifacts) > 1 or bool(review.unreadable)
    if not any(audit.only_for for audit in audits):
        show_generations(list(zip(names, audits, strict=True)), in_full=in_full)
        if has_summary:
            say()
    if has_summary:
        show_summary(review, others)
    for step in last:
        terminal.next_step(step)
    cpu = review.target.cpu or review.host
    if cpu and cpu.may_hide_features and any(each.check == "cpu" for each in review.findings):
        say(styled("That CPU is a virtual one, and may be hiding features.", UNSURE))
        terminal.next_step("`isaforge cpu` on that machine says how to pass them through")


@dataclass(frozen=True)
class _View:
    target: Target
    host: Cpu | None
    in_full: bool
    verbose: bool

    def show(
        self, audit: ArtifactAudit, name: str, findings: Sequence[Finding], said: set[str]
    ) -> None:
        """One artifact. `said` holds the next steps that were given already."""
        failures = [finding for finding in findings if not finding.warning]
        for evidence, alike in groupby(failures, lambda failure: failure.evidence):
            for failure in alike:
                say(styled(failure.message, BAD))
            show_evidence(evidence, verbose=self.verbose)
        if not failures:
            say(self._verdict(audit, name))
            if self.in_full:
                show_evidence(audit.evidence, verbose=self.verbose)
        if self.in_full:
            terminal.fields(self._facts(audit))
        elif name not in (audit.title, audit.path):
            say(styled(f"  {audit.path}", QUIET))
        if self.verbose:
            for binary in audit.binaries:
                _show_binary(binary)
        self._show_advice(findings, said)

    def _show_advice(self, findings: Sequence[Finding], said: set[str]) -> None:
        # The host's verdict is among the facts, where those are shown.
        warnings = [f for f in findings if f.warning and not (f.check == "cpu" and self.in_full)]
        shown = warnings if self.verbose else warnings[:_WARNINGS_SHOWN]
        for warning in shown:
            label = ("  note: ", QUIET) if warning.check == "unused" else ("  warning: ", UNSURE)
            say(styled(*label), warning.message)
        if hidden := len(warnings) - len(shown):
            say(styled(f"  and {counted(hidden, 'more warning')}, which --verbose shows", QUIET))
        for finding in findings:
            if finding.remedy and finding.remedy not in said:
                terminal.next_step(finding.remedy)
                said.add(finding.remedy)

    def _verdict(self, audit: ArtifactAudit, name: str) -> Text:
        if audit.level is None:
            return styled(f"{name} is not for x86-64.", UNSURE)
        if audit.unanalysed:
            return styled(f"{name} shows no fault, but was only analysed in part.", UNSURE)
        cpu = self.target.cpu
        if doubts_on(audit, cpu) if cpu else audit.open_doubts:
            return styled(f"{name} shows no fault, but leaves a doubt.", UNSURE)
        if not audit.files and not audit.name:
            return styled(f"{name} is empty.", UNSURE)
        if not audit.binaries:
            code = "native code that runs as it stands" if audit.gaps else "native code"
            return styled(f"{name} has no {code}.", GOOD)
        if cpu:
            return styled(f"{name} runs on {cpu_phrase(cpu)}.", GOOD)
        if not audit.requires and not audit.hazards:
            return styled(f"{name} runs on every x86-64 CPU.", GOOD)
        needs = need_phrase(audit.requires) or "nothing beyond SSE2"
        return styled(f"{name} keeps its claim: it requires {needs}.", GOOD)

    def _facts(self, audit: ArtifactAudit) -> dict[str, str | Text]:
        facts: dict[str, str | Text] = {"path": audit.path if audit.name else ""}
        if audit.binaries and audit.level and not audit.only_for:
            source = _CLAIM_SOURCES.get(audit.claim.source)
            broken = ", which it breaks" if audit.beyond_claim else ""
            facts |= {
                "level": level_name(audit.level),
                "requires": " ".join(ordered(audit.requires)) or "nothing beyond SSE2",
                "crashes on": "; ".join(dict.fromkeys(map(hazard_phrase, audit.hazards))),
                "dispatched": " ".join(ordered(audit.dispatched)),
                "bundled": ", ".join(f"v{build.level}" for build in audit.builds),
                "claim": f"{promise_phrase(audit.claim)} ({source}){broken}",
                "this CPU": _on_host(audit, self.host) if self.host else "",
            }
        code = cuda_of(audit).values()
        static = [gap.file for gap in audit.gaps if gap.kind == "static"]
        return facts | {
            "CUDA SASS": target_names(code, "sass"),
            "CUDA PTX": target_names(code, "ptx"),
            "that GPU": _on_gpu(audit, self.target.gpu) if self.target.gpu else "",
            "tried": "; ".join(f"{each.target}: {each.outcome}" for each in audit.smoke_tests),
            "binaries": _binaries(audit) or ("none" if not audit.name else ""),
            "not analysed": f"static libraries: {self._some(static)}" if static else "",
        }

    def _some(self, names: Sequence[str]) -> str:
        if self.verbose or len(names) <= 2:
            return ", ".join(names)
        return f"{names[0]} and {len(names) - 1} more"


def _show_binary(binary: BinaryAudit) -> None:
    notes = [" ".join(ordered(binary.requires))] if binary.requires else []
    notes += [binary.why_unused or "loaded by choice"] if binary.optional or binary.uncalled else []
    notes += [" ".join(map(str, binary.cuda.targets))] if binary.cuda else []
    level = f"v{binary.level}" if binary.level else binary.architecture
    say(f"    {level}  {binary.path}", styled(f"  ({'; '.join(notes)})" if notes else "", QUIET))
    for note in binary.notes:
        say(styled(f"        {note}", QUIET))


def _binaries(audit: ArtifactAudit) -> str:
    formats = Counter(binary.format for binary in audit.binaries)
    optional = sum(binary.optional for binary in audit.binaries)
    counts = ", ".join(f"{count} {name}" for name, count in formats.items())
    return counts + (f", of which {optional} not always loaded" if optional else "")


def _on_host(audit: ArtifactAudit, host: Cpu) -> Text:
    answer = runs_on(audit, host)
    phrases = {
        "yes": "runs it",
        "no": f"will not run it: it lacks {display(lacking(audit, host))}",
        "unsure": "has all that was found",
    }
    return styled(phrases[answer], STYLES[answer]) + styled(f" ({host.name})", QUIET)


def _on_gpu(audit: ArtifactAudit, capability: int) -> Text:
    code, card = cuda_of(audit).values(), capability_name(capability)
    fitting = sum(runs_on_gpu(cuda, capability) for cuda in code)
    if not code:
        return styled("no CUDA fat binaries to check")
    if not fitting:
        return styled(f"{card} will not run it", BAD)
    if fitting < len(code):
        return styled(f"{card} runs {fitting} of its {len(code)} CUDA binaries", BAD)
    slowly = any(needs_compiling(cuda, capability) for cuda in code)
    return styled(
        f"{card} runs it" + (", once the driver has compiled PTX" if slowly else ""), GOOD
    )


def _distinct_names(audits: Sequence[ArtifactAudit]) -> list[str]:
    """For each, the shortest of its names that no other shares."""
    choices = [
        [
            audit.title,
            f"{audit.title} {audit.build}" if audit.kind == "conda" else audit.title,
            Path(audit.path).name,
        ]
        for audit in audits
    ]
    uses = Counter(name for names in choices for name in set(names))
    return [
        next((name for name in names if uses[name] == 1), audit.path)
        for names, audit in zip(choices, audits, strict=True)
    ]
