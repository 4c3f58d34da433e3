"""Projects that are not Python's: each build system's way of stating a name and a version."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from isaforge.spec.detect.libraries import MAKEFILES, libraries_of
from isaforge.spec.detect.project import Project, first_match, languages_in, text_of, toml_of
from isaforge.spec.model import About, BuildSettings, Requirements
from isaforge.spec.source import source_files


def cargo_project(tree: Path, manifest: str = "Cargo.toml") -> Project:
    document = toml_of(tree, manifest)
    # A value that is a table stands for the workspace's.
    tables = [document.get("workspace", {}).get("package", {}), document.get("package", {})]
    said = {key: text for table in tables for key, text in table.items() if isinstance(text, str)}
    languages = tuple(each for each in languages_in(tree, "rust") if each != "go")
    homepage = said.get("homepage") or said.get("repository")
    return Project(
        BuildSettings("cargo", languages),
        said.get("name", ""),
        said.get("version", ""),
        About(said.get("description"), homepage, said.get("license")),
    )


def go_project(tree: Path) -> Project:
    module = first_match(r'^module\s+"?([^\s"]+)', text_of(tree, "go.mod"))
    sources = (text_of(tree, str(path)) for path in source_files(tree) if path.suffix == ".go")
    uses_c = any(re.search(r'^import "C"', text, re.MULTILINE) for text in sources)
    languages = tuple(each for each in languages_in(tree) if each != "rust") if uses_c else ("go",)
    homepage = f"https://{module}" if re.match(r"[\w-]+\.[\w.-]+/", module) else None
    name = re.sub(r"/v\d+$", "", module).rpartition("/")[2]
    return Project(BuildSettings("go", languages), name, about=About(homepage=homepage))


def meson_project(tree: Path) -> Project:
    call = first_match(r"^\s*project\s*\((.*?)\)\s*(#[^\n]*)?$", text_of(tree, "meson.build"))
    project = Project(
        BuildSettings("meson", _c_family(tree, *["cxx"] * ("'cpp'" in call))),
        first_match(r"'([^']+)'", call),
        first_match(r"\bversion\s*:\s*'([^']+)'", call),
        About(license=first_match(r"\blicense\s*:\s*\[?\s*'([^']+)'", call)),
    )
    return _with_libraries(project, tree, "meson.build")


def cmake_project(tree: Path) -> Project:
    call = _cmake_call(text_of(tree, "CMakeLists.txt"))
    project = Project(
        BuildSettings("cmake", _c_family(tree, *["cxx"] * cmake_wants_cxx(tree))),
        first_match(r'\A\s*"?([\w.+-]+)', call),
        first_match(r'\sVERSION\s+"?(\d[\d.]*)', call),
        About(
            first_match(r'\sDESCRIPTION\s+"([^"]*)"', call),
            first_match(r'\sHOMEPAGE_URL\s+"?([^\s"]+)', call),
        ),
    )
    return _with_libraries(project, tree, "CMakeLists.txt")


def cmake_wants_cxx(tree: Path) -> bool:
    """CMake looks for a C++ compiler unless project() lists its languages."""
    text = text_of(tree, "CMakeLists.txt")
    return not re.search(r"\sC\b", _cmake_call(text)) or "CXX" in text


def _cmake_call(text: str) -> str:
    values = dict(re.findall(r'(?im)^\s*set\s*\(\s*(\w+)\s+"?([\w.+-]+)"?\s*\)', text))
    call = first_match(r'^\s*project\s*\(((?:"[^"]*"|[^)"])*)\)', text)
    return re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], match[0]), call)


def autotools_project(tree: Path) -> Project:
    text, script = text_of(tree, "configure.ac", "configure.in"), text_of(tree, "configure")
    call = first_match(r"^AC_INIT\(([^()]*)\)", text)
    name, version, *_ = [*(word.strip("[] \t\n") for word in call.split(",")), ""]
    project = Project(
        BuildSettings("autotools", _c_family(tree, *["cxx"] * ("AC_PROG_CXX" in text))),
        first_match(r"^PACKAGE_TARNAME='([^']+)'", script) or (name if version else ""),
        first_match(r"^PACKAGE_VERSION='([^']+)'", script) or version,
    )
    return _with_libraries(project, tree, "configure.ac")


def make_project(tree: Path) -> Project:
    file = next(name for name in MAKEFILES if (tree / name).is_file())
    text = text_of(tree, file)
    project = Project(
        BuildSettings("make", languages_in(tree, *["cxx"] * ("g++" in text))),
        first_match(r"^(?:PACKAGE|PROJECT|NAME)\s*[:?]?=[ \t]*([\w.-]+)[ \t]*$", text),
        first_match(r"^VERSION\s*[:?]?=[ \t]*(\d[\w.-]*)[ \t]*$", text),
    )
    return _with_libraries(project, tree, file)


def bazel_project(tree: Path) -> Project:
    call = first_match(r"^module\((.*?)\)", text_of(tree, "MODULE.bazel"))
    name, version = (first_match(rf'\b{key}\s*=\s*"([^"]*)"', call) for key in ("name", "version"))
    # Bazel's major versions do not build one another's projects.
    major = first_match(r"\A\s*(\d+)\.", text_of(tree, ".bazelversion"))
    tools = Requirements(build=(f"bazel {major}.*",) if major else ())
    return Project(
        BuildSettings("bazel", _c_family(tree, "cxx")), name, version, requirements=tools
    )


def script_project(tree: Path) -> Project:
    return Project(
        BuildSettings("script", languages_in(tree), script="bash ./build.sh"),
        warnings=("build.sh must install into $PREFIX; if it does not, extend build.script",),
    )


NATIVE_SYSTEMS: dict[str, tuple[tuple[str, ...], Callable[[Path], Project]]] = {
    "cargo": (("Cargo.toml",), cargo_project),
    "go": (("go.mod",), go_project),
    "cmake": (("CMakeLists.txt",), cmake_project),
    "meson": (("meson.build",), meson_project),
    "autotools": (("configure.ac", "configure.in", "configure"), autotools_project),
    "make": (("Makefile", "GNUmakefile", "makefile"), make_project),
    "bazel": (("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"), bazel_project),
    "script": (("build.sh",), script_project),
}
"""Each system's files and reader. A Makefile beside another system's is mostly a shortcut."""


def _c_family(tree: Path, *always: str) -> tuple[str, ...]:
    return tuple(each for each in languages_in(tree, *always) if each not in ("rust", "go"))


def _with_libraries(project: Project, tree: Path, file: str) -> Project:
    packages, warnings = libraries_of(tree, file)
    return replace(project, requirements=Requirements(host=packages), warnings=warnings)
