"""What is particular to QEMU, and when it is used."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.running import run_command
from isaforge.isa.host import host_cpu
from isaforge.isa.parse import parse_cpu
from isaforge.tracing import choice, tracer
from isaforge.tracing.launch import Launch
from isaforge.tracing.qemu.emulator import emulator_for
from support.compile import compile_c
from support.methods import QEMU

V1 = parse_cpu("v1")


@pytest.fixture
def on_a_core2(monkeypatch):
    monkeypatch.setattr(choice, "host_cpu", lambda: parse_cpu("core2"))


@QEMU
def test_arguments_reach_a_child_as_they_were(method):
    words = ["-cpu", "", "a b", "é\n", *map(str, range(30_000))]
    assert method.output_of(["bash", "-c", 'exec -a zero sh -c "echo \\$0"'], "v1") == "zero\n"
    assert method.output_of(["env", "printf", "%s|", *words], "v1") == "|".join([*words, ""])


@QEMU
def test_a_preloaded_library_is_loaded_by_the_program_and_not_by_qemu(method, tmp_path):
    source = '#include <unistd.h>\n__attribute__((constructor)) void f(void) { write(1, "!", 1); }'
    env = {"LD_PRELOAD": str(compile_c(tmp_path, source)), "PATH": os.defpath, "A": "1,2"}
    printed = method.output_of(["env"], "v1", env=env)
    assert printed.count("!") == 1
    assert dict(line.split("=") for line in printed.lstrip("!").split()) == env


@QEMU
def test_a_crash_on_what_only_qemu_lacks_is_inconclusive(method, tmp_path):
    source = 'int main(void) { __asm__ volatile("vpaddd %zmm0, %zmm1, %zmm2"); }'
    program = compile_c(tmp_path, source, name="program")
    run = method([program], "v4")
    assert (run.outcome, run.crashes[0].kind) == ("inconclusive", "not-emulated")
    assert "avx512f" in run.unemulated
    assert method([program], "v3").outcome == "failed"


def test_the_blind_spots_are_those_of_the_cpu(qemu):
    assert "FISTTP" in emulator_for(V1).blind_spots[0]
    assert "VBROADCASTSS" in emulator_for(parse_cpu("sandybridge")).blind_spots[0]
    assert emulator_for(parse_cpu("haswell")).blind_spots == ()


@QEMU
def test_a_program_that_cannot_be_emulated_is_never_called_passed(method):
    # A program in memory alone has no path to give to QEMU.
    code = (
        "import os; file = os.memfd_create('x'); os.write(file, open('/bin/true', 'rb').read());"
        "os.execv(f'/proc/self/fd/{file}', ['in-memory'])"
    )
    run = method([sys.executable, "-ISc", code], "v1")
    assert (run.status, run.outcome) == (0, "inconclusive")
    assert run.escaped == ("in-memory ran on the real CPU: its file is not on the disk",)


@QEMU
def test_a_process_that_outlives_the_command_is_reported(method, monkeypatch):
    monkeypatch.setattr(tracer, "_GRACE_SECONDS", 0.1)
    reader, writer = os.pipe()
    command = ["sh", "-c", "exec 3<&0; cat <&3 &"]
    run = method(command, "v1", stdin=reader, stdout=subprocess.DEVNULL)
    os.close(reader)
    os.close(writer)
    assert run.outcome == "inconclusive"
    assert "outlived the command" in run.escaped[0]


def test_qemu_supplies_what_the_machine_lacks(qemu, on_a_core2):
    run = run_command(["true"], parse_cpu("v2"), Launch(seconds=120))
    assert (run.method, run.outcome) == ("qemu", "passed")
    assert run.fallback == "this machine lacks SSE4.1, SSE4.2, POPCNT"


def test_a_feature_that_neither_has_is_no_reason_for_qemu(too_new):
    lacked = "avx512er" if host_cpu().lacks(["avx512er"]) else too_new[0]
    cpu = replace(host_cpu(), features=host_cpu().features | {lacked})
    run = run_command(["true"], cpu, Launch(seconds=120))
    assert (run.emulated, run.unemulated, run.outcome) == (False, {lacked}, "passed")


@pytest.mark.parametrize("emulate", [False, True])
def test_a_missing_qemu_comes_with_how_to_install_it(monkeypatch, tmp_path, on_a_core2, emulate):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsaforgeError, match="needs qemu-x86_64") as failure:
        run_command(["/bin/true"], parse_cpu("v2"), emulate=emulate)
    assert "apt install qemu-user" in failure.value.remedy
