"""The manual's first pages are run as they are written, and its links lead somewhere."""

import os
import re

import pytest
from harness.machine import BUILD, CHECKOUT

REAL_KEY = "made-up-key-51b7d3aa"
# The real agents have tests of their own.
STAND_IN_AGENT = """#!/bin/sh
curl -fsd x -H "x-api-key: $ANTHROPIC_API_KEY" -o edited https://api.anthropic.com/v1/messages
"""


def commands_in(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (CHECKOUT / page).read_text(), re.M | re.S)
    return [line for block in blocks for line in block.splitlines()]


@pytest.mark.parametrize("page", ["README.md", "docs/guide/getting-started.md"])
def test_the_commands_of_a_page_work(cordon, upstream, page):
    cordon.commit({"package.json": "{}\n"})
    agent = cordon.write(cordon.home / "bin/claude", STAND_IN_AGENT, mode=0o755)
    cordon.policy(upstream.policy(hosts=["api.anthropic.com"]), cordon.config / "policy.yaml")
    upstream.on("/v1/messages", lambda request: request.reply("by the agent\n"))
    for command in commands_in(page):
        if command.startswith("scripts/"):
            # These run in CI, in test_demo.py and in test_packaging.py.
            assert os.access(CHECKOUT / command.split()[0], os.X_OK)
        else:
            env = {"PATH": f"{agent.parent}:{BUILD}:/usr/bin"}
            cordon.host(command, env=env, input=REAL_KEY if "secret set" in command else None)
    assert upstream.header("api.anthropic.com", "x-api-key") == REAL_KEY


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    pages = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*/*.md")]
    links = {
        (page.name, (page.parent / target).resolve())
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    }
    assert [(page, target) for page, target in links if not target.exists()] == []
    assert [page for page in CHECKOUT.glob("docs/*/*.md") if ("README.md", page) not in links] == []
