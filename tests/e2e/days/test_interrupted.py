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
@pytest.mark.parametrize("call", ["sendto", "fsync"])
def test_a_running_box_is_before_or_after(work, call):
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
    assert 0 in outcomes and (1 in outcomes or call == "sendto")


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
