"""What the network tests share."""

import contextlib
import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

from harness.machine import BUILD, PATIENCE

KEY = "made-up-key-4f9a1c77e2b04d58"
CURL = "curl -sS --max-time 100"
STATUS = f"{CURL} -o /dev/null -w '%{{http_code}}\\n'"

# For scripts that run in a box and must control each byte.
PRELUDE = r"""
import os, socket, ssl, sys, urllib.parse

def proxy():
    address = urllib.parse.urlsplit(os.environ["https_proxy"])
    return socket.create_connection((address.hostname, address.port))

def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head

def status(connection, request):
    connection.sendall(request.encode("latin-1"))
    return read_head(connection)[9:12].decode()

def connect(target):
    connection = proxy()
    assert status(connection, f"CONNECT {target} HTTP/1.0\r\n\r\n") == "200"
    return connection

context = ssl.create_default_context()
context.check_hostname = False

def secure(target="api.test:443", sni="api.test"):
    return context.wrap_socket(connect(target), server_hostname=sni)

def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))
"""


def python(machine, source):
    """The shell command that runs this source, after PRELUDE, in a box."""
    machine.write("client.py", PRELUDE + textwrap.dedent(source))
    return "python3 -u client.py"


def keyed(machine, upstream, *rules, **more):
    """A policy whose api.test has the secret `key`, with its placeholder in $KEY."""
    machine("secret", "set", "key", input=KEY)
    more.setdefault("secrets", {"key": {"env": "KEY"}})
    return machine.policy(upstream.policy({"host": "api.test", "secret": "key"}, *rules, **more))


def recorded(machine, event="request"):
    records = map(json.loads, machine("audit", "--json").stdout.splitlines())
    return [record for record in records if record["event"] == event]


def message(body):
    return json.loads(body)["error"]["message"]


def child_named(process, name):
    """The /proc folder of a `cordon run`'s gate or broker, or None."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    folders = (Path("/proc", pid) for pid in children)
    return next((f for f in folders if (f / "comm").read_text() == f"cordon-{name}\n"), None)


def kibibytes(folder, field):
    return int(re.search(rf"{field}:\s*(\d+) kB", (folder / "status").read_text())[1])


@contextlib.contextmanager
def talking(machine, script, policy):
    """Runs a box whose script answers each line of input with one of output. Gives the process,
    and a function that takes one such turn."""
    command = ["run", "--tier", machine.tier, "--policy", policy, "--", "sh", "-c", script]
    process = machine.start(*command, stdin=subprocess.PIPE)

    def turn(line=""):
        print(line, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    yield process, turn
    process.communicate(timeout=PATIENCE)


def replace_program(machine, name, text):
    """Gives the machine an installation of its own, in which that program is this script."""
    folder = machine.root / "programs"
    if not folder.exists():
        folder.mkdir()
        machine.program = Path(shutil.copy(BUILD / "cordon", folder))
        # These two are copied, since each starts the programs that lie beside its own file.
        shutil.copy(BUILD / "cordon-monitor", folder)
        for path in BUILD.iterdir():
            if path.name not in ("cordon", "cordon-monitor"):
                (folder / path.name).symlink_to(path)
    (folder / name).unlink()
    machine.write(folder / name, text, 0o755)
