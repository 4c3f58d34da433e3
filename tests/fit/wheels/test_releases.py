"""Which release is taken, and from where."""

import io
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from support.extensions import Environment
from support.programs import pypi_wheel, run
from support.server import serving
from support.wheel_index import changes, fit, fit_json, isolate, versions

FILE = Path("requirements.txt")
CORE2 = "--cpu", "core2"


def add_sdist(index, name, version, *files):
    """One whose metadata can be read without a build."""
    path = index.folder / name / f"{name}-{version}.tar.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    project = f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = []\n'
    with tarfile.open(path, "w:gz") as archive:
        for file in ("pyproject.toml", *files):
            info = tarfile.TarInfo(f"{name}-{version}/{file}")
            info.size = len(project)
            archive.addfile(info, io.BytesIO(project.encode()))
    return index.link(name, path)


def test_neither_a_yanked_release_nor_an_sdist_nor_a_pre_release_is_fallen_to(index, tmp_path):
    index.add("demo", "1.0", 1)
    add_sdist(index, "demo", "1.1", "core.c")
    index.add("demo", "1.2", 1, yanked=True)
    index.add("demo", "1.3rc1", 1)
    index.add("demo", "2.0", 3)
    FILE.write_text("demo\n")
    assert changes(fit_json(FILE, *CORE2, "--apply")) == ["demo<1.1"]
    environment = Environment(tmp_path / "env")
    environment.pip("install", "-r", FILE)
    assert environment.output("import demo; print(demo.version)") == "1.0"


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_newest_release_with_only_an_sdist_is_avoided(index, is_broken):
    index.add("demo", "1.0", 1)
    if is_broken:
        (index.folder / "demo/demo-2.0.tar.gz").write_text("no archive")
        index.link("demo", index.folder / "demo/demo-2.0.tar.gz")
    else:
        add_sdist(index, "demo", "2.0", "core.c")
    FILE.write_text("demo\n")
    (change,) = fit_json(FILE, *CORE2)["lists"][0]["changes"]
    assert change["spec"] == "demo<2.0"
    assert change["reason"].startswith("demo 2.0 has no wheel for Python 3.")


def test_an_sdist_that_cannot_be_avoided_is_not_called_fit(index):
    add_sdist(index, "compiled", "1.0", "core.c")
    add_sdist(index, "pure", "1.0", "pure.py")
    FILE.write_text("compiled\npure\n")
    packages = fit_json(FILE, *CORE2, status=2)["lists"][0]["packages"]
    assert [each["runs"] for each in packages] == ["unaudited", "unsure"]


def test_the_commands_that_build_it_are_given_where_there_is_a_source(index):
    index.add("demo", "1.0", 3)
    add_sdist(index, "demo", "1.0", "core.c")
    FILE.write_text("demo\n")
    assert "isaforge init demo==1.0 -o demo.yaml && " in fit(FILE, *CORE2, status=1).stdout


@pytest.fixture
def setuptools_folder():
    return pypi_wheel("setuptools", "80.9.0").parent


@pytest.mark.slow
def test_the_commands_that_build_it_work_as_printed(setuptools_folder, index, tmp_path):
    source = tmp_path / "demo-1.0"
    source.mkdir()
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        '[project]\nname = "demo"\nversion = "1.0"\nlicense = "MIT"\n'
        '[tool.setuptools]\next-modules = [{name = "demo", sources = ["demo.c"]}]\n'
    )
    (source / "demo.c").write_text(
        '#include <Python.h>\nstatic PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo"};\n'
        "PyMODINIT_FUNC PyInit_demo(void) { return PyModule_Create(&module); }\n"
    )
    index.add("demo", "1.0", 3)
    sdist = shutil.make_archive(index.folder / "demo/demo-1.0", "gztar", tmp_path, source.name)
    index.link("demo", Path(sdist))
    FILE.write_text("demo\n")
    advice = re.search(r"Next: build it.*?: (.*)", fit(FILE, *CORE2, status=1).stdout)[1]
    environment = Environment(tmp_path / "env")
    variables = {"VIRTUAL_ENV": environment.folder, "PIP_FIND_LINKS": setuptools_folder}
    run("sh", "-c", advice, env=variables)
    assert environment.output("import demo; print('imported')", model="core2duo") == "imported"


def test_the_targets_python_and_glibc_choose_the_wheels(index):
    index.add("demo", "1.0", 1, ["late; python_version >= '3.20'"])
    index.add("demo", "2.0", 1, tag="cp39-abi3-manylinux_2_28_x86_64")
    index.add("late", "1.0")
    FILE.write_text("demo\n")
    assert versions(fit_json(FILE, *CORE2, "--glibc", "2.28")) == {"demo": "2.0"}
    document = fit_json(FILE, *CORE2, "--glibc", "2.27", "--python", "3.20")
    assert versions(document) == {"demo": "1.0", "late": "1.0"}


def test_a_dependency_of_which_nothing_runs_is_done_without(index):
    index.add("tool", "1.0")
    index.add("tool", "2.0", requires=["engine"])
    index.add("engine", "1.0", 3)
    FILE.write_text("tool\n")
    assert changes(fit_json(FILE, *CORE2)) == ["tool<2.0"]


def test_a_long_history_takes_few_downloads(index, monkeypatch):
    for minor in range(6):
        for patch in range(7):
            index.add("demo", f"2.{minor}.{patch}", 2 if minor > 3 else 1)
    FILE.write_text("demo\n")
    with serving(index.folder) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        assert changes(fit_json(FILE, *CORE2)) == ["demo<2.4"]
    assert len({path for path in server.requests if path.endswith(".whl")}) <= 4


@pytest.mark.parametrize("where", ["pip.conf", "uv.toml", "file", "find-links"])
def test_the_index_is_the_one_that_the_user_configured(lab, monkeypatch, where):
    isolate(monkeypatch)
    FILE.write_text("arrays\n")
    with serving(lab.folder) as server:
        server.login = "me:s3cret"
        url = server.url.replace("://", "://me:s3cret@")
        if where == "pip.conf":
            Path("pip.conf").write_text(f"[global]\nindex-url = {url}\n")
            monkeypatch.setenv("PIP_CONFIG_FILE", str(Path("pip.conf").absolute()))
        elif where == "uv.toml":
            Path("uv.toml").write_text(
                f'[[index]]\nname = "lab"\nurl = "{server.url}"\ndefault = true'
            )
            monkeypatch.setenv("UV_INDEX_LAB_USERNAME", "me")
            monkeypatch.setenv("UV_INDEX_LAB_PASSWORD", "s3cret")
        elif where == "file":
            monkeypatch.setenv("LAB_INDEX", url)
            FILE.write_text("--index-url ${LAB_INDEX}\narrays\n")
        else:
            FILE.write_text(f"--no-index\n-f {lab.folder / 'arrays'}\narrays\n")
        result = fit(FILE, *CORE2, "--json")
    assert '"arrays<1.2"' in result.stdout
    assert "s3cret" not in result.output


def test_an_index_that_is_down_is_named_with_its_line(lab, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with serving(lab.folder) as server:
        server.fail("/arrays/", 503)
        FILE.write_text(f"arrays\n-i {server.url}\n")
        assert "requirements.txt:2: the index does not answer" in fit(FILE, status=2).stderr


def test_a_wheel_leads_to_the_newest_release_that_runs(lab):
    wheel = next(lab.folder.glob("arrays/arrays-2.0.0-*"))
    assert fit_json(wheel, *CORE2)["next_step"].endswith(" 'arrays<1.2'")


def test_a_repeat_is_not_searched_again_until_the_index_has_news(index):
    index.add("demo", "1.0", 1)
    index.add("demo", "2.0", 3)
    index.add("modern", "1.0", 3)
    FILE.write_text("demo\nmodern\n")
    first, second = (fit(FILE, *CORE2, "--json", status=1) for _ in range(2))
    assert "Looking for" in first.stderr and "Looking for" not in second.stderr
    assert first.stdout == second.stdout
    index.add("demo", "1.5", 2)
    assert changes(fit_json(FILE, *CORE2, status=1)) == ["demo<1.5"]
    index.add("demo", "2.1", 1)
    assert changes(fit_json(FILE, *CORE2, status=1)) == []


def test_a_sibling_that_cannot_be_imported_under_its_own_name_is_refused(index):
    renamed = {"demo/__init__.py": "import importlib.metadata as m\nversion = m.version('demo')\n"}
    index.add("demo", "1.0", 3, about="pip install demo-compat")
    index.add("demo-compat", "1.0", 1, module="demo", files=renamed)
    FILE.write_text("demo\n")
    report = fit(FILE, *CORE2, status=1).stdout
    assert "does not help: demo-compat 1.0 cannot be imported" in report
