"""The cost of a box that does nothing."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lab import BUILD, CORDON, RUNSC, TOOLS, Lab, wait_until
from report import compare, in_turns

EMPTY = ["--workspace-mode", "none"]
SYSTEM_LINKS = ["bin", "lib", "lib64"]
BWRAP = [
    *["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"],
    *[word for name in SYSTEM_LINKS for word in ("--symlink", f"usr/{name}", f"/{name}")],
    *["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
]
SRT = [str(TOOLS / "srt/bin/srt")]


@contextlib.contextmanager
def plain_runsc(lab: Lab, workspace: Path) -> Iterator[list[str]]:
    """A container under runsc's default flags, as the prefix that runs a command in it."""
    bundle = lab.folder("bundle")
    for name in SYSTEM_LINKS:
        if not (link := lab.folder("bundle/root") / name).is_symlink():
            link.symlink_to(f"usr/{name}")
    binds = {"/usr": "ro", "/etc/alternatives": "ro", str(workspace): "rw"}
    mounts = [
        {"destination": path, "type": "bind", "source": path, "options": ["rbind", mode]}
        for path, mode in binds.items()
    ]
    process = {"args": ["sleep", "1d"], "cwd": str(workspace), "env": ["PATH=/usr/bin"]}
    spec = {"ociVersion": "1.0.2", "root": {"path": "root"}, "process": process, "mounts": mounts}
    (bundle / "config.json").write_text(json.dumps(spec | {"linux": {}}))
    runsc = [RUNSC, f"--root={bundle}/state", "--network=none", "--ignore-cgroups"]
    container = lab.start(["unshare", "-rm", *runsc, "run", f"--bundle={bundle}", "peer"])
    prefix = [*runsc, "exec", "peer"]
    wait_until(lambda: subprocess.run([*prefix, "true"], capture_output=True).returncode == 0)
    try:
        yield prefix
    finally:
        lab.run([*runsc, "kill", "peer", "KILL"])
        container.wait()


def run(lab: Lab) -> None:
    process = {
        "Cordon": lab.timed([CORDON, "run", "--tier", "process", *EMPTY, "true"]),
        "bwrap": lab.timed([*BWRAP, "true"]),
        "srt": lab.timed([*SRT, "true"]),
    }
    compare("start to exit of `true`, process tier", in_turns(process, 30), 2.5)
    gvisor = {
        "Cordon": lab.timed([CORDON, "run", *EMPTY, "true"]),
        "`runsc do`": lab.timed([RUNSC, "--rootless", "--network=none", "do", "true"]),
    }
    compare("the same, gVisor", in_turns(gvisor, 20), 1.2)
    rooted = {
        "Cordon": lab.timed([CORDON, "run", "--sudo", *EMPTY, "true"]),
        "without": gvisor["Cordon"],
    }
    compare("the same with `--sudo`", in_turns(rooted, 20), 1.5)
    with lab.box(*EMPTY) as box, plain_runsc(lab, lab.folder("empty")) as peer:
        execs = {"Cordon": lab.timed([*box, "true"]), "`runsc exec`": lab.timed([*peer, "true"])}
        compare("`exec` in a running gVisor box", in_turns(execs, 30), 0.5)
    lab.run([CORDON, "prune"])


def run_setup(lab: Lab) -> None:
    """The set-up has 500 MB, in 5,000 files."""
    fill = "mkdir /usr/local/big; head -c 500M /dev/urandom | split -a4 -b100K - /usr/local/big/"
    policy = lab.folder("setup") / "policy.yaml"
    policy.write_text(json.dumps({"system": {"setup": {"run": [fill]}}}))
    kinds = {"process tier": "--tier=process", "gVisor": "--tier=gvisor", "with sudo": "--sudo"}
    for name, flag in kinds.items():
        start = [CORDON, "run", *EMPTY, flag]
        lab.run([*start, "--policy", str(policy), "true"])
        starts = {
            "Cordon": lab.timed([*start, "--policy", str(policy), "true"]),
            "without": lab.timed([*start, "true"]),
        }
        compare(f"a start on a cached set-up of 500 MB, {name}", in_turns(starts, 20), 3)
    lab.run([CORDON, "prune"])


def run_microvm(lab: Lab) -> None:
    """The bare kernel has no root file system, so it ends by itself once it has booted."""
    megahertz = re.findall(r"cpu MHz\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    clock = f"tsc_early_khz={float(megahertz) * 1000:.0f} tsc=reliable no_timer_check"
    bare = [
        *["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"],
        *["-serial", "null", "-M", "microvm,acpi=on,rtc=on", "-accel", "tcg", "-m", "2048"],
        *["-cpu", "max,la57=off", "-kernel", str(next(BUILD.glob("kernel/boot/vmlinuz-*")))],
        *["-append", f"console=ttyS0 cryptomgr.notests quiet panic=-1 reboot=t {clock}"],
    ]
    boots = {
        "Cordon": lab.timed([CORDON, "run", "--tier", "microvm", "--emulate", *EMPTY, "true"]),
        "a bare boot": lab.timed(bare),
    }
    compare("start to exit of `true`, microvm, emulated", in_turns(boots, 5), 1.5)
