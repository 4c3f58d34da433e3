"""A spec's source and patches, as a recipe names them."""

from __future__ import annotations

import os
import re
import string
from pathlib import Path
from urllib.parse import quote, urljoin

from packaging.utils import canonicalize_name

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.scratch import scratch_folder
from isaforge.recipes.formats import RecipeFormat
from isaforge.spec.model import RemoteSource, Spec
from isaforge.spec.patches import apply_patches
from isaforge.spec.source import copy_source

# PyPI and its mirrors file an sdist under its hash, from which the next release's cannot be told.
_HASHED_SDIST = re.compile(r"https?://.+/\w\w/\w\w/[\da-f]{60}/(?P<file>(?P<project>[^/]+)-[^/-]+)")
_PLACEHOLDER = "ISAFORGEVERSION"
_URL_PUNCTUATION = re.sub(r"[{}]", "", string.punctuation)


def source_fields(spec: Spec, folder: Path, form: RecipeFormat) -> dict[str, str]:
    """The keys of the source section of a recipe in `folder`, and their values as YAML."""
    source = spec.source
    if isinstance(source, RemoteSource):
        url = _versioned_url(source.url, spec.version, form)
        return {"url": url, "sha256": yaml_checksum(source.sha256)}
    path = form.text(Path(os.path.relpath(source, folder.resolve())).as_posix())
    if source.is_dir():
        return {"path": path}
    # conda-build unpacks only what it takes for a download.
    return {
        "url" if form.has_selectors else "path": path,
        "sha256": yaml_checksum(sha256_of(source)),
    }


def patch_files(spec: Spec) -> dict[str, str]:
    """Copies for the recipe's folder, in order. Namesakes from different folders are numbered."""
    are_distinct = len({patch.name for patch in spec.patches}) == len(spec.patches)
    return {
        f"patches/{'' if are_distinct else f'{number}-'}{patch.name}": _as_text(patch)
        for number, patch in enumerate(spec.patches, start=1)
    }


def try_patches(spec: Spec) -> tuple[str, ...]:
    """Raises if one does not apply. Returns a warning if the source cannot be had to try them."""
    if not spec.patches:
        return ()
    with scratch_folder() as scratch:
        try:
            copy_source(spec.source, scratch / "source")
        except IsaforgeError as error:
            return (f"the patches were not tried: {error.message}",)
        apply_patches(spec.patches, scratch / "source")
    return ()


def is_on_pypi(source: Path | RemoteSource) -> bool:
    return isinstance(source, RemoteSource) and bool(_HASHED_SDIST.fullmatch(source.url))


def stable_source(source: Path | RemoteSource) -> Path | RemoteSource:
    """An sdist at the address that PyPI gives it by name, in which only the version changes."""
    if isinstance(source, Path) or not (sdist := _HASHED_SDIST.fullmatch(source.url)):
        return source
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    project = canonicalize_name(sdist["project"])
    path = f"/packages/source/{project[0]}/{project}/{sdist['file']}"
    return RemoteSource(urljoin(PYPI_SIMPLE_ENDPOINT, path), source.sha256)


def names_version(url: str, version: str) -> bool:
    return _version_in(url, version) is not None


def _as_text(patch: Path) -> str:
    return patch.read_bytes().decode(errors="surrogateescape")


def _version_in(url: str, version: str) -> tuple[re.Pattern[str], str] | None:
    """A pattern for the version as the URL spells it, and the expression that spells it so."""
    for dot in "._-":
        pattern = re.compile(rf"(?<!\d)(?<!\d\.){re.escape(version.replace('.', dot))}(?!\.?\d)")
        if pattern.search(_split_at_path(url)[1]):
            return pattern, "version" if dot == "." else f"version | replace('.', '{dot}')"
    return None


def _versioned_url(url: str, version: str, form: RecipeFormat) -> str:
    url = quote(url, safe=_URL_PUNCTUATION)
    if _HASHED_SDIST.fullmatch(url) or not (found := _version_in(url, version)):
        return form.text(url)
    (pattern, expression), (host, path) = found, _split_at_path(url)
    written = form.text(host + pattern.sub(_PLACEHOLDER, path))
    return written.replace(_PLACEHOLDER, form.jinja(expression))


def _split_at_path(url: str) -> tuple[str, str]:
    scheme, slashes, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + slashes + host, slash + path


def yaml_checksum(sha256: str) -> str:
    """Bare, as recipes have it, unless YAML would take it for a number."""
    return f'"{sha256}"' if re.fullmatch(r"[\dbeBE]+", sha256) else sha256
