import os
import shutil
import threading
from pathlib import Path

import pytest

from isaforge.base.transaction import changing, finish_pending
from support.kills import contents


@pytest.fixture
def half_done(tmp_path, monkeypatch):
    """A folder in which `a` has been changed, and `b` and `gone` are still to be."""
    folder = tmp_path / "folder"
    folder.mkdir()
    for name in ("a", "b", "gone"):
        (folder / name).write_text("old")

    def replace(source, target):
        if target.name == "b":
            raise KeyboardInterrupt
        os.rename(source, target)  # noqa: PTH104

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        with changing(folder) as change:
            change.write(folder / "a", "new")
            change.write(folder / "b", "new")
            change.remove(folder / "gone")
    return folder


def test_an_interrupted_change_is_finished(half_done):
    finish_pending(half_done)
    assert contents(half_done) == {"a": b"new", "b": b"new"}


def test_it_is_dropped_where_it_would_undo_later_work(half_done):
    (half_done / "b").write_text("another's")
    finish_pending(half_done)
    assert contents(half_done) == {"a": b"new", "b": b"another's", "gone": b"old"}


def test_one_that_came_with_a_copy_is_not_obeyed(half_done, tmp_path):
    copy = shutil.copytree(half_done, tmp_path / "copy")
    finish_pending(copy)
    assert contents(copy) == {"a": b"new", "b": b"old", "gone": b"old"}


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), changing(tmp_path / "new") as change:
        change.write(tmp_path / "new" / "a", str(1 / 0))
    assert not any(tmp_path.iterdir())


def test_many_writers_lose_no_update(tmp_path):
    def count():
        for _ in range(10):
            with changing(tmp_path) as change:
                change.write(tmp_path / "n", str(int((tmp_path / "n").read_text()) + 1))

    (tmp_path / "n").write_text("0")
    writers = [threading.Thread(target=count) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert contents(tmp_path) == {"n": b"40"}
