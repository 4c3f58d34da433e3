import json
import shutil

import pytest
from variantlib.variants_json import VariantsJson

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.package_index import project_files
from isaforge.isa.host import host_cpu
from isaforge.wheels.index import index_folder
from isaforge.wheels.labels import label_wheel
from support.extensions import Environment, level_wheel
from support.packages import variant_json
from support.programs import isaforge_json
from support.server import serving

LEVEL = "import demo; print(demo.level())"
VARIANT = "demo-1.0.dist-info/variant.json"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Three levels, labelled and indexed by isaforge."""
    folder = tmp_path_factory.mktemp("published")
    for level in 1, 2, 3:
        label_wheel(
            level_wheel(tmp_path_factory.mktemp("in"), level, labelled=False), level, folder
        )
    document = isaforge_json("wheel-index", "wheel", "index", folder)
    assert document["projects"][0]["labels"] == ["x86_64_v2", "x86_64_v3"]
    assert document["warnings"] == []
    return folder


@pytest.mark.parametrize("served", [True, False], ids=["index", "folder"])
def test_uv_picks_the_highest_level_that_the_host_runs(published, tmp_path, served):
    environment = Environment(tmp_path)
    with serving(published) as server:
        source = (
            ["--index-url", f"{server.url}/simple"] if served else ["--no-index", "-f", published]
        )
        environment.uv(
            "install", "--no-cache", "--preview-features", "wheel-variants", *source, "demo"
        )
    assert environment.output(LEVEL) == str(min(host_cpu().level, 3))


def test_pip_picks_the_plain_wheel(published, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", "--index-url", (published / "simple").as_uri(), "demo")
    assert environment.output(LEVEL) == "1"


def test_variantlib_reads_the_list_of_variants(published):
    variants = VariantsJson(json.loads((published / "demo-1.0-variants.json").read_text())).variants
    levels = {label: each.properties[0].value for label, each in variants.items()}
    assert levels == {"x86_64_v2": "v2", "x86_64_v3": "v3"}


def test_pages_give_hashes_python_versions_and_sdists_under_normalised_names(tmp_path):
    metadata = 'Requires-Python: >=3.9,<4"><script>\n'
    wheel = level_wheel(tmp_path, 1, name="My.Demo", version="1.0+avx", metadata=metadata)
    (tmp_path / "my_demo-1.0.tar.gz").write_bytes(b"source")
    index = index_folder(tmp_path)

    listed, sdist = project_files(str(index.root), "my-demo")
    assert (listed.name, listed.checksum) == (wheel.name, sha256_of(wheel))
    assert listed.requires_python == '>=3.9,<4"><script>'
    assert sdist.name == "my_demo-1.0.tar.gz"


def test_indexing_again_follows_the_folder(published, tmp_path):
    folder = shutil.copytree(published, tmp_path / "copy")
    other = level_wheel(folder, 1, name="other")
    index_folder(folder)
    other.unlink()
    index_folder(folder)

    def files(root):
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}

    assert files(folder) == files(published)
    assert not (folder / "simple" / "other").exists()


def test_a_page_that_isaforge_did_not_write_stays(tmp_path):
    level_wheel(tmp_path, 2)
    (tmp_path / "simple").mkdir()
    (tmp_path / "simple" / "index.html").write_text("mine")
    with pytest.raises(IsaforgeError, match="did not write this page"):
        index_folder(tmp_path)
    assert (tmp_path / "simple" / "index.html").read_text() == "mine"
    assert not list(tmp_path.glob("*.json"))


@pytest.mark.parametrize("text", ['{"static-properties": {"blas": {}}}', "{mine", "[]"])
def test_a_list_of_variants_that_says_more_than_the_wheels_stays(tmp_path, text):
    level_wheel(tmp_path, 2)
    (tmp_path / "demo-1.0-variants.json").write_text(text)
    with pytest.raises(IsaforgeError, match="its wheels do not say"):
        index_folder(tmp_path)
    assert (tmp_path / "demo-1.0-variants.json").read_text() == text


def test_the_label_of_a_wheel_that_is_gone_leaves_the_list(tmp_path):
    level_wheel(tmp_path, 2)
    (tmp_path / "demo-1.0-variants.json").write_text(variant_json("x86_64_v2", "x86_64_v3"))
    index_folder(tmp_path)
    assert "x86_64_v3" not in (tmp_path / "demo-1.0-variants.json").read_text()


def test_what_would_go_wrong_for_pip_is_pointed_out(tmp_path):
    level_wheel(tmp_path, 3)
    assert "has no plain wheel" in index_folder(tmp_path).warnings[0]
    level_wheel(tmp_path, 3, labelled=False)
    assert "holds the same files as" in index_folder(tmp_path).warnings[0]


def test_variants_of_other_namespaces_are_merged(tmp_path):
    document = json.loads(variant_json("x86_64_v3"))
    document["default-priorities"]["namespace"].append("blas")
    document["variants"] = {"mkl": {"blas": {"library": ["mkl"]}}}
    level_wheel(tmp_path, 1, {VARIANT: json.dumps(document)}, label="mkl")
    level_wheel(tmp_path, 2)
    index_folder(tmp_path)

    merged = json.loads((tmp_path / "demo-1.0-variants.json").read_text())
    assert merged["default-priorities"] == {"namespace": ["x86_64", "blas"]}
    assert set(merged["variants"]) == {"mkl", "x86_64_v2"}


def test_one_label_may_not_mean_two_things(tmp_path):
    level_wheel(tmp_path, 3)
    other = variant_json("x86_64_v3").replace('["v3"]', '["v2"]')
    level_wheel(tmp_path, 3, {VARIANT: other}, tag="cp312-cp312-linux_x86_64")
    with pytest.raises(IsaforgeError, match=r'disagrees with .* on "x86_64_v3"'):
        index_folder(tmp_path)


def test_every_bad_wheel_is_named_and_nothing_is_written(tmp_path):
    level_wheel(tmp_path, 1)
    level_wheel(tmp_path, 2, {VARIANT: None})
    level_wheel(tmp_path, 3, {VARIANT: variant_json("x86_64_v4")})
    (tmp_path / "demo (1).whl").write_text("")
    with pytest.raises(IsaforgeError) as caught:
        index_folder(tmp_path)
    for cause in "not the name of a wheel", "v2.whl has no", "v3.whl has another label":
        assert cause in str(caught.value)
    assert not (tmp_path / "simple").exists()


def test_an_empty_folder_is_no_index(tmp_path):
    with pytest.raises(IsaforgeError, match="holds no wheels"):
        index_folder(tmp_path)
