"""Budgets in tokens and dollars: no request escapes the count, and only one can pass the limit."""

import contextlib
import json
import signal
import socket
import threading

import pytest
from harness.asking import Asker, outcome
from harness.machine import PATIENCE, wait_for
from harness.model_box import frame
from harness.providers import read_frame
from harness.traffic import CURL, message, python

pytestmark = pytest.mark.sanitized

INPUT, OUTPUT = 400, 100
EACH = INPUT + OUTPUT
MESSAGES, RESPONSES = "https://llm.test/v1/messages", "https://llm.test/v1/responses"
RULES = [{"host": "llm.test", "protocol": name} for name in ("anthropic", "openai")]
HI = [{"role": "user", "content": "hi"}]


def post(url=MESSAGES, options="", **fields):
    body = json.dumps({"model": "m", "max_tokens": OUTPUT, "messages": HI} | fields)
    return f"{CURL} {options} -H content-type:application/json -d '{body}' {url}"


def status_of(command):
    return f"{command} -o /dev/null -w '%{{http_code}}\\n'"


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def answer(request):
    request.reply({"type": "message", "usage": {"input_tokens": INPUT, "output_tokens": OUTPUT}})


def used(cordon, *box):
    usage = cordon.json("usage", *box)
    return usage["input_tokens"], usage["output_tokens"]


@pytest.fixture
def box(cordon, upstream):
    """box(**KEYS) is a running box whose policy has these keys too."""
    upstream.on("/v1/messages", answer)
    return lambda *flags, **keys: Asker(cordon, upstream.policy(*RULES, **keys), *flags)


def test_budget_stops_the_box_across_a_restart_until_a_person_raises_it(cordon, upstream, box):
    asker = box("--tokens", str(2 * EACH))
    assert asker.sh(status_of(post())).stdout == "200\n"
    asker.restart()
    assert asker.sh(f"{status_of(post())}; {status_of(post())}").stdout == "200\n403\n"
    asker.restart()
    refusal = json.loads(asker.sh(post()).stdout)
    assert refusal["error"]["type"] == "permission_error"
    assert refusal["error"]["ask"].startswith("cordon request limit tokens=1000000 ")
    assert len(upstream.requests) == 2
    assert asker.sh(status_of(post(f"{MESSAGES}/count_tokens"))).stdout == "200\n"

    cordon("approve", asker.request("limit", f"tokens={3 * EACH}"))
    assert asker.sh(f"{status_of(post())}; {status_of(post())}").stdout == "200\n403\n"
    assert used(cordon) == (3 * INPUT, 3 * OUTPUT)
    assert [record["output_tokens"] for record in asker.records("usage")] == [OUTPUT] * 3


def test_cost_limit_counts_dollars_and_refuses_a_model_with_no_price(cordon, box):
    asker = box("--cost", "1", models={"prices": {"m": {"input": 1000, "output": 2000}}})
    assert "has no price" in message(asker.sh(post(model="other")).stdout)
    assert asker.sh(f"for i in 1 2 3; do {status_of(post())}; done").stdout == "200\n200\n403\n"
    assert cordon.json("usage")["cost"] == 1.2
    asker.request("limit", "cost=1.5")
    held = asker.held()
    assert "cost limit to 1.50 US dollars; it is 1.00 now" in held["summary"]
    cordon("approve", held["id"])
    assert asker.sh(f"{status_of(post())}; {status_of(post())}").stdout == "200\n403\n"


@pytest.mark.parametrize("fields", [{}, {"max_tokens": 1}, {"max_tokens": None}], ids=str)
@pytest.mark.parametrize("flag", [["--tokens", str(4 * EACH + 1)], ["--cost", "2.01"]], ids=str)
def test_twenty_parallel_requests_pass_the_limit_by_one_at_most(cordon, box, flag, fields):
    asker = box(*flag, models={"prices": {"m": {"input": 1000, "output": 1000}}})
    script = f"for i in $(seq 20); do {status_of(post(**fields))} & done; wait"
    assert sorted(asker.sh(script).stdout.split()) == ["200"] * 5 + ["403"] * 15
    assert sum(used(cordon)) == 5 * EACH


@pytest.mark.parametrize("flags", [[], ["--tokens", "100000000"]], ids=str)
def test_twenty_requests_run_at_once_while_the_limit_is_far(cordon, upstream, box, flags):
    asker = box(*flags)
    together = threading.Barrier(20, timeout=PATIENCE)
    upstream.on("/v1/messages", lambda request: (together.wait(), answer(request)))
    script = f"for i in $(seq 20); do {status_of(post())} & done; wait"
    assert asker.sh(script).stdout.split() == ["200"] * 20
    assert sum(used(cordon)) == 20 * EACH


@pytest.fixture
def rest(upstream):
    """A stream stops after its first words, and goes on to its usage once this is set."""
    go_on = threading.Event()

    def events():
        yield event("message_start", message={"usage": {"input_tokens": INPUT, "output_tokens": 1}})
        yield event("content_block_delta", delta={"type": "text_delta", "text": "word " * 8})
        go_on.wait(PATIENCE)
        yield event("message_delta", usage={"output_tokens": 77}) + event("message_stop")

    upstream.on("/slow", lambda request: request.stream(events()))
    yield go_on
    go_on.set()


DROP = r"""
    body = '{"model": "m", "max_tokens": 100, "stream": true, "messages": []}'
    connection = secure("llm.test:443", "llm.test")
    head = "POST /slow/v1/messages HTTP/1.1\r\nHost: llm.test\r\nContent-Length: %d\r\n\r\n"
    assert status(connection, head % len(body) + body) == "200"
    seen = b""
    while b"word" not in seen:
        seen += connection.recv(4096)
"""


def dropping_box(cordon, box, *flags):
    script = python(cordon, DROP)
    asker = box(*flags)
    asker.sh(script)
    return asker


def test_stream_that_the_box_drops_is_read_on_for_its_usage(cordon, box, rest):
    asker = dropping_box(cordon, box, "--tokens", str(INPUT + 77))
    second = asker.begin(status_of(post()))
    rest.set()
    assert outcome(second) == "403\n"
    assert used(cordon) == (INPUT, 77)
    assert cordon.json("usage")["models"][0]["estimated_requests"] == 0


def test_without_a_limit_a_dropped_stream_is_soon_cut_and_estimated(cordon, box, rest):
    asker = dropping_box(cordon, box)
    [record] = wait_for(lambda: asker.records("usage"), "the end of the stream")
    assert (record["input_tokens"], record["estimated_requests"]) == (INPUT, 1)
    assert 5 <= record["output_tokens"] < 77


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_request_in_flight_when_the_box_ends_is_charged_its_most(cordon, upstream, rest, end):
    script = f"{python(cordon, DROP)} && echo dropped && exec sleep 1000"
    flags = ["--name", "job", "--tier", cordon.tier, "--tokens", "150"]
    policy = cordon.policy(upstream.policy(*RULES))
    process = cordon.start("run", *flags, "--policy", policy, "--", "sh", "-c", script)
    assert process.stdout.readline() == "dropped\n"
    process.send_signal(end)
    outcome(process)
    assert used(cordon)[1] == OUTPUT
    assert cordon.run(status_of(post()), "--name", "job").stdout == "403\n"


def test_answer_with_no_count_is_charged_its_most_with_what_the_body_does_not_show(
    cordon, upstream, box
):
    asker = box("--tokens", "500000")
    upstream.on("/v1/responses", lambda request: request.reply({"status": "queued", "usage": None}))
    later = {"background": True, "max_output_tokens": 16}
    assert asker.sh(status_of(post(RESPONSES, **later))).stdout == "200\n"
    wait_for(lambda: asker.records("usage"), "its record")
    assert used(cordon)[1] == 16
    chained = status_of(post(RESPONSES, previous_response_id="resp_1", **later))
    assert asker.sh(f"{chained}; {chained}").stdout == "200\n403\n"


@pytest.mark.parametrize("is_whole", [True, False])
def test_count_with_no_closing_event_stands_only_if_the_stream_is_whole(
    cordon, upstream, box, is_whole
):
    def events(request):
        yield event("message_start", message={"usage": {"input_tokens": INPUT}})
        yield event("message_delta", usage={"output_tokens": 7})
        if not is_whole:
            request.hang_up()

    asker = box("--tokens", "2M")
    upstream.on("/v1/messages", lambda request: request.stream(events(request)))
    asker.sh(post(), code=None)
    wait_for(lambda: asker.records("usage"), "its record")
    assert used(cordon) == (INPUT, 7 if is_whole else OUTPUT)


def test_requests_that_fail_or_are_refused_cost_nothing(cordon, upstream, box):
    network = {"hosts": {"llm.test": upstream.address, "down.test": "127.0.0.1:1"}}
    down = {"host": "down.test", "protocol": "anthropic"}
    policy = upstream.policy(*RULES, down, network=network, models={"allow": ["m"]})
    asker = Asker(cordon, policy, "--tokens", "10")
    upstream.on("/v1/responses", lambda request: request.reply({"error": {}}, status=529))
    tries = [
        post(RESPONSES),
        post("https://down.test/v1/messages"),
        post(model="x"),
        post(),
        post(),
    ]
    said = asker.sh("; ".join(map(status_of, tries))).stdout
    assert said.split() == ["529", "502", "403", "200", "403"]
    assert used(cordon) == (INPUT, OUTPUT)


def padded(cordon, size, options=""):
    """A request whose JSON is followed by blanks."""
    cordon.write(
        "padded", json.dumps({"model": "m", "max_tokens": OUTPUT, "messages": HI}) + " " * size
    )
    return status_of(f"{CURL} {options} --json @padded https://llm.test/early/v1/messages")


@pytest.mark.parametrize("answers", [True, False])
def test_server_that_stops_reading_a_request_is_paid_only_for_an_answer(
    cordon, upstream, box, answers
):
    over = threading.Event()

    def serve(request):
        next(request.pieces())
        if answers:
            answer(request)
            over.wait(PATIENCE)
        request.hang_up(reset=True)

    upstream.on("/early", serve, streams=True)
    script = padded(cordon, 24 << 20)
    said = box("--tokens", "100000000").sh(f"{script}; {status_of(post())}").stdout
    over.set()
    assert said.split() == ["200" if answers else "502", "200"]
    assert sum(used(cordon)) == (1 + answers) * EACH


def test_chunked_request_past_the_upload_limit_is_neither_sent_nor_charged(cordon, upstream, box):
    script = padded(cordon, 2 << 20, "-H transfer-encoding:chunked")
    upstream.on("/early", lambda request: request.body, streams=True)
    asker = box("--tokens", "10", limits={"upload": "1M"})
    assert asker.sh(f"{script}; {status_of(post())}").stdout == "403\n200\n"
    assert (len(upstream.requests), sum(used(cordon))) == (1, EACH)


def test_request_that_the_proxy_turns_away_costs_nothing(cordon, upstream):
    upstream.on("http://llm.test/v1", answer)
    upstream.on("http://llm.test/away", lambda request: request.reply(status=407))
    network = {"rules": [RULES[0] | {"port": 80}], "proxy": f"http://{upstream.address}"}
    asker = Asker(cordon, {"network": network}, "--tokens", "10")
    tries = [post(f"http://llm.test{prefix}/v1/messages") for prefix in ("/away", "")]
    assert asker.sh("; ".join(map(status_of, tries))).stdout == "502\n200\n"
    assert used(cordon) == (INPUT, OUTPUT)


@pytest.mark.parametrize(
    "options", ["--http1.0 -H connection:keep-alive", "-H expect:100-continue"]
)
def test_other_forms_of_http_are_counted_once(cordon, box, options):
    said = box().sh(f"{post(options=options)} {MESSAGES}").stdout
    assert said.count("output_tokens") == 2 and sum(used(cordon)) == 2 * EACH


def test_closing_summary_gives_the_tokens_and_the_cost(cordon, upstream):
    upstream.on("/v1/messages", answer)
    prices = {"prices": {"m": {"input": 1000, "output": 2000}}}
    policy = cordon.policy(upstream.policy(*RULES, models=prices))
    said = cordon.run(post(), "--policy", policy).stderr
    assert "has used 400 input and 100 output tokens, for $0.60" in said
    assert "tokens" not in cordon.run("true", "--policy", policy).stderr


def test_box_whose_record_of_usage_is_damaged_does_not_start(cordon, box):
    asker = box("--tokens", "10")
    asker.sh(post())
    cordon("stop", "--time", "0", asker.name)
    [path] = cordon.state.glob("boxes/*/usage.json")
    whole = path.read_text()
    path.write_text(whole.replace("400", "-400"))
    assert "usage.json is damaged" in cordon.run(post(), "--name", asker.name, code=125).stderr
    path.write_text(whole)
    assert "reached its limit" in cordon.run(post(), "--name", asker.name).stdout


SOCKET = r"""
    import json, struct

    def opened():
        connection = secure("llm.test:443", "llm.test")
        head = "GET /v1/responses HTTP/1.1\r\nHost: llm.test\r\nConnection: Upgrade\r\n"
        assert status(connection, head + "Upgrade: websocket\r\n\r\n") == "101"
        return connection, connection.makefile("rb")

    def create(**fields):
        text = json.dumps({"type": "response.create", "model": "m", "input": "hi"} | fields)
        masked = bytes(b ^ 1 for b in text.encode())
        return struct.pack("!BBH4s", 0x81, 0xFE, len(masked), b"\1\1\1\1") + masked

    def events(source):
        while (head := source.read(2)) and head[0] != 0x88:
            size = int.from_bytes(source.read({126: 2, 127: 8}.get(head[1], 0)), "big") or head[1]
            yield json.loads(source.read(size))
"""


@pytest.fixture
def socket_server(upstream):
    """Answers each message of a WebSocket, once `go_on` is set. Gives that, and the messages."""
    go_on, messages = threading.Event(), []

    def send(request, **fields):
        text = json.dumps(fields).encode()
        request.write(bytes([0x81, len(text)]) + text)

    def finish(request):
        go_on.wait(PATIENCE)
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT}
        with contextlib.suppress(OSError):
            send(request, type="response.completed", response={"usage": usage})

    def serve(request):
        request.write(request.head(101, {"Connection": "Upgrade", "Upgrade": "websocket"}))
        source = request.connection.rfile
        while (head := source.read(2)) and head[0] == 0x81:
            size = head[1] & 127 if head[1] < 0xFE else int.from_bytes(source.read(2), "big")
            mask = source.read(4)
            messages.append(bytes(b ^ mask[i % 4] for i, b in enumerate(source.read(size))))
            if len(messages) == 2 and b"refuse this" in b"".join(messages):
                send(request, type="error", error={})
            elif b"refuse this" in messages[-1]:
                continue
            elif b"response.interrupt" in messages[-1]:
                go_on.set()
            elif b"think first" not in messages[-1]:
                send(request, type="response.created", response={})
                threading.Thread(target=finish, args=[request], daemon=True).start()
        request.hang_up()

    upstream.on("/v1/responses", serve)
    yield go_on, messages
    go_on.set()


def test_each_message_of_a_websocket_is_charged_even_if_all_are_sent_at_once(
    cordon, box, socket_server
):
    go_on, messages = socket_server
    go_on.set()
    client = """
    connection, source = opened()
    connection.sendall(create() * 20)
    for event in events(source):
        print(event["type"], event.get("status", ""), event.get("error", {}).get("ask", ""))
    """
    script = python(cordon, SOCKET + client)
    *answers, refusal = box("--tokens", str(3 * EACH)).sh(script).stdout.splitlines()
    assert [line.strip() for line in answers] == ["response.created", "response.completed"] * 3
    assert refusal.startswith("error 403 cordon request limit tokens=")
    assert (len(messages), sum(used(cordon))) == (3, 3 * EACH)


@pytest.mark.parametrize("leave", ["", r"connection.sendall(b'\x88\x80\0\0\0\0')"])
def test_websocket_that_the_box_leaves_is_read_on_for_its_usage(cordon, box, socket_server, leave):
    client = f"""
    connection, source = opened()
    connection.sendall(create())
    next(events(source))
    {leave}
    """
    script = python(cordon, SOCKET + client)
    asker = box("--tokens", "1000000")
    asker.sh(script)
    socket_server[0].set()
    [record] = wait_for(lambda: asker.records("usage"), "the end of the answer")
    assert (record["output_tokens"], record["estimated_requests"]) == (OUTPUT, 0)


def test_interruption_reaches_the_model_during_its_answer(cordon, box, socket_server):
    client = """
    connection, source = opened()
    connection.sendall(create() + create(type="response.interrupt"))
    print(next(events(source))["type"], next(events(source))["type"])
    """
    script = python(cordon, SOCKET + client)
    assert box().sh(script).stdout == "response.created response.completed\n"
    assert used(cordon) == (INPUT, OUTPUT)


@pytest.mark.parametrize(
    "trick", ["chained + binary", "chained + long_ping", "chained + refused", "refused + chained"]
)
def test_box_cannot_end_a_websocket_to_be_rid_of_the_count(cordon, box, socket_server, trick):
    client = f"""
    connection, source = opened()
    chained = create(input="think first", previous_response_id="r", max_output_tokens=16)
    refused = create(type="response.interrupt", input="refuse this")
    binary = bytes([0x82, 0x80, 0, 0, 0, 0])
    long_ping = bytes([0x89, 0xFE, 0, 0, 0, 0, 0, 0])
    connection.sendall({trick})
    source.read()
    """
    script = python(cordon, SOCKET + client)
    asker = box("--tokens", "500000")
    asker.sh(script, code=None)
    [record] = wait_for(lambda: asker.records("usage"), "the end of the answer")
    assert record["input_tokens"] > 1_000_000
    assert asker.sh(status_of(post())).stdout == "403\n"


def test_message_of_a_websocket_is_held_for_its_tool_and_recorded(cordon, box, socket_server):
    go_on, messages = socket_server
    go_on.set()
    client = """
    connection, source = opened()
    for tools in [], [{"type": "web_search"}], [{"type": "web_search"}]:
        connection.sendall(create(tools=tools))
        print(next(e for e in events(source) if e["type"] != "response.created")["type"])
    """
    script = python(cordon, SOCKET + client)
    asker = box(models={"tools": {"fetch": "ask"}})
    process = asker.begin(script)
    held = asker.held()
    assert "using the tool web_search" in held["summary"] and len(messages) == 1
    cordon("approve", "--once", held["id"])
    wait_for(lambda: len(messages) == 2, "the approved message")
    cordon("reject", asker.held()["id"])
    assert outcome(process).split() == ["response.completed", "response.completed", "error"]
    sent = [(r["action"], r.get("model"), r.get("tools")) for r in asker.records("request")]
    assert sent[1:] == [
        ("allowed", "m", None),
        ("allowed", "m", ["web_search"]),
        ("refused", "m", ["web_search"]),
    ]


def test_message_whose_websocket_closed_while_it_waited_costs_nothing(cordon, upstream, box):
    leave, has_left = threading.Event(), threading.Event()

    def serve(request):
        request.write(request.head(101, {"Connection": "Upgrade", "Upgrade": "websocket"}))
        leave.wait(PATIENCE)
        request.socket.shutdown(socket.SHUT_RDWR)
        has_left.set()
        request.hang_up()

    upstream.on("/v1/responses", serve)
    client = """
    connection, source = opened()
    connection.sendall(create(tools=[{"type": "web_search"}]))
    print(*(event["status"] for event in events(source)))
    """
    script = python(cordon, SOCKET + client)
    asker = box("--tokens", "1000", models={"tools": {"fetch": "ask"}})
    process = asker.begin(script)
    held = asker.held()
    leave.set()
    assert has_left.wait(PATIENCE)
    cordon("approve", held["id"])
    said = outcome(process)
    assert asker.sh(status_of(post())).stdout == "200\n"
    assert (said, sum(used(cordon))) == ("502\n", EACH)


def test_refusal_of_a_message_comes_after_the_whole_of_the_answer_before(cordon, upstream, box):
    def serve(request):
        request.write(request.head(101, {"Connection": "Upgrade", "Upgrade": "websocket"}))
        read_frame(request.connection.rfile)
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT}
        last = {"type": "response.completed", "response": {"id": "x" * (4 << 20), "usage": usage}}
        request.write(frame(1, json.dumps(last).encode(), mask=b""))
        read_frame(request.connection.rfile)

    upstream.on("/v1/responses", serve)
    client = """
    connection, source = opened()
    connection.sendall(create() * 2)
    print(*(event["type"] for event in events(source)))
    """
    script = python(cordon, SOCKET + client)
    assert box("--tokens", "10").sh(script).stdout == "response.completed error\n"
