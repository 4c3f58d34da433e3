"""The report of `isaforge wheel to-conda`."""

from __future__ import annotations

from isaforge.audit.checks.cpu import check_side_needs
from isaforge.conda.from_wheels.convert import Conversion, Converted
from isaforge.isa.features import ordered
from isaforge.isa.names import generations
from isaforge.report import terminal
from isaforge.report.conda.shared import features, install_command, show_install, warn_of_assumption


def document(conversion: Conversion) -> dict[str, object]:
    return {
        "name": conversion.name,
        "channel": str(conversion.folder),
        "wheels": list(map(_wheel_document, conversion.wheels)),
        "install": install_command(conversion.name, _channels(conversion)),
    }


def _wheel_document(converted: Converted) -> dict[str, object]:
    return {
        "path": str(converted.wheel.path),
        "requires": ordered(converted.audit.requires),
        "gates": converted.gating.dependencies,
        "packages": [
            {"file": f"{package.subdir}/{package.file_name}", "depends": package.depends}
            for package in converted.packages
        ],
        "entry_points": converted.wheel.entry_points,
        "unmapped": converted.unmapped,
        "unanalysed": converted.audit.unanalysed,
    }


def show(conversion: Conversion) -> None:
    terminal.table(["wheel", "requires", "package", "installs on"], map(_row, conversion.wheels))
    for converted in conversion.wheels:
        for gap in converted.audit.unanalysed:
            terminal.warning(f"not analysed, so not gated: {converted.audit.title}: {gap}")
        for finding in check_side_needs(converted.audit, frozenset):
            terminal.warning(f"not gated: {finding.message}")
        if assumed := converted.gating.assumes(converted.audit.requires):
            warn_of_assumption(converted.audit.title, assumed)
    unmapped = dict.fromkeys(each for converted in conversion.wheels for each in converted.unmapped)
    for requirement in unmapped:
        terminal.warning(f"unmapped dependency: {requirement}")
    if unmapped:
        remedy = (
            "name its conda package with --map, convert its wheel first, or install it with pip"
        )
        terminal.next_step(remedy, stderr=True)
    if any(converted.gating.features for converted in conversion.wheels):
        terminal.say(
            "\nconda knows a CPU by its name. micromamba knows only its level, and so sees less: "
            "give it the name in CONDA_OVERRIDE_ARCHSPEC."
        )
    show_install(conversion.name, _channels(conversion), next(iter(conversion.pins), None))


def _channels(conversion: Conversion) -> list[str]:
    return [str(conversion.folder), *conversion.channels]


def _row(converted: Converted) -> list[str]:
    passing = [cpu.name for cpu in generations() if converted.gating.admits(cpu)]
    return [
        converted.audit.title,
        features(converted.audit.requires) or "nothing",
        "\n".join(f"{each.version} {each.build}" for each in converted.packages),
        ", ".join(passing) if converted.gating.dependencies else "any CPU",
    ]
