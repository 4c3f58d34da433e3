"""The reports of `wheel tag`, `wheel index` and `wheel bundle`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from rich.filesize import decimal

from isaforge.artifacts.bundle import BundledBuild
from isaforge.isa.features import display, level_features, level_name, ordered
from isaforge.isa.gates import wheel_label
from isaforge.report import terminal
from isaforge.wheels.bundle import BundleResult
from isaforge.wheels.index import WheelIndex
from isaforge.wheels.tag import TaggedWheel


def tagged_document(tagged: Sequence[TaggedWheel]) -> dict[str, object]:
    wheels = [
        {
            "path": str(wheel.path),
            "source": str(wheel.source),
            "level": wheel.level,
            "label": wheel_label(wheel.level),
            "requires": ordered(wheel.requires),
        }
        for wheel in tagged
    ]
    return {"wheels": wheels, "warnings": [each for wheel in tagged for each in wheel.warnings]}


def show_tagged(tagged: Sequence[TaggedWheel]) -> None:
    for wheel in tagged:
        _warn(wheel.warnings)
        terminal.say("Wrote ", terminal.styled(str(wheel.path), "bold"))
        terminal.say(f"  Its code needs no more than {level_name(wheel.level)}.")
    terminal.next_step(shlex.join(["isaforge", "wheel", "index", str(tagged[0].path.parent)]))


def index_document(index: WheelIndex) -> dict[str, object]:
    projects = [
        {"name": project.name, "files": project.files, "labels": project.labels}
        for project in index.projects
    ]
    return {"index": str(index.root), "projects": projects, "warnings": index.warnings}


def show_index(index: WheelIndex) -> None:
    _warn(index.warnings)
    rows = [
        [project.name, str(len(project.files)), ", ".join(project.labels) or "-"]
        for project in index.projects
    ]
    terminal.table(["project", "files", "labels"], rows)
    terminal.say("Wrote ", terminal.styled(str(index.root), "bold"))
    source = ["--from", str(index.root)]
    terminal.next_step(
        shlex.join(["isaforge", "wheel", "install", index.projects[0].name, *source])
    )


def bundle_document(result: BundleResult) -> dict[str, object]:
    builds = [
        {
            "level": build.level,
            "features": ordered(build.features),
            "source": str(source),
            "files": build.files,
        }
        for build, source in zip(result.builds, result.sources, strict=True)
    ]
    wheels = [{"path": str(path), "size": path.stat().st_size} for path in result.wheels]
    return {"wheels": wheels, "builds": builds, "warnings": result.warnings}


def show_bundle(result: BundleResult) -> None:
    _warn(result.warnings)
    rows = [
        [f"v{build.level}", _condition(build), source.name]
        for build, source in zip(result.builds, result.sources, strict=True)
    ]
    terminal.table(["build", "needs", "from"], rows)
    for path in result.wheels:
        terminal.say(
            "Wrote ", terminal.styled(str(path), "bold"), f" ({decimal(path.stat().st_size)})"
        )


def _condition(build: BundledBuild) -> str:
    whole = level_features(build.level)
    if not build.features >= whole:
        return display(build.features)
    extra = f" + {display(build.features - whole)}" if build.features > whole else ""
    return level_name(build.level) + extra


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        terminal.warning(warning)
