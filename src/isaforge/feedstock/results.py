"""What was done to a feedstock, or is due."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from isaforge.base.errors import Problem


class Kind(StrEnum):
    GATED_V1 = "gated-v1"
    UNGATED = "ungated"
    NUMBERS = "numbers"
    BOT = "bot"
    TRACK_FEATURES = "track-features"
    DEFEATING_FLAG = "defeating-flag"
    FLAGS_MISSED = "flags-missed"
    LEVEL_IN_SCRIPT = "level-in-script"
    HELD_AT_V1 = "held-at-v1"
    NO_V1 = "no-v1"
    V4_TESTS = "v4-tests"


@dataclass(frozen=True)
class RecipeFinding:
    """A fault in the feedstock. If the edit mends it, its line is one of the file as it was."""

    kind: Kind
    problem: Problem
    mended: bool = False


@dataclass(frozen=True)
class Change:
    """One file's bytes; None where there is no file."""

    path: Path
    before: bytes | None
    after: bytes | None
    origins: tuple[int, ...]
    """For each line of `after`, the number of the line of `before` that it is, or follows."""

    def patch(self, name: str) -> bytes:
        """A unified diff for `git apply` or `patch -p1`, in which the file is called `name`."""
        # Numbered, or difflib would pair up the lines of outputs that look alike.
        old = [b"%d\0%s" % pair for pair in enumerate(io.BytesIO(self.before or b""), start=1)]
        new = [
            b"%d\0%s" % pair
            for pair in zip(self.origins, io.BytesIO(self.after or b""), strict=True)
        ]
        old_name = b"/dev/null" if self.before is None else b"a/" + os.fsencode(name)
        new_name = b"/dev/null" if self.after is None else b"b/" + os.fsencode(name)
        numbered = difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name)
        lines = (re.sub(rb"\d+\0", b"", line, count=1) for line in numbered)
        unterminated = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + unterminated for line in lines)


@dataclass(frozen=True)
class Verification:
    """The outcome of rendering before and after. An edit that fails it is refused."""

    renderer: str
    jobs: tuple[str, ...] = ()
    """The CI jobs that were rendered and found right."""
    skipped: str | None = None
    """Why there was no check, or only a part of one."""


@dataclass(frozen=True)
class Edit:
    """The changes that bring a feedstock to the levels asked for. None is written yet."""

    folder: Path
    recipe: Path
    key: str
    levels_before: Mapping[str, tuple[int, ...]]
    """For each platform that has levels."""
    levels: Mapping[str, tuple[int, ...]]
    outputs: Mapping[str, str]
    """The role of each output."""
    jobs_are_counted: bool
    """Whether `jobs_added` rests on conda-smithy's files, and not on one job a platform."""
    jobs_added: int = 0
    shared_jobs: tuple[str, ...] = ()
    """The platforms on which each CI job builds all the levels, one after another."""
    changes: tuple[Change, ...] = ()
    mended: tuple[RecipeFinding, ...] = ()
    unmended: tuple[RecipeFinding, ...] = ()
    step: int | None = None
    """The step between the levels' build numbers, where this edit sets it."""
    raised_by: int = 0
    """What this edit adds to every build number, to stay above the builds that it drops."""


@dataclass(frozen=True)
class FeedstockResult:
    edit: Edit
    findings: tuple[RecipeFinding, ...]
    verification: Verification | None
    """None where nothing changes, or none was asked for."""
    written: bool
    rerendered: bool = False
    rerender_failure: Problem | None = None


@dataclass(frozen=True)
class Refusal:
    folder: Path
    problems: tuple[Problem, ...]
