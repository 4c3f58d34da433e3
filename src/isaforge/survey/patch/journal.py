"""What `channel patch --apply` did to a channel, kept in that channel so that it can be undone."""

from __future__ import annotations

import filecmp
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from isaforge.base.errors import IsaforgeError, refuse_newer
from isaforge.base.files import sha256_of
from isaforge.base.transaction import Transaction
from isaforge.conda.channels.index import INDEX, read_document

FOLDER = ".isaforge-undo"
VERSION = 1

Additions = dict[str, dict[str, list[str]]]
"""By subdir and file name, the dependencies added to a record."""


@dataclass(frozen=True)
class Journal:
    channel: Path
    additions: Additions = field(default_factory=dict)
    written: dict[str, str | None] | None = field(default_factory=dict)
    """By path in the channel, the SHA-256 that a changed file was left with, or None if it was
    removed. None altogether once something else has changed one of them."""

    @classmethod
    def of(cls, channel: Path) -> Journal:
        path = channel / FOLDER / "journal.json"
        if not path.exists():
            return cls(channel)
        document = read_document(path)
        try:
            refuse_newer(path, document["schema"], VERSION)
            journal = cls(channel, document["additions"], document["written"])
            names = [*journal.additions.keys(), *(journal.written or ())]
        except (KeyError, AttributeError, TypeError):
            names = None
        if names is None or any(Path(name).anchor or ".." in Path(name).parts for name in names):
            raise IsaforgeError(f"{path} is damaged", f"delete {path.parent}; the gates then stay")
        return journal

    def note(self, additions: Additions, change: Transaction) -> None:
        """Put a record of a change ahead of it, with a copy of each file that it replaces."""
        steps = dict(change.steps)
        # An index that does not exist yet is noted too, so that an undo sees when it has come.
        absent = dict.fromkeys(self.channel / subdir / INDEX for subdir in additions)
        written = self._still_as_written()
        if written is not None:
            for path, staged in (absent | steps).items():
                name = path.relative_to(self.channel).as_posix()
                if name not in written and path.exists():
                    shutil.copy(path, change.staged(self._copy_of(name)))
                written[name] = sha256_of(staged) if staged else None
        additions = merged(self.additions, additions)
        document = {"schema": VERSION, "additions": additions, "written": written}
        change.write(self.channel / FOLDER / "journal.json", json.dumps(document, indent=2) + "\n")
        for path in steps:
            change.postpone(path)

    def unfinished(self) -> Additions:
        """The additions to each platform where a file that was to change is still the original.

        The first release could leave that behind when it was killed.
        """
        subdirs = {
            name.partition("/")[0]
            for name, checksum in (self.written or {}).items()
            if (copy := self._copy_of(name)).exists()
            and (path := self.channel / name).exists()
            and filecmp.cmp(copy, path, shallow=False)
            and sha256_of(path) != checksum
        }
        return {subdir: files for subdir, files in self.additions.items() if subdir in subdirs}

    def originals(self) -> dict[Path, Path | None]:
        """Each changed file's copy, or None if it is new. Empty if one has changed since."""
        copies = {name: self._copy_of(name) for name in self._still_as_written() or ()}
        return {
            self.channel / name: copy if copy.exists() else None for name, copy in copies.items()
        }

    def restore(self, change: Transaction) -> None:
        """The gates go last, once no index depends on them."""
        originals = self.originals()
        for path in sorted(
            originals, key=lambda p: (p.parent.name == "noarch", p.suffix == ".conda")
        ):
            if copy := originals[path]:
                shutil.copy(copy, change.staged(path))
            else:
                change.remove(path)

    def discard(self, change: Transaction) -> None:
        for path in sorted(filter(Path.is_file, (self.channel / FOLDER).rglob("*"))):
            change.remove(path)

    def _still_as_written(self) -> dict[str, str | None] | None:
        if self.written is None:
            return None
        paths = {name: self.channel / name for name in self.written}
        found = {name: sha256_of(path) if path.exists() else None for name, path in paths.items()}
        return found if found == self.written else None

    def _copy_of(self, name: str) -> Path:
        # The suffix keeps indexers and mirrors from taking a copy for the real thing.
        return self.channel / FOLDER / f"{name}.original"


def merged(first: Additions, second: Additions) -> Additions:
    both = {subdir: dict(files) for subdir, files in first.items()}
    for subdir, files in second.items():
        for name, adds in files.items():
            earlier = both.setdefault(subdir, {}).get(name, [])
            both[subdir][name] = list(dict.fromkeys([*earlier, *adds]))
    return both
