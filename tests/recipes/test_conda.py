"""The generated recipes, in the hands of conda-forge's own tools."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import rattler_build

from isaforge.levels.names import CONDA_FORGE_GATE
from isaforge.recipes.generate import plan_generation, write_generation
from isaforge.spec.matrix import build_string, jobs_of
from isaforge.spec.model import Cuda, Needs, SpecTests
from isaforge.spec.reader import read_spec
from support import bot
from support.demo import DEMO_SPEC
from support.programs import ROOT, need, run
from support.solvers import would_install

HOSTILE = """It's "a" $(touch pwned) {{ x }} ${{ y }} {% z %} {# c #} \\n é: # [win]"""
RENDER_META = """
import json, sys
from conda_build import api
system, arch = sys.argv[2].split("-")
config = api.Config(host_platform=system, host_arch=arch, platform=system, arch=arch, verbose=False)
rendered = api.render(sys.argv[1], config=config, finalize=False, bypass_env_check=True)
print(json.dumps([
    [meta.build_id(), meta.build_number(), meta.meta["requirements"]["run"],
     meta.meta["about"]["summary"], meta.meta["source"]["path"]]
    for meta, _, _ in rendered
]))
"""


def generated(spec, folder):
    write_generation(plan_generation(spec, folder))
    return folder


def render_meta(folder, platform):
    python = Path(need("conda-build")).with_name("python")
    output = run(python, "-c", RENDER_META, folder / "conda-build", platform).stdout
    return json.loads(output.splitlines()[-1])


def rendered_recipes(folder, platform):
    config = rattler_build.PlatformConfig(target_platform=platform)
    variants = rattler_build.VariantConfig.from_file_with_context(
        folder / "rattler-build/variants.yaml", rattler_build.JinjaConfig(platform=config)
    )
    recipe = rattler_build.Stage0Recipe.from_file(folder / "rattler-build/recipe.yaml")
    rendered = recipe.render(variants, rattler_build.RenderConfig(platform=config))
    return [variant.recipe.to_dict() for variant in rendered]


def render_recipe(folder, platform):
    return [
        [
            each["build"]["string"],
            each["build"]["number"],
            each["requirements"]["run"],
            each["about"]["summary"],
            each["source"][0]["path"],
        ]
        for each in rendered_recipes(folder, platform)
    ]


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    folder, spec = tmp_path_factory.mktemp("crossed"), read_spec(DEMO_SPEC)
    spec = replace(
        spec,
        source=shutil.copytree(spec.source, folder / "a {{ b }} ${{ c }} # [d]"),
        about=replace(spec.about, summary=HOSTILE),
        build=replace(spec.build, number=7),
        levels=(1, 4),
        pythons=("3.10", "3.13"),
        cuda=Cuda("12.9", ("7.5", "10.0")),
        gate=CONDA_FORGE_GATE,
        test=SpecTests(("a",), (HOSTILE,), ("README.md",), Needs(("b",)), {1: Needs(("c <2",))}),
    )
    return spec, generated(spec, folder / "out")


@pytest.mark.parametrize(
    ("render", "platform"),
    [(render_meta, "linux-64"), *((render_recipe, p) for p in ("linux-64", "osx-64", "win-64"))],
)
def test_levels_cross_with_the_other_axes_and_text_stays_text(crossed, render, platform):
    spec, folder = crossed
    builds = render(folder, platform)
    expected = [build_string(spec, job) for job in jobs_of(spec) if job.kind == "conda"]
    assert sorted(build[0] for build in builds) == sorted(expected)
    assert len(expected) == 8 and "py313_cuda100_x86_64_v4_307" in expected
    for string, number, needs, summary, path in builds:
        is_v4 = "_v4_" in string
        assert number == (307 if is_v4 else 7)
        assert [each for each in needs if "level" in each] == [f"{CONDA_FORGE_GATE} >=4"] * is_v4
        assert (summary, Path(path).name) == (HOSTILE, spec.source.name)


@pytest.mark.parametrize(
    ("render", "file"),
    [
        pytest.param(render_meta, "conda-build/meta.yaml", marks=pytest.mark.slow),
        (render_recipe, "rattler-build/recipe.yaml"),
    ],
)
def test_the_levels_survive_conda_forges_bot(render, file, tmp_path):
    folder = generated(read_spec(DEMO_SPEC), tmp_path)
    bot.rebuild(folder / file)
    assert sorted(build[1] for build in render(folder, "linux-64")) == [1, 101, 201]
    bot.release(folder / file, "2.0")
    assert "py311_x86_64_v3_200" in [build[0] for build in render(folder, "linux-64")]
    assert (
        "1.0" not in (folder / file).read_text() + (folder / file).with_name("build.sh").read_text()
    )


@pytest.mark.parametrize("render", [render_meta, render_recipe])
def test_abi3_is_built_once_and_markers_pick_their_pythons(render, tmp_path):
    spec = read_spec(DEMO_SPEC)
    run_needs = ('old; python_version < "3.12"', 'colorama; os_name == "nt"', "x; os_name != 'nt'")
    spec = replace(
        spec,
        levels=(2,),
        pythons=("3.11", "3.12", "3.14t"),
        build=replace(spec.build, abi3=True, run_exports=("x.x",)),
        requirements=replace(spec.requirements, run=run_needs),
    )
    builds = {build[0]: build[2][1:-1] for build in render(generated(spec, tmp_path), "linux-64")}
    assert builds == {"py311_x86_64_v2_100": ["old", "x"], "py314t_x86_64_v2_100": ["x"]}
    independent = {
        each["build"]["string"][:6]: each["build"].get("python", {}).get("version_independent")
        for each in rendered_recipes(tmp_path, "linux-64")
    }
    assert independent["py311_"] and not independent["py314t"]


@pytest.mark.parametrize("render", [render_meta, render_recipe])
def test_another_architecture_gets_one_ordinary_build(render):
    ((string, number, needs, *_),) = render(ROOT / "recipes/mandelbrot", "linux-aarch64")
    assert "x86" not in string and (number, needs) == (0, ["python"])


@pytest.mark.parametrize(("listed", "bundled"), [("", False), ('rand = "0.9"', True)])
def test_a_rust_recipe_gathers_licences_where_there_are_crates(tmp_path, listed, bundled):
    (tmp_path / "Cargo.toml").write_text(f"[dependencies]\n{listed}\n[profile.release]\n")
    spec = replace(read_spec(ROOT / "variants/popcount-rust.yaml"), source=tmp_path, levels=(1,))
    (recipe,) = rendered_recipes(generated(spec, tmp_path / "out"), "linux-64")
    assert ("cargo-bundle-licenses" in recipe["requirements"]["build"]) == bundled
    assert ("THIRDPARTY.yml" in str(recipe["about"]["license_file"])) == bundled


def test_conda_smithy_accepts_the_recipes_in_both_formats():
    recipes = [path.parent for path in ROOT.glob("recipes/*/*/build.sh")]
    told = run(need("conda-smithy"), "lint", *recipes).stdout
    assert told.count("is in fine form") == len(recipes) == 8


@pytest.fixture(scope="module")
def c_example(tmp_path_factory):
    spec = replace(read_spec(ROOT / "variants/popcount-c.yaml"), levels=(1, 2))
    spec = replace(spec, test=replace(spec.test, files=("Makefile",), needs=Needs(("make",))))
    return generated(spec, tmp_path_factory.mktemp("c-example"))


def rattler_build_into(channel, recipe, *options):
    command = [need("rattler-build"), "build", "--recipe", recipe, "--output-dir", channel]
    run(*command, *options, env={"CONDA_OVERRIDE_ARCHSPEC": "x86_64_v2"})


def test_rattler_build_makes_a_channel_that_selects_from_the_files_alone(c_example, tmp_path):
    rattler_build_into(tmp_path, c_example / "selector", "--test", "skip")
    rattler_build_into(tmp_path, c_example / "rattler-build")
    for specs, cpu, build in [
        (["popcount-c"], "zen9", "x86_64_v1_0"),
        (["popcount-c"], "haswell", "x86_64_v2_100"),
        (["popcount-c-x86-64-v1"], "haswell", "x86_64_v1_0"),
    ]:
        chosen = would_install("rattler", specs, [tmp_path, "conda-forge"], cpu)
        assert chosen["popcount-c"].build == build


@pytest.mark.slow
def test_conda_build_builds_and_tests_every_level_from_the_files_alone(c_example, tmp_path):
    rattler_build_into(tmp_path / "gate", c_example / "selector", "--test", "skip")
    run(
        *(need("conda-build"), c_example / "conda-build", "--croot", tmp_path / "out"),
        *("--override-channels", "-c", tmp_path / "gate", "-c", "conda-forge"),
        env={"CONDA_OVERRIDE_ARCHSPEC": "x86_64_v2"},
    )
    assert sorted(path.name for path in tmp_path.glob("out/linux-64/*.conda")) == [
        "popcount-c-1.0.0-x86_64_v1_0.conda",
        "popcount-c-1.0.0-x86_64_v2_100.conda",
    ]
