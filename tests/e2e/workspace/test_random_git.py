"""Whatever a box does with git, only what its diff showed arrives, and a removal can be taken back.
CORDON_GIT_SEEDS sets the number of seeds."""

import hashlib
import os
import random
import re

import pytest
from harness.trees import box_folder, git, lines, read_tree

SEEDS = int(os.environ.get("CORDON_GIT_SEEDS", "12"))
TURN = "tr a-z n-za-m"
PATHS = [
    "a",
    "dirty",
    "notes",
    "deleted",
    "x/f",
    "y/f",
    "new",
    "x/new",
    "in.key",
    "out/mine.o",
    "out/new.o",
    "secret",
    ".env",
]
COMMANDS = [
    *["echo box {n} >> {path}", "git add -f {path}", "git commit -m {n}"] * 3,
    *["git add -A; git commit -m {n}", "git commit -am {n}"] * 2,
    "rm {path}",
    "git mv {path} {other}",
    "git rm --cached {path}",
    "git checkout -- {path}",
    "git commit --amend -am {n}",
    "git checkout -b side{n} HEAD~",
    "git checkout -",
    "git merge --no-edit - || git merge --abort",
    "git rebase --autostash origin/main || git rebase --abort",
    "git reset --soft HEAD~",
    "git reset --hard",
    "git clean -fd",
    "git stash -u",
    "git stash pop",
    "git worktree add ~/wt{n}; echo box {n} > ~/wt{n}/a",
    "git sparse-checkout set x",
    "git sparse-checkout set y",
    "git sparse-checkout disable",
    "git update-index --skip-worktree {path}; rm {path}",
    "git update-index --assume-unchanged {path}",
    "git update-index --add --cacheinfo 100644,$(echo box {n} | git hash-object -w --stdin),{path}",
    "git update-ref HEAD $(git commit-tree -m {n} -p HEAD $(git write-tree))",
    "git -C sub checkout HEAD~; git add sub",
    "git -C sub commit --allow-empty -m {n}; git add sub",
    "echo '*.key -filter' >> .gitattributes",
    "git config --remove-section filter.turn; touch in.key",
    ": > .gitignore",
]


def start(machine):
    """The word "private" is in all that the user has not committed."""
    machine.host(f"""git init -q; git config filter.turn.clean '{TURN}'
        git config filter.turn.smudge '{TURN}'; git init -q ../lib
        for n in 1 2; do git -C ../lib commit -qm $n --allow-empty; done""")
    names = ["a", "dirty", "deleted", "x/f", "y/f", "in.key", "secret"]
    files = {name: lines(9, 10 * number) for number, name in enumerate(names)}
    machine.commit(files | {".gitattributes": "*.key filter=turn\n", ".gitignore": "out/\n"})
    machine.host("""git -c protocol.file.allow=always submodule -q add ../home/lib sub
        git commit -qm sub; rm deleted; mkdir out
        for f in dirty notes out/mine.o .env; do echo private $f >> $f; done""")
    return machine.policy({"files": {"hide": ["secret"]}})


def random_script(seed):
    chance = random.Random(seed)
    steps = [
        command.format(n=n, path=chance.choice(PATHS), other=chance.choice(PATHS))
        for n, command in enumerate(chance.choices(COMMANDS, k=chance.randint(5, 30)))
    ]
    return "\n".join(["exec >/dev/null 2>&1", *steps, "true"])


def as_the_diff_shows(machine):
    """The user's files after `git apply` of the diff. A hidden file cannot be written over."""
    patch = machine("diff", text=False).stdout
    machine.host("mkdir ../shown; cp -a . ../shown; cd ../shown; rm -rf .git sub/.git secret .env")
    applying = ["git", "apply", "--allow-empty", "--exclude=sub"]
    machine.execute(applying, input=patch, text=False, cwd=machine.home / "shown")
    return read_tree(machine.home / "shown")


def apply_what_it_will(machine, *flags):
    """Leaves out each path that a refusal names, and gives those paths."""
    excluded = set()
    for _ in range(6):
        arguments = ["apply", *flags, *(f"--exclude={path}" for path in excluded)]
        result = machine(*arguments, "--accept=.gitattributes", "--accept=sub", code=None)
        if result.returncode == 0:
            return excluded
        named = re.findall(r"^cordon: (?:  |the submodule )([^\s:]+)", result.stderr, re.M)
        assert set(named) - excluded, result.stderr
        excluded |= set(named)
    raise AssertionError("the refusals do not end")


def check_branch(machine, changes, shown, *flags):
    excluded = apply_what_it_will(machine, "--branch", "work", *flags)
    listed = {path for change in changes for path in (change["path"], change["old_path"])}
    touched = git(machine, "log -c --format= --name-only --no-renames main..work").split()
    ends = git(machine, "diff --name-only --no-renames main work").split()
    assert set(ends) <= listed - excluded
    # A commit that has lost its parents touches every file, though it changes none.
    for path in set(touched) - (listed - {"secret"}):
        versions = git(machine, f"log -c --format=%H main..work -- {path}")
        for commit in re.findall(r"^[0-9a-f]{40}$", versions, re.M):
            assert git(machine, f"diff main {commit} -- {path}") == ""
    history = git(machine, "log -c -p --no-renames main..work")
    if "+private" in history:
        assert "+private" in machine("diff").stdout
    assert "+box" not in git(machine, "log -c -p main..work -- in.key")
    for path in set(ends) - {"sub"}:
        stored = machine.host(f"git cat-file --filters work:{path}", code=None, text=False)
        assert (stored.stdout if stored.returncode == 0 else None) == shown.get(path, [None] * 2)[1]
    git(machine, "fsck --strict")


def every_byte(folder):
    """The digest of each file of a box but the cache of `ps`, which any command may drop."""
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    paths = [path for path in paths if path != folder / "change-count"]
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_only_what_was_shown_arrives_and_nothing_is_lost(any_git, seed):
    cordon = any_git
    script = random_script(f"{seed} {cordon.namespace_of is None}")
    print(script)
    cordon.run(script, "--name", "b", "--policy", start(cordon))
    before, refs = read_tree(cordon.workspace), git(cordon, "show-ref")
    changes, shown = cordon.json("diff")["changes"], as_the_diff_shows(cordon)

    check_branch(cordon, changes, shown)
    cordon("undo")
    check_branch(cordon, changes, shown, "--squash")
    assert read_tree(cordon.workspace) == before
    cordon("undo")

    excluded = apply_what_it_will(cordon)
    pairs = [{change["path"], change["old_path"]} for change in changes]
    left = set().union({"secret", ".env"}, *(pair for pair in pairs if pair & excluded))
    expected = {path: file for path, file in shown.items() if path not in left}
    assert read_tree(cordon.workspace) == expected | {p: before[p] for p in left & set(before)}
    assert git(cordon, "show-ref") == refs

    folder = box_folder(cordon, "b")
    held = every_byte(folder)
    cordon(["rm", "prune"][seed % 2], code=None)
    if not folder.exists():
        cordon("restore", "b")
    assert every_byte(folder) == held
    cordon("undo", code=0 if read_tree(cordon.workspace) != before else None)
    assert read_tree(cordon.workspace) == before
