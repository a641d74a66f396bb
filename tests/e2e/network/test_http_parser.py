"""Cordon's HTTP parser against h11: whatever Cordon accepts, h11 must read in the same way."""

import random
import re
import struct
import subprocess

import h11
import pytest
from harness.machine import BUILD

SEED = 20261225
MESSAGES = 12000
ODD_BYTES = [bytes([byte]) for byte in b"\r\n \t\0\x0b\x7f\xff:;,0a-+"] + [b"\r\n", b"\r\n ", b""]
ODD_FIELDS = [
    b"Content-Length: 3",
    b"Content-Length: 03",
    b"content-length: 3, 3",
    b"Transfer-Encoding: chunked",
    b"Transfer-Encoding: CHUNKED",
    b"Transfer-Encoding: identity",
    b"Transfer-Encoding: gzip, chunked",
    b"Host: b.test",
]
FIELDS = [b"Accept: */*", b"X-Empty:", b"x-a:\t one  two ", b"Cookie: a=\xc3\xa9", b"A.b_c: d"]


def sound_message(dice, kind):
    if kind == "request":
        start = [dice.choice([b"GET /", b"POST /a?b=%2f", b"PUT http://a.test/"]) + b" HTTP/1.1"]
        start.append(b"Host: a.test")
    else:
        start = [b"HTTP/1.1 " + dice.choice([b"200 OK", b"404 Not Found", b"500 ", b"201"])]
    lines = start + dice.sample(FIELDS, dice.randrange(4))
    pieces = [dice.randbytes(dice.randrange(1, 20)) for _ in range(dice.randrange(3))]
    body = b"".join(pieces)
    if (framing := dice.randrange(3)) == 1:
        lines.append(b"Content-Length: %d" % len(body))
    elif framing == 2:
        lines.append(b"Transfer-Encoding: chunked")
        extension, trailer = dice.choice([b"", b";a=b"]), dice.choice([b"", b"T: u\r\n"])
        body = b"".join(b"%x%b\r\n%b\r\n" % (len(piece), extension, piece) for piece in pieces)
        body += b"0\r\n" + trailer + b"\r\n"
    return b"\r\n".join(lines) + b"\r\n\r\n" + body + dice.choice([b"", b"GET /next"])


def damaged(dice, message):
    for _ in range(dice.randrange(1, 3)):
        if dice.random() < 0.3:
            message = message.replace(b"\r\n", b"\r\n" + dice.choice(ODD_FIELDS) + b"\r\n", 1)
        else:
            at = dice.randrange(len(message))
            message = message[:at] + dice.choice(ODD_BYTES) + message[at + dice.randrange(2) :]
    return message


def mended(kind, message):
    """The message without the slips that Cordon puts right, and h11 refuses."""
    if kind == "reply":
        return re.sub(rb"(?m)^([^\s:;]+)[ \t]+(?=[:;])", rb"\1", message)
    first, feed, rest = message.partition(b"\n")
    return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % ord(byte[0]), first) + feed + rest


def tidy(fields):
    """h11 lowers the case of names, and of this one value."""
    lowered = [(name.lower(), value) for name, value in fields]
    return [(n, value.lower() if n == b"transfer-encoding" else value) for n, value in lowered]


def read_by_cordon(kind, messages):
    framed = b"".join(struct.pack(">I", len(message)) + message for message in messages)
    program = BUILD / "tests/e2e/programs/read-http"
    output = subprocess.run([program, kind], input=framed, capture_output=True, check=True).stdout
    for line in output.decode().splitlines():
        parts = [bytes.fromhex(part) for part in line.split(" ")[:-1]]
        yield (*parts[:4], tidy(zip(parts[4::2], parts[5::2], strict=True))) if parts else None


def read_by_h11(kind, message):
    side = h11.Connection(h11.SERVER if kind == "request" else h11.CLIENT)
    if kind == "reply":
        side.send(h11.Request(method="GET", target="/", headers=[("Host", "a.test")]))
    side.receive_data(message)
    side.receive_data(b"")
    try:
        head, content = side.next_event(), b""
        if not isinstance(head, h11.InformationalResponse):
            while isinstance(event := side.next_event(), h11.Data):
                content += event.data
    except h11.RemoteProtocolError:
        return None
    first = (head.method, head.target) if kind == "request" else None
    first = first or (b"%d" % head.status_code, head.reason)
    return (*first, content, side.trailing_data[0], tidy(head.headers))


@pytest.mark.parametrize("kind", ["request", "reply"])
def test_sound_messages_are_read_as_h11_reads_them(kind):
    dice = random.Random(SEED)
    messages = [sound_message(dice, kind) for _ in range(MESSAGES // 10)]
    for message, ours in zip(messages, read_by_cordon(kind, messages), strict=True):
        assert ours is not None and ours == read_by_h11(kind, message), message


@pytest.mark.parametrize("kind", ["request", "reply"])
def test_damaged_messages_are_refused_or_read_as_h11_reads_them(kind):
    dice = random.Random(SEED)
    messages = [damaged(dice, sound_message(dice, kind)) for _ in range(MESSAGES)]
    readings = list(read_by_cordon(kind, messages))
    for message, ours in zip(messages, readings, strict=True):
        theirs = read_by_h11(kind, message) or read_by_h11(kind, mended(kind, message))
        assert ours is None or ours == theirs, message
    assert MESSAGES / 10 < readings.count(None) < MESSAGES * 9 / 10
