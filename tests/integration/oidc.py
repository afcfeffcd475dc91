"""An OpenID provider on loopback, whose refresh tokens are good for one use."""

import base64
import json
import secrets
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils


def sign(claims, key_file):
    """A JSON web token, by ES256."""

    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "ES256"}, claims))
    key = serialization.load_pem_private_key(key_file.read_bytes(), None)
    numbers = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
    return (signed + b"." + encode(b"".join(number.to_bytes(32, "big") for number in numbers))).decode()


class Provider(ThreadingHTTPServer):
    """It hands out `id_token`. A client with a `secret` must send it where `secret_in` says: `header` or `form`."""

    def __init__(self, authority, id_token, secret="", secret_in="form"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.id_token, self.secret, self.secret_in = id_token, secret, secret_in
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.refresh_token = secrets.token_hex(8)
        self.refreshes = 0
        self.lock = threading.Lock()
        self._authority = authority
        certificate, self._key = authority.issue("provider")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, self._key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def user(self):
        """A kubeconfig's, whose ID token has expired."""
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority": str(self._authority.certificate),
            "client-id": "kubectl",
            "client-secret": self.secret,
            "id-token": sign({"exp": int(time.time()) - 60}, self._key),
            "refresh-token": self.refresh_token,
        }
        return {"auth-provider": {"name": "oidc", "config": {key: value for key, value in config.items() if value}}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self._answer(200, token_endpoint=f"{self.server.url}/token")

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        header = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        clients = {
            "form": [form.get("client_id"), form.get("client_secret", "")],
            "header": list(map(unquote_plus, header.split(":"))),
        }
        with provider.lock:
            if clients[provider.secret_in] != ["kubectl", provider.secret]:
                self._answer(401, error="invalid_client")
            elif form["refresh_token"] != provider.refresh_token:
                self._answer(400, error="invalid_grant")
            else:
                provider.refresh_token = secrets.token_hex(8)
                provider.refreshes += 1
                self._answer(200, access_token="any", id_token=provider.id_token, refresh_token=provider.refresh_token)

    def _answer(self, code, **body):
        content = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
