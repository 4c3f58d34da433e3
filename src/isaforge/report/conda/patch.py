"""`isaforge channel patch`, on the terminal and as JSON."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from isaforge.audit.wording import need_phrase
from isaforge.base.text import counted
from isaforge.conda.channels.index import INSTRUCTIONS
from isaforge.report import terminal
from isaforge.report.conda.survey import (
    ROWS,
    artifact_entry,
    show_fault,
    show_gaps,
    show_rest,
    title,
    unreadable_entries,
)
from isaforge.report.terminal import GOOD, UNSURE, say, styled
from isaforge.survey.patch.apply import Applied, Undone
from isaforge.survey.patch.plan import GENERATOR, YAML_NAME, Patch


def patch_document(patch: Patch, output: Path | None, applied: Applied | None) -> dict[str, object]:
    survey = patch.survey
    return {
        "channel": survey.source.label,
        "action": "apply" if applied else "write",
        "output": output and str(output),
        "gated": (
            artifact_entry(survey, gating.verdict) | {"adds": list(gating.adds)}
            for gating in patch.gated
        ),
        "not_gated": (artifact_entry(survey, verdict) for verdict in patch.left),
        "unreadable": unreadable_entries(survey),
        "set_aside": [str(path) for path in applied.set_aside] if applied else [],
    }


def undo_document(channel: str, undone: Undone) -> dict[str, object]:
    return {
        "channel": channel,
        "action": "undo",
        "ungated": undone.ungated,
        "exact": undone.is_exact,
        "set_aside": [str(path) for path in undone.set_aside],
    }


def show_patch(patch: Patch, output: Path | None, applied: Applied | None) -> None:
    survey, label = patch.survey, patch.survey.source.label
    if patch.gated:
        for gating in patch.gated[:ROWS]:
            show_fault(survey, gating.verdict)
            say(styled(f"  + {', '.join(gating.adds)}", GOOD))
        show_rest(len(patch.gated))
        say()
    show_gaps(survey, patch.tally)
    for verdict in patch.left:
        terminal.warning(
            f"{title(verdict)} requires {need_phrase(verdict.requires)} and is not gated: "
            "it is not only for x86-64, and a gate would keep it off other machines"
        )

    total = counted(survey.workload.artifacts, "package")
    if not patch.gated:
        is_sure = not (patch.left or patch.tally.unreadable or patch.tally.partly_analysed)
        say(styled(f"Nothing to gate among {total} in {label}.", GOOD if is_sure else UNSURE))
    if output:
        _show_written(patch, output)
    if patch.gated and applied:
        _show_applied(patch, applied)
    elif patch.gated and output:
        say(f"The patch gates {len(patch.gated):,} of {total}; {label} is not changed yet.")
        terminal.next_step(_how_to_publish(patch, output))


def show_undone(channel: str, undone: Undone) -> None:
    say(styled(f"Took the gates off {counted(undone.ungated, 'package')} in {channel}.", GOOD))
    if undone.is_exact:
        say("Every file is as it was before the patch.")
    else:
        say("The index has changed since the patch, so the gate's own packages stay.")
    _show_set_aside(undone.set_aside)


def _show_applied(patch: Patch, applied: Applied) -> None:
    label, total = patch.survey.source.label, counted(patch.survey.workload.artifacts, "package")
    gates = counted(applied.gate_packages, "gate package")
    added = f", and added {gates}" if applied.gate_packages else ""
    say(styled(f"Gated {len(patch.gated):,} of {total} in {label}{added}.", GOOD))
    if unindexed := sum(not gating.verdict.file.is_indexed for gating in patch.gated):
        terminal.warning(f"the index lacks {unindexed:,} of them: conda-index adds each, gated")
    _show_set_aside(applied.set_aside)
    if patch.is_sharded:
        terminal.warning(
            "conda-index --write-shards drops the gates, "
            "unless its --patch-generator is the package that -o writes"
        )
    say(f"To take it back: isaforge channel patch {shlex.quote(label)} --undo")


def _how_to_publish(patch: Patch, output: Path) -> str:
    subdirs = sorted({*patch.instructions, *(each.subdir for each in patch.gate_packages)})
    if patch.folder is None:
        return f"copy {' and '.join(subdirs)} from {output} into the channel, and run conda-index"
    copy = ["cp", "-r", *(str(output / subdir) for subdir in subdirs), str(patch.folder)]
    index = ["python", "-m", "conda_index", str(patch.folder)]
    if patch.is_sharded:
        index += ["--write-shards", "--patch-generator", str(output / GENERATOR.file_name)]
    return f"add --apply, or: {shlex.join(copy)} && {shlex.join(index)}"


def _show_written(patch: Patch, output: Path) -> None:
    gates = len(patch.gate_packages)
    say(f"Wrote to {output}:")
    terminal.fields(
        {
            "instructions": " ".join(f"{subdir}/{INSTRUCTIONS}" for subdir in patch.instructions),
            "as a package": GENERATOR.file_name,
            "as YAML": YAML_NAME,
            "the gate": f"{counted(gates, 'package')} in noarch/" if gates else "",
        }
    )


def _show_set_aside(paths: Sequence[Path]) -> None:
    if paths:
        names = ", ".join(sorted({path.name for path in paths}))
        terminal.warning(f"took away {names}; clients read repodata.json until you index again")
