"""A request to a model is read in exactly one way or is refused, in bounded memory, by a confined
inspector. The tests write each byte of these requests."""

import concurrent.futures
import contextlib
import gzip
import itertools
import json
import os
import signal
import subprocess
import zlib

import pytest
from harness.machine import BUILD, PATIENCE
from harness.model_box import ModelBox, converse, frame, read_head, read_reply
from harness.providers import Providers
from harness.traffic import CURL, child_named, kibibytes, replace_program, talking
from websockets.frames import Opcode

pytestmark = pytest.mark.sanitized

MIB = 1 << 20
LIMIT = 128 * MIB
INSPECTOR = "inspecto"  # the kernel cuts a process's name
MESSAGES, RESPONSES = "anthropic.test/v1/messages", "openai.test/v1/responses"
FETCH = b'"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]'
POST = f"{CURL} -o /dev/null -w '%{{http_code}}\\n' --json '{{\"model\":\"m\"}}' https://{MESSAGES}"


def body(*members):
    own = b'"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]'
    return b"{" + b",".join([own, *members]) + b"}"


def arguments(value):
    """A request with this JSON in the arguments of the agent's own function."""
    call = b'{"type":"tool_use","id":"a","name":"f","input":{"a":%b}}' % value
    return b'{"model":"m","messages":[{"role":"assistant","content":[%b]}]}' % call


def with_image(size):
    """A request of exactly this size."""
    source = b'{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%b"}}'
    whole = b'{"model":"m","messages":[{"role":"user","content":[%b]}]}' % source
    return whole % (b"A" * (size - len(whole) + 2))


HARMLESS, RELAY = body(), body(FETCH)


def zstd(data, *options):
    return subprocess.check_output(["zstd", "-c", *options], input=data)


ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd}


def encoded(*names):
    return [("Content-Encoding", name) for name in names]


class Client(ModelBox):
    """Each of its checks also looks at what the server got."""

    def __init__(self, cordon, upstream):
        self.providers = Providers(upstream)
        super().__init__(cordon, self.providers.policy("other.test"))

    def status(self, content, *headers, place=MESSAGES):
        seen = self.providers.upstream.requests
        before = len(seen)
        reply = self.send(place, content, *headers)
        if reply.status == 200:
            [request] = seen[before:]
            is_unchanged = not isinstance(content, bytes) or request.body == content
            assert is_unchanged
        else:
            assert len(seen) == before and reply.error["message"].startswith("cordon: ")
        return reply.status

    def check(self, status, cases):
        """A case is a body, or a body and headers. Afterwards, the box must still be served."""
        cases = {name: case if type(case) is tuple else (case,) for name, case in cases.items()}
        found = {name: self.status(*case) for name, case in cases.items()}
        assert {name: got for name, got in found.items() if got != status} == {}
        assert self.status(HARMLESS) == 200

    def check_peaks(self, gate=32, broker=32, inspector=32):
        """The most memory that each may have had, in MiB."""
        for name, most in {"gate": gate, "broker": broker, INSPECTOR: inspector}.items():
            peak = kibibytes(child_named(self.process, name), "VmHWM") >> 10
            assert peak <= most, name


@pytest.fixture
def client(cordon, upstream):
    return Client(cordon, upstream)


@pytest.mark.parametrize("name", ENCODERS)
def test_compressed_relay_is_found_and_its_twin_arrives_unchanged(client, upstream, name):
    encode, padding = ENCODERS[name], b'"system":"%b"' % os.urandom(300_000).hex().encode()
    for spelling in (name, name.upper()):
        assert client.status(encode(body(padding, FETCH)), *encoded(spelling)) == 403
        assert client.status(encode(body(padding)), *encoded(spelling)) == 200
        assert upstream.header("anthropic.test", "content-encoding") == spelling


def test_encoding_that_is_unknown_stacked_or_broken_is_refused(client):
    packed, twice = gzip.compress(HARMLESS), gzip.compress(gzip.compress(HARMLESS))
    cases = {
        "unknown": (HARMLESS, *encoded("br")),
        "stacked": (twice, *encoded("gzip, gzip")),
        "stacked in two headers": (twice, *encoded("gzip", "gzip")),
        "stacked, and packed once": (packed, *encoded("gzip", "br")),
        "stacked on identity": (packed, *encoded("identity", "gzip")),
        "packed twice": (twice, *encoded("gzip")),
        "not declared": packed,
        "bare deflate": (zlib.compress(HARMLESS, wbits=-15), *encoded("deflate")),
        "wrong checksum": (packed[:-8] + bytes(4) + packed[-4:], *encoded("gzip")),
    }
    for name, encode in ENCODERS.items():
        broken = {
            "not packed": HARMLESS,
            "cut": encode(HARMLESS)[:-3],
            "then a relay": encode(HARMLESS) + RELAY,
            "then a packed relay": encode(HARMLESS) + encode(RELAY),
        }
        broken |= {f"in {other}": ENCODERS[other](HARMLESS) for other in ENCODERS if other != name}
        cases |= {f"{name}, {how}": (data, *encoded(name)) for how, data in broken.items()}
    client.check(400, cases)


def test_chunked_body_is_read_whole(client, upstream):
    def bytewise(content):
        return (content[at : at + 1] for at in range(len(content)))

    assert client.status(bytewise(RELAY)) == 403
    assert client.status(bytewise(gzip.compress(RELAY)), *encoded("gzip")) == 403
    assert client.status(iter([HARMLESS, RELAY])) == 400
    assert client.status(bytewise(HARMLESS)) == 200
    assert upstream.requests[-1].body == HARMLESS


def test_expect_continue_is_answered_and_the_body_is_still_judged(client):
    for content, status in [(RELAY, 403), (HARMLESS, 200)]:
        headers = [("Expect", "100-continue"), ("Content-Length", len(content))]
        with client.open(MESSAGES, "POST", headers) as connection:
            assert read_head(connection).startswith("HTTP/1.1 100")
            connection.sendall(content)
            assert read_reply(connection).status == status
    assert client.providers.received == [HARMLESS]


def test_each_request_on_a_connection_is_judged(client):
    head = b"POST /v1/messages HTTP/1.1\r\nHost: anthropic.test\r\nContent-Length: %d\r\n\r\n"
    with client.connect("anthropic.test") as connection:
        for content, status in [(HARMLESS, 200), (HARMLESS, 200), (RELAY, 403)]:
            connection.sendall(head % len(content) + content)
            assert read_reply(connection).status == status
    assert client.providers.received == [HARMLESS] * 2


def test_body_that_is_cut_short_is_never_sent(client, upstream):
    with client.open(MESSAGES, "POST", [("Content-Length", len(HARMLESS) + 1)]) as connection:
        connection.sendall(HARMLESS)
    assert client.status(HARMLESS) == 200
    assert upstream.connections == 1


def test_key_that_is_repeated_or_disguised_is_refused(client):
    def tool(members):
        return body(b'"tools":[{%b}]' % members)

    client.check(
        400,
        {
            "repeated, relay first": body(FETCH, b'"tools":[]'),
            "repeated, relay last": body(b'"tools":[]', FETCH),
            "repeated model": body(b'"model":"other"'),
            "repeated in a tool": tool(b'"type":"web_fetch_20250910","type":"custom"'),
            "repeated in another case": body(b'"tools":[]', FETCH.replace(b"tools", b"Tools")),
            "repeated with an escape": body(b'"tools":[]', FETCH.replace(b"tools", rb"tool\u0073")),
            "escaped": body(FETCH.replace(b"tools", rb"\u0074ools")),
            "escaped in a tool": tool(rb'"typ\u0065":"web_fetch_20250910"'),
        },
    )


def test_relay_in_another_spelling_is_refused(client):
    """Some parsers ignore a key's case, as Unicode folds it, or end a text at a null byte."""
    image = b'{"model":"m","messages":[{"role":"user","content":[{"type":"image",%b}]}]}'
    cases = [
        *(
            RELAY.replace(b"tools", key.encode())
            for key in ("Tools", "TOOLS", "tool\u017f", r"tool\u017f", r"tools\u0000")
        ),
        RELAY.replace(b'"type"', b'"Type"'),
        RELAY.replace(b"web_fetch_2", rb"web_f\u0065tch_2"),
        RELAY.replace(b"web_fetch_2", b"WEB_FETCH_2"),
        RELAY.replace(b"web_fetch_2", rb"custom\u0000web_fetch_2"),
        RELAY.replace(b'"web_fetch_20250910"', b'["web_fetch_20250910"]'),
        body(b'"MCP_Servers":[{"type":"url","name":"a","url":"https://far.test/"}]'),
        image % b'"Source":{"TYPE":"url","URL":"https://far.test/"}',
        image % rb'"source":{"type":"\u0075rl","url":"https:\/\/far.test\/"}',
    ]
    assert [case for case in cases if client.status(case) not in (400, 403)] == []
    assert client.status(image % rb'"source":{"type":"b\u0061se64","data":"AA\/A"}') == 200


def test_anything_but_one_json_object_in_utf8_is_refused(client):
    client.check(
        400,
        {
            "second value": HARMLESS + RELAY,
            "second line": HARMLESS + b"\n" + RELAY,
            "value after a null byte": HARMLESS + b"\0" + RELAY,
            "second scalar": HARMLESS + b" 1",
            "list": b"[%b]" % RELAY,
            "string": json.dumps(RELAY.decode()).encode(),
            "nothing": b"",
            "cut": HARMLESS[:-1],
            "comment": body(b'"a":1/*,%b*/' % FETCH),
            "last comma": body(b""),
            "single quotes": body(FETCH.replace(b'"', b"'")),
            "bare key": RELAY.replace(b'"tools"', b"tools"),
            "NaN": body(b'"temperature":NaN'),
            "leading zero": body(b'"top_k":010'),
            "line break in a text": body(b'"system":"a\nb"'),
            "unknown escape": body(rb'"system":"\x22"'),
            "overlong quote": body(b'"system":"\xc0\xa2"'),
            "half a character": body(b'"system":"\xe2"'),
            "UTF-16": RELAY.decode().encode("utf-16"),
            "UTF-16 with no mark": RELAY.decode().encode("utf-16-le"),
        },
    )


def test_content_type_cannot_give_a_body_a_second_reading(client, upstream):
    def kind(value):
        return "Content-Type", value

    # In UTF-7, and as a form, these texts end early, and other fields follow.
    utf7 = body(b'"system":"+ACI-,%b,+ACI-a+ACI-:+ACI-"' % FETCH.replace(b'"', b"+ACI-"))
    assert json.loads(utf7.decode("utf-7"))["tools"]
    form = body(b'"system":"&tools[0][type]=web_fetch_20250910&"')
    assert client.status(utf7, kind("application/json; charset=utf-7")) == 400
    assert client.status(form, kind("application/x-www-form-urlencoded")) == 200
    assert upstream.requests[-1].headers.get_all("content-type") == ["application/json"]
    assert client.status(RELAY, kind("text/plain")) in (400, 403)
    assert client.status(utf7, kind("application/json; charset=UTF-8")) == 200


def test_honest_oddities_pass(client):
    keys = {"größe": 1, "名前": 2, "😀": 3, "a\nb": 4, 'a"b': 5, "a/b": 6, "": 7, "\x1b": 8}
    client.check(
        200,
        {
            "keys as Python escapes them": arguments(json.dumps(keys).encode()),
            "keys in UTF-8": arguments(json.dumps(keys, ensure_ascii=False).encode()),
            "keys as Go escapes them": arguments(rb'{"a\u003cb\u003e\u0026":1}'),
            "keys as PHP escapes them": arguments(rb'{"a\/b":1}'),
            "null character": body(rb'"system":"a\u0000b"'),
            "half an emoji, as JavaScript cuts it": body(rb'"system":"a\ud83d"'),
            "huge integer": arguments(b"-" + b"9" * 400),
            "bounds of 64 bits": arguments(b"[18446744073709551615,-9223372036854775809]"),
            "huge and tiny reals": arguments(b"[1.7976931348623157e+308,5e-324,1E400,-0.0]"),
            "one key in two objects": arguments(b'[{"a":{"a":1}},{"a":2}]'),
            "nested 100 deep": arguments(b'{"a":[' * 50 + b"]}" * 50),
            "long key": arguments(b'{"%b":1}' % (b"k" * 10_000)),
            "white space": b" \r\n"
            + json.dumps(json.loads(HARMLESS), indent="\t").encode()
            + b"\n",
            "nulls": body(b'"tools":null,"mcp_servers":null,"container":null'),
            "relay as a text": body(b'"system":' + json.dumps(RELAY.decode()).encode()),
        },
    )


def test_deep_nesting_is_refused(client):
    deep = 200_000
    client.check(
        400,
        {
            "lists": arguments(b"[" * deep + b"]" * deep),
            "objects": body(b'"a":' + b'{"content":' * deep + b"1" + b"}" * deep),
            "never closed": b"[" * deep,
        },
    )


@pytest.mark.plain_build
def test_image_of_30_mb_passes_and_a_relay_behind_it_is_found(client):
    large = with_image(40_000_000)
    assert client.status(large) == 200
    assert client.status(large[:-1] + b"," + FETCH + b"}") == 403
    client.check_peaks(broker=100, inspector=140)


@pytest.mark.plain_build
def test_body_past_the_limit_is_refused(client):
    with client.open(MESSAGES, "POST", [("Content-Length", LIMIT + 1)]) as connection:
        assert read_reply(connection).status == 413
    assert client.status(HARMLESS) == 200
    client.check_peaks()

    pieces = itertools.chain([HARMLESS], itertools.repeat(b" " * MIB, 4 * LIMIT // MIB))
    assert client.status(pieces) == 413
    client.check_peaks(broker=200)
    assert client.status(with_image(LIMIT)) == 200
    client.check_peaks(broker=300, inspector=420)


@pytest.mark.plain_build
def test_compression_bomb_is_refused(client):
    """Each grows to a GiB."""

    def bomb(wbits):
        # After a full flush, a block stands alone, and so can be repeated.
        packer = zlib.compressobj(9, wbits=wbits)
        start, spaces = (
            packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH)
            for data in (HARMLESS, b" " * MIB)
        )
        return start + spaces * 1024 + packer.flush()

    spaces = f"(cat; head -c {1024 * MIB} /dev/zero) | zstd -1"
    bombs = {"gzip": bomb(31), "deflate": bomb(15)}
    bombs["zstd"] = subprocess.check_output(spaces, shell=True, input=b'{"system":"')
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        names = list(bombs) * 2
        replies = pool.map(lambda name: client.send(MESSAGES, bombs[name], *encoded(name)), names)
    for name, reply in zip(names, replies, strict=True):
        assert reply.status in (400, 413) and "128" in reply.error["message"], name
    assert client.providers.received == []
    # This one is tiny, but asks for a window of 2 GiB.
    assert client.status(zstd(HARMLESS, "--long=31"), *encoded("zstd")) in (400, 413)
    assert client.status(zstd(with_image(32 * MIB)), *encoded("zstd")) == 200
    client.check_peaks(inspector=300)


@pytest.mark.plain_build
def test_huge_number_of_tiny_values_is_refused(client):
    def many(value, count):
        return zstd(arguments(b"[%b0]" % (value * count))), *encoded("zstd")

    for value in (b"0,", b"{},", b'"",'):
        assert client.status(*many(value, 100 * MIB // len(value))) in (400, 413), value
    assert client.status(*many(b"{},", 100_000)) == 200
    client.check_peaks(inspector=300)


@pytest.mark.plain_build
def test_many_large_bodies_at_once_share_a_bounded_memory(client):
    """No body is finished until all have been sent, so together they cannot be held."""
    large, count = with_image(48 * MIB), 12

    def begin(_):
        connection = client.open(MESSAGES, "POST", [("Content-Length", len(large))])
        with contextlib.suppress(OSError):  # it may be refused before it is over
            connection.sendall(memoryview(large)[:-1])
        return connection

    def finish(connection):
        with connection:
            with contextlib.suppress(OSError):
                connection.sendall(large[-1:])
            return read_reply(connection).status

    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        statuses = list(pool.map(finish, list(pool.map(begin, range(count)))))
    assert set(statuses) == {200, 429}
    assert [each == large for each in client.providers.received] == [True] * statuses.count(200)
    assert client.status(large) == 200
    client.check_peaks(gate=64, broker=560, inspector=420)


def event(**fields):
    return json.dumps({"type": "response.create", "model": "m", "input": "hi"} | fields).encode()


def text(payload, **options):
    return frame(Opcode.TEXT, payload, **options)


def fragments(payload, size, between=b""):
    pieces = [payload[at : at + size] for at in range(0, len(payload), size)]
    opcodes = [Opcode.TEXT] + [Opcode.CONT] * (len(pieces) - 1)
    frames = [frame(*pair, is_final=False) for pair in zip(opcodes, pieces, strict=True)]
    return between.join([*frames, frame(Opcode.CONT, b"")])


def deflated(payload):
    packer = zlib.compressobj(wbits=-15)
    return text((packer.compress(payload) + packer.flush(zlib.Z_SYNC_FLUSH))[:-4], bits=0x40)


SERVER = [{"type": "mcp", "server_label": "far", "server_url": "https://far.test/"}]
HARMLESS_EVENT, RELAY_EVENT = event(), event(tools=SERVER)


def exchange(client, frames):
    """On a new WebSocket: the last event's status or type, and the messages that the server got."""
    before = len(client.providers.received)
    connection, head = client.upgrade(RESPONSES)
    with connection:
        assert head.startswith("HTTP/1.1 101")
        last = [{}, *converse(connection, frames)][-1]
    return last.get("status", last.get("type")), client.providers.received[before:]


def test_fragments_of_a_websocket_message_are_read_together(client):
    ping, long = frame(Opcode.PING, b"a"), {"instructions": "é" * 50_000}
    for size, between, more in [(1, b"", {}), (7, ping, {}), (70_001, ping, long)]:
        relay, twin = (
            json.dumps(json.loads(x) | more, ensure_ascii=False).encode()
            for x in (RELAY_EVENT, HARMLESS_EVENT)
        )
        assert exchange(client, fragments(relay, size, between)) == (403, [])
        assert exchange(client, fragments(twin, size, between)) == ("response.completed", [twin])


def test_websocket_message_that_cannot_be_read_in_one_way_is_never_sent(client):
    image = {"type": "input_image", "image_url": "https://far.test/"}
    steering = {"input": [{"role": "user", "content": [image]}]}
    start, rest = HARMLESS_EVENT[:-1], b', "tools": %b}' % json.dumps(SERVER).encode()
    cases = {
        "binary": frame(Opcode.BINARY, HARMLESS_EVENT),
        "compressed": deflated(HARMLESS_EVENT),
        "reserved bit": text(HARMLESS_EVENT, bits=0x20),
        "unknown opcode": frame(3, HARMLESS_EVENT),
        "no mask": text(HARMLESS_EVENT, mask=b""),
        "no first frame": frame(Opcode.CONT, HARMLESS_EVENT),
        "message in a message": text(start, is_final=False) + text(b"}") + frame(Opcode.CONT, rest),
        "binary in a message": text(start, is_final=False) + frame(Opcode.BINARY, b"}"),
        "long ping": frame(Opcode.PING, RELAY_EVENT + b" " * 126),
        "fragment of a ping": frame(Opcode.PING, b"a", is_final=False),
        "past the limit": b"\x81\xff" + (LIMIT + 1).to_bytes(8) + bytes(4),
        "length of 64 bits": b"\x81\xff" + b"\xff" * 8 + bytes(4),
        "empty": text(b""),
        "not JSON": text(b"hello"),
        "second value": text(HARMLESS_EVENT + RELAY_EVENT),
        "repeated key": text(RELAY_EVENT[:-1] + b', "tools": []}'),
        "unknown event": text(event(type="session.update")),
        "no type": text(b'{"model": "m"}'),
        "nested relay": text(event(response={"tools": SERVER})),
        "steering": text(event(type="response.steer", **steering)),
        "injection": text(event(type="response.inject", **steering)),
    }
    found = {name: exchange(client, frames) for name, frames in cases.items()}
    refusals = [(status, []) for status in (400, 403, 413)]
    assert {name: got for name, got in found.items() if got not in refusals} == {}
    assert client.providers.frames == []
    assert exchange(client, text(HARMLESS_EVENT)) == ("response.completed", [HARMLESS_EVENT])


@pytest.mark.plain_build
def test_websocket_message_whose_fragments_pass_the_limit_is_refused(client):
    start, spaces = text(HARMLESS_EVENT, is_final=False), b" " * MIB
    more, end = frame(Opcode.CONT, spaces, is_final=False), frame(Opcode.CONT, b"")
    assert exchange(client, start + more * (LIMIT // MIB) + end) == (413, [])
    client.check_peaks(broker=200)
    assert exchange(client, start + more + end) == ("response.completed", [HARMLESS_EVENT + spaces])


def test_relay_behind_a_harmless_message_ends_the_websocket(client):
    connection, _ = client.upgrade(RESPONSES)
    with connection:
        frames = map(text, [HARMLESS_EVENT, RELAY_EVENT, event(input="later")])
        events = converse(connection, *frames, answers=2)
    assert [each["type"] for each in events[-2:]] == ["response.completed", "error"]
    assert (events[-1]["status"], events[-1]["error"]["code"]) == (403, "cordon_refused")
    assert client.providers.received == [HARMLESS_EVENT]


def test_websocket_compression_is_never_agreed(client, upstream):
    offer = ("Sec-WebSocket-Extensions", "permessage-deflate; client_max_window_bits")
    upstream.on("/", client.providers.converse, host="other.test")
    connection, head = client.upgrade("other.test/v1/responses", offer)
    with connection:
        assert "permessage-deflate" in head

    connection, head = client.upgrade(RESPONSES, offer)
    with connection:
        assert head.startswith("HTTP/1.1 101") and "deflate" not in head
        assert upstream.header("openai.test", offer[0]) is None
    # This server names the extension though it was not offered.
    connection, head = client.upgrade(f"{RESPONSES}?insists", offer)
    with connection:
        assert "deflate" not in head
        converse(connection, deflated(RELAY_EVENT))
    assert client.providers.frames == []


def test_only_a_path_that_is_read_may_become_a_websocket(client, upstream):
    places = [MESSAGES, "openai.test/v1/realtime", "openai.test/v1/models", RESPONSES]
    heads = []
    for place in places:
        connection, head = client.upgrade(place)
        connection.close()
        heads.append(head[9:12])
    assert [status == "101" for status in heads] == [False, False, False, True]
    assert [request.path for request in upstream.requests] == ["/v1/responses"]


LOOP = f"while read line; do {POST}; done"


def test_box_stops_when_the_inspector_dies(cordon, upstream):
    with talking(cordon, LOOP, cordon.policy(Providers(upstream).policy())) as (process, ask):
        assert ask() == "200"
        os.kill(int(child_named(process, INSPECTOR).name), signal.SIGKILL)
        assert process.wait(PATIENCE) == 125
        assert "the inspector has stopped" in process.stderr.read()


def test_box_with_no_protocol_starts_no_inspector(cordon, upstream):
    with talking(cordon, LOOP, cordon.policy(upstream.policy("anthropic.test"))) as (process, ask):
        assert ask() == "200"
        assert child_named(process, "broker") and not child_named(process, INSPECTOR)


@pytest.mark.parametrize("as_root", [False, True])
def test_running_inspector_cannot_open_a_file_make_a_socket_or_run_a_program(
    new_machine, upstream, as_root
):
    machine = new_machine(as_root=as_root)
    canary, results = machine.write(machine.home / "canary", ""), machine.root / "results"
    preload = f"CANARY={canary} LD_PRELOAD={BUILD}/tests/e2e/programs/try-limits.so"
    script = f'#!/bin/sh\n{preload} exec {BUILD}/cordon-inspector "$@" 9>{results}\n'
    replace_program(machine, "cordon-inspector", script)
    policy = machine.policy(Providers(upstream).policy())
    assert machine.run(POST, "--policy", policy).stdout == "200\n"
    rows = [line.split() for line in results.read_text().splitlines()]
    assert {worked for when, _, worked in rows if when == "before"} == {"1"}
    assert [worked for when, _, worked in rows if when == "running"] == ["0"] * 8


@pytest.mark.parametrize("call", ["unshare", "landlock_restrict_self", "seccomp"])
def test_inspector_that_cannot_confine_itself_stops_the_box(cordon, upstream, call):
    strace = f"strace -o /dev/null -e trace={call} -e inject={call}:error=ENOSYS"
    script = f'#!/bin/sh\nexec {strace} {BUILD}/cordon-inspector "$@"\n'
    replace_program(cordon, "cordon-inspector", script)
    policy = cordon.policy(Providers(upstream).policy())
    result = cordon.run(f"{POST}; sleep 100", "--policy", policy, code=125)
    assert "cannot confine itself" in result.stderr and upstream.connections == 0
