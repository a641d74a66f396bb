"""What a box cannot do. Each attempt succeeds outside the box, and has its own error inside."""

import os
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from harness.machine import require, wait_for
from harness.processes import descendants, is_gone

REAL_KEY = "made-up-key-4f1c9e7b2a"
CLONE_NEWNS, CLONE_NEWUSER, PTRACE_ATTACH = 0x20000, 0x10000000, 16
# Runs each argument as a statement, and prints "ok" or the name of its errno.
ATTEMPT = """
import ctypes, errno, os, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def attempts(statements):
    return shlex.join(["python3", "-c", ATTEMPT, *statements])


def errors(box, statements, *flags):
    """The errno of each statement in a box, once each has succeeded on the host."""
    assert box.host(attempts(statements)).stdout.split() == ["ok"] * len(statements)
    return box.run(attempts(statements), *flags).stdout.split()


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
        connect = f"socket.socket().connect({server.getsockname()})"
        assert errors(any_box, [connect]) == ["ECONNREFUSED"]


def test_sockets_of_the_host_are_out_of_reach(any_box):
    shared = any_box.write(any_box.home / "shared/f", "").parent
    places = {
        f"{shared}/s": "ECONNREFUSED",
        f"{any_box.workspace}/s": "ENOENT",  # the workspace's copy leaves sockets out
        f"\0{any_box.root}": "ECONNREFUSED",
    }
    for place, error in places.items():
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(place)
            server.listen()
            any_box.own(any_box.home)
            connect = f"socket.socket(socket.AF_UNIX).connect({place!r})"
            assert errors(any_box, [connect], "--read", shared) == [error]


def test_a_fifo_under_a_read_path_leads_nowhere(any_box):
    shared = any_box.write(any_box.home / "shared/f", "").parent
    any_box.host(f"mkfifo {shared}/pipe")
    reader = os.open(shared / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write = f"os.write(os.open('{shared}/pipe', os.O_WRONLY | os.O_NONBLOCK), bytes(512))"
    # gVisor opens no FIFO of the host. The process tier shows a separate FIFO, with no reader.
    error = {"gvisor": "EPERM", "process": "ENXIO"}[any_box.tier]
    assert errors(any_box, [write], "--read", shared) == [error]
    assert len(os.read(reader, 4096)) == 512
    os.close(reader)


def test_files_of_the_host_are_out_of_sight(any_box):
    beside = any_box.write(any_box.home / "canary", "x")
    above = any_box.write(any_box.root / "canary", "x")
    any_box("ps")
    places = [beside, above, f"/proc/self/root{beside}", "../canary", any_box.state / "format"]
    assert errors(any_box, [f"os.stat('{place}')" for place in places]) == ["ENOENT"] * len(places)


def test_only_the_boxs_own_folders_can_be_written(any_box):
    # In /usr, gVisor checks the folder's owner before it checks that the mount is read-only.
    system = {"gvisor": "EACCES", "process": "EROFS"}[any_box.tier]
    expected = {"/": "EROFS", "/etc": "EROFS", "/run": "EROFS", "/usr": system, "/usr/bin": system}
    expected |= {".": "ok", any_box.home: "ok", "/tmp": "ok"}
    seen = any_box.run(attempts(f"open('{folder}/new', 'w')" for folder in expected)).stdout
    assert dict(zip(expected, seen.split(), strict=True)) == expected
    assert not (any_box.workspace / "new").exists()


def test_nothing_can_be_mounted(any_box):
    mount = attempts(["check(libc.mount(b'tmpfs', b'/tmp', b'tmpfs', 0, None))"])
    assert any_box.host(f"unshare -rm {mount}").stdout == "ok\n"
    assert any_box.run(mount).stdout == "EPERM\n"
    # A user namespace would give the capability, as it did on the host.
    unshare = f"check(libc.unshare({CLONE_NEWUSER | CLONE_NEWNS}))"
    assert errors(any_box, [unshare]) == ["EPERM"]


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
    start = "import subprocess; child = subprocess.Popen(['sleep', '99'], process_group=0)"
    attach = [f"check(libc.ptrace({PTRACE_ATTACH}, {pid}, 0, 0))" for pid in ("child.pid", 1)]
    assert box.run(attempts([start, *attach])).stdout.split() == ["ok", "ok", "EPERM"]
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
