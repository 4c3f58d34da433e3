"""`environment.yml` and `pixi.toml`, installed by the real tools on this newer machine."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from support.channels import Upstream
from support.programs import need, run
from support.solvers import _environment
from support.wheel_index import changes, fit, fit_json, lab_index, versions

YML, PIXI = Path("environment.yml"), Path("pixi.toml")
NEHALEM, HASWELL = ("--cpu", "nehalem"), ("--cpu", "haswell")
PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    upstream = Upstream(tmp_path_factory.mktemp("channel"))
    upstream.pythons(PYTHON)
    for version, level in ("1.0", 1), ("1.1", 2), ("2.0", 3):
        upstream.add("kernels", version, level)
        upstream.add("solver", version, level)
    upstream.add("tool", "1.0", depends=["kernels"])
    metadata = {f"lib/python{PYTHON}/site-packages/arrays-0.9.dist-info/METADATA": ""}
    upstream.add("py-arrays", "0.9", python=PYTHON, files=metadata)
    return upstream.publish().as_uri(), lab_index(tmp_path_factory.mktemp("index"))


@pytest.fixture
def channel(sources, tmp_path, monkeypatch):
    sources[1].configure(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return sources[0]


def installed(prefix):
    records = (json.loads(path.read_text()) for path in Path(prefix).glob("conda-meta/*.json"))
    return {each["name"]: each["version"] for each in records}


@pytest.mark.parametrize(
    ("tool", "listing"),
    [
        ("conda", "\n  - tool  # ours\n  - solver\n\nvariables:\n  A: b\n"),
        ("micromamba", "\r\n- 'solver>=1'\r\n- tool"),
        ("micromamba", " [tool, solver]\n"),
    ],
)
def test_stock_tools_create_what_runs_and_our_lines_go_again(channel, tmp_path, tool, listing):
    original = f"channels: ['{channel}', nodefaults]\ndependencies:{listing}".encode()
    YML.write_bytes(original)
    assert versions(fit_json(YML, *NEHALEM, "--apply")).items() >= {("kernels", "1.1")}
    fit(YML, *NEHALEM, "--check")
    run(
        need(tool), "env", "create", "-y", "-f", YML, "-p", tmp_path / "env", env=_environment(None)
    )
    assert installed("env") == {"tool": "1.0", "kernels": "1.1", "solver": "1.1"}
    fit(YML, *HASWELL, "--apply")
    assert YML.read_bytes() == original


@pytest.mark.parametrize(("provided", "added"), [("python", ["arrays<2.0"]), ("py-arrays", [])])
def test_the_pip_section_is_fitted_on_top_of_what_conda_provides(channel, provided, added):
    head = f"channels: ['{channel}']\ndependencies:\n  - pip:\n    - frames\n    - vectors\n"
    YML.write_text(f"{head}  - {provided}\n")
    assert sorted(changes(fit_json(YML, *NEHALEM, "--apply"))) == [*added, "vectors-compat"]
    code = [line.partition("  #")[0] for line in YML.read_text().splitlines()[3:]]
    wheels = [f"    - {each}" for each in ["frames", "vectors-compat", *added]]
    assert [line for line in code if line.strip()] == [*wheels, f"  - {provided}"]


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("\n  - tool\n  - kernals\n", "environment.yml:4: there is no package kernals"),
        ("\n  - tool\n  - kernels >=>2\n", "environment.yml:4: "),
        ("\n  - solver=1.0\n  - solver>=2\n", "solver=1.0 cannot be installed with solver>=2"),
        ("\n  - tool\n  - pip:\n    - a b\n", "environment.yml:5: 'a b' is not a requirement"),
        ("\n  - tool\n  - pip:\n    - plain\n", "environment.yml:5: there is no Python"),
        ("\n\t- tool\n", "environment.yml:3: not valid YAML"),
        (" tool\n", "environment.yml:2: dependencies must be a list"),
    ],
)
def test_bad_input_is_refused_with_its_line(channel, listing, message):
    YML.write_text(f"channels: ['{channel}']\ndependencies:{listing}")
    assert message in fit(YML, *NEHALEM, status=2).stderr


def test_pixi_installs_each_environment_as_fitted_and_our_tables_go_again(channel, tmp_path):
    original = f"""\
[workspace]
channels = ["{channel}"]
platforms = ["linux-64"]

[dependencies]
tool = "*"  # ours

[constraints]
kernels = "!=1.1"

[feature.big.dependencies]
solver = {{ version = ">=1" }}

[environments]
big = ["big"]
"""
    PIXI.write_text(original)
    fit(PIXI, *NEHALEM, "--apply")
    assert PIXI.read_text().startswith(original)
    fit(PIXI, *NEHALEM, "--check")
    run(need("pixi"), "install", "--all", env={"PIXI_CACHE_DIR": tmp_path / "cache"})
    assert installed(".pixi/envs/default") == {"tool": "1.0", "kernels": "1.0"}
    assert installed(".pixi/envs/big") == {"tool": "1.0", "kernels": "1.0", "solver": "1.1"}
    fit(PIXI, *HASWELL, "--apply")
    assert PIXI.read_text() == original


@pytest.mark.parametrize("root", ["", "tool.pixi."])
def test_a_pypi_entry_for_the_target_repeats_what_the_user_asked(channel, root):
    path = Path("pyproject.toml" if root else PIXI)
    path.write_text(f"""\
[{root}workspace]
channels = ["{channel}"]
platforms = ["osx-arm64", "linux-64"]
[{root}dependencies]
python = "*"
[{root}pypi-dependencies]
arrays = ">=1.1"
polars = "*"
""")
    fit(path, *NEHALEM, "--apply")
    manifest = tomllib.loads(path.read_text())
    manifest = manifest["tool"]["pixi"] if root else manifest
    assert manifest["target"]["linux-64"]["pypi-dependencies"] == {
        "arrays": ">=1.1,<2.0",
        "polars": {"version": "*", "extras": ["rtcompat"]},
    }
