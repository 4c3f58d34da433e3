"""Reading how a package is built, tested and timed."""

from __future__ import annotations

from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.isa.features import LEVELS
from isaforge.spec import values
from isaforge.spec.model import (
    LANGUAGES,
    SYSTEMS,
    Benchmark,
    BuildSettings,
    Needs,
    SpecTests,
)
from isaforge.spec.reader.keys import known_section
from isaforge.spec.reader.paths import folder_in, path_in
from isaforge.spec.reader.sections import Section

_USUAL_LANGUAGES = {"cargo": ("c", "rust"), "go": ("go",)}


def read_build(build: Section, tree: Path | None) -> BuildSettings:
    if "script" not in build:
        build.require("system", " | ".join(SYSTEMS))
    system = build.value("system", values.one_of(SYSTEMS))
    if system == "script":
        build.require("script", "./build.sh --prefix $PREFIX")
    for key in ("script", "script_windows"):
        if system not in (None, "script") and key in build:
            message = f"build.{key} would not run, since the system is {system}"
            build.report(key, message, "remove it, or write `system: script`")
    abi3 = build.value("abi3", values.boolean) or False
    if abi3 and system not in (None, "python"):
        build.report("abi3", "build.abi3 is only for `system: python`", "remove it")
    return BuildSettings(
        system or "script",
        _languages(build, system or "script"),
        number=build.value("number", values.number) or 0,
        directory=build.value("directory", lambda text: folder_in(text, tree)),
        args=build.values(
            "args", values.lone_argument if build.is_text("args") else values.one_line
        ),
        environment=_environment(build.section("environment")),
        script=build.value("script", str.rstrip),
        script_windows=build.value("script_windows", str.rstrip),
        run_exports=build.values("run_exports", values.run_export),
        abi3=abi3,
    )


def read_tests(test: Section, tree: Path | None) -> SpecTests:
    return SpecTests(
        test.values("imports", values.module_name),
        test.values("commands", str.rstrip),
        test.values("files", lambda text: path_in(text, tree)),
        _needs(test),
        {
            level: _needs(test.section(f"v{level}").allow(["conda", "pypi"]))
            for level in LEVELS
            if f"v{level}" in test
        },
    )


def read_benchmark(top: Section, tree: Path | None) -> Benchmark:
    benchmark = known_section(top, "benchmark")
    if "files" in benchmark:
        benchmark.require("commands", "[python bench.py]")
    return Benchmark(
        benchmark.values("commands", values.words),
        benchmark.values("files", lambda text: path_in(text, tree)),
    )


def _languages(build: Section, system: str) -> tuple[str, ...]:
    """A script may bring a compiler of its own. The other systems cannot do without ours."""
    if system == "script" and build.is_empty_list("languages"):
        return ()
    usual = _USUAL_LANGUAGES.get(system, ())
    named = (build.values if usual else build.some)("languages", values.one_of(LANGUAGES))
    return tuple(each for each in LANGUAGES if each in (*named, *usual)) or ("c", "cxx")


def _environment(section: Section) -> dict[str, str]:
    for name in section:
        try:
            values.variable_name(name)
        except IsaforgeError as error:
            section.report(name, error.message, error.remedy)
    return {str(name): section.value(name, values.one_line) or "" for name in section}


def _needs(section: Section) -> Needs:
    return Needs(
        section.values("conda", values.conda_requirement),
        section.values("pypi", values.pypi_requirement),
    )
