"""`isaforge cpu`: one CPU, or a fleet."""

from __future__ import annotations

from collections.abc import Sequence

from isaforge.diagnose.remedies import UNHIDE_FEATURES
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import display, level_name, level_of, ordered
from isaforge.report import terminal
from isaforge.report.terminal import UNSURE, say, styled


def cpu_document(cpus: Sequence[Cpu], common: Cpu) -> dict[str, object]:
    return {
        "cpus": [
            {
                "name": cpu.name,
                "level": cpu.level,
                "features": ordered(cpu.features),
                "archspec": cpu.archspec,
                "vendor": cpu.vendor,
                "virtual": cpu.virtual,
                "assumed": ordered(cpu.assumed),
                "lacks_for_next_level": ordered(cpu.short_of_next_level),
            }
            for cpu in cpus
        ],
        "common": {
            "level": common.level,
            "features": ordered(common.features),
            "archspec": common.archspec,
        },
    }


def show_cpus(cpus: Sequence[Cpu], common: Cpu) -> None:
    if len(cpus) == 1:
        _show_one(common)
    else:
        _show_fleet(cpus, common)
    for cpu in cpus:
        if cpu.may_hide_features:
            say()
            say(styled(f"{cpu.name} is a virtual machine, which may be hiding features.", UNSURE))
            terminal.next_step(UNHIDE_FEATURES)


def _show_one(cpu: Cpu) -> None:
    say(styled(cpu.name, "bold"))
    in_a_level = {feature for feature in cpu.features if level_of(feature)}
    terminal.fields(
        {
            "level": styled(level_name(cpu.level), "bold"),
            "features": " ".join(ordered(in_a_level)) or "none beyond SSE2",
            "of no level": " ".join(ordered(cpu.features - in_a_level)),
            "assumed": " ".join(ordered(cpu.assumed)),
            f"lacks for v{cpu.level + 1}": " ".join(ordered(cpu.short_of_next_level)),
            "__archspec": cpu.archspec,
        }
    )


def _show_fleet(cpus: Sequence[Cpu], common: Cpu) -> None:
    terminal.table(
        ["CPU", "level", "__archspec", "lacks for the next level"],
        (
            [cpu.name, f"v{cpu.level}", cpu.archspec, " ".join(ordered(cpu.short_of_next_level))]
            for cpu in cpus
        ),
    )
    beyond = {feature for feature in common.features if (level_of(feature) or 0) > common.level}
    say()
    say(
        f"All {len(cpus)} run ",
        styled(level_name(common.level), "bold"),
        f", and have {display(beyond)} too." if beyond else ".",
    )
    say(f"To install for all of them: export CONDA_OVERRIDE_ARCHSPEC={common.archspec}")
