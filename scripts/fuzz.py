"""Fuzz the C extension and the readers of binaries under AddressSanitizer.

    python scripts/fuzz.py [SECONDS] [SEED]

It builds a sanitized copy of the extension and restarts itself under the sanitizer's runtime.
An input that does anything but give a verdict or an IsaforgeError is left in out/fuzz.bin.
"""

import contextlib
import faulthandler
import importlib.util
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from array import array
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAST_INPUT = ROOT / "out" / "fuzz.bin"
SECONDS_AN_INPUT = 120
EDGES = [bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f" * 2, b"\0\0\0\x80" * 2, b"\1" + bytes(7)]

sys.path.insert(0, str(ROOT / "tests"))


def run_sanitized():
    with tempfile.TemporaryDirectory() as folder:
        extension = Path(folder, "_native.so")
        sanitize = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g"]
        sources = (ROOT / "src/isaforge/binary/csrc").glob("*.c")
        include = f"-I{sysconfig.get_path('include')}"
        compile_ = ["gcc", "-shared", "-fPIC", *sanitize, include, *sources, "-o", extension]
        subprocess.run(compile_, check=True)
        runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
        environment = {
            "LD_PRELOAD": runtime.strip(),
            "ASAN_OPTIONS": "detect_leaks=0",
            "PYTHONMALLOC": "malloc",  # so that the sanitizer sees where each buffer ends
            "SANITIZED_EXTENSION": str(extension),
        }
        return subprocess.call([sys.executable, *sys.argv], env=os.environ | environment)


def load_extension(path):
    spec = importlib.util.spec_from_file_location("isaforge.binary._native", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sample_binaries(folder):
    from support.compile import compile_c, compile_case
    from support.foreign import MINGW, MODULE, macho

    check = "-DWITH_UNRELATED_CHECK"
    main = "int main(void) { return 0; }"
    files = [
        compile_c(folder, MODULE, "-mavx2", "-Wl,-z,pack-relative-relocs"),
        compile_case(folder, "pointer_table.c", check, name="libtable.so"),
        compile_case(folder, "ifunc.c", name="case.o"),
        compile_c(folder, main, "-no-pie", name="program"),
        compile_c(folder, MODULE, "-mavx2", "-s", name="case.dll", compiler=MINGW),
    ]
    return [file.read_bytes() for file in files] + [macho(folder, MODULE, "-mavx2")]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 8)):
        # Headers are small and decide the most, and zero padding decides nothing.
        places = (chance.randrange(chance.choice([1024, len(data)])) for _ in range(20))
        at = next((at for at in places if any(data[at : at + 8])), 0)
        new = chance.choice([chance.choice(EDGES), chance.randbytes(8)])[: chance.randint(1, 8)]
        data[at : at + len(new)] = new
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.05 else data)


def call_with_nonsense(native, chance):
    """Arguments that no reader would give: the C code must check its own bounds."""
    from isaforge.binary.decoding.forms import classify

    def table(kind, length=None):
        top = chance.choice([40, 5000, 256 ** array(kind).itemsize])
        length = chance.randrange(20) if length is None else length
        return array(kind, [chance.randrange(top) for _ in range(length)])

    prefixes = bytes(chance.choices(b"\x66\xf2\x48\x0f\x62\xc4\x8f", k=chance.randrange(20)))
    code = chance.randbytes(chance.randrange(100)) + prefixes
    count = chance.randrange(10)
    native.sweep(code, chance.randrange(64), table("Q"), classify)
    native.link(*(table("Q", count) for _ in range(3)), table("Q"), table("Q"), table("Q"))
    native.walk(table("I", count + 1), table("I"), table("I"), chance.randrange(256), bytes(count))


def fuzz(seconds=60, seed=0):
    native = load_extension(os.environ["SANITIZED_EXTENSION"])
    del os.environ["LD_PRELOAD"]  # not for the compilers
    from isaforge.audit.analysis.binary import audit_binary
    from isaforge.base.errors import IsaforgeError

    with tempfile.TemporaryDirectory() as folder:
        samples = sample_binaries(Path(folder))
    LAST_INPUT.parent.mkdir(exist_ok=True)
    chance, count, end = random.Random(seed), 0, time.process_time() + seconds
    while time.process_time() < end:
        data = mutated(chance.choice(samples), chance)
        LAST_INPUT.write_bytes(data)
        faulthandler.dump_traceback_later(SECONDS_AN_INPUT, exit=True)
        with contextlib.suppress(IsaforgeError):
            audit_binary(data)
        for _ in range(5):
            call_with_nonsense(native, chance)
        count += 1
    LAST_INPUT.unlink()
    print(f"{count:,} damaged binaries and {15 * count:,} direct calls: no fault")


if __name__ == "__main__":
    if "SANITIZED_EXTENSION" in os.environ:
        fuzz(*map(int, sys.argv[1:]))
    else:
        sys.exit(run_sanitized())
