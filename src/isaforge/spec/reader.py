"""Reading a spec, and reporting everything that is wrong with it at once."""

from __future__ import annotations

import os
from pathlib import Path

from isaforge.audit.checks.level import Accepted
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.yaml import read_yaml
from isaforge.isa.features import DEFAULT_LEVELS, LEVELS, parse_level
from isaforge.levels.names import CONDA_FORGE_GATE, LEVEL_GATE
from isaforge.spec import values
from isaforge.spec.model import (
    DEFAULT_CHANNELS,
    LANGUAGES,
    RUNNING_PYTHON,
    SCHEMA,
    SYSTEMS,
    About,
    BuildSettings,
    Cuda,
    Needs,
    RemoteSource,
    Requirements,
    SelectorSpec,
    Spec,
    SpecTests,
)
from isaforge.spec.sections import Section
from isaforge.spec.source import ARCHIVE_SUFFIXES

KEYS = {
    "": "schema name version summary homepage license license_files maintainers source levels "
    "python cuda gate glibc channels build requirements test accept selector",
    "source": "path url sha256",
    "cuda": "version capabilities",
    "build": "system languages number directory args environment script script_windows",
    "requirements": "build host run",
    "test": "imports commands files conda pypi v1 v2 v3 v4",
    "accept": "file symbol reason",
    "selector": "version cuda",
}
"""The keys of each section."""

_SELECTOR_KEYS = ("schema", "name", "levels", "python", "channels", "selector")
_DOTTED = [f"{section}.{key}".lstrip(".") for section, keys in KEYS.items() for key in keys.split()]
_GATES = {"isaforge": LEVEL_GATE, "conda-forge": CONDA_FORGE_GATE}
_USUAL_LANGUAGES = {"cargo": ("c", "rust"), "go": ("go",)}


def read_spec(file: Path) -> Spec | SelectorSpec:
    if file.is_dir():
        raise IsaforgeError(f"{file} is a folder, not a spec", f"isaforge init {file} -o spec.yaml")
    top = Section(str(file), read_yaml(file))
    if (top.value("schema", values.number) or SCHEMA) > SCHEMA:
        message = f"this spec is of a newer format than {SCHEMA}, the one that this isaforge reads"
        top.report("schema", message, "upgrade isaforge")
    if top.problems:
        raise InvalidInputError(top.problems)
    spec = _selector(top, file) if "selector" in list(top) else _package(top, file)
    if top.problems:
        raise InvalidInputError(sorted(top.problems, key=lambda problem: problem.line or 0))
    return spec


def accepted_in(file: Path) -> tuple[Accepted, ...]:
    """The exceptions to the level check that a spec accepts."""
    spec = read_spec(file)
    return spec.accept if isinstance(spec, Spec) else ()


def _selector(top: Section, file: Path) -> SelectorSpec:
    top.allow(_SELECTOR_KEYS, _DOTTED[-2:]).require("name", "tensorflow")
    selector = _section(top, "selector")
    return SelectorSpec(
        file,
        name=top.value("name", values.package_name) or "",
        version=selector.value("version", values.one_line),
        cuda=selector.value("cuda", values.cuda_version),
        levels=_levels(top),
        pythons=_pythons(top),
        channels=_channels(top, file),
    )


def _package(top: Section, file: Path) -> Spec:
    top.allow(KEYS[""].split(), _DOTTED)
    top.require("name", "my-package")
    top.require("version", "1.0")
    source = _source(top, file)
    tree = source if isinstance(source, Path) and source.is_dir() else None
    build = _build(_section(top, "build"), tree)
    test = _checks(_section(top, "test"), tree)
    pythons = _pythons(top)
    if not pythons and (build.system == "python" or test.imports):
        pythons = (RUNNING_PYTHON,)
    requirements = _section(top, "requirements")
    return Spec(
        file,
        name=top.value("name", values.package_name) or "",
        version=top.value("version", values.version) or "",
        source=source,
        build=build,
        about=About(
            top.value("summary", str.strip),
            top.value("homepage", values.url),
            top.value("license", values.license_expression),
            top.values("license_files", lambda text: _in_source(text, tree)),
            top.values("maintainers", values.one_line),
        ),
        requirements=Requirements(
            *(
                requirements.values(key, values.conda_requirement)
                for key in ("build", "host", "run")
            )
        ),
        test=test,
        accept=tuple(filter(None, map(_accepted, top.sections("accept")))),
        levels=_levels(top),
        pythons=pythons,
        cuda=_cuda(_section(top, "cuda")) if "cuda" in top else None,
        gate=_GATES[top.value("gate", values.one_of(_GATES)) or "isaforge"],
        glibc=top.value("glibc", values.glibc_version),
        channels=_channels(top, file),
    )


def _section(top: Section, key: str) -> Section:
    return top.section(key).allow(KEYS[key].split(), _DOTTED)


def _levels(top: Section) -> tuple[int, ...]:
    return tuple(sorted(set(top.values("levels", parse_level)))) or DEFAULT_LEVELS


def _pythons(top: Section) -> tuple[str, ...]:
    return tuple(dict.fromkeys(top.values("python", values.python_version)))


def _channels(top: Section, file: Path) -> tuple[str, ...]:
    def channel(text: str) -> str:
        return str((file.parent / text).resolve()) if text.startswith(".") else text

    return top.values("channels", channel) or DEFAULT_CHANNELS


def _source(top: Section, file: Path) -> Path | RemoteSource:
    def existing(text: str) -> Path:
        if "://" in text:
            raise IsaforgeError("a URL is not a path", "give it as source.url, with source.sha256")
        # Path's own raises for a name such as ~draft.
        expanded = os.path.expanduser(values.one_line(text))  # noqa: PTH111
        path = (file.parent / expanded).resolve()
        if not path.exists():
            raise IsaforgeError(f"{path} does not exist", "give the path from the spec's folder")
        if not path.is_dir() and not path.name.endswith(ARCHIVE_SUFFIXES):
            remedy = f"name a folder, or a file that ends in {', '.join(ARCHIVE_SUFFIXES)}"
            raise IsaforgeError(f"{path} is no archive", remedy)
        return path

    nowhere = RemoteSource("", "")
    top.require("source", "{path: .}")
    if "source" not in top or top.is_text("source"):
        return top.value("source", existing) or nowhere
    source = _section(top, "source")
    if "url" not in source:
        source.require("path", "../my-package")
        return source.value("path", existing) or nowhere
    if "path" in source:
        source.report("path", "source has both a path and a url", "remove one of them")
    source.require("sha256", "<what sha256sum prints for the file>")
    checksum = source.value("sha256", values.sha256) or ""
    return RemoteSource(source.value("url", values.url) or "", checksum.lower())


def _in_source(text: str, tree: Path | None) -> str:
    path = values.inner_path(text)
    if tree and not (tree / path).exists() and not any(tree.glob(path)):
        raise IsaforgeError(f"{path} is not in {tree}", "give a path from the top of the source")
    return path


def _directory(text: str, tree: Path | None) -> str:
    path = values.inner_path(text)
    if tree and not (tree / path).is_dir():
        raise IsaforgeError(f"{path} is not a folder in {tree}", "give a path from its top")
    return path


def _build(build: Section, tree: Path | None) -> BuildSettings:
    if "script" not in build:
        build.require("system", " | ".join(SYSTEMS))
    system = build.value("system", values.one_of(SYSTEMS))
    if system == "script":
        build.require("script", "./build.sh --prefix $PREFIX")
    for key in ("script", "script_windows"):
        if system not in (None, "script") and key in build:
            message = f"build.{key} would not run, since the system is {system}"
            build.report(key, message, "remove it, or write `system: script`")
    languages = {
        *build.values("languages", values.one_of(LANGUAGES)),
        *_USUAL_LANGUAGES.get(system or "", ()),
    }
    return BuildSettings(
        system or "script",
        tuple(each for each in LANGUAGES if each in languages) or ("c", "cxx"),
        number=build.value("number", values.number) or 0,
        directory=build.value("directory", lambda text: _directory(text, tree)),
        args=build.values(
            "args", values.lone_argument if build.is_text("args") else values.one_line
        ),
        environment=_environment(build.section("environment")),
        script=build.value("script", str.rstrip),
        script_windows=build.value("script_windows", str.rstrip),
    )


def _environment(section: Section) -> dict[str, str]:
    for name in section:
        try:
            values.variable_name(name)
        except IsaforgeError as error:
            section.report(name, error.message, error.remedy)
    return {str(name): section.value(name, values.one_line) or "" for name in section}


def _checks(test: Section, tree: Path | None) -> SpecTests:
    return SpecTests(
        test.values("imports", values.module_name),
        test.values("commands", str.rstrip),
        test.values("files", lambda text: _in_source(text, tree)),
        _needs(test),
        {
            level: _needs(test.section(f"v{level}").allow(["conda", "pypi"]))
            for level in LEVELS
            if f"v{level}" in test
        },
    )


def _needs(section: Section) -> Needs:
    return Needs(
        section.values("conda", values.conda_requirement),
        section.values("pypi", values.pypi_requirement),
    )


def _cuda(cuda: Section) -> Cuda:
    cuda.require("version", "12.9")
    cuda.require("capabilities", "[7.5, 8.6]")
    capabilities = dict.fromkeys(cuda.values("capabilities", values.capability))
    return Cuda(cuda.value("version", values.cuda_version) or "", tuple(capabilities))


def _accepted(entry: Section) -> Accepted | None:
    entry.allow(KEYS["accept"].split()).require("reason", "runs only after a CPU check")
    if "symbol" not in entry:
        entry.require("file", "lib/libfast.so")
    reason, file, symbol = (entry.value(key, values.words) for key in ("reason", "file", "symbol"))
    return Accepted(reason, file, symbol) if reason and (file or symbol) else None
