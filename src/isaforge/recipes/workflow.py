"""A GitHub workflow with one job for each level and Python version, and one that merges them."""

from __future__ import annotations

import posixpath
import shlex
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.escaping import workflow_expressionless, workflow_text
from isaforge.base.templating import render_template
from isaforge.base.text import redact
from isaforge.recipes.scripts import HEADER
from isaforge.recipes.sources import patch_files
from isaforge.spec.model import Spec
from isaforge.spec.pythons import is_free_threaded, variant_python


def github_workflow(spec: Spec, folder: Path) -> str:
    """`folder` is where the other generated files will stand."""
    source, places = spec.source, {"spec": spec.file.resolve(), "generated": folder.resolve()}
    if isinstance(source, Path):
        places["source"] = source
    root = _repository(list(places.values()))
    paths = {name: path.relative_to(root).as_posix() for name, path in places.items()}
    is_archive = not (isinstance(source, Path) and source.is_dir())
    top = "." if is_archive else paths["source"]
    return render_template(
        "build/github.yml.j2",
        spec=spec,
        header=HEADER,
        paths={"source": None} | paths,
        project=posixpath.normpath(posixpath.join(top, spec.build.directory or "")),
        is_archive=is_archive,
        is_zip=(source.name if isinstance(source, Path) else source.url).endswith(".zip"),
        patches=[_word(f"rattler-build/{name}") for name in patch_files(spec)],
        free_threaded={p: variant_python(p) for p in spec.pythons if is_free_threaded(p)},
        channels=[_word(redact(each)) for each in spec.channels],
        text=workflow_text,
    )


def _word(text: str) -> str:
    return workflow_expressionless(shlex.quote(text))


def _repository(places: list[Path]) -> Path:
    """The top of the git repository that holds all of `places`, or else their common folder."""
    shared = [each for each in places[0].parents if all(p.is_relative_to(each) for p in places)]
    if not shared:
        message = "the spec, the source and the output are on different drives"
        raise IsaforgeError(message, "put them in the repository that the workflow will build")
    return next((each for each in shared if (each / ".git").exists()), shared[0])
