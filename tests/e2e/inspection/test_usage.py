"""`cordon usage`, and the tokens in the log and the receipt."""

import json
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from harness.asking import Asker
from harness.machine import CHECKOUT, wait_for
from harness.terminal import Terminal
from harness.traffic import CURL

RULE = {"host": "llm.test", "protocol": "anthropic"}
REPORTED = {
    "input_tokens": 700,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 100,
    "output_tokens": 50,
}
PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
COST = 0.003285  # of one request
TENTH = {"input": 0, "output": 2000, "cache_read": 0, "cache_write": 0}


def counts(requests):
    return {
        "requests": requests,
        "estimated_requests": 0,
        "input_tokens": 1000 * requests,
        "output_tokens": 50 * requests,
        "cache_read_tokens": 200 * requests,
        "cache_write_tokens": 100 * requests,
    }


def post(*models, **fields):
    """The script that sends one request for each model."""
    hello = {"max_tokens": 50, "messages": [{"role": "user", "content": "hi"}]}
    bodies = [json.dumps({"model": model} | hello | fields) for model in models]
    commands = [f"{CURL} -f --json '{body}' https://llm.test/v1/messages" for body in bodies]
    return " && ".join(commands) or "true"


@pytest.fixture(autouse=True)
def provider(upstream):
    upstream.on("/v1/", lambda request: request.reply({"type": "message", "usage": REPORTED}))


@pytest.fixture
def use(cordon, upstream):
    """use(NAME, *MODELS, **PRICES) leaves a stopped box that has sent those requests."""

    def run(name, *models, **prices):
        policy = cordon.policy(upstream.policy(RULE, models={"prices": prices}))
        cordon.run(post(*models), "--name", name, "--policy", policy)

    return run


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_usage_is_what_the_provider_reported_by_model(cordon, use):
    use("job", "a", "b", "a", a=PRICE, b=TENTH)
    usage = cordon.json("usage", "job")
    assert usage == counts(3) | {
        "box": "job",
        "box_id": cordon.json("ps", "--all")[0]["id"],
        "cost": 0.10657,
        "models": [
            {"model": "a", "cost": 2 * COST} | counts(2),
            {"model": "b", "cost": 0.1} | counts(1),
        ],
    }
    assert cordon.json("usage") == cordon.json("usage", usage["box_id"][:5]) == usage
    assert rows(cordon("usage").stdout) == [
        ["REQUESTS", "INPUT", "CACHED", "OUTPUT", "DOLLARS", "MODEL"],
        ["2", "2000", "400", "100", "0.0066", "a"],
        ["1", "1000", "200", "50", "0.1000", "b"],
        ["3", "3000", "600", "150", "0.1066", "(total)"],
        [],
        ["Token", "limit:", "none"],
        ["Cost", "limit:", "none"],
    ]


def test_cost_has_no_noise_of_binary_fractions(cordon, use):
    use("job", "a", "b", "b", a=TENTH, b=TENTH)
    usage = json.loads(cordon("usage", "--json").stdout, parse_float=str)
    assert [part["cost"] for part in [*usage["models"], usage]] == ["0.1", "0.2", "0.3"]


def test_cost_is_null_without_a_price(cordon, use):
    use("partly", "a", "b", a=PRICE)
    usage = cordon.json("usage")
    assert [part["cost"] for part in [*usage["models"], usage]] == [COST, None, None]
    assert cordon("usage").stdout.count("no price") == 2
    use("unused")
    assert cordon.json("usage").items() >= (counts(0) | {"cost": None, "models": []}).items()
    use("priced", a=PRICE)
    assert cordon.json("usage")["cost"] == 0


def test_all_prices_each_box_by_its_own_policy(cordon, use):
    assert cordon.json("usage", "--all") == counts(0) | {"cost": None, "models": [], "boxes": []}
    use("cheap", "a", a=PRICE)
    use("dear", "a", "a", a=TENTH)
    use("unused")
    usage = cordon.json("usage", "--all")
    assert usage.pop("boxes") == [cordon.json("usage", name) for name in ("dear", "cheap")]
    total = counts(3) | {"cost": 0.203285}
    assert usage == total | {"models": [total | {"model": "a"}]}
    names = [row[-1] for row in rows(cordon("usage", "--all").stdout) if row]
    assert names == ["BOX", "dear", "cheap", "MODEL", "a", "(total)"]

    use("unpriced", "a")
    usage = cordon.json("usage", "--all")
    assert (usage["cost"], usage["models"][0]["cost"], usage["requests"]) == (None, None, 4)


def test_a_running_box_shows_its_limits_with_grants_and_what_is_left(cordon, upstream):
    keys = {"models": {"prices": {"a": TENTH}}, "limits": {"tokens": 1000, "cost": 0.5}}
    asker = Asker(cordon, upstream.policy(RULE, **keys))
    asker.sh(post("a"))
    assert cordon("usage").stdout.splitlines()[-2:] == [
        "Token limit: 1000, with 0 left",
        "Cost limit: 0.50 US dollars, with 0.40 left",
    ]
    for limit in ("tokens=5000", "cost=2.25"):
        cordon("approve", asker.request("limit", limit))
    assert cordon("usage").stdout.splitlines()[-2:] == [
        "Token limit: 5000, with 3950 left",
        "Cost limit: 2.25 US dollars, with 2.15 left",
    ]
    tokens, cost = cordon("grants", asker.name).stdout.splitlines()
    assert "tokens limit to 5000;" in tokens and "cost limit to 2.25 US dollars" in cost


def test_a_box_whose_requests_are_not_read_says_so(cordon, upstream):
    for rule, is_read in ((RULE, True), (RULE["host"], False)):
        policy = cordon.policy(upstream.policy(rule, limits={"tokens": 10}))
        name = cordon.detach("true", "--policy", policy)
        assert ("Nothing is counted" not in cordon("usage", name).stdout) == is_read


def test_an_estimate_is_marked(cordon, upstream, use):
    use("counted", "a")
    assert "estimated" not in cordon("usage").stdout + cordon("audit").stdout
    upstream.on("/v1/", lambda request: request.reply({"type": "message"}))
    use("uncounted", "a")
    assert cordon.json("usage")["estimated_requests"] == 1
    assert "The tokens of 1 request are estimated" in cordon("usage").stdout
    assert "usage     estimated: " in cordon("audit").stdout
    assert cordon.json("receipt")["usage"]["estimated_requests"] == 1


def test_a_models_name_cannot_drive_the_terminal_or_begin_a_line(cordon, use):
    use("job", "a")
    (path,) = cordon.state.glob("boxes/*/usage.json")
    name = "\x1b[2J\u202e" + " " * 30 + "Token limit: 1 " * 10
    path.write_text(json.dumps({"format": 1, "models": [{"model": name} | counts(1)]}))
    assert cordon.json("usage")["models"][0]["model"] == name
    with Terminal(cordon, [cordon.program, "usage"]) as terminal:
        terminal.expect("Cost limit")
        seen = terminal.screen.decode()
    assert "\\x1b[2J\\u202e" in seen and "\x1b" not in seen
    assert max(map(len, seen.splitlines())) < 80


@pytest.mark.parametrize(
    "text",
    ["{", "[]", json.dumps({"models": [{"model": "a"} | counts(-1)]}), '{"format": 2}'],
    ids=["cut", "no object", "negative", "newer"],
)
def test_a_damaged_file_is_an_error_that_names_it(cordon, use, text):
    use("job", "a")
    assert cordon.json("usage")["requests"] == 1
    (path,) = cordon.state.glob("boxes/*/usage.json")
    path.write_text(text)
    for box in ("job", "--all"):
        assert "box job: usage.json" in cordon.json("usage", box, code=1)["error"]["message"]


def test_bad_usage_and_a_missing_box(cordon):
    assert "not both" in cordon("usage", "job", "--all", code=2).stderr
    assert "no box" in cordon.json("usage", "job", code=1)["error"]["message"]
    assert "\n  usage " in cordon("--help").stdout


def test_the_log_shows_models_tools_and_tokens(cordon, upstream):
    tools = [{"type": "web_search_20250305", "name": "web_search"}]
    cordon.run(post("a", tools=tools), "--policy", cordon.policy(upstream.policy(RULE)))
    log = cordon("audit").stdout
    assert '/v1/messages, model "a", tools ["web_search_20250305"]\n' in log
    assert 'usage     1000 tokens in (200 cached), 50 out, model "a"\n' in log


def test_the_receipt_has_every_runs_tokens_after_the_box_has_gone(cordon, use):
    use("job", "a", "b", a=PRICE)
    cordon.run(post("a"), "--name", "job")
    cordon("rm", "--force", "job")
    text, key = cordon("receipt", "job").stdout, cordon("receipt", "key").stdout.strip()
    receipt = json.loads(text)
    models = [{"model": "a"} | counts(2), {"model": "b"} | counts(1)]
    assert receipt["usage"] == counts(3) | {"models": models}

    def verify(content, code):
        return cordon("receipt", "verify", "-", "--key", key, input=content, code=code).stdout

    assert "tokens     3000 in, 150 out" in verify(text, 0)
    verify(text.replace('"output_tokens": 150', '"output_tokens": 15'), 1)
    verify(text.replace('"cache_read": 0.3', '"cache_read": 0.30000000000000004'), 1)

    # Another JSON library writes the prices as they were signed.
    signature = bytes.fromhex(receipt.pop("signature"))
    signed = "cordon-receipt\n" + json.dumps(receipt, sort_keys=True, separators=(",", ":"))
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, signed.encode())


def test_a_box_asks_for_a_tool_by_command_and_by_mcp(cordon, upstream):
    asker = Asker(cordon, upstream.policy(RULE))
    fetch = post("a", tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}])
    asker.sh(fetch, code=22)
    call = {"name": "request_tool", "arguments": {"name": "fetch"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    reply = json.loads(asker.sh(f"echo '{json.dumps(message)}' | cordon mcp").stdout)
    id = asker.request("tool", "fetch")
    assert reply["result"]["structuredContent"]["id"] == id
    assert asker.held()["kind"] == "tool"
    cordon("approve", id, "--once", code=2)
    cordon("approve", id)
    wait_for(lambda: asker.sh(fetch, code=None).returncode == 0)
    assert "fetch" in cordon("grants", asker.name).stdout


def test_the_stored_sample_of_usage_and_its_receipt_open_whole(cordon):
    archive = CHECKOUT / "tests/samples/receipt-2.tar.gz"
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    cordon.own(cordon.home)
    flags = [cordon.home / "receipt.json", "--key", cordon.home / "receipt.key"]
    stored = cordon.json("receipt", "verify", *flags)["receipt"]
    assert stored["usage"] == counts(1) | {"models": [{"model": "m"} | counts(1)]}
    assert cordon.json("usage", "sample")["models"] == [{"model": "m", "cost": COST} | counts(1)]
    cordon("rm", "--force", "sample")
    assert cordon.json("receipt", "sample")["usage"] == stored["usage"]
