"""conda's `environment.yml`, with its `pip:` section."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML, nodes

from isaforge.artifacts.subdirs import host_platform
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.yaml import Fields, parse_yaml
from isaforge.conda.channels.records import name_in, parse_spec
from isaforge.fit.entry import Entry
from isaforge.fit.files.model import Amendments, CondaList, PypiList, UserFile, with_marker
from isaforge.fit.files.requirements import RequirementsReader
from isaforge.fit.files.text import Splice, UserText, extending, indent_at, marked, next_line
from isaforge.fit.search.results import Amendment

_EXAMPLE = "list the packages under `dependencies:`, each on a line such as `  - numpy`"


def read_environment_yml(path: Path, source: UserText) -> UserFile:
    top = _top_level(source)
    dependencies = _list(top.get("dependencies"), "dependencies", source)
    if not dependencies.value:
        raise source.error(None, "lists no dependencies", _EXAMPLE)
    specs, pip_section = [], None
    for item in dependencies.value:
        for key, value in item.value if isinstance(item, nodes.MappingNode) else [(None, item)]:
            if key and key.value == "pip":
                pip_section = _list(value, "pip", source)
            elif not key or _selects(key, source):
                specs += [conda_entry(each) for each in [_entry(value, source)] if each.text]
    channels = (
        _entry(each, source) for each in _list(top.get("channels"), "channels", source).value
    )
    conda = CondaList(tuple(specs), tuple(channels))

    reader = RequirementsReader(source.name, path.parent)
    for line in (_entry(each, source) for each in (pip_section.value if pip_section else ())):
        reader.take(line.text, line)
    pypi = PypiList(reader.finish(), label="pip", beside=conda)

    def splices(amendments: Amendments) -> Iterator[Splice]:
        # The inner list goes first, since the two may end on the same line.
        if pip_section and (changes := amendments.get(pypi)):
            texts = [with_marker(each, pypi.wanted.requested) for each in changes]
            yield from _amending(source, pip_section, pypi.wanted.requested, changes, texts)
        texts = [each.spec for each in amendments[conda]]
        yield from _amending(source, dependencies, conda.specs, amendments[conda], texts)

    lists = (conda, pypi) if pypi.wanted.requested else (conda,)
    named = [] if "name" in top else ["-n", "fitted"]
    return UserFile(
        source,
        lists,
        splices,
        lambda to: ["conda", "env", "create", "-f", str(to), *named],
        tuple(reader.relative_paths(source)),
    )


def conda_entry(entry: Entry) -> Entry:
    """The entry with its package's name. Raises unless it is a spec."""
    try:
        parse_spec(entry.text.rpartition("::")[2])
        return replace(entry, name=name_in(entry.text))
    except IsaforgeError as error:
        raise entry.error(error.message, error.remedy) from None


def _amending(
    source: UserText,
    listed: nodes.SequenceNode,
    entries: Sequence[Entry],
    changes: Sequence[Amendment],
    texts: Sequence[str],
) -> Iterator[Splice]:
    added = [(text, each) for text, each in zip(texts, changes, strict=True) if each.kind != "swap"]
    for change in changes:
        if change.kind == "swap":
            yield from source.swapping(change, entries)
    if added and listed.flow_style:
        lines = [marked(json.dumps(text) + ",", change) for text, change in added]
        opener = source.text.index("[", listed.start_mark.index)
        yield from extending(source.text, opener, lines, closing_indent="    ")
    elif added:
        last = next(each for each in reversed(listed.value) if _is_plain_item(each, listed))
        indent = indent_at(source.text, last.start_mark.index)
        lines = [indent + marked(f"- {_scalar(text)}", change) for text, change in added]
        if isinstance(last, nodes.ScalarNode):
            yield Splice(next_line(source.text, last.end_mark.index - 1), "".join(lines))
        else:
            yield Splice(source.text.rfind("\n", 0, last.start_mark.index) + 1, "".join(lines))


def _is_plain_item(item: nodes.Node, listed: nodes.SequenceNode) -> bool:
    """Whether our lines can go beside it. An alias has the place of its anchor."""
    is_here = listed.start_mark.index <= item.start_mark.index
    return (is_here and isinstance(item, nodes.ScalarNode)) or item is listed.value[0]


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"\w[^#:]*", text) else json.dumps(text)


def _top_level(source: UserText) -> dict[str, nodes.Node]:
    try:
        document = parse_yaml(source.readable, source.name)
    except InvalidInputError as error:
        renumbered = (replace(p, line=p.line and source.line(p.line)) for p in error.problems)
        raise InvalidInputError(renumbered) from None
    if not isinstance(document, Fields):
        raise source.error(None, "is not a conda environment file", _EXAMPLE)
    # Our own reader of YAML gives lines, and an edit needs offsets.
    root = YAML(typ="safe", pure=True).compose(source.readable)
    return {key.value: value for key, value in root.value}


def _list(node: nodes.Node | None, key: str, source: UserText) -> nodes.SequenceNode:
    if isinstance(node, nodes.SequenceNode):
        return node
    if node and node.value:
        raise source.error(source.line_at(node.start_mark.index), f"{key} must be a list", _EXAMPLE)
    return nodes.SequenceNode("", [])


def _entry(node: nodes.Node, source: UserText) -> Entry:
    line = source.line_at(node.start_mark.index)
    if not isinstance(node, nodes.ScalarNode):
        raise source.error(line, "a package or a channel must be one line of text", _EXAMPLE)
    return Entry(node.value.strip(), None, source.name, line)


def _selects(key: nodes.Node, source: UserText) -> bool:
    """mamba's `sel(linux): package`."""
    if not (selector := re.fullmatch(r"sel\((\w+)\)", str(key.value))):
        line = source.line_at(key.start_mark.index)
        raise source.error(line, f"`{key.value}:` is not a package", _EXAMPLE)
    system = host_platform().partition("-")[0]
    return selector[1] == system or (selector[1] == "unix" and system != "win")
