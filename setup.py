"""The parts of the build that pyproject.toml cannot express."""

import platform
from pathlib import Path

from setuptools import Extension, find_packages, setup

C_SOURCES = Path("src/isaforge/binary/csrc")

# These come after CFLAGS and Python's own flags, and so undo a -march or -mavx there: isaforge must
# run on the oldest CPU. Turning SSE3 off turns off every vector extension that builds on it.
FOR_V1 = ["-march=x86-64", "-mno-sse3", "-mno-popcnt", "-mno-bmi", "-mno-bmi2", "-mno-lzcnt"]

native = Extension(
    "isaforge.binary._native",
    sources=sorted(path.as_posix() for path in C_SOURCES.glob("*.c")),
    depends=sorted(path.as_posix() for path in C_SOURCES.glob("*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    extra_compile_args=["-O2", "-fvisibility=hidden"]
    + (FOR_V1 if platform.machine() == "x86_64" else []),
    py_limited_api=True,
    optional=True,  # without a compiler, binary/decoding/portable.py does the audit's work
)

setup(
    packages=[*find_packages("src"), "isaforge.templates"],
    package_dir={"": "src", "isaforge.templates": "templates"},
    package_data={"": ["py.typed", "**/*.json", "**/*.yaml", "**/*.toml", "**/*.j2", "**/*.pyi"]},
    include_package_data=False,
    ext_modules=[native],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
