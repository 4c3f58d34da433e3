"""Patching a local channel's index in place, and undoing that.

The records are edited and nothing is indexed anew: a mirror may list files that it does not hold,
and its records may carry patches of which the files know nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact
from isaforge.base.transaction import Transaction, changing, finish_pending
from isaforge.conda.channels.index import (
    INDEX,
    INSTRUCTIONS,
    SECTIONS,
    instructions_text,
    package_record,
    read_document,
)
from isaforge.conda.channels.large_index import index_members
from isaforge.conda.package import write_package
from isaforge.survey.patch.journal import Additions, Journal, merged
from isaforge.survey.patch.plan import Patch
from isaforge.survey.patch.reissue import adding, reissue, removing, require_patchable


@dataclass(frozen=True)
class Applied:
    gate_packages: int
    """How many were new to the channel."""
    set_aside: tuple[Path, ...]
    """Forms of the index, such as shards, that would have gone on serving the old records."""


@dataclass(frozen=True)
class Undone:
    ungated: int
    is_exact: bool
    """Every file is as it was. Otherwise the channel has been indexed since, so only the added
    dependencies are gone: newer packages may need the gate's own."""
    set_aside: tuple[Path, ...] = ()


def local_channel(address: str) -> Path:
    if folder := local_path(address):
        return folder
    raise IsaforgeError(
        f"{redact(address)} is on a server, and only a folder can be patched in place",
        "write the patch with -o, or run this command on the server's folder",
    )


def apply_patch(patch: Patch, channel: Path, progress: Progress = SILENT) -> Applied:
    additions: Additions = {}
    for gating in patch.gated:
        file = gating.verdict.file
        additions.setdefault(file.platform, {})[file.file_name] = list(gating.adds)
    finish_pending(channel, progress)
    additions = merged(Journal.of(channel).unfinished(), additions)
    if not additions:
        return Applied(0, ())
    with changing(channel, progress) as change:
        # In this order, a client never meets a dependency that the channel cannot satisfy.
        gate_packages = _add_gates(change, patch)
        instructions = patch.instructions_now()
        for subdir, files in additions.items():
            # With this file in place, conda-index keeps the gates when it indexes again.
            if subdir in instructions:
                text = instructions_text(instructions[subdir])
                change.write(channel / subdir / INSTRUCTIONS, text)
            if (channel / subdir / INDEX).exists():
                require_patchable(reissue(change, channel / subdir, adding(files)))
        set_aside = _removed(change)
        Journal.of(channel).note(additions, change)
    return Applied(gate_packages, set_aside)


def undo_patch(channel: Path, progress: Progress = SILENT) -> Undone:
    """Take back every `apply_patch` on a channel."""
    with changing(channel, progress) as change:
        journal = Journal.of(channel)
        if not journal.additions:
            if change.resumed and "ungated" in change.resumed:
                return Undone(**change.resumed)
            remedy = "name the folder that was given to `channel patch --apply`"
            raise IsaforgeError(f"{channel} has no patch of isaforge's to undo", remedy)
        originals = journal.originals()
        is_exact = bool(originals) and not _takes_gates_in_use(originals, channel)
        if is_exact:
            journal.restore(change)
        else:
            _remove_additions(change, journal.additions)
        set_aside = () if is_exact else _removed(change)
        journal.discard(change)
        ungated = sum(map(len, journal.additions.values()))
        change.memo = {"ungated": ungated, "is_exact": is_exact}
    return Undone(ungated, is_exact, set_aside)


def _add_gates(change: Transaction, patch: Patch) -> int:
    """Add the gate's packages that the channel does not list. Returns how many are new to it."""
    noarch = change.folder / "noarch"
    missing = {package.file_name: package for package in patch.gate_packages}
    for _, name, _ in index_members(noarch / INDEX) if (noarch / INDEX).exists() else ():
        missing.pop(name or "", None)
    records = {}
    for name, package in missing.items():
        path = noarch / name
        if not path.exists():
            path = write_package(package, change.staged(path).parent.parent)
        records[name] = package_record(path)
    if not records or not any(change.folder.glob(f"*/{INDEX}")):
        return len(change.steps)
    if "base_url" in reissue(change, noarch, adding({}), records).get("info", {}):
        raise IsaforgeError(
            "the channel's packages are served from another address (base_url)",
            "write the patch with -o, and upload the gate's packages there yourself",
        )
    return len(records)


def _takes_gates_in_use(originals: dict[Path, Path | None], channel: Path) -> bool:
    """Whether an index that was not patched has come to depend on gates that an undo removes."""
    added = (path for path, copy in originals.items() if not copy and path.suffix == ".conda")
    gates = tuple({path.name.rsplit("-", 2)[0] for path in added})
    return bool(gates) and any(
        dependency.startswith(gates)
        for path in channel.glob(f"*/{INDEX}")
        if path not in originals
        for _, name, record in index_members(path)
        if name
        for dependency in record.get("depends") or ()
    )


def _remove_additions(change: Transaction, additions: Additions) -> None:
    for subdir, files in additions.items():
        folder, edit = change.folder / subdir, removing(files)
        if (folder / INDEX).exists():
            reissue(change, folder, edit)
        if instructions := read_document(folder / INSTRUCTIONS):
            for section in SECTIONS:
                for name, record in instructions.get(section, {}).items():
                    edit(name, record)
            change.write(folder / INSTRUCTIONS, instructions_text(instructions))


def _removed(change: Transaction) -> tuple[Path, ...]:
    return tuple(sorted(path for path, staged in change.steps.items() if not staged))
