"""A moto server on loopback. It keeps the groups, their tags and processes, launch templates and instances."""

import contextlib
import logging
import os
from unittest import mock

REGION = "eu-west-1"
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "dummy-key",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


class Moto:
    def __init__(self, port):
        import boto3
        from botocore.config import Config

        self.port = port
        where = {"region_name": REGION, "endpoint_url": f"http://127.0.0.1:{port}", "config": Config(proxies={})}
        self.ec2, self.autoscaling = (boto3.Session().client(name, **where) for name in ("ec2", "autoscaling"))


@contextlib.contextmanager
def running_moto():
    own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with mock.patch.dict(os.environ, {**own, **ENVIRONMENT, "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}, clear=True):
        from moto.server import ThreadedMotoServer  # Slow to import, and most tests do without.

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        try:
            yield Moto(server.get_host_and_port()[1])
        finally:
            server.stop()
