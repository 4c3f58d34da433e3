"""The network settings that pip and conda have in common, and the session that obeys them."""

from __future__ import annotations

import functools
import ssl
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter

from isaforge.base.network.credentials import Credentials
from isaforge.base.network.waiting import InterruptibleRetry

PASSING_FAULTS = frozenset({408, 429, 500, 502, 503, 504, 520, 527})
"""The HTTP statuses that are worth another attempt."""
_LONGEST_WAIT = 300
"""Seconds, however many a server's Retry-After asks for."""
_CONNECTIONS = 32


@dataclass(frozen=True, repr=False)
class Network:
    """It has no repr, since its addresses may hold passwords. The defaults are pip's."""

    proxies: Mapping[str, str] = field(default_factory=dict)
    uses_proxy_variables: bool = True
    verify: bool | str = True
    """Whether to check certificates, or the file or folder of those to trust."""
    trusts_system: bool = True
    """Whether the operating system's certificates count too."""
    trusted_hosts: tuple[str, ...] = ()
    """Each `HOST` or `HOST:PORT` whose certificate is not checked."""
    client_cert: str | tuple[str, str] | None = None
    credentials: Credentials = field(default_factory=Credentials)
    timeout: tuple[float, float] = (15, 120)
    """Seconds to connect, and between bytes."""
    retries: int = 5
    backoff: float = 0.25
    certificate_setting: str = "REQUESTS_CA_BUNDLE"
    """Where the user can name further certificates."""

    def session(self) -> Session:
        return Session(self)

    def retry(self) -> InterruptibleRetry:
        return InterruptibleRetry(
            total=self.retries,
            other=0,
            backoff_factor=self.backoff,
            status_forcelist=PASSING_FAULTS,
            raise_on_status=False,
            retry_after_max=_LONGEST_WAIT,
        )


class Session(requests.Session):
    """A session whose settings outrank the environment's variables."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.auth = network.credentials
        self.cert = network.client_cert
        self.trust_env = network.uses_proxy_variables
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter(network))

    def merge_environment_settings(self, url, proxies, stream, verify, cert):  # type: ignore[no-untyped-def]
        own = self.network
        return super().merge_environment_settings(url, dict(own.proxies), stream, own.verify, cert)


class _Adapter(HTTPAdapter):
    """It sees each step of a redirect, so trust in one host never passes to the next."""

    def __init__(self, network: Network) -> None:
        super().__init__(max_retries=network.retry(), pool_maxsize=_CONNECTIONS)
        self._network = network

    def send(self, request, **options):  # type: ignore[no-untyped-def,override]
        address = urlsplit(request.url)
        names = {address.hostname, f"{address.hostname}:{address.port or 443}"}
        if not names.isdisjoint(self._network.trusted_hosts):
            options["verify"] = False
        if options["verify"] is False:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
        options["timeout"] = self._network.timeout
        return super().send(request, **options)

    def build_connection_pool_key_attributes(self, request, verify, cert=None):  # type: ignore[no-untyped-def]
        pool: Any
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and self._network.trusts_system and host["scheme"] == "https":
            pool["ssl_context"] = self._system_certificates
        return host, pool

    @functools.cached_property
    def _system_certificates(self) -> ssl.SSLContext:
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
