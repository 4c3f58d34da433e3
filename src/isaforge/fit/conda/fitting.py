"""Fitting a list of conda specs, as an `environment.yml` or a `pixi.toml` has them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from isaforge.artifacts.subdirs import host_platform
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.channels.records import Record, channels_in, name_in
from isaforge.conda.channels.settings import Priority
from isaforge.conda.solver import Solver, System
from isaforge.fit.conda.backend import CondaBackend
from isaforge.fit.conda.rattler_source import RattlerSource
from isaforge.fit.conda.source import Request
from isaforge.fit.conda.verdicts import Judge
from isaforge.fit.search.engine import search
from isaforge.fit.search.results import Fitted
from isaforge.fit.target import Machines
from isaforge.isa.cpu import Cpu


def fit_specs(
    specs: Sequence[str],
    channels: Sequence[str],
    target: Machines,
    *,
    constraints: Sequence[str] = (),
    platform: str | None = None,
    priority: Priority | None = None,
    allow: Collection[str] = (),
    progress: Progress = SILENT,
) -> Fitted[Record]:
    """The newest environment that runs, and the changes that give it on any machine."""
    opened = open_channels([*channels, *channels_in(*specs)], progress=progress)
    platform = platform or ("linux-64" if target.glibc else host_platform())
    solver = Solver(opened, System(platform, glibc=target.glibc), priority)
    if target.python and "python" not in map(name_in, specs):
        constraints = [*constraints, f"python {target.python}.*"]
    request = Request(specs, constraints)
    return fit_request(request, solver, target.cpus, allow=allow, progress=progress)


def fit_request(
    request: Request,
    solver: Solver,
    cpus: Sequence[Cpu],
    *,
    allow: Collection[str] = (),
    progress: Progress = SILENT,
) -> Fitted[Record]:
    for spec in request.specs:
        solver.require(spec)
    source = RattlerSource(solver, request, progress)
    backend = CondaBackend(source, request, cpus, Judge(source, cpus, progress))
    fitted = search(backend, allow=allow, progress=progress)
    return replace(fitted, changes=backend.lasting(fitted))
