"""Events, WebSockets, keep-alive and large bodies."""

import asyncio
import hashlib
import socket
import ssl
import threading

import pytest
import websockets.legacy.server
from harness.machine import PATIENCE
from harness.traffic import (
    CURL,
    KEY,
    STATUS,
    child_named,
    keyed,
    kibibytes,
    python,
    recorded,
    talking,
)

pytestmark = pytest.mark.sanitized

HOSTS = ["api.test", "other.test"]  # replies from the first are scrubbed


@pytest.mark.parametrize("host", HOSTS)
def test_each_event_arrives_before_the_next_is_sent(box, upstream, host):
    turn = threading.Semaphore(0)

    def events():
        for text in ["data: one\n\n", "no line end, m", "data: two\n\n"]:
            yield text
            assert turn.acquire(timeout=PATIENCE)

    upstream.on("/", lambda request: request.stream(events()))
    script = f"{CURL} -N https://{host}/"
    with talking(box, script, keyed(box, upstream, "other.test")) as (process, _):
        for text in ["data: one\n\n", "no line end, ", "mdata: two\n\n"]:
            assert process.stdout.read(len(text)) == text
            turn.release()
    assert process.returncode == 0


def test_cut_upstream_shows_as_an_error(box, upstream):
    starts = {
        "/sized": "Content-Length: 99\r\n\r\nhalf\n",
        "/chunked": "Transfer-Encoding: chunked\r\n\r\n5\r\nhalf\n\r\n",
        "/reset": "\r\nhalf\n",
        "/whole": "\r\nall\n",
    }

    def cut(request):
        request.write("HTTP/1.1 200 OK\r\n" + starts[request.path])
        request.hang_up(reset=request.path == "/reset")

    upstream.on("/", cut)
    urls = " ".join(f"https://{host}{path}" for host in HOSTS for path in starts)
    script = f"for url in {urls}; do {CURL} -f -o /dev/null $url && echo whole || echo cut; done"
    seen = box.run(script, "--policy", keyed(box, upstream, "other.test")).stdout.split()
    assert seen == ["cut", "cut", "cut", "whole"] * 2


def test_client_that_leaves_frees_its_server(cordon, upstream):
    ended = threading.Event()

    def wait(request):
        request.write("HTTP/1.1 200 OK\r\n\r\nfirst\n")
        try:
            request.socket.recv(1)
        finally:
            ended.set()

    upstream.on("/", wait)
    client = r"""
        print(status(secure(), "GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"))
        sys.stdin.read()
    """
    with talking(cordon, python(cordon, client), keyed(cordon, upstream)) as (_, ask):
        assert ask() == "200" and ended.wait(PATIENCE)


def test_connections_are_kept_alive_on_both_sides(cordon, upstream):
    script = f"{CURL} -w '%{{num_connects}}\\n' 'https://api.test/[1-3]'; {CURL} https://api.test/"
    output = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout
    assert output.split() == ["ok", "1", "ok", "0", "ok", "0", "ok"]
    assert (len(upstream.requests), upstream.connections) == (4, 1)


def test_only_a_harmless_request_is_sent_again_when_an_idle_connection_dies(cordon, upstream):
    def drop_second(request):
        if [earlier.peer for earlier in upstream.requests].count(request.peer) == 2:
            request.hang_up()

    upstream.on("/", drop_second)
    script = f"{CURL} 'https://api.test/[1-2]'; {CURL} -d x https://api.test/3"
    first, second, third = cordon.run(
        script, "--policy", keyed(cordon, upstream)
    ).stdout.splitlines()
    assert first == second == "ok" and "without a reply" in third
    assert [request.path for request in upstream.requests] == ["/1", "/2", "/2", "/3"]


def test_pipelined_head_and_old_requests_are_each_judged_and_answered(cordon, upstream):
    client = r"""
        connection = secure()
        connection.sendall(
            b"POST /a HTTP/1.1\r\nHost: api.test\r\nContent-Length: 2\r\n\r\nhi"
            b"HEAD /no HTTP/1.1\r\nHost: api.test\r\n\r\n"
            b"HEAD /b HTTP/1.1\r\nHost: api.test\r\n\r\n"
            b"GET /c HTTP/1.0\r\n\r\n")
        for reply in read_all(connection).decode().split("HTTP/1.1 ")[1:]:
            print(reply[:3], repr(reply.split("\r\n\r\n", 1)[1]))
    """
    policy = keyed(cordon, upstream, {"host": "api.test", "paths": ["/no"], "action": "deny"})
    lines = cordon.run(python(cordon, client), "--policy", policy).stdout.splitlines()
    assert lines == [r"200 '3\r\nok\n\r\n0\r\n\r\n'", "403 ''", "200 ''", r"200 'ok\n'"]


def test_a_reply_with_stray_blanks_arrives_clean_and_scrubbed(cordon, upstream):
    head = f"HTTP/1.1 200 OK\r\nX-Echo \t: {KEY}\r\nTransfer-Encoding : chunked\r\n\r\n"
    body = f"5 ;a=b\r\n{KEY[:5]}\r\n{len(KEY) - 5:x} \r\n{KEY[5:]}\r\n0\r\nT : v\r\n\r\n"
    upstream.on("/blanks", lambda request: request.write(head + body))
    script = f"""{CURL} -i --suppress-connect-headers https://api.test/blanks | sed s/$KEY/held/
        {CURL} https://api.test/ https://api.test/ >/dev/null"""
    assert cordon.run(script, "--policy", keyed(cordon, upstream)).stdout == (
        "HTTP/1.1 200 OK\nX-Echo: held\nTransfer-Encoding: chunked\n\nheld"
    )
    mended, second, third = (request.peer for request in upstream.requests)
    assert mended != second == third


def test_a_blank_before_a_colon_does_not_hide_an_encoding_from_the_scrubber(cordon, upstream):
    upstream.on("/", lambda request: request.reply("x", 200, {"Content-Encoding ": "gzip"}))
    script = "; ".join(f"{STATUS} https://{host}/" for host in HOSTS)
    result = cordon.run(script, "--policy", keyed(cordon, upstream, "other.test"))
    assert result.stdout.split() == ["502", "200"]


def test_a_raw_letter_in_a_url_is_encoded_and_then_judged(cordon, upstream):
    deny = {"host": "api.test", "paths": ["/é/**", "/%c3%bc/**"], "action": "deny"}
    targets = ["/café?q=é", "/é/x", "/ü/x", "/%é"]
    script = "; ".join(f"{STATUS} --request-target {path} https://api.test" for path in targets)
    result = cordon.run(script, "--policy", cordon.policy(upstream.policy("api.test", deny)))
    assert result.stdout.split() == ["200", "403", "403", "403"]
    assert [request.path for request in upstream.requests] == ["/caf%C3%A9?q=%C3%A9"]


def test_expect_continue_is_answered_only_for_an_allowed_request(cordon, upstream):
    client = r"""
        for host in ["api.test", "no.test"]:
            connection = secure(f"{host}:443", host)
            fields = f"Host: {host}\r\nExpect: 100-continue\r\nContent-Length: 2\r\n"
            print(first := status(connection, f"PUT / HTTP/1.1\r\n{fields}\r\n"))
            if first == "100":
                print(status(connection, "hi"))
    """
    result = cordon.run(python(cordon, client), "--policy", keyed(cordon, upstream))
    assert result.stdout.split() == ["100", "200", "403"] and upstream.requests[0].body == b"hi"


def test_client_that_sends_a_large_body_first_still_reads_its_refusal(box, upstream):
    client = """
        import urllib.request
        try:
            urllib.request.urlopen("https://no.test/", bytes(8 << 20))
        except urllib.error.HTTPError as error:
            print(error.code)
    """
    assert box.run(python(box, client)).stdout == "403\n"


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.plain_build
def test_large_bodies_pass_whole_in_constant_memory(cordon, upstream, host):
    piece, count = bytes(range(256)) * 4096, 96
    expected = hashlib.md5(piece * count).hexdigest()

    def digest(request):
        total = hashlib.md5()
        for part in request.pieces():
            total.update(part)
        request.reply(total.hexdigest() + "\n")

    upstream.on("/down", lambda request: request.stream([piece] * count))
    upstream.on("/up", digest, streams=True)
    script = f"{CURL} https://{host}/down | (sleep 1; {CURL} -T - https://{host}/up); cat"
    with talking(cordon, script, keyed(cordon, upstream, "other.test")) as (process, ask):
        assert ask() == expected
        for name in ("gate", "broker"):
            assert kibibytes(child_named(process, name), "VmHWM") < 32 * 1024


@pytest.mark.plain_build
def test_bytes_that_trickle_into_a_stalled_request_cost_little_memory(cordon, upstream):
    client = r"""
        import time
        connections = [proxy() for _ in range(40)]
        for connection in connections:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(b"PUT http://a.test/ HTTP/1.0\r\nContent-Length: 999999\r\n\r\n")
            connection.sendall(bytes(256 << 10))
        for _ in range(1000):
            for connection in connections:
                connection.send(b"x")
            time.sleep(0.0005)
        print("sent")
        sys.stdin.read()
    """
    policy = cordon.policy({"network": {"unlisted": "ask"}})
    with talking(cordon, python(cordon, client), policy) as (process, ask):
        assert ask() == "sent"
        assert kibibytes(child_named(process, "gate"), "RssAnon") < 20 * 1024


def test_many_connections_at_once(cordon, upstream):
    everyone = threading.Barrier(150)
    upstream.on("/", lambda request: everyone.wait(PATIENCE))
    script = f"{CURL} -Z --parallel-immediate --parallel-max 150 'http://api.test/[1-150]'"
    policy = cordon.policy(upstream.policy({"host": "api.test", "port": 80}))
    assert cordon.run(script, "--policy", policy).stdout == "ok\n" * 150
    assert len(recorded(cordon)) == 150


@pytest.mark.parametrize("host", HOSTS)
def test_websocket_frames_that_share_a_packet_with_the_101_arrive(box, upstream, host):
    def accept(request):
        head = request.head(101, {"Connection": "Upgrade", "Upgrade": "websocket"})
        request.write(head + b"\x81\x03one\x81\x03two")
        request.write(b"\x81\x02" + request.connection.rfile.read(8)[6:])
        request.hang_up()

    upstream.on("/", accept)
    client = rf"""
        connection = secure("{host}:443", "{host}")
        fields = "Host: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        print(status(connection, f"GET / HTTP/1.1\r\n{{fields}}\r\n"))
        connection.sendall(b"\x81\x82\0\0\0\0hi")
        print(read_all(connection))
    """
    output = box.run(python(box, client), "--policy", keyed(box, upstream, "other.test")).stdout
    assert output.split() == ["101", str(b"\x81\x03one\x81\x03two\x81\x02hi")]


def test_upgrade_that_is_not_granted_opens_no_unread_path(cordon, upstream):
    client = r"""
        connection = secure()
        connection.sendall(
            b"GET / HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
            b"GET /no HTTP/1.0\r\n\r\n")
        print(*[reply[:3] for reply in read_all(connection).decode().split("HTTP/1.1 ")[1:]])
    """
    policy = keyed(cordon, upstream, {"host": "api.test", "paths": ["/no"], "action": "deny"})
    assert cordon.run(python(cordon, client), "--policy", policy).stdout == "200 403\n"
    assert [request.path for request in upstream.requests] == ["/"]


def test_real_websocket_is_scrubbed_and_not_compressed(cordon, upstream):
    client = """
        import asyncio
        from websockets.legacy.client import connect

        async def talk():
            key = os.environ["KEY"]
            options = {"extra_headers": {"x-api-key": key}, "max_size": None}
            async with connect("wss://api.test/", **options) as peer:
                print(peer.extensions, await peer.recv() == key)
                await peer.send(large := os.urandom(3 << 20))
                print(await peer.recv() == large)

        asyncio.run(talk())
    """
    keys = []

    async def echo(peer):
        keys.append(key := peer.request_headers["x-api-key"])
        await peer.send(list(key))
        await peer.send(await peer.recv())

    async def main():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(upstream.authority.issue("api.test"))
        listener = socket.create_server(("127.0.0.1", 0))
        hosts = {"api.test": f"127.0.0.1:{listener.getsockname()[1]}"}
        policy = keyed(cordon, upstream, network={"hosts": hosts})
        serve = websockets.legacy.server.serve
        async with serve(echo, sock=listener, ssl=context, max_size=None):
            return await asyncio.to_thread(cordon.run, python(cordon, client), "--policy", policy)

    assert asyncio.run(main()).stdout.split() == ["[]", "True", "True"] and keys == [KEY]
