"""E2B's SDK against `cordon serve`, and the MCP SDK against the host's `cordon mcp`."""

import json
import subprocess

import pytest
from harness.machine import wait_for
from harness.serving import Server, run_script


@pytest.mark.slow
def test_e2b_sdk(box):
    server = Server(box, pool=1)
    env = {"E2B_API_URL": server.url, "E2B_SANDBOX_URL": server.url, "E2B_API_KEY": server.token}
    assert "fail 0" in run_script(box, "e2b.mjs", env=env).stdout
    wait_for(lambda: server("GET", "/v1/boxes") == [], "the sandboxes to be removed")


def test_a_sandboxs_access_token_opens_nothing_else(cordon):
    server = Server(cordon)
    key = {"token": None, "headers": {"X-API-Key": server.token}}
    own, other = (server("POST", "/sandboxes", {}, **key) for _ in range(2))

    def ask(status, method, path, sandbox, body=None):
        token = own["envdAccessToken"]
        headers = {"X-Access-Token": token, "E2b-Sandbox-Id": sandbox["sandboxID"]}
        return server(method, path, body, status, token=None, headers=headers)

    ask(204, "GET", "/health", own)
    ask(401, "GET", "/health", other)
    ask(401, "GET", "/v1/boxes", own)
    ask(401, "POST", "/sandboxes", own)
    ask(400, "POST", "/filesystem.Filesystem/Stat", own, {"path": 1})


@pytest.mark.slow
def test_mcp_sdk(box):
    box.commit({"a.txt": "one\n"})
    users = box.detach("sleep 600")
    name = run_script(box, "host_mcp.mjs", box.program, users, "--tier", box.tier).stdout.strip()
    assert not (box.workspace / "c.txt").exists()
    wait_for(lambda: [one["name"] for one in box.json("ps")] == [users], "its boxes to stop")
    assert "+written" in box("diff", name).stdout


def test_mcp_removes_an_unchanged_box_when_it_is_terminated(cordon):
    mcp = cordon.start("mcp", "--tier", cordon.tier, stdin=subprocess.PIPE)
    call = {"name": "run_command", "arguments": {"command": "echo hello"}}
    print(json.dumps({"id": 1, "method": "tools/call", "params": call}), file=mcp.stdin, flush=True)
    assert json.loads(mcp.stdout.readline())["result"]["structuredContent"]["stdout"] == "hello\n"
    assert len(cordon.json("ps")) == 1
    mcp.terminate()
    assert mcp.wait() == 0
    assert cordon.json("ps", "--all") == []
