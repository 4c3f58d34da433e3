"""Rendering a meta.yaml with the conda-build that is on PATH, in a process of its own."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from isaforge.base.process import run
from isaforge.base.programs import find_program
from isaforge.base.scratch import scratch_folder
from isaforge.feedstock.verify.builds import Rendered, RenderedBuild, Rendering, as_lines

_DRIVER = Path(__file__).with_name("conda_build_driver.py")


def conda_build_python() -> Path | None:
    """The Python that conda-build is installed for."""
    if not (program := find_program("conda-build")):
        return None
    folder = program.resolve().parent
    return next((p for p in (folder / "python", folder.parent / "python.exe") if p.exists()), None)


def render_with_conda_build(python: Path, rendering: Rendering) -> Rendered:
    folder = str(rendering.recipe.parent)
    question = {
        "folder": folder,
        "key": rendering.key,
        "pinning": str(rendering.pinning),
        "jobs": [
            {
                "name": job.name,
                "platform": job.platform,
                "file": job.file and str(job.file.resolve()),
            }
            for job in rendering.jobs
        ],
    }
    with scratch_folder() as scratch:
        answer = Path(scratch, "answer.json")
        # Isolated, or our modules beside the driver would hide the standard library's.
        command: list[str | Path] = [python, "-I", _DRIVER, answer]
        process = run(command, given=json.dumps(question).encode(), seconds=rendering.seconds)
        if not answer.exists():
            return rendering.unanswered(process.errors)
        jobs = json.loads(answer.read_text().replace(folder, "").replace(str(scratch), ""))
    return {
        name: found if isinstance(found, str) else [_build(each, rendering.key) for each in found]
        for name, found in jobs.items()
    }


def _build(output: dict[str, Any], key: str) -> RenderedBuild:
    meta = output["meta"]
    build, requirements = meta.pop("build", None) or {}, meta.pop("requirements", None) or {}
    ignored = [build.pop(name, None) for name in ("ignore_run_exports", "ignore_run_exports_from")]
    for name in ("number", "string", "skip", "force_ignore_keys"):
        build.pop(name, None)
    # These hold the other outputs and the whole parent recipe.
    for name in ("outputs", "extra"):
        meta.pop(name, None)
    return RenderedBuild(
        name=meta["package"]["name"],
        variant=tuple((k, str(v)) for k, v in sorted(output["variant"].items()) if k != key),
        level=int(output["level"]),
        string=output["string"],
        number=output["number"],
        noarch=output["noarch"],
        requirements={section: as_lines(specs) for section, specs in requirements.items()},
        ignored_exports=tuple(name for names in ignored for name in as_lines(names)),
        weight=" ".join(as_lines(build.pop("track_features", None))),
        script=as_lines(build.pop("script", None)),
        rest={**meta, **build},
    )
