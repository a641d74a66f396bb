"""Real agents with subscription logins, through their profiles, against test servers."""

import json
import subprocess

import pytest
from harness import models
from harness.logins import ACCOUNT, ENDPOINTS, Provider
from harness.machine import wait_for
from test_agents import AGENTS, through

pytestmark = pytest.mark.slow

EDIT = "echo mended > state.txt"


def serve_claude(upstream):
    upstream.on("/v1/messages", lambda request: models.anthropic(request, EDIT))
    return "api.anthropic.com"


def serve_codex(upstream):
    def respond(request):
        if request.headers["content-encoding"] == "zstd":
            request.body = subprocess.check_output(["zstd", "-d"], input=request.body)
        models.openai(request, EDIT)

    routing = {"workspace_backend_origin": "https://chatgpt.com"}
    account = routing | {"id": ACCOUNT, "account_routing_override": "NO_CONSTRAINT"}
    upstream.on("/backend-api/wham/", lambda request: request.reply({"accounts": [account]}))
    upstream.on("/backend-api/codex/models", lambda request: request.reply(status=404))
    upstream.on("/backend-api/codex/responses", respond)
    return "chatgpt.com"


@pytest.mark.parametrize("agent", ENDPOINTS)
def test_an_agent_finishes_a_task_with_a_login(box, upstream, agent):
    provider = Provider(upstream, agent)
    host = {"claude": serve_claude, "codex": serve_codex}[agent](upstream)
    box.commit({"state.txt": "broken\n"})
    provider.sign_in_and_import(box)
    run = through(box, upstream, agent, host, provider.host)
    result = box(*run, "--", *AGENTS[agent][2], timeout=400)
    assert models.DONE in result.stdout
    assert "refused" not in result.stderr

    sent = {request.headers["authorization"] for request in upstream.seen(host)}
    assert sent == {f"Bearer {provider.access}"}
    assert len(provider.requests()) == 1
    records = map(json.loads, box("audit", "--json").stdout.splitlines())
    assert {record["host"] for record in records if record["event"] == "request"} == {host}
    if agent == "codex":
        assert upstream.header(host, "chatgpt-account-id") == ACCOUNT
    tokens = ["-e", provider.access, "-e", "made-up-refresh"]
    box.execute(["grep", "-rq", *tokens, box.state], code=1)
    box.execute(["grep", "-rq", *tokens, box.home])
    box("apply")
    assert (box.workspace / "state.txt").read_text() == "mended\n"


@pytest.mark.parametrize("agent", ENDPOINTS)
def test_a_refresh_is_the_request_that_the_agent_itself_makes(cordon, upstream, agent):
    """The agent gets a made-up login of its own here, and a rule for its token endpoint."""
    provider = Provider(upstream, agent)
    path = provider.sign_in_and_import(cordon)
    provider.upstream.on("/", lambda request: request.reply(status=400))
    run = through(cordon, upstream, agent, provider.host)
    cordon(*run, "--", "true", code=125)
    [ours] = provider.requests()

    cordon.write("own.json", path.read_text())
    cordon("secret", "set", provider.secret, input="made-up")
    script = f'unset CLAUDE_CODE_OAUTH_TOKEN; cp own.json {path}; exec "$@"'
    cordon.start(*run, "--allow", provider.host, "--", "sh", "-c", script, "-", *AGENTS[agent][2])
    theirs = wait_for(lambda: provider.requests()[1:], "the agent's refresh")[0]
    assert (ours.method, ours.path) == (theirs.method, theirs.path)
    assert ours.json().items() <= theirs.json().items()
