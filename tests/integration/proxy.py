"""A loopback proxy in front of the real API server, for the faults that it cannot be made to show."""

import contextlib
import http.client
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sandbox.api import tls_context


def status(code, message, causes=()):
    details = {"causes": [{"reason": reason, "message": text} for reason, text in causes]}
    return code, json.dumps({"kind": "Status", "code": code, "message": message, "details": details})


def relay(one, another):
    """Until either socket closes."""
    other = {one: another, another: one}
    while True:
        for source in select.select(list(other), [], [])[0]:
            source.setblocking(False)  # What has come over TLS may be a session ticket, with no data after it.
            try:
                data = source.recv(65536)
            except ssl.SSLWantReadError:
                continue
            finally:
                source.setblocking(True)
            if not data:
                return
            other[source].sendall(data)


class Proxy(ThreadingHTTPServer):
    """Serves as the API's address over HTTP, and as a CONNECT proxy to the API alone.

    `fault(method, path)` may return None to pass a request on, (code, body) or (code, body, headers) to answer it,
    "drop" to pass it on and lose the reply, or "mute" to hold a watch open with no events. `on_write` hears of each
    write that the server has accepted, before the client does.
    """

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane = plane
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda method, path: None
        self.on_write = lambda method, path, body: None
        self.requests = []
        self.tunnels = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def options(self):
        return {"host": self.url, "api_key": self.plane.tokens["operator"]}

    @property
    def environment(self):
        return {f"K8S_AUTH_{name.upper()}": value for name, value in self.options.items()}

    def fail_first(self, matches, *faults):
        """Give each fault once, in turn, to the requests that match. Returns those that are still to come."""
        remaining, earlier = list(faults), self.fault
        self.fault = lambda method, path: (
            remaining.pop(0) if remaining and matches(method, path) else earlier(method, path)
        )
        return remaining


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, json.loads(body or "null")))
        fault = self.server.fault(self.command, self.path)
        if isinstance(fault, tuple):
            self._answer(fault[0], [fault[1].encode()], *fault[2:])
        elif fault == "mute":
            self._answer(200, iter(lambda: self.server.closing.wait(), True))
        else:
            plane = self.server.plane
            tls = tls_context(plane.authority.certificate)
            with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls)) as api:
                api.request(self.command, self.path, body, dict(self.headers))
                reply = api.getresponse()
                if body and reply.status < 300 and "accessreviews" not in self.path:
                    self.server.on_write(self.command, self.path, json.loads(body))
                self.close_connection = fault == "drop"
                if not self.close_connection:
                    self._answer(
                        reply.status, iter(reply.read1, b""), {"Content-Encoding": reply.getheader("Content-Encoding")}
                    )

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def _answer(self, code, chunks, headers=None):
        self.send_response(code)
        for name, value in (headers or {}).items():
            if value:
                self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def do_CONNECT(self):
        self.server.tunnels.append(self.headers.get("Proxy-Authorization"))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.plane.port)) as api:
            self.send_response(200)
            self.end_headers()
            relay(self.connection, api)
