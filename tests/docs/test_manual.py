"""The manual is held to the product: its commands print what it shows, its links lead somewhere."""

import re
import runpy
import shutil

import pytest

from support.demo import demo_build
from support.manual import PAGES, Shown, blocks, shown_commands, unknown_words
from support.programs import ROOT, run


def name_of(page):
    return page.name


def follow(commands, scratch):
    """Type commands into one shell, in a checkout where `make demo` has run."""
    folder = scratch / "checkout"
    for name in ["examples", "variants", "recipes"]:
        shutil.copytree(ROOT / name, folder / name)
    if any("out/demo" in shown.command for shown in commands):
        for name in ["channel", "wheels"]:
            shutil.copytree(demo_build() / name, folder / "out" / "demo" / name)
    script = "".join(
        f"{{ {shown.command}\n}} >{scratch}/{number} 2>&1; status=$?\n"
        f"[ $status = {shown.status} ] ||"
        f' {{ echo "command {number} ended with $status"; cat {scratch}/{number}; exit 1; }}\n'
        for number, shown in enumerate(commands, 1)
    )
    run("bash", "-o", "pipefail", "-c", script, cwd=folder, input="")
    wrong = []
    for number, shown in enumerate(commands, 1):
        printed = (scratch / str(number)).read_text(errors="replace")
        if "Traceback (most recent call last)" in printed or not shown.is_printed_in(printed):
            wrong.append(f"$ {shown.command}\n{printed}")
    assert not wrong, "The page shows other output than this:\n" + "\n".join(wrong)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(not shown.slow for shown in shown_commands(page))],
    ids=name_of,
)
def test_the_quick_commands_of_a_page_run(page, tmp_path):
    follow([shown for shown in shown_commands(page) if not shown.slow], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(shown.slow for shown in shown_commands(page))],
    ids=name_of,
)
def test_all_commands_of_a_page_run(page, tmp_path):
    follow(list(shown_commands(page)), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_option_shown_exists(page):
    lines = [line for text, _ in blocks(page, "sh") for line in text.splitlines()]
    lines += [shown.command for shown in shown_commands(page)]
    lines += re.findall(r"`(isaforge [a-z][^`]*)`", page.read_text(encoding="utf-8"))
    assert {line: words for line in lines if (words := unknown_words(line))} == {}


def test_wrong_output_would_be_noticed():
    shown = Shown("isaforge cpu v2", 0, False, "x86-64-v2\n  level  ...\nlacks  avx\n")
    assert shown.is_printed_in("Reading\nx86-64-v2\n level v2\n more\n lacks avx\n")
    assert not shown.is_printed_in("x86-64-v3\n level v2\n lacks avx\n")
    assert not shown.is_printed_in("x86-64-v2\n level v2\n lacks avx\n and more\n")


def test_a_wrong_option_would_be_noticed():
    assert unknown_words("ssh a lscpu | isaforge cpu - --jsn") == ["--jsn"]
    assert unknown_words("isaforge wheel label x.whl") == ["label"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text() != text]
    assert stale == [], "run `make docs`"
