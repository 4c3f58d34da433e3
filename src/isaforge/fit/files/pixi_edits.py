"""Amendments as entries of a pixi manifest."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from packaging.requirements import Requirement

from isaforge.conda.channels.records import parse_spec
from isaforge.fit.files.model import Amendments, CondaList, PackageList, PypiList
from isaforge.fit.files.text import MARK, Splice, marked, next_line
from isaforge.fit.files.toml_text import Key, TomlText
from isaforge.fit.pypi.inputs import parsed
from isaforge.fit.search.results import Amendment


def pixi_splices(
    toml: TomlText, homes: Mapping[PackageList, Key], amendments: Amendments
) -> Iterator[Splice]:
    """`homes` has, for each list, the target table that takes its amendments."""
    tables: dict[Key, dict[str, str]] = {}
    for listed, home in homes.items():
        entries = listed.specs if isinstance(listed, CondaList) else listed.wanted.requested
        for change in amendments[listed]:
            if change.kind == "swap":
                yield from toml.source.swapping(change, entries)
                continue
            table, name, value = _setting(listed, change, amendments[listed])
            line = marked(f"{_key(name)} = {value}", change)
            tables.setdefault((*home, table), {}).setdefault(name, line)
    for key, lines in tables.items():
        yield _into_table(toml, key, lines)


def _setting(
    listed: PackageList, change: Amendment, changes: Sequence[Amendment]
) -> tuple[str, str, str]:
    """The table, key and value for an amendment.

    A target's entry replaces the general one, so it repeats what the user asked of that package.
    """
    if isinstance(listed, PypiList):
        ours = [Requirement(e.spec) for e in changes if e.name == change.name and e.kind != "swap"]
        theirs = (parsed(each) for each in listed.wanted.requested if each.name == change.name)
        asked = [*filter(None, theirs), *ours]
        version = ",".join(dict.fromkeys(str(each.specifier) for each in asked if each.specifier))
        extras = sorted({extra for each in asked for extra in each.extras})
        index = listed.wanted.options.index_of.get(change.name)
        return "pypi-dependencies", change.name, _value(version, extras=extras, index=index)
    spec = parse_spec(change.spec)
    name, is_bound = spec.name.normalized, change.kind == "bound"
    entries = listed.constraints if is_bound else listed.specs
    specs = [*(parse_spec(e.text.rpartition("::")[2]) for e in entries if e.name == name), spec]
    versions = [str(each.version) for each in specs if each.version not in (None, "*")]
    version = ",".join(
        f"({each})" if "|" in each and len(versions) > 1 else each for each in versions
    )
    build = next((str(each.build) for each in reversed(specs) if each.build), None)
    return "constraints" if is_bound else "dependencies", name, _value(version, build=build)


def _value(version: str, **others: object) -> str:
    fields = {"version": version or "*"} | {key: value for key, value in others.items() if value}
    pairs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in fields.items())
    return f"{{ {pairs} }}" if len(fields) > 1 else json.dumps(fields["version"])


def _key(name: str | int) -> str:
    return str(name) if re.fullmatch(r"[\w-]+", str(name), re.ASCII) else json.dumps(name)


def _into_table(toml: TomlText, key: Key, lines: dict[str, str]) -> Splice:
    text, added = toml.source.text, "".join(lines.values())
    if taken := lines.keys() & toml.get(key, dict).keys():
        name = min(taken)
        remedy = (
            "move that entry to the table for all platforms, or edit it: " + lines[name].strip()
        )
        raise toml.error((*key, name), "has to change, and is yours", remedy)
    if key in toml.headers:
        return Splice(next_line(text, toml.headers[key]), added)
    header = ".".join(map(_key, key))
    if toml.get(key, dict) or any(key[:end] in toml.offsets for end in range(len(key) + 1)):
        raise toml.error(key, "is written inline", f"give it a [{header}] header of its own")
    return Splice(len(text), f"\n[{header}]  {MARK}\n{added}")
