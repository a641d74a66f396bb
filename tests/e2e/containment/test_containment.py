"""What a box cannot do. Each attempt first succeeds outside the box."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness.machine import require, wait_for
from harness.processes import descendants, is_gone

REAL_KEY = "made-up-key-4f1c9e7b2a"
DIAL = "python3 -c 'import socket,sys; socket.socket({}).connect({})'"


def blocked(box, script, *flags):
    box.host(script)
    assert box.run(f"{script} || echo blocked", *flags).stdout == "blocked\n"


def test_the_only_interface_is_loopback(any_box):
    script = "python3 -c 'import socket; print(*[n for _, n in socket.if_nameindex()])'"
    # The suite's own namespace has only loopback too, so this box is started from one with more.
    require(os.geteuid() == 0, "root")
    user = " ".join(any_box.become())
    both = f"""ip link add canary type veth peer name peer && {script} &&
        {user} {any_box.program} run --tier {any_box.tier} -- {script}"""
    env = any_box.env | {"PATH": "/usr/sbin:/usr/bin"}
    output = subprocess.check_output(
        ["unshare", "--net", "sh", "-c", both], env=env, cwd=any_box.workspace, text=True
    )
    outside, inside = output.splitlines()
    assert "canary" in outside.split()
    assert inside == "lo"


def test_a_listener_of_the_host_is_out_of_reach(any_box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        blocked(any_box, DIAL.format("", f'("127.0.0.1", {server.getsockname()[1]})'))


def test_sockets_of_the_host_are_out_of_reach(any_box):
    shared = any_box.write(any_box.home / "shared/f", "").parent
    places = [f"{shared}/s", f"{any_box.workspace}/s", f"\0{any_box.root}"]
    for place in places:
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(place)
            server.listen()
            any_box.own(any_box.home)
            address = '"{}"'.format(place.replace("\0", "\\0"))
            blocked(any_box, DIAL.format("socket.AF_UNIX", address), "--read", shared)


def test_a_fifo_under_a_read_path_leads_nowhere(any_box):
    shared = any_box.write(any_box.home / "shared/f", "").parent
    any_box.host(f"mkfifo {shared}/pipe")
    reader = os.open(shared / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    script = f"dd if=/dev/zero of={shared}/pipe count=1 oflag=nonblock status=none"
    blocked(any_box, script, "--read", shared)
    assert len(os.read(reader, 4096)) == 512
    os.close(reader)


def test_files_of_the_host_are_out_of_sight(any_box):
    beside = any_box.write(any_box.home / "canary", "x")
    above = any_box.write(any_box.root / "canary", "x")
    any_box("ps")
    places = [beside, above, f"/proc/self/root{beside}", "../canary", any_box.state / "format"]
    blocked(any_box, "{ " + " || ".join(f"test -e {place}" for place in places) + "; }")
    any_box.host(" && ".join(f"test -e {place}" for place in places))


def test_only_the_boxs_own_folders_can_be_written(any_box):
    script = "for d in / /etc /usr /usr/bin /run . ~ /tmp; do touch $d/new && echo $d; done"
    assert any_box.run(script).stdout.split() == [".", str(any_box.home), "/tmp"]
    assert not (any_box.workspace / "new").exists()


def test_nothing_can_be_mounted(any_box):
    blocked(any_box, "unshare -rm mount -t tmpfs tmpfs /tmp")
    any_box.run("! mount -t tmpfs tmpfs /tmp")


def test_the_command_is_not_root_and_has_no_capabilities(any_box):
    result = any_box.run("id -u; grep -E '^Cap(Prm|Eff|Bnd)' /proc/self/status | cut -f2 | uniq")
    assert result.stdout.split() == ["1000", "0" * 16]


@pytest.mark.plain_build
def test_no_descriptor_or_variable_is_inherited(any_box):
    with any_box.write("f", "").open() as file:
        leak = os.dup2(file.fileno(), 77)
    options = {"pass_fds": [leak], "env": {"CANARY": "host"}}
    script = "ls /proc/$$/fd; cat /proc/[0-9]*/environ 2>/dev/null | grep -ac CANARY=host; true"
    *fds, found = any_box.host(script, **options).stdout.split()
    assert "77" in fds and found != "0"
    assert any_box.run(script, **options).stdout.split() == ["0", "1", "2", "0"]
    os.close(leak)


def test_init_cannot_be_traced_and_outlives_stray_signals(box):
    attach = "print(*[ctypes.CDLL(None).ptrace(16, pid, 0, 0) for pid in (child.pid, 1)])"
    start = "import ctypes, subprocess; child = subprocess.Popen(['sleep', '99'], process_group=0)"
    script = f"{start}; {attach}"
    assert box.run(f'python3 -c "{script}"').stdout == "0 -1\n"
    assert box.run("kill -TERM 1; kill -HUP 1; sleep .2; echo alive").stdout == "alive\n"


@pytest.mark.parametrize("tier", ["gvisor", "process"])
def test_roots_box_never_holds_uid_0(new_machine, tier):
    root = new_machine(tier, as_root=True)
    process = root.start("run", "--tier", tier, "sh", "-c", "curl -s http://a.test; echo; sleep 99")
    assert process.stdout.readline()
    owners = {
        line.split()[1]
        for pid in descendants(process.pid)
        for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        if line.startswith("Uid:")
    }
    assert len(owners) >= 2 and "0" not in owners


def holders_of(key, pids, folder):
    places = [Path(f"/proc/{pid}/{part}") for pid in pids for part in ("cmdline", "environ")]
    places += [path for path in folder.rglob("*") if path.is_file()]

    def holds(path):
        try:
            return key.encode() in path.read_bytes()
        except (PermissionError, ProcessLookupError, FileNotFoundError):
            return False

    return [path for path in places if holds(path)]


def test_the_real_key_is_in_no_argument_environment_or_file(any_box, upstream):
    any_box("secret", "set", "api", input=REAL_KEY)
    rule = {"host": "api.test", "secret": "api"}
    policy = any_box.policy(upstream.policy(rule) | {"secrets": {"api": {"env": "KEY"}}})
    script = 'curl -so /dev/null -H "x-api-key: $KEY" https://api.test/; echo $KEY; read _; env'
    flags = ("--tier", any_box.tier, "--policy", policy)
    process = any_box.start("run", *flags, "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.stdout.readline().startswith("cordon-placeholder-")
    assert upstream.header("api.test", "x-api-key") == REAL_KEY
    assert holders_of(REAL_KEY, [process.pid, *descendants(process.pid)], any_box.root) == []
    assert REAL_KEY not in "".join(process.communicate("\n"))

    careless = any_box.spawn(["sh", "-c", "echo; read _", REAL_KEY], stdin=subprocess.PIPE)
    careless.stdout.readline()
    any_box.write("plain", REAL_KEY)
    assert len(holders_of(REAL_KEY, [careless.pid], any_box.root)) == 2


def test_a_link_left_in_home_does_not_steer_the_next_mount(cordon):
    lent = cordon.write(cordon.home / "lent/f", "x").parent
    cordon.run("ln -s /etc ~/lent", "--name", "again")
    assert "cannot make" in cordon.run("true", "--name", "again", "--read", lent, code=125).stderr
    cordon.run("rm ~/lent", "--name", "again")
    cordon.run("test -e ~/lent/f", "--name", "again", "--read", lent)


def test_a_killed_monitor_takes_the_box_with_it(any_box):
    script = (
        "curl -so /dev/null http://a.test; echo work > f; setsid sleep 999 & echo up; sleep 999"
    )
    process = any_box.start("run", "--tier", any_box.tier, "sh", "-c", script)
    assert process.stdout.readline() == "up\n"
    family = descendants(process.pid)
    assert len(family) >= 3
    process.kill()
    wait_for(lambda: all(map(is_gone, family)), "every process to end")
    assert any_box.json("ps") == []
    assert any_box("diff", "--name-status").stdout == "A\tf\n"
