"""Finds the cluster and the credentials for it, through the `kubernetes` package's loaders."""

from __future__ import annotations

import base64
import contextlib
import json
import logging
import logging.handlers
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._errors import InputError, MissingPackage, listing

try:
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, incluster_config, kube_config
    from yaml import YAMLError, safe_load
except ImportError:
    HAS_KUBERNETES = False
else:
    HAS_KUBERNETES = True

_DEFAULT_KUBECONFIG = "~/.kube/config"
_SECTIONS = ("clusters", "contexts", "users")
_OVERRIDES = {
    "validate_certs": "verify_ssl",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
}


@dataclass(frozen=True, repr=False)
class Credentials:
    server: str
    context: str
    authorization: str | None
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None


def load_credentials(options: Mapping[str, Any]) -> Credentials:
    """Each call reads the files again, and runs any exec plugin again."""
    if not HAS_KUBERNETES:
        raise MissingPackage("kubernetes")
    config = Configuration()
    # The loaders write inline keys to files. Those live only until the TLS context has read them.
    with tempfile.TemporaryDirectory(prefix="noderoll-") as scratch:
        kube_config._cleanup_temp_files()  # Or they would offer the files of the last call, which are gone.
        context, proxy = _load(config, options, scratch)
        server = _server_url(options.get("host", config.host))
        for option, attribute in _OVERRIDES.items():
            if option in options:
                setattr(config, attribute, options[option])
        tls = _tls_context(config)
    return Credentials(
        server=server,
        context=context,
        authorization=_authorization(config, options),
        tls=tls,
        tls_server_name=config.tls_server_name,
        proxy=proxy,
    )


def _server_url(host: str) -> str:
    url = host.strip().rstrip("/") if "://" in host else f"https://{host.strip().rstrip('/')}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise InputError(f"{host!r} is not the address of an API server. Write it as https://HOST:PORT.")


def _load(config: Any, options: Mapping[str, Any], scratch: str) -> tuple[str, str | None]:
    """Fill in `config`, and return the kubeconfig's context and proxy."""
    given = options.keys()
    has_login = "api_key" in given or given >= {"username", "password"} or given >= {"client_cert", "client_key"}
    if "host" in given and has_login:
        return "", None
    source = options.get("kubeconfig", os.environ.get("KUBECONFIG") or None)
    if source is not None or "context" in given or os.path.exists(os.path.expanduser(_DEFAULT_KUBECONFIG)):
        return _load_kubeconfig(config, _DEFAULT_KUBECONFIG if source is None else source, options, scratch)
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        try:
            incluster_config.load_incluster_config(config)
        except (ConfigException, OSError) as error:
            raise InputError(f"Cannot use this pod's service account: {error} Mount it, or set KUBECONFIG.") from None
    elif "host" not in given:
        raise InputError(
            f"No cluster is configured: there is no {_DEFAULT_KUBECONFIG}. "
            "Set KUBECONFIG, or K8S_AUTH_HOST and K8S_AUTH_API_KEY, or the kubeconfig option."
        )
    return "", None


def _load_kubeconfig(config: Any, source: Any, options: Mapping[str, Any], scratch: str) -> tuple[str, str | None]:
    inline = isinstance(source, Mapping)
    if not inline and (not isinstance(source, str) or "\n" in source or source.lstrip().startswith("{")):
        raise InputError("kubeconfig must be a path or a mapping. Pass a kubeconfig's text through from_yaml.")
    name = "the inline kubeconfig" if inline else f"the kubeconfig {source}"
    try:
        merger = None if inline else _merge(source)
        documents = list(merger.config_files.values()) if merger else [source]
        context = _choose_context(documents, options.get("context"))
        loader = kube_config.KubeConfigLoader(
            config_dict=merger.config if merger else source,
            active_context=context,
            config_base_path=None,
            config_persister=merger.save_changes if merger and options.get("persist_config") else None,
            temp_file_path=scratch,
        )
        with _raising_logged_errors():
            loader.load_and_set(config)
        cluster = _entries(documents, "clusters")[loader.current_context["context"]["cluster"]]["cluster"]
        if not cluster.get("server"):
            raise InputError(f"the cluster of context {context!r} has no server.")
    except (InputError, ConfigException, OSError) as error:
        # After "/{", the loader's complaints quote a whole entry, secrets and all.
        raise InputError(f"Cannot use {name}: {str(error).partition('/{')[0]}") from None
    except (YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        line = f" (line {error.problem_mark.line + 1})" if hasattr(error, "problem_mark") else ""
        raise InputError(f"Cannot use {name}: it is not a valid kubeconfig{line}. Try `kubectl config view`.") from None
    return context, cluster.get("proxy-url")


def _merge(paths: str) -> Any:
    """The package would refuse some files that kubectl takes: one that is empty, in UTF-16, or JSON with tabs."""

    class Merger(kube_config.KubeConfigMerger):  # type: ignore[misc]
        def load_config(self, path: str) -> None:
            content = Path(path).read_bytes()
            try:
                document = json.loads(content)
            except ValueError:
                document = safe_load(content) or {}
            self.config_files[path] = document
            if self.config is None:
                self.config_merged = kube_config.ConfigNode(path, {section: [] for section in _SECTIONS}, path)
            for section in _SECTIONS:
                self._merge(section, document.get(section) or [], path)

    return Merger(paths)


def _choose_context(documents: list[Any], wanted: str | None) -> str:
    if not documents:
        raise InputError("there is no such file.")
    # As in kubectl, the first file to name a context wins. The package would take the last.
    context = wanted or next(filter(None, (document.get("current-context") for document in documents)), None)
    known = _entries(documents, "contexts")
    if context not in known:
        problem = f"it has no context {context!r}" if context else "it has no current context"
        raise InputError(f"{problem}. Set context to one of: {listing(map(str, known)) or '(none)'}.")
    return str(context)


def _entries(documents: list[Any], section: str) -> dict[str, Any]:
    return {entry["name"]: entry for document in reversed(documents) for entry in document.get(section) or []}


@contextlib.contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """The loader only logs the failure of an exec plugin, and would go on without credentials."""
    handler = logging.handlers.BufferingHandler(capacity=100)
    handler.setLevel(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
    if handler.buffer:
        raise InputError(f"its credential plugin failed: {handler.buffer[0].getMessage()}")


def _authorization(config: Any, options: Mapping[str, Any]) -> str | None:
    config.refresh_api_key_hook = None  # It would run the exec plugin a second time.
    if "api_key" in options:
        value = f"Bearer {options['api_key'].strip()}"
    elif options.keys() >= {"username", "password"}:
        value = "Basic " + base64.b64encode(f"{options['username']}:{options['password']}".encode()).decode()
    else:
        value = next(iter(config.api_key.values()), "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError("The token holds a line break or another character that no token has. Copy it again.")
    return value or None


def _tls_context(config: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    reading = f"the CA certificate {config.ssl_ca_cert}"
    try:
        if not config.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif config.ssl_ca_cert:
            tls.load_verify_locations(config.ssl_ca_cert)
        else:
            tls.load_default_certs()
        if config.cert_file:
            reading = f"the client certificate {config.cert_file} and its key"
            tls.load_cert_chain(config.cert_file, config.key_file, password="")
    except OSError as error:
        raise InputError(f"Cannot read {reading}: {error}. Each must be an unencrypted PEM file.") from None
    return tls
