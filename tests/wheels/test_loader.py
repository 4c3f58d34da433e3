"""What users of a bundle meet, once it is installed."""

import shutil
import sys

import pytest

from isaforge.isa.host import host_cpu
from isaforge.wheels.bundle import BundleOptions, bundle_wheels
from support.extensions import (
    SUFFIX,
    Environment,
    extension,
    level_library,
    level_wheel,
    linked_extension,
)
from support.packages import pack_wheel
from support.programs import HASWELL, TRUE_V1, run

EVERY_LEVEL = """
import demo, demo._linked, demo._repaired, demo.compiled, top, other
modules = demo, demo._linked, demo._repaired, demo.compiled, top, other
print(*{module.level() for module in modules})
"""
WHY_NOT = """
try:
    import {}
except ImportError as error:
    print(error)
"""
BEST_HERE = min(host_cpu().level, 3)


def rich_wheel(folder, level, **options):
    """Modules at top level, in a package and as a package, with both kinds of library."""
    hashed = f"libwork-{level}abc.so"
    files = {
        f"top{SUFFIX}": extension("top", level),
        f"demo/compiled/__init__{SUFFIX}": extension("compiled", level),
        "demo/compiled/__init__.py": "def level(): return 'the source'",
        "demo/compiled/below.py": "",
        "demo/data.txt": "data",
        "demo/lib/libwork.so.1": level_library("libwork.so.1", level),
        f"demo/_linked{SUFFIX}": linked_extension(folder, "_linked", "libwork.so.1", "$ORIGIN/lib"),
        f"demo.libs/{hashed}": level_library(hashed, level),
        f"demo/_repaired{SUFFIX}": linked_extension(
            folder, "_repaired", hashed, "$ORIGIN/../demo.libs"
        ),
    }
    if level == 3:
        files[f"demo/_only_v3{SUFFIX}"] = extension("_only_v3", 3)
    return level_wheel(folder, level, files, **options)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    demo = [rich_wheel(folder, level) for level in (1, 2, 3)]
    other = [level_wheel(folder, level, name="other") for level in (1, 2, 3)]
    return [bundle_wheels(wheels, folder / "dist").wheels[0] for wheels in (demo, other)]


@pytest.fixture(scope="module")
def installed(bundles, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.pip("install", "--no-index", *bundles)
    return environment


def install(tmp_path, *wheels, **options):
    result = bundle_wheels(wheels, tmp_path / "dist", BundleOptions(**options))
    environment = Environment(tmp_path / "environment")
    environment.uv("install", "--no-cache", "--no-index", "-f", tmp_path / "dist", result.wheels[0])
    return environment


@pytest.mark.parametrize(
    ("model", "level"),
    [
        (TRUE_V1, 1),
        ("Penryn", 1),
        ("Nehalem", 2),
        ("SandyBridge", 2),
        (f"{HASWELL},-xsave", 2),
        (f"{HASWELL},-movbe", 2),
        (f"{HASWELL},-abm", 2),
        (f"{HASWELL},level=4", 2),  # A BIOS can hide the leaf that tells of AVX2.
        (HASWELL, 3),
    ],
)
def test_one_installation_loads_the_best_build_on_each_cpu(installed, model, level):
    assert installed.output(EVERY_LEVEL, model=model) == str(level)


@pytest.mark.parametrize(
    ("value", "level"), [("1", 1), ("v2", 2), (" X86-64-V2", 2), ("x86_64_v1", 1), ("", 3)]
)
def test_the_environment_can_force_a_lower_level(installed, value, level):
    loaded = installed.output(EVERY_LEVEL, env={"ISAFORGE_LEVEL": value})
    assert loaded == str(min(level, BEST_HERE))


def test_the_environment_cannot_force_a_higher_level(installed):
    assert installed.output(EVERY_LEVEL, model="Nehalem", env={"ISAFORGE_LEVEL": "3"}) == "2"


def test_a_mistyped_level_is_not_ignored(installed):
    why = installed.output(WHY_NOT.format("demo"), env={"ISAFORGE_LEVEL": "avx2"})
    assert why == "ISAFORGE_LEVEL is 'avx2', which is no level. Use v1, v2, v3 or v4."


def test_a_process_never_mixes_levels(installed):
    code = "import demo, os; os.environ['ISAFORGE_LEVEL'] = '1'; import top; print(top.level())"
    assert installed.output(code) == str(BEST_HERE)


def test_a_module_that_only_a_higher_build_has_is_not_found_below(installed):
    why = installed.output(WHY_NOT.format("demo._only_v3"), env={"ISAFORGE_LEVEL": "1"})
    assert why == "No module named 'demo._only_v3' in the x86-64-v1 build of demo 1.0"


@pytest.mark.parametrize(
    "check",
    [
        "type(core.level) is type(len) and core.level.__module__ == 'demo._core'",
        "core.__doc__ == 'A test.' and core is sys.modules['demo._core']",
        "isinstance(core.__loader__, importlib.machinery.ExtensionFileLoader)",
        "Path(core.__file__).with_name('data.txt').read_text() == 'data'",
        "Path(core.__file__).read_bytes().startswith(b'\\x7fELF')",
        "Path(top.__file__).parent == Path(demo.__file__).parents[1]",
        "not hasattr(top, '__path__')",
        "importlib.import_module('demo.compiled.below')",
        "(importlib.resources.files('demo') / 'data.txt').read_text() == 'data'",
        "(importlib.resources.files('demo.compiled') / 'below.py').is_file()",
        "pickle.loads(pickle.dumps([core.level, top.level])) == [core.level, top.level]",
        "importlib.reload(core) is core and core.__file__.endswith('.so') and core.level()",
        "importlib.reload(top) is top and not hasattr(top, '__path__')",
        "[m.name for m in pkgutil.iter_modules(demo.__path__)].count('_core') == 1",
    ],
)
def test_a_module_behaves_as_it_does_in_a_plain_wheel(installed, check):
    imports = "importlib.machinery, importlib.resources, pickle, pkgutil, sys, demo._core, top"
    code = f"import {imports}; from pathlib import Path; core = demo._core; print(bool({check}))"
    assert installed.output(code) == "True"


def test_a_spawned_process_unpickles_a_bundled_function(installed):
    code = """
import multiprocessing, top
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(top.level))
"""
    assert installed.output(code) == str(BEST_HERE)


def test_a_lazily_loaded_module_works(installed):
    code = """
import importlib.util, sys
spec = importlib.util.find_spec("top")
spec.loader = importlib.util.LazyLoader(spec.loader)
module = sys.modules["top"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
print(module.level())
"""
    assert installed.output(code) == str(BEST_HERE)


def test_a_thread_that_imports_while_the_stub_runs_gets_a_working_module(installed):
    code = """
import sys, threading, time, _isaforge_demo as loader
def late():
    import top
    print(top.level())
thread, choose = threading.Thread(target=late), loader.bundle._choose
loader.bundle._choose = lambda: thread.start() or time.sleep(0.2) or choose()
import top
thread.join()
"""
    assert installed.output(code) == str(BEST_HERE)


def test_the_loader_imports_nothing_else(installed):
    code = "import sys; old = set(sys.modules); import top; print(*sorted(set(sys.modules) - old))"
    assert installed.output(code) == "_isaforge_demo top"


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_uninstalling_leaves_nothing_and_spares_the_other_bundle(bundles, tmp_path, installer):
    environment = Environment(tmp_path)
    tool, confirm = (environment.pip, ["-y"]) if installer == "pip" else (environment.uv, [])
    tool("install", "--no-index", *bundles)
    environment.output(EVERY_LEVEL, env={"PYTHONDONTWRITEBYTECODE": ""})
    tool("uninstall", *confirm, "demo")
    left = {path.name for path in environment.site.iterdir()}
    assert left == {"other", "other-1.0.dist-info", "_isaforge_other"}
    assert environment.output("import other; print(other.level())") == str(BEST_HERE)


def test_without_the_probe_library_ctypes_asks_the_cpu(tmp_path):
    environment = install(tmp_path, *(level_wheel(tmp_path, level) for level in (1, 2, 3)))
    next(environment.site.glob("_isaforge_demo/*.so")).unlink()
    code = "import demo; print(demo.level())"
    assert environment.output(code, model=f"{HASWELL},-xsave") == "2"
    assert environment.output(code, model=HASWELL) == "3"

    no_ctypes = """
import sys, warnings
sys.modules["_ctypes"] = None
with warnings.catch_warnings(record=True) as caught:
    import demo
print(demo.level(), caught[0].message)
"""
    assert environment.output(no_ctypes).startswith("1 demo 1.0 cannot ask the CPU")


def test_a_library_that_auditwheel_copied_in_follows_the_level(tmp_path):
    module = linked_extension(tmp_path / "system", "_core", "libwork.so.1", tmp_path / "system")
    wheels = []
    for level in 1, 3:
        (tmp_path / "system/libwork.so.1").write_bytes(level_library("libwork.so.1", level))
        built = level_wheel(
            tmp_path, 1, {f"demo/_core{SUFFIX}": module}, tag="cp39-abi3-linux_x86_64"
        )
        run(sys.executable, "-m", "auditwheel", "repair", built, "-w", tmp_path / f"v{level}")
        wheels += (tmp_path / f"v{level}").iterdir()
    shutil.rmtree(tmp_path / "system")
    environment = install(tmp_path, *wheels)
    code = "import demo; print(demo.level())"
    assert environment.output(code, model=TRUE_V1) == "1"
    assert environment.output(code, model=HASWELL) == "3"


def test_a_feature_of_no_level_counts_too(tmp_path):
    faster = {f"demo/_core{SUFFIX}": extension("_core", 3, "-mpclmul")}
    environment = install(tmp_path, level_wheel(tmp_path, 2), level_wheel(tmp_path, 3, faster))
    code = "import demo; print(demo.level())"
    assert environment.output(code, model=HASWELL) == "3"
    assert environment.output(code, model=f"{HASWELL},-pclmulqdq") == "2"
    why = environment.output(WHY_NOT.format("demo"), model="Penryn")
    assert "its lowest build (x86-64-v2) needs SSE4.2, POPCNT, which this CPU lacks" in why
    why = environment.output(WHY_NOT.format("demo"), env={"ISAFORGE_LEVEL": "1"})
    assert "has no build for ISAFORGE_LEVEL=1" in why


def test_v4_is_loaded_only_with_avx512(tmp_path):
    environment = install(tmp_path, level_wheel(tmp_path, 1), level_wheel(tmp_path, 4))
    code = "import demo; print(demo.level())"
    assert environment.output(code, model=HASWELL) == "1"
    assert environment.output(code) == ("4" if host_cpu().level == 4 else "1")


@pytest.mark.parametrize(
    "files",
    [
        {"demo/__init__.py": "from ._core import level"},
        {"demo/__init__.py": "try:\n    from ._core import level\nexcept ImportError:\n    pass"},
        {"demo/__init__.py": None, f"demo/_core{SUFFIX}": None, f"demo{SUFFIX}": ("demo", 3)},
    ],
    ids=["package", "package that hides the error", "top level"],
)
def test_a_wheel_bundled_alone_raises_where_it_crashed(tmp_path, files):
    files = {name: extension(*it) if isinstance(it, tuple) else it for name, it in files.items()}
    wheel = level_wheel(tmp_path, 3, files, labelled=False)
    plain = Environment(tmp_path / "plain")
    plain.uv("install", "--no-cache", wheel)
    plain.output("import demo", model="Nehalem", status=-4)

    environment = install(tmp_path, wheel)
    why = environment.output(WHY_NOT.format("demo"), model="Nehalem")
    assert why.startswith("demo 1.0 cannot run on this CPU: its lowest build (x86-64-v3) needs AVX")
    assert environment.output("import demo; print(demo.level())", model=HASWELL) == "3"


def test_a_lone_wheel_that_uses_ctypes_is_guarded_and_still_runs_where_it_ran(tmp_path):
    source = """
import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libwork.so"))
"""
    only_avx = level_library("libwork.so", 2, "-mavx")
    wheel = pack_wheel(tmp_path, {"demo/__init__.py": source, "demo/libwork.so": only_avx})
    environment = install(tmp_path, wheel)
    assert "needs AVX, which" in environment.output(WHY_NOT.format("demo"), model="Nehalem")
    code = "import demo; print(demo.library.library_level())"
    assert environment.output(code, model="SandyBridge") == "2"


def test_a_split_bundle_brings_its_runtimes_and_says_when_one_is_gone(tmp_path):
    wheels = [rich_wheel(tmp_path, level) for level in (1, 2, 3)]
    environment = install(tmp_path, *wheels, split=True)
    code = EVERY_LEVEL.replace(", other", "")
    assert environment.output(code, model=TRUE_V1) == "1"
    assert environment.output(code, model=HASWELL) == "3"

    environment.uv("uninstall", "demo-x86-64-v3")
    assert environment.output(code, model="Nehalem") == "2"
    why = environment.output(WHY_NOT.format("demo"), model=HASWELL)
    assert why.startswith("the x86-64-v3 build of demo 1.0 is not installed")
    environment.uv("uninstall", "demo", "demo-x86-64-v1", "demo-x86-64-v2")
    assert not list(environment.site.iterdir())


@pytest.mark.parametrize("before", ["plain", "bundle"])
def test_pip_upgrades_to_a_split_bundle(bundles, tmp_path, before):
    environment = Environment(tmp_path / "environment")
    old = bundles[0] if before == "bundle" else rich_wheel(tmp_path, 1)
    environment.pip("install", "--no-index", old)
    wheels = [rich_wheel(tmp_path, level, version="2.0") for level in (1, 2, 3)]
    bundle_wheels(wheels, tmp_path / "dist", BundleOptions(split=True))
    environment.pip("install", "--no-index", "-f", tmp_path / "dist", "--upgrade", "demo")
    code = EVERY_LEVEL.replace(", other", "")
    assert environment.output(code, env={"ISAFORGE_LEVEL": "1"}) == "1"
    assert environment.output(code) == str(BEST_HERE)
