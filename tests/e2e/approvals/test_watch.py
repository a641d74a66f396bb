"""`cordon watch`, on a real terminal."""

import contextlib
import json
import select
import signal
import subprocess

import pytest
from harness.asking import Asker, outcome
from harness.machine import wait_for
from harness.terminal import Terminal


@pytest.fixture
def watch(cordon):
    """Starts `cordon watch`, and returns its terminal once it has drawn something."""
    with contextlib.ExitStack() as terminals:

        def start():
            terminal = terminals.enter_context(Terminal(cordon, [cordon.program, "watch"]))
            wait_for(terminal.read)
            return terminal

        yield start


def expect_prompt(terminal, id):
    terminal.expect(f"{id}  from box")
    terminal.expect("[y]")


def expect_keys_taken(terminal, text):
    """The prompt is drawn again after each key, and each second."""
    terminal.seen = len(terminal.read())
    terminal.expect(text)
    terminal.expect(text)


def test_watch_shows_every_boxs_traffic_and_answers_by_key(cordon, upstream, watch):
    policy = upstream.policy("api.test", hosts=["new.test"])
    terminal = watch()
    cordon.run(
        "curl -s https://api.test/a", "--rm", "--name", "brief", "--policy", cordon.policy(policy)
    )
    terminal.expect("brief         request   allowed GET https://api.test/a")

    asker = Asker(cordon, policy, "--ask")
    for key, status in [("n", "403"), ("o", "200"), ("y", "200")]:
        client, held = asker.hold("https://new.test/")
        expect_prompt(terminal, held["id"])
        terminal.type(key)
        assert outcome(client) == status
    assert [record["scope"] for record in asker.records("decision")] == [None, "once", "box"]
    terminal.type("q")
    assert terminal.wait() == 0
    assert terminal.modes() == terminal.original_modes


def test_a_key_never_lands_on_a_request_that_took_anothers_place(cordon, watch):
    asker = Asker(cordon)
    first, second = (asker.request("host", f"{name}.test") for name in ("harmless", "evil"))
    terminal = watch()
    expect_prompt(terminal, first)
    # While it is held still, its request goes and the key that was meant for it arrives.
    terminal.process.send_signal(signal.SIGSTOP)
    cordon("reject", first)
    terminal.type("y")
    terminal.process.send_signal(signal.SIGCONT)
    terminal.expect(f"{first} is no longer waiting")
    # However late the key comes.
    expect_keys_taken(terminal, "(1 held)")
    terminal.type("y")
    expect_keys_taken(terminal, "(1 held)")
    terminal.type("\r")
    expect_prompt(terminal, second)
    assert asker.held()["id"] == second

    terminal.type("yes please")
    expect_keys_taken(terminal, second)
    assert asker.held()["id"] == second
    terminal.type("a")
    wait_for(lambda: cordon.json("grants"))


def test_a_request_takes_no_key_as_it_appears(cordon, watch):
    asker = Asker(cordon)
    terminal = watch()
    asker.begin("cordon request host api.test")
    terminal.expect("from box")
    terminal.type("a")
    terminal.expect("[y]")
    terminal.type("n")
    [decision] = wait_for(lambda: asker.records("decision"))
    assert decision["outcome"] == "rejected"


def test_a_reason_cannot_fill_the_window_and_what_is_hidden_cannot_be_approved(cordon, watch):
    asker = Asker(cordon)
    wordy = asker.request("host", "api.test", "--why", "\x1b[2J" + "word " * 200)
    long = asker.request("read", "/" + "x " * 400)
    terminal = watch()
    expect_prompt(terminal, wordy)
    seen = terminal.screen.decode()
    assert "[and more]" in seen and "\x1b[2J" not in seen
    assert all(line.startswith("  > ") for line in seen.splitlines() if "word word" in line)
    terminal.type("s")
    terminal.expect(f"{long} does not fit")
    terminal.type("y")
    expect_keys_taken(terminal, long)
    terminal.type("n")
    [decision] = wait_for(lambda: asker.records("decision"))
    assert (decision["id"], decision["outcome"]) == (long, "rejected")


def test_a_boxs_own_terminal_tells_of_a_request_and_takes_no_answer(box):
    script = "cordon request host api.test; read typed; echo got $typed; read more"
    with Terminal(box, [box.program, "run", "--tier", box.tier, "sh", "-c", script]) as terminal:
        terminal.expect("in another terminal")
        terminal.type("y\n")
        terminal.expect("got y")
        [held] = box.json("pending")
        box("approve", held["id"])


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
