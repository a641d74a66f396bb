"""A developer's day in one box, with the real Claude Code in tmux."""

import json
import urllib.request

import pytest
from harness import models
from harness.machine import wait_for
from harness.terminal import Tmux
from harness.trees import git
from real_agents import CLAUDE, Session, install

pytestmark = pytest.mark.slow

FETCH = "curl -sS --fail-with-body https://docs.test/spec > spec.txt || cat spec.txt"
SERVE = (
    "setsid python3 -m http.server 3000 >/dev/null 2>&1 & until curl -s localhost:3000; do :; done"
)


class Day:
    def __init__(self, machine, upstream, tmux):
        self.cordon, self.tmux = machine, tmux
        self.session = Session(machine, upstream, CLAUDE)
        self.session.hosts.append("docs.test")
        upstream.on("/spec", lambda request: request.reply("The answer is 42.\n"))

    def plan(self, command):
        """The model's next turn runs the command. Gives the words with which that turn ends."""
        words = f"Finished step {len(self.session.model.questions)}."
        self.session.model.steps += [CLAUDE.shell(command), words]
        return words

    def last_question(self):
        return self.session.model.asked("turn")[-1]

    def ask(self, text, command):
        """Types a task at the agent's prompt, and gives what its command printed."""
        words = self.plan(command)
        self.tmux("send-keys", "-l", text)
        self.tmux.see(text)
        # A key that follows text closely is taken for part of a paste.
        wait_for(lambda: self.tmux("send-keys", "Enter") or len(self.session.model.steps) < 2)
        self.tmux.see(words)
        return json.dumps(models.tool_results(self.last_question())[-1])

    def read(self, path):
        return self.cordon("exec", "day", "cat", path).stdout

    def changed(self, box):
        return [change["path"] for change in self.cordon.json("diff", box)["changes"]]

    def start_and_steer(self):
        self.tmux.command("cordon", *self.session.start(), "--name", "day")
        self.tmux.see("bypass permissions on")
        assert "403" in self.ask("Read the spec", FETCH)
        self.cordon("allow", "docs.test")
        assert "403" not in self.ask("Try it again", FETCH)
        self.ask("Serve the folder", SERVE)
        address = self.cordon("port", "0:3000").stdout.strip()
        with urllib.request.urlopen(f"http://{address}/spec.txt") as reply:
            assert reply.read() == b"The answer is 42.\n"

    def detach_and_sync(self):
        self.tmux("send-keys", "C-p", "C-q")
        self.tmux.see("`cordon attach day`")
        self.cordon.commit({"check.sh": "grep -qx 42 answer.txt\n"})
        self.cordon("sync")
        assert "42" in self.read("check.sh")
        assert self.changed("day") == ["spec.txt"]
        self.tmux.command("cordon", "attach")
        self.tmux.see("Try it again")
        self.tmux.see("bypass permissions on")
        self.cordon("stop")

    def resume_wreck_and_rewind(self):
        words = self.plan("echo 'to do' > answer.txt")
        self.tmux.command("cordon", "resume", "--message", "Draft an answer")
        self.tmux.see(words)
        assert "Read the spec" in self.last_question().text
        good = self.cordon("checkpoint", "--label", "drafted").stdout.strip()
        self.ask("Tidy up", "git clean -fdx && git reset --hard HEAD~")
        self.cordon("stop")
        assert self.changed("day") == ["check.sh"]
        self.cordon("rewind", "--to", good)
        assert self.changed("day") == ["answer.txt", "spec.txt"]

    def fork_compare_and_apply(self):
        answers = {"low": 41, "right": 42, "high": 43}
        for name, answer in answers.items():
            self.cordon("fork", "day", "--name", name)
            words = self.plan(f"echo {answer} > answer.txt")
            assert words in self.cordon("resume", name, "--message", f"Guess {name}").stdout
            asked = self.last_question().text
            assert "Draft an answer" in asked
            assert [other for other in answers if f"Guess {other}" in asked] == [name]
        result = self.cordon("compare", "--json", *answers, "--", "sh", "check.sh", code=None)
        checks = {row["box"]: row["check"] for row in json.loads(result.stdout)}
        assert checks == {"low": 1, "right": 0, "high": 1}
        self.cordon("apply", "right")


def test_a_day_with_claude_code(new_machine, upstream):
    machine = new_machine("gvisor")
    machine.commit({"README": "Find the answer.\n"})
    install(machine)
    with Tmux(machine) as tmux:
        day = Day(machine, upstream, tmux)
        day.start_and_steer()
        day.detach_and_sync()
        day.resume_wreck_and_rewind()
        day.fork_compare_and_apply()
    machine.host("sh check.sh")
    assert git(machine, "status --short").splitlines() == ["?? answer.txt", "?? spec.txt"]
    machine("audit", "verify")
