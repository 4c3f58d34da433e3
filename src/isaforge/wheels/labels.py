"""Giving a wheel the variant label of its level (PEP 825)."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from isaforge.artifacts.variant import NAMESPACE
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_files import ZipEntry, write_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.files import replacing
from isaforge.levels.names import wheel_label

VARIANT_FILE = "variant.json"

# uv silently ignores the labels unless the provider is named just so, and is not pinned.
_PREAMBLE = {
    "$schema": "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json",
    "default-priorities": {"namespace": [NAMESPACE]},
    "providers": {NAMESPACE: {"requires": ["x86-64-variant-provider"]}},
}


def label_wheel(wheel: Path, level: int, folder: Path) -> Path:
    """Write a copy of a wheel with the label of `level`, or with none at v1. Nothing is audited."""
    target = labelled_path(wheel, level, folder)
    with replacing(target) as scratch:
        write_labelled(wheel, level, scratch)
    return target


def labelled_path(wheel: Path, level: int, folder: Path) -> Path:
    return folder / str(WheelName.parse(wheel.name).with_label(wheel_label(level)))


def write_labelled(wheel: Path, level: int, target: Path) -> None:
    with open_wheel(wheel, verify=True) as source:
        members = dict(source.members)
        members.pop(f"{source.dist_info.name}/{VARIANT_FILE}", None)
        if label := wheel_label(level):
            variants = {label: {NAMESPACE: {"level": [f"v{level}"]}}}
            document = variants_text({**_PREAMBLE, "variants": variants})
            members[f"{source.dist_info.name}/{VARIANT_FILE}"] = ZipEntry.of(document)
        write_wheel(target, source.dist_info.name, members)


def variants_text(document: Mapping[str, object]) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"
