"""The spec that `init` wrote, and what it noticed on the way."""

from __future__ import annotations

import shlex
from dataclasses import asdict

from isaforge.report import terminal
from isaforge.report.document import print_json
from isaforge.spec.init import NewSpec


def show(new: NewSpec) -> None:
    project, build = new.project, new.project.build
    for warning in [*map(str, new.flags), *project.warnings]:
        terminal.warning(warning)
    what = f"{project.name} {project.version} ({build.system}; {', '.join(build.languages)})"
    terminal.say(f"Wrote {new.file}: {what}")
    if new.switches:
        names = ", ".join(new.switches)
        terminal.next_step(f"if {names} turns the flag off, set it in the spec's build.environment")
    terminal.next_step(f"isaforge build {shlex.quote(str(new.file))} -o out")


def show_json(new: NewSpec) -> None:
    project = new.project
    print_json(
        {
            "spec": str(new.file),
            "name": project.name,
            "version": project.version,
            "system": project.build.system,
            "languages": list(project.build.languages),
            "flags": list(map(asdict, new.flags)),
            "warnings": list(project.warnings),
        }
    )
