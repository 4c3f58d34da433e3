"""Writing every form of one platform's index anew, with dependencies or records changed."""

from __future__ import annotations

import bz2
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from isaforge.base.compression import zstd
from isaforge.base.errors import IsaforgeError
from isaforge.base.transaction import Transaction
from isaforge.conda.channels.index import INDEX, derived_forms, index_bytes
from isaforge.conda.channels.large_index import edit_index

Edit = Callable[[str, dict[str, Any]], None]
"""Changes a record in place, given its file's name."""

_CURRENT_INDEX = "current_repodata.json"


def adding(files: Mapping[str, list[str]]) -> Edit:
    def edit(name: str, record: dict[str, Any]) -> None:
        if name in files:
            record["depends"] = list(dict.fromkeys([*record.get("depends", []), *files[name]]))

    return edit


def removing(files: Mapping[str, list[str]]) -> Edit:
    def edit(name: str, record: dict[str, Any]) -> None:
        if name in files and "depends" in record:
            record["depends"] = [each for each in record["depends"] if each not in files[name]]

    return edit


def reissue(
    change: Transaction, folder: Path, edit: Edit, new: Mapping[str, dict[str, Any]] | None = None
) -> dict[str, Any]:
    """A form that cannot be made is removed. Returns the index's fields, other than its records.

    repodata.json changes last, since a survey takes it to speak for all forms.
    """
    forms = derived_forms(folder)
    for path in forms:
        change.remove(path)
    if folder / _CURRENT_INDEX in forms:
        _rewrite(change, folder / _CURRENT_INDEX, forms, edit, new or {})
    return _rewrite(change, folder / INDEX, forms, edit, new or {})


def require_patchable(fields: Mapping[str, Any]) -> None:
    if any(fields.get("v3", {}).values()):
        raise IsaforgeError(
            "the channel's index has the experimental v3 layout, which isaforge cannot patch",
            "index it without --repodata-next",
        )


def _rewrite(
    change: Transaction,
    path: Path,
    forms: list[Path],
    edit: Edit,
    new: Mapping[str, dict[str, Any]],
) -> dict[str, Any]:
    staged = change.staged(path)
    fields: dict[str, Any] = {"info": {"subdir": path.parent.name}}
    if path.exists():
        fields = edit_index(path, staged, edit, new)
    else:
        staged.write_bytes(index_bytes(fields | {"packages": {}, "packages.conda": new}))
    for suffix, compressed in [(".zst", zstd.ZstdFile), (".bz2", bz2.BZ2File)]:
        if (packed := path.with_name(path.name + suffix)) in forms:
            with staged.open("rb") as plain, compressed(change.staged(packed), "wb") as stream:
                shutil.copyfileobj(plain, stream)
    change.postpone(path)
    return fields
