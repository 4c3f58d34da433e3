"""Real extension modules, built for a level, and environments to install their wheels in."""

import sys
import sysconfig
import zipfile
from pathlib import Path

from support.packages import compiled, pack_wheel
from support.programs import need, run

SUFFIX = ".abi3.so"
TAG = "cp39-abi3-manylinux_2_17_x86_64"

# `work` runs instructions of its level, so a build on the wrong CPU crashes as a real one would.
_WORK = """
#if defined(__AVX512F__)
#define LEVEL 4
#elif defined(__AVX2__)
#define LEVEL 3
#elif defined(__SSE4_2__)
#define LEVEL 2
#else
#define LEVEL 1
#endif

static volatile unsigned long bits = 0xF0F0;
static volatile float x = 1, y = 2;

static int work(void) {
#if LEVEL > 1
    bits = __builtin_popcountl(bits);
#endif
#if LEVEL > 3
    __asm__ volatile("vpxord %%zmm1, %%zmm1, %%zmm1" ::: "xmm1");
#endif
#ifdef __PCLMUL__
    __asm__ volatile("pclmulqdq $0, %%xmm1, %%xmm1" ::: "xmm1");
#endif
    x = x * y + 1;
    return LEVEL;
}
"""
_LIBRARY = _WORK + "int library_level(void) { return work(); }"
_MODULE = (
    """
#define Py_LIMITED_API 0x03090000
#include <Python.h>
"""
    + _WORK
    + """
int library_level(void);
static PyObject *level(PyObject *self, PyObject *unused) { return PyLong_FromLong(ANSWER); }
static PyMethodDef methods[] = {{"level", level, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", "A test.", -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return work() ? PyModule_Create(&module) : NULL; }
"""
)


def module_source(name, answer="work()"):
    return _MODULE.replace("NAME", name).replace("ANSWER", answer)


def extension(name, level, *flags, answer="work()"):
    """A module whose `level()` gives the level that it was built for, or else `answer`."""
    source = module_source(name, answer)
    return compiled(source, _march(level), f"-I{sysconfig.get_path('include')}", *flags)


def level_library(soname, level, *flags):
    """A library whose `library_level()` gives the level that it was built for."""
    return compiled(_LIBRARY, _march(level), f"-Wl,-soname,{soname}", *flags)


def linked_extension(folder, name, soname, run_path):
    """A v1 module whose `level()` gives that of the `level_library` which it finds."""
    stand_in = Path(folder, soname)
    stand_in.parent.mkdir(parents=True, exist_ok=True)
    stand_in.write_bytes(level_library(soname, 1))
    flags = f"-L{folder}", f"-l:{soname}", f"-Wl,-rpath,{run_path},--no-as-needed"
    return extension(name, 1, *flags, answer="library_level()")


def level_wheel(folder, level, files=None, *, name="demo", labelled=True, **options):
    """A wheel of the package `name`, whose module `_core` is built for `level`."""
    contents = {
        f"{name}/__init__.py": "from ._core import level\n",
        f"{name}/_core{SUFFIX}": extension("_core", level),
    }
    description = "Description-Content-Type: text/plain\n\nA package for tests.\n"
    label = f"x86_64_v{level}" if labelled and level > 1 else None
    options = {"tag": TAG, "label": label, "metadata": description} | options
    return pack_wheel(folder, contents | (files or {}), name=name, **options)


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Environment:
    """An empty virtual environment."""

    def __init__(self, folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.folder = Path(folder)
        self.python = self.folder / "bin" / "python"
        self.site = next(self.folder.glob("lib/*/site-packages"))

    def pip(self, *arguments):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments)

    def uv(self, verb, *arguments):
        return run(sys.executable, "-m", "uv", "pip", verb, "--python", self.python, *arguments)

    def output(self, code, *, model=None, **options):
        """What Python code prints here, natively or on one of QEMU's CPU models."""
        emulator = [need("qemu-x86_64"), "-cpu", model] if model else []
        options = {"cwd": self.folder, **options}
        return run(*emulator, self.python, "-c", code, **options).stdout.strip()


def _march(level):
    return "-march=x86-64" if level == 1 else f"-march=x86-64-v{level}"
