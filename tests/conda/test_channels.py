"""Reaching channels as the user's configuration says, over a network that fails."""

import os
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from isaforge.base.compression import zstd
from isaforge.base.errors import IsaforgeError
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.solver import Solver
from isaforge.fit.selector import SelectorRequest, make_selector
from isaforge.isa.names import named_cpu
from support.channels import Upstream
from support.programs import isaforge, need, run
from support.server import serving


@pytest.fixture(autouse=True)
def condarc(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith(("CONDA", "MAMBA")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CONDA_REMOTE_MAX_RETRIES", "2")
    monkeypatch.setenv("CONDA_REMOTE_BACKOFF_FACTOR", "0")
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
    with serving(site, context) as server:
        with pytest.raises(IsaforgeError, match="certificate is not trusted"):
            names(f"{server.url}/forge")
        condarc.write_text(f"ssl_verify: {certificate}")
        assert select(f"{server.url}/forge", tmp_path / "out").complete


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


def test_a_page_in_place_of_the_compressed_index_is_passed_over(site, server):
    (site / "forge" / "linux-64" / "repodata.json.zst").write_text("<html>Not found</html>")
    assert names(f"{server.url}/forge") == {"app", "dep"}


def test_a_403_for_a_file_means_that_it_is_absent_as_on_s3(server, tmp_path):
    server.absent = 403
    assert names(f"{server.url}/forge") == {"app", "dep"}
    isaforge("channel", "patch", f"{server.url}/forge", "-o", tmp_path / "patch")


def test_a_403_for_every_index_is_a_refusal(server):
    server.absent = 403
    with pytest.raises(IsaforgeError, match="HTTP 403"):
        Solver(open_channels([f"{server.url}/private"]))


def test_a_busy_channel_is_asked_again_when_it_says(server):
    server.fail("linux-64/repodata.json", 429, times=1, headers={"Retry-After": 1})
    assert names(f"{server.url}/forge") == {"app", "dep"}
    assert server.times[-1] - server.times[-2] >= 1


def test_a_configured_channels_password_serves_where_it_is_named_without(condarc, server):
    server.login = "me:secret"
    condarc.write_text(f"channels: ['{server.url.replace('://', '://me:secret@')}/forge']")
    assert names(f"{server.url}/forge", override=True) == {"app", "dep"}


def test_the_token_that_a_login_saved_is_sent(site, server, tmp_path, monkeypatch):
    (site / "t").mkdir()
    (site / "t" / "s3cret").symlink_to(site)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / f"{quote_plus(server.url)}.token").write_text("s3cret\n")
    monkeypatch.setenv("BINSTAR_CONFIG_DIR", str(tmp_path))
    assert names(f"{server.url}/forge") == {"app", "dep"}
    assert all(path.startswith("/t/s3cret/") for path in server.requests)


@pytest.mark.parametrize(
    ("file", "fault"),
    [("repodata.json", "stall"), (".conda", "stall"), (".conda", "silence"), (".conda", 503)],
)
def test_ctrl_c_ends_a_stalled_download_at_once(server, tmp_path, file, fault):
    server.fail(file, fault, headers={"Retry-After": 60})
    words = ["-m", "isaforge", "resolve", "app", "-c", f"{server.url}/forge", "--audit"]
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not any(p.endswith(file) for p in server.requests):
                time.sleep(0.05)
            time.sleep(0.5)
            asked = len(server.requests)
            process.send_signal(signal.SIGINT)
            # Far less than the server would take, and still enough for a busy machine.
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, len(server.requests)) == (130, asked), errors
    assert "Traceback" not in errors
    assert not list(tmp_path.rglob("*isaforge-scratch-*"))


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
