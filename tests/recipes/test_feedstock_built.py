"""A generated feedstock in conda-forge's tools: rerendered, linted, built, bumped and solved."""

import shutil
from dataclasses import replace

import pytest

from isaforge.base.files import sha256_of
from isaforge.recipes.feedstock.generate import plan_feedstock
from isaforge.recipes.generate import write_generation
from isaforge.spec.model import RemoteSource
from isaforge.spec.reader import read_spec
from support import bot
from support.conda_forge import NUMBERS, build_job, lint, rerender, stand_in_channel
from support.demo import DEMO_SPEC
from support.programs import HASWELL, emulated
from support.server import serving
from support.solvers import micromamba_create, would_install

SPEC = read_spec(DEMO_SPEC)


def linux_jobs(feedstock):
    """By Python and level."""
    return {
        (job.variant["python"][0].partition(".*")[0], *job.variant["microarch_level"]): job
        for job in rerender(feedstock)
        if job.platform == "linux-64"
    }


@pytest.mark.parametrize("form", ["recipe.yaml", pytest.param("meta.yaml", marks=pytest.mark.slow)])
def test_an_abi3_feedstock_gets_one_job_for_each_level_and_passes_the_lint(form, tmp_path):
    spec = replace(
        SPEC,
        source=RemoteSource("https://example.org/mandelbrot-1.0.tar.gz", "a" * 64),
        build=replace(SPEC.build, abi3=True),
        pythons=("3.12", "3.13"),
    )
    write_generation(plan_feedstock(spec, tmp_path, form))
    assert sorted(linux_jobs(tmp_path)) == [("3.12", "1"), ("3.12", "2"), ("3.12", "3")]
    assert "is in fine form" in lint(tmp_path)
    assert plan_feedstock(spec, tmp_path).is_current


@pytest.mark.slow
@pytest.mark.parametrize("form", ["recipe.yaml", "meta.yaml"])
def test_each_cpu_gets_its_level_before_and_after_the_bot(form, tmp_path):
    sums = {}
    for version in ("1.0", "2.0"):
        tree = shutil.copytree(SPEC.source, tmp_path / f"mandelbrot-{version}")
        (tree / "README.md").write_text(version)
        archive = shutil.make_archive(tmp_path / "served" / tree.name, "gztar", tmp_path, tree.name)
        sums[version] = sha256_of(tmp_path / archive)
    feedstock, stand_ins, built = tmp_path / "feedstock", tmp_path / "channel", tmp_path / "built"
    channels = [built, stand_ins, "conda-forge"]
    stand_in_channel(stand_ins, {})

    def build_and_solve():
        for (python, _), job in jobs.items():
            if python == "3.12":
                build_job(feedstock, job.file, [stand_ins.as_uri(), "conda-forge"], built)
        chosen = {
            cpu: would_install("micromamba", ["mandelbrot"], channels, cpu) for cpu in NUMBERS
        }
        return {
            cpu: (own["mandelbrot"].version, int(own["mandelbrot"].build.rpartition("_")[2]))
            for cpu, own in chosen.items()
        }

    with serving(tmp_path / "served") as server:
        source = RemoteSource(f"{server.url}/mandelbrot-1.0.tar.gz", sums["1.0"])
        write_generation(plan_feedstock(replace(SPEC, source=source), feedstock, form))
        jobs = linux_jobs(feedstock)
        bot.rebuild(feedstock / "recipe" / form)
        assert build_and_solve() == {cpu: ("1.0", number + 1) for cpu, number in NUMBERS.items()}
        bot.release(feedstock / "recipe" / form, "2.0", sums["2.0"])
        assert build_and_solve() == {cpu: ("2.0", number) for cpu, number in NUMBERS.items()}

    for model, level in [("core2duo", 1), (HASWELL, 3)]:
        micromamba_create(tmp_path / model, ["mandelbrot"], channels, model=model)
        told = emulated(model, tmp_path / model / "bin/python", "-m", "mandelbrot").stdout
        assert told.startswith(f"x86-64-v{level}: 1600 points")
