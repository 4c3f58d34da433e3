"""Small compiled cases, whose verdicts are held against what emulated CPUs do with them."""

import signal

import pytest

from isaforge.audit.analysis.binary import audit_binary
from support.compile import CASES, compile_c, compile_case
from support.programs import HASWELL, TRUE_V1, emulated

V2 = {"sse3", "ssse3", "sse4_1", "sse4_2", "popcnt", "cx16", "lahf_lm"}
MODELS = {
    TRUE_V1: set(),
    "Nehalem": V2,
    "SandyBridge": V2 | {"avx"},
    HASWELL: V2 | {"avx", "avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "movbe"},
}
DRIVER = """
#include <dlfcn.h>
int main(int count, char **words) {
    ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "run"))();
    return 0;
}
"""
MAIN = "int run(void); int main(void) { run(); return 0; }"

GUARDED = [
    "cpuid_guard",
    "builtin_guard",
    "remembered_guard",
    "guard_without_fallback",
    "answer_in_an_object",
    "ifunc",
    "target_clones",
    "pointer_table",
    "pointer_set_on_loading",
]
UNGUARDED = [
    "target_attribute",
    "after_an_error_check",
    "constructor",
    "check_comes_too_late",
    "check_is_ignored",
    "unchecked_pointer_table",
]

each_compiler = pytest.mark.parametrize("compiler", ["gcc", "clang"])
beside_a_check = pytest.mark.parametrize(
    "check", [[], ["-DWITH_UNRELATED_CHECK"]], ids=["alone", "beside-a-check"]
)


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    """Audit a library or program, and require that it crashes on just the CPUs that are said."""
    driver = compile_c(tmp_path_factory.mktemp("driver"), DRIVER, "-ldl", name="driver")

    def audit_and_run(binary):
        audit = audit_binary(binary.read_bytes())
        command = [driver, binary] if binary.suffix == ".so" else [binary]
        for model, features in MODELS.items():
            status = 0 if audit.requires <= features else -signal.SIGILL
            emulated(model, *command, status=status, cwd=binary.parent)
        assert audit.unanalysed == ()
        return audit

    return audit_and_run


@each_compiler
@beside_a_check
@pytest.mark.parametrize("level", [1, 2, 3])
def test_a_whole_file_flag_is_required(tmp_path, verdict, compiler, check, level):
    flags = ["-march=x86-64" + (f"-v{level}" if level > 1 else ""), "-O3", "-lm", *check]
    assert verdict(compile_case(tmp_path, "loop.c", *flags, compiler=compiler)).level == level


@each_compiler
def test_a_v4_build_is_level_4(tmp_path, compiler):
    flags = ["-march=x86-64-v4", "-O3", "-ffast-math"]
    library = compile_case(tmp_path, "loop.c", *flags, compiler=compiler)
    assert audit_binary(library.read_bytes()).level == 4


@each_compiler
@pytest.mark.parametrize("case", GUARDED)
def test_a_guarded_kernel_is_dispatched(tmp_path, verdict, compiler, case):
    audit = verdict(compile_case(tmp_path, f"{case}.c", compiler=compiler))
    assert audit.requires == set()
    assert "avx" in audit.dispatched


@each_compiler
@beside_a_check
@pytest.mark.parametrize("case", UNGUARDED)
def test_an_unguarded_kernel_is_required(tmp_path, verdict, compiler, check, case):
    audit = verdict(compile_case(tmp_path, f"{case}.c", *check, compiler=compiler))
    assert audit.requires == {"avx", "avx2"}


@each_compiler
@beside_a_check
def test_lzcnt_is_required_though_it_never_faults(tmp_path, verdict, compiler, check):
    assert verdict(compile_case(tmp_path, "lzcnt.c", *check, compiler=compiler)).requires == {
        "lzcnt"
    }


@each_compiler
@pytest.mark.parametrize("case", ["data_in_text", "harmless_hints"])
def test_what_cannot_fault_is_not_required(tmp_path, verdict, compiler, case):
    assert verdict(compile_case(tmp_path, f"{case}.c", compiler=compiler)).requires == set()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("leaks", [True, False])
def test_an_inline_function_leaks_if_the_avx_object_is_linked_first(
    tmp_path, verdict, compiler, leaks
):
    objects = [
        compile_case(tmp_path, "leak.cpp", "-mavx2", "-DFAST", name="fast.o", compiler=compiler),
        compile_case(tmp_path, "leak.cpp", name="slow.o", compiler=compiler),
    ]
    library = compile_c(tmp_path, "", *objects[:: 1 if leaks else -1], compiler=compiler)
    assert [each.function for each in verdict(library).evidence] == ["scale"] * leaks


@each_compiler
@pytest.mark.parametrize("flags", [[], ["-O0"], ["-s", "-Os"]], ids=" ".join)
@pytest.mark.parametrize(
    ("fallback", "level"),
    [("NONE", 2), ("CHOSEN", 1), ("INITIAL", 1), ("TESTED", 1), ("COPIED", 1)],
)
def test_the_oldest_choice_is_required(tmp_path, verdict, compiler, flags, fallback, level):
    flags = [*flags, f"-DFALLBACK_{fallback}"]
    library = compile_case(tmp_path, "oldest_choice.c", *flags, compiler=compiler)
    assert verdict(library).level == level


@each_compiler
@pytest.mark.parametrize(("flags", "level"), [([], 3), (["-DCHOOSES"], 1)], ids=str)
def test_what_many_must_call_is_required(tmp_path, verdict, compiler, flags, level):
    library = compile_case(tmp_path, "widely_called.c", *flags, compiler=compiler)
    assert verdict(library).level == level


@pytest.mark.parametrize(
    "flags",
    [
        ["-s"],
        ["-O0"],
        ["-Os"],
        ["-fno-plt"],
        ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"],
        ["-Wl,-z,pack-relative-relocs"],
        ["-fuse-ld=lld"],
        ["-fno-asynchronous-unwind-tables"],
        ["-fno-asynchronous-unwind-tables", "-s"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("case", "level"), [("pointer_table", 1), ("remembered_guard", 1), ("check_comes_too_late", 3)]
)
def test_the_way_of_building_does_not_matter(tmp_path, verdict, flags, case, level):
    assert verdict(compile_case(tmp_path, f"{case}.c", *flags)).level == level


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie", "-fno-pie"], ["-static"]], ids=" ".join)
@pytest.mark.parametrize(
    ("case", "level"), [("pointer_table", 1), ("ifunc", 1), ("check_is_ignored", 3)]
)
def test_a_program_is_followed_from_main(tmp_path, verdict, flags, case, level):
    audit = verdict(compile_c(tmp_path, MAIN, CASES / f"{case}.c", *flags, name="program"))
    assert audit.level == level
    certain = {each.feature for each in audit.evidence if each.certainty == "certain"}
    assert certain == ({"avx", "avx2"} if level == 3 else set())


@pytest.mark.parametrize(
    ("flags", "level"),
    [
        ([], 1),
        (["--cfg", "unguarded"], 3),
        (["-Ctarget-cpu=x86-64-v2"], 2),
        (["-Ctarget-cpu=x86-64-v3"], 3),
    ],
    ids=str,
)
def test_rust(tmp_path, verdict, flags, level):
    assert verdict(compile_case(tmp_path, "dispatch.rs", *flags, compiler="rustc")).level == level


@pytest.mark.parametrize(
    ("case", "flags", "level"),
    [
        ("loop", [], 1),
        ("loop", ["-march=x86-64-v2"], 2),
        ("loop", ["-march=x86-64-v3", "-s"], 3),
        ("data_in_text", [], 1),
        ("lzcnt", [], 3),
        *((case, [], 1) for case in GUARDED if case not in ("ifunc", "target_clones")),
        *((case, ["-DWITH_UNRELATED_CHECK"], 3) for case in UNGUARDED),
    ],
    ids=str,
)
def test_a_dll_gets_the_verdict_of_the_same_elf_library(tmp_path, case, flags, level):
    compiler = "x86_64-w64-mingw32-gcc"
    library = compile_case(tmp_path, f"{case}.c", *flags, name="case.dll", compiler=compiler)
    audit = audit_binary(library.read_bytes())
    assert (audit.format, audit.level) == ("PE", level)
