"""What `build` asks of the source before it compiles: its patches apply, and its version agrees."""

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.builder.pipeline import BuildOptions, build
from isaforge.spec.bump import bump
from isaforge.spec.reader import read_spec
from isaforge.spec.versions import require_agreement
from support.programs import isaforge, need
from support.projects import PATCH, PROJECTS, commit_and_tag, write_project

SCM = {"pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]'}


def spec_for(folder, version, system="python", more=""):
    text = (
        f"name: probe\nversion: {version}\nbuild: {{system: {system}}}\nsource:\n  path: .\n{more}"
    )
    return read_spec(write_project(folder, {"spec.yaml": text}) / "spec.yaml")


def test_a_project_tagged_2_0_does_not_build_as_1_0_until_it_is_bumped(tmp_path):
    commit_and_tag(write_project(tmp_path, SCM), "v2.0")
    spec = spec_for(tmp_path, "1.0")
    told = isaforge("build", "spec.yaml", "-o", "out", cwd=tmp_path, status=2).stderr
    assert "says version 1.0, but its git tag says 2.0\n  Next: isaforge bump spec.yaml 2.0" in told
    assert not (tmp_path / "out").exists()
    assert bump(spec.file).version == "2.0"


def test_an_archive_of_a_repository_remembers_its_tag(tmp_path):
    write_project(tmp_path, SCM | {".git_archival.txt": "node: 1f\ndescribe-name: v2.0\n"})
    with pytest.raises(IsaforgeError, match=r"its git tag says 2\.0"):
        require_agreement(spec_for(tmp_path, "1.0"), tmp_path)


def test_commits_after_a_tag_may_be_that_release_or_a_later_one(tmp_path):
    commit_and_tag(write_project(tmp_path, SCM), "v2.0")
    commit_and_tag(tmp_path)
    for version in ("2", "2.1.dev0"):
        require_agreement(spec_for(tmp_path, version), tmp_path)
    with pytest.raises(IsaforgeError, match=r"its last git tag says 2\.0"):
        require_agreement(spec_for(tmp_path, "1.9"), tmp_path)


@pytest.mark.parametrize(
    ("kind", "system", "agreeing"),
    [
        ("scikit-build-core", "python", "1.10.0"),
        ("maturin", "python", "1.10"),
        ("cmake", "cmake", "1.10.2"),
        ("cargo", "cargo", "1.10.0rc1"),
        ("script", "make", "1.10"),
    ],
)
def test_each_systems_own_version_is_held_against_the_spec(tmp_path, kind, system, agreeing):
    write_project(tmp_path, PROJECTS[kind])
    require_agreement(spec_for(tmp_path, agreeing, system), tmp_path)
    with pytest.raises(IsaforgeError, match=r"says version 1\.1, but its .* says 1\.10"):
        require_agreement(spec_for(tmp_path, "1.1", system), tmp_path)


def test_a_patch_that_does_not_apply_is_named_and_nothing_is_written(tmp_path):
    need("patch")
    write_project(tmp_path, {"fast.c": "int other;\n", "a.patch": PATCH})
    spec_for(tmp_path, "1", more="  patches: a.patch")
    told = isaforge("build", "spec.yaml", "-o", "out", cwd=tmp_path, status=2).stderr
    assert "a.patch does not apply" in told and "Hunk #1 FAILED" in told
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.patch", "fast.c", "spec.yaml"]


def test_patches_reach_the_build_in_order_and_a_changed_one_builds_again(tmp_path):
    need("patch"), need("cc")
    setup = (
        "from setuptools import *\nsetup(name='probe', ext_modules=[Extension('f', ['fast.c'])],"
    )
    second = "--- a/fast.c\n+++ b/fast.c\n@@ -1 +1 @@\n-int fast;\n+#error {}\n"
    files = {"setup.py": f"{setup} version='1')", "fast.c": "int slow;\n", "a.patch": PATCH}
    spec = spec_for(write_project(tmp_path, files), "1", more="  patches: a.patch")
    options = BuildOptions(only="wheel", levels=(1,))
    assert build(spec, tmp_path / "out", options).builds
    (tmp_path / "b.patch").write_text(second.format("patched twice"))
    spec = spec_for(tmp_path, "1", more="  patches: [a.patch, b.patch]")
    with pytest.raises(IsaforgeError, match="patched twice"):
        build(spec, tmp_path / "out", options)
    assert (tmp_path / "fast.c").read_text() == "int slow;\n"


def test_a_python_that_the_project_does_not_support_is_refused(tmp_path):
    spec = spec_for(tmp_path, "1", more="python_min: 3.12")
    with pytest.raises(IsaforgeError, match=r"needs Python 3\.12 or later, not 3\.9"):
        build(spec, tmp_path / "out", BuildOptions(pythons=("3.9",)))
