"""The limits on time and connections. The real gate and broker run on a clock that can skip."""

import mmap
import select
import socket
import threading

import pytest
from harness.machine import BUILD, PATIENCE, wait_for
from harness.traffic import CURL, message, python, replace_program, talking


@pytest.fixture
def skip(cordon):
    """skip(SECONDS) moves their clock on."""
    path = cordon.write(cordon.root / "skipped", bytes(4))
    for name in ("cordon-gate", "cordon-broker"):
        preload = f"SKIPPED={path} LD_PRELOAD={BUILD}/tests/e2e/programs/skip-time.so"
        replace_program(cordon, name, f'#!/bin/sh\n{preload} exec {BUILD / name} "$@"\n')
    with path.open("r+b") as file:
        skipped = memoryview(mmap.mmap(file.fileno(), 4)).cast("i")

    def move_on(seconds):
        skipped[0] += seconds

    return move_on


def next_line(process, skip, step):
    """Lets time pass in steps until the box says something."""
    wait_for(lambda: skip(step) or select.select([process.stdout], [], [], 0.2)[0])
    return process.stdout.readline().strip()


def test_stream_may_be_quiet_for_minutes_but_not_for_ever(cordon, upstream, skip):
    turn = threading.Semaphore(0)

    def events():
        for text in ["one\n", "two\n"]:
            yield text
            turn.acquire(timeout=PATIENCE)

    upstream.on("/events", lambda request: request.stream(events()))
    script = f"""({CURL} -N https://api.test/events || echo cut) &
        while read line; do {CURL} https://api.test/; done"""
    with talking(cordon, script, cordon.policy(upstream.policy("api.test"))) as (process, ask):
        assert process.stdout.readline() == "one\n"
        skip(50 * 60)
        assert ask() == "ok"  # so both have seen the new time
        turn.release()
        assert process.stdout.readline() == "two\n"
        assert next_line(process, skip, 20 * 60) == "cut"


def test_idle_connection_is_closed(cordon, upstream, skip):
    client = r"""
        connection = secure()
        print(status(connection, "GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"))
        print(read_all(connection))
    """
    policy = cordon.policy(upstream.policy("api.test"))
    with talking(cordon, python(cordon, client), policy) as (process, _):
        assert process.stdout.readline() == "200\n"
        assert next_line(process, skip, 100) == r"b'ok\n'"


def test_server_that_never_answers_gives_504(cordon, upstream, skip):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        network = {"hosts": {"api.test": f"127.0.0.1:{silent.getsockname()[1]}"}}
        policy = cordon.policy(upstream.policy("api.test", network=network))
        with talking(cordon, f"{CURL} https://api.test/", policy) as (process, _):
            wait_for(lambda: select.select([silent], [], [], 0)[0])
            skip(31)
            assert "did not answer within 30 seconds" in message(process.stdout.readline())


def test_connections_past_the_limit_are_cut_and_the_box_goes_on(cordon, upstream):
    client = r"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        connections = []
        try:
            while len(connections) < 1100:
                connections.append(connect("api.test:443"))
        except (AssertionError, OSError):
            print(len(connections))
        print(status(connections[-1], "GET / HTTP/1.0\r\n\r\n"))
    """
    policy = cordon.policy(upstream.policy("api.test"))
    assert cordon.run(python(cordon, client), "--policy", policy).stdout.split() == ["1024", "200"]
