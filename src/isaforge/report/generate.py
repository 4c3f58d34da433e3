"""What `generate` wrote, or found to be stale."""

from __future__ import annotations

from isaforge.recipes.feedstock.generate import SETTINGS
from isaforge.recipes.generate import WORKFLOW, Generation
from isaforge.report import terminal
from isaforge.report.document import print_json


def show(generation: Generation, *, written: bool) -> None:
    folder = generation.folder
    for warning in generation.warnings:
        terminal.warning(warning)
    for name in generation.kept:
        terminal.say(f"kept the edits in {folder / name}")
    if generation.is_current:
        terminal.say(terminal.styled(f"{folder} is up to date.", terminal.GOOD))
        return
    changed, obsolete = ("wrote", "removed") if written else ("stale:", "obsolete:")
    for verb, names in [(changed, generation.changed), (obsolete, generation.obsolete)]:
        for name in names:
            terminal.say(f"{verb} {folder / name}")
    if not written:
        force = ", with --force if the edits may go" if generation.foreign else ""
        terminal.next_step(f"run this command without --check{force}")
    elif SETTINGS in generation.files:
        terminal.next_step(f"run `conda-smithy rerender` in {folder}, or submit its recipe/ folder")
    elif WORKFLOW in generation.changed:
        terminal.next_step(f"commit these files, with the workflow at {WORKFLOW} in the repository")


def show_json(generation: Generation, *, written: bool) -> None:
    print_json(
        {
            "folder": str(generation.folder),
            "written": written,
            "files": list(generation.files),
            "changed": list(generation.changed),
            "obsolete": list(generation.obsolete),
            "kept": list(generation.kept),
            "warnings": list(generation.warnings),
        }
    )
