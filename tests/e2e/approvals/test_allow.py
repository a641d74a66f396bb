"""`cordon allow`, and the refusals that name it."""

import json
import re
import shlex

import pytest
from harness.asking import STATUS, Asker, outcome, records
from harness.machine import wait_for
from harness.terminal import Terminal

pytestmark = pytest.mark.sanitized


def suggested(text):
    return re.findall(r"`(cordon allow [^`]*)`", text)


def test_allow_opens_one_host_at_once_until_it_is_revoked(box, upstream):
    asker = Asker(box, upstream.policy(hosts=["api.test", "other.test"]))
    asker.sh("cordon allow api.test", code=None)
    assert asker.status("https://api.test/") == 403
    grant = box.json("allow", "API.test")
    assert (asker.status("https://api.test/"), asker.status("https://other.test/")) == (200, 403)
    assert box.json("allow", asker.name, "api.test:443")["id"] is None

    [decision] = json.loads(box("receipt").stdout)["approvals"]
    assert (decision["id"], decision["outcome"]) == (grant["id"], "approved")
    assert decision["grant"] == {"kind": "host", "host": "api.test", "port": 443}
    asker.restart()
    assert asker.status("https://api.test/") == 200
    assert [each["id"] for each in box.json("grants", asker.name)] == [grant["id"]]
    box("grants", "--revoke", grant["id"])
    assert asker.status("https://api.test/") == 403


def test_allow_in_a_stopped_box_holds_from_its_next_start(cordon, upstream):
    policy = cordon.policy(upstream.policy(hosts=["api.test", "a.wild.test"]))
    script = f"{STATUS} https://api.test/; {STATUS} https://a.wild.test/"
    done = cordon.run(script, "--name", "one", "--policy", policy)
    assert done.stdout == "403403"
    assert "next start" in cordon(*shlex.split(suggested(done.stderr)[0])[1:]).stderr
    cordon("allow", "one", "*.wild.test", "--always")
    assert cordon.run(script, "--name", "one").stdout == "200200"
    assert cordon.run(script, "--policy", policy).stdout == "403200"
    assert [r["scope"] for r in records(cordon, "one") if "scope" in r] == ["box", "always"]
    cordon("audit", "verify", "one")


def test_allow_never_passes_a_deny_or_an_ask_rule(cordon, upstream):
    rules = [
        {"host": "denied.test", "action": "deny"},
        {"host": "part.test", "paths": ["/admin/**"], "action": "deny"},
        {"host": "asks.test", "action": "ask"},
    ]
    asker = Asker(cordon, upstream.policy(*rules))
    assert "deny rule" in cordon("allow", "denied.test:8443", code=1).stderr
    assert "private: true" in cordon("allow", "10.1.2.3", code=1).stderr
    assert "does not override the deny rule" in cordon("allow", "part.test").stderr
    urls = ["https://denied.test/", "https://part.test/admin/a", "https://part.test/a"]
    assert [asker.status(url) for url in urls] == [403, 403, 200]
    _, held = asker.hold("https://asks.test/")
    assert "does not override the ask rule" in cordon("allow", "asks.test").stderr
    assert asker.held()["id"] == held["id"]
    cordon("stop", "--time", "0")
    cordon("allow", "denied.test", "--always", code=1)
    assert cordon.json("grants") == []


def test_allow_releases_what_is_held_for_that_host(cordon, upstream):
    fallback = {"host": "api.test", "paths": ["/v1/**"], "action": "ask", "fallback": True}
    asker = Asker(cordon, upstream.policy(fallback, hosts=["other.test"]), "--ask")
    clients = [asker.begin(f"{STATUS} https://api.test/{path}") for path in ("a", "v1/a")]
    request = asker.begin("cordon request host api.test --wait >/dev/null 2>&1; echo $?")
    asker.begin(f"{STATUS} https://other.test/")
    wait_for(lambda: len(asker.pending()) == 4)
    cordon("allow", "api.test")
    assert [outcome(each) for each in (*clients, request)] == ["200", "200", "0\n"]
    assert asker.held()["grant"]["host"] == "other.test"


def test_what_is_no_host_is_a_usage_error(cordon):
    cordon.run("true", "--name", "one")
    for words in ("https://a.test/", "a b", "a.test:0", "a.test:65536", "*", "", "\x1b[2J", "one"):
        assert "\x1b" not in cordon("allow", words, code=2).stderr
    cordon("allow", code=2)
    cordon("allow", "absent", "a.test", code=1)
    assert cordon.json("grants", "one") == []
    cordon("allow", "one", "[2606:4700::1]:8443")


def test_a_refusal_names_only_an_allow_that_lifts_it_and_is_safe_to_paste(cordon, upstream):
    rules = [{"host": "denied.test", "action": "deny"}, {"host": "get.test", "methods": ["GET"]}]
    policy = cordon.policy(upstream.policy(*rules))
    script = """
        curl -s https://denied.test/ http://plain.test/ http://--always/
        curl -s -d a https://get.test/
        curl -s -x "$http_proxy" --request-target 'http://a$(id).test/' http://b.test/
    """
    commands = ["cordon allow one plain.test:80", "cordon allow one get.test"]
    with Terminal(cordon, [cordon.program, "watch"]) as watch:
        wait_for(watch.read)
        done = cordon.run(script, "--name", "one", "--policy", policy)
        watch.expect("exit_code=0")
        assert suggested(str(watch.read())) == commands
    assert "refused denied.test" in done.stderr and "refused --always" in done.stderr
    assert suggested(done.stderr) == commands
    cordon("allow", "one", "get.test")
    assert [r["allow"] for r in cordon.json("show")["refusals"] if r["allow"]] == commands[:1]
    assert suggested(cordon.run(script, "--rm", "--policy", policy).stderr) == []
