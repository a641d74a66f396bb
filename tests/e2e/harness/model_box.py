"""A running box, whose requests the test writes byte by byte.

The box passes a published port on to its own proxy port, so that the client can be in the test.
"""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import subprocess
from dataclasses import dataclass

from websockets.frames import Opcode

from harness.asking import Asker
from harness.machine import PATIENCE
from harness.providers import read_frame
from harness.traffic import python

FORWARDER = """
    import contextlib, threading

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    listener = socket.create_server(("127.0.0.1", 8000))
    print("ready")
    while True:
        ends = listener.accept()[0], proxy()
        for pair in (ends, ends[::-1]):
            pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=copy, args=pair).start()
"""


@dataclass
class Reply:
    status: int
    headers: object
    body: bytes

    @property
    def error(self):
        return json.loads(self.body)["error"]


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def read_reply(connection, method="POST"):
    with http.client.HTTPResponse(connection, method=method) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


def chunked(pieces):
    for piece in pieces:
        yield b"%x\r\n%b\r\n" % (len(piece), piece)
    yield b"0\r\n\r\n"


def frame(opcode, payload, is_final=True, bits=0, mask=b"\1\2\3\4"):
    size, masked = len(payload), 128 * bool(mask)
    length = (
        bytes([masked | size]) if size < 126 else struct.pack(">BH", masked | 126, size & 65535)
    )
    length = length if size < 65536 else struct.pack(">BQ", masked | 127, size)
    key = int.from_bytes((mask * (size // 4 + 1))[:size])
    content = (int.from_bytes(payload) ^ key).to_bytes(size)
    return bytes([128 * is_final | bits | opcode]) + length + mask + content


class ModelBox(Asker):
    def __init__(self, cordon, policy, *flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        forwarder = python(cordon, FORWARDER)
        self.cordon, self.name = cordon, "model-box"
        flags = ["--name", self.name, "--policy", cordon.policy(policy), *flags]
        flags += ["--tier", cordon.tier, "--publish", f"{self.port}:8000"]
        self.process = cordon.start(
            "run", *flags, "--", *forwarder.split(), stderr=subprocess.STDOUT
        )
        assert (said := self.process.stdout.readline()) == "ready\n", said
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE

    def connect(self, target):
        """TARGET is HOST or HOST:PORT."""
        host, _, port = target.partition(":")
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(f"CONNECT {host}:{port or 443} HTTP/1.0\r\n\r\n".encode())
        assert read_head(connection)[9:12] == "200"
        return self.tls.wrap_socket(connection, server_hostname=host.rstrip("."))

    def open(self, place, method, headers):
        """Sends a request's head. PLACE is a URL without its scheme; HEADERS are pairs."""
        target, _, path = place.partition("/")
        lines = "".join(f"{name}: {value}\r\n" for name, value in [("Host", target), *headers])
        connection = self.connect(target)
        connection.sendall(f"{method} /{path} HTTP/1.1\r\n{lines}\r\n".encode())
        return connection

    def send(self, place, body=b"", *headers, method="POST"):
        """The body is bytes, a value to send as JSON, or an iterator of chunks."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        if isinstance(body, bytes):
            framing, pieces = [("Content-Length", len(body))] * bool(body), [body]
        else:
            framing, pieces = [("Transfer-Encoding", "chunked")], chunked(body)
        if not any(name == "Content-Type" for name, _ in headers):
            framing.append(("Content-Type", "application/json"))
        with self.open(place, method, [*framing, *headers]) as connection:
            with contextlib.suppress(OSError):  # a refusal may come before the body is over
                for piece in pieces:
                    connection.sendall(piece)
            return read_reply(connection, method)

    def upgrade(self, place, *headers):
        """Asks for a WebSocket, and gives the connection and the head of the reply."""
        own = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": 13}
        own["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
        connection = self.open(place, "GET", [*own.items(), *headers])
        return connection, read_head(connection)


def converse(connection, *frames, answers=1):
    """Sends frames, and gives the events that come until the answers or the WebSocket end."""
    events = []
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.sendall(b"".join(frames))
    with contextlib.suppress(ConnectionError, ssl.SSLError), connection.makefile("rb") as source:
        while [event["type"] for event in events].count("response.completed") < answers:
            _, opcode, payload = read_frame(source)
            if opcode == Opcode.TEXT:
                events.append(json.loads(payload))
    return events
