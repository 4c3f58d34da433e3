"""Writing a value into a spec as a person would, with no more quotes than it needs."""

from __future__ import annotations

import re

from isaforge.base.escaping import yaml_text
from isaforge.base.yaml import quoted

_PLAIN = re.compile(r"(?!.*(: | #))[A-Za-z][ -~]*( |://)[ -~]*[!-9;-~]")


def spelled(text: str, *, in_flow: bool = False) -> str:
    """`in_flow`: it stands between brackets or braces."""
    if in_flow and re.search(r"[][{},:?]", text):
        return quoted(text)
    return text if _PLAIN.fullmatch(text) else yaml_text(text)
