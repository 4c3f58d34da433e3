"""The builds that a spec asks for: every level, crossed with its other axes."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Literal

from isaforge.levels.names import level_tag
from isaforge.levels.numbers import build_number
from isaforge.spec.markers import applying
from isaforge.spec.model import RUNNING_PYTHON, Needs, Requirements, Spec

Kind = Literal["conda", "wheel"]
KIND_NAMES = {"conda": "conda package", "wheel": "wheel"}


@dataclass(frozen=True)
class Job:
    """One build, which gives one file."""

    kind: Kind
    level: int
    python: str | None = None
    capability: str | None = None

    @property
    def axes(self) -> list[str]:
        """The other axes, as a build string has them: `py311`, `cuda86`."""
        axes = {"py": self.python, "cuda": self.capability}
        return [prefix + value.replace(".", "") for prefix, value in axes.items() if value]

    def __str__(self) -> str:
        return "-".join([self.kind, f"v{self.level}", *self.axes])


def jobs_of(spec: Spec) -> list[Job]:
    """Level by level. A wheel's name has no place for a GPU, so it holds every capability."""
    jobs = []
    for level in spec.levels:
        for python in spec.built_pythons or [None]:
            capabilities = spec.cuda.capabilities if spec.cuda else [None]
            jobs += [Job("conda", level, python, capability) for capability in capabilities]
            jobs += [Job("wheel", level, python)] if spec.makes_wheels else []
    return jobs


def narrowed(spec: Spec, job: Job) -> Spec:
    """The spec of this job alone, with the requirements that hold for it and no markers."""
    cuda = spec.cuda
    if cuda and job.capability:
        cuda = replace(cuda, capabilities=(job.capability,))
    python = job.python or RUNNING_PYTHON
    needs = spec.test.needs_at(job.level)
    test = replace(
        spec.test, needs=Needs(applying(needs.conda, python), needs.pypi), level_needs={}
    )
    exports = applying(spec.build.run_exports, python)
    return replace(
        spec,
        levels=(job.level,),
        pythons=(job.python,) if job.python else (),
        cuda=cuda,
        build=replace(spec.build, run_exports=exports, abi3=spec.is_abi3(job.python)),
        requirements=Requirements(*(applying(each, python) for each in astuple(spec.requirements))),
        test=test,
    )


def build_string(spec: Spec, job: Job) -> str:
    number = build_number(job.level, spec.build.number)
    return "_".join([*job.axes, level_tag(job.level), str(number)])


def package_file(spec: Spec, job: Job) -> str:
    return f"{spec.name}-{spec.version}-{build_string(spec, job)}.conda"
