"""Rendering a recipe.yaml with the embedded rattler-build, in a process that can be stopped."""

from __future__ import annotations

import pickle
import subprocess
import sys

from isaforge.feedstock.verify.builds import Rendered, Rendering


def render_with_rattler(rendering: Rendering) -> Rendered:
    process = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.rattler_driver"],
        input=pickle.dumps(rendering),
        capture_output=True,
        timeout=rendering.seconds,
    )
    # It can crash as Python exits, with its answer given.
    try:
        rendered: Rendered = pickle.loads(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        return rendering.unanswered(process.stderr.decode(errors="replace"))
    return rendered
