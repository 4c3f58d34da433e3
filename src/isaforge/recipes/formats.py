"""The two recipe formats: how each spells text, expressions and conditional lists."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from isaforge.base import escaping
from isaforge.recipes.selectors import all_of, condition_for
from isaforge.spec.markers import split_marker
from isaforge.spec.model import is_pin

# Words in which YAML, Jinja and conda-build's selectors all find nothing of their own.
_HARMLESS_PHRASE = re.compile(r"(?!.*(#|: |\{[{%]|[]: ]\Z))[A-Za-z][!-~]* [ -~]+")


@dataclass(frozen=True)
class Entry:
    """One item of a list in a recipe, as it is written there."""

    value: str
    condition: str = ""


@dataclass(frozen=True)
class RecipeFormat:
    file: str
    builder: str
    variants_file: str
    batch_file: str
    escaped: Callable[[str], str]
    """Writes a user's text so that it stays text."""
    has_selectors: bool
    """Whether conditions are `# [selectors]`, and not `if` and `then`."""

    def text(self, text: str) -> str:
        """With quotes and escapes only where they are needed."""
        return text if _HARMLESS_PHRASE.fullmatch(text) else self.escaped(text)

    def jinja(self, expression: str) -> str:
        return ("{{ " if self.has_selectors else "${{ ") + expression + " }}"

    def python_range(self, start: int | None, stop: int | None) -> str:
        """The condition that Python's minor version is from `start`, and below `stop`."""
        bounds = [(sign, minor) for sign, minor in ((">=", start), ("<", stop)) if minor]
        if self.has_selectors:
            return " and ".join(f"py{sign}3{minor}" for sign, minor in bounds)
        return 'match(python, "{}")'.format(",".join(f"{sign}3.{minor}" for sign, minor in bounds))

    def requirements(self, requirements: Iterable[str], condition: str = "") -> list[Entry]:
        """Each one once, with its marker as a condition. One that never applies is left out."""
        entries = []
        for requirement, marker in map(split_marker, dict.fromkeys(requirements)):
            own = condition_for(marker, self.python_range) if marker else True
            if own is not False:
                both = all_of(condition, "" if own is True else own)
                entries.append(Entry(self.text(requirement), both))
        return entries

    def run_exports(self, name: str, exports: Iterable[str]) -> list[Entry]:
        """`x.x` pins the package itself, up to its next minor version."""
        bound = "max_pin" if self.has_selectors else "upper_bound"
        return [
            entry
            for export in exports
            for entry in (
                [Entry(self.jinja(f'pin_subpackage("{name}", {bound}="{export}")'))]
                if is_pin(export)
                else self.requirements([export])
            )
        ]

    def section(self, key: str, entries: Iterable[Entry | str], indent: int) -> str:
        """The lines of a key and its list, or none if the list is empty. A string is plain text."""
        listed = [each if isinstance(each, Entry) else Entry(self.text(each)) for each in entries]
        lines = [f"{key}:"] if listed else []
        for condition, group in itertools.groupby(listed, lambda entry: entry.condition):
            lines += [f"  {line}" for line in self._items([e.value for e in group], condition)]
        return "".join(f"{' ' * indent}{line}\n" for line in lines)

    def _items(self, values: list[str], condition: str) -> list[str]:
        if not condition:
            return [f"- {value}" for value in values]
        if self.has_selectors:
            return [f"- {value}  # [{condition}]" for value in values]
        if len(values) == 1:
            return [f"- if: {condition}", f"  then: {values[0]}"]
        return [f"- if: {condition}", "  then:", *(f"    - {value}" for value in values)]


RECIPE_YAML = RecipeFormat(
    "recipe.yaml", "rattler-build", "variants.yaml", "build.bat", escaping.recipe_text, False
)
META_YAML = RecipeFormat(
    "meta.yaml", "conda-build", "conda_build_config.yaml", "bld.bat", escaping.meta_text, True
)
FORMATS = {each.file: each for each in (RECIPE_YAML, META_YAML)}
