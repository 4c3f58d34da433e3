import io
import os
import tarfile
import tempfile
import zipfile

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.spec.source import copy_source, source_files, tree_digest
from support.programs import need, run
from support.projects import write_project


def copied(source, target, leave_out=()):
    copy_source(source, target, leave_out)
    return sorted(path.relative_to(target).as_posix() for path in source_files(target))


def test_what_earlier_builds_left_is_not_copied(tmp_path):
    left = [
        "build/lib.linux-x86_64-cpython-311/a.so",
        "build/temp.linux-x86_64-cpython-311/a.o",
        "cmake-out/CMakeCache.txt",
        "target/CACHEDIR.TAG",
        "venv/pyvenv.cfg",
        "out/first/.isaforge/lock",
        "spec.yaml",
    ]
    source = write_project(tmp_path / "a", dict.fromkeys([*left, "a.c", "src/build/b.c"], ""))
    assert copied(source, tmp_path / "b", [source / "spec.yaml"]) == ["a.c", "src/build/b.c"]
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["a.c", "src"]


def test_what_git_ignores_is_not_copied_and_what_it_has_not_seen_is(tmp_path):
    source = write_project(tmp_path / "a", {".gitignore": "obj/", "obj/a.o": "", "new.c": ""})
    run(need("git"), "init", source)
    assert copied(source, tmp_path / "b") == [".gitignore", "new.c"]


def test_a_repositorys_rules_hold_for_its_own_folders_and_not_for_an_unpacked_release(tmp_path):
    files = dict.fromkeys(["own/a.c", "own/config.h", "release/config.h"], "")
    git = [need("git"), "-C", write_project(tmp_path / "a", files | {".gitignore": "config.h"})]
    run(*git, "init")
    run(*git, "add", "own")
    assert copied(tmp_path / "a/own", tmp_path / "b") == ["a.c"]
    assert copied(tmp_path / "a/release", tmp_path / "c") == ["config.h"]


def test_sources_among_which_cmake_has_built_are_kept(tmp_path):
    files = dict.fromkeys(["lib/CMakeLists.txt", "lib/CMakeCache.txt", "lib/a.c"], "")
    source = write_project(tmp_path / "a", files)
    assert copied(source, tmp_path / "b") == ["lib/CMakeLists.txt", "lib/a.c"]


def test_a_tmpdir_inside_the_source_is_not_copied_into_itself(tmp_path, monkeypatch):
    write_project(tmp_path, {"a.c": "", "scratch/tmp/other": ""})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch/tmp"))
    copy_source(tmp_path, tmp_path / "scratch/tmp/copy")
    assert [path.name for path in (tmp_path / "scratch/tmp/copy").iterdir()] == ["a.c"]


def test_compiled_files_are_older_than_their_sources(tmp_path):
    source = write_project(tmp_path / "a", {"a.c": "", "a": "\x7fELF"})
    copy_source(source, tmp_path / "b")
    assert (tmp_path / "b/a").stat().st_mtime < (tmp_path / "b/a.c").stat().st_mtime - 1e6


def test_links_out_of_the_source_become_files_and_loops_end(tmp_path):
    write_project(tmp_path, {"LICENSE": "terms", "a/a.c": "code"})
    links = {"LICENSE": "../LICENSE", "b.c": tmp_path / "a/a.c", "up": "..", "loop": "loop"}
    for name, target in links.items():
        (tmp_path / "a" / name).symlink_to(target)
    assert copied(tmp_path / "a", tmp_path / "deep/b") == ["LICENSE", "a.c"]
    assert str((tmp_path / "deep/b/b.c").readlink()) == "a.c"


def test_the_digest_follows_content_names_and_links_but_not_times(tmp_path):
    write_project(tmp_path, {"a.c": "one"})
    digests = [tree_digest(tmp_path)]
    for change in [
        lambda: os.utime(tmp_path / "a.c", (1, 1)),
        lambda: (tmp_path / "a.c").write_text("two"),
        lambda: (tmp_path / "a.c").rename(tmp_path / "b.c"),
        lambda: (tmp_path / "link").symlink_to("b.c"),
    ]:
        change()
        digests.append(tree_digest(tmp_path))
    assert digests[0] == digests[1] and len(set(digests)) == 4


def test_the_digest_passes_over_the_commands_own_log_but_not_a_log_that_is_data(tmp_path):
    before = tree_digest(write_project(tmp_path, {"a.c": ""}))
    write_project(tmp_path, dict.fromkeys(["nohup.out", "build.log", ".spec.yaml.swp"], ""))
    assert tree_digest(tmp_path) == before
    assert tree_digest(write_project(tmp_path, {"data/sample.log": ""})) != before


def test_a_zip_loses_its_top_folder_and_keeps_its_scripts_executable(tmp_path):
    member = zipfile.ZipInfo("a-1.0/configure")
    member.external_attr = 0o755 << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(member, "")
    assert copied(tmp_path / "a.zip", tmp_path / "b") == ["configure"]
    assert os.access(tmp_path / "b/configure", os.X_OK)


@pytest.mark.parametrize(("name", "link"), [("../escaped", ""), ("up", "..")])
def test_an_archive_cannot_lead_outside_its_folder(tmp_path, name, link):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    with pytest.raises(IsaforgeError, match="leads out of the archive"):
        copy_source(tmp_path / "a.tar.gz", tmp_path / "b")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("name", ["a.tar.gz", "a.zip"])
def test_an_error_page_saved_as_an_archive_is_named(tmp_path, name):
    (tmp_path / name).write_text("<html>Not found</html>")
    with pytest.raises(IsaforgeError, match=f"cannot unpack .*{name}"):
        copy_source(tmp_path / name, tmp_path / "b")
