"""Reading a spec's top level."""

from __future__ import annotations

from pathlib import Path

from isaforge.audit.checks.level import Accepted
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.text import read_text
from isaforge.base.yaml import parse_yaml
from isaforge.isa.features import DEFAULT_LEVELS, parse_level
from isaforge.levels.names import CONDA_FORGE_GATE, LEVEL_GATE
from isaforge.spec import values
from isaforge.spec.model import (
    DEFAULT_CHANNELS,
    RUNNING_PYTHON,
    SCHEMA,
    About,
    Cuda,
    Requirements,
    SelectorSpec,
    Spec,
)
from isaforge.spec.pythons import minor_version
from isaforge.spec.reader.keys import DOTTED, KEYS, known_section
from isaforge.spec.reader.paths import path_in, read_patches, read_source
from isaforge.spec.reader.sections import Section
from isaforge.spec.reader.steps import read_benchmark, read_build, read_tests

_SELECTOR_KEYS = ("schema", "name", "levels", "python", "channels", "selector")
_GATES = {"isaforge": LEVEL_GATE, "conda-forge": CONDA_FORGE_GATE}


def read_spec(file: Path) -> Spec | SelectorSpec:
    if file.is_dir():
        raise IsaforgeError(f"{file} is a folder, not a spec", f"isaforge init {file} -o spec.yaml")
    return parse_spec(read_text(file), file)


def parse_spec(text: str, file: Path) -> Spec | SelectorSpec:
    """The spec that `file` would be, if it held `text`."""
    top = Section(str(file), parse_yaml(text, str(file)))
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
    top.allow(_SELECTOR_KEYS, DOTTED[-2:]).require("name", "tensorflow")
    selector = known_section(top, "selector")
    return SelectorSpec(
        file,
        name=top.value("name", values.package_name) or "",
        version=selector.value("version", values.one_line),
        cuda=selector.value("cuda", values.cuda_version),
        levels=_levels(top),
        pythons=tuple(dict.fromkeys(top.values("python", values.python_version))),
        channels=_channels(top, file),
    )


def _package(top: Section, file: Path) -> Spec:
    top.allow(KEYS[""].split(), DOTTED)
    top.require("name", "my-package")
    top.require("version", "1.0")
    source = read_source(top, file)
    patches = read_patches(top, file)
    # A patch may add any file that the spec names.
    tree = source if isinstance(source, Path) and source.is_dir() and not patches else None
    build = read_build(known_section(top, "build"), tree)
    test = read_tests(known_section(top, "test"), tree)
    python_min = top.value("python_min", values.python_version)
    requirements = known_section(top, "requirements")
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
            top.values("license_files", lambda text: path_in(text, tree)),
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
        pythons=_pythons(top, python_min, needed=build.system == "python" or bool(test.imports)),
        cuda=_cuda(known_section(top, "cuda")) if "cuda" in top else None,
        gate=_GATES[top.value("gate", values.one_of(_GATES)) or "isaforge"],
        glibc=top.value("glibc", values.glibc_version),
        channels=_channels(top, file),
        patches=patches,
        python_min=python_min,
        benchmark=read_benchmark(top, tree),
    )


def _levels(top: Section) -> tuple[int, ...]:
    return tuple(sorted(set(top.some("levels", parse_level)))) or DEFAULT_LEVELS


def _pythons(top: Section, oldest: str | None, *, needed: bool) -> tuple[str, ...]:
    named = (top.some if needed else top.values)("python", values.python_build)
    default = max(RUNNING_PYTHON, oldest or RUNNING_PYTHON, key=minor_version)
    return tuple(dict.fromkeys(named)) or (default,) * needed


def _channels(top: Section, file: Path) -> tuple[str, ...]:
    def channel(text: str) -> str:
        return str((file.parent / text).resolve()) if text.startswith(".") else text

    return top.some("channels", channel) or DEFAULT_CHANNELS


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
