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


def sign_with_ssh(cordon):
    """Has the project sign its commits with a new key, ~/key. OpenSSH needs a named account."""
    account = f"test:x:{cordon.uid}:{cordon.uid}::{cordon.home}:/bin/sh\n"
    passwd = cordon.write(cordon.root / "signer-passwd", account)
    named = f"LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD={passwd} NSS_WRAPPER_GROUP=/etc/group"
    script = f'#!/bin/sh\n{named} exec ssh-keygen "$@"\n'
    keygen = cordon.write(cordon.root / "ssh-keygen", script, 0o755)
    cordon.host(f"""set -e; {keygen} -qt ed25519 -N '' -f ~/key
        echo "test@example.test $(cat ~/key.pub)" > ~/signers
        git config gpg.format ssh; git config user.signingkey ~/key
        git config gpg.ssh.program {keygen}; git config gpg.ssh.allowedSignersFile ~/signers
        git config commit.gpgsign yes""")
