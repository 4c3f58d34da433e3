"""The C extension, held to the Python that asks iced-x86 about every instruction."""

import os
import sys
import threading
from array import array
from importlib import import_module
from pathlib import Path

import iced_x86
import pytest
from hypothesis import given, settings, strategies as st

from isaforge.audit.analysis.binary import audit_binary
from isaforge.binary.decoding import portable
from isaforge.binary.decoding.backend import slow_path_warning
from isaforge.binary.decoding.forms import DECODER_OPTIONS, UNDECODED, UNLISTED, classify
from support.compile import compile_case
from support.foreign import MINGW
from support.programs import ROOT, isaforge, need, run

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
ESCAPES = ["", "48", "66", "67", "0f", "660f", "f30f", "f2480f", "660f38", "660f3a", "f20f38"]
ESCAPES += ["c5f8", "c5fd", "c4e1f9", "c4e27d", "c4e3fd", "c4e272", "8fe878", "8fe978", "8fea78"]
ESCAPES += ["62f17c48", "62f2fd28", "62f37d18", "62f57c08", "62f67d48", "62f97c48"]


@pytest.fixture(scope="module")
def native():
    need("gcc")
    return import_module("isaforge.binary._native")


def sweep(backend, code, *bounds):
    rows, references = backend.sweep(memoryview(code), 0x1000, array("Q", bounds), classify)
    return list(array("Q", rows)), list(array("Q", references))


@pytest.mark.parametrize("escape", ESCAPES)
def test_every_opcode_has_the_length_and_the_form_that_iced_gives(native, escape):
    operands = ["05", "0c25", "5424", "98", "c1", "e8", "f8", "3d"]
    for opcode in range(256):
        for operand in operands:
            code = bytes.fromhex(f"{escape}{opcode:02x}{operand}") + bytes(range(13, 23))
            instruction = iced_x86.Decoder(64, code, DECODER_OPTIONS).decode()
            code = code if instruction.is_invalid else code[: instruction.len] + b"\xc3"
            bounds = (0x1000, 0x1000 + len(code))
            assert sweep(native, code, *bounds) == sweep(portable, code, *bounds), code.hex()


@SEEDED
@given(st.binary(max_size=300), st.lists(st.integers(0xFF0, 0x1140), max_size=6))
def test_any_bytes_are_swept_alike(native, code, bounds):
    assert sweep(native, code, *bounds) == sweep(portable, code, *bounds)


@SEEDED
@given(st.data())
def test_any_references_are_linked_and_walked_alike(native, data):
    def words(low, high, **size):
        return data.draw(st.lists(st.integers(low, high), **size))

    bounds = sorted(words(0, 100, unique=True, max_size=12))
    starts, ends = bounds[0:-1:2], bounds[1::2]
    counts = words(0, 4, min_size=len(starts), max_size=len(starts))
    references = words(0, 600 << 3, min_size=sum(counts), max_size=sum(counts))
    pointers = [
        word for slot in words(100, 600) for word in (slot, *words(0, 600, min_size=1, max_size=1))
    ]
    tables = [array("Q", each) for each in (starts, ends, counts, references, pointers, [200, 500])]
    linked = native.link(*tables)
    assert linked == portable.link(*tables)

    first, edges = (array("I", each) for each in linked[2])
    nodes = len(first) - 1
    seeds = array("I", words(0, nodes - 1, max_size=3) if nodes else [])
    stops = bytes(words(0, 1, min_size=nodes, max_size=nodes))
    walk = (first, edges, seeds, data.draw(st.integers(0, 63)), stops)
    assert native.walk(*walk) == portable.walk(*walk)


def test_code_between_listed_functions_is_divided_where_it_returns():
    code = bytes.fromhex("7401 c3 c3" "cc 90" "31c0 c3" "06")  # fmt: skip
    rows, _ = sweep(portable, code)
    assert [(rows[at], rows[at + 1], rows[at + 2]) for at in range(0, len(rows), 5)] == [
        (0x1000, 0x1004, UNLISTED),
        (0x1006, 0x1009, UNLISTED),
        (0x1009, 0x100A, UNLISTED | UNDECODED),
    ]


def test_tables_that_do_not_fit_are_refused(native):
    one, two = array("Q", [1]), array("Q", [1, 2])
    with pytest.raises(ValueError, match="differ in length"):
        native.link(one, two, one, one, two, two)
    with pytest.raises(ValueError, match="aligned array"):
        native.sweep(b"\xc3", 0, b"odd", classify)
    with pytest.raises(ValueError, match="one stop for each node"):
        native.walk(array("I", [0]), array("I"), array("I"), 1, b"\0")


def test_other_threads_run_during_a_sweep(native):
    code = b"\x01\xc0\xc3" * 2_000_000
    sweep(native, code[:3])
    swept, entered = threading.Event(), threading.Event()

    def work():
        entered.set()
        native.sweep(code, 0, array("Q", [0, len(code)]), classify)
        swept.set()

    # With so long an interval, this thread wakes only when the other gives the GIL up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        entered.wait()
        assert not swept.is_set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)


def test_the_extension_itself_needs_only_v1(native):
    audit = audit_binary(Path(native.__file__).read_bytes())
    assert (audit.requires, audit.linkage.role) == (set(), "module")


@pytest.mark.parametrize("binary", ["libc.so.6", "libgcc_s.so.1", "case.dll"])
def test_both_paths_give_the_same_verdict(native, binary, tmp_path, monkeypatch):
    if binary == "case.dll":
        path = compile_case(tmp_path, "constructor.c", name=binary, compiler=MINGW)
    else:
        path = Path(run(need("gcc"), f"-print-file-name={binary}").stdout.strip())
    fast = audit_binary(path.read_bytes())
    assert slow_path_warning() is None
    monkeypatch.setitem(os.environ, "ISAFORGE_PURE_PYTHON", "1")
    assert audit_binary(path.read_bytes()) == fast
    assert "slower" in slow_path_warning()


def test_without_a_compiler_the_package_builds_and_says_that_it_is_slower(tmp_path):
    built = tmp_path / "lib"
    steps = ["egg_info", "-e", tmp_path, "build", "-b", tmp_path / "build", "--build-lib", built]
    run(sys.executable, "setup.py", *steps, cwd=ROOT, env={"CC": "false"})
    assert not list(built.rglob("_native*"))
    libraries = [compile_case(tmp_path, "constructor.c", name=f"lib{n}.so") for n in "ab"]
    result = isaforge("audit", *libraries, "--no-cache", env={"PYTHONPATH": built}, status=1)
    assert "AVX2" in result.stdout
    assert result.stderr.count("slower") == 1
