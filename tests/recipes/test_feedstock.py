"""A generated feedstock: what it builds, and what regenerating it keeps."""

import re
import shutil
from dataclasses import replace

import pytest

from isaforge.base.errors import InvalidInputError
from isaforge.recipes.feedstock.generate import plan_feedstock
from isaforge.recipes.generate import write_generation
from isaforge.spec.model import BuildSettings, Needs, RemoteSource, Requirements, SpecTests
from isaforge.spec.reader import read_spec
from support import bot
from support.demo import DEMO_SPEC
from support.feedstocks import copy_shape, level, rendered, snapshot
from support.programs import ROOT, isaforge, isaforge_json, need, run

FORMATS = ("recipe.yaml", "meta.yaml")
SOURCE = RemoteSource("https://example.org/v1.0/mandelbrot-1.0.tar.gz", "a" * 64)
SPEC = replace(read_spec(DEMO_SPEC), source=SOURCE)
NEXT = replace(SPEC, version="2.0", source=RemoteSource(SOURCE.url.replace("1.0", "2.0"), "c" * 64))
WITH_NUMPY = replace(SPEC, requirements=Requirements(host=("numpy >=2", "cython")))
NOTE = "# Ask before you drop a platform.\n"


def generate(spec, folder, form=None, platforms=(), force=False):
    generation = plan_feedstock(spec, folder, form, platforms, force=force)
    write_generation(generation, force=force)
    return generation


def recipe_of(spec, folder, form="recipe.yaml"):
    generate(spec, folder, form)
    return folder / "recipe" / form


def numbers(folder, platform="linux-64"):
    return sorted(build.number for build in rendered(folder, platform)[0])


def test_the_committed_feedstock_is_current():
    generation = plan_feedstock(read_spec(DEMO_SPEC), ROOT / "recipes/mandelbrot-feedstock")
    assert generation.is_current and not generation.kept, "make recipes"


def test_the_command_writes_the_two_parts_and_then_finds_nothing_to_do(tmp_path):
    command = ["generate", DEMO_SPEC, "-o", tmp_path, "--feedstock"]
    isaforge(*command, "--check", status=1)
    report = isaforge_json("generate", *command, "--format", "meta.yaml", "--platforms", "linux-64")
    assert "source.url" in report["warnings"][0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["conda-forge.yml", "recipe"]
    assert "up to date" in isaforge(*command, "--check").stdout
    assert not level(tmp_path).written


def test_unix_gets_levels_and_windows_does_if_asked(tmp_path):
    folder = tmp_path / "feedstock"
    generate(SPEC, folder)
    platforms = ("linux-64", "osx-64", "win-64", "linux-aarch64")
    assert [numbers(folder, each) for each in platforms] == [[0, 100, 200]] * 2 + [[0]] * 2
    generate(SPEC, folder, platforms=platforms[:3])
    assert numbers(folder, "win-64") == [0, 100, 200]


@pytest.mark.parametrize("form", FORMATS)
def test_it_follows_conda_forges_habits(form, tmp_path):
    hashed = f"https://example.org/packages/12/34/{'e' * 60}/Mandel_Brot-1.0.tar.gz"
    text = recipe_of(replace(WITH_NUMPY, source=replace(SOURCE, url=hashed)), tmp_path, form)
    text = re.sub(r"\$?\{\{ (\w+) \}\}", r"<\1>", text.read_text())
    assert "/packages/source/m/mandel-brot/Mandel_Brot-<version>.tar.gz\n" in text
    assert re.search(r"- cross-python_<target_platform>.*\n +- numpy.*\n +- cython", text)
    assert "numpy >=2" not in text and re.search("pip[ _]check", text)


def test_a_test_requirement_of_one_level_is_there_alone(tmp_path):
    test = SpecTests(commands=("true",), level_needs={1: Needs(("old",)), 3: Needs(("new",))})
    recipe = recipe_of(replace(SPEC, test=test), tmp_path / "feedstock")
    for build in rendered(recipe.parents[1], "linux-64")[0]:
        found = re.findall(r"'(old|new)'", str(build.rest))
        assert found == {1: ["old"], 2: [], 3: ["new"]}[build.level]


@pytest.mark.parametrize("system", ["cmake", "meson", "autotools", "make", "cargo", "go", "bazel"])
def test_each_build_system_gets_its_levels(system, tmp_path):
    languages = {"cargo": ("rust",), "go": ("go",)}.get(system, ("c", "fortran"))
    build = BuildSettings(system, languages, run_exports=("x.x",))
    generate(replace(SPEC, build=build, pythons=(), glibc="2.28"), tmp_path / "feedstock")
    assert numbers(tmp_path / "feedstock") == [0, 100, 200]
    carrier = {"cargo": "RUSTFLAGS", "go": "GOAMD64"}.get(system, "FFLAGS")
    assert carrier in (tmp_path / "feedstock/recipe/build.sh").read_text()


def test_a_specs_flags_join_conda_forges_as_text_and_never_outweigh_the_level(tmp_path):
    environment = {"CFLAGS": '-D"$(touch pwned)" `x` \\', "CXXFLAGS": "-march=native"}
    generate(
        replace(SPEC, build=BuildSettings("script", script="env", environment=environment)),
        tmp_path,
    )
    activated = dict.fromkeys(environment, "-march=x86-64-v2")
    found = run("bash", "recipe/build.sh", cwd=tmp_path, env=activated).stdout.splitlines()
    assert f"CFLAGS=-march=x86-64-v2 {environment['CFLAGS']}" in found
    assert "CXXFLAGS=-march=native -march=x86-64-v2" in found


def test_the_level_reaches_a_makefile(tmp_path):
    spec = read_spec(ROOT / "variants/popcount-c.yaml")
    generate(spec, tmp_path / "feedstock")
    source = shutil.copytree(spec.source, tmp_path / "source")
    activated = {"CC": need("gcc"), "CFLAGS": "-march=nocona -O2 -march=x86-64-v2 -pipe"}
    env = activated | {"PREFIX": tmp_path / "prefix", "CPU_COUNT": 1}
    run("bash", tmp_path / "feedstock/recipe/build.sh", cwd=source, env=env)
    assert "popcnt " in run(need("objdump"), "-d", tmp_path / "prefix/bin/popcount").stdout


@pytest.mark.parametrize("form", FORMATS)
def test_a_rebuild_by_the_bot_is_kept_until_the_next_version(form, tmp_path):
    recipe = recipe_of(SPEC, tmp_path, form)
    bot.rebuild(recipe)
    assert plan_feedstock(SPEC, tmp_path).is_current
    generate(WITH_NUMPY, tmp_path)
    assert "numpy" in recipe.read_text() and re.search("build_number(:| =) 1", recipe.read_text())
    generate(NEXT, tmp_path)
    assert recipe.read_text() == recipe_of(NEXT, tmp_path / "fresh", form).read_text()


@pytest.mark.parametrize("form", FORMATS)
def test_a_release_by_the_bot_is_not_undone(form, tmp_path):
    recipe = recipe_of(SPEC, tmp_path, form)
    bot.release(recipe, "2.0", "c" * 64)
    assert plan_feedstock(NEXT, tmp_path).is_current
    assert "isaforge bump" in generate(WITH_NUMPY, tmp_path).warnings[0]
    assert all(word in recipe.read_text() for word in ('"2.0"', "c" * 64, "numpy"))
    generate(SPEC, tmp_path, force=True)
    assert '"1.0"' in recipe.read_text()


@pytest.mark.parametrize("form", FORMATS)
def test_an_edit_outlives_a_release_and_is_never_lost_without_force(form, tmp_path):
    recipe = recipe_of(SPEC, tmp_path, form)
    recipe.write_text(NOTE + recipe.read_text())
    assert generate(NEXT, tmp_path).kept == (f"recipe/{form}",)
    assert recipe.read_text() == NOTE + recipe_of(NEXT, tmp_path / "fresh", form).read_text()
    before = snapshot(tmp_path)
    with pytest.raises(InvalidInputError, match="has been edited"):
        generate(replace(NEXT, requirements=WITH_NUMPY.requirements), tmp_path)
    assert snapshot(tmp_path) == before
    generate(NEXT, tmp_path, force=True)
    assert NOTE not in recipe.read_text()


def test_another_format_replaces_only_our_files(tmp_path):
    bot.rebuild(recipe_of(SPEC, tmp_path))
    (tmp_path / "recipe/notes.txt").write_text("mine")
    settings = tmp_path / "conda-forge.yml"
    settings.write_text(theirs := NOTE + settings.read_text() + "bot:\n  automerge: true\n")
    generate(SPEC, tmp_path, "meta.yaml")
    assert settings.read_text() == theirs.replace("rattler-build", "conda-build")
    names = sorted(path.name for path in tmp_path.glob("recipe/[!.]*"))
    assert names == ["conda_build_config.yaml", "meta.yaml", "notes.txt"]
    assert "build_number = 1" in (tmp_path / "recipe/meta.yaml").read_text()


def test_after_a_level_is_dropped_every_build_beats_it(tmp_path):
    folder = tmp_path / "feedstock"
    generate(SPEC, folder)
    for _ in range(2):
        generate(replace(SPEC, levels=(1, 2)), folder)
        assert numbers(folder) == [201, 301]


def test_a_level_that_the_maintainer_added_stays(tmp_path):
    folder = tmp_path / "feedstock"
    generate(SPEC, folder)
    level(folder, add=(4,))
    generate(WITH_NUMPY, folder)
    assert numbers(folder) == [0, 100, 200, 300]


@pytest.mark.parametrize(("shape", "inner"), [("split", ""), ("v1-gpu", ""), ("split", "recipe")])
def test_someone_elses_recipe_is_refused_with_nothing_changed(shape, inner, tmp_path):
    folder = copy_shape(shape, tmp_path) / inner
    before = snapshot(tmp_path)
    told = isaforge("generate", DEMO_SPEC, "-o", folder, "--feedstock", status=2).stderr
    assert "did not write this recipe" in told and "isaforge feedstock" in told
    assert snapshot(tmp_path) == before
