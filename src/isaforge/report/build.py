"""What `build` made."""

from __future__ import annotations

import shlex

from rich.filesize import decimal
from rich.text import Text

from isaforge.base.errors import IsaforgeError
from isaforge.builder.results import BuildResult, Built, Tested, Timing
from isaforge.isa.features import ordered
from isaforge.report import terminal
from isaforge.report.document import print_json
from isaforge.spec.model import Spec

_VERDICTS = {
    "faster": ("faster", terminal.GOOD),
    "slower": ("slower", terminal.BAD),
    "same": ("within the noise", terminal.UNSURE),
}


def show(result: BuildResult) -> None:
    builds = sorted(result.builds, key=lambda built: built.job.kind)
    terminal.table(
        ["level", "file", "size", "tests"],
        [(f"v{b.job.level}", b.path.name, decimal(b.size), _tests(b.test_run)) for b in builds],
    )
    terminal.say()
    _show_timings(result)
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


def _show_timings(result: BuildResult) -> None:
    sizes = {built.job: built.size for built in result.builds}
    for command in dict.fromkeys(timing.command for timing in result.timings):
        timings = [timing for timing in result.timings if timing.command == command]
        terminal.say(terminal.styled("Benchmark: ", "bold"), command)
        terminal.table(
            [
                "level",
                "kind",
                "size",
                "time",
                f"against v{timings[0].baseline}",
                "spread",
                "",
            ],
            [
                (f"v{each.job.level}", each.job.kind, decimal(sizes[each.job]), *_speed(each))
                for each in timings
            ],
        )
        terminal.say()


def _speed(timing: Timing) -> list[str | Text]:
    speed, time = timing.speed, f"{timing.seconds:.3f} s"
    if timing.job.level == timing.baseline:
        return [time]
    verdict = terminal.styled(*_VERDICTS[speed.verdict])
    return [time, f"{speed.ratio:.2f} times", f"{speed.low:.2f} to {speed.high:.2f}", verdict]


def _tests(test_run: Tested) -> Text:
    if not test_run.tested:
        return terminal.styled(
            f"untested: {(test_run.reason or '').partition(';')[0]}", terminal.UNSURE
        )
    return terminal.styled(f"passed {test_run.where}", terminal.GOOD)


def show_json(result: BuildResult) -> None:
    for warning in result.warnings:
        terminal.warning(warning)
    print_json(
        {
            "name": result.name,
            "version": result.version,
            "refused": None,
            "builds": list(map(_record, result.builds)),
            "benchmarks": list(map(_timing, result.timings)),
            "bundles": list(map(str, result.bundles)),
            "warnings": list(result.warnings),
        }
    )


def show_refusal_json(spec: Spec, finding: IsaforgeError) -> None:
    nothing: dict[str, list[str]] = {"builds": [], "benchmarks": [], "bundles": [], "warnings": []}
    print_json({"name": spec.name, "version": spec.version, "refused": finding.message, **nothing})


def _timing(timing: Timing) -> dict[str, object]:
    speed = timing.speed
    return {
        "command": timing.command,
        "kind": timing.job.kind,
        "level": timing.job.level,
        "python": timing.job.python,
        "seconds": timing.seconds,
        "rounds": speed.rounds,
        "baseline": timing.baseline,
        "speed": speed.ratio,
        "spread": [speed.low, speed.high],
        "verdict": speed.verdict,
    }


def _record(built: Built) -> dict[str, object]:
    job, test_run = built.job, built.test_run
    return {
        "path": str(built.path),
        "kind": job.kind,
        "level": job.level,
        "python": job.python,
        "cuda": job.capability,
        "platform": built.platform,
        "size": built.size,
        "requires": ordered(built.requires),
        "reused": built.reused,
        "test": {
            "tested": test_run.tested,
            "cpu": test_run.cpu,
            "emulated": test_run.emulated,
            "imitated": test_run.imitated,
            "reason": test_run.reason,
        },
    }
