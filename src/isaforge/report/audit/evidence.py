"""The instruction behind a finding, on the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from isaforge.audit.results import Evidence
from isaforge.isa.features import display
from isaforge.isa.names import generations
from isaforge.report.terminal import QUIET, say, styled

_LONGEST_SYMBOL = 72


def show_evidence(evidence: Sequence[Evidence], *, verbose: bool) -> None:
    """For the feature that most CPUs lack, after any other evidence that is more certain."""
    by_feature: dict[str, Evidence] = {}
    for each in evidence:
        by_feature.setdefault(each.feature, each)
    shown = list(by_feature.values())
    if shown and not verbose:
        rarest = max(shown, key=lambda each: _generations_without(each.feature))
        shown = [rarest] if rarest.certainty == shown[0].certainty else [shown[0], rarest]
    for each in shown:
        _show(each, verbose)


def _show(evidence: Evidence, verbose: bool) -> None:
    def symbol(name: str) -> str:
        is_short = verbose or len(name) <= _LONGEST_SYMBOL
        return name if is_short else name[: _LONGEST_SYMBOL - 3] + "..."

    heading = styled(f"{display([evidence.feature])}, {evidence.certainty}", "bold")
    rule = styled(f" [{evidence.rule}]" if verbose and evidence.rule else "", QUIET)
    say("  ", heading, f": {evidence.reason}.", rule)
    say(f"    {evidence.file}")
    if evidence.instruction:
        place = f" in {symbol(evidence.function)}" if evidence.function else ""
        place = place or ("" if evidence.address is None else f" at {evidence.address:#x}")
        say("    ", styled(evidence.instruction, "cyan"), place)
    if len(evidence.call_path) > 1:
        say(styled("    reached by ", QUIET), " > ".join(map(symbol, evidence.call_path)))


def _generations_without(feature: str) -> int:
    return sum(feature not in cpu.features for cpu in generations())
