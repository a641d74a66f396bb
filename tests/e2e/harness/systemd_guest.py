"""An emulated machine with cgroup v2 and systemd, whatever the host has. It has no network."""

import stat
import subprocess
from pathlib import Path

from harness.guests import require_vms
from harness.images import busybox, host_programs
from harness.machine import BUILD, require

SYSTEMD = Path("/lib/systemd/systemd")
# A box cannot pivot away from an initramfs, so the system moves to a tmpfs first.
INIT = """#!/usr/bin/sh
export PATH=/usr/bin
mkdir /new; mount -t tmpfs -o mode=755 tmpfs /new; mv /opt /etc /new; cp -a /usr /bin /lib* /new
cd /new; mkdir -p dev proc sys run tmp var/tmp; chmod 1777 tmp
exec switch_root /new /lib/systemd/systemd --unit=test.service
"""
SERVICE = """[Service]
ExecStart=/bin/sh /etc/script
ExecStopPost=/bin/reboot -f
StandardOutput=tty
TTYPath=/dev/console
"""


def cpio(entries):
    """An initramfs of entries like those of images.layer."""
    folders = {str(parent): None for name in entries for parent in Path(name).parents[:-1]}
    packed = bytearray()
    for name, content in [*sorted((folders | entries).items()), ("TRAILER!!!", None)]:
        kind, data = stat.S_IFREG, content
        if content is None:
            kind, data = stat.S_IFDIR, b""
        elif isinstance(content, tuple):
            kind, data = stat.S_IFLNK, content[1].encode()
        elif isinstance(content, Path):
            data = content.read_bytes()
        fields = [0, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0]
        head = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in (head.encode(), data):
            packed += part + bytes(-len(part) % 4)
    return packed


def system(script):
    names = ("", "-monitor", "-summary", "-init", "-gate", "-changes", "-image", "-trust.so")
    programs = [BUILD / f"cordon{name}" for name in names]
    tools = [SYSTEMD, "/usr/bin/systemctl", "/usr/bin/systemd-run"]
    tools += SYSTEMD.parent.glob("systemd-executor")
    entries = {f"usr/{name}": content for name, content in busybox().items()}
    entries |= host_programs(tools + programs)
    entries = {name: content for name, content in entries.items() if "/cordon" not in name}
    entries |= {f"opt/{path.name}": path for path in programs}
    (kernel,) = BUILD.glob("kernel/boot/vmlinuz-*")
    files = {
        "init": INIT,
        "etc/script": script,
        "etc/os-release": "ID=test\n",
        "etc/passwd": "root:x:0:0::/tmp/root:/bin/sh\nuser:x:1000:1000::/tmp/user:/bin/sh\n",
        "etc/group": "root:x:0:\nuser:x:1000:\n",
        "etc/systemd/system/test.service": "[Unit]\nDefaultDependencies=no\n" + SERVICE,
        "etc/systemd/system/sysinit.target": "[Unit]\n",
        "etc/systemd/user/default.target": "[Unit]\n",
    }
    return kernel, entries | {name: text.encode() for name, text in files.items()}


def run_under_systemd(folder, script):
    """Runs a shell script as root in a service, with Cordon in /opt. Gives the console's text."""
    require_vms()
    require(SYSTEMD.exists(), "systemd")
    kernel, entries = system(script)
    (folder / "initramfs").write_bytes(cpio(entries))
    options = ["-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"]
    options += ["-accel", "tcg", "-m", "768"]
    boot = ["-kernel", kernel, "-initrd", folder / "initramfs", "-append"]
    boot.append("console=ttyS0 quiet cryptomgr.notests no_timer_check panic=-1 reboot=t")
    return subprocess.run(
        ["qemu-system-x86_64", *options, *boot],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    ).stdout
