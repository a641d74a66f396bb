"""From a box to a pull request, with the real gh and glab, git-http-backend and sshd."""

import json
import shlex

import pytest
from agents.real_agents import CLAUDE, Session
from harness import models
from harness.forge import PROJECT, TOKEN, GitHub, GitLab
from harness.servers import ssh_account, sshd
from harness.trees import git

pytestmark = pytest.mark.slow

BRANCH = "fix/answer"
TITLE, BODY = '--draft "the" $(answer)', "It was `missing`.\n\nNow it is there, café and all."
FIRST_ROUND = f"""echo 41 > answer && git add answer && git commit -qm 'Add an answer' &&
    echo notes > notes && cordon propose {shlex.join([f"--title={TITLE}", f"--body={BODY}"])}"""
SECOND_ROUND = """echo 42 > answer && git commit -qa --amend -m 'Add the right answer' &&
    cordon propose --title 'Correct the answer'"""


class User:
    """Someone who signs commits by SSH, and is logged in to a forge."""

    def __init__(self, machine, upstream, kind):
        self.cordon, self.forge = machine, kind(machine, upstream)
        self.keys = machine.home / ".ssh"
        self.secrets = [TOKEN]
        machine.env["FORGE_TOKEN"] = TOKEN
        account = shlex.join(f"{name}={value}" for name, value in ssh_account(machine).items())
        for name in ("ssh", "ssh-keygen"):
            script = f'#!/bin/sh\nexec env {account} /usr/bin/{name} "$@"\n'
            machine.write(machine.home / "bin" / name, script, 0o755)
        machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"
        machine.host("""set -e; mkdir ~/.ssh; cd ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f signing
            echo "test@example.test $(cat signing.pub)" > signers
            git config --global gpg.format ssh
            git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
            git config --global user.signingKey ~/.ssh/signing
            git config --global commit.gpgSign true""")
        self.keep_secret("signing")

    def keep_secret(self, key):
        # This line of the file lies within the private half.
        self.secrets.append((self.keys / key).read_text().splitlines()[4])

    def use_ssh(self):
        key, host = self.keys / "login", self.forge.host
        port = sshd(self.cordon, key)
        self.keep_secret("login")
        known = self.cordon.write(
            self.keys / "known", f"{host} {key.with_suffix('.pub').read_text()}"
        )
        options = ["HostName=127.0.0.1", f"Port={port}", f"HostKeyAlias={host}", "BatchMode=yes"]
        options += [f"IdentityFile={key}", f"UserKnownHostsFile={known}"]
        command = " -o".join(["ssh -F none", *options])
        self.cordon.host(f"""git config --global core.sshCommand '{command}' &&
            git remote set-url origin git@{host}:{PROJECT}.git""")

    def search(self):
        """A script that prints each credential within its reach. It holds only a part of each."""
        patterns = " ".join(f"-e '{secret[:-4]}....'" for secret in self.secrets)
        return f"""{{ env; git config --list; printf 'url={self.forge.site}\\n' |
            GIT_TERMINAL_PROMPT=0 git credential fill; find ~ {self.cordon.home} -type f \
            -exec cat {{}} +; }} 2>/dev/null | grep -ao {patterns}; echo searched"""

    def found_in(self, text):
        return [secret for secret in self.secrets if secret in text]

    def check_no_credential_was_in_the_box(self, *searches):
        assert self.found_in(self.cordon.host(self.search()).stdout) == self.secrets
        assert all("searched" in text and not self.found_in(text) for text in searches)
        stored = self.cordon.host(f"find {self.cordon.state} -type f -exec cat {{}} +", code=None)
        assert "Add an answer" in stored.stdout and not self.found_in(stored.stdout)

    def read(self):
        self.cordon("diff", "work")
        self.cordon("diff", "work", "--commits")

    def ship(self, code=0):
        command = ["apply", "work", "--branch", BRANCH, "--pr"]
        return self.cordon(*command, env=self.forge.variables, code=code).stderr

    def read_and_ship(self):
        """Gives the commits of the pull request, as the server has them."""
        self.read()
        said = self.ship()
        assert self.only_pull()["url"] in said
        assert self.forge.tip(BRANCH) == git(self.cordon, f"rev-parse {BRANCH}").strip()
        commits = self.on_server(f"rev-list main..{BRANCH}").split()
        self.on_server(f"verify-commit {' '.join(commits)}")
        return commits

    def on_server(self, words, **options):
        return self.cordon.host(f"git -C {self.cordon.origin} {words}", **options).stdout

    def only_pull(self):
        [pull] = self.forge.pulls
        assert [pull[key] for key in ("title", "body", "head", "base")] == [
            TITLE,
            BODY,
            BRANCH,
            "main",
        ]
        return pull

    def check_second_round(self, first, second):
        assert len(first) == 2 and second[-2:] == first and len(second) > 2
        assert self.on_server(f"show {first[0]}:answer {BRANCH}:answer") == "41\n42\n"
        assert self.on_server(f"show {BRANCH}:notes") == "notes\n"
        self.on_server("verify-commit main", code=1)
        shipped = json.loads(self.cordon("receipt", "work").stdout)["shipped"]
        assert [e["commit"] for e in shipped if e["event"] == "push"] == [first[0], second[0]]
        addresses = [e["address"] for e in shipped if e["event"] == "pull_request"]
        assert addresses == [self.only_pull()["url"]] and not self.found_in(json.dumps(shipped))


def test_claude_codes_work_becomes_one_signed_pull_request_over_two_rounds(gvisor, upstream):
    session = Session(gvisor, upstream, CLAUDE)
    user = User(gvisor, upstream, GitHub)
    session.hosts.append(GitHub.host)

    def plan(*commands):
        session.model.steps += [*map(CLAUDE.shell, commands), models.DONE]

    def results():
        return [json.dumps(r) for r in models.tool_results(session.model.asked("turn")[-1])]

    # The box may reach the forge, so only the want of a login stops its push.
    plan(FIRST_ROUND, "GIT_TERMINAL_PROMPT=0 git push origin HEAD:direct", user.search())
    assert TITLE in session.run(rules=[{"host": GitHub.host}]).stderr
    assert "could not read Username" in results()[1] and not user.forge.tip("direct")
    first = user.read_and_ship()

    plan(SECOND_ROUND, user.search())
    gvisor("resume", "work", "--message", "It is off by one")
    assert "It is off by one" in session.model.asked("turn")[-1].text
    user.check_second_round(first, user.read_and_ship())
    user.check_no_credential_was_in_the_box(results()[2], results()[4])
    gvisor("audit", "verify")


@pytest.mark.parametrize("kind", [GitHub, GitLab])
def test_two_rounds_go_over_ssh(cordon, upstream, kind):
    user = User(cordon, upstream, kind)
    user.use_ssh()
    before = cordon.run(f"{FIRST_ROUND} && {user.search()}", "--name", "work").stdout
    first = user.read_and_ship()
    after = cordon.run(f"{SECOND_ROUND} && {user.search()}", "--name", "work").stdout
    user.check_second_round(first, user.read_and_ship())
    user.check_no_credential_was_in_the_box(before, after)
    assert not any(".git/" in request.path for request in upstream.seen())


@pytest.mark.parametrize(("kind", "remotes"), [(GitHub, 1), (GitHub, 2), (GitLab, 2)])
def test_a_lost_reply_leads_to_no_second_pull_request(cordon, upstream, kind, remotes):
    user = User(cordon, upstream, kind)
    if remotes == 2:
        git(cordon, f"remote add colleague https://{kind.host}/colleague/ui.git")
    cordon.run(FIRST_ROUND, "--name", "work")
    user.read()
    user.forge.loses_reply = True
    assert "the same command" in user.ship(code=1)
    pull, tip = user.only_pull(), user.forge.tip(BRANCH)
    assert pull["url"] in user.ship()
    assert (user.only_pull(), user.forge.tip(BRANCH)) == (pull, tip)

    # A request that has ended does not follow its branch, so then there is a second.
    pull["state"] = "CLOSED"
    cordon.run(SECOND_ROUND, "--name", "work")
    user.read()
    said = user.ship()
    assert [each["title"] for each in user.forge.pulls] == [TITLE, "Correct the answer"]
    assert user.forge.pulls[1]["url"] in said
