"""Solving with py-rattler, and downloading into isaforge's cache."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from isaforge.base.progress import Progress
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.records import Record
from isaforge.conda.solver import Solver, UnsolvableError
from isaforge.fit.conda.source import Request
from isaforge.fit.search.backend import ConflictError
from isaforge.isa.cpu import Cpu


class RattlerSource:
    def __init__(self, solver: Solver, request: Request, progress: Progress) -> None:
        self.solver = solver
        self.request = request
        self._progress = progress

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        return self.solve_for([*self.request.specs, *added], cpu, constraints)

    def solve_for(
        self, specs: Sequence[str], cpu: Cpu, constraints: Sequence[str]
    ) -> Sequence[Record]:
        try:
            return self.solver.solve(specs, cpu, [*self.request.pins, *constraints])
        except UnsolvableError as error:
            raise ConflictError(error.message) from None

    def builds(self, specs: Sequence[str]) -> Sequence[Record]:
        return [build for spec in specs for build in self.solver.builds(spec)]

    def fetch(self, builds: Sequence[Record]) -> Sequence[Path]:
        return fetch_files([build.file for build in builds], self._progress)
