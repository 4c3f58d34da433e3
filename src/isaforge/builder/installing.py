"""Installing one build in a new environment, in which it is then tested or timed."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from isaforge.artifacts.wheel_name import WheelName
from isaforge.builder.context import BuildContext
from isaforge.builder.log import Log
from isaforge.conda.channels.index import publish
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.gate import level_gate
from isaforge.isa.names import level_cpu
from isaforge.levels.variables import clean_environment
from isaforge.spec.matrix import Job, narrowed
from isaforge.spec.model import RUNNING_PYTHON, Needs
from isaforge.spec.pythons import conda_python
from isaforge.tracing.launch import Launch


def install(context: BuildContext, job: Job, artifact: Path, prefix: Path, log: Log) -> None:
    """With the Python of `job`, the tests' requirements, and dependencies that suit its level."""
    needs = narrowed(context.spec, job).test.needs
    if job.kind == "conda":
        _install_package(context, job, artifact, prefix, needs)
    else:
        _install_wheel(context, job, artifact, prefix, needs, log)


def launch_in(context: BuildContext, files: Iterable[str], prefix: Path, folder: Path) -> Launch:
    """A folder with only these files of the source, so that nothing else is imported from it."""
    folder.mkdir()
    for pattern in files:
        exact = context.source / pattern
        for path in [exact] if exact.exists() else context.source.glob(pattern):
            target = folder / path.relative_to(context.source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, target, dirs_exist_ok=True)
            else:
                shutil.copy2(path, target)
    env = clean_environment() | {"CONDA_PREFIX": str(prefix), "PYTHONNOUSERSITE": "1"}
    return Launch(folder, env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)


def _install_package(
    context: BuildContext, job: Job, package: Path, prefix: Path, needs: Needs
) -> None:
    spec, channel = context.spec, prefix.with_name("channel")
    publish(channel, [package, *level_gate(spec.gate)])
    wanted = [f"{spec.name} =={spec.version} {package.stem.rpartition('-')[2]}", *needs.conda]
    wanted += conda_python(job.python) if job.python else []
    own = open_channels([str(channel)], override=True)
    context.create(prefix, wanted, level_cpu(job.level), own)


def _install_wheel(
    context: BuildContext, job: Job, wheel: Path, prefix: Path, needs: Needs, log: Log
) -> None:
    python = Path(sys.executable)
    if job.python and job.python != RUNNING_PYTHON:
        python = context.tools(conda_python(job.python)) / "bin" / "python"
    # pip refuses a labelled name.
    plain = prefix.with_name(str(WheelName.parse(wheel.name).with_label(None)))
    shutil.copyfile(wheel, plain)
    log.run([python, "-m", "venv", "--without-pip", prefix], prefix.parent)
    pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", prefix, "install", "--quiet"]
    log.run([*pip, plain, *needs.pypi], prefix.parent)
