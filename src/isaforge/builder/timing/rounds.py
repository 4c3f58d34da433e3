"""Timing the spec's benchmark at each level that this machine can run."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic, perf_counter

from isaforge.base.process import run
from isaforge.builder.context import ACTIVATE, BuildContext
from isaforge.builder.installing import install, launch_in
from isaforge.builder.log import Log
from isaforge.builder.results import Built, FailedTestsError, Timing
from isaforge.builder.timing.speed import MIN_ROUNDS, Speed
from isaforge.isa.host import host_cpu
from isaforge.spec.matrix import Job

_MAX_ROUNDS = 41
_PATIENCE = 60
"""Seconds for one command, after which no round beyond the least number is begun."""


@dataclass(frozen=True)
class _Installed:
    job: Job
    folder: Path
    env: Mapping[str, str]
    log: Log

    def seconds_for(self, command: str) -> float:
        """The log keeps the last run alone."""
        self.log.path.unlink(missing_ok=True)
        with self.log.appending() as output:
            start = perf_counter()
            status = run(
                ["bash", "-ec", command],
                cwd=self.folder,
                env=self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ).status
            seconds = perf_counter() - start
        if status:
            message = f"{self.log.failure} `{command}` ended with status {status}"
            raise FailedTestsError(f"{message}\n{self.log.excerpt(last=True)}", self.log.remedy)
        return seconds


def time_levels(context: BuildContext, builds: Sequence[Built]) -> tuple[Timing, ...]:
    timings: list[Timing] = []
    for levels in _rivals(builds) if context.spec.benchmark.commands else ():
        names = ", ".join(str(built.job) for built in levels)
        with context.progress.task(f"Timing {names} in turns"), context.step_folder() as work:
            rivals = [_installed(context, built, levels[-1].job, work) for built in levels]
            for command in context.spec.benchmark.commands:
                timings += _timings(command, rivals)
    return tuple(timings)


def _rivals(builds: Sequence[Built]) -> Iterator[list[Built]]:
    """Each kind's levels, for the first Python and GPU. The kinds have different compilers."""
    runnable = [built for built in builds if built.job.level <= host_cpu().level]
    for kind in dict.fromkeys(built.job.kind for built in runnable):
        own = [built for built in runnable if built.job.kind == kind]
        levels = [built for built in own if built.job.axes == own[0].job.axes]
        if len(levels) > 1:
            yield levels


def _installed(context: BuildContext, built: Built, highest: Job, work: Path) -> _Installed:
    remedy = "correct benchmark.commands, or pass --no-benchmark; finished builds are kept"
    log = context.log(built.job, "benchmark", remedy)
    folder = work / f"v{built.job.level}"
    folder.mkdir()
    # Every level gets the highest one's dependencies, so that only its own code differs.
    install(context, replace(built.job, level=highest.level), built.path, folder / "env", log)
    launch = launch_in(context, context.spec.benchmark.files, folder / "env", folder / "work")
    # Activated once, so that activation is not timed.
    listed = run(["bash", "-c", f"{{ {ACTIVATE} }} >&2; env -0"], env=launch.env).stdout
    pairs = (os.fsdecode(entry).partition("=") for entry in listed.split(b"\0") if entry)
    return _Installed(built.job, folder / "work", {name: value for name, _, value in pairs}, log)


def _timings(command: str, rivals: Sequence[_Installed]) -> Iterator[Timing]:
    seconds = _in_turns(command, rivals)
    for place, rival in enumerate(rivals):
        own = seconds[place]
        lower = {rivals[n].job.level: Speed.of(own, seconds[n]) for n in range(place)}
        baseline, speed = rivals[0].job.level, Speed.of(own, seconds[0])
        yield Timing(command, rival.job, statistics.median(own), baseline, speed, lower)


def _in_turns(command: str, rivals: Sequence[_Installed]) -> list[list[float]]:
    """Each rival's times. A first run, which fills caches, is not counted."""
    for rival in rivals:
        rival.seconds_for(command)
    seconds: list[list[float]] = [[] for _ in rivals]
    deadline = monotonic() + _PATIENCE
    for done in range(1, _MAX_ROUNDS + 1):
        # Each round begins with another level, so that none always follows the same one.
        for turn in range(len(rivals)):
            place = (done + turn) % len(rivals)
            seconds[place].append(rivals[place].seconds_for(command))
        is_settled = all(Speed.of(own, seconds[0]).is_settled for own in seconds)
        if done >= MIN_ROUNDS and (is_settled or monotonic() > deadline):
            break
    return seconds
