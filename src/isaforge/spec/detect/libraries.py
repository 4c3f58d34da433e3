"""The system libraries that a project's build files insist on, as conda packages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from isaforge.spec.detect.project import text_of

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

_LISTED = r"""\blibraries(?:["']?]?\s*(?:\+?=|:)\s*\[|\.append\(|\.extend\(\[)([^][()]*)[])]"""
_WANTED = {
    "CMakeLists.txt": r"find_package\(\s*(\w+)[^)]*\bREQUIRED",
    "meson.build": r"\b(?:dependency|find_library)\(\s*'([\w.+-]+)'(?![^)]*required\s*:)",
    "configure.ac": r"(?:AC_CHECK_LIB\(|PKG_CHECK_MODULES\([^,]+,)\s*\[?([\w.+-]+)",
    **dict.fromkeys(MAKEFILES, r"[\s=]-l([\w+]+)"),
    **dict.fromkeys(["setup.py", "pyproject.toml"], _LISTED),
    "setup.cfg": r"(?m)^libraries *= *(.*)",
}
_PACKAGES = {
    "blosc": "blosc",
    "brotli": "brotlidec brotlienc",
    "bzip2": "bz2 bzip2",
    "c-ares": "cares c-ares",
    "cairo": "cairo",
    "eigen": "eigen3",
    "expat": "expat",
    "fftw": "fftw fftw3 fftw3f",
    "fmt": "fmt",
    "freetype": "freetype freetype2",
    "geos": "geos geos_c",
    "glpk": "glpk",
    "gmp": "gmp gmpxx",
    "graphviz": "cgraph gvc cdt",
    "gsl": "gsl gslcblas",
    "hdf5": "hdf5 hdf5_hl",
    "icu": "icu icuuc icui18n icu-uc icu-i18n",
    "krb5": "krb5 gssapi_krb5",
    "leveldb": "leveldb",
    "libarchive": "archive",
    "libblas": "blas",
    "libboost-devel": "boost",
    "libcblas": "cblas",
    "libcurl": "curl",
    "libdeflate": "deflate",
    "libevent": "event",
    "libffi": "ffi",
    "libgdal-core": "gdal",
    "libgit2": "git2",
    "libjpeg-turbo": "jpeg",
    "liblapack": "lapack",
    "liblzma-devel": "lzma",
    "libnetcdf": "nc netcdf",
    "libpng": "png",
    "libpq": "pg pq postgresql",
    "librdkafka": "rdkafka",
    "libsndfile": "sndfile",
    "libsodium": "sodium",
    "libsqlite": "sqlite3",
    "libssh2": "ssh2",
    "libtiff": "tiff tiff-4",
    "libuuid": "uuid",
    "libuv": "uv",
    "libwebp-base": "webp",
    "libxml2-devel": "xml2 xml-2.0",
    "libxslt": "xslt exslt",
    "lmdb": "lmdb",
    "lz4-c": "lz4",
    "lzo": "lzo lzo2",
    "mpc": "mpc",
    "mpfr": "mpfr",
    "ncurses": "curses ncurses ncursesw",
    "openblas": "openblas",
    "openssl": "crypto ssl openssl",
    "pcre2": "pcre2 pcre2-8",
    "portaudio": "portaudio",
    "proj": "proj",
    "re2": "re2",
    "readline": "readline",
    "snappy": "snappy",
    "tbb-devel": "tbb",
    "unixodbc": "odbc",
    "xxhash": "xxhash",
    "yaml": "yaml yaml-0.1",
    "yaml-cpp": "yaml-cpp",
    "zeromq": "zmq zeromq",
    "zlib": "z zlib",
    "zstd": "zstd",
}
"""Each conda package, and what build files call it, without a leading `lib`."""
_BY_ALIAS = {alias: package for package, aliases in _PACKAGES.items() for alias in aliases.split()}
_WITH_THE_TOOLS = re.compile(
    r"[cm]|dl|rt|util|p?threads?|openmp|gomp|atomic|stdc\+\+|gfortran|pkgconfig|git"
    r"|python.*|pybind11|nanobind|numpy|cython"
    r"|\w+32|ws2_32|bcrypt|ntdll|shlwapi|iphlpapi|psapi|npymath|npyrandom|socket|nsl"
)


def libraries_of(tree: Path, file: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The packages for the libraries that `file` names, and a warning for each other library."""
    packages, warnings = [], []
    text = re.sub(r"(?m)(^|\s)(#|dnl ).*", r"\1", text_of(tree, file))
    for line, written in _mentions(_WANTED.get(file, _LISTED), text):
        name = written.lower().removeprefix("lib")
        if name in _BY_ALIAS:
            packages.append(_BY_ALIAS[name])
        elif not _WITH_THE_TOOLS.fullmatch(name):
            warnings.append(
                f"{file}:{line}: if the build needs {written} from outside the project,"
                " add its conda package to requirements.host"
            )
    return tuple(dict.fromkeys(packages)), tuple(warnings)


def configured_libraries(script: str) -> list[str]:
    """The packages whose own programs, such as `xml2-config`, a script asks for flags."""
    names = re.findall(r"""["'](\w+)[-_]config["']""", script)
    return list(dict.fromkeys(_BY_ALIAS[name] for name in names if name in _BY_ALIAS))


def _mentions(pattern: str, text: str) -> Iterator[tuple[int, str]]:
    for match in re.finditer(pattern, text):
        line = text.count("\n", 0, match.start(1)) + 1
        # In Python and TOML, a word without quotes is a variable.
        word = r"""["']([\w.+-]+)["']""" if pattern == _LISTED else r"[\w.+-]+"
        yield from ((line, name) for name in re.findall(word, match[1]))
