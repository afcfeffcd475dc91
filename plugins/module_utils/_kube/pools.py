"""Connection pools, with TLS and proxies as kubectl has them."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import os
import ssl
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from .._errors import InputError, MissingPackage
from .parallel import MOST_IN_FLIGHT

# It comes with the kubernetes package, whose absence load_credentials reports.
with contextlib.suppress(ImportError):
    import urllib3

_PARTIAL_CHAIN = 0x80000  # ssl.VERIFY_X509_PARTIAL_CHAIN, which Python 3.9 does not name.


def read_pem(entry: Mapping[str, Any], key: str) -> bytes:
    """From the key's `-data` or its file. Empty if neither is set."""
    if entry.get(f"{key}-data"):
        return base64.b64decode(entry[f"{key}-data"])
    return Path(entry[key]).read_bytes() if entry.get(key) else b""


def tls_context(cluster: Mapping[str, Any], user: Mapping[str, Any]) -> ssl.SSLContext:
    """From the keys of a kubeconfig's entries."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= _PARTIAL_CHAIN  # Any certificate in the CA file is trusted, even if it is not a root.
    reading = f"the CA certificate {cluster.get('certificate-authority', 'in the kubeconfig')}"
    try:
        if cluster.get("insecure-skip-tls-verify"):
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
        elif authority := read_pem(cluster, "certificate-authority"):
            tls.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            tls.load_default_certs()
        reading = f"the client certificate {user.get('client-certificate', 'in the kubeconfig')} and its key"
        if certificate := read_pem(user, "client-certificate"):
            # The ssl module takes a key only from a file.
            with tempfile.NamedTemporaryFile(prefix="noderoll-", buffering=0) as both:
                both.write(certificate + b"\n" + read_pem(user, "client-key"))
                tls.load_cert_chain(both.name, password="")
    except OSError as error:
        raise InputError(f"Cannot read {reading}: {error}. Each must be an unencrypted PEM file.") from None
    return tls


def choose_proxy(url: str, chosen: str | None = None, exceptions: str | None = None) -> str | None:
    """A proxy that was `chosen` for this server applies wherever that is. The environment's spares loopback."""
    proxy = chosen
    if not proxy and not _is_loopback(urlsplit(url).hostname or ""):
        proxy = _variable(f"{urlsplit(url).scheme}_proxy")
        exceptions = exceptions or _variable("no_proxy")
    if not proxy or (exceptions and _is_excepted(url, exceptions)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def open_pool(
    url: str, tls: ssl.SSLContext, server_name: str | None, proxy: str | None, proxy_headers: Mapping[str, Any]
) -> Any:
    settings: dict[str, Any] = {"maxsize": MOST_IN_FLIGHT}
    if url.startswith("https"):
        settings.update(ssl_context=tls, cert_reqs=tls.verify_mode, server_hostname=server_name)
    if tls.verify_mode == ssl.CERT_NONE:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return _proxy_pool(proxy, proxy_headers, settings) if proxy else urllib3.PoolManager(**settings)


def root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps the error that says what happened in several of its own."""
    inner = error.__cause__ or error.__context__
    return root_cause(inner) if inner else error


def _is_excepted(url: str, exceptions: str) -> bool:
    from requests.utils import should_bypass_proxies  # Few need it, and the import is slow.

    return bool(should_bypass_proxies(url, no_proxy=exceptions))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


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
