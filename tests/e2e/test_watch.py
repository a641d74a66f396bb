"""`cordon watch`, on a real terminal."""

import json
import os
import select
import signal
import subprocess
import termios

import pytest
from harness.asking import Asker, outcome
from harness.machine import wait_for


class Watch:
    def __init__(self, cordon, size=(24, 80)):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, size)
        self.modes = termios.tcgetattr(self.slave)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = cordon.start("watch", env={"NO_COLOR": "1"}, **ends)
        self.text = ""
        self.see("")

    def see(self, *texts):
        """Waits until all of these have been printed since the last time."""

        def printed():
            while select.select([self.master], [], [], 0)[0]:
                self.text += os.read(self.master, 65536).decode()
            return self.text and all(text in self.text for text in texts)

        wait_for(printed, texts)
        seen, self.text = self.text, ""
        return seen

    def see_prompt(self, id):
        return self.see(f"{id}  from box", "[y]")

    def press(self, keys):
        os.write(self.master, keys.encode())


@pytest.fixture
def watch(cordon):
    made = []
    yield lambda *size: made.append(Watch(cordon, *size)) or made[-1]
    for each in made:
        os.close(each.master)
        os.close(each.slave)


def test_watch_shows_every_boxs_traffic_and_answers_by_key(cordon, upstream, watch):
    policy = upstream.policy("api.test", hosts=["new.test"])
    terminal = watch()
    cordon.run(
        "curl -s https://api.test/a", "--rm", "--name", "brief", "--policy", cordon.policy(policy)
    )
    terminal.see("brief", "allowed GET https://api.test/a")

    asker = Asker(cordon, policy, "--ask")
    for key, status in [("n", "403"), ("o", "200"), ("y", "200")]:
        client, held = asker.hold("https://new.test/")
        terminal.see_prompt(held["id"])
        terminal.press(key)
        assert outcome(client) == status
    assert [record["scope"] for record in asker.records("decision")] == [None, "once", "box"]
    terminal.press("q")
    assert terminal.process.wait(60) == 0
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_a_key_never_lands_on_a_request_that_took_anothers_place(cordon, watch):
    asker = Asker(cordon)
    first, second = (asker.request("host", f"{name}.test") for name in ("harmless", "evil"))
    terminal = watch()
    terminal.see_prompt(first)
    # While it is held still, its request goes and the key that was meant for it arrives.
    terminal.process.send_signal(signal.SIGSTOP)
    cordon("reject", first)
    terminal.press("y")
    terminal.process.send_signal(signal.SIGCONT)
    terminal.see_prompt(second)
    assert asker.held()["id"] == second

    terminal.press("yes please")
    terminal.see_prompt(second)
    terminal.see_prompt(second)
    assert asker.held()["id"] == second
    terminal.press("a")
    wait_for(lambda: cordon.json("grants"))


def test_a_reason_cannot_fill_the_window_and_what_is_hidden_cannot_be_approved(cordon, watch):
    asker = Asker(cordon)
    wordy = asker.request("host", "api.test", "--why", "\x1b[2J" + "word " * 200)
    long = asker.request("read", "/" + "x " * 400)
    terminal = watch()
    seen = terminal.see_prompt(wordy)
    assert "[and more]" in seen and "\x1b[2J" not in seen
    assert all(line.startswith("  > ") for line in seen.splitlines() if "word word" in line)
    terminal.press("s")
    terminal.see(f"{long} does not fit")
    terminal.press("y")
    terminal.see(f"{long} does not fit")
    terminal.see(f"{long} does not fit")
    terminal.press("n")
    [decision] = wait_for(lambda: asker.records("decision"))
    assert (decision["id"], decision["outcome"]) == (long, "rejected")


def test_without_a_terminal_watch_only_prints(cordon):
    asker = Asker(cordon)
    id = asker.request("host", "api.test")
    plain = cordon.start("watch", stdin=subprocess.PIPE)
    plain.stdin.write("y")
    plain.stdin.flush()
    assert id in plain.stdout.readline()
    as_json = cordon.start("watch", "--json")
    wait_for(lambda: asker.sh("true") and select.select([as_json.stdout], [], [], 0)[0])
    assert json.loads(as_json.stdout.readline())["box"] == asker.name
    assert asker.held()["id"] == id


def test_a_suspended_box_does_not_hide_the_others_requests(cordon):
    script = "cordon request host a.test --wait"
    suspended = cordon.start("run", "--tier", "process", "--name", "asleep", "sh", "-c", script)
    assert suspended.stdout.readline()
    id = Asker(cordon).request("host", "b.test")
    suspended.send_signal(signal.SIGSTOP)
    done = cordon("pending")
    suspended.send_signal(signal.SIGCONT)
    assert id in done.stdout and "asleep does not reply" in done.stderr
    assert len(cordon.json("pending")) == 2
