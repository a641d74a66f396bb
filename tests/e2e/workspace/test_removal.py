"""cordon rm, prune and restore, and the other ways in which work could be lost."""

import json
import os
import time

import pytest
from harness.trees import box_folder, git, lines, read_tree, statuses

DAY = 24 * 3600


def trash(machine):
    return [box["name"] for box in machine.json("restore")]


def backdate(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def test_rm_and_prune_lose_no_work(cordon):
    cordon.commit({"a": "1\n", ".gitignore": "*.o\n"})
    committing = "echo 2 > a; git commit -qam two"
    kept = {
        "files": "touch new",
        "side": f"git checkout -qb side; {committing}; git checkout -q main",
        "stashed": "echo 2 > a; git stash -q",
    }
    idle = {"clean": "git status", "built": "touch a.o", "branched": f"{committing}; touch x"}
    for name, script in (kept | idle | {"applied": committing}).items():
        cordon.run(script, "--name", name)
    running = cordon.detach("sleep 600")
    cordon("apply", "branched", "--branch", "b")
    cordon("apply", "applied")
    for name in [*kept, running]:
        assert name in cordon("rm", name, code=1).stderr
    assert set(cordon("prune").stdout.split()) == {*idle, "applied"}
    assert {box["name"] for box in cordon.json("ps", "--all")} == {*kept, running}
    cordon("rm", "--force", *kept, running)
    assert not list(cordon.state.glob("boxes/*"))
    assert len(list(cordon.state.glob("trash/*"))) == len(idle) + 1
    assert len(list(cordon.state.glob("audit/*.jsonl"))) == 8


@pytest.mark.parametrize(
    "script",
    [
        "touch empty/new",
        "echo 2 > d/a",
        "chmod +x d/a",
        "ln -sf other link",
        "git commit -q --allow-empty -m none",
        "touch -r empty /tmp/t; touch empty/new; touch -r /tmp/t empty",
    ],
)
def test_the_smallest_change_keeps_a_box(cordon, script):
    cordon.host("mkdir empty; ln -s d link")
    cordon.commit({"d/a": "1\n"})
    cordon.run(script, "--name", "changed")
    cordon.run("cat d/a", "--name", "untouched")
    assert cordon("prune").stdout == "untouched\n"


def test_a_stash_or_a_commit_in_an_inner_repository_keeps_a_box(cordon):
    cordon.commit({"a": "1\n"})
    cordon.host("git clone -q . lib")
    cordon.run("cd lib; git commit -qm own --allow-empty", "--name", "committed")
    cordon.run("cd lib; echo 2 > a; git stash -q", "--name", "stashed")
    cordon.run("cd lib; touch a; git status; git log", "--name", "idle")
    assert cordon("prune").stdout == "idle\n"
    assert "submodule" in cordon("rm", "stashed", code=1).stderr


def test_a_commit_of_your_own_ignored_file_keeps_a_box(cordon):
    cordon.commit({".gitignore": "lib/\n*.o\n"})
    cordon.write("lib/x", "mine\n")
    committing = "touch a.o; git add -A; git commit -qm work"
    cordon.run(f"echo '*.o' > .gitignore; {committing}", "--name", "kept")
    cordon.run(f"date > x; {committing}", "--name", "built")
    cordon("apply", "kept")
    cordon("apply", "built")
    assert cordon("prune").stdout == "built\n"
    cordon("apply", "kept", "--branch", "b", "--include-mine")
    assert git(cordon, "show b:lib/x")
    cordon("rm", "kept")


PUSHED = """git init -q --bare /tmp/r; git switch -qc side; git commit -qom w --allow-empty
    git remote add tmp /tmp/r; git push -q tmp side; git switch -q main"""


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 2 > a; git add a; echo 1 > a", "index"),
        ("date > new; git add new; rm new", "index"),
        (": > .gitignore; date > bulk/m.c; git add bulk/m.c; echo bulk/ > .gitignore", "1 file"),
        ("git tag -am notes v1", "a tag"),
        ("git update-ref refs/odd $(date | git hash-object -w --stdin)", "commits"),
        (PUSHED, "commits"),
        (f"{PUSHED}; git branch -qD side", "commits"),
        ("git worktree add -q --detach ~/wt; echo 2 > ~/wt/a", "second work tree"),
        ("git worktree add -q --detach bulk/wt; date > bulk/wt/new", "second work tree"),
        ("git worktree add -q --detach ~/wt; git -C ~/wt commit -qm w --allow-empty", "commits"),
    ],
)
@pytest.mark.parametrize("ignored_files", [1, 600], ids=["copied", "layer"])
def test_work_in_the_repository_keeps_a_box(cordon, script, said, ignored_files):
    cordon.commit({"a": "1\n", ".gitignore": "bulk/\n"})
    cordon.host(f"mkdir bulk; cd bulk; touch $(seq {ignored_files})")
    cordon.run(f"set -e; {script}", "--name", "b")
    assert said in cordon("rm", "b", code=1).stderr
    assert cordon("prune").stdout == ""
    assert said in cordon.run("true", "--name", "b", "--rm", code=125).stderr
    cordon("rm", "b", "--force")
    assert trash(cordon) == []


@pytest.mark.parametrize(
    "script",
    [
        "git worktree add -q ~/wt; git branch other; git tag light",
        "git hash-object -w a; echo own > a; git add a; git reset -q a; echo 3 > a",
        f"{PUSHED}; git remote set-url tmp https://git.test/r",
    ],
    ids=["clean work tree", "unstaged again", "pushed to a server"],
)
def test_a_repository_with_no_work_does_not_keep_a_box(cordon, script):
    cordon.commit({"a": "1\n", "b": "1\n"})
    cordon.host("echo 3 > a; echo 2 > b; git add b; echo 3 > b")
    cordon.run(f"set -e; {script}", "--name", "b")
    cordon.run("true", "--name", "b", "--rm")


def test_the_only_copy_comes_back_by_restore_and_undo(box):
    box.commit({"a": "1\n"})
    box.write("notes", "the only copy\n")
    box.run("git clean -qfd", "--name", "b")
    box("apply")
    assert "cordon restore b" in box("rm", "b").stderr
    assert not (box.workspace / "notes").exists()
    assert "cordon restore b" in box("undo", "b", code=1).stderr
    assert box("restore", "b").stdout == "b\n"
    box("undo", "b")
    assert (box.workspace / "notes").read_text() == "the only copy\n"
    box("audit", "verify", "b")


def test_restore_brings_back_all_that_prune_took(any_box):
    any_box.commit({"a": "1\n", ".gitignore": "results/\n"})
    commit = "commit -qm kept --allow-empty"
    any_box.run(
        f"""set -e; mkdir results ~/.claude; echo kept | tee results/model.csv ~/.claude/talk
        git clone -q . ~/fork; git -C ~/fork {commit}
        git init -q results/nested; git -C results/nested {commit}
        git checkout -q --detach; git {commit}; git checkout -q main""",
        "--name",
        "b",
    )
    assert any_box("prune", "--dry-run").stdout == "b\n" and trash(any_box) == []
    pruned = any_box("prune")
    assert pruned.stdout == "b\n" and "cordon restore b" in pruned.stderr
    assert any_box.json("ps", "--all") == [] and " b " in any_box("restore").stdout
    any_box("restore", "b")
    log = "log -1 --format=%s"
    reading = f"""cat results/model.csv ~/.claude/talk; git -C ~/fork {log}
        git -C results/nested {log}; git {log} HEAD@{{1}}"""
    assert any_box.run(reading, "--name", "b").stdout == "kept\n" * 5


def test_a_restored_box_gives_way_to_a_new_one_of_its_name(cordon):
    for words in ["first", "second"]:
        cordon.run(f"echo {words} > ~/note", "--name", "b")
        cordon("rm", "b")
        backdate(max(cordon.state.glob("trash/*"), key=os.path.getmtime), words == "first")
    cordon("restore", "b")
    other = cordon.json("restore", "b")["name"]
    notes = [cordon.run("cat ~/note", "--name", name).stdout for name in ("b", other)]
    assert notes == ["second\n", "first\n"]
    assert "in the trash" in cordon("restore", "b", code=1).stderr


def test_the_trash_is_emptied_only_by_age_or_by_the_user(cordon):
    for name, days in [("expired", 8), ("old", 3), ("new", 0), ("idle", 0), ("stale", 3)]:
        cordon.run("true", "--name", name)
        backdate(box_folder(cordon, name) / "box.json", days)
    ids = {box["name"]: box["id"] for box in cordon.json("ps", "--all")}
    cordon("rm", "expired", "old", "new")
    backdate(cordon.state / "trash" / ids["expired"], 8)
    backdate(cordon.state / "trash" / ids["old"], 3)
    cordon.run("true", "--rm")
    assert set(trash(cordon)) == {"expired", "old", "new"}
    assert cordon("prune", "--older-than", "2d").stdout == "stale\n"
    assert set(trash(cordon)) == {"old", "new", "stale"}
    assert cordon("prune", "--trash", "--older-than", "2d").stdout == "old\n"
    cordon("prune", "--trash", "--older-than", "soon", code=2)
    cordon("prune", "--trash", "--dry-run")
    assert set(cordon.json("prune", "--trash")["removed"]) == {"new", "stale"}
    assert not list(cordon.state.glob("trash/*"))
    assert [box["name"] for box in cordon.json("ps", "--all")] == ["idle"]


def test_a_diff_and_a_removal_wait_for_each_other(cordon):
    cordon.commit({f"f{n}": lines(50) for n in range(50)})
    for turn in range(20):
        cordon.run("sed -i 1d f*", "--name", "d")
        reading = cordon.start("diff", "d")
        time.sleep(turn / 500)
        cordon("rm", "d", "--force")
        patch, said = reading.communicate()
        assert patch.count("diff --git") == 50 or "removed" in said or "no box" in said
        assert not list(cordon.state.glob("boxes/*"))


def test_a_name_does_not_lead_into_the_box_of_another_project(cordon):
    cordon.commit({"d/a": "1\n"})
    cordon.host("git init -q ../other; mkdir ../plain")
    cordon.run("touch first", "--name", "fix")
    said = cordon.run("touch second", "--name", "fix", cwd=cordon.home / "other", code=125).stderr
    assert str(cordon.workspace) in said
    for folder in ["project/d", "plain"]:
        cordon.run("true", "--name", "fix", cwd=cordon.home / folder)
    assert statuses(cordon) == {"first": "added"}


def test_a_restart_cannot_cover_the_boxs_own_files(cordon):
    cordon.commit({"d/a": "1\n"})
    cordon.run("git commit -qm own --allow-empty", "--name", "b")
    for path in [".git", "d"]:
        flags = ["--name", "b", "--read", cordon.workspace / path]
        assert "would cover" in cordon.run("true", *flags, code=125).stderr
    later = cordon.write("later/f", "lent\n").parent
    script = "git log -1 --format=%s; cat later/f"
    for _ in range(2):
        assert cordon.run(script, "--name", "b", "--read", later).stdout == "own\nlent\n"
    assert git(cordon, "log --format=%s") == "start"


def test_a_second_workspace_is_not_dropped_in_silence(cordon):
    cordon.host("mkdir -p all/a all/b")
    result = cordon.run("pwd", "--workspace", "all/a", "--workspace", "all/b")
    assert result.stdout == f"{cordon.workspace}/all/b\n"
    assert f"parent folder, {cordon.workspace}/all\n" in result.stderr
    assert "parent" not in cordon.run("true", "--workspace", "all", "--workspace", "./all").stderr


@pytest.mark.parametrize(
    ("words", "code", "kind"),
    [
        ("diff absent", 1, "not_found"),
        ("apply b", 1, "refused"),
        ("undo b", 1, "not_found"),
        ("rm absent", 1, "not_found"),
        ("restore absent", 1, "not_found"),
        ("audit absent", 1, "not_found"),
        ("receipt absent", 1, "not_found"),
        ("diff --bad", 2, "usage"),
        ("diff --stat", 2, "usage"),
        ("nonsense", 2, "usage"),
        ("scan absent.yaml", 2, "usage"),
        ("fleet status absent", 1, "not_found"),
    ],
)
def test_a_verb_that_fails_prints_its_error_as_json(cordon, words, code, kind):
    cordon.run("date > .envrc", "--name", "b")
    result = cordon(*words.split(), "--json", code=code)
    said = "\n".join(line.removeprefix("cordon: ") for line in result.stderr.splitlines())
    assert json.loads(result.stdout) == {"error": {"kind": kind, "message": said}}


def test_a_result_or_a_commands_own_option_gets_no_json_error(cordon):
    cordon.run("date > a", "--name", "b")
    assert cordon.json("rm", "b", code=1) == {"removed": [], "kept": ["b"]}
    assert cordon.json("diff", "b", "--exit-code", code=1)["changes"]
    assert cordon("run", "--tier", "process", "absent", "--json", code=127).stdout == ""
    assert read_tree(cordon.workspace) == {}
