"""A policy's MCP servers, in the agents' settings and in the real agents' hands."""

import json
import tomllib
from pathlib import Path

import pytest
from harness import models
from harness.machine import TOOLS
from harness.models import Call
from real_agents import AGENTS, REAL_KEY, Session, install

SERVER_KEY = "made-up-tracker-key-0123456789"
NODE = TOOLS.resolve() / "node/bin/node"
SDK = TOOLS.resolve() / "npm/node_modules/@modelcontextprotocol/sdk"
SERVER = Path(__file__).with_name("mcp_server.cjs")
# Each agent's settings file, and the key of the servers there.
SETTINGS = {
    "claude": (".claude.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.json", "mcp"),
}


def searches(name, *servers):
    """The steps by which a model learns of the servers' tools, and has each server search."""
    if name == "codex":
        calls = [f"text(await tools.mcp__{server}__search_issues({{}}))" for server in servers]
        return [Call("exec", script) for script in ["text(ALL_TOOLS.map(t => t.name))", *calls]]
    form = {"claude": "mcp__{}__", "gemini": "mcp_{}_", "opencode": "{}_"}[name]
    return [Call(f"{form.format(server)}search_issues", {}) for server in servers]


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_calls_a_server_outside_the_box_and_one_inside(cordon, upstream, name):
    install(cordon)
    cordon.commit({SERVER.name: SERVER.read_text()})
    log, certificate = cordon.root / "calls", upstream.authority.issue("mcp.test")
    port = int(cordon.spawn([NODE, SERVER.name, SDK, log, certificate]).stdout.readline())
    cordon("secret", "set", "tracker", input=SERVER_KEY)
    tracker = {"url": "https://mcp.test/mcp", "secret": "tracker", "tools": {"allow": ["search_*"]}}
    agent = AGENTS[name]
    look = agent.shell(f"cat ~/{SETTINGS[name][0]} > settings; env > variables")
    session = Session(cordon, upstream, agent, *searches(name, "tracker", "docs"), look)
    result = session.run(
        mcp={"tracker": tracker, "docs": {"command": [str(NODE), SERVER.name, str(SDK), "calls"]}},
        secrets={"tracker": {"env": "TRACKER_TOKEN"}},
        files={"read": [str(NODE.parents[1])]},
        mapped={"mcp.test": f"127.0.0.1:{port}"},
    )
    assert models.DONE in result.stdout
    assert "refused" not in result.stderr
    cordon("apply")

    outside, inside = (json.loads(path.read_text()) for path in (log, cordon.workspace / "calls"))
    assert outside["tool"] == inside["tool"] == "search_issues"
    assert outside["headers"]["authorization"] == f"Bearer {SERVER_KEY}"
    assert {"TRACKER_TOKEN", "https_proxy", "NODE_EXTRA_CA_CERTS"} <= inside["env"].keys()
    assert f"Bearer {inside['env']['TRACKER_TOKEN']}" in (cordon.workspace / "settings").read_text()
    cordon.execute(["grep", "-rq", SERVER_KEY, cordon.workspace, cordon.state / "boxes"], code=1)

    told = " ".join(question.text for question in session.model.questions).replace("__", "_")
    assert "Found it over HTTP" in told and "Found it over stdio" in told
    assert "docs_delete_everything" in told and "tracker_delete_everything" not in told


def in_box(cordon, name, script, *, code=0, **policy):
    flags = ["--name", "work", "--profile", name, "--policy", cordon.policy(policy)]
    return cordon.run(script, *flags, code=code)


def settings_of(cordon, name, **policy):
    path = SETTINGS[name][0]
    text = in_box(cordon, name, f"cat ~/{path}", **policy).stdout
    return (tomllib if path.endswith(".toml") else json).loads(text)


@pytest.mark.parametrize("name", AGENTS)
def test_each_kind_of_entry_is_written_whole(cordon, name):
    for secret in [AGENTS[name].provider.secret, "own"]:
        cordon("secret", "set", secret, input=REAL_KEY)
    command = [
        "a server",
        'a "b" \\ é 😀',
        "two\nlines\t\x01\x7f",
        "${workspace} ${mcp.name}",
        "]}",
    ]
    policy = {
        "secrets": {"own": {"env": "OWN", "header": "x-own-key"}},
        "mcp": {
            "open": {"url": "http://open.test:8080/a?b='c'"},
            "keyed": {"url": "https://keyed.test/", "secret": "own"},
            "in-box": {"command": command},
        },
    }
    # The test's policies are JSON, whose pairs of surrogates YAML does not take.
    path = cordon.policy(json.dumps(policy).replace("\\ud83d\\ude00", "😀"))
    file, key = SETTINGS[name]
    text = cordon.run(f"echo $OWN; cat ~/{file}", "--profile", name, "--policy", path).stdout
    placeholder, text = text.split("\n", 1)
    servers = (tomllib if name == "codex" else json).loads(text)[key]

    headers, local = "http_headers" if name == "codex" else "headers", servers["in-box"]
    assert list(servers) == ["open", "keyed", "in-box"]
    assert servers["open"]["url"] == policy["mcp"]["open"]["url"]
    assert servers["keyed"][headers] == {"x-own-key": placeholder}
    assert headers not in servers["open"] and "url" not in local
    assert (
        local["command"] if name == "opencode" else [local["command"], *local["args"]]
    ) == command


ONE = {"one": {"command": ["true"]}}


@pytest.mark.parametrize("name", AGENTS)
def test_a_restart_writes_the_settings_afresh_only_if_the_servers_change(cordon, name):
    cordon("secret", "set", AGENTS[name].provider.secret, input=REAL_KEY)
    file, key = SETTINGS[name]
    first = settings_of(cordon, name)
    assert key not in first
    in_box(cordon, name, f"echo own > ~/{file}")

    gained = in_box(cordon, name, f"cat ~/{file}.old", mcp=ONE)
    assert gained.stdout == "own\n" and f"~/{file} is written afresh" in gained.stderr
    settings = settings_of(cordon, name, mcp=ONE)
    assert list(settings.pop(key)) == ["one"] and settings == first

    in_box(cordon, name, f"echo later > ~/{file}", mcp=ONE)
    assert in_box(cordon, name, f"cat ~/{file}", mcp=ONE).stdout == "later\n"


def test_a_start_that_fails_leaves_no_server_behind(cordon):
    cordon("secret", "set", "anthropic", input=REAL_KEY)
    first = settings_of(cordon, "claude")
    keyed = {"one": {"url": "https://one.test/", "secret": "absent"}}
    assert "absent" in in_box(cordon, "claude", "true", mcp=keyed, code=125).stderr
    assert settings_of(cordon, "claude") == first


@pytest.mark.parametrize(
    ("trap", "code"),
    [
        ("rm -r ~/.codex", 0),
        ("rm config.toml; ln -s {outside}/config.toml .", 0),
        ("rm config.toml; mkfifo config.toml; ln config.toml config.toml.old", 0),
        ("rm -r ~/.codex; ln -s {outside} ~/.codex", 125),
    ],
)
def test_a_restart_opens_nothing_that_the_box_left(cordon, trap, code):
    cordon("secret", "set", "openai", input=REAL_KEY)
    outside = cordon.write(cordon.root / "outside/config.toml", "mine")
    in_box(cordon, "codex", f"cd ~/.codex; {trap.format(outside=outside.parent)}")
    result = in_box(cordon, "codex", "cat ~/.codex/config.toml", mcp=ONE, code=code)
    assert "cannot move ~/.codex/config.toml" in result.stderr if code else '"one"' in result.stdout
    assert list(outside.parent.iterdir()) == [outside] and outside.read_text() == "mine"
