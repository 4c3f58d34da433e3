import sys
import tomllib
from pathlib import Path

import pytest

from support.extensions import Environment
from support.programs import run
from support.wheel_index import WheelIndex, changes, fit, fit_json, versions

FILE = Path("pyproject.toml")
HEAD = '[project]\nname = "lab"\nversion = "1"\nrequires-python = ">=3.11"\n'
NEHALEM = "--cpu", "nehalem"


@pytest.mark.parametrize(
    "listing",
    [
        '["frames","vectors"]  # [all]',
        '[\n    "frames",  # tables, "]"\n    \'vectors\',\n]',
        '[  # ours\n  "frames",\n  "vectors"\n]',
        '["frames",\n  "vectors"]',
        '[\r\n\t"vectors", "frames",\r\n]',
    ],
)
def test_every_layout_of_the_list_is_amended_and_then_restored(lab, listing):
    original = (
        f"{HEAD}dependencies = {listing}\n\n[tool.other]\nwhen = 1979-05-27 07:32:00\n".encode()
    )
    FILE.write_bytes(original)
    fit(FILE, *NEHALEM, "--apply")
    listed = tomllib.loads(FILE.read_text())["project"]["dependencies"]
    assert sorted(listed) == ["arrays<2.0", "frames", "vectors-compat"]
    fit(FILE, *NEHALEM, "--check")
    fit(FILE, "--cpu", "haswell", "--apply")
    assert FILE.read_bytes() == original


def test_each_extra_and_group_gets_its_own_and_uv_syncs_it(lab):
    FILE.write_text(f"""{HEAD}dependencies = ["frames"]
[project.optional-dependencies]
vectors = ["vectors"]
all = ["lab[vectors]"]
[dependency-groups]
data = ["polars"]
dev = [{{ include-group = "data" }}, "plain"]
[tool.uv]
package = false
""")
    fit(FILE, *NEHALEM, "--apply")
    project = tomllib.loads(FILE.read_text())
    assert project["project"]["dependencies"] == ["frames", "arrays<2.0"]
    assert project["project"]["optional-dependencies"] == {
        "vectors": ["vectors-compat"],
        "all": ["lab[vectors]"],
    }
    assert project["dependency-groups"]["data"] == ["polars", "polars[rtcompat]"]
    environment = Environment(".venv")
    run(sys.executable, "-m", "uv", "sync", "--all-extras")
    code = "import arrays, vectors, _polars_runtime_compat; print(arrays.level(), vectors.level())"
    assert environment.output(code, cwd=None) == "2 2"
    assert fit_json("uv.lock", *NEHALEM)["next_step"] == "uv sync --upgrade"


def test_a_package_that_is_tied_to_an_index_comes_from_there(lab, tmp_path):
    own = WheelIndex(tmp_path / "own")
    own.add("arrays", "0.5", 1)
    own.add("arrays", "0.6", 3)
    FILE.write_text(f"""{HEAD}dependencies = ["arrays", "plain"]
[tool.uv.sources]
arrays = {{ index = "own" }}
[[tool.uv.index]]
name = "own"
url = "{own.url}"
explicit = true
""")
    document = fit_json(FILE, *NEHALEM)
    assert (changes(document), versions(document)["arrays"]) == (["arrays<0.6"], "0.5")


def test_the_python_is_one_that_the_project_allows(lab):
    FILE.write_text(HEAD.replace(">=3.11", ">=3.20") + 'dependencies = ["plain"]\n')
    assert fit_json(FILE)["lists"][0]["python"] == "3.20"
    assert "requires Python >=3.20" in fit(FILE, "--python", "3.12", status=2).stderr


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('dependencies = [\n"plain",\n"a b",\n]', "pyproject.toml:7: 'a b' is not a requirement"),
        ('dependencies = "plain"', "pyproject.toml:5: project.dependencies must be a list"),
        ("dependencies = [plain]", "pyproject.toml:5: not valid TOML"),
        ('dynamic = ["dependencies"]', "pyproject.toml:5: project.dynamic leaves the dependencies"),
        ('[tool.poetry.dependencies]\nplain = "^1"', "only Poetry reads"),
    ],
)
def test_bad_input_is_refused_with_its_line(lab, rest, message):
    FILE.write_text(HEAD + rest)
    assert message in fit(FILE, status=2).stderr
