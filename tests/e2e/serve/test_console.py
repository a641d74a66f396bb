"""The console, in headless Chromium. tests/npm/console*.mjs do the pressing."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness.asking import Asker
from harness.machine import require
from harness.serving import Server, run_script

MARKUP = '<img src=x onerror="alert(1)"><b>'
BEFORE = """import time


def fetch(client, url):
    for attempt in range(3):
        reply = client.get(url)
        if reply.ok:
            return reply
        time.sleep(1)
"""
AFTER = BEFORE.replace("range(3)", "range(5)").replace("sleep(1)", "sleep(2**attempt)")


@pytest.mark.slow
def test_approve_and_apply_with_markup_in_names_and_contents(cordon, upstream):
    require(Path("/usr/bin/chromium").exists(), "chromium")
    cordon.commit({"retry.py": BEFORE})
    cordon.run("true", "--name", "update-docs")
    policy = cordon.policy({"network": upstream.network("api.test")})
    script = f"""
        printf %s {shlex.quote(AFTER)} > retry.py
        printf '# \\0\\nexport PATH=$PWD/bin:$PATH\\n' > .envrc
        echo '<script>alert(2)</script>\u202e' > '{MARKUP}.html'
        echo no > 'unwanted é.txt'
        cordon request host api.test --wait --why '{MARKUP}' &&
            curl -f https://api.test/v1/models && curl https://other.test/"""
    cordon.detach(script, "--name", "fix-retries", "--policy", policy)
    server = Server(cordon)
    env = {"SERVER": server.url, "CLIENT_TOKEN": server.token, "APPROVER_TOKEN": server.approver}
    env |= {"MARKUP": MARKUP, "SCREENSHOTS": os.environ.get("SCREENSHOTS", "")}
    run_script(cordon, "console.mjs", env=env)

    assert len(upstream.seen("api.test")) == 1
    assert (cordon.workspace / "retry.py").read_text() == AFTER
    assert {path.name for path in cordon.workspace.iterdir()} == {
        ".git",
        "retry.py",
        f"{MARKUP}.html",
    }


def drive(cordon, scenario, box):
    require(Path("/usr/bin/chromium").exists(), "chromium")
    server = Server(cordon)
    env = {"SERVER": server.url, "APPROVER_TOKEN": server.approver, "CORDON": str(cordon.program)}
    run_script(cordon, "console_slips.mjs", scenario, box, env=env)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["gone", "keyboard", "early", "moved", "changed"])
def test_a_press_answers_only_the_request_that_it_was_meant_for(cordon, scenario):
    asker = Asker(cordon)
    drive(cordon, scenario, asker.name)
    approved = [r["grant"]["host"] for r in asker.records("decision") if r["outcome"] == "approved"]
    assert approved == ["meant.test"]


@pytest.mark.slow
def test_a_preview_stays_text_and_the_trail_shows_models_tools_and_tokens(cordon, upstream):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 5}
    upstream.on("/v1/messages", lambda request: request.reply({"type": "message", "usage": usage}))
    text = "<img src=x onerror=alert(1)>" + "\u202e" * 200 + "the end"
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    body["tools"] = [{"type": "web_search_20250305", "name": "web_search"}]
    cordon.write("body", json.dumps(body, ensure_ascii=False))
    rule = {"host": "llm.test", "protocol": "anthropic", "action": "ask"}
    asker = Asker(cordon, upstream.policy(rule))
    asker.begin("curl --json @body https://llm.test/v1/messages && touch /tmp/done")
    drive(cordon, "preview", asker.name)
    assert [request.json() for request in upstream.requests] == [body]


@pytest.mark.slow
def test_an_unticked_file_stays_unticked(cordon):
    cordon.commit({"old": "text\n"})
    box = cordon.detach("sleep 1000")
    drive(cordon, "unticked", box)
    written = {path.name for path in cordon.workspace.iterdir()}
    assert written == {".git", "old", "wanted", "later", "regretted"}
