"""A restriction holds as its writer meant it, until a person lifts it."""

import hashlib
import json
import os
import random
import subprocess
import threading
from pathlib import Path

import pytest
from harness.asking import STATUS, Asker, outcome
from harness.machine import CHECKOUT, PATIENCE, wait_for
from harness.traffic import replace_program

PROJECT = ".cordon.yaml"
SEEDS = range(int(os.environ.get("CORDON_POLICY_SEEDS", "6")))


def rules(*items):
    return {"network": {"rules": list(items)}}


def write_project(cordon, policy):
    return cordon.write(PROJECT, policy if isinstance(policy, str) else json.dumps(policy))


def write_own(cordon, policy):
    return cordon.write(cordon.config / "policy.yaml", json.dumps(policy))


def action(cordon, url, *flags, method="GET"):
    return cordon.json("why", *flags, method, url, code=None)["action"]


def status(cordon, url, *flags):
    return int(cordon.run(f"{STATUS} {url}", *flags, code=None).stdout)


@pytest.mark.parametrize("verdict", ["deny", "ask"])
def test_a_path_cannot_be_respelt_past_a_rule(cordon, verdict):
    restriction = {"host": "a.test", "paths": ["/repos/acme/prod/**", "/admin", "/Keys/"]}
    write_own(cordon, rules(restriction | {"action": verdict}))
    spellings = ["/repos/Acme/prod/x", "/repos/acme/prod", "/admin/", "/ADMIN;x=1", "/%2561dmin"]
    for path in [*spellings, "/keys"]:
        assert action(cordon, f"https://a.test{path}", "--allow", "a.test") == verdict
        assert action(cordon, f"https://a.test{path}") == "deny"
    for path in ("/repos/acme/production", "/administrator", "/admin/x"):
        assert action(cordon, f"https://a.test{path}", "--allow", "a.test") == "allow"


def test_a_deny_rule_without_a_port_covers_every_port(cordon, upstream):
    allowed = [{"host": "*.corp.test", "port": port} for port in (80, 443)]
    policy = upstream.policy(*allowed, {"host": "vault.corp.test", "action": "deny"})
    policy["network"]["hosts"] = upstream.network("vault.corp.test", "wiki.corp.test")["hosts"]
    flags = ["--policy", cordon.policy(policy)]
    assert status(cordon, "http://vault.corp.test/", *flags) == 403
    assert status(cordon, "http://wiki.corp.test/", *flags) == 200
    assert not upstream.seen("vault.corp.test")


@pytest.mark.parametrize(("port", "code"), [(22, 0), (8443, 2)])
def test_a_tunnel_cannot_carry_requests_past_a_deny_rule(cordon, port, code):
    deny = {"host": "a.test", "paths": ["/admin"], "action": "deny"}
    policy = cordon.policy(rules(deny, {"host": "a.test", "port": port, "tunnel": True}))
    said = cordon("why", "--policy", policy, f"tcp://a.test:{port}", code=code).stderr
    assert code == 0 or "give the deny rule a port" in said


def deny(text):
    return f"network:\n  rules: [{{host: a.test, action: deny, {text}}}]\n"


IDLE = {
    r"secrets\k.pem": "parted by /",
    r"secrets\*": "parted by /",
    '"*.{pem,key}"': "braces",
    "secrets, other": "its own item",
    "“secrets”": "quotes",
    "‘secrets’": "quotes",
    "secrets\u00a0": "no-break space",
    "secrets\u200b": "invisible",
    "../project/secrets": "without ..",
    "$PWD/secrets": "not expanded",
    '"#secrets"': "comment",
    ".": "everything",
    ".git/": "history",
}
MISTAKES = {f"files:\n  hide: {text}\n": fix for text, fix in IDLE.items()} | {
    deny("methods: [ALL]"): "leave methods out",
    deny("methods: [DELTE]"): "did you mean DELETE",
    deny('paths: ["/admin/{id}"]'): "write *",
    deny('paths: ["/admin/.*"]'): "write /**",
    deny('paths: ["/users/:id"]'): "write *",
    deny('paths: ["/a|/b"]'): "its own item",
    deny('paths: ["/admin\u00a0"]'): "no-break space",
}


@pytest.mark.parametrize(("text", "fix"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_restriction_that_cannot_take_effect_is_an_error(cordon, text, fix):
    path = write_project(cordon, text)
    for verb, code in [(["policy", "check", path], 2), (["trust"], 2), (["run", "true"], 125)]:
        said = cordon(*verb, code=code).stderr
        assert said.startswith(f"cordon: {path}:2: ") and fix in said


@pytest.mark.parametrize("pattern", ["./secrets", "{}/secrets", "{}/../link/secrets/", r"se\,\[x"])
def test_a_pattern_hides_what_it_plainly_means(cordon, pattern):
    name = "se,[x" if "[" in pattern else "secrets"
    cordon.write(f"{name}/k", "hidden\n")
    cordon.write("other/k", "shown\n")
    cordon.host("ln -s project ../link")
    pattern = pattern.format(cordon.workspace).replace("project/../", "")
    path = write_project(cordon, {"files": {"hide": [pattern]}})
    assert "matches nothing" not in cordon("policy", "check", path).stderr
    assert cordon.run("cat */k").stdout == "shown\n"


def test_a_pattern_that_matches_nothing_gets_a_notice(cordon):
    cordon.write("secrets/deep/k.pem", "")
    path = write_project(cordon, "files:\n  hide:\n    - secrets\n    - '*.pem'\n    - secerts\n")
    for verb in (["policy", "check", path], ["trust"]):
        [notice] = [line for line in cordon(*verb).stderr.splitlines() if "nothing" in line]
        assert notice.startswith(f"cordon: {path}:5: 'secerts'")


def test_an_untrusted_file_narrows_and_grants_nothing(cordon):
    own = {"limits": {"memory": "2G", "pids": 9000}, "tier": "microvm"}
    write_own(cordon, own | {"network": {"unlisted": "ask", "rules": [{"host": "*.ok.test"}]}})
    cordon.write(cordon.config / "profiles/strict.yaml", deny("port: 1").replace("a.", "p.ok."))
    network = rules(
        {"host": "no.ok.test", "action": "deny"},
        {"host": "ask.ok.test", "action": "ask", "private": True},
        {"host": "ask.test", "action": "ask"},
        {"host": "act.test", "role": "action"},
        {"host": "more.test"},
    )["network"] | {"unlisted": "deny"}
    files = {"hide": ["a", "!.env"], "show": [".envrc"], "read": ["/opt"]}
    limits = {"memory": "4G", "time": "1h"}
    wishes = {"tier": "process", "extends": ["strict"], "env": {"pass": ["KEY"]}}
    write_project(cordon, wishes | {"network": network, "files": files, "limits": limits})
    hosts = ["ok.ok.test", "no.ok.test", "ask.ok.test", "ask.test", "act.test", "more.test"]
    verdicts = [action(cordon, f"https://{host}/") for host in hosts]
    assert verdicts == ["allow", "deny", "ask", "deny", "deny", "deny"]
    policy = cordon.json("policy", "show")
    assert policy["files"] == {"hide": ["a"], "show": [], "read": [], "copy": []}
    assert [policy["limits"][key] for key in ("memory", "time", "pids")] == ["2G", "1h", 9000]
    assert (policy["tier"], policy["env"]["pass"]) == ("microvm", [])
    assert "p.ok.test" in [rule["host"] for rule in policy["network"]["rules"]]
    assert not any(rule["private"] for rule in policy["network"]["rules"])
    assert action(cordon, "https://no.ok.test/", "--no-project-policy") == "allow"


@pytest.mark.parametrize("workspace", ["app/sub", "."])
def test_a_projects_restrictions_hold_for_its_folders_and_its_parent(cordon, workspace):
    files = {"hide": ["/sub/keys", "*.sql", "sub/deep/x"], "show": [".env"]}
    network = rules({"host": "no.test", "action": "deny"}, {"host": "more.test"})
    cordon.write(f"app/{PROJECT}", json.dumps(network | {"files": files}))
    for name in ("keys", "deep/a.sql", "deep/x", ".env", "plain"):
        cordon.write(f"app/sub/{name}", "")
    cordon.host(f"cd app; git init -q; {cordon.program} trust")
    flags = ["--workspace", workspace]
    script = f"cd {cordon.workspace}/app/sub; find . -type f"
    assert cordon.run(script, *flags).stdout == "./plain\n"
    assert action(cordon, "https://no.test/", "--allow", "no.test", *flags) == "deny"
    assert action(cordon, "https://more.test/", *flags) == "deny"
    assert action(cordon, "https://more.test/", "--workspace", "app") == "allow"


TRUSTED = """\
tier: microvm
files: {hide: [notes]}
limits: {time: 1h}
network:
  rules:
    - {host: more.test}
    - {host: no.test, action: deny}
"""


def in_force(cordon, *flags):
    policy = cordon.json("policy", "show", *flags)
    denied = action(cordon, "https://no.test/", "--allow", "no.test", *flags) == "deny"
    return policy["tier"], policy["files"]["hide"], policy["limits"]["time"], denied


@pytest.mark.parametrize("edit", ["echo '# note' >>", "echo 'tier: process' >", "rm"])
def test_a_trusted_files_restrictions_outlast_an_edit_until_it_is_trusted(cordon, edit):
    write_project(cordon, TRUSTED)
    cordon("trust")
    assert action(cordon, "https://more.test/") == "allow"
    cordon.host(f"{edit} {PROJECT}")
    assert action(cordon, "https://more.test/") == "deny"
    for flags in ([], ["--no-project-policy"]):
        assert in_force(cordon, *flags) == ("microvm", ["notes"], "1h", True)
    [pin] = cordon.json("trust", "--list")
    assert (pin["workspace"], pin["state"]) == (
        str(cordon.workspace),
        "gone" if edit == "rm" else "changed",
    )
    shown = cordon("trust").stdout
    assert ("+# note" if "note" in edit else "-files: {hide: [notes]}") in shown.splitlines()
    assert in_force(cordon)[1:] == (
        (["notes"], "1h", True) if "note" in edit else ([], "unlimited", False)
    )


def test_a_trusted_file_that_cannot_be_read_cannot_be_passed_over(cordon):
    write_project(cordon, "files: {hide: [notes]}")
    cordon("trust")
    cordon.run("true", "--no-project-policy", "--name", "b")
    write_project(cordon, "{{{")
    for flags in ([], ["--no-project-policy"], ["--name", "b"]):
        assert "cordon trust" in cordon.run("true", *flags, code=125).stderr


def test_a_damaged_pin_stops_a_start_until_it_is_replaced(cordon):
    write_project(cordon, "files: {hide: [notes]}")
    cordon("trust")
    [pin] = (cordon.state / "trust").iterdir()
    pin.write_text(json.dumps(json.loads(pin.read_text()) | {"text": ""}))
    assert "damaged" in cordon.run("true", code=125).stderr
    cordon("trust")
    cordon.run("true")


def test_the_projects_file_is_parsed_by_a_confined_program(cordon):
    path = write_project(cordon, "files: {hide: [notes]}")
    parser = cordon.spawn([cordon.program.with_name("cordon-yaml")], stdin=subprocess.PIPE)
    wait_for(lambda: "Seccomp:\t2" in Path(f"/proc/{parser.pid}/status").read_text(), "its filter")
    cordon("policy", "check", path)
    replace_program(cordon, "cordon-yaml", "#!/bin/sh\necho taken over\n")
    for verb, code in [(["policy", "check", path], 2), (["trust"], 2), (["run", "true"], 125)]:
        assert "cordon-yaml could not read" in cordon(*verb, code=code).stderr


@pytest.mark.parametrize("write", [write_own, write_project])
def test_a_restart_is_under_the_current_rules(cordon, upstream, write):
    policy = cordon.policy(upstream.policy({"host": "api.test"}))
    assert status(cordon, "https://api.test/", "--name", "b", "--policy", policy) == 200
    write(cordon, rules({"host": "api.test", "action": "deny"}, {"host": "new.test"}))
    assert status(cordon, "https://api.test/", "--name", "b") == 403
    assert "new.test" not in cordon("policy", "show", "b").stdout
    write(cordon, {})
    if write is write_project:
        assert status(cordon, "https://api.test/", "--name", "b") == 403
        cordon("trust")
    assert status(cordon, "https://api.test/", "--name", "b") == 200


def test_a_restart_takes_the_projects_lower_limits_unless_a_flag_set_them(cordon):
    cordon.run("true", "--name", "b", "--time", "2h")
    write_project(cordon, {"limits": {"time": "1h", "upload": "1M", "pids": 9000}})
    limits = cordon.json("policy", "show", "b")["limits"]
    assert (limits["time"], limits["upload"], limits["pids"]) == ("2h", "1M", 4096)


@pytest.mark.parametrize("path", ["docs/notes", "large/deep/notes"])
def test_a_restart_is_refused_only_for_a_pattern_that_hides_what_the_box_has(cordon, path):
    cordon.commit({".gitignore": "large/\n"})
    cordon.write(path, "given")
    cordon.host("mkdir -p large; cd large; seq 600 | xargs touch")
    cordon.run("true", "--name", "b")
    write_project(cordon, {"files": {"hide": ["other"]}})
    cordon.run("true", "--name", "b")
    file = write_project(cordon, {"files": {"hide": ["notes"]}})
    said = cordon.run("true", "--name", "b", code=125).stderr
    assert f"{file}:1" in said and path in said
    write_project(cordon, {})
    assert cordon.run(f"cat {path}", "--name", "b").stdout == "given"


def routes(upstream):
    return {"network": upstream.network("api.test")}


def granted(box, *scope):
    request = box.request("host", "api.test")
    box.cordon("approve", request, *scope)
    assert box.status("https://api.test/") == 200
    return request


def test_revoking_takes_a_grant_from_running_stopped_and_later_boxes(cordon, upstream):
    first = Asker(cordon, routes(upstream))
    grant = granted(first, "--always")
    stopped, own = (
        Asker(cordon, routes(upstream)),
        Asker(cordon, upstream.policy({"host": "api.test"})),
    )
    stopped.restart()
    assert stopped.status("https://api.test/") == 200
    cordon("stop", "--time", "0", stopped.name)
    cordon("grants", "--revoke", grant)
    stopped.restart()
    boxes = [first, stopped, Asker(cordon, routes(upstream)), own]
    assert [box.status("https://api.test/") for box in boxes] == [403, 403, 403, 200]
    assert first.records("revoked")[0]["grant"]["host"] == "api.test"


@pytest.mark.parametrize("running", [True, False])
def test_a_boxs_own_grant_is_listed_and_can_be_revoked(cordon, upstream, running):
    box, other = Asker(cordon, routes(upstream)), Asker(cordon, routes(upstream))
    grant, kept = granted(box), granted(other)
    assert cordon.json("grants") == []
    [entry] = cordon.json("grants", box.name)
    assert (entry["id"], entry["scope"], entry["box"]) == (grant, "box", box.name)
    assert {line.split()[0] for line in cordon("grants", "--all").stdout.splitlines()} == {
        grant,
        kept,
    }
    if not running:
        cordon("stop", "--time", "0", box.name)
    cordon("grants", "--revoke", grant, cwd="/")
    assert not running or box.status("https://api.test/") == 403
    box.restart()
    assert (box.status("https://api.test/"), other.status("https://api.test/")) == (403, 200)
    cordon("grants", "--revoke", grant, code=1)


@pytest.mark.parametrize("is_needed", [True, False])
def test_revoking_cuts_a_stream_that_needs_the_grant(cordon, upstream, is_needed):
    revoked = threading.Event()

    def pieces():
        yield "first\n"
        revoked.wait(PATIENCE)
        yield "second\n"

    upstream.on("/stream", lambda request: request.stream(pieces()))
    grant = granted(Asker(cordon, routes(upstream)), "--always")
    box = Asker(cordon, routes(upstream) if is_needed else upstream.policy("api.test"))
    client = box.begin("curl -sN https://api.test/stream")
    assert client.stdout.readline() == "first\n"
    cordon("grants", "--revoke", grant)
    assert box.status("https://api.test/") == (403 if is_needed else 200)
    revoked.set()
    assert outcome(client) == ("" if is_needed else "second\n")


def test_revoked_traffic_asks_again(cordon, upstream):
    box = Asker(cordon, upstream.policy({"host": "api.test", "action": "ask"}))
    client, held = box.hold("https://api.test/")
    cordon("approve", held["id"])
    assert (outcome(client), box.status("https://api.test/")) == ("200", 200)
    cordon("grants", "--revoke", held["id"])
    assert box.hold("https://api.test/")[1]["id"] != held["id"]


def test_revoking_a_limit_lowers_it_and_a_flag_ends_it(cordon):
    box = Asker(cordon, None, "--time", "1h")

    def raise_limit():
        cordon("approve", request := box.request("limit", "time=5h"))
        return request

    def limit():
        return box.records("policy")[-1]["policy"]["limits"]["time"]

    cordon("grants", "--revoke", raise_limit())
    assert limit() == "1h"
    raise_limit()
    box.restart()
    assert limit() == "5h"
    cordon("stop", "--time", "0", box.name)
    cordon.run("true", "--name", box.name, "--time", "2h")
    assert (limit(), cordon.json("grants", box.name)) == ("2h", [])


def test_revoking_a_path_stops_the_box_that_has_it(cordon):
    lent = cordon.write(cordon.home / "lent/file", "text")
    box = Asker(cordon)
    cordon("approve", grant := box.request("read", lent.parent))
    box.restart()
    assert box.sh(f"cat {lent}").stdout == "text"
    assert f"stopped box {box.name}" in cordon("grants", "--revoke", grant).stderr
    cordon("wait", box.name, code=125)
    assert "No such file" in cordon.run(f"cat {lent}", "--name", box.name, code=1).stderr


@pytest.mark.parametrize("sample", ["0.1-granted", "pin-2-granted"])
def test_stored_grants_and_pins_open_whole(cordon, upstream, sample):
    """The box has api.test by --always, own.test for itself, and traffic to ask.test."""
    archive = CHECKOUT / f"tests/samples/{sample}.tar.gz"
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    adopt(cordon)
    hosts = ["api.test", "own.test", "ask.test"]
    flags = ["--name", "sample", "--policy", cordon.policy({"network": upstream.network(*hosts)})]
    entries = {entry["grant"]["host"]: entry["id"] for entry in cordon.json("grants", "sample")}
    assert set(entries) == set(hosts)
    assert [status(cordon, f"https://{host}/", *flags) for host in hosts] == [200] * 3
    cordon("grants", "--revoke", entries["api.test"])
    assert [status(cordon, f"https://{host}/", *flags) for host in hosts] == [403, 200, 200]
    assert cordon.json("trust", "--list")[0]["state"] == "trusted"
    write_project(cordon, "")
    assert cordon.json("policy", "show")["files"]["hide"] == ["notes"]


def adopt(cordon):
    """Files of the state folder are named for a hash of their workspace's path."""
    path = str(cordon.workspace).encode()
    names = {"trust": hashlib.sha256(path), "grants": hashlib.blake2b(path, digest_size=16)}
    for folder, name in names.items():
        [file] = (cordon.state / folder).glob("*.json")
        file.rename(file.with_stem(name.hexdigest()))
    for file in [*cordon.state.glob("[tg]r*/*.json"), *cordon.state.glob("boxes/*/box.json")]:
        moved = {"workspace": path.decode()} | ({"uid": cordon.uid} if file.stem == "box" else {})
        file.write_text(json.dumps(json.loads(file.read_text()) | moved))
    cordon.own(cordon.home)
    cordon("apply", "sample", "--into", ".")


HOSTS = ["a.test", "b.test"]
PATHS = ["/x", "/X/", "/x/y", "/z"]
REQUESTS = [
    (method, f"{scheme}://{host}{path}")
    for method in ("GET", "POST")
    for scheme in ("http", "https")
    for host in HOSTS
    for path in PATHS
]
FILES = ["a.md", "b.log", "d/a.md", "d/c.log", ".env"]
PATTERNS = ["*.md", "*.log", "d/", "/a.md", "d/c.log", ".env"]
RANKS = {"deny": 0, "ask": 1, "allow": 2}


def random_policy(chance, actions):
    def rule():
        made = {"host": chance.choice([*HOSTS, "*.test"]), "action": chance.choice(actions)}
        options = {"port": [80, 443], "methods": ["GET", "POST"], "paths": ["/x", "/x/**", "/z"]}
        return made | {key: chance.choice(options[key]) for key in options if chance.random() < 0.4}

    hide = [chance.choice(["", "", "!"]) + pattern for pattern in chance.sample(PATTERNS, 2)]
    files = {"hide": hide, "show": chance.sample(PATTERNS, chance.randrange(2))}
    return rules(*(rule() for _ in range(chance.randrange(1, 6)))) | {"files": files}


def reach(cordon, *flags):
    """How far each request gets, and which files are there; None if the box does not start."""
    sending = [f"curl -s -X {' '.join(request)} > /tmp/{n} &" for n, request in enumerate(REQUESTS)]
    script = f"""ls {" ".join(FILES)}; echo --; {" ".join(sending)} wait
        for n in $(seq 0 {len(REQUESTS) - 1}); do tr -d '\\n' < /tmp/$n; echo; done"""
    result = cordon.run(script, *flags, code=None)
    if result.returncode == 125:
        assert "already given" in result.stderr or PROJECT in result.stderr
        return None
    files, _, replies = result.stdout.partition("--\n")
    verdicts = [
        "allow" if reply == "arrived" else "ask" if "nobody answered" in reply else "deny"
        for reply in replies.splitlines()
    ]
    assert len(verdicts) == len(REQUESTS)
    return {path: 2 * (path in files.split()) for path in FILES} | {
        request: RANKS[verdict] for request, verdict in zip(REQUESTS, verdicts, strict=True)
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_no_edit_and_no_restart_lifts_a_restriction(cordon, upstream, seed):
    chance = random.Random(seed)
    upstream.on("/", lambda request: request.reply("arrived"))
    for path in FILES:
        cordon.write(path, "content")
    own = random_policy(chance, ["allow"] * 5 + ["ask", "deny"])
    own["network"]["rules"] += [{"host": "a.test"}, {"host": "*.test", "port": 80}]
    own["network"] |= {key: upstream.network(*HOSTS)[key] for key in ("hosts", "ca")}
    write_own(cordon, own | {"approvals": {"timeout": "50ms"}})
    unnarrowed = reach(cordon)
    write_project(cordon, random_policy(chance, list(RANKS)))
    untrusted = reach(cordon)
    assert all(untrusted[key] <= unnarrowed[key] for key in untrusted)
    cordon("trust")
    trusted = last_run = reach(cordon, "--name", "b")
    assert RANKS["allow"] in unnarrowed.values() and min(trusted.values()) < RANKS["allow"]
    for _ in range(3):
        edit = chance.choice(["echo '# note' >>", "rm -f", "echo '[' >", "", "", ""])
        cordon.host(f"{edit} {PROJECT}") if edit else write_project(
            cordon, random_policy(chance, list(RANKS))
        )
        new, again = reach(cordon), reach(cordon, "--name", "b")
        assert not new or all(new[key] <= trusted[key] for key in new)
        assert not again or all(again[key] <= last_run[key] for key in again)
        last_run = again or last_run
    write_project(cordon, "")
    cordon("trust")
    assert reach(cordon) == unnarrowed
