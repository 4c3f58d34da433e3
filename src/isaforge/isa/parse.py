"""The `CPU` argument, which is the same for every command."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from isaforge.base.errors import IsaforgeError, did_you_mean, refuse_newer
from isaforge.base.text import decode, read_text
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import FEATURES, feature_named, level_named, prerequisites
from isaforge.isa.host import host_cpu
from isaforge.isa.models import GENERIC_MODELS, MODELS, model_named
from isaforge.isa.names import archspec_names, described_cpu, level_cpu, named_cpu
from isaforge.isa.pasted import cpus_in
from isaforge.isa.pasted.flag_words import flag_lists, is_other_flag
from isaforge.isa.pasted.machine import kind_of, marks_in, models_in

_FORMS = (
    "a CPU is host, a level (v2), an archspec name (nehalem), a QEMU or Proxmox type (kvm64), "
    "one of these with +avx or -aes, or a file that holds the output of lscpu"
)
HOW_TO_DESCRIBE = (
    "on that machine, save the output of `lscpu` (Linux), `sysctl machdep.cpu` (macOS), "
    "`coreinfo -f` (Windows) or `isaforge cpu --json`, with its whole list of flags"
)
MODEL_IS_NOT_ENOUGH = (
    "a model's name does not say which features a hypervisor or the firmware hides"
)
_JSON_SCHEMA = 1


def parse_cpu(text: str) -> Cpu:
    """The CPU that a name or a file describes. A file of several gives what all of them have."""
    return common_cpu(parse_cpus(text))


def parse_cpus(text: str) -> list[Cpu]:
    """Each CPU that a name, a file or `-` (standard input) describes."""
    if text == "-":
        return _described(decode(sys.stdin.buffer.read()), "standard input")
    # A name wins over a file of that name, which `./v2` still reaches.
    try:
        return [_named(text)]
    except IsaforgeError:
        if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return _described(read_text(Path(text)), text)
        if re.search(r"[/\\]|\.[a-z]+$", text):
            raise IsaforgeError(f"{text} does not exist", f"check the path; {_FORMS}") from None
        raise


def common_cpu(cpus: Sequence[Cpu]) -> Cpu:
    """The CPU that has only what every one of these has."""
    if len(cpus) == 1:
        return cpus[0]
    vendors = {cpu.vendor for cpu in cpus}
    return described_cpu(
        f"common to {len(cpus)} CPUs",
        frozenset.intersection(*(cpu.features for cpu in cpus)),
        vendors.pop() if len(vendors) == 1 else "generic",
        virtual=any(cpu.virtual for cpu in cpus),
    )


def _named(text: str) -> Cpu:
    # QEMU and Proxmox write `kvm64,+avx,aes=off` and `cputype=kvm64,flags=+aes;+pcid`.
    name, *switches = re.split("[,;]", re.sub(r"^cpu: *|cputype=|flags=", "", text.strip().lower()))
    # Names hold hyphens too (x86-64-v2, skylake-avx512), so the longest name is tried first.
    parts = re.split(r"(?=[+-])", name)
    for count in range(len(parts), 0, -1):
        if base := _plain("".join(parts[:count])):
            changes = [*parts[count:], *(each for word in switches for each in _switched(word))]
            return _changed(base, changes) if changes else base
    hint = did_you_mean(parts[0], ["host", *archspec_names(), *map(str.lower, MODELS)])
    raise IsaforgeError(f"unknown CPU {text!r}", f"{hint} {_FORMS}" if hint else _FORMS)


def _switched(word: str) -> list[str]:
    """The changes that one of QEMU's switches makes. Most of them concern only the kernel."""
    word = re.sub(r"^(.*)=(on|off)$", lambda set_to: "+-"[set_to[2] == "off"] + set_to[1], word)
    if feature_named(word[1:]):
        return [word]
    is_other = "=" in word or is_other_flag(word[1:].replace("-", "_"))
    return [] if is_other else re.findall("[+-]?[^+-]+", word.strip())


def _plain(name: str) -> Cpu | None:
    if name in ("host", "host-passthrough", "host-model"):
        return host_cpu()
    if level := level_named(name):
        return level_cpu(level)
    by_bare_name = {known.replace("_", ""): known for known in archspec_names()}
    if (known := by_bare_name.get(re.sub(r"[-_ ]", "", name))) and not name.endswith("-"):
        return named_cpu(known)
    if model := model_named(name):
        return replace(_named(MODELS[model]), name=model, virtual=model in GENERIC_MODELS)
    return None


def _changed(base: Cpu, changes: list[str]) -> Cpu:
    """Adding a feature adds what it rests on; taking one away takes what rests on it."""
    features = set(base.features)
    for change in changes:
        feature = feature_named(change[1:])
        if not feature:
            raise IsaforgeError(
                f"unknown feature {change[1:]!r} in {base.name}{''.join(changes)}",
                did_you_mean(change[1:], FEATURES) or "name a feature as Linux does, such as avx2",
            )
        if change[0] == "+":
            features |= {feature, *prerequisites(feature)}
        else:
            features -= {other for other in FEATURES if _rests_on(other, feature)}
    if "avx" in features:
        features.add("xsave")
    return described_cpu(base.name + "".join(changes), features, base.vendor, virtual=base.virtual)


def _rests_on(feature: str, other: str) -> bool:
    family = prerequisites(feature) | {feature}
    # The registers of AVX cannot be enabled without XSAVE.
    return other in family or (other == "xsave" and ("avx" in family or "xsave" in feature))


def _described(text: str, source: str) -> list[Cpu]:
    if not text.strip():
        raise IsaforgeError(f"{source} is empty", HOW_TO_DESCRIBE)
    cpus = _from_json(text, source) or cpus_in(text, Path(source).name)
    if cpus:
        return cpus
    model = next((f" ({model})" for _, model in models_in(text)), "")
    if kind_of(marks_in(text)) == "arm":
        raise IsaforgeError(
            f"{source} describes an Arm CPU{model}, and isaforge covers only x86-64",
            "if a program dies there, `isaforge explain` can still read its log",
        )
    why = f", only its model{model}; {MODEL_IS_NOT_ENOUGH}" if model else ""
    if flag_lists(text):
        why = ": its list is cut short, or is that of a 32-bit CPU"
    raise IsaforgeError(f"{source} does not list the flags of an x86-64 CPU{why}", HOW_TO_DESCRIBE)


def _from_json(text: str, source: str) -> list[Cpu]:
    """The CPUs of `isaforge cpu --json`; none where the text is something else."""
    try:
        document, _ = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))
    except (ValueError, RecursionError):
        return []
    if not isinstance(document, dict) or "cpus" not in document:
        return []
    try:
        refuse_newer(source, document.get("schema", _JSON_SCHEMA), _JSON_SCHEMA)
        return [_from_entry(entry) for entry in document["cpus"]]
    except (KeyError, TypeError, AttributeError) as error:
        message = f"{source} is not the JSON of `isaforge cpu`, with a schema and features"
        raise IsaforgeError(message, HOW_TO_DESCRIBE) from error


def _from_entry(entry: dict[str, Any]) -> Cpu:
    if not isinstance(entry["features"], list):
        raise TypeError
    features = frozenset(filter(None, map(feature_named, entry["features"])))
    name, vendor = str(entry.get("name") or "CPU"), str(entry.get("vendor") or "generic")
    return described_cpu(name, features, vendor, virtual=bool(entry.get("virtual")))
