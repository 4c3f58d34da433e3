import pytest

from isaforge.audit.results import NO_SCRIPTS
from isaforge.audit.scan.scripts import read_script


def read(source, name="p/__init__.py"):
    return read_script(name, source.encode()) or NO_SCRIPTS


@pytest.mark.parametrize(
    "source",
    [
        'PATH = here / "libgemm.so"',
        "PATH = 'lib_gemm.so.3'",
        'NAME = "gemm.dll"',
        'import ctypes.util; ctypes.util.find_library("gemm")',
        'import ctypes; name = "gemm"; ctypes.CDLL(f"lib{name}{suffix}")',
    ],
)
def test_a_library_is_known_however_a_loader_names_it(source):
    assert "gemm" in read(source).libraries


def test_ordinary_code_names_no_library():
    assert read('items.sort(); kind = "gemm"; self.socket.close()') == NO_SCRIPTS


@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ("from . import _core_avx2, _core", {"_core_avx2"}),
        ("from .impl.avx2 import run", {"avx2"}),
        ("try:\n import p._core_avx2\nexcept ImportError:\n import p._core", {"_core_avx2"}),
        ("try:\n check()\n import p._core_avx2\nexcept ImportError:\n pass", set()),
        ("if fast:\n import p._core_avx2", set()),
        ("def load():\n import p._core_avx2", set()),
        ("print 'import _core_avx2'", set()),
    ],
)
def test_only_an_import_with_no_condition_before_it_always_happens(source, imported):
    assert read(source).imported == imported


@pytest.mark.parametrize(
    ("name", "source", "chooses"),
    [
        ("p/load.py", "if supports(AVX2):\n pass", True),
        ("p/load.py", "if LEVEL & X86_64_V3:\n pass", True),
        ("bin/tool", "#!/bin/sh\ngrep -q avx2 /proc/cpuinfo && exec tool.avx2", True),
        ("p/load.py", "# if the CPU has AVX2, see /proc/cpuinfo\nimport core", False),
        ("p/core_avx2.py", "if __package__: from . import _core_avx2", False),
    ],
)
def test_a_script_chooses_if_it_branches_on_the_cpu(name, source, chooses):
    assert read(source, name).choose == chooses
