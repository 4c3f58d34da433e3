"""Feedstocks to edit, and what the real builders make of them."""

import shutil
import textwrap

from isaforge.feedstock.edit.changes import Request
from isaforge.feedstock.parse.feedstock import open_feedstock
from isaforge.feedstock.parse.jobs import CiJob
from isaforge.feedstock.results import Refusal
from isaforge.feedstock.update import Steps, update_feedstocks
from isaforge.feedstock.verify.builds import Rendering
from isaforge.feedstock.verify.rattler_driver import render_jobs
from isaforge.feedstock.verify.render_conda_build import conda_build_python, render_with_conda_build
from support.programs import DATA, need

SHAPES = sorted(path.name for path in (DATA / "feedstocks").iterdir())

_PACKAGE = 'package:\n  name: demo\n  version: "1"\n'


def copy_shape(name, folder):
    return shutil.copytree(DATA / "feedstocks" / name, folder / name)


def write_feedstock(folder, files):
    """Write files, named from the recipe folder."""
    for name, text in files.items():
        path = folder / "recipe" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
    return folder


def meta_yaml(build="number: 0", *, header="", language="c", rest=""):
    """A compiled package's meta.yaml, around the lines that a test is about."""
    build = textwrap.indent(textwrap.dedent(build).strip(), "  ")
    requirements = f"requirements:\n  build:\n    - {{{{ compiler('{language}') }}}}\n"
    return f"{textwrap.dedent(header)}{_PACKAGE}\nbuild:\n{build}\n\n{requirements}{rest}"


def recipe_yaml(build="number: 0", **parts):
    return meta_yaml(build, **parts).replace("- {{ compiler", "- ${{ compiler")


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def level(folder, *, verify=False, **request):
    """Edit a feedstock that must not be refused."""
    (result,) = update_feedstocks([folder], Request(**request), Steps(verify=verify))
    assert not isinstance(result, Refusal), result.problems
    if verify:
        assert result.verification.jobs
        assert result.verification.skipped is None
    return result


def refusal(folder, **request):
    """The problem for which a feedstock is refused, with nothing written."""
    before = snapshot(folder)
    (result,) = update_feedstocks([folder], Request(**request), Steps(verify=False))
    assert isinstance(result, Refusal), "the feedstock was edited"
    assert snapshot(folder) == before
    return result.problems[0]


def rendered(folder, *platforms):
    """For each platform, the builds that conda-build or rattler-build would make."""
    feedstock = open_feedstock(folder)
    jobs = tuple(CiJob(platform, platform, {}) for platform in platforms)
    pinning = folder.parent / "pinning.yaml"
    pinning.write_text("python:\n  - '3.12'\nc_stdlib:\n  - sysroot\n")
    recipe = feedstock.recipe
    asked = Rendering(recipe.path, feedstock.config.path, recipe.key, jobs, pinning)
    if recipe.has_selectors:
        need("conda-build")
        answer = render_with_conda_build(conda_build_python(), asked)
    else:
        answer = render_jobs(asked)
    assert not any(isinstance(builds, str) for builds in answer.values()), answer
    return [answer[platform] for platform in platforms]
