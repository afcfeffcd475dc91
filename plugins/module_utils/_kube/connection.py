"""The connection options, which are those of kubernetes.core, and their environment variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._errors import InputError, reading
from .._values import is_unset, parse_bool, parse_list

_PROXY_HEADERS: dict[str, Any] = {
    "proxy_basic_auth": {"type": "str", "no_log": True},
    "basic_auth": {"type": "str", "no_log": True},
    "user_agent": {"type": "str"},
}

ARGUMENT_SPEC: dict[str, Any] = {
    "kubeconfig": {"type": "raw"},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {"type": "dict", "options": _PROXY_HEADERS},
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}

_PARSERS = {"bool": parse_bool, "list": parse_list}


def resolve_options(params: Mapping[str, Any], environ: Mapping[str, str]) -> dict[str, Any]:
    """Return the options that are set, by the task or else by K8S_AUTH_*."""
    named = [name for name in ("kubeconfig", "context") if not is_unset(params.get(name))]
    if named and is_unset(params.get("host")) and not is_unset(environ.get("K8S_AUTH_HOST")):
        raise InputError(f"Both {named[0]} and the variable K8S_AUTH_HOST choose a cluster. Unset one of them.")
    return _resolve(ARGUMENT_SPEC, params, environ, "K8S_AUTH_")


def _resolve(
    spec: Mapping[str, Any], params: Mapping[str, Any], environ: Mapping[str, str], prefix: str
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, option in spec.items():
        # AWX's credential sets the variables of the aliases.
        variables = [f"{prefix}{each.upper()}" for each in (name, *option.get("aliases", ()))]
        variable = next((each for each in variables if not is_unset(environ.get(each))), None)
        if "options" in option:
            options[name] = _resolve(option["options"], params.get(name) or {}, environ, f"{variables[0]}_")
        elif not is_unset(params.get(name)):
            options[name] = params[name]
        elif variable:
            with reading(variable):
                options[name] = _PARSERS.get(option["type"], str)(environ[variable])
    return options
