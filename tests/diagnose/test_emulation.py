import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.running import run_command
from isaforge.isa.names import GENERATIONS
from isaforge.isa.parse import parse_cpu
from isaforge.isa.pasted import cpus_in
from isaforge.tracing import tracer
from isaforge.tracing.launch import Launch
from isaforge.tracing.qemu import emulator_for
from support.compile import compile_c
from support.programs import DATA

pytestmark = pytest.mark.usefixtures("qemu")

V1 = parse_cpu("v1")
INSTRUCTIONS = {
    "sse3": "haddps %xmm0, %xmm1",
    "ssse3": "pshufb %xmm0, %xmm1",
    "sse4_1": "pmulld %xmm0, %xmm1",
    "sse4_2": "pcmpgtq %xmm0, %xmm1",
    "popcnt": "popcnt %eax, %eax",
    "cx16": "cmpxchg16b -24(%rsp)",
    "lahf_lm": "lahf",
    "avx": "vaddps %ymm0, %ymm1, %ymm2",
    "avx2": "vpaddd %ymm0, %ymm1, %ymm2",
    "fma": "vfmadd231ps %ymm0, %ymm1, %ymm2",
    "f16c": "vcvtph2ps %xmm0, %ymm1",
    "bmi1": "andn %eax, %eax, %eax",
    "bmi2": "mulx %eax, %eax, %ecx",
    "movbe": "movbe (%rsp), %eax",
    "aes": "aesenc %xmm0, %xmm1",
    "pclmulqdq": "pclmulqdq $0, %xmm0, %xmm1",
}


def program_that_runs(folder, instruction, *flags):
    source = f'int main(void) {{ __asm__ volatile("{instruction}"); return 0; }}'
    return str(compile_c(folder, source, *flags, name="program"))


def output_of(folder, cpu, *command, **launch):
    with (folder / "output").open("w+") as output:
        run = run_command(command, cpu, Launch(cwd=folder, stdout=output, **launch))
    assert run.outcome == "passed"
    return (folder / "output").read_text()


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@pytest.fixture(scope="module")
def popcnt(tmp_path_factory):
    """A program that runs on every real machine of today, and not on v1."""
    return program_that_runs(tmp_path_factory.mktemp("popcnt"), INSTRUCTIONS["popcnt"])


@pytest.mark.parametrize("feature", INSTRUCTIONS)
def test_an_instruction_runs_only_on_a_cpu_with_its_feature(tmp_path, feature):
    program = program_that_runs(tmp_path, INSTRUCTIONS[feature])
    assert run_command([program], parse_cpu("haswell")).outcome == "passed"
    (crash,) = run_command([program], parse_cpu(f"haswell-{feature}"), Launch(cwd=tmp_path)).crashes
    assert crash.missing == {feature}


@pytest.mark.parametrize("name", ["v1", "k10", "zen3", str(DATA / "cpus" / "celeron-j1900.txt")])
def test_cpuid_shows_the_cpus_features_and_no_others(tmp_path, name):
    cpu = parse_cpu(name)
    report = output_of(tmp_path, cpu, sys.executable, "-m", "isaforge", "cpu", "--json")
    assert set(json.loads(report)["common"]["features"]) == cpu.features - emulator_for(cpu).lacks


@pytest.mark.parametrize("name", ["v1", *GENERATIONS])
def test_a_child_reads_a_cpuinfo_that_matches(tmp_path, name):
    cpu = parse_cpu(name)
    (seen,) = cpus_in(output_of(tmp_path, cpu, "sh", "-c", "cat /proc/cpuinfo | cat"))
    assert seen.features == cpu.features - emulator_for(cpu).lacks


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\nPROGRAM\n",
        "PROGRAM\n",
        "#!/usr/bin/env bash\nexec env -i PROGRAM\n",
        "#!PROGRAM\n",
        "#!/bin/sh\n(sleep 0.1; PROGRAM) &\n",
        f"#!{sys.executable} -IS\nimport subprocess\nsubprocess.run('PROGRAM')\n",
        f"#!{sys.executable} -IS\nimport _thread, os, time\n"
        "_thread.start_new_thread(os.execv, ('PROGRAM', ['x']))\ntime.sleep(60)\n",
    ],
    ids=["shell", "no #!", "shim", "interpreter", "background", "subprocess", "exec in a thread"],
)
def test_what_a_script_starts_is_emulated_too(tmp_path, popcnt, text):
    command = [script(tmp_path / "launcher", text.replace("PROGRAM", popcnt))]
    run = run_command(command, V1, Launch(cwd=tmp_path))
    assert [crash.missing for crash in run.crashes] == [{"popcnt"}]
    assert run_command(command, parse_cpu("v2")).outcome == "passed"


def test_a_static_program_is_traced(tmp_path):
    program = program_that_runs(tmp_path, INSTRUCTIONS["avx"], "-static")
    (crash,) = run_command([program], parse_cpu("v2"), Launch(cwd=tmp_path)).crashes
    assert (crash.symbol, crash.missing) == ("main", {"avx"})


def test_arguments_reach_a_child_as_they_were(tmp_path):
    words = ["-cpu", "", "a b", "é\n", *map(str, range(30_000))]
    printed = output_of(tmp_path, V1, "bash", "-c", 'exec -a zero sh -c "echo \\$0"')
    assert printed == "zero\n"
    assert output_of(tmp_path, V1, "env", "printf", "%s|", *words) == "|".join([*words, ""])


def test_a_preloaded_library_is_loaded_by_the_program_and_not_by_qemu(tmp_path):
    source = '#include <unistd.h>\n__attribute__((constructor)) void f(void) { write(1, "!", 1); }'
    env = {"LD_PRELOAD": str(compile_c(tmp_path, source)), "PATH": os.defpath, "A": "1,2"}
    printed = output_of(tmp_path, V1, "env", env=env)
    assert printed.count("!") == 1
    assert dict(line.split("=") for line in printed.lstrip("!").split()) == env


def test_a_crash_on_what_only_qemu_lacks_is_inconclusive(tmp_path):
    program = program_that_runs(tmp_path, "vpaddd %zmm0, %zmm1, %zmm2")
    run = run_command([program], parse_cpu("v4"), Launch(cwd=tmp_path))
    assert (run.outcome, run.crashes[0].kind) == ("inconclusive", "not-emulated")
    assert "avx512f" in run.unemulated
    assert run_command([program], parse_cpu("v3"), Launch(cwd=tmp_path)).outcome == "failed"


def test_a_variable_that_names_the_real_cpu_is_left_out(tmp_path):
    env = {"BLIS_ARCH_TYPE": "skx", "KEPT": "1"}
    assert output_of(tmp_path, V1, "env", env=env) == "KEPT=1\n"


def test_the_blind_spots_are_those_of_the_cpu():
    assert "FISTTP" in emulator_for(V1).blind_spots[0]
    assert "VBROADCASTSS" in emulator_for(parse_cpu("sandybridge")).blind_spots[0]
    assert emulator_for(parse_cpu("haswell")).blind_spots == ()


def test_a_program_that_cannot_be_emulated_is_never_called_passed(tmp_path):
    # A program in memory alone has no path to give to QEMU.
    code = (
        "import os; file = os.memfd_create('x'); os.write(file, open('/bin/true', 'rb').read());"
        "os.execv(f'/proc/self/fd/{file}', ['in-memory'])"
    )
    run = run_command([sys.executable, "-ISc", code], V1)
    assert (run.status, run.outcome) == (0, "inconclusive")
    assert run.escaped == ("in-memory ran on the real CPU: its file is not on the disk",)


def test_a_32_bit_program_is_never_called_passed(tmp_path):
    source = 'void _start(void) { __asm__("int $0x80" :: "a"(1), "b"(0)); }'
    program = compile_c(tmp_path, source, "-m32", "-nostdlib", "-static", name="old")
    try:
        subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this kernel runs no 32-bit programs")
    run = run_command([str(program)], V1)
    assert run.outcome == "inconclusive"
    assert "not an x86-64 program" in run.escaped[0]


def test_a_process_that_outlives_the_command_is_reported(monkeypatch):
    monkeypatch.setattr(tracer, "_GRACE_SECONDS", 0.1)
    reader, writer = os.pipe()
    launch = Launch(stdin=reader, stdout=subprocess.DEVNULL)
    run = run_command(["sh", "-c", "exec 3<&0; cat <&3 &"], V1, launch)
    os.close(reader)
    os.close(writer)
    assert run.outcome == "inconclusive"
    assert "outlived the command" in run.escaped[0]


def test_runs_in_several_threads_keep_to_their_own_processes():
    with subprocess.Popen(["sh", "-c", "exit 9"]) as bystander, ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda n: run_command(["sh", "-c", f"sleep 0.1; exit {n}"], V1), range(4))
        assert [run.status for run in runs] == [0, 1, 2, 3]
    assert bystander.returncode == 9


def test_a_missing_qemu_comes_with_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsaforgeError, match="needs qemu-x86_64") as failure:
        run_command(["/bin/true"], V1)
    assert "apt install qemu-user" in failure.value.remedy
