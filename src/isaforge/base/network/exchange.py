"""One request and its response, with every failure put into our words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import requests
from urllib3 import Retry
from urllib3.exceptions import MaxRetryError

from isaforge.base.errors import IsaforgeError
from isaforge.base.network.errors import ForbiddenError, NotFoundError, RefusedError, TransferError
from isaforge.base.network.session import PASSING_FAULTS, Session
from isaforge.base.network.waiting import interruptibly
from isaforge.base.text import redact

_T = TypeVar("_T")

_CHECK_NETWORK = "check the address, the network and the proxy settings, then run the command again"
_CHECK_LOGIN = "check the address, and your credentials for it"


def exchange(
    method: str,
    url: str,
    headers: Callable[[], Mapping[str, str]],
    read: Callable[[requests.Response], _T],
    session: Session,
) -> _T:
    """What `read` makes of a good response. A body that comes damaged is asked for again."""

    def attempts(left: Retry) -> _T:
        try:
            with _request(method, url, headers(), session) as response:
                return read(response)
        except TransferError as failure:
            try:
                left = left.increment()
            except MaxRetryError:
                raise failure from None
        left.sleep()
        return attempts(left)

    return interruptibly(lambda: attempts(session.network.retry()))


@contextmanager
def _request(
    method: str, url: str, headers: Mapping[str, str], session: Session
) -> Iterator[requests.Response]:
    with _explained(url, session):
        response = session.request(method, url, headers=dict(headers), stream=True)
        if response.status_code == 401 and session.network.credentials.ask_keyring(url):
            response.close()
            response = session.request(method, url, headers=dict(headers), stream=True)
        with response:
            if not response.ok:
                raise _refusal(url, response)
            yield response


def _refusal(url: str, response: requests.Response) -> IsaforgeError:
    status = response.status_code
    message = f"cannot download {redact(url)}: HTTP {status} {response.reason}"
    if status in (404, 410):
        return NotFoundError(message, "check the name and the address")
    if status in PASSING_FAULTS:
        return IsaforgeError(message, "run the command again later")
    return (ForbiddenError if status == 403 else RefusedError)(message, _CHECK_LOGIN)


@contextmanager
def _explained(url: str, session: Session) -> Iterator[None]:
    # The errors of requests quote the whole URL, token included, so none is chained or quoted.
    failed = f"cannot download {redact(url)}"
    try:
        yield
    except requests.exceptions.InvalidSchema:
        remedy = "give an http, https or file address; a SOCKS proxy needs the package PySocks"
        raise IsaforgeError(f"{failed}: its protocol is not supported", remedy) from None
    except requests.RequestException as error:
        # Only a fault in the body comes without its request.
        if error.request is None and not isinstance(error, ValueError):
            raise TransferError(f"{failed}: the transfer was cut off", _CHECK_NETWORK) from None
        if isinstance(error, requests.exceptions.SSLError):
            setting = session.network.certificate_setting
            remedy = f"name your organisation's certificates in {setting}"
            raise IsaforgeError(f"{failed}: its certificate is not trusted", remedy) from None
        raise IsaforgeError(f"{failed}: {_cause(error)}", _CHECK_NETWORK) from None


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy does not answer, or refuses"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server does not answer"
    return type(error).__name__
