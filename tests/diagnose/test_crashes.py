"""What is said of a crash, which must be the same however the command is run."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from isaforge.diagnose import running
from isaforge.diagnose.results import OtherCrash
from isaforge.diagnose.running import run_command
from isaforge.isa.parse import parse_cpu
from isaforge.tracing.launch import Launch
from support.programs import need


@pytest.fixture(params=["host", "imitated", "emulated"])
def run(request, tmp_path):
    emulate = request.param == "emulated"
    if emulate:
        need("qemu-x86_64")
    cpu = None if request.param == "host" else parse_cpu("v2")
    launch = Launch(cwd=tmp_path, seconds=120)
    return lambda *words: run_command([str(word) for word in words], cpu, launch, emulate=emulate)


@pytest.mark.parametrize("way", ["crash", "thread", "fork", "probe thread", "probe crash"])
def test_a_crash_is_traced_to_its_instruction(run, crasher, too_new, way):
    feature, instruction = too_new
    (crash,) = run(crasher, *way.split()).crashes
    assert (crash.kind, crash.missing) == ("missing-feature", {feature})
    assert (crash.file, crash.symbol) == (Path(crasher), "too_new")
    assert crash.instruction.split()[0] == instruction.split()[0]
    assert Path(crasher).read_bytes()[crash.offset :].startswith(crash.code)
    assert "rebuild it with -march=" in crash.next_steps[-1]


def test_a_childs_crash_counts_though_the_shell_ignores_it(run, crasher):
    result = run("sh", "-c", f"{crasher} crash; {crasher} crash; true")
    assert (result.status, result.outcome) == (0, "failed")
    assert [crash.program for crash in result.crashes] == [crasher]


def test_a_shell_that_copies_its_childs_death_is_no_second_crash(run, crasher):
    result = run("sh", "-c", f"{crasher} crash; kill -ILL $$")
    assert [crash.kind for crash in result.crashes] == ["missing-feature"]


@pytest.mark.parametrize("options", [[], ["-X", "faulthandler"]])
def test_an_import_is_traced_to_its_package(run, python_with_fastmath, options):
    result = run(python_with_fastmath, *options, "-Ic", "import fastmath")
    (crash,) = result.crashes
    assert result.status == -4
    assert (crash.culprit, crash.package.installer) == ("fastmath 2.1", "pip")
    assert (crash.file.name, crash.symbol) == ("libfast.so", "warm_up")
    assert any("isaforge fit" in step for step in crash.next_steps)


def test_a_conda_package_is_named(run, crasher, tmp_path):
    (tmp_path / "conda-meta").mkdir()
    record = {"name": "tool", "version": "3", "build": "0", "files": ["crasher"], "depends": []}
    (tmp_path / "conda-meta" / "tool-3-0.json").write_text(json.dumps(record))
    (crash,) = run(shutil.copy(crasher, tmp_path), "crash").crashes
    assert (crash.culprit, crash.package.installer) == ("tool 3", "conda")


def test_a_variable_that_names_another_cpu_is_the_first_thing_to_mend(crasher, tmp_path):
    launch = Launch(cwd=tmp_path, env={"BLIS_ARCH_TYPE": "skx"})
    blis = shutil.copy(crasher, tmp_path / "libblis.so")
    (crash,) = run_command([str(blis), "crash"], None, launch).crashes
    assert crash.next_steps[0].startswith("unset BLIS_ARCH_TYPE")
    (unrelated,) = run_command([crasher, "crash"], None, launch).crashes
    assert "unset" not in unrelated.next_steps[0]


def test_a_sigill_that_the_program_handles_is_no_crash(run, crasher):
    result = run(crasher, "probe")
    assert (result.outcome, result.crashes, result.handled) == ("passed", (), ())


def test_a_program_that_catches_the_signal_only_to_fail_is_still_explained(run, crasher):
    result = run(crasher, "catch", "crash")
    assert (result.status, result.crashes) == (2, ())
    assert [crash.symbol for crash in result.handled] == ["too_new"]


@pytest.mark.parametrize(
    ("way", "kind"),
    [
        ("trap", "trap"),
        ("garbage", "unexplained"),
        ("raise", "sent"),
        ("be-sent", "sent"),
        ("probe be-sent", "sent"),
    ],
)
def test_no_feature_is_blamed_where_none_is_missing(run, crasher, way, kind):
    (crash,) = run(crasher, *way.split()).crashes
    assert (crash.kind, crash.missing) == (kind, set())
    assert crash.next_steps


def test_generated_code_is_named_as_such(run, crasher, too_new):
    (crash,) = run(crasher, "generate").crashes
    assert (crash.generated, crash.file, crash.missing) == (True, None, {too_new[0]})
    assert crash.culprit == "code that crasher generated"


def test_off_linux_the_command_runs_and_is_said_to_be_untraced(monkeypatch, crasher, tmp_path):
    monkeypatch.setattr(running, "sys", SimpleNamespace(platform="darwin"))
    result = run_command([crasher, "crash"], None, Launch(cwd=tmp_path))
    assert (result.ended_as_if_by_sigill, result.outcome) == (True, "failed")
    assert "only on Linux" in result.untraced


def test_a_crash_of_another_kind_is_not_called_an_illegal_instruction(run, crasher):
    result = run(crasher, "segfault")
    assert (result.status, result.crashes) == (-11, ())
    assert result.other_crashes == (OtherCrash(crasher, "SIGSEGV"),)
