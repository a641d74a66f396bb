"""`cordon compare` counts boxes' changes, and checks each in a fork that leaves no trace."""

import json
import os
import signal
import socket

import pytest
from harness.asking import records
from harness.machine import wait_for
from harness.traffic import STATUS
from harness.trees import box_tree, lines

STUBBORN = ["sh", "-c", "trap '' TERM INT HUP; echo started; sleep 1000"]


def boxes_on_disk(machine):
    return len(os.listdir(machine.state / "boxes"))


def test_the_counts_are_those_of_the_diff_which_stays_unseen(cordon):
    cordon.commit({"a": lines(5), "gone": lines(2, 10), "old": lines(9, 20)})
    script = "sed -i 1,2d a; echo new >> a; rm gone; mv old new; echo x > '.envrc'; exit 3"
    cordon.run(script, "--name", "one", code=3)
    cordon.detach("sleep 1000", "--name", "two")
    counts = {"files": 4, "added": 2, "removed": 4, "hazards": 1}
    assert cordon.json("compare", "one", "two") == [
        {"box": "one", "exit_code": 3, **counts, "check": None},
        {"box": "two", "exit_code": None, **dict.fromkeys(counts, 0), "check": None},
    ]
    assert cordon("compare", "one").stdout.split()[6:] == ["one", *"34241"]
    cordon("compare", "one", "missing", code=1)
    cordon("exec", "two", "touch", "later")
    cordon("apply", "two")


@pytest.mark.every_tier
def test_a_check_runs_on_each_boxs_work_and_changes_nothing(any_box):
    any_box.run("echo 0 > code", "--name", "good")
    any_box.run("echo 125 > code", "--name", "bad")
    before = box_tree(any_box, "good"), records(any_box, "good")
    check = r"cat; printf 'said \033[2J'; touch litter; exit $(cat code)"
    done = any_box("compare", "good", "bad", "--json", "--", "sh", "-c", check, input="typed")
    assert [row["check"] for row in json.loads(done.stdout)] == [0, 125]
    assert "good | said " in done.stderr and "\033" not in done.stderr
    assert "typed" not in done.stderr
    assert (box_tree(any_box, "good"), records(any_box, "good")) == before
    assert boxes_on_disk(any_box) == 2 and records(any_box)[0]["name"] == "bad"


def test_a_check_has_its_boxs_policy_but_not_its_ports(cordon, upstream):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    policy = upstream.policy({"host": "api.test"})
    policy["network"]["publish"] = [f"{port}:80"]
    cordon.detach("sleep 1000", "--name", "open", "--policy", cordon.policy(policy))
    cordon.run("true", "--name", "closed")
    check = f"test $({STATUS} https://api.test/) = 200"
    done = cordon("compare", "open", "closed", "--json", "--", "sh", "-c", check, cwd="/")
    assert [row["check"] for row in json.loads(done.stdout)] == [0, 1]


def test_a_failure_of_cordons_is_no_checks_code(cordon):
    cordon("secret", "set", "key", input="made-up-key")
    rules = [{"host": "api.test", "secret": "key"}]
    policy = cordon.policy({"secrets": {"key": {"env": "KEY"}}, "network": {"rules": rules}})
    cordon.run("true", "--name", "keyed", "--policy", policy)
    cordon.run("true", "--name", "plain")
    cordon("secret", "rm", "key")
    done = cordon("compare", "keyed", "plain", "--json", "--", "missing-program", code=125)
    assert [row["check"] for row in json.loads(done.stdout)] == [None, 127]
    assert "cannot run the check in a fork of box keyed" in done.stderr
    assert boxes_on_disk(cordon) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_fork_is_never_the_newest_box_and_goes_with_compare(box, number):
    box.run("echo x > x", "--name", "b")
    comparing = box.start("compare", "b", "--", *STUBBORN)
    assert comparing.stderr.readline() == "b | started\n"
    assert box.json("diff")["box"] == "b" and boxes_on_disk(box) == 2
    comparing.send_signal(number)
    assert comparing.wait() == -number
    if number == signal.SIGKILL:
        wait_for(lambda: boxes_on_disk(box) == 1, "the fork to go")
    assert boxes_on_disk(box) == 1


def test_a_fork_whose_monitor_is_killed_goes_too(cordon):
    cordon.run("true", "--name", "b")
    comparing = cordon.start("compare", "b", "--", *STUBBORN)
    assert comparing.stderr.readline() == "b | started\n"
    with open(f"/proc/{comparing.pid}/task/{comparing.pid}/children") as children:
        os.kill(int(children.read()), signal.SIGKILL)
    assert "monitor was killed" in comparing.communicate()[1]
    assert (comparing.returncode, boxes_on_disk(cordon)) == (125, 1)
