import codecs
from pathlib import Path

import pytest

from support.extensions import Environment, level_library
from support.programs import need
from support.wheel_index import changes, fit, fit_json, versions

FILE = Path("requirements.txt")
CORE2 = "--cpu", "core2"
NEHALEM = "--cpu", "nehalem"


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_stock_installer_makes_of_the_file_an_environment_that_runs(lab, tmp_path, installer):
    need("qemu-x86_64")
    FILE.write_text("frames\nvectors>=0.1  # search\npolars\n")
    document = fit_json(FILE, *NEHALEM, "--apply")
    assert sorted(changes(document)) == ["arrays<2.0", "polars[rtcompat]", "vectors-compat"]
    environment = Environment(tmp_path / "env")
    getattr(environment, installer)("install", "-r", FILE)
    code = "import arrays, vectors, _polars_runtime_compat; print(arrays.version, vectors.version)"
    assert environment.output(code, model="Nehalem") == "1.2.0 1.0"


def test_only_marked_lines_are_added_and_they_go_when_they_are_not_needed(lab):
    original = "# the lab\nframes  # tables\n\nvectors >= 0.1\n"
    FILE.write_text(original)
    assert "Next: isaforge fit requirements.txt --cpu nehalem --apply" in fit(FILE, *NEHALEM).stdout
    fit(FILE, *NEHALEM, "--check", status=1)
    assert FILE.read_text() == original

    fit(FILE, *NEHALEM, "--apply")
    lines = FILE.read_text().splitlines()
    assert lines[:3] == original.splitlines()[:3]
    assert lines[3].startswith(
        "# isaforge fit: vectors-compat stands in for vectors, as vectors 1.0"
    )
    assert lines[4] == "vectors-compat >= 0.1"
    assert lines[5].startswith("arrays<2.0  # isaforge fit: arrays 2.0.0 requires ")
    fit(FILE, *NEHALEM, "--check")

    document = fit_json(FILE, "--cpu", "haswell", "--apply")
    assert document["dropped"] == ["vectors-compat stands in for vectors", "arrays<2.0"]
    assert FILE.read_text() == original


def test_the_result_runs_on_every_cpu_given(lab):
    FILE.write_text("arrays\n")
    assert changes(fit_json(FILE, "--cpu", "haswell", *CORE2, *NEHALEM)) == ["arrays<1.2"]


def test_a_reason_that_has_aged_is_no_change(lab):
    FILE.write_text("arrays<1.2  # isaforge fit: arrays 1.9 requires POPCNT\narrays\n")
    assert not fit_json(FILE, *CORE2, "--check")["due"]


@pytest.mark.parametrize(
    ("bom", "encoding", "newline", "ending"),
    [
        (b"", "utf-8", "\r\n", "\r\n"),
        (b"", "latin-1", "\n", ""),
        (codecs.BOM_UTF8, "utf-8", "\r", "\r"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", ""),
    ],
)
def test_the_encoding_and_line_ends_are_kept(lab, bom, encoding, newline, ending):
    original = bom + f"# Zoë{newline}arrays \\{newline}  >=1{ending}".encode(encoding)
    FILE.write_bytes(original)
    fit(FILE, *CORE2, "--apply")
    *own, ours = (
        FILE.read_bytes().removeprefix(bom).decode(encoding).removesuffix(ending).split(newline)
    )
    assert own == ["# Zoë", "arrays \\", "  >=1"]
    assert ours.startswith("arrays<1.2  #") and ours == ours.strip()
    fit(FILE, "--cpu", "haswell", "--apply")
    assert FILE.read_bytes() == original


def test_includes_constraints_and_markers_count_and_a_copy_elsewhere_installs(lab, tmp_path):
    Path("parts").mkdir()
    Path("parts/base.txt").write_text("arrays; os_name == 'posix'\n-c limits.txt\n")
    Path("parts/limits.txt").write_text("arrays!=1.1.1\n")
    FILE.write_text("-r parts/base.txt\nmodern; sys_platform == 'win32'\n")
    document = fit_json(FILE, *CORE2, "-o", "out/old.txt")
    assert versions(document) == {"arrays": "1.1.0"}
    assert "arrays<1.2; os_name == 'posix'  #" in Path("out/old.txt").read_text()
    environment = Environment(tmp_path / "env")
    environment.uv("install", "-r", "out/old.txt")
    assert environment.output("import arrays; print(arrays.version)") == "1.1.0"


def test_where_nothing_runs_the_request_is_named_and_the_rest_is_fitted(lab):
    FILE.write_text("arrays\napp\n")
    report = fit(FILE, *CORE2, "--apply", status=1).stdout
    assert report.startswith("modern 2.0 requires")
    assert "It comes with app (requirements.txt:2): app -> middle -> modern" in report
    assert "Audited: 2.0, 1.0." in report
    assert "arrays<1.2" in FILE.read_text()
    assert fit_json(FILE, *CORE2, "--allow", "Modern")["fits"]


def test_a_pin_that_rules_out_what_runs_is_named(lab):
    FILE.write_text("plain\narrays>=1.2\n")
    (unfit,) = fit_json(FILE, *CORE2, status=1)["lists"][0]["unfit"]
    assert unfit["newest_that_runs"] == "1.1.1"
    assert unfit["next_steps"][0] == "loosen requirements.txt:2 to admit arrays 1.1.1"


def test_a_wheel_named_by_its_path_is_audited(lab):
    FILE.write_text(f"plain\n{next(lab.folder.glob('modern/*-1.0-*'))}\n")
    assert "It is asked for at requirements.txt:2." in fit(FILE, *CORE2, status=1).stdout


def test_run_imports_the_result_and_catches_what_no_audit_can_see(index):
    unpacking = (
        "import ctypes, pathlib, tempfile\n"
        "with tempfile.NamedTemporaryFile() as library:\n"
        f"    library.write(bytes.fromhex({level_library('hidden.so', 3).hex()!r}))\n"
        "    library.flush()\n"
        "    ctypes.CDLL(library.name).library_level()\n"
    )
    index.add("honest", "1.0", 1)
    index.add("hiding", "1.0", files={"hiding/__init__.py": unpacking})
    FILE.write_text("honest\nhiding\n")
    document = fit_json(FILE, *CORE2, "--run", status=1)
    assert {each["target"]: each["runs"] for each in document["imports"]} == {
        "honest": "yes",
        "hiding": "no",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plain\narrays=1.0\n", "requirements.txt:2: 'arrays=1.0' is not a requirement"),
        ("--find-link x\n", "requirements.txt:1: --find-link is not an option"),
        ("plain\n-r gone.txt\n", "requirements.txt:2: cannot read gone.txt"),
        ("-r requirements.txt\n", "requirements.txt:1: requirements.txt includes itself"),
        ("./gone\n", "requirements.txt:1: ./gone does not exist"),
        ("plain\narays\n", "requirements.txt:2: arays cannot be installed"),
        (
            "x<1  # isaforge fit: why\narrays>=2\nplain\narrays<2\n",
            "requirements.txt:2: arrays>=2 cannot be installed with arrays<2 (requirements.txt:4)",
        ),
        ("plain\0", "requirements.txt: is not a text file"),
    ],
)
def test_bad_input_is_refused_with_its_line_and_nothing_is_written(lab, text, message):
    FILE.write_text(text)
    assert message in fit(FILE, *CORE2, "--apply", status=2).stderr
    assert FILE.read_text() == text


def test_a_folder_or_a_repository_is_never_called_fit_but_its_dependencies_are_fitted(lab):
    Path("tool").mkdir()
    project = '[project]\nname = "tool"\nversion = "1"\ndependencies = ["arrays"]\n'
    Path("tool/pyproject.toml").write_text(project)
    FILE.write_text(f"-e ./tool\nlost @ git+{Path('no-repository').absolute().as_uri()}\n")
    report = fit(FILE, *CORE2, "--apply", status=2).stdout
    assert "Not audited: tool (requirements.txt:1)" in report
    assert "Not audited: lost (requirements.txt:2)" in report
    assert "arrays<1.2" in FILE.read_text()
    fit(FILE, *CORE2, "--check", "--allow", "tool", "--allow", "lost")
