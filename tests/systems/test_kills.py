"""Killed at any rename and run again, each command that writes ends as an unbroken run does."""

import bz2
import json
import os
import sys
from functools import partial

import pytest

from isaforge.base.compression import zstd
from support.channels import Upstream
from support.extensions import Environment, level_wheel
from support.feedstocks import SHAPES, copy_shape
from support.kills import survives_kills
from support.packages import library, pack_wheel
from support.programs import isaforge, run
from support.projects import write_project
from support.surveys import add_package, channel_command, sample_channel

SPEC = """
    name: probe
    version: '1.0'
    source: source
    levels: [1, 2]
    build:
      languages: [c]
      script: mkdir -p "$PREFIX/bin" && cc probe.c -o "$PREFIX/bin/probe"
"""


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


@pytest.fixture(params=[True, slow(False)], ids=["quick", "all"])
def survives(request):
    """For a command that writes the gate's many builds."""
    return partial(survives_kills, quick=request.param)


@pytest.fixture
def spec(tmp_path):
    files = {"spec.yaml": SPEC, "source/probe.c": "int main(void) { return 0; }"}
    return write_project(tmp_path / "project", files) / "spec.yaml"


@pytest.fixture
def channel(tmp_path):
    """It has its index in three forms."""
    folder = sample_channel(tmp_path / "channel")
    index = (folder / "linux-64" / "repodata.json").read_bytes()
    (folder / "linux-64" / "repodata.json.zst").write_bytes(zstd.compress(index))
    (folder / "linux-64" / "repodata.json.bz2").write_bytes(bz2.compress(index))
    return folder


def can_be_served(channel):
    """Each file that an index lists is there, and so is the gate if any record depends on it."""
    records = {}
    for path in channel.glob("[!.]*/repodata.json*"):
        decompress = {".zst": zstd.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)
        index = json.loads(decompress(path.read_bytes()))
        for name, record in (index["packages"] | index["packages.conda"]).items():
            assert (path.parent / name).exists()
            records[path, name] = record
    needed = {spec.split()[0] for record in records.values() for spec in record["depends"]}
    gates = {name for name in needed if name.startswith("_isaforge")}
    assert gates <= {record["name"] for record in records.values()}


def test_patch_apply(channel, survives):
    survives(channel, "channel", "patch", channel, "--apply", meanwhile=can_be_served)


@pytest.mark.parametrize("indexed_since", [False, slow(True)])
def test_patch_undo(channel, survives, indexed_since):
    channel_command("patch", channel, "--apply")
    if indexed_since:
        add_package(channel, "later", "1.0")
    # Killed with only its lock left to remove, it has no patch to undo the second time.
    survives(channel, "channel", "patch", channel, "--undo", again=[2], meanwhile=can_be_served)


@pytest.mark.slow
def test_patch_into_a_folder(channel, tmp_path):
    survives_kills(tmp_path / "out", "channel", "patch", channel, "-o", tmp_path / "out")


def test_a_patch_that_the_first_release_left_half_applied_is_finished(channel):
    packed = channel / "linux-64" / "repodata.json.zst"
    stale = packed.read_bytes()
    channel_command("patch", channel, "--apply")
    packed.write_bytes(stale)
    channel_command("patch", channel, "--apply")
    assert zstd.decompress(packed.read_bytes()) == packed.with_suffix("").read_bytes()


@pytest.mark.slow
def test_to_conda(tmp_path):
    forge = Upstream(tmp_path / "forge")
    forge.pythons("3.11")
    wheels = [level_wheel(tmp_path, level) for level in (1, 3)]
    out, words = tmp_path / "out", ["wheel", "to-conda", *wheels, "-c", forge.publish()]
    survives_kills(out, *words, "-o", out, meanwhile=can_be_served)


@pytest.mark.parametrize(
    "command", [["tag", "--level", "v3"], ["bundle"], slow(["bundle", "--split"])]
)
def test_wheels(tmp_path, command):
    others = level_wheel(tmp_path, 1, name="other" if "tag" in command else "demo")
    wheels = [level_wheel(tmp_path, 3), others]
    survives_kills(tmp_path / "out", "wheel", *command, *wheels, "-o", tmp_path / "out")


def test_wheel_index(tmp_path):
    gone = level_wheel(tmp_path, 1, name="gone")
    isaforge("wheel", "index", tmp_path)
    gone.unlink()
    level_wheel(tmp_path, 3)
    survives_kills(tmp_path, "wheel", "index", tmp_path)


def test_an_html_report(tmp_path):
    wheel = pack_wheel(tmp_path, {"libdemo.so": library(tmp_path)})
    survives_kills(tmp_path / "out", "audit", wheel, "--html", tmp_path / "out" / "report.html")


def test_init(tmp_path):
    files = {"CMakeLists.txt": "project(probe VERSION 1.0 LANGUAGES C)\n", "probe.c": ""}
    source, out = write_project(tmp_path / "probe", files), tmp_path / "out"
    survives_kills(out, "init", source, "-o", out / "spec.yaml")


def test_bump(spec):
    survives_kills(spec.parent, "bump", spec, "2.0")


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--ci", "github"], ["--feedstock"]])
def test_generate(spec, tmp_path, options):
    survives_kills(tmp_path / "out", "generate", spec, "-o", tmp_path / "out", *options)


@pytest.mark.slow
def test_generate_over_an_earlier_result(spec, tmp_path):
    isaforge("generate", spec, "-o", tmp_path / "out", "--ci", "github")
    spec.write_text(spec.read_text().replace("[1, 2]", "[1, 3]"))
    survives_kills(tmp_path / "out", "generate", spec, "-o", tmp_path / "out")


@pytest.mark.parametrize("then", [[], ["--remove"], slow(["--drop", "2"])])
def test_feedstock(tmp_path, then):
    feedstock = copy_shape(SHAPES[0], tmp_path)
    if then:
        isaforge("feedstock", feedstock, "--no-verify")
    survives_kills(feedstock, "feedstock", feedstock, "--no-verify", *then)


@pytest.mark.slow
def test_build(spec, tmp_path):
    """A package that is built again has another time in it, so only names are compared."""

    def names(out):
        can_be_served(out / "channel")
        return {path.relative_to(out): True for path in out.rglob("*")}

    out = tmp_path / "out"
    survives_kills(out, "build", spec, "--level", "2", "-o", out, view=names, quick=True)


@pytest.fixture
def releases(tmp_path, monkeypatch):
    """pip's only place has demo 1.0, which runs on any CPU, and 2.0, which needs v3."""
    for version, level in [("1.0", 1), ("2.0", 3)]:
        level_wheel(tmp_path / "index", level, labelled=False, version=version)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))


@pytest.mark.parametrize("how", [["--apply"], slow(["-o", "fitted.txt"])])
def test_fit_a_file(tmp_path, releases, how):
    files = {"requirements.txt": "-r more.txt\ndemo\n", "more.txt": "demo>=1\n"}
    project = write_project(tmp_path / "project", files)
    survives_kills(project, "fit", "requirements.txt", "--cpu", "nehalem", *how, cwd=project)


@pytest.mark.slow
def test_fit_an_environment(tmp_path, releases):
    def installed(folder):
        names = (path.relative_to(folder) for path in folder.rglob("*"))
        assert venv.output("import demo; print(demo.level())") == "1"
        return {name: True for name in names if "__pycache__" not in name.parts}

    venv = Environment(tmp_path / "venv")
    venv.pip("install", "demo")
    survives_kills(venv.folder, "fit", venv.folder, "--cpu", "nehalem", "--apply", view=installed)


KILLED_IN_PIP = """
import os, pathlib, signal, sys
from isaforge.cli import main
from isaforge.fit.venv import repair

def half_an_installation(*_):
    for path in list(pathlib.Path(os.environ["SITE"]).glob("demo*")):
        path.rename(path.with_name("~" + path.name[1:]))
    pathlib.Path(os.environ["SITE"], "demo").mkdir()
    os.kill(os.getpid(), signal.SIGKILL)

repair._install = half_an_installation
main()
"""


def test_a_package_that_pip_had_taken_out_when_fit_was_killed_is_not_lost(tmp_path, releases):
    venv = Environment(tmp_path / "venv")
    venv.pip("install", "demo")
    words = ["fit", venv.folder, "--cpu", "nehalem", "--apply"]
    run(sys.executable, "-c", KILLED_IN_PIP, *words, env={"SITE": venv.site}, status=-9)
    (venv.site / "mine.pth").touch()
    isaforge(*words)
    assert sorted(path.name for path in venv.site.iterdir()) == [
        "demo",
        "demo-1.0.dist-info",
        "mine.pth",
    ]
    assert venv.output("import demo; print(demo.level())") == "1"
