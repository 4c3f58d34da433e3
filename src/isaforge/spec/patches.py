"""Applying a spec's patches to a copy of its source."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import Finished, run
from isaforge.base.programs import require_program

_OPTIONS = ("-p1", "--force", "--no-backup-if-mismatch", "--reject-file=-")
_LINES_SHOWN = 6


def apply_patches(patches: Iterable[Path], tree: Path) -> None:
    """In order. After a failure `tree` is half patched, and of no further use."""
    for patch in patches:
        tried = _patch(patch, tree, "--dry-run")
        # Only a trial in reverse tells a patch that upstream has taken from one that is wrong.
        if tried.status and not _patch(patch, tree, "--dry-run", "--reverse").status:
            message = f"{patch} does not apply: the source already has its changes"
            raise IsaforgeError(message, "remove it from source.patches")
        applied = _patch(patch, tree)
        if applied.status:
            lines = applied.output.strip().splitlines()[-_LINES_SHOWN:]
            raise IsaforgeError(
                "\n    ".join([f"{patch} does not apply:", *lines]),
                "make it again from this source with `git diff`, or remove it from source.patches",
            )


def _patch(patch: Path, tree: Path, *options: str) -> Finished:
    program = require_program("patch", "install it, as with `apt install patch`")
    return run([program, *_OPTIONS, *options, "--input", patch], cwd=tree, stderr=subprocess.STDOUT)
