import hashlib

import pytest

from isaforge.base.download import NotFoundError, RemoteFile, cached, download, fetch
from isaforge.base.errors import IsaforgeError
from support.server import serving

CONTENT = b"0123456789" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_RETRIES", "2")
    (tmp_path / "a b.whl").write_bytes(CONTENT)
    with serving(tmp_path) as server:
        yield server


@pytest.mark.parametrize("checksum", [SHA256, SHA256.upper(), hashlib.md5(CONTENT).hexdigest()])
def test_a_verified_file_is_downloaded_once(server, checksum):
    file = RemoteFile(f"{server.url}/a%20b.whl", checksum)
    assert download(file) == download(file) == cached(file)
    assert (cached(file).name, cached(file).read_bytes()) == ("a b.whl", CONTENT)
    assert len(server.requests) == 1


def test_a_file_without_a_checksum_is_never_taken_from_the_cache(server, tmp_path):
    file = RemoteFile(f"{server.url}/a%20b.whl")
    download(file)
    (tmp_path / "a b.whl").write_bytes(b"new")
    assert download(file).read_bytes() == b"new"


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_passing_fault_is_tried_again(server, fault):
    server.fail(".whl", fault, times=2)
    assert download(RemoteFile(f"{server.url}/a%20b.whl", SHA256)).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "message", "attempts"),
    [(503, "HTTP 503", 3), ("cut", "cut off", 3), (403, "HTTP 403", 1), (404, "HTTP 404", 1)],
)
def test_a_lasting_fault_leaves_nothing(server, tmp_path, fault, message, attempts):
    server.fail(".whl", fault)
    with pytest.raises(IsaforgeError, match=message):
        download(RemoteFile(f"{server.url}/a%20b.whl", SHA256))
    assert len(server.requests) == attempts
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_wrong_checksum_is_refused_for_local_files_too(server, tmp_path):
    for url in [f"{server.url}/a%20b.whl", (tmp_path / "a b.whl").as_uri()]:
        with pytest.raises(IsaforgeError, match="does not match its checksum"):
            download(RemoteFile(url, "0" * 64))


def test_secrets_stay_out_of_errors(server):
    url = server.url.replace("://", "://me:hunter2@") + "/t/tk-hunter2/gone?key=hunter2"
    with pytest.raises(NotFoundError) as caught:
        fetch(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("path", ["..%2F..%2Fx.whl", "..%5C..%5Cx.whl", "a/x.whl?b=/c"])
def test_a_name_never_leaves_its_folder(path):
    assert RemoteFile(f"https://example.org/{path}").name == "x.whl"
