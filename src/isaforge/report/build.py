"""What `build` made."""

from __future__ import annotations

import shlex

from rich.text import Text

from isaforge.base.errors import IsaforgeError
from isaforge.builder.results import BuildResult, Built, Tested
from isaforge.isa.features import ordered
from isaforge.report import terminal
from isaforge.report.document import print_json
from isaforge.spec.model import Spec


def show(result: BuildResult) -> None:
    builds = sorted(result.builds, key=lambda built: built.job.kind)
    terminal.table(
        ["level", "file", "tests"],
        [(f"v{built.job.level}", built.path.name, _tests(built.test_run)) for built in builds],
    )
    terminal.say()
    if result.channel:
        terminal.say(f"Channel: {result.channel}")
    if result.wheels:
        tags = dict.fromkeys(each.platform for each in builds if each.job.kind == "wheel")
        terminal.say(f"Wheels:  {result.wheels}, tagged {', '.join(tags)}")
    for bundle in result.bundles:
        terminal.say(f"Bundle:  {bundle}")
    terminal.say(f"Logs:    {result.logs}")
    for warning in result.warnings:
        terminal.warning(warning)
    if result.channel:
        channel = shlex.quote(str(result.channel))
        terminal.next_step(f"isaforge resolve {result.name} -c {channel} -c conda-forge")


def _tests(test_run: Tested) -> Text:
    if not test_run.tested:
        return terminal.styled(
            f"untested: {(test_run.reason or '').partition(';')[0]}", terminal.UNSURE
        )
    where = f"on an emulated {test_run.cpu}" if test_run.emulated else "natively"
    return terminal.styled(f"passed {where}", terminal.GOOD)


def show_json(result: BuildResult) -> None:
    for warning in result.warnings:
        terminal.warning(warning)
    print_json(
        {
            "name": result.name,
            "version": result.version,
            "refused": None,
            "builds": list(map(_record, result.builds)),
            "bundles": list(map(str, result.bundles)),
            "warnings": list(result.warnings),
        }
    )


def show_refusal_json(spec: Spec, finding: IsaforgeError) -> None:
    nothing: dict[str, list[str]] = {"builds": [], "bundles": [], "warnings": []}
    print_json({"name": spec.name, "version": spec.version, "refused": finding.message, **nothing})


def _record(built: Built) -> dict[str, object]:
    job, test_run = built.job, built.test_run
    return {
        "path": str(built.path),
        "kind": job.kind,
        "level": job.level,
        "python": job.python,
        "cuda": job.capability,
        "platform": built.platform,
        "requires": ordered(built.requires),
        "reused": built.reused,
        "test": {
            "tested": test_run.tested,
            "cpu": test_run.cpu,
            "emulated": test_run.emulated,
            "reason": test_run.reason,
        },
    }
