import sys

import pytest
import rattler

from isaforge.artifacts.locks import is_lock_file, read_lock
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.conda.channels.downloads import fetch_files
from support.channels import Upstream
from support.programs import isaforge, need, run
from support.solvers import micromamba_create
from support.wheel_index import WheelIndex

SUM = "ab" * 32
CONDA = "https://example.org/forge/linux-64/dep-1-0.conda"
WHEEL = "https://example.org/files/tool-1.0-py3-none-any.whl"
CONDA_LOCK = f"""\
version: 1
metadata:
  platforms: [linux-64, osx-arm64]
package:
- name: dep
  manager: conda
  platform: linux-64
  url: {CONDA}
  hash: {{md5: {"cd" * 16}, sha256: {SUM}}}
- name: dep
  manager: conda
  platform: osx-arm64
  url: https://example.org/forge/osx-arm64/dep-1-0.conda
  hash: {{}}
- name: tool
  manager: pip
  platform: linux-64
  url: {WHEEL}
  hash: {{sha256: {SUM}}}
"""
PIXI_LOCK = f"""\
version: 6
environments:
  default:
    packages:
      linux-64:
      - conda: {CONDA}
      - pypi: https://example.org/files/source-1.0.tar.gz
  test:
    packages:
      linux-64:
      - conda: {CONDA}
      - pypi: {WHEEL}
packages:
- conda: {CONDA}
  sha256: {SUM}
- pypi: {WHEEL}
  sha256: {SUM}
"""
OLD_PIXI_LOCK = PIXI_LOCK.replace("version: 6", "version: 5").replace("\n- conda:", "\n- url:")
EXPLICIT = (
    f"# platform: linux-64\n@EXPLICIT\n{CONDA}#sha256:{SUM}\n# pip tool @ {WHEEL}#sha256={SUM}\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", [CONDA_LOCK, PIXI_LOCK, OLD_PIXI_LOCK, EXPLICIT], ids=range(4))
def test_each_format_gives_its_files_and_checksums(tmp_path, text, encoding):
    path = tmp_path / "any-name"
    path.write_text(text, encoding, newline="\r\n")
    assert is_lock_file(path)
    assert [(file.url, file.checksum) for file in read_lock(path).packages] == [
        (CONDA, SUM),
        (WHEEL, SUM),
    ]


@pytest.mark.parametrize(
    ("text", "left_out"), [(CONDA_LOCK, "osx-arm64"), (PIXI_LOCK, "source-1.0")], ids=range(2)
)
def test_what_is_left_out_is_said(tmp_path, text, left_out):
    (tmp_path / "lock").write_text(text)
    lock = read_lock(tmp_path / "lock")
    (sentence,) = lock.unread if "source" in left_out else lock.skipped
    assert left_out in sentence


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PIXI_LOCK.replace("version: 6", "version: 99"), "version 99 of pixi's format"),
        (CONDA_LOCK.replace("linux-64", "linux-aarch64"), "not for x86-64"),
        (CONDA_LOCK.replace(f"url: {CONDA}", ""), "lock:5: url is missing"),
        ("@EXPLICIT\n", "lists no packages"),
        (
            "# This file may be used to create an environment using:\nnumpy=2.3.5=0\n",
            "not their files",
        ),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_audited_is_refused(tmp_path, text, message):
    (tmp_path / "lock").write_text(text)
    assert is_lock_file(tmp_path / "lock")
    with pytest.raises(IsaforgeError, match=message):
        read_lock(tmp_path / "lock")


def test_every_wrong_line_of_an_export_is_named(tmp_path):
    (tmp_path / "lock").write_text(f"@EXPLICIT\nnumpy\n{CONDA}\n{CONDA}#abc\n")
    with pytest.raises(InvalidInputError) as raised:
        read_lock(tmp_path / "lock")
    assert [problem.line for problem in raised.value.problems] == [2, 4]


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    upstream = Upstream(tmp_path_factory.mktemp("channel"))
    upstream.add("dep", "1", 3)
    return upstream.publish()


def test_a_real_export_is_audited_against_the_cpu_that_it_moves_to(channel, tmp_path):
    micromamba_create(tmp_path / "env", ["dep"], [channel])
    export = run(need("micromamba"), "env", "export", "--explicit", "-p", tmp_path / "env").stdout
    (tmp_path / "explicit.txt").write_text(export)
    result = isaforge("audit", tmp_path / "explicit.txt", "--cpu", "nehalem", status=1)
    assert "dep 1 will not run" in result.stdout
    isaforge("audit", tmp_path / "explicit.txt", "--cpu", "haswell")


def test_a_lock_that_pixis_own_library_wrote_is_read(channel, tmp_path):
    index = rattler.SparseRepoData(
        rattler.Channel(channel.as_uri()), "linux-64", channel / "linux-64" / "repodata.json"
    )
    platform = rattler.LockPlatform("linux-64")
    lock = rattler.LockFile([platform])
    lock.add_conda_package("default", platform, index.load_records("dep")[0])
    lock.to_path(tmp_path / "pixi.lock")
    assert is_lock_file(tmp_path / "pixi.lock")
    (file,) = read_lock(tmp_path / "pixi.lock").packages
    assert sha256_of(*fetch_files([file])) == file.checksum


def test_an_exports_relative_paths_start_from_the_working_folder(tmp_path):
    (tmp_path / "lock").write_text("@EXPLICIT\npkgs/dep-1-0.conda\n")
    assert [file.url for file in read_lock(tmp_path / "lock").packages] == ["pkgs/dep-1-0.conda"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project that uv has locked in both formats."""
    folder = tmp_path_factory.mktemp("project")
    index = WheelIndex(folder / "index")
    index.add(
        "fast", "1.0", 1, ["windows-only; os_name == 'nt'"], tag="cp39-abi3-manylinux_2_17_x86_64"
    )
    index.add(
        "fast", "1.0", 3, ["windows-only; os_name == 'nt'"], tag="cp39-abi3-manylinux_2_28_x86_64"
    )
    for name in "windows-only", "optional", "tests", "new-python":
        index.add(name, "1.0")
    for name in "lab", "sibling":
        (folder / name).mkdir()
    (folder / "sibling/pyproject.toml").write_text('[project]\nname = "sibling"\nversion = "1"\n')
    (folder / "lab/pyproject.toml").write_text("""
        [project]
        name = "lab"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["fast", "sibling", "new-python; python_version >= '3.25'"]
        optional-dependencies.more = ["optional"]
        [dependency-groups]
        dev = ["tests"]
        [tool.uv.sources]
        sibling = { path = "../sibling" }
    """)
    with pytest.MonkeyPatch.context() as patch:
        index.configure(patch)
        uv = sys.executable, "-m", "uv", "--directory", folder / "lab"
        run(*uv, "export", "--python", sys.executable, "--all-extras", "-o", "pylock.toml")
    return folder / "lab"


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_python_lock_gives_the_wheels_that_the_target_installs(project, name):
    def wheels(**target):
        files = read_lock(project / name, **target).packages
        assert all(path.is_file() for path in fetch_files(files))
        return {file.name.partition("-")[0]: file.name for file in files}

    assert is_lock_file(project / name)
    assert sorted(wheels()) == ["fast", "optional", "tests"]
    assert "2_28" in wheels()["fast"]
    assert "2_17" in wheels(glibc="2.27")["fast"]
    assert "new_python" in wheels(python="3.25")
    (unread,) = read_lock(project / name).unread
    assert unread.startswith("sibling") and unread.endswith("is built on installing")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("uv.lock", "version = 2\n", "version 2 of its format"),
        ("uv.lock", "<<<<<<< HEAD\n", "not a lock file that can be read"),
        ("uv.lock", "version = 1\n[[package]]\nname = 'x'\n", "'source' is missing"),
        (
            "uv.lock",
            "version = 1\n[[package]]\nname = 'x'\nsource.virtual = '.'\n"
            "dependencies = [{name = 'y'}]",
            "'y' is missing",
        ),
        ("pylock.toml", "lock-version = '1.0'\n", "lists no packages"),
        ("poetry.lock", "[[package]]\n", "does not say where its packages are"),
    ],
)
def test_a_python_lock_that_cannot_be_audited_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert is_lock_file(tmp_path / name)
    with pytest.raises(IsaforgeError, match=message):
        read_lock(tmp_path / name)
