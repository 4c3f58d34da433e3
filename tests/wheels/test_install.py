import json
import shutil
import sys

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.isa.parse import parse_cpu
from isaforge.wheels.bundle import BundleOptions, bundle_wheels
from isaforge.wheels.choose import choose_wheel
from isaforge.wheels.index import index_folder
from isaforge.wheels.interpreter import find_interpreter
from support.extensions import SUFFIX, TAG, Environment, extension, level_wheel
from support.packages import compiled, pack_wheel, variant_json
from support.programs import HASWELL, isaforge, isaforge_json
from support.server import serving

LEVEL = "import demo; print(demo.level())"


@pytest.fixture(scope="module")
def choose():
    python = find_interpreter(sys.executable)

    def choose(source, cpu, requirement="demo"):
        """The chosen wheel's title, and the reason against each other one."""
        choice = choose_wheel(requirement, str(source), parse_cpu(cpu), python)
        reasons = {each.offer.title: each.reason for each in choice.passed_over}
        return choice.chosen and choice.chosen.offer.title, reasons

    return choose


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for level in 1, 2, 3, 4:
        level_wheel(folder, level)
    index_folder(folder)
    return folder


def name(label=None, version="1.0"):
    return "-".join(filter(None, ["demo", version, TAG, label])) + ".whl"


@pytest.mark.parametrize(
    ("cpu", "label"),
    [("core2", None), ("sandybridge", "x86_64_v2"), ("haswell", "x86_64_v3"), ("v4", "x86_64_v4")],
)
def test_the_highest_label_that_the_cpu_runs_is_chosen(choose, labelled, cpu, label):
    with serving(labelled) as server:
        for source in labelled, labelled / "simple", f"{server.url}/simple":
            chosen, reasons = choose(source, cpu)
            assert chosen == name(label)
            assert len(reasons) == 3
    assert [path for path in server.requests if path.endswith(".whl")] == [f"/{name(label)}"]


def test_each_other_wheel_has_its_reason(choose, labelled):
    _, reasons = choose(labelled, "haswell-fma")
    assert reasons[name()] == "x86_64_v2 comes first in PEP 825's order"
    assert reasons[name("x86_64_v3")] == "it is labelled v3, and the CPU lacks FMA"


def test_a_label_that_promises_too_little_is_not_believed(choose, tmp_path):
    level_wheel(tmp_path, 1)
    level_wheel(tmp_path, 3, label="x86_64_v2")
    chosen, reasons = choose(tmp_path, "nehalem")
    assert chosen == name()
    assert reasons[name("x86_64_v2")].startswith("its code requires AVX")


class TestOrder:
    V2, V3 = {"level": ["v2"]}, {"level": ["v3"]}

    def offer(self, folder, variants, **document):
        for label, properties in variants.items():
            text = json.loads(variant_json("null")) | document | {"variants": {label: properties}}
            level_wheel(
                folder, 1, {"demo-1.0.dist-info/variant.json": json.dumps(text)}, label=label
            )

    def order(self, choose, folder, cpu="haswell"):
        """The labels, as they are chosen when each winner in turn is taken away."""
        labels = []
        while any(folder.glob("*.whl")) and (chosen := choose(folder, cpu)[0]):
            labels.append(chosen.removesuffix(".whl").partition(f"{TAG}-")[2])
            (folder / chosen).unlink()
        return labels

    def test_more_properties_come_first_then_labels_then_null_then_plain(self, choose, tmp_path):
        level_wheel(tmp_path, 1)
        variants = {
            "null": {},
            "b_v2": {"x86_64": self.V2},
            "a_v2": {"x86_64": self.V2},
            "v2_aes": {"x86_64": self.V2 | {"aes": ["on"]}},
            "v2_or_v3": {"x86_64": {"level": ["v2", "v3"]}},
            "only_aes": {"x86_64": {"aes": ["on"]}},
            "sha": {"x86_64": self.V3 | {"sha_ni": ["on"]}},
            "gpu": {"x86_64": self.V3, "nvidia": {"sm_arch": ["90_real"]}},
        }
        self.offer(tmp_path, variants)
        expected = ["v2_or_v3", "v2_aes", "a_v2", "b_v2", "only_aes", "null", ""]
        assert self.order(choose, tmp_path) == expected
        assert choose(tmp_path, "haswell")[1] == {
            name("gpu"): "it is for nvidia :: sm_arch :: 90_real, which isaforge cannot check",
            name("sha"): "it is labelled for SHA_NI, which the CPU lacks",
        }

    def test_the_project_decides_between_namespaces_and_static_values(self, choose, tmp_path):
        variants = {
            "mkl_v2": {"x86_64": self.V2, "blas": {"library": ["mkl"]}},
            "openblas_v3": {"x86_64": self.V3, "blas": {"library": ["openblas"]}},
            "mkl_v3": {"x86_64": self.V3, "blas": {"library": ["mkl"]}},
        }
        document = {
            "default-priorities": {"namespace": ["blas", "x86_64"]},
            "providers": {"blas": {"static-properties": {"library": ["mkl", "openblas"]}}},
        }
        self.offer(tmp_path, variants, **document)
        assert self.order(choose, tmp_path) == ["mkl_v3", "mkl_v2", "openblas_v3"]

    def test_static_properties_never_speak_for_the_cpu(self, choose, tmp_path):
        providers = {"x86_64": {"static-properties": self.V3}}
        self.offer(tmp_path, {"v3": {"x86_64": self.V3}}, providers=providers)
        assert self.order(choose, tmp_path, "nehalem") == []

    def test_a_newer_format_is_not_guessed_at(self, choose, tmp_path):
        self.offer(
            tmp_path, {"v2": {"x86_64": self.V2}}, **{"$schema": "https://example.org/v1.0.0.json"}
        )
        assert "format that isaforge does not know" in choose(tmp_path, "haswell")[1][name("v2")]


def test_without_variants_json_an_index_offers_only_plain_wheels(choose, labelled, tmp_path):
    folder = shutil.copytree(
        labelled, tmp_path / "flat", ignore=shutil.ignore_patterns("simple", "*.json")
    )
    with serving(folder) as server:
        chosen, reasons = choose(server.url, "haswell")
    assert chosen == name()
    assert reasons[name("x86_64_v3")] == "no demo-1.0-variants.json says what its label means"


@pytest.mark.parametrize(
    ("cpu", "folder"), [("v1", "slow"), ("nehalem", "sse4"), ("v3", "avx2"), ("haswell", "native")]
)
def test_unlabelled_builds_are_told_apart_by_their_code(choose, tmp_path, cpu, folder):
    for level, subfolder in enumerate(["slow", "sse4", "avx2"], start=1):
        level_wheel(tmp_path / "builds" / subfolder, level, labelled=False)
    native = {f"demo/_core{SUFFIX}": extension("_core", 3, "-mpclmul")}
    level_wheel(tmp_path / "builds" / "native", 3, native, labelled=False)
    chosen, reasons = choose(tmp_path, cpu)
    assert chosen == f"builds/{folder}/{name()}"
    assert len(reasons) == 3


def test_a_local_version_is_no_newer_release(choose, tmp_path):
    level_wheel(tmp_path, 3, labelled=False, version="1.0+avx2")
    level_wheel(tmp_path, 2, labelled=False, version="1.0+sse4")
    chosen, reasons = choose(tmp_path, "haswell")
    assert chosen == name(version="1.0+avx2")
    assert reasons[name(version="1.0+sse4")].startswith("it runs too, but does not use AVX")


def test_the_newest_release_that_suits_is_chosen(choose, tmp_path):
    for version in "0.9", "1.0", "5.0rc1":
        level_wheel(tmp_path, 1, version=version)
    level_wheel(tmp_path, 3, labelled=False, version="2.0")
    level_wheel(tmp_path, 1, version="3.0", metadata="Requires-Python: >=4\n")
    level_wheel(tmp_path, 1, version="4.0", tag="cp27-cp27mu-manylinux1_x86_64")
    chosen, reasons = choose(tmp_path, "nehalem")
    assert chosen == name()
    causes = ["Python tag cp27", "requires Python >=4", "AVX", "older release", "pre-release"]
    for reason, cause in zip(reasons.values(), causes, strict=True):
        assert cause in reason
    assert choose(tmp_path, "nehalem", "Demo<1")[0] == name(version="0.9")


def test_a_yanked_wheel_is_taken_only_when_pinned(choose, tmp_path):
    level_wheel(tmp_path, 1)
    page = index_folder(tmp_path).root / "demo" / "index.html"
    page.write_text(page.read_text().replace("<a ", "<a data-yanked "))
    assert choose(tmp_path, "v1") == (None, {name(): "it was yanked"})
    assert choose(tmp_path, "v1", "demo==1.*")[0] is None
    assert (
        choose(tmp_path, "v1", "demo==1.0")[0] == choose(tmp_path, "v1", "demo===1.0")[0] == name()
    )


def test_an_index_is_not_downloaded_whole_in_search_of_a_wheel(choose, tmp_path):
    for minor in range(6):
        level_wheel(tmp_path, 3, labelled=False, version=f"7.{minor}")
    index_folder(tmp_path)
    with serving(tmp_path) as server:
        chosen, reasons = choose(f"{server.url}/simple", "v1")
    assert chosen is None
    assert sum(path.endswith(".whl") for path in server.requests) == 3
    assert "older release" in reasons[name(version="7.0")]


def test_a_bundle_counts_as_the_build_that_it_would_load(choose, tmp_path):
    bundle_wheels([level_wheel(tmp_path / ".in", level) for level in (2, 3)], tmp_path / "bundle")
    level_wheel(tmp_path / "plain", 1)
    assert choose(tmp_path, "haswell")[0] == f"bundle/{name()}"
    assert choose(tmp_path, "v2-sse3")[0] == f"plain/{name()}"


def test_a_split_bundle_in_a_subfolder_is_installed_with_its_parts(tmp_path):
    wheels = [level_wheel(tmp_path / "in", level) for level in (2, 3)]
    bundle_wheels(wheels, tmp_path / "all" / "parts", BundleOptions(split=True))
    environment = Environment(tmp_path / "environment")
    command = "wheel", "install", "demo", "--from", tmp_path / "all", "--cpu", "nehalem"
    offline = {"VIRTUAL_ENV": environment.folder, "PIP_NO_INDEX": "1"}
    assert isaforge_json("wheel-install", *command, env=offline)["chosen"]["level"] == 2
    assert environment.output(LEVEL, model="Nehalem") == "2"


def test_a_side_module_that_the_cpu_cannot_run_is_warned_of(tmp_path):
    source = "void *PyInit_m(void) { return 0; } int count(int x) { return __builtin_popcount(x); }"
    files = {f"demo/part{number}/m.so": compiled(source) for number in range(30)}
    level_wheel(tmp_path, 1, files | {"demo/side/m.so": compiled(source, "-mpopcnt")})
    result = isaforge("wheel", "install", "demo", "--from", tmp_path, "--cpu", "v1", "--dry-run")
    assert "demo/side/m.so requires POPCNT" in result.stderr


def test_code_for_another_machine_is_not_chosen_whatever_its_tag(choose, tmp_path):
    module = bytearray(extension("_core", 1))
    module[18:20] = (183).to_bytes(2, "little")  # e_machine: EM_AARCH64
    level_wheel(tmp_path, 1, {f"demo/_core{SUFFIX}": bytes(module)})
    assert choose(tmp_path, "v3") == (None, {name(): "its code is not for x86-64"})


@pytest.mark.parametrize(
    ("served", "remedy"), [(True, "run the command again"), (False, "isaforge wheel index")]
)
def test_a_wheel_that_does_not_match_its_hash_stops_everything(choose, tmp_path, served, remedy):
    level_wheel(tmp_path, 1, {"demo/unique.txt": str(tmp_path)})
    index_folder(tmp_path)
    level_wheel(tmp_path, 1, {"demo/swapped.py": ""})
    with serving(tmp_path) as server, pytest.raises(IsaforgeError, match="checksum") as caught:
        choose(f"{server.url}/simple" if served else tmp_path, "v1")
    assert remedy in caught.value.remedy


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("dema", "has no wheels of dema"),
        ("demo=1", "not a requirement"),
        (name(), "more than a name"),
    ],
)
def test_what_cannot_be_asked_for_is_an_error(choose, labelled, requirement, message):
    with pytest.raises(IsaforgeError, match=message):
        choose(labelled, "v1", requirement)


def test_the_python_must_be_one():
    with pytest.raises(IsaforgeError, match="there is no Python at"):
        find_interpreter("no-such-python")
    with pytest.raises(IsaforgeError, match="cannot ask"):
        find_interpreter("true")


def test_pip_installs_the_choice_with_its_extras_and_replaces_another_build(tmp_path):
    metadata = "Provides-Extra: more\nRequires-Dist: helper; extra == 'more'\n"
    for level in 1, 2, 3:
        level_wheel(tmp_path / "wheels", level, metadata=metadata)
    pack_wheel(tmp_path / "wheels", {"helper.py": ""}, name="helper", tag="py3-none-any")
    environment = Environment(tmp_path / "environment")
    install = ["wheel", "install", "demo[more]", "--from", tmp_path / "wheels"]
    offline = {"VIRTUAL_ENV": environment.folder, "PIP_NO_INDEX": "1"}

    document = isaforge_json("wheel-install", *install, "--dry-run", env=offline)
    assert (document["installed"], document["python"]) == (False, str(environment.python))
    assert "Would install" in isaforge(*install, "--", "--dry-run", env=offline).stdout
    assert not list(environment.site.iterdir())

    isaforge(*install, "--cpu", "haswell", env=offline)
    assert environment.output(f"import helper; {LEVEL}", model=HASWELL) == "3"
    shown = isaforge(
        *install, "--cpu", "nehalem", "--python", environment.folder, "--", "--no-index"
    )
    assert f"Installed {name('x86_64_v2')}" in shown.stdout
    assert environment.output(LEVEL, model="Nehalem") == "2"


def test_a_failure_of_pip_is_ours_and_its_message_shows(tmp_path):
    level_wheel(tmp_path, 1)
    python = Environment(tmp_path / ".environment").python
    arguments = "demo", "--from", tmp_path, "--python", python, "--", "--no-such-option"
    assert "no such option" in isaforge("wheel", "install", *arguments, status=2).stderr


def test_no_wheel_is_a_finding_and_an_unreadable_one_is_never_clean(tmp_path):
    level_wheel(tmp_path, 3, labelled=False)
    command = "wheel", "install", "demo", "--from", tmp_path, "--dry-run", "--cpu"
    assert "No wheel of demo suits nehalem" in isaforge(*command, "nehalem", status=1).stdout

    (tmp_path / name(version="2.0")).write_text("<html>Not found</html>")
    document = isaforge_json("wheel-install", *command, "haswell", status=2)
    assert document["chosen"]["file"] == name()
    assert document["passed_over"][0]["reason"] == "it is an HTML page, not an archive"


def test_a_password_is_never_shown(labelled):
    with serving(labelled) as server:
        source = server.url.replace("://", "://user:secret@") + "/simple"
        result = isaforge("wheel", "install", "demo", "--from", source, "--dry-run", "--json")
    assert "secret" not in result.stdout + result.stderr
