"""Cordon's main job from end to end, for tests of the ways in which it can be installed."""

REAL_KEY = "made-up-key-7d02c1e9"


def run_main_job(cordon, upstream):
    """A box under gVisor uses a brokered key, and its edit arrives by apply."""
    upstream.on("/v1/messages", lambda request: request.reply("mended\n"))
    cordon.commit({"file": "broken\n"})
    cordon("secret", "set", "anthropic", input=REAL_KEY)
    policy = cordon.policy(upstream.policy(hosts=["api.anthropic.com"]))
    url = "https://api.anthropic.com/v1/messages"
    cordon.write("ask.json", '{"model": "m", "max_tokens": 1, "messages": []}')
    script = f'curl -fs --json @ask.json -H "x-api-key: $ANTHROPIC_API_KEY" -o file {url}'
    cordon("run", "--profile", "claude", "--policy", policy, "sh", "-c", script)
    assert upstream.header("api.anthropic.com", "x-api-key") == REAL_KEY
    assert "+mended" in cordon("diff").stdout
    assert (cordon.workspace / "file").read_text() == "broken\n"
    cordon("apply")
    assert (cordon.workspace / "file").read_text() == "mended\n"
