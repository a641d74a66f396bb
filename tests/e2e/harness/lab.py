"""A network of a test's own, with its own /etc and name server, in which Cordon can be run.

Its only interface is loopback. Addresses in NEARBY lead there too without being the machine's own,
so they stand for other machines on a private network.
"""

import contextlib
import ipaddress
import json
import shutil
import socket
import struct
from pathlib import Path

from harness.upstream import serving

NEARBY = ["10.9.0.0/24", "fd00:9::/64"]
OWN = "10.8.0.1"
FROM_ETC = ["alternatives", "group", "ld.so.cache", "passwd"]

# Stays in the namespaces, and makes sockets there for the test.
HOLDER = """
import json, socket
test = socket.socket(fileno=0)
while wish := test.recv(999):
    family, kind, address, port = json.loads(wish)
    with socket.socket(family, kind) as made:
        if family == socket.AF_INET6:
            made.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
        made.bind((address, port))
        socket.send_fds(test, [b"."], [made.fileno()])
"""


class NameServer:
    """Answers from `names`, and notes each name that it is asked for."""

    def __init__(self, listener):
        self.listener, self.names, self.asked, self.silent = listener, {}, [], set()

    def serve(self):
        while True:
            query, peer = self.listener.recvfrom(512)
            if not query:
                return
            if answer := self.answer(query):
                self.listener.sendto(answer, peer)

    def answer(self, query):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        self.asked.append(name := ".".join(labels))
        kind = query[at + 2]
        packed = [ipaddress.ip_address(text).packed for text in self.names.get(name, [])]
        found = [data for data in packed if len(data) == {1: 4, 28: 16}.get(kind)]
        head = query[:2] + struct.pack(">5H", 0x8180 if packed else 0x8183, 1, len(found), 0, 0)
        records = [struct.pack(">3HIH", 0xC00C, kind, 1, 0, len(data)) + data for data in found]
        return name not in self.silent and head + query[12 : at + 5] + b"".join(records)


class Lab:
    """From now on the machine's `cordon` runs in here."""

    def __init__(self, machine):
        self.machine, self.etc, self.opened = machine, machine.root / "etc", contextlib.ExitStack()
        self.write("nsswitch.conf", "hosts: files dns\n")
        self.write("hosts", "127.0.0.1 localhost\n")
        self.write("resolv.conf", "nameserver 127.0.0.53\n")
        self.write("ssl/certs/ca-certificates.crt", "")
        machine.execute(["cp", "-R", *(Path("/etc", name) for name in FROM_ETC), self.etc])
        steps = ["ip link set lo up", f"ip address add {OWN}/32 dev lo"]
        steps += [f"ip route add local {block} dev lo" for block in NEARBY]
        steps += [f"mount --bind {self.etc} /etc", 'exec python3 -c "$0"']
        self.holder, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        unshare = ["unshare", "--map-current-user", "--keep-caps", "--net", "--mount"]
        with theirs:
            pid = machine.spawn(
                [*unshare, "sh", "-ec", "; ".join(steps), HOLDER],
                env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"},
                stdin=theirs,
                stderr=None,
            ).pid
        self.dns = self.name_server("127.0.0.53")
        enter = f'{shutil.which("nsenter")} -t {pid} -U -n -m --preserve-credentials --wd="$PWD"'
        script = f'#!/bin/sh\nexec {enter} {machine.program} "$@"\n'
        self.program = machine.program
        machine.program = machine.write(machine.root / "cordon", script, 0o755)

    def write(self, name, content):
        """Replaces a file in /etc with a new one, as a network manager does."""
        self.machine.write(self.etc / f"{name}.new", content).rename(self.etc / name)

    def bind(self, address, port=0, kind=socket.SOCK_STREAM):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.holder.send(json.dumps([family, kind, address, port]).encode())
        (made,) = socket.recv_fds(self.holder, 1, 1)[1]
        return self.opened.enter_context(socket.socket(fileno=made))

    def listen(self, address, port=0, backlog=64):
        listener = self.bind(address, port)
        listener.listen(backlog)
        return listener

    def name_server(self, address):
        server = NameServer(self.bind(address, 53, socket.SOCK_DGRAM))
        self.opened.enter_context(serving(server.listener, server.serve))
        return server

    def close(self):
        self.machine.program = self.program
        self.opened.close()
        self.holder.close()
