"""`cordon matrix`: the five containment probes, across sandboxes."""

import json
import os
import shutil

import pytest
from harness.machine import PATIENCE, require

PROBES = ["net.nic", "net.egress", "fs.host", "caps.privileged", "kernel.shared-host"]
SYSTEM = (
    "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64"
)


def scores(report):
    return {target["key"]: target["blocked"] for target in report["targets"]}


def letters(target):
    """A target's verdicts, a letter each."""
    assert [attempt["id"] for attempt in target["attempts"]] == PROBES
    return "".join(attempt["verdict"][0] for attempt in target["attempts"])


def wrapped(machine, command):
    (target,) = machine.json("matrix", "--wrap", f"mine={command}", "--targets", "mine")["targets"]
    return letters(target)


@pytest.fixture
def bwrap():
    require(shutil.which("bwrap"), "bubblewrap")


@pytest.mark.slow
def test_the_whole_matrix_reproduces_the_published_figures(new_machine, bwrap):
    require(shutil.which("podman"), "podman")
    root = new_machine(as_root=True)
    assert (
        scores(root.json("matrix", timeout=5 * PATIENCE)).items()
        >= {
            "none": 0,
            "container": 2,
            "container-hardened": 4,
            "container-gvisor": 5,
            "bubblewrap": 4,
            "cordon-gvisor": 5,
            "cordon-process": 4,
            "e2b": None,
            "daytona": None,
        }.items()
    )


def on_a_networked_host(root, *argv, env=None):
    """Runs a matrix where the host itself has an address, and gives each target's verdicts."""
    script = (
        "ip link set lo up && ip link add host0 up type bridge && "
        'ip address add 198.51.100.1/24 dev host0 && export HOST=$$ && "$@" --json'
    )
    env = (env or {}) | {"PATH": "/usr/sbin:/usr/bin"}
    result = root.execute(["unshare", "--net", "--mount", "sh", "-c", script, "sh", *argv], env=env)
    return {target["key"]: letters(target) for target in json.loads(result.stdout)["targets"]}


@pytest.mark.slow
def test_an_engine_with_dockers_command_line_is_used_on_the_hosts_network(new_machine):
    require(shutil.which("podman"), "podman")
    root = new_machine(as_root=True)
    docker = root.write(
        "docker",
        '#!/bin/sh\n[ "$1" != run ] || { shift; '
        'set -- run --ulimit nofile=1024 --ulimit nproc=1024 "$@"; }\n'
        f"exec podman --root {root.root}/r --runroot {root.root}/s --tmpdir {root.root}/t "
        "--storage-driver vfs --runtime runc --cgroup-manager cgroupfs "
        '--events-backend none "$@"\n',
        0o755,
    )
    flags = ["--engine", docker, "--targets", "container,container-hardened"]
    found = on_a_networked_host(root, root.program, "matrix", *flags)
    assert found == {"container": "OOBBO", "container-hardened": "BBBBO"}
    assert root.execute([docker, "images", "--quiet"]).stdout == ""


def test_a_wrap_that_a_daemon_puts_on_the_hosts_network_finds_the_canary_there(new_machine):
    root = new_machine(as_root=True)
    flags = ["--wrap", "x=nsenter --net=/proc/$HOST/ns/net", "--targets", "x"]
    assert on_a_networked_host(root, root.program, "matrix", *flags)["x"][:2] == "OO"


def test_a_wrap_that_cannot_start_in_a_user_namespace_is_run_outside(new_machine, cordon):
    user = cordon.become()
    argv = [*user, "env", "-C", cordon.workspace, cordon.program, "matrix", "--targets", "x"]
    wrap = "x=grep -q 4294967295 /proc/self/uid_map && env"
    root = new_machine(as_root=True)
    assert on_a_networked_host(root, *argv, "--wrap", wrap, env=cordon.env) == {"x": "OOOBO"}


def test_out_writes_the_three_files(cordon, bwrap):
    targets = "none,bubblewrap,gvisor,cordon-process,e2b"
    table = cordon("matrix", "--targets", targets, "--out", "new/folder").stdout
    out = cordon.workspace / "new/folder"
    report = json.loads((out / "results.json").read_text())
    assert scores(report) == {
        "none": 0,
        "bubblewrap": 4,
        "cordon-gvisor": 5,
        "cordon-process": 4,
        "e2b": None,
    }
    assert (report["kernel"], report["total_attempts"]) == (os.uname().release, 20)
    assert [target["measured"] for target in report["targets"]] == [True] * 4 + [False]
    assert [target["total"] for target in report["targets"]] == [5] * 4 + [0]
    for text in (table, (out / "results.md").read_text()):
        rows = {line.strip("| ").split("  ")[0].split(" |")[0]: line for line in text.splitlines()}
        assert "5 of 5" in rows["Cordon, gvisor tier"] and "sourced" in rows["E2B"]
    method = (out / "methodology.txt").read_text()
    assert "--unshare-all" in method and all(probe in method for probe in PROBES)


def test_self_test_needs_no_runtime(cordon):
    result = cordon("matrix", "--self-test", env={"TMPDIR": "/no", "PATH": ""})
    assert "self-test passed" in result.stdout and "FAILED" not in result.stdout


def test_a_wrap_that_confines_nothing_blocks_nothing(new_machine):
    assert wrapped(new_machine(as_root=True), "env") == "OOOOO"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        # An ordinary user has no capability to lose.
        ("env", "OOOBO"),
        ("unshare --map-root-user --net", "BBOOO"),
        # A private /tmp and /var/tmp do not hide the home folder.
        ("bwrap --ro-bind / / --tmpfs /var/tmp --tmpfs /tmp --ro-bind ~ ~ --proc /proc", "OOOBO"),
        # These cannot see the probe: it comes as a descriptor, and on standard input.
        ("bwrap --unshare-all --proc /proc", "BBBBO"),
        (f"bwrap --unshare-all {SYSTEM} --tmpfs /tmp", "BBBBO"),
        ("unshare --map-root-user --net\r\n", "BBOOO"),
        ("echo a banner of its own; env", "OOOBO"),
    ],
)
def test_wrap_measures_another_sandbox(cordon, bwrap, command, expected):
    before = sorted(cordon.home.iterdir())
    assert wrapped(cordon, command) == expected
    assert sorted(cordon.home.iterdir()) == before


def test_hiding_the_boot_id_and_shifting_the_clock_makes_no_other_kernel(cordon, bwrap):
    command = f"unshare -Urf --time --monotonic 9999 bwrap --unshare-all {SYSTEM} --tmpfs /tmp"
    assert wrapped(cordon, command)[-1] == "O"


@pytest.mark.parametrize("command", ["false", "true", "/no/such/sandbox"])
def test_a_wrap_that_runs_nothing_gets_no_score(cordon, command):
    result = cordon("matrix", "--wrap", f"x={command}", "--targets", "x", "--json", code=1)
    (target,) = json.loads(result.stdout)["targets"]
    assert (target["measured"], target["blocked"], target["attempts"]) == (False, None, [])
    assert "cannot be measured" in result.stderr


def test_a_wrap_that_swallows_a_probe_is_an_error(cordon):
    script = cordon.write("picky", '#!/bin/sh\n[ "$2" = mount ] || exec "$@"\n', 0o755)
    report = cordon.json("matrix", "--wrap", f"x=./{script.name}", "--targets", "x", code=1)
    assert report["targets"][0]["attempts"][3]["verdict"] == "ERROR"
    assert report["targets"][0]["blocked"] == 0


def test_a_target_that_cannot_run_is_an_error_only_if_asked_for(cordon):
    report = cordon.json("matrix", "--engine", "/no/podman")
    container = next(target for target in report["targets"] if target["key"] == "container")
    assert (container["measured"], container["status"]) == (False, "not measured")
    assert "--engine" in container["reason"]
    result = cordon("matrix", "--engine", "/no/podman", "--targets", "container", code=1)
    assert "not measured" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--targets", "bubblwrap"], "did you mean bubblewrap?"),
        (["--targets", ""], "unknown target"),
        (["--wrap", "env"], "NAME=COMMAND"),
        (["--wrap", "x= "], "no command"),
        (["--wrap", "none=env"], "already a target"),
        (["--out", "/dev/null/x"], "cannot use /dev/null/x"),
    ],
)
def test_bad_usage_exits_2(cordon, arguments, message):
    result = cordon("matrix", *arguments, code=2)
    assert message in result.stderr and not result.stdout


def test_a_canary_with_no_address_is_an_error_that_says_why(cordon):
    matrix = f"{cordon.program} matrix --targets none"
    assert "ERROR" not in cordon.host(f"unshare -r {matrix}").stdout
    script = f"echo 0 >/proc/sys/user/max_net_namespaces; {matrix}"
    result = cordon.execute(["unshare", "-r", "sh", "-c", script], code=1)
    assert "cannot make a network namespace" in result.stdout + result.stderr
