"""A feedstock of each format: levelled, rerendered, built job by job, and solved for each CPU.

The channel holds stand-ins of our own for conda-forge's gate and its activation package. By default
the compilers are stand-ins too, which call this machine's; the slow tests use conda-forge's gcc.
"""

import shutil

import pytest

from isaforge.feedstock.parse.jobs import read_jobs
from support.conda_forge import NUMBERS, PINNING, build_job, lint, rerender, stand_in_channel
from support.feedstocks import SHAPES, copy_shape
from support.programs import HASWELL, ROOT, emulated, isaforge, isaforge_json, need
from support.solvers import SOLVERS, micromamba_create, would_install

RECIPE_YAML = """\
package:
  name: saxpy
  version: 1.0.0

source:
  path: src

build:
  number: 0
  skip: not linux
  script: |
    mkdir -p $PREFIX/bin
    $CC $CFLAGS $LDFLAGS saxpy.c -o $PREFIX/bin/saxpy
    rustc $CARGO_BUILD_RUSTFLAGS --print cfg > $PREFIX/rust-cfg.txt

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('rust') }}
    - ${{ stdlib('c') }}

tests:
  - script: saxpy

about:
  homepage: https://example.org/saxpy
  license: MIT
  license_file: LICENSE
  summary: Scales and adds two vectors

extra:
  recipe-maintainers:
    - conda-forge/saxpy
"""


@pytest.mark.parametrize(
    "shape",
    [s if s == "v1-split" else pytest.param(s, marks=pytest.mark.slow) for s in SHAPES],
)
def test_smithy_writes_the_jobs_that_were_promised_and_has_no_new_complaint(shape, tmp_path):
    feedstock = copy_shape(shape, tmp_path)
    tool = "rattler-build" if shape.startswith("v1") else "conda-build"
    (feedstock / "conda-forge.yml").write_text(f"conda_build_tool: {tool}\n")
    (recipe,) = [file for file in feedstock.glob("recipe/*") if file.stem in ("meta", "recipe")]
    with recipe.open("a") as text:
        text.write(
            "\nabout:\n  license: MIT\n\nextra:\n  recipe-maintainers:\n    - conda-forge/demo\n"
        )
    jobs, complaints = len(rerender(feedstock)), lint(feedstock)
    arguments = ["feedstock", feedstock, "--no-verify", "--rerender", "--pinning", PINNING]
    (report,) = isaforge_json("feedstock", *arguments)["feedstocks"]
    assert len(read_jobs(feedstock)) == jobs + report["jobs_added"]
    assert lint(feedstock) == complaints


@pytest.mark.parametrize("recipe", ["meta.yaml", "recipe.yaml"])
@pytest.mark.parametrize("gcc", ["local", pytest.param("conda-forge", marks=pytest.mark.slow)])
def test_each_cpu_gets_the_build_of_its_level(recipe, gcc, tmp_path):
    need("conda-smithy")
    feedstock = shutil.copytree(ROOT / "examples/feedstock", tmp_path / "saxpy-feedstock")
    if recipe == "recipe.yaml":
        (feedstock / "recipe/meta.yaml").unlink()
        (feedstock / "recipe/recipe.yaml").write_text(RECIPE_YAML)
        (feedstock / "conda-forge.yml").write_text("conda_build_tool: rattler-build\n")
    complaints = lint(feedstock)

    report = isaforge("feedstock", feedstock, "--rerender", "--pinning", PINNING).stdout
    assert "nothing else changed" in report
    assert lint(feedstock) == complaints
    jobs = read_jobs(feedstock)
    assert [job.variant["microarch_level"] for job in jobs] == [("1",), ("2",), ("3",)]

    stand_ins, built = tmp_path / "channel", tmp_path / "built"
    pins = {key: values[0] for key, values in jobs[0].variant.items() if values}
    stand_in_channel(stand_ins, pins, with_gcc=gcc == "local", with_rust=True)
    upstream = [] if gcc == "local" else ["conda-forge"]
    for job in jobs:
        build_job(feedstock, job.file, [stand_ins.as_uri(), *upstream], built)

    channels = [built, stand_ins, *upstream]
    for solver in SOLVERS if gcc == "local" else ["micromamba"]:
        chosen = {cpu: would_install(solver, ["saxpy"], channels, cpu)["saxpy"] for cpu in NUMBERS}
        assert {cpu: int(c.build.rpartition("_")[2]) for cpu, c in chosen.items()} == NUMBERS

    for model, level, feature in [
        ("core2duo", 1, "sse2"),
        ("Nehalem", 2, "sse4.2"),
        (HASWELL, 3, "avx2"),
    ]:
        prefix = tmp_path / model
        micromamba_create(prefix, ["saxpy"], channels, model=model)
        assert emulated(model, prefix / "bin/saxpy").stdout == f"v{level} 1047552\n"
        if recipe == "recipe.yaml":
            features = (prefix / "rust-cfg.txt").read_text()
            assert (f'"{feature}"' in features, '"avx2"' in features) == (True, level == 3)
