"""What to do after a fit. Each command works as printed."""

from __future__ import annotations

from isaforge.audit.advice import command_line, cpu_options
from isaforge.fit.results import Fit, Part
from isaforge.fit.search.results import Candidate, Unfit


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
    if source := part.sources.get(package.name):
        kind = "conda" if part.ecosystem == "conda" else "wheel"
        spec, out = f"{package.name}.yaml", f"{package.name}-built"
        commands = [
            ["isaforge", "init", source, "-o", spec],
            ["isaforge", "build", spec, "--level", "1", "--only", kind, "-o", out],
        ]
        where = f"put {out}/conda first among the channels"
        if kind == "wheel":
            install = ["isaforge", "wheel", "install", package.name, "--from", f"{out}/wheels"]
            commands.append([*install, *cpu_options(fit.machines.cpus[:1])])
        line = " && ".join(map(command_line, commands))
        steps.append(f"build it for every CPU{f', and {where}' * (kind == 'conda')}: {line}")
    else:
        steps.append(
            "no source is published beside it, so get the project's, and build that: "
            "isaforge init SOURCE -o spec.yaml && isaforge build spec.yaml -o out"
        )
    return [*steps, f"or, if you know that it runs: {allowing(fit, package.name)}"]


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
