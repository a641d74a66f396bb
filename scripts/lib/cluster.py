"""A Nomad cluster on loopback, for scripts/cluster and the tests."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

CLOUDS = "env_aws,env_gce,env_azure,env_digitalocean"
PATIENCE = 180
LINEAGE = "STARTED_BY_NOMAD_AGENT"
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")


def free_ports() -> dict[str, int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [server.getsockname()[1] for server in servers]
    return dict(zip(("http", "rpc", "serf"), ports, strict=True))


class Agent:
    """One Nomad process. It looks for nothing outside: no update, Consul, Vault or cloud."""

    def __init__(self, folder: Path, role: dict[str, Any], env: dict[str, str]) -> None:
        self.folder = folder
        self.env = env | {LINEAGE: str(folder)}
        self.ports = free_ports()
        settings = {
            "name": folder.name,
            "data_dir": str(folder / "data"),
            "bind_addr": "127.0.0.1",
            "advertise": dict.fromkeys(self.ports, "127.0.0.1"),
            "ports": self.ports,
            "log_level": "warn",
            "disable_update_check": True,
            "consul": dict.fromkeys(
                ("auto_advertise", "server_auto_join", "client_auto_join"), False
            ),
            "vault": {"enabled": False},
        }
        folder.mkdir()
        (folder / "agent.json").write_text(json.dumps(settings | role))
        self.start()

    def start(self) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("this cluster needs a network namespace of its own: run scripts/cluster")
        nomad = Path(os.environ["CORDON_TOOLS"]) / "nomad/bin/nomad"
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*DIES_WITH_PARENT, nomad, "agent", "-config", self.folder / "agent.json"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
                env=self.env,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def end_descendants(self) -> None:
        """A client that is killed as it starts a task forgets that task's processes."""
        mark = f"{LINEAGE}={self.folder}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)


class Cluster:
    def __init__(self, folder: Path, slots: int = 2, acls: bool = False) -> None:
        self.folder = folder
        self.acl = {"acl": {"enabled": acls}}
        self.headers: dict[str, str] = {}
        self.slots = slots
        self.clients: dict[str, Agent] = {}
        role = {"server": {"enabled": True, "bootstrap_expect": 1}}
        self.server = Agent(folder / "server", role | self.acl, {"PATH": os.defpath})
        self.address = f"http://127.0.0.1:{self.server.ports['http']}"
        if acls:
            self.wait(self.take_management_token, "the server")
        # A client that comes before the server has its keys is turned away for half a minute.
        self.wait(lambda: self.call("operator/keyring/keys"), "the server")

    def take_management_token(self) -> bool:
        self.headers["X-Nomad-Token"] = self.call("acl/bootstrap", "POST")["SecretID"]
        return True

    def add_client(self, name: str, env: dict[str, str]) -> None:
        """Its tasks inherit `env`."""
        client = {
            "enabled": True,
            "servers": [f"127.0.0.1:{self.server.ports['rpc']}"],
            "network_interface": "lo",
            "cpu_total_compute": 500 * self.slots + 400,
            "memory_total_mb": 1024 * (self.slots + 1),
            "options": {
                "fingerprint.denylist": f"{CLOUDS},consul,vault",
                "driver.allowlist": "raw_exec",
            },
        }
        role = {"client": client, "plugin": {"raw_exec": {"config": {"enabled": True}}}}
        self.clients[name] = Agent(self.folder / name, role | self.acl, env)

    def call(self, path: str, method: str = "GET", body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.address}/v1/{path}"
        request = urllib.request.Request(url, data, self.headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as reply:
            return json.loads(reply.read() or "null")

    def wait(self, probe: Callable[[], Any], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(OSError):
                if probe():
                    return
            time.sleep(0.2)
        logs = [(a.folder / "log").read_text() for a in (self.server, *self.clients.values())]
        raise TimeoutError("\n".join([f"gave up waiting for {what}", *logs]))

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            for agent in (self.server, *self.clients.values()):
                if agent.process.poll() is not None:
                    raise RuntimeError((agent.folder / "log").read_text())
            states = [node["Status"] for node in self.call("nodes")]
            return states.count("ready") == len(self.clients)

        self.wait(ready, "the clients")

    def stop_jobs(self) -> None:
        """Tasks outlive their client, so they go first."""
        for job in self.call("jobs"):
            self.call(f"job/{job['ID']}", "DELETE")
        busy = {"pending", "running"}
        self.wait(lambda: not busy & {a["ClientStatus"] for a in self.call("allocations")}, "tasks")

    def close(self) -> None:
        try:
            with suppress(ConnectionError, urllib.error.URLError):
                self.stop_jobs()
        finally:
            for agent in (*self.clients.values(), self.server):
                agent.kill()
                agent.end_descendants()
            # A client of root's mounts a tmpfs for each task.
            for line in Path("/proc/self/mounts").read_text().splitlines():
                if (place := Path(line.split()[1])).is_relative_to(self.folder):
                    subprocess.run(["umount", "-l", place], check=False)


def main(here: str, *command: str) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="cordon-cluster-") as folder, ExitStack() as stack:
        cluster = Cluster(Path(folder))
        stack.callback(cluster.close)
        for name in ("node-1", "node-2"):
            cluster.add_client(name, env=os.environ | {"CORDON_HOME": f"{folder}/{name}/cordon"})
        cluster.wait_until_ready()
        print(
            f"Nomad is at {cluster.address}. Each node's state: {folder}/*/cordon", file=sys.stderr
        )
        path = f"{os.environ['CORDON_BUILD']}:{os.environ['CORDON_TOOLS']}/nomad/bin"
        env = os.environ | {"NOMAD_ADDR": cluster.address, "PATH": f"{path}:{os.environ['PATH']}"}
        code = subprocess.run(command, cwd=here, env=env, check=False).returncode
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
