"""An admission webhook on loopback, which the real API server calls."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.sandbox.objects import manifest


@contextmanager
def budget_policy(plane, space, answer):
    """Each create of a PDB in that namespace gets `answer` as its admission response."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(review | {"response": {"uid": review["request"]["uid"]} | answer})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(plane.folder / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        rule = {"apiGroups": ["policy"], "apiVersions": ["v1"], "operations": ["CREATE"]}
        webhook = {
            "name": "policy.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode(),
            },
            "rules": [rule | {"resources": ["poddisruptionbudgets"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = "MutatingWebhookConfiguration"
        plane.api.create(manifest(kind, space.name) | {"webhooks": [webhook]})
        try:
            yield
        finally:
            plane.api.delete(kind, None, space.name)
            server.shutdown()
