import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.isa.features import level_features
from isaforge.isa.names import archspec_names, described_cpu, named_cpu
from isaforge.isa.parse import parse_cpu, parse_cpus
from support.programs import DATA

REPORT = DATA / "cpus" / "core-i7-960.txt"


@pytest.mark.parametrize("name", ["v2", "2", "x86-64-v2", "x86_64_v2", "V2", " v2 "])
def test_spellings_of_a_level(name):
    assert parse_cpu(name).features == level_features(2)


@pytest.mark.parametrize(
    ("name", "level"),
    [("core2", 1), ("k10", 1), ("Sandy-Bridge", 2), ("zen3", 3), ("skylake-avx512", 4)],
)
def test_archspec_names(name, level):
    assert parse_cpu(name).level == level


@pytest.mark.parametrize("name", archspec_names())
def test_a_named_cpu_is_detected_as_itself(name):
    cpu = named_cpu(name)
    assert described_cpu("", cpu.features, cpu.vendor).archspec == name


def test_named_cpus_have_what_archspec_leaves_unlisted():
    assert parse_cpu("core2").features == {"sse3", "ssse3", "cx16", "lahf_lm"}
    assert {"sse3", "popcnt", "lzcnt"} <= parse_cpu("k10").features


def test_adding_a_feature_adds_what_it_rests_on():
    assert parse_cpu("x86-64-v2+avx2").features == level_features(2) | {"avx", "avx2", "xsave"}


@pytest.mark.parametrize("name", ["haswell-avx", "haswell-xsave", "haswell,-AVX"])
def test_taking_a_feature_takes_what_rests_on_it(name):
    cpu = parse_cpu(name)
    assert not cpu.features & {"avx", "avx2", "fma", "f16c"}
    assert "bmi2" in cpu.features
    assert cpu.archspec == "westmere"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_as_other_systems_save_them(tmp_path, encoding, line_end):
    file = tmp_path / "cpu.txt"
    file.write_bytes(REPORT.read_text().replace("\n", line_end).encode(encoding))
    assert parse_cpu(str(file)) == parse_cpu(str(REPORT))


@pytest.mark.parametrize("name", ["nehalem-node.txt", "haswell-node", "v3-Old"])
def test_a_file_may_be_named_after_a_cpu(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(REPORT.read_text())
    assert parse_cpu(name).name.startswith("Intel(R) Core(TM) i7")


def test_a_file_of_several_cpus_counts_as_what_all_have(tmp_path):
    file = tmp_path / "fleet.txt"
    file.write_text("\n".join(path.read_text() for path in sorted((DATA / "cpus").glob("*.txt"))))
    assert len(parse_cpus(str(file))) == 3
    assert parse_cpu(str(file)).features == level_features(2) | {"rdtscp"}


def test_json_of_schema_1_opens():
    assert parse_cpu(str(DATA / "cpus" / "schema-1.json")).archspec == "sandybridge"


@pytest.mark.parametrize(
    ("name", "message", "remedy"),
    [
        ("haswel", "unknown CPU 'haswel'", "did you mean haswell?"),
        ("v5", "unknown CPU 'v5'", "a level (v2)"),
        ("x86-64-v5", "'v5'", ""),
        ("v2+avz", "unknown feature 'avz'", "did you mean avx?"),
        ("gone/cpu.txt", "gone/cpu.txt does not exist", "check the path"),
        ("x" * 5000, "unknown CPU", "a CPU is host"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_name_is_explained(name, message, remedy):
    with pytest.raises(IsaforgeError) as caught:
        parse_cpu(name)
    assert message in caught.value.message
    assert remedy in caught.value.remedy


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("model name : Intel(R) Xeon(R) Gold 6130", "does not list the flags"),
        ('{"schema": 2, "cpus": []}', "newer isaforge"),
        ('{"schema": 1, "cpus": [{"features": "avx"}]}', "is not the JSON of"),
    ],
)
def test_a_file_without_flags_is_never_guessed_at(tmp_path, content, message):
    (tmp_path / "cpu").write_text(content)
    with pytest.raises(IsaforgeError, match=message):
        parse_cpu(str(tmp_path / "cpu"))
