"""The compiled cases end in the same way, and at the same instruction, natively and under QEMU."""

import functools

import pytest

from isaforge.diagnose.running import run_command
from isaforge.isa.parse import parse_cpu
from isaforge.tracing.launch import Launch
from support.compile import CASES, compile_c, compile_case
from support.methods import BOTH_NATIVE

# Calls each library in a process of its own, and prints how that ended.
DRIVER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    for (int status; *++words; printf("%s %d\n", *words, status & 0xFF7F)) {
        if (!fork()) _exit(((int (*)(void))dlsym(dlopen(*words, RTLD_NOW), "run"))() & 0x7F);
        wait(&status);
    }
}
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    names = [path.name for path in sorted(CASES.glob("*.c")) if " run(" in path.read_text()]
    libraries = [compile_case(folder, name, "-lm", name=f"{name[:-2]}.so") for name in names]
    for level in (2, 3, 4):
        flags = ["-O3", f"-march=x86-64-v{level}", "-lm", "-s"]
        libraries.append(compile_case(folder, "loop.c", *flags, name=f"v{level}.so"))
    return tuple(map(str, [compile_c(folder, DRIVER, "-ldl", name="driver"), *libraries]))


@pytest.fixture(scope="module")
def under_qemu(command, tmp_path_factory):
    @functools.cache
    def run(cpu):
        folder = tmp_path_factory.mktemp("qemu")
        with (folder / "output").open("w") as output:
            launch = Launch(folder, stdout=output, seconds=120)
            result = run_command(command, parse_cpu(cpu), launch, emulate=True)
        return (folder / "output").read_text(), places(result)

    return run


def places(result):
    return {(crash.file.name, crash.offset, crash.code) for crash in result.crashes}


@BOTH_NATIVE
@pytest.mark.parametrize("cpu", ["core2", "nehalem", "sandybridge", "haswell"])
def test_the_cases_agree(qemu, method, command, under_qemu, cpu):
    result = method(command, cpu)
    assert (method.output, places(result)) == under_qemu(cpu)
    assert len(command) > 20
    assert len(result.crashes) >= (1 if cpu == "haswell" else 7)
