"""Real agents with subscription logins, through their profiles, against test servers."""

import json

import pytest
from harness import models
from harness.logins import ACCOUNT, ENDPOINTS, Provider
from harness.machine import wait_for
from real_agents import AGENTS, VARIANTS, Session, through

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("agent", ENDPOINTS)
def test_an_agent_finishes_a_task_with_a_login(box, upstream, agent):
    box.commit({"state.txt": "broken\n"})
    edit = AGENTS[agent].shell("echo mended > state.txt")
    session = Session(box, upstream, VARIANTS[f"{agent}-login"], edit)
    provider, host = session.login, session.hosts[0]
    result = session.run()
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
    command = ["sh", "-c", script, "-", *AGENTS[agent].headless, "Mend it"]
    cordon.start(*run, "--allow", provider.host, "--", *command)
    theirs = wait_for(lambda: provider.requests()[1:], "the agent's refresh")[0]
    assert (ours.method, ours.path) == (theirs.method, theirs.path)
    assert ours.json().items() <= theirs.json().items()
