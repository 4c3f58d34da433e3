"""From the audit's verdict on each CPU to one outlook for all of them."""

from __future__ import annotations

from isaforge.audit.verdicts import PackageVerdict
from isaforge.fit.search.results import Outlook


def outlook_of(package: PackageVerdict) -> Outlook:
    if failing := [verdict for verdict in package.verdicts if verdict.runs == "no"]:
        missing = frozenset().union(*(verdict.lacks for verdict in failing))
        doubt = None if missing else failing[0].reason.removeprefix("it ")
        return Outlook("no", missing, next(iter(failing[0].evidence), None), doubt)
    if package.error:
        return Outlook("unaudited", doubt=package.error.message)
    doubts = [verdict.reason for verdict in package.verdicts if verdict.runs == "unsure"]
    return Outlook("unsure", doubt=doubts[0]) if doubts else Outlook()
