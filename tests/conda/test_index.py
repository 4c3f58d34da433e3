import errno
import json
import shutil

import pytest

from isaforge.artifacts.conda import CondaPackage
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.conda.channels.index import publish
from isaforge.conda.package import Package, write_package
from support.packages import pack_conda
from support.programs import need, run

DEMO = Package("demo", "1.0", "0", subdir="linux-64")
PATH = "linux-64/demo-1.0-0.conda"


def records(channel):
    index = json.loads((channel / "linux-64" / "repodata.json").read_text())
    return index["packages"] | index["packages.conda"]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_package_is_the_same_bytes_each_time(tmp_path):
    first = write_package(DEMO, tmp_path / "a", {"bin/x": b"#!/bin/sh\n", "share/y": b"y"})
    second = write_package(DEMO, tmp_path / "b", {"share/y": b"y", "bin/x": b"#!/bin/sh\n"})
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_a_metapackage_is_told_from_a_package_with_files(tmp_path, suffix):
    assert CondaPackage(pack_conda(tmp_path / "a", {"lib/x": "x"}, suffix=suffix)).holds_files()
    assert not CondaPackage(pack_conda(tmp_path / "b", {}, suffix=suffix)).holds_files()


def test_a_rebuilt_file_gets_its_new_checksum(tmp_path):
    publish(tmp_path, [DEMO])
    rebuilt = write_package(DEMO, tmp_path, {"share/new": b"new"})
    publish(tmp_path)
    assert records(tmp_path)[DEMO.file_name]["sha256"] == sha256_of(rebuilt)


def test_a_patch_outlasts_our_indexing_and_conda_indexs(tmp_path):
    publish(tmp_path, [DEMO], patches={PATH: {"depends": ["gate >=2"]}})
    publish(tmp_path, [Package("other", "1", "0", subdir="linux-64")])
    assert records(tmp_path)[DEMO.file_name]["depends"] == ["gate >=2"]
    run(need("conda"), "index", tmp_path)
    assert records(tmp_path)[DEMO.file_name]["depends"] == ["gate >=2"]


def test_other_indexers_copies_of_the_index_do_not_go_stale(tmp_path):
    publish(tmp_path, [DEMO])
    copies = [tmp_path / "linux-64" / n for n in ("repodata.json.zst", "current_repodata.json")]
    for copy in copies:
        copy.touch()
    publish(tmp_path, remove=[PATH])
    assert not records(tmp_path)
    assert not any(path.exists() for path in [*copies, tmp_path / PATH])


@pytest.mark.parametrize("existing", [True, False])
def test_a_full_disk_leaves_the_channel_as_it_was(tmp_path, monkeypatch, existing):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    built = pack_conda(tmp_path / "built", {"lib/x": "x"}, name="big")
    if existing:
        publish(tmp_path / "channel", [DEMO])
    before = snapshot(tmp_path)
    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path / "channel", [Package("small", "1", "0"), built], remove=[PATH])
    assert snapshot(tmp_path) == before


def test_a_damaged_package_is_named_and_the_index_is_kept(tmp_path):
    publish(tmp_path, [DEMO])
    (tmp_path / "linux-64" / "cut-1-0.conda").write_bytes((tmp_path / PATH).read_bytes()[:100])
    with pytest.raises(IsaforgeError, match=r"cut-1-0\.conda is cut off"):
        publish(tmp_path)
    assert list(records(tmp_path)) == [DEMO.file_name]
