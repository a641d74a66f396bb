"""`apply --branch` brings what the diff showed, and nothing else."""

import pytest
from harness.trees import git, hazards, lines, read_tree, refused, statuses

BRANCH = ("apply", "--branch", "work")
PLANT = "git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),"
FILE_URLS = "git -c protocol.file.allow=always"


def touched(machine, branch="work"):
    return set(git(machine, f"log -m --format= --name-only main..{branch}").split())


@pytest.mark.parametrize(
    ("in_box", "named"),
    [
        ("git add -A", "notes"),
        ("git add -u", "dirty"),
        ("git add -u", "deleted"),
        ("git add -f build/mine.o", "build/mine.o"),
        ("echo box >> dirty", "dirty"),
        ("mv notes renamed", "renamed"),
        ("git add notes; git commit -qm in; git rm -q --cached notes", "notes"),
        ("mv notes other; git add other; git commit -qm in; date > other; git add other", "other"),
    ],
)
def test_the_users_own_work_comes_only_when_asked_for(any_git, in_box, named):
    cordon = any_git
    cordon.commit({"a": "1\n", "dirty": "1\n", "deleted": "1\n", ".gitignore": "build/\n"})
    cordon.host("echo mine >> dirty; rm deleted; mkdir build; echo mine > build/mine.o")
    cordon.write("notes", f"mine\n{lines(9)}")
    cordon.run(f"echo 2 > a; git add a; {in_box}; git commit -qm work")
    assert f" {named}: it holds your own" in refused(cordon, *BRANCH, "--accept", ".")
    excluded = {named, "notes", "dirty", "deleted"}
    cordon(*BRANCH, *(f"--exclude={path}" for path in excluded))
    assert touched(cordon) == {"a"} and "work" in git(cordon, "log --format=%s work")
    cordon("apply", "--branch", "all", "--include-mine")
    assert named in touched(cordon, "all")
    git(cordon, "fsck --strict")


@pytest.mark.parametrize(
    ("on_host", "in_box", "named"),
    [
        ("echo mine >> a; git add a; git show HEAD:a > a", "git commit -qm in; date >> a", "a"),
        ("echo mine > gone; git add gone; rm gone", "true", "gone"),
        (
            "git init -q lib; git -C lib commit -qm x --allow-empty; echo mine > lib/n",
            "mv lib/n n",
            "n",
        ),
    ],
    ids=["staged", "staged and removed", "in an inner repository"],
)
def test_the_users_work_is_found_where_no_file_of_theirs_has_it(cordon, on_host, in_box, named):
    cordon.commit({"a": "1\n"})
    cordon.host(on_host)
    cordon.run(f"{in_box}; git commit -qm work --allow-empty")
    assert f" {named}: it holds your own" in refused(cordon, *BRANCH, "--accept", ".")
    cordon(*BRANCH, "--accept", ".", "--include-mine")
    assert "+mine" in git(cordon, "log -p main..work")


def test_an_older_version_of_a_file_is_not_taken_for_uncommitted_work(cordon):
    cordon.commit({"a": "1\n"})
    cordon.commit({"a": "2\n"})
    cordon.run("git revert --no-edit HEAD; echo 3 > a")
    cordon(*BRANCH)


@pytest.mark.parametrize("first", ["true", "git commit -qm own --allow-empty"])
def test_what_a_remote_has_changed_is_neither_refused_nor_taken_back(any_git, first):
    cordon = any_git
    cordon.host("git init -q && git-crypt init")
    files = {
        "a": "1\n",
        "hidden": "1\n",
        "s.key": "1\n",
        "x/f": "1\n",
        "y/f": "1\n",
        "y/old": "o\n",
    }
    cordon.commit(files | {".gitattributes": "*.key filter=git-crypt\n"})
    cordon.host("""set -e; echo 2 | tee hidden s.key y/f y/new; rm y/old; git add -A
        git commit -qm theirs; git push -q; git reset -q --hard HEAD~; git sparse-checkout set x""")
    policy = cordon.policy({"files": {"hide": ["hidden"]}})
    script = f"""set -e; {first}; git merge -q --no-edit origin/main; echo 2 > a; git commit -qam a
        git update-index --skip-worktree hidden; rm -f hidden; git rev-parse HEAD"""
    made = cordon.run(script, "--policy", policy).stdout.split()[-1]
    assert " s.key: it is ciphertext" in refused(cordon, *BRANCH)
    cordon(*BRANCH, "--accept", "s.key")
    assert git(cordon, "rev-parse work") == made


def test_a_merge_cannot_take_a_hidden_file_back_to_an_older_version(cordon):
    cordon.commit({"hidden": "old\n"})
    cordon.commit({"hidden": "new\n"})
    script = "git update-ref HEAD $(git commit-tree -m merge -p HEAD -p origin/main origin/main:)"
    cordon.run(script, "--policy", cordon.policy({"files": {"hide": ["hidden"]}}))
    assert " hidden: " in refused(cordon, *BRANCH, "--accept", ".")


def test_a_commit_that_changes_only_the_index_is_named(cordon):
    cordon.commit({"crlf": "a\r\n", "b": "1\n"})
    cordon.run("""echo 'crlf text' > .gitattributes; git add --renormalize .; git add -A
        git rm -q --cached b; git commit -qm work""")
    said = refused(cordon, *BRANCH)
    assert " crlf: a commit changes how" in said and "takes them back" in said
    cordon(*BRANCH, "--accept", ".")
    assert cordon.host("git show work:crlf work:b", text=False).stdout == b"a\n1\n"


def test_the_users_stash_does_not_come_as_a_parent(cordon):
    cordon.commit({"a": "1\n"})
    cordon.host("echo mine > notes; git stash -qu")
    stash = git(cordon, "rev-parse stash")
    commit = f"""echo tree $(git write-tree); printf 'parent %s\\n' $(git rev-parse HEAD) {stash}
        git cat-file commit HEAD | tail -n +2"""
    cordon.run(f"""set -e; ! git cat-file -e {stash} || exit 1; echo 2 > a
        git update-ref HEAD $( ({commit}) | git hash-object -t commit -w --stdin)""")
    assert " notes: " in refused(cordon, *BRANCH, "--accept", ".")
    cordon(*BRANCH, "--exclude", "notes")
    assert touched(cordon) == {"a"}


@pytest.mark.parametrize(
    "in_box",
    [
        f"{PLANT}secret",
        "git update-index --force-remove secret",
        "echo planted > secret",
        f"{PLANT}.env",
    ],
)
@pytest.mark.parametrize("withhold", ["hidden", "unreadable"])
def test_a_file_that_the_box_never_had_does_not_arrive(cordon, in_box, withhold):
    cordon.commit({"a": "1\n", "secret": "s\n"})
    cordon.write(".env", "KEY=1\n")
    policy = cordon.policy({"files": {"hide": ["secret"] if withhold == "hidden" else []}})
    cordon.host("chmod 0 secret" if withhold == "unreadable" else "true")
    cordon.run(f"echo 2 > a; {in_box}; git add a; git commit -qm work", "--policy", policy)
    cordon.host("chmod 644 secret")
    assert "hidden from the box" in refused(cordon, *BRANCH, "--accept", ".", "--include-mine")
    cordon(*BRANCH, "--exclude", "secret", "--exclude", ".env")
    assert touched(cordon) == {"a"}


def test_a_commit_that_needs_no_change_keeps_its_id(any_git):
    cordon = any_git
    cordon.commit({"a": "1\n"})
    ids = cordon.run("""set -e; c() { date > $1; git add $1; git commit -qm "$1" -m body; }
        c first; git switch -qc side; c junk; c side; git switch -q main; c main
        git merge -q --no-edit side; git rev-parse HEAD HEAD~""").stdout.split()
    cordon("apply", "--branch", "whole")
    assert git(cordon, "rev-parse whole") == ids[0]
    cordon("undo")
    cordon(*BRANCH, "--exclude", "junk")
    assert git(cordon, "rev-parse work~") == ids[1]
    assert touched(cordon) == {"first", "side", "main"}
    story = "log --graph --format='%an %ad %cd %B'"
    assert git(cordon, f"{story} work") == git(cordon, f"{story} {ids[0]}")


def test_squash_makes_one_commit_of_the_diff(cordon):
    cordon.commit({"a": "1\n", "b": "1\n"})
    cordon.write("notes", "mine\n")
    cordon.run(f"echo 2 > a; git add -A; {PLANT}p; git commit -qm one; echo 3 > b")
    cordon("apply", "--squash", code=2)
    assert "--squash" in refused(cordon, *BRANCH)
    patch = cordon("diff").stdout
    cordon(*BRANCH, "--squash")
    assert git(cordon, "rev-list --count main..work") == "1"
    assert git(cordon, "diff-tree -p main work") == patch.strip()
    cordon("rm")


def test_commits_are_shown_and_a_moved_head_needs_a_new_diff(any_git):
    cordon = any_git
    cordon.commit({"a": "1\n"})
    script = r"""echo '* -diff' > .git/info/attributes; echo between > a
        git commit -qam "$(printf 'one\033[2J')"; echo last | tee a b; git add b
        git commit -qam two"""
    cordon.run(script, "--name", "b")
    log = cordon("diff", "--commits").stdout
    assert log.index("one") < log.index("+between") < log.index("two") and "\033" not in log
    assert "between" not in cordon("diff", "--commits", "--", "b").stdout
    digest = cordon.json("diff")["digest"]
    cordon.run("git commit -q --amend -m other", "--name", "b")
    assert "HEAD" in refused(cordon, *BRANCH, "--digest", digest)
    cordon("diff")
    cordon(*BRANCH)


def test_a_file_that_git_was_told_to_track_is_not_ignored(cordon):
    cordon.commit({".gitignore": "bulk/\n"})
    cordon.run("mkdir bulk; date | tee bulk/m.c bulk/m.o; git add -f bulk/m.c")
    assert statuses(cordon) == {"bulk/m.c": "added"}
    cordon("apply")
    assert set(read_tree(cordon.workspace)) == {".gitignore", "bulk/m.c"}


@pytest.mark.parametrize(
    "in_box",
    [
        "git sparse-checkout set y",
        "git sparse-checkout set --sparse-index y",
        "git sparse-checkout disable",
        "git update-index --skip-worktree x/f; rm x/f",
        "git update-index --assume-unchanged x/f; rm x/f",
    ],
)
def test_absent_is_not_deleted(any_git, in_box):
    cordon = any_git
    cordon.commit({"a": "1\n", "x/f": "x\n", "y/f": "y\n", "y/g": "g\n"})
    cordon.host("git sparse-checkout set x")
    cordon.run(f"set -e; {in_box}", "--name", "b")
    cordon("diff", "--exit-code")
    before = read_tree(cordon.workspace)
    cordon("apply")
    cordon(*BRANCH)
    assert read_tree(cordon.workspace) == before and touched(cordon) == set()
    cordon("rm", "b")


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_the_user_had_marked_is_not_deleted(cordon, mark):
    cordon.commit({"marked": "1\n", "plain": "1\n"})
    git(cordon, f"update-index {mark} marked")
    cordon.run("rm marked plain")
    assert statuses(cordon) == {"plain": "deleted"}


def test_work_in_a_wider_sparse_checkout_arrives_or_is_named(any_git):
    cordon = any_git
    cordon.commit({"x/f": "x\n", "x/g": "g\n", "y/f": "y\n", "y/g": "g\n"})
    cordon.host("git sparse-checkout set x")
    script = (
        "git rm -q x/g; echo 2 > x/f; git commit -qam x; git sparse-checkout set y; echo 2 > y/f"
    )
    cordon.run(script, "--name", "b")
    assert statuses(cordon) == {"x/g": "deleted", "y/f": "added"}
    assert " x/f: a commit changes it" in refused(cordon, *BRANCH, "--accept", ".")
    cordon(*BRANCH, "--squash")
    cordon("rm", "b", code=1)
    cordon.run("git sparse-checkout add x", "--name", "b")
    cordon("diff")
    cordon("apply", "--branch", "whole")
    assert touched(cordon, "whole") == {"x/f", "x/g", "y/f"}


@pytest.fixture
def with_submodule(any_git):
    any_git.commit({"a": "1\n"})
    any_git.host(f"""set -e; git init -q ../lib; cd ../lib
        for n in 1 2; do echo $n > f; git add f; git commit -qm $n; done
        cd ../project; {FILE_URLS} submodule -q add ../home/lib sub; git commit -qm sub""")
    return any_git


def test_a_moved_submodule_pointer_is_shown_and_is_a_hazard(with_submodule):
    cordon = with_submodule
    older = git(cordon, "-C sub rev-parse HEAD~")
    cordon.run(f"git update-index --cacheinfo 160000,{older},sub; git commit -qm back")
    assert hazards(cordon) == {"sub"}
    assert f"+Subproject commit {older}" in cordon("diff").stdout
    assert " sub " in cordon("diff", "--stat").stdout
    for flags in [[], ["--branch", "work"]]:
        assert " sub: " in refused(cordon, "apply", *flags)
    assert "only --branch" in cordon("apply", "--accept", "sub").stderr
    cordon("rm", code=1)
    cordon(*BRANCH, "--accept", "sub")
    assert git(cordon, "rev-parse work:sub") == older
    cordon("rm")


@pytest.mark.parametrize("then", ["git commit -qam pointer", "true"])
def test_commits_in_a_submodule_are_fetched_as_the_refusal_says(with_submodule, then):
    cordon = with_submodule
    cordon.env["PATH"] += f":{cordon.program.parent}"
    cordon.run(f"echo 3 > sub/f; git -C sub commit -qam three; {then}", "--name", "b")
    said = refused(cordon, *BRANCH, "--accept", "sub")
    cordon("apply", "--branch", "without", "--exclude", "sub")
    cordon.host("set -e\n" + said.partition("apply again:")[2])
    assert git(cordon, "-C sub show from-box:f") == "3"
    cordon(*BRANCH, "--accept", "sub")
    assert then == "true" or git(cordon, "rev-parse work:sub") == git(
        cordon, "-C sub rev-parse from-box"
    )


def test_a_new_repository_is_not_left_behind_as_a_pointer(cordon):
    cordon.commit({"a": "1\n"})
    cordon.run("""git init -q new; date > new/f; git -C new add f; git -C new commit -qm f
        git add new 2>/dev/null; git commit -qm new""")
    assert statuses(cordon) == {"new": "added", "new/f": "added"}
    assert cordon("diff").stdout.count("diff --git") == 2
    assert "only box" in refused(cordon, *BRANCH, "--accept", ".")


@pytest.mark.parametrize(
    ("clone", "in_box"),
    [
        ("--filter=blob:none", "git pull -q"),
        ("--depth=1", "git fetch -q --depth 1; git reset -q --hard origin/main"),
        ("", "git fetch -q --depth 1; git reset -q --hard origin/main"),
    ],
    ids=["blobless", "shallow", "full"],
)
def test_part_of_a_history_arrives_or_says_to_fetch(any_git, clone, in_box):
    cordon = any_git
    cordon.commit({"a": "1\n", "b": "1\n"})
    cordon.host(f"""set -e; git -C {cordon.origin} config uploadpack.allowFilter true
        git clone -q {clone} file://{cordon.origin} ../clone
        for n in 2 3 4; do echo $n > a; git commit -qam $n; done; git push -q""")
    there = {"cwd": cordon.home / "clone"}
    script = f"""set -e; git config --global safe.directory '*'
        {in_box}; echo box > b; git commit -qam box"""
    cordon.run(script, "--read", cordon.origin, **there)
    result = cordon(*BRANCH, code=None, **there)
    if result.returncode != 0:
        assert "`git fetch` on the host first" in result.stderr and "fatal" not in result.stderr
        git(cordon, "fetch -q", **there)
        cordon(*BRANCH, **there)
    assert git(cordon, "show work:a work:b", **there).split() == ["4", "box"]
    git(cordon, "fsck", **there)
    git(cordon, "push -q origin work", **there)


def test_no_hook_of_the_settings_runs(any_git):
    cordon = any_git
    cordon.commit({"a": "1\n"})
    cordon.run("echo 2 > a")
    mark = cordon.home / "MARK"
    cordon.host(f"""git config hook.a=b.command 'touch {mark}; true'
        git config hook.a=b.event reference-transaction""")
    cordon(*BRANCH)
    cordon("undo")
    assert not mark.exists()
    git(cordon, "branch control")
    assert mark.exists() == (cordon.namespace_of is not None)


@pytest.mark.parametrize(
    "setup",
    [
        "printf 'a\\r\\n' > f; git add f; echo '* text' > .gitattributes; git add .gitattributes",
        "git config core.fileMode false; echo a > f; git add f; chmod +x f",
        "git config core.autocrlf true; printf 'a\\r\\n' > f; git add f",
    ],
    ids=["CRLF in the commit", "no executable bit", "autocrlf"],
)
def test_a_file_that_only_looks_changed_is_not_taken_for_the_users_work(cordon, setup):
    cordon.host(f"git init -q; {setup}; git commit -qm start")
    cordon.run("echo b >> f")
    cordon(*BRANCH)
    assert git(cordon, "ls-tree work f").startswith("100644")
    assert git(cordon, "show work:f").split() == ["a", "b"]
