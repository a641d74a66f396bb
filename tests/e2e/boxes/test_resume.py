"""`cordon resume`, and what a start says, with a script in place of the agent."""

import json

import pytest
from harness.terminal import Terminal

PROFILE = {
    "command": ["pretend"],
    "agent": {
        "programs": {"pretend": "make install"},
        "home": {".pretend/settings": {"text": "from the profile"}, ".notes": {"copy": True}},
        "resume": {
            "command": ["pretend", "again"],
            "message": ["pretend", "talk", "${message}"],
            "headless": ["pretend", "--print=${message}"],
        },
    },
}
AGENT = """#!/bin/sh
printf '<%s>' "${PWD##*/}" "$@"
[ -t 1 ] && echo ' on a terminal'
exit 7
"""


@pytest.fixture
def agent(cordon):
    cordon.commit({"part/file": ""})
    cordon.write(cordon.config / "profiles/pretend.yaml", json.dumps(PROFILE))
    cordon.write(cordon.home / "bin/pretend", AGENT, 0o755)
    cordon.env["PATH"] += f":{cordon.home}/bin"
    return ["run", "--tier", cordon.tier, "--name", "work", "--profile", "pretend"]


@pytest.mark.parametrize("text", ["-x", "--detach", "$(id) `id` ; 'a\"\nb", "${message}", "é"])
def test_a_message_stays_one_word(cordon, agent, text):
    cordon(*agent, code=7)
    assert cordon("resume", "--message", text, code=7).stdout == f"<project><--print={text}>"


@pytest.mark.parametrize(
    ("flags", "shown"),
    [([], "<again> on a terminal"), (["--message", "hi"], "<talk><hi> on a terminal")],
)
def test_on_a_terminal_the_agent_is_interactive(cordon, agent, flags, shown):
    cordon(*agent, code=7)
    with Terminal(cordon, [cordon.program, "resume", *flags]) as terminal:
        terminal.expect(shown)
        assert terminal.wait() == 7


def test_a_detached_agent_ends_after_a_message_and_else_has_a_terminal(cordon, agent):
    cordon(*agent, code=7)
    with Terminal(cordon, [cordon.program, "resume", "--detach", "--message", "hi"]) as terminal:
        assert terminal.wait() == 0
    cordon("wait", "work", code=7)
    assert "<--print=hi>" in cordon("logs").stdout
    assert cordon("resume", "--detach").stdout == "work\n"
    cordon("wait", "work", code=7)
    assert "<again> on a terminal" in cordon("logs").stdout


def test_it_starts_where_the_agent_last_did_from_any_folder(cordon, agent):
    cordon(*agent, code=7, cwd=cordon.workspace / "part")
    cordon.run("true", "--name", "work")
    cordon.host("git init -q ../other")
    for here in (cordon.workspace, cordon.home / "other", "/"):
        assert cordon("resume", "work", code=7, cwd=here).stdout == "<part><again>"
    cordon("fork", "work", "--name", "twin")
    assert cordon("resume", "twin", code=7).stdout == "<part><again>"
    cordon("rm", "twin")
    cordon(*agent, code=7)
    assert cordon("resume", code=7, cwd=cordon.workspace / "part").stdout == "<project><again>"


def test_a_box_of_an_earlier_release_takes_the_line_from_its_profile(cordon, agent):
    cordon(*agent, code=7)
    [path] = cordon.state.glob("boxes/*/policy.json")
    stored = json.loads(path.read_text()) | {"format": 2}
    del stored["agent"]["resume"]
    path.write_text(json.dumps(stored))
    assert cordon("resume", "--message", "hi", code=7).stdout == "<project><--print=hi>"


def test_a_box_with_no_agent_starts_again_but_takes_no_message(cordon):
    cordon.run("echo kept > file", "--name", "plain")
    assert "no agent" in cordon("resume", "--message", "hi", code=125).stderr
    result = cordon("resume", input="cat file")
    assert result.stdout == "kept\n" and "no agent" in result.stderr


def test_what_cannot_resume_says_why(cordon, agent):
    assert "no box" in cordon("resume", "work", code=125).stderr
    cordon(*agent, "--detach", "sleep", "999")
    assert "`cordon attach work`" in cordon("resume", code=125).stderr
    cordon("stop")
    assert "empty" in cordon("resume", "--message", " ", code=2).stderr
    cordon("resume", code=7)


def test_an_agent_without_its_profile_is_told_of_it(cordon, agent):
    result = cordon("run", "--tier", cordon.tier, "--", "claude", code=None)
    assert "`--profile claude`" in result.stderr
    assert "--profile" not in cordon(*agent, "--", "pretend", code=7).stderr
    assert "--profile" not in cordon("run", "--tier", cordon.tier, "--", "npm", code=None).stderr


def test_a_profile_that_is_added_later_fills_the_home_once(cordon, agent):
    cordon.write(cordon.home / ".notes", " and the user's")
    cordon.run("mkdir ~/.pretend; mkfifo ~/.pretend/settings", "--name", "work")
    script = "cat ~/.pretend/settings ~/.notes; echo own | tee ~/.notes > ~/.pretend/settings"
    assert cordon(*agent, "sh", "-c", script).stdout == "from the profile and the user's"
    assert cordon(*agent, "sh", "-c", script).stdout == "own\nown\n"


def test_a_later_profile_writes_through_no_link(cordon, agent):
    outside = cordon.write(cordon.root / "outside/settings", "the host's")
    cordon.run(f"ln -s {outside.parent} ~/.pretend", "--name", "work")
    assert "~/.pretend/settings" in cordon(*agent, code=125).stderr
    assert [path.read_text() for path in outside.parent.iterdir()] == ["the host's"]
    cordon.run("rm ~/.pretend", "--name", "work")
    cordon(*agent, code=7)


def test_a_fork_whose_port_is_taken_resumes_on_another(cordon):
    policy = cordon.policy({"command": ["sleep", "1000"], "network": {"publish": ["8437:3000"]}})
    cordon("run", "--tier", "process", "--name", "first", "--policy", policy, "--detach")
    cordon("fork", "first", "--name", "second")
    failed = cordon.json("resume", "second", "--detach", code=125)
    assert "--publish" in failed["error"]["message"]
    assert cordon.json("resume", "second", "--detach", "--publish", "0:3000") == {"box": "second"}
