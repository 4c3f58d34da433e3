"""What to do after a fit. Each command works as printed."""

from __future__ import annotations

from collections.abc import Sequence

from isaforge.audit.advice import command_line, cpu_options
from isaforge.fit.results import Fit, Part
from isaforge.fit.search.results import Candidate, Unfit
from isaforge.isa.cpu import Cpu


def next_step(fit: Fit) -> str | None:
    """The command that takes the result further, if one is left to run."""
    if fit.due and not fit.applied_to:
        return _again(fit, "--apply")
    return None if fit.kind == "package" and fit.fails else fit.install


def ways_round(fit: Fit, part: Part[Candidate], unfit: Unfit) -> list[str]:
    """For a package of which nothing runs, the cheapest way first."""
    package, steps = unfit.cause.package, []
    if unfit.runs:
        names = dict.fromkeys(name for chain in unfit.chains for name in reversed(chain))
        places = ", ".join(place for name in names for place in part.places(name))
        steps += [f"loosen {places} to admit {package.name} {unfit.runs.version}"] * bool(places)
    kind = "conda" if part.ecosystem == "conda" else "wheel"
    if source := part.sources.get(package.name):
        steps.append(building(package.name, source, kind, fit.machines.cpus))
    elif not steps:
        folder = f"{package.name}-source"
        then = building(package.name, f"./{folder}", kind, fit.machines.cpus)
        steps.append(f"no source is published with it, so put the project's in {folder}, {then}")
    return [*steps, f"or, if you know that it runs: {allowing(fit, package.name)}"]


def building(name: str, source: str, kind: str, cpus: Sequence[Cpu]) -> str:
    """The step that builds a `wheel` or a `conda` package for x86-64-v1."""
    spec, out = f"{name}.yaml", f"{name}-built"
    commands = [
        ["isaforge", "init", source, "-o", spec],
        ["isaforge", "build", spec, "--level", "1", "--only", kind, "-o", out],
    ]
    lead = f"build it for every CPU, and put {out}/conda first among the channels"
    if kind == "wheel":
        lead = "build it for every CPU, and install that"
        install = ["isaforge", "wheel", "install", name, "--from", f"{out}/wheels"]
        commands.append([*install, *cpu_options(cpus[:1])])
    return f"{lead}: {' && '.join(map(command_line, commands))}"


def allowing(fit: Fit, name: str) -> str:
    return _again(fit, "--allow", name)


def _again(fit: Fit, *options: str) -> str:
    machines = fit.machines
    words = ["isaforge", "fit", str(fit.subject), *cpu_options(machines.cpus)]
    words += ["--python", machines.python] if machines.python else []
    words += ["--glibc", machines.glibc] if machines.glibc else []
    known = {each.name for part in fit.parts for each in part.fitted.packages}
    words += [word for name in sorted(fit.allow & known) for word in ("--allow", name)]
    return command_line([*words, *options])
