"""Where the benchmarks run: a temporary home, as an ordinary user, with servers of their own."""

import contextlib
import os
import shlex
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

BUILD = Path(os.environ["CORDON_BUILD"])
TOOLS = Path(os.environ["CORDON_TOOLS"])
CORDON = str(BUILD / "cordon")
RUNSC = shutil.which("runsc", path=f"{BUILD}:/usr/local/bin:/usr/bin") or "runsc"
ORDINARY_UID = 54322


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a server or a box did not come up")
        time.sleep(0.02)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def as_root() -> Iterator[None]:
    """Cordon's processes cannot be read by their own user, so measuring memory takes root."""
    os.seteuid(0)
    try:
        yield
    finally:
        os.seteuid(ORDINARY_UID)


class Lab(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.was_root = os.geteuid() == 0
        if self.was_root:
            os.setgroups([])
            os.setgid(ORDINARY_UID)
            os.setresuid(ORDINARY_UID, ORDINARY_UID, 0)
        self.home = Path(tempfile.mkdtemp(prefix="cordon-bench-", dir="/var/tmp"))
        self.callback(self.shell, f"chmod -R u+rwX {self.home}; rm -rf {self.home}")
        os.environ.clear()
        os.environ.update(
            HOME=str(self.home), PATH=f"/usr/bin:/bin:{TOOLS}/node/bin", LANG="C.UTF-8"
        )
        os.environ["OPENSSL_CONF"] = "/dev/null"  # conda's Node would look in the checkout
        (self.home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.test\n")
        os.chdir(self.folder("empty"))

    def folder(self, name: str) -> Path:
        (self.home / name).mkdir(parents=True, exist_ok=True)
        return self.home / name

    def run(self, argv: list[str], cwd: Path | None = None) -> str:
        result = subprocess.run(
            argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode != 0:
            raise RuntimeError(f"{shlex.join(argv)[:300]} failed:\n{result.stderr}")
        return result.stdout

    def shell(self, script: str, cwd: Path | None = None) -> str:
        return self.run(["sh", "-ec", script], cwd)

    def certify(self, folder: Path, *hosts: str) -> ssl.SSLContext:
        """Writes a server's cert.pem and key.pem, for the hosts and for 127.0.0.1."""
        names = "".join(f"DNS:{host}," for host in hosts)
        self.shell(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench "
            f"-addext subjectAltName={names}IP:127.0.0.1 -keyout key.pem -out cert.pem",
            folder,
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        return context

    def timed(self, argv: list[str], cwd: Path | None = None) -> Callable[[], float]:
        """A sampler of the milliseconds from a program's start to its exit."""

        def sample() -> float:
            began = time.perf_counter()
            self.run(argv, cwd)
            return (time.perf_counter() - began) * 1000

        return sample

    def start(self, argv: list[str], cwd: Path | None = None) -> "subprocess.Popen[bytes]":
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(argv, cwd=cwd, stdin=quiet, stdout=quiet, stderr=quiet)
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def serve(self, argv: list[str], port: int) -> "subprocess.Popen[bytes]":
        server = self.start(argv)
        wait_until(lambda: is_listening(port))
        return server

    @contextlib.contextmanager
    def box(self, *flags: str, cwd: Path | None = None) -> Iterator[list[str]]:
        """A running box, as the prefix that runs a command in it."""
        name = self.run([CORDON, "run", "--detach", *flags, "sleep", "1d"], cwd).strip()
        try:
            yield [CORDON, "exec", name]
        finally:
            self.run([CORDON, "rm", "--force", name])

    def self_timed(
        self, prefix: list[str], script: str, cwd: Path | None = None
    ) -> Callable[[], float]:
        """A sampler that is timed from inside, so that getting there does not count."""
        timed = f"a=$EPOCHREALTIME; {{ {script}; }} >/dev/null; echo $a $EPOCHREALTIME"

        def sample() -> float:
            began, ended = map(float, self.run([*prefix, "bash", "-ec", timed], cwd).split())
            return (ended - began) * 1000

        return sample
