"""An index that pip can use with the user's configuration, isaforge can use too."""

import hashlib
import json
import os
import ssl
import sys

import pytest
from pip._internal.configuration import Configuration

from isaforge.base import package_index
from isaforge.base.download import RemoteFile, download, fetch
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.network.pip_settings import pip_settings
from isaforge.base.package_index import configured_indexes, project_files
from support.packages import pack_wheel
from support.programs import need, run
from support.server import basic, serving


@pytest.fixture(autouse=True)
def pip_conf(tmp_path, monkeypatch):
    """Writes pip's configuration. Whatever the machine's own names is overridden."""
    for name in os.environ:
        if name.startswith("PIP_") or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    for name in ("HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))

    def write(**options):
        options = {"extra_index_url": tmp_path.as_uri(), "find_links": tmp_path, **options}
        lines = [f"{name.replace('_', '-')} = {value}" for name, value in options.items()]
        (tmp_path / "pip.conf").write_text("\n".join(["[global]", *lines]))

    return write


@pytest.fixture
def wheel(tmp_path):
    return pack_wheel(tmp_path / "site" / "files", {"demo.py": ""}, name="demo")


@pytest.fixture
def server(wheel):
    with serving(wheel.parents[1]) as server:
        link(wheel, server)
        yield server


def link(wheel, server):
    """The project's page links the wheel by its whole address on `server`."""
    page = wheel.parents[1] / "simple" / "demo" / "index.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(f'<a href="{server.url}/files/{wheel.name}">{wheel.name}</a>')


def got(index):
    (file,) = project_files(index, "demo")
    return download(file).read_bytes()


def with_login(server, login):
    return server.url.replace("://", f"://{login}@") + "/simple"


@pytest.fixture
def tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = [need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", *subject]
    run(*request, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again_when_it_says(server, wheel, status):
    server.fail(".whl", status, times=1, headers={"Retry-After": 2})
    assert got(f"{server.url}/simple") == wheel.read_bytes()
    assert server.times[-1] - server.times[-2] >= 2


def test_an_indexs_password_goes_to_absolute_links_on_its_server(server, wheel):
    server.login = "me:p@ss wörd"
    assert got(with_login(server, "me:p%40ss%20w%C3%B6rd")) == wheel.read_bytes()


@pytest.mark.parametrize("by", ["link", "redirect"])
def test_a_password_never_goes_to_another_server(server, wheel, pip_conf, by):
    server.login = "me:secret"
    pip_conf(index_url=with_login(server, server.login))
    with serving(wheel.parents[1]) as other:
        if by == "link":
            link(wheel, other)
        else:
            server.fail(".whl", 302, headers={"Location": f"{other.url}/files/{wheel.name}"})
        assert got(configured_indexes()[0]) == wheel.read_bytes()
    assert [headers["Authorization"] for headers in other.headers] == [None]


def test_a_configured_password_serves_an_address_that_a_lock_file_names(server, wheel, pip_conf):
    server.login = "me:secret"
    pip_conf(index_url=with_login(server, server.login))
    assert fetch(f"{server.url}/files/{wheel.name}").content == wheel.read_bytes()


def test_netrc_gives_the_password_of_a_named_user(server, wheel, tmp_path):
    server.login = "me:secret"
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password secret")
    assert got(with_login(server, "me")) == wheel.read_bytes()


def test_the_keyring_program_is_asked_after_a_refusal(
    server, wheel, pip_conf, tmp_path, monkeypatch
):
    server.login = "me:secret"
    (tmp_path / "keyring").write_text('#!/bin/sh\n[ "$1 $3" = "get me" ] && echo secret\n')
    (tmp_path / "keyring").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    pip_conf(index_url=with_login(server, "me"), keyring_provider="subprocess")
    assert got(with_login(server, "me")) == wheel.read_bytes()
    assert server.headers[0]["Authorization"] == basic("me:")


@pytest.mark.parametrize("option", ["cert", "trusted_host"])
def test_a_private_certificate_is_trusted_as_pip_trusts_it(wheel, tls, pip_conf, tmp_path, option):
    pip_conf(**{option: tmp_path / "certificate.pem" if option == "cert" else "127.0.0.1"})
    with serving(wheel.parents[1], tls) as server:
        link(wheel, server)
        assert got(f"{server.url}/simple") == wheel.read_bytes()


def test_an_unknown_certificate_is_refused_with_the_setting_that_names_it(wheel, tls):
    with serving(wheel.parents[1], tls) as server, pytest.raises(IsaforgeError) as refusal:
        got(f"{server.url}/simple")
    assert "certificate is not trusted" in refusal.value.message
    assert "pip's `cert`" in refusal.value.remedy


def test_pips_client_certificate_is_shown(wheel, tls, pip_conf, tmp_path):
    certificate, both = tmp_path / "certificate.pem", tmp_path / "both.pem"
    both.write_text(certificate.read_text() + (tmp_path / "key.pem").read_text())
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(certificate)
    pip_conf(cert=certificate, client_cert=both)
    with serving(wheel.parents[1], tls) as server:
        link(wheel, server)
        assert got(f"{server.url}/simple") == wheel.read_bytes()


def test_pips_proxy_carries_the_request(server, pip_conf, tmp_path):
    with serving(tmp_path) as proxy:
        pip_conf(proxy=proxy.url)
        proxy.fail("/demo/", 200)
        assert project_files(f"{server.url}/simple", "demo") == []
    assert (proxy.requests, server.requests) == ([f"{server.url}/simple/demo/"], [])


def test_pips_timeout_and_retries_hold(server, pip_conf):
    pip_conf(timeout=0.2, retries=1)
    server.fail("/demo/", "silence")
    with pytest.raises(IsaforgeError, match="does not answer"):
        got(f"{server.url}/simple")
    assert len(server.requests) == 2


def test_a_cut_download_goes_on_where_it_stopped(server, wheel):
    wheel.write_bytes(content := os.urandom(1 << 20))
    server.has_ranges = True
    server.fail(".whl", "cut", times=1)
    file = RemoteFile(f"{server.url}/files/{wheel.name}", hashlib.sha256(content).hexdigest())
    assert download(file).read_bytes() == content
    assert server.headers[-1]["Range"] == f"bytes={1 << 19}-"


def test_every_place_that_pip_looks_in_is_read(server, wheel, pip_conf, tmp_path):
    """The main index answers 403 for a project that it lacks, as S3 does."""
    server.absent = 403
    local = pack_wheel(tmp_path / "links", {"demo.py": ""}, name="demo", version="9")
    places = {"extra_index_url": f"{server.url}/simple", "find_links": local.parent}
    pip_conf(index_url=f"{server.url}/empty", **places)
    assert [file.name for file in package_index.configured_files("demo")] == [
        wheel.name,
        local.name,
    ]
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "index", "versions", "demo"]
    assert "versions: 9, 1.0" in run(*pip).stdout
    with pytest.raises(IsaforgeError, match="HTTP 403"):
        package_index.configured_files("other")


@pytest.mark.parametrize("named", ["pip.conf", "missing.conf", os.devnull])
def test_the_configuration_is_read_as_pip_reads_it(tmp_path, monkeypatch, named):
    files = ["system/pip/pip.conf", ".pip/pip.conf", "pip/pip.conf", "pip.conf"]
    for rank, name in enumerate(files):
        lines = [f"--Option_{later} = {name}\n  more" for later in range(rank, len(files))]
        write_file(tmp_path / name, "\n".join(["[global]", *reversed(lines), "[install]", "a: %b"]))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / named))
    monkeypatch.setenv("PIP_FIND_LINKS", "a b")
    # `pip config list` does not list its files in their order of precedence.
    pips = Configuration(isolated=False)
    pips.load()
    keys = {key for _, options in pips.items() for key in options}
    assert pip_settings().listed == {key: pips.get_value(key) for key in keys}


def test_a_json_page_gives_sizes_and_separate_metadata(server, wheel):
    entry = {"filename": wheel.name, "url": wheel.name, "size": 7, "yanked": "broken"}
    entry |= {"core-metadata": {"sha256": "ab"}}
    page = wheel.with_name("page.json")
    page.write_text(json.dumps({"files": [entry]}))
    server.fail("/demo/", 302, headers={"Location": "/files/page.json"})
    (file,) = project_files(f"{server.url}/simple", "demo")
    assert (file.url, file.size, file.yanked) == (f"{server.url}/files/{wheel.name}", 7, True)
    assert file.metadata == RemoteFile(f"{file.url}.metadata", "ab")
