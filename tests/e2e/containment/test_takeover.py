"""A box that has taken over its init or its gate gets no secret, little memory, and no other box.

The stand-ins are scripts that take those programs' places in a copy of the program folder."""

import contextlib
import re
import socket
import time
from pathlib import Path

import pytest
from harness.impostors import FALSE_GATE, FALSE_INIT
from harness.machine import IS_SANITIZED, PATIENCE
from harness.traffic import KEY, child_named, keyed, kibibytes, recorded, replace_program

pytestmark = pytest.mark.sanitized

MIB = 1024
# docs/reference/limits.md gives the bound: this much, and 1 MiB for each stream that is full.
IDLE_BOUND = 32 * MIB

# For any link: LINK is its descriptor, and NEW a number that the stand-in may give a stream.
BROKEN_FRAMES = {
    "no such kind": "frame(LINK, 99, 1)",
    "oversized": "send(LINK, struct.pack('>II', MESSAGE << 24 | 0xFFFFFF, 1))",
    "no such type": "frame(LINK, MESSAGE, 4000)",
    "no such stream": "frame(LINK, DATA, 4000, b'x')",
    "an opening with no type": "frame(LINK, OPEN, NEW)",
    "endless zeros": "while True: send(LINK, bytes(65536))",
    "endless noise": "random.seed(1)\nwhile True: send(LINK, random.randbytes(65536))",
}

BROKEN_INITS = BROKEN_FRAMES | {
    "started before ready": "tell(STARTED, word(1))",
    "a request before ready": "begin(2, REQUEST)",
    "ready twice": "boot(); tell(READY, word(15) + string(''))",
    "the monitor's own message": "boot(); tell(SIGNAL, word(1) + b'\\x09')",
    "no such job": "boot(); tell(EXITED, word(77) + b'\\0')",
    "never started, it claims": "boot(); tell(NOT_STARTED, word(1) + b'\\0' + string(''))",
    "bytes left over": "boot(); tell(EXITED, word(1) + b'\\0\\0')",
    "a size that would wrap": "boot(); tell(DISK_USE, b'\\xff' * 16)",
    "no such service": "boot(); begin(2, SERVICE, b'\\0\\x16')",
    "the monitor's stream number": "boot(); begin(101, REQUEST)",
    "a stream number twice": "boot(); begin(2, REQUEST); begin(2, REQUEST)",
    # In one write: once the monitor has closed the stream, a late frame is only thrown away.
    "data after the end": "out = boot()\n"
    "send(LINK, struct.pack('>IIIIB', FINISH << 24, out, DATA << 24 | 1, out, 0))",
    "credit for nothing": "frame(LINK, CREDIT, boot(), word(1 << 31))",
    "past the window": "boot(); begin(2, SERVICE, b'\\0\\x17')\n"
    "while True: frame(LINK, DATA, 2, bytes(128 << 10))",
    "asks and never reads": "boot()\nfor start in itertools.count(2, 20000): send(LINK, b''.join("
    "struct.pack('>III', OPEN << 24 | 4, n, REQUEST) for n in range(start, start + 20000, 2)))",
}

BROKEN_GATES = {
    f"{name}, to the {peer.lower()}": f"LINK, NEW = {peer}, {new}\n{steps}"
    for name, steps in BROKEN_FRAMES.items()
    for peer, new in (("MONITOR", 2), ("BROKER", 3))
} | {
    "asks for a secret": "frame(MONITOR, MESSAGE, 4, string('key') + word(99))",
    "a stream number twice": "request(3, 'no.test'); request(3, 'no.test')",
    "past the window": "request(3, 'held.test', '/', 'PUT', Content_Length='9' * 9)\n"
    "while True: frame(BROKER, DATA, 3, bytes(128 << 10))",
}


@pytest.fixture
def bystander(cordon):
    """Another box of the same user, which has to be working still at the end."""
    name = cordon.detach("sleep 999")
    yield
    assert cordon("exec", name, "echo", "fine").stdout == "fine\n"


@pytest.fixture
def stalled():
    """The address of a server that takes no connection, and so no byte."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def run_watched(machine, *flags):
    """Gives a box's exit code, its messages, and the most KiB that its monitor or broker held."""
    process = machine.start("run", "--tier", machine.tier, *flags, "--", "sleep", "999")
    peak, deadline = 0, time.monotonic() + PATIENCE
    while process.poll() is None:
        assert time.monotonic() < deadline, "the box was not stopped"
        # Either may end while it is being looked at.
        with contextlib.suppress(OSError, TypeError):
            for folder in (Path("/proc", str(process.pid)), child_named(process, "broker")):
                peak = max(peak, kibibytes(folder, "VmHWM"))
        time.sleep(0.01)
    return process.returncode, process.stderr.read(), 0 if IS_SANITIZED else peak


@pytest.mark.parametrize(
    ("program", "prelude", "cases"),
    [("cordon-init", FALSE_INIT, BROKEN_INITS), ("cordon-gate", FALSE_GATE, BROKEN_GATES)],
    ids=["init", "gate"],
)
def test_broken_frames_stop_that_box_alone(
    cordon, upstream, bystander, stalled, program, prelude, cases
):
    held = {"host": "held.test", "action": "ask"}
    policy = keyed(cordon, upstream, held, network={"services": {"23": stalled}})
    for name, steps in cases.items():
        print(name)
        replace_program(cordon, program, f"{prelude}{steps}\nsignal.pause()\n")
        code, said, peak = run_watched(cordon, "--policy", policy, "--rm")
        assert code == 125 and re.search("broke the protocol|does not read", said), (name, said)
        assert KEY not in said and peak < IDLE_BOUND, name
    assert upstream.connections == 0


def test_a_false_init_that_keeps_to_the_protocol_is_heard_and_told_no_secret(box, upstream):
    steps = "out = boot()\nframe(LINK, DATA, out, heard.hex()[-100000:].encode())\nleave(7)"
    replace_program(box, "cordon-init", FALSE_INIT + steps)
    heard = bytes.fromhex(box.run("true", "--policy", keyed(box, upstream), code=7).stdout)
    assert b"KEY=cordon-placeholder-" in heard and KEY.encode() not in heard


def test_a_false_gate_is_told_no_secret(cordon, upstream):
    upstream.on("/", lambda request: request.reply(f"it is {KEY}"))
    steps = f"request(3, 'api.test'); await_end(3); open('{cordon.root}/heard', 'wb').write(heard)"
    replace_program(cordon, "cordon-gate", FALSE_GATE + steps)
    cordon.run("sleep 999", "--policy", keyed(cordon, upstream), code=125)
    heard = (cordon.root / "heard").read_bytes()
    assert b"it is cordon-placeholder-" in heard and KEY.encode() not in heard


def test_a_false_init_that_floods_with_requests_is_held_to_the_time_limit(cordon, bystander):
    steps = "boot(); ignore(LINK)\nfor n in itertools.count(2, 2): ask(n, f'h{n}.test')"
    replace_program(cordon, "cordon-init", FALSE_INIT + steps)
    code, _, peak = run_watched(cordon, "--time", "2s")
    assert code == 124 and peak < IDLE_BOUND
    assert len(recorded(cordon, "held")) == 32 and len(recorded(cordon, "flood")) == 1


def test_streams_that_a_false_init_fills_and_closes_do_not_pile_up(cordon, stalled):
    steps = """boot(); ignore(LINK)
for n in range(2, 12000, 2):
    begin(n, SERVICE, b'\\0\\x16'); frame(LINK, DATA, n, bytes(32 << 10)); frame(LINK, CLOSE, n)
leave(7)"""
    replace_program(cordon, "cordon-init", FALSE_INIT + steps)
    policy = cordon.policy({"network": {"services": {"22": stalled}}})
    code, said, peak = run_watched(cordon, "--policy", policy)
    assert code == 7, said
    assert 1024 <= len(recorded(cordon, "service")) <= 2 * 1024
    assert peak < IDLE_BOUND + 2 * 1024 * 80


def test_a_false_gate_that_opens_streams_without_end_is_held_to_their_limit(cordon):
    steps = """ignore(BROKER)
for n in range(3, 12000, 2):
    request(n, 'held.test', '/', 'PUT', Content_Length='9' * 9)
    frame(BROKER, DATA, n, bytes(32 << 10))
"""
    replace_program(cordon, "cordon-gate", FALSE_GATE + steps)
    code, said, peak = run_watched(cordon, "--ask")
    assert code == 125 and "the gate has stopped" in said
    assert peak < IDLE_BOUND + 2 * 1024 * 80


def test_a_flood_of_records_counts_against_the_disk_limit(cordon):
    steps = "for n in itertools.count(3, 2): request(n, 'no.test', '/' + 'a' * 999); await_end(n)"
    replace_program(cordon, "cordon-gate", FALSE_GATE + steps)
    code, said, _ = run_watched(cordon, "--disk", "1M")
    assert code == 125 and "disk limit" in said
    cordon("audit", "verify")
