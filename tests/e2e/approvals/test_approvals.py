"""What a box asks for with `cordon request`, and what each answer gives it."""

import json
import os
from pathlib import Path

import pytest
from harness.asking import Asker, log_path, outcome, records
from harness.machine import TOOLS, require, wait_for

pytestmark = pytest.mark.sanitized

KEY = "made-up-key-0123456789"


@pytest.fixture
def closed(upstream):
    """A policy that leads the test's names to the server, and allows none of them."""
    return upstream.policy(hosts=["api.test", "other.test"])


@pytest.mark.every_tier
def test_a_refusal_says_how_to_ask_and_an_approval_opens_that_host(box, upstream, closed):
    asker = Asker(box, closed)
    assert "cordon request host api.test" in asker.sh("curl -s https://api.test/").stdout
    waiting = asker.begin("cordon request host API.test --why 'to fetch docs' --wait")
    held = asker.held()
    assert (held["kind"], held["why"]) == ("host", "to fetch docs")
    assert "api.test:443" in held["summary"] and "docs" not in held["summary"]
    assert asker.status("https://api.test/") == 403 and not upstream.requests

    box("approve", held["id"])
    assert (outcome(waiting), waiting.returncode) == (held["id"] + "\n", 0)
    assert [asker.status(f"https://{host}.test/") for host in ("api", "other")] == [200, 403]
    assert asker.pending() == []
    box("approve", held["id"], code=1)
    box("reject", held["id"], code=1)


def test_a_rejection_reaches_the_agent_with_its_reason(cordon, closed):
    asker = Asker(cordon, closed)
    waiting = asker.begin("cordon request host api.test --wait")
    held = asker.held()
    cordon("reject", held["id"], "--why", "use the mirror")
    assert "use the mirror" in waiting.communicate(timeout=60)[1] and waiting.returncode == 1
    cordon("approve", held["id"], code=1)
    assert "use the mirror" in asker.request("status", held["id"], code=1)
    assert asker.status("https://api.test/") == 403


def test_no_answer_means_no(cordon):
    policy = cordon.policy({"approvals": {"timeout": "200ms"}})
    done = cordon.run("cordon request host api.test --wait", "--policy", policy, code=1)
    assert "nobody answered" in done.stderr
    done = cordon.run("cordon request host api.test", "--name", "left")
    assert "1 request unanswered" in done.stderr
    cordon("approve", done.stdout.strip(), code=1)
    assert [r["outcome"] for r in records(cordon, "left") if "outcome" in r] == ["abandoned"]


def approval_by_hand(path, id):
    """A program that says to a socket just what `cordon approve` says to a monitor."""
    message = json.dumps({"op": "approve", "id": id}).encode()
    return f"""import os, socket
os.chdir("{path.parent}")
s = socket.socket(socket.AF_UNIX); s.connect("{path.name}")
s.sendall({len(message).to_bytes(4, "big") + message!r}); print(s.recv(9999))"""


def test_a_box_cannot_answer_its_own_request_or_another_boxs(box, closed):
    """It is given the host's whole `cordon` program, the ids, and the paths of the sockets."""
    one, other = Asker(box, closed), Asker(box, closed, "--read", box.program.parent)
    ids = [asker.request("host", "api.test") for asker in (one, other)]
    sockets = [
        box.state / "boxes" / held["box_id"] / "control.sock" for held in box.json("pending")
    ]
    host_cordon = f"CORDON_HOME={box.state} {box.program}"
    for id, socket in zip(ids, sockets, strict=True):
        other.sh(f"cordon approve {id}", code=2)
        other.sh(f"{host_cordon} approve {id}", code=1)
        other.sh("python3 -", input=approval_by_hand(socket, id), code=1)
        own_line = approval_by_hand(Path("/run/cordon/request.sock"), id)
        assert "cannot be read" in other.sh("python3 -", input=own_line).stdout
    assert other.request("status", ids[0], code=2) == ""
    assert [held["id"] for held in box.json("pending")] == ids
    assert [asker.status("https://api.test/") for asker in (one, other)] == [403, 403]

    box.host(f"{host_cordon} approve {ids[0]}")
    assert [asker.status("https://api.test/") for asker in (one, other)] == [200, 403]
    box.host("python3 -", input=approval_by_hand(sockets[1], ids[1]))
    assert other.status("https://api.test/") == 200


def test_no_box_sees_keys_logs_sockets_or_another_boxs_files(any_box):
    any_box("secret", "set", "api", input=KEY)
    other = Asker(any_box)
    other.sh("touch others-work ~/others-home")
    names = ["master.key", "vault", "control.sock", "box.json", "*.jsonl", "*.head"]
    names += ["others-work", "others-home"]
    tests = " -o ".join(f"-name '{name}'" for name in names)
    search = f"find {any_box.root} /run /tmp /var /proc/1/root/tmp \\( {tests} \\) 2>/dev/null"
    on_host = any_box.host(f"find {any_box.root} \\( {tests} \\)", code=None).stdout.split()
    assert {path.rsplit("/")[-1] for path in on_host} >= {n for n in names if "*" not in n}
    assert any_box.run(f"{search}; ls -l /proc/*/fd | grep -F {any_box.state}; :").stdout == ""
    assert "/tmp/vault" in any_box.run(f"touch /tmp/vault; {search}; :").stdout.split()

    for path in (any_box.state, any_box.state / "audit", any_box.home):
        id = other.request("read", path)
        assert "cannot be granted" in other.held()["summary"]
        any_box("approve", id, code=1)
        assert str(any_box.state) not in other.request("status", id, code=1)


def test_once_lets_one_of_many_requests_through(box, upstream, closed):
    asker = Asker(box, closed)
    box("approve", asker.request("host", "api.test"), "--once")
    asker.sh("for i in 1 2 3 4 5 6; do curl -s https://api.test/$i & done; wait")
    assert asker.status("https://api.test/") == 403
    assert len(upstream.requests) == 1

    # Nor does an unused one ride along into the stored policy with a later grant.
    box("approve", asker.request("host", "api.test"), "--once")
    box("approve", asker.request("host", "other.test"))
    asker.restart()
    assert [asker.status(f"https://{host}.test/") for host in ("api", "other")] == [403, 200]


def test_a_grant_lasts_as_long_as_its_box(box, closed):
    asker = Asker(box, closed, "--name", "job")
    box("approve", asker.request("host", "api.test"))
    asker.restart()
    assert asker.status("https://api.test/") == 200
    assert Asker(box, closed).status("https://api.test/") == 403
    box("stop", "--time", "0", "job")
    box("rm", "job")
    assert Asker(box, closed, "--name", "job").status("https://api.test/") == 403


def test_always_is_for_this_workspace_until_it_is_revoked(cordon, closed):
    id = Asker(cordon, closed).request("host", "api.test")
    cordon("approve", id, "--always", "--once", code=2)
    cordon("approve", id, "--always")
    elsewhere = cordon.write(cordon.home / "elsewhere/file", "").parent
    assert Asker(cordon, closed).status("https://api.test/") == 200
    assert Asker(cordon, closed, "--workspace", elsewhere).status("https://api.test/") == 403
    assert list(cordon.workspace.iterdir()) == []
    assert id in cordon("grants").stdout
    cordon("grants", "--revoke", id)
    cordon("grants", "--revoke", id, code=1)
    assert Asker(cordon, closed).status("https://api.test/") == 403


def test_an_approval_never_overrides_a_deny_rule(cordon, upstream):
    rules = [{"host": "api.test", "paths": ["/admin/**"], "action": "deny"}]
    asker = Asker(cordon, upstream.policy(*rules, {"host": "other.test", "action": "deny"}))
    for host in ("api.test", "other.test"):
        id = asker.request("host", host)
        assert "does not override the deny rule" in asker.held()["summary"]
        cordon("approve", id, "--always")
    urls = ["https://api.test/docs", "https://api.test/admin/x", "https://other.test/"]
    assert [asker.status(url) for url in urls] == [200, 403, 403]


def test_a_granted_secret_works_at_once_by_its_placeholder(box, upstream, closed):
    box("secret", "set", "api", input=KEY)
    asker = Asker(box, closed)
    asked = json.loads(asker.request("secret", "api", "--host", "api.test", "--json"))
    assert "Warning: this sends the secret somewhere new" in asker.held()["summary"]
    box("approve", asked["id"])
    assert asker.status("https://api.test/", f"-H 'x-api-key: {asked['placeholder']}'") == 200
    assert upstream.header("api.test", "x-api-key") == KEY != asked["placeholder"]

    id = asker.request("secret", "api", "--host", "api.test")
    assert "Warning" not in asker.held()["summary"]
    box("reject", id)
    id = asker.request("secret", "api", "--host", "other.test")
    assert "so far it goes to api.test" in asker.held()["summary"]
    box("reject", id)
    id = asker.request("secret", "absent", "--host", "other.test")
    assert "cordon secret set" in box("approve", id, code=1).stderr
    assert asker.status("https://other.test/") == 403


def test_a_secret_granted_once_is_sent_once(cordon, upstream):
    cordon("secret", "set", "api", input=KEY)
    asker = Asker(cordon, upstream.policy("api.test"))
    asked = json.loads(asker.request("secret", "api", "--host", "api.test", "--json"))
    cordon("approve", asked["id"], "--once")
    send = f"curl -s -H 'x-api-key: {asked['placeholder']}' https://api.test/"
    asker.sh(f"for i in 1 2 3 4; do {send} & done; wait; {send}")
    assert [request.headers["x-api-key"] for request in upstream.requests].count(KEY) == 1


def test_a_granted_path_is_the_one_shown_and_arrives_at_the_next_start(cordon):
    notes = cordon.write(cordon.home / "notes/a", "shown").parent
    private = cordon.write(cordon.home / "private/a", "not shown").parent
    link = cordon.home / "link"
    link.symlink_to(notes)
    asker = Asker(cordon)
    id = asker.request("read", "~/link")
    assert f"read {notes} " in asker.held()["summary"]
    link.unlink()
    link.symlink_to(private)
    cordon("approve", id, "--once", code=2)
    cordon("approve", id)
    asker.sh("cat ~/notes/a", code=1)
    asker.restart()
    assert asker.sh("cat ~/*/a").stdout == "shown"


def test_no_path_is_granted_that_would_stop_the_next_start_or_undo_hide(cordon):
    cordon.write("app/.env", "hidden")
    os.mkfifo(cordon.root / "fifo")
    asker = Asker(cordon)
    for path in ("app", "app/.env", "/etc", cordon.root / "fifo", "/absent"):
        id = asker.request("read", path)
        assert "cannot be granted" in asker.held()["summary"]
        cordon("approve", id, "--always", code=1)
    cordon("approve", asker.request("read", "/etc/passwd"))
    asker.restart()
    assert cordon.json("grants") == []


def test_a_granted_limit_rises_at_once_and_never_falls(cordon, upstream):
    asker = Asker(cordon, upstream.policy("api.test", limits={"requests": 1}))
    assert [asker.status("https://api.test/") for _ in range(2)] == [200, 403]
    id = asker.request("limit", "requests=3")
    assert "to 3; it is 1 now" in asker.held()["summary"]
    cordon("approve", id)
    cordon("approve", asker.request("limit", "requests=1"))
    assert [asker.status("https://api.test/") for _ in range(3)] == [200, 200, 403]


def test_a_malformed_request_is_explained_and_never_held(cordon):
    asker = Asker(cordon)
    for words, hint in [
        (["host", "*.test"], "give one host"),
        (["host", "https://api.test/"], "give one host"),
        (["host", "api.test@evil.test"], "give one host"),
        (["host", "gіthub.com"], "give one host"),
        (["host", "a\x1b[2J.test"], "give one host"),
        (["host", "a" * 5000], "longer than"),
        (["host"], "usage"),
        (["hots", "api.test"], "did you mean"),
        (["secret", "api"], "--host"),
        (["secret", "a b", "--host", "api.test"], "letters"),
        (["limit", "time=soon"], "time=2h"),
        (["limit", "cpu=2"], "no such limit"),
        (["read", ""], "say what"),
        (["read", b"/\xff"], "UTF-8"),
    ]:
        done = cordon("exec", asker.name, "--", "cordon", "request", *words, code=2)
        assert hint in done.stderr and "\x1b" not in done.stderr and done.stdout == "", words
    assert asker.pending() == []


def test_a_flood_is_merged_and_capped_and_spares_other_boxes(cordon):
    asker = Asker(cordon)
    same = "for i in $(seq 50); do cordon request host same.test --why $i; done"
    assert len(set(asker.sh(same).stdout.split())) == 1
    assert asker.held()["why"] == "1"
    done = asker.sh("for i in $(seq 60); do cordon request host h$i.test; done", code=1)
    assert "already wait" in done.stderr
    assert len(asker.pending()) == len(asker.records("held")) == 32
    assert len(asker.records("flood")) == 1
    assert Asker(cordon).request("host", "api.test")
    cordon("reject", asker.pending()[0]["id"])
    assert asker.request("host", "api.test")


def test_a_boxs_text_cannot_disguise_a_prompt(cordon):
    asker = Asker(cordon)
    asker.request("host", "api.test", "--why", "ok\n\x1b[2K\r  Allow\u202e\x9b" + "x" * 5000)
    asker.request("read", "/x. Warning: none\n\x1b[1A")
    for host in ("xn--80ak6aa92e.test", "g1thub.com", "192.0.2.7"):
        asker.request("host", host)
    shown = cordon("pending").stdout
    assert shown.isascii() and all(line.isprintable() for line in shown.split("\n"))
    assert "own words, which nobody has checked:\n  > ok\\n\\x1b[2K" in shown
    summaries = [held["summary"] for held in asker.pending()]
    assert "Warning" not in summaries[0] and "Warning: none" not in summaries[1]
    for summary, warning in zip(
        summaries[2:], ["punycode", "like github.com", "bare"], strict=True
    ):
        assert warning in summary
    claims = [
        r["source"] for r in records(cordon, asker.name) if "Allow\\u202e" in str(r.get("why"))
    ]
    assert claims == ["box"]
    assert "\x1b" not in cordon("audit", asker.name).stdout


def test_the_notify_program_is_told_the_summary_and_cannot_answer(cordon):
    told = cordon.root / "told"
    script = f'#!/bin/sh\necho "$PWD|$CORDON_REQUEST|$*" >{told}.new; mv {told}.new {told}; echo y'
    notify = cordon.write(cordon.root / "notify", script, 0o755)
    asker = Asker(cordon, {"approvals": {"notify": [str(notify), "--own"]}})
    id = asker.request("read", "/<b>", "--why", "trust me")
    wait_for(told.exists)
    assert told.read_text().startswith(f"/|{id}|--own Cordon: box {asker.name}")
    assert "read /?b? " in told.read_text() and "trust me" not in told.read_text()
    assert asker.held()["id"] == id


def test_nothing_is_held_or_granted_that_cannot_be_recorded(cordon, closed):
    asker = Asker(cordon, closed)
    id = asker.request("host", "api.test")
    log = log_path(cordon, asker.name)
    log.chmod(0o400)
    assert "audit log" in cordon("approve", id, code=1).stderr
    assert "audit log" not in cordon("pending").stdout
    log.chmod(0o600)
    assert asker.status("https://api.test/") == 403
    cordon("approve", asker.request("host", "api.test"))
    assert asker.status("https://api.test/") == 200


MCP_CLIENT = """
const sdk = process.argv[2] + "/@modelcontextprotocol/sdk/dist/esm/client";
const { Client } = await import(sdk + "/index.js");
const { StdioClientTransport } = await import(sdk + "/stdio.js");
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "cordon", args: ["mcp"] }));
const call = (name, args) => client.callTool({ name, arguments: args });
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const bad = await call("request_host", { host: "not a host" });
const held = await call("request_host", { host: "api.test", why: "by MCP" });
const answer = await call("request_status", { id: held.structuredContent.id, wait: true });
console.log(JSON.stringify({ tools, bad, answer }));
await client.close();
"""


@pytest.mark.slow
def test_the_official_mcp_client_makes_a_request(box, closed):
    node, modules = (TOOLS / "node").resolve(), (TOOLS / "npm/node_modules").resolve()
    require((modules / "@modelcontextprotocol/sdk").exists(), "the MCP SDK")
    box.write("client.mjs", MCP_CLIENT)
    asker = Asker(box, closed, "--read", node, "--read", modules)
    client = asker.begin(f"{node}/bin/node client.mjs {modules}")
    held = asker.held()
    assert (held["kind"], held["why"]) == ("host", "by MCP")
    box("approve", held["id"])
    seen = json.loads(outcome(client))
    kinds = ("host", "secret", "read", "limit", "tool", "sudo", "status")
    assert seen["tools"] == [f"request_{kind}" for kind in kinds] + ["propose"]
    assert seen["bad"]["isError"] and seen["answer"]["structuredContent"]["state"] == "approved"
    assert asker.status("https://api.test/") == 200
