"""The reports of `wheel tag`, `wheel index` and `wheel bundle`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from rich.filesize import decimal

from isaforge.artifacts.bundle import BundledBuild
from isaforge.audit.wording import need_phrase
from isaforge.isa.features import display, level_features, level_name, ordered
from isaforge.levels.names import wheel_label
from isaforge.report import terminal
from isaforge.wheels.bundle import BundleResult
from isaforge.wheels.index import WrittenIndex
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
    warnings = [each for wheel in tagged for each in wheel.warnings]
    return {"refused": None, "wheels": wheels, "warnings": warnings}


def refused_tag_document(reason: str) -> dict[str, object]:
    return {"refused": reason, "wheels": [], "warnings": []}


def show_tagged(tagged: Sequence[TaggedWheel]) -> None:
    for wheel in tagged:
        _warn(wheel.warnings)
        terminal.say("Wrote ", terminal.styled(str(wheel.path), "bold"))
        needs = need_phrase(wheel.requires) or "nothing beyond x86-64-v1"
        terminal.say(f"  The audit found that it requires {needs}.")
    terminal.next_step(shlex.join(["isaforge", "wheel", "index", str(tagged[0].path.parent)]))


def index_document(index: WrittenIndex) -> dict[str, object]:
    projects = [
        {"name": project.name, "files": project.files, "labels": project.labels}
        for project in index.projects
    ]
    return {"index": str(index.root), "projects": projects, "warnings": index.warnings}


def show_index(index: WrittenIndex) -> None:
    _warn(index.warnings)
    rows = []
    for project in index.projects:
        wheels = sum(file.endswith(".whl") for file in project.files)
        rows.append([project.name, str(wheels), ", ".join(project.labels) or "-"])
    terminal.table(["project", "wheels", "labels"], rows)
    terminal.say("Wrote ", terminal.styled(str(index.root), "bold"))
    name, source = index.projects[0].name, shlex.quote(str(index.root))
    terminal.next_step(f"isaforge wheel install {name} --from {source}")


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
    return {"refused": None, "wheels": wheels, "builds": builds, "warnings": result.warnings}


def refused_bundle_document(reason: str) -> dict[str, object]:
    return refused_tag_document(reason) | {"builds": []}


def show_bundle(result: BundleResult) -> None:
    _warn(result.warnings)
    # Unlabelled builds have one file name, and only their folders tell them apart.
    in_one_folder = len({source.parent for source in result.sources}) == 1
    rows = [
        [f"v{build.level}", _condition(build), source.name if in_one_folder else str(source)]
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
