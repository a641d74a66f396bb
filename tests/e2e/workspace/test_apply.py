"""cordon apply and undo."""

import json
import os
import re
import sys
import threading
from pathlib import Path

import pytest
from harness.machine import ORDINARY_UID
from harness.terminal import Terminal
from harness.trees import (
    box_folder,
    box_tree,
    git,
    lines,
    on_terminal,
    read_tree,
    refused,
    statuses,
)


def text(machine, path):
    return (machine.workspace / path).read_text()


def test_edits_are_merged_with_the_users(cordon):
    cordon.commit({"both": lines(20), "same": "1\n", "moved": lines(20, 50), "mode": "1\n"})
    cordon.host("echo dirty >> both; chmod 640 mode")
    cordon.run("echo box >> both; echo 2 > same; mv moved there; chmod +x mode")
    cordon.host("sed -i '1i user' both moved mode; echo 2 > same")
    before = read_tree(cordon.workspace, folders=True)
    assert cordon.json("apply")["merged"] == 3
    assert text(cordon, "both") == f"user\n{lines(20)}dirty\nbox\n"
    assert text(cordon, "there") == f"user\n{lines(20, 50)}"
    assert read_tree(cordon.workspace, folders=True)["mode"] == (0o100750, b"user\n1\n")
    assert statuses(cordon) == {}
    cordon("undo")
    assert read_tree(cordon.workspace, folders=True) == before


@pytest.mark.parametrize(
    ("in_box", "on_host", "named"),
    [
        ("echo box > d/f", "echo user > d/f", "d/f"),
        ("echo box > d/f", "rm d/f", "d/f"),
        ("rm d/f", "echo user > d/f", "d/f"),
        ("echo box > d/new", "echo user > d/new", "d/new"),
        ("printf '\\0' >> d/f", "sed -i '1i user' d/f", "d/f"),
        ("rm -r d; echo file > d", "echo user > d/mine", "d/mine"),
        ("mkdir d/e; touch d/e/f", "echo user > d/e", "d/e"),
        ("echo box > d/f", "rm d/f; mkfifo d/f", "d/f"),
    ],
)
def test_a_conflict_names_the_file_and_writes_nothing(cordon, in_box, on_host, named):
    cordon.commit({"d/f": lines(9)})
    cordon.run(f"echo 1 > a; echo 2 > z; {in_box}")
    cordon.host(on_host)
    assert f" {named}: " in refused(cordon, "apply")
    cordon("apply", "--exclude", "d")
    assert text(cordon, "z") == "2\n"


@pytest.mark.parametrize("in_box", ["echo box > d/f", "rm d/f", "mkdir d/e; echo box > d/e/new"])
def test_a_link_that_appears_after_the_review_is_not_followed(cordon, in_box):
    cordon.commit({"d/f": "1\n"})
    cordon.run(in_box)
    cordon("diff")
    cordon.host("mv d ../outside; ln -s ../outside d")
    assert "link" in refused(cordon, "apply")
    cordon.host("rm d; mkdir d; ln -s ../../outside/f d/f")
    cordon("apply", code=0 if "new" in in_box else 1)
    assert read_tree(cordon.home / "outside") == {"f": (False, b"1\n")}


def test_a_link_of_the_boxs_own_is_not_followed_by_a_later_apply(cordon):
    cordon.host("mkdir ../outside")
    cordon.run("ln -s ../outside d", "--name", "b")
    cordon("apply", "--accept", "d")
    cordon.run("rm d; mkdir d; echo 1 > d/f", "--name", "b")
    cordon("apply")
    assert read_tree(cordon.workspace) == {"d/f": (False, b"1\n")}
    assert not os.listdir(cordon.home / "outside")


def test_hazards_must_be_accepted_or_excluded(cordon):
    cordon.commit({"docs/t.json": lines(9)})
    cordon.run("mkdir .vscode; mv docs/t.json .vscode/tasks.json; echo x > .envrc; echo 1 > a")
    said = refused(cordon, "apply", "--accept", ".envrc", "--accept", ".vs", "--accept", "docs")
    assert ".vscode/tasks.json" in said
    assert ".envrc" not in said
    cordon("apply", "--accept", "../x", code=2)
    cordon("apply", "--accept", "./.envrc", "--accept", "a", "--exclude", ".vscode/")
    assert set(read_tree(cordon.workspace)) == {".envrc", "a", "docs/t.json"}
    assert statuses(cordon) == {".vscode/tasks.json": "renamed"}


def test_a_terminal_is_asked_about_hazards(cordon):
    cordon.run("echo secret > .envrc; echo x > .npmrc; echo 1 > a")
    on_terminal(cordon, "apply", typed="y\nq\n", code=1)
    assert read_tree(cordon.workspace) == {}
    assert "secret" in on_terminal(cordon, "apply", typed="d\ny\n\n")
    assert set(read_tree(cordon.workspace)) == {".envrc", "a"}


def test_the_review_goes_file_by_file_and_holds_to_what_it_showed(cordon):
    cordon.run("echo first > a; echo second > b", "--name", "b")
    cordon("apply", "--interactive", code=2)
    with Terminal(cordon, ["env", "PAGER=", cordon.program, "apply", "--interactive"]) as terminal:
        terminal.expect("+first")
        cordon.run("echo swapped > a", "--name", "b")
        terminal.type("y\ny\n")
        assert terminal.wait() == 1
    on_terminal(cordon, "apply", "-i", typed="n\ny\n")
    assert set(read_tree(cordon.workspace)) == {"b"}


@pytest.mark.parametrize("later", ["echo 2 > a", "chmod +x a", "rm a", "mv a a2"])
def test_only_what_was_reviewed_is_applied(cordon, later):
    cordon.run("echo 1 > a; echo 1 > other", "--name", "b")
    digest = cordon.json("diff")["digest"]
    cordon.run(later, "--name", "b")
    for flags in [[], ["--digest", digest], ["--branch", "x"]]:
        said = refused(cordon, "apply", *flags)
        assert " a: " in said
        assert "other" not in said
    fresh = cordon.json("diff")["digest"]
    refused(cordon, "apply", "--digest", digest)
    cordon("apply", "--digest", fresh)


def test_a_box_that_goes_on_shows_only_its_new_changes_and_undo_goes_back_in_steps(box):
    box.commit({"a": lines(9)})
    name = box.detach("sleep 600")
    box("exec", name, "--", "sh", "-c", "echo one >> a; echo 1 > b")
    box("apply", name)
    assert statuses(box, name) == {}
    box.host("sed -i '1i user' a")
    box("exec", name, "--", "sh", "-c", "echo two >> a")
    patch = box("diff", name).stdout
    assert [line for line in patch.splitlines() if line[0] == "+"] == ["+++ b/a", "+two"]
    box("apply", name)
    assert text(box, "a") == f"user\n{lines(9)}one\ntwo\n"
    box("undo", name)
    assert " a: " in refused(box, "undo", name)
    box.host("sed -i 1d a")
    box("undo", name)
    assert git(box, "status -s") == ""
    assert "no apply" in refused(box, "undo", name)
    box("apply", name)
    assert read_tree(box.workspace) == box_tree(box, name)


def test_no_question_shows_other_changes_than_the_digest_names(cordon):
    cordon.run("echo first > .envrc", "--name", "b")
    asking = ["apply", "-i", "--digest", cordon.json("diff")["digest"]]
    cordon.run("echo second > .envrc", "--name", "b")
    assert "second" not in on_terminal(cordon, *asking, typed="y\n", code=1)
    cordon.run("echo first > .envrc", "--name", "b")
    assert "+first" in on_terminal(cordon, *asking, typed="y\n")
    assert text(cordon, ".envrc") == "first\n"


def test_a_rename_between_two_names_of_one_file_is_refused(cordon):
    """The hard link stands in for a file system that ignores letter case."""
    cordon.commit({"Notes": lines(5)})
    cordon.run("mv Notes notes")
    cordon.host("ln Notes notes")
    assert "one file" in refused(cordon, "apply")
    cordon.host("rm notes")
    cordon("apply")
    assert text(cordon, "notes") == lines(5)


def test_undo_keeps_what_the_user_has_added(cordon):
    cordon.host("mkdir empty")
    cordon.run("mkdir new; touch new/f empty/f")
    cordon("apply")
    cordon.write("new/mine", "1")
    cordon("undo")
    assert set(read_tree(cordon.workspace, folders=True)) == {"empty", "new", "new/mine"}


def test_apply_and_undo_are_recorded_or_do_not_happen(cordon):
    cordon.run("echo 1 > a")
    digest = cordon.json("diff")["digest"]
    (log,) = cordon.state.glob("audit/*.jsonl")
    log.chmod(0o400)
    refused(cordon, "apply")
    log.chmod(0o600)
    cordon("apply")
    cordon("undo")
    records = [json.loads(line) for line in log.read_text().splitlines()[-2:]]
    assert [(r["event"], r["digest"], r["files"]) for r in records] == [
        ("apply", digest, 1),
        ("undo", digest, 1),
    ]


def test_what_root_applies_belongs_to_the_folders_owner(new_machine):
    root = new_machine(as_root=True)
    root.commit({"a": "1\n"})
    root.host(f"chown -R {ORDINARY_UID}:{ORDINARY_UID} .")
    root.env["SUDO_UID"] = str(ORDINARY_UID)
    root.run("echo 2 > a; git commit -qam two; mkdir -p d/e; touch d/e/f; ln -s a l")
    root("apply", "--branch", "topic/b")
    root("apply")
    assert root.host(f"find . ! -uid {ORDINARY_UID} -o ! -gid {ORDINARY_UID}").stdout == ""


def test_a_file_that_root_replaces_keeps_its_owner_and_group(new_machine):
    root = new_machine(as_root=True)
    root.host(f"echo 1 > a; chmod 640 a; chown 12:34 a; chown {ORDINARY_UID} .")
    root.run("echo 2 > a")
    for verb, content in [("apply", "2"), ("undo", "1")]:
        root(verb)
        assert root.host("stat -c %u:%g:%a a; cat a").stdout.split() == ["12:34:640", content]


def test_a_branch_says_when_it_leaves_commits_behind(cordon):
    cordon.commit({"a": "1\n"})
    work = "git switch -qc side; echo 2 > a; git commit -qam side; git switch -q main"
    cordon.run(work, "--name", "job")
    assert "more commits" in cordon("apply", "--branch", "first").stderr
    cordon.run("git switch -q side", "--name", "job")
    assert "more commits" not in cordon("apply", "--branch", "second").stderr
    assert git(cordon, "show second:a") == "2"


def test_a_branch_has_the_commits_and_the_rest_and_runs_no_hook(any_box):
    any_box.commit({"a": "1\n", "b": "1\n", "c": "1\n", ".gitignore": "*.o\n"})
    any_box.write("b", "uncommitted, the user's\n")
    any_box.write(".git/hooks/reference-transaction", "#!/bin/sh\ntouch ../HOOK\n", 0o755)
    any_box.run("""echo 2 | tee a c temporary forced.o; git add -f a c temporary forced.o
        git commit -qm work; rm temporary; echo 1 > c; echo 3 > rest; touch junk.o""")
    before = read_tree(any_box.workspace, folders=True)
    any_box("apply", "--branch", "a b", code=2)
    assert "exists" in refused(any_box, "apply", "--branch", "main")
    assert "in between" in refused(any_box, "apply", "--branch", "work", "--accept", "c")
    any_box("apply", "--branch", "work", "--accept", "c", "--accept", "temporary")
    assert read_tree(any_box.workspace, folders=True) == before
    assert git(any_box, "log --format=%s work~").split() == ["work", "start"]
    assert git(any_box, "diff --name-only main work").split() == ["a", "forced.o", "rest"]
    git(any_box, "fsck --strict")
    any_box("undo")
    assert git(any_box, "branch") == "* main"
    assert not (any_box.home / "HOOK").exists()
    git(any_box, "branch control")
    assert (any_box.home / "HOOK").exists()


def test_a_branch_is_searched_for_hazards_in_every_commit(cordon):
    cordon.commit({"a": "1\n"})
    cordon.run("""echo x > .envrc; ln -s /etc l; git add -A; git commit -qm in
        git rm -q .envrc l; git commit -qm out; echo x > .npmrc""")
    repository = read_tree(cordon.workspace / ".git")
    said = refused(cordon, "apply", "--branch", "b")
    assert all(f" {path}: " in said for path in [".envrc", "l", ".npmrc"])
    assert read_tree(cordon.workspace / ".git") == repository
    on_terminal(cordon, "apply", "--branch", "b", typed="y\nn\ny\n")
    assert git(cordon, "log --format=%s b").split() == ["out", "in", "start"]
    cordon.host("git checkout -q b")
    assert "checked out" in refused(cordon, "undo")


def test_a_commit_that_holds_a_git_folder_is_refused(cordon):
    cordon.commit({"a": "1\n"})
    cordon.run(r"""inner=$(printf '100644 blob %s\tconfig\n' $(git rev-parse :a) | git mktree)
        tree=$(printf '040000 tree %s\t.GIT\n' $inner | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)""")
    assert "hasDotgit" in refused(cordon, "apply", "--branch", "b", "--accept", ".")
    assert git(cordon, "branch") == "* main"


@pytest.mark.parametrize("as_root", [False, True])
def test_the_git_that_reads_a_box_cannot_reach_another_repository(new_machine, as_root):
    cordon = new_machine(as_root=as_root)
    cordon.commit({"a": "1\n"})
    cordon.host("git init -q ../other; git -C ../other commit -qm private --allow-empty")
    private = git(cordon, "-C ../other rev-parse HEAD")
    script = f"""git commit -qm own --allow-empty; echo {private} > .git/HEAD
        echo {cordon.home}/other/.git/objects >> .git/objects/info/alternates"""
    cordon.run(script, "--name", "b")
    cordon.host(f"cp -r {box_folder(cordon, 'b')}/copy/.git ../control")
    assert git(cordon, "--git-dir ../control log --format=%s") == "private"
    said = cordon("apply", "--branch", "b", code=1).stderr
    assert "the commits of box b cannot be taken" in said
    assert "private" not in git(cordon, "log --all --format=%s")


def test_a_folder_that_cannot_be_written_stops_the_whole_apply(cordon):
    cordon.commit({"a": "1\n", "gone": "2\n", "z/f": "3\n"})
    cordon.run("rm gone; mkdir new; echo box | tee a new/f z/f")
    cordon.host("chmod 555 z")
    assert "z/f cannot be written" in refused(cordon, "apply")
    cordon.host("chmod 755 z")
    cordon("apply")


def test_a_branch_is_whole_after_the_user_has_dropped_its_start(cordon):
    cordon.commit({"a": "1\n"})
    cordon.commit({"a": "2\n"})
    cordon.run("true", "--name", "b")
    cordon.host(
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    cordon.run("git fsck; echo 3 > b; git add b; git commit -qm three", "--name", "b")
    cordon("apply", "--branch", "work")
    cordon("rm", "b")
    git(cordon, "fsck --full")
    assert git(cordon, "show work:a") == "2"


def test_more_renames_than_gits_own_limit_are_merged(cordon):
    cordon.commit({f"old/{n}": lines(20, 20 * n) for n in range(1100)})
    cordon.run("mkdir new; for n in $(ls old); do mv old/$n new/f$n; echo box >> new/f$n; done")
    cordon.host("sed -i '1i user' old/7")
    assert cordon.json("apply")["merged"] == 1
    assert text(cordon, "new/f7") == f"user\n{lines(20, 140)}box\n"


@pytest.mark.parametrize("move", ["git mv", "git init -q .. && rm -rf .git ../.git && mv"])
def test_an_edit_follows_a_file_that_the_user_has_moved(cordon, move):
    cordon.commit({"a": lines(20), "b": lines(20, 50), "gone": lines(20, 90), "d/keep": ""})
    cordon.run("echo box | tee -a a b gone")
    cordon.host(f"{move} a d/moved; mv b .envrc; rm gone; sed -i '1i user' d/moved")
    before = read_tree(cordon.workspace, folders=True)
    said = refused(cordon, "apply")
    assert " .envrc: " in said and " gone: " in said and "moved:" not in said
    assert "d/moved" in cordon("apply", "--accept", ".envrc", "--exclude", "gone").stderr
    assert text(cordon, "d/moved") == f"user\n{lines(20)}box\n"
    assert not (cordon.workspace / "a").exists()
    cordon("undo")
    assert read_tree(cordon.workspace, folders=True) == before


def test_acls_and_attributes_survive_an_apply_and_an_undo(cordon):
    def marks(*paths):
        script = f"getfacl -cn {' '.join(paths)}; getfattr -d {' '.join(paths)} | grep -v '^#'"
        return cordon.host(script).stdout

    cordon.commit({"edited": "1\n", "gone": "2\n", "old": lines(9), "plain": "3\n", "d/f": ""})
    cordon.host("""set -e; chmod 600 edited gone old; setfacl -m u:12:r edited gone old
        setfattr -n user.tag -v mine edited gone old; setfacl -dm u:34:r .; setfacl -dm u:56:r d""")
    before = marks("edited", "gone", "old", "plain")
    assert "user:12:r--\ngroup::---" in before and "user.tag" in before
    kept = marks("edited", "old", "plain")
    cordon.run("echo box | tee edited plain d/new; rm gone; mv old new")
    cordon("apply")
    assert marks("edited", "new", "plain") == kept
    assert re.findall(r"user:\d+", cordon.host("getfacl -n d/new").stdout) == ["user:56"]
    cordon("undo")
    assert marks("edited", "gone", "old", "plain") == before


def test_the_log_has_each_outcome_and_the_receipt_only_what_landed(cordon):
    def applies():
        return [entry["event"] for entry in cordon.json("receipt")["applies"]]

    cordon.commit({"z/f": "1\n"})
    cordon.run("echo 2 > z/f")
    for verb, landed in [("apply", []), ("undo", ["apply"])]:
        cordon.host("chmod 555 z")
        refused(cordon, verb)
        assert applies() == landed
        cordon.host("chmod 755 z")
        said = cordon(verb).stderr
        assert applies() == [*landed, verb]
        assert verb == "undo" or f"to {cordon.workspace};" in said
    records = [json.loads(line) for line in cordon("audit", "--json").stdout.splitlines()[-4:]]
    assert [record["outcome"] for record in records] == ["failed", "done"] * 2
    assert "z/f" in records[0]["error"] and records[1]["folder"] == str(cordon.workspace)


@pytest.mark.parametrize(
    "replace",
    [
        "mv project moved; git init -q project; echo 1 > project/a",
        "mv project moved; git clone -q moved project",
        "mkdir moved; mv project/a project/.git moved; git init -q project; echo 1 > project/a",
    ],
    ids=["folder", "clone", "contents"],
)
def test_a_stranger_at_the_projects_path_is_refused_and_into_follows(cordon, replace):
    cordon.commit({"a": "1\n"})
    cordon.run("echo 2 > a", "--name", "b")
    cordon.host(f"cd; {replace}; git init -q other; git -C other commit -qm x --allow-empty")
    moved = cordon.home / "moved"
    for flags in [[], ["--branch", "x"]]:
        assert "--into" in refused(cordon, "apply", "b", *flags)
    cordon.run("true", "--name", "b", code=125)
    cordon.run("true", "--name", "b", cwd="/")
    assert "none of the commits" in cordon("apply", "b", "--into", "../other", code=1).stderr
    cordon.host("mkdir ../moved/sub")
    assert "not the top" in cordon("apply", "b", "--into", "../moved/sub", code=1).stderr
    assert str(moved) in cordon("apply", "b", "--into", "../moved").stderr
    assert ((moved / "a").read_text(), text(cordon, "a")) == ("2\n", "1\n")
    assert cordon.run("pwd", "--name", "b", cwd=moved).stdout == f"{moved}\n"
    cordon("undo", cwd=moved)
    assert (moved / "a").read_text() == "1\n"


def test_the_newest_box_is_the_last_one_made_though_the_clock_stepped_back(cordon):
    cordon.run("echo older > a", "--name", "older")
    record = box_folder(cordon, "older") / "box.json"
    stored = json.loads(record.read_text())
    ahead = stored["created"] + 3600 * 10**6
    record.write_text(json.dumps(stored | {"created": ahead}))
    (cordon.state / "last-box").write_bytes(ahead.to_bytes(8, sys.byteorder))
    cordon.run("echo newer > a")
    cordon("apply")
    assert text(cordon, "a") == "newer\n"


def random_edits(seed, count):
    program = Path(__file__).parents[1] / "harness" / "random_edits.py"
    return ["/usr/bin/python3", "-c", program.read_text(), seed, count]


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_arrive_and_are_undone(box, seed):
    box.execute(random_edits(f"{box.tier} {seed}", 150))
    trees = []
    for turn in range(2):
        trees.append(read_tree(box.workspace, folders=True))
        start = read_tree(box.workspace)
        box("run", "--tier", box.tier, "--name", "b", *random_edits(f"{seed} {turn}", 40))
        assert box_tree(box, "b") != start
        box("apply", "--accept", ".")
        assert read_tree(box.workspace) == box_tree(box, "b")
    while trees:
        box("undo")
        assert read_tree(box.workspace, folders=True) == trees.pop()


def test_ten_boxes_come_back_while_the_user_edits_and_collects_garbage(box):
    box.commit({"shared": lines(110), "notes": ""})
    done, edits = threading.Event(), []

    def work():
        while not done.is_set():
            edits.append(f"{len(edits)}\n")
            box.host(
                f"echo {len(edits) - 1} >> notes; git commit -qm n notes; git gc -q --prune=now",
                code=None,
            )

    def all_at_once(arguments):
        for process in [box.start(*arguments(n)) for n in range(10)]:
            said = process.communicate()[1]
            assert process.returncode == 0, said

    script = """set -e; sed -i 's/^line {0}5$/box {0}/' shared; echo {0} > own{0}
        git add own{0}; git commit -qm own; git fsck; git log -p > /dev/null"""
    user = threading.Thread(target=work)
    user.start()
    try:
        all_at_once(
            lambda n: [
                "run",
                "--tier",
                box.tier,
                "--name",
                f"b{n}",
                "sh",
                "-c",
                script.format(n + 1),
            ]
        )
        box.host("sed -i '1i user' shared")
        all_at_once(lambda n: ["apply", f"b{n}"])
    finally:
        done.set()
        user.join()
    expected = "user\n" + lines(110)
    for n in range(1, 11):
        expected = expected.replace(f"line {n}5\n", f"box {n}\n")
        assert text(box, f"own{n}") == f"{n}\n"
    assert text(box, "shared") == expected
    assert text(box, "notes") == "".join(edits)
    box("apply", "b0", "--branch", "first", "--exclude", "notes")
    git(box, "fsck --full")
