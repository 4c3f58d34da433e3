import gzip

import pytest

from isaforge import audit_artifact, parse_cpu, runs_on
from isaforge.audit.scan import nested
from support.packages import library, pack_conda, pack_wheel, tar

PACKERS = {
    "app.jar": pack_wheel,
    "again.whl.1": pack_wheel,
    "tool.conda": pack_conda,
    "tool.tar.bz2": lambda folder, files: pack_conda(folder, files, suffix=".tar.bz2"),
    "tool.tar": lambda folder, files: tar(files),
    "tool.tgz": lambda folder, files: gzip.compress(tar(files)),
    "ci.zip": lambda folder, files: pack_wheel(folder, {"a.conda": pack_conda(folder, files)}),
}


def carrying(folder, name, content):
    return audit_artifact(pack_wheel(folder, {name: content}, name="outer"), cache=False)


@pytest.mark.parametrize("name", PACKERS)
@pytest.mark.parametrize(("level", "answer"), [(1, "yes"), (3, "unsure")])
def test_an_archive_is_in_doubt_only_if_its_code_requires_anything(tmp_path, name, level, answer):
    packed = PACKERS[name](tmp_path, {"bin/tool": library(tmp_path, level).read_bytes()})
    audit = carrying(tmp_path, name, packed)
    assert runs_on(audit, parse_cpu("v1")) == answer
    assert all("bin/tool requires" in gap.reason for gap in audit.gaps)


def test_archives_in_archives_are_followed_only_so_far(tmp_path):
    packed = tar({"notes": b"words"})
    for _ in range(3):
        packed = tar({"inner.tar": packed})
    assert "nested too deeply" in carrying(tmp_path, "a.tar", packed).gaps[0].reason


def test_an_archive_is_unpacked_only_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(nested, "_MOST_BYTES", 1 << 20)
    packed = gzip.compress(tar({"zeros": bytes(2 << 20)}))
    assert "more than 1 MiB" in carrying(tmp_path, "a.tgz", packed).gaps[0].reason


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("libfast.so.xz", b"\xfd7zXZ", "packed"),
        ("tools.tar.xz", b"\xfd7zXZ", "packed"),
        ("tool.deb", b"!<arch>\n", "packed"),
        ("libm.a", b"!<arch>\n", "static"),
        ("libdemo.so", b"<html>Not found", "damaged"),
        ("demo.dll", b"version https://git-lfs.example.org/spec/v1", "damaged"),
        ("core.cpython-311-x86_64-linux-gnu.so", bytes(5000), "damaged"),
        ("core.cpython-312-wasm32-emscripten.so", b"\0asm\1\0\0\0", "unknown"),
        ("libdemo.so.1", bytes(5000), "unknown"),
        ("libc.so", b"GROUP ( libc.so.6 )", None),
        ("libdemo.so", b"libdemo.so.1", None),
        ("._core.abi3.so", b"\0\5\x16\7\0\2", None),
        ("corrupt-on-purpose.tar.gz", b"\x1f\x8b\x08 and no more", None),
    ],
)
def test_a_member_that_may_hold_code_is_never_passed_over(tmp_path, name, content, kind):
    assert [gap.kind for gap in carrying(tmp_path, name, content).gaps] == [kind] * bool(kind)
