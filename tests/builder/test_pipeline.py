"""What `build` does around the compiler: the gate, the tests, resuming, merging, publishing."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from isaforge.audit.checks.level import Accepted, LevelError
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.builder import tests as build_tests
from isaforge.builder.pipeline import BuildOptions, build
from isaforge.builder.results import FailedTestsError
from isaforge.conda.channels.index import publish
from isaforge.isa.host import host_cpu
from isaforge.isa.names import level_cpu
from isaforge.spec.model import RUNNING_PYTHON, BuildSettings, Needs, Requirements, SpecTests
from isaforge.spec.reader import read_spec
from support.compile import compile_c
from support.demo import DEMO_SPEC, demo_build
from support.packages import library, pack_conda, pack_wheel
from support.parts import Parts
from support.programs import isaforge, isaforge_json, run
from support.projects import write_project
from support.solvers import would_install

SPEC = """
    name: probe
    version: 1.0
    source: source
    levels: [1, 2]
    build:
      languages: [c]
      script: |
        mkdir -p "$PREFIX/bin"
        cc -O2 probe.c -o "$PREFIX/bin/probe" {flags}
        if [[ $microarch_level == 2 && -f {folder}/at-v2.sh ]]; then source {folder}/at-v2.sh; fi
"""
PROBE_C = """
    volatile float x = 2;
    __attribute__((constructor)) static void start(void) { x *= __builtin_popcount((int)x); }
    int main(void) { return 0; }
"""


def write_spec(folder, flags=""):
    files = {"spec.yaml": SPEC.format(folder=folder, flags=flags), "source/probe.c": PROBE_C}
    return write_project(folder, files) / "spec.yaml"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failure_or_an_interrupt_leaves_the_channel_and_the_finished_levels(tmp_path):
    command = ["build", write_spec(tmp_path), "-o", tmp_path / "out"]
    channel, hook, pid = tmp_path / "out/channel", tmp_path / "at-v2.sh", tmp_path / "pid"
    publish(channel, [pack_conda(tmp_path, {"a": "b"}, name="earlier")])
    before = snapshot(channel)

    hook.write_text("cc missing.c")
    failed = isaforge(*command, status=2).stderr
    assert "the build of conda-v2 failed" in failed and "missing.c: No such file" in failed
    assert "missing.c" in (tmp_path / "out/logs/conda-v2.build.log").read_text()
    assert snapshot(channel) == before

    hook.write_text(f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600")
    with subprocess.Popen([sys.executable, "-m", "isaforge", *map(str, command)]) as process:
        while not pid.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130 and snapshot(channel) == before
    assert has_ended(int(pid.read_text()))

    hook.unlink()
    assert [each["reused"] for each in isaforge_json("build", *command)["builds"]] == [True, False]
    listed = json.loads((channel / "linux-64/repodata.json").read_text())["packages.conda"]
    assert sorted(record["name"] for record in listed.values()) == ["earlier", "probe", "probe"]

    (tmp_path / "source/probe.c").write_text(PROBE_C + "/* changed */")
    assert not isaforge_json("build", *command, "--level", "v1")["builds"][0]["reused"]


def has_ended(pid):
    for _ in range(100):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def test_the_gate_refuses_until_the_spec_accepts_and_tells_of_stale_exceptions(tmp_path):
    spec = write_spec(tmp_path, "-mavx2")
    command = ["build", spec, "-o", tmp_path / "out", "--level", "1"]
    refused = isaforge(*command, "--json", status=1)
    assert "needs more than x86-64-v1" in json.loads(refused.stdout)["refused"]
    assert "spec.yaml:9: -mavx2" in refused.stderr and not (tmp_path / "out/channel").exists()

    exceptions = "accept:\n- {file: bin/probe, reason: a}\n- {symbol: gone_*, reason: b}\n"
    spec.write_text(spec.read_text() + exceptions)
    result = isaforge_json("build", *command)
    assert result["builds"][0]["reused"]
    (warning,) = result["warnings"]
    assert "gone_*" in warning and "stale" in warning


@pytest.fixture
def parts(tmp_path):
    return Parts(tmp_path)


def loading(path):
    """Tests that load a library, in a child of a script of theirs."""
    return SpecTests(commands=(f'sh check.sh env LD_PRELOAD="{path}" /bin/true',), files=("*.sh",))


def test_a_v3_binary_started_from_a_script_fails_the_v1_test(parts, tmp_path):
    parts.add(1)
    assert parts.merge(test=loading("$PREFIX/lib/libdemo.so")).builds[0].test_run.cpu == "kvm64"
    before = snapshot(parts.out / "channel")
    with pytest.raises(FailedTestsError, match=r"fail as kvm64:\n.*libdemo.so requires"):
        parts.merge(test=loading(library(tmp_path, 3)))
    assert snapshot(parts.out / "channel") == before


def test_a_dependencys_crash_is_named_as_its_own_and_the_level_is_untested(parts, tmp_path):
    parts.add(1)
    greedy = pack_conda(tmp_path, {"lib/libgreedy.so": library(tmp_path, 2)}, name="greedy")
    publish(tmp_path / "others", [greedy])
    checks = replace(loading("$PREFIX/lib/libgreedy.so"), level_needs={1: Needs(("greedy",))})
    result = parts.merge(test=checks, channels=(str(tmp_path / "others"),))
    assert not result.builds[0].test_run.tested
    assert "its dependency greedy 1.0 requires" in result.warnings[0]
    assert "test.v1.conda" in result.warnings[0]

    broken = replace(checks, commands=("false",))
    with pytest.raises(FailedTestsError, match=r"\+ false"):
        parts.merge(test=broken, channels=(str(tmp_path / "others"),))


def test_v4_is_tested_as_its_oldest_cpu(parts):
    if host_cpu().level < 4:
        pytest.skip("this machine is below v4")
    parts.add(4)
    checks = SpecTests(commands=("grep -q avx512f /proc/cpuinfo", "! grep -q vbmi /proc/cpuinfo"))
    (built,) = parts.merge(levels=(4,), test=checks).builds
    assert built.test_run.where == "natively as skylake_avx512"


def test_a_suite_that_cannot_be_followed_leaves_its_level_untested(parts, tmp_path):
    parts.add(1)
    source = "#include <sys/ptrace.h>\nint main(void) { ptrace(PTRACE_TRACEME, 0, 0, 0); }"
    checks = SpecTests(commands=(str(compile_c(tmp_path, source, name="debugger")),))
    assert "is itself a tracer" in parts.merge(test=checks).builds[0].test_run.reason
    with pytest.raises(FailedTestsError, match="fail on this machine"):
        parts.merge(test=replace(checks, commands=(*checks.commands, "false")))


def test_with_no_way_to_run_as_a_cpu_a_level_is_tested_here_or_not_at_all(parts, monkeypatch):
    monkeypatch.setattr(build_tests, "_trial", lambda cpu: "qemu-x86_64 is not installed")
    monkeypatch.setattr(build_tests, "host_cpu", lambda: level_cpu(2))
    parts.add(1), parts.add(4)
    low, high = parts.merge(levels=(1, 4), test=loading("$PREFIX/lib/libdemo.so")).builds
    assert (low.test_run.tested, low.test_run.where) == (True, "natively")
    assert not high.test_run.tested and "qemu-x86_64 is not installed" in high.test_run.reason
    assert high.path.exists()


@pytest.mark.parametrize("command", ["false && true", "! true"])
def test_a_failure_that_bash_would_pass_over_fails_the_tests(parts, command):
    parts.add(1)
    checks = SpecTests(commands=("true && true # fine", command, "echo reached"))
    with pytest.raises(FailedTestsError, match=r"\+ test 0 = 0\n.*\n.*\+ test 1 = 0\n  The whole"):
        parts.merge(test=checks, channels=(str(parts.empty_channel()),))


def test_a_requirement_that_no_channel_has_is_named(parts):
    wants = {
        "requirements": Requirements(host=("libgone",)),
        "channels": (str(parts.empty_channel()),),
    }
    with pytest.raises(IsaforgeError, match="cannot install libgone"):
        build(replace(parts.spec, **wants), parts.out)


def test_a_merge_names_every_missing_part(parts):
    parts.add(2)
    with pytest.raises(InvalidInputError, match=r"is conda-v1 of.*\n.*is conda-v3 of"):
        parts.merge(levels=(1, 2, 3))
    assert not parts.out.exists()


def test_a_merged_part_is_held_to_its_level_in_code_and_in_metadata(parts):
    parts.add(2, code=3)
    with pytest.raises(LevelError, match="needs more than x86-64-v2"):
        parts.merge(levels=(2,))
    assert parts.merge(levels=(2,), accept=(Accepted("checked", file="libdemo.so"),)).builds
    parts.add(2, gate=1)
    with pytest.raises(LevelError, match="gated at v1"):
        parts.merge(levels=(2,))


def test_levels_with_the_same_code_get_a_warning(parts):
    parts.add(1), parts.add(3, code=1)
    assert "the same code" in parts.merge(levels=(1, 3)).warnings[0]
    parts.add(3)
    assert parts.merge(levels=(1, 3)).warnings == ()


def test_a_level_taken_out_of_the_spec_is_warned_of_until_its_build_is_deleted(parts):
    parts.add(1), parts.add(3)
    dropped = parts.merge(levels=(1, 3)).builds[1].path
    assert f"installers still find {dropped};" in parts.merge().warnings[0]
    dropped.unlink()
    assert parts.merge().warnings == ()
    assert dropped.name not in dropped.with_name("repodata.json").read_text()


def test_a_level_that_a_partial_build_leaves_on_older_source_is_warned_of(tmp_path):
    spec = read_spec(write_spec(tmp_path))

    def build_only(level):
        return build(spec, tmp_path / "out", BuildOptions(levels=(level,)))

    v2 = build_only(2).builds[0].path
    (spec.source / "probe.c").write_text(PROBE_C + "int mended;")
    assert build_only(1).warnings == (f"{v2} may be of an earlier source or spec; build v2 too",)
    assert build_only(2).warnings == ()


def test_a_tmpdir_that_would_break_the_compilers_is_named(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my files"))
    with pytest.raises(IsaforgeError, match="my files, whose path holds ' '"):
        build(parts.spec, parts.out)


def test_a_package_without_compiled_code_gets_a_warning(parts):
    pack_conda(parts.folder, {"bin/probe": "#!/bin/sh"}, name="probe", build="x86_64_v1_0")
    assert "no compiled code" in parts.merge().warnings[0]


def test_a_merge_takes_no_wheel_of_another_project_system_or_abi(parts):
    spec = replace(parts.spec, build=BuildSettings("python"), pythons=("3.13",))
    options = BuildOptions(only="wheel", merge=(parts.folder,))
    for name, tag in [
        ("other", "cp313-cp313-manylinux_2_17_x86_64"),
        ("probe", "cp313-cp313-macosx_11_0_x86_64"),
        ("probe", "cp313-cp313-musllinux_1_2_x86_64"),
        ("probe", "cp313-cp313t-manylinux_2_17_x86_64"),
        ("probe", "cp314-abi3-manylinux_2_17_x86_64"),
    ]:
        pack_wheel(parts.folder, {"a.py": ""}, name=name, tag=tag)
    with pytest.raises(InvalidInputError, match="nothing here is wheel-v1-py313"):
        build(spec, parts.out, options)


def test_a_package_that_isaforge_did_not_write_is_replaced_only_by_force(parts):
    theirs = write_project(parts.out / "channel/linux-64", {parts.add(1).name: "mine"})
    before = snapshot(theirs)
    with pytest.raises(InvalidInputError, match="did not write"):
        parts.merge()
    assert snapshot(theirs) == before
    assert parts.merge(force=True).builds[0].path.read_bytes().startswith(b"PK")


def test_plain_wheels_take_the_level_of_their_folder_and_replace_older_tags(parts):
    for platform in ("manylinux_2_34_x86_64", "manylinux_2_17_x86_64"):
        shutil.rmtree(parts.folder)
        for level in (1, 3):
            folder = parts.folder / "part" / f"x86-64-v{level}"
            folder.mkdir(parents=True)
            files = {"libdemo.so": library(folder, level)}
            pack_wheel(folder, files, name="probe", tag=f"cp39-abi3-{platform}")
        spec = replace(
            parts.spec, build=BuildSettings("python"), pythons=("3.10", "3.13"), levels=(1, 3)
        )
        result = build(spec, parts.out, BuildOptions(only="wheel", merge=(parts.folder,)))
        assert any("glibc 2.34" in each for each in result.warnings) == ("2_34" in platform)
    assert sorted(path.name for path in parts.out.glob("wheels/*.whl")) == [
        "probe-1.0-cp39-abi3-manylinux_2_17_x86_64-x86_64_v3.whl",
        "probe-1.0-cp39-abi3-manylinux_2_17_x86_64.whl",
    ]


def test_a_merge_of_real_outputs_gives_the_same_files_and_a_bundle(tmp_path):
    spec = replace(read_spec(DEMO_SPEC), test=SpecTests(), pythons=(RUNNING_PYTHON,))
    result = build(
        spec, tmp_path / "out", BuildOptions(merge=(demo_build(),), bundle=True, benchmark=False)
    )
    assert len(result.builds) == 6
    for each in result.builds:
        original = demo_build() / each.path.relative_to(tmp_path / "out")
        assert each.path.read_bytes() == original.read_bytes()
    run(sys.executable, "-m", "pip", "install", "--target", tmp_path / "site", *result.bundles)
    env = {"PYTHONPATH": tmp_path / "site", "ISAFORGE_LEVEL": 2}
    assert run(sys.executable, "-m", "mandelbrot", env=env).stdout.startswith("x86-64-v2: 1600")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BuildOptions(levels=(4,)), "has no level v4"),
        (BuildOptions(only="wheel"), "not a Python project"),
        (BuildOptions(bundle=True), "not a Python project"),
        (BuildOptions(pythons=("3.12",)), "not a Python project"),
    ],
)
def test_options_that_do_not_fit_the_spec_write_nothing(parts, options, message):
    with pytest.raises(IsaforgeError, match=message):
        build(parts.spec, parts.out, options)
    assert not os.path.lexists(parts.out)


def test_a_selectors_spec_gives_a_channel_over_published_builds(tmp_path):
    builds = [
        pack_conda(tmp_path, {"lib/libdemo.so": library(tmp_path, level)}, version=f"{level}.0")
        for level in (1, 3)
    ]
    publish(tmp_path / "upstream", builds)
    (tmp_path / "spec.yaml").write_text("name: demo\nchannels: ./upstream\nselector: {}\n")
    isaforge_json("selector", "build", tmp_path / "spec.yaml", "-o", tmp_path / "out")
    for cpu, version in [("core2", "1.0"), ("haswell", "3.0")]:
        chosen = would_install("rattler", ["demo"], [tmp_path / "out/channel"], cpu)
        assert chosen["demo"].version == version
