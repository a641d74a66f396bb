"""`cordon scan` confines itself before it reads a file, and still reads all that its user can."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from harness.machine import BUILD, CHECKOUT, wait_for

WITHOUT_SYSCALL = (CHECKOUT / "tests/e2e/harness/without_syscall.py").read_text()
PLAIN = "services:\n  app:\n    image: x\n"
CAP_DAC_READ_SEARCH = 1 << 2
READ_SYSCALL = {"x86_64": "0", "aarch64": "63"}[os.uname().machine]


def status_while_reading(process, name):
    """The fields of /proc/PID/status, once the program NAME waits for its standard input."""
    folder = Path(f"/proc/{process.pid}")
    wait_for(
        lambda: (
            (folder / "comm").read_text().strip() == name
            and (folder / "syscall").read_text().split()[:2] == [READ_SYSCALL, "0x0"]
        ),
        "it to wait for input",
    )
    lines = (folder / "status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def scan_without(cordon, syscall, *arguments, **options):
    command = ["python3", "-c", WITHOUT_SYSCALL, syscall, cordon.program, "scan", *arguments]
    return cordon.execute(command, **options)


@pytest.mark.parametrize("as_root", [False, True], ids=["user", "root"])
def test_it_is_confined_before_its_first_read(new_machine, as_root):
    cordon = new_machine(as_root=as_root)
    control = status_while_reading(cordon.spawn(["cat"], stdin=subprocess.PIPE), "cat")
    scan = cordon.start("scan", "-", stdin=subprocess.PIPE)
    status = status_while_reading(scan, "cordon-scan")
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert int(status["Seccomp_filters"]) == int(control["Seccomp_filters"]) + 1
    assert int(status["CapPrm"], 16) == int(control["CapPrm"], 16) & CAP_DAC_READ_SEARCH
    assert "Grade C" in scan.communicate(PLAIN)[0]


def test_it_cannot_read_another_process(cordon):
    other = cordon.spawn(["cat"], stdin=subprocess.PIPE)
    path = f"/proc/{other.pid}/environ"
    assert "HOME=" in cordon.execute(["cat", path]).stdout
    assert "Permission denied" in cordon("scan", path, code=2).stderr


@pytest.mark.parametrize("syscall", ["seccomp", "landlock_restrict_self", "capset"])
def test_it_reads_nothing_if_it_cannot_be_confined(cordon, syscall):
    cordon.write("compose.yaml", PLAIN)
    result = scan_without(cordon, syscall, "compose.yaml", code=2)
    assert "cannot confine itself" in result.stderr
    assert result.stdout == ""
    assert "Grade C" in scan_without(cordon, "acct", "compose.yaml").stdout


def test_the_filter_is_enough_on_a_kernel_without_landlock(cordon):
    cordon.write("compose.yaml", PLAIN)
    assert "Grade C" in scan_without(cordon, "landlock_create_ruleset", "compose.yaml").stdout


@pytest.mark.plain_build
def test_it_runs_inside_a_box(box):
    box.write("compose.yaml", PLAIN.encode("utf-16"))
    box.write("scanner", (BUILD / "cordon-scan").read_bytes(), mode=0o755)
    assert "Grade C" in box.run("./scanner scan .").stdout


def test_root_reads_another_users_private_files(new_machine):
    owner, root = new_machine(), new_machine(as_root=True)
    owner.write("compose.yaml", PLAIN, mode=0o600)
    owner.workspace.chmod(0o700)
    assert root.json("scan", owner.workspace)["grade"] == "C"
    in_container = ["setpriv", "--bounding-set=-dac_read_search", root.program]
    assert "Grade C" in root.execute([*in_container, "scan", owner.workspace]).stdout


def test_it_reads_includes_outside_the_folder_and_inherited_pipes(cordon):
    included = cordon.write(cordon.root / "elsewhere/base.yaml", PLAIN)
    cordon.write("compose.yaml", f"include: [{included}]\n")
    assert cordon.json("scan", ".")["workloads"][0]["file"] == str(included)
    script = f'"$0" scan --json <(cat {included})'
    assert json.loads(cordon.execute(["bash", "-c", script, cordon.program]).stdout)["grade"] == "C"


def test_it_still_knows_a_terminal(cordon):
    cordon.write("compose.yaml", PLAIN)
    outer, inner = pty.openpty()
    with open(outer, "rb", buffering=0) as screen, open(inner, "wb") as terminal:
        cordon("scan", ".", stdout=terminal)
        assert screen.read(4) == b"\033[1m"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_both_confined_yaml_readers_decode_utf16(cordon, encoding):
    cordon.write("compose.yaml", PLAIN.encode(encoding))
    assert cordon.json("scan", "compose.yaml")["grade"] == "C"
    cordon.write(".cordon.yaml", "files: {hide: [né]}\n".encode(encoding))
    assert cordon.json("policy", "show")["files"]["hide"] == ["né"]
