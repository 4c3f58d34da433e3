"""The rules by which conda-forge's bot changes a recipe, for tests to apply."""

import re

_COUNTERS = ("build_number", "build", "number")


def rebuild(recipe):
    """As for a migration: one more build."""
    _renumber(recipe, lambda old: old + 1)


def release(recipe, version=None, sha256=None):
    """As for a new version: that, its checksum, and the first build."""
    text = recipe.read_text()
    if version and recipe.name == "meta.yaml":
        text, found = re.subn(r"(\{% set version = ).*( %\})", rf'\1"{version}"\2', text)
        assert found, "the bot needs a variable for the version"
        text = text.replace(":  # [", ":   # [")
    elif version:
        text = re.sub(r"(?m)^( +version: ).*", rf'\1"{version}"', text, count=1)
    recipe.write_text(re.sub(r"(?<=sha256: ).*", sha256, text) if sha256 else text)
    _renumber(recipe, lambda old: 0)


def _renumber(recipe, new):
    text = recipe.read_text()
    recipe.write_text((_in_meta if recipe.name == "meta.yaml" else _in_recipe)(text, new))


def _in_meta(text, new):
    """Each line that gives a plain number is written anew, and loses whatever followed it."""
    text = re.sub(r"(?m)^( *number:) *(\d+).*", lambda m: f"{m[1]} {new(int(m[2]))}", text)
    setting = r'(?m)^( *)\{% *set (build_number|build) *= *"?(\d+)"? *%\}.*'
    return re.sub(setting, lambda m: f"{m[1]}{{% set {m[2]} = {new(int(m[3]))} %}}", text)


def _in_recipe(text, new):
    """The first counter of the context is overwritten, or else every build's number."""
    seen = re.search(r"(?:build|number):\s*(\d+)", text)
    number = new(int(seen[1]) if seen else 0)
    context = re.search(r"(?m)^context:\n(?:(?: .*)?\n)*", text)
    counter = re.compile(rf"(?m)^ +(?:{'|'.join(_COUNTERS)}):(.*)")
    if context and (found := counter.search(text, *context.span())):
        return f"{text[: found.start(1)]} {number}{text[found.end(1) :]}"
    return re.sub(r"(?m)^( +number:).*", rf"\1 {number}", text)
