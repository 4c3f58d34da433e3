"""What the plugin says in the middle of conda's own output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from isaforge.audit.wording import cpu_phrase, evidence_sentence, leading
from isaforge.conda.channels.records import Record
from isaforge.fit.search.results import Amendment, Cause, Outlook, Unfit
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display


def machines(cpus: Sequence[Cpu]) -> str:
    return " and ".join(map(cpu_phrase, cpus))


def steered(change: Amendment, cpus: Sequence[Cpu]) -> str:
    verb = "adding" if change.kind == "add" else "keeping to"
    return f"for {machines(cpus)}, {verb} {change.spec}: {change.reason}"


def will_not_run(cause: Cause, cpus: Sequence[Cpu]) -> str:
    outlook = cause.outlook
    why = f"it requires {display(leading(outlook.missing))}" if outlook.missing else outlook.doubt
    return f"{cause.package} will not run on {machines(cpus)}: {why}."


def doubts(outlooks: Mapping[Record, Outlook]) -> Iterator[str]:
    for build, outlook in outlooks.items():
        if outlook.runs in ("unsure", "unaudited"):
            yield f"warning: unsure whether {build} runs: {outlook.doubt}"


def refusal(unfit: Sequence[Unfit], cpus: Sequence[Cpu], origin: str) -> str:
    lines = [line for each in unfit for line in _account(each, cpus)]
    names = ",".join(each.cause.package.name for each in unfit)
    return _ended(lines, origin, f"ISAFORGE_ALLOW={names}")


def gated_out(causes: Iterable[Cause], cpus: Sequence[Cpu], origin: str) -> str:
    lines = [will_not_run(cause, cpus) for cause in causes]
    lines.append("  No build for that CPU satisfies the request.")
    return _ended(lines, origin, "ISAFORGE_PLUGIN=off")


def _account(unfit: Unfit, cpus: Sequence[Cpu]) -> Iterator[str]:
    yield will_not_run(unfit.cause, cpus)
    if evidence := unfit.cause.outlook.evidence:
        yield f"  {evidence_sentence(evidence)}"
    if unfit.chains and len(unfit.chains[0]) > 1:
        yield f"  It comes in through {' -> '.join(unfit.chains[0])}."
    if unfit.runs:
        newest = f"{unfit.runs.name} {unfit.runs.version}"
        yield f"  The newest that runs is {newest}, which the request or a pin rules out."
    else:
        yield "  No version that runs was found in these channels."


def _ended(lines: list[str], origin: str, way_round: str) -> str:
    last = f"The CPU was taken from {origin}. To install it anyway, set {way_round}."
    return "\n".join([*lines, last])
