"""Killing a command at every step that changes a folder, and running it again."""

import itertools
import multiprocessing
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import isaforge

_STEPS = {
    "os.rename": [(1, 3), (0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "shutil.rmtree": [(0, 1)],
}
"""By audit event, which of its arguments are a changed path and that path's `dir_fd`."""
_SCRATCH = "isaforge-scratch-"
_PRELOADED = (
    "pytest",
    "filelock",
    "chardet",
    "isaforge.audit.paths",
    "isaforge.builder.pipeline",
    "isaforge.conda.solver",
    "isaforge.feedstock.update",
    "isaforge.report.progress",
    "isaforge.survey.patch.apply",
    "isaforge.wheels.bundle",
    "isaforge.wheels.index",
)
"""Each run is forked from a process that has done these imports, which take most of its time."""


def contents(folder):
    """Every name in a folder, with a file's bytes."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def survives_kills(
    folder, *arguments, status=0, again=(), view=contents, meanwhile=None, cwd=None, quick=False
):
    """Killed before any rename or removal in `folder`, `isaforge ARGUMENTS` can be run again.

    It must then end with `status` (or one of `again`) and leave `view(folder)` as an unbroken run
    does. `meanwhile(folder)` asserts what must hold between the kill and the second run. `quick`
    tries only the last of a row of like steps, such as those for the gate's many builds.
    The folder is put back before each kill, and is finished at the end.
    """
    words, folder = [str(word) for word in arguments], folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        start, log = Path(scratch, "start"), Path(scratch, "log")
        if folder.exists():
            shutil.copytree(folder, start, symlinks=True)

        def run(fatal_step=None):
            task = (words, dict(os.environ), cwd or Path.cwd(), log, folder, fatal_step)
            child = _context().Process(target=_run, args=task)
            child.start()
            child.join()
            return child.exitcode

        assert run() == status, log.read_text()
        expected, steps = view(folder), log.with_suffix(".steps").read_text().splitlines()
        assert steps, f"the command renames nothing in {folder}"
        for number, (step, following) in enumerate(itertools.pairwise([*steps, ""])):
            if quick and _kind(step) == _kind(following) and step.endswith(".conda"):
                continue
            shutil.rmtree(folder, ignore_errors=True)
            if start.exists():
                shutil.copytree(start, folder, symlinks=True)
            try:
                assert run(number) == -signal.SIGKILL, log.read_text()
                if meanwhile:
                    meanwhile(folder)
                assert run() in (status, *again), log.read_text()
                _assert_same(view(folder), expected)
            except Exception as failure:
                failure.add_note(f"killed before step {number + 1} of {len(steps)}: {step}")
                raise


def _kind(step):
    return Path(step).parent, Path(step).suffix


def _assert_same(found, expected):
    if isinstance(expected, dict):
        names = sorted(name for name in found | expected if found.get(name) != expected.get(name))
        assert not names, f"these are not as after an unbroken run: {names}"
    assert found == expected


def _context():
    context = multiprocessing.get_context("forkserver")
    commands = pkgutil.walk_packages([str(Path(isaforge.__file__).parent / "cli")], "isaforge.cli.")
    context.set_forkserver_preload([*_PRELOADED, *(command.name for command in commands)])
    return context


def _run(words, environment, cwd, log, folder, fatal_step):
    from isaforge.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    with log.open("w") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    sys.addaudithook(_watcher(folder, fatal_step, log.with_suffix(".steps").open("w")))
    sys.argv = ["isaforge", *words]
    main()


def _watcher(folder, fatal_step, record):
    numbers = itertools.count()

    def hook(event, arguments):
        for name, parent in _STEPS.get(event, ()):
            base = "." if arguments[parent] in (None, -1) else f"/proc/self/fd/{arguments[parent]}"
            path = Path(base, os.fsdecode(arguments[name]))
            path = path.parent.resolve() / path.name
            # Within a scratch folder, every moment is like the one before its removal.
            is_scratch = _SCRATCH in str(path.parent if event == "shutil.rmtree" else path)
            if path.is_relative_to(folder) and not is_scratch:
                if next(numbers) == fatal_step:
                    os.kill(os.getpid(), signal.SIGKILL)
                print(event, path, file=record, flush=True)
                return

    return hook
