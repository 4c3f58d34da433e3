import pytest

from isaforge.base.files import replacing, write_file, write_files


def test_a_failed_write_leaves_what_was_there(tmp_path):
    write_file(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_no_file_changes_where_one_cannot_be_written(tmp_path):
    write_file(tmp_path / "a", "old")
    with pytest.raises(FileExistsError):
        write_files({tmp_path / "a": "new", tmp_path / "a" / "b": "new"})
    assert (tmp_path / "a").read_text() == "old"


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_file(tmp_path / "new", "")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_permissions_and_links_are_kept(tmp_path):
    (tmp_path / "script").touch(0o750)
    (tmp_path / "link").symlink_to("script")
    write_file(tmp_path / "link", "new\r\n")
    assert (tmp_path / "script").read_bytes() == b"new\r\n"
    assert (tmp_path / "script").stat().st_mode & 0o777 == 0o750
