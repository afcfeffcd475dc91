"""An admission webhook for evictions, which the real API server calls on loopback."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .api import ApiError
from .waiting import wait_until

_PROBE = "webhook-probe"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        response = {"uid": request["uid"], "allowed": True}
        if refusal := self.server.admit(request["name"]):
            response.update(allowed=False, status={"code": refusal[0], "message": refusal[1]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**review, "response": response}).encode())


@contextlib.contextmanager
def eviction_webhook(plane, name, admit):
    """`admit` is given the pod's name, and returns the code and the message of a refusal, or None."""
    probed = threading.Event()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.certificate, plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.admit = lambda pod: probed.set() if pod == _PROBE else admit(pod)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        authority = base64.b64encode(plane.authority.certificate.read_bytes()).decode()
        webhook = {
            "name": name,
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
            "rules": [
                {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Ignore",
        }
        own = f"port-{server.server_port}"
        plane.api.create("validatingwebhookconfigurations", {"metadata": {"name": own}, "webhooks": [webhook]})
        wait_until(lambda: _probe(plane.api) or probed.is_set(), "the API server to call the webhook")
        yield
        plane.api.delete("validatingwebhookconfigurations", own)
        server.shutdown()


def _probe(api):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": _PROBE}}
    with contextlib.suppress(ApiError):
        api.call("POST", f"api/v1/namespaces/default/pods/{_PROBE}/eviction", eviction)
