"""Choosing a wheel whose dependencies run too, for `isaforge wheel install`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel import open_wheel
from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.fit.entry import Entry
from isaforge.fit.files.requirements import read_pip_options
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.fitting import fit_requirements
from isaforge.fit.pypi.inputs import Present, Requirements, entry_of
from isaforge.fit.results import Part
from isaforge.fit.venv.installed import as_present, projects_in
from isaforge.fit.venv.repair import platform_of
from isaforge.isa.cpu import Cpu
from isaforge.wheels.choose import Choice, Chosen, PassedOver, choose_wheel
from isaforge.wheels.install import source_options
from isaforge.wheels.interpreter import Interpreter
from isaforge.wheels.markers import settled_metadata


@dataclass(frozen=True)
class Installation:
    choice: Choice
    dependencies: Part[Distribution] | None = None
    """None where the wheel has none, or pip is told to leave them out."""

    @property
    def unaudited(self) -> list[Distribution]:
        return self.dependencies.having("unaudited") if self.dependencies else []

    @property
    def pins(self) -> list[str]:
        """What holds pip to the wheels that were audited."""
        packages = self.dependencies.fitted.packages if self.dependencies else ()
        return [f"{each.name}=={each.version}" for each in packages if each.kind == "wheel"]


def plan_installation(
    requirement: str,
    source: str,
    cpu: Cpu,
    python: Interpreter,
    pip_options: Sequence[str] = (),
    progress: Progress = SILENT,
) -> Installation:
    """The best wheel of the newest release that runs with all that it brings."""
    first = _with_dependencies(
        choose_wheel(requirement, source, cpu, python, progress), pip_options, progress
    )
    choice = first.choice
    if choice.chosen or not (first.dependencies or choice.gave_up):
        return first
    # The search is a second chance. If it cannot be made, the first answer stands.
    with suppress(IsaforgeError):
        if version := _newest_that_runs(choice, pip_options, progress):
            pinned = copy(choice.requirement)
            pinned.specifier = SpecifierSet(f"=={version}")
            older = choose_wheel(str(pinned), source, cpu, python, progress)
            second = _with_dependencies(older, pip_options, progress)
            if chosen := second.choice.chosen:
                others = tuple(each for each in choice.passed_over if each.offer != chosen.offer)
                return replace(second, choice=replace(choice, chosen=chosen, passed_over=others))
    return first


def _with_dependencies(
    choice: Choice, pip_options: Sequence[str], progress: Progress
) -> Installation:
    if not (chosen := choice.chosen) or "--no-deps" in pip_options:
        return Installation(choice)
    name, present = chosen.offer.name.name, _as_present(chosen)
    if not present.requires:
        return Installation(choice)
    wanted = _requirements(choice, pip_options, chosen.path)
    installed = projects_in(choice.python.sites)
    kept = {
        each: as_present(installed[each], installed, choice.python.markers) for each in installed
    }
    wanted = replace(
        wanted,
        constraints=(*wanted.constraints, Entry(f"{name}==={present.version}", name)),
        present=kept | {name: present},
    )
    # The wheel itself has been judged, and the search is not to look for another.
    part = fit_requirements(
        wanted, platform_of(choice.python), [choice.cpu], allow=[name], progress=progress
    )
    if not part.fitted.unfit:
        return Installation(choice, part)
    reason = f"it brings a package that does not run: {part.fitted.unfit[0].cause.reason}"
    passed_over = (PassedOver(chosen.offer, reason), *choice.passed_over)
    return Installation(replace(choice, chosen=None, passed_over=passed_over), part)


def _newest_that_runs(choice: Choice, pip_options: Sequence[str], progress: Progress) -> str | None:
    name, nearest = canonicalize_name(choice.requirement.name), choice.passed_over[0].offer
    wanted = _requirements(choice, pip_options, local_path(nearest.file.url) or Path())
    if not local_path(choice.source):
        wanted.options.index_of[name] = choice.source
    below = Entry(f"{name}<{nearest.release}", name)
    wanted = replace(wanted, constraints=(*wanted.constraints, below))
    fitted = fit_requirements(
        wanted, platform_of(choice.python), [choice.cpu], progress=progress
    ).fitted
    return (
        None
        if fitted.unfit
        else next(each.version for each in fitted.packages if each.name == name)
    )


def _requirements(choice: Choice, pip_options: Sequence[str], wheel: Path) -> Requirements:
    given = read_pip_options([*source_options(choice.source, wheel), *pip_options])
    return replace(given, requested=(entry_of(str(choice.requirement)), *given.requested))


def _as_present(chosen: Chosen) -> Present:
    with open_wheel(chosen.path) as wheel:
        metadata = settled_metadata(wheel)
    requires, extras = (
        tuple(metadata.get_all(each)) for each in ("Requires-Dist", "Provides-Extra")
    )
    return Present(str(chosen.offer.version), requires, extras, chosen.path)
