"""What the inspector adds to a model's requests: a rule with a protocol, against one without."""

import json
import random
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from egress import curl
from lab import CORDON, Lab
from report import gain, in_turns

HOSTS = {"with": "inspected.test", "without": "plain.test"}
BODY_BYTES = 1_000_000
REQUESTS, EVENTS = 20, 100
USAGE = {"input_tokens": 1000, "output_tokens": EVENTS}

# Quotes, backslashes, tabs and letters beyond ASCII are all escaped in JSON.
CODE = [
    "static int parse_{0}(const char *text, struct error *err)",
    '\tif (!strchr(text, \'\\n\')) return fail(err, "no line in \\"%s\\"", name_{0});',
    '    pattern = re.compile(r"^\\s*(\\w+)\\s*=\\s*\\d{{{0}}}$")  # naïve, but enough',
    "  const reply = await fetch(`https://example.test/items/${{id}}?page={0}`);",
    '  {{"name": "part-{0}", "path": "C:\\\\work\\\\src", "done": true}},',
    "// Step {0} → keeps the order, so that a later reader finds what it expects.",
    "}}",
]

READ_EVENTS = """import re, statistics, sys, time
found = (re.search("sent at ([0-9.]+)", line) for line in sys.stdin)
print(statistics.median((time.time() - float(sent[1])) * 1000 for sent in found if sent))"""


def conversation() -> dict[str, Any]:
    """An agent's request late in a task: its tools, and hundreds of calls with their results."""
    chance = random.Random(1)

    def code(lines: int) -> str:
        return "\n".join(chance.choice(CODE).format(chance.randrange(999)) for _ in range(lines))

    fields = {name: {"type": "string", "description": code(2)} for name in ("path", "old", "new")}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    tools = [{"name": f"t{n}", "description": code(15), "input_schema": schema} for n in range(20)]
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Mend the parser."}]
    request = {"model": "m", "max_tokens": 32000, "tools": tools, "messages": messages}
    size = len(json.dumps(request))
    while size < BODY_BYTES:
        id = f"toolu_{len(messages):024}"
        edit = {"path": f"src/{id}.c", "old": code(3), "new": code(4)}
        call = {"type": "tool_use", "id": id, "name": "t0", "input": edit}
        result = {"type": "tool_result", "tool_use_id": id, "content": code(chance.randrange(60))}
        messages += [
            {"role": "assistant", "content": [{"type": "text", "text": code(2)}, call]},
            {"role": "user", "content": [result]},
        ]
        size += len(json.dumps(messages[-2:]))
    return request


class Provider(BaseHTTPRequestHandler):
    """Answers as Anthropic's Messages API does: with a stream, if the query says so."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("?stream"):
            self.stream()
            return
        body = json.dumps({"type": "message", "content": [], "usage": USAGE}).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(body) + body)

    def stream(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
        self.wfile.write(b"Transfer-Encoding: chunked\r\n\r\n")
        self.event("message_start", message={"usage": USAGE | {"output_tokens": 1}})
        for _ in range(EVENTS):
            time.sleep(0.01)
            delta = {"type": "text_delta", "text": f"sent at {time.time():.6f}"}
            self.event("content_block_delta", index=0, delta=delta)
        self.event("message_delta", usage={"output_tokens": EVENTS})
        self.event("message_stop")
        self.wfile.write(b"0\r\n\r\n")

    def event(self, kind: str, **fields: object) -> None:
        text = f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(text), text))


def start_provider(lab: Lab) -> list[str]:
    """Gives the flags for a box that can reach the provider by both names, and read the request."""
    site, lent = lab.folder("provider"), lab.folder("lent")
    context = lab.certify(site, *HOSTS.values())
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    (lent / "request.json").write_text(json.dumps(conversation()))

    lab.shell(f"echo made-up-key-90c4e7a15b | {CORDON} secret set model")
    network = {
        "rules": [
            {"host": HOSTS["with"], "secret": "model", "protocol": "anthropic"},
            {"host": HOSTS["without"], "secret": "model"},
        ],
        "hosts": dict.fromkeys(HOSTS.values(), f"127.0.0.1:{server.server_port}"),
        "ca": [f"{site}/cert.pem"],
    }
    policy = {"secrets": {"model": {"env": "KEY"}}, "network": network}
    (site / "policy.yaml").write_text(json.dumps(policy))
    return ["--workspace-mode", "none", "--policy", f"{site}/policy.yaml", "--read", str(lent)]


def post(host: str, query: str, body: str) -> str:
    options = f"-N -H Expect: -H content-type:application/json --data-binary '{body}'"
    return curl(f"https://{host}/v1/messages?{query}", options)


def request_time(lab: Lab, box: list[str], host: str) -> Callable[[], float]:
    body = f"@{lab.home}/lent/request.json"
    sample = lab.self_timed(box, post(host, f"n=[1-{REQUESTS}]", body))
    return lambda: sample() / REQUESTS


def event_delay(lab: Lab, box: list[str], host: str) -> Callable[[], float]:
    body = json.dumps({"model": "m", "max_tokens": EVENTS, "stream": True, "messages": []})
    script = f"{post(host, 'stream', body)} | python3 -c '{READ_EVENTS}'"
    return lambda: float(lab.run([*box, "sh", "-c", script]))


def run(lab: Lab) -> None:
    flags = start_provider(lab)
    for tier in ("process", "gvisor"):
        with lab.box("--tier", tier, *flags) as box:
            for work, sampler, rounds, goal in [
                ("a 1 MB model request", request_time, 9, 15),
                ("a streamed event", event_delay, 5, 1),
            ]:
                samplers = {name: sampler(lab, box, host) for name, host in HOSTS.items()}
                gain(f"what inspection adds to {work}, {tier}", in_turns(samplers, rounds), goal)
            # The figures would mean nothing if the inspector had not read the replies.
            usage = json.loads(lab.run([CORDON, "usage", box[-1], "--json"]))
            if not 0 < usage["output_tokens"] == usage["requests"] * EVENTS:
                raise RuntimeError(f"the inspector did not count every reply: {usage}")
