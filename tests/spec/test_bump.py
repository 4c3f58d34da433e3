"""`bump`, against real archives on a real server."""

import shutil
from textwrap import dedent

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.spec.bump import bump
from isaforge.spec.init import init
from isaforge.spec.model import RemoteSource
from isaforge.spec.reader import read_spec
from support.programs import isaforge, isaforge_json, need, run
from support.projects import PATCH, commit_and_tag, write_project
from support.server import serving

NEEDS = {
    "1.0": ["numpy>=1.20", "six", "scipy>=1.5", "attrs>=20"],
    "2.0": ["numpy>=2", "scipy>=1.11", "attrs>=20", "tomli; python_version < '3.11'"],
}
SPEC = """\
# Ours.   Keep this.
name: fast
version: '1.0'  # released in spring
source:
  url: {url}
  sha256: {sha256}
build:
  system: python
  number: 3  # rebuilt for numpy
requirements:
  run:
    - numpy>=1.20  # the oldest that we test
    - six
    - scipy >=1.5,<1.14
    - pandas

# The end.
"""


def pyproject(version, needs=()):
    return f'[project]\nname = "fast"\nversion = "{version}"\ndependencies = {list(needs)}\n'


def release(folder, version, files=None, name=None):
    files = files or {"pyproject.toml": pyproject(version, NEEDS.get(version, NEEDS["2.0"]))}
    name = name or f"fast-{version}"
    write_project(folder / name, {"fast.c": "int slow;\n", **files})
    shutil.make_archive(str(folder / name), "gztar", folder, name)
    shutil.rmtree(folder / name)
    return folder / f"{name}.tar.gz"


@pytest.fixture
def server(tmp_path, monkeypatch):
    for version in ("1.0", "1.9", "2.0", "3.0rc1"):
        release(tmp_path / "www/simple/fast", version)
    with serving(tmp_path / "www") as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        yield server


@pytest.fixture
def spec(tmp_path, server):
    (tmp_path / "spec.yaml").write_text(SPEC.format(**vars(source(tmp_path, server, "1.0"))))
    return tmp_path / "spec.yaml"


def source(tmp_path, server, version):
    path = f"simple/fast/fast-{version}.tar.gz"
    return RemoteSource(f"{server.url}/{path}", sha256_of(tmp_path / "www" / path))


def edit(spec, old, new):
    assert old in spec.read_text()
    spec.write_text(spec.read_text().replace(old, new))


def test_the_newest_release_changes_its_own_values_and_no_other_character(tmp_path, server, spec):
    told = isaforge("bump", spec)
    expected = (
        SPEC.format(**vars(source(tmp_path, server, "2.0")))
        .replace("'1.0'", "'2.0'")
        .replace("number: 3", "number: 0")
        .replace("numpy>=1.20", "numpy >=2")
        .replace("    - six\n", "")
        .replace("pandas\n", 'pandas\n    - tomli; python_version < "3.11"\n')
    )
    assert spec.read_text() == expected
    assert "requirements.run: removed six" in told.stdout
    assert (
        "keeps your scipy >=1.5,<1.14, where the release now asks for scipy >=1.11" in told.stderr
    )


def test_check_exits_1_until_the_spec_is_moved_and_downloads_nothing(server, spec):
    before = spec.read_bytes()
    due = isaforge_json("bump", "bump", spec, "--check", status=1)
    assert (due["version"], due["due"], due["written"]) == ("2.0", True, False)
    assert spec.read_bytes() == before and not [r for r in server.requests if r.endswith(".gz")]
    assert {"key": "version", "old": "1.0", "new": "2.0"} in isaforge_json("bump", "bump", spec)[
        "changes"
    ]
    assert "up to date" in isaforge("bump", spec, "--check").stdout


def test_a_named_release_may_be_early_or_earlier_and_the_present_one_changes_nothing(spec):
    assert not bump(spec, "v1.0.0").is_due and read_spec(spec).build.number == 3
    assert bump(spec, "3.0-rc1").version == "3.0rc1"
    assert not bump(spec).is_due
    assert bump(spec, "1.9").written and read_spec(spec).version == "1.9"


def test_a_yanked_release_is_not_the_newest(tmp_path, spec):
    links = '<a href="fast-1.0.tar.gz"></a><a href="fast-1.9.tar.gz"></a>'
    page = links + '<a href="fast-2.0.tar.gz" data-yanked="broken"></a>'
    (tmp_path / "www/simple/fast/index.html").write_text(page)
    assert bump(spec).version == "1.9"


def test_another_project_of_the_same_name_on_the_index_is_not_followed(tmp_path, server):
    ours = release(tmp_path / "own", "1.0", {"pyproject.toml": pyproject("1.0")})
    page = f'<a href="fast-1.0.tar.gz#sha256={"0" * 64}"></a><a href="fast-2.0.tar.gz"></a>'
    (tmp_path / "www/simple/fast/index.html").write_text(page)
    init(str(ours), tmp_path / "spec.yaml")
    assert not bump(tmp_path / "spec.yaml").is_due
    newer = release(tmp_path / "own", "1.1")
    assert bump(tmp_path / "spec.yaml").version == "1.1"
    assert read_spec(tmp_path / "spec.yaml").source == newer


def test_a_private_indexs_release_goes_beside_the_spec(tmp_path, server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("://", "://me:secret@") + "/simple")
    init("fast==1.0", tmp_path / "spec.yaml")
    bump(tmp_path / "spec.yaml")
    assert read_spec(tmp_path / "spec.yaml").source == tmp_path / "fast-2.0.tar.gz"
    assert "secret" not in (tmp_path / "spec.yaml").read_text()


@pytest.mark.parametrize(
    ("version", "files", "message"),
    [
        ("7", None, "has no source of fast 7\n  Next: its newest is 2.0"),
        ("two!", None, "not a conda version"),
        ("4", {"pyproject.toml": pyproject("5")}, "is not version 4: its pyproject.toml says 5"),
        ("4", {"fast.c": "int other;\n"}, "faster.patch does not apply:\n"),
        ("4", {"fast.c": "int fast;\n"}, "already has its changes\n  Next: remove it"),
    ],
)
def test_a_release_that_cannot_be_taken_changes_nothing(tmp_path, spec, version, files, message):
    need("patch")
    (tmp_path / "faster.patch").write_text(PATCH)
    edit(spec, "build:", "  patches: [faster.patch]\nbuild:")
    if files:
        release(tmp_path / "www/simple/fast", "4", {"pyproject.toml": pyproject("4"), **files})
    before = spec.read_bytes()
    assert message in isaforge("bump", spec, version, status=2).stderr
    assert spec.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_that_windows_saved_stays_as_it_was_saved(spec, encoding):
    text = spec.read_text().replace("Ours.", "Géré par l'équipe de Besançon.")
    spec.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    bump(spec)
    after = spec.read_bytes().decode(encoding)
    assert after.startswith("# Géré par") and after.count("\n") == after.count("\r\n")
    assert read_spec(spec).version == "2.0"


@pytest.mark.parametrize("ends", [["\r"], ["\r\n", "\n"], ["\n", "\r\n"]])
def test_any_line_ends_give_the_same_lines(spec, ends):
    lines = spec.read_text().splitlines()
    bump(spec)
    expected = spec.read_text()
    spec.write_bytes("".join(line + ends[n % len(ends)] for n, line in enumerate(lines)).encode())
    bump(spec)
    assert spec.read_text() == expected


@pytest.mark.parametrize(
    "requirements",
    [
        "requirements: {run: [numpy >=1.20, six, pandas]}",
        "requirements:\n  run: [six, pandas,\n    'numpy >=1.20']  # ours",
        'requirements:\n    run:\n    - pandas\n    - "numpy >=1.20"\n    - six  # ours',
    ],
)
def test_each_way_of_writing_a_list_is_followed(spec, requirements):
    spec.write_text(spec.read_text().partition("requirements:")[0] + requirements)
    bump(spec)
    wanted = ["numpy >=2", "pandas", 'tomli; python_version < "3.11"']
    assert sorted(read_spec(spec).requirements.run) == wanted
    assert ("# ours" in spec.read_text()) == ("# ours" in requirements)


@pytest.mark.parametrize(
    "requirements",
    [
        "",
        "requirements:\n",
        "requirements: {}\n",
        "requirements:\n  run:\n",
        "requirements:\n  run: six\n",
    ],
)
def test_a_first_requirement_gets_its_list(spec, requirements):
    spec.write_text(spec.read_text().partition("requirements:")[0] + requirements + "levels: v1")
    bump(spec)
    assert read_spec(spec).requirements.run == ('tomli; python_version < "3.11"',)


def test_a_value_that_others_share_by_an_alias_is_not_changed_behind_their_back(spec):
    edit(spec, "number: 3", "environment: {JOBS: &three 3}\n  number: *three")
    before = spec.read_bytes()
    with pytest.raises(IsaforgeError, match="without changing other values"):
        bump(spec)
    assert spec.read_bytes() == before


def test_what_else_a_release_changes_is_told(tmp_path, spec):
    project = pyproject("4") + 'requires-python = ">=3.13"\nlicense = "MIT"'
    release(tmp_path / "www/simple/fast", "4", {"pyproject.toml": project, "new.cpp": ""})
    edit(spec, "build:", "python: ['3.12', '3.13']\nlicense_files: COPYING\nbuild:\n  languages: c")
    told = "\n".join(bump(spec).warnings)
    for part in ("take 3.12 out", "seems to be MIT", "code in cxx", "license_files names COPYING"):
        assert part in told


def test_the_oldest_python_follows_the_release(tmp_path, spec):
    for version, python in [("4", "3.25"), ("5", "3.26")]:
        project = pyproject(version) + f'requires-python = ">={python}"'
        release(tmp_path / "www/simple/fast", version, {"pyproject.toml": project})
        assert not any("Python" in each for each in bump(spec).warnings)
        assert (read_spec(spec).python_min, read_spec(spec).pythons) == (python, (python,))


def native_spec(tmp_path, server, path):
    text = f"""
        name: fast
        version: 1.0
        source: {{url: "{server.url}/{path}", sha256: {sha256_of(tmp_path / "www" / path)}}}
        build: {{system: cmake}}
    """
    (tmp_path / "spec.yaml").write_text(dedent(text))
    return tmp_path / "spec.yaml"


def cmake(version):
    return {"CMakeLists.txt": f"project(fast VERSION {version})"}


def test_a_servers_listing_gives_the_releases(tmp_path, server):
    for version in ("1.0", "1.9", "1.10"):
        name = f"fast_{version.replace('.', '_')}"
        release(tmp_path / "www/pub" / version.replace(".", "_"), version, cmake(version), name)
    spec = native_spec(tmp_path, server, "pub/1_0/fast_1_0.tar.gz")
    with pytest.raises(IsaforgeError, match="fast has no release 5: there is no http"):
        bump(spec, "5")
    assert bump(spec).version == "1.10"
    assert read_spec(spec).source.url == f"{server.url}/pub/1_10/fast_1_10.tar.gz"


def test_a_repositorys_tags_give_the_releases(tmp_path, server):
    repository = write_project(tmp_path / "repository", cmake("1.0"))
    for tag in ("v1.0", "v1.2", "v2.0rc1", "docs-9.0"):
        commit_and_tag(repository, tag)
        release(tmp_path / "www/me/fast/archive/refs/tags", "", cmake(tag[1:]), tag)
    refs = run(need("git"), "upload-pack", "--advertise-refs", repository).stdout
    write_project(tmp_path / "www/me/fast", {"info/refs": refs})
    spec = native_spec(tmp_path, server, "me/fast/archive/refs/tags/v1.0.tar.gz")
    assert bump(spec).version == "1.2"
    assert read_spec(spec).source.url.endswith("/tags/v1.2.tar.gz")


def test_an_address_without_the_version_is_not_called_up_to_date(tmp_path, server):
    release(tmp_path / "www", "1.0", cmake("1.0"), "latest")
    with pytest.raises(IsaforgeError, match=r"does not name 1\.0"):
        bump(native_spec(tmp_path, server, "latest.tar.gz"), check=True)


def test_a_folder_gives_the_release_that_it_holds(tmp_path):
    project = write_project(tmp_path, {"pyproject.toml": pyproject("1.0", NEEDS["1.0"])})
    init(str(project), spec := project / "spec.yaml")
    edit(spec, "scipy >=1.5", "scipy >=1.5,<1.14")
    assert not bump(spec).is_due
    write_project(project, {"pyproject.toml": pyproject("2.0", NEEDS["2.0"])})
    with pytest.raises(IsaforgeError, match="is not version 3"):
        bump(spec, "3")
    assert bump(spec).version == "2.0"
    assert read_spec(spec).requirements.run[:3] == ("numpy >=2", "six", "scipy >=1.5,<1.14")


def test_a_selectors_spec_has_no_release(tmp_path):
    (tmp_path / "spec.yaml").write_text("name: numpy\nselector: {}")
    with pytest.raises(IsaforgeError, match="selector's spec"):
        bump(tmp_path / "spec.yaml")
