"""A test server that stands in for any host. One port speaks both HTTPS and plain HTTP.

upstream.on("/hello", lambda request: request.reply("hi"))
policy = cordon.policy(upstream.policy({"host": "api.test"}))
cordon.run("curl https://api.test/hello", "--policy", policy)
assert upstream.header("api.test", "user-agent").startswith("curl")
"""

import contextlib
import datetime
import ipaddress
import json
import shutil
import socket
import socketserver
import ssl
import struct
import tempfile
import threading
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    """A CA whose files any account can read. `path` is its certificate."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="cordon-ca-"))
        self.folder.chmod(0o755)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = self.folder.name
        self.path = self.folder / "ca.pem"
        self.lock = threading.Lock()
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.path.write_bytes(self.sign(self.name, [x509.BasicConstraints(True, None), usage]))

    def sign(self, name, critical, days=30):
        def subject(text):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text[:64])])

        now, public = datetime.datetime.now(datetime.UTC), self.key.public_key()
        draft = x509.CertificateBuilder(
            subject(self.name),
            subject(name),
            public,
            x509.random_serial_number(),
            (now - datetime.timedelta(days=9)).replace(tzinfo=None),
            (now + datetime.timedelta(days=days)).replace(tzinfo=None),
        )
        for extension in critical:
            draft = draft.add_extension(extension, True)
        draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(public)
        return draft.add_extension(issuer, False).sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, *hosts, days=30):
        """The path of a file with a certificate for the hosts, and its key."""

        def alternative(host):
            with contextlib.suppress(ValueError):
                return x509.IPAddress(ipaddress.ip_address(host))
            return x509.DNSName(host)

        path = self.folder / f"{hosts[0][:64]}-{hash((hosts, days)):x}.pem"
        with self.lock:
            if not path.exists():
                names = x509.SubjectAlternativeName([alternative(host) for host in hosts])
                form = serialization.PrivateFormat.PKCS8
                key = self.key.private_bytes(PEM, form, serialization.NoEncryption())
                path.write_bytes(self.sign(hosts[0], [names], days) + key)
                path.chmod(0o644)
        return path

    def close(self):
        shutil.rmtree(self.folder)


def as_bytes(content):
    if isinstance(content, dict | list):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


class Request:
    """What a handler is given, and what `Upstream.requests` keeps."""

    def __init__(self, connection):
        self.connection = connection
        self.socket = connection.connection
        self.method, self.path = connection.command, connection.requestline.split()[1]
        self.headers = connection.headers
        self.host = self.headers.get("host", "").rsplit(":", 1)[0]
        self.tls = isinstance(self.socket, ssl.SSLSocket)
        self.sni = getattr(self.socket, "sni", None)
        self.peer = connection.client_address  # the same for requests on one connection
        self.answered = False

    def pieces(self):
        """Yields the body as it arrives. For a handler that was added with `streams=True`."""
        source = self.connection.rfile

        def exactly(left):
            while left:
                if not (piece := source.read1(min(left, 1 << 20))):
                    raise ConnectionError("the body was cut")
                left -= len(piece)
                yield piece

        if self.headers.get("transfer-encoding") != "chunked":
            yield from exactly(int(self.headers.get("content-length", 0)))
            return
        while True:
            if not (line := source.readline()):
                raise ConnectionError("the body was cut")
            yield from exactly(size := int(line, 16))
            source.readline()
            if size == 0:
                return

    @cached_property
    def body(self):
        return b"".join(self.pieces())

    def json(self):
        return json.loads(self.body)

    def write(self, content):
        """Sends bytes as they are."""
        self.answered = True
        self.socket.sendall(as_bytes(content))

    def head(self, status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {status} Test\r\n{lines}\r\n".encode()

    def reply(self, body="", status=200, headers=None):
        """A whole reply. The body is text, bytes, or a dict or list to send as JSON."""
        kind = {"Content-Type": "application/json"} if isinstance(body, dict | list) else {}
        body = as_bytes(body)
        head = self.head(status, kind | {"Content-Length": len(body)} | (headers or {}))
        self.write(head if self.method == "HEAD" else head + body)

    def stream(self, pieces, status=200, headers=None):
        """A chunked reply. Each piece is sent as soon as the iterable yields it."""
        headers = headers or {"Content-Type": "text/event-stream"}
        self.write(self.head(status, headers | {"Transfer-Encoding": "chunked"}))
        for piece in filter(None, map(as_bytes, pieces)):
            self.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.write("0\r\n\r\n")

    def hang_up(self, reset=False):
        """Ends the handler and the connection at once, whatever has been sent."""
        if reset:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionAbortedError


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return lambda: self.server.serve(Request(self))

    def log_message(self, *_):
        pass


class Upstream(socketserver.ThreadingTCPServer):
    """Answers 200 and "ok" wherever it has no handler."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, address="127.0.0.1", port=0, listener=None):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), Connection, bind_and_activate=not listener)
        if listener:
            self.socket.close()
            self.socket, self.server_address = listener, listener.getsockname()
        address, self.port = self.server_address[:2]
        self.address = f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"
        self.authority = Authority()
        self.ca = self.authority.path
        self.requests = []
        self.connections = 0
        self.handlers = []
        self.certificate_for = self.authority.issue  # replace it to present a wrong one
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.sni_callback = self.choose_certificate
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def on(self, prefix, handler, host=None, streams=False):
        """Has handler(request) answer paths that start with the prefix. The last one added wins.
        The body has been read by then, unless the handler `streams` it."""
        self.handlers.insert(0, (prefix, host, streams, handler))

    def network(self, *hosts):
        """The `hosts` and `ca` keys that lead these names here. They allow nothing."""
        return {"hosts": dict.fromkeys(hosts, self.address), "ca": [str(self.ca)]}

    def policy(self, *rules, hosts=(), **more):
        """A whole policy, as a dict. A rule is a dict or a host. The rules' hosts, and `hosts`,
        lead here. Other keywords are keys of the policy; `network` is merged."""
        rules = [{"host": rule} if isinstance(rule, str) else rule for rule in rules]
        named = [rule["host"] for rule in rules if "*" not in rule["host"]]
        network = self.network(*named, *hosts) | {"rules": rules}
        return more | {"network": network | more.get("network", {})}

    def seen(self, host=None):
        return [request for request in self.requests if host in (None, request.host)]

    def header(self, host, name):
        """That header of the last request for the host."""
        return self.seen(host)[-1].headers[name]

    def choose_certificate(self, connection, name, _):
        connection.sni = name
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_for(name or self.server_address[0]))
        connection.context = context

    def finish_request(self, connection, peer):
        self.connections += 1
        with contextlib.suppress(OSError), connection:
            if connection.recv(1, socket.MSG_PEEK) == b"\x16":
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection:
                Connection(connection, peer, self)

    def serve(self, request):
        streams, handler = next(
            (
                (streams, handler)
                for prefix, host, streams, handler in self.handlers
                if request.path.startswith(prefix) and host in (None, request.host)
            ),
            (False, lambda request: None),
        )
        if not streams:
            _ = request.body
        self.requests.append(request)
        handler(request)
        if not request.answered:
            request.reply("ok\n")

    def server_close(self):
        if hasattr(self, "tls"):
            self.shutdown()
            self.authority.close()
        super().server_close()


@contextlib.contextmanager
def serving(listener, loop):
    """Runs loop() in a thread, which has ended before the listener is closed: otherwise it could
    read from whatever gets the descriptor's number next."""
    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield listener
    finally:
        with contextlib.suppress(OSError):  # a datagram socket objects, but wakes its reader
            listener.shutdown(socket.SHUT_RD)
        thread.join()
        listener.close()


def tcp_server(serve):
    """A context that gives a listener, and runs serve(socket) in a thread for each connection."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve_one(connection):
        with contextlib.suppress(OSError), connection:
            serve(connection)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve_one, args=[listener.accept()[0]], daemon=True).start()

    return serving(listener, accept)
