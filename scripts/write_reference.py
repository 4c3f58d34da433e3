"""Write docs/commands.md from the commands' help, and docs/json.md from the JSON Schemas."""

import json
from importlib import resources
from pathlib import Path

import click

from isaforge.base.files import write_files
from isaforge.cli.root import root

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- `make docs` writes this page. -->"

COMMANDS = """\
# Commands

| exit status | meaning |
| --- | --- |
| 0 | All is well. There may be warnings, and optional checks may have been skipped aloud. |
| 1 | A finding: it does not run, a claim is broken, a file is out of date. |
| 2 | The job could not be done in full. An input that could not be read never counts as clean. |
| 130 | Interrupted. |

`isaforge run` passes on its command's status instead. Results go to standard output; progress,
warnings and errors go to standard error. Downloads and audit results are kept in
[a cache](servers.md#the-cache).

## Shell completion

Add the line for your shell to its start-up file:

```sh
eval "$(_ISAFORGE_COMPLETE=bash_source isaforge)"   # bash
eval "$(_ISAFORGE_COMPLETE=zsh_source isaforge)"    # zsh
_ISAFORGE_COMPLETE=fish_source isaforge | source    # fish
```
"""

JSON = """\
# JSON

With `--json`, a command prints one document, and nothing else, on standard output. Later releases
may add keys, but keep the meaning of every key below. The JSON Schemas ship in the package, in
`isaforge/report/schemas/`.
"""


def contexts(command=root, parent=None):
    """The context of each command that does something, in the order of `isaforge --help`."""
    context = click.Context(
        command, parent, command.name, terminal_width=96, **command.context_settings
    )
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if not (child := command.get_command(context, name)).hidden:
                yield from contexts(child, context)
    else:
        yield context


def commands_page():
    sections = [
        f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts()
    ]
    return "\n".join([NOTICE, COMMANDS, *sections])


def json_page():
    files = sorted((resources.files("isaforge.report") / "schemas").iterdir(), key=str)
    sections = []
    for file in files:
        schema = json.loads(file.read_text(encoding="utf-8"))
        table = "".join(
            f"| `{key}` | {kind} | {text} |\n" for key, kind, text in keys(schema, schema)
        )
        head = "| key | type | meaning |\n| --- | --- | --- |\n"
        sections.append(f"## {schema['title']}\n\nSchema: `{file.name}`\n\n{head}{table}")
    return "\n".join([NOTICE, JSON, *sections])


def keys(node, schema, prefix=""):
    """Each key below a node of a schema: its path, its type and its description."""
    for form in forms(node, schema):
        if isinstance(form.get("items"), dict):
            yield from keys(form["items"], schema, f"{prefix}[]")
        for name, child in form.get("properties", {}).items():
            path = f"{prefix}.{name}".lstrip(".")
            texts = (each.get("description") for each in [child, *forms(child, schema)])
            yield path, type_of(child, schema), next(filter(None, texts), "").replace("|", r"\|")
            yield from keys(child, schema, path)


def forms(node, schema):
    """The alternatives that a node allows, with references followed."""
    if "$ref" in node:
        return forms(schema["$defs"][node["$ref"].rpartition("/")[2]], schema)
    choices = node.get("anyOf") or node.get("oneOf")
    return [form for choice in choices for form in forms(choice, schema)] if choices else [node]


def type_of(node, schema):
    names = []
    for form in forms(node, schema):
        if "const" in form or "enum" in form:
            names += [f"`{json.dumps(value)}`" for value in form.get("enum") or [form["const"]]]
        else:
            names += [form["type"]] if isinstance(form["type"], str) else form["type"]
    return " or ".join(dict.fromkeys(names))


def pages():
    return {DOCS / "commands.md": commands_page(), DOCS / "json.md": json_page()}


if __name__ == "__main__":
    write_files(pages())
