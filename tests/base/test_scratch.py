import signal
import subprocess
import sys

from isaforge.base.scratch import clear_scratch, scratch_folder
from support.programs import run

HOLD = """
import sys
from isaforge.base.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "big").touch()
    print(folder, flush=True)
    sys.stdin.read()
"""


def test_the_next_run_clears_what_a_kill_left_and_nothing_that_is_in_use(tmp_path, monkeypatch):
    def another_run():
        run(sys.executable, "-c", HOLD, input="")
        return sorted(path.name for path in tmp_path.rglob("*") if path.is_file())

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "isaforge-scratch-of-my-own").mkdir()
    (tmp_path / "isaforge-scratch-of-my-own" / "notes").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as holder:
        holder.stdout.readline()
        assert another_run() == ["big", "lock", "notes"]
        holder.kill()
    assert holder.returncode == -signal.SIGKILL
    assert another_run() == ["notes"]


def test_a_folder_of_this_process_is_in_use_too(tmp_path):
    with scratch_folder(tmp_path) as folder:
        clear_scratch(tmp_path)
        assert folder.is_dir()
    assert not any(tmp_path.iterdir())
