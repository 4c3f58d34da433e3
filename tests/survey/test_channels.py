import hashlib
import json

import pytest

from isaforge.conda.channels.index import publish
from support.packages import pack_conda
from support.server import serving
from support.surveys import add_package, channel_command, channel_json, code, file_names, records

FAULTY = "demo-2.0-0.conda"


def test_a_package_that_needs_more_than_it_claims_is_found_with_its_evidence(channel):
    found = channel_json("survey", channel, status=1)
    assert [
        (each["name"], each["level"], each["claim"]["level"]) for each in found["artifacts"]
    ] == [
        ("base", 1, 1),
        ("demo", 1, 1),
        ("demo", 2, 1),
        ("honest", 3, 3),
    ]
    (faulty,) = [each for each in found["artifacts"] if each["beyond_claim"]]
    assert faulty["path"] == str(channel / "linux-64" / FAULTY)
    assert faulty["checksum"] == records(channel)[FAULTY]["sha256"]
    assert [each["feature"] for each in faulty["evidence"]].count("popcnt") == 1
    assert found["summary"] == {"beyond_claim": 1, "partly_analysed": 0, "unreadable": 0}


def test_the_report_names_the_package_and_the_command_that_gates_it(channel, tmp_path):
    page = tmp_path / "survey.html"
    text = channel_command("survey", channel, "--name", "demo", "--html", page, status=1).stdout
    assert f"linux-64/{FAULTY} requires " in text and "demo-1.0" not in text
    assert "(x86-64-v2), but declares nothing.\n  certain: " in text
    assert f"Of 2 packages in {channel}, 1 needs more than it claims." in text
    assert f"Next: isaforge channel patch {channel} --name demo -o patches" in text
    assert FAULTY in page.read_text()


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["--name", "Base", "--name", "hon*"], ["base-1.0-0.tar.bz2", "honest-1.0-0.conda"]),
        (["--name", "demo", "--version", "<2"], ["demo-1.0-0.conda"]),
        (["--name", "demo", "--version", "1"], ["demo-1.0-0.conda"]),
        (["--platform", "*-aarch64"], ["other-1.0-0.conda"]),
    ],
)
def test_filters_choose_by_name_version_and_platform(channel, filters, expected):
    add_package(channel, "other", "1.0", subdir="linux-aarch64")
    assert file_names(channel_json("survey", channel, *filters)["artifacts"]) == expected


def test_a_later_survey_reads_only_what_is_new_or_changed(channel, fresh):
    assert channel_json("survey", channel, *fresh, status=1)["workload"]["to_read"] == 4
    assert channel_json("survey", channel, *fresh, status=1)["workload"]["to_read"] == 0
    add_package(channel, "demo", "2.0", level=1)
    add_package(channel, "demo", "3.0", level=1)
    found = channel_json("survey", channel, *fresh)
    assert (found["workload"]["artifacts"], found["workload"]["to_read"]) == (5, 2)


def test_a_served_channel_is_downloaded_once_after_the_size_is_told(channel, fresh):
    size = sum(record["size"] for record in records(channel).values())
    with serving(channel) as server:

        def downloads():
            return [path for path in server.requests if path.endswith((".conda", ".tar.bz2"))]

        plan = channel_json("survey", server.url, *fresh, "--dry-run")
        assert (plan["workload"]["download_bytes"], downloads()) == (size, [])
        told = channel_command("survey", server.url, *fresh, status=1).stderr
        assert told.index(f"{size / 1000:.1f} kB to download") < told.index("Auditing")
        add_package(channel, "demo", "3.0")
        channel_command("survey", server.url, *fresh, status=1)
    assert len(downloads()) == len(set(downloads())) == 5


def test_a_token_in_the_address_is_neither_shown_nor_stored(channel, tmp_path, fresh):
    (tmp_path / "t/s3cret").mkdir(parents=True)
    channel.rename(tmp_path / "t/s3cret/main")
    with serving(tmp_path) as server:
        server.fail(FAULTY, 403)
        address = server.url.replace("//", "//me:s3cret@") + "/t/s3cret/main"
        outputs = [
            channel_command("survey", address, *fresh, *more, status=2).output
            for more in ([], ["--json"])
        ]
    assert all("HTTP 403" in output and "s3cret" not in output for output in outputs)
    assert b"s3cret" not in (tmp_path / "results.sqlite").read_bytes()


def test_a_broken_package_is_recorded_once_and_does_not_stop_the_rest(channel, fresh):
    index = channel / "linux-64/repodata.json"
    (channel / "linux-64/demo-1.0-0.conda").write_text("<html>502 Bad Gateway</html>")
    document = json.loads(index.read_text())
    record = document["packages.conda"]["demo-1.0-0.conda"]
    del record["sha256"]
    record["md5"] = hashlib.md5(b"<html>502 Bad Gateway</html>").hexdigest()
    index.write_text(json.dumps(document))
    first, second = (channel_json("survey", channel, *fresh, status=2) for _ in range(2))
    assert file_names(first["unreadable"]) == ["demo-1.0-0.conda"]
    assert (len(first["artifacts"]), first["summary"]["beyond_claim"]) == (3, 1)
    assert (second["workload"]["to_read"], second["unreadable"]) == (0, first["unreadable"])
    moved = channel.rename(channel.with_name("moved"))
    (error,) = channel_json("survey", moved, *fresh, status=2)["unreadable"]
    assert error["message"].startswith(f"{moved}/linux-64/demo-1.0-0.conda ")


def test_a_file_that_was_missing_or_not_the_indexed_one_is_tried_again(channel, fresh):
    missing, changed = channel / "linux-64/demo-1.0-0.conda", channel / "linux-64" / FAULTY
    contents = {path: path.read_bytes() for path in (missing, changed)}
    changed.write_bytes(contents[missing])
    missing.unlink()
    errors = channel_command("survey", channel, *fresh, status=2).stderr
    assert f"{missing} does not exist" in errors and "does not match its checksum" in errors
    for path, content in contents.items():
        path.write_bytes(content)
    assert channel_json("survey", channel, *fresh, status=1)["workload"]["to_read"] == 2


def test_a_record_that_cannot_be_read_is_reported_and_the_rest_are_read(channel):
    index = channel / "linux-64/repodata.json"
    document = json.loads(index.read_text())
    document["packages"]["base-1.0-0.tar.bz2"]["build_number"] = "none"
    index.write_text(json.dumps(document))
    found = channel_json("survey", channel, status=2)
    assert (file_names(found["unreadable"]), len(found["artifacts"])) == (["base"], 3)


def test_a_package_with_a_damaged_binary_does_not_count_as_clean(tmp_path):
    pack_conda(tmp_path / "linux-64", {"lib/libcut.so": code(tmp_path, 1)["lib/libdemo.so"][:900]})
    publish(tmp_path)
    found = channel_json("survey", tmp_path, status=2)
    assert "lib/libcut.so" in found["unreadable"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "the source is empty"),
        (["conda-frog"], "conda-frog is not a folder"),
        (["channel/linux-64"], "name the folder above it, with --platform linux-64"),
        (["channel/linux-64/demo-1.0-0.conda"], "use `isaforge audit`"),
        (["channel", "--dry-run", "--html", "page.html"], "no results for --html"),
        (["channel", "--name", "absent"], "nothing in channel matches the filters"),
        (["channel", "--version", ">>1"], "is not a constraint on conda versions"),
    ],
)
def test_a_wrong_source_or_filter_is_explained(channel, monkeypatch, arguments, message):
    monkeypatch.chdir(channel.parent)
    assert message in channel_command("survey", *arguments, status=2).stderr


def test_a_damaged_index_is_an_error(channel):
    (channel / "linux-64/repodata.json").write_text('{"packages": {')
    assert "index of" in channel_command("survey", channel, status=2).stderr


def test_files_that_the_index_has_yet_to_list_are_surveyed_unless_it_removed_them(channel):
    index = channel / "linux-64/repodata.json"
    index.write_text(json.dumps({"packages.conda": {}, "removed": ["demo-1.0-0.conda"]}))
    (channel / "linux-64/cut-1.0-0.conda").write_text("PK")
    found = channel_json("survey", channel, status=2)
    assert file_names(found["artifacts"]) == ["base-1.0-0.tar.bz2", FAULTY, "honest-1.0-0.conda"]
    assert file_names(found["unreadable"]) == ["cut-1.0-0.conda"]
    text = channel_command("survey", channel, "--name", "d*", "--version", "2", status=1).stdout
    assert f"{FAULTY} (not indexed yet) requires" in text and "Of 1 package " in text


@pytest.mark.parametrize(
    ("folder", "message"), [("linux-64", "one platform of a channel"), ("pkgs", "loose files")]
)
def test_a_flat_folder_of_conda_packages_is_explained(tmp_path, folder, message):
    pack_conda(tmp_path / folder, {})
    assert message in channel_command("survey", tmp_path / folder, status=2).stderr
