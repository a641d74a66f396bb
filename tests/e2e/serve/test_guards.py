"""What `cordon serve` refuses. Each refusal has its control beside it."""

import http.client
import json
import ssl

from harness.machine import wait_for
from harness.serving import Server
from harness.traffic import recorded


def test_tokens(cordon):
    server = Server(cordon)
    for wrong in (None, server.token[:-1], server.token + "0"):
        server.refusal(401, "GET", "/v1/boxes", token=wrong)
    server.refusal(401, "GET", "/v1/boxes", token=None, headers={"Cookie": f"token={server.token}"})
    server.refusal(401, "GET", "/v1/other", token=None)
    server.refusal(403, "POST", "/v1/approvals/anything")
    assert server("GET", "/v1/boxes") == []

    new = cordon("token", "--rotate").stdout.strip()
    server.refusal(401, "GET", "/v1/boxes")
    assert server("GET", "/v1/server", token=new)["role"] == "client"
    assert server("GET", "/v1/server", token=server.approver)["role"] == "approver"

    stored = cordon.state / "serve/tokens.json"
    assert stored.stat().st_mode & 0o777 == 0o600
    for content, cause in (('{"version": 2}', "newer"), ('{"version": 1}', "damaged")):
        stored.write_text(content)
        assert cause in cordon("token", "--rotate", code=1).stderr
        assert stored.read_text() == content
        server.refusal(500, "GET", "/v1/boxes", token=new)


def test_foreign_host_or_origin(cordon):
    server = Server(cordon, "--host", "boxes.test")
    for headers in (
        {"Host": "other.test"},
        {"Host": "localhost.other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        server.refusal(403, "GET", "/v1/boxes", headers=headers)
        server.refusal(403, "GET", "/healthz", headers=headers)
    for headers in ({"Host": "localhost:1"}, {"Host": "boxes.test"}, {"Origin": server.url}):
        assert server("GET", "/v1/boxes", headers=headers) == []


def test_other_addresses_need_tls(cordon):
    assert "TLS" in cordon("serve", "--listen", "0.0.0.0:0", code=2).stderr
    for flags in (["--listen", "8787"], ["--pool", "x"], ["--policy", "none"], ["--tls-key", "k"]):
        cordon("serve", *flags, code=2)
    cordon.host(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"]
    server = Server(cordon, "--listen", "0.0.0.0:0", *tls)
    trust = ssl.create_default_context(cafile=cordon.workspace / "cert.pem")
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
    connection.request("GET", "/v1/boxes", headers={"Authorization": f"Bearer {server.token}"})
    assert connection.getresponse().read() == b"[]"


def test_client_reaches_only_the_servers_boxes(cordon):
    server = Server(cordon)
    with server.open("GET", "/v1/events") as events:
        name = cordon.detach("sleep 600")
        own = server.create()
        server.run(own, "true")
        first = next(json.loads(line) for line in events if line.strip())
        assert first["box"] == server("GET", own)["name"]
    assert name not in [box["name"] for box in server("GET", "/v1/boxes")]
    for method, rest in (("GET", "/diff"), ("GET", "/audit"), ("POST", "/stop"), ("DELETE", "")):
        server.refusal(404, method, f"/v1/boxes/{name}{rest}")
    server.refusal(404, "POST", f"/v1/boxes/{name}/exec", {"command": ["true"]})
    assert "no field 'name'" in server.refusal(400, "POST", "/v1/boxes", {"name": name})
    assert server("GET", f"/v1/boxes/{name}", token=server.approver)["state"] == "running"


def test_client_names_no_host_path(cordon):
    canary = cordon.write(cordon.home / "private/canary", "canary")
    cordon.write("sub/given", "given")
    server = Server(cordon, "--workspace", cordon.workspace)
    for path in (canary.parent, cordon.workspace / "../private", cordon.workspace / "sub", "/"):
        server.refusal(403, "POST", "/v1/boxes", {"workspace": str(path)})
    box = server.create(workspace=str(cordon.workspace))
    server.run(box, f"ln -s {canary} link; ln -s sub/given near; mkfifo fifo")
    for path in (canary, "link", "../private/canary"):
        server.refusal(404, "GET", f"{box}/file", path=path)
    server.refusal(400, "GET", f"{box}/file", path="fifo")
    assert server("GET", f"{box}/file", path="near") == b"given"
    server("PUT", f"{box}/file", b"changed", path=canary)
    assert canary.read_text() == "canary"

    empty = server.create()
    body = {"digest": server("GET", f"{empty}/diff")["digest"]}
    assert "empty" in server.refusal(409, "POST", f"{empty}/apply", body, token=server.approver)

    server.stop()
    Server(cordon).refusal(404, "GET", box)


def test_client_narrows_the_policy_and_never_widens_it(cordon, upstream):
    policy = upstream.policy({"host": "a.test"}, {"host": "b.test"}, limits={"pids": 500})
    server = Server(cordon, "--policy", cordon.policy(policy), "--time", "1h")
    for wider in ({"allow": ["c.test"]}, {"files": {"read": ["/etc"]}}, {"tier": "process"}):
        assert "only narrow" in server.refusal(400, "POST", "/v1/boxes", {"policy": wider})
    for limits in ({"time": "2h"}, {"pids": 501}):
        server.refusal(403, "POST", "/v1/boxes", {"policy": {"limits": limits}})
    server.refusal(400, "POST", "/v1/boxes", {"policy": {"limits": {"time": "0"}}})

    def statuses(**wishes):
        fetch = "curl -so /dev/null -w '%{http_code} ' https://$h.test/"
        return server.run(server.create(policy=wishes), f"for h in a b; do {fetch}; done").stdout

    assert statuses(network=True) == "200 200 "
    assert statuses(deny=["b.test"]) == "200 403 "
    assert statuses(network=False) == "403 403 "
    brief = server.create(policy={"limits": {"time": "1s", "pids": 100, "disk": "1G"}})
    wait_for(lambda: server("GET", brief)["exit_code"] == 124, "the lower time limit")


def ways_out(cordon, upstream):
    """A server whose policy has every kind of way out, and a probe that lists the open ones."""
    rules = ["a.test", {"host": "a.test", "port": 8443}, {"host": "t.test", "tunnel": True}]
    network = {"services": {"5432": upstream.address}, "unlisted": "ask"}
    policy = upstream.policy(*rules, hosts=["granted.test"], network=network)
    server = Server(cordon, "--policy", cordon.policy(policy))
    urls = {
        "rule": "https://a.test/",
        "port": "https://a.test:8443/",
        "tunnel": "https://t.test/",
        "grant": "https://granted.test/",
        "service": "http://localhost:5432/",
    }
    script = "; ".join(f"curl -fkso /dev/null {url} && echo {way}" for way, url in urls.items())
    grant_host(server, server.create(), "granted.test", "always")
    return server, set(urls), lambda box: set(server.run(box, script).stdout.split())


def grant_host(server, box, host, scope):
    id = server.run(box, f"cordon request host {host}").stdout.strip()
    return server("POST", f"/v1/approvals/{id}/approve", {"scope": scope}, token=server.approver)


def test_a_box_without_network_has_no_way_out(cordon, upstream):
    server, every_way, open_ways = ways_out(cordon, upstream)
    assert open_ways(server.create()) == every_way
    sandbox = server("POST", "/sandboxes", {"allow_internet_access": False})["sandboxID"]
    assert open_ways(f"/v1/boxes/{sandbox}") == set()

    box = server.create(policy={"network": False})
    assert open_ways(box) == set()
    grant_host(server, box, "later.test", "always")
    assert "is denied" in server.run(box, "curl -s https://later.test/").stdout
    assert "is denied" in server.run(box, "curl -s https://unlisted.test/").stdout
    name = server("GET", box)["name"]
    server("POST", f"{box}/stop")
    cordon.detach("sleep 600", "--name", name, "--policy", cordon.root / "policy.yaml")
    assert open_ways(box) == set()


def test_a_denied_host_is_closed_on_every_way_to_it(cordon, upstream):
    server, every_way, open_ways = ways_out(cordon, upstream)
    for denied, closed in {
        "a.test": {"rule", "port"},
        "a.test:443": {"rule"},
        "*.test": every_way - {"service"},
        upstream.address: {"service"},
        "localhost:5432": {"service"},
        "localhost:5433": set(),
    }.items():
        assert open_ways(server.create(policy={"deny": [denied]})) == every_way - closed


def test_the_server_opens_no_key_to_choose_a_profiles_secret(box):
    box("secret", "set", "anthropic", input="made-up-key-0123456789")
    trace, keys = box.root / "trace", ('"master.key"', '"vault"', '/master.key"', '/vault"')
    # Every thread is followed, and a child until it becomes another program.
    strace = f"strace -D -f -b execve -e trace=/^open -A -o {trace}"
    box.host(f"{strace} {box.program} policy show --profile claude")
    assert sum(key in trace.read_text() for key in keys) == 2
    trace.unlink()

    program = box.program
    script = f'#!/bin/sh\nexec {strace} {program.parent}/cordon-serve "$@"'
    box.program = box.write(box.root / "traced", script, 0o755)
    try:
        box("mcp", "--tier", box.tier, "--profile", "claude")
        server = Server(box, "--profile", "claude", pool=1)
    finally:
        box.program = program
    if box.tier == "gvisor":
        wait_for(lambda: server.metric("cordon_pool_boxes"), "the pool")
    for wishes in ({}, {"network": False}):
        path = server.create(policy=wishes)
        assert server.run(path, "printenv ANTHROPIC_API_KEY").exit_code == 0
    for route in (f"{path}/diff", f"{path}/audit", f"{path}/audit/verify", "/v1/approvals"):
        server("GET", route, token=server.approver)
    server("DELETE", path)
    server.stop()
    opened = trace.read_text()
    assert "tokens.json" in opened and not any(key in opened for key in keys)


def test_the_server_says_that_a_projects_policy_is_not_trusted(cordon):
    cordon.write(".cordon.yaml", "version: 1")
    server = cordon.start("serve", "--listen", "127.0.0.1:0", "--pool", "0", "--workspace", ".")
    assert "`cordon trust`" in server.stderr.readline()
    assert "serving on" in server.stderr.readline()


def test_a_clients_diff_does_not_count_as_the_users(cordon):
    cordon.commit({"a": "1\n"})
    server = Server(cordon, "--workspace", ".")
    box = server.create(workspace=str(cordon.workspace))
    server.run(box, "echo 2 > a")
    cordon("diff")
    server.run(box, "echo unseen > a")
    server("GET", f"{box}/diff")
    server("GET", f"{box}/patch")
    cordon("apply", code=1)
    cordon("diff")
    cordon("apply")
    assert (cordon.workspace / "a").read_text() == "unseen\n"


def test_no_policy_opens_the_servers_port_to_a_box(cordon):
    server = Server(cordon)
    policy = cordon.policy({"network": {"services": {"8000": f"127.0.0.1:{server.port}"}}})
    fetch = "curl -s http://127.0.0.1:8000/healthz"
    refused = cordon.run(fetch, "--policy", policy, code=None)
    assert refused.returncode != 0 and "ok" not in refused.stdout
    assert [record["action"] for record in recorded(cordon, "service")] == ["refused"]
    assert "ok" in cordon.host(f"curl -s {server.url}/healthz").stdout


def test_limits_and_malformed_input(cordon):
    server = Server(cordon, "--max-boxes", "1")
    box = server.create()
    assert "remove one" in server.refusal(429, "POST", "/v1/boxes")
    for body, cause in (
        (b"{", "not JSON"),
        (b"\xff", "not JSON"),
        (b"[" * 5000, "not JSON"),
        (b'{"command": ["a"], "command": ["b"]}', "duplicate"),
        (b"[]", "object"),
        ({}, "'command'"),
        ({"command": []}, "empty"),
        ({"command": [1]}, "array of strings"),
        ({"command": ["a\0b"]}, "not JSON"),
        ({"command": ["true"], "env": {"A=B": "c"}}, "'env'"),
        ({"command": ["true"], "stdin": "%"}, "base64"),
        ({"command": ["true"], "timeout": -1}, "'timeout'"),
        ({"command": ["true"], "folder": "x" * 5000}, "too long"),
    ):
        assert cause in server.refusal(400, "POST", f"{box}/exec", body)
    assert "'path'" in server.refusal(400, "GET", f"{box}/file")
    assert "NUL" in server.refusal(400, "GET", f"{box}/file", path="a\0b")
    assert "'limit'" in server.refusal(400, "GET", f"{box}/audit", limit="many")

    large = b" " * (4 << 20) + b"{}"
    for body in (large, iter([large])):
        assert "4 MiB" in server.refusal(413, "POST", f"{box}/exec", body)
    assert "64 MiB" in server.refusal(413, "PUT", f"{box}/file", large * 16, path="x")
    server.refusal(413, "POST", "/v1/boxes", headers={"Content-Length": str(10**12)})
    server.refusal(401, "POST", "/v1/boxes", large, token=None)
    assert server.run(box, "echo well").stdout == "well\n"
    server("DELETE", box)
    server.create()
