"""Rendering a recipe.yaml with the embedded rattler-build, in a process that can be stopped."""

from __future__ import annotations

import pickle

from isaforge.base.process import own_module, run
from isaforge.feedstock.verify.builds import Rendered, Rendering


def render_with_rattler(rendering: Rendering) -> Rendered:
    driver = own_module(f"{__package__}.rattler_driver")
    process = run(driver, given=pickle.dumps(rendering), seconds=rendering.seconds)
    # It can crash as Python exits, with its answer given.
    try:
        rendered: Rendered = pickle.loads(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        return rendering.unanswered(process.errors)
    return rendered
