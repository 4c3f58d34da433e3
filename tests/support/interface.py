"""All that a program may rely on, as one fact a line: commands, flags, JSON keys, the Python API.

`python tests/support/interface.py` prints the facts of this checkout. At a release, save them in
tests/data/released/.
"""

import dataclasses
import inspect
import json
from importlib import resources

import click

import isaforge
from isaforge.cli.root import root


def command_facts(command=root, path="isaforge"):
    yield f"command {path}"
    for param in command.params:
        yield from _parameter_facts(param, path)
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield f"argument {path} #{position}"
        if not argument.required:
            yield f"argument {path} #{position} may be left out"
        if argument.nargs == -1:
            yield f"argument {path} #{position} may be repeated"
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_facts(command.get_command(None, name), f"{path} {name}")


def _parameter_facts(param, path):
    if not isinstance(param, click.Option):
        return
    for name in param.opts + param.secondary_opts:
        option = f"option {path} {name}"
        yield f"{option} {'is a flag' if param.is_flag else 'takes a value'}"
        if not param.required:
            yield f"{option} may be left out"
        if param.multiple:
            yield f"{option} may be repeated"
        for choice in getattr(param.type, "choices", ()):
            yield f"{option} takes {choice}"


def json_facts():
    for file in (resources.files("isaforge.report") / "schemas").iterdir():
        schema = json.loads(file.read_text(encoding="utf-8"))
        yield from _key_facts(schema, schema, f"json {file.name} $")


def _key_facts(node, schema, path):
    if "$ref" in node:
        yield from _key_facts(schema["$defs"][node["$ref"].rpartition("/")[2]], schema, path)
    for form in node.get("anyOf") or node.get("oneOf") or ():
        yield from _key_facts(form, schema, path)
    types = node.get("type", [])
    for name in [types] if isinstance(types, str) else types:
        yield f"{path} may be {name}"
    for value in [node["const"]] if "const" in node else node.get("enum", ()):
        yield f"{path} may be {json.dumps(value)}"
    for name in node.get("required", ()):
        yield f"{path}.{name} is always there"
    for name, child in node.get("properties", {}).items():
        yield from _key_facts(child, schema, f"{path}.{name}")
    for keyword, step in [("items", "[]"), ("additionalProperties", ".*")]:
        if isinstance(node.get(keyword), dict):
            yield from _key_facts(node[keyword], schema, path + step)


def python_facts():
    for name in isaforge.__all__:
        value = getattr(isaforge, name)
        yield f"python {name}"
        if inspect.isfunction(value) or inspect.isfunction(value.__init__):
            yield from _signature_facts(name, value)
        if inspect.isclass(value):
            yield from _class_facts(name, value)


def _class_facts(name, cls):
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in isaforge.__all__:
            yield f"python {name} is a {base.__name__}"
    fields = (
        [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    for attribute in {*fields, *dir(cls)} - set(dir(Exception)):
        if not attribute.startswith("_"):
            yield f"python {name}.{attribute}"
            if attribute not in fields and inspect.isfunction(method := getattr(cls, attribute)):
                yield from _signature_facts(f"{name}.{attribute}", method)


def _signature_facts(name, function):
    required = []
    for position, each in enumerate(inspect.signature(function).parameters.values(), 1):
        by = "keyword" if each.kind is each.KEYWORD_ONLY else f"keyword or as #{position}"
        yield f"python {name}() takes {each.name} by {by}"
        required += [each.name] if each.default is each.empty else []
    yield f"python {name}() needs only ({', '.join(required)})"


def facts():
    return {*command_facts(), *json_facts(), *python_facts()}


if __name__ == "__main__":
    print(*sorted(facts()), sep="\n")
