"""Handing a chosen wheel to pip."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact
from isaforge.wheels.choose import Choice


def install_wheel(
    choice: Choice, pip_options: Sequence[str] = (), progress: Progress = SILENT
) -> None:
    """Install the wheel, and its dependencies from the same source or from pip's own index."""
    if not (chosen := choice.chosen):
        raise IsaforgeError(f"no wheel of {choice.requirement.name} was chosen")
    extras = f"[{','.join(sorted(choice.requirement.extras))}]" if choice.requirement.extras else ""
    with tempfile.TemporaryDirectory(prefix="isaforge-") as scratch:
        wheel = chosen.path.absolute()
        if chosen.offer.name.label:  # pip refuses a label in the file name, and only there.
            wheel = Path(scratch, str(chosen.offer.name.with_label(None)))
            shutil.copyfile(chosen.path, wheel)
        _pip_install(choice, [f"{wheel}{extras}", *pip_options], progress)
        if choice.python.has_release_of(chosen.offer.name):
            # pip keeps an installed wheel of the same version, whichever CPU that was built for.
            _pip_install(
                choice, [str(wheel), *pip_options, "--force-reinstall", "--no-deps"], progress
            )


def _pip_install(choice: Choice, arguments: Sequence[str], progress: Progress) -> None:
    options = ["--disable-pip-version-check", *_source_options(choice.source)]
    with subprocess.Popen(
        [*choice.python.pip(), "install", *options, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as pip:
        for line in pip.stdout or ():
            progress.note(redact(line.rstrip()))
    if pip.returncode:
        raise IsaforgeError(
            f"pip could not install {choice.requirement.name}", "see its message above"
        )


def _source_options(source: str) -> list[str]:
    folder = local_path(source)
    if not folder:
        return ["--extra-index-url", source]
    is_index = (folder / "index.html").is_file()
    return ["--extra-index-url" if is_index else "--find-links", folder.resolve().as_uri()]
