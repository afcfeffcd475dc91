"""Tokens and credential plugins for the tests' kubeconfigs."""

import base64
import json
import time

from tests.sandbox.api import Api, ApiError
from tests.sandbox.control_plane import ISSUER
from tests.sandbox.waiting import wait_until

from .oidc import sign


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


def exec_user(script, **more):
    plugin = {"command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never", **more}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **plugin}}


def credential(token="", **more):
    return json.dumps(
        {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token, **more}}
    )


def account_token(cluster, seconds):
    """Sign a service account's token, because the API issues none for less than ten minutes."""
    account = wait_until(lambda: cluster.api.list("serviceaccounts", cluster.namespace), "the account")[0]["metadata"]
    now, leeway = int(time.time()), 60
    claims = {
        "iss": ISSUER,
        "aud": [ISSUER],
        "sub": f"system:serviceaccount:{cluster.namespace}:default",
        "iat": now - 600,
        "nbf": now - 600,
        "exp": now + seconds - leeway,
        "kubernetes.io": {"namespace": cluster.namespace, "serviceaccount": {"name": "default", "uid": account["uid"]}},
    }
    return sign(claims, cluster.plane.key)


def make_account_an_admin(cluster):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subject = {"kind": "ServiceAccount", "name": "default", "namespace": cluster.namespace}
    cluster.api.create(
        "clusterrolebindings", {"metadata": {"name": cluster.namespace}, "roleRef": role, "subjects": [subject]}
    )
    api = Api(cluster.plane.url, cluster.plane.authority.certificate, account_token(cluster, 600))
    wait_until(lambda: refusal(api) is None, "the binding")


def refusal(api):
    try:
        api.list("nodes")
    except ApiError as error:
        return error.status
    return None
