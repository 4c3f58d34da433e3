"""Making what pip or uv installed run, with as few changes as that takes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.audit.advice import command_line
from isaforge.audit.verdicts import judge
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.progress import Progress
from isaforge.base.scratch import scratch_folder
from isaforge.fit.entry import Entry
from isaforge.fit.pypi.backend import PypiBackend
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.fitting import fit_requirements
from isaforge.fit.pypi.inputs import Present, Requirements
from isaforge.fit.pypi.resolver import uv_command
from isaforge.fit.pypi.verdicts import wheel_paths
from isaforge.fit.repair import Repair
from isaforge.fit.results import Part
from isaforge.fit.search.outlooks import outlook_of
from isaforge.fit.search.results import Fitted
from isaforge.fit.target import Machines
from isaforge.fit.venv.backup import restored_on_failure, undo_killed_repair
from isaforge.fit.venv.installed import InstalledProject, as_present, projects_in, roots
from isaforge.wheels.interpreter import Interpreter


def platform_of(python: Interpreter, glibc: str | None = None) -> WheelPlatform:
    free_threaded = any(tag.split("-")[1].endswith("t") for tag in python.tags)
    return WheelPlatform(python.version, glibc, None, python.path, free_threaded)


def plan_repair(
    python: Interpreter,
    machines: Machines,
    allow: Collection[str],
    progress: Progress,
    *,
    only: Collection[str] | None = None,
    then: Callable[[], None] = lambda: None,
) -> tuple[Part[Distribution], Repair]:
    """`only` names the packages that are not conda's. If `then` fails, the repair is undone too."""
    undo_killed_repair([*python.sites, python.scripts], progress)
    everything = projects_in(python.sites)
    own = {name: each for name, each in everything.items() if only is None or name in only}
    before = {name: each.version for name, each in own.items()}
    verdicts = judge([each.dist_info for each in own.values()], machines.cpus, progress=progress)
    outlooks = dict(zip(own, map(outlook_of, verdicts), strict=True))
    platform = platform_of(python, machines.glibc)
    failing = [name for name in own if outlooks[name].runs == "no" and name not in allow]
    if not failing:
        packages = tuple(Distribution(name, version, "present") for name, version in before.items())
        fitted = Fitted(packages, (), outlooks)
        part = Part("pypi", fitted, (), platform.minor, installed=before)
        return part, Repair(fitted, before, (), then)

    wanted = _requirements(own, everything, python)
    # One that was built here, or for another level, may run as the index has it.
    catalogue = PypiBackend(wanted, platform, machines.cpus, progress).catalogue
    on_index = {
        name: before[name]
        for name in failing
        if not own[name].is_direct
        and own[name].differs_from(catalogue.wheels(Distribution(name, before[name], "present")))
    }
    present = {name: each for name, each in wanted.present.items() if name not in on_index}
    wanted = replace(wanted, present=present, preferred=on_index)
    part = fit_requirements(wanted, platform, machines.cpus, allow=allow, progress=progress)
    # What nothing requires any more may be the user's own choice, so it stays if it runs.
    gone = {*failing, *(each.name for each in part.fitted.changes if each.kind == "swap")}
    spare = sorted(own.keys() - part.fitted.outlooks.keys() - gone)
    fitted = replace(
        part.fitted,
        packages=(*part.fitted.packages, *(Distribution(n, before[n], "present") for n in spare)),
        outlooks={**part.fitted.outlooks, **{name: outlooks[name] for name in spare}},
    )
    if unbuilt := [each.name for each in fitted.packages if each.kind in ("sdist", "direct")]:
        message = f"the repair would have to build {', '.join(unbuilt)} from source"
        raise IsaforgeError(message, "install that first, and run the command again")
    wheels = [each for each in fitted.packages if each.kind == "wheel"]
    removed = sorted(own.keys() - fitted.outlooks.keys())
    replaced = [own[name] for name in [*removed, *(each.name for each in wheels)] if name in own]
    commands = _commands(python, replaced or list(own.values()), removed, wheels)

    def apply() -> None:
        files = [file for each in replaced for file in each.files()]
        with scratch_folder() as links:
            for path in wheel_paths(wheels, progress):
                shutil.copyfile(path, links / path.name)
            with restored_on_failure([*python.sites, python.scripts], files, links.iterdir()):
                for command in commands:
                    _install(command, links, progress)
                then()

    steps = tuple(command_line([Path(first).name, *rest]) for first, *rest in commands)
    return replace(part, fitted=fitted, installed=before), Repair(fitted, before, steps, apply)


def _requirements(
    own: Mapping[str, InstalledProject],
    everything: Mapping[str, InstalledProject],
    python: Interpreter,
) -> Requirements:
    present = {name: Present(each.version) for name, each in everything.items()}
    present |= {name: as_present(each, everything, python.markers) for name, each in own.items()}
    fixed = (each for name, each in everything.items() if name not in own or each.is_direct)
    requested = roots(own, python.markers)
    return Requirements(
        tuple(Entry(name, name) for name in requested),
        tuple(Entry(f"{each.name}=={each.version}", each.name) for each in fixed),
        swappable=frozenset(name for name in requested if not own[name].is_direct),
        present=present,
    )


def _commands(
    python: Interpreter,
    projects: Sequence[InstalledProject],
    removed: Sequence[str],
    wheels: Sequence[Distribution],
) -> list[list[str]]:
    """With the installer that put them there. A removal goes first, as two may share files."""
    if any(each.installer == "uv" for each in projects):
        uv, target = [str(uv_command()[0]), "pip"], ["--python", str(python.path)]
        uninstall, install = [*uv, "uninstall", *target], [*uv, "install", *target, "--reinstall"]
    else:
        uninstall = [*python.pip(), "uninstall", "--yes"]
        install = [*python.pip(), "install", "--force-reinstall"]
    pins = [f"{each.name}=={each.version}" for each in wheels]
    return [[*uninstall, *removed]] * bool(removed) + [[*install, "--no-deps", *pins]] * bool(pins)


def _install(command: list[str], links: Path, progress: Progress) -> None:
    """Only the wheels that were audited are in reach. Named by path, they would be frozen so."""
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
    }
    variables |= {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "UV_LINK_MODE": "copy"}
    sources = ["--no-index", "--find-links", str(links)] * ("install" in command)
    with progress.task("Installing" if sources else "Removing"):
        result = run([*command, *sources], env=variables)
    if result.status:
        message = (
            f"the installer failed, so the environment was left as it was: {result.last_words}"
        )
        raise IsaforgeError(message, "check the environment's permissions and the disk's space")
