"""What the analysis could not settle."""

from __future__ import annotations

from collections.abc import Iterator

from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.rules.case import Case
from isaforge.audit.analysis.rules.paths import unexplained
from isaforge.audit.results import Doubt
from isaforge.binary.decoding.forms import UNDECODED, UNLISTED
from isaforge.isa.features import CONDA_FLOOR

_MOST_SUSPECTS = 200


def doubts_in(case: Case) -> tuple[Doubt, ...]:
    """The searches that gave up while they still had a lead."""
    open_features = case.program.features - case.required - CONDA_FLOOR
    given_up = frozenset(
        each for each in case.direct.given_up & open_features if unexplained(case, each)
    )
    doubts = [
        Doubt("the search for calls that lead to it with no CPU check gave up", given_up),
        Doubt(
            "too much code runs while loading to tell whether a CPU check covers it",
            case.exposure.unread_on_loading & open_features,
            on_loading=True,
        ),
    ]
    return tuple(doubt for doubt in doubts if doubt.features)


def undecoded(exposure: Exposure) -> Iterator[str]:
    """Unguarded functions that run into an instruction which iced-x86 does not know."""
    program = exposure.program
    suspects = [each for each in program.having(UNDECODED) if not program.traits[each] & UNLISTED]
    addresses = [
        step.address
        for function in (exposure.in_use.among(suspects)[:_MOST_SUSPECTS] if suspects else ())
        for step in program.flow(function).unknown_instructions()
        if step.address not in exposure.guards.governed(function)
    ]
    if addresses:
        others = f" and {len(addresses) - 1} other places" if len(addresses) > 1 else ""
        yield f"an instruction that cannot be decoded, at {addresses[0]:#x}{others}"
