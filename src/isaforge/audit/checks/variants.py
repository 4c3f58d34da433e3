"""Checks on the variant wheels of a release, taken together."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from isaforge.artifacts.claims import label_level
from isaforge.artifacts.model import Unreadable
from isaforge.artifacts.variant import NAMESPACE, Properties, level_in, read_variants
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit, code_digests
from isaforge.audit.findings import Finding
from isaforge.base.errors import IsaforgeError
from isaforge.levels.identical import identical_builds

_REINDEX = "write it again with `isaforge wheel index`"


@dataclass(frozen=True)
class _Variant:
    audit: ArtifactAudit
    name: WheelName
    variants: dict[str, Properties] | None
    metadata: dict[str, list[str]]

    @property
    def release(self) -> str:
        return f"{self.name.name} {self.name.version}"

    @property
    def folder(self) -> Path:
        return Path(self.audit.path).parent


@dataclass(frozen=True)
class _Index:
    variants: dict[str, Properties]
    names_provider: bool


def check_variants(
    audits: Iterable[ArtifactAudit], indexes: Sequence[Path]
) -> Iterator[Finding | Unreadable]:
    """`indexes` are variants.json files. Where none is a release's, one beside its wheels is."""
    yield from (each for each in map(_read_index, indexes) if isinstance(each, Unreadable))
    releases: dict[tuple[str, ...], list[tuple[ArtifactAudit, WheelName]]] = {}
    for audit in audits:
        if audit.kind == "wheel" and (name := WheelName.of(audit.path)):
            releases.setdefault(_release(name), []).append((audit, name))

    wheels_in = functools.cache(_wheels_in)
    for builds in releases.values():
        wheels = []
        for audit, name in builds:
            try:
                wheels.append(_read(audit, name))
            except (IsaforgeError, OSError) as error:
                yield Unreadable.because(audit.path, error)
        for wheel in wheels:
            yield from _label_against_variant_json(wheel)
        if any(wheel.name.label for wheel in wheels):
            yield from _wheels_against_index(wheels, indexes, wheels_in(wheels[0].folder))
            yield from _fallback(wheels, wheels_in)
            yield from _identical_code(wheels)
            yield from _metadata(wheels)


def _release(name: WheelName) -> tuple[str, ...]:
    """The same for the wheels that an installer chooses between by their labels."""
    return name.variants_filename, name.python, name.abi, name.system


def _wheels_in(folder: Path) -> list[WheelName]:
    return list(filter(None, map(WheelName.of, folder.glob("*.whl"))))


def _read(audit: ArtifactAudit, name: WheelName) -> _Variant:
    with open_wheel(Path(audit.path)) as wheel:
        metadata, variants = wheel.metadata, wheel.dist_info.variants()
    fields = {key: sorted(values) for key, values in metadata.by_name().items()}
    description = {"Description": metadata.description.split()}
    return _Variant(audit, name, variants, description | fields)


def _read_index(path: Path) -> _Index | Unreadable:
    try:
        data = path.read_bytes()
        variants = read_variants(data, str(path))
    except (IsaforgeError, OSError) as error:
        return Unreadable.because(path, error)
    return _Index(variants, NAMESPACE in str(json.loads(data).get("providers")))


def _label_against_variant_json(wheel: _Variant) -> Iterator[Finding]:
    label, variants = wheel.name.label, wheel.variants
    if variants is None:
        fault = label and f"is labelled {label}, but holds no variant.json"
    elif list(variants) != [label]:
        fault = (
            f"has {f'the label {label}' if label else 'no label'} in its name,"
            f" but {', '.join(variants) or 'none'} in its variant.json"
        )
    elif (named := label_level(label)) and named != (stated := level_in(variants[str(label)])):
        fault = f"is labelled {label}, but its variant.json asks for {_level(stated)}"
    else:
        fault = None
    if fault:
        remedy = "label the plain wheel with `isaforge wheel tag`; renaming one is not enough"
        yield Finding(wheel.audit.path, "variant-files", f"{wheel.name} {fault}.", remedy)


def _wheels_against_index(
    wheels: Sequence[_Variant], indexes: Sequence[Path], neighbours: Sequence[WheelName]
) -> Iterator[Finding | Unreadable]:
    filename = wheels[0].name.variants_filename
    places = [*indexes, *(wheel.folder / filename for wheel in wheels)]
    place = next((path for path in places if path.name == filename and path.is_file()), None)

    def finding(message: str, wheel: _Variant = wheels[0], *, warning: bool = False) -> Finding:
        return Finding(wheel.audit.path, "variant-files", message, _REINDEX, warning=warning)

    if place is None:
        if len(wheels) > 1:
            message = f"There is no {filename}, without which uv ignores the labelled wheels."
            yield finding(message, warning=True)
        return
    if isinstance(index := _read_index(place), Unreadable):
        yield index
        return

    listed = index.variants
    for wheel in wheels:
        label = wheel.name.label
        if label and label not in listed:
            yield finding(f"{filename} does not list {label}, so nothing installs it.", wheel)
        elif label and (own := (wheel.variants or {}).get(label, listed[label])) != listed[label]:
            theirs, ours = json.dumps(listed[label]), json.dumps(own)
            yield finding(f"{filename} gives {label} {theirs}, but its variant.json {ours}.", wheel)
    at_hand = [*neighbours, *(wheel.name for wheel in wheels)]
    present = {name.label for name in at_hand if name.variants_filename == filename}
    if absent := sorted(listed.keys() - present):
        yield finding(
            f"{filename} lists {', '.join(absent)}, of which no wheel is here.", warning=True
        )
    if any(NAMESPACE in each for each in listed.values()) and not index.names_provider:
        message = f"{filename} names no provider for {NAMESPACE}, so uv ignores its levels."
        yield finding(message, warning=True)


def _fallback(
    wheels: Sequence[_Variant], wheels_in: Callable[[Path], list[WheelName]]
) -> Iterator[Finding]:
    """One wheel alone is no release, and a fallback that was not named may lie beside the rest."""
    if len(wheels) < 2 or any(wheel.audit.claim.level == 1 for wheel in wheels):
        return
    first = wheels[0]
    for name in itertools.chain(*(wheels_in(wheel.folder) for wheel in wheels)):
        is_v1 = name.label in (None, "null") or label_level(name.label) == 1
        if is_v1 and _release(name) == _release(first.name):
            return
    yield Finding(
        first.audit.path,
        "fallback",
        f"{first.release} has no v1 fallback for {first.name.python}: pip, and every CPU below"
        f" v{min(wheel.audit.claim.level for wheel in wheels)}, will find no wheel.",
        "build it with -march=x86-64 too, and publish that wheel without a label",
    )


def _identical_code(wheels: Sequence[_Variant]) -> Iterator[Finding]:
    by_level = sorted(wheels, key=lambda wheel: wheel.audit.claim.level)
    for wheel, lower in identical_builds(by_level, lambda wheel: code_digests(wheel.audit)):
        if lower.audit.claim.level < (level := wheel.audit.claim.level):
            yield Finding(
                wheel.audit.path,
                "identical-code",
                f"The v{level} build of {wheel.release} has code identical to the"
                f" v{lower.audit.claim.level} build's: the flag never reached the compiler, or"
                " changed nothing.",
                "build each level in a fresh folder with `isaforge build`, or drop this level",
            )


def _metadata(wheels: Sequence[_Variant]) -> Iterator[Finding]:
    first, *others = sorted(wheels, key=lambda wheel: wheel.name.label or "")
    for wheel in others:
        keys = first.metadata.keys() | wheel.metadata.keys()
        if fields := sorted(k for k in keys if first.metadata.get(k) != wheel.metadata.get(k)):
            yield Finding(
                wheel.audit.path,
                "metadata",
                f"The metadata of {wheel.name} differs from that of {first.name} in"
                f" {', '.join(fields)}, and an installer reads only one of them.",
                "build every level from the same source and settings",
            )


def _level(level: int | None) -> str:
    return f"v{level}" if level else "no level"
