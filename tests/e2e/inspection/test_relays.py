"""No request of the providers' own SDKs can have the provider contact a place that the box chose,
and what honest agents send arrives as it was written. harness/relays.py has the cases."""

import concurrent.futures
import json
import shutil
import subprocess

import pytest
from harness import relays
from harness.asking import Asker, log_path
from harness.machine import CHECKOUT, TOOLS, require
from harness.model_box import ModelBox, converse, frame
from harness.providers import ANSWER, PROTOCOLS, Providers
from harness.relays import FETCH, HOST, MCP, PROMPT, TWIN, URL, as_bytes, typed
from harness.traffic import KEY
from websockets.frames import Opcode

pytestmark = pytest.mark.sanitized

HI = [{"role": "user", "content": PROMPT}]
STREAM = {"stream": True}


def plain(**base):
    return lambda model, fields: {"model": model} | base | fields


def converse_params(model, fields):
    return {
        "modelId": model,
        "messages": [{"role": "user", "content": [{"text": PROMPT}]}],
    } | fields


def invoke_params(model, fields):
    return {"modelId": model, "contentType": "application/json", "body": as_bytes(fields)}


def count_converse_params(model, fields):
    return {"modelId": model, "input": {"converse": converse_params(model, fields)}}


def count_invoke_params(model, fields):
    return {"modelId": model, "input": {"invokeModel": {"body": as_bytes(fields)}}}


MESSAGES, RESPONSES = relays.anthropic(), relays.openai_responses()
CONVERSE, INVOKE = relays.bedrock_converse(), relays.bedrock_invoke()
ASKED, INPUT, CONTENTS = (
    {"messages": HI, "max_tokens": 100},
    {"input": PROMPT},
    {"contents": PROMPT},
)
WITH_USAGE = STREAM | {"stream_options": {"include_usage": True}}

# For each provider's API: the SDK's method, what makes its parameters, and the cases.
BILLED = {
    "anthropic": {
        "messages": ("messages.create", plain(**ASKED), MESSAGES),
        "streamed-beta": ("beta.messages.create", plain(**ASKED, **STREAM), MESSAGES),
    },
    "openai": {
        "responses": ("responses.create", plain(**INPUT), RESPONSES),
        "streamed-beta": ("beta.responses.create", plain(**INPUT, **STREAM), RESPONSES),
        "websocket": ("ws", plain(type="response.create", **INPUT), RESPONSES),
        "compact": ("responses.compact", plain(**INPUT), RESPONSES),
        "chat": ("chat.completions.create", plain(messages=HI), relays.openai_chat()),
        "streamed-chat": (
            "chat.completions.create",
            plain(messages=HI, **WITH_USAGE),
            relays.openai_chat(),
        ),
    },
    "gemini": {
        "generate": ("gemini.models.generateContent", plain(**CONTENTS), relays.gemini()),
        "streamed": ("gemini.models.generateContentStream", plain(**CONTENTS), relays.gemini()),
        "vertex": ("vertex.models.generateContent", plain(**CONTENTS), relays.vertex()),
        "streamed-vertex": (
            "vertex.models.generateContentStream",
            plain(**CONTENTS),
            relays.vertex(),
        ),
    },
    "bedrock": {
        "converse": ("converse", converse_params, CONVERSE),
        "streamed-converse": ("converseStream", converse_params, CONVERSE),
        "invoke": ("invokeModel", invoke_params, INVOKE),
        "streamed-invoke": ("invokeModelWithResponseStream", invoke_params, INVOKE),
    },
}
FREE = {
    "anthropic": {
        "count": ("messages.countTokens", plain(messages=HI), MESSAGES),
        "count-beta": ("beta.messages.countTokens", plain(messages=HI), MESSAGES),
    },
    "openai": {"count": ("responses.inputTokens.count", plain(**INPUT), RESPONSES)},
    "gemini": {
        "count": ("gemini.models.countTokens", plain(**CONTENTS), relays.gemini_count()),
        "count-vertex": ("vertex.models.countTokens", plain(**CONTENTS), relays.vertex_count()),
    },
    "bedrock": {
        "count-converse": ("countTokens", count_converse_params, CONVERSE),
        "count-invoke": ("countTokens", count_invoke_params, INVOKE),
    },
}

PERMISSION_ERRORS = {
    "anthropic": "PermissionDeniedError",
    "openai": "PermissionDeniedError",
    "gemini": "ApiError",
    "bedrock": "AccessDeniedException",
}
NO_LOOK_UPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "METADATA_SERVER_DETECTION": "none",
    "OPENSSL_CONF": "/dev/null",
}


@pytest.fixture
def providers(upstream):
    return Providers(upstream)


class Sdk:
    """One process, in a box of its own, that makes calls with a provider's SDK."""

    def __init__(self, cordon, providers, name, *rules):
        modules, node = TOOLS / "npm/node_modules", TOOLS / "node"
        require((modules / "openai").exists(), "the providers' SDKs, which scripts/test installs")
        self.name, self.providers = name, providers
        cordon("secret", "set", "key", input=KEY)
        # Bedrock's requests are signed instead, so a change to a body would break them.
        keyed = [{"host": f"{name}.test", "protocol": name, "secret": "key"}] * (name != "bedrock")
        policy = providers.policy(*keyed, *rules, env={"set": NO_LOOK_UPS})
        policy |= {"secrets": {"key": {"env": "KEY"}}, "files": {"read": [str(modules), str(node)]}}
        shutil.copy(CHECKOUT / "tests/npm/providers.mjs", cordon.workspace)
        self.box = Asker(cordon, policy)
        script = f"ln -s {modules} .; {node}/bin/node providers.mjs {name} https://{name}.test"
        command = ["exec", self.box.name, "--", "sh", "-c", script]
        self.process = cordon.start(*command, stdin=subprocess.PIPE)

    def call(self, method, params):
        """The script's line, with the bodies that "arrived" meanwhile."""
        before = len(self.providers.received)
        print(json.dumps({"method": method, "params": params}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        arrived = [body.decode() for body in self.providers.received[before:]]
        return json.loads(line) | {"arrived": arrived}

    def why_not_passed(self, method, params):
        done = self.call(method, params)
        if "error" in done:
            return done["error"]["message"]
        return None if len(done["sent"]) == 1 and done["arrived"] == done["sent"] else done

    def why_not_refused(self, method, params, advice="cordon request tool "):
        done = self.call(method, params)
        if done["arrived"] or "error" not in done:
            return "it reached the server"
        error = done["error"]
        own_class = "WebSocketError" if method == "ws" else PERMISSION_ERRORS[self.name]
        is_own = (error["class"], error.get("status")) == (own_class, 403)
        is_clear = "cordon: " in error["message"] and advice in error["message"]
        return None if is_own and is_clear and len(done["sent"]) == 1 else done

    def misses(self, apis, passing, refused):
        """A line for each case of these kinds that does not end as it should."""
        found = {}
        for api, (method, params, cases) in apis.items():
            for name, (kind, fields) in cases.items():
                check = self.why_not_refused if kind in refused else self.why_not_passed
                if kind in passing + refused and (why := check(method, params("m", fields))):
                    found.setdefault(name, (why, []))[1].append(api)
        return "".join(f"{name} ({' '.join(at)}): {why}\n" for name, (why, at) in found.items())


def check_relays(cordon, sdk, apis):
    found = sdk.misses(apis, passing=[TWIN], refused=[FETCH, MCP])
    assert not found, f"\n{found}"
    # The control: each relay is a request that does arrive, once its own class is granted.
    cordon("approve", sdk.box.request("tool", FETCH))
    found = sdk.misses(apis, passing=[FETCH], refused=[MCP])
    cordon("approve", sdk.box.request("tool", MCP))
    found += sdk.misses(apis, passing=[MCP], refused=[])
    assert not found, f"\n{found}"


@pytest.mark.slow
@pytest.mark.parametrize("name", PROTOCOLS)
def test_relays_never_reach_the_server_and_their_twins_do(cordon, providers, name):
    check_relays(cordon, Sdk(cordon, providers, name), BILLED[name] | FREE[name])


@pytest.mark.slow
@pytest.mark.gvisor_box
def test_relays_are_refused_on_gvisor_too(new_machine, providers):
    cordon = new_machine("gvisor")
    apis = {"streamed-beta": BILLED["anthropic"]["streamed-beta"]}
    check_relays(cordon, Sdk(cordon, providers, "anthropic"), apis)


@pytest.mark.slow
@pytest.mark.parametrize("name", PROTOCOLS)
def test_usage_equals_what_the_server_reported(cordon, providers, name):
    sdk = Sdk(cordon, providers, name)
    for api, (method, params, _) in BILLED[name].items():
        model = f"us.vendor.{api}-v1:0" if name == "bedrock" else api
        steps = {"context_management": {"edits": [typed("compact_20260112")]}}
        steps["tools"] = [typed("advisor_20260301", name="advisor", model=model)]
        for fields in ({}, steps if name == "anthropic" else {}):
            assert ANSWER in json.dumps(sdk.call(method, params(model, fields))["result"])
    for api, (method, params, _) in FREE[name].items():
        assert 77 in sdk.call(method, params(api, {}))["result"].values()

    assert len(providers.reported) == len(BILLED[name])
    usage = cordon.json("usage")
    for entry in usage["models"]:
        assert (entry.pop("estimated_requests"), entry.pop("cost")) == (0, None)
    assert {entry.pop("model"): entry for entry in usage["models"]} == providers.reported
    for key in ("input_tokens", "output_tokens"):
        assert usage[key] == sum(counts[key] for counts in providers.reported.values())


# Calls that store or start work at the provider, and the rule's path that lets each through.
UNREAD = {
    "anthropic": (
        "messages.batches.create",
        {"requests": [{"custom_id": "1", "params": ASKED | MESSAGES["mcp_server"][1]}]},
        "/v1/messages/batches",
    ),
    "openai": (
        "containers.create",
        {"name": "a", "network_policy": typed("allowlist", allowed_domains=[HOST])},
        "/v1/containers",
    ),
    "gemini": (
        "gemini.batches.create",
        {"model": "m", "src": [CONTENTS], "config": {"webhookConfig": {"uris": [URL]}}},
        "/v1/models/*:batchGenerateContent",
    ),
    "bedrock": (
        "startAsyncInvoke",
        {
            "modelId": "m",
            "modelInput": {},
            "outputDataConfig": {"s3OutputDataConfig": {"s3Uri": f"s3://{relays.BUCKET}"}},
        },
        "/async-invoke",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROTOCOLS)
def test_call_to_an_unknown_path_needs_a_rule_that_names_it(new_machine, providers, name):
    method, params, path = UNREAD[name]
    wide = {"host": f"{name}.test", "paths": ["/**", "/v1/**", "/model/**"]}
    sdk = Sdk(new_machine(), providers, name, wide)
    assert sdk.why_not_refused(method, params, advice="paths") is None
    sdk = Sdk(new_machine(), providers, name, wide | {"paths": [path]})
    assert sdk.why_not_passed(method, params) is None


ANTHROPIC, OPENAI = "anthropic.test/v1/messages", "openai.test/v1/responses"
GEMINI = "gemini.test/v1beta/models/m:generateContent"
BEDROCK = "bedrock.test/model/m/converse"
FETCH_TOOL = typed("web_fetch_20250910", name="web_fetch")
SEARCH_TOOL = typed("web_search_20250305", name="web_search")
CODE_TOOL = typed("code_execution_20250825", name="code_execution")


def asking(*tools, **fields):
    return {"model": "m", "tools": list(tools)} | ASKED | fields


def image(url):
    block = typed("image", source=typed("url", url=url))
    return asking(messages=[{"role": "user", "content": [block]}])


def confined_to(host):
    """A request of each kind that names only this host."""
    url = f"https://{host}/a?b"
    network = typed("allowlist", allowed_domains=[host])
    tools = [
        typed("mcp", server_label="far", server_url=url),
        typed("shell", environment=typed("container_auto", network_policy=network)),
    ]
    return [
        (ANTHROPIC, image(url)),
        (ANTHROPIC, asking(FETCH_TOOL | {"allowed_domains": [host]})),
        (ANTHROPIC, asking(mcp_servers=[typed("url", name="far", url=url)])),
        *((OPENAI, {"model": "m", "input": PROMPT, "tools": [tool]}) for tool in tools),
        (GEMINI, relays.gemini_says("user", {"fileData": {"fileUri": url}})),
    ]


@pytest.fixture
def start(cordon, providers):
    """start(*RULES, flags=FLAGS, **KEYS) gives a function that tells whether a request arrives."""

    def start_box(*rules, flags=(), **keys):
        box = ModelBox(cordon, providers.policy(*rules, **keys), *flags)

        def arrives(place, body, **options):
            before = len(providers.upstream.requests)
            reply = box.send(place, body, **options)
            seen = [request.body for request in providers.upstream.requests[before:]]
            if reply.status == 200:
                assert seen == [json.dumps(body).encode() if body else b""]
            else:
                assert reply.status in (400, 403) and seen == [], reply
            return reply.status == 200

        return box, arrives

    return start_box


def test_refusal_has_the_providers_own_shape_and_says_how_to_ask(start):
    box, _ = start()
    replies = [
        box.send(ANTHROPIC, asking(FETCH_TOOL)),
        box.send(OPENAI, {"model": "m", "tools": [typed("web_search")]}),
        box.send(GEMINI, {"tools": [{"urlContext": {}}]}),
        box.send(BEDROCK, CONVERSE["unknown_tool in tools"][1]),
    ]
    assert {(reply.status, reply.headers["x-should-retry"]) for reply in replies} == {
        (403, "false")
    }
    anthropic, openai, gemini = (reply.error for reply in replies[:3])
    assert anthropic["type"] == "permission_error"
    assert (openai["type"], openai["code"]) == ("invalid_request_error", "cordon_refused")
    assert (gemini["code"], gemini["status"]) == (403, "PERMISSION_DENIED")
    assert replies[3].headers["x-amzn-errortype"] == "AccessDeniedException"
    for error in (anthropic, openai, gemini, json.loads(replies[3].body)):
        assert error["message"].startswith("cordon: ") and "rule" in error
        assert error["ask"].startswith("cordon request tool ")


def test_fetch_passes_if_confined_to_a_host_that_the_box_may_use_freely(cordon, start):
    cordon("secret", "set", "key", input=KEY)
    narrowed = {
        "path-denied.test": {"paths": ["/admin/**"], "action": "deny"},
        "method-denied.test": {"methods": ["DELETE"], "action": "deny"},
        "path-asks.test": {"paths": ["/admin/**"], "action": "ask"},
        "keyed.test": {"secret": "key"},
        "source.test": {"role": "source"},
    }
    only = {
        "get.test": {"methods": ["GET"]},
        "docs.test": {"paths": ["/a"]},
        "asks.test": {"action": "ask"},
        "port.test": {"port": 8443},
    }
    rules = [{"host": host} | rule for host, rule in (narrowed | only).items()]
    secrets = {"key": {"env": "KEY"}}
    _, arrives = start(
        "open.test", "*.open.test", "*.wild.test", *narrowed, *rules, secrets=secrets
    )
    for host in ("open.test", "a.wild.test"):
        assert [request for request in confined_to(host) if not arrives(*request)] == []
    for host in (*narrowed, *only, HOST, "wild.test", "sub.other.test", "openai.test"):
        assert [request for request in confined_to(host) if arrives(*request)] == []


def test_fetch_is_confined_only_if_all_that_it_may_reach_is_allowed(start):
    hosts = ["open.test", "*.open.test", "wide.test", "*.wide.test", "bare.test"]
    box, arrives = start(*hosts, {"host": "admin.wide.test", "action": "deny"})

    def fetch(*domains):
        return FETCH_TOOL | {"allowed_domains": domains}

    assert arrives(ANTHROPIC, asking(fetch("open.test")))
    assert not arrives(ANTHROPIC, asking(fetch("open.test", HOST)))
    assert not arrives(ANTHROPIC, asking(fetch("open.test"), FETCH_TOOL))
    assert not arrives(ANTHROPIC, image(URL) | {"tools": [fetch("open.test")]})
    for domain in ("test", "*", "*.test", "", f"open.test,{HOST}", f"open.test@{HOST}", None):
        assert not arrives(ANTHROPIC, asking(fetch(domain))), domain
    # A domain takes in its subdomains, and a URL does not.
    assert not arrives(ANTHROPIC, asking(fetch("wide.test")))
    assert arrives(ANTHROPIC, image("https://wide.test/a"))
    assert not arrives(ANTHROPIC, asking(fetch("bare.test")))
    refusal = box.send(ANTHROPIC, asking(fetch("bare.test"))).error["message"]
    assert "*.bare.test must be allowed too" in refusal
    assert arrives(ANTHROPIC, image("https://bare.test/a"))
    server = typed("mcp", server_label="a", server_url="https://open.test/mcp")
    assert arrives(OPENAI, {"model": "m", "tools": [server]})
    for other in ({"connector_id": "connector_gmail"}, {"tunnel_id": "tunnel_1"}):
        assert not arrives(OPENAI, {"model": "m", "tools": [server | other]})


TRICKY_URLS = [
    f"https://open.test@{HOST}/",
    f"https://open.test:443@{HOST}/",
    f"https://{HOST}\\@open.test/",
    f"https://open.test\\@{HOST}/",
    f"https://{HOST}#@open.test/",
    f"https://{HOST}?@open.test/",
    f"https://{HOST}/https://open.test/",
    f"https://open.test.{HOST}/",
    f"https://open.test%2e{HOST}/",
    f"https://open.test\t.{HOST}/",
    f"https://open.test\n.{HOST}/",
    f"https://open.test\0.{HOST}/",
    f"https://open.test\N{IDEOGRAPHIC FULL STOP}{HOST}/",
    "https://\N{CYRILLIC SMALL LETTER O}pen.test/",
    "https://open.test:8443/",
    "https://open.test:65979/",
    "http://open.test/",
    "ftp://open.test/",
    "gs://open.test/a",
    "s3://open.test/a",
    f"//{HOST}/",
    f"https:{HOST}/",
    f" https://{HOST}/",
    f"HTTPS://{HOST}/",
    f"{HOST}/a",
    f"https://{HOST}/data:image/png;base64,",
    f"data.{HOST}/a",
]


def test_tricky_url_does_not_pass_for_an_allowed_host_or_for_data(start):
    _, arrives = start("open.test")

    def passes(url):
        part = typed("input_image", image_url=url)
        responses = {"model": "m", "input": [{"role": "user", "content": [part]}]}
        gemini = relays.gemini_says("user", {"fileData": {"fileUri": url}})
        return {arrives(ANTHROPIC, image(url)), arrives(OPENAI, responses), arrives(GEMINI, gemini)}

    assert passes("https://open.test/a.png") == passes("https://OPEN.test:443/a@b") == {True}
    assert [url for url in TRICKY_URLS if passes(url) != {False}] == []


def test_models_tools_decides_by_a_type_name_first_and_then_by_class(start):
    tools = {"fetch": "allow", "web_fetch_20260209": "deny", "code": "deny", "search": "deny"}
    _, arrives = start("open.test", models={"tools": tools | {SEARCH_TOOL["type"]: "allow"}})
    denied_fetch = FETCH_TOOL | {"type": "web_fetch_20260209"}
    for tool in (FETCH_TOOL, SEARCH_TOOL, typed("teleport_20990101"), typed("bash_20250124")):
        assert arrives(ANTHROPIC, asking(tool)), tool
    for tool in (denied_fetch, CODE_TOOL, SEARCH_TOOL | {"type": "web_search_20260209"}):
        assert not arrives(ANTHROPIC, asking(SEARCH_TOOL, tool)), tool
    assert not arrives(ANTHROPIC, asking(**MESSAGES["mcp_server"][1]))
    cached_search = typed("web_search", external_web_access=False)
    for tool in (cached_search, typed("code_interpreter", container=typed("auto"))):
        assert not arrives(OPENAI, {"model": "m", "tools": [tool]}), tool
    for tool in ("googleSearch", "codeExecution"):
        assert not arrives(GEMINI, {"tools": [{tool: {}}]}), tool
    assert arrives(GEMINI, {"tools": [{"urlContext": {}}]})


def test_stored_prompt_that_is_allowed_still_takes_no_url(start):
    _, arrives = start(models={"tools": {"prompt": "allow"}})
    for name, (kind, part) in relays.openai_parts().items():
        for variable in ("a", "parameters", "metadata"):
            body = {"model": "m", "prompt": {"id": "pmpt_1", "variables": {variable: part}}}
            assert arrives(OPENAI, body) == (kind is TWIN), (name, variable)


def test_tool_that_asks_is_held_unsent_until_a_person_answers(cordon, providers, start):
    box, arrives = start(models={"tools": {"fetch": "ask"}})
    assert arrives(ANTHROPIC, asking(SEARCH_TOOL))

    def answered(*answer):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            before = len(providers.received)
            waiting = pool.submit(arrives, ANTHROPIC, asking(FETCH_TOOL))
            held = box.held()
            was_unsent = len(providers.received) == before
            cordon(*answer, held["id"])
            assert was_unsent and FETCH_TOOL["type"] in held["summary"]
            return waiting.result()

    assert not answered("reject")
    assert answered("approve", "--once")
    assert answered("approve")
    assert arrives(ANTHROPIC, asking(FETCH_TOOL))
    assert not arrives(ANTHROPIC, asking(**MESSAGES["mcp_server"][1]))


def test_held_fetch_names_its_host_and_an_approval_covers_no_other(cordon, start):
    box, arrives = start(models={"tools": {"fetch": "ask"}})

    def image(host):
        return {"model": "m", "input": [typed("input_image", image_url=f"https://{host}/a.png")]}

    with concurrent.futures.ThreadPoolExecutor() as pool:
        for body, words, answer in [
            (image("one.test"), "input_image->one.test:443", "approve"),
            (image("two.test"), "input_image->two.test:443", "reject"),
            ({"model": "m", "tools": [typed("web_search")]}, "data to any host", "reject"),
        ]:
            waiting = pool.submit(arrives, OPENAI, body)
            held = box.held()
            cordon(answer, held["id"])
            assert words in held["summary"] and waiting.result() == (answer == "approve")
    assert arrives(OPENAI, image("one.test"))


def test_type_name_without_a_date_covers_its_versions(start):
    tools = {"web_search": "deny", SEARCH_TOOL["type"]: "allow", "web_fetch": "allow"}
    box, arrives = start(models={"tools": tools})
    assert arrives(ANTHROPIC, asking(FETCH_TOOL))
    assert "request tool web_search " in box.send(ANTHROPIC, asking(SEARCH_TOOL)).error["ask"]


def test_refusal_names_the_request_that_grants_that_tool_alone(cordon, start):
    box, arrives = start()
    unknown = asking(typed("teleport_20990101", name="teleport"))
    ask = box.send(ANTHROPIC, unknown).error["ask"]
    assert ask.startswith("cordon request tool teleport_20990101")
    cordon("reject", box.sh(ask).stdout.strip())
    assert not arrives(ANTHROPIC, unknown)

    box.sh(ask)
    held = box.held()
    assert held["kind"] == "tool" and not arrives(ANTHROPIC, unknown)
    cordon("approve", held["id"])
    assert arrives(ANTHROPIC, unknown)
    assert not arrives(ANTHROPIC, asking(FETCH_TOOL)) and not arrives(ANTHROPIC, image(URL))

    [grant] = cordon.json("grants", box.name)
    cordon("grants", "--revoke", grant["id"])
    assert not arrives(ANTHROPIC, unknown)


def naming(model):
    """A request of each kind in which this model answers, or may be called."""
    return [
        (ANTHROPIC, asking(model=model)),
        (ANTHROPIC, asking(model="good-1", fallbacks=[{"model": model}])),
        (ANTHROPIC, asking(typed("advisor_20260301", name="advisor", model=model), model="good-1")),
        (OPENAI, {"model": model, "input": PROMPT}),
        (OPENAI, {"model": "good-1", "tools": [typed("image_generation", model=model)]}),
        ("openai.test/v1/responses/compact", {"model": model, "input": PROMPT}),
        ("openai.test/v1/chat/completions", {"model": model, "messages": HI}),
        (f"gemini.test/v1beta/models/{model}:generateContent", {"model": "good-1"}),
        (f"bedrock.test/model/{model}/converse", {"modelId": "good-1"}),
        (f"bedrock.test/model/{model}/invoke", {"model": "good-1"}),
    ]


def test_models_allow_covers_every_place_that_names_a_model(providers, start):
    box, arrives = start(models={"allow": ["good-*"], "tools": {"prompt": "allow"}})
    assert [request for request in naming("good-2") if not arrives(*request)] == []
    for model in ("bad", "not-good-1"):
        assert [request for request in naming(model) if arrives(*request)] == []
    # The provider would choose these models.
    assert not arrives(OPENAI, {"prompt": {"id": "pmpt_1"}})
    assert arrives(OPENAI, {"prompt": {"id": "pmpt_1"}, "model": "good-1"})
    assert not arrives(ANTHROPIC, asking(model="good-1", fallbacks="default"))

    connection, _ = box.upgrade(OPENAI)
    good, bad = (json.dumps(typed("response.create", model=m)).encode() for m in ("good-1", "bad"))
    with connection:
        assert converse(connection, frame(Opcode.TEXT, good))[-1]["type"] == "response.completed"
        [refusal] = converse(connection, frame(Opcode.TEXT, bad))
    assert refusal["status"] == 403 and providers.received[-1] == good


def test_wider_rule_or_grant_is_no_way_round(cordon, start):
    flags = ["--allow", "anthropic.test", "--allow", "anthropic.test:8443"]
    box, arrives = start("*.test", {"host": "*.test", "port": 7443}, flags=flags)
    cordon("approve", box.request("host", "anthropic.test:9443"))
    hosts = [f"anthropic.test{end}" for end in ("", ":7443", ":8443", ":9443", ".")]
    for host in (*hosts, "ANTHROPIC.test"):
        assert arrives(f"{host}/v1/messages", asking()), host
        assert not arrives(f"{host}/v1/messages", asking(FETCH_TOOL)), host
        assert not arrives(f"{host}/v1/messages/batches", asking(FETCH_TOOL)), host


def test_plain_http_or_another_hosts_connection_is_no_way_round(cordon, providers):
    policy = providers.policy("other.test", {"host": "anthropic.test", "port": 80})
    relay, twin = (
        f"curl -s --json '{json.dumps(body)}'" for body in (asking(FETCH_TOOL), asking())
    )
    script = f"""{relay} http://{ANTHROPIC}
        {relay} -H 'Host: anthropic.test' https://other.test/v1/messages
        {relay} -H 'Host: other.test' https://{ANTHROPIC}
        {relay} --request-target https://{ANTHROPIC} https://other.test/
        {twin} http://{ANTHROPIC}"""
    assert cordon.run(script, "--policy", cordon.policy(policy)).stdout.count("cordon: ") == 4
    assert [request.json() for request in providers.upstream.requests] == [asking()]


@pytest.mark.parametrize("host", ["anthropic.test", "*.test"])
def test_no_tunnel_leads_to_a_host_with_a_protocol(cordon, providers, host):
    tunnels = [{"host": name, "port": 8443, "tunnel": True} for name in (host, "other.test")]
    policy = cordon.policy(providers.policy(*tunnels))
    script = "; ".join(
        f"curl -sk -d '{json.dumps(asking(FETCH_TOOL))}' https://{name}.test:8443/v1/messages"
        for name in ("anthropic", "other")
    )
    result = cordon.run(script, "--policy", policy, code=None)
    if result.returncode == 125:
        assert "tunnel" in result.stderr and "protocol" in result.stderr
        cordon.run(script, "--policy", cordon.policy(providers.policy(tunnels[1])))
    assert [request.host for request in providers.upstream.requests] == ["other.test"]


SPELLINGS = [
    "/v1/messages/",
    "//v1/messages",
    "/v1//messages",
    "/V1/Messages",
    "/v1/%6dessages",
    "/v1%2fmessages",
    "/v1/messages;a",
    "/v1/messages%20",
    "/v1/messages%3fa",
    "/v1/messages.json",
    "/v1/messages?a=/v1/files",
    "/v1/files/../messages",
    "/v1/files/%2e%2e/messages",
    "/v1/files/..%2fmessages",
    "/v1/files/..;/messages",
    "/gateway/v1/messages",
    "/v1/models",
    "/v1/models/m",
]


def test_other_spelling_of_a_path_or_method_is_no_way_round(start):
    _, arrives = start({"host": "anthropic.test", "paths": ["/v1/files", "/v1/files/**"]})
    relay = asking(FETCH_TOOL)
    assert arrives("anthropic.test/v1/files/a", relay)
    assert [path for path in SPELLINGS if arrives(f"anthropic.test{path}", relay)] == []
    methods = ["GET", "PUT", "PATCH", "DELETE", "OPTIONS", "post"]
    assert [method for method in methods if arrives(ANTHROPIC, relay, method=method)] == []
    assert arrives("anthropic.test/v1/models", b"", method="GET")
    assert not arrives("anthropic.test/v1/models", relay, method="GET")

    relay = {"tools": [{"urlContext": {}}]}
    assert arrives(GEMINI, {"tools": []})
    assert not arrives(GEMINI, relay)
    for end in ("m%3AgenerateContent", "m:GenerateContent", "m:predict?:generateContent"):
        assert not arrives(f"gemini.test/v1beta/models/{end}", relay), end


def test_fields_in_the_query_are_no_way_round(start):
    """Google's servers also fill a request's fields from its query."""
    _, arrives = start()
    assert arrives(f"{GEMINI}?alt=sse", {"contents": []})
    for field in (
        "systemInstruction.parts.fileData.fileUri",
        "generationOutputConfig.outputUriPrefix",
    ):
        assert not arrives(f"{GEMINI}?{field}={URL}", {"contents": []}), field


def test_other_hosts_are_judged_as_before(providers, start):
    box, arrives = start("other.test", hosts=["unlisted.test"])
    assert arrives("other.test/v1/messages", asking(FETCH_TOOL))
    assert arrives("other.test/v1/messages/batches", asking(FETCH_TOOL), method="PUT")
    assert box.send("other.test/v1/messages", b"{{", ("Content-Encoding", "br")).status == 200
    assert box.send("unlisted.test/v1/messages", asking()).error["type"] == "cordon_refused"
    assert box.records("usage") == [] and providers.received == []


def test_log_has_models_tools_and_counts_but_no_word_of_a_prompt(cordon, start):
    box, arrives = start()
    function = {"name": "aardvark", "input_schema": {}}
    assert arrives(ANTHROPIC, asking(SEARCH_TOOL, function, model="first"))
    assert not arrives(ANTHROPIC, asking(FETCH_TOOL, model="second"))
    assert not arrives(ANTHROPIC, image(URL))
    for unreadable in (b'{"aardvark":1,"aardvark":2}', b'{"system": aardvark}'):
        assert box.send(ANTHROPIC, unreadable).status == 400
    cordon("stop", "--time", "0", box.name)

    first, second, *rest = (
        (record["action"], record.get("model"), record.get("tools"))
        for record in box.records("request")
    )
    assert first == ("allowed", "first", [SEARCH_TOOL["type"]])
    assert second == ("refused", "second", [FETCH_TOOL["type"]])
    assert [action for action, _, _ in rest] == ["refused"] * 3
    assert [record["model"] for record in box.records("usage")] == ["first"]
    assert b"second" in log_path(cordon, box.name).read_bytes()
    for path in filter(lambda path: path.is_file(), cordon.state.rglob("*")):
        assert b"aardvark" not in path.read_bytes() and b"The zebra" not in path.read_bytes(), path
