"""What a policy lets through, however a request is spelled, and what the box is told."""

import json
import socket
import ssl

import pytest
from harness.machine import wait_for
from harness.traffic import CURL, STATUS, message, python, recorded, talking
from harness.upstream import tcp_server

pytestmark = pytest.mark.sanitized


def statuses(machine, policy, *requests):
    script = "; ".join(f"{STATUS} {request}" for request in requests)
    return machine.run(script, "--policy", machine.policy(policy)).stdout.split()


def test_refusal_comes_inside_tls_with_the_fix(box, upstream):
    policy = box.policy(upstream.policy("api.test", hosts=["other.test"]))
    script = f"{CURL} https://api.test/a?q=private; {CURL} -i https://other.test/b?q=private"
    result = box.run(script, "--policy", policy)
    assert result.stdout.startswith("ok\n") and "HTTP/1.1 403" in result.stdout
    said = message(result.stdout.splitlines()[-1])
    assert "--allow other.test" in said and "cordon request host other.test --why" in said
    assert [request.host for request in upstream.requests] == ["api.test"]
    assert "reached api.test:443 (1)" in result.stderr and "--allow other.test" in result.stderr
    records = recorded(box)
    assert [(r["host"], r["path"], r["action"]) for r in records] == [
        ("api.test", "/a", "allowed"),
        ("other.test", "/b", "refused"),
    ]
    assert "private" not in json.dumps(records)


def test_box_without_traffic_says_nothing_of_the_network(cordon):
    assert "reached" not in cordon.run("true", "--allow", "api.test").stderr


def test_wildcard_covers_subdomains_only(box, upstream):
    hosts = ["x.a.test", "X.A.TEST", "y.x.a.test", "xa.test", "a.test"]
    policy = upstream.policy("*.a.test", hosts=[host for host in hosts if host.islower()])
    seen = statuses(box, policy, *(f"https://{host}/" for host in hosts))
    assert seen == ["200", "200", "200", "403", "403"]
    assert len(upstream.requests) == 3


def test_port_method_path_and_deny(cordon, upstream):
    policy = upstream.policy(
        {"host": "api.test", "methods": ["GET"], "paths": ["/repos/**"]},
        {"host": "api.test", "paths": ["/repos/closed/**"], "action": "deny"},
        {"host": "api.test", "port": 80},
    )
    expected = {
        "https://api.test/repos/a/b": "200",
        "http://api.test/plain": "200",
        "https://api.test:8443/repos/a": "403",
        "-d x https://api.test/repos/a": "403",
        "https://api.test/users": "403",
        "https://api.test/repos/closed/a": "403",
        "-H 'X-HTTP-Method-Override: DELETE' https://api.test/repos/a": "403",
    }
    assert statuses(cordon, policy, *expected) == list(expected.values())
    assert [(r.path, r.tls) for r in upstream.requests] == [("/repos/a/b", True), ("/plain", False)]


def test_a_read_only_rule_lets_no_body_out(cordon, upstream):
    reads = ["GET", "HEAD", "OPTIONS", "TRACE"]
    policy = upstream.policy(
        {"host": "read.test", "methods": reads},
        {"host": "read.test", "methods": ["POST"], "paths": ["/search"]},
        {"host": "read.test", "methods": ["POST"], "paths": ["/asks"], "action": "ask"},
        "all.test",
        {"host": "ask.test", "action": "ask"},
        hosts=["unlisted.test"],
        network={"unlisted": "ask"},
        approvals={"timeout": "1s"},
    )
    websocket = "-H 'Connection: Upgrade' -H 'Upgrade: websocket'"
    refused = [f"-X {method} -d data https://read.test/" for method in reads]
    refused += [
        "-X GET -d data -H 'Transfer-Encoding: chunked' https://read.test/",
        "-X GET -d data -H 'X-HTTP-Method-Override: HEAD' https://read.test/",
        "-X GET -d data https://read.test/asks",
        f"{websocket} https://read.test/",
    ]
    allowed = [
        "-X GET -d '' https://read.test/",
        "-X GET -d data https://read.test/search",
        "-X GET -d data https://all.test/",
        f"{websocket} https://read.test/search",
    ]
    held = ["-X GET -d data https://ask.test/", f"{websocket} https://unlisted.test/"]
    seen = statuses(cordon, policy, *refused, *held, *allowed)
    assert seen == ["403"] * len(refused + held) + ["200"] * len(allowed)
    assert [request.body for request in upstream.requests] == [b"", b"data", b"data", b""]
    reasons = [record["reason"] for record in recorded(cordon) if record["action"] == "refused"]
    expected = ["allow POST for that path"] * len(refused) + ["nobody answered"] * len(held)
    assert all(text in reason for text, reason in zip(expected, reasons, strict=True))


def test_allow_flag_opens_a_host(cordon, upstream):
    policy = cordon.policy({"network": upstream.network("api.test")})
    script = f"{STATUS} https://api.test/"
    assert cordon.run(script, "--policy", policy).stdout == "403\n"
    assert cordon.run(script, "--policy", policy, "--allow", "api.test").stdout == "200\n"


def test_no_spelling_of_a_path_reaches_what_its_plain_form_may_not(cordon, upstream):
    deny = {"host": "api.test", "paths": ["/admin/**"], "action": "deny"}
    paths = ["/admin/a", "//admin/a", "/%61dmin/a", "/admin%2fa", "/x/../admin/a", "/./admin/a"]
    paths += ["/x/%2e%2e/admin/a", "/x/.%2E/admin/a", "/x/..%2fadmin/a", "https://api.test/admin/a"]
    client = f"""
        for path in {[*paths, "/open"]}:
            print(status(secure(), f"GET {{path}} HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n"))
    """
    policy = cordon.policy(upstream.policy("api.test", deny))
    seen = cordon.run(python(cordon, client), "--policy", policy).stdout.split()
    assert seen == ["403"] * len(paths) + ["200"]
    assert [request.path for request in upstream.requests] == ["/open"]


def test_no_spelling_of_a_host_or_sni_reaches_what_its_plain_form_may_not(cordon, upstream):
    client = r"""
        def get(connection, url="/", host="api.test"):
            return status(connection, f"GET {url} HTTP/1.1\r\nHost: {host}\r\n\r\n")

        print(get(secure(), host="API.test.:443"), get(secure("API.TEST.:443", None)))
        print(get(proxy(), "https://api.test"))
        for host in ["no.test", "b.test", "api.test:444", "api.test@no.test", "api.test,no.test"]:
            print(get(secure(), host=host), get(secure(), f"https://{host}/"))
            print(get(proxy(), "https://api.test/", host))
        print(get(secure(sni="no.test")), get(secure(sni="b.test")), get(secure("no.test:443")))
        for host in ["NO.TEST.", "api.test@no.test", "no.test#@api.test", "no.test\\@api.test",
                     "api%2etest", "2130706433", "0x7f.1", "127.1", "0177.0.0.1", "[::1%25lo]"]:
            print(get(proxy(), f"https://{host}/", host))
        print(status(proxy(), "CONNECT api.test@no.test:443 HTTP/1.0\r\n\r\n"))
    """
    deny = {"host": "no.test", "action": "deny"}
    policy = cordon.policy(upstream.policy("api.test", "b.test", deny))
    seen = cordon.run(python(cordon, client), "--policy", policy).stdout.split()
    assert seen == ["200"] * 3 + ["403"] * 29
    assert [(r.headers["host"], r.sni) for r in upstream.requests] == [("api.test", "api.test")] * 3
    assert [record["action"] for record in recorded(cordon)] == ["allowed"] * 3 + ["refused"] * 29


def test_malformed_and_oversized_requests_are_refused(cordon, upstream):
    client = r"""
        for rest in [
            "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
            "Content-Length: 0\r\nContent-Length: 0\r\n\r\n",
            "Host: api.test\r\n\r\n",
            "A: b\n\n",
            "A: b\r\n c\r\n\r\n",
            "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
            "A: " + "b" * 70000 + "\r\n\r\n",
            "A: b\r\n" * 300 + "\r\n",
            "A: " + "b" * 60000 + "\r\n\r\n",
        ]:
            print(status(secure(), "POST / HTTP/1.1\r\nHost: api.test\r\n" + rest))
    """
    policy = cordon.policy(upstream.policy("api.test"))
    seen = cordon.run(python(cordon, client), "--policy", policy).stdout.split()
    assert seen == ["400"] * 6 + ["431", "431", "200"]
    assert len(upstream.requests) == 1


def test_request_is_written_afresh(cordon, upstream):
    headers = ["Proxy-Authorization: a", "Connection: x-hop", "X-Hop: a", "Upgrade: h2c"]
    headers += ["X-Forwarded-Host: no.test", "X-Original-URL: /admin"]
    flags = " ".join(f"-H '{header}'" for header in [*headers, "X-Kept: a"])
    policy = upstream.policy("api.test")
    statuses(cordon, policy, f"{flags} https://api.test/", "-X GET -d body https://api.test/")
    plain, with_body = upstream.requests
    assert set(plain.headers) == {"Host", "User-Agent", "Accept", "X-Kept"}
    assert with_body.headers["connection"] == "close"


def test_upstream_certificate_is_checked(cordon, upstream):
    issue = upstream.authority.issue
    wrong = {"name.test": issue("else.test"), "old.test": issue("old.test", days=-1)}
    upstream.certificate_for = lambda host: wrong.get(host) or issue(host)
    policy = upstream.policy("api.test", *wrong)
    script = f"{CURL} https://api.test/ https://name.test/ https://old.test/"
    good, name, old = cordon.run(script, "--policy", cordon.policy(policy)).stdout.splitlines()
    assert good == "ok" and "hostname mismatch" in message(name) and "expired" in message(old)
    del policy["network"]["ca"]
    result = cordon.run(f"{CURL} https://api.test/", "--policy", cordon.policy(policy))
    assert "network.ca" in message(result.stdout) and "failed api.test:443" in result.stderr
    assert len(upstream.requests) == 1


def test_client_that_does_not_trust_the_box_ca_is_explained(cordon, upstream):
    cordon.write("ca.pem", upstream.ca.read_text())
    script = f"{CURL} --cacert ca.pem https://api.test/; {CURL} https://api.test/"
    result = cordon.run(script, "--policy", cordon.policy(upstream.policy("api.test")))
    assert result.stdout == "ok\n" and "turned down the box's certificate" in result.stderr


def test_ca_file_may_be_saved_in_any_common_way(cordon, upstream):
    pem = upstream.ca.read_text()
    other = upstream.authority.issue("else.test").read_text()
    windows = ("\ufeff" + pem.replace("\n", "\r\n")).encode("utf-16-le")
    for content in [windows, pem.replace("\n", "\n  "), f"caf\xe9\n{other}{pem.strip()}"]:
        network = {"ca": [str(cordon.write(cordon.root / "ca.pem", content))]}
        policy = upstream.policy("api.test", network=network)
        assert statuses(cordon, policy, "https://api.test/") == ["200"]


def test_ca_file_that_cannot_be_used_exits_125(cordon, upstream):
    der = ssl.PEM_cert_to_DER_cert(upstream.ca.read_text())
    lines = upstream.ca.read_text().splitlines(keepends=True)
    damaged = cordon.write(cordon.root / "cut.pem", "".join(lines[:2] + lines[3:]))
    for path in [cordon.root / "missing.pem", cordon.write(cordon.root / "ca.der", der), damaged]:
        policy = cordon.policy({"network": {"ca": [str(path)]}})
        result = cordon.run("echo ran", "--policy", policy, code=125)
        assert str(path) in result.stderr and result.stdout == ""


def test_server_that_is_down_gives_502_with_the_cause(cordon, upstream):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        network = {"hosts": {"api.test": f"127.0.0.1:{closed.getsockname()[1]}"}}
        policy = cordon.policy(upstream.policy("api.test", network=network))
        body = cordon.run(f"{CURL} https://api.test/", "--policy", policy).stdout
    assert json.loads(body)["error"]["code"] == 502 and "Connection refused" in message(body)


def test_tunnel_passes_tls_unread_if_its_sni_agrees(box, upstream):
    box.write("ca.pem", upstream.ca.read_text())
    client = r"""
        context = ssl.create_default_context(cafile="ca.pem")
        print(status(secure(), "GET /a/../b HTTP/1.0\r\n\r\n"))
        try:
            secure(sni="other.test")
        except OSError:
            print("closed")
    """
    script = f"{python(box, client)}; {STATUS} --noproxy '*' --cacert ca.pem https://api.test/"
    policy = box.policy(upstream.policy({"host": "api.test", "tunnel": True}))
    assert box.run(script, "--policy", policy).stdout.split() == ["200", "closed", "200"]
    assert [request.sni for request in upstream.requests] == ["api.test"] * 2
    assert any("SNI" in (record["reason"] or "") for record in recorded(box))


def test_tunnel_lets_the_server_speak_first_and_passes_a_half_close(box, upstream):
    def serve(connection):
        connection.sendall(b"hello\n")
        connection.sendall(b"%d\n" % sum(map(len, iter(lambda: connection.recv(65536), b""))))

    client = """
        for connection in [connect("db.test:5000"), socket.create_connection(("db.test", 5000))]:
            print(connection.recv(6).decode())
            connection.sendall(bytes(3000000))
            connection.shutdown(socket.SHUT_WR)
            print(read_all(connection).decode())
    """
    with tcp_server(serve) as server:
        rule = {"host": "db.test", "port": 5000, "tunnel": True}
        hosts = {"db.test": f"127.0.0.1:{server.getsockname()[1]}"}
        policy = box.policy({"network": {"rules": [rule], "hosts": hosts}})
        result = box.run(python(box, client), "--policy", policy)
    assert result.stdout.split() == ["hello", "3000000"] * 2


def test_other_protocols_need_a_tunnel_rule(cordon, upstream):
    client = r"""
        talker, listener = connect("api.test:443"), connect("db.test:5000")
        talker.sendall(b"SSH-2.0-test\r\n")
        print(read_all(talker), read_all(listener))
    """
    policy = cordon.policy(upstream.policy("api.test", hosts=["db.test"]))
    result = cordon.run(python(cordon, client), "--policy", policy)
    assert result.stdout == "b'' b''\n" and upstream.connections == 0
    assert "db.test:5000" in result.stderr and "tunnel: true" in result.stderr
    assert [(r["method"], r["action"]) for r in recorded(cordon)] == [(None, "refused")] * 2


def test_requests_budget_holds_for_parallel_requests(cordon, upstream):
    policy = cordon.policy(upstream.policy("api.test", limits={"requests": 5}))
    script = f"{CURL} -Z --parallel-immediate 'https://api.test/[1-12]'"
    lines = cordon.run(script, "--policy", policy).stdout.splitlines()
    assert lines.count("ok") == len(upstream.requests) == 5
    assert ["limits.requests" in line for line in lines].count(True) == 7


def test_upload_budget_counts_bodies_chunks_headers_and_tunnels(cordon, upstream):
    cordon.write("60k", "x" * 60000)
    cordon.write("header", "X: " + "x" * 50000)
    cordon.write("ca.pem", upstream.ca.read_text())
    tunnel = {"host": "raw.test", "tunnel": True}
    policy = upstream.policy("api.test", tunnel, limits={"upload": "100K"})
    first = "-T 60k https://api.test/"
    for second in [first, "-T - https://api.test/ <60k", "-H @header https://api.test/"]:
        assert statuses(cordon, policy, first, second) == ["200", "403"]
    through = "--cacert ca.pem -H Expect: -T 60k https://raw.test/ || true"
    assert statuses(cordon, policy, through, through) == ["200", "000"]
    assert [len(request.body) for request in upstream.requests] == [60000] * 4


def test_held_request_sends_nothing_until_it_is_approved(cordon, upstream):
    policy = cordon.policy(upstream.policy(hosts=["api.test"]))
    box = cordon.detach(f"{CURL} -d hello https://api.test/", "--policy", policy, "--ask")
    (held,) = wait_for(lambda: cordon.json("pending"))
    assert upstream.connections == 0
    cordon("approve", held["id"])
    cordon("wait", box)
    assert [request.body for request in upstream.requests] == [b"hello"]


def test_held_request_is_not_sent_once_its_client_has_left(cordon, upstream):
    policy = cordon.policy(upstream.policy(hosts=["api.test"], network={"unlisted": "ask"}))
    script = (
        f"{CURL} https://api.test/left & read a; kill $!; echo; read a; {CURL} https://api.test/"
    )
    with talking(cordon, script, policy) as (_, ask):
        (held,) = wait_for(lambda: cordon.json("pending"))
        ask()
        wait_for(lambda: recorded(cordon))
        cordon("approve", held["id"])
        assert ask() == "ok"
    assert [request.path for request in upstream.requests] == ["/"]


def test_request_that_cannot_be_recorded_is_not_sent(cordon, upstream):
    policy = cordon.policy(upstream.policy("api.test"))
    script = f"while read line; do {STATUS} https://api.test/; done"
    with talking(cordon, script, policy) as (process, ask):
        assert ask() == "200"
        (log,) = (cordon.state / "audit").glob("*.jsonl")
        cordon.execute(["prlimit", f"--pid={process.pid}", f"--fsize={log.stat().st_size}"])
        assert ask() != "200"
    assert len(upstream.requests) == 1


def test_the_dot_segment_of_a_flat_apt_repository_is_dropped_before_the_rules(cordon, upstream):
    rules = [{"host": "apt.test"}, {"host": "apt.test", "paths": ["/no/**"], "action": "deny"}]
    get = "curl -so /dev/null -w '%{http_code} ' --path-as-is"
    paths = ["/yes/././a?b=/./", "/./no/./a", "/yes/../a"]
    script = "".join(f"{get} -A 'Debian APT-HTTP/1.3' 'https://apt.test{p}'; " for p in paths)
    script += f"{get} https://apt.test/yes/./a"
    result = cordon.run(script, "--policy", cordon.policy(upstream.policy(*rules)))
    assert result.stdout.split() == ["200", "403", "403", "403"]
    assert [request.path for request in upstream.requests] == ["/yes/a?b=/./"]
