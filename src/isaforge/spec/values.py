"""The kinds of value in a spec. Each function returns the value, or says what is wrong with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.requirements import InvalidRequirement, Requirement
from rattler import MatchSpec
from rattler.exceptions import InvalidMatchSpecError
from rattler_build import RattlerBuildError, Stage0Recipe

from isaforge.base.errors import IsaforgeError, did_you_mean
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact
from isaforge.spec.markers import parse_marker, split_marker, with_marker
from isaforge.spec.model import is_pin

_OLD_GNU_NAME = r"(?<![\w-])((?:[AL]?GPL|GFDL)-\d\.\d)(\+)?(?![\w-])"


def matching(pattern: str, what: str, remedy: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise IsaforgeError(f"{text!r} is not {what}", remedy)
        return text

    return parse


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            remedy = did_you_mean(text.lower(), choices) or f"use one of {', '.join(choices)}"
            raise IsaforgeError(f"{text!r} is unknown", remedy)
        return text

    return parse


package_name = matching(
    r"[a-z0-9_][a-z0-9_.-]*", "a package name", "use small letters, digits, `-`, `_` and `.`"
)
version = matching(
    r"(\d+!)?[a-zA-Z\d]+([._][a-zA-Z\d]+)*(\+[a-zA-Z\d]+([._][a-zA-Z\d]+)*)?",
    "a conda version",
    "use digits, letters and dots, as in 1.2.0rc1",
)
python_version = matching(r"3\.\d{1,2}", "a Python version", "give two numbers, as in 3.12")
python_build = matching(
    r"3\.(\d{1,2}|(1[3-9]|[2-9]\d)t)",
    "a Python version",
    "give two numbers, as in 3.12; from 3.13 on, a `t` after them means free-threaded",
)
glibc_version = matching(r"2\.\d\d", "a glibc version", "use 2.17, 2.28 or 2.34")
cuda_version = matching(r"\d+\.\d", "a CUDA version", "give two numbers, as in 12.9")
capability = matching(r"\d{1,2}\.\d", "a compute capability", "give two numbers, as in 8.6")
sha256 = matching(r"[\da-fA-F]{64}", "a SHA-256 checksum", "paste what `sha256sum FILE` prints")
module_name = matching(r"(?!\d)\w+(\.(?!\d)\w+)*", "a module", "write it as `import` does")
variable_name = matching(r"(?!\d)\w+", "a variable's name", "use letters, digits and `_`")
one_line = matching(r"[^\0\r\n]*", "one line of text", "remove the line break")
_digits = matching(r"\d{1,9}", "a whole number", "use 0, 1, 2 and so on")
_url = matching(r"(https?|file)://[^\s\0]+", "a URL", "begin it with https://, and encode spaces")


def lone_argument(text: str) -> str:
    """Taken whole, `-DA=1 -DB=2` would silently set A alone."""
    if re.search(r"\s", text):
        remedy = "write a list with one item for each argument, as in [-DA=1, -DB=2]"
        raise IsaforgeError(f"{text!r} may be one argument or several", remedy)
    return text


def words(text: str) -> str:
    if not text.strip():
        raise IsaforgeError("it is blank", "fill it in")
    return text.strip()


def boolean(text: str) -> bool:
    """In each of YAML's spellings."""
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise IsaforgeError(f"{text!r} is neither true nor false", "write true or false")
    return text.lower() in ("true", "yes", "on")


def number(text: str) -> int:
    return int(_digits(text))


def url(text: str) -> str:
    if redact(text.partition("?")[0]) != text.partition("?")[0]:
        raise IsaforgeError("a password here would be published", "move it to ~/.netrc")
    return _url(text)


def inner_path(text: str) -> str:
    """A path, or a pattern of paths, within the source."""
    path = PurePosixPath(one_line(text))
    if path.is_absolute() or ".." in path.parts:
        raise IsaforgeError(f"{text!r} is not inside the source", "give a path from its top")
    if any("**" in part and part != "**" for part in path.parts):
        raise IsaforgeError(f"{text!r} is not a pattern", "`**` stands alone, as in tests/**/*.py")
    return str(path)


def conda_requirement(text: str) -> str:
    """As recipes write it, with a space after the name. An environment marker may follow."""
    conda, marker = split_marker(one_line(text))
    try:
        MatchSpec(conda)
    except InvalidMatchSpecError as error:
        remedy = "write a name and perhaps a range, as in `numpy >=1.26,<3`"
        raise IsaforgeError(f"{text!r} is not a conda requirement", remedy) from error
    spaced = re.sub(r"^([\w.-]+)\s*([<>=!~]+)\s*", r"\1 \2", conda)
    return with_marker(spaced, marker and parse_marker(marker))


def run_export(text: str) -> str:
    if "{{" in text:
        remedy = "to pin the package itself, write the upper bound alone, as in `x.x`"
        raise IsaforgeError(f"{text!r} is a recipe's expression", remedy)
    return text if is_pin(text) else conda_requirement(text)


def pypi_requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        remedy = "write it as for pip, as in `numpy>=1.26,<3`"
        raise IsaforgeError(f"{text!r} is not a Python requirement", remedy) from error
    return text


def spdx(text: str) -> str | None:
    """The SPDX expression that `text` is, if it is one that rattler-build will take."""

    def current_form(gnu: re.Match[str]) -> str:
        return gnu[1] + ("-or-later" if gnu[2] else "-only")

    try:
        expression = re.sub(_OLD_GNU_NAME, current_form, canonicalize_license_expression(text))
        recipe = {"package": {"name": "a", "version": "1"}, "about": {"license": expression}}
        with scratch_folder() as folder:
            Stage0Recipe.from_dict(recipe, recipe_dir=folder)
    except (InvalidLicenseExpression, RattlerBuildError):
        return None
    return expression


def license_expression(text: str) -> str:
    """rattler-build takes only SPDX, in which any other licence is a `LicenseRef`."""
    words = re.findall(r"[A-Za-z\d.]+", text) or ["unknown"]
    return spdx(text) or "LicenseRef-" + "-".join(words)
