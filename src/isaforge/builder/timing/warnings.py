"""Warnings of levels that are not worth publishing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from isaforge.builder.results import Built, Timing
from isaforge.isa.host import host_cpu
from isaforge.spec.matrix import KIND_NAMES
from isaforge.spec.model import Spec


def speed_warnings(spec: Spec, builds: Sequence[Built], timings: Sequence[Timing]) -> Iterator[str]:
    """Installers choose the highest level that a CPU can run, whether or not it is faster."""
    if not spec.benchmark.commands:
        return
    for level in sorted({built.job.level for built in builds}):
        own = [each for each in timings if each.job.level == level and each.against_lower]
        others = ", ".join(f"v{each}" for each in spec.levels if each != level)
        remedy = f"to leave it out, write `levels: [{others}]` in {spec.file}"
        slower = [line for line in map(_slowdown, own) if line]
        if level > host_cpu().level:
            yield f"v{level} was not timed, since this machine cannot run it"
        elif slower:
            heading = f"v{level} is slower, yet every CPU that can run it will get it:"
            yield "\n  ".join([heading, *slower, remedy])
        elif own and all(each.speed.verdict == "same" for each in own):
            yield f"v{level} gains nothing over v{own[0].baseline} beyond the noise; {remedy}"


def _slowdown(timing: Timing) -> str | None:
    for level, speed in timing.against_lower.items():
        if speed.verdict == "slower":
            spread = f"{1 / speed.high:.2f} to {1 / speed.low:.2f}"
            return (
                f"`{timing.command}` takes {1 / speed.ratio:.2f} times as long as at v{level}"
                f" ({spread}) with the {KIND_NAMES[timing.job.kind]}"
            )
    return None
