"""All calls to AWS: sessions, paging, retries until a deadline, and errors."""

from __future__ import annotations

import functools
import importlib.util
import re
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from typing import Any

from .._errors import InputError, MissingPackage, NoderollError, one_line
from .._progress import Progress
from .._secrets import MASK
from .._service import Connected, IsWanted, Service, Withheld, always
from .._values import parse_bool
from .connection import ARGUMENT_SPEC, resolve_options

Json = dict[str, Any]

_PASSING_CODES = {
    *("Throttling", "ThrottlingException", "RequestLimitExceeded"),
    *("ScalingActivityInProgress", "ResourceContention", "ResourceInUse"),
}
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 5
_SIGNED_TOKEN = re.compile(r"(x-amz-security-token:\s*)\S+", re.IGNORECASE)
_TIMEOUTS = {"connect_timeout": 10, "read_timeout": 30}


class AwsError(NoderollError):
    def __init__(self, message: str, may_pass: bool = False) -> None:
        # A complaint about a signature repeats the session token.
        super().__init__(_SIGNED_TOKEN.sub(rf"\g<1>{MASK}", message))
        self.may_pass = may_pass


def pauses() -> Iterator[float]:
    """Between tries, and between looks at something that is awaited."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        yield pause
        pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)


def warn_of_forks(progress: Progress) -> None:
    """Before the first call. Unless a proxy variable is set, Python asks macOS, which may end a forked process."""
    if sys.platform == "darwin" and not urllib.request.getproxies_environment():
        progress.say(
            'On macOS, boto3 can crash the task with "A worker was found in a dead state". '
            "To prevent that: export no_proxy='*' OBJC_DISABLE_INITIALIZE_FORK_SAFETY=YES"
        )


class Client(Connected):
    def __init__(self, options: Mapping[str, Any], progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self._options = options
        self._services: dict[str, Any] = {}

    def close(self) -> None:
        for service in self._services.values():
            service.close()

    @property
    def region(self) -> str:
        if not self._session.region_name:
            raise InputError("No AWS region is set. Set region, or AWS_REGION.")
        return str(self._session.region_name)

    def items(self, action: str, operation: str, key: str, **arguments: Any) -> Iterator[Json]:
        """A page may be short, or empty, and still not be the last."""
        token: Json = {}
        while True:
            page = self.call(action, operation, **arguments, **token)
            yield from page[key]
            if not page.get("NextToken"):
                return
            token = {"NextToken": page["NextToken"]}

    def call(self, action: str, operation: str, **arguments: Any) -> Json:
        """For what is safe to repeat. `operation` is named as in IAM, and `action` in the operator's words."""
        started = time.monotonic()
        deadline = self.deadline()
        status = self.progress.status
        waits = pauses()
        while True:
            try:
                reply = self.call_once(action, operation, **arguments)
            except AwsError as error:
                if not error.may_pass or not self.may_retry(started, deadline):
                    raise
                self.progress.status = f"Waiting for AWS. {error}"
                time.sleep(min(next(waits), deadline.left))
            else:
                self.progress.status = status
                return reply

    def call_once(self, action: str, operation: str, is_wanted: IsWanted = always, **arguments: Any) -> Json:
        name, _colon, method = operation.partition(":")
        service = self._service(name)
        is_write = not method.startswith("Describe")
        if is_write:
            self.before_write()
        if not is_wanted():
            raise Withheld
        from botocore import exceptions, parsers, xform_name

        try:
            reply: Json = getattr(service, xform_name(method))(**arguments)
        except exceptions.ClientError as error:
            self.is_known_good = True
            code, words = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            may_pass = code in _PASSING_CODES or error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
            is_denied = code.startswith(("AccessDenied", "UnauthorizedOperation"))
            way_out = f" Allow {operation} in IAM." if is_denied else ""
            raise AwsError(f"Cannot {action}: {one_line(words)} ({code}).{way_out}", may_pass) from None
        except (exceptions.BotoCoreError, parsers.ResponseParserError) as error:
            is_network = isinstance(error, (exceptions.ConnectionError, exceptions.HTTPClientError))
            may_pass = is_network and not isinstance(error, exceptions.SSLError)
            raise AwsError(f"Cannot {action}: {one_line(error)}.", may_pass) from None
        self.is_known_good = True
        self.has_written |= is_write
        return reply

    @functools.cached_property
    def _session(self) -> Any:
        # Imported late: it takes a fifth of a second, and most rolls never call AWS.
        try:
            import boto3
            from botocore.exceptions import BotoCoreError
        except ImportError:
            raise MissingPackage("boto3") from None
        try:
            return boto3.Session(
                aws_access_key_id=self._options.get("access_key"),
                aws_secret_access_key=self._options.get("secret_key"),
                aws_session_token=self._options.get("session_token"),
                region_name=self._options.get("region"),
                profile_name=self._options.get("profile"),
            )
        except BotoCoreError as error:
            raise _cannot_connect(error) from None

    def _service(self, name: str) -> Any:
        if name not in self._services:
            options = self._options
            region = self.region
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError, ClientError

            verify = parse_bool(options.get("validate_certs", True)) and options.get("aws_ca_bundle")
            try:
                if not self._session.get_credentials():
                    raise InputError(
                        "No AWS credentials were found. Set AWS_PROFILE, or the variables of an access key."
                    )
                # botocore would send a termination again after a lost reply, so all retries are our own.
                config = Config(**{**_TIMEOUTS, **options.get("aws_config", {}), "retries": {"total_max_attempts": 1}})
                self._services[name] = self._session.client(
                    name, region, endpoint_url=options.get("endpoint_url"), verify=verify, config=config
                )
            except (BotoCoreError, ClientError, TypeError, ValueError) as error:
                raise _cannot_connect(error) from None
        return self._services[name]


def _cannot_connect(error: Exception) -> InputError:
    return InputError(f"Cannot connect to AWS: {one_line(error)}. Check the connection options and AWS_* variables.")


AWS = Service(
    ARGUMENT_SPEC,
    resolve_options,
    Client,
    is_installed=bool(importlib.util.find_spec("boto3")),
    defaults_groups=("group/amazon.aws.aws", "group/noderoll.core.aws"),
)
