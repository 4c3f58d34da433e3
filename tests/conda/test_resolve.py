import asyncio
import shlex
import time

import pytest

from isaforge.conda.channels.opening import open_channels
from isaforge.conda.gate import level_dependency, level_gate
from isaforge.conda.resolve import resolve
from isaforge.conda.solver import Solver, install
from isaforge.isa.names import GENERATIONS, named_cpu
from isaforge.isa.parse import parse_cpu
from support.channels import CARRYLESS, Upstream
from support.conda import Conda
from support.forge import installed, small_forge
from support.packages import compiled, library
from support.programs import isaforge, isaforge_json


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    upstream = Upstream(tmp_path_factory.mktemp("channel"))
    for level in (1, 2, 3):
        gate, build = level_dependency(level), f"x86_64_v{level}_0"
        upstream.add("demo", "1", level, build=build, build_number=level, depends=gate)
    upstream.add("fast", "1", 3, depends=level_dependency(3))
    upstream.add("ungated", "1", build="x86_64_v3_0")
    upstream.add("hidden", "1", 2)
    upstream.add("app", "1", 1, depends=["hidden"])
    upstream.add("modern", "1", depends=["__glibc >=2.28"])
    upstream.add("kernels", "1", depends=["__cuda_arch >=8.0"])
    upstream.add("hash", "1", files={"lib/libhash.so": compiled(CARRYLESS, "-mpclmul")})
    arm = bytearray(library(upstream.folder / "scratch").read_bytes())
    arm[18] = 183  # e_machine: AArch64
    upstream.add("foreign", "1", files={"lib/libarm.so": bytes(arm)})
    return upstream.publish(level_gate())


def solver(*channels, **options):
    return Solver(open_channels(map(str, channels), override=True), **options)


def outcome(spec, channel, cpu, **options):
    return resolve([spec], solver(channel), [named_cpu(cpu)], **options).outcomes[0]


def test_the_default_range_of_cpus_each_get_their_level(channel):
    document = isaforge_json("resolve", "resolve", "demo", "-c", channel)
    assert [cpu["name"] for cpu in document["cpus"]] == list(GENERATIONS)
    for cpu in document["cpus"]:
        assert cpu["packages"][0]["build"] == f"x86_64_v{min(cpu['level'], 3)}_0"
        assert cpu["claimed_level"] == min(cpu["level"], 3)


def test_a_cpu_that_gets_nothing_is_a_finding_with_the_solvers_reason(channel):
    result = isaforge("resolve", "fast", "-c", channel, "--cpu", "v2", "--cpu", "zen3", status=1)
    assert "Nothing can be installed on x86-64-v2:" in result.stdout
    assert "_isaforge-x86-64-level >=3" in result.stdout


def test_a_build_that_says_v3_and_has_no_gate_claims_too_much(channel):
    (overclaim,) = outcome("ungated", channel, "sandybridge").overclaims
    assert "avx2" in overclaim.missing
    assert "avx" not in overclaim.missing
    assert outcome("ungated", channel, "haswell").ok


def test_only_the_audit_finds_an_undeclared_need_in_a_dependency(channel):
    assert outcome("app", channel, "core2").ok
    cpus = ["--cpu", "core2", "--cpu", "nehalem"]
    document = isaforge_json("resolve", "resolve", "app", "-c", channel, *cpus, "--audit", status=1)
    old, newer = document["cpus"]
    assert [each["name"] for each in old["shortfalls"]] == ["hidden"]
    assert "popcnt" in old["shortfalls"][0]["missing"]
    assert newer["ok"]


def test_the_report_names_the_package_and_the_way_out(channel, tmp_path):
    options = ["--cpu", "core2", "--audit", "--html", tmp_path / "page.html"]
    shown = isaforge("resolve", "app", "-c", channel, *options, status=1).stdout
    assert "hidden 1 0 will not run on core2: it requires" in shown
    assert "Next: isaforge resolve app " in shown
    assert "hidden" in (tmp_path / "page.html").read_text()


def test_the_advice_ends_in_an_environment_that_runs(tmp_path):
    def advised(result):
        return shlex.split(result.stdout.rpartition("Next: ")[2])

    asked = ["flow", "frames", "python=3.11", "-c", small_forge(tmp_path / "a forge")]
    first = isaforge("resolve", *asked, "--cpu", "core2", "--cpu", "haswell", "--audit", status=1)
    second = isaforge(*advised(first)[1:])
    conda = Conda(tmp_path / "conda")
    program, *arguments = advised(second)
    conda(*arguments, CONDA_ENVS_DIRS=tmp_path, CONDA_OVERRIDE_ARCHSPEC="haswell")
    assert program == "conda"
    assert installed(tmp_path / "flow")["flow"] == "2.0 cpu_py311_4"
    isaforge("audit", tmp_path / "flow", "--cpu", "core2")


def test_ten_packages_fit_in_a_narrow_terminal(tmp_path):
    upstream, names = Upstream(tmp_path), [f"package-{number}" for number in range(10)]
    for name in names:
        upstream.add(name, "10.11.12", build="py312h1234567_0")
    upstream.add(names[0], "11", depends=level_dependency(3))
    lines = isaforge("resolve", *names, "-c", upstream.publish(level_gate())).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    rows = [line.split() for line in lines]
    assert ["11", "0", "haswell,", "zen3,", "skylake_avx512"] in rows
    assert ["package-9", "10.11.12", "py312h1234567_0", "all"] in rows


@pytest.mark.parametrize(
    ("driver", "capability", "solves"),
    [
        ("12.9", "8.6", True),
        ("12.9", "9.0a", True),
        ("12.9", "7.5", False),
        ("12.9", "", False),
        ("", "8.6", False),
    ],
)
def test_a_compute_capability_is_given_as_it_is_to_conda(
    channel, monkeypatch, driver, capability, solves
):
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", driver)
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA_ARCH", capability)
    assert outcome("kernels", channel, "haswell").ok is solves


def test_a_feature_that_the_gate_takes_for_granted_counts_against_a_cpu_without_it(channel):
    cpus = [named_cpu("haswell"), parse_cpu("haswell-pclmulqdq"), parse_cpu("v3")]
    outcomes = resolve(["hash"], solver(channel), cpus, audit=True).outcomes
    assert [each.ok for each in outcomes] == [True, False, False]


def test_code_for_another_machine_is_not_said_to_run(channel):
    (gap,) = outcome("foreign", channel, "haswell", audit=True).unanalysed
    assert gap == "foreign 1 0: none of its code is for x86-64"


def test_a_spec_may_name_a_local_channel_that_is_not_given_with_c(channel, tmp_path):
    later = Upstream(tmp_path)
    later.add("hidden", "0.5")
    spec = f"{later.publish()}/linux-64::hidden"
    document = isaforge_json("resolve", "resolve", "app", spec, "-c", channel, "--cpu", "v1")
    assert [each["version"] for each in document["cpus"][0]["packages"]] == ["1", "0.5"]


def test_no_thread_of_the_solver_is_left_in_python_to_abort_its_exit(channel, monkeypatch):
    inside, wake = [], asyncio.BaseEventLoop.call_soon_threadsafe

    def wake_and_linger(*arguments, **options):
        inside.append(True)
        handle = wake(*arguments, **options)
        time.sleep(0.1)
        return inside.pop() and handle

    monkeypatch.setattr(asyncio.BaseEventLoop, "call_soon_threadsafe", wake_and_linger)
    assert outcome("demo", channel, "haswell").ok
    assert not inside


def test_a_mistyped_package_gets_the_nearest_name(channel):
    assert "did you mean demo?" in isaforge("resolve", "demoo", "-c", channel, status=2).stderr


def test_an_old_glibc_is_given_as_it_is_to_conda(channel, monkeypatch):
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.17")
    assert outcome("modern", channel, "haswell").failure
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.28")
    assert outcome("modern", channel, "haswell").ok


def test_an_override_of_the_cpu_in_the_environment_does_not_leak_in(channel, monkeypatch):
    monkeypatch.setenv("CONDA_OVERRIDE_ARCHSPEC", "zen9")
    assert outcome("demo", channel, "haswell").level == 3


@pytest.mark.parametrize(("priority", "solves"), [("strict", False), ("flexible", True)])
def test_only_flexible_priority_goes_round_an_earlier_channel(channel, tmp_path, priority, solves):
    later = Upstream(tmp_path)
    later.add("fast", "1", 3)
    both = solver(channel, later.publish(), priority=priority)
    assert resolve(["fast"], both, [named_cpu("core2")]).ok is solves


def test_a_solution_installs(channel, tmp_path):
    install(solver(channel).solve(["app"], named_cpu("core2")), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("lib/*")) == ["libapp.so", "libhidden.so"]
