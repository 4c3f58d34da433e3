import tempfile
import venv
import zipfile
from pathlib import Path

import pytest

from isaforge.diagnose.running import run_command
from isaforge.isa.host import host_cpu
from isaforge.isa.parse import parse_cpu
from isaforge.tracing.launch import Launch
from support.compile import compile_c
from support.packages import pack_wheel
from support.programs import need

CRASHER = r"""
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;

__attribute__((noinline)) void *too_new(void *unused) { __asm__ volatile(TOO_NEW); return 0; }
__attribute__((force_align_arg_pointer)) static void recover(int s) { siglongjmp(recovery, 1); }
__attribute__((force_align_arg_pointer)) static void give_up(int s) { _exit(2); }

static void probe(void) {
    signal(SIGILL, recover);
    if (!sigsetjmp(recovery, 1)) __asm__ volatile("ud2");
    signal(SIGILL, SIG_DFL);
}

static void *in_a_thread(void *body) {
    pthread_t thread;
    pthread_create(&thread, 0, body ? body : too_new, 0);
    return pthread_join(thread, 0), (void *)0;
}

static void generate(void) {
    void *page = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void))memcpy(page, too_new, 32))();
}

/* QEMU itself crashes on a SIGILL that comes during a fork, so the child says when it runs. */
static void be_sent(void) {
    int ready[2];
    pid_t child = pipe(ready) ? -1 : fork();
    if (!child) _exit(write(ready[1], "", 1) + sleep(10));
    if (child > 1 && read(ready[0], ready, 1) && !usleep(50000)) kill(child, SIGILL);
    wait(0);
}

int main(int count, char **words) {
    for (char **word = words + 1; *word; word++) {
        if (!strcmp(*word, "crash")) too_new(0);
        if (!strcmp(*word, "thread")) in_a_thread(in_a_thread);
        if (!strcmp(*word, "fork")) fork() ? wait(0) : (long)too_new(0);
        if (!strcmp(*word, "probe")) probe();
        if (!strcmp(*word, "catch")) signal(SIGILL, give_up);
        if (!strcmp(*word, "generate")) generate();
        if (!strcmp(*word, "trap")) __builtin_trap();
        if (!strcmp(*word, "garbage")) __asm__ volatile(".byte 0x06");
        if (!strcmp(*word, "raise")) raise(SIGILL);
        if (!strcmp(*word, "be-sent")) be_sent();
        if (!strcmp(*word, "segfault")) *(volatile int *)0 = 0;
    }
    return 0;
}
"""


@pytest.fixture(scope="session")
def too_new():
    """A feature that this machine lacks, whichever it is, and an instruction that needs it."""
    # Only AMD's old CPUs have the first, and only Intel's Xeon Phi the second.
    if host_cpu().lacks(["3dnow"]):
        return "3dnow", "pfadd %mm0, %mm1"
    return "avx512er", "vexp2ps %zmm0, %zmm1"


@pytest.fixture(scope="session")
def crasher(tmp_path_factory, too_new):
    """A program that goes wrong in each way that its arguments name."""
    folder = tmp_path_factory.mktemp("crasher")
    return str(compile_c(folder, CRASHER, f'-DTOO_NEW="{too_new[1]}"', "-pthread", name="crasher"))


@pytest.fixture(scope="session")
def python_with_fastmath(tmp_path_factory, too_new):
    """The Python of a virtual environment in which `import fastmath` crashes."""
    folder = tmp_path_factory.mktemp("fastmath")
    source = f'__attribute__((constructor)) void warm_up(void) {{ __asm__("{too_new[1]}"); }}'
    files = {
        "fastmath/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/libfast.so')\n",
        "fastmath/libfast.so": compile_c(folder, source),
    }
    venv.create(folder / "venv", symlinks=True)
    with zipfile.ZipFile(pack_wheel(folder, files, name="fastmath", version="2.1")) as wheel:
        wheel.extractall(next(folder.glob("venv/lib/*/site-packages")))
    return str(folder / "venv" / "bin" / "python")


@pytest.fixture
def method(request, monkeypatch):
    """Runs a command as a CPU by the test's method, and fails if another is used."""
    name = request.param
    if name == "qemu":
        need("qemu-x86_64")
    elif name == "breakpoints":
        monkeypatch.setenv("ISAFORGE_NO_CPUID_FAULTING", "1")
    elif "cpuid_fault" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this machine has no CPUID faulting")

    def run(command, cpu, *, keep_going=False, **launch):
        cpu = parse_cpu(cpu)
        if name != "qemu" and host_cpu().lacks(cpu.features):
            pytest.skip(f"this machine cannot pass for {cpu.name}")
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
            launch = Launch(**{"cwd": folder, "stdout": output, "seconds": 120, **launch})
            words = [str(word) for word in command]
            result = run_command(words, cpu, launch, emulate=name == "qemu", keep_going=keep_going)
            output.seek(0)
            run.output = output.read()
        assert (result.method, result.timed_out) == (name, False)
        return result

    def output_of(command, cpu, **launch):
        result = run(command, cpu, **launch)
        assert result.outcome == "passed", result
        return run.output

    run.name, run.output_of = name, output_of
    return run


@pytest.fixture
def qemu():
    return need("qemu-x86_64")
