"""A sync or a rewind that is killed leaves the box as before or as after.

strace kills the command, or any process that it starts, at the Nth call of one kind.
"""

import itertools

import pytest
from harness.days import GIT_STATE, Resident
from harness.machine import wait_for
from harness.trees import box_folder, lines

THEIRS = """set -e; sed -i '$s/.*/user/' a; git rm -qr gone to-file to-folder; echo 1 > to-file
    mkdir to-folder; echo 1 > to-folder/f; git add -A; git commit -qm theirs"""


@pytest.fixture
def work(cordon):
    cordon.commit({"a": lines(9), "gone/f": "1\n", "to-file/f": "2\n", "to-folder": "3\n"})
    work = Resident(cordon)
    work.sh("sed -i '1s/.*/box/' a; git commit -qam own")
    cordon.host(THEIRS)
    return work


def state_of(work):
    """As a user would look: through the box first, which is started if need be."""
    return work.sh(f"{GIT_STATE}; find . -name .git -prune -o -print | sort"), work("diff").stdout


def kill_at(work, call, number, *words):
    """Gives False if the command made fewer such calls."""
    trace = work.machine.root / "trace"
    flags = ["-f", "-o", trace, f"--trace={call}", f"--inject={call}:signal=KILL:when={number}"]
    work.machine.execute(["strace", *flags, work.machine.program, *words], code=None)
    return "killed by SIGKILL" in trace.read_text()


@pytest.mark.slow
@pytest.mark.plain_build
@pytest.mark.parametrize("call", ["renameat", "fchmod", "fsync"])
@pytest.mark.parametrize("verb", ["sync", "rewind"])
def test_a_stopped_box_is_before_or_after(work, verb, call):
    states = [state_of(work)]
    work("sync")
    states.append(state_of(work))
    numbers = [1, work.checkpoint()]
    start, words = (0, ["sync"]) if verb == "sync" else (1, ["rewind", "--to", "1"])
    outcomes = set()
    for number in itertools.count(1):
        work("rewind", "--to", numbers[start])
        if not kill_at(work, call, number, *words):
            break
        outcomes.add(states.index(state_of(work)))

    assert outcomes == {0, 1} or (outcomes and call == "fchmod")


@pytest.mark.slow
@pytest.mark.plain_build
@pytest.mark.parametrize("call", ["sendto", "fsync", "setsockopt"])
def test_a_running_box_is_before_or_after(work, call):
    # With a large file the list is lent, and that call comes just after the editor starts.
    if call == "setsockopt":
        work.machine.commit({"large": "x" * 300_000})
    states = [state_of(work)]
    work("sync")
    states.append(state_of(work))
    outcomes = set()
    for number in itertools.count(1):
        work("rewind", "--to", "1")
        work.start()
        if not kill_at(work, call, number, "sync"):
            break
        work("diff")
        outcomes.add(states.index(state_of(work)))
        work.stop()
    assert outcomes and outcomes >= {"sendto": {0}, "fsync": {0, 1}, "setsockopt": set()}[call]


@pytest.mark.plain_build
def test_a_running_box_reads_a_long_list_of_edits_from_the_lent_folder(any_box):
    any_box.commit({"a": "1\n"})
    work = Resident(any_box).start()
    trace = any_box.root / "trace"
    # Twice, and of one size, because the box's mount remembers the first list.
    for letter in "xy":
        any_box.commit({"large": letter * 300_000})
        any_box.execute(["strace", "-o", trace, "--trace=sendto", any_box.program, "sync"])
        assert "sendto" not in trace.read_text()
        assert work.sh("cat large; git status -s; ls /run/cordon-git") == letter * 300_000 + "0\n"
    any_box.commit({"a": "2\n"})
    any_box.execute(["strace", "-o", trace, "--trace=sendto", any_box.program, "sync"])
    assert "sendto" in trace.read_text()


def test_a_list_that_the_box_cannot_open_is_sent_to_it(cordon):
    cordon.commit({"a": "1\n"})
    work = Resident(cordon).start()
    lent = box_folder(cordon, "work") / "lent"
    # The box's mount stays with the old folder.
    cordon.host(f"mv {lent} {lent}-old && cp -a {lent}-old {lent}")
    cordon.write("large", "x" * 300_000)
    work("sync")
    assert work.sh("cat large") == "x" * 300_000


def test_an_edit_that_the_box_makes_during_a_sync_is_not_lost(cordon, work):
    work.start()
    pending = box_folder(cordon, "work") / "edits-pending"
    # The first socketpair is made once the edits are planned, to hand them to the box.
    delay = ["strace", "-o", "/dev/null", "--inject=socketpair:delay_enter=2000000:when=1"]
    syncing = cordon.spawn([*delay, cordon.program, "sync"])
    wait_for(pending.exists)
    work.sh("sed -i '4s/.*/meanwhile/' a")
    assert syncing.wait() == 0
    assert work.sh("grep -v line a") == "box\nmeanwhile\nuser\n"
