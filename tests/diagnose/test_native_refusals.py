"""Where a native run cannot be had, it says so, and never passes unwatched."""

import struct
import sys

import pytest

from isaforge.binary.elf.headers import PT_GNU_EH_FRAME, Headers
from isaforge.diagnose.running import run_command
from isaforge.isa.parse import parse_cpu
from isaforge.tracing import choice
from isaforge.tracing.launch import Launch
from support.compile import compile_c
from support.methods import NATIVE
from support.programs import run, validated

# Runs a command as a strict container would: one system call gets the given verdict.
FORBID = r"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **words) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(words[1]), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, strtoul(words[2], 0, 0)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[3], words + 3);
}
"""
PTRACE, SECCOMP = 101, 317
FAILS, KILLS = 0x50001, 0x80000000
RUN = [sys.executable, "-m", "isaforge", "run", "--json", "--cpu", "core2"]


@pytest.fixture(scope="module")
def forbid(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("forbid"), FORBID, name="forbid")


@pytest.mark.parametrize(
    ("call", "verdict", "cause", "outcome"),
    [
        (SECCOMP, FAILS, "seccomp", "passed"),
        (SECCOMP, KILLS, "seccomp", "passed"),
        (PTRACE, FAILS, "ptrace", "inconclusive"),
    ],
)
def test_qemu_stands_in_for_what_is_forbidden(
    qemu, forbid, tmp_path, call, verdict, cause, outcome
):
    result = run(forbid, call, verdict, *RUN, "echo", "once", cwd=tmp_path, timeout=120)
    document = validated("run", result.stdout)
    assert (result.stderr, document["method"], document["outcome"]) == ("once\n", "qemu", outcome)
    assert f"does not allow {cause}" in document["fallback"]


def test_without_qemu_either_nothing_runs(forbid, tmp_path):
    command = [forbid, PTRACE, FAILS, *RUN, "/bin/echo", "ran"]
    result = run(*command, env={"PATH": tmp_path}, status=2, timeout=120)
    assert "does not allow ptrace" in result.stderr
    assert "ran\n" not in result.stderr


def test_without_the_c_extension_qemu_is_used(qemu, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    result = run_command(["true"], parse_cpu("v1"), Launch(seconds=120))
    assert (result.method, result.outcome) == ("qemu", "passed")
    assert "without its C extension" in result.fallback


@NATIVE
@pytest.mark.parametrize("status", ["0", "failed"])
def test_a_program_that_is_itself_a_tracer_is_inconclusive(method, tmp_path, status):
    source = f"""#include <sys/ptrace.h>\n#include <sys/wait.h>\n#include <unistd.h>
        int main(void) {{
            int failed;
            if (!fork()) _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) < 0);
            return wait(&failed), !!{status};
        }}"""
    result = method([compile_c(tmp_path, source, name="debugger")], "core2")
    assert (result.status, result.outcome) == (status != "0", "inconclusive")
    assert "debugger is itself a tracer" in result.escaped[0]


@NATIVE
def test_a_bad_address_in_a_call_is_the_programs_own_affair(method, tmp_path):
    source = """#include <unistd.h>
        int main(void) { return syscall(2, -8L, 0) + syscall(2, 8L, 0) + syscall(13, 4, 8L, 0, 8)
            + syscall(9, 0, 4096, 5, 2, 999, 0) + syscall(10, -4096L, -1L, 5) + 5; }"""
    assert method([compile_c(tmp_path, source, name="careless")], "core2").outcome == "passed"


@NATIVE
def test_what_only_the_loader_can_read_is_inconclusive(method, tmp_path):
    program = compile_c(tmp_path, 'int main(void) { __asm__("popcnt %eax, %ecx"); }', name="cut")
    # The section headers come last, and the loader has no use for them.
    program.write_bytes(program.read_bytes()[:-8])
    result = method([program], "core2")
    assert (result.status, result.outcome) == (0, "inconclusive")
    assert result.escaped[0].startswith(f"{program} ran without traps")


@NATIVE
def test_an_unwind_index_that_leads_nowhere_is_done_without(method, tmp_path):
    source = 'int main(int n) { while (n--) __asm__ volatile("popcnt %eax, %ecx"); }'
    program = compile_c(tmp_path, source, name="stripped")
    data = bytearray(program.read_bytes())
    (index,) = Headers(memoryview(bytes(data))).segments_of(PT_GNU_EH_FRAME)
    struct.pack_into("<i", data, index.offset + 16, -(1 << 30))
    program.write_bytes(data)
    assert method([program], "core2").crashes[0].missing == {"popcnt"}
