import json
import zipfile

import pytest

from isaforge import IsaforgeError, Target, audit_artifact, parse_cpu, review, runs_on
from isaforge.artifacts.bundle import BundledBuild, manifest_text, read_manifest
from isaforge.isa.features import level_features
from support.packages import compiled, library, pack_wheel
from support.programs import DATA

SHARED = '__attribute__((constructor)) void start(void) { __asm__("popcnt %eax, %eax"); }'


def bundle(folder, code_by_level, *, name="demo", **more_files):
    files = {
        f"demo/core{level}.so": library(folder, code).read_bytes()
        for level, code in code_by_level.items()
    }
    builds = [BundledBuild(n, level_features(n), (f"demo/core{n}.so",)) for n in code_by_level]
    manifest = {
        f"{name.replace('-', '_')}-1.0.dist-info/isaforge-bundle.json": manifest_text(builds)
    }
    return pack_wheel(folder, files | manifest | more_files, name=name)


def failures(path):
    return [finding for finding in review([path]).findings if not finding.warning]


def test_a_bundle_requires_what_its_lowest_build_does(tmp_path):
    result = review([bundle(tmp_path, {1: 1, 2: 2, 3: 3})])
    [audit] = result.artifacts
    assert result.ok
    assert (audit.level, audit.requires) == (1, frozenset())
    assert {"popcnt", "avx2"} <= audit.dispatched
    assert [binary.optional for binary in audit.binaries] == [False, True, True]


def test_each_build_is_held_to_its_own_level(tmp_path):
    path = bundle(tmp_path, {1: 1, 2: 3, 3: 3})
    [finding] = failures(path)
    assert finding.message.startswith("The v2 build in demo 1.0 requires")
    assert {each.file for each in finding.evidence} == {"demo/core2.so"}
    answers = [runs_on(audit_artifact(path), parse_cpu(cpu)) for cpu in ("v1", "v2", "v3")]
    assert answers == ["yes", "no", "yes"]


def test_a_binary_that_no_build_lists_counts_in_every_build(tmp_path):
    [finding] = failures(bundle(tmp_path, {1: 1, 3: 3}, shared=compiled(SHARED)))
    assert finding.message.startswith("The v1 build in demo 1.0 requires POPCNT")


def test_a_bundle_does_not_run_below_the_level_that_its_loader_asks_for(tmp_path):
    path = bundle(tmp_path, {3: 1})
    assert review([path]).ok
    assert runs_on(audit_artifact(path), parse_cpu("sandybridge")) == "no"


@pytest.mark.parametrize(("name", "levels"), [("demo", {1: 1, 3: 3}), ("demo-x86-64-v3", {3: 3})])
def test_an_installed_bundle_or_runtime_does_not_fail_an_old_cpu(tmp_path, name, levels):
    venv = tmp_path / "venv"
    with zipfile.ZipFile(bundle(tmp_path, levels, name=name)) as wheel:
        wheel.extractall(venv / "lib/python3.11/site-packages")
    (venv / "pyvenv.cfg").touch()

    result = review([venv], Target(cpu=parse_cpu("v1")))

    assert result.ok
    assert "avx2" in result.artifacts[0].builds[-1].requires


def test_a_manifest_of_version_1_opens():
    builds = read_manifest((DATA / "bundle-manifest-v1.json").read_bytes(), "sample")
    assert builds[1] == BundledBuild(2, frozenset({"popcnt", "aes"}), ("demo/core.x86-64-v2.so",))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 2, "builds": {}}, "newer isaforge"),
        ({"version": 1, "builds": [{"level": 9, "features": [], "files": []}]}, "not the manifest"),
        (
            {"version": 1, "builds": [{"level": 1, "features": "a", "files": "b"}]},
            "not the manifest",
        ),
        ([], "not the manifest"),
    ],
)
def test_other_manifests_are_refused(document, cause):
    with pytest.raises(IsaforgeError, match=cause):
        read_manifest(json.dumps(document).encode(), "manifest")


def test_a_part_passes_on_an_old_cpu_only_beside_its_front_wheel(tmp_path):
    front, part = bundle(tmp_path, {1: 1}), bundle(tmp_path, {3: 3}, name="demo-x86-64-v3")
    target = Target(cpu=parse_cpu("nehalem"))
    assert [review(paths, target).ok for paths in ([front, part], [part])] == [True, False]
