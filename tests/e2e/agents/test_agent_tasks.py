"""Real agents whose requests are read: long tasks under the default policy, and refusals."""

import base64
import struct
import zlib

import pytest
from harness import models
from harness.models import Call
from harness.traffic import recorded
from real_agents import AGENTS, CLAUDE, CODEX, GEMINI, VARIANTS, Session

pytestmark = pytest.mark.slow

EVERY_WAY = AGENTS | VARIANTS
COUNTS = ["requests", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]


def png():
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", 32, 32, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + b"\xff\x10\x20" * 32) * 32)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, pixels, b"IEND"]))


def check_usage(machine, model):
    usage = machine.json("usage")
    counted = {entry["model"]: {key: entry[key] for key in COUNTS} for entry in usage["models"]}
    assert counted == {name: dict(counts) for name, counts in model.reported.items()}
    assert not any(entry["estimated_requests"] for entry in usage["models"])
    for key in ["input_tokens", "output_tokens"]:
        assert usage[key] == sum(counts[key] for counts in model.reported.values())


def refusals(machine):
    return [record for record in recorded(machine) if record["action"] == "refused"]


def long_task(agent, picture):
    """The model's steps, and the user's words for each run."""
    one, three = agent.shell("echo one > one"), agent.shell("cat one two > three")
    two = agent.shell("echo two > two", fills_context=True)
    return {
        "claude": ([Call("Read", {"file_path": picture}), one, two, three], [["Mend it"]]),
        "codex": ([one, two, three], [["Mend it", "--image", picture]]),
        "opencode": ([Call("read", {"filePath": picture}), one, two, three], [["Mend it"]]),
        # Gemini compacts only what came before the user's last message.
        "gemini": (
            [Call("read_file", {"file_path": picture}), one, models.DONE, two, three],
            [["Mend it"], ["Go on", "--resume", "latest"]],
        ),
    }[agent.profile]


@pytest.mark.parametrize("name", EVERY_WAY)
def test_a_task_with_an_image_and_a_compaction_is_finished_and_counted(cordon, upstream, name):
    agent = EVERY_WAY[name]
    cordon.commit({"picture.png": png()})
    steps, runs = long_task(agent, str(cordon.workspace / "picture.png"))
    session = Session(cordon, upstream, agent, *steps)
    for words in runs:
        assert models.DONE in session.run(*words).stdout
    cordon("apply")
    assert (cordon.workspace / "three").read_text() == "one\ntwo\n"

    model, turns = session.model, session.model.asked("turn")
    assert len(turns) == len(steps) + 1
    assert any(base64.b64encode(png()).decode() in turn.text for turn in turns)
    assert model.asked("compaction") and models.SUMMARY in turns[-2].text
    if agent.profile == "codex":
        ways = {(q.request.method, q.request.headers["content-encoding"]) for q in model.questions}
        encoding = "zstd" if agent.has_login else None
        assert ways == {("GET", None) if model.has_websocket else ("POST", encoding)}
    if name == "gemini-older-model":
        assert any(request.path.endswith(":countTokens") for request in upstream.seen())
    assert refusals(cordon) == []
    check_usage(cordon, model)


# Gemini and opencode first ask a smaller model. Codex retries on its WebSocket, and then by HTTP.
MOST_TRIES = {"claude": 1, "codex": 13, "gemini": 2, "opencode": 2}
# A policy, words of its refusal, and how many requests it lets through.
CAUSES = {
    "model": ({"models": {"allow": ["other-*"]}}, "is refused: models.allow", 0),
    "budget": (
        {"models": {"allow": ["claude-*", "gemini-*", "gpt-*"]}, "limits": {"tokens": 1}},
        "cordon request limit tokens=",
        1,
    ),
}


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("cause", CAUSES)
def test_a_refusal_ends_an_agent_which_shows_it(cordon, upstream, name, cause):
    policy, words, passed = CAUSES[cause]
    cordon.commit({})
    session = Session(cordon, upstream, AGENTS[name], AGENTS[name].shell("true"))
    result = session.run(code=1, **policy)
    lines = (result.stdout + result.stderr).splitlines()
    assert any(words in line and not line.startswith("cordon: ") for line in lines)
    assert 1 <= len(refusals(cordon)) <= MOST_TRIES[name]
    assert len(session.model.questions) == passed
    check_usage(cordon, session.model)


def test_claude_may_search_at_the_provider(cordon, upstream):
    load = Call("ToolSearch", {"query": "select:WebSearch"})
    session = Session(cordon, upstream, CLAUDE, load, Call("WebSearch", {"query": "aardvark"}))
    assert models.DONE in session.run().stdout
    tools = [tool for question in session.model.asked("aside") for tool in question.body["tools"]]
    assert [tool["name"] for tool in tools] == ["web_search"]
    assert refusals(cordon) == []


@pytest.mark.parametrize("is_allowed", [False, True])
def test_codex_searches_live_only_if_the_policy_lets_it(cordon, upstream, is_allowed):
    cordon.commit({})
    session = Session(cordon, upstream, VARIANTS["codex-older-model"])
    policy = {"models": {"tools": {"web_search": "allow"}}} if is_allowed else {}
    result = session.run("Mend it", "-c", "web_search=live", code=int(not is_allowed), **policy)
    if is_allowed:
        assert '"external_web_access": true' in session.model.asked("turn")[0].text
    else:
        assert "cordon request tool web_search" in result.stderr
        assert session.model.questions == []


@pytest.mark.parametrize("is_allowed", [False, True])
def test_codex_makes_its_own_search_request_only_if_a_rule_names_it(cordon, upstream, is_allowed):
    cordon.commit({})
    search = Call("exec", 'text(await tools.web__run({search_query: [{q: "aardvark"}]}))')
    session = Session(cordon, upstream, CODEX, search)
    path = "/v1/alpha/search"
    upstream.on(path, lambda request: request.reply({"output": "A burrowing animal"}))
    rule = {"host": "api.openai.com", "secret": "openai"} | (
        {"paths": [path]} if is_allowed else {}
    )
    assert models.DONE in session.run("Mend it", "-c", "web_search=live", rules=[rule]).stdout
    assert any(request.path == path for request in upstream.seen()) == is_allowed
    assert {record["path"] for record in refusals(cordon)} == (set() if is_allowed else {path})


# Gemini drops a URL whose name leads to loopback, as every name in a box does. This passes the
# first check, without naming an address.
PASS_ONE_CHECK = """
const dns = require("node:dns/promises"), lookup = dns.lookup;
let asked = 0;
dns.lookup = async (name, ...more) =>
  name === "docs.test" && !asked++ ? [{ address: "made-up" }] : lookup(name, ...more);
require("node:module").syncBuiltinESMExports();
"""


@pytest.mark.parametrize("is_allowed", [False, True])
def test_gemini_goes_on_when_its_fetch_is_refused_and_may_search(cordon, upstream, is_allowed):
    cordon.commit({"lookup.cjs": PASS_ONE_CHECK})
    fetch = Call("web_fetch", {"prompt": "Read https://docs.test/page"})
    search = Call("google_web_search", {"query": "aardvark"})
    session = Session(cordon, upstream, GEMINI, fetch, search)
    policy = {"models": {"tools": {"fetch": "allow"}}} if is_allowed else {}
    variables = {"NODE_OPTIONS": f"--require {cordon.workspace}/lookup.cjs"}
    assert models.DONE in session.run(env={"set": variables}, **policy).stdout

    asides = session.model.asked("aside")
    used = [name for aside in asides for tool in aside.body.get("tools", []) for name in tool]
    assert used == ["urlContext"] * is_allowed + ["googleSearch"]
    assert [record["tools"] for record in refusals(cordon)] == [["url_context"]] * (not is_allowed)
