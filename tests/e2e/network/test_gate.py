"""The gate and the broker confine themselves, and nobody trusts the gate."""

import os
import signal

import pytest
from harness.impostors import FALSE_GATE
from harness.machine import BUILD, PATIENCE
from harness.traffic import CURL, KEY, child_named, keyed, recorded, replace_program, talking

pytestmark = pytest.mark.sanitized

LOOP = f"while read line; do {CURL} https://api.test/; done"


def tries_of(machine, upstream, name):
    """What the real program could do before it confined itself, and what it can while it runs."""
    canary, results = machine.write(machine.home / "canary", ""), machine.root / "results"
    preload = f"CANARY={canary} LD_PRELOAD={BUILD}/tests/e2e/programs/try-limits.so"
    script = f'#!/bin/sh\n{preload} exec {BUILD / name} "$@" 9>{results}\n'
    replace_program(machine, name, script)
    output = machine.run(f"{CURL} https://api.test/", "--policy", keyed(machine, upstream)).stdout
    assert output == "ok\n"
    rows = [line.split() for line in results.read_text().splitlines()]
    assert {worked for when, _, worked in rows if when == "before"} == {"1"}
    running = {what: worked == "1" for when, what, worked in rows if when == "running"}
    assert len(running) == 8
    return {what for what, worked in running.items() if worked}


@pytest.mark.parametrize("as_root", [False, True])
def test_running_gate_cannot_open_a_file_make_a_socket_or_run_a_program(
    new_machine, upstream, as_root
):
    assert tries_of(new_machine(as_root=as_root), upstream, "cordon-gate") == set()


@pytest.mark.parametrize("as_root", [False, True])
def test_running_broker_cannot_open_a_user_file_or_run_a_program(new_machine, upstream, as_root):
    allowed = tries_of(new_machine(as_root=as_root), upstream, "cordon-broker")
    assert allowed == {"read-system-file", "network-socket"}


def without(call, name):
    """The real program, on a kernel where one system call is missing."""
    strace = f"strace -o /dev/null -e trace={call} -e inject={call}:error=ENOSYS"
    return f'#!/bin/sh\nexec {strace} {BUILD / name} "$@"\n'


@pytest.mark.parametrize("call", ["unshare", "landlock_restrict_self", "seccomp"])
def test_gate_that_cannot_confine_itself_exits_125(cordon, call):
    replace_program(cordon, "cordon-gate", without(call, "cordon-gate"))
    result = cordon.run("echo ran", code=125)
    assert result.stdout == "" and "gate" in result.stderr
    assert "cannot confine itself" in result.stderr


def test_broker_that_cannot_confine_itself_stops_the_box(cordon, upstream):
    replace_program(cordon, "cordon-broker", without("seccomp", "cordon-broker"))
    policy = keyed(cordon, upstream)
    assert cordon.run("echo ran", "--policy", policy).stdout == "ran\n"
    result = cordon.run(f"{CURL} https://api.test/; sleep 100", "--policy", policy, code=125)
    assert "cannot confine itself" in result.stderr and upstream.connections == 0


@pytest.mark.parametrize("name", ["gate", "broker"])
def test_box_stops_when_either_dies(cordon, upstream, name):
    with talking(cordon, LOOP, keyed(cordon, upstream)) as (process, ask):
        assert ask() == "ok"
        os.kill(int(child_named(process, name).name), signal.SIGKILL)
        assert process.wait(PATIENCE) == 125 and f"the {name} has stopped" in process.stderr.read()


def test_broker_starts_at_the_first_connection_and_root_gives_each_a_uid(new_machine, upstream):
    root = new_machine(as_root=True)
    with talking(root, f"read line; echo; {LOOP}", keyed(root, upstream)) as (process, ask):
        ask()
        assert child_named(process, "gate") and not child_named(process, "broker")
        assert ask() == "ok"
        gate, broker = (child_named(process, name).stat().st_uid for name in ("gate", "broker"))
        assert gate > 1 and broker == gate + 1


def test_broker_judges_what_a_false_gate_sends(cordon, upstream):
    steps = r"""
request(3, "no.test")
await_end(3)
request(5, "api.test", "/a/../b")
await_end(5)
request(7, "api.test", Authorization="Bearer theirs")
await_end(7)
frame(BROKER, OPEN, 9, struct.pack(">I", 2) + string("api.test") + b"\x01\xbb\1\1")
await_end(9)
request(11, "api.test", "/sized", "POST", Content_Length="2")
frame(BROKER, DATA, 11, b"hiGET /smuggled HTTP/1.1\r\nHost: api.test\r\n\r\n")
await_end(11)
request(13, "api.test", "/last")
await_end(13)
"""
    replace_program(cordon, "cordon-gate", FALSE_GATE + steps)
    cordon.run("sleep 100", "--policy", keyed(cordon, upstream, hosts=["no.test"]), code=125)
    assert [record["action"] for record in recorded(cordon)] == ["refused"] * 4 + ["allowed"] * 2
    seen = [(request.host, request.path, request.body) for request in upstream.requests]
    assert seen == [("api.test", "/sized", b"hi"), ("api.test", "/last", b"")]


@pytest.mark.parametrize(
    "step",
    [
        r'request(3, "api.test", X_A="b\r\nHost: no.test")',
        'request(3, "api.test", "/ HTTP/1.1")',
        'request(3, "api.test@no.test")',
        'request(3, "api.test", Content_Length="1", Transfer_Encoding="chunked")',
        'frame(MONITOR, MESSAGE, 2, string("a second CA"))',
        'frame(MONITOR, OPEN, 2, struct.pack(">I", 5))  # a report, as the broker would send',
    ],
)
def test_false_gate_that_breaks_the_protocol_stops_the_box(cordon, upstream, step):
    replace_program(cordon, "cordon-gate", f"{FALSE_GATE}{step}\nsignal.pause()\n")
    result = cordon.run("sleep 100", "--policy", keyed(cordon, upstream), code=125)
    assert "broke the protocol" in result.stderr and KEY not in result.stderr
    assert upstream.connections == 0
