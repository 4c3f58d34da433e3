"""`isaforge audit`"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.base.errors import IsaforgeError
from isaforge.cli.shared import CPU, Exit, example, html_option, json_option

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from isaforge.artifacts.model import Unreadable
    from isaforge.base.progress import Progress
    from isaforge.isa.cpu import Cpu

_PATH = click.Path(path_type=Path, readable=False)


@click.command(
    "audit",
    epilog=example(
        "isaforge audit",
        "isaforge audit dist/*.whl",
        "isaforge audit ~/miniforge3/envs/work --cpu node17.txt",
        "isaforge audit new.whl --against old.whl",
    ),
)
@click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
@click.option("--cpu", type=CPU, help="Hold each artifact against this CPU, not against its claim.")
@click.option("--gpu", metavar="CC", help="Check CUDA code against this compute capability.")
@click.option("--python", metavar="X.Y", help="Fail a wheel whose tags do not fit this Python.")
@click.option("--glibc", metavar="X.Y", help="Fail a wheel whose tags do not fit this glibc.")
@click.option(
    "--against",
    type=_PATH,
    metavar="OLD",
    multiple=True,
    help="Fail where more is needed than in this earlier release. May be repeated.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every artifact, binary and feature.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use; by default all."
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write cached verdicts.")
@json_option
@html_option
def command(
    paths: tuple[Path, ...],
    cpu: Cpu | None,
    gpu: str | None,
    python: str | None,
    glibc: str | None,
    against: tuple[Path, ...],
    verbose: bool,
    jobs: int | None,
    no_cache: bool,
    as_json: bool,
    html: Path | None,
) -> None:
    """Say which CPU features artifacts really require.

    A PATH is a wheel, a conda package, a binary, a folder, an environment, or a conda or pixi lock
    file. With none, the active environment is audited. Nothing in it is run or imported.
    """
    from isaforge.artifacts.environments import active_environment
    from isaforge.audit.checks.gpu import parse_capability
    from isaforge.audit.review import Target, review
    from isaforge.report import terminal
    from isaforge.report.audit.document import audit_document
    from isaforge.report.audit.text import show_review
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    capability = None if gpu is None else parse_capability(gpu)
    target = Target(cpu=cpu, gpu=capability, python=python, glibc=glibc)
    progress = TerminalProgress()
    unfetched: list[Unreadable] = []
    result = review(
        _unlocked(paths, progress, unfetched) if paths else [active_environment()],
        target,
        against=_unlocked(against, progress, unfetched),
        cache=not no_cache,
        jobs=jobs,
        progress=progress,
    )
    result = replace(result, unreadable=(*unfetched, *result.unreadable))

    if as_json:
        print_json(audit_document(result))
    else:
        show_review(result, verbose=verbose)
    if html:
        from isaforge.report.html.audit import write_audit_page

        write_audit_page(html, result)
    for unreadable in result.unreadable:
        terminal.error(unreadable.as_error())
    if not result.ok:
        raise click.exceptions.Exit(Exit.INCOMPLETE if result.unreadable else Exit.FINDING)


def _unlocked(
    paths: Iterable[Path], progress: Progress, failures: list[Unreadable]
) -> Iterator[Path]:
    """`paths`, with each lock file's packages in its place. Adds to `failures`."""
    from isaforge.artifacts.model import Unreadable

    for path in paths:
        try:
            yield from _locked_packages(path, progress) if _may_be_a_lock(path) else [path]
        except (IsaforgeError, OSError) as error:
            failures.append(Unreadable.because(path, error))


def _may_be_a_lock(path: Path) -> bool:
    """Asked first, because the reader of locks takes longer to import than a small audit takes."""
    from isaforge.artifacts.sources import PACKAGE_SUFFIXES
    from isaforge.binary.formats import HEAD_SIZE, is_binary

    if path.name.endswith(PACKAGE_SUFFIXES) or not path.is_file():
        return False
    with path.open("rb") as stream:
        return not is_binary(stream.read(HEAD_SIZE))


def _locked_packages(path: Path, progress: Progress) -> list[Path]:
    from isaforge.artifacts.locks import is_lock_file, read_lock

    if not is_lock_file(path):
        return [path]

    from isaforge.conda.channels.downloads import fetch_files

    lock = read_lock(path)
    for sentence in lock.skipped:
        progress.warn(f"{path}: not audited: {sentence}")
    return fetch_files(lock.packages, progress)
