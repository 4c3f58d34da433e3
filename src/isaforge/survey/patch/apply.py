"""Patching a local channel's index in place, and undoing that.

The records are edited and nothing is indexed anew: a mirror may list files that it does not hold,
and its records may carry patches of which the files know nothing.
"""

from __future__ import annotations

import bz2
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from isaforge.base.compression import zstd
from isaforge.base.download import local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.text import redact
from isaforge.conda.channels.index import (
    DERIVED,
    INDEX,
    INSTRUCTIONS,
    channel_lock,
    index_bytes,
    instructions_text,
    package_record,
    read_document,
    section_of,
)
from isaforge.conda.package import write_package
from isaforge.survey.patch.journal import Additions, Changes, Journal
from isaforge.survey.patch.plan import Patch

Document = dict[str, Any]

_CURRENT_INDEX = "current_repodata.json"
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".zst": zstd.compress, ".bz2": bz2.compress}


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


def apply_patch(patch: Patch, channel: Path) -> Applied:
    additions: Additions = {}
    for gating in patch.gated:
        file = gating.verdict.file
        additions.setdefault(file.platform, {})[file.file_name] = list(gating.adds)
    if not additions:
        return Applied(0, ())
    with channel_lock(channel):
        indexes = _gated_indexes(patch, channel, additions)
        packages, records = _missing_gates(patch, channel / "noarch")
        gates: Changes = {}
        if records and any(channel.glob(f"*/{INDEX}")):
            gates = _reissued(channel / "noarch", partial(_add_records, records))
        # An index that does not exist yet is noted too, so that an undo sees when it has come.
        absent: Changes = dict.fromkeys(channel / subdir / INDEX for subdir in additions)
        Journal.of(channel).note(additions, absent | packages | gates | indexes)
        # In this order, a client never meets a dependency that the channel cannot satisfy.
        for changes in (packages, gates, indexes):
            _make(changes)
    return Applied(len(records if gates else packages), _removed(gates | indexes))


def undo_patch(channel: Path) -> Undone:
    """Take back every `apply_patch` on a channel."""
    with channel_lock(channel):
        journal = Journal.of(channel)
        if not journal.additions:
            remedy = "name the folder that was given to `channel patch --apply`"
            raise IsaforgeError(f"{channel} has no patch of isaforge's to undo", remedy)
        originals = journal.originals()
        if _takes_gates_in_use(originals, channel):
            originals = {}
        changes = originals or _without_additions(channel, journal.additions)
        _make(changes)
        journal.discard()
    ungated = sum(map(len, journal.additions.values()))
    return Undone(ungated, True) if originals else Undone(ungated, False, _removed(changes))


def _gated_indexes(patch: Patch, channel: Path, additions: Additions) -> Changes:
    changes: Changes = {}
    for subdir, files in additions.items():
        if (channel / subdir / INDEX).exists():
            changes |= _reissued(channel / subdir, partial(_add_dependencies, files))
        # With this file in place, conda-index keeps the gates when it indexes again.
        text = instructions_text(patch.instructions[subdir])
        changes[channel / subdir / INSTRUCTIONS] = text.encode()
    return changes


def _missing_gates(patch: Patch, noarch: Path) -> tuple[Changes, dict[str, Document]]:
    """The files and records of the gate's packages that the channel does not list."""
    listed = read_document(noarch / INDEX).get("packages.conda", {})
    files: Changes = {}
    records = {}
    with tempfile.TemporaryDirectory() as scratch:
        for package in patch.gate_packages:
            if package.file_name not in listed:
                path = noarch / package.file_name
                if not path.exists():
                    path = write_package(package, Path(scratch))
                    files[noarch / path.name] = path.read_bytes()
                records[path.name] = package_record(path)
    return files, records


def _takes_gates_in_use(changes: Changes, channel: Path) -> bool:
    """Whether an index that was not patched has come to depend on gates that these remove."""
    gates = {path.name.rsplit("-", 2)[0] for path in _removed(changes) if path.suffix == ".conda"}
    others = (path.read_bytes() for path in channel.glob(f"*/{INDEX}") if path not in changes)
    return any(gate.encode() in index for index in others for gate in gates)


def _without_additions(channel: Path, additions: Additions) -> Changes:
    changes: Changes = {}
    for subdir, files in additions.items():
        if (channel / subdir / INDEX).exists():
            changes |= _reissued(channel / subdir, partial(_remove_dependencies, files))
        if instructions := read_document(channel / subdir / INSTRUCTIONS):
            _remove_dependencies(files, instructions)
            changes[channel / subdir / INSTRUCTIONS] = instructions_text(instructions).encode()
    return changes


def _reissued(folder: Path, edit: Callable[[Document], None]) -> Changes:
    """Every form of one platform's index after an edit. A form that cannot be made is removed."""
    changes: Changes = {path: None for pattern in DERIVED for path in folder.glob(pattern)}
    for path in (folder / INDEX, folder / _CURRENT_INDEX):
        if path.name == INDEX or path in changes:
            document = read_document(path) or {"info": {"subdir": folder.name}, "packages": {}}
            edit(document)
            changes[path] = plain = index_bytes(document)
            for suffix, compress in _COMPRESSORS.items():
                if (packed := path.with_name(path.name + suffix)) in changes:
                    changes[packed] = compress(plain)
    return changes


def _add_records(records: Mapping[str, Document], index: Document) -> None:
    if "base_url" in index.get("info", {}):
        raise IsaforgeError(
            "the channel's packages are served from another address (base_url)",
            "write the patch with -o, and upload the gate's packages there yourself",
        )
    index.setdefault("packages.conda", {}).update(records)


def _add_dependencies(files: Mapping[str, list[str]], index: Document) -> None:
    if any(index.get("v3", {}).values()):
        raise IsaforgeError(
            "the channel's index has the experimental v3 layout, which isaforge cannot patch",
            "index it without --repodata-next",
        )
    for name, adds in files.items():
        if record := index.get(section_of(name), {}).get(name):
            record["depends"] = list(dict.fromkeys([*record.get("depends", []), *adds]))


def _remove_dependencies(files: Mapping[str, list[str]], index: Document) -> None:
    for name, adds in files.items():
        record = index.get(section_of(name), {}).get(name, {})
        if "depends" in record:
            record["depends"] = [each for each in record["depends"] if each not in adds]


def _make(changes: Changes) -> None:
    write_files({path: content for path, content in changes.items() if content is not None})
    for path in _removed(changes):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def _removed(changes: Changes) -> tuple[Path, ...]:
    return tuple(sorted(path for path, content in changes.items() if content is None))
