"""The README's commands are run as they are written, and the manual's links lead somewhere."""

import os
import re

from harness.machine import BUILD, CHECKOUT

REAL_KEY = "made-up-key-51b7d3aa"
# The real agents have tests of their own.
STAND_IN_AGENT = """#!/bin/sh
curl -fs --json '{"model": "m"}' -H "x-api-key: $ANTHROPIC_API_KEY" -o edited \
  https://api.anthropic.com/v1/messages
"""


def commands_in(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (CHECKOUT / page).read_text(), re.M | re.S)
    return [line for block in blocks for line in block.splitlines()]


def test_the_readmes_commands_work(cordon, upstream):
    cordon.commit({"package.json": "{}\n"})
    agent = cordon.write(cordon.home / "bin/claude", STAND_IN_AGENT, mode=0o755)
    cordon.policy(upstream.policy(hosts=["api.anthropic.com"]), cordon.config / "policy.yaml")
    upstream.on("/v1/messages", lambda request: request.reply("by the agent\n"))
    for command in commands_in("README.md"):
        if command.startswith("scripts/"):
            # These run in CI, in test_demo.py and in test_packaging.py.
            assert os.access(CHECKOUT / command.split()[0], os.X_OK)
        else:
            env = {"PATH": f"{agent.parent}:{BUILD}:/usr/bin"}
            cordon.host(command, env=env, input=REAL_KEY if "secret set" in command else None)
    assert upstream.header("api.anthropic.com", "x-api-key") == REAL_KEY


def links_in(page):
    """Each as the file that it leads to, and the anchor there or ""."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return {((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found}


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        (page.name, target, anchor)
        for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_the_readme_leads_to_the_index_which_lists_every_page():
    index = CHECKOUT / "docs/README.md"
    assert (index, "") in links_in(CHECKOUT / "README.md")
    listed = {target for target, _ in links_in(index)}
    assert set(CHECKOUT.glob("docs/**/*.md")) - listed == {index}


def test_the_source_paths_in_the_architecture_exist():
    page = (CHECKOUT / "docs/internals/architecture.md").read_text()
    paths = re.findall(r"`((?:cli|host|confined|box|services|lib)/[\w/.]*)`", page)
    assert len(paths) > 50
    assert [path for path in paths if not (CHECKOUT / "src" / path).exists()] == []
