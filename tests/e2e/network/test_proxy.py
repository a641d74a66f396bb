"""`network.proxy`: a company's proxy between the broker and the servers."""

import base64
import contextlib
import socket
import threading
from types import SimpleNamespace

import pytest
from harness.images import busybox, layer
from harness.registry import Registry
from harness.traffic import CURL, KEY, STATUS, keyed, message
from harness.upstream import tcp_server

pytestmark = pytest.mark.sanitized

PASSWORD = "made-up%40pass"
CREDENTIAL = base64.b64encode(b"bot:made-up@pass").decode()


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(upstream):
    """Leads each CONNECT to `upstream`. Anything else gets an error page that quotes it."""
    heads = []

    def serve(client):
        heads.append(head := client.recv(65536).decode())
        status = 200 if f"Proxy-Authorization: Basic {CREDENTIAL}\r\n" in head else 407
        if status != 200 or not head.startswith("CONNECT"):
            client.sendall(f"HTTP/1.1 {status} Test\r\n\r\n{head}".encode())
            return
        with socket.create_connection(("127.0.0.1", upstream.port)) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            replies = threading.Thread(target=copy, args=[server, client], daemon=True)
            replies.start()
            copy(client, server)
            replies.join()

    with tcp_server(serve) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        network = {"proxy": f"http://bot:{PASSWORD}@{address}", "hosts": {}}
        yield SimpleNamespace(network=network, asked=lambda: [h.split()[1] for h in heads])


def test_requests_pass_through_with_the_swap_and_a_denied_name_does_not(box, upstream, proxy):
    box.write("ca.pem", upstream.ca.read_text())
    rules = [{"host": "raw.test", "tunnel": True}, "127.0.0.1", "localhost"]
    policy = keyed(box, upstream, *rules, network=proxy.network)
    requests = ['-H "x-api-key: $KEY" https://api.test/', "--cacert ca.pem https://raw.test/"]
    requests += [f"--noproxy '' https://{host}/" for host in ["no.test", "127.0.0.1", "localhost"]]
    result = box.run("; ".join(f"{STATUS} {request}" for request in requests), "--policy", policy)
    assert result.stdout.split() == ["200", "200", "403", "403", "403"]
    assert proxy.asked() == ["api.test:443", "raw.test:443"]
    assert upstream.header("api.test", "x-api-key") == KEY
    assert upstream.header("api.test", "proxy-authorization") is None


def test_its_credential_reaches_neither_the_box_nor_the_log(cordon, upstream, proxy):
    policy = keyed(cordon, upstream, {"host": "plain.test", "port": 80}, network=proxy.network)
    result = cordon.run(f"env; {CURL} http://plain.test/a", "--policy", policy)
    assert proxy.asked() == ["http://plain.test/a"] and "Proxy-Authorization" in result.stdout
    shown = result.stdout + result.stderr + cordon("audit", "--json").stdout
    assert CREDENTIAL not in shown and "made-up" not in shown


def test_wrong_credential_is_explained(cordon, upstream, proxy):
    proxy.network["proxy"] = proxy.network["proxy"].replace("bot:", "nobody:")
    policy = keyed(cordon, upstream, {"host": "api.test", "port": 80}, network=proxy.network)
    output = cordon.run(f"{CURL} https://api.test/ http://api.test/", "--policy", policy).stdout
    assert ["407; check network.proxy" in message(b) for b in output.splitlines()] == [True] * 2


def test_name_in_hosts_is_dialled_directly(cordon, upstream, proxy):
    policy = keyed(cordon, upstream, network={"proxy": proxy.network["proxy"]})
    assert cordon.run(f"{CURL} https://api.test/", "--policy", policy).stdout == "ok\n"
    assert proxy.asked() == []


@pytest.mark.plain_build
def test_an_image_is_pulled_through_the_proxy(cordon, upstream, proxy):
    Registry(upstream, blob_host="cdn.test").add("tool", [layer(busybox())])
    policy = cordon.policy(upstream.policy(network=proxy.network))
    cordon.run("true", "--image", "docker://registry.test/tool", "--policy", policy)
    assert set(proxy.asked()) == {"registry.test:443", "cdn.test:443"}
