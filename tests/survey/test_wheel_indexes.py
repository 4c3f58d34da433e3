import os
import shutil

import pytest

from isaforge.wheels.index import index_folder
from support.server import serving
from support.surveys import add_wheel, channel_command, channel_json, file_names

PLAIN = "demo-1.0-py3-none-linux_x86_64.whl"
LABELLED = "demo-1.0-py3-none-linux_x86_64-x86_64_v3.whl"
FAULTY = "fast_math-2.0rc1-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
ARM = "demo-1.0-py3-none-linux_aarch64.whl"


@pytest.fixture
def wheelhouse(tmp_path):
    folder = tmp_path / "wheelhouse"
    add_wheel(folder, "demo", "1.0")
    add_wheel(folder, "demo", "1.0", 3, label="x86_64_v3")
    add_wheel(folder, "demo", "1.0", tag="py3-none-linux_aarch64")
    add_wheel(folder, "fast-math", "2.0rc1", 3, tag=FAULTY.split("-", 2)[2].removesuffix(".whl"))
    return folder


def faults(document):
    return {each["file_name"]: bool(each["beyond_claim"]) for each in document["artifacts"]}


@pytest.mark.parametrize("served", [False, True], ids=["folder", "server"])
@pytest.mark.parametrize("below", ["", "/simple"], ids=["flat", "simple"])
def test_a_wheel_is_held_to_its_label_in_every_layout(wheelhouse, served, below):
    if below:
        index_folder(wheelhouse)
    with serving(wheelhouse) as server:
        address = f"{server.url if served else wheelhouse}{below}"
        found = channel_json("survey", address, status=1)
        again = channel_json("survey", address, "--name", "Fast.Math", status=1)
    assert faults(found) == {PLAIN: False, LABELLED: False, FAULTY: True}
    assert (faults(again), again["workload"]["to_read"]) == ({FAULTY: True}, 0)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["--name", "fast_*"], [FAULTY]),
        (["--version", "2.0"], [FAULTY]),
        (["--version", ">1"], [FAULTY]),
        (["--platform", "manylinux_2_17_*"], [FAULTY]),
        (["--platform", "*aarch64", "--platform", "many*"], [ARM, FAULTY]),
    ],
)
def test_filters_choose_by_name_version_and_platform(wheelhouse, filters, expected):
    assert list(faults(channel_json("survey", wheelhouse, *filters, status=1))) == expected


def test_the_sizes_that_a_page_leaves_out_are_asked_of_the_server(wheelhouse, fresh):
    index_folder(wheelhouse)
    with serving(wheelhouse) as server:
        plan = channel_json("survey", f"{server.url}/simple", *fresh, "--dry-run")["workload"]
    size = sum((wheelhouse / name).stat().st_size for name in (PLAIN, LABELLED, FAULTY))
    assert (plan["to_download"], plan["download_bytes"], plan["of_unknown_size"]) == (3, size, 0)
    assert not [path for path in server.requests if path.endswith(".whl")]


def test_an_index_on_a_server_that_refuses_what_it_lacks_is_read(wheelhouse):
    with serving(wheelhouse) as server:
        server.fail("repodata.json.zst", 403)
        assert channel_json("survey", server.url, status=1)["kind"] == "wheel"


@pytest.mark.parametrize("status", [403, 404])
def test_a_project_whose_page_fails_is_reported_and_the_rest_are_read(wheelhouse, status):
    index_folder(wheelhouse)
    with serving(wheelhouse) as server:
        server.fail("/demo/", status)
        found = channel_json("survey", f"{server.url}/simple", status=2)
    assert (file_names(found["unreadable"]), faults(found)) == (["demo"], {FAULTY: True})


def test_a_copy_is_known_by_its_checksum_and_a_rebuild_is_not(wheelhouse, tmp_path):
    channel_command("survey", wheelhouse, status=1)
    copy = shutil.copytree(wheelhouse, tmp_path / "copy")
    found = channel_json("survey", copy, status=1)
    assert found["workload"]["to_read"] == 0
    assert found["artifacts"][0]["path"].startswith(str(copy))
    before = (copy / PLAIN).stat()
    add_wheel(copy, "demo", "1.0", 2)
    os.utime(copy / PLAIN, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert faults(channel_json("survey", copy, status=1))[PLAIN]


def test_a_wheel_that_lost_its_label_is_not_taken_for_the_labelled_one(wheelhouse):
    channel_command("survey", wheelhouse, status=1)
    (wheelhouse / LABELLED).replace(wheelhouse / PLAIN)
    assert faults(channel_json("survey", wheelhouse, status=1))[PLAIN]


def test_a_served_wheel_without_a_checksum_is_read_again_when_it_changes(wheelhouse):
    with serving(wheelhouse) as server:
        channel_command("survey", server.url, "--name", "demo")
        add_wheel(wheelhouse, "demo", "1.0", 2)
        found = channel_json("survey", server.url, "--name", "demo", status=1)
    assert (found["workload"]["to_read"], faults(found)[PLAIN]) == (1, True)


def test_files_that_are_no_wheels_are_reported_and_the_rest_are_read(wheelhouse):
    (wheelhouse / "download.whl").write_text("<html>Not found</html>")
    (wheelhouse / "gone-1.0-py3-none-any.whl").symlink_to("nowhere")
    (wheelhouse / os.fsdecode(b"latin\xe9.whl")).touch()
    found = channel_json("survey", wheelhouse, status=2)
    assert [name[:5] for name in file_names(found["unreadable"])] == ["downl", "gone-", "latin"]
    assert len(found["artifacts"]) == 3


def test_an_address_with_nothing_behind_it_is_an_error(tmp_path):
    assert "has no conda packages or wheels" in channel_command("survey", tmp_path, status=2).stderr
    with serving(tmp_path) as server:
        result = channel_command("survey", f"{server.url}/absent", status=2)
    assert "neither a conda channel nor a wheel index" in result.stderr


def test_a_wheel_index_cannot_be_patched(wheelhouse, tmp_path):
    result = channel_command("patch", wheelhouse, "-o", tmp_path / "out", status=2)
    assert "is a wheel index" in result.stderr
