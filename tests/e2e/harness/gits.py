"""Other versions of git than the system's."""

import contextlib
import os
import subprocess

from harness.machine import TOOLS, require

CURRENT = "2.55"


@contextlib.contextmanager
def using_git(machine, version):
    """Puts the machine in a mount namespace whose only git is that one, in /usr/local."""
    folder = TOOLS / f"git-{version}"
    require(os.geteuid() == 0 and folder.exists(), f"root, and git {version}: scripts/test")
    script = f"""mount --bind {folder} /usr/local && mount --bind /dev/null /usr/bin/git &&
        echo ready && read _"""
    command = ["unshare", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        machine.enter(holder.pid)
        machine.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
        assert machine.host("git version").stdout.startswith(f"git version {version}")
        yield
        machine.enter(None)
