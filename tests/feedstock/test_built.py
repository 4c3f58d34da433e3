"""A feedstock of each format: levelled, rerendered, built job by job, and solved for each CPU.

The channel holds stand-ins of our own for conda-forge's gate and its activation package. By default
the compilers are stand-ins too, which call this machine's; the slow tests use conda-forge's gcc.
"""

import json
import shutil

import pytest

from isaforge.conda.channels.index import publish
from isaforge.conda.gate import level_gate
from isaforge.conda.package import Package, write_package
from isaforge.feedstock.parse.jobs import read_jobs
from isaforge.levels.names import CONDA_FORGE_GATE
from support.feedstocks import SHAPES, copy_shape
from support.programs import HASWELL, ROOT, TOOLS, emulated, isaforge, isaforge_json, need, run
from support.solvers import SOLVERS, micromamba_create, would_install

PINNING = TOOLS / "conda_build_config.yaml"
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
# What each CPU must get. The last is a name that no gate knows.
NUMBERS = {"core2": 0, "nehalem": 100, "haswell": 200, "icelake": 200, "zen9": 0}


def activation(package, script, channel, **more):
    name = f"etc/conda/activate.d/~{package.name}.sh"
    return write_package(package, channel, {name: script.encode(), **more})


def stand_in_channel(channel, pins, *, with_gcc):
    scratch = channel.with_name("stand-ins")
    packages = []
    for level in (2, 3):
        export = json.dumps({"strong": [f"{CONDA_FORGE_GATE} >={level}"]}).encode()
        package = Package("x86_64-microarch-level", str(level), "0", depends=("__unix",))
        script = f'export CFLAGS="$CFLAGS -march=x86-64-v{level}"\n'
        packages.append(activation(package, script, scratch, **{"info/run_exports.json": export}))
    sysroot = run(need("rustc"), "--print", "sysroot").stdout.strip()
    rust = Package("rust_linux-64", "1", "0")
    packages.append(activation(rust, f'export PATH="{sysroot}/bin:$PATH"\n', scratch))
    if with_gcc:
        gcc = Package("gcc_linux-64", pins["c_compiler_version"], "0")
        script = f'export CC={need("gcc")} CFLAGS="-march=nocona -O3"\n'
        packages.append(activation(gcc, script, scratch))
        packages.append(Package("sysroot_linux-64", pins["c_stdlib_version"], "0"))
    publish(channel, [*level_gate(CONDA_FORGE_GATE), *packages])


def build_job(feedstock, job, channels, output):
    recipe = feedstock / "recipe"
    # The job's own channels would be conda-forge's.
    pins = job.read_text().replace("channel_sources:\n- conda-forge\n", "")
    (local := output.with_name(job.name)).write_text(pins)
    options = ["-m", local, *(word for channel in channels for word in ("-c", channel))]
    # A machine below every level: the build must not need the CPU that it builds for.
    env = {"CONDA_OVERRIDE_ARCHSPEC": "x86_64", "CONDA_PKGS_DIRS": output.with_name("pkgs")}
    if (recipe / "meta.yaml").exists():
        places = ["--croot", output.with_name("croot"), "--output-folder", output]
        quick = ["--override-channels", "--no-test", "--no-anaconda-upload"]
        run(need("conda-build"), recipe, *options, *places, *quick, env=env)
    else:
        places = ["--recipe", recipe, "--output-dir", output]
        run(need("rattler-build"), "build", *options, *places, "--test", "skip", env=env)


def lint(feedstock):
    result = run(need("conda-smithy"), "lint", "recipe", cwd=feedstock, status=None)
    assert "Traceback" not in result.stderr
    return result.stdout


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
    offline = ["--no-check-uptodate", "--exclusive-config-file", PINNING]
    run(need("conda-smithy"), "rerender", *offline, cwd=feedstock)
    jobs, complaints = len(read_jobs(feedstock)), lint(feedstock)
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
    stand_in_channel(stand_ins, pins, with_gcc=gcc == "local")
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
