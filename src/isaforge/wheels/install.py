"""Handing a chosen wheel to pip."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path

from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_files import ZipEntry, write_wheel
from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import started
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact
from isaforge.wheels.choose import Choice
from isaforge.wheels.markers import settled_metadata


def install_wheel(
    choice: Choice,
    pip_options: Sequence[str] = (),
    progress: Progress = SILENT,
    *,
    pins: Sequence[str] = (),
) -> None:
    """Install the wheel, and its dependencies from the same source or from pip's own index.

    `pins` are further requirements, which fix the versions of those dependencies.
    """
    if not (chosen := choice.chosen):
        raise IsaforgeError(f"no wheel of {choice.requirement.name} was chosen")
    extras = f"[{','.join(sorted(choice.requirement.extras))}]" if choice.requirement.extras else ""
    with scratch_folder() as scratch:
        wheel = _for_pip(chosen.path.absolute(), scratch)
        sources = source_options(choice.source, chosen.path)
        _pip_install(choice, [*sources, f"{wheel}{extras}", *pins, *pip_options], progress)
        if choice.python.has_release_of(chosen.offer.name):
            # pip keeps an installed wheel of the same version, whichever CPU that was built for.
            again = [str(wheel), *pip_options, "--force-reinstall", "--no-deps"]
            _pip_install(choice, again, progress)


def _for_pip(path: Path, scratch: Path) -> Path:
    """pip refuses a label in a wheel's name, and a variant marker in its requirements."""
    with open_wheel(path) as wheel:
        metadata, folder = settled_metadata(wheel), wheel.dist_info.name
        if not wheel.name.label and metadata == wheel.metadata:
            return path
        copy = scratch / str(wheel.name.with_label(None))
        write_wheel(
            copy, folder, {**wheel.members, f"{folder}/METADATA": ZipEntry.of(bytes(metadata))}
        )
    return copy


def _pip_install(choice: Choice, arguments: Sequence[str], progress: Progress) -> None:
    command = [*choice.python.pip(), "install", "--disable-pip-version-check", *arguments]
    with started(command, stdin=None, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as pip:
        for line in pip.stdout or ():
            progress.note(redact(line.decode(errors="replace").rstrip()))
    if pip.returncode:
        raise IsaforgeError(
            f"pip could not install {choice.requirement.name}", "see its message above"
        )


def source_options(source: str, wheel: Path) -> list[str]:
    """The options with which pip finds the packages beside a wheel."""
    folder = local_path(source)
    if not folder:
        return ["--extra-index-url", source]
    if (folder / "index.html").is_file():
        return ["--extra-index-url", folder.resolve().as_uri()]
    # pip looks in no subfolder, and the parts of a split bundle lie beside their front wheel.
    folders = dict.fromkeys([wheel.parent.resolve(), folder.resolve()])
    return [f"--find-links={each.as_uri()}" for each in folders]
