"""The last lines of the report: the counts, and what to do about a whole environment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import lacking, runs_on
from isaforge.audit.review import Review
from isaforge.audit.wording import cpu_phrase, need_phrase
from isaforge.base.text import counted
from isaforge.isa.names import level_cpu
from isaforge.report import terminal
from isaforge.report.audit.order import FEW
from isaforge.report.audit.table import STYLES
from isaforge.report.terminal import BAD, QUIET, UNSURE, say, styled


def show_summary(review: Review, others: Sequence[ArtifactAudit]) -> None:
    audits, cpu = review.artifacts, review.target.cpu or review.host
    native = sum(bool(audit.binaries) for audit in audits)
    places = {audit.environment for audit in audits}
    place = f" in {audits[0].environment}" if len(places) == 1 and None not in places else ""
    say(f"{counted(len(audits), 'artifact')}{place}, {native} with native code.")
    if place and not audits[0].only_for:
        requires = frozenset().union(*(lacking(audit, level_cpu(1)) for audit in audits))
        say(f"Together they require {need_phrase(requires) or 'nothing beyond x86-64-v1'}.")
    if others:
        say(styled(f"Not shown: {counted(len(others), 'wheel')} for other platforms.", QUIET))
    if smoke_tests := Counter(test.outcome for audit in audits for test in audit.smoke_tests):
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in smoke_tests.most_common())
        say(f"{counted(smoke_tests.total(), 'smoke test')}: {outcomes}.")
    if cpu:
        name = cpu_phrase(cpu) if review.target.cpu else f"this CPU, {cpu_phrase(cpu)}"
        answers: Counter[str] = Counter(
            runs_on(audit, cpu) for audit in audits if audit not in others
        )
        words = {"yes": "will run", "no": "will not", "unsure": "unsure"}
        counts = [
            styled(f"{answers[key]} {word}", STYLES[key])
            for key, word in words.items()
            if answers[key]
        ]
        say(f"On {name}: ", Text(", ").join(counts), ".")

    failed = {finding.path for finding in review.findings if not finding.warning}
    misfits = {each.path for each in review.findings if each.check == "tags" and each.warning}
    if misfits and len(audits) > FEW:
        say(styled(f"{len(misfits)} cannot be installed here, by their tags.", UNSURE))
    if failed:
        say(styled(f"{len(failed)} failed the audit.", BAD))
    if failed and place and not review.target.cpu:
        terminal.next_step("see whether another machine is affected, with --cpu CPU")
    if review.unreadable:
        say(styled(f"{counted(len(review.unreadable), 'input')} could not be read.", BAD))
