"""A project's licence as SPDX, from what it declares or else from the licence's text."""

from __future__ import annotations

import re
from pathlib import Path

from isaforge.base.text import read_text
from isaforge.spec.values import license_expression, spdx

_FILE = re.compile(r"(un)?licen[cs]e([-._].*)?|copying([-._].*)?", re.IGNORECASE)
# In order: the first whose words are found decides.
_WORDS = {
    "Apache-2.0": r"apache (software )?(license,? )?(version |v)?2|apache software license",
    "MPL-2.0": r"mozilla public license,? (version |v\. )?2\.0",
    "BSL-1.0": r"boost software license",
    "MIT": r"\bmit license|permission is hereby granted, free of charge",
    "ISC": r"\bisc license|permission to use, copy, modify, and/or distribute",
    "BSD-3-Clause": r"bsd.3|3.clause bsd|(new|modified) bsd|in source and binary.* endorse or",
    "BSD-2-Clause": r"bsd.2|2.clause bsd|simplified bsd|use in source and binary forms",
    "Unlicense": r"free and unencumbered software",
}


def license_files(tree: Path) -> tuple[str, ...]:
    paths = (path for path in sorted(tree.iterdir()) if path.is_file())
    return tuple(path.name for path in paths if _FILE.fullmatch(path.name))


def license_of(tree: Path, declared: str | None) -> str | None:
    """The GNU licences are not guessed: their text does not say whether later versions apply."""
    declared = (declared or "").strip()
    if expression := spdx(declared.replace("/", " OR ")):
        return expression
    files = license_files(tree)
    texts = [declared, *(read_text(tree / name) for name in files if len(files) == 1)]
    for text in (" ".join(text.lower().split()) for text in texts):
        if re.search(r"\b[al]?gpl|general public license", text[:400]):
            break
        if found := next((name for name, words in _WORDS.items() if re.search(words, text)), None):
            return found
    return license_expression(declared) if 0 < len(declared) < 80 else None
