"""Which of a package's binaries decide what it requires."""

from dataclasses import replace

import pytest

from isaforge import parse_cpu, runs_on
from isaforge.artifacts.model import Artifact
from isaforge.audit.artifact import Gap, Scan
from isaforge.audit.usage.assembly import assemble
from support.binaries import audit_code, binary, optional


@pytest.mark.parametrize(
    ("modest", "demanding"),
    [
        ("p/_core.abi3.so", "p/_core_avx2.abi3.so"),
        ("p/_core_sse2.so", "p/_core_avx2.so"),
        ("p/_core_c.so", "p/_core_avx512_skx.so"),
        ("p/fuzz.so", "p/fuzz_x86_64_v3.so"),
        ("p/_core_v1.so", "p/_core_v3.so"),
        ("p/_core_generic.so", "p/_core_fast.so"),
        ("p/generic/_core.so", "p/avx2/_core.so"),
        ("p/basic/_core.so", "p/cuda/_core.so"),
        ("lib/libx.so.1", "lib/glibc-hwcaps/x86-64-v3/libx.so.1"),
        ("lib/libcpu-x64.so", "lib/libcpu-haswell.so"),
        ("p.libs/libx-0123abcd.so", "p.libs/libx_avx2-89abcdef.so"),
        ("p/core_no_avx.so", "p/core_avx2.so"),
        ("lib/libm_def.so", "lib/libm_mc3.so"),
        ("bin.SSE2/gmx", "bin.AVX2_256/gmx"),
        ("p/core.pyd", "p/core_AVX2.pyd"),
    ],
)
def test_a_build_with_a_more_modest_sibling_is_optional(modest, demanding):
    code = audit_code({modest: binary(), demanding: binary("avx2")})
    assert (code.requires, code.dispatched) == (set(), {"avx2"})
    assert [each.path for each in code.binaries if each.optional] == [demanding]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("p/_io.so", "p/_core.so"),
        ("p/_io.so", "p/_core_avx2.so"),
        ("p/_core.so", "p/_core_extra.so"),
        ("p/a/_core.so", "p/b/_core.so"),
        ("lib/libz.so", "lib/libavx.so"),
    ],
)
def test_an_unrelated_binary_is_no_fallback(one, other):
    assert audit_code({one: binary(), other: binary("avx2")}).requires == {"avx2"}


def test_the_most_modest_sibling_is_required():
    code = audit_code({"m_avx.so": binary("avx"), "m_avx2.so": binary("avx2", "fma")})
    assert (code.requires, code.dispatched) == ({"avx"}, {"avx2", "fma"})


def test_a_library_that_only_an_optional_build_links_is_optional():
    binaries = {
        "m.so": binary(needed=("libshared.so",)),
        "m_avx2.so": binary("avx2", needed=("libwide.so.1", "libshared.so")),
        "libwide.so.1.2": binary("fma", soname="libwide.so.1"),
        "libshared.so": binary("sse3"),
    }
    assert optional(binaries) == {"m_avx2.so", "libwide.so.1.2"}


@pytest.mark.parametrize(
    ("checks_cpu", "certainty", "is_optional"),
    [(False, "inferred", False), (True, "certain", False), (True, "inferred", True)],
)
def test_a_linked_build_is_optional_only_if_a_check_can_keep_it_from_running(
    checks_cpu, certainty, is_optional
):
    binaries = {
        "m.so": binary(needed=("libk_avx2.so",), checks_cpu=checks_cpu),
        "libk.so": binary(),
        "libk_avx2.so": binary("avx2", certainty=certainty),
    }
    assert bool(optional(binaries)) == is_optional


def test_the_loader_chooses_among_hwcaps_builds_of_a_linked_library():
    fast = "lib/glibc-hwcaps/x86-64-v3/libx.so"
    binaries = {"bin/x": binary(needed=("libx.so",)), "lib/libx.so": binary(), fast: binary("avx")}
    assert optional(binaries) == {fast}


def test_an_object_file_counts_only_when_it_is_all_there_is():
    assert optional({"a.o": binary("avx", role="object"), "b.so": binary()}) == {"a.o"}
    assert optional({"a.o": binary("avx", role="object")}) == set()


def test_evidence_names_its_file():
    assert audit_code({"p/a.so": binary("avx")}).binaries[0].evidence[0].file == "p/a.so"


@pytest.mark.parametrize(
    ("odd_one", "others", "is_side"),
    [
        (binary("sse4_1", role="module"), 30, True),
        (binary("sse4_1", role="module"), 10, False),
        (binary("sse4_1", role="module", certainty="certain"), 30, False),
        (binary("sse4_1", role="library"), 30, False),
        (binary("avx", role="module"), 30, False),
    ],
)
def test_one_module_among_many_may_need_v2_for_itself(odd_one, others, is_side):
    binaries = {f"p/m{number}.so": binary(role="module") for number in range(others)}
    code = audit_code({"p/lite.so": odd_one} | binaries)
    assert code.binaries[0].side == code.binaries[0].optional == is_side
    assert code.requires == (set() if is_side else odd_one.requires)


@pytest.mark.parametrize(("imports", "requires"), [([], set()), (["hash"], {"ssse3"})])
def test_an_export_of_the_core_does_not_make_a_side_module_count(imports, requires):
    module = binary(role="module", needed=("libcore.so",), imports=imports)
    binaries = {f"p/m{number}.so": module for number in range(30)}
    binaries["p/libcore.so"] = binary("ssse3", role="library", exports=["hash"])
    binaries["p/lite.so"] = binary("sse4_1", role="module")
    assert audit_code(binaries).requires == requires


def test_code_that_cannot_be_read_leaves_no_doubt_in_a_build_for_a_newer_cpu():
    unread = replace(binary(), unanalysed=("an instruction that cannot be decoded",))
    assert not audit_code({"libm_def.so": binary(), "libm_avx10.so": unread}).unanalysed
    assert audit_code({"libm_def.so": binary(), "libm_core.so": unread}).unanalysed


@pytest.mark.parametrize(("checks_cpu", "requires"), [(True, set()), (False, {"avx2"})])
def test_kernels_in_a_library_of_their_own_need_no_sibling_if_their_user_checks(
    checks_cpu, requires
):
    user = binary(needed=("libwide_avx2.so",), checks_cpu=checks_cpu)
    assert audit_code({"m.so": user, "libwide_avx2.so": binary("avx2")}).requires == requires


@pytest.mark.parametrize(
    ("role", "checks_cpu", "answer"),
    [
        ("module", True, "unsure"),
        ("library", False, "unsure"),
        ("library", True, "yes"),
        ("executable", False, "yes"),
    ],
)
def test_a_build_that_crashes_on_loading_needs_a_chooser_in_sight(role, checks_cpu, answer):
    fatal = binary("avx2", certainty="certain", role=role)
    audit = audit_code({"p/m_sse2": binary(role=role, checks_cpu=checks_cpu), "p/m_avx2": fatal})
    assert [runs_on(audit, parse_cpu(cpu)) for cpu in ("nehalem", "haswell")] == [answer, "yes"]


@pytest.mark.parametrize(("name", "on_sandybridge"), [("m_avx", "no"), ("m_avx2", "yes")])
def test_a_build_that_needs_more_than_its_name_says_crashes_where_it_is_chosen(
    name, on_sandybridge
):
    wide = binary("avx", "avx2", certainty="certain", role="executable")
    audit = audit_code({"bin/m_sse2": binary(role="executable"), f"bin/{name}": wide})
    answers = [runs_on(audit, parse_cpu(cpu)) for cpu in ("nehalem", "sandybridge", "haswell")]
    assert answers == ["yes", on_sandybridge, "yes"]


@pytest.mark.parametrize(("subdir", "requires"), [("linux-64", set()), ("noarch", {"avx"})])
def test_a_binary_for_another_system_does_not_count(subdir, requires):
    binaries = {"a.so": binary(), "b.dll": replace(binary("avx"), format="PE")}
    assert (
        assemble(Artifact("p", "conda", "p", subdir=subdir), Scan(binaries, [], 2)).requires
        == requires
    )


@pytest.mark.parametrize(
    ("path", "kind", "answer"),
    [
        ("p/tests/a.7z", "packed", "yes"),
        ("p/a.7z", "packed", "unsure"),
        ("p/tests/a.so", "damaged", "unsure"),
    ],
)
def test_an_archive_among_the_tests_leaves_no_doubt(path, kind, answer):
    audit = assemble(Artifact("p", "wheel", "p"), Scan({}, [Gap(path, kind, "unread")], 1))
    assert runs_on(audit, parse_cpu("v1")) == answer
