"""Whatever dies or runs out, and whenever, the work is kept and nothing is left behind."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness.machine import PATIENCE, wait_for
from harness.processes import descendants, is_gone, leftovers
from harness.traffic import CURL, STATUS, child_named, keyed, talking

WORK = f"echo work > made; while read line; do {CURL} https://api.test/; done"


def assert_work_is_kept(machine):
    assert machine("diff", "--name-status").stdout == "A\tmade\n"
    machine("apply")
    assert (machine.workspace / "made").read_text() == "work\n"
    machine("audit", "verify")


def assert_nothing_is_left(machine, monitor, processes=()):
    wait_for(lambda: all(map(is_gone, processes)) and not leftovers(machine), "every process")
    assert str(machine.root) not in Path("/proc/self/mountinfo").read_text()
    assert not list(Path("/sys/fs/cgroup").glob(f"**/cordon-{monitor}"))
    assert machine.json("ps") == []


def engine_of(process):
    """The box's first process: init on the process tier, and runsc on gVisor's."""
    statuses = {pid: Path(f"/proc/{pid}/status") for pid in descendants(process.pid)}
    return next(pid for pid in statuses if re.search(r"NSpid:.*\t1\n", statuses[pid].read_text()))


VICTIMS = {
    "monitor": lambda process: process.pid,
    "gate": lambda process: int(child_named(process, "gate").name),
    "broker": lambda process: int(child_named(process, "broker").name),
    "engine": engine_of,
}


@pytest.mark.parametrize("victim", VICTIMS)
def test_a_kill_in_mid_request_stops_the_box_and_keeps_its_work(box, upstream, victim):
    box.commit({"old": "old\n"})
    upstream.on("/", lambda request: request.connection.recv(1))
    with talking(box, WORK, keyed(box, upstream)) as (process, _):
        print(file=process.stdin, flush=True)
        wait_for(lambda: upstream.requests, "the request")
        everyone = descendants(process.pid)
        assert leftovers(box)
        os.kill(VICTIMS[victim](process), signal.SIGKILL)
        assert process.wait(PATIENCE) == (-signal.SIGKILL if victim == "monitor" else 125)
        assert victim == "monitor" or victim in process.stderr.read()
        assert_nothing_is_left(box, process.pid, everyone)
    assert_work_is_kept(box)


@pytest.mark.parametrize("tier", ["gvisor", "process"])
def test_a_killed_monitor_leaves_no_cgroup(new_machine, tier):
    root = new_machine(tier, as_root=True)
    policy = root.policy({"limits": {"memory": "1G"}})
    with talking(root, "echo work > made; cat", policy) as (process, ask):
        assert ask("up") == "up"
        everyone = descendants(process.pid)
        assert list(Path("/sys/fs/cgroup").glob(f"**/cordon-{process.pid}"))
        process.kill()
        assert_nothing_is_left(root, process.pid, everyone)
    assert_work_is_kept(root)


@pytest.mark.parametrize("call", ["mkdirat", "renameat", "socketpair", "epoll_wait"])
def test_a_monitor_killed_at_each_step_leaves_a_whole_box_or_none(cordon, call):
    cordon.commit({"old": "old\n", "folder/older": "older\n"})
    script = "cat old folder/older; echo work > made"
    command = ["run", "--tier", "process", "--name", "b", "--", "sh", "-c", script]
    for step in range(1, 200, 1 + (call == "mkdirat")):
        kill = ["strace", "-o/dev/null", f"-e{call}", f"-einject={call}:signal=KILL:when={step}"]
        if cordon.execute([*kill, cordon.program, *command], code=None).returncode == 0:
            break
        assert_nothing_is_left(cordon, 0)
        assert cordon(*command).stdout == "old\nolder\n", step
        assert cordon("diff", "--name-status").stdout == "A\tmade\n"
        cordon("rm", "--force", "b")
    assert step > 1
    assert_work_is_kept(cordon)


@pytest.mark.parametrize(("verb", "call"), [("run true", "flock"), ("fleet run ../tasks", "clone")])
def test_a_run_killed_during_its_snapshot_does_not_hide_the_box_before_it(cordon, verb, call):
    cordon.write("../tasks", '{"name": "one", "command": ["true"]}')
    cordon.commit({"old": "old\n"})
    cordon.run("echo work > made")
    # The snapshot is the first to make this call: for the workspace's lock, or to start git.
    kill = ["strace", "-o/dev/null", f"-e{call}", f"-einject={call}:signal=KILL"]
    cordon.execute([*kill, cordon.program, *verb.split()], code=None)
    assert len(list((cordon.state / "boxes").iterdir())) == 2
    assert_work_is_kept(cordon)
    assert len(list((cordon.state / "boxes").iterdir())) == 1


def test_too_few_descriptors_at_any_step_is_a_clear_failure(cordon, upstream):
    cordon.commit({"old": "old\n"})
    policy = keyed(cordon, upstream)
    command = ["run", "--tier", "process", "--policy", policy, "--", "sh", "-c", WORK]
    for most in range(6, 200, 2):
        limited = ["prlimit", f"--nofile={most}", cordon.program, *command]
        result = cordon.execute(limited, code=None, input="\n")
        if result.returncode == 0:
            break
        assert result.returncode == 125 and "open files" in result.stderr, (most, result.stderr)
        assert_nothing_is_left(cordon, 0)
    assert most > 6 and result.stdout == "ok\n"
    assert_work_is_kept(cordon)


def test_a_broker_with_no_descriptor_left_fails_the_request_and_recovers(new_machine, upstream):
    root = new_machine(as_root=True)
    policy = root.policy(upstream.policy("a.test", "b.test"))
    script = f"while read host; do {STATUS} https://$host/; done"
    with talking(root, script, policy) as (process, ask):
        assert ask("a.test") == "200"
        broker = child_named(process, "broker")
        limit = ["setpriv", f"--reuid={broker.stat().st_uid}", f"--regid={broker.stat().st_gid}"]
        limit += ["--clear-groups", "prlimit", f"--pid={broker.name}"]
        subprocess.run([*limit, "--nofile=3:"], check=True)
        assert ask("b.test") == "502"
        subprocess.run([*limit, "--nofile=100:"], check=True)
        assert ask("b.test") == "200"
    assert "open files" in root("audit").stdout


def test_a_stalled_server_holds_up_neither_other_requests_nor_the_end(cordon, upstream):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        policy = upstream.policy("api.test", "silent.test")
        policy["network"]["hosts"]["silent.test"] = f"127.0.0.1:{silent.getsockname()[1]}"
        script = f"{CURL} https://silent.test/ & {WORK}"
        with talking(cordon, script, cordon.policy(policy)) as (process, ask):
            silent.settimeout(PATIENCE)
            with silent.accept()[0] as connection:
                assert ask() == "ok"
                everyone = descendants(process.pid)
                cordon("stop")
                assert_nothing_is_left(cordon, process.pid, everyone)
                assert connection.recv(1) == b"\x16"
    assert_work_is_kept(cordon)


def test_a_disk_that_fills_stops_the_box_and_its_work_comes_back_once_there_is_room(new_machine):
    root = new_machine(as_root=True)
    script = f"""mkdir -p {root.state}; mount -t tmpfs -o size=20M,mode=700 tmpfs {root.state}
        c={root.program}; $c run --tier process -d --name b sh -c 'echo work > made; sleep 999'
        until $c exec b test -s made; do :; done
        cat /dev/zero > {root.state}/filler; $c wait b; echo "ended $?"
        $c run --tier process echo ran; echo "refused $?"
        rm {root.state}/filler; $c ps --all | wc -l; $c diff --name-status && $c apply"""
    result = root.execute(["unshare", "--mount", "sh", "-c", script])
    assert result.stdout.startswith("b\nended 125\nrefused 125\n2\nA\tmade\n"), result.stderr
    assert "No space left" in result.stderr.partition("\n")[2]
    assert (root.workspace / "made").read_text() == "work\n"


def test_a_log_that_grows_by_a_gibibyte_stops_the_box(cordon):
    with talking(cordon, "echo work > made; cat", cordon.policy({})) as (process, ask):
        assert ask("up") == "up"
        (log,) = (cordon.state / "audit").glob("*.jsonl")
        with log.open("r+b") as sparse:
            # Damage that a writer steps over at once.
            sparse.seek(0, os.SEEK_END)
            sparse.write(b"\n")
            sparse.seek(1 << 30, os.SEEK_CUR)
            sparse.write(b"\n")
        assert process.wait(PATIENCE) == 125 and "audit log grew" in process.stderr.read()
    assert cordon("diff", "--name-status").stdout == "A\tmade\n"
