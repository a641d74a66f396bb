"""An apply that is killed, fails or is raced leaves the old tree or the new one.

strace stops, fails or kills Cordon from outside, at the Nth call of one kind.
"""

import contextlib
import itertools
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness.machine import require, wait_for
from harness.trees import lines, read_tree, refused, statuses

STEPS = ["renameat", "renameat2", "unlinkat", "mkdirat", "symlinkat", "fsync"]
EDITS = """echo box >> edited; rm -r gone/f to-file to-folder; echo file > to-file
    mkdir -p to-folder new; echo 1 > to-folder/f; ln -s ../edited new/link"""


def traced(machine, verb, *injections):
    flags = [f"--inject={injection}" for injection in injections]
    return ["strace", "-o", machine.root / "trace", *flags, machine.program, verb]


def tree(machine):
    return read_tree(machine.workspace, folders=True)


@pytest.fixture
def trees(cordon):
    """The workspace before and after an apply that has every kind of step. It is left as before."""
    for number, name in enumerate(["edited", "gone/f", "to-file/f", "to-folder"]):
        cordon.write(name, lines(9, 100 * number))
    cordon.run(EDITS)
    cordon.host("sed -i '1i user' edited")
    old = tree(cordon)
    cordon("apply")
    new = tree(cordon)
    cordon("undo")
    return old, new


def counts(machine, verb, call):
    """Runs VERB, and gives the numbers of its calls of one kind, from the journal's on."""
    machine.execute(traced(machine, verb))
    before, _, after = (machine.root / "trace").read_text().partition('".journal.')
    first, rest = (len(re.findall(rf"^{call}\(", part, re.MULTILINE)) for part in (before, after))
    numbers = range(first + 1, first + rest + 1)
    # The last removals are of working files in the state folder.
    return numbers[:24]


@pytest.mark.parametrize("call", STEPS)
def test_an_apply_killed_at_each_step_is_settled_by_the_next_command(cordon, trees, call):
    old, new = trees
    numbers = counts(cordon, "apply", call)
    assert numbers
    for number in numbers:
        if tree(cordon) == new:
            cordon("undo")
        cordon.execute(traced(cordon, "apply", f"{call}:signal=KILL:when={number}"), code=-9)
        remaining = statuses(cordon)
        assert tree(cordon) == (old if remaining else new), number
        last = cordon.json("receipt")["applies"][-1]["event"]
        assert last == ("undo" if remaining else "apply"), number
    cordon("apply")
    assert tree(cordon) == new


@pytest.mark.parametrize("call", ["renameat2", "fsync"])
def test_an_undo_killed_at_each_step_is_settled_too(cordon, trees, call):
    old, new = trees
    cordon("apply")
    for number in counts(cordon, "undo", call):
        cordon("apply")
        cordon.execute(traced(cordon, "undo", f"{call}:signal=KILL:when={number}"), code=-9)
        remaining = statuses(cordon)
        assert tree(cordon) == (old if remaining else new), number


def kill_after_the_moves(machine):
    last = counts(machine, "apply", "renameat2")[-1]
    machine("undo")
    machine.execute(traced(machine, "apply", f"renameat2:signal=KILL:when={last}"), code=-9)


@pytest.mark.parametrize("flags", [[], ["--rm"]])
def test_the_end_of_a_run_leaves_an_interrupted_apply_to_the_next_command(cordon, flags):
    cordon.commit({"a": "old\n", "b": "old\n"})
    script = "echo new | tee a b > /dev/null; echo ready; read _"
    command = ["run", "--tier", cordon.tier, "--name", "b", *flags, "sh", "-c", script]
    run = cordon.start(*command, stdin=subprocess.PIPE)
    assert run.stdout.readline() == "ready\n"
    old = tree(cordon)
    kill_after_the_moves(cordon)
    half = tree(cordon)
    assert half != old
    assert "was interrupted; `cordon diff b` settles it" in run.communicate("\n")[1]
    assert (run.returncode, tree(cordon)) == (0, half)
    assert "taken back" in cordon("diff", "b").stderr
    assert tree(cordon) == old
    cordon("apply", "b")
    assert (cordon.workspace / "a").read_text() == "new\n"


@pytest.mark.parametrize("call", ["renameat2", "unlinkat"])
def test_settling_can_itself_be_killed(cordon, trees, call):
    for number in itertools.count(1):
        kill_after_the_moves(cordon)
        assert tree(cordon) not in trees
        cordon.execute(traced(cordon, "diff", f"{call}:signal=KILL:when={number}"), code=None)
        was_settled = not list(cordon.state.glob("workspaces/*/journal"))
        cordon("diff")
        assert tree(cordon) == trees[0]
        if was_settled:
            break


@pytest.mark.parametrize("verb", [["run", "--tier", "process", "true"], ["rm", "--force"]])
def test_the_old_tree_comes_back_even_without_the_staging_folder(cordon, trees, verb):
    kill_after_the_moves(cordon)
    cordon.host("rm -r .cordon-apply-*")
    assert "taken back" in cordon(*verb).stderr
    assert tree(cordon) == trees[0]


def test_an_edit_made_after_the_kill_is_kept_and_so_is_the_old_file(cordon, trees):
    kill_after_the_moves(cordon)
    cordon.write("edited", "later\n")
    assert "cordon-kept-" in cordon("diff").stderr
    assert (cordon.workspace / "edited").read_text() == "later\n"
    (kept,) = cordon.workspace.glob("cordon-kept-*/edited")
    assert kept.read_bytes() == trees[0]["edited"][1]


@pytest.mark.parametrize("call", ["renameat", "renameat2", "mkdirat", "fsync", "write"])
def test_no_room_at_any_step_leaves_the_tree_that_the_exit_code_says(cordon, trees, call):
    old, new = trees
    for number in counts(cordon, "apply", call):
        if tree(cordon) == new:
            cordon("undo")
        argv = traced(cordon, "apply", f"{call}:error=ENOSPC:when={number}")
        code = cordon.execute(argv, code=None).returncode
        assert code == 0 or tree(cordon) == old, number
        cordon("diff")
        assert tree(cordon) == [new, old][code], number


def test_a_file_system_without_the_newer_renames(cordon, trees):
    cordon.execute(traced(cordon, "apply", "renameat2:error=EINVAL"))
    assert tree(cordon) == trees[1]


@pytest.mark.parametrize("race", ["echo racing >> edited", "mkdir ../out; ln -s ../out new"])
def test_an_edit_that_races_the_apply_wins(cordon, trees, race):
    tracer = cordon.spawn(traced(cordon, "apply", "symlinkat:signal=STOP"))
    wait_for(lambda: list(cordon.workspace.glob(".cordon-apply-*")))
    wait_for(lambda: "stopped by SIGSTOP" in (cordon.root / "trace").read_text())
    cordon.host(race)
    raced = {path: value for path, value in tree(cordon).items() if ".cordon-apply" not in path}
    os.kill(int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text()), signal.SIGCONT)
    assert "just now" in tracer.communicate()[1]
    assert (tracer.returncode, tree(cordon)) == (1, raced)
    assert not list(cordon.home.glob("out/*"))


def test_half_a_removed_box_is_never_applied_and_is_pruned(cordon):
    cordon.host("seq 20 | xargs touch")
    cordon.run("true")
    # The first file to go is the cache of `ps`, before the removal begins.
    cordon.execute([*traced(cordon, "rm", "unlinkat:signal=KILL:when=2"), "-f"], code=-9)
    assert "no whole copy" in refused(cordon, "apply")
    cordon.execute([*traced(cordon, "rm", "unlinkat:signal=KILL:when=4"), "-f"], code=-9)
    assert list(cordon.state.glob("boxes/*"))
    cordon("prune")
    assert not list(cordon.state.glob("boxes/*"))


def test_half_an_emptied_trash_is_never_restored_and_is_pruned(cordon):
    cordon.run("true", "--name", "b")
    cordon("rm")
    cordon.execute([*traced(cordon, "prune", "unlinkat:signal=KILL:when=3"), "--trash"], code=-9)
    assert list(cordon.state.glob("trash/*"))
    cordon("restore", "b", code=1)
    cordon("prune")
    assert not list(cordon.state.glob("trash/*"))


def test_an_interrupted_apply_is_settled_where_the_project_has_moved(cordon, trees):
    kill_after_the_moves(cordon)
    cordon.host("cd; mv project moved; mkdir project")
    assert "taken back" in cordon("apply", "--into", "../moved").stderr
    assert tree(cordon) == {}
    assert read_tree(cordon.home / "moved", folders=True) == trees[1]


@contextlib.contextmanager
def small_disk(machine, disk, size):
    require(os.geteuid() == 0, "root, to mount")
    disk.mkdir(parents=True, exist_ok=True)
    options = f"size={size},mode=700"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
    try:
        machine.own(machine.home)
        yield
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.parametrize("size", ["250M", "120M"], ids=["no room to keep it", "none for its patch"])
def test_a_file_that_the_disk_has_no_room_for_is_left_out_alone(cordon, size):
    with small_disk(cordon, cordon.state, "400m"):
        cordon.run(f"echo 1 > note; head -c {size} /dev/urandom > big")
        for form in [["--stat"], []]:
            result = cordon("diff", *form, code=1)
            assert "note" in result.stdout and (not form or "big" in result.stdout)
            assert "left out: big: " in result.stderr and "prune --trash" in result.stderr
        assert " big: " in refused(cordon, "apply")
        cordon("apply", "--exclude", "big")
        assert set(tree(cordon)) == {"note"}


@pytest.mark.parametrize("full", ["workspace", "state"])
def test_a_full_disk(cordon, full):
    disk = getattr(cordon, full)
    with small_disk(cordon, disk, "1g"):
        cordon.write("a", "1\n")
        cordon.run("echo 2 > a; for n in 1 2 3; do head -c 100000 /dev/urandom > big$n; done")
        usage = os.statvfs(disk)
        used = (usage.f_blocks - usage.f_bfree) * usage.f_bsize
        for room in [0, 150_000, 100_000_000]:
            subprocess.run(["mount", "-o", f"remount,size={used + room}", disk], check=True)
            if room < 300_000:
                assert "No space left" in refused(cordon, "apply")
        cordon("apply")
        assert len(tree(cordon)) == 4
        cordon.host(f"cat /dev/zero > {disk}/filler", code=1)
        cordon("rm", "--force")
