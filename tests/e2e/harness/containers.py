"""Debian's Docker, lent to a box from .tools/, and an image for it to pull."""

import os
import urllib.request
from pathlib import Path

from harness.images import busybox, host_programs, layer
from harness.machine import TOOLS, require

ENGINE = Path(os.environ.get("CORDON_DOCKER", TOOLS / "docker"))
COMPOSE = TOOLS / "compose"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
PROGRAMS = [*ENGINE.glob("usr/bin/*"), *ENGINE.glob("usr/sbin/docker*")]
PLUGINS = [COMPOSE / "bin/docker-compose", *ENGINE.glob("usr/libexec/docker/*/docker-buildx")]
# Links, because unpacking the packages in each box would take most of a test's time.
INSTALL = f"""sudo sh -ec 'mkdir -p /usr/local/bin /usr/local/lib/docker/cli-plugins
    ln -sf {" ".join(map(str, PROGRAMS))} /usr/local/bin
    ln -sf {" ".join(map(str, PLUGINS))} /usr/local/lib/docker/cli-plugins'
"""


def engine_folders():
    """What a box must be lent for INSTALL to work."""
    require(ENGINE.exists() and COMPOSE.exists(), "Docker and Compose: scripts/test")
    return [ENGINE, COMPOSE]


def lend_engine():
    return [f"--read={folder}" for folder in engine_folders()]


def small_image():
    """The layers of a system with BusyBox, curl, and a CA bundle that trusts no one."""
    tools = {f"usr/{name}": content for name, content in busybox().items()}
    files = {BUNDLE[1:]: b"# the image's own\n", "tmp": None}
    return [layer(tools | host_programs([Path("/usr/bin/curl")]) | files)]


def fetch(address, path):
    """The page, or None while nothing answers."""
    try:
        with urllib.request.urlopen(f"http://{address}{path}") as reply:
            return reply.read().decode()
    except OSError:
        return None
