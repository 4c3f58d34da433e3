"""A GitHub workflow with one job for each level and Python version, and one that merges them."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.escaping import workflow_expressionless, workflow_text
from isaforge.base.templating import render_template
from isaforge.base.text import redact
from isaforge.recipes.conda import HEADER
from isaforge.spec.model import Spec

_IMAGES = {"2.17": "manylinux2014", "2.28": "manylinux_2_28", "2.34": "manylinux_2_34"}


def github_workflow(spec: Spec, folder: Path) -> str:
    """`folder` is where the other generated files will stand."""
    places = {"spec": spec.file.resolve(), "generated": folder.resolve()}
    if isinstance(spec.source, Path):
        is_folder = spec.source.is_dir()
        places["project"] = spec.source / (spec.build.directory or "") if is_folder else spec.source
    root = _repository(list(places.values()))
    paths = {name: path.relative_to(root).as_posix() for name, path in places.items()}
    return render_template(
        "build/github.yml.j2",
        spec=spec,
        header=HEADER,
        paths={"project": None} | paths,
        channels=[workflow_expressionless(shlex.quote(redact(each))) for each in spec.channels],
        image=_IMAGES.get(spec.glibc or ""),
        config_settings=shlex.join(_config_settings(spec.build.args)),
        text=workflow_text,
    )


def _repository(places: list[Path]) -> Path:
    """The top of the git repository that holds all of `places`, or else their common folder."""
    shared = [each for each in places[0].parents if all(p.is_relative_to(each) for p in places)]
    if not shared:
        message = "the spec, the source and the output are on different drives"
        raise IsaforgeError(message, "put them in the repository that the workflow will build")
    return next((each for each in shared if (each / ".git").exists()), shared[0])


def _config_settings(args: tuple[str, ...]) -> list[str]:
    settings = (re.sub(r"^(-C|--config-settings?=?)", "", arg) for arg in args)
    return [setting for setting in settings if setting and not setting.startswith("-")]
