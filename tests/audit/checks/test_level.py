import pytest

from isaforge import Accepted, GateError, IsaforgeError, Target, audit_artifact, check_gate, review
from isaforge.audit.wording import likely_flag
from isaforge.isa.parse import parse_cpu
from support.packages import compiled, half_precision_library, library, pack_conda, pack_wheel

TWO_KERNELS = """
float xs[64];
#define KERNEL __attribute__((noinline, target("avx"))) void
KERNEL fast_add(void) { for (int i = 0; i < 64; i++) xs[i] += 1; }
KERNEL leaked(void) { for (int i = 0; i < 64; i++) xs[i] *= 3; }
__attribute__((constructor)) static void start(void) { fast_add(); leaked(); }
"""
AES = """
__attribute__((constructor)) static void start(void) { __asm__("aesenc %xmm1, %xmm0"); }
"""


def wheel(folder, level, **options):
    return pack_wheel(folder, {"demo/core.so": library(folder, level, **options)})


@pytest.mark.parametrize("built", [1, 2, 3, 4])
@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_an_artifact_passes_at_its_own_level_and_above(tmp_path, built, level):
    assert check_gate(wheel(tmp_path, built), level).passed == (built <= level)


def test_what_the_gate_cannot_judge_does_not_pass(tmp_path):
    with pytest.raises(IsaforgeError, match="is not a level"):
        check_gate(wheel(tmp_path, 3), 5)
    with pytest.raises(IsaforgeError, match="is a folder of packages"):
        check_gate(tmp_path, 1)


def test_a_refusal_names_the_file_the_instruction_and_the_likely_flag(tmp_path):
    result = check_gate(wheel(tmp_path, 1, flags=["-mavx", "-mno-popcnt"]), 2)

    with pytest.raises(GateError) as caught:
        result.require()

    assert result.excess == {"avx"}
    assert "needs more than x86-64-v2: it requires AVX" in caught.value.message
    assert "demo/core.so runs `v" in caught.value.message
    assert "The likely cause is -mavx or -march=native" in caught.value.message


def test_only_a_conda_package_may_assume_conda_forges_floor(tmp_path):
    sse3 = {"core.so": compiled(AES.replace("aesenc", "haddps"))}
    assert check_gate(pack_conda(tmp_path, sse3), 1).passed
    assert check_gate(pack_wheel(tmp_path, sse3), 1).excess == {"sse3"}


def test_the_level_asked_for_outranks_what_the_artifact_claims(tmp_path):
    labelled = pack_wheel(tmp_path, {"core.so": library(tmp_path, 3)}, label="x86_64_v3")
    assert not check_gate(labelled, 2).passed


def test_a_feature_of_no_level_passes_with_a_warning(tmp_path):
    result = check_gate(pack_wheel(tmp_path, {"core.so": compiled(AES)}), 1)
    assert result.passed
    assert "requires AES, which no level promises" in result.warnings[0]


@pytest.mark.parametrize("pattern", ["demo/core.so", "core.so", "demo/*", "*.so"])
def test_an_accepted_file_passes(tmp_path, pattern):
    result = check_gate(wheel(tmp_path, 3), 1, [Accepted("loaded after a check", file=pattern)])
    assert (result.passed, result.warnings) == (True, ())


def test_an_accepted_file_excuses_no_other(tmp_path):
    files = {"core.so": library(tmp_path, 3).read_bytes(), "encore.so": compiled(TWO_KERNELS)}
    result = check_gate(pack_wheel(tmp_path, files), 2, [Accepted("checked", file="core.so")])
    assert {each.file for each in result.evidence} == {"encore.so"}


def test_an_accepted_symbol_does_not_hide_the_next(tmp_path):
    path = pack_wheel(tmp_path, {"core.so": compiled(TWO_KERNELS)})
    fast, leaked = Accepted("checked", symbol="fast_*"), Accepted("checked", symbol="leaked")

    one, both = check_gate(path, 1, [fast]), check_gate(path, 1, [fast, leaked])

    assert {each.function for each in one.evidence} == {"leaked"}
    assert (both.passed, both.stale) == (True, ())
    assert not check_gate(path, 1, [fast, Accepted("checked", "other.so", "leaked")]).passed


@pytest.mark.parametrize("names", [{"file": "gone.so"}, {"file": "core.so"}, {"symbol": "gone"}])
def test_a_stale_exception_is_reported(tmp_path, names):
    exception = Accepted("once needed", **names)
    result = check_gate(wheel(tmp_path, 1), 1, [exception])
    assert (result.passed, result.stale) == (True, (exception,))
    assert f"the exception for {exception} is stale" in result.warnings[0]


def test_a_side_module_that_an_audit_only_warns_of_does_not_pass(tmp_path):
    source = "void *PyInit_m(void) { return 0; } int count(int x) { return __builtin_popcount(x); }"
    files = {f"demo/part{number}/m.so": compiled(source) for number in range(30)}
    path = pack_wheel(tmp_path, files | {"demo/lite.so": compiled(source, "-mpopcnt")})

    [finding], result = review([path]).findings, check_gate(path, 1)

    assert finding.warning
    assert (
        finding.message == "demo/lite.so requires POPCNT, if it is used: it is one of 31 modules."
    )
    assert [each.file for each in result.evidence] == ["demo/lite.so"]
    assert not result.passed


def test_f16c_for_half_precision_alone_is_warned_of_and_counted_by_the_gate(tmp_path):
    path = pack_wheel(tmp_path, {"demo/m.so": half_precision_library()})

    [finding], result = (
        review([path], Target(cpu=parse_cpu("sandybridge"))).findings,
        check_gate(path, 2),
    )

    assert (finding.check, finding.warning) == ("half-precision", True)
    assert "half-precision work would crash" in finding.message
    assert [each.feature for each in finding.evidence] == ["f16c"]
    assert result.excess == {"avx", "f16c"}
    assert not audit_artifact(path).dispatched


def test_a_damaged_binary_does_not_pass_unless_it_is_accepted(tmp_path):
    path = pack_wheel(tmp_path, {"cut.so": library(tmp_path).read_bytes()[:3000]})
    with pytest.raises(IsaforgeError, match=r"cut\.so"):
        check_gate(path, 4)
    assert check_gate(path, 1, [Accepted("a test's input", file="cut.so")]).warnings == ()


@pytest.mark.parametrize(
    ("required", "flag"),
    [
        ("sse3 ssse3 sse4_1", "-msse4.1 or -march=native"),
        ("popcnt avx avx2 fma", "-mavx2 -mfma or -march=native"),
        ("sse4_1 lahf_lm", "-march=native or -march=x86-64-v2"),
        ("avx2 fma bmi2", "-march=native or -march=x86-64-v3"),
        ("avx512f avx512vbmi", "-march=native or -march=x86-64-v4"),
    ],
)
def test_the_likely_flag_is_the_simplest_that_explains_the_code(required, flag):
    features = frozenset(required.split())
    assert likely_flag(features, features - {"avx512vbmi"}) == flag
