"""What a verdict says for itself, and the rules that larger or odder binaries need."""

import pytest

from isaforge.audit.analysis.binary import audit_binary
from support.compile import CASES, compile_c, compile_case

KERNELS = f'#include "{CASES / "kernels.h"}"\n'
CHECK = "-DWITH_UNRELATED_CHECK"


def audit(folder, source, *flags, **options):
    return audit_binary(compile_c(folder, KERNELS + source, *flags).read_bytes(), **options)


def ordinary_functions(count, body, attribute=""):
    """Functions that call three others, as most do, in a table named `table`."""
    functions = "".join(
        f"{attribute} static int f{n}(int x) {{ a({n}); b(); {body}; return c() + x; }}\n"
        for n in range(count)
    )
    table = ", ".join(f"f{n}" for n in range(count))
    return f"int a(int), b(void), c(void);\n{functions}static int (*table[])(int) = {{{table}}};\n"


def test_evidence_from_the_load_path_is_certain_and_shows_the_way(tmp_path):
    source = """
        APART static int set_up(void) { return wide(numbers, count) + 1; }
        int PyInit_demo(void) { return set_up() + 1; }
    """
    found = audit(tmp_path, source, "-fno-ipa-cp").evidence[-1]
    assert (found.feature, found.certainty, found.function) == ("avx2", "certain", "wide")
    assert found.call_path == ("PyInit_demo", "set_up", "wide")
    assert found.instruction.startswith("vpaddd ymm")


def test_evidence_from_elsewhere_is_inferred(tmp_path):
    found = audit_binary(compile_case(tmp_path, "target_attribute.c").read_bytes()).evidence
    assert {each.certainty for each in found} == {"inferred"}


def test_a_stripped_function_is_shown_by_its_address(tmp_path):
    found = audit_binary(compile_case(tmp_path, "constructor.c", "-s").read_bytes()).evidence[0]
    assert found.function is None
    assert [name[:2] for name in found.call_path] == ["0x", "0x"]


@pytest.mark.parametrize(
    ("choice", "requires"), [("table[i]", {"popcnt"}), ("can_go_wide() ? table[i] : a", set())]
)
def test_a_feature_all_through_ordinary_code_is_required_unless_a_check_leads_there(
    tmp_path, choice, requires
):
    source = ordinary_functions(20, "x = __builtin_popcount(x)")
    source += f"int run(int i) {{ return ({choice})(i); }}"
    assert audit(tmp_path, source, "-mpopcnt", CHECK).requires == requires


def test_a_check_in_a_modules_entry_does_not_hide_its_methods(tmp_path):
    source = """
        int PyLong_FromLong(int), PyModule_Create2(void *);
        static int method(void) { return PyLong_FromLong(wide(numbers, count)); }
        static void *methods[] = {"method", method, 0, 0};
        static struct { long head[5]; char *name, *doc; long size; void *methods; } module = {
            {1}, "demo", 0, -1, methods};
        int PyInit_demo(void) { count = can_go_wide(); return PyModule_Create2(&module); }
    """
    assert "avx2" in audit(tmp_path, source).requires


def test_a_check_in_another_library_guards(tmp_path):
    source = "int {0}(void); int run(void) {{ return {0}() ? wide(numbers, count) : 0; }}"
    assert audit(tmp_path, source.format("av_get_cpu_flags")).level == 1
    assert audit(tmp_path, source.format("is_verbose")).level == 3


@pytest.mark.parametrize(("other", "level"), [("sum", 1), ("sum_plain", 1), ("version", 3)])
def test_an_export_named_for_a_cpu_is_the_callers_choice_if_it_has_a_twin(tmp_path, other, level):
    source = f"""
        int sum_avx2(int *values, int n) {{ return wide(values, n); }}
        int {other}(int *values, int n) {{ return plain(values, n); }}
    """
    assert audit(tmp_path, source).level == level


def test_an_export_that_passes_avx_vectors_asks_nothing_new_of_its_callers(tmp_path):
    source = """
        __attribute__((target("avx"))) __m256 load(__m256 *from) { return *from; }
        __attribute__((target("avx"))) void store(__m256 *to, __m256 value) { *to = value; }
    """
    source += "".join(f"float f{n}(float x) {{ return x * {n}.5f; }}" for n in range(3))
    assert audit(tmp_path, source).dispatched == {"avx"}


@pytest.mark.parametrize("pattern", ["wide", "run", "w*"])
def test_an_accepted_function_is_left_out_with_what_only_it_calls(tmp_path, pattern):
    source = "int run(void) { return wide(numbers, count); } int other(void) { return 1; }"
    result = audit(tmp_path, source, accept=[pattern, "other", "missing"])
    assert (result.requires, result.accepted) == (set(), (pattern,))


def test_accepting_one_caller_does_not_excuse_another(tmp_path):
    source = "".join(f"int run{n}(void) {{ return wide(numbers, count) + {n}; }}" for n in (1, 2))
    assert audit(tmp_path, source, accept=["run1"]).level == 3


def test_an_instruction_that_cannot_be_decoded_is_reported(tmp_path):
    # APX's prefix for 32 registers, which is newer than the decoder.
    result = audit(tmp_path, 'void run(void) { __asm__(".byte 0xd5, 0x58, 0x01, 0xc0"); }')
    assert [gap[:38] for gap in result.unanalysed] == ["an instruction that cannot be decoded,"]


def test_equal_code_has_an_equal_digest(tmp_path):
    builds = [["-DONE"], ["-DOTHER", "-s"], ["-march=x86-64-v3"]]
    one, same, other = (
        audit_binary(compile_case(tmp_path, "loop.c", *flags).read_bytes()).code_digest
        for flags in builds
    )
    assert one == same != other


@pytest.mark.parametrize(("others", "requires"), [(2, {"avx", "f16c"}), (30, {"avx"})])
def test_f16c_counts_unless_it_is_a_small_part_of_an_avx_build(tmp_path, others, requires):
    source = "float widen(unsigned short half) { return _cvtsh_ss(half); }"
    source += "".join(f"float f{n}(float x) {{ return x * {n}.5f; }}" for n in range(others))
    binary = audit(tmp_path, source, "-mf16c")
    assert (binary.requires, binary.half_precision) == (requires, {"f16c"} - requires)
    assert not binary.dispatched


def test_the_versions_of_a_vector_function_are_for_callers_to_choose(tmp_path):
    source = """
        float _ZGVbN4v_half(float x) { return x / 2; }
        __attribute__((target("avx"))) float _ZGVcN8v_half(float x) { return x / 2; }
    """
    binary = audit(tmp_path, source)
    assert (binary.requires, binary.dispatched) == (set(), {"avx"})


def test_baseline_code_that_only_points_at_avx_code_is_dispatching(tmp_path):
    body = "volatile float y = x; x = y * y"
    source = ordinary_functions(20, body, '__attribute__((target("avx")))')
    source += "int choose(int (**)(int)); float run(float x) { return x * choose(table); }"
    source += "int level_for_the_chooser(void) { return can_go_wide(); }"
    assert audit(tmp_path, source).requires == set()


def test_a_popular_function_that_touches_a_check_does_not_guard_its_callers(tmp_path):
    source = ordinary_functions(80, "x = __builtin_popcount(x)").replace("b()", "note()")
    source = "APART static void note(void) { count = can_go_wide(); }\n" + source
    source += "int run(int i) { return table[i](i); }"
    assert audit(tmp_path, source, "-mpopcnt").requires == {"popcnt"}


@pytest.mark.parametrize(("call", "level"), [("0", 1), ("sum_avx2(numbers, count)", 3)])
def test_a_modules_export_named_for_a_cpu_counts_only_if_the_module_uses_it(tmp_path, call, level):
    source = f"""
        int sum_avx2(int *values, int n) {{ return wide(values, n); }}
        static int method(void) {{ return {call}; }}
        void *PyInit_demo(void) {{ return method; }}
    """
    assert audit(tmp_path, source).level == level


@pytest.mark.parametrize(("name", "level"), [("sum_popcnt_", 1), ("sum_", 2)])
def test_a_catalogue_does_not_expose_named_kernels_that_a_check_picks(tmp_path, name, level):
    source = ordinary_functions(20, "x = __builtin_popcount(x)").replace(" static int f", " int f")
    source = "".join(f"#define f{n} {name}{n}\n" for n in range(20)) + source
    source += "void *look_up(int i) { return table[i]; }"
    source += "int run(int i) { return (can_go_wide() ? table[i] : a)(i); }"
    assert audit(tmp_path, source, "-mpopcnt").level == level


@pytest.mark.parametrize(("flags", "requires"), [([], {"sse4_1"}), (["-DOPTIONAL"], set())])
def test_pointers_are_set_along_with_one_that_a_method_calls(tmp_path, flags, requires):
    source = """
        int PyModule_AddFunctions(void *, void *), b(void), c(void);
        int (*outer)(void), (*inner)(int *, int);
        __attribute__((target("sse4.1"))) int narrow(int *values, int n) {
            return _mm_extract_epi32(_mm_mullo_epi32(*(__m128i *)values, _mm_set1_epi32(n)), 1);
        }
        static int old(void) { return count ? inner(numbers, count) : b(); }
        static int new(void) { return count ? inner(numbers, count) : c(); }
        static int without(void) { return 0; }
        static int method(void) { return outer(); }
        static struct { char *name; void *call; long flags; char *doc; } methods[2] = {
            {"method", method, 1, "Call it."}};
        APART static int choose(void) {
            if (can_go_wide()) { outer = new; inner = wide; }
            else if (__builtin_cpu_supports("sse4.1")) { outer = old; inner = narrow; }
        #ifdef OPTIONAL
            else outer = without;
        #else
            else return -1;
        #endif
            return 0;
        }
        __attribute__((visibility("default"))) int PyInit_demo(void *module) {
            return choose() || PyModule_AddFunctions(module, methods);
        }
    """
    flags = ["-fvisibility=hidden", "-fno-tree-vectorize", *flags]
    assert audit(tmp_path, source, *flags).requires - {"sse3", "ssse3"} == requires
