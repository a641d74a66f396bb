"""A served box is listed, and stops at its timeout, whatever becomes of the server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.asking import records
from harness.machine import wait_for
from harness.processes import descendants, is_gone
from harness.serving import Server

ENDINGS = pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])


def end(server, ending=signal.SIGKILL):
    server.process.send_signal(ending)
    server.process.wait()


def running(cordon):
    return {box["id"] for box in cordon.json("ps")}


def create(server, **body):
    return server("POST", "/v1/boxes", body)["id"]


def e2b(server, path, status=None, **body):
    headers = {"X-API-Key": server.token}
    return server("POST", f"/sandboxes{path}", body, status, token=None, headers=headers)


@ENDINGS
def test_a_box_times_out_with_no_server(box, ending):
    server = Server(box)
    lasting, brief = create(server), create(server, timeout=2)
    end(server, ending)
    box("wait", brief, code=124)
    assert [r["limit"] for r in records(box, brief) if r["event"] == "limit"] == ["time"]
    assert running(box) == {lasting}


@ENDINGS
def test_boxes_that_were_starting_are_listed_and_time_out(cordon, ending):
    policy, fifo = cordon.policy(""), cordon.root / "fifo"
    server = Server(cordon, "--policy", policy)
    # Each `cordon run` waits to open its policy, so the server ends before any box exists.
    cordon.host(f"mkfifo {fifo} && ln -f {fifo} {policy}")
    with ThreadPoolExecutor(12) as threads:
        for number in range(12):
            threads.submit(create, server, timeout=2, metadata={"number": str(number)})
        wait_for(lambda: len(descendants(server.process.pid)) == 12, "twelve starts")
        starts = descendants(server.process.pid)
        end(server, ending)
    policy.unlink()
    cordon.policy("")

    def release():
        os.close(os.open(fifo, os.O_RDWR))
        return all(map(is_gone, starts))

    wait_for(release, "the boxes to start")
    wait_for(lambda: not running(cordon), "the timeouts")
    boxes = Server(cordon)("GET", "/v1/boxes")
    assert sorted(int(box["metadata"]["number"]) for box in boxes) == list(range(12))
    assert {box["exit_code"] for box in boxes} == {124}


def test_a_box_from_the_pool_times_out_with_no_server(new_machine):
    cordon = new_machine("gvisor")
    server = Server(cordon, pool=1)
    wait_for(lambda: server.metric("cordon_pool_boxes"), "the pool")
    [spare] = running(cordon)
    assert create(server, timeout=2) == spare
    end(server)
    cordon("wait", spare, code=124)


def test_a_timeout_that_was_changed_holds_with_no_server(cordon):
    server = Server(cordon)
    extended = e2b(server, "", timeout=4)["sandboxID"]
    e2b(server, f"/{extended}/timeout", timeout=3600)
    connected = e2b(server, "", timeout=4)["sandboxID"]
    e2b(server, f"/{connected}/connect", timeout=3600)
    shortened = e2b(server, "", timeout=3600)["sandboxID"]
    e2b(server, f"/{shortened}/timeout", timeout=5)
    end(server)
    cordon("wait", shortened, code=124)
    assert running(cordon) == {extended, connected}

    Server(cordon)
    wait_for(lambda: len(cordon.json("ps", "--all")) == 2, "the next server to remove it")
    assert running(cordon) == {extended, connected}


def test_a_timeout_does_not_extend_the_time_limit(cordon):
    cordon("wait", create(Server(cordon, "--time", "1s"), timeout=3600), code=124)


def test_a_restart_keeps_only_a_timeout_that_is_still_to_come(cordon):
    server = Server(cordon)
    name = server("POST", "/v1/boxes", {"timeout": 5})["name"]
    cordon("stop", name)
    assert "timeout" in cordon.run("sleep 600", "--name", name, code=124).stderr
    cordon.run("sleep 1", "--name", name)


def test_boxes_that_are_starting_count_once_towards_the_limit(cordon):
    server = Server(cordon, "--max-boxes", "6")

    def client(_):
        for _ in range(25):
            server("DELETE", server.create())

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(client, range(6)))
    for _ in range(6):
        server.create()
    server.refusal(429, "POST", "/v1/boxes")
