"""Writing a user's text into recipes and scripts so that it stays text."""

from __future__ import annotations

import json
import re
import subprocess

from isaforge.base.yaml import quoted

_PLAIN = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)(\.\./|[A-Za-z_])([\w .,/+<>=*!-]|:/)*(?<! )",
    re.ASCII,
)


def yaml_text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else quoted(text)


def meta_text(text: str) -> str:
    """For meta.yaml, in which Jinja and `# [selectors]` are read before the YAML is."""
    return yaml_text(text).replace("{", r"\x7b").replace("#", r"\x23")


def recipe_text(text: str) -> str:
    """For recipe.yaml, in which Jinja is read after the YAML, so must itself give the text."""
    if not re.search(r"\{[{%#]", text):
        return yaml_text(text)
    literal = json.dumps(text, ensure_ascii=False).replace("{", r"\u007b").replace("}", r"\u007d")
    return quoted("${{ " + literal + " }}")


def workflow_expressionless(text: str) -> str:
    """For a GitHub workflow, which reads its expressions in the same way."""
    return text.replace("${{", "${{ '${{' }}")


def workflow_text(text: str) -> str:
    return yaml_text(workflow_expressionless(text))


def batch_text(text: str) -> str:
    """For cmd.exe, outside quotes."""
    return re.sub(r'[\^&|<>()"]', r"^\g<0>", text).replace("%", "%%")


def batch_word(text: str) -> str:
    """One argument of a program that cmd.exe starts."""
    return batch_text(subprocess.list2cmdline([text]))
