"""Finding, in a project's build files, the flags that would defeat a level.

A project's own flag comes after ours on the compiler's command line, so its `-march` wins, and no
`-march` cancels its `-mavx2`. Whether a flag is reached, or applies only to code behind a CPU
check, text cannot tell: these are warnings, and the audit of the build has the last word.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.text import decode
from isaforge.isa.features import display, feature_named, level_of

_BUILD_FILE = re.compile(
    r"""(setup|build|.*_build|build_.*|conanfile)\.py | setup\.cfg | pyproject\.toml
    | CMakeLists\.txt | CMake\w*Presets\.json | meson\.build | meson[._]options(\.txt)?
    | (GNU)?[Mm]akefile.* | Makevars.* | configure(\.ac|\.in)? | SConstruct | SConscript
    | Cargo\.toml | config(\.toml)? | build\.rs | BUILD(\.bazel)? | .*\.bazelrc | \.goreleaser\..*
    | .*\.(cmake|mk|mak|am|m4|bzl|sh|bash|bat|cmd|ps1|gyp|gypi|pro)""",
    re.VERBOSE,
)
# Sources can carry flags too, but only in directives.
_DIRECTIVE = {".go": "#cgo", ".pyx": "distutils:"}
_SKIPPED_FOLDERS = {".git", ".hg", ".tox", ".nox", "node_modules", "__pycache__"}
_OUTPUT_MARKERS = {
    *("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG", "meson-private"),
    *(".isaforge", ".isaforge-generated.json"),
}

_COMMENT = re.compile(r"(^|\s)#.*|^\s*(//|::|dnl\s|@?rem\s).*", re.IGNORECASE)
_FLAG = re.compile(
    r"""(?<![\w-])(?:
        -march=(?P<cpu>\w[\w.+-]*)
      | (?:-C\ ?)?target[-_]cpu=(?P<rust_cpu>\w[\w-]*)
      | (?:-C\ ?)?target[-_]feature=(?P<rust_features>[+-][\w.,+-]+)
      | GOAMD64\s*[:?]?=\s*["']?(?P<go_level>v[1-4])
      | [/-]arch:(?P<msvc>(?i:AVX[\w.]*|SSE4\.2))
      | (?:-x|/Qx)(?P<intel>Host|HOST|(?:CORE-|COMMON-)?AVX\w*|SSE4\.[12])
      | -m(?P<feature>[a-z][\w.]*)
    )(?![\w$%{-])""",
    re.VERBOSE,
)
_OTHER_ARCHITECTURE = re.compile(
    r"arm|aarch|cortex|neoverse|apple|rv\d|mips|power|pwr|ppc|z\d|zEC|arch\d|loong|la\d|i[3-6]86"
)
_NATIVE = "builds for the CPU of the build machine, whatever the level"


@dataclass(frozen=True)
class DefeatingFlag:
    """One flag at one place. `effect` completes a sentence whose subject is the flag."""

    file: str
    line: int
    flag: str
    effect: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.flag} {self.effect}"


def scan_text(text: str, file: str) -> list[DefeatingFlag]:
    """The flags in the text of a build script or recipe, its comments aside."""
    return [
        found
        for number, line in enumerate(text.split("\n"), start=1)
        for found in _scan_line(_COMMENT.sub("", line), file, number)
    ]


def scan_tree(root: Path) -> list[DefeatingFlag]:
    """The flags in the build files under `root`, which are named relative to it."""
    found = []
    for path in _candidates(root):
        text, file = decode(path.read_bytes()), path.relative_to(root).as_posix()
        if directive := _DIRECTIVE.get(path.suffix):
            lines = (line.partition(directive)[2] for line in text.split("\n"))
            text = "\n".join(lines)
        found += scan_text(text, file)
    return found


def is_output_folder(names: Collection[str]) -> bool:
    """Whether a folder that holds these is a tool's output. CMake may build among the sources."""
    return "CMakeLists.txt" not in names and not _OUTPUT_MARKERS.isdisjoint(names)


def _candidates(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        if Path(folder) != root and is_output_folder(names + subfolders):
            subfolders.clear()
            continue
        subfolders[:] = sorted(set(subfolders) - _SKIPPED_FOLDERS)
        for path in (Path(folder, name) for name in sorted(names)):
            if (_BUILD_FILE.fullmatch(path.name) or path.suffix in _DIRECTIVE) and path.is_file():
                yield path


def _scan_line(line: str, file: str, number: int) -> list[DefeatingFlag]:
    effects = {match[0]: _effect(match) for match in _FLAG.finditer(line)}
    return [DefeatingFlag(file, number, flag, effect) for flag, effect in effects.items() if effect]


def _effect(match: re.Match[str]) -> str | None:
    if word := match["feature"]:
        return _forcing(["sse4.2" if word == "sse4" else word])
    if words := match["rust_features"]:
        return _forcing([word[1:] for word in words.split(",") if word.startswith("+")])
    target = match[str(match.lastgroup)]
    if target.lower() in ("native", "host"):
        return _NATIVE
    if _OTHER_ARCHITECTURE.match(target):
        return None
    return f"builds for {target}, whatever the level"


def _forcing(words: list[str]) -> str | None:
    features = {feature for word in words if (feature := feature_named(word))}
    if not features:
        return None
    if all(level_of(feature) for feature in features):
        return f"puts {display(features)} into the levels that lack it"
    return f"puts {display(features)} into every level, though no level promises it"
