"""The system libraries that a project's build files insist on, as conda packages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from isaforge.spec.detect.project import text_of

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

_WANTED = {
    "CMakeLists.txt": r"find_package\(\s*(\w+)[^)]*\bREQUIRED",
    "meson.build": r"\b(?:dependency|find_library)\(\s*'([\w.+-]+)'(?![^)]*required\s*:)",
    "configure.ac": r"(?:AC_CHECK_LIB\(|PKG_CHECK_MODULES\([^,]+,)\s*\[?([\w.+-]+)",
    **dict.fromkeys(MAKEFILES, r"[\s=]-l([\w+]+)"),
    **dict.fromkeys(["setup.py", "pyproject.toml"], r"\blibraries\s*=\s*\[([^][()]*)\]"),
}
_PACKAGES = {
    "bzip2": "bz2 bzip2",
    "eigen": "eigen3",
    "expat": "expat",
    "fftw": "fftw fftw3 fftw3f",
    "fmt": "fmt",
    "gmp": "gmp",
    "gsl": "gsl gslcblas",
    "hdf5": "hdf5",
    "libblas": "blas",
    "libboost-devel": "boost",
    "libcurl": "curl libcurl",
    "libjpeg-turbo": "jpeg libjpeg",
    "liblapack": "lapack",
    "liblzma-devel": "lzma liblzma",
    "libpng": "png libpng",
    "libsqlite": "sqlite3",
    "lz4-c": "lz4 liblz4",
    "ncurses": "curses ncurses ncursesw",
    "openblas": "openblas",
    "openssl": "crypto ssl openssl libcrypto",
    "readline": "readline",
    "zlib": "z zlib",
    "zstd": "zstd libzstd",
}
_BY_ALIAS = {alias: package for package, aliases in _PACKAGES.items() for alias in aliases.split()}
_WITH_THE_TOOLS = re.compile(
    r"[cm]|dl|rt|util|p?threads?|openmp|gomp|atomic|stdc\+\+|gfortran|pkgconfig|git"
    r"|python.*|pybind11|nanobind|numpy|cython"
)


def libraries_of(tree: Path, file: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The packages for the libraries that `file` names, and a warning for each other library."""
    packages, warnings = [], []
    text = re.sub(r"(?m)(^|\s)(#|dnl ).*", r"\1", text_of(tree, file))
    for line, written in _mentions(_WANTED[file], text):
        name = written.lower()
        if name in _BY_ALIAS:
            packages.append(_BY_ALIAS[name])
        elif not _WITH_THE_TOOLS.fullmatch(name):
            warnings.append(
                f"{file}:{line}: if the build needs {written} from outside the project,"
                " add its conda package to requirements.host"
            )
    return tuple(dict.fromkeys(packages)), tuple(warnings)


def _mentions(pattern: str, text: str) -> Iterator[tuple[int, str]]:
    for match in re.finditer(pattern, text):
        line = text.count("\n", 0, match.start(1)) + 1
        yield from ((line, name) for name in re.findall(r"[\w.+-]+", match[1]))
