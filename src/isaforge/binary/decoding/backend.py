"""The choice between the C extension and the Python that gives the same answers."""

from __future__ import annotations

import os
from importlib import import_module
from types import ModuleType


def backend() -> ModuleType:
    """The module to call `sweep`, `link` and `walk` of."""
    return _native() or import_module("isaforge.binary.decoding.portable")


def slow_path_warning() -> str | None:
    """What to tell the user, once, if the C extension is not in use."""
    if _native():
        return None
    remedy = (
        "unset ISAFORGE_PURE_PYTHON"
        if os.environ.get("ISAFORGE_PURE_PYTHON")
        else "install a C compiler, then reinstall isaforge"
    )
    return f"the audit is slower without its C extension, though its answers are the same: {remedy}"


def _native() -> ModuleType | None:
    if os.environ.get("ISAFORGE_PURE_PYTHON"):
        return None
    try:
        return import_module("isaforge.binary._native")
    except ImportError:
        return None
