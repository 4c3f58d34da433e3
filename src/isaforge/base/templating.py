"""Rendering the templates that ship in the package."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Iterator

import jinja2


@functools.cache
def _environment() -> jinja2.Environment:
    # Recipes and workflows use {{ }} and {% %} themselves, so ours are << >> and <% %>.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("isaforge.templates", ""),
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["shell"] = shlex.quote
    return environment


def render_template(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


def stream_template(template: str, /, **values: object) -> Iterator[str]:
    """The same text, piece by piece."""
    return _environment().get_template(template).generate(values)
