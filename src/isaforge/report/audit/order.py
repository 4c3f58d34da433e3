"""Which artifacts a report shows, and in what order."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import runs_on
from isaforge.audit.checks.tags import is_for_another_platform
from isaforge.audit.findings import Finding
from isaforge.audit.review import Review

FEW = 4
"""Up to so many artifacts are each shown in full. Of more, only those with something to say."""


@dataclass(frozen=True)
class Section:
    """An artifact with its findings, failures first."""

    audit: ArtifactAudit
    findings: list[Finding]

    @property
    def fails(self) -> bool:
        return any(not finding.warning for finding in self.findings)


def sections(review: Review, *, every: bool = False) -> tuple[list[Section], list[ArtifactAudit]]:
    """What to show, the worst first; and the wheels for other platforms that are left out.

    Such a wheel is left out only if it passes, and a wheel of its project for here is shown.
    """
    findings = defaultdict(list)
    for finding in sorted(review.findings, key=lambda each: (each.warning, each.check == "unused")):
        findings[finding.path].append(finding)
    found = [Section(audit, findings[audit.path]) for audit in review.artifacts]
    cpu = review.target.cpu or review.host

    def is_foreign(section: Section) -> bool:
        name = WheelName.of(section.audit.path)
        return bool(name and is_for_another_platform(name, review.target))

    def rank(section: Section) -> tuple[bool, int, bool]:
        runs = runs_on(section.audit, cpu) if cpu else "yes"
        warns = any(each.check != "tags" for each in section.findings)
        return not section.fails, ("no", "unsure", "yes").index(runs), not warns

    here = {each.audit.name for each in found if not is_foreign(each)}
    shown, others = [], []
    for section in found:
        if every or section.fails or section.audit.name not in here or not is_foreign(section):
            shown.append(section)
        else:
            others.append(section.audit)
    return sorted(shown, key=rank), others
