"""What `bump` changed in a spec, or would."""

from __future__ import annotations

import shlex
from dataclasses import asdict

from isaforge.report import terminal
from isaforge.report.document import print_json
from isaforge.spec.bump import Bump
from isaforge.spec.bump.changes import Change


def show(bump: Bump) -> None:
    file = shlex.quote(str(bump.file))
    if not bump.is_due:
        terminal.say(f"{bump.file} is up to date: {bump.name} {bump.version}")
    elif not bump.written:
        terminal.say(f"{bump.name} {bump.version} is due: {bump.file} has {bump.old_version}")
        terminal.next_step(f"isaforge bump {file} {bump.version}")
    else:
        terminal.say(f"Moved {bump.file} from {bump.name} {bump.old_version} to {bump.version}")
        for change in bump.changes:
            terminal.say(f"  {change.key}: {_told(change)}")
        for warning in bump.warnings:
            terminal.warning(warning)
        terminal.next_step(f"isaforge build {file} -o out")


def _told(change: Change) -> str:
    if not change.old or not change.new:
        return f"added {change.new}" if change.new else f"removed {change.old}"
    return change.new if change.key.startswith("source") else f"{change.old} -> {change.new}"


def show_json(bump: Bump) -> None:
    print_json(
        {
            "spec": str(bump.file),
            "name": bump.name,
            "old_version": bump.old_version,
            "version": bump.version,
            "due": bump.is_due,
            "written": bump.written,
            "changes": list(map(asdict, bump.changes)),
            "warnings": list(bump.warnings),
        }
    )
