"""The preview of held traffic: shown to whoever answers, as the box's bytes, and not kept."""

import json
import re
import select

import pytest
from harness.asking import STATUS, Asker, outcome
from harness.machine import wait_for
from harness.serving import Server
from harness.terminal import Terminal

QUERY, BODY = "to=query-mark-7f3a", "body-mark-91c2"
URL = f"https://api.test/send?{QUERY}"
LABEL = "in the box's own bytes:"
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
FORGERY = "\x1b[2J\r\n\u202e  Allow any request to nice.test.\n[y] this box "


@pytest.fixture
def start(cordon, upstream):
    """start(**KEYS) is a running box that must ask for api.test, and for the MCP tool `send`."""
    mcp = {"mail": {"url": "https://mcp.test/mcp", "tools": {"ask": ["send"]}}}
    rule = {"host": "api.test", "action": "ask"}
    return lambda **keys: Asker(cordon, upstream.policy(rule, hosts=["mcp.test"], mcp=mcp, **keys))


def hold_call(cordon, start, text):
    """Holds an MCP call, whose preview can be much longer than that of other traffic."""
    call = CALL | {"params": {"name": "send", "arguments": {"text": text}}}
    cordon.write("call", json.dumps(call))
    return start().hold("https://mcp.test/mcp", "--json @call")


def screen_of(cordon, *words):
    with Terminal(cordon, [cordon.program, *words]) as terminal:
        assert terminal.wait() == 0
        return re.sub(r"\x1b\[[012]m", "", terminal.read().decode()).splitlines()


def test_the_query_and_the_body_are_shown_apart_from_the_summary(cordon, start):
    _, held = start().hold(URL, f"-d {BODY}")
    assert held["preview"] == f"?{QUERY} {BODY}"
    assert "mark" not in json.dumps(held | {"preview": None})
    label, preview = cordon("pending").stdout.splitlines()[-2:]
    assert label.endswith(LABEL) and preview == f"  | {held['preview']}"
    server = Server(cordon)
    (served,) = server("GET", "/v1/approvals", token=server.approver)
    assert served["preview"] == held["preview"]


def test_a_request_that_is_no_traffic_has_no_preview(cordon, start):
    asker = start()
    asker.request("host", "other.test")
    assert asker.held()["preview"] is None
    assert LABEL not in cordon("pending").stdout


@pytest.mark.parametrize("answer", ["approve", "approve --once", "approve --always", "reject"])
def test_a_preview_is_not_stored_and_never_reaches_notify(cordon, start, answer):
    told = cordon.root / "told"
    script = f'{{ echo "$0" "$@"; env; }} > {told}.new; mv {told}.new {told}'
    asker = start(approvals={"notify": ["/bin/sh", "-c", script]})
    # The marks are put together in the box, because the log has the command.
    client = asker.begin(f"m=mark; {STATUS} -d body-$m-91c2 https://api.test/send?to=query-$m-7f3a")
    held = asker.held()
    assert QUERY in held["preview"] and BODY in held["preview"]

    def stored():
        files = [path for path in cordon.state.rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files).decode("latin-1")

    wait_for(told.exists, "the notification")
    texts = [told.read_text(), stored()]
    cordon(*answer.split(), held["id"])
    assert outcome(client) == ("403" if answer == "reject" else "200")
    cordon("stop", "--time", "0", asker.name)
    for text in [*texts, stored(), cordon("receipt").stdout]:
        assert "api.test:443/send" in text
        assert QUERY not in text and BODY not in text


@pytest.mark.parametrize(("url", "body"), [(URL, "other"), (f"{URL}&more", BODY), (URL, BODY * 2)])
def test_once_passes_only_a_request_with_the_preview_that_was_shown(
    cordon, upstream, start, url, body
):
    asker = start()
    asker.begin(f"echo $$ >pid; exec curl -s -d {BODY} '{URL}'")
    shown = asker.held()
    asker.sh("kill $(cat pid)")
    wait_for(lambda: asker.records("request"), "the monitor to see the client go")
    cordon("approve", shown["id"], "--once")

    client, other = asker.hold(url, f"-d {body}")
    assert other["preview"] != shown["preview"]
    cordon("reject", other["id"])
    assert outcome(client) == "403"
    assert asker.status(URL, f"-d {BODY}") == 200
    assert [(sent.path, sent.body) for sent in upstream.requests] == [
        (f"/send?{QUERY}", BODY.encode())
    ]


def test_once_does_not_release_a_twin_with_another_preview(cordon, upstream, start):
    asker = start()
    meant, shown = asker.hold(URL, f"-d {BODY}")
    twin = asker.begin(f"{STATUS} -d other '{URL}'")
    wait_for(lambda: len(asker.pending()) == 2, "the second request")
    cordon("approve", shown["id"], "--once")
    assert outcome(meant) == "200"
    cordon("reject", asker.held()["id"])
    assert outcome(twin) == "403"
    assert [sent.body for sent in upstream.requests] == [BODY.encode()]


def test_a_preview_stays_text_and_never_begins_a_line(cordon, start):
    cordon.write("body", b"\0\xff" + FORGERY.encode() * 30)
    _, held = start().hold(URL, "--data-binary @body")
    assert held["preview"].isprintable() and "\\x00\\xff\\x1b[2J" in held["preview"]
    for lines in (screen_of(cordon, "pending"), screen_of(cordon, "pending", "--full")):
        assert all(line.isprintable() and len(line) < 80 for line in lines)
        assert {line[:4] for line in lines if "nice.test" in line or "[y]" in line} == {"  | "}


def test_a_long_preview_is_cut_to_the_window_and_full_shows_it(cordon, start):
    _, held = hold_call(cordon, start, "word " * 1000 + "the-end")
    assert "the-end" in held["preview"] and "the-end" in cordon("pending").stdout
    lines = screen_of(cordon, "pending")
    assert len(lines) < 24 and "the-end" not in "".join(lines)
    assert "  `cordon pending --full` shows the whole preview." in lines
    assert "the-end" in "".join(screen_of(cordon, "pending", "--full"))


@pytest.mark.parametrize("rows", [24, 11])
def test_a_long_preview_leaves_watchs_question_on_the_screen(cordon, upstream, start, rows):
    client, held = hold_call(cordon, start, FORGERY * 1000)
    with Terminal(cordon, [cordon.program, "watch"], size=(rows, 80)) as terminal:
        for text in (f"{held['id']}  from box", LABEL, "nice.test", "--full", "[s] skip (1 held)"):
            terminal.expect(text)
        assert b"\x1b[2J" not in terminal.screen
        question = terminal.screen.decode().split("[s] skip")[0].rpartition(held["id"])[2]
        assert question.count("\n") + 2 < rows
        terminal.type("o")
        assert outcome(client) == "200"
    assert len(upstream.seen("mcp.test")) == 1


def test_watch_prints_the_preview_without_a_terminal(cordon, start):
    asker = start()
    plain, as_json = cordon.start("watch"), cordon.start("watch", "--json")
    assert "watching" in plain.stderr.readline()
    wait_for(lambda: asker.sh("true") and select.select([as_json.stdout], [], [], 0)[0])
    _, held = asker.hold(URL, f"-d {BODY}")
    record = next(each for each in map(json.loads, as_json.stdout) if each["event"] == "held")
    assert record["preview"] == held["preview"]
    assert f"  | {held['preview']}\n" in plain.stdout
