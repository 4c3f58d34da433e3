"""What packages load and call of each other, when they are installed together."""

import pytest

from isaforge import parse_cpu, runs_on
from isaforge.audit.analysis.binary import audit_binary
from isaforge.audit.results import Scripts
from isaforge.audit.usage.assembly import together
from support.assembly import USE, assemble, function
from support.binaries import audit_code, binary

NEHALEM = parse_cpu("nehalem")
SITE = "lib/python3.11/site-packages"
KERNELS = {"lib/libk.so": binary(), "lib/libkquad.so": binary("avx2", exports=["wide_sum"])}


def answers(**packages):
    """Each package is its binaries, or those and what its scripts say."""
    audits = [
        audit_code(code, name) if isinstance(code, dict) else audit_code(code[0], name, code[1])
        for name, code in packages.items()
    ]
    return {audit.name: runs_on(audit, NEHALEM) for audit in together(audits)}


@pytest.mark.parametrize(
    ("caller", "answer"),
    [
        (binary(role="module"), "yes"),
        (binary(role="module", needed=("libkquad.so",), imports=["plain_sum"]), "yes"),
        (binary(role="module", needed=("libkquad.so",), imports=["wide_sum"]), "no"),
    ],
)
def test_an_export_counts_only_if_something_calls_it(caller, answer):
    assert answers(k=KERNELS, app={f"{SITE}/app.so": caller}) == {"k": answer, "app": "yes"}


def test_an_uncalled_export_is_reported_as_needed_if_it_is_used():
    audit = audit_code(KERNELS, "k")
    assert (audit.requires, audit.dispatched, audit.evidence) == (set(), set(), ())
    assert [each.side_needs for each in audit.binaries] == [set(), {"avx2"}]


def test_a_call_from_a_binary_that_is_not_loaded_does_not_count():
    app = {"m.so": binary(), "m_avx2.so": binary("avx2", imports=["wide_sum"])}
    assert answers(k=KERNELS, app=app)["k"] == "yes"


@pytest.mark.parametrize(("checks_cpu", "answer"), [(True, "yes"), (False, "no")])
def test_what_checks_the_cpu_may_call_an_export_that_is_named_for_one(checks_cpu, answer):
    kernels = KERNELS | {"lib/libkquad.so": binary("avx2", exports=["sum_avx2"])}
    app = {"bin/app": binary(imports=["sum_avx2"], checks_cpu=checks_cpu)}
    assert answers(k=kernels, app=app)["k"] == answer


def test_any_export_may_be_called_in_a_library_that_a_script_of_any_package_names():
    assert answers(k=KERNELS, front=({}, Scripts(frozenset({"kquad"}))))["k"] == "no"


def test_a_script_does_not_call_an_export_of_cpp():
    kernels = KERNELS | {"lib/libkquad.so": binary("avx2", exports=["_ZN4HashILj4EEclEv"])}
    assert answers(k=kernels, front=({}, Scripts(frozenset({"kquad"}))))["k"] == "yes"


@pytest.mark.parametrize(
    ("path", "other", "answer"),
    [
        ("lib/k/plugins/filter.so", binary(), "no"),
        ("lib/k/libfilter.so", binary(imports=["dlopen"]), "no"),
        ("lib/k/libfilter.so", binary(), "yes"),
    ],
)
def test_any_export_may_be_called_in_a_plugin(path, other, answer):
    code = {path: binary("avx2", exports=["run"]), "bin/k": other}
    assert answers(k=code) == {"k": answer}


@pytest.mark.parametrize(("feature", "in_company"), [("avx2", set()), ("popcnt", {"popcnt"})])
def test_the_library_that_a_package_is_for_is_judged_alone_as_if_it_were_called(
    feature, in_company
):
    audit = audit_code({"lib/libk.so.1": binary(feature, exports=["f"]), "bin/x": binary()}, "libk")
    assert audit.requires == {feature}
    assert together([audit, audit_code({}, "other")])[0].requires == in_company


def test_an_uncalled_export_of_a_library_that_checks_the_cpu_is_a_kernel():
    library = binary("popcnt", exports=["f"], checks_cpu=True)
    assert (
        together([audit_code({"lib/libk.so": library}, "libk"), audit_code({}, "b")])[0].requires
        == set()
    )


@pytest.mark.parametrize(
    ("second", "checks_cpu", "answer"),
    [("Sum_avx2", True, "yes"), ("Sum_avx2", False, "no"), ("Sum", True, "no")],
)
def test_a_package_that_checks_the_cpu_may_open_a_library_of_named_kernels(
    tmp_path, second, checks_cpu, answer
):
    source = function("Sort_avx2", USE["avx2"]) + function(second, USE["avx2"])
    code = {"lib/k/libsort.so": audit_binary(assemble(tmp_path, source))}
    code["bin/k"] = binary(imports=["dlopen"], checks_cpu=checks_cpu)
    assert answers(k=code) == {"k": answer}


def test_a_library_that_is_built_for_a_newer_cpu_counts_though_nothing_links_it():
    code = KERNELS | {"lib/libkquad.so": binary("avx2")}
    assert answers(k=code, app={}) == {"k": "no", "app": "yes"}


@pytest.mark.parametrize(
    "path", ["x86_64-conda-linux-gnu/sysroot/lib64/libc.so.6", f"{SITE}/k/tests/data/libx.so"]
)
def test_a_sysroot_or_test_data_is_needed_only_if_it_is_used(path):
    audit = audit_code({path: binary("avx2", certainty="certain")}, "k")
    assert (audit.requires, audit.binaries[0].side_needs) == (set(), {"avx2"})


def test_nothing_links_the_libraries_of_a_sysroot():
    sysroot = {"x/sysroot/lib/libc.so.6": binary("avx2")}
    assert answers(k=sysroot, app={"bin/app": binary(needed=("libc.so.6",))})["k"] == "yes"


def test_a_library_that_only_a_test_program_links_still_counts():
    code = {"lib/libk.so": binary("avx2"), "tests/run": binary(needed=("libk.so",))}
    assert answers(k=code) == {"k": "no"}


def test_a_build_that_another_package_links_outright_counts():
    builds = {"lib/libk.so": binary(), "lib/libk_avx2.so": binary("avx2")}
    assert answers(k=builds, app={"bin/a": binary(needed=("libk.so",))})["k"] == "yes"
    assert answers(k=builds, app={"bin/a": binary(needed=("libk_avx2.so",))})["k"] == "no"


@pytest.mark.parametrize(
    ("fast", "modest", "answer"),
    [
        (f"{SITE}/_rt_32/core.so", f"{SITE}/_rt_compat/core.so", "yes"),
        (f"{SITE}/_rt_32/core.so", "_rt_compat/core.so", "yes"),
        ("my_rt/core.so", "my_rt_noavx/core.so", "yes"),
        ("rt_avx2/core.so", "rt/core.so", "yes"),
        ("torch_scatter/_C.so", "torch_sparse/_C.so", "no"),
        ("_rt_32/core.so", "_rt_compat/other.so", "no"),
    ],
)
def test_a_runtime_passes_beside_a_more_modest_one(fast, modest, answer):
    runtime = {fast: binary("avx2", certainty="certain", role="module")}
    assert answers(fast=runtime)["fast"] == "no"
    assert answers(fast=runtime, modest={modest: binary(role="module")})["fast"] == answer


def test_the_more_modest_runtime_is_held_to_its_own_needs():
    fast = {"rt_32/core.so": binary("avx2", role="module")}
    modest = {"rt_compat/core.so": binary("avx", role="module")}
    assert answers(fast=fast, modest=modest) == {"fast": "yes", "modest": "no"}


def test_a_library_inside_a_python_package_is_opened_only_by_that_packages_scripts():
    code = {"k/libkquad.so": KERNELS["lib/libkquad.so"], "k/m.so": binary(needed=("libkquad.so",))}
    naming = Scripts(frozenset({"kquad"}))
    assert answers(k=code, other=({}, naming))["k"] == "yes"
    assert answers(k=(code, naming))["k"] == "no"
