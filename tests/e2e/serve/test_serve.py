"""`cordon serve`: Cordon's own API, and the pool."""

import base64
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.machine import CHECKOUT, wait_for
from harness.serving import DOCUMENT, Server


def test_commands_and_files(any_box):
    server = Server(any_box, "--env", "OWNER=a")
    box = server.create(env={"BOX": "b"}, metadata={"job": "7"})
    assert server("GET", box)["metadata"] == {"job": "7"}

    script = "cat; echo $OWNER $BOX $CALL; pwd >&2; exit 3"
    stdin = base64.b64encode(b"in ").decode()
    result = server.run(box, script, stdin=stdin, env={"CALL": "c"}, folder="/tmp")
    assert (result.stdout, result.stderr, result.exit_code) == ("in a b c\n", "/tmp\n", 3)
    assert server("POST", f"{box}/exec", {"command": ["no-such"]})[-1]["exit_code"] == 127
    assert server.run(box, "sleep 600", timeout=1).exit_code == 124

    content = os.urandom(3_000_000)
    assert server("PUT", f"{box}/file", content, path="a/b c.bin")["size"] == len(content)
    assert server("GET", f"{box}/file", path="a/b c.bin") == content
    assert [e["name"] for e in server("GET", f"{box}/folder", depth=2)] == ["a", "b c.bin"]
    server("DELETE", f"{box}/file", path="a")
    assert "No such file" in server.refusal(404, "GET", f"{box}/file", path="a/b c.bin")
    server("DELETE", box)
    assert any_box.json("ps", "--all") == []


def test_output_streams_and_hanging_up_kills_the_command(cordon):
    server = Server(cordon)
    box = server.create()
    command = ["sh", "-c", "echo $$; exec sleep 600"]
    with server.open("POST", f"{box}/exec", {"command": command}) as reply:
        pid = int(base64.b64decode(json.loads(reply.readline())["stdout"]))
        assert server.run(box, f"kill -0 {pid}").exit_code == 0
    wait_for(lambda: server.run(box, f"kill -0 {pid}").exit_code, "the command to end")


def test_exec_ends_with_0_only_if_all_of_its_output_came(cordon):
    server = Server(cordon)
    box = server.create()
    fill_every_buffer = (
        "import os, select\n"
        "sent = 0\n"
        "while select.select([], [1], [], 2)[1]: sent += os.write(1, bytes(4096))\n"
        "open('/tmp/sent', 'w').write(f'{os.getpid()} {sent}')"
    )
    ended = "until read pid sent </tmp/sent; [ $sent ] && ! kill -0 $pid; do sleep .1; done"
    command = ["python3", "-c", fill_every_buffer]
    with server.open("POST", f"{box}/exec", {"command": command}) as reply:
        name = box.rpartition("/")[2]
        sent = int(cordon("exec", name, "sh", "-c", f"{ended}; echo $sent").stdout)
        cordon("stop", name, "--time", "1s")
        *lines, ending = map(json.loads, reply)
    received = sum(len(base64.b64decode(line["stdout"])) for line in lines)
    assert ending["exit_code"] == (0 if received == sent else 125)


def test_diff_and_apply(cordon):
    cordon.commit({"a.txt": "one\n"})
    server = Server(cordon, "--workspace", ".")
    assert server("GET", "/v1/server")["workspaces"] == [str(cordon.workspace)]
    box = server.create(workspace=str(cordon.workspace))
    server.run(box, "echo two > a.txt; echo x > .envrc")
    diff = server("GET", f"{box}/diff")
    assert {c["path"]: bool(c["hazard"]) for c in diff["changes"]} == {".envrc": 1, "a.txt": 0}
    assert "+two" in diff["patch"] and diff["patch"].encode() == server("GET", f"{box}/patch")

    def apply(status, **body):
        return server("POST", f"{box}/apply", body, status, token=server.approver)

    assert ".envrc" in apply(409, digest=diff["digest"])["error"]["message"]
    apply(409, digest="0" * len(diff["digest"]), exclude=[".envrc"])
    assert (cordon.workspace / "a.txt").read_text() == "one\n"
    assert apply(200, digest=diff["digest"], exclude=[".envrc"])["files"] == 1
    assert (cordon.workspace / "a.txt").read_text() == "two\n"
    assert not (cordon.workspace / ".envrc").exists()
    server.refusal(409, "DELETE", box)
    server("DELETE", box, force="true")


def test_approvals_audit_and_events(cordon):
    server = Server(cordon)
    box = server.create()
    with server.open("GET", "/v1/events") as events, ThreadPoolExecutor() as threads:
        for answer, code in (("reject", 1), ("approve", 0)):
            asking = threads.submit(server.run, box, f"cordon request host {answer}.test --wait")
            [held] = wait_for(lambda: server("GET", "/v1/approvals", token=server.approver))
            server("POST", f"/v1/approvals/{held['id']}/{answer}", token=server.approver)
            assert asking.result().exit_code == code
        server.refusal(404, "POST", f"/v1/approvals/{held['id']}/reject", token=server.approver)
        live = (json.loads(line)["record"] for line in events if line.strip())
        decision = next(record for record in live if record["event"] == "decision")
    assert server("GET", f"{box}/audit", limit=1, **{"from": decision["seq"]}) == [decision]
    assert server("GET", f"{box}/audit/verify")["valid"]


def test_boxes_outlive_the_server_and_stop_at_their_timeout(cordon):
    server = Server(cordon)
    box = server.create()
    server.run(box, "echo kept > /tmp/x")
    server.process.kill()
    server.process.wait()
    server = Server(cordon, port=server.port)
    assert server.run(box, "cat /tmp/x").stdout == "kept\n"

    brief = server.create(timeout=1)
    wait_for(lambda: server("GET", brief)["state"] == "stopped", "the timeout")
    assert server.metric('cordon_boxes{state="running"}') == 1
    server("POST", f"{box}/stop")
    assert "not running" in server.refusal(409, "POST", f"{box}/exec", {"command": ["true"]})


def test_routes_are_those_of_the_openapi_document(cordon):
    table = (CHECKOUT / "src/services/serve/routes.c").read_text()
    rows = re.findall(r'{ "([A-Z]+)", "(.*?)", ROLE_(\w+), (.*?)}', table, re.DOTALL)
    own = {(m, p, role) for m, p, role, rest in rows if "DIALECT" not in rest}
    roles = {"[]": "ANYONE", '[{"approver": []}]': "APPROVER", "null": "CLIENT"}
    described = {
        (method.upper(), path, roles[json.dumps(operation.get("security"))])
        for path, item in DOCUMENT["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }
    assert own - {("GET", "/", "ANYONE"), ("GET", "/console/{id}", "ANYONE")} == described

    server = Server(cordon)
    assert server("GET", "/openapi.json") == DOCUMENT
    for method, pattern, role in described:
        path = re.sub(r"{\w+}", "x", pattern)
        server(method, path, status=200 if role == "ANYONE" else 401, token=None)
        if role == "APPROVER":
            server.refusal(403, method, path)
        if "{box}" in pattern:
            assert "no box" in server.refusal(404, method, path, token=server.approver)
    assert "no such route" in server.refusal(404, "GET", "/v1/other")
    server.refusal(405, "PUT", "/v1/boxes")


def test_pool_gives_each_box_once_and_follows_the_policy(new_machine):
    cordon = new_machine("gvisor")
    policy = cordon.policy({"env": {"set": {"AGE": "old"}}})
    server = Server(cordon, "--policy", policy, pool=1)

    def spare():
        wait_for(lambda: server.metric("cordon_pool_boxes"), "the pool")
        taken = {box["id"] for box in server("GET", "/v1/boxes")}
        [waiting] = {box["id"] for box in cordon.json("ps")} - taken
        return f"/v1/boxes/{waiting}"

    first = spare()
    server.refusal(404, "GET", first)
    assert server.create() == first
    assert server.run(first, "echo $AGE; touch /tmp/used").stdout == "old\n"
    server("DELETE", first)

    outdated = spare()
    cordon.policy({"env": {"set": {"AGE": "new"}}})
    second = server.create()
    assert second not in (first, outdated)
    assert server.run(second, "echo $AGE; ls /tmp/used").stdout == "new\n"
    server("DELETE", second)

    orphan = spare()
    server.process.kill()
    server.process.wait()
    server = Server(cordon, pool=1)
    assert spare() != orphan
    server.stop()
    assert cordon.json("ps", "--all") == []


def test_a_spare_box_with_an_old_proxy_password_is_not_given_out(new_machine):
    cordon = new_machine("gvisor")
    policy = cordon.policy({"network": {"proxy": "http://bot:old@127.0.0.1:3128"}})
    server = Server(cordon, "--policy", policy, pool=1)

    def takes_the_spare(change):
        wait_for(lambda: server.metric("cordon_pool_boxes"), "the pool")
        running = {box["id"] for box in cordon.json("ps")}
        change()
        return server("POST", "/v1/boxes", {})["id"] in running

    assert takes_the_spare(lambda: None)
    assert not takes_the_spare(lambda: policy.write_text(policy.read_text().replace("old", "new")))


def test_a_spare_box_gives_way_at_the_limit(new_machine):
    server = Server(new_machine("gvisor"), "--max-boxes", "1", pool=1)
    wait_for(lambda: server.metric("cordon_pool_boxes"), "the pool")
    server.create(policy={"network": False})
    server.refusal(429, "POST", "/v1/boxes")


@pytest.mark.slow
def test_twenty_clients_for_a_minute(cordon):
    server = Server(cordon)
    end = time.monotonic() + 60

    def client(number):
        rounds = 0
        while rounds == 0 or time.monotonic() < end:
            box = server.create(env={"ME": f"client-{number}"})
            for _ in range(5):
                rounds += 1
                mine = f"{number}:{rounds}\n" * 2000
                server("PUT", f"{box}/file", mine.encode(), path="mine")
                result = server.run(box, "cat mine; echo $ME >&2")
                assert (result.stdout, result.stderr) == (mine, f"client-{number}\n")
                assert server("GET", f"{box}/file", path="mine").decode() == mine
            server("DELETE", box, force="true")
        return rounds

    with ThreadPoolExecutor(20) as threads:
        print("rounds:", sum(threads.map(client, range(20))))
    assert server.metric('cordon_http_replies_total{class="5xx"}') == 0
    assert server("GET", "/v1/boxes") == []
