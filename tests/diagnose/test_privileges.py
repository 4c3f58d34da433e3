"""What an ordinary user gets. Where the tests run as root, they become one."""

import os
import shutil
import sys

import pytest

from support.compile import compile_c
from support.programs import need, run, validated

USER, OWNER = 65534, 65533
CORE2 = ["--cpu", "core2"]

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="every other test runs as a user here")


def as_a_user(folder, *arguments):
    """The one capability that is kept lets the user read the checkout."""
    folder.chmod(0o755)
    reading = ["--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search"]
    user = [need("setpriv"), "--reuid", USER, "--regid", USER, "--clear-groups", *reading]
    command = [*user, sys.executable, "-m", "isaforge", "run", "--json", *arguments]
    result = run(*command, cwd=folder, status=None, timeout=120)
    return result.stderr.splitlines(), validated("run", result.stdout)


@pytest.fixture
def set_user_id(tmp_path):
    program = shutil.copy(shutil.which("id"), tmp_path)
    os.chown(program, OWNER, -1)
    (tmp_path / "id").chmod(0o4755)
    if run(program, "-u").stdout != f"{OWNER}\n":
        pytest.skip("this file system ignores the set-user-ID bit")


def test_a_crash_is_traced_without_root(tmp_path, crasher, too_new):
    _, result = as_a_user(tmp_path, "sh", "-c", f"{crasher} thread")
    assert [crash["missing"] for crash in result["crashes"]] == [[too_new[0]]]


def test_another_cpu_takes_no_root(tmp_path):
    compile_c(tmp_path, 'int main(void) { __asm__("popcnt %eax, %eax"); }', name="new")
    printed, result = as_a_user(tmp_path, *CORE2, "sh", "-c", "grep -m1 name /proc/cpuinfo; ./new")
    assert (printed[0], result["emulated"]) == ("model name\t: core2", False)
    assert [crash["missing"] for crash in result["crashes"]] == [["popcnt"]]


def test_a_set_user_id_program_keeps_its_identity_and_is_reported(tmp_path, set_user_id):
    printed, result = as_a_user(tmp_path, "sh", "-c", "./id -u; exit 4")
    assert (printed, result["status"]) == ([str(OWNER)], 4)
    assert "unwatched" in result["escaped"][0]


def test_as_another_cpu_it_loses_its_identity_and_its_failure_is_no_verdict(tmp_path, set_user_id):
    _, result = as_a_user(tmp_path, *CORE2, "sh", "-c", f"test $(./id -u) = {OWNER}")
    assert (result["status"], result["outcome"]) == (1, "inconclusive")
    assert "./id ran without the privileges" in result["escaped"][0]


def test_a_process_that_forbids_reading_its_memory_is_inconclusive(tmp_path):
    source = """#include <fcntl.h>\n#include <sys/prctl.h>
        int main(void) { prctl(PR_SET_DUMPABLE, 0); open("/proc/cpuinfo", 0); __asm__("cpuid"); }"""
    compile_c(tmp_path, source, name="secretive")
    _, result = as_a_user(tmp_path, *CORE2, "./secretive")
    assert result["outcome"] == "inconclusive"
    assert "could not be held to the CPU" in result["escaped"][0]


def test_a_reader_that_has_given_up_root_is_reported(tmp_path):
    reader = [need("setpriv"), "--reuid", USER, "grep", "-c", "flags", "/proc/cpuinfo"]
    result = run(sys.executable, "-m", "isaforge", "run", "--json", *CORE2, *reader, timeout=120)
    assert int(result.stderr) == os.cpu_count()
    document = validated("run", result.stdout)
    assert (document["outcome"], document["escaped"]) == (
        "inconclusive",
        ["grep read the real /proc/cpuinfo"],
    )
