"""What Python files and launchers say about binaries: which they load, and whether they choose.

An environment holds 100 MB of Python, so each pattern begins with a literal, or waits for one.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from posixpath import basename

from isaforge.audit.results import NO_SCRIPTS, Scripts
from isaforge.audit.usage.names import is_test_file, library_stem, named_for_cpu

LARGEST_SCRIPT = 2 << 20

_SUFFIXES = (".py", ".pyx", ".sh", ".bat", ".R", ".jl")
_LIBRARY_END = re.compile(rb"\.(?:so|dll|dylib)[\"'.\s]")
_NAME_BEFORE = re.compile(rb"[\w+.-]+\Z")
_LOADS = (b"ctypes", b"cffi")
_QUOTED_NAME = re.compile(rb"[\"']([\w+-]{3,60})[\"'.]")
_LOADING_CALL = re.compile(rb"CDLL|(?:find|load)_?library|LoadLibrary|dlopen")
_HINTS = (b"avx", b"sse4", b"x86_64_v", b"x86-64-v")
_CHOICE = re.compile(
    rb"^[ \t]*(?:if|elif|case)\b.*(?:avx|sse_?4|x86.64.v|cpu|simd|supports)"
    rb"|cpuinfo|cpuid|cpu_?features|archspec|lscpu|sysctl|processorfeature",
    re.MULTILINE,
)


def is_script(name: str, head: bytes) -> bool:
    is_named = name.endswith(_SUFFIXES) or head.startswith(b"#!")
    return is_named and b"\0" not in head and not is_test_file(name)


def read_script(name: str, source: bytes) -> Scripts | None:
    """None for the many that say nothing of binaries."""
    found = Scripts(frozenset(filter(None, map(library_stem, _libraries(source)))))
    lower = source.lower()
    # A file that is named for a CPU is a part of one build, and not what chooses among them.
    if any(hint in lower for hint in _HINTS) and not named_for_cpu(name):
        imported = _always_imported(source) if basename(name) == "__init__.py" else ()
        choose = _CHOICE.search(re.sub(rb"(?m)^[ \t]*#.*", b"", lower)) is not None
        found |= Scripts(imported=frozenset(filter(named_for_cpu, imported)), choose=choose)
    return None if found == NO_SCRIPTS else found


def _libraries(source: bytes) -> Iterator[str]:
    for end in _LIBRARY_END.finditer(source):
        if name := _NAME_BEFORE.search(source[max(end.start() - 80, 0) : end.start()]):
            yield name[0].decode()
    # A loader often puts the file's name together from a bare word and a suffix.
    if any(word in source for word in _LOADS) and _LOADING_CALL.search(source):
        yield from (word.decode() for word in _QUOTED_NAME.findall(source))


def _always_imported(source: bytes) -> Iterator[str]:
    try:
        yield from _imports(ast.parse(source).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return


def _imports(statements: list[ast.stmt]) -> Iterator[str]:
    """`except ImportError` does not catch a crash, so an import that opens a `try` counts too."""
    for statement in statements:
        if isinstance(statement, ast.Try):
            yield from _imports(statement.body[:1])
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            origin = getattr(statement, "module", None) or ""
            for dotted in (origin, *(alias.name for alias in statement.names)):
                yield dotted.rpartition(".")[2]
