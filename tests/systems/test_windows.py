"""Bundles and isaforge itself on Windows, as far as Wine can stand for it."""

import shutil
import zipfile

import pytest

from isaforge.wheels.bundle import bundle_wheels
from support.extensions import module_source
from support.packages import pack_wheel
from support.programs import HASWELL, validated
from support.wine import WindowsPython, windows_path

pytestmark = pytest.mark.slow

CPUS = {"core2duo": 1, "Nehalem": 2, HASWELL: 3}
TAG = "cp39-abi3-win_amd64"
IMPORT = "import demo; print(demo.level())"


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return WindowsPython(tmp_path_factory.mktemp("windows"))


@pytest.fixture(scope="module")
def modules(windows, tmp_path_factory):
    def files(level):
        march = "-march=x86-64" if level == 1 else f"-march=x86-64-v{level}"
        folder, source = tmp_path_factory.mktemp("module"), module_source("_core")
        module = windows.module(folder, source, "-O2", march, name="_core.pyd")
        return {"demo/__init__.py": "from ._core import level\n", "demo/_core.pyd": module}

    return {level: files(level) for level in (1, 2, 3)}


@pytest.fixture(scope="module")
def wheels(modules, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    return [
        pack_wheel(folder, files, tag=TAG, label=f"x86_64_v{level}" if level > 1 else None)
        for level, files in modules.items()
    ]


def unpacked(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return {"PYTHONPATH": windows_path(folder)}


def document(windows, schema, *arguments, **options):
    return validated(schema, windows.isaforge(*arguments, "--json", **options).stdout)


@pytest.mark.parametrize(("model", "level"), CPUS.items())
def test_a_bundle_picks_its_level(windows, wheels, tmp_path, model, level):
    (bundle,) = bundle_wheels(wheels, tmp_path).wheels
    result = windows.run("-c", IMPORT, model=model, env=unpacked(bundle, tmp_path / "site"))
    assert int(result.stdout) == level


def test_a_plain_v3_build_does_die_on_the_emulated_nehalem(windows, wheels, tmp_path):
    env = unpacked(wheels[2], tmp_path)
    result = windows.run("-X", "faulthandler", "-c", IMPORT, model="Nehalem", env=env, status=None)
    assert result.returncode and "0xc000001d" in result.stderr.lower()
    (tmp_path / "crash.log").write_text(result.stderr)
    assert (
        "illegal instruction"
        in windows.isaforge("explain", tmp_path / "crash.log", status=None).stdout.lower()
    )


@pytest.mark.parametrize(("model", "level"), CPUS.items())
def test_cpu_names_the_level(windows, model, level):
    assert document(windows, "cpu", "cpu", model=model)["cpus"][0]["level"] == level


def test_audit_gives_the_verdicts_that_it_gives_on_linux(windows, wheels, tmp_path):
    folder = shutil.copytree(wheels[0].parent, tmp_path / "Räder für 旧")
    found = document(windows, "audit", "audit", folder, "--cpu", "nehalem", status=1)
    assert sorted(each["level"] for each in found["artifacts"]) == [1, 2, 3]
    shown = windows.isaforge("audit", folder, "--html", folder / "report.html")
    assert "slower without its C extension" not in shown.stderr
    assert all("Räder für 旧" in each["path"] for each in found["artifacts"])
    assert "FMA" in (folder / "report.html").read_text()


def test_audit_reads_an_environment(windows, wheels, tmp_path):
    windows.run("-m", "venv", "--without-pip", tmp_path)
    unpacked(wheels[2], tmp_path / "Lib" / "site-packages")
    found = document(windows, "audit", "audit", tmp_path, "--cpu", "nehalem", status=1)
    assert [each["name"] for each in found["artifacts"] if each["runs"] == "no"] == ["demo"]


def test_a_bundle_made_there_is_the_one_made_here(windows, wheels, tmp_path):
    (ours,) = bundle_wheels(wheels, tmp_path / "linux").wheels
    windows.isaforge("wheel", "bundle", *wheels, "-o", tmp_path / "windows")
    assert [path.read_bytes() for path in (tmp_path / "windows").iterdir()] == [ours.read_bytes()]


def test_a_channel_is_written_surveyed_and_left_tidy(windows, wheels, tmp_path):
    channel = tmp_path / "channel"
    (tmp_path / "forge" / "noarch").mkdir(parents=True)
    (tmp_path / "forge" / "noarch" / "repodata.json").write_text("{}")
    windows.isaforge("wheel", "to-conda", *wheels, "-c", tmp_path / "forge", "-o", channel)
    found = document(windows, "channel-survey", "channel", "survey", channel, "--name", "demo")
    assert sorted(each["level"] for each in found["artifacts"]) == [1, 2, 3]
    assert sorted(path.name for path in channel.iterdir()) == ["noarch", "win-64"]


@pytest.fixture
def releases(modules, tmp_path):
    """The variables for a folder in which demo 1.0 runs on any CPU, and 2.0 needs v3."""
    for version, level in [("1.0", 1), ("2.0", 3)]:
        pack_wheel(tmp_path / "index", modules[level], version=version, tag=TAG)
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": windows_path(tmp_path / "index")}


def test_fit_holds_a_requirement_back(windows, releases, tmp_path):
    (file := tmp_path / "requirements.txt").write_bytes("demo  # ours\r\n".encode("utf-16"))
    windows.isaforge("fit", file, "--cpu", "nehalem", "--apply", env=releases)
    assert "<2" in (fitted := file.read_bytes().decode("utf-16")) and fitted.endswith("\r\n")
    windows.isaforge("fit", file, "--cpu", "nehalem", "--check", env=releases)


def test_fit_repairs_an_environment(windows, releases, tmp_path):
    venv = tmp_path / "my venv"
    windows.run("-m", "venv", "--without-pip", venv)
    windows.run("-m", "pip", "--python", venv, "install", "demo", env=releases)
    windows.isaforge("fit", venv, "--cpu", "nehalem", "--apply", env=releases)
    env = {"PYTHONPATH": windows_path(venv / "Lib" / "site-packages")}
    assert int(windows.run("-c", IMPORT, model="Nehalem", env=env).stdout) == 1
