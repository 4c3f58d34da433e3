import json
import sys
import zipfile

import pytest
from variantlib.models.variant import VariantProperty
from variantlib.variant_dist_info import VariantDistInfo

from isaforge.audit.checks.level import Accepted, LevelError
from isaforge.base.errors import IsaforgeError
from isaforge.wheels.bundle import bundle_wheels
from isaforge.wheels.labels import label_wheel
from isaforge.wheels.tag import tag_wheels
from support.extensions import SUFFIX, TAG, contents, level_wheel
from support.packages import pack_wheel
from support.programs import isaforge, isaforge_json, run

VARIANT = "demo-1.0.dist-info/variant.json"


def test_variantlib_reads_the_label(tmp_path):
    wheel = level_wheel(tmp_path, 3, labelled=False)
    document = isaforge_json(
        "wheel-tag", "wheel", "tag", wheel, "--level", "3", "-o", tmp_path / "o"
    )

    labelled = tmp_path / "o" / f"demo-1.0-{TAG}-x86_64_v3.whl"
    assert document["wheels"][0]["path"] == str(labelled)
    assert document["warnings"] == []
    read = VariantDistInfo(contents(labelled)[VARIANT].decode(), expected_label="x86_64_v3")
    assert read.variant_desc.properties == [VariantProperty("x86_64", "level", "v3")]


def test_the_record_is_valid_and_files_keep_their_content_and_mode(tmp_path):
    awkward = {'demo/a, "b" é.txt': "text", "demo/empty": ""}
    wheel = level_wheel(tmp_path, 2, awkward, labelled=False)
    labelled = label_wheel(wheel, 2, tmp_path / "out")

    # `wheel unpack` checks every hash, but does not know labels.
    run(
        sys.executable,
        "-m",
        "wheel",
        "unpack",
        labelled.rename(labelled.with_name(wheel.name)),
        cwd=tmp_path,
    )
    unpacked = tmp_path / "demo-1.0"
    assert (unpacked / 'demo/a, "b" é.txt').read_text() == "text"
    assert (unpacked / f"demo/_core{SUFFIX}").stat().st_mode & 0o111
    assert VARIANT in (unpacked / "demo-1.0.dist-info/RECORD").read_text()


def test_labelling_gives_the_same_bytes_whatever_label_came_before(tmp_path):
    plain = level_wheel(tmp_path, 1)
    direct = label_wheel(plain, 3, tmp_path / "direct")
    via_v4 = label_wheel(label_wheel(plain, 4, tmp_path / "a"), 3, tmp_path / "b")
    assert direct.read_bytes() == via_v4.read_bytes()
    assert list(json.loads(contents(direct)[VARIANT])["variants"]) == ["x86_64_v3"]


def test_v1_is_plain(tmp_path):
    labelled = level_wheel(tmp_path, 1, label="x86_64_v2")
    (plain,) = tag_wheels([labelled], 1)
    assert plain.path.name == f"demo-1.0-{TAG}.whl"
    assert VARIANT not in contents(plain.path)


def test_a_wheel_that_is_not_deflated_is_labelled_too(tmp_path):
    wheel = level_wheel(tmp_path, 1)
    before = contents(wheel)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_STORED) as archive:
        archive.mkdir("demo")
        for name, data in before.items():
            archive.writestr(name, data)
    after = contents(label_wheel(wheel, 2, tmp_path))
    assert after[f"demo/_core{SUFFIX}"] == before[f"demo/_core{SUFFIX}"]


def test_a_wheel_that_needs_more_gets_no_label_and_nor_do_the_others(tmp_path):
    good = level_wheel(tmp_path, 2, name="good", labelled=False)
    bad = level_wheel(tmp_path, 3, name="bad", labelled=False)
    result = isaforge("wheel", "tag", good, bad, "--level", "v2", "-o", tmp_path / "out", status=1)
    assert f"{bad.name} needs more than x86-64-v2" in result.stderr
    assert f"bad/_core{SUFFIX}" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_spec_lets_accepted_code_through_and_a_stale_exception_is_reported(tmp_path):
    wheel = level_wheel(tmp_path, 3, labelled=False)
    spec = tmp_path / "demo.yaml"
    spec.write_text(
        "schema: 1\nname: demo\nversion: '1.0'\nsource: {path: .}\nbuild: {system: make}\n"
        "accept:\n- {file: '_core*', reason: checked}\n- {file: gone.so, reason: old}\n"
    )
    result = isaforge("wheel", "tag", wheel, "--level", "2", "--spec", spec)
    assert "the exception for gone.so is stale" in result.stderr
    assert (tmp_path / f"demo-1.0-{TAG}-x86_64_v2.whl").exists()
    with pytest.raises(LevelError):
        tag_wheels([wheel], 2, accepted=[Accepted("another file", file="other.so")])


def test_a_plain_original_left_beside_its_labelled_copy_is_pointed_out(tmp_path):
    (tagged,) = tag_wheels([level_wheel(tmp_path, 3, labelled=False)], 3)
    assert "pip installs a plain wheel on any CPU" in tagged.warnings[-1]


def test_another_plain_wheel_is_not_replaced(tmp_path):
    plain = level_wheel(tmp_path, 1)
    before = plain.read_bytes()
    with pytest.raises(IsaforgeError, match="would replace the plain wheel"):
        tag_wheels([level_wheel(tmp_path, 1, {"demo/new.py": ""}, label="x86_64_v2")], 1)
    assert plain.read_bytes() == before


def test_a_plain_wheel_keeps_its_bytes_however_often_it_is_tagged_v1(tmp_path):
    wheel = level_wheel(tmp_path, 1)
    before = wheel.read_bytes()
    for folder in None, tmp_path / "out", tmp_path / "out":
        (tagged,) = tag_wheels([wheel], 1, folder)
        assert tagged.path.read_bytes() == before


def test_a_wheel_without_a_record_is_not_taken_as_checked(tmp_path):
    wheel = level_wheel(tmp_path, 1)
    files = contents(wheel)
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in files.keys() - {"demo-1.0.dist-info/RECORD"}:
            archive.writestr(name, files[name])
    with pytest.raises(IsaforgeError, match=r"has no demo-1\.0\.dist-info/RECORD"):
        tag_wheels([wheel], 2)


def test_a_variant_of_another_kind_does_not_lose_its_label(tmp_path):
    document = {"variants": {"cu12": {"nvidia": {"cuda_version_lower_bound": ["12"]}}}}
    wheel = level_wheel(tmp_path, 1, {VARIANT: json.dumps(document)}, label="cu12")
    with pytest.raises(IsaforgeError, match="is a variant for nvidia"):
        tag_wheels([wheel], 2)


def test_two_wheels_may_not_get_one_name(tmp_path):
    wheels = [level_wheel(tmp_path, 1), level_wheel(tmp_path, 2)]
    with pytest.raises(IsaforgeError, match="would both become"):
        tag_wheels(wheels, 3)


def test_a_new_record_does_not_vouch_for_an_altered_file(tmp_path):
    wheel = level_wheel(tmp_path, 1)
    altered = contents(wheel) | {"demo/__init__.py": b"import this"}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in altered.items():
            archive.writestr(name, data)
    with pytest.raises(IsaforgeError, match=r"RECORD: demo/__init__\.py"):
        tag_wheels([wheel], 2, tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_what_has_no_level_is_not_labelled(tmp_path):
    pure = pack_wheel(tmp_path, {"pure.py": ""}, name="pure", tag="py3-none-any")
    with pytest.raises(IsaforgeError, match="not a wheel for x86-64"):
        tag_wheels([pure], 2)
    (bundle,) = bundle_wheels([level_wheel(tmp_path, 2)], tmp_path / "dist").wheels
    with pytest.raises(IsaforgeError, match="is a bundle"):
        tag_wheels([bundle], 2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda data: data[:-200], "cut off"), (lambda _: b"<html>404</html>", "HTML page")],
)
def test_a_damaged_wheel_is_named_with_the_cause(tmp_path, damage, cause):
    wheel = level_wheel(tmp_path, 1)
    wheel.write_bytes(damage(wheel.read_bytes()))
    result = isaforge("wheel", "tag", wheel, "--level", "2", status=2)
    assert wheel.name in result.stderr
    assert cause in result.stderr
