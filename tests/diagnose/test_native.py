"""A native run finds what the CPU lacks, and changes nothing else."""

import shutil
import subprocess
import sys

import pytest

from isaforge.base.files import sha256_of
from support.compile import compile_c
from support.methods import BOTH_NATIVE, NATIVE
from support.programs import DATA, need, run

CASES = DATA / "native"


def program(folder, body, *flags, prelude="", **options):
    headers = "".join(f"#include <{name}.h>\n" for name in ["stdio", "string", "sys/mman", "fcntl"])
    source = f"{headers}{prelude}\nint main(int count, char **words) {{ {body}; return 0; }}"
    return compile_c(folder, source, *flags, name="program", **options)


def running(instruction):
    return f'__asm__ volatile("{instruction}" ::: "rax", "rcx")'


@BOTH_NATIVE
@pytest.mark.parametrize(
    ("instruction", "cpu", "feature"),
    [
        ("fld1; fisttpl -8(%%rsp)", "v1", "sse3"),
        ("vbroadcastss %%xmm0, %%ymm1", "sandybridge", "avx2"),
        ("vbroadcastsd %%xmm0, %%ymm1", "sandybridge", "avx2"),
        *((f"{name} %%eax, %%eax, %%ecx", "haswell-bmi2", "bmi2") for name in ["bzhi", "shlx"]),
        ("xor %%ecx, %%ecx; xgetbv", "nehalem", "xsave"),
    ],
)
def test_the_faults_that_qemu_misses_are_caught(method, tmp_path, instruction, cpu, feature):
    (crash,) = method([program(tmp_path, running(instruction))], cpu).crashes
    assert (crash.missing, crash.symbol) == ({feature}, "main")


@NATIVE
def test_avx512_runs_as_v4_and_not_as_v3(method, tmp_path):
    wide = program(tmp_path, running("vpaddd %%zmm0, %%zmm1, %%zmm2"))
    assert method([wide], "v4").outcome == "passed"
    assert method([wide], "v3").crashes[0].missing == {"avx512f"}


@NATIVE
def test_counts_of_zeros_are_as_wrong_as_on_the_old_cpu(method, tmp_path):
    body = """long wide = 7; int plain = 7, trailing = 7; short narrow = 7;
        __asm__("lzcnt %1, %0" : "+r"(wide) : "r"(16L));
        __asm__("lzcnt %1, %0" : "+r"(plain) : "r"(16));
        __asm__("lzcnt %1, %0" : "+r"(narrow) : "r"((short)16));
        __asm__("tzcnt %1, %0" : "+r"(trailing) : "r"(0));
        printf("%ld %d %d %d ", wide, plain, narrow, trailing)"""
    twice = ["sh", "-c", '"$0"; "$0"', program(tmp_path, body)]
    assert method.output_of(twice, "haswell") == "59 27 11 32 " * 2
    result = method(twice, "sandybridge")
    assert (method.output, result.outcome) == ("4 4 4 7 " * 2, "passed")
    (wrong,) = result.wrong_answers
    assert (wrong.symbol, wrong.instruction.split()[0]) == ("main", "lzcnt")
    # A wrong answer would derail the code that is being let run.
    result = method(twice, "sandybridge", keep_going=True)
    assert (method.output, len(result.wrong_answers)) == ("59 27 11 32 " * 2, 1)


@BOTH_NATIVE
@pytest.mark.parametrize("cpu", ["v1", "haswell"])
def test_openssl_derives_the_same_p256_keys(method, tmp_path, cpu):
    """Its table of multiples lies in .text, and a trap there would give a wrong key in silence."""
    openssl = need("openssl")
    # Private keys alone, in DER. Each of their bytes picks another part of the table.
    head, tail = bytes.fromhex("30310201010420"), bytes.fromhex("a00a06082a8648ce3d030107")
    for number in range(4):
        secret = bytes((37 * number + 11 * n) % 251 for n in range(32))
        (tmp_path / f"{number}.der").write_bytes(head + secret + tail)
    script = (
        f'for key in "{tmp_path}"/*.der; do {openssl} pkey -inform DER -in "$key" -pubout; done'
    )
    expected = run("sh", "-ec", script).stdout
    assert expected.count("BEGIN PUBLIC KEY") == 4
    floor = "+sse3+cx16" if cpu == "v1" else ""
    assert method.output_of(["sh", "-ec", script], cpu + floor) == expected


@NATIVE
@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_data_in_code_is_left_alone_and_counted(method, tmp_path, flags):
    tables = compile_c(tmp_path, (CASES / "tables.c").read_text(), *flags, name="tables")
    result = method([tables], "core2")
    assert method.output == run(tables).stdout
    assert {each.file: each.places for each in result.left_alone}[tables] == 4 * 4


@NATIVE
def test_code_without_symbols_or_unwind_tables_gets_traps(method, tmp_path):
    prelude = f"""static void kernel(int n) {{ while (n--) {running("popcnt %%eax, %%eax")}; }}
        void (*volatile chosen)(int) = kernel;"""
    flags = ["-s", "-fno-asynchronous-unwind-tables"]
    bare = program(tmp_path, "chosen(count)", *flags, prelude=prelude)
    assert method([bare], "core2").crashes[0].missing == {"popcnt"}


@BOTH_NATIVE
def test_a_programs_signal_handlers_and_mask_outlast_cpuid(method, tmp_path):
    signals = compile_c(tmp_path, (CASES / "signals.c").read_text(), "-pthread", name="signals")
    assert method.output_of([signals], "core2") == run(signals).stdout


@BOTH_NATIVE
@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-static"]), ("musl-gcc", []), ("musl-gcc", ["-static", "-s"])]
)
def test_static_and_musl_programs_dispatch_and_crash(method, tmp_path, compiler, flags):
    body = f"""printf("%d", !!__builtin_cpu_supports("avx")); fflush(stdout);
        if (count > 1) {running("vzeroall")}"""
    built = program(tmp_path, body, *flags, compiler=compiler)
    assert method.output_of([built], "nehalem") == "0"
    assert method.output_of([built, "avx"], "sandybridge") == "1"
    assert method([built, "avx"], "nehalem").crashes[0].missing == {"avx"}


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    """It hashes in many goroutines, recovers from a fault, and uses AVX2 if it has an argument."""
    folder = tmp_path_factory.mktemp("go")
    shutil.copytree(CASES / "go", folder, dirs_exist_ok=True)
    run(need("go"), "build", "-ldflags=-s", "-o", "program", cwd=folder, env={"CGO_ENABLED": 0})
    return folder / "program"


@BOTH_NATIVE
def test_a_go_program_dispatches_and_crashes(method, go_program):
    expected = run(go_program).stdout.replace("avx2 true", "avx2 false")
    assert method.output_of([go_program], "core2") == expected
    result = method([go_program, "wide"], "core2", stderr=subprocess.STDOUT)
    assert (result.outcome, result.handled[0].missing) == ("failed", {"avx2"})


@NATIVE
def test_proc_cpuinfo_is_swapped_however_it_is_opened(method):
    code = """import os
os.chdir('/proc')
folder = os.open('/', os.O_RDONLY)
files = [os.open('cpuinfo', 0), os.open('proc//cpuinfo', 0, dir_fd=folder)]
print({b'model name\\t: core2' in os.read(file, 9999) for file in files})
print('version' in os.listdir())"""
    assert method.output_of([sys.executable, "-ISc", code], "core2") == "{True}\nTrue\n"


@NATIVE
def test_the_kernels_word_on_fsgsbase_is_the_cpus(method, tmp_path):
    asks = program(tmp_path, 'printf("%ld", getauxval(26) & 2)', prelude="#include <sys/auxv.h>")
    assert method.output_of([asks], "nehalem") == "0"
    assert method.output_of([asks], "haswell") == run(asks).stdout


GENERATES = """unsigned (*asks)(void) = mmap(0, SIZE, FIRST, SHARING | MAP_ANONYMOUS, -1, 0);
    /* push rbx; mov eax, 1; cpuid; mov eax, ecx; pop rbx; ret */
    memcpy(asks, "\\x53\\xb8\\1\\0\\0\\0\\x0f\\xa2\\x89\\xc8\\x5b\\xc3", 12);
    if (!(FIRST & PROT_EXEC)) mprotect(asks, SIZE, PROT_READ | PROT_EXEC);
    printf("%d%d", asks() >> 23 & 1, asks() >> 23 & 1)"""


@BOTH_NATIVE
@pytest.mark.parametrize(
    ("size", "first", "sharing"), [(12, 7, "PRIVATE"), (4096, 3, "SHARED"), (1 << 20, 7, "PRIVATE")]
)
def test_generated_code_is_said_to_be_unseen(method, tmp_path, size, first, sharing):
    """Without faulting, only a probe of one page gets the CPU's answers."""
    flags = [f"-DSIZE={size}", f"-DFIRST={first}", f"-DSHARING=MAP_{sharing}"]
    (spot,) = method([program(tmp_path, GENERATES, *flags)], "core2").blind_spots
    assert spot.startswith("code that program generated")
    assert ("CPUID" in spot) == (method.name == "breakpoints")
    assert method.output == ("11" if method.name == "breakpoints" and size > 4096 else "00")


@BOTH_NATIVE
def test_isaforge_itself_sees_the_cpu(method):
    code = "from isaforge.isa.host import host_cpu; print(host_cpu().archspec)"
    assert method.output_of([sys.executable, "-c", code], "sandybridge") == "sandybridge\n"
    assert method(["true"], "core2").blind_spots == ()


@NATIVE
def test_a_trap_in_code_that_the_program_has_copied_is_explained(method, tmp_path):
    prelude = f"void original(void) {{ {running('popcnt %%eax, %%eax')}; }}"
    prelude += "void *volatile source = original;"
    body = "void (*copy)(void) = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
    copies = program(tmp_path, f"{body} memcpy(copy, source, 32); copy()", prelude=prelude)
    for keep_going, status in [(False, -4), (True, 0)]:
        result = method([copies], "core2", keep_going=keep_going)
        assert (result.status, result.crashes[0].missing) == (status, {"popcnt"})


MAPS = """int file = open(words[1], O_RDWR), offset;
    char *code = mmap(0, 1 << 14, PROT_READ | PROTECTION, SHARING, file, 0);
    mprotect(code, 1 << 14, PROT_READ | PROT_EXEC | PROTECTION);
    sscanf(words[2], "%d", &offset);
    ((void (*)(void))(code + offset))()"""


@NATIVE
@pytest.mark.parametrize("sharing", ["MAP_PRIVATE", "MAP_SHARED"])
def test_a_loader_of_its_own_gets_traps_but_no_file_changes(method, tmp_path, sharing):
    library = compile_c(tmp_path, f"void f(void) {{ {running('popcnt %%eax, %%eax')}; }}")
    offset = library.read_bytes().index(bytes.fromhex("f30fb8c0"))
    before = sha256_of(library)
    loader = program(tmp_path, MAPS, f"-DSHARING={sharing}", "-DPROTECTION=PROT_WRITE")
    result = method([loader, library, offset], "core2")
    assert sha256_of(library) == before
    if sharing == "MAP_SHARED":
        assert f"{library}: it is mapped as shared" in result.blind_spots[0]
    else:
        assert (result.crashes[0].file, result.crashes[0].offset) == (library, offset)


@NATIVE
def test_a_program_in_memory_alone_is_held_to_the_cpu(method, tmp_path):
    code = (
        "import os, sys; file = os.memfd_create('x');"
        "os.write(file, open(sys.argv[1], 'rb').read());"
        "os.execv(f'/proc/self/fd/{file}', ['in-memory'])"
    )
    built = program(tmp_path, running("popcnt %%eax, %%eax"))
    assert method([sys.executable, "-ISc", code, built], "core2").crashes[0].missing == {"popcnt"}


WORKERS = """pthread_t threads[8];
    if (count > 1) fork();
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], 0);
    wait(0); puts("done")"""


@BOTH_NATIVE
def test_keeping_going_lists_each_library_and_feature_once(method, tmp_path):
    uses = running("popcnt %%eax, %%eax; pmulld %%xmm0, %%xmm1; popcnt %%ecx, %%ecx")
    library = compile_c(tmp_path, f"void help(void) {{ {uses}; }}", name="libhelp.so")
    prelude = f"""#include <pthread.h>\n#include <sys/wait.h>\n#include <unistd.h>
        void help(void);
        void *work(void *x) {{ help(); {uses}; {running("vzeroall")}; return 0; }}"""
    built = program(tmp_path, WORKERS, library, "-pthread", prelude=prelude)
    result = method(["sh", "-c", '"$0" fork && "$0"', built], "core2", keep_going=True)
    assert (result.status, result.outcome, method.output) == (0, "failed", "done\n" * 3)
    assert sorted((crash.file.name, *crash.missing) for crash in result.crashes) == [
        ("libhelp.so", "popcnt"),
        ("libhelp.so", "sse4_1"),
        ("program", "avx"),
        ("program", "popcnt"),
        ("program", "sse4_1"),
    ]


@NATIVE
def test_keeping_going_ends_at_what_this_machine_lacks_too(method, crasher, too_new):
    result = method([crasher, "crash"], "core2", keep_going=True)
    assert (result.status, result.crashes[0].missing) == (-4, {too_new[0]})


@NATIVE
@pytest.mark.parametrize("cpu", ["core2", "zen2"])
def test_the_c_library_finds_caches_of_a_usual_size(method, cpu):
    names = "LEVEL1_DCACHE_SIZE LEVEL1_DCACHE_LINESIZE LEVEL2_CACHE_SIZE LEVEL3_CACHE_SIZE"
    printed = method.output_of(["sh", "-c", f"for name in {names}; do getconf $name; done"], cpu)
    assert [*map(int, printed.split())] == [32 << 10, 64, 256 << 10, 8 << 20]
