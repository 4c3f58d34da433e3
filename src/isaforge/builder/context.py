"""What the jobs of one run share: the clean source, a scratch folder, channels, environments."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.builder.log import Log
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record
from isaforge.conda.solver import Solver, UnsolvableError, install
from isaforge.isa.cpu import Cpu
from isaforge.isa.names import level_cpu
from isaforge.spec.matrix import Job
from isaforge.spec.model import Spec

ACTIVATE = """\
export PREFIX="${CONDA_PREFIX}" PATH="${CONDA_PREFIX}/bin:${PATH}"
for script in "${CONDA_PREFIX}"/etc/conda/activate.d/*.sh; do
  if [[ -f "${script}" ]]; then source "${script}"; fi
done
"""
"""Bash that activates the environment in CONDA_PREFIX."""


@dataclass(frozen=True)
class BuildContext:
    spec: Spec
    scratch: Path
    """Outside the output folder: compilers' flags do not survive a space in a path."""
    logs: Path
    progress: Progress
    _environments: dict[tuple[str, ...], Path] = field(default_factory=dict)

    @property
    def source(self) -> Path:
        """The clean source, which jobs copy and never change."""
        return self.scratch / "source"

    @cached_property
    def channels(self) -> list[Channel]:
        return open_channels(self.spec.channels, override=True, progress=self.progress)

    @contextmanager
    def step_folder(self) -> Iterator[Path]:
        """An empty folder for one step."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def log(self, job: Job, step: str, remedy: str) -> Log:
        """A new log, in place of an earlier run's."""
        path = self.logs / f"{job}.{step}.log"
        path.unlink(missing_ok=True)
        return Log(path, f"the {step} of {job} failed:", remedy)

    def tools(self, specs: Sequence[str]) -> Path:
        """An environment that every level uses, so solved for the lowest."""
        key = tuple(specs)
        if key not in self._environments:
            prefix = self.scratch / f"tools-{len(self._environments)}"
            self.create(prefix, specs, level_cpu(1))
            self._environments[key] = prefix
        return self._environments[key]

    def create(
        self, prefix: Path, specs: Sequence[str], cpu: Cpu, first: Sequence[Channel] = ()
    ) -> None:
        install(self.solve(specs, cpu, first), prefix)

    def solve(
        self, specs: Sequence[str], cpu: Cpu, first: Sequence[Channel] = ()
    ) -> tuple[Record, ...]:
        try:
            return Solver([*first, *self.channels], priority="strict").solve(specs, cpu)
        except UnsolvableError as error:
            message = f"cannot install {', '.join(specs)}:\n{error.message}"
            remedy = f"correct the requirements or the channels in {self.spec.file}"
            raise IsaforgeError(message, remedy) from error
