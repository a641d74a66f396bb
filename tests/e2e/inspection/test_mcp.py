"""MCP over HTTP: tools are allowed, held or refused by name, and refused ones are not listed."""

import contextlib
import http.client
import json
import shlex
import subprocess
import threading

import pytest
from harness.asking import Asker, log_path, outcome
from harness.machine import CHECKOUT, PATIENCE, TOOLS, require, wait_for
from harness.traffic import CURL, KEY

pytestmark = pytest.mark.sanitized

URL = "https://mcp.test/mcp"
FILTER = {"allow": ["search_*"], "ask": ["create_issue", "close_issue"]}
OFFERED = ["delete_all", "search_issues", "export_all", "create_issue", "wipe"]
LISTED = ["search_issues", "create_issue"]
LIST = {"jsonrpc": "2.0", "id": "list", "method": "tools/list"}
NODE, MODULES = (TOOLS / "node").resolve(), (TOOLS / "npm/node_modules").resolve()


def call(name, id=1, **arguments):
    message = {"jsonrpc": "2.0", "method": "tools/call"}
    message["params"] = {"name": name, "arguments": arguments}
    return message if id is None else message | {"id": id}


def post(body, url=URL, options=""):
    text = body if isinstance(body, str) else json.dumps(body)
    return f"{CURL} {options} -H content-type:application/json -d {shlex.quote(text)} '{url}'"


def send(asker, body, **more):
    return json.loads(asker.sh(post(body, **more)).stdout)


def result_of(message):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in OFFERED]
    result = {"tools": tools} if message["method"] == "tools/list" else {"content": []}
    return {"jsonrpc": "2.0", "id": message.get("id"), "result": result}


def answer(request):
    body = request.json()
    request.reply(list(map(result_of, body)) if isinstance(body, list) else result_of(body))


def called(upstream):
    """The parameters of each call that has reached the server."""
    bodies = [request.json() for request in upstream.requests if request.body]
    messages = [one for body in bodies for one in (body if isinstance(body, list) else [body])]
    return [message["params"] for message in messages if message["method"] == "tools/call"]


def names(items):
    return [item["name"] for item in items]


@pytest.fixture
def box(cordon, upstream):
    """box(*RULES, **KEYS) is a running box with the server `tracker`, whose key is in $KEY."""
    upstream.on("/", answer)
    cordon("secret", "set", "key", input=KEY)

    def start(*rules, tools=FILTER, flags=(), **keys):
        tracker = {"url": URL, "secret": "key"} | ({"tools": tools} if tools else {})
        keys |= {"mcp": {"tracker": tracker}, "secrets": {"key": {"env": "KEY"}}}
        return Asker(cordon, upstream.policy(*rules, hosts=["mcp.test"], **keys), *flags)

    return start


def forward(request, port):
    headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
        server.request(request.method, request.path, request.body or None, headers)
        reply = server.getresponse()
        kept = {name: reply.headers[name] for name in ("content-type", "mcp-session-id")}
        kept = {name: value for name, value in kept.items() if value} | {"server": "sdk"}
        with contextlib.suppress(http.client.IncompleteRead):
            request.stream(iter(reply.read1, b""), reply.status, kept)


@pytest.fixture(params=["json", "events"])
def sdk_server(request, cordon, upstream, box):
    require((MODULES / "@modelcontextprotocol/sdk").exists(), "the MCP SDK")
    folder = cordon.root / "sdk"
    for name in ("mcp_server.mjs", "mcp_client.mjs"):
        cordon.write(folder / name, (CHECKOUT / "tests/npm" / name).read_text())
    (folder / "node_modules").symlink_to(MODULES)
    argv = [NODE / "bin/node", folder / "mcp_server.mjs", request.param]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        port = int(server.stdout.readline())
        upstream.on("/mcp", lambda request: forward(request, port))
        yield folder
        server.kill()


@pytest.mark.slow
def test_the_official_sdk_has_calls_allowed_held_and_refused(cordon, upstream, box, sdk_server):
    asker = box(flags=["--read", NODE, "--read", MODULES, "--read", sdk_server])
    script = f"{NODE}/bin/node {sdk_server}/mcp_client.mjs {URL} search_issues wipe create_issue"
    client = asker.begin(script)
    held = asker.held()
    assert held["preview"] == 'create_issue {"text":"from the box"}'
    assert names(called(upstream)) == ["search_issues"]
    cordon("approve", "--once", held["id"])
    seen = json.loads(outcome(client))

    assert seen["tools"] == LISTED == names(called(upstream))
    assert seen["wipe"]["error"] == "McpError"
    assert "cordon request tool tracker/wipe" in seen["wipe"]["message"]
    # The server repeats the key that it was given.
    placeholder = asker.sh("printf %s $KEY").stdout
    for name in LISTED:
        assert seen[name] == [f"{name}: from the box", f"Bearer {placeholder}"]
    assert placeholder != KEY
    assert {request.headers["authorization"] for request in upstream.requests} == {f"Bearer {KEY}"}
    assert {request.method for request in upstream.requests} == {"POST", "GET", "DELETE"}


def test_a_refused_call_gets_an_error_that_says_how_to_ask(cordon, upstream, box):
    asker = box()
    body, status = asker.sh(post(call("wipe", "a"), options="-w '|%{http_code}'")).stdout.split("|")
    refusal = json.loads(body)
    assert (status, refusal["jsonrpc"], refusal["id"]) == ("200", "2.0", "a")
    assert refusal["error"]["message"].startswith("cordon: ")
    assert "cordon request tool tracker/wipe" in refusal["error"]["message"]
    asker.sh(post(call("wipe", id=None)))
    assert "result" in send(asker, call("search_issues"))
    assert names(called(upstream)) == ["search_issues"]
    assert [record["tools"] for record in asker.records("request")][-1] == ["search_issues"]

    id = asker.request("tool", "tracker/wipe")
    assert asker.held()["kind"] == "tool"
    cordon("approve", id)
    assert "result" in send(asker, call("wipe"))
    assert "error" in send(asker, call("delete_all"))
    assert names(send(asker, LIST)["result"]["tools"]) == [*LISTED, "wipe"]


def test_a_server_without_a_filter_has_all_its_tools(box):
    asker = box(tools=None)
    assert names(send(asker, LIST)["result"]["tools"]) == OFFERED
    assert "result" in send(asker, call("wipe"))


def test_a_batch_is_sent_whole_or_not_at_all(cordon, upstream, box):
    asker = box()
    for hidden in (call("wipe", 2), call("wipe", id=None)):
        batch = [call("search_a"), hidden, LIST]
        errors = send(asker, batch)
        assert [error["id"] for error in errors] == [one["id"] for one in batch if "id" in one]
        assert all("wipe" in error["error"]["message"] for error in errors)

    client = asker.begin(post([call("search_a", q=1), call("create_issue", 2, title="t"), LIST]))
    held = asker.held()
    assert held["preview"] == 'search_a {"q":1}; create_issue {"title":"t"}'
    assert not upstream.requests
    cordon("approve", "--once", held["id"])
    assert names(json.loads(outcome(client))[2]["result"]["tools"]) == LISTED
    assert names(called(upstream)) == ["search_a", "create_issue"]


def test_events_pass_at_once_and_a_filtered_one_keeps_its_fields(upstream, box):
    asker = box()
    progress = 'id: 6\r\ndata: {"method":"notifications/progress", "params":{}}\r\n\r\n'
    go_on = threading.Event()

    def event(result):
        return f": list\nevent: message\nid: 7\ndata: {json.dumps(result)}\nretry: 5\n\n"

    def events():
        yield progress
        go_on.wait(PATIENCE)
        yield event(result_of(LIST))

    upstream.on("/mcp", lambda request: request.stream(events()))
    # A client that resumes a stream gets its answers by GET.
    client = asker.begin(f"{CURL} -N -H last-event-id:5 {URL}")
    assert [client.stdout.readline() for _ in range(3)] == progress.replace("\r", "").splitlines(1)
    go_on.set()
    *before, data, retry, _ = outcome(client).splitlines()
    assert (before, retry) == ([": list", "event: message", "id: 7"], "retry: 5")
    assert names(json.loads(data.removeprefix("data:"))["result"]["tools"]) == LISTED


def test_only_the_preview_shows_a_held_calls_arguments(cordon, box):
    told = cordon.root / "told"
    script = f'#!/bin/sh\n{{ echo "$*"; env; }} >{told}.new; mv {told}.new {told}'
    notify = cordon.write(cordon.root / "notify", script, 0o755)
    asker = box(approvals={"notify": [str(notify)]})
    client = asker.begin(post(call("create_issue", pad="x" * 50_000, title="canary\x1b\u202e")))
    held = asker.held()
    assert held["preview"].endswith(' bytes],"title":"canary\\u001B\\u202e"}')
    assert "canary" in cordon("pending").stdout
    wait_for(told.exists)
    assert "create_issue" in held["summary"] and "create_issue" in told.read_text()
    assert "canary" not in held["summary"] + told.read_text()
    cordon("approve", held["id"])
    assert "result" in json.loads(outcome(client))

    assert "create_issue" in log_path(cordon, asker.name).read_text()
    stored = [path for path in cordon.state.rglob("*.json*") if path.is_file()]
    assert not [path for path in stored if b"canary" in path.read_bytes()]


def test_approving_once_passes_only_the_call_that_was_shown(cordon, upstream, box):
    asker = box()
    shown = asker.begin(post(call("create_issue", title="harmless")))
    first = asker.held()
    other = asker.begin(post(call("create_issue", title="harmful")))
    wait_for(lambda: len(asker.pending()) == 2, "the second call to be held by itself")
    cordon("approve", "--once", first["id"])
    assert "result" in json.loads(outcome(shown))
    second = asker.held()
    assert "harmless" in first["preview"] and "harmful" in second["preview"]
    cordon("reject", second["id"])
    assert "error" in json.loads(outcome(other))
    assert [params["arguments"] for params in called(upstream)] == [{"title": "harmless"}]


def test_a_lasting_approval_covers_that_tool_and_no_other(cordon, upstream, box):
    asker = box()
    client = asker.begin(post(call("create_issue", title="one")))
    cordon("approve", asker.held()["id"])
    assert "result" in json.loads(outcome(client))
    asker.restart()
    assert "result" in send(asker, call("create_issue", title="two"))
    assert "error" in send(asker, call("wipe"))

    client = asker.begin(post([call("create_issue"), call("close_issue", 2)]))
    held = asker.held()
    assert "close_issue" in held["summary"]
    cordon("reject", held["id"])
    assert all("error" in reply for reply in json.loads(outcome(client)))
    assert names(called(upstream)) == ["create_issue"] * 2


def test_a_wider_rule_or_another_spelling_of_the_path_is_no_way_round(upstream, box):
    asker = box({"host": "mcp.test"}, {"host": "mcp.test", "port": 8443})
    paths = ["/mcp", "/mcp?a=b", "/mcp/", "/MCP", "//mcp", "/%6dcp", "/a/../mcp", "/./mcp"]
    paths += ["/mcp;a", "/mcp/more", "/other"]
    urls = [f"https://mcp.test{path}" for path in paths] + ["https://MCP.test.:8443/mcp"]
    commands = [post(call("wipe"), url, "--path-as-is") for url in urls]
    commands += [post(call("wipe"), options=f"-X {method}") for method in ("PUT", "GET", "DELETE")]
    for reply in asker.sh("; echo '|'; ".join(commands)).stdout.split("|\n"):
        assert "cordon: " in reply
    assert not upstream.requests
    assert "result" in send(asker, call("search_issues"))


def test_a_call_that_a_server_could_read_as_another_is_refused(upstream, box):
    asker = box()
    allowed = json.dumps(call("search_a"))
    wipe = json.dumps(call("wipe"))
    bodies = [
        allowed + wipe,
        allowed.replace('"arguments"', '"name": "wipe", "arguments"'),
        allowed.replace('"arguments"', '"Name": "wipe", "arguments"'),
        allowed.replace('"id"', '"param\u017f": {"name": "wipe"}, "id"'),
        wipe.replace("tools/call", "Tools/Call"),
        wipe.replace("tools/call", "tools\\/c\\u0061ll"),
        wipe.replace('"method"', '"METHOD"'),
        f"[[{wipe}]]",
    ]
    commands = [post(body) for body in bodies]
    commands += [post(allowed, options=f"-H {h}") for h in ("mcp-name:wipe", "mcp-method:ping")]
    for reply in asker.sh("; echo '|'; ".join(commands)).stdout.split("|\n"):
        assert "cordon: " in json.dumps(json.loads(reply))
    assert not upstream.requests
    assert "result" in send(asker, allowed, options="-H mcp-name:search_a -H mcp-method:tools/call")
