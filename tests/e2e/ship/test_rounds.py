"""Signed branches, and later rounds on one branch."""

import pytest
from harness.gits import sign_with_ssh

COMMIT = 'c() { echo $2 > $1; git add $1; git commit -qm "${3:-Add $1}"; }; '


@pytest.fixture(params=["unsigned", "signed"])
def project(request, cordon):
    cordon.commit({"start": "1\n"})
    if request.param == "signed":
        sign_with_ssh(cordon)
    cordon.is_signed = request.param == "signed"
    return cordon


def git(cordon, words):
    return cordon.host(f"git {words}").stdout.strip()


def one_round(cordon, script, *flags):
    """Checks that the branch only moves forward, and ends as the box does. Gives the subjects."""
    before = cordon.host("git rev-parse -q --verify b", code=None).stdout.strip()
    tree = "GIT_INDEX_FILE=/tmp/i sh -c 'git add -A; git write-tree'"
    ended = cordon.run(f"set -e; {COMMIT}{script}; {tree}", "--name", "x").stdout.split()[-1]
    cordon("diff", "x")
    cordon("apply", "x", "--branch", "b", *flags)
    git(cordon, f"merge-base --is-ancestor {before or 'b'} b")
    assert git(cordon, "rev-parse b^{tree}") == ended
    marks = set(git(cordon, "log --format=%G? b --not main --").split())
    assert marks == ({"G"} if getattr(cordon, "is_signed", False) else {"N"})
    added = f"{before or 'main'}..b"
    return git(cordon, f"log --reverse --first-parent --format=%s {added} --").splitlines()


def test_a_later_round_adds_only_what_is_new(project):
    assert one_round(project, "c a 1; c b 1") == ["Add a", "Add b"]
    assert one_round(project, "c c 1; echo 1 > d") == ["Add c", "Add the uncommitted work of box x"]
    assert one_round(project, "c d 2; c e 1") == ["Add d", "Add e"]
    tip = git(project, "rev-parse b")
    assert "already has" in project("apply", "x", "--branch", "b").stderr
    assert git(project, "rev-parse b") == tip
    assert "back by one apply" in project("undo", "x").stderr
    assert git(project, "log -1 --format=%s b") == "Add the uncommitted work of box x"


def test_a_round_after_an_amend_or_a_reset_moves_forward(project):
    one_round(project, "c a 1; c b 1")
    amend = "echo 2 > b; git commit -qa --amend"
    assert one_round(project, f"{amend} -m 'Add a better b'") == ["Add a better b"]
    assert one_round(project, f"echo 3 > a; {amend} --no-edit; c c 1") == [
        "Rework the earlier commits of box x",
        "Add c",
    ]
    assert one_round(project, "git reset -q --hard main~3; c z 1") == ["Add z"]
    assert one_round(project, "echo 2 > z", "--squash") == ["Add the work of box x"]


def test_a_round_after_a_sync_merges_the_newer_base(project):
    one_round(project, "c a 1; c b 1")
    project.commit({"news": "1\n"})
    project("sync", "x")
    assert one_round(project, "c c 1") == ["Merge the newer base of box x", "Add c"]
    assert git(project, "diff --name-only main...b").split() == ["a", "b", "c"]


def test_a_branch_that_the_user_moved_is_refused_until_a_sync(project):
    one_round(project, "c a 1")
    project.host(f"git switch -q b; {COMMIT} c mine 1; git switch -q main")
    project.run(f"{COMMIT} c b 1", "--name", "x")
    project("diff", "x")
    assert "cordon sync x" in project("apply", "x", "--branch", "b", code=1).stderr
    project.host("git switch -q b")
    project("sync", "x")
    project("diff", "x")
    assert "is checked out" in project("apply", "x", "--branch", "b", code=1).stderr
    project.host("git switch -q --detach")
    assert one_round(project, "true") == ["Add b"]
    assert git(project, "ls-tree --name-only b").split() == ["a", "b", "mine", "start"]


def test_a_sync_away_from_the_branch_does_not_empty_it(cordon):
    cordon.commit({"start": "1\n"})
    one_round(cordon, "c a 1")
    cordon.host(f"git switch -q b; {COMMIT} c mine 1; git switch -q --detach")
    cordon("sync", "x")
    one_round(cordon, "c b 1")
    cordon.host("git switch -q main")
    cordon("sync", "x")
    cordon("diff", "x")
    assert "has lost by a sync" in cordon("apply", "x", "--branch", "b", code=1).stderr
    cordon.host("git switch -q --detach b")
    cordon("sync", "x")
    assert one_round(cordon, "c c 1") == ["Add c"]
    assert git(cordon, "ls-tree --name-only b").split() == ["a", "b", "c", "mine", "start"]


def test_a_path_that_is_on_the_branch_cannot_be_excluded_later(cordon):
    cordon.commit({"start": "1\n"})
    cordon.run(f"{COMMIT} c a 1; c never 1; c brief 1; git rm -q brief; c b 1", "--name", "x")
    apply = ["apply", "x", "--branch", "b", "--exclude", "never"]
    cordon(*apply, "--accept", "brief")
    cordon.run(f"{COMMIT} c a 2 More", "--name", "x")
    for path in ("a", "brief"):
        assert f"{path}: an earlier apply" in cordon(*apply, "--exclude", path, code=1).stderr
    cordon(*apply, "--accept", "brief")
    assert git(cordon, "show b:a") == "2"


def test_only_the_box_that_made_a_branch_advances_it(cordon):
    cordon.commit({"start": "1\n"})
    one_round(cordon, "c a 1")
    cordon("fork", "x", "--name", "y")
    cordon.run("echo 1 > b", "--name", "y")
    cordon("diff", "y")
    assert "exists already" in cordon("apply", "y", "--branch", "b", code=1).stderr
    cordon("apply", "y", "--branch", "other")


def test_a_later_round_is_checked_as_the_first_is(cordon):
    cordon.commit({"start": "1\n"})
    cordon.write("mine", "uncommitted\n")
    cordon.run(f"{COMMIT} c a 1", "--name", "x")
    cordon("apply", "x", "--branch", "b")
    cordon.run("git add mine; git commit -q --amend -m More", "--name", "x")
    assert "mine" in cordon("apply", "x", "--branch", "b", code=1).stderr
    cordon("apply", "x", "--branch", "b", "--exclude", "mine")
    assert "mine" not in git(cordon, "log --name-only --format= b")


def test_signing_keeps_the_author_and_the_message_and_a_failure_makes_no_branch(any_git):
    cordon = any_git
    cordon.commit({"start": "1\n"})
    sign_with_ssh(cordon)
    author = "--author 'Ä <a@example.test>' --date '2001-02-03 04:05:06 +0900'"
    cordon.run(f"echo 1 > a; git add a; git commit -q {author} -m 'Sübject' -m '# body'")
    cordon.host("mv ~/key ~/away; mv ~/key.pub ~/away.pub")
    assert "signing failed" in cordon("apply", "--branch", "b", code=1).stderr
    assert git(cordon, "branch --list b") == ""
    cordon.host("mv ~/away ~/key")
    cordon("apply", "--branch", "b")
    assert git(cordon, "log -1 --format='%G? %an %ae %ai %ce %B' b") == (
        "G Ä a@example.test 2001-02-03 04:05:06 +0900 test@example.test Sübject\n\n# body"
    )
    git(cordon, "fsck --strict")


def test_commits_are_signed_with_gpg(cordon):
    cordon.commit({"start": "1\n"})
    cordon.env["GNUPGHOME"] = str(cordon.home / "keys")
    cordon.host("""set -e; mkdir -m 700 ~/keys; git config commit.gpgsign true
        gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.test>' ed25519""")
    cordon.is_signed = True
    try:
        one_round(cordon, "c a 1; echo 1 > b")
    finally:
        cordon.host("gpgconf --kill gpg-agent")
