"""Which protocol reads a request, and for how long its verdict stands."""

import json
import threading

import pytest
from harness.asking import Asker, outcome
from harness.machine import PATIENCE, wait_for
from harness.traffic import CURL, message

pytestmark = pytest.mark.sanitized

MESSAGES = "https://llm.test/v1/messages"
MODEL = {"host": "llm.test", "protocol": "anthropic"}
ASK = {"model": "m", "max_tokens": 1, "messages": []}
FETCH = ASK | {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}


def options(body):
    return f"--json '{json.dumps(body)}'"


def call(tool):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}


@pytest.mark.parametrize("order", [1, -1])
def test_path_that_two_protocols_know_is_refused(cordon, upstream, order):
    rules = [{"host": "llm.test", "protocol": "mcp"}, MODEL][::order]
    asker = Asker(cordon, upstream.policy(*rules))
    for body in FETCH, ASK | call("any"):
        assert "two protocols" in message(asker.sh(f"{CURL} {options(body)} {MESSAGES}").stdout)
    assert asker.status("https://llm.test/mcp", options(call("any"))) == 200
    assert [request.path for request in upstream.requests] == ["/mcp"]


def test_mcp_servers_path_is_read_on_every_port(cordon, upstream):
    mcp = {"mail": {"url": "https://mcp.test/mcp", "tools": {"allow": ["read"]}}}
    other_port = {"host": "mcp.test", "port": 80, "paths": ["/mcp"]}
    asker = Asker(cordon, upstream.policy(other_port, mcp=mcp))
    for tool in "send", "read":
        asker.status("http://mcp.test/mcp", options(call(tool)))
    assert [request.json()["params"]["name"] for request in upstream.requests] == ["read"]


@pytest.mark.parametrize("setting", ["deny", "ask"])
@pytest.mark.parametrize("is_revoked", [False, True])
def test_revoking_a_tool_ends_a_request_that_waits_with_it(cordon, upstream, setting, is_revoked):
    policy = upstream.policy(MODEL | {"action": "ask"}, models={"tools": {"fetch": setting}})
    asker = Asker(cordon, policy)
    granted, other = asker.request("tool", "fetch"), asker.request("tool", "mcp")
    cordon("approve", granted)
    cordon("approve", other)
    client, held = asker.hold(MESSAGES, options(FETCH))
    cordon("grants", "--revoke", granted if is_revoked else other)
    asker.status("https://unlisted.test/")  # the broker has the new policy by now
    cordon("approve", "--once", held["id"])
    assert (outcome(client) == "200") == (not is_revoked)
    assert len(upstream.requests) == (not is_revoked)


@pytest.mark.parametrize("is_revoked", [False, True])
def test_revoking_the_approval_of_a_held_tool_ends_its_request(cordon, upstream, is_revoked):
    go_on = threading.Event()
    upstream.on("/v1/messages", lambda request: go_on.wait(PATIENCE))
    asker = Asker(cordon, upstream.policy(MODEL, models={"tools": {"fetch": "ask"}}))
    client, held = asker.hold(MESSAGES, options(FETCH))
    cordon("approve", held["id"])
    wait_for(lambda: upstream.requests, "the approved request")
    if is_revoked:
        cordon("grants", "--revoke", held["id"])
    asker.status("https://unlisted.test/")  # the broker has the new policy by now
    go_on.set()
    assert (outcome(client) == "200") == (not is_revoked)
