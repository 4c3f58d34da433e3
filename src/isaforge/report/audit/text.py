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
from isaforge.audit.checks.runs import lacking, runs_on
from isaforge.audit.findings import Finding
from isaforge.audit.results import BinaryAudit, Evidence
from isaforge.audit.review import Review, Target
from isaforge.audit.wording import cpu_phrase, need_phrase, promise_phrase
from isaforge.base.text import counted
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_name, ordered
from isaforge.isa.names import generations, level_cpu
from isaforge.report import terminal
from isaforge.report.audit.table import STYLES, show_generations
from isaforge.report.terminal import BAD, GOOD, QUIET, UNSURE, say, styled

_FEW = 4
"""Up to so many artifacts are each shown in full. Of more, only those with something to say."""
_WARNINGS_SHOWN = 3
_LONGEST_SYMBOL = 72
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
    findings: dict[str, list[Finding]] = {}
    for finding in sorted(review.findings, key=lambda finding: finding.warning):
        findings.setdefault(finding.path, []).append(finding)
    in_full = verbose or len(review.artifacts) <= _FEW
    view = _View(review.target, review.host, in_full, verbose)
    names = _distinct_names(review.artifacts)

    said: set[str] = set()
    for name, audit in zip(names, review.artifacts, strict=True):
        own = findings.get(audit.path, [])
        if in_full or any(each.check != "tags" or not each.warning for each in own):
            view.show(audit, name, own, said)
            say()

    show_generations(list(zip(names, review.artifacts, strict=True)), in_full=in_full)
    if len(review.artifacts) > 1 or review.unreadable:
        say()
        _show_summary(review)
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
            self._show_evidence(evidence)
        if not failures:
            say(self._verdict(audit, name))
            if self.in_full:
                self._show_evidence(audit.evidence)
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
            say(styled("  warning: ", UNSURE), warning.message)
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
        if not audit.files and not audit.name:
            return styled(f"{name} is empty.", UNSURE)
        if not audit.binaries:
            code = "native code that runs as it stands" if audit.gaps else "native code"
            return styled(f"{name} has no {code}.", GOOD)
        if cpu := self.target.cpu:
            return styled(f"{name} runs on {cpu_phrase(cpu)}.", GOOD)
        if not audit.requires:
            return styled(f"{name} runs on every x86-64 CPU.", GOOD)
        return styled(f"{name} keeps its claim: it requires {need_phrase(audit.requires)}.", GOOD)

    def _facts(self, audit: ArtifactAudit) -> dict[str, str | Text]:
        facts: dict[str, str | Text] = {"path": audit.path if audit.name else ""}
        if audit.binaries and audit.level:
            source = _CLAIM_SOURCES.get(audit.claim.source)
            broken = ", which it breaks" if audit.beyond_claim else ""
            facts |= {
                "level": level_name(audit.level),
                "requires": " ".join(ordered(audit.requires)) or "nothing beyond SSE2",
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
            "binaries": _binaries(audit) or ("none" if not audit.name else ""),
            "not analysed": f"static libraries: {self._some(static)}" if static else "",
        }

    def _some(self, names: Sequence[str]) -> str:
        if self.verbose or len(names) <= 2:
            return ", ".join(names)
        return f"{names[0]} and {len(names) - 1} more"

    def _show_evidence(self, evidence: Sequence[Evidence]) -> None:
        """For the feature that most CPUs lack, after any other evidence that is more certain."""
        by_feature: dict[str, Evidence] = {}
        for each in evidence:
            by_feature.setdefault(each.feature, each)
        shown = list(by_feature.values())
        if shown and not self.verbose:
            rarest = max(shown, key=lambda each: _generations_without(each.feature))
            shown = [rarest] if rarest.certainty == shown[0].certainty else [shown[0], rarest]
        for each in shown:
            say(
                "  ",
                styled(f"{display([each.feature])}, {each.certainty}", "bold"),
                f": {each.reason}.",
            )
            say(f"    {each.file}")
            if each.instruction:
                place = self._symbol(each.function) if each.function else f"{each.address or 0:#x}"
                word = " in " if each.function else " at "
                say("    ", styled(each.instruction, "cyan"), styled(word, QUIET), place)
            if len(each.call_path) > 1:
                path = " > ".join(map(self._symbol, each.call_path))
                say(styled("    reached by ", QUIET), path)

    def _symbol(self, name: str) -> str:
        if self.verbose or len(name) <= _LONGEST_SYMBOL:
            return name
        return name[: _LONGEST_SYMBOL - 3] + "..."


def _generations_without(feature: str) -> int:
    return sum(feature not in cpu.features for cpu in generations())


def _show_binary(binary: BinaryAudit) -> None:
    notes = [" ".join(ordered(binary.requires))] if binary.requires else []
    notes += ["a side module" if binary.side else "loaded by choice"] if binary.optional else []
    notes += [" ".join(map(str, binary.cuda.targets))] if binary.cuda else []
    level = f"v{binary.level}" if binary.level else binary.architecture
    say(f"    {level}  {binary.path}", styled(f"  ({'; '.join(notes)})" if notes else "", QUIET))


def _binaries(audit: ArtifactAudit) -> str:
    formats = Counter(binary.format for binary in audit.binaries)
    optional = sum(binary.optional for binary in audit.binaries)
    counts = ", ".join(f"{count} {name}" for name, count in formats.items())
    return counts + (f", of which {optional} loaded by choice" if optional else "")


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


def _show_summary(review: Review) -> None:
    audits, cpu = review.artifacts, review.target.cpu or review.host
    native = sum(bool(audit.binaries) for audit in audits)
    places = {audit.environment for audit in audits}
    place = f" in {audits[0].environment}" if len(places) == 1 and None not in places else ""
    say(f"{counted(len(audits), 'artifact')}{place}, {native} with native code.")
    if place:
        requires = frozenset().union(*(lacking(audit, level_cpu(1)) for audit in audits))
        say(f"Together they require {need_phrase(requires) or 'nothing beyond x86-64-v1'}.")
    if cpu:
        name = cpu_phrase(cpu) if review.target.cpu else f"this CPU, {cpu_phrase(cpu)}"
        answers: Counter[str] = Counter(runs_on(audit, cpu) for audit in audits)
        words = {"yes": "will run", "no": "will not", "unsure": "unsure"}
        counts = [
            styled(f"{answers[key]} {word}", STYLES[key])
            for key, word in words.items()
            if answers[key]
        ]
        say(f"On {name}: ", Text(", ").join(counts), ".")

    failed = {finding.path for finding in review.findings if not finding.warning}
    misfits = {each.path for each in review.findings if each.check == "tags" and each.warning}
    if misfits and len(audits) > _FEW:
        say(styled(f"{len(misfits)} cannot be installed here, by their tags.", UNSURE))
    if failed:
        say(styled(f"{len(failed)} failed the audit.", BAD))
    if failed and place and not review.target.cpu:
        terminal.next_step("see whether another machine is affected, with --cpu CPU")
    if review.unreadable:
        say(styled(f"{counted(len(review.unreadable), 'input')} could not be read.", BAD))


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
