"""Reaching channels as the user's configuration says, over a network that fails."""

import os
import ssl
import threading
from pathlib import Path

import pytest

from isaforge.base.compression import zstd
from isaforge.base.errors import IsaforgeError
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.selector import SelectorRequest, make_selector
from isaforge.conda.solver import Solver
from isaforge.isa.names import named_cpu
from support.channels import Upstream
from support.programs import isaforge, need, run
from support.server import Server, serving


@pytest.fixture(autouse=True)
def condarc(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith(("CONDA", "MAMBA")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / ".condarc"


@pytest.fixture
def site(tmp_path):
    upstream = Upstream(tmp_path / "site" / "forge")
    upstream.add("dep", "1", 1)
    upstream.add("app", "1", 1, depends=["dep"])
    return upstream.publish().parent


@pytest.fixture
def server(site):
    with serving(site) as server:
        yield server


def names(*channels, **options):
    opened = open_channels(channels, **options)
    return {record.name for channel in opened for record in channel.records("linux-64")}


def select(channel, folder):
    return make_selector(SelectorRequest("app", (channel,)), folder)


@pytest.mark.parametrize(
    "configuration",
    [
        "channel_alias: {url}",
        "custom_channels: {{forge: '{url}/'}}",
        "custom_multichannels: {{forge: ['{url}/forge']}}",
        "mirrored_channels: {{forge: ['{url}/gone', '{url}/forge']}}",
        "channel_alias: ${{SITE}}",
    ],
)
def test_a_name_leads_to_the_configured_mirror(condarc, server, monkeypatch, configuration):
    monkeypatch.setenv("SITE", server.url)
    condarc.write_text(configuration.format(url=server.url))
    assert names("forge") == {"app", "dep"}


def test_configured_channels_follow_the_given_ones_unless_overridden(condarc, site, tmp_path):
    other = Upstream(tmp_path / "other")
    other.add("extra", "1")
    condarc.write_text(f"channels:\n  - {other.publish()}\n  - defaults\n")
    assert names() == {"extra"}
    assert names(str(site / "forge")) == {"app", "dep", "extra"}
    assert names(str(site / "forge"), override=True) == {"app", "dep"}


def test_a_spec_names_a_channel_by_its_configured_mirror(condarc, server):
    condarc.write_text(f"channel_alias: {server.url}")
    solution = Solver(open_channels(["forge"])).solve(["forge::app"], named_cpu("core2"))
    assert [record.name for record in solution] == ["app", "dep"]


def test_the_address_of_a_platform_stands_for_its_channel(server):
    assert names(f"{server.url}/forge/linux-64/") == {"app", "dep"}


def test_a_variable_outranks_a_later_file_which_outranks_an_earlier(condarc, site, monkeypatch):
    def priority():
        return Solver(open_channels([str(site / "forge")])).priority

    condarc.write_text("channel_priority: flexible")
    assert priority() == "flexible"
    (site / "own.yml").write_text("channel_priority: disabled")
    monkeypatch.setenv("CONDARC", str(site / "own.yml"))
    assert priority() == "disabled"
    monkeypatch.setenv("CONDA_CHANNEL_PRIORITY", "strict")
    assert priority() == "strict"


def test_the_configured_proxy_carries_every_request(condarc, site, tmp_path):
    with serving(tmp_path / "nothing") as origin, serving(tmp_path / "proxy") as proxy:
        # A proxy is asked for the whole URL, which this server takes for a path.
        seen_as = Path(tmp_path, "proxy", origin.url)
        seen_as.parent.mkdir(parents=True)
        seen_as.symlink_to(site)
        condarc.write_text(f"proxy_servers:\n  http: {proxy.url}\n")
        assert select(f"{origin.url}/forge", tmp_path / "out").complete
    assert not origin.requests


def test_the_configured_certificate_is_trusted_and_no_other(condarc, site, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = [need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", *subject]
    run(*request, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(site) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        channel = server.url.replace("http", "https") + "/forge"
        try:
            with pytest.raises(IsaforgeError, match="certificate is not trusted"):
                names(channel)
            condarc.write_text(f"ssl_verify: {certificate}")
            assert select(channel, tmp_path / "out").complete
        finally:
            server.shutdown()


def test_tokens_are_sent_and_never_printed_or_stored(site, server, tmp_path):
    (site / "t").mkdir()
    (site / "t" / "s3cret").symlink_to(site)
    channel = server.url.replace("://", "://user:s3cret@") + "/t/s3cret/forge"
    out, page = tmp_path / "out", tmp_path / "page.html"
    server.fail("dep-1-0.conda", 403, times=1)
    results = [
        isaforge("selector", "app", "-c", channel, "-o", out, status=2),
        isaforge("selector", "app", "-c", channel, "-o", out, "--json"),
        isaforge("resolve", "app", "dep>5", "-c", channel, "--json", "--html", page, status=1),
    ]
    assert all(path.startswith("/t/s3cret/") for path in server.requests)
    assert not any("s3cret" in result.stdout + result.stderr for result in results)
    for path in filter(Path.is_file, [page, *out.rglob("*"), *(tmp_path / "cache").rglob("*")]):
        assert b"s3cret" not in bytes(path) + path.read_bytes()


def test_a_download_that_is_cut_off_once_is_tried_again(server, tmp_path):
    server.fail("dep-1-0.conda", "cut", times=1)
    assert select(f"{server.url}/forge", tmp_path / "out").complete


def test_after_a_failed_download_nothing_is_written_and_the_next_run_goes_on(server, tmp_path):
    server.fail("dep-1-0.conda", "cut")
    with pytest.raises(IsaforgeError, match=r"dep-1-0\.conda: the transfer was cut off"):
        select(f"{server.url}/forge", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert server.requests.count("/forge/linux-64/dep-1-0.conda") == 3
    server.faults.clear()
    server.requests.clear()
    assert select(f"{server.url}/forge", tmp_path / "out").complete
    assert [path for path in server.requests if path.endswith(".conda")] == [
        "/forge/linux-64/dep-1-0.conda"
    ]


def test_a_package_that_does_not_match_the_index_is_refused(site, tmp_path):
    Upstream(site / "forge").add("dep", "1", 2)
    with pytest.raises(IsaforgeError, match="does not match its checksum"):
        select(str(site / "forge"), tmp_path / "out")


def test_offline_what_is_cached_serves_and_nothing_is_asked(condarc, server, tmp_path):
    select(f"{server.url}/forge", tmp_path / "out")
    server.requests.clear()
    condarc.write_text("offline: true")
    assert select(f"{server.url}/forge", tmp_path / "out").complete
    assert not server.requests


def test_a_compressed_index_is_preferred(site, server):
    index = site / "forge" / "linux-64" / "repodata.json"
    index.with_suffix(".json.zst").write_bytes(zstd.compress(index.read_bytes()))
    index.unlink()
    assert names(f"{server.url}/forge") == {"app", "dep"}


def test_a_login_page_in_place_of_the_index_is_not_kept(site, server):
    index = site / "forge" / "linux-64" / "repodata.json"
    good = index.read_bytes()
    index.write_text("<html>Please sign in</html>")
    with pytest.raises(IsaforgeError, match=r"linux-64 index of .* cannot be read"):
        names(f"{server.url}/forge")
    index.write_bytes(good)
    assert names(f"{server.url}/forge") == {"app", "dep"}


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        ("{url}/nowhere", "there is no channel http"),
        ("{site}/nowhere", "there is no channel at"),
        ("site/nowhere", "there is no channel at"),
        ("{site}", "is not a channel"),
        ("", "a channel's name is empty"),
    ],
)
def test_an_unknown_channel_is_named(site, server, monkeypatch, channel, message):
    monkeypatch.chdir(site.parent)
    with pytest.raises(IsaforgeError, match=message):
        Solver(open_channels([channel.format(url=server.url, site=site)]))
