"""Traffic that waits for a person: by a rule, as unlisted, or by its role."""

import select
import socket
import subprocess

import pytest
from harness.asking import STATUS, Asker, log_path, outcome
from harness.machine import wait_for

pytestmark = pytest.mark.sanitized

ROLES = [
    {"host": "issues.test", "role": "source"},
    {"host": "api.test", "methods": ["POST"], "role": "action"},
]


def test_an_unlisted_host_that_nobody_answers_for_is_refused_unseen(box, upstream):
    policy = box.policy(upstream.policy(hosts=["api.test"], approvals={"timeout": "300ms"}))
    done = box.run("curl -s -w %{http_code} https://api.test/", "--policy", policy, "--ask")
    assert "api.test:443" in done.stderr
    assert done.stdout.endswith("403") and "nobody answered" in done.stdout
    assert upstream.connections == 0


def test_held_traffic_goes_on_whole_once_and_only_once(box, upstream):
    asker = Asker(box, upstream.policy({"host": "api.test", "action": "ask"}))
    client, held = asker.hold("https://api.test/pay?token=hidden", "-d amount=3")
    assert held["kind"] == "traffic" and "POST api.test:443/pay " in held["summary"]
    assert held.pop("preview") == "?token=hidden amount=3"
    assert "hidden" not in str(held) and upstream.connections == 0
    box("approve", held["id"], "--once")
    assert outcome(client) == "200"

    client, again = asker.hold("https://api.test/pay?token=hidden", "-d amount=3")
    assert again["id"] != held["id"]
    box("reject", again["id"])
    assert outcome(client) == "403"
    assert [(r.path, r.body) for r in upstream.requests] == [("/pay?token=hidden", b"amount=3")]


def test_once_on_merged_traffic_releases_only_the_request_shown(cordon, upstream):
    asker = Asker(cordon, upstream.policy(hosts=["api.test"]), "--ask")
    first, held = asker.hold("https://api.test/shown")
    others = asker.begin(f"for i in 1 2 3; do {STATUS} https://api.test/other & done; wait")
    cordon("approve", held["id"], "--once")
    assert outcome(first) == "200"
    assert "/other" in asker.held()["summary"]
    assert [request.path for request in upstream.requests] == ["/shown"]
    cordon("approve", asker.held()["id"])
    assert outcome(others) == "200" * 3


def test_an_approval_covers_its_rule_for_this_box_only(cordon, upstream):
    rules = [{"host": "api.test", "paths": [f"/{name}/**"], "action": "ask"} for name in "ab"]
    asker = Asker(cordon, upstream.policy(*rules))
    clients = [asker.begin(f"{STATUS} https://api.test/a/{n}") for n in (1, 2)]
    wait_for(lambda: len(asker.pending()) == 2)
    cordon("approve", asker.pending()[0]["id"])
    assert [outcome(client) for client in clients] == ["200", "200"]
    assert [record["outcome"] for record in asker.records("decision")] == ["approved", "covered"]
    asker.restart()
    assert asker.status("https://api.test/a/3") == 200
    asker.hold("https://api.test/b/1")

    second = Asker(cordon, upstream.policy(*rules))
    cordon("approve", second.hold("https://api.test/a/1")[1]["id"], "--always")
    assert Asker(cordon, upstream.policy(*reversed(rules))).status("https://api.test/a/1") == 200


def test_a_client_that_gave_up_sends_nothing_and_finds_the_answer_later(cordon, upstream):
    asker = Asker(cordon, upstream.policy(hosts=["api.test"]), "--ask")
    asker.begin("echo $$ >pid; exec curl -s https://api.test/first")
    held = asker.held()
    asker.sh("kill $(cat pid)")
    wait_for(lambda: asker.records("request"), "the monitor to see the client go")
    cordon("approve", held["id"], "--once")
    client, other = asker.hold("https://api.test/other")
    cordon("reject", other["id"])
    assert outcome(client) == "403" and upstream.connections == 0
    assert asker.status("https://api.test/first") == 200
    asker.hold("https://api.test/first")


def test_a_tunnel_is_held_before_it_is_dialled(cordon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        rule = {"host": "db.test", "port": 5000, "tunnel": True, "action": "ask"}
        hosts = {"db.test": f"127.0.0.1:{server.getsockname()[1]}"}
        asker = Asker(cordon, {"network": {"rules": [rule], "hosts": hosts}})
        client = asker.begin("bash -c 'cat </dev/tcp/db.test/5000'")
        held = asker.held()
        assert "tunnel" in held["summary"] and "db.test:5000" in held["summary"]
        assert not select.select([server], [], [], 0)[0]
        cordon("approve", held["id"])
        server.settimeout(60)
        with server.accept()[0] as connection:
            connection.sendall(b"hello")
        assert outcome(client) == "hello"


def test_actions_ask_once_a_source_has_been_read_even_after_a_restart(box, upstream):
    asker = Asker(box, upstream.policy(*ROLES))
    assert asker.status("https://api.test/", "-d x") == 200
    assert asker.status("https://issues.test/1") == 200
    for _ in range(2):
        client, held = asker.hold("https://api.test/", "-d x")
        assert "has read from a source" in held["summary"]
        box("reject", held["id"])
        assert outcome(client) == "403"
        assert asker.status("https://issues.test/2") == 200
        asker.restart()
    assert len(upstream.seen("api.test")) == 1
    assert Asker(box, upstream.policy(*ROLES)).status("https://api.test/", "-d x") == 200


def test_an_approval_from_before_the_read_does_not_cover_what_follows(cordon, upstream):
    asker = Asker(cordon, upstream.policy(ROLES[0], ROLES[1] | {"action": "ask"}))
    cordon("approve", asker.hold("https://api.test/", "-d x")[1]["id"])
    assert asker.status("https://api.test/", "-d x") == 200
    assert asker.status("https://issues.test/1") == 200
    asker.hold("https://api.test/", "-d x")


def test_a_method_override_neither_hides_a_read_nor_disguises_an_action(cordon, upstream):
    source = {"host": "issues.test", "methods": ["GET"], "role": "source"}
    asker = Asker(
        cordon, upstream.policy(source, "issues.test", {"host": "api.test", "role": "action"})
    )
    post_as = "-d x -H X-HTTP-Method-Override:"
    assert asker.status("https://issues.test/", f"{post_as}GET") == 403
    assert asker.status("https://api.test/", f"{post_as}DELETE") == 403
    assert asker.status("https://issues.test/", f"{post_as}PATCH") == 200


def test_a_push_is_summarised_and_approved_by_its_refs(cordon, upstream, tmp_path):
    def git(*words, **options):
        command = ["git", *words, tmp_path]
        return subprocess.run(command, capture_output=True, check=True, **options).stdout

    def serve(request):
        if request.method == "GET":
            refs = git("receive-pack", "--stateless-rpc", "--advertise-refs")
            body, kind = b"001f# service=git-receive-pack\n0000" + refs, "advertisement"
        else:
            body, kind = git("receive-pack", "--stateless-rpc", input=request.body), "result"
        request.reply(body, headers={"Content-Type": f"application/x-git-receive-pack-{kind}"})

    git("init", "--bare")
    upstream.on("/", serve)
    cordon.commit({"a": "a"})
    rules = ["git.test", {"host": "git.test", "methods": ["POST"], "action": "ask"}]
    asker = Asker(cordon, upstream.policy(*rules))
    push = "git push -q https://git.test/acme/app.git"
    client = asker.begin(f"{push} HEAD:refs/heads/fix HEAD:refs/tags/v1")
    summary = asker.held()["summary"]
    assert "git.test:443/acme/app.git (refs/heads/fix, refs/tags/v1)" in summary
    assert b"refs/heads/fix" not in git("ls-remote")
    cordon("approve", asker.held()["id"])
    assert client.wait(60) == 0

    client = asker.begin(f"{push} HEAD:refs/heads/main")
    cordon("reject", asker.held()["id"])
    assert client.wait(60) != 0
    asker.begin(f"{push} :refs/heads/fix $(seq -f HEAD:refs/tags/t%g 52)")
    held = asker.held()
    assert "delete:refs/heads/fix" in held["grant"]["push"]["refs"]
    assert "Warning: it pushes 3 more refs" in held["summary"]
    assert b"refs/heads/fix" in git("ls-remote") and b"heads/main" not in git("ls-remote")


PUSH_URL = "https://git.test/app.git/git-receive-pack"


def push_body(ref):
    """curl's option for the start of a push to that ref."""
    command = f"{'0' * 40} {'1' * 40} {ref}"
    return f"-d '{len(command) + 4:04x}{command}0000'"


def test_once_on_a_push_to_an_unlisted_host_is_for_the_refs_shown(cordon, upstream):
    asker = Asker(cordon, upstream.policy(hosts=["git.test"]), "--ask")
    asker.begin(f"echo $$ >pid; exec curl -s {push_body('refs/heads/fix')} {PUSH_URL}")
    held = asker.held()
    assert "(refs/heads/fix)" in held["summary"]
    asker.sh("kill $(cat pid)")
    wait_for(lambda: asker.records("request"), "the monitor to see the client go")
    cordon("approve", held["id"], "--once")
    client, other = asker.hold(PUSH_URL, push_body("refs/heads/main"))
    cordon("reject", other["id"])
    assert outcome(client) == "403" and upstream.connections == 0
    assert asker.status(PUSH_URL, push_body("refs/heads/fix")) == 200


def test_a_push_whose_refs_cannot_be_read_is_approved_only_once(cordon, upstream):
    asker = Asker(cordon, upstream.policy({"host": "git.test", "action": "ask"}))
    client, held = asker.hold(PUSH_URL, "-d unreadable")
    assert "UNREADABLE-REFS" in held["summary"]
    cordon("approve", held["id"], "--always")
    assert outcome(client) == "200" and cordon.json("grants", asker.name) == []
    assert asker.hold(PUSH_URL, "-d unreadable")[1]["id"] != held["id"]


def test_only_a_post_is_shown_as_a_push(cordon, upstream):
    asker = Asker(cordon, upstream.policy({"host": "git.test", "action": "ask"}))
    for method, start in [("DELETE", "DELETE git.test"), ("POST", "git push")]:
        _, held = asker.hold(PUSH_URL, f"-X {method} {push_body('refs/heads/fix')}")
        assert held["summary"].startswith(start)
        cordon("reject", held["id"])


def test_a_request_that_cannot_be_recorded_is_not_sent(box, upstream):
    asker = Asker(box, upstream.policy("api.test"))
    script = f"{STATUS} https://api.test/1; read go; {STATUS} https://api.test/2"
    client = box.start("exec", asker.name, "--", "sh", "-c", script, stdin=subprocess.PIPE)
    wait_for(lambda: upstream.requests)
    log_path(box, asker.name).unlink()
    assert client.communicate("\n", timeout=60)[0] == "200403"
    assert [request.path for request in upstream.requests] == ["/1"]
