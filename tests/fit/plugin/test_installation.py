"""`isaforge conda`, and the conda package of the plugin."""

import pytest

from isaforge import __version__
from isaforge.fit.plugin.installation import OLDEST_CONDA
from support.conda import Conda
from support.forge import installed
from support.kills import contents, survives_kills
from support.programs import ROOT, isaforge, isaforge_json, need, run
from support.solvers import micromamba_create


def test_disable_leaves_nothing_of_what_enable_put_there(base, tmp_path):
    conda = Conda(tmp_path, base)
    before, options = contents(conda.site), ["--conda", conda.program]
    variables = conda.variables | {"CONDA_PLUGINS_ISAFORGE_CPU": "nehalem"}
    status = isaforge_json("conda", "conda", "enable", *options, env=variables)
    assert (status["in_force"], status["installed_by"]) == (True, "isaforge")
    assert (status["cpus"][0]["name"], status["cpu_origin"]) == ("nehalem", "plugins.isaforge_cpu")
    assert "not installed" in isaforge("conda", "disable", *options, env=variables).stdout
    assert contents(conda.site) == before


@pytest.mark.slow
def test_a_killed_enable_or_disable_can_be_run_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    conda = Conda(tmp_path)
    for command in ("enable", "disable"):
        survives_kills(conda.site, "conda", command, "--conda", conda.program)


@pytest.mark.slow
def test_status_shows_an_environments_cpu_and_pins_and_what_is_in_the_way(conda, tmp_path):
    conda("create", "-p", tmp_path / "env", "arrays", ISAFORGE_CPU="core2")
    status = ["conda", "status", "--conda", conda.program, "-p", tmp_path / "env"]
    shown = isaforge(*status, env=conda.variables).stdout
    assert "core2 (x86-64-v1), from the environment's record" in shown
    assert "arrays <2.4 (arrays 2.6 requires" in shown
    for variables, said in [
        ({"ISAFORGE_PLUGIN": "off"}, "ISAFORGE_PLUGIN turns it off"),
        ({"CONDA_PLUGINS_ISAFORGE_COMMAND": "/gone"}, "it cannot find /gone"),
    ]:
        assert said in isaforge(*status, env=conda.variables | variables, status=1).stdout


@pytest.mark.parametrize(
    ("program", "said"), [("micromamba", "takes plugins"), ("false", "failed")]
)
def test_a_program_that_is_not_conda_is_named(program, said):
    assert said in isaforge("conda", "enable", "--conda", need(program), status=2).stderr


@pytest.mark.slow
def test_the_recipe_makes_a_package_that_steers_with_the_isaforge_on_path(forge, tmp_path):
    recipe, prefix = ROOT / "recipes" / "conda-isaforge", tmp_path / "base"
    run(need("rattler-build"), "build", "--recipe", recipe, "--output-dir", tmp_path / "out")
    micromamba_create(prefix, ["conda-isaforge"], [tmp_path / "out", "conda-forge"])
    conda = Conda(tmp_path / "conda", prefix)
    conda("create", "-p", tmp_path / "env", "-c", forge, "arrays", ISAFORGE_CPU="core2")
    assert installed(tmp_path / "env")["arrays"].startswith("2.3")
    refused = isaforge("conda", "disable", "--conda", prefix / "bin" / "conda", status=2)
    assert "conda remove --name base conda-isaforge" in refused.stderr


def test_the_recipe_has_our_version_and_the_oldest_conda():
    text = (ROOT / "recipes" / "conda-isaforge" / "recipe.yaml").read_text()
    assert f'version: "{__version__}"' in text
    assert f"conda >={'.'.join(map(str, OLDEST_CONDA))}" in text
