"""An agent can use a key, but cannot learn it or misdirect it."""

import base64
import gzip
import json
import time
from urllib.parse import quote

import pytest
from harness.machine import wait_for
from harness.traffic import (
    CURL,
    KEY,
    STATUS,
    child_named,
    keyed,
    message,
    recorded,
    talking,
)

pytestmark = pytest.mark.sanitized

SEND = f'{CURL} -H "x-api-key: $KEY"'


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.mark.every_tier
def test_secret_reaches_only_its_own_host(any_box, upstream):
    policy = keyed(any_box, upstream, "other.test")
    script = f"echo $KEY; {SEND} https://api.test/ https://other.test/"
    result = any_box.run(script, "--policy", policy)
    assert upstream.header("api.test", "x-api-key") == KEY
    assert upstream.header("other.test", "x-api-key") == result.stdout.split()[0] != KEY
    assert [record["secret"] for record in recorded(any_box)] == ["key", None]
    assert KEY not in result.stdout + result.stderr + any_box("audit", "--json").stdout


def test_swap_is_made_in_credential_headers_and_nowhere_else(cordon, upstream):
    policy = keyed(cordon, upstream, secrets={"key": {"env": "KEY", "header": "Private-Token"}})
    swapped = ["X-Api-Key", "x-goog-api-key", "api-key", "private-token"]
    flags = " ".join(f'-H "{name}: $KEY"' for name in [*swapped, "x-other", "cookie"])
    script = f'{CURL} {flags} -H "Authorization: token $KEY" -d $KEY https://api.test/$KEY?$KEY'
    cordon.run(script, "--policy", policy)
    (request,) = upstream.requests
    assert [request.headers[name] for name in swapped] == [KEY] * 4
    assert request.headers["authorization"] == f"token {KEY}"
    assert str(request.headers).count(KEY) == 5
    assert KEY not in request.path + request.body.decode()


def test_box_cannot_pad_a_secret_to_where_an_echo_is_cut(cordon, upstream):
    upstream.on("/", lambda request: request.reply(request.headers["authorization"][:64]))
    padded = "Bearer".ljust(64 - len(KEY) + 1)
    script = f'echo Bearer $KEY; {CURL} -H "Authorization: {padded}$KEY" https://api.test/'
    sent, echo = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout.splitlines()
    assert echo == sent and upstream.header("api.test", "authorization") == f"Bearer {KEY}"


def test_swap_inside_basic(box, upstream):
    both = "https://api.test/ https://other.test/"
    script = f'echo $KEY; {CURL} -u "bot:$KEY" {both}; {CURL} -u "$KEY:" {both}'
    placeholder = box.run(script, "--policy", keyed(box, upstream, "other.test")).stdout.split()[0]
    for host, value in [("api.test", KEY), ("other.test", placeholder)]:
        seen = [request.headers["authorization"] for request in upstream.seen(host)]
        assert seen == [basic(f"bot:{value}"), basic(f"{value}:")]


def test_foreign_credential_is_refused_and_none_passes(cordon, upstream):
    foreign = [
        "-H 'x-api-key: theirs'",
        "-H 'x_api_key: theirs'",
        "-H 'Authorization: Bearer theirs' -H \"x-api-key: $KEY\"",
        "-H \"x-api-key: $KEY\" -H 'x-api-key: theirs'",
        '-H "x-api-key: theirs $KEY"',
        "-u them:theirs",
        '-u "$KEY:theirs"',
        f'-u "{"t" * 40}:$KEY"',
    ]
    script = "; ".join(f"{CURL} {flags} https://api.test/" for flags in [*foreign, ""])
    *refusals, last = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout.splitlines()
    assert ["placeholder" in message(body) for body in refusals] == [True] * len(foreign)
    assert last == "ok" and [KEY in str(r.headers) for r in upstream.requests] == [False]


def test_foreign_credential_is_refused_however_the_path_is_spelled(cordon, upstream):
    cordon("secret", "set", "key", input=KEY)
    rules = [{"host": "api.test", "paths": ["/v1/**"], "secret": "key"}, "api.test"]
    policy = cordon.policy(upstream.policy(*rules, secrets={"key": {"env": "KEY"}}))
    paths = ["/v1/files", "/%761/files", "//v1/files", "/v1%2ffiles", "/open"]
    script = "; ".join(f"{STATUS} -H 'x-api-key: theirs' https://api.test{path}" for path in paths)
    assert cordon.run(script, "--policy", policy).stdout.split() == ["403"] * 4 + ["200"]
    assert [request.path for request in upstream.requests] == ["/open"]


def test_method_override_takes_no_secret_to_a_method_that_its_rule_leaves_out(cordon, upstream):
    cordon("secret", "set", "key", input=KEY)
    rules = [{"host": "api.test", "methods": ["GET", "POST"], "secret": "key"}, "api.test"]
    policy = cordon.policy(upstream.policy(*rules, secrets={"key": {"env": "KEY"}}))
    script = "; ".join(
        f'{STATUS} -X {shown} -H "X-HTTP-Method-Override: {hidden}" -H "x-api-key: {key}" '
        "https://api.test/"
        for shown, hidden, key in [
            ("POST", "DELETE", "$KEY"),
            ("PUT", "POST", "theirs"),
            ("POST", "GET", "$KEY"),
        ]
    )
    assert cordon.run(script, "--policy", policy).stdout.split() == ["403", "403", "200"]
    assert [request.headers["x-api-key"] for request in upstream.requests] == [KEY]


def test_secret_never_travels_without_tls(cordon, upstream):
    script = f"{SEND} http://api.test:443/ https://api.test/; {SEND} -p http://api.test:443/"
    cordon.run(script, "--policy", keyed(cordon, upstream))
    seen = [(request.tls, request.headers["x-api-key"] == KEY) for request in upstream.requests]
    assert seen == [(False, False), (True, True), (False, False)]


def test_redirect_is_not_followed_and_carries_no_secret(cordon, upstream):
    location = {"Location": "https://other.test/"}
    upstream.on("/", lambda request: request.reply("", 302, location), host="api.test")
    script = f"{STATUS} https://api.test/; {SEND} --location-trusted https://api.test/"
    assert (
        cordon.run(script, "--policy", keyed(cordon, upstream, "other.test")).stdout == "302\nok\n"
    )
    (followed,) = upstream.seen("other.test")
    assert upstream.header("api.test", "x-api-key") == KEY != followed.headers["x-api-key"]


def test_echo_is_scrubbed_from_status_headers_and_body(cordon, upstream):
    def echo(request):
        sent = request.headers["authorization"]
        encoded = [basic(f"{prefix}{KEY}!") for prefix in ("", "a", "ab")]
        body = "\n".join([KEY, sent, *encoded])
        head = f"HTTP/1.1 200 {KEY}\r\n{KEY}: {sent}\r\nContent-Length: {len(body)}\r\n\r\n"
        request.write(f"HTTP/1.1 103 Early\r\nLink: {KEY}\r\n\r\n{head}{body}")

    upstream.on("/", echo)
    script = f'echo $KEY; {CURL} -i -u "bot:$KEY" https://api.test/'
    output = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout
    placeholder, *_, plain, sent, first, second, third = output.splitlines()
    assert (plain, sent) == (placeholder, basic(f"bot:{placeholder}"))
    assert KEY not in output and basic(f"bot:{KEY}") not in output
    assert not {first, second, third} & {basic(f"{prefix}{KEY}!") for prefix in ("", "a", "ab")}


def test_echo_is_scrubbed_when_it_is_escaped_for_json_or_a_url(cordon, upstream):
    value = 'made/up+"key"\\='
    forms = [json.dumps(value)[1:-1], json.dumps(value)[1:-1].replace("/", "\\/"), quote(value, "")]
    upstream.on("/", lambda request: request.reply(" ".join(forms)))
    policy = keyed(cordon, upstream)
    cordon("secret", "set", "key", input=value)
    words = cordon.run(f"echo $KEY; {SEND} https://api.test/", "--policy", policy).stdout.split()
    assert words == words[:1] * 4 and upstream.header("api.test", "x-api-key") == value


def test_echo_split_at_every_position_is_scrubbed(cordon, upstream):
    def pieces():
        for pause in (0, 0.03):
            for split in range(len(KEY) + 1):
                yield f"<{KEY[:split]}"
                time.sleep(pause)
                yield f"{KEY[split:]}>\n"

    upstream.on("/", lambda request: request.stream(pieces()))
    script = f"echo $KEY; {SEND} https://api.test/"
    placeholder, *lines = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout.split()
    assert lines == [f"<{placeholder}>"] * 2 * (len(KEY) + 1)


def test_reply_that_could_not_be_scrubbed_is_not_asked_for_and_is_refused(cordon, upstream):
    packed = gzip.compress(KEY.encode())
    upstream.on("/", lambda request: request.reply(packed, headers={"Content-Encoding": "gzip"}))
    script = f"{SEND} --compressed -r 0-99 https://api.test/ https://other.test/"
    output = cordon.run(script, "--policy", keyed(cordon, upstream, "other.test")).stdout
    refusal, control = output.splitlines()
    assert "encoding" in message(refusal) and control == KEY
    scrubbed, plain = (request.headers for request in upstream.requests)
    assert scrubbed["accept-encoding"] == "identity" and "gzip" in plain["accept-encoding"]
    assert "range" not in scrubbed and "range" in plain


def test_range_charset_or_message_compression_that_would_hide_a_secret_is_refused(cordon, upstream):
    replies = {
        "/range": (KEY[:-1], 206, {"Content-Range": f"bytes 0-{len(KEY) - 2}/{len(KEY)}"}),
        "/wide": (KEY.encode("utf-16"), 200, {"Content-Type": "text/plain; charset=UTF-16"}),
        "/ebcdic": (KEY.encode("cp037"), 200, {"Content-Type": 'text/plain;charset="ibm037"'}),
        "/grpc": (gzip.compress(KEY.encode()), 200, {"grpc-encoding": "gzip"}),
        "/plain": (KEY, 200, {"Content-Type": 'text/plain; charset="UTF-8"'}),
    }
    upstream.on("/", lambda request: request.reply(*replies[request.path]))
    flags = "-H 'grpc-accept-encoding: gzip'"
    script = "; ".join(f"{STATUS} {flags} https://api.test{path}" for path in replies)
    seen = cordon.run(script, "--policy", keyed(cordon, upstream)).stdout.split()
    assert seen == ["502"] * 4 + ["200"]
    assert "grpc-accept-encoding" not in upstream.requests[-1].headers


def test_rotation_needs_no_restart_and_the_old_value_is_still_scrubbed(box, upstream):
    upstream.on("/", lambda request: request.reply(f"{KEY} {request.headers['x-api-key']}\n"))
    script = f"while read line; do {SEND} https://api.test/; done"
    with talking(box, script, keyed(box, upstream)) as (_, ask):
        before = ask()
        box("secret", "set", "key", input="another-made-up-key")
        assert ask() == before and KEY not in before
        box("secret", "rm", "key")
        assert "secret cannot be had" in message(ask())
    assert [r.headers["x-api-key"] for r in upstream.requests] == [KEY, "another-made-up-key"]


def test_slow_secret_command_holds_up_only_its_own_requests(cordon, upstream):
    started, release = cordon.root / "started", cordon.root / "release"
    text = (
        f"#!/bin/sh\ntouch {started}\nuntil [ -e {release} ]; do sleep .05; done\necho slow-key\n"
    )
    command = cordon.write(cordon.root / "command", text, 0o755)
    script = f"read a; echo; read a; {SEND} https://api.test/ & {CURL} https://other.test/; wait"
    with talking(cordon, script, keyed(cordon, upstream, "other.test")) as (_, ask):
        ask()
        release.touch()
        cordon("secret", "set", "key", "--command", command)
        release.unlink()
        started.unlink(missing_ok=True)
        assert ask() == "ok"
        wait_for(started.exists)
        assert cordon.json("pending") == [] and not upstream.seen("api.test")
        release.touch()
    assert upstream.header("api.test", "x-api-key") == "slow-key"


def test_secret_replaced_during_a_slow_fetch_is_used_from_the_next_request(cordon, upstream):
    started = cordon.root / "started"
    text = f"#!/bin/sh\ntouch {started}\nsleep 20\necho withdrawn-key\n"
    command = cordon.write(cordon.root / "command", text, 0o755)
    send = f"{SEND} https://api.test/"
    script = f"read a; echo; read a; {send} & echo; read a; {send}; wait"
    with talking(cordon, script, keyed(cordon, upstream)) as (_, ask):
        ask()
        cordon("secret", "set", "key", "--command", command)
        ask()
        wait_for(started.exists)
        cordon("secret", "set", "key", input="fresh-key")
        assert ask() == "ok"
    assert upstream.header("api.test", "x-api-key") == "fresh-key"


def test_secret_that_is_not_in_the_vault_exits_125(cordon, upstream):
    policy = keyed(cordon, upstream)
    assert cordon.run("echo ran", "--policy", policy).stdout == "ran\n"
    cordon("secret", "rm", "key")
    result = cordon.run("echo ran", "--policy", policy, code=125)
    assert result.stdout == "" and "cordon secret set key" in result.stderr


def memory_regions(folder):
    """Yields (is it locked, content) for each writable region of a process."""
    with open(folder / "mem", "rb", buffering=0) as memory:
        for line in (folder / "smaps").read_text().splitlines():
            if not (words := line.split())[0].endswith(":"):
                start, end = (int(number, 16) for number in words[0].split("-"))
            elif words[0] == "VmFlags:" and "wr" in words:
                memory.seek(start)
                yield "lo" in words, memory.read(end - start)


@pytest.mark.plain_build
def test_secret_lies_only_in_locked_memory_and_never_in_the_gate(new_machine, upstream):
    root = new_machine(as_root=True)
    script = f'while read line; do {SEND} -u "bot:$KEY" https://api.test/; done'
    with talking(root, script, keyed(root, upstream)) as (process, ask):
        assert ask() == "ok"
        gate, broker = (child_named(process, name) for name in ("gate", "broker"))
        assert {locked for locked, data in memory_regions(broker) if KEY.encode() in data} == {True}
        assert not any(KEY.encode() in data for _, data in memory_regions(gate))
        assert "Max core file size        0  " in (broker / "limits").read_text()
