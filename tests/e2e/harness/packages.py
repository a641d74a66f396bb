"""An apt mirror on loopback.

network = apt_mirror(upstream, [make_package(folder, "hello", {"usr/bin/hello": "..."})])
box.run(f"sudo sh -ec '{USE_MIRROR}; apt-get install -y hello'", "--sudo", "--policy", ...)
"""

import functools
import hashlib
import subprocess
from pathlib import Path
from urllib.parse import unquote

from harness.machine import TOOLS, require

MIRROR = "mirror.test"
# As root: has apt use only this mirror.
USE_MIRROR = (
    "rm -rf /etc/apt/sources.list.d/*; "
    f'echo "deb [trusted=yes] http://{MIRROR}/debian ./" > /etc/apt/sources.list; '
    "apt-get update -qq"
)


def downloaded_packages():
    """PostgreSQL, and all that it needs."""
    found = sorted(TOOLS.glob("packages/*.deb"))
    require(found, "PostgreSQL's packages: scripts/test")
    return found


def make_package(folder, name, files):
    """Builds a .deb of {path: text or bytes}. A maintainer script is DEBIAN/postinst."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: Test\nDescription: x\n"
    tree = Path(folder, name)
    for path, content in ({"DEBIAN/control": control} | files).items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tree / path).chmod(0o755)
    built = Path(folder, f"{name}.deb")
    subprocess.check_output(["dpkg-deb", "--root-owner-group", "-Zgzip", "-b", tree, built])
    return built


@functools.cache
def index_entry(package):
    fields = subprocess.check_output(["dpkg-deb", "-f", package], text=True)
    content = package.read_bytes()
    place = f"Filename: ./{unquote(package.name).replace(':', '_')}\nSize: {len(content)}\n"
    return f"{fields}{place}SHA256: {hashlib.sha256(content).hexdigest()}\n"


def apt_mirror(upstream, packages):
    """Serves the packages, and gives the rule that allows the mirror."""
    files = {unquote(one.name).replace(":", "_"): one for one in packages}
    index = "\n".join(map(index_entry, packages))

    def serve(request):
        name = unquote(request.path.rpartition("/")[2])
        if name == "Packages":
            request.reply(index)
        else:
            request.reply(*([files[name].read_bytes()] if name in files else ["", 404]))

    upstream.on("/debian", serve, host=MIRROR)
    return {"host": MIRROR, "port": 80}
