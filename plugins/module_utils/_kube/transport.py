"""Single HTTP requests to the API server: TLS, proxies, timeouts and the renewal of credentials."""

from __future__ import annotations

import contextlib
import email.utils
import json
import os
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from .._errors import InputError, MissingPackage
from .credentials import Credentials, load_credentials
from .errors import ApiError, Unreachable, Untrusted

# Both come with the kubernetes package, whose absence load_credentials reports.
with contextlib.suppress(ImportError):
    import urllib3
    from requests.utils import should_bypass_proxies

_CONNECT_SECONDS = 5
# Above the 30 s that an admission webhook may take.
READ_SECONDS = 35
_IDLE_CONNECTIONS = 16
# A server that has just started refuses everyone until it has read its accounts and RBAC rules.
_WARM_UP_SECONDS = 20


class Transport:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.clock_offset = 0.0  # How far the server's clock is ahead of ours, to within a second.
        self._options = options
        self._warm_at = 0.0
        self._renewal = threading.Lock()
        self._route = _Route(load_credentials(options), options)

    @property
    def credentials(self) -> Credentials:
        return self._route.credentials

    def close(self) -> None:
        self._route.pool.clear()

    def request(self, action: str, method: str, url: str, body: Any = None) -> dict[str, Any]:
        with self._translating(action):
            data = self._open(action, method, url, body).data
        with contextlib.suppress(ValueError):
            if isinstance(reply := json.loads(data), dict) and "kind" in reply:
                return reply
        raise Unreachable(f"Cannot {action}: {self._route} does not answer like a Kubernetes API.")

    def stream(self, action: str, url: str) -> Iterator[dict[str, Any]]:
        with self._translating(action), contextlib.closing(self._open(action, "GET", url, None)) as response:
            for line in response:
                try:
                    yield json.loads(line)
                except ValueError:
                    raise Unreachable(f"Cannot {action}: the stream broke off.") from None

    def _open(self, action: str, method: str, url: str, body: Any) -> Any:
        route = self._route
        response = route.open(method, url, body)
        if response.status == 401:
            # One cure for an expired exec token, a rotated token file and a renewed certificate.
            response.drain_conn()
            with self._renewal:
                if self._route is route:
                    self._route = _Route(load_credentials(self._options), self._options)
            response = self._route.open(method, url, body)
        if date := email.utils.parsedate_tz(response.headers.get("Date", "")):
            self.clock_offset = email.utils.mktime_tz(date) - time.time()
        if response.status < 300:
            return response
        error = ApiError(action, response.status, response.data, response.headers.get("Retry-After"))
        if (error.status == 401 or error.lacks_permission) and time.monotonic() < self._warm_at:
            raise Unreachable(str(error))
        if error.status == 401:
            raise Untrusted(
                f"Cannot {action}: {route} rejected the credentials. Log in again, or renew the token or certificate."
            )
        raise error

    @contextlib.contextmanager
    def _translating(self, action: str) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = _root_cause(error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise Untrusted(
                    f"Cannot {action}: the certificate of {self._route} is not trusted ({cause.verify_message}). "
                    "Give the cluster's CA in the kubeconfig or as ca_cert."
                ) from None
            self._warm_at = time.monotonic() + _WARM_UP_SECONDS
            why = getattr(cause, "strerror", None) or cause
            raise Unreachable(f"Cannot {action}: the cluster at {self._route} is unreachable ({why}).") from None


def _root_cause(error: BaseException) -> BaseException:
    inner = error.__cause__ or error.__context__
    return _root_cause(inner) if inner else error


class _Route:
    """A connection pool for one set of credentials."""

    def __init__(self, credentials: Credentials, options: Mapping[str, Any]) -> None:
        self.credentials = credentials
        self._proxy = _choose_proxy(credentials, options)
        settings: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS}
        if credentials.server.startswith("https"):
            settings.update(
                ssl_context=credentials.tls,
                cert_reqs=credentials.tls.verify_mode,
                server_hostname=credentials.tls_server_name,
            )
        if credentials.tls.verify_mode == ssl.CERT_NONE:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self.pool: Any = (
            _proxy_pool(self._proxy, options["proxy_headers"], settings)
            if self._proxy
            else urllib3.PoolManager(**settings)
        )
        # Impersonate-Group may repeat, which a dict cannot hold.
        self._headers = urllib3._collections.HTTPHeaderDict({"Accept": "application/json", "User-Agent": "noderoll"})
        if credentials.authorization:
            self._headers["Authorization"] = credentials.authorization
        if "impersonate_user" in options:
            self._headers["Impersonate-User"] = _header_text(options["impersonate_user"])
        for group in options.get("impersonate_groups", ()):
            self._headers.add("Impersonate-Group", _header_text(group))

    def __str__(self) -> str:
        via = f" (through the proxy {urlsplit(self._proxy).netloc.rpartition('@')[2]})" if self._proxy else ""
        return self.credentials.server + via

    def open(self, method: str, url: str, body: Any) -> Any:
        headers = self._headers.copy()
        if body is not None:
            headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self.pool.request_encode_url(
            method,
            self.credentials.server + url,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=READ_SECONDS),
            preload_content=False,
            redirect=False,
            retries=False,  # urllib3's own retries sleep on Retry-After, out of sight of our deadlines.
        )


def _header_text(name: str) -> str:
    """The server reads headers as UTF-8, and http.client writes them as Latin-1."""
    return name.strip().encode().decode("latin-1")


def _choose_proxy(credentials: Credentials, options: Mapping[str, Any]) -> str | None:
    proxy, exceptions = options.get("proxy") or credentials.proxy, options.get("no_proxy")
    if not proxy:
        proxy = _variable(f"{urlsplit(credentials.server).scheme}_proxy")
        exceptions = exceptions or _variable("no_proxy")
    if not proxy or (exceptions and should_bypass_proxies(credentials.server, no_proxy=exceptions)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str | None:
    return os.environ.get(name.upper()) or os.environ.get(name)


def _proxy_pool(proxy: str, headers: Mapping[str, Any], settings: Mapping[str, Any]) -> urllib3.PoolManager:
    try:
        if proxy.startswith("socks"):
            return _socks_pool(proxy, settings)
        login = urllib3.util.parse_url(proxy).auth
        wanted: dict[str, Any] = {"proxy_basic_auth": login and unquote(login), **headers}
        return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(**wanted), **settings)
    except ValueError:
        raise InputError(
            "The proxy's address is not usable. Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from None


def _socks_pool(proxy: str, settings: Mapping[str, Any]) -> urllib3.PoolManager:
    try:
        from urllib3.contrib.socks import SOCKSProxyManager
    except ImportError:
        raise MissingPackage("PySocks") from None
    # kubectl lets the proxy resolve names, which urllib3 spells socks5h.
    return SOCKSProxyManager(proxy.replace("socks5:", "socks5h:", 1), **settings)
