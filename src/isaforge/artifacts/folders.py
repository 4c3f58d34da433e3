"""Walking folders, through symbolic links but never round a loop of them."""

# An environment has 100,000 files, and a Path for each would double their cost.
# ruff: noqa: PTH115, PTH116, PTH118, PTH120

from __future__ import annotations

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from isaforge.artifacts.members import FileMember, file_state
from isaforge.artifacts.model import Contents, Tree, Unreadable

_INERT = (".pyc", ".pyi", ".h", ".hpp", ".inc", ".cuh", ".cmake", ".html", ".png", ".svg")
"""Half of an environment's files end so, and none of them is ever loaded."""


def walk(root: Path, stop_at: Callable[[Path], bool]) -> Iterator[str | Path | Unreadable]:
    """The names of the files under `root`, and the path of each folder that it was to `stop_at`.

    A link to another folder is followed once, unless the walk covers that folder anyway.
    """
    covered = [root.resolve()]
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(os.path.join(root, prefix)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Unreadable.because(root / prefix, error)
            continue
        for entry in entries:
            if not _is_folder(entry):
                yield prefix + entry.name
            elif not entry.is_symlink() or _leads_somewhere_new(Path(entry), covered):
                if stop_at(Path(entry)):
                    yield Path(entry)
                else:
                    pending.append(f"{prefix}{entry.name}/")


def tree_contents(tree: Tree) -> Contents:
    members = sorted(_members(tree), key=lambda member: -member.size)
    states = repr(
        [len(members), *((each.name, each.state) for each in members if not each.is_inert)]
    )
    stamp = hashlib.sha256(states.encode()).hexdigest()
    return Contents(tree.artifact, members, sum(member.size for member in members), stamp=stamp)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _leads_somewhere_new(link: Path, covered: list[Path]) -> bool:
    target = link.resolve()
    if any(target.is_relative_to(each) or each.is_relative_to(target) for each in covered):
        return False
    covered.append(target)
    return True


def _members(tree: Tree) -> Iterator[FileMember]:
    root = os.path.join(tree.root, "")
    inside = os.path.join(os.path.realpath(root), "")
    linked = set()
    for name in tree.files:
        if name.endswith(_INERT):
            yield FileMember(name, root + name, 0, is_inert=True)
            continue
        try:
            status = os.lstat(root + name)
            if stat.S_ISLNK(status.st_mode):
                if not os.path.dirname(os.readlink(root + name)):
                    continue  # another name for a file beside it
                target = os.path.realpath(root + name)
                if target.startswith(inside) or target in linked:
                    continue  # the file is audited under another name
                linked.add(target)
                status = os.stat(root + name)
        except ValueError:  # a record that lists a name no file can have
            continue
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                yield FileMember(name, root + name, 0)  # which fails aloud when it is read
            continue
        if stat.S_ISREG(status.st_mode) and status.st_size:
            yield FileMember(name, root + name, status.st_size, file_state(status))
