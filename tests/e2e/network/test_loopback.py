"""Every name of the box itself leads to the box's own servers, and none to the host's."""

import pytest
from harness.traffic import CURL, STATUS, python, recorded
from harness.upstream import Upstream

ADDRESSES = ["0.0.0.0", "127.0.0.1", "127.8.9.10", "[::1]", "[::]"]
NAMES = ["localhost", "app.localhost", "$(hostname)"]

# Serves on every address, and runs the command in its arguments meanwhile.
SERVER = """
    import http.server, subprocess, threading

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            body = f"box {self.path}{sent.decode()}\\n".encode()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    class Server(http.server.ThreadingHTTPServer):
        address_family = socket.AF_INET6

    server = Server(("::", int(sys.argv[1])), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:]))
"""
URLOPEN = """import sys, urllib.request
for url in sys.argv[1:]: sys.stdout.buffer.write(urllib.request.urlopen(url).read())"""


@pytest.fixture
def hosts_server():
    with Upstream("::") as server:
        yield server


def beside_a_server(box, port, script, *flags):
    box.write("script", script)
    return box.run(f"{python(box, SERVER)} {port} sh -e script", *flags).stdout.splitlines()


def test_each_name_of_the_box_leads_to_its_own_server(box, hosts_server):
    urls = " ".join(f'"http://{host}:{hosts_server.port}/a?b"' for host in ADDRESSES + NAMES)
    clients = [f"{CURL} -g", f"{CURL} -g --proxytunnel", "wget -qO-", f'python3 -c "{URLOPEN}"']
    script = "\n".join(f"{client} {urls}" for client in clients)
    answers = beside_a_server(box, hosts_server.port, script)
    assert answers == ["box /a?b"] * len(ADDRESSES + NAMES) * len(clients)
    assert recorded(box) == [] and hosts_server.connections == 0


def test_with_no_server_in_the_box_the_hosts_is_not_reached(box, hosts_server):
    urls = [f"http://{host}:{hosts_server.port}/" for host in ADDRESSES]
    clients = [STATUS, f"{STATUS} --noproxy ''", f"{STATUS} --noproxy '' --proxytunnel"]
    script = "; ".join(f"{client} -g {url}" for url in urls for client in clients)
    rules = [{"host": host, "port": hosts_server.port, "private": True} for host in ADDRESSES]
    result = box.run(script, "--policy", box.policy({"network": {"rules": rules}}))
    codes = result.stdout.split()
    assert codes[1::3] == codes[2::3] == ["403"] * len(urls) and set(codes) == {"000", "403"}
    assert len(recorded(box)) == codes.count("403") and hosts_server.connections == 0
    assert box.host(f"{CURL} -g {' '.join(urls)}").stdout == "ok\n" * len(urls)


def test_one_client_of_the_proxy_can_alternate_between_the_box_and_outside(cordon, upstream):
    policy = cordon.policy(upstream.policy({"host": "api.test", "port": 80}))
    script = f"{CURL} --noproxy '' -d =sent" + " http://api.test/ http://0.0.0.0:8000/a" * 2
    assert beside_a_server(cordon, 8000, script, "--policy", policy) == ["ok", "box /a=sent"] * 2


@pytest.mark.parametrize("name", ["test", "7"])
def test_a_box_whose_name_ends_a_hosts_still_reaches_that_host(cordon, upstream, name):
    policy = cordon.policy(upstream.policy("api.test", "192.0.2.7"))
    script = f"{CURL} https://api.test/; wget -qO- https://192.0.2.7/ --no-check-certificate"
    upstream.certificate_for = lambda host: upstream.authority.issue(
        host if host == "api.test" else "192.0.2.7"
    )
    assert cordon.run(script, "--policy", policy, "--name", name).stdout == "ok\nok\n"
