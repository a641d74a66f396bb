"""Scripts that stand in for an init or a gate that the box has taken over. A test adds its own
lines to one, and puts it in the real program's place."""

import re

from harness.machine import CHECKOUT

FRAMES = r"""#!/usr/bin/python3 -IS
import itertools, os, random, signal, struct, threading

MESSAGE, OPEN, DATA, CREDIT, FINISH, CLOSE = range(1, 7)
heard = bytearray()

def send(link, data):
    try:
        while data:
            data = data[os.write(link, data):]
    except OSError:
        signal.pause()

def frame(link, kind, number, payload=b""):
    send(link, struct.pack(">II", kind << 24 | len(payload), number) + payload)

def word(number):
    return struct.pack(">I", number)

def string(text):
    return word(len(text) + 1) + text.encode() + b"\0"

def receive():
    first, number = struct.unpack(">II", replies.read(8))
    payload = replies.read(first & 0xFFFFFF)
    heard.extend(payload)
    return first >> 24, number, payload

def await_end(number):
    while receive()[:2] not in ((FINISH, number), (CLOSE, number)):
        pass

def ignore(link):
    def drain():
        while os.read(link, 1 << 20):
            pass
    threading.Thread(target=drain, daemon=True).start()
"""

FALSE_GATE = (
    FRAMES
    + r"""
MONITOR, BROKER = 3, 4

def request(number, host, target="/", method="GET", **fields):
    head = string(method) + string(target) + struct.pack(">BH", 0, len(fields) + 1)
    for name, value in {"Host": "no.test", **fields}.items():
        head += string(name.replace("_", "-")) + string(value)
    frame(BROKER, OPEN, number, word(1) + string(host) + b"\x01\xbb\1" + head)

replies = open(BROKER, "rb")
frame(MONITOR, MESSAGE, 2, string("a CA"))
"""
)


def control_types():
    """The line that numbers the control link's types as its header does."""
    header = (CHECKOUT / "src/lib/link/control.h").read_text()
    names = re.findall(r"^    CONTROL_(\w+)", header, re.MULTILINE)
    return f"{', '.join(names)} = range(1, {len(names) + 1})"


FALSE_INIT = (
    FRAMES
    + control_types()
    + r"""
LINK, NEW = 3, 2
stdio = []

def tell(type, fields):
    frame(LINK, MESSAGE, type, fields)

def begin(number, type, fields=b""):
    frame(LINK, OPEN, number, word(type) + fields)

def ask(number, host):
    fields = bytes(2) + string(host) + string("") + string("")
    begin(number, REQUEST)
    frame(LINK, DATA, number, word(len(fields)) + fields)

def await_opening(type):
    while True:
        kind, number, payload = receive()
        if kind == OPEN and payload[:4] == word(type):
            return number

def boot():
    "Does what the real one would, but for running the command. Gives standard output's stream."
    await_opening(SETUP)
    tell(READY, word(0xFFFF) + string("another kernel"))
    stdio.extend(await_opening(STDIO) for _ in range(3))
    await_end(await_opening(JOB))
    tell(STARTED, word(1))
    return stdio[1]

def leave(code):
    for number in stdio[1:]:
        frame(LINK, FINISH, number)
    tell(EXITED, word(1) + bytes([code]))
    signal.pause()

replies = open(LINK, "rb")
"""
)
