import os

import pytest

from isaforge.binary.decoding import site_search
from isaforge.tracing.native import cache
from isaforge.tracing.native.cache import SiteCache, identity
from support.compile import compile_c


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "isaforge" / "sites"


def library(folder, instruction, name="libcase.so"):
    return compile_c(folder, f'void f(void) {{ __asm__("{instruction}"); }}', name=name)


def features_in(path):
    store = SiteCache()
    with path.open("rb") as file:
        sites = store.sites_of(file.fileno(), identity(file.fileno()))
    store.trim()
    return {feature for row in sites.rows for feature in sites.kinds[row & 0xFF].features}


def test_a_file_is_searched_once_and_again_when_it_has_changed(tmp_path, folder, monkeypatch):
    path = library(tmp_path, "popcnt %eax, %eax")
    assert features_in(path) == {"popcnt"}
    with monkeypatch.context() as patch:
        patch.delattr(site_search, "find_sites")
        assert features_in(path) == {"popcnt"}
    # The same inode, size and time of modification.
    before = path.stat()
    path.write_bytes(library(tmp_path, "lzcnt %eax, %eax", "libother.so").read_bytes())
    os.truncate(path, before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert features_in(path) == {"lzcnt"}


@pytest.mark.parametrize("damage", [lambda e: b"", lambda e: e[:-8], lambda e: e[:-8] + bytes(8)])
def test_a_damaged_entry_is_not_believed(tmp_path, folder, damage):
    path = library(tmp_path, "lahf; popcnt %eax, %eax")
    features_in(path)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert features_in(path) == {"lahf_lm", "popcnt"}


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, folder):
    (tmp_path / "cache").touch()
    assert features_in(library(tmp_path, "lahf")) == {"lahf_lm"}


def test_beyond_the_cap_what_was_used_longest_ago_goes(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(cache, "CAP", 2 * 4096)
    first, second, third = (library(tmp_path, "lahf", f"lib{n}.so") for n in "abc")
    features_in(first)
    (kept,) = folder.iterdir()
    features_in(second)
    (dropped,) = set(folder.iterdir()) - {kept}
    os.utime(kept, (1, 1))
    os.utime(dropped, (2, 2))
    features_in(first)
    features_in(third)
    assert (kept.exists(), dropped.exists(), len(list(folder.iterdir()))) == (True, False, 2)
