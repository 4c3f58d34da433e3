import json
import re
import sys
import zipfile

import pytest

from isaforge import Unreadable, audit_paths, parse_cpu, runs_on
from isaforge.artifacts.environments import Owner, active_environment, owner_of
from support.packages import library, pack_conda, pack_wheel
from support.programs import emulated, isaforge, need, run

SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Made by uv: a package that needs v3, one with a program, pure ones, and a stray library."""
    folder = tmp_path_factory.mktemp("venv")
    wheels = [
        pack_wheel(folder, {"fast/core.so": library(folder, 3)}, name="fast"),
        pack_wheel(folder, {"tool-1.0.data/scripts/tool": library(folder, 1)}, name="tool"),
        *(pack_wheel(folder, {f"pure{n}.py": ""}, name=f"pure{n}") for n in range(30)),
    ]
    root = folder / "env"
    run(sys.executable, "-m", "venv", "--without-pip", root)
    run(need("uv"), "pip", "install", "--offline", "--no-cache", "--python", root, *wheels)
    library(root / SITE, 2, name="stray.so")
    return root


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Made by micromamba, with one wheel unpacked into it afterwards."""
    folder = tmp_path_factory.mktemp("prefix")
    module = {
        f"{SITE}/snake/core.so": library(folder, 2).read_bytes(),
        f"{SITE}/snake-1.0.dist-info/METADATA": "Name: snake",
        f"{SITE}/snake-1.0.dist-info/RECORD": "snake/core.so,,",
    }
    gated = {"name": "gated", "build": "h0_3", "depends": ["_x86_64-microarch-level >=3"]}
    packages = [
        pack_conda(folder, module, name="snake", suffix=".tar.bz2"),
        pack_conda(folder, {"lib/libgated.so": library(folder, 3)}, **gated),
    ]
    root = folder / "env"
    create = [need("micromamba"), "create", "--yes", "--offline", "--no-rc", "--prefix", root]
    run(*create, *packages, env={"MAMBA_ROOT_PREFIX": folder / "mamba"})
    with zipfile.ZipFile(pack_wheel(folder, {"late.so": library(folder, 1)}, name="late")) as wheel:
        wheel.extractall(root / SITE)
    (root / "lib/python3.1").symlink_to(SITE.split("/")[1])
    library(root / "pkgs/cached", 4)
    return root


def by_name(root):
    audits = list(audit_paths([root]))
    assert len({audit.name for audit in audits}) == len(audits)
    return {audit.name: audit for audit in audits}


def paths(audit):
    return [binary.path for binary in audit.binaries]


def test_a_virtual_environment_is_grouped_by_owning_package(venv):
    audits = by_name(venv)
    assert (audits["fast"].level, paths(audits["fast"])) == (3, [f"{SITE}/fast/core.so"])
    assert paths(audits["tool"]) == ["bin/tool"]
    assert (audits["pure0"].level, paths(audits["pure0"])) == (1, [])


def test_files_that_no_package_owns_are_audited_too(venv):
    unowned = by_name(venv)[None]
    assert [path for path in paths(unowned) if not path.startswith("bin/python")] == [
        f"{SITE}/stray.so"
    ]
    assert len(paths(unowned)) == 2, "the interpreter, which three links name, is audited once"


def test_site_packages_may_be_named_itself(venv):
    assert paths(by_name(venv / SITE)["fast"]) == ["fast/core.so"]


def test_a_dist_info_folder_stands_for_its_package(venv):
    [audit] = audit_paths([venv / SITE / "fast-1.0.dist-info"])
    assert (audit.title, audit.level) == ("fast 1.0", 3)


def test_a_package_that_does_not_list_its_files_is_not_said_to_have_no_code(tmp_path):
    (tmp_path / "demo-1.0.dist-info").mkdir()
    library(tmp_path / "demo", 3)
    unowned, unreadable = audit_paths([tmp_path, tmp_path / "demo-1.0.dist-info"])
    assert (unowned.name, unowned.level) == (None, 3)
    assert "has no RECORD" in unreadable.message


@pytest.mark.parametrize(("editable", "answer"), [(True, "unsure"), (False, "yes")])
def test_an_editable_install_is_not_said_to_run(tmp_path, editable, answer):
    origin = {"url": "file:///my%20source", "dir_info": {"editable": editable}}
    files = {"demo.pth": "/my source", "demo-1.0.dist-info/direct_url.json": json.dumps(origin)}
    with zipfile.ZipFile(pack_wheel(tmp_path, files)) as wheel:
        wheel.extractall(tmp_path / "site")
    [audit] = audit_paths([tmp_path / "site"])
    assert runs_on(audit, parse_cpu("v1")) == answer
    assert [gap.file for gap in audit.gaps] == ["/my source"] * editable


def test_a_conda_prefix_lists_each_package_once_with_its_claim(prefix):
    summary = {name: (a.kind, a.level, a.claim.level) for name, a in by_name(prefix).items()}
    assert summary == {"gated": ("conda", 3, 3), "snake": ("conda", 2, 1), "late": ("wheel", 1, 1)}


def test_an_environment_inside_a_folder_is_still_grouped(prefix):
    installed = [
        audit for audit in audit_paths([prefix.parent]) if audit.environment == str(prefix)
    ]
    assert len(installed) == 3


def test_with_no_path_the_active_environment_is_audited_and_briefly(venv):
    shown = isaforge("audit", "--cpu", "nehalem", env={"VIRTUAL_ENV": venv}, status=1).stdout
    assert "fast 1.0 will not run on nehalem (x86-64-v2)" in shown
    assert f"33 artifacts in {venv}, 3 with native code." in shown
    assert "pure" not in shown
    assert len(shown.splitlines()) < 25


def test_an_activated_environment_comes_before_isaforges_own(monkeypatch, tmp_path):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    assert active_environment() == tmp_path
    monkeypatch.delenv("CONDA_PREFIX")
    assert str(active_environment()).startswith(sys.prefix)


def test_the_owner_of_a_file_is_found_from_its_path(venv, prefix):
    fast = Owner("fast", "1.0", None, "pip", venv)
    assert owner_of(venv / SITE / "fast/core.so") == fast
    assert owner_of(venv / SITE.replace("lib", "lib64") / "fast/core.so") == fast
    assert owner_of(venv / SITE / "stray.so") is None
    assert owner_of(prefix / "bin/../lib/libgated.so") == Owner(
        "gated", "1.0", "h0_3", "conda", prefix
    )
    assert owner_of(prefix / SITE / "snake/core.so").installer == "conda"
    assert owner_of(prefix / SITE / "late.so").installer == "pip"


def test_a_corrupt_record_is_reported_and_its_files_are_still_audited(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/demo-1.0-0.json").write_text(json.dumps({"name": "demo"})[:-3])
    library(tmp_path / "lib", 3)

    unreadable, unowned = audit_paths([tmp_path])

    assert isinstance(unreadable, Unreadable)
    assert "demo-1.0-0.json is not the record" in unreadable.message
    assert unowned.level == 3


def test_on_an_old_host_what_will_not_run_is_named_though_it_keeps_its_claim(prefix):
    audit = [sys.executable, "-m", "isaforge", "audit", prefix / SITE, prefix]
    shown = emulated("Nehalem", *audit, status=1).stdout
    assert "warning: gated 1.0 will not run on this CPU, which lacks AVX, AVX2" in shown
    assert re.search(r"Next: isaforge fit \S+ .*--apply", shown)


def test_what_was_judged_for_one_cpu_is_not_said_to_run_on_another(venv):
    nehalem = parse_cpu("nehalem")
    [tool] = [each for each in audit_paths(venv, only_for=[nehalem]) if each.name == "tool"]
    assert [runs_on(tool, cpu) for cpu in (nehalem, parse_cpu("haswell"))] == ["yes", "unsure"]
    brief, full = (
        isaforge("audit", venv, "--cpu", "nehalem", *more, status=1) for more in ([], ["-v"])
    )
    assert ["sandybridge" in each.stdout for each in (brief, full)] == [False, True]
    assert brief.stdout.splitlines()[-1] == f"  Next: isaforge fit {venv} --cpu nehalem --apply"
