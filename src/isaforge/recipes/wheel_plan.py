"""The wheel plan: all that another tool needs to build each level's wheel."""

from __future__ import annotations

import json

from isaforge.artifacts.platform_tags import manylinux_tag
from isaforge.levels.names import wheel_label
from isaforge.recipes.environment import level_environment
from isaforge.spec.model import Spec

_SCHEMA = 1


def wheel_plan(spec: Spec) -> str:
    """Without a glibc floor, the platform tag is known only once auditwheel has seen a wheel."""
    platform = manylinux_tag(spec.glibc) if spec.glibc else "linux_x86_64"
    interpreters = ["cp" + python.replace(".", "") for python in spec.pythons]
    levels = [
        {
            "level": level,
            "label": wheel_label(level),
            "tags": [f"{each}-{each}-{platform}" for each in interpreters],
            "environment": level_environment(spec, level),
        }
        for level in spec.levels
    ]
    plan = {"schema": _SCHEMA, "name": spec.name, "version": spec.version, "levels": levels}
    return json.dumps(plan, indent=2) + "\n"
