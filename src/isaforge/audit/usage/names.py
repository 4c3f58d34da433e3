"""What a file's name and folder say of its purpose."""

from __future__ import annotations

import re
from posixpath import basename

from isaforge.audit.analysis.names import CPU_WORD

# `mc3` is Intel's code for Nehalem.
CPU_NAME = re.compile(rf"{CPU_WORD}|(?<=_)mc3(?![a-z0-9])", re.IGNORECASE)
# These say less than a CPU's name does, so the rest of two names must agree.
_BUILD_WORD = re.compile(
    r"(?<![a-z])(?:v[1-4]|level_?[1-4]|fast|native|opt|optimi[sz]ed|simd|sse2?|generic|base|baseline"
    r"|basic|default|fallback|portable|compat|legacy|scalar|no_?avx2?|x86[-_]64|cuda\d*|128|256|512)"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
_WITHOUT = re.compile(r"(?<![a-z])no[-_]?(?=avx|sse)", re.IGNORECASE)
_REPAIR_HASH = re.compile(r"-[0-9a-f]{8}(?=[-.]|$)")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testdata|test[-_](?:data|files))/")
_SYSROOT = re.compile(r"(?:^|/)sysroot/")
_LINKED_FROM = re.compile(r"(?:lib|lib64|Library/bin|.*\.libs|.*\.dylibs)/[^/]+")


def named_for_cpu(path: str) -> bool:
    return CPU_NAME.search(path) is not None


def names_a_build(word: str) -> bool:
    return bool(CPU_NAME.search(word) or _BUILD_WORD.search(word))


def plain_name(path: str) -> str:
    """The same for all builds of one file: `p/_core_avx2.so` and `p/_core_generic.so`."""
    path = _REPAIR_HASH.sub("", path.replace("glibc-hwcaps/", ""))
    return re.sub(
        r"[^A-Za-z0-9]", "", _BUILD_WORD.sub("", CPU_NAME.sub("", _WITHOUT.sub("", path)))
    )


def library_stem(path: str) -> str:
    """`gemm`, for `libgemm.so.3`, `lib_gemm.dylib`, `gemm.dll` and the package `libgemm`."""
    name = _REPAIR_HASH.sub("", basename(path)).lower().partition(".")[0]
    return re.sub(r"^_*(?:lib)?|[-_]", "", name)


def module_name(path: str) -> str:
    return basename(path).partition(".")[0]


def is_for_linking(path: str) -> bool:
    """Whether it lies where other binaries find what they link."""
    return _LINKED_FROM.fullmatch(path) is not None


def is_test_file(path: str) -> bool:
    return _TEST_FOLDER.search(path) is not None


def is_in_sysroot(path: str) -> bool:
    return _SYSROOT.search(path) is not None
