"""The connection options, which are those of amazon.aws."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._errors import InputError
from .._values import is_unset

ARGUMENT_SPEC: dict[str, Any] = {
    "access_key": {"type": "str", "aliases": ["aws_access_key_id", "aws_access_key"], "no_log": False},
    "secret_key": {"type": "str", "aliases": ["aws_secret_access_key", "aws_secret_key"], "no_log": True},
    "session_token": {"type": "str", "aliases": ["aws_session_token"], "no_log": True},
    "profile": {"type": "str", "aliases": ["aws_profile"]},
    "region": {"type": "str", "aliases": ["aws_region"]},
    "endpoint_url": {"type": "str", "aliases": ["aws_endpoint_url"]},
    "validate_certs": {"type": "bool"},
    "aws_ca_bundle": {"type": "path"},
    "aws_config": {"type": "dict"},
}
# The variables that amazon.aws reads and boto3's own chain does not.
_VARIABLES = {"region": "AWS_REGION", "endpoint_url": "AWS_URL"}
_KEY_VARIABLES = {"access_key": "AWS_ACCESS_KEY", "secret_key": "AWS_SECRET_KEY", "session_token": "AWS_SESSION_TOKEN"}


def resolve_options(params: Mapping[str, Any], environ: Mapping[str, str]) -> dict[str, Any]:
    """Return the options that are set. Whatever is not, boto3 looks for."""
    spellings = ((name, each) for name, option in ARGUMENT_SPEC.items() for each in (*option.get("aliases", ()), name))
    options = {name: params[each] for name, each in spellings if not is_unset(params.get(each))}
    if "profile" in options and "access_key" in options:
        raise InputError("Both profile and access_key choose an AWS account. Unset one of them.")
    takes_keys = environ.get("AWS_ACCESS_KEY") and not options.keys() & {"profile", "access_key"}
    variables = {**_VARIABLES, **(_KEY_VARIABLES if takes_keys else {})}
    return {**{name: environ[each] for name, each in variables.items() if environ.get(each)}, **options}
