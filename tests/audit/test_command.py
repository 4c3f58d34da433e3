import json
import sys

import pytest

from isaforge.isa.names import GENERATIONS
from support.packages import compiled, library, pack_conda, pack_wheel
from support.programs import DATA, TRUE_V1, emulated, isaforge, isaforge_json, validated
from support.server import serving

AVX_ALONE = '__attribute__((constructor)) void start(void) { __asm__("vzeroupper"); }'
NO_LEVEL = AVX_ALONE.replace("vzeroupper", "pclmulqdq $0, %xmm1, %xmm0")


@pytest.fixture(scope="module")
def avx_wheel(tmp_path_factory):
    return pack_wheel(tmp_path_factory.mktemp("avx"), {"demo/core.so": compiled(AVX_ALONE)})


def for_arm(path):
    elf = bytearray(path.read_bytes())
    elf[18:20] = (183).to_bytes(2, "little")
    return bytes(elf)


def test_a_broken_claim_is_shown_with_evidence_generations_and_a_next_step(avx_wheel):
    lines = isaforge("audit", avx_wheel, status=1).stdout.splitlines()
    shown = "\n".join(lines)

    assert lines[0] == "demo 1.0 requires AVX (x86-64-v3), but declares nothing."
    for part in ("AVX, certain", "demo/core.so", "vzeroupper in start", "this CPU", "Next: "):
        assert part in shown
    assert lines[-3].split() == list(GENERATIONS)
    assert lines[-1].split() == ["no", "no", "no", "yes", "yes", "yes", "yes", "demo", "1.0"]


@pytest.mark.parametrize(
    ("cpu", "status", "verdict"),
    [
        ("sandybridge", 0, "demo 1.0 runs on sandybridge (x86-64-v2)."),
        (DATA / "cpus/celeron-j1900.txt", 1, "(x86-64-v2): it requires AVX."),
    ],
)
def test_a_cpu_is_held_to_features_and_not_to_levels(avx_wheel, cpu, status, verdict):
    shown = isaforge("audit", avx_wheel, "--cpu", cpu, status=status).stdout
    assert shown.splitlines()[0].endswith(verdict)


def test_every_kind_of_input_is_read_in_one_run_and_in_order(tmp_path):
    def code(level):
        return {"lib/no-suffix": library(tmp_path, level)}

    gate = ["_isaforge-x86-64-level >=2"]
    paths = [
        pack_wheel(tmp_path, code(3), label="x86_64_v3"),
        pack_conda(tmp_path, code(2), depends=gate),
        pack_conda(tmp_path, code(1), suffix=".tar.bz2"),
        pack_conda(tmp_path, code(2), name="other", depends=gate).rename(tmp_path / "download"),
        library(tmp_path / "one"),
        library(tmp_path / "folder/deep").parents[1],
        pack_wheel(tmp_path, {"pure.py": ""}, name="pure"),
        pack_wheel(tmp_path, {"arm.so": for_arm(library(tmp_path))}, name="arm"),
    ]

    artifacts = isaforge_json("audit", "audit", *paths)["artifacts"]

    assert [each["path"] for each in artifacts] == list(map(str, paths))
    assert [(each["kind"], each["level"], each["claim"]["level"]) for each in artifacts] == [
        ("wheel", 3, 3),
        ("conda", 2, 2),
        ("conda", 1, 1),
        ("conda", 2, 2),
        ("binary", 1, 1),
        ("folder", 1, 1),
        ("wheel", 1, 1),
        ("wheel", None, 1),
    ]


def test_a_feature_of_no_level_warns_against_a_claim_and_fails_a_cpu(tmp_path):
    wheel = pack_wheel(tmp_path, {"core.so": compiled(NO_LEVEL)})
    by_claim = isaforge_json("audit", "audit", wheel)
    by_cpu = isaforge_json("audit", "audit", wheel, "--cpu", "v4", status=1)

    assert [(each["level"], each["requires"]) for each in by_claim["artifacts"]] == [
        (1, ["pclmulqdq"])
    ]
    assert [(each["check"], each["warning"]) for each in by_claim["findings"]] == [
        ("no-level", True)
    ]
    assert by_cpu["artifacts"][0]["lacks"] == ["pclmulqdq"]


def test_code_for_another_architecture_is_never_said_to_run(tmp_path):
    binary = tmp_path / "arm.so"
    binary.write_bytes(for_arm(library(tmp_path)))
    shown = isaforge("audit", binary, "--cpu", "v4", status=1).stdout
    assert "holds code for aarch64, and none for x86-64" in shown
    assert "yes" not in shown.split()


def test_a_conda_package_for_another_machine_fails_but_one_that_carries_a_sysroot_does_not(
    tmp_path,
):
    code = {"arm.so": for_arm(library(tmp_path))}
    subdirs = ["linux-aarch64", "linux-64", "noarch"]
    packages = [pack_conda(tmp_path / each, code, subdir=each) for each in subdirs]
    document = isaforge_json("audit", "audit", *packages, "--cpu", "v4", status=1)
    assert [each["runs"] for each in document["artifacts"]] == ["no", "unsure", "unsure"]


def test_nothing_that_is_audited_is_run_or_imported(tmp_path):
    mark = tmp_path / "ran"
    source = AVX_ALONE.replace('__asm__("vzeroupper")', f'creat("{mark}", 0600)')
    script = f"open({str(mark)!r}, 'w')"
    files = {
        "demo/core.so": compiled("#include <fcntl.h>\n" + source),
        "demo/__init__.py": script,
        "demo.pth": script,
    }
    isaforge("audit", pack_wheel(tmp_path, files))
    assert not mark.exists()


def test_against_fails_when_a_release_needs_more(tmp_path, avx_wheel):
    old = pack_wheel(tmp_path, {"core.so": library(tmp_path, 2)}, version="0.9")
    shown = isaforge("audit", avx_wheel, "--against", old, "--cpu", "v3", status=1).stdout
    assert shown.startswith("demo 1.0 needs more than demo 0.9: it now requires AVX.")


def test_audit_runs_on_a_true_v1_cpu_and_says_what_that_cpu_lacks(tmp_path):
    code = {"core.so": library(tmp_path, 2)}
    paths = [
        pack_wheel(tmp_path, code, label="x86_64_v2"),
        pack_conda(tmp_path, code, depends=["_x86_64-microarch-level >=2"]),
        pack_conda(tmp_path, {"core.so": library(tmp_path, 1)}, suffix=".tar.bz2"),
    ]
    audit = [sys.executable, "-m", "isaforge", "audit", "--no-cache", "--json", *paths]

    document = validated("audit", emulated(TRUE_V1, *audit).stdout)

    assert document["cpu"]["level"] == 1
    assert [each["runs"] for each in document["artifacts"]] == ["no", "no", "yes"]
    native = json.loads(isaforge(*audit[3:]).stdout)
    assert [each["binaries"] for each in document["artifacts"]] == [
        each["binaries"] for each in native["artifacts"]
    ]


def test_a_lock_file_stands_for_its_packages_and_a_bad_one_stops_no_other(tmp_path):
    gate = ["_isaforge-x86-64-level >=3"]
    package = pack_conda(tmp_path / "site", {"core.so": library(tmp_path, 3)}, depends=gate)
    with serving(tmp_path / "site") as server:
        (tmp_path / "good.txt").write_text(f"@EXPLICIT\n{server.url}/{package.name}\n")
        (tmp_path / "bad.txt").write_text(f"@EXPLICIT\n{server.url}/gone-1-0.conda\n")
        arguments = ["audit", "bad.txt", "good.txt", "--cpu", "nehalem"]
        document = isaforge_json("audit", *arguments, cwd=tmp_path, status=2)

    assert [(each["name"], each["runs"]) for each in document["artifacts"]] == [("demo", "no")]
    # An explicit file was made from no file that could be fitted.
    assert document["findings"][0]["remedy"].endswith("then: isaforge fit --cpu nehalem --apply")
    assert [each["path"] for each in document["unreadable"]] == ["bad.txt"]
