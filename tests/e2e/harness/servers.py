"""Real servers on loopback: nginx, git-http-backend and sshd."""

import os
import socket
import subprocess
from pathlib import Path

from harness.machine import TOOLS, require, wait_for


def server_program(name):
    places = [TOOLS / "servers/usr/sbin" / name, Path("/usr/sbin", name)]
    found = next(filter(Path.exists, places), None)
    require(found, name)
    return found


def start_server(machine, command_for_port, **options):
    """Gives the port once the server listens. It ends with the machine."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = reserved.getsockname()
        process = machine.spawn(command_for_port(address[1]), **options)

        def listens():
            assert process.poll() is None, process.stderr.read()
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        wait_for(listens, "the server")
    return address[1]


def nginx(machine, certificate, locations=""):
    """Serves the folder www of the machine's root over TLS, with HTTP/2 on offer."""
    folder = machine.root
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]

    def command(port):
        configuration = f"""
            daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
            http {{
                {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                access_log off; gzip on; gzip_min_length 1;
                server {{
                    listen 127.0.0.1:{port} ssl http2; root {folder}/www; default_type text/html;
                    ssl_certificate {certificate}; ssl_certificate_key {certificate};
                    {locations}
                }}
            }}"""
        path = machine.write(folder / "nginx.conf", configuration)
        return [server_program("nginx"), "-e", "stderr", "-c", path]

    return start_server(machine, command)


def git_backend(machine, authorization):
    """A handler for `upstream` that serves the repositories in the machine's root."""

    def handle(request):
        if request.headers["authorization"] != authorization:
            return request.reply("", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(machine.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        command = ["git", "http-backend"]
        output = machine.execute(command, input=request.body, env=variables, text=False).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        request.reply(body, headers=dict(line.split(": ") for line in head.decode().splitlines()))

    return handle


def ssh_account(machine):
    """Variables that name the machine's account `git`. OpenSSH refuses to run without a name."""
    folder = machine.root
    group = machine.uid if machine.uid != os.geteuid() else os.getegid()
    machine.write(folder / "passwd", f"git:*:{machine.uid}:{group}::{folder}:/bin/sh\n")
    machine.write(folder / "group", f"git:*:{group}:\n")
    accounts = {"LD_PRELOAD": "libnss_wrapper.so"}
    return accounts | {f"NSS_WRAPPER_{n.upper()}": str(folder / n) for n in ("passwd", "group")}


def sshd(machine, key="key"):
    """Lets in the user `git`, who is the machine's account, by a key that it makes at that path.
    A relative path is in the workspace."""
    accounts, key = ssh_account(machine), machine.workspace / key
    machine.host(f"ssh-keygen -q -t ed25519 -N '' -f {key}", env=accounts)
    settings = [f"HostKey={key}", f"AuthorizedKeysFile={key}.pub", "StrictModes=no", "PidFile=none"]
    # Newer versions are several programs, which are unpacked beside this one.
    for part in (server_program("sshd").parent.parent / "lib/openssh").glob("sshd-*"):
        if part.name in ("sshd-session", "sshd-auth"):
            settings.append(f"Sshd{part.name[5:].title()}Path={part}")

    def command(port):
        options = [f"-o{setting}" for setting in [*settings, f"ListenAddress=127.0.0.1:{port}"]]
        return [server_program("sshd"), "-D", "-e", "-f", os.devnull, *options]

    return start_server(machine, command, env=accounts, stdout=subprocess.DEVNULL)
