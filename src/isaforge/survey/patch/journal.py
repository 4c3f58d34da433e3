"""What `channel patch --apply` did to a channel, kept in that channel so that it can be undone."""

from __future__ import annotations

import hashlib
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from isaforge.base.errors import IsaforgeError, refuse_newer
from isaforge.base.files import sha256_of, write_files
from isaforge.conda.channels.index import read_document

FOLDER = ".isaforge-undo"
VERSION = 1

Additions = dict[str, dict[str, list[str]]]
"""By subdir and file name, the dependencies added to a record."""
Changes = dict[Path, bytes | None]
"""Files and their new contents; None removes one."""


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

    def note(self, additions: Additions, changes: Changes) -> None:
        """Record changes that are about to be made, with a copy of what they replace."""
        merged = {subdir: dict(files) for subdir, files in self.additions.items()}
        for subdir, files in additions.items():
            for name, adds in files.items():
                earlier = merged.setdefault(subdir, {}).get(name, [])
                merged[subdir][name] = list(dict.fromkeys([*earlier, *adds]))
        copies: dict[Path, str | bytes] = {}
        written = self._still_as_written()
        if written is not None:
            for path, content in changes.items():
                name = path.relative_to(self.channel).as_posix()
                if name not in written and path.exists():
                    copies[self._copy_of(name)] = path.read_bytes()
                written[name] = None if content is None else hashlib.sha256(content).hexdigest()
        write_files(copies)
        document = {"schema": VERSION, "additions": merged, "written": written}
        write_files({self.channel / FOLDER / "journal.json": json.dumps(document, indent=2) + "\n"})

    def originals(self) -> Changes:
        """The changes that restore every file; none if they would also undo another's work."""
        copies = {name: self._copy_of(name) for name in self._still_as_written() or ()}
        return {
            self.channel / name: copy.read_bytes() if copy.exists() else None
            for name, copy in copies.items()
        }

    def discard(self) -> None:
        shutil.rmtree(self.channel / FOLDER)

    def _still_as_written(self) -> dict[str, str | None] | None:
        if self.written is None:
            return None
        paths = {name: self.channel / name for name in self.written}
        found = {name: sha256_of(path) if path.exists() else None for name, path in paths.items()}
        return found if found == self.written else None

    def _copy_of(self, name: str) -> Path:
        # The suffix keeps indexers and mirrors from taking a copy for the real thing.
        return self.channel / FOLDER / f"{name}.original"
