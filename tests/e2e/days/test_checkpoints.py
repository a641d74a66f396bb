"""Checkpoints, `history`, `diff --from` and `rewind`."""

import json
import os

import pytest
from harness.days import GIT_STATE, Resident
from harness.machine import wait_for
from harness.trees import box_folder, lines, read_tree

FILES = {"a": lines(20), "src/b": "b\n", ".gitignore": "*.log\nout/\n"}
WORK = """echo more >> a; git commit -qam own; git branch side; git tag v1
    echo stashed >> src/b; git stash -q; echo staged > s; git add s; echo unstaged >> s
    mkdir new; echo 1 > new/n; chmod +x new/n; ln -s ../a new/link; : > empty"""


@pytest.fixture
def work(cordon):
    cordon.commit(FILES)
    return Resident(cordon)


def stored_bytes(resident):
    folder = box_folder(resident.machine, resident.name) / "checkpoints"
    return sum(path.stat().st_blocks * 512 for path in folder.iterdir())


@pytest.mark.every_tier
def test_a_rewind_brings_back_files_and_git_after_the_worst(any_box):
    any_box.commit(FILES)
    work = Resident(any_box)
    git = work.sh(f"{WORK}; {GIT_STATE}")
    files, number = work.tree(), work.numbers()[-1]
    work.sh("git clean -qfdx; rm -rf .git src a; echo junk > junk")
    work("rewind", "--to", number)
    assert work.tree() == files
    assert work.sh(f"git fsck --no-dangling --no-progress; {GIT_STATE}") == git


def test_checkpoint_0_is_the_start_and_a_rewind_can_be_taken_back(work):
    work.machine.write("mine", "uncommitted\n")
    first = work.sh(GIT_STATE)
    later = work.sh(f"{WORK}; {GIT_STATE}")
    files = work.tree()
    back = work.json("rewind", "--to", "0")["from"]
    assert work.tree() == read_tree(work.machine.workspace)
    assert (work.sh(GIT_STATE), work.changes()) == (first, {})
    work("rewind", "--to", back)
    assert (work.tree(), work.sh(GIT_STATE)) == (files, later)
    assert [row["to"] for row in records(work, "rewind")] == [0, back]


def records(resident, event):
    rows = map(json.loads, resident("audit", "--json").stdout.splitlines())
    return [row for row in rows if row["event"] == event]


def test_a_rewind_leaves_alone_home_and_what_git_ignores(work):
    work.sh("mkdir out; echo o > out/o; echo l > x.log; echo h > ~/h; echo n > n")
    work("rewind", "--to", "0")
    assert work.sh("cat out/o x.log ~/h; ls") == "o\nl\nh\na\nout\nsrc\nx.log\n"


def test_an_ignored_file_that_git_tracks_is_held(work):
    work.sh("mkdir out; echo 1 > out/kept; git add -f out/kept")
    work.sh("echo 2 > out/kept")
    work.sh("rm -r out")
    work("rewind", "--to", "2")
    assert work.sh("cat out/kept") == "2\n"


def test_a_repository_that_the_box_made_goes_and_comes_back_whole(work):
    log = work.sh("git init -q inner; cd inner; git commit -q --allow-empty -m x; git log")
    work("rewind", "--to", "0")
    assert work.sh("ls") == "a\nsrc\n"
    work("rewind", "--to", "1")
    assert work.sh("cd inner; git log") == log


def test_history_lists_runs_that_changed_something_and_labels(work):
    work.sh("git status")
    work.sh("echo 1 > n; echo 2 >> a")
    count = len(work.numbers())
    work.sh("cat a")
    number = work.checkpoint("--label", "good \x1b[2J")
    rows = work.json("history")
    assert [set(row) for row in rows] == [{"number", "time", "label", "files"}] * (count + 1)
    assert (rows[0]["number"], rows[0]["files"], rows[0]["label"]) == (0, 0, None)
    assert (rows[-1]["number"], rows[-1]["files"], rows[-1]["label"]) == (number, 2, "good \x1b[2J")
    assert "good" in work("history").stdout and "\x1b" not in work("history").stdout


def test_a_detached_run_ends_with_a_checkpoint(work):
    work.start(script="echo 1 > n")
    work("wait")
    assert work.changes("--from", "0", "--to", "1") == {"n": "added"}


def test_diff_between_checkpoints_does_not_count_as_seen(work):
    work.start().sh("echo 1 > one")
    first = work.checkpoint()
    work("diff")
    work.sh("echo 2 > two; rm src/b")
    second = work.checkpoint()
    work.sh("echo 3 >> one")
    assert work.changes("--from", first, "--to", second) == {"two": "added", "src/b": "deleted"}
    assert work.changes("--from", second, "--to", first) == {"two": "deleted", "src/b": "added"}
    assert work("diff", "--from", second).stdout.endswith(" 1\n+3\n")
    assert work.changes("--from", "0") == {"one": "added", "two": "added", "src/b": "deleted"}
    assert work.numbers() == [0, first, second]
    assert "changed since its last diff" in work("apply", code=1).stderr


@pytest.mark.parametrize("word", ["7", "-1", "x", "", "99999999999999999999"])
def test_a_checkpoint_that_does_not_exist_exits_2_and_names_those_that_do(work, word):
    work.sh("echo 1 > n")
    for words in (["rewind", "--to"], ["diff", "--from"], ["diff", "--from", "0", "--to"]):
        assert "it has 0, 1 " in work(*words, word, code=2).stderr
    assert work.numbers() == [0, 1]


def test_a_rewind_refuses_a_running_box(work):
    work.start().sh("echo 1 > n")
    assert "cordon stop work" in work("rewind", "--to", "0", code=1).stderr
    work.stop()
    work("rewind", "--to", "0")
    assert work.changes() == {}


def test_work_that_was_applied_stays_applied_after_a_rewind(work):
    work.sh("echo 1 > n")
    work("apply")
    work.sh("echo wreck > n")
    work("rewind", "--to", "1")
    assert work.changes() == {}


@pytest.mark.sanitized
def test_a_rewind_follows_no_link_and_waits_on_no_fifo(any_box):
    any_box.commit(FILES | {"locked/f": "f\n", "piped/f": "f\n"})
    outside = any_box.write(any_box.home / "outside/b", "canary\n").parent
    work = Resident(any_box)
    work.sh(f"""rm -r src a piped; ln -s {outside} src; mkfifo a piped; echo x > locked/f
        rm .git/index; ln -s {outside}/b .git/index; chmod 0 locked""")
    assert "canary" not in work("diff", "--from", "0").stdout
    work("rewind", "--to", "0")
    assert work.sh("chmod 755 locked; git status -s") == ""
    assert read_tree(outside) == {"b": (False, b"canary\n")}


def test_a_rewind_does_not_remove_an_ignored_file_that_is_in_the_way(work):
    work.sh("rm a; mkdir a; echo precious > a/x.log")
    files = work.tree()
    assert "\na: " in work("rewind", "--to", "0", code=1).stderr
    assert work.tree() == files
    work.sh("mv a/x.log .")
    work("rewind", "--to", "0")
    assert work.changes() == {}


@pytest.mark.every_tier
def test_a_timed_checkpoint_saves_what_a_running_box_then_destroys(box):
    box.commit(FILES)
    work = Resident(box).start("--policy", box.policy({"checkpoints": {"every": "1s"}}))
    work.sh("echo afternoon > notes")

    def has_notes():
        """An earlier checkpoint may have caught the file while it was empty."""
        number = work.numbers()[-1]
        return "+afternoon" in work("diff", "--from", "0", "--to", number).stdout and number

    number = wait_for(has_notes, "a timed checkpoint")
    work.sh("git clean -qfd")
    work.stop()
    work("rewind", "--to", number)
    assert work.tree()["notes"] == (False, b"afternoon\n")


def test_never_leaves_only_the_checkpoint_at_the_end(cordon, work):
    def count(name, every):
        policy = cordon.policy({"checkpoints": {"every": every}})
        return Resident(cordon, name).start("--policy", policy, script="echo 1 > n; sleep 1000")

    never, timed = count("never", "never"), count("timed", "1s")
    wait_for(lambda: timed.numbers() == [0, 1], "a timed checkpoint")
    assert never.numbers() == [0]
    never.stop()
    assert never.numbers() == [0, 1]


def age(resident, number, seconds):
    """Makes a checkpoint older. Its time follows its format and the number before it."""
    path = box_folder(resident.machine, resident.name) / f"checkpoints/{number}"
    with path.open("r+b") as file:
        time = int.from_bytes(file.read(16)[8:]) - seconds * 10**9
        os.pwrite(file.fileno(), time.to_bytes(8), 8)


@pytest.mark.slow
def test_timed_checkpoints_are_thinned_as_they_age_and_labelled_ones_stay(cordon, work):
    def edit(script):
        last = work.numbers()[-1]
        work.sh(script)
        return wait_for(lambda: (n := work.numbers()[-1]) > last and n, "a timed checkpoint")

    work.start("--policy", cordon.policy({"checkpoints": {"every": "1s"}}))
    fill = "head -c 2M /dev/urandom > ~/big; seq {0} 30000 > ~/lines; mv ~/lines ~/big ."
    old = [edit(fill.format(n)) for n in range(3)]
    labelled, files = work.checkpoint("--label", "stay"), work.tree()
    newer = [edit(fill.format(n)) for n in range(3, 5)]
    before = stored_bytes(work)
    for number in work.numbers()[1:]:
        age(work, number, 86400)
    edit("echo last > last")
    wait_for(lambda: stored_bytes(work) < before - 2**21, "space to be freed")
    assert labelled in work.numbers() and not set(old + newer) <= set(work.numbers())
    work.stop()
    work("rewind", "--to", labelled)
    assert work.tree() == files


def test_checkpoints_count_against_the_disk_limit_and_never_pass_it(cordon, work):
    work.start("--disk", "20M")
    said = ""
    while "does not hold" not in said:
        work.sh("head -c 4M /dev/urandom > big; echo 1 >> small")
        said = work("checkpoint").stderr
        assert stored_bytes(work) < 16 * 2**20
    assert "big: the disk or --disk leaves no room" in said
    work("exec", "--", "sh", "-c", "head -c 8M /dev/zero > more", code=None)
    work("wait", code=125)
    work("rewind", "--to", "1")
    assert work.tree()["small"] == (False, b"1\n")


def test_content_is_stored_once_through_renames_and_rewinds(work):
    work.sh("head -c 2M /dev/urandom > big")
    work.sh("mv big renamed")
    work("rewind", "--to", "1")
    work.checkpoint()
    assert 2**21 < stored_bytes(work) < 2**21 + 2**19


def test_a_large_file_costs_only_what_has_changed(work):
    work.start().sh("seq 300000 > big")
    trees = {work.checkpoint(): work.tree()}
    for edit in ("1i first", "150000s/$/ middle/", "200000,200500d", "$a last"):
        work.sh(f"sed -i '{edit}' big")
        trees[work.checkpoint()] = work.tree()
    assert stored_bytes(work) < 2**21 + 2**18
    assert work("diff", "--from", "4", "--to", "5").stdout.endswith(" 300000\n+last\n")
    work.stop()
    for number, files in trees.items():
        work("rewind", "--to", number)
        assert work.tree() == files


def test_a_rewind_restores_a_files_permissions(work):
    work.sh("chmod 0 a; chmod 600 src/b")
    assert work.changes("--from", "0") == {}
    work("rewind", "--to", "0")
    assert work.sh("stat -c %a a src/b") == "644\n644\n"


def test_past_2_gib_only_a_checkpoint_that_was_asked_for_holds_large_files(work):
    work.sh("true")
    filler = box_folder(work.machine, "work") / "checkpoints/filler"
    work.machine.host(f"fallocate -l 2G {filler}")
    work.sh("head -c 20M /dev/urandom > big; echo 1 > small")
    listed = work.json("diff", "--from", "0", "--to", "1", code=1)
    assert [[row["path"] for row in listed[key]] for key in ("changes", "left_out")] == [
        ["small"],
        ["big"],
    ]
    assert set(work.changes("--from", "0", "--to", work.checkpoint())) == {"big", "small"}
