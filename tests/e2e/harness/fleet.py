"""A real Nomad cluster whose nodes are accounts with their own state, and a submitter's view."""

import asyncio
import base64
import collections
import contextlib
import json
import math
import os
import re
import runpy
import ssl
import threading

from harness.machine import CHECKOUT, TOOLS, Machine, require, wait_for

NODES = ("node-1", "node-2")


class Site:
    def __init__(self, acls=False):
        require((TOOLS / "nomad/bin/nomad").exists(), "Nomad")
        self.ground = Machine()
        # Nomad runs no task for a uid that has no account.
        self.nodes = {name: Machine(as_root=os.geteuid() == 0) for name in NODES}
        self.cluster = runpy.run_path(CHECKOUT / "scripts/lib/cluster.py")["Cluster"](
            self.ground.root, acls=acls
        )
        for name, node in self.nodes.items():
            self.cluster.add_client(name, node.env | {"CLIENT": name})

    def allocations(self, batch):
        return self.cluster.call(f"job/cordon-{batch}/allocations")

    def wait_until_ended(self, batch, count):
        def ended():
            return sum(a["ClientStatus"] == "complete" for a in self.allocations(batch)) >= count

        self.cluster.wait(ended, "the tasks")

    @contextlib.contextmanager
    def without(self, node):
        """Kills the node's client, and starts it again afterwards."""
        self.cluster.clients[node].kill()
        try:
            yield
        finally:
            self.cluster.clients[node].start()
            self.cluster.wait_until_ready()

    def results(self, pattern):
        return [p for node in self.nodes.values() for p in node.state.glob(f"fleet-node/{pattern}")]

    def close(self):
        self.cluster.close()
        for machine in (*self.nodes.values(), self.ground):
            machine.close()


class Submitter:
    """Each task reports its start to the test's server, and `hold` makes it wait there."""

    def __init__(self, machine, site, upstream):
        self.cordon = machine
        self.upstream = upstream
        self.starts = collections.Counter()
        self.released = threading.Event()
        self.hold_after = math.inf  # past this many starts, every task waits
        self.held = set()
        machine.env["NOMAD_ADDR"] = site.cluster.address
        machine.commit({"README": "hello\n", "old": "old\n", ".gitignore": "*.log\n"})
        self.policy = machine.policy(upstream.policy({"host": "api.test"}))
        upstream.on("/start/", self.on_start)

    def on_start(self, request):
        *_, name, manner = request.path.split("/")
        self.starts[name] += 1
        if manner == "hold" or self.starts.total() > self.hold_after:
            self.held.add(name)
            self.released.wait()
        request.reply("")

    @staticmethod
    def counted(name, hold=False):
        url = f"https://api.test/start/{name}/{'hold' if hold else 'go'}"
        return f"echo {name} > {name}.txt && curl -fs {url}"

    def arguments(self, scripts, *flags, may_rerun=()):
        tasks = [
            {"name": name, "command": ["sh", "-c", script], "may_rerun": name in may_rerun}
            for name, script in scripts.items()
        ]
        lines = "".join(f"{json.dumps(task)}\n" for task in tasks)
        path = self.cordon.write(self.cordon.root / "tasks.jsonl", lines)
        return "fleet", "run", path, "--tier", "process", "--policy", self.policy, *flags

    def run(self, scripts, *flags, **options):
        return self.cordon(*self.arguments(scripts, *flags), **options)

    def start(self, scripts, *flags, **options):
        """Gives the process and the batch's id."""
        process = self.cordon.start(*self.arguments(scripts, *flags, **options))
        for line in process.stderr:
            if found := re.search(r"submitted batch (\w+)", line):
                return process, found[1]
        raise AssertionError("nothing was submitted")

    def tasks(self):
        return {task["name"]: task for task in self.cordon.json("fleet", "status")["tasks"]}

    def wait_for_starts(self, count):
        while (so_far := self.starts.total()) < count:
            wait_for(lambda: self.starts.total() > so_far, "another task to start")

    def collect_the_rest(self):
        """Checks that no task ran twice or lost its result, and names those that ran whole."""

        def settled():
            tasks = self.cordon.json("fleet", "collect", code=None)["tasks"]
            return all(task["state"] in ("done", "failed") for task in tasks) and tasks

        tasks = wait_for(settled, "the node")
        whole = {task["name"] for task in tasks if task["exit_code"] == 0}
        assert set(self.starts.values()) == {1}
        assert whole <= set(self.starts) <= {t["name"] for t in tasks if t["state"] == "done"}
        return whole

    def changed(self, name):
        return {c["path"]: c["status"] for c in self.cordon.json("diff", name)["changes"]}

    def receipt(self, name, key):
        signed = self.cordon("receipt", name).stdout
        path = self.cordon.write(self.cordon.root / "receipt.json", signed)
        self.cordon("receipt", "verify", path, "--key", key)
        return json.loads(signed)


class Front:
    """Stands before Nomad with TLS, and keeps what passes in each direction."""

    def __init__(self, port, certificate):
        self.target = port
        self.sent, self.received = [], []
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.loop = asyncio.new_event_loop()
        listening = asyncio.start_server(self.relay, "127.0.0.1", 0, ssl=context)
        self.server = self.loop.run_until_complete(listening)
        self.address = f"https://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    async def relay(self, reader, writer):
        async def pump(source, sink, kept):
            kept.append(seen := bytearray())
            try:
                while piece := await source.read(65536):
                    seen += piece
                    sink.write(piece)
            finally:
                sink.close()

        replies, requests = await asyncio.open_connection("127.0.0.1", self.target)
        both = pump(reader, requests, self.sent), pump(replies, writer, self.received)
        await asyncio.gather(*both, return_exceptions=True)

    @staticmethod
    def stream_in(connection):
        """What an exec's WebSocket carried, once its masks and Base64 are taken off."""
        rest, text = bytes(connection).partition(b"\r\n\r\n")[2], b""
        while len(rest) > 1:
            width = {126: 2, 127: 8}.get(rest[1] & 127, 0)
            size = int.from_bytes(rest[2 : 2 + width]) if width else rest[1] & 127
            start = 2 + width + (4 if rest[1] & 128 else 0)
            mask = rest[2 + width : start] or bytes(4)
            text += bytes(b ^ mask[i % 4] for i, b in enumerate(rest[start : start + size]))
            rest = rest[start + size :]
        return b"".join(map(base64.b64decode, re.findall(rb'"data": ?"([^"]*)"', text)))

    def streams(self):
        upgraded = [c for c in self.sent + self.received if b"Upgrade: websocket" in c[:2000]]
        return [self.stream_in(connection) for connection in upgraded]

    def close(self):
        self.loop.call_soon_threadsafe(self.server.close)
