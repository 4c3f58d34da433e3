"""What an ordinary user gets. Where the tests run as root, they become one."""

import json
import os
import shutil
import sys

import pytest

from support.programs import run

USER, OWNER = 65534, 65533
# Everything is imported first, as the user may not be able to read the checkout.
AS_A_USER = f"""
import concurrent.futures.thread, ctypes, json, os, sys
from isaforge.tracing import watching
from isaforge.diagnose import crashes, running
running.host_cpu()
os.setgid({USER})
os.setuid({USER})
ctypes.CDLL(None).prctl(4, 1)  # PR_SET_DUMPABLE, which setuid() clears and a login has set
run = running.run_command(sys.argv[1:])
missing = [sorted(crash.missing) for crash in run.crashes]
print(json.dumps({{"status": run.status, "missing": missing, "escaped": run.escaped}}))
"""

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="every other test runs as a user here")


def as_a_user(folder, *command):
    folder.chmod(0o755)
    env = {"PATH": os.defpath}
    output = run(sys.executable, "-c", AS_A_USER, *command, cwd=folder, env=env).stdout
    *printed, result = output.splitlines()
    return printed, json.loads(result)


def test_a_crash_is_traced_without_root(tmp_path, crasher, too_new):
    shutil.copy(crasher, tmp_path)
    _, result = as_a_user(tmp_path, "sh", "-c", "./crasher thread")
    assert result["missing"] == [[too_new[0]]]


def test_a_set_user_id_program_keeps_its_identity_and_is_reported(tmp_path):
    program = shutil.copy(shutil.which("id"), tmp_path)
    os.chown(program, OWNER, -1)
    (tmp_path / "id").chmod(0o4755)
    if run(program, "-u").stdout != f"{OWNER}\n":
        pytest.skip("this file system ignores the set-user-ID bit")
    printed, result = as_a_user(tmp_path, "sh", "-c", "./id -u; exit 4")
    assert (printed, result["status"]) == ([str(OWNER)], 4)
    assert "unwatched" in result["escaped"][0]
