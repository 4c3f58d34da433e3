"""The levels that a feedstock's variant config lists."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from isaforge.feedstock.parse.document import Document, indented
from isaforge.feedstock.parse.expressions import Scope
from isaforge.feedstock.parse.outline import DOCUMENT_END, Node
from isaforge.feedstock.parse.platforms import (
    ARM,
    X86_PLATFORMS,
    platform_condition,
    platform_variables,
)
from isaforge.isa.features import LEVELS

LEVEL_KEYS = ("microarch_level", "x86_64_microarch_level")
"""conda-forge's usual name for the variant key, which is the one that we write, and its other."""


class VariantConfig(Document):
    def __init__(self, recipe_file: Path) -> None:
        names = ["conda_build_config.yaml"]
        if recipe_file.name == "recipe.yaml":
            names.insert(0, "variants.yaml")
        # conda-smithy's linter allows a recipe only one of the two.
        present = [name for name in names if recipe_file.with_name(name).exists()]
        super().__init__(recipe_file.with_name((present or names)[0]))

    def values(self) -> dict[str, list[str]]:
        """What each key is given, on any platform."""
        keys = {node.key for node in self.root.children if node.key}
        return {key: [entry.text for entry in self._entries(key)] for key in keys}

    def levels(self, key: str, platform: str) -> tuple[int, ...]:
        entries = [entry for entry in self._entries(key) if _may_apply(entry, platform)]
        return tuple(sorted({self._level(key, entry) for entry in entries}))

    def add_levels(self, key: str, levels: Sequence[int], platforms: Collection[str]) -> None:
        """List the levels that are not there yet, the way in which the others are listed."""
        listed = {level for platform in platforms for level in self.levels(key, platform)}
        missing = [level for level in levels if level not in listed]
        if not missing:
            return
        if not self.root.find(key):
            # With no value on other architectures, the key stays out of their hashes.
            condition = platform_condition(platforms)
            entries = self.entries([str(level) for level in levels], condition)
            self._append(self.under(key, entries, condition))
            return
        self._refuse_if_zipped(key)
        for level in missing:
            self._add_level(key, level, platforms)

    def drop_levels(self, key: str, levels: Collection[int]) -> None:
        while doomed := [
            entry
            for entry in self._entries(key)
            if any(_may_apply(entry, platform) for platform in X86_PLATFORMS)
            and self._level(key, entry) in levels
        ]:
            self._refuse_if_zipped(key)
            self.remove(doomed[0])

    def _append(self, lines: Sequence[str]) -> None:
        for node in self.root.children:
            if not node.key and node.value.startswith("{"):
                by_hand = "take the braces out, and write each key on a line of its own"
                raise self.refusal(node.line, "cannot add to a mapping in braces", by_hand)
        ends = (at for at, line in enumerate(self.lines) if line.rstrip() == DOCUMENT_END)
        self.insert(next(ends, len(self.lines)), lines)

    def _add_level(self, key: str, level: int, platforms: Collection[str]) -> None:
        entries = [e for e in self._entries(key) if any(_may_apply(e, p) for p in platforms)]
        models = [
            entry
            for entry in entries
            if all(
                _may_apply(entry, platform) == (platform in platforms)
                for platform in (*X86_PLATFORMS, ARM)
            )
        ] or [entry for entry in entries if entry.text != "1"]
        if models:
            model = _whole_item(models[-1])
            lines = self._copy(models[-1], level)
        elif entries:
            model = _whole_item(entries[-1])
            value = entries[-1].value.replace("1", str(level))
            lines = indented(self.entries([value], platform_condition(platforms)), model.indent)
        else:
            by_hand = f"list level {level} under it, for {platform_condition(platforms)}"
            raise self.refusal(self.root.find(key)[0].line, f"{key} lists no level", by_hand)
        peers = [e for e in entries if _whole_item(e).parent is model.parent]
        lower = [_whole_item(entry) for entry in peers if self._level(key, entry) < level]
        self.insert(lower[-1].end if lower else _whole_item(peers[0]).line, lines)

    def _copy(self, entry: Node, level: int) -> list[str]:
        """The lines of an entry, with another level and no comment but its selector."""
        line = self.lines[entry.line]
        rest = line[entry.column + len(entry.value) :]
        selector = f"{rest[: rest.index('#')]}# [{entry.selector}]" if entry.selector else ""
        copy = line[: entry.column] + entry.value.replace(entry.text, str(level)) + selector
        return [*self.lines[_whole_item(entry).line : entry.line], copy]

    def _entries(self, key: str) -> list[Node]:
        return [entry for node in self.root.find(key) for entry in node.items()]

    def _level(self, key: str, entry: Node) -> int:
        if entry.key == key or entry.text not in map(str, LEVELS):
            by_hand = f"write {key} as a list with one level, 1 to 4, on each line"
            raise self.refusal(entry.line, f"cannot read the levels in {entry.text}", by_hand)
        return int(entry.text)

    def _refuse_if_zipped(self, key: str) -> None:
        for node in (node for group in self.root.find("zip_keys") for node in group.walk()):
            if key in node.value:
                by_hand = "add or drop the level by hand, with a value for each key in its group"
                raise self.refusal(node.line, f"{key} is zipped with other keys", by_hand)


def _may_apply(node: Node, platform: str) -> bool:
    return True in Scope([], platform_variables(platform)).truth(node.conditions(), node.line)


def _whole_item(entry: Node) -> Node:
    """`then: 3` belongs to the list item that holds its `if`."""
    return entry.parent if entry.key and entry.parent else entry
