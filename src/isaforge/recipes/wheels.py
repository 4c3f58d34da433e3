"""All that another tool needs to build each level's wheel."""

from __future__ import annotations

import json
import re
import shlex

from isaforge.artifacts.platform_tags import manylinux_tag
from isaforge.base.templating import render_template
from isaforge.levels.flags import gcc_10_flags
from isaforge.levels.names import wheel_label
from isaforge.recipes.scripts import HEADER, level_environment, level_script
from isaforge.spec.model import Spec
from isaforge.spec.pythons import wheel_tags

_SCHEMA = 1
_IMAGES = {"2.17": "manylinux2014", "2.28": "manylinux_2_28", "2.34": "manylinux_2_34"}


def wheel_files(spec: Spec, *, with_workflow: bool) -> dict[str, str]:
    files = {"plan.json": _plan(spec), "level.sh": level_script(spec)}
    if with_workflow:
        files["cibuildwheel_level.py"] = render_template(
            "build/cibuildwheel_level.py.j2",
            header=HEADER,
            image=_IMAGES.get(spec.glibc or "", ""),
            config_settings=shlex.join(_config_settings(spec.build.args)),
            gcc_10_flags={level: gcc_10_flags(level) for level in spec.levels},
            literal=json.dumps,
        )
    return files


def _plan(spec: Spec) -> str:
    """Without a glibc floor, the platform tag is known only once auditwheel has seen a wheel."""
    platform = manylinux_tag(spec.glibc) if spec.glibc else "linux_x86_64"
    tags = [
        f"{python_tag}-{'abi3' if spec.is_abi3(python) else abi_tag}-{platform}"
        for python in spec.built_pythons
        for python_tag, abi_tag in [wheel_tags(python)]
    ]
    levels = [
        {
            "level": level,
            "label": wheel_label(level),
            "tags": tags,
            "environment": level_environment(spec, level),
        }
        for level in spec.levels
    ]
    plan = {"schema": _SCHEMA, "name": spec.name, "version": spec.version, "levels": levels}
    return json.dumps(plan, indent=2) + "\n"


def _config_settings(args: tuple[str, ...]) -> list[str]:
    settings = (re.sub(r"^(-C|--config-settings?=?)", "", arg) for arg in args)
    return [setting for setting in settings if setting and not setting.startswith("-")]
