"""The audit log, receipts, and policies that are learned from a log."""

import json
import random
import re
import signal

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from harness.asking import STATUS, Asker, log_path, outcome, records
from harness.machine import wait_for

KEY = "made-up-key-0123456789"
SECRETS = {"api": {"env": "API_KEY"}}


@pytest.fixture
def logged(cordon, upstream):
    """The log of a box named job, which used a secret, was refused, and changed a file."""
    cordon("secret", "set", "api", input=KEY)
    policy = upstream.policy({"host": "api.test", "secret": "api"}, secrets=SECRETS)
    script = """curl -s -H "x-api-key: $API_KEY" -d the-body 'https://api.test/a?the-query'
                curl -s 'https://other.test/b?the-query'; date >made"""
    cordon.write("job.sh", script)
    cordon.run("sh job.sh", "--name", "job", "--policy", cordon.policy(policy))
    return log_path(cordon, "job")


def test_the_log_says_what_happened_and_holds_nothing_private(cordon, logged):
    cordon("apply", "job")
    log = records(cordon)
    assert [record["seq"] for record in log] == list(range(1, len(log) + 1))
    events = "created start policy selfcheck request request stop apply"
    assert [record["event"] for record in log] == events.split()
    assert [record["event"] for record in log if record["source"] == "box"] == ["selfcheck"]
    assert not re.search(f"{KEY}|the-body|the-query", logged.read_text())
    shown = cordon("audit", "job").stdout
    assert "allowed POST https://api.test/a with the secret api" in shown
    assert "refused GET https://other.test/b" in shown
    assert cordon.json("audit", "verify")["head"] == log[-1]["mac"]


def tamperings(content, rng):
    lines = content.splitlines(keepends=True)
    for i in range(len(lines)):
        yield f"drop {i}", b"".join(lines[:i] + lines[i + 1 :])
        yield f"repeat {i}", b"".join(lines[: i + 1] + lines[i:])
        yield f"keep {i}", b"".join(lines[:i])
    for _ in range(40):
        at = rng.randrange(len(content))
        changed = bytes([content[at] ^ rng.randrange(1, 256)])
        yield f"change byte {at}", content[:at] + changed + content[at + 1 :]
        yield f"lose byte {at}", content[:at] + content[at + 1 :]
        yield f"cut at {at}", content[:at]
        if (order := rng.sample(lines, len(lines))) != lines:
            yield "reorder", b"".join(order)
    yield "cut the last newline", content[:-1]
    yield "add a record", content + lines[-1].replace(b'"seq":', b'"seq":1')
    yield "add a scrap", content + b"x"
    yield "CRLF", content.replace(b"\n", b"\r\n")


def test_verify_catches_every_change_drop_reordering_and_cut(cordon, logged):
    content = logged.read_bytes()
    for what, tampered in tamperings(content, random.Random(6)):
        logged.write_bytes(tampered)
        done = cordon("audit", "verify", "job", code=None)
        assert (done.returncode, done.stdout) == (1, "") and logged.name in done.stderr, what
    cordon("receipt", "job", code=1)
    cordon("policy", "learn", "job", code=1)
    logged.write_bytes(content)
    assert "not closed" not in cordon("audit", "verify", "job").stdout


def test_a_log_needs_its_own_head_and_its_own_key(cordon, logged):
    cordon.run("true", "--name", "other")
    other, head = log_path(cordon, "other"), logged.with_suffix(".head")
    other.write_bytes(logged.read_bytes())
    other.with_suffix(".head").write_bytes(head.read_bytes())
    assert cordon.json("audit", "verify", "other", code=1)["valid"] is False
    cordon("audit", "verify", "job")
    head.unlink()
    assert "head file" in cordon("audit", "verify", "job", code=1).stderr
    logged.unlink()
    cordon("audit", "verify", "job", code=1)


def test_the_log_of_a_killed_box_verifies_and_says_it_was_not_closed(box, upstream):
    flags = ["--tier", box.tier, "--name", "job", "--policy", box.policy(upstream.policy("a.test"))]
    monitor = box.start("run", *flags, "curl", "-so/dev/null", "https://a.test/[1-9999999]")
    wait_for(lambda: len(upstream.requests) > 20)
    assert "still running" in box("audit", "verify", "job").stdout
    monitor.send_signal(signal.SIGKILL)
    monitor.wait()
    wait_for(lambda: not box.json("ps"))
    assert "not closed" in box("audit", "verify", "job").stdout
    assert box.json("audit", "verify", "job")["closed"] is False
    recorded = {record.get("path") for record in records(box, "job")}
    assert recorded >= {request.path for request in upstream.requests}
    box.run("true", "--name", "job")
    assert "1 earlier run was not closed" in box("audit", "verify", "job").stdout


def test_a_log_outlives_its_box_and_a_new_master_key(cordon):
    cordon("secret", "set", "api", input=KEY)
    for code in (3, 4):
        cordon.run(f"exit {code}", "--rm", "--name", "gone", code=code)
    key = cordon("receipt", "key").stdout
    cordon("secret", "rotate-key")
    log = records(cordon, "gone")
    assert log[-1]["exit_code"] == 4 and cordon("receipt", "key").stdout == key
    assert records(cordon) == records(cordon, log[0]["box"][:6]) == log
    cordon("audit", "verify", "gone")
    assert cordon.json("receipt", "gone")["diff"] == {"digest": None}
    assert "no box" in cordon("audit", "never", code=1).stderr


def test_follow_prints_records_as_they_come_and_ends_with_the_box(cordon):
    asker = Asker(cordon)
    follower = cordon.start("audit", asker.name, "--follow", "--json")
    assert json.loads(follower.stdout.readline())["event"] == "created"
    id = asker.request("host", "api.test")
    assert any(json.loads(line).get("id") == id for line in follower.stdout)
    cordon("stop", "--time", "0", asker.name)
    assert json.loads(follower.stdout.readlines()[-1])["event"] == "stop"
    assert follower.wait(60) == 0


def test_a_receipt_binds_the_run_and_verifies_with_only_the_public_key(box, new_machine):
    asker = Asker(box)
    id = asker.request("host", "api.test")
    box("approve", id)
    asker.sh("date >made")
    box("stop", "--time", "0", asker.name)
    text, key = box("receipt").stdout, box("receipt", "key").stdout.strip()
    receipt = json.loads(text)
    assert receipt["tier"] == box.tier and ("runsc" in receipt["engines"]) == (box.tier == "gvisor")
    assert receipt["selfcheck"]["checks"] and all(receipt["selfcheck"]["checks"].values())
    assert [rule["host"] for rule in receipt["policy"]["network"]["rules"]] == ["api.test"]
    assert [(a["id"], a["outcome"]) for a in receipt["approvals"]] == [(id, "approved")]
    assert receipt["audit"]["head"] == records(box)[-1]["mac"] and receipt["audit"]["closed"]
    assert receipt["diff"]["digest"] == box.json("diff")["digest"]

    stranger = new_machine()
    stranger.write("key", f"\ufeff{key}\r\n")
    stranger.write("receipt.json", text)
    for given in (key, "key"):
        assert asker.name in stranger("receipt", "verify", "receipt.json", "--key", given).stdout
    assert not stranger.state.exists()
    own_key = stranger("receipt", "key").stdout.strip()
    stranger("receipt", "verify", "receipt.json", "--key", own_key, code=1)

    # As docs/internals/formats.md describes it.
    signature = bytes.fromhex(receipt.pop("signature"))
    signed = "cordon-receipt\n" + json.dumps(receipt, sort_keys=True, separators=(",", ":"))
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, signed.encode())


def test_a_changed_receipt_does_not_verify(cordon, logged):
    text, key = cordon("receipt").stdout, cordon("receipt", "key").stdout.strip()
    receipt, rng = json.loads(text), random.Random(6)

    def verify(content, code, *flags):
        cordon("receipt", "verify", "-", *(flags or ("--key", key)), input=content, code=code)

    verify(json.dumps(dict(reversed(receipt.items())), indent=7).replace("\n", "\r\n"), 0)
    verify("\ufeff" + text, 0)
    for field in receipt:
        verify(json.dumps(receipt | {field: 0}), 1)
        verify(json.dumps({k: v for k, v in receipt.items() if k != field}), 1)
    for at in rng.sample(range(len(text)), 40):
        verify(text[:at] + chr(ord(text[at]) ^ 1) + text[at + 1 :], 1)
    for content in ("", "[]", text + text, '{"tier": "vm",' + text[1:], '{"x": 1,' + text[1:]):
        verify(content, 1)
    verify(text, 2, "--json")
    verify(text, 2, "--key", key[:-2])
    cordon("receipt", "verify", "absent", "--key", key, code=2)


JOB = f"""{STATUS} -H "x-api-key: $API_KEY" 'https://api.test/users/1?page=2'
          {STATUS} -H "x-api-key: $API_KEY" -d x https://api.test/notes
          {STATUS} https://cdn.test/@team%2flib"""


def test_a_learned_policy_reruns_the_job_and_allows_no_more(box, upstream):
    for name in ("api", "spare"):
        box("secret", "set", name, input=KEY + name)
    secrets = SECRETS | {"spare": {"env": "SPARE"}}
    rules = [{"host": "api.test", "secret": "api"}, {"host": "unused.test", "secret": "spare"}]
    asker = Asker(box, upstream.policy(*rules, hosts=["cdn.test"], secrets=secrets), "--ask")
    job = asker.begin(JOB)
    box("approve", asker.held()["id"])
    assert outcome(job) == "200" * 3
    client, held = asker.hold("https://evil.test/drop")
    box("reject", held["id"])
    assert outcome(client) == "403"

    learned = box("policy", "learn", asker.name).stdout
    assert "# refused: GET evil.test:443/drop\n" in learned and learned.count("evil.test") == 1
    assert "unused.test" not in learned and "spare" not in learned
    policy = box.policy(learned, "learned.yaml")
    assert box.run(JOB, "--policy", policy, "--name", "again").stdout == "200" * 3
    assert upstream.header("api.test", "x-api-key") == KEY + "api"
    assert "refused" not in box("policy", "learn", "again").stdout
    for request in (
        "POST api.test/users/1",
        "GET api.test/notes",
        "GET cdn.test/",
        "GET evil.test/",
    ):
        method, url = request.split()
        box("why", "--policy", policy, method, f"https://{url}", code=1)


def test_a_policy_that_holds_a_granted_secret_can_be_read_back(cordon):
    cordon("secret", "set", "api", input=KEY)
    asker = Asker(cordon)
    cordon("approve", asker.request("secret", "api", "--host", "api.test"), "--always")
    shown = cordon.policy(cordon("policy", "show").stdout)
    cordon("policy", "check", shown)
    assert cordon.json("policy", "show", "--policy", shown)["secrets"] == {"api": {}}


def test_a_learned_policy_lists_a_secret_that_was_granted(cordon, upstream):
    cordon("secret", "set", "api", input=KEY)
    asker = Asker(cordon, upstream.policy(hosts=["api.test"]))
    cordon("approve", asker.request("secret", "api", "--host", "api.test"))
    assert asker.status("https://api.test/") == 200
    learned = cordon.policy(cordon("policy", "learn").stdout, "learned.yaml")
    assert cordon.run(f"{STATUS} https://api.test/", "--policy", learned).stdout == "200"


def test_a_learned_policy_keeps_only_the_tunnels_and_services_that_were_used(cordon, upstream):
    rules = [{"host": "db.test", "port": port, "tunnel": True} for port in (7001, 7002)]
    services = dict.fromkeys(("7003", "7004"), upstream.address)
    policy = upstream.policy(*rules, network={"services": services})
    job = f"{STATUS} -k https://db.test:7001/; {STATUS} http://localhost:7003/"
    assert cordon.run(job, "--policy", cordon.policy(policy)).stdout == "200200"
    learned = cordon("policy", "learn").stdout
    assert not re.search(r"\b700[24]\b", learned)
    assert cordon.run(job, "--policy", cordon.policy(learned)).stdout == "200200"


def test_what_a_box_sent_cannot_write_the_learned_policy(cordon, upstream):
    rules = [{"host": "api.test", "role": "source"}]
    plain = ['/"]},{host:evil.test}', "/a,b]", "/'x'", "/&a", "/null"]
    odd = ["/**", "/a*", "/\u2028-{host:evil.test}", "/\x85network:", "/" + "x" * 2000]
    client = f"""import socket, ssl
for host in ("api.test", "other.test"):
    for path in {plain + odd!a}:
        s = ssl.create_default_context().wrap_socket(socket.socket(), server_hostname=host)
        s.connect((host, 443))
        s.sendall(f"GET {{path}} HTTP/1.1\\r\\nHost: {{host}}\\r\\n\\r\\n".encode()); s.recv(99)"""
    cordon.run("python3 -", "--policy", cordon.policy(upstream.policy(*rules)), input=client)
    learned = cordon("policy", "learn").stdout
    assert learned.isascii() and "no rule can name just this: GET api.test:443/**" in learned
    shown = cordon.json("policy", "show", "--policy", cordon.policy(learned, "learned.yaml"))
    [rule] = shown["network"]["rules"]
    encoded = ["/%E2%80%A8-{host:evil.test}", "/%C2%85network:"]
    assert (rule["host"], rule["paths"], rule["role"]) == ("api.test", plain + encoded, "source")


def test_a_policy_learned_from_nothing_or_from_a_profile_is_valid(cordon):
    agent = {"agent": {"home": {".toolrc": {"text": "a: b\n"}}}, "env": {"set": {"A": "false"}}}
    cordon.write(cordon.config / "profiles/tool.yaml", json.dumps(agent))
    for flags in ([], ["--profile", "tool"]):
        cordon.run("true", *flags)
        learned = cordon("policy", "learn").stdout
        assert ("# agent:" in learned) == bool(flags)
        shown = cordon.json("policy", "show", "--policy", cordon.policy(learned))
        assert shown["network"]["rules"] == []
    assert shown["env"]["set"] == {"A": "false"}
    cordon.run("true", "--rm", "--name", "gone", "--env", "B=private")
    learned = cordon("policy", "learn", "gone").stdout
    assert "# env.set had B" in learned and "env:" not in learned and "private" not in learned
