"""Many boxes, many connections, and a box that tries to take the whole machine."""

import resource
import subprocess
import threading

import pytest
from harness.engines import engine_name
from harness.machine import PATIENCE, wait_for
from harness.processes import descendants, leftovers
from harness.traffic import python, recorded

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("tier", "count"), [("process", 100), ("gvisor", 20)])
def test_many_boxes_at_once_each_keep_their_own_work(new_machine, tier, count):
    cordon = new_machine(tier)
    cordon.commit({"shared": "from the host\n"})
    script = "echo $0 > file-$0; cat shared; read line; ls file-*"
    boxes = [
        cordon.start(
            "run", "--tier", tier, "--name", f"b{n}", "sh", "-c", script, n, stdin=subprocess.PIPE
        )
        for n in range(count)
    ]
    for box in boxes:
        assert box.stdout.readline() == "from the host\n", box.communicate()
    assert len(cordon.json("ps")) == count
    for n, box in enumerate(boxes):
        assert box.communicate("\n", PATIENCE)[0] == f"file-{n}\n" and box.returncode == 0
    assert cordon("diff", "b7", "--name-status").stdout == "A\tfile-7\n"
    assert not leftovers(cordon)


def test_a_thousand_connections_at_once(box, upstream):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    everyone = threading.Barrier(1000)
    upstream.on("/", lambda request: everyone.wait(PATIENCE))
    client = r"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
        connections = [secure() for _ in range(1000)]
        for connection in connections:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
        print(sum(read_head(connection).startswith(b"HTTP/1.1 200") for connection in connections))
    """
    policy = box.policy(upstream.policy("api.test"))
    assert box.run(python(box, client), "--policy", policy).stdout == "1000\n"
    assert len(recorded(box)) == 1000


def test_a_fork_bomb_stays_within_its_limit_while_other_boxes_work(box):
    bomb = """python3 -c '
import os
while True:
    try:
        os.fork()
    except OSError:
        if os.getpid() % 8 == 0:
            os.write(1, b"%d\\n" % sum(map(str.isdigit, os.listdir("/proc"))))
        os.sched_yield()'"""
    flags = ["--tier", box.tier, "--name", "bomb", "--pids", "32", "--time", "5m"]
    process = box.start("run", *flags, "sh", "-c", bomb)
    assert 16 < int(process.stdout.readline()) <= 32
    # gVisor's own processes, and its stand-ins for the box's, come on top.
    engines_own = {"process": 0, "old gvisor": 40, "new gvisor": 100}[engine_name(box)]
    assert len(descendants(process.pid)) <= 32 + 2 + engines_own
    assert box.run("echo fine").stdout == "fine\n"
    drain = threading.Thread(target=process.communicate)
    drain.start()
    box("stop", "--time", "0", "bomb")
    drain.join(PATIENCE)
    wait_for(lambda: not leftovers(box), "the bomb's end")


def test_endless_output_ends_at_the_time_limit_while_other_boxes_work(box):
    name = box.detach("yes & yes >&2", "--time", "3s")
    assert box.run("echo fine").stdout == "fine\n"
    box("wait", name, code=124)
    assert 0 < len(box("logs", name, text=False).stdout) <= 16 << 20
    wait_for(lambda: not leftovers(box), "the box's end")
