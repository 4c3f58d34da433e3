"""The report of `isaforge conda`."""

from __future__ import annotations

from isaforge.audit.advice import command_line
from isaforge.fit.plugin.installation import PluginStatus
from isaforge.fit.plugin.sentences import machines
from isaforge.isa.features import ordered
from isaforge.report import terminal


def document(status: PluginStatus) -> dict[str, object]:
    return {
        "conda": str(status.conda),
        "conda_version": status.conda_version,
        "in_force": status.in_force,
        "installed_by": status.installed_by,
        "turned_off_by": status.turned_off_by,
        "problem": status.problem,
        "environment": status.environment and str(status.environment),
        "cpus": [{"name": cpu.name, "features": ordered(cpu.features)} for cpu in status.cpus],
        "cpu_origin": status.cpu_origin,
        "pins": [{"spec": spec, "reason": reason} for spec, reason in status.pins],
    }


def show(status: PluginStatus) -> None:
    state = _state(status)
    terminal.say(
        "The plugin is ", terminal.styled(state, terminal.GOOD if status.in_force else "bold"), "."
    )
    terminal.fields(
        {
            "conda": f"{status.conda_version}, {status.conda}",
            "environment": str(status.environment or ""),
            "CPU": f"{machines(status.cpus)}, from {status.cpu_origin}" if status.in_force else "",
            "pins": "\n".join(f"{spec} ({reason})" for spec, reason in status.pins),
        }
    )
    if status.problem and status.installed_by == "isaforge":
        terminal.next_step(
            command_line(["isaforge", "conda", "enable", "--conda", str(status.conda)])
        )


def _state(status: PluginStatus) -> str:
    if not status.installed_by:
        return "not installed"
    if status.turned_off_by:
        return f"installed, but {status.turned_off_by} turns it off"
    return f"installed, but {status.problem}" if status.problem else "in force"
