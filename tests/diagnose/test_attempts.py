import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from isaforge.diagnose.attempts import attempt
from isaforge.isa.parse import parse_cpu
from support.compile import compile_c
from support.packages import pack_wheel

CORE2 = parse_cpu("core2")
LOADS = "import ctypes\nctypes.CDLL(__file__.replace('.py', '-1.so'))\n"
AT_LOAD = """#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
%s
__attribute__((constructor)) void load(void) { %s }"""
LIBRARIES = {
    "new": ("", '__asm__("popcnt %eax, %eax; pmulld %xmm0, %xmm1");'),
    "counts": ("", '__asm__("lzcnt %eax, %eax");'),
    "gives_up": (
        "static void quit(int s) { _Exit(2); }",
        'signal(SIGILL, quit); __asm__("popcnt %eax, %eax");',
    ),
    "probes": (
        "static sigjmp_buf back; static void recover(int s) { siglongjmp(back, 1); }",
        'signal(SIGILL, recover); if (!sigsetjmp(back, 1)) __asm__("popcnt %eax, %eax");',
    ),
}
MODULES = {
    "plain": "",
    "checks": "if 'sse4_2' not in open('/proc/cpuinfo').read(): raise OSError('too old,\\nsorry')",
    "needy": "import absent",
    "probes_in_vain": "import probes, absent",
}


@pytest.fixture(scope="module")
def attempts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attempts")
    files = {f"{name}.py": text for name, text in MODULES.items()}
    for name, parts in LIBRARIES.items():
        library = compile_c(folder, AT_LOAD % parts, name=f"{name}.so")
        files |= {f"{name}.py": LOADS, f"{name}-1.so": library}
    with zipfile.ZipFile(pack_wheel(folder, files, name="kit", version="1")) as wheel:
        wheel.extractall(folder / "site")
    results = attempt(folder / "site", CORE2, modules=[*MODULES, *LIBRARIES])
    assert [each.target for each in results] == [*MODULES, *LIBRARIES]
    assert not list(folder.rglob("*.pyc"))
    return {each.target: each for each in results}


@pytest.mark.parametrize(
    ("module", "outcome", "runs", "message"),
    [
        ("plain", "passed", "yes", "it imports as core2"),
        ("probes", "passed", "yes", "it imports as core2"),
        ("new", "crashed", "no", "kit 1 requires POPCNT"),
        ("checks", "refused", "no", "OSError: too old, sorry"),
        ("needy", "broken", "unsure", "No module named 'absent'"),
        ("probes_in_vain", "broken", "unsure", "No module named 'absent'"),
        ("gives_up", "crashed", "no", "kit 1 requires POPCNT"),
        ("counts", "inconclusive", "unsure", "kit 1 ran LZCNT"),
    ],
)
def test_an_import_is_judged(attempts, module, outcome, runs, message):
    assert (attempts[module].outcome, attempts[module].runs) == (outcome, runs)
    assert message in attempts[module].message


def test_every_missing_feature_is_listed(attempts):
    assert attempts["new"].missing == {"popcnt", "sse4_1"}
    assert {crash.file.name for crash in attempts["new"].crashes} == {"new-1.so"}


def test_an_environment_imports_with_its_own_python(python_with_fastmath, too_new):
    (result,) = attempt(Path(python_with_fastmath).parents[1], CORE2, modules=["fastmath"])
    assert (result.missing, result.crashes[0].package.name) == ({too_new[0]}, "fastmath")


def test_programs_are_started(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    record = {"name": "tool", "version": "3", "build": "0", "files": ["bin/new"], "depends": []}
    (tmp_path / "conda-meta" / "tool-3-0.json").write_text(json.dumps(record))
    compile_c(tmp_path, 'int main(void) { __asm__("popcnt %eax, %eax"); }', name="bin/new")
    shutil.copy(shutil.which("false"), tmp_path / "bin" / "grumpy")
    results = attempt(tmp_path, CORE2, programs=["new", "grumpy", "gone", ["sh", "-c", "new"]])
    assert [each.outcome for each in results] == ["crashed", "passed", "broken", "crashed"]
    assert results[0].crashes[0].culprit == "tool 3"


def test_what_does_not_end_is_inconclusive(tmp_path):
    endless = [sys.executable, "-c", "import time; time.sleep(100)"]
    (result,) = attempt(tmp_path, CORE2, programs=[endless], seconds=0.3)
    assert (result.outcome, result.runs) == ("inconclusive", "unsure")


def test_being_killed_is_not_the_cpus_doing(tmp_path):
    killed = ["sh", "-c", "grep -q sse4_2 /proc/cpuinfo || kill -KILL $$"]
    assert attempt(tmp_path, CORE2, programs=[killed])[0].outcome == "inconclusive"
