"""One account's view of Cordon: its own home, state folder and project, and the real programs."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness.sanitizers import REPORT_FD

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("CORDON_BUILD", CHECKOUT / "build"))
TOOLS = Path(os.environ.get("CORDON_TOOLS", CHECKOUT / ".tools"))
IS_SANITIZED = b"__asan_init" in (BUILD / "cordon").read_bytes()
ORDINARY_UID = 54321
ORDINARY_GROUPS = [100, 54322]
PATIENCE = 120
UNTIL_TOLD = "until [ -e /tmp/go ]; do sleep .1; done"
# Common settings, among them some that change what git prints and how it merges.
GIT_SETTINGS = """\
[user]
name = Test
email = test@example.test
[init]
defaultBranch = main
[core]
editor = vim
excludesFile = ~/.gitignore_global
[alias]
st = status --short
[credential]
helper = store
[commit]
verbose = true
[diff]
algorithm = histogram
mnemonicPrefix = true
renames = copies
[merge]
conflictStyle = diff3
[rerere]
enabled = true
[fetch]
prune = true
[pull]
rebase = true
[push]
autoSetupRemote = true
"""


def require(condition, what):
    """Skips a test that this machine cannot run, except in CI, where that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_for(probe, what="the condition"):
    """Polls until probe() is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE / 2
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Machine:
    def __init__(self, tier="process", as_root=False, parent=None):
        require(not as_root or os.geteuid() == 0, "root")
        self.tier = tier
        self.uid = ORDINARY_UID if os.geteuid() == 0 and not as_root else os.geteuid()
        self.program = BUILD / "cordon"
        self.root = Path(tempfile.mkdtemp(prefix="cordon-test-", dir=parent))
        self.home = self.root / "home"
        self.state = self.home / ".local/state/cordon"
        self.config = self.home / ".config/cordon"
        self.workspace = self.home / "project"
        self.origin = self.root / "origin.git"
        self.workspace.mkdir(parents=True)
        self.own(self.root)
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.write(self.home / ".gitconfig", GIT_SETTINGS)
        self.write(self.home / ".gitignore_global", ".DS_Store\n*.swp\n")
        self.started = []
        self.namespace_of = None

    def enter(self, pid):
        """From now on, programs start in the mount namespace of that process. It needs root."""
        self.namespace_of = pid

    def become(self):
        """The words that make root run a command as this account."""
        groups = ",".join(map(str, ORDINARY_GROUPS))
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", f"--groups={groups}"]

    def own(self, path):
        """Gives a tree that the test made to this account."""
        if self.uid != os.geteuid():
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", path], check=True)
        return path

    def write(self, path, content, mode=0o644):
        """Writes a file as this account; a relative path is in the workspace."""
        path = self.workspace / path
        first_new = next((p for p in reversed(path.parents) if not p.exists()), path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        self.own(first_new)
        return path

    def policy(self, content, name="policy.yaml"):
        """Writes a policy, given as text or as a dict, outside the workspace."""
        text = content if isinstance(content, str) else json.dumps(content)
        return self.write(self.root / name, text)

    def spawn(self, argv, env=None, **options):
        """Starts any program on the host as this account, with pipes unless told otherwise."""
        settings = {"cwd": self.workspace, "stdin": subprocess.DEVNULL}
        settings |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if options.pop("text", True):
            settings |= {"encoding": "utf-8", "errors": "surrogateescape"}
        if self.namespace_of:
            enter = ["nsenter", f"-t{self.namespace_of}", "-m", f"-S{self.uid}"]
            argv = [*enter, "env", "-C", options.get("cwd", self.workspace), *argv]
            settings |= {"group": self.uid, "extra_groups": ORDINARY_GROUPS}
        elif self.uid != os.geteuid():
            settings |= {"user": self.uid, "group": self.uid, "extra_groups": ORDINARY_GROUPS}
        argv = [word if isinstance(word, bytes) else str(word) for word in argv]
        if IS_SANITIZED:
            options["pass_fds"] = [*options.get("pass_fds", []), REPORT_FD]
        process = subprocess.Popen(argv, env=self.env | (env or {}), **(settings | options))
        self.started.append(process)
        return process

    def execute(self, argv, code=0, input=None, timeout=PATIENCE, **options):
        """Runs a program to its end, and checks its exit code unless `code` is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(argv, **options)
        stdout, stderr = process.communicate(input, timeout=timeout)
        self.started.remove(process)
        assert code in (None, process.returncode), (
            f"{argv} exited {process.returncode}, not {code}\n{stdout}\n{stderr}"
        )
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def __call__(self, *arguments, **options):
        """cordon ARGUMENTS"""
        return self.execute([self.program, *arguments], **options)

    def start(self, *arguments, **options):
        return self.spawn([self.program, *arguments], **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def run(self, script, *flags, **options):
        """Runs a shell script in a new box of this machine's tier."""
        return self("run", "--tier", self.tier, *flags, "--", "sh", "-c", script, **options)

    def detach(self, script, *flags):
        """Starts a shell script in a box that goes on running, and returns the box's name."""
        return self.run(script, "--detach", *flags).stdout.strip()

    def host(self, script, **options):
        """Runs a shell script outside any box: for set-up, and for controls."""
        return self.execute(["sh", "-c", script], **options)

    def commit(self, files):
        """Commits the files in the workspace, which the first call makes a clone of `origin`."""
        for path, content in files.items():
            self.write(path, content)
        self.host("git init -q -b main && git add -A && git commit -q --allow-empty -m start")
        if not self.origin.exists():
            self.host(f"""set -e; git clone -q --bare --template= --no-hardlinks . {self.origin}
                git remote add -f -m main origin {self.origin}; git branch -q -u origin/main""")

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()
        if (self.state / "boxes").exists():
            listing = self("ps", "--json", code=None, cwd="/")
            for box in json.loads(listing.stdout) if listing.returncode == 0 else []:
                self("stop", "--time", "0", box["id"], code=None, cwd="/")
        # Not shutil.rmtree, which cannot cope with every tree that a box may leave.
        if os.geteuid() != 0:
            subprocess.run(["chmod", "-Rf", "u+rwX", self.root], check=False)
        subprocess.run(["rm", "-rf", self.root], check=True)
