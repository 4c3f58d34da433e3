"""Importing an environment's modules and starting its programs as a CPU, to see which crash."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from isaforge.base.pool import WorkerPool, core_count
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.diagnose.results import Crash, Run
from isaforge.diagnose.running import run_command
from isaforge.isa.cpu import Cpu
from isaforge.tracing.launch import CannotStartError, Launch

AttemptKind = Literal["module", "program"]
AttemptOutcome = Literal["passed", "crashed", "refused", "broken", "inconclusive"]

_IMPORT = "import importlib, sys; importlib.import_module(sys.argv.pop())"
_OTHER_ENVIRONMENTS = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX")
# One import can take a gigabyte.
_MOST_AT_ONCE = 4
# The statuses with which a shell or the loader says that a program did not start.
_NOT_STARTED = (126, 127)
_LAST_BYTES = 4096


@dataclass(frozen=True)
class Attempt:
    """One import, or one start of a program. Its `outcome` is one of:

    - passed;
    - crashed: it ran an instruction that the CPU lacks;
    - refused: it fails as that CPU in another way, and works as this machine;
    - broken: it fails as this machine too, which says nothing of the CPU;
    - inconclusive: it timed out, was killed, was not watched in full, or ran LZCNT as BSR.
    """

    target: str
    kind: AttemptKind
    outcome: AttemptOutcome
    message: str
    run: Run | None = None
    """None for a program that could not be started."""
    crashes: tuple[Crash, ...] = ()
    """The first place for each library and feature. They may be in other packages."""

    @property
    def missing(self) -> frozenset[str]:
        return frozenset().union(*(crash.missing for crash in self.crashes))

    @property
    def runs(self) -> Literal["yes", "no", "unsure"]:
        if self.outcome in ("crashed", "refused"):
            return "no"
        return "yes" if self.outcome == "passed" else "unsure"


def attempt(
    prefix: Path,
    cpu: Cpu,
    *,
    modules: Iterable[str] = (),
    programs: Iterable[str | Path | Sequence[str]] = (),
    python: Path | None = None,
    env: Mapping[str, str] | None = None,
    seconds: float = 120,
    progress: Progress = SILENT,
) -> tuple[Attempt, ...]:
    """Import each module, then start each program, each in a process and a folder of its own.

    `prefix` is an environment, or a folder of unpacked packages for `python` to import from. A
    program is a name in its `bin` or a path, which is given `--version`, or else a whole command.
    `env` is added to the variables.
    """
    prefix = prefix.absolute()
    launch = Launch(
        env={**_activated(prefix), **(env or {})},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        seconds=seconds,
    )
    own = prefix / "bin" / "python"
    interpreter = str((python or (own if own.exists() else Path(sys.executable))).absolute())
    targets = [_Target(name, "module", (interpreter, "-Bc", _IMPORT, name)) for name in modules]
    targets += [_program(each, prefix) for each in programs]
    with (
        progress.task(f"Running as {cpu.name}", len(targets)) as advance,
        WorkerPool(min(core_count(), _MOST_AT_ONCE)) as pool,
    ):
        attempts = []
        for result in pool.map(lambda target: _attempt(target, cpu, launch), targets):
            attempts.append(result)
            advance(1)
    return tuple(attempts)


@dataclass(frozen=True)
class _Target:
    name: str
    kind: AttemptKind
    command: tuple[str, ...]


def _activated(prefix: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _OTHER_ENVIRONMENTS}
    env["PATH"] = os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()])
    if (prefix / "conda-meta").is_dir():
        env["CONDA_PREFIX"] = str(prefix)
    elif (prefix / "pyvenv.cfg").is_file():
        env["VIRTUAL_ENV"] = str(prefix)
    else:
        env["PYTHONPATH"] = str(prefix)
    return env | {"PYTHONNOUSERSITE": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def _program(program: str | Path | Sequence[str], prefix: Path) -> _Target:
    if not isinstance(program, str | Path):
        return _Target(shlex.join(program), "program", tuple(program))
    path = prefix / program if os.sep in str(program) else prefix / "bin" / program
    return _Target(str(program), "program", (str(path), "--version"))


def _attempt(target: _Target, cpu: Cpu, launch: Launch) -> Attempt:
    try:
        run, last_words = _run(target, cpu, launch, keep_going=True)
    except CannotStartError as error:
        return Attempt(target.name, target.kind, "broken", error.message)
    crashes = _for_want_of_features(run.crashes or run.handled)
    # Only a strict run shows whether the signal is caught, and what comes of a wrong answer.
    strict = run
    if run.kept_going and (crashes or run.wrong_answers):
        strict, last_words = _run(target, cpu, launch)
        crashes = crashes or _for_want_of_features(strict.crashes or strict.handled)
    if not _for_want_of_features(strict.crashes):
        outcome, message = _without_a_crash(target, strict, last_words, launch)
        if not (outcome == "refused" and _for_want_of_features(strict.handled)):
            return Attempt(target.name, target.kind, outcome, message, strict)
    return Attempt(target.name, target.kind, "crashed", crashes[0].summary, run, crashes)


def _for_want_of_features(crashes: Iterable[Crash]) -> tuple[Crash, ...]:
    return tuple(crash for crash in crashes if crash.kind == "missing-feature")


def _without_a_crash(
    target: _Target, run: Run, last_words: str, launch: Launch
) -> tuple[AttemptOutcome, str]:
    if run.timed_out:
        return "inconclusive", f"it had not finished after {launch.seconds:g} seconds"
    if run.status == -signal.SIGKILL:
        return "inconclusive", "it was killed, perhaps for want of memory"
    if run.outcome == "inconclusive":
        causes = [*run.escaped, *(crash.summary for crash in run.crashes or run.handled)]
        return "inconclusive", causes[0]
    if run.outcome == "failed":
        here, words_here = _run(target, None, launch)
        if here.outcome == "passed":
            return "refused", f"it fails as {run.cpu.name} alone: {last_words}"
        # Many programs know no --version, and say so once they have started.
        has_started = target.kind == "program" and run.status > 0 and run.status not in _NOT_STARTED
        if not (has_started and (here.status, words_here) == (run.status, last_words)):
            return "broken", f"it fails on this machine too: {words_here}"
    if run.escaped:
        return "inconclusive", run.escaped[0]
    if run.wrong_answers:
        culprit = run.wrong_answers[0].culprit
        return "inconclusive", f"{culprit} ran LZCNT, to which {run.cpu.name} gives a wrong answer"
    return "passed", f"it {'imports' if target.kind == 'module' else 'starts'} as {run.cpu.name}"


def _run(
    target: _Target, cpu: Cpu | None, launch: Launch, *, keep_going: bool = False
) -> tuple[Run, str]:
    """A run, and the end of what it wrote, which is where most programs say why they failed."""
    with scratch_folder() as folder, tempfile.TemporaryFile() as output:
        launch = replace(launch, cwd=folder, stdout=output)
        run = run_command(target.command, cpu, launch, keep_going=keep_going)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_BYTES))
        lines = output.read().decode(errors="replace").strip().splitlines()
    if run.status < 0:
        return run, signal.strsignal(-run.status) or f"signal {-run.status}"
    # A Python error's message may take several lines, which follow the last line of the traceback.
    frames = [number for number, line in enumerate(lines) if line.startswith('  File "')]
    said = [line for line in lines[frames[-1] :] if line[:1].strip()] if frames else lines[-1:]
    return run, " ".join(" ".join(said).split())[:300] or f"status {run.status}"
