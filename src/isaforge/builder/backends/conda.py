"""Building one conda package from the generated recipe, with either builder."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.process import own_module
from isaforge.base.programs import require_program
from isaforge.builder.context import BuildContext
from isaforge.conda.channels.settings import load_settings
from isaforge.conda.solver import Solver
from isaforge.isa.host import host_cpu
from isaforge.isa.names import level_cpu
from isaforge.recipes.conda import RECIPES, Site
from isaforge.recipes.requirements import LICENSE_BUNDLER, may_use_crates
from isaforge.spec.matrix import Job, narrowed
from isaforge.spec.pythons import conda_python

_REMEDY = (
    "mend the cause and run the command again; a conda build sees only the libraries in the spec's"
    " requirements.host, and glibc 2.17 unless the spec's glibc says otherwise"
)


def build_package(context: BuildContext, job: Job, builder: str, work: Path) -> Path:
    recipe, output = work / "recipe", work / "output"
    spec = replace(narrowed(context.spec, job), source=context.source, patches=())
    has_bundler = not may_use_crates(spec) or Solver(context.channels).has(LICENSE_BUNDLER)
    if not has_bundler:
        context.progress.warn(
            f"no channel has {LICENSE_BUNDLER}, so {job} lacks its crates' licences"
        )
    site = Site(recipe, source_is_clean=True, has_license_bundler=has_bundler)
    write_files({recipe / name: text for name, text in RECIPES[builder](spec, site).items()})
    # Otherwise the host environment has this machine's level, which static linking carries in.
    cpu = level_cpu(min(job.level, host_cpu().level))
    env = load_settings().environment() | {"CONDA_OVERRIDE_ARCHSPEC": cpu.archspec}
    # The embedded builder would say only that it cannot resolve them, and not why.
    python = conda_python(job.python) if job.python else []
    python += ["python-abi3"] * spec.build.abi3
    for wanted in filter(None, [spec.requirements.build, [*python, *spec.requirements.host]]):
        context.solve(wanted, cpu)
    channels = [channel.url for channel in context.channels]
    log = context.log(job, "build", _REMEDY)
    if builder == "conda-build":
        log.run(_conda_build(recipe, output, channels), work, env)
    else:
        request = {"recipe": str(recipe), "output": str(output), "channels": channels}
        child = own_module("isaforge.builder.backends.embedded")
        log.run(child, work, env, json.dumps(request))
    packages = [*output.glob("linux-64/*.conda")]
    if len(packages) != 1:
        message = f"{builder} made {len(packages)} packages for {job}, not one:\n{log.excerpt()}"
        raise IsaforgeError(message, "look in the log for why")
    return packages[0]


def _conda_build(recipe: Path, output: Path, channels: list[str]) -> list[str | Path]:
    remedy = "conda install conda-build, or leave out --builder to use the embedded builder"
    return [
        require_program("conda-build", remedy),
        recipe,
        *("--no-test", "--no-anaconda-upload", "--package-format", "2", "--override-channels"),
        *("--croot", recipe.with_name("croot"), "--output-folder", output),
        *(f"--channel={channel}" for channel in channels),
    ]
