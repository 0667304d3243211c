"""A loopback proxy in front of the real API server that records requests and injects faults."""

import contextlib
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from urllib3.exceptions import HTTPError

from tests.sandbox.api import lines_of

WRITES = ("create", "update", "delete")
LOSE_REPLY = object()  # the request is applied, and the connection dropped
_LULL_SECONDS = 0.15
_VERBS = {"POST": "create", "PUT": "update", "DELETE": "delete", "PATCH": "patch"}


@dataclass
class Reply:
    status: int
    reason: str = "Injected"
    headers: dict = field(default_factory=dict)

    def body(self):
        status = {
            "kind": "Status",
            "code": self.status,
            "reason": self.reason,
            "message": "injected",
        }
        if self.status == 429:  # The API server sends this one as plain text.
            return b"Too many requests"
        return json.dumps(status).encode()


@dataclass
class Request:
    verb: str
    resource: str
    namespace: str
    name: str
    query: dict
    body: dict | None
    headers: dict
    at: float
    status: int | None = None
    answered_at: float | None = None  # by the API server


@dataclass
class Rule:
    verbs: tuple
    resource: str | None
    action: object
    times: float
    when: object
    hits: int = 0

    def applies_to(self, request):
        if request.verb not in self.verbs or self.resource not in (None, request.resource):
            return False
        return self.hits < self.times and self.when(request)


def is_a_look_up(request):
    """Whether a list of pods is the PDB loop's own, and not for drains or for surge."""
    return bool(request.namespace) and "detached" not in request.query.get("labelSelector", "")


class Proxy:
    def __init__(self, plane):
        self.plane = plane
        self.requests = []
        self.rewrite = lambda resource, data: data
        self.add_credentials = False
        self._rules = []
        self._lock = threading.Lock()
        self._flowing = threading.Condition()
        self._held = set()
        self._watches = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.kubeconfig = plane.write_kubeconfig(self.url)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.cut_watches()
        self._server.shutdown()
        self._server.server_close()

    def on(self, verbs, resource, action, times=float("inf"), when=lambda request: True):
        """`action` is a Reply, LOSE_REPLY, or a function of the request that runs before it is
        passed on and may return either."""
        verbs = (verbs,) if isinstance(verbs, str) else verbs
        rule = Rule(verbs=verbs, resource=resource, action=action, times=times, when=when)
        self._rules.append(rule)
        return rule

    def wait_for_a_lull(self):
        """Until no request has come for a moment. A client that never pauses gets a second."""
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            count = len(self.requests)
            time.sleep(_LULL_SECONDS)
            if len(self.requests) == count:
                return

    def clear(self):
        self._rules = []

    def look_ups(self, namespace=None):
        return list(filter(is_a_look_up, self.seen("list", "pods", namespace)))

    def narrow_lists_of_pods(self):
        """Lists and watches of one node's or namespace's pods, other than the PDB loop's.

        The PDB loop's are told apart by asking only for metadata.
        """
        return [
            request
            for request in self.seen(("list", "watch"), "pods")
            if "PartialObjectMetadata" not in request.headers["Accept"]
            and (request.namespace or "spec.nodeName" in request.query.get("fieldSelector", ""))
        ]

    def seen(self, verbs, resource="poddisruptionbudgets", namespace=None):
        verbs = (verbs,) if isinstance(verbs, str) else verbs
        return [
            request
            for request in self.requests
            if request.verb in verbs
            and resource in (None, request.resource)
            and namespace in (None, request.namespace)
        ]

    @contextlib.contextmanager
    def holding(self, *resources):
        """Watches of those resources stay open and silent in the block, and then catch up."""
        self._held |= set(resources)
        try:
            yield
        finally:
            with self._flowing:
                self._held -= set(resources)
                self._flowing.notify_all()

    def cut_watches(self, resource=None, expire=False):
        """Closes the watches, and loses any event held back. With `expire`, they get a 410."""
        for watch in list(self._watches):
            if resource in (None, watch.resource):
                watch.cut(expire)

    def stall_watches(self, resource):
        """The watches that are open at the call never speak again, nor close."""
        for watch in list(self._watches):
            if watch.resource == resource:
                watch.stalled = True

    def is_watching(self, resource):
        return any(watch.resource == resource for watch in list(self._watches))

    def _fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            rule = next((rule for rule in self._rules if rule.applies_to(request)), None)
            if rule is None:
                return None
            rule.hits += 1
        return rule.action(request) if callable(rule.action) else rule.action


def _address_in(path):
    """The namespace, the resource and the name. One that the path lacks is empty."""
    parts = path.strip("/").split("/")
    # The path begins with /api/VERSION or with /apis/GROUP/VERSION.
    parts = parts[2:] if parts[0] == "api" else parts[3:]
    namespace = ""
    if len(parts) > 2:
        _, namespace, *parts = parts
    resource = parts[0] if parts else ""
    name = parts[1] if len(parts) > 1 else ""
    return namespace, resource, name


def _verb_of(method, name, query):
    if method in _VERBS:
        return _VERBS[method]
    if "watch" in query:
        return "watch"
    return "get" if name else "list"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError, HTTPError, ValueError):
            super().handle()

    def _serve(self):
        proxy = self.server.proxy
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = self._parse(data)
        fault = proxy._fault_for(request)
        if isinstance(fault, Reply):
            request.status = fault.status
            return self._reply(fault.status, fault.body(), fault.headers)
        headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
        if proxy.add_credentials:
            headers["Authorization"] = f"Bearer {proxy.plane.token}"
        upstream = proxy.plane.api.pool.request(
            self.command,
            proxy.plane.url + self.path,
            body=data or None,
            headers=headers,
            preload_content=False,
        )
        request.status = upstream.status
        request.answered_at = time.monotonic()
        if request.verb == "watch" and upstream.status == 200:
            return self._stream(request.resource, upstream)
        body = proxy.rewrite(request.resource, upstream.data)
        if fault is LOSE_REPLY:
            self.close_connection = True
            return None
        warning = upstream.headers.get("Warning")
        return self._reply(upstream.status, body, {"Warning": warning} if warning else {})

    def do_GET(self):
        self._serve()

    def do_POST(self):
        self._serve()

    def do_PUT(self):
        self._serve()

    def do_PATCH(self):
        self._serve()

    def do_DELETE(self):
        self._serve()

    def _parse(self, data):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        namespace, resource, name = _address_in(url.path)
        verb = _verb_of(self.command, name, query)
        body = json.loads(data) if data else None
        if body and not name:
            name = body.get("metadata", {}).get("name", "")
        return Request(
            verb=verb,
            resource=resource,
            namespace=namespace,
            name=name,
            query=query,
            body=body,
            headers=dict(self.headers),
            at=time.monotonic(),
        )

    def _reply(self, status, body, headers):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, resource, upstream):
        proxy = self.server.proxy
        self.resource = resource
        self.stalled = False
        self.close_connection = True
        self._writing = threading.Lock()
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        proxy._watches.append(self)
        try:
            for line in lines_of(upstream):
                with proxy._flowing:
                    proxy._flowing.wait_for(lambda: resource not in proxy._held)
                if not self.stalled:
                    self._chunk(proxy.rewrite(resource, line) + b"\n")
            if self.stalled:
                self.rfile.read(1)  # until the client gives up
            self._chunk(b"")
        finally:
            upstream.close()
            self._forget()

    def _chunk(self, data):
        with self._writing:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _forget(self):
        with contextlib.suppress(ValueError):
            self.server.proxy._watches.remove(self)

    def cut(self, expire):
        self._forget()
        with contextlib.suppress(OSError, ValueError):
            if expire:
                self._chunk(b'{"type":"ERROR","object":%s}\n' % Reply(410, "Expired").body())
            self.connection.shutdown(socket.SHUT_RDWR)
