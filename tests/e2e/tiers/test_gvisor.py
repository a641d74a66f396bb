"""What Cordon does for each release of gVisor, and the faults of gVisor's that it mends."""

import json
import shutil

import pytest
from harness.machine import require


@pytest.mark.parametrize(
    ("version", "capabilities"),
    [
        ("0.0~20240729.0", "CAP_CHOWN CAP_NET_ADMIN"),
        ("release-20250505.0", "CAP_CHOWN CAP_NET_ADMIN"),
        ("release-20250512.0", "CAP_CHOWN CAP_NET_ADMIN CAP_SETFCAP"),
        ("release-20261123.0", "CAP_CHOWN CAP_NET_ADMIN CAP_SETFCAP"),
    ],
)
def test_each_release_gets_only_the_capabilities_that_it_needs(gvisor, version, capabilities):
    script = f"""#!/bin/sh
        [ "$1" != --version ] || exec echo runsc version {version}
        echo "<$(grep -o 'CAP_[A-Z_]*' /config.json | sort -u | xargs)>"
    """
    runsc = gvisor.write(gvisor.root / "runsc", script, mode=0o755)
    policy = gvisor.policy({"engines": {"runsc": str(runsc)}})
    assert f"<{capabilities}>" in gvisor.run("true", "--policy", policy, code=125).stderr


def test_too_low_a_limit_on_open_files_is_named(gvisor):
    def limited(most, *arguments, **options):
        argv = ["prlimit", f"--nofile={most}", gvisor.program, *arguments]
        return gvisor.execute(argv, **options)

    said = limited(128, "run", "true", code=125).stderr
    assert "ulimit -n" in said and "128" in said and "1024" in said
    tiers = json.loads(limited(128, "doctor", "--json", code=None).stdout)["tiers"]
    assert "ulimit -n" in next(tier["fix"] for tier in tiers if tier["name"] == "gvisor")
    assert "ulimit -n" in limited(20, "run", "--tier", "process", "true", code=125).stderr
    assert limited("128:1024", "run", "echo", "ran").stdout == "ran\n"


def test_a_watchpoint_fires(box):
    require(shutil.which("gdb"), "gdb")
    box.write("w.c", "int x;\nint main(void) { x = 7; }\n")
    box.host("gcc -g w.c -o w")
    steps = "-ex 'break main' -ex run -ex 'watch x' -ex continue"
    assert "New value = 7" in box.run(f"gdb -q -batch {steps} ./w").stdout
