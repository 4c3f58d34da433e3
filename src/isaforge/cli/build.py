"""`isaforge build`"""

from __future__ import annotations

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from isaforge.cli.shared import EXISTING_FOLDER, FOLDER, LEVELS, PATH, Exit, example, json_option

if TYPE_CHECKING:
    from isaforge.builder.pipeline import BuildOptions
    from isaforge.spec.model import SelectorSpec


@click.command(
    "build",
    epilog=example(
        "isaforge build spec.yaml -o out",
        "isaforge build spec.yaml --level 3 -o parts/v3",
        "isaforge build spec.yaml --merge parts -o out --bundle",
    ),
)
@click.argument("spec_file", metavar="SPEC", type=PATH)
@click.option(
    "-o", "--output", required=True, type=FOLDER, help="The folder for channel/, wheels/ and logs/."
)
@click.option("--only", type=click.Choice(["conda", "wheel"]), help="Build one kind of package.")
@click.option(
    "--level", "levels", type=LEVELS, multiple=True, help="Build only these of the spec's levels."
)
@click.option(
    "--python",
    "pythons",
    metavar="VERSION",
    multiple=True,
    help="Build for this Python instead of the spec's. May be repeated.",
)
@click.option(
    "--builder",
    type=click.Choice(["rattler-build", "conda-build"]),
    default="rattler-build",
    show_default=True,
    help="What builds conda packages. rattler-build is built in.",
)
@click.option("--bundle", is_flag=True, help="Also join the levels' wheels into one, in bundle/.")
@click.option(
    "--merge",
    multiple=True,
    type=EXISTING_FOLDER,
    help="Compile nothing: take the builds from under this folder. May be repeated.",
)
@click.option("--force", is_flag=True, help="Replace packages that isaforge did not write.")
@click.option(
    "--no-benchmark", "benchmark", flag_value=False, default=True, help="Do not time the levels."
)
@json_option
def command(
    spec_file: Path,
    output: Path,
    levels: tuple[tuple[int, ...], ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Build, audit, test and index a spec at each level.

    Nothing is published unless every build passes. Finished builds are kept, so the same command
    goes on after a failure or an interrupt.
    """
    from isaforge.audit.checks.level import LevelError
    from isaforge.builder.pipeline import BuildOptions, build
    from isaforge.builder.results import FailedTestsError
    from isaforge.report import build as report, terminal
    from isaforge.report.progress import TerminalProgress
    from isaforge.spec import values
    from isaforge.spec.model import SelectorSpec
    from isaforge.spec.reader import read_spec

    spec = read_spec(spec_file)
    options["pythons"] = tuple(map(values.python_build, options["pythons"]))
    chosen = BuildOptions(levels=sum(levels, ()), **options)
    if isinstance(spec, SelectorSpec):
        _select(spec, output / "channel", chosen, as_json)
        return
    _stop_as_on_ctrl_c()
    try:
        result = build(spec, output, chosen, TerminalProgress())
    except (LevelError, FailedTestsError) as finding:
        terminal.error(finding)
        if as_json:
            report.show_refusal_json(spec, finding)
        raise click.exceptions.Exit(Exit.FINDING) from None
    (report.show_json if as_json else report.show)(result)


def _stop_as_on_ctrl_c() -> None:
    """When CI ends the job or the terminal closes, the compilers must stop too; not under nohup."""
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)


def _select(spec: SelectorSpec, channel: Path, options: BuildOptions, as_json: bool) -> None:
    from isaforge.fit.selector import SelectorRequest, make_selector
    from isaforge.report.conda import selector as report
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    if options.only == "wheel" or options.bundle or options.merge:
        raise click.UsageError(f"{spec.file} is a selector's spec: it has no wheels and no parts")
    request = SelectorRequest(
        spec=f"{spec.name} {spec.version or ''}".strip(),
        channels=spec.channels,
        levels=options.levels or spec.levels,
        pythons=options.pythons or spec.pythons,
        cuda=spec.cuda,
    )
    selector = make_selector(request, channel, TerminalProgress())
    if as_json:
        print_json(report.document(selector))
    else:
        report.show(selector)
    if not selector.complete:
        raise click.exceptions.Exit(Exit.FINDING)
