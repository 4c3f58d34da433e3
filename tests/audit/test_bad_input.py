import bz2
import contextlib
import functools
import os
import random
import resource
import struct
import tarfile
import zipfile

import pytest

from isaforge import IsaforgeError, Unreadable, audit_artifact, audit_paths, parse_cpu, runs_on
from isaforge.artifacts import archive
from support.packages import library, pack_conda, pack_wheel, tar
from support.programs import isaforge, isaforge_json

FORMATS = [".whl", ".conda", ".tar.bz2"]
INDEX = {"info/index.json": b'{"name": "demo"}'}


def package(folder, suffix, files=None):
    files = files or {"lib/libdemo.so": library(folder, 3), "notes.txt": "words " * 500}
    if suffix == ".whl":
        return pack_wheel(folder, files)
    return pack_conda(folder, files, suffix=suffix)


def refusal(path):
    with pytest.raises(IsaforgeError) as caught:
        audit_artifact(path)
    assert path.name in caught.value.message
    assert caught.value.remedy
    return caught.value.message


def test_the_other_inputs_are_still_audited_and_the_status_is_2(tmp_path):
    page = tmp_path / "lost-1.0-py3-none-any.whl"
    page.write_text("<!DOCTYPE html><title>404</title>")
    broken_claim = package(tmp_path, ".whl")

    document = isaforge_json("audit", "audit", page, tmp_path / "absent", broken_claim, status=2)

    assert [artifact["level"] for artifact in document["artifacts"]] == [3]
    assert [each["message"] for each in document["unreadable"]] == [
        f"{page} is an HTML page, not an archive",
        f"cannot read {tmp_path / 'absent'}: No such file or directory",
    ]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n<html><body>Sign in", "is an HTML page"),
        (b"version https://git-lfs.example.org/spec/v1\n", "Git LFS pointer"),
        (b'{"error": "forbidden"}', "not the kind of archive"),
    ],
)
def test_what_was_saved_in_place_of_a_package_is_named(tmp_path, suffix, content, cause):
    path = tmp_path / f"demo{suffix}"
    path.write_bytes(content)
    assert cause in refusal(path)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.99])
def test_a_cut_off_archive_is_refused(tmp_path, suffix, kept):
    path = package(tmp_path, suffix)
    os.truncate(path, int(path.stat().st_size * kept))
    assert "cut off or corrupt" in refusal(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_damage_to_an_archive_gives_a_crash_or_hides_its_code(tmp_path, suffix):
    path = package(tmp_path, suffix)
    sound, chance = path.read_bytes(), random.Random(suffix)
    for _ in range(300):
        damaged = bytearray(sound)
        # Half of the damage goes to the end, where a zip lists its members.
        place = -1 - chance.randrange(chance.choice([len(sound), 400]))
        damaged[place] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        with contextlib.suppress(IsaforgeError):
            assert audit_artifact(path, cache=False).level == 3, place


def test_a_damaged_header_does_not_pass_for_the_end_of_a_tar(tmp_path):
    packed = bytearray(tar(INDEX | {"libdemo.so": library(tmp_path, 3).read_bytes()}))
    packed[1024] ^= 1
    path = tmp_path / "demo.tar.bz2"
    path.write_bytes(bz2.compress(packed))
    assert "header is damaged" in refusal(path)


def test_a_tar_bz2_of_sources_is_no_conda_package(tmp_path):
    path = tmp_path / "demo-1.0.tar.bz2"
    path.write_bytes(bz2.compress(tar({"setup.py": b""})))
    assert "lacks info/index.json" in refusal(path)


def test_a_cut_off_binary_is_refused(tmp_path):
    path = library(tmp_path, 3)
    os.truncate(path, 3000)
    refusal(path)


@pytest.mark.parametrize(
    ("content", "cause"), [("Not found", "is not a wheel"), ("<html>", "an HTML page")]
)
def test_a_file_that_is_no_artifact_is_not_called_clean(tmp_path, content, cause):
    path = tmp_path / "libdemo.so"
    path.write_text(content)
    assert cause in refusal(path)


def test_a_zip_of_wheels_is_not_called_clean(tmp_path):
    path = tmp_path / "artifact.zip"
    with zipfile.ZipFile(path, "w") as download:
        download.write(package(tmp_path, ".whl"), "demo-1.0-py3-none-any.whl")
    assert "is a zip of packages" in refusal(path)


def test_an_address_is_refused_without_its_secrets():
    [result] = audit_paths(["https://me:secret@example.org/t/secret/demo.whl?key=secret"])
    assert "example.org" in result.path
    assert "is an address, not a file" in result.message
    assert "secret" not in repr(result)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.so")
    assert "not a regular file" in refusal(tmp_path / "pipe.so")
    assert audit_artifact(tmp_path).binaries == ()


def test_a_cut_off_binary_in_a_sound_wheel_leaves_the_verdict_unsure(tmp_path):
    cut = library(tmp_path, 3).read_bytes()[:3000]
    wheel = pack_wheel(tmp_path, {"cut.so": cut, "whole.so": library(tmp_path, 1)})

    audit, result = audit_artifact(wheel), isaforge("audit", wheel, status=2)

    assert [binary.path for binary in audit.binaries] == ["whole.so"]
    assert runs_on(audit, parse_cpu("v4")) == "unsure"
    assert f"{wheel}: cut.so: " in result.stderr
    assert "runs on" not in result.stdout


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("name", ["../up.so", "a/../../up.so", "/tmp/up.so", "..\\up.so", "C:/up"])
def test_a_member_that_leads_outside_is_refused(tmp_path, suffix, name):
    assert "outside its folder" in refusal(package(tmp_path, suffix, {name: b"x"}))


def test_a_wheel_that_states_more_than_the_size_limit_is_refused_unread(tmp_path):
    path = tmp_path / "bomb-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("zeros", b"")
        wheel.infolist()[0].file_size = archive.MAX_UNPACKED_BYTES + 1
    assert "more than the limit of 32 GiB" in refusal(path)


def test_a_tar_that_states_more_than_the_size_limit_is_refused_unread(tmp_path):
    header = tarfile.TarInfo("zeros")
    header.size = archive.MAX_UNPACKED_BYTES + 1
    path = tmp_path / "bomb.tar.bz2"
    path.write_bytes(bz2.compress(header.tobuf()))
    assert "more than the limit of 32 GiB" in refusal(path)


def test_a_member_is_not_inflated_past_the_size_that_it_states(tmp_path):
    path = tmp_path / "liar-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("big.so", b"\x7fELF" + bytes(8 << 20))
        wheel.writestr("liar-1.0.dist-info/METADATA", "Name: liar\nVersion: 1.0\n")
        wheel.infolist()[0].file_size = 2 << 20
    assert "big.so does not match its size" in refusal(path)


def test_a_method_of_compression_that_cannot_be_bounded_is_refused(tmp_path):
    path = tmp_path / "odd-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as wheel:
        wheel.writestr("zeros", bytes(1000))
    assert "not by deflate" in refusal(path)


def test_a_zip_that_states_too_many_members_is_refused_before_they_are_listed(tmp_path):
    count = archive.MAX_MEMBERS + 1
    end = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, 0, 0)
    path = tmp_path / "many-1.0-py3-none-any.whl"
    path.write_bytes(end + b"PK\6\7" + bytes(16) + b"PK\5\6" + bytes(18))
    assert "more members than the limit of 250,000" in refusal(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_members_are_counted_whatever_the_archive_states(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MEMBERS", 10)
    path = package(tmp_path, suffix, {f"file{number}": b"" for number in range(11)})
    assert "more members than the limit" in refusal(path)


def test_a_large_member_goes_through_the_disk_and_says_when_there_is_no_room(tmp_path):
    wheel = pack_wheel(tmp_path, {"big.so": library(tmp_path, 3).read_bytes() + bytes(40 << 20)})
    small_files = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert audit_artifact(wheel, cache=False).level == 3
    assert "TMPDIR" in isaforge("audit", wheel, status=2, preexec_fn=small_files).stderr


def test_loops_of_symbolic_links_end(tmp_path):
    root, elsewhere = tmp_path / "root", tmp_path / "elsewhere"
    library(root / "lib", 2)
    library(elsewhere, 3, name="liblinked.so")
    for link, target in {
        root / "self": "self",
        root / "ping": "pong",
        root / "pong": "ping",
        root / "lib/up": "..",
        root / "lib/top": "/",
        root / "lib/libdemo.so.1": "libdemo.so",
        root / "out": elsewhere,
        elsewhere / "back": root,
        elsewhere / "again": ".",
    }.items():
        link.symlink_to(target)

    [audit] = audit_paths([root])

    assert [binary.path for binary in audit.binaries] == ["lib/libdemo.so", "out/liblinked.so"]
    assert isinstance(next(audit_paths([root / "self"])), Unreadable)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("levels", [(1, 3), (3, 1)])
def test_of_two_members_with_one_name_the_later_counts(tmp_path, levels):
    earlier, later = (library(tmp_path, level).read_bytes() for level in levels)
    path = pack_wheel(tmp_path, {"core.so": earlier})
    with zipfile.ZipFile(path, "a") as wheel:
        wheel.writestr("core.so", later + bytes(9000))
    assert audit_artifact(path).level == levels[1]


def test_names_from_a_package_stay_text_on_the_terminal(tmp_path):
    wheel = pack_wheel(tmp_path, {"\x1b[2J[red]x.so": library(tmp_path, 3)})
    shown = isaforge("audit", wheel, "--verbose", status=1).stdout
    assert "\\x1b[2J[red]x.so" in shown
    assert "\x1b" not in shown
