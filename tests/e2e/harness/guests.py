"""What the tests of the VM tiers share. Every guest is emulated, so none of them needs KVM."""

import re
import shutil
from pathlib import Path

from harness.images import busybox, host_programs, layer, write_layout
from harness.machine import BUILD, Machine, require

VM_TIERS = ["microvm", "vm"]


def require_vms():
    found = shutil.which("qemu-system-x86_64") and list(BUILD.glob("kernel/boot/vmlinuz-*"))
    require(found, "QEMU and a kernel: scripts/setup --all-tiers")


def build_small_system():
    """A machine whose state holds an image and its disk, since this host's /usr may be huge."""
    require_vms()
    keeper = Machine()
    programs = host_programs(Path("/usr/bin", name) for name in ("bash", "curl", "git"))
    tools = {f"usr/{name}": content for name, content in busybox().items()}
    keeper.image = write_layout(keeper.root / "image", [layer(tools | programs)])
    keeper.own(keeper.image)
    # The disk is built before the box, which then fails to start for its missing secret.
    missing = keeper.policy({"secrets": {"absent": {"env": "KEY"}}})
    flags = ("--tier", "vm", "--emulate", "--image", keeper.image, "--policy", missing)
    keeper("run", *flags, "true", code=125)
    return keeper


def make_guest(machine, keeper):
    """Has each `cordon run` of the machine emulate, and on the vm tier use the keeper's image."""
    flags = "--emulate"
    if machine.tier == "vm":
        flags += f" --image {keeper.image}"
        machine("ps")
        machine.host(f"cp -al {keeper.state}/images {machine.state}/")
    script = f"""#!/bin/sh
        [ "$1" = run ] || exec {machine.program} "$@"
        shift; exec {machine.program} run {flags} "$@"
    """
    machine.program = machine.write(machine.root / "cordon", script, 0o755)
    execute = machine.execute

    def without_the_warning(*arguments, **options):
        result = execute(*arguments, **options)
        if isinstance(result.stderr, str):
            result.stderr = re.sub(r"\Acordon: --emulate: .*\n", "", result.stderr)
        return result

    machine.execute = without_the_warning
    return machine
