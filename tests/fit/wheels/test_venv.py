import re
import shlex
import sys

import pytest

from isaforge.fit.venv import repair
from support.extensions import Environment, level_wheel
from support.programs import isaforge, need
from support.wheel_index import command, fit, fit_json

NEHALEM = "--cpu", "nehalem"
WORK = "import arrays, vectors; print(arrays.version, vectors.level())"


@pytest.fixture
def venv(lab, tmp_path):
    return Environment(tmp_path / "my env")


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("installer", "asked"), [("pip", "run"), ("uv", "audit")])
def test_a_crashing_venv_is_cured_by_following_the_advice_to_the_letter(venv, installer, asked):
    need("qemu-x86_64")
    getattr(venv, installer)("install", "frames", "vectors")
    assert venv.output(WORK, model="Nehalem", status=None) == ""
    subject = ["--", venv.python, "-c", WORK] if asked == "run" else [venv.folder]
    report = isaforge(asked, *NEHALEM, *subject, status=None)
    advice = re.search(r"Next: .*?isaforge (.*)", report.stdout + report.stderr)[1]

    plan = command(*shlex.split(advice)).stdout
    assert re.search(rf"Plan: .*{installer} .*uninstall .*vectors\n.*arrays==1.2.0", plan)
    assert venv.output(WORK, model="Nehalem") == "1.2.0 2"
    assert venv.uv("freeze").stdout.split() == [
        "arrays==1.2.0",
        "frames==1.0",
        "vectors-compat==1.0",
    ]
    assert (venv.site / "arrays-1.2.0.dist-info/INSTALLER").read_text().strip() == installer
    fit(venv.folder, *NEHALEM, "--check")


def test_what_runs_stays_as_it_is_even_if_no_index_has_it(venv, tmp_path):
    private = level_wheel(tmp_path, 1, name="private", metadata="Requires-Dist: arrays!=1.1.1\n")
    venv.uv("install", private, "vectors==0.1", "polars")
    before = snapshot(venv.folder)
    assert fit_json(venv.folder, *NEHALEM, "--check", status=1)["due"]
    assert snapshot(venv.folder) == before
    document = fit_json(venv.folder, *NEHALEM, "--apply", "--run")
    (step,) = document["steps"]
    assert step.endswith("--no-deps arrays==1.2.0 polars-runtime-compat==2.0")
    assert {each["runs"] for each in document["imports"]} == {"yes"}


def test_a_build_for_this_machine_gives_way_to_the_indexs_own(venv, tmp_path):
    tag = "cp39-abi3-linux_x86_64"
    venv.uv("install", level_wheel(tmp_path, 3, name="arrays", tag=tag, labelled=False))
    fit(venv.folder, *NEHALEM, "--apply")
    assert venv.output("import arrays; print(arrays.version, arrays.level())") == "1.0 1"


def test_a_newer_release_is_preferred_where_needs_fell(index, tmp_path):
    for version, level in ("1.0", 1), ("1.1", 3), ("1.2", 1):
        index.add("demo", version, level)
    venv = Environment(tmp_path / "env")
    venv.uv("install", "demo==1.1")
    assert fit_json(venv.folder, *NEHALEM)["steps"][0].endswith("demo==1.2")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_halfway_leaves_the_environment_as_it_was(venv, monkeypatch, failure):
    venv.uv("install", "frames", "vectors")
    fit(venv.folder, *NEHALEM)
    before, run = snapshot(venv.folder), repair.run

    def failing_after_the_install(command, **options):
        result = run(command, **options)
        if "install" in command:
            raise failure
        return result

    monkeypatch.setattr(repair, "run", failing_after_the_install)
    fit(venv.folder, *NEHALEM, "--apply", status=2 if failure is OSError else 130)
    assert snapshot(venv.folder) == before


def test_the_active_environment_is_the_default(venv, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv.folder))
    assert fit_json()["path"] == str(venv.folder) != sys.prefix


def test_the_repair_mends_nothing_else_and_removes_nothing_that_runs(index, tmp_path):
    index.add("demo", "1.0", 1)
    index.add("demo", "2.0", 3, ["helper"])
    index.add("helper", "1.0")
    index.add("partial", "1.0", 1, ["left-out"])
    index.add("left-out", "1.0")
    venv = Environment(tmp_path / "env")
    venv.uv("install", "--no-deps", "demo", "helper", "partial")
    (step,) = fit_json(venv.folder, *NEHALEM)["steps"]
    assert step.endswith("--no-deps demo==1.0")
