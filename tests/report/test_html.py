"""The page of --html, as Chromium shows it."""

import html
import json
import os
import re

import pytest

from isaforge.conda.channels.index import publish
from isaforge.conda.gate import gate_packages, level_dependency
from support.packages import half_precision_library, library, pack_conda, pack_wheel
from support.programs import isaforge, need, run

MARKUP = "<img src=x onerror=\"document.title='taken'\">&amp;'.so"

_OFFLINE = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update"""
_HELPERS = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shown = () => all("tbody:not([hidden]) th").map((th) => th.firstChild.data.trim());
const row = (name) => all("tbody").find((body) => body.textContent.trim().startsWith(name));
const cells = (name) => all(".cell", row(name)).map((cell) => cell.innerText);
const open = (name, column) => {
  all(".cell button", row(name))[column].click();
  return row(name).rows[1].hidden ? null : row(name).rows[1].innerText;
};
const sortBy = (column) => (all("thead button")[column].click(), shown());
const set = (field, value) => {
  const form = document.querySelector("form");
  form[field].value = value;
  form.dispatchEvent(new Event("input"));
  return shown();
};
const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
  .map((v) => (v < 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
  .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
const paper = (node) => {
  const colour = getComputedStyle(node).backgroundColor;
  return colour.startsWith("rgba") ? paper(node.parentElement) : luminance(colour);
};
const leastContrast = () => Math.min(...all("button, small, p, li").map((node) => {
  const ratio = luminance(getComputedStyle(node).color) / paper(node);
  return Math.max(ratio, 1 / ratio);
}));
"""


def in_browser(page, expression, *options):
    """The value of a JavaScript expression in the loaded page."""
    probed = page.with_name("probed.html")
    script = f"{{ {_HELPERS} document.body.dataset.answer = JSON.stringify({expression}) }}"
    probed.write_text(f"{page.read_text()}<script>{script}</script>")
    browser = [need("chromium"), *_OFFLINE.split(), f"--user-data-dir={page.parent / 'profile'}"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = run(*browser, *options, "--dump-dom", probed.as_uri(), timeout=300).stdout
    return json.loads(html.unescape(re.search(r'data-answer="([^"]*)"', dom)[1]))


@pytest.fixture(scope="module")
def audit_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    wheels = [
        pack_wheel(folder, {file: library(folder, level)}, name=name)
        for name, level, file in [("plain", 1, "a.so"), ("wide", 3, MARKUP), ("mid", 2, "a.so")]
    ]
    (folder / "broken.whl").write_text("<html>404</html>")
    isaforge("audit", *wheels, folder / "broken.whl", "--html", folder / "page.html", status=2)
    return folder / "page.html"


@pytest.fixture(scope="module")
def seen(audit_page):
    """What a reader sees after each step of one visit."""
    steps = """{
        mid: cells("mid"), broken: cells("broken"),
        opened: open("wide", 2), other: open("wide", 4), closed: open("wide", 4),
        byName: sortBy(0), reversed: sortBy(0), byNeed: sortBy(1), byNehalem: sortBy(4),
        typed: set("text", "AVX"), cleared: set("text", ""), onCore2: set("show", "0"),
        inTrouble: set("show", "trouble"),
        images: document.images.length, title: document.title,
        paper: paper(document.body), contrast: leastContrast(),
    }"""
    return in_browser(audit_page, steps)


def test_the_grid_says_in_words_what_runs_where(seen):
    assert seen["mid"] == ["✗ fails"] * 2 + ["✓ runs"] * 5
    assert seen["broken"] == ["? unsure"] * 7


def test_a_cell_opens_its_own_evidence(seen):
    assert "wide 1.0 will not run on nehalem" in seen["opened"]
    assert "(AVX2, certain)" in seen["opened"]
    assert "(POPCNT" not in seen["opened"]
    assert "requires nothing that haswell" in seen["other"]
    assert seen["closed"] is None


def test_columns_sort(seen):
    assert seen["byName"] == ["broken.whl", "mid 1.0", "plain 1.0", "wide 1.0"]
    assert seen["reversed"] == seen["byName"][::-1]
    assert seen["byNeed"][:3] == ["wide 1.0", "mid 1.0", "plain 1.0"]
    assert seen["byNehalem"][:2] == ["wide 1.0", "broken.whl"]


def test_rows_filter(seen):
    assert seen["typed"] == ["wide 1.0"]
    assert len(seen["cleared"]) == 4
    assert sorted(seen["onCore2"]) == ["mid 1.0", "wide 1.0"]
    assert sorted(seen["inTrouble"]) == ["broken.whl", "mid 1.0", "wide 1.0"]


def test_names_from_packages_stay_text(seen):
    assert MARKUP in seen["opened"]
    assert (seen["images"], seen["title"]) == (0, "Audit · isaforge")


def test_it_is_legible_in_light_and_dark(seen, audit_page):
    dark = "--blink-settings=preferredColorScheme=0"
    paper, contrast = in_browser(audit_page, "[paper(document.body), leastContrast()]", dark)
    assert paper < 0.1 < seen["paper"]
    assert min(contrast, seen["contrast"]) >= 4.5  # WCAG AA


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    """`fast` is gated as it should be, but depends on a package that needs v2 and does not say."""
    folder = tmp_path_factory.mktemp("channel")
    packages = [
        pack_conda(folder, {"lib/a.so": library(folder, 2)}, name="quiet"),
        pack_conda(folder, {}, name="fast", build="old", depends=["quiet"]),
        pack_conda(
            folder, {}, name="fast", build="new", build_number=1, depends=level_dependency(3)
        ),
    ]
    publish(folder / "channel", [*packages, *gate_packages(level_dependency(3))])
    return folder / "channel"


def test_resolve_shows_each_cpus_whole_environment(channel, tmp_path):
    request = ["fast", "-c", channel, "--override-channels", "--cpu", "core2", "--cpu", "haswell"]
    isaforge("resolve", *request, "--audit", "--html", tmp_path / "page.html", status=1)
    fast, quiet = in_browser(tmp_path / "page.html", '[cells("fast"), cells("quiet")]')
    assert fast == ["✓ runs\n1.0 old", "✓ runs\n1.0 new"]
    assert quiet == ["✗ fails\n1.0 0", "not used"]


def test_resolve_without_an_audit_never_says_runs(channel, tmp_path):
    isaforge("resolve", "fast", "-c", channel, "--override-channels", "--html", tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text()
    assert "○ installs" in page
    assert "✓ runs" not in page
    assert "<small>not known</small>" in page  # what `quiet` requires


def test_a_survey_shows_the_broken_claim(channel, tmp_path):
    isaforge("channel", "survey", channel, "--html", tmp_path / "page.html", status=1)
    names, detail = in_browser(
        tmp_path / "page.html", '[set("show", "findings"), open("quiet", 0)]'
    )
    assert names == ["quiet 1.0"]
    assert "linux-64/quiet-1.0-0.conda" in (tmp_path / "page.html").read_text()
    assert "but declares nothing" in detail


def test_a_need_of_some_uses_only_is_said_wherever_it_is_said_to_run(tmp_path):
    wheel = pack_wheel(tmp_path, {"demo/m.so": half_precision_library()})
    converted = isaforge("wheel", "to-conda", wheel, "-o", tmp_path / "channel")
    assert "half-precision work would crash" in converted.stderr
    isaforge("audit", wheel, "--html", tmp_path / "page.html", status=1)
    assert (tmp_path / "page.html").read_text().count("not in every use") == 1
