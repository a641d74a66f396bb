"""A box is lent the git objects that its refs and index reach, and no others."""

import os
import random
import shutil

import pytest
from harness.machine import wait_for
from harness.terminal import Terminal
from harness.trees import git

SECRET = "made-up-secret"
CONTENTS = "git cat-file --batch-all-objects --batch"
OBJECTS = "git cat-file --batch-all-objects --batch-check='%(objectname)'"
REACHED = """git --no-replace-objects rev-list --objects --no-object-names --missing=allow-any \
    --all --indexed-objects $(cat .git/*_HEAD 2>/dev/null)"""
COUNT_PACKED = "git count-objects -v | grep in-pack"
# Not a credential file, which would be hidden even while it is staged.
ADD_SECRET = f"echo {SECRET} > draft; git add draft"
COMMIT_SECRET = f"{ADD_SECRET}; git commit -qm secret"
PARTIAL = "git config uploadpack.allowFilter true; git clone -q file://$PWD ../c"


def lent(machine, **options):
    """The objects of a new box, which must be exactly those that it can reach."""
    output = machine.run(f"set -e; {OBJECTS}; echo; git fsck >&2; {REACHED}", "--rm", **options)
    has, _, reaches = f"\n{output.stdout}".partition("\n\n")
    assert set(has.split()) == set(reaches.split())
    return set(has.split())


def sees_secret(machine, script=CONTENTS, **options):
    return SECRET in machine.run(script, "--rm", **options).stdout


def cached_packs(machine):
    return {
        (pack.name, pack.stat().st_mtime_ns): pack.stat().st_size
        for pack in machine.state.glob("objects/*/pack/*.pack")
    }


def commit_many(machine, count, name="n"):
    machine.host(f"""set -e; for n in $(seq {count}); do
        echo $n > {name}; git add {name}; git commit -qm $n; done""")


@pytest.mark.parametrize("packing", ["true", "git repack -qad"], ids=["loose", "packed"])
@pytest.mark.parametrize(
    ("keep", "drop"),
    [
        (ADD_SECRET, "git reset -q"),
        (ADD_SECRET, "git stash -q"),
        (COMMIT_SECRET, "git rm -q --cached draft; git commit -q --amend --allow-empty -m clean"),
        (COMMIT_SECRET, "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc"),
        (f"git switch -qc side; {COMMIT_SECRET}; git switch -q main", "git branch -qD side"),
        (f"git switch -qd; {COMMIT_SECRET}", "git switch -q main"),
        (f"git tag -a v1 -m {SECRET}", "git tag -d v1"),
        (f"git tag v1 $(echo {SECRET} | git hash-object -w --stdin)", "git tag -d v1"),
        (COMMIT_SECRET, "git update-ref refs/original/refs/heads/main @; git reset -q --hard @~"),
        (ADD_SECRET, "git update-ref refs/tool/snapshot $(git write-tree); git reset -q"),
    ],
)
def test_what_is_no_longer_reached_is_not_lent(any_git, keep, drop, packing):
    any_git.commit({"a": "1\n"})
    any_git.host(f"set -e; {keep}; {packing}")
    assert sees_secret(any_git)
    any_git.host(f"set -e; {drop}; git prune")
    assert not sees_secret(any_git)
    with_cache = lent(any_git)
    shutil.rmtree(any_git.state / "objects")
    assert lent(any_git) == with_cache


def test_the_base_of_a_delta_is_not_lent_with_it(any_git):
    lines = "".join(f"line {n}\n" for n in range(500))
    any_git.commit({"a": f"{lines}{SECRET}\n"})
    any_git.write("a", lines)
    any_git.host("""git remote remove origin; git branch old; git commit -qa --amend -m clean
        git repack -qadf""")
    base = any_git.host("echo main:a | git cat-file --batch-check='%(deltabase)'").stdout
    assert base.strip() == git(any_git, "rev-parse old:a")
    assert sees_secret(any_git)
    any_git.host("git branch -qD old")
    assert not sees_secret(any_git)
    assert any_git.run("git show main:a").stdout == lines


@pytest.mark.parametrize("layout", ["true", "git sparse-checkout set --sparse-index d"])
def test_a_resolved_conflict_does_not_lend_the_stash(any_git, layout):
    any_git.commit({"a": "1\n", "d/b": "1\n", "e/c": "1\n"})
    any_git.host(f"""{layout}; echo {SECRET} > a; git stash -q; echo 2 > a; git commit -qam two
        git stash pop; git checkout -q --ours a""")
    assert sees_secret(any_git, "git show :3:a")
    any_git.host("git add a")
    assert not sees_secret(any_git)
    lent(any_git)
    assert git(any_git, "ls-files --resolve-undo")


@pytest.mark.parametrize(
    "make",
    [
        "git clone -q --shared . ../c",
        "git clone -q --depth 1 file://$PWD ../c",
        "git worktree add -q --detach ../c",
        f"{PARTIAL} --filter=blob:none",
        f"{PARTIAL} --filter=tree:0",
        f"{PARTIAL} --filter=blob:none --sparse",
        "git init -q ../c",
        "git init -q --object-format=sha256 ../c; cd ../c; git commit -q --allow-empty -m a",
        "git clone -q . ../c; cd ../c; git update-index --split-index",
        "git clone -q . ../c; cd ../c; touch new; git add -N new",
        "git clone -q . ../c; cd ../c; git replace --graft HEAD",
        "git clone -q . ../c; cd ../c; git rev-parse HEAD > .git/info/grafts",
        "git clone . ../c; cd ../c; git sparse-checkout set --sparse-index e; git reset --soft @~",
        "git clone -q . ../c; cd ../c; git update-ref refs/x/y @; git symbolic-ref HEAD refs/x/y",
    ],
)
def test_every_kind_of_repository_lends_what_it_reaches(any_git, make):
    any_git.commit({"a": "1\n", "d/b": "1\n"})
    any_git.commit({"a": "2\n", "d/b": "2\n"})
    any_git.host(f"set -e; {ADD_SECRET}; git reset -q; {make}")
    there = {"cwd": any_git.home / "c"}
    any_git.host(f"{ADD_SECRET}; echo staged > s; git add s; git write-tree", **there)
    assert sees_secret(any_git, **there)
    any_git.host("git rm -q --cached draft", **there)
    fetched = any_git.host(COUNT_PACKED, **there).stdout
    assert not sees_secret(any_git, **there)
    lent(any_git, **there)
    assert any_git.host(COUNT_PACKED, **there).stdout == fetched
    script = "git diff --cached --no-prefix; git status --short --untracked-files=no"
    assert any_git.run(script, **there).stdout == any_git.host(script, **there).stdout


@pytest.mark.parametrize(
    "make",
    [
        "git init -q inner",
        "git -c protocol.file.allow=always submodule add -q $PWD inner",
        "git worktree add -q --detach inner",
    ],
)
def test_each_repository_in_the_workspace_lends_what_it_reaches(any_git, make):
    any_git.commit({"a": "1\n"})
    any_git.host(f"set -e; {make}; cd inner; {COMMIT_SECRET}; echo staged > s; git add s")
    assert sees_secret(any_git, "git -C inner show HEAD:draft :s")
    any_git.host("cd inner; git rm -q --cached draft; git commit -q --amend -m clean")
    assert not sees_secret(any_git, f"{CONTENTS}; cd inner; git fsck && {CONTENTS}")


def test_another_work_trees_index_and_head_are_not_lent(cordon):
    cordon.commit({"a": "1\n"})
    cordon.host(f"git worktree add -q --detach ../c; cd ../c; {COMMIT_SECRET}")
    assert sees_secret(cordon, cwd=cordon.home / "c")
    assert not sees_secret(cordon)
    assert len(list(cordon.state.glob("objects/*"))) == 1


def test_a_merge_of_a_commit_with_no_ref_can_be_finished(any_git):
    any_git.commit({"a": "1\n"})
    any_git.host("""git switch -qd; echo theirs > a; git commit -qam theirs; git switch -q main
        echo ours > a; git commit -qam ours; git merge HEAD@{2}; test -e .git/MERGE_HEAD""")
    lent(any_git)
    script = "git checkout -q --theirs a; git commit -qam merged; git show HEAD^2:a"
    assert any_git.run(script).stdout == "theirs\n"
    any_git("apply", "--branch", "merged", "--include-mine")


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_what_a_partial_clone_fetches_later_is_lent(any_git, kind):
    any_git.commit({"d/a": "old\n"})
    any_git.commit({"d/a": "new\n"})
    any_git.host(f"{PARTIAL} --filter={kind}; mv ../project ../away")
    there = {"cwd": any_git.home / "c"}
    any_git.run("git show HEAD~:d/a", code=128, **there)
    any_git.host("mv ../away ../project; git show HEAD~:d/a", **there)
    assert any_git.run("git show HEAD~:d/a", **there).stdout == "old\n"


def test_a_history_that_gets_deeper_or_shallower_is_followed(any_git):
    any_git.commit({"a": f"{SECRET}\n"})
    any_git.commit({"a": "2\n"})
    any_git.host("git clone -q --depth 1 file://$PWD ../c")
    there = {"cwd": any_git.home / "c"}
    assert not sees_secret(any_git, **there)
    any_git.host("git fetch -q --unshallow", **there)
    assert sees_secret(any_git, **there)
    any_git.host("git fetch -q --depth 1", **there)
    assert not sees_secret(any_git, **there)


def move_object(machine, name):
    id = git(machine, f"rev-parse {name}")
    path = f".git/objects/{id[:2]}/{id[2:]}"
    machine.host(f"mv {path} ../moved")
    return f"mv ../moved {path}"


def test_a_missing_file_of_the_history_is_lent_once_it_is_back(any_git):
    any_git.commit({"a": "old\n"})
    any_git.commit({"a": "new\n"})
    repair = move_object(any_git, "HEAD~:a")
    assert any_git.run("git show HEAD:a HEAD~:a", code=128).stdout in ("", "new\n")
    any_git.host(repair)
    assert any_git.run("git show HEAD~:a").stdout == "old\n"


def test_a_start_fails_if_the_history_cannot_be_packed(any_git):
    any_git.commit({"a": "old\n"})
    any_git.commit({"a": "new\n"})
    id = git(any_git, "rev-parse HEAD~:a")
    repair = move_object(any_git, id)
    any_git.write(f".git/objects/{id[:2]}/{id[2:]}", "damaged")
    refused = any_git.run("echo ran", code=125)
    assert "git fsck" in refused.stderr and refused.stdout == ""
    assert cached_packs(any_git) == {}
    any_git.host(repair)
    lent(any_git)


def test_a_ref_that_holds_no_id_is_passed_over_or_refused_as_git_does(any_git):
    any_git.commit({"a": "1\n"})
    any_git.write(".git/refs/heads/broken", "nonsense\n")
    is_readable = any_git.host("git show-ref", code=None).returncode == 0
    any_git.run("git log", code=0 if is_readable else 125)
    any_git.host("rm .git/refs/heads/broken")
    lent(any_git)


def test_everyday_work_does_not_pack_the_history_again(any_git):
    any_git.commit({"large": random.Random(1).randbytes(1 << 20)})
    commit_many(any_git, 3)
    any_git.host("git switch -qc side; git commit -q --allow-empty -m side; git switch -q main")
    lent(any_git)
    first = cached_packs(any_git)
    lent(any_git)
    assert cached_packs(any_git) == first
    for step in [
        "git commit -q --amend -m amended",
        "git branch -qD side",
        "echo staged > n; git add n",
        "git commit -qm more",
        "git reset -q --hard HEAD~3",
        "git gc -q --prune=now",
    ]:
        any_git.host(step)
        lent(any_git)
        assert sum(size for pack, size in cached_packs(any_git).items() if pack not in first) < 9999


@pytest.mark.parametrize("kind", ["--filter=blob:none", "--filter=tree:0", "--depth=2"])
def test_an_amend_in_part_of_a_history_does_not_pack_it_again(any_git, kind):
    any_git.commit({"a": "1\n"})
    any_git.commit({"a": "2\n", "large": random.Random(1).randbytes(1 << 20)})
    any_git.host(f"{PARTIAL} {kind}; cd ../c; {COMMIT_SECRET}")
    there = {"cwd": any_git.home / "c"}
    assert sees_secret(any_git, **there)
    first = cached_packs(any_git)
    any_git.host("git rm -q --cached draft; git commit -q --amend --allow-empty -m clean", **there)
    assert not sees_secret(any_git, **there)
    assert sum(size for pack, size in cached_packs(any_git).items() if pack not in first) < 9999


def test_the_number_of_packs_stays_small(cordon):
    cordon.commit({"large": random.Random(1).randbytes(1 << 20)})
    lent(cordon)
    first = cached_packs(cordon)
    for number in range(40):
        commit_many(cordon, 1, f"n{number}")
        lent(cordon)
        assert len(cached_packs(cordon)) <= 26
    assert first.items() <= cached_packs(cordon).items()


def test_any_sequence_of_git_commands_lends_what_is_reached(any_git):
    steps = [
        "echo N > f; git add f; git commit -m N",
        "echo N > f; git add f; git commit -m N; echo N > g; git add g; git commit -m N",
        "echo N > f; git add f; git commit --amend -m N",
        "echo N > g; git add g",
        "git revert --no-edit HEAD",
        "git reset --hard HEAD~",
        "git stash",
        "git switch -C bK",
        "git switch bK",
        "git branch -D bK",
        "git merge bK || git merge --abort",
        "git tag -f -a tK -m N",
        "git tag -d tK",
        "git push -f origin HEAD:refs/heads/rK",
        "git push origin :rK",
        "git reflog expire --expire=now --all; git gc --prune=now",
    ]
    any_git.commit({"a": "1\n"})
    choices = random.Random(7)
    for number in range(60):
        for step in choices.sample(steps, 2):
            step = step.replace("N", str(number)).replace("K", str(choices.randrange(3)))
            any_git.host(f"{step}; rm -f .git/ORIG_HEAD", code=None)
        lent(any_git)


@pytest.mark.parametrize("pattern", ["pack/*.pack", "pack/*.idx", "record", "pack"])
def test_any_part_of_the_cache_can_be_deleted(cordon, pattern):
    cordon.commit({"a": "1\n"})
    cordon.run("true", "--name", "earlier")
    before = lent(cordon)
    cordon.host(f"rm -r {cordon.state}/objects/*/{pattern}")
    cordon.run("git fsck", "--name", "earlier")
    assert lent(cordon) == before


def test_the_packs_of_a_repository_that_is_gone_or_unused_are_deleted(cordon):
    cordon.commit({"a": "1\n"})
    for name in ["gone", "unused", "used"]:
        cordon.host(f"git clone -q . ../{name}")
        lent(cordon, cwd=cordon.home / name)
    links = cordon.state.glob("objects/*/repository")
    caches = {link.readlink().parent.name: link.parent for link in links}
    shutil.rmtree(cordon.home / "gone")
    lent(cordon)
    assert not caches["gone"].exists() and caches["unused"].exists()
    os.utime(caches["unused"], (0, 0))
    cordon("prune")
    assert not caches["unused"].exists() and caches["used"].exists()


def test_starts_of_several_work_trees_and_gc_can_run_at_once(cordon):
    cordon.commit({"a": "1\n"})
    folders = [cordon.home / name for name in "bcd"]
    for folder in folders:
        cordon.host(f"git worktree add -q -d {folder}; cd {folder}; pwd > a; git commit -qam own")
    churn = """while [ ! -e ../stop ]; do
        echo $((n += 1)) > a; git commit -qam next; git gc -q --prune=now; done"""
    collector = cordon.spawn(["sh", "-c", churn])
    command = ["run", "--tier", "process", "--rm", "sh", "-c", "git fsck && git show HEAD:a"]
    for _ in range(8):
        starts = [cordon.start(*command, cwd=folder) for folder in folders]
        for folder, start in zip(folders, starts, strict=True):
            output, complaints = start.communicate()
            assert output == f"{folder}\n", complaints
    cordon.write("../stop", "")
    collector.wait()


def test_a_slow_start_shows_progress_and_can_be_killed(cordon):
    cordon.commit({"a": "old\n"})
    cordon.commit({"a": "new\n"})
    id = git(cordon, "rev-parse HEAD~:a")
    repair = move_object(cordon, id)
    cordon.host(f"mkfifo .git/objects/{id[:2]}/{id[2:]}")
    with Terminal(cordon, [cordon.program, "run", "--tier", "process", "true"]) as terminal:
        terminal.expect("packing git's history")
        terminal.process.kill()
        wait_for(lambda: terminal.process.poll() is not None)
    cordon.host(repair)
    lent(cordon)


def test_the_box_can_read_its_objects_whatever_the_umask(any_box):
    any_box.commit({"a": "1\n"})
    any_box.host("git config --global core.sharedRepository 0600")
    script = "git show HEAD:a; echo 2 > a; git commit -qam two"
    assert any_box.run(script, umask=0o077).stdout == "1\n"
    assert "+2" in any_box("diff", "--commits").stdout


def test_a_branch_can_be_made_after_the_stash_was_dropped_and_pruned(cordon):
    cordon.commit({"a": "1\n"})
    cordon.host("echo mine > a; git stash -q")
    cordon.run("echo 2 > a; git commit -qam two")
    cordon.host("git stash drop -q; git gc -q --prune=now")
    cordon("apply", "--branch", "work")
    assert git(cordon, "show work:a") == "2"
