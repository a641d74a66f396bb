"""`apply --push` and `--pr`, to a remote in a folder, with a script in place of gh."""

import json

import pytest
from harness.terminal import Terminal

WORK = "echo 1 >> a; git add a; git commit -qm 'Add to a'"
CLIENT = """#!/bin/sh
printf '%s\\n' "${0##*/}" "$@" >> ~/calls
[ "$2" != create ] || { cat >> ~/calls; [ ! -e ~/broken ] || { echo no login >&2; exit 4; }; }
[ "$2" = create ] && echo https://forge.test/o/r/pull/7 || cat ~/state
"""


@pytest.fixture
def project(cordon):
    cordon.commit({"start": "1\n"})
    cordon.env["PATH"] = f"{cordon.home}/bin:{cordon.env['PATH']}"
    cordon.write(cordon.home / "state", "OPEN\n")
    return cordon


def work(cordon, script=WORK):
    cordon.run(script, "--name", "x")
    cordon("diff", "x")
    cordon("diff", "x", "--commits")


def ship(cordon, *flags, **options):
    return cordon("apply", "x", "--branch", "b", *flags, **options)


def remote_tip(cordon, remote="origin"):
    return cordon.host(f"git ls-remote {remote} refs/heads/b | cut -f1").stdout


def is_pushed(cordon, remote="origin"):
    return remote_tip(cordon, remote) == cordon.host("git rev-parse b").stdout


def calls(cordon):
    return (cordon.home / "calls").read_text().splitlines()


def pose_as(cordon, url):
    cordon.host(f"git remote set-url origin {url}; git config url.{cordon.origin}.insteadOf {url}")


def test_a_push_is_in_the_receipt_and_undo_cannot_take_it_back(project):
    work(project)
    assert json.loads(ship(project, "--push", "--json").stdout)["pushed"] == "origin"
    assert is_pushed(project)
    (entry,) = json.loads(project("receipt", "x").stdout)["shipped"]
    wanted = {"event": "push", "remote": "origin", "url": str(project.origin), "branch": "b"}
    assert entry == entry | wanted | {"commit": remote_tip(project).strip()}
    assert "cannot take back a push" in project("undo", "x").stderr
    assert remote_tip(project)


def test_a_push_needs_the_commits_to_have_been_shown(project):
    project.run(WORK, "--name", "x")
    project("diff", "x")
    for partly in (["--stat"], ["--peek"], ["--", "a"]):
        project("diff", "x", "--commits", *partly)
        assert "--commits" in ship(project, "--push", code=1).stderr
    assert project.host("git branch --list b").stdout == remote_tip(project) == ""
    project("diff", "x", "--commits")
    project.run(WORK, "--name", "x")
    project("diff", "x")
    ship(project, "--push", code=1)
    ship(project, "--push", "--squash")
    assert is_pushed(project)


def test_an_unread_earlier_round_does_not_leave_with_a_squash(project):
    project.run(WORK, "--name", "x")
    ship(project)
    project.run("echo 1 > b", "--name", "x")
    assert "earlier apply" in ship(project, "--push", "--squash", code=1).stderr
    project("diff", "x", "--commits")
    ship(project, "--push", "--squash")


@pytest.mark.parametrize("is_read", [False, True])
def test_uncommitted_work_of_an_earlier_round_must_have_been_shown(project, is_read):
    project.run("echo 1 > gone", "--name", "x")
    ship(project)
    project("diff", "x", *([] if is_read else ["--peek"]))
    work(project, f"rm gone; {WORK}")
    ship(project, "--push", code=0 if is_read else 1)
    assert is_pushed(project) == is_read


def test_another_remotes_commits_do_not_leave_unseen(project):
    project.host("""git init -q --bare ~/inner; git remote add inner ~/inner
        git push -q inner $(git commit-tree -m private -p HEAD HEAD^{tree}):refs/heads/s""")
    work(project, f"{WORK}; git merge -q -s ours inner/s")
    assert "another remote" in ship(project, "--push", code=1).stderr
    assert remote_tip(project) == ""
    ship(project, "--push", "--remote", "inner")
    assert "another remote" in ship(project, "--push", "--remote", "origin", code=1).stderr
    project.host("git branch -q -u inner/s")
    ship(project, "--push", "--remote", "origin")


def test_a_later_round_goes_to_the_same_remote_and_each_undo_says_so(project):
    project.host("git init -q --bare ~/fork; git remote add fork ~/fork")
    for flags in ([], ["--push", "--remote", "fork"], ["--push"]):
        work(project)
        ship(project, *flags)
    assert is_pushed(project, "fork")
    assert remote_tip(project) == ""
    for _ in range(3):
        assert "fork still has" in project("undo", "x").stderr


def test_a_rejected_push_is_not_forced_and_the_same_command_finishes(project):
    project.host("""git push -q origin $(git commit-tree -m other HEAD^{tree}):refs/heads/b
        git config remote.origin.push '+refs/heads/*:refs/heads/*'""")
    other = remote_tip(project)
    work(project)
    assert "rejected" in ship(project, "--push", code=1).stderr
    assert remote_tip(project) == other
    assert "shipped" not in json.loads(project("receipt", "x").stdout)
    project.host("git push -q origin :b")
    ship(project, "--push")
    assert is_pushed(project)


def test_only_the_users_remote_counts_and_nothing_else_goes_along(project):
    project.host("""git init -q --bare ~/fork; git remote add fork ~/fork
        git tag -am t private; git config push.followTags true""")
    work(
        project, f"{WORK}; git remote set-url origin /tmp/other; git config remote.pushDefault fork"
    )
    assert "no remote named 'no'" in ship(project, "--push", "--remote", "no", code=1).stderr
    assert project.host("git branch --list b").stdout == ""
    ship(project, "--push")
    assert is_pushed(project)
    assert project.host("git ls-remote --tags origin; git ls-remote fork").stdout == ""
    ship(project, "--push", "--remote", "fork")
    assert is_pushed(project, "fork")


@pytest.mark.parametrize("hooks", [".git/hooks", "hooks"])
def test_no_hook_runs(any_git, hooks):
    cordon = any_git
    for name in ("pre-push", "reference-transaction"):
        cordon.write(f"hooks/{name}", "#!/bin/sh\ntouch ~/ran\n", 0o755)
    cordon.commit({})
    cordon.host(f"cp hooks/* .git/hooks; git config core.hooksPath {hooks}")
    work(cordon, WORK.replace("commit", "-c core.hooksPath=/dev/null commit"))
    assert "pre-push is not run" in ship(cordon, "--push").stderr
    assert not (cordon.home / "ran").exists()
    cordon.host("git push -q origin b:control")
    assert (cordon.home / "ran").exists()


@pytest.mark.parametrize("store", ["lfs", "elsewhere"])
def test_lfs_objects_are_pushed_too(project, store):
    project.host(f"git config lfs.storage {store}; git lfs install --local; git lfs track '*.bin'")
    project.commit({"old.bin": "old\n"})
    project.host(f"git remote set-url origin file://{project.origin}")
    work(project, "echo new > new.bin")
    ship(project, "--push")
    stored = {path.read_text() for path in project.origin.glob("*/objects/*/*/*")}
    assert stored == {"old\n", "new\n"}


def test_a_later_round_takes_a_filtered_file_from_a_pushed_commit(project):
    project.host("git lfs install --local; git lfs track '*.bin'")
    project.commit({"old.bin": "old\n"})
    project.host(f"git remote set-url origin file://{project.origin}")
    for script in ("echo 1 > n.bin; git add n.bin; git commit -qm One; echo 2 > n.bin", WORK):
        work(project, script)
        ship(project, "--push")
    assert project.host("git cat-file --filters b:n.bin").stdout == "2\n"
    assert project.host("git show b~:n.bin").stdout.startswith("version https://")


def test_a_failed_gh_is_tried_again_and_a_later_round_opens_no_second_request(project):
    project.write(project.home / "bin/gh", CLIENT, 0o755)
    broken = project.write(project.home / "broken", "")
    work(project, f"{WORK}; cordon propose --title '--web $(id)' --body '-F /etc/passwd'")
    assert "no login" in ship(project, "--pr", code=1).stderr
    assert is_pushed(project)
    broken.unlink()
    (project.home / "calls").unlink()
    assert "https://forge.test/o/r/pull/7" in ship(project, "--pr").stderr
    assert calls(project) == [
        *["gh", "pr", "create", "--body-file", "-", "--head", "b", "--title=--web $(id)"],
        *["--base", "main", "-F /etc/passwd"],
    ]
    work(project)
    assert json.loads(ship(project, "--pr", "--json").stdout)["pull_request"].endswith("/7")
    assert is_pushed(project)
    assert "\n".join(calls(project)).count("create") == 1
    project.write(project.home / "state", "MERGED\n")
    work(project)
    ship(project, "--pr")
    assert "\n".join(calls(project)).count("create") == 2


def test_a_request_is_not_said_to_follow_the_branch_to_another_remote(project):
    project.write(project.home / "bin/gh", CLIENT, 0o755)
    project.host("git init -q --bare ~/fork; git remote add fork ~/fork")
    work(project)
    for remote, created in (("origin", 1), ("origin", 1), ("fork", 2), ("fork", 2)):
        ship(project, "--pr", "--remote", remote)
        assert calls(project).count("create") == created


def test_gitlab_gets_glab_and_no_quick_action(project):
    for name in ("gh", "glab"):
        project.write(project.home / "bin" / name, CLIENT, 0o755)
    pose_as(project, "git@gitlab.example.test:o/r.git")
    work(project, f"{WORK}; cordon propose --title T --body ' /close\n/merge'")
    ship(project, "--pr")
    assert calls(project)[:3] == ["glab", "mr", "create"]
    assert {"--description= \\/close", "\\/merge"} <= set(calls(project))


@pytest.mark.parametrize(
    ("url", "form"),
    [
        ("git@github.test:o/r.git", "https://github.test/o/r/compare/b?expand=1"),
        ("https://me:made-up@github.test/o/r/", "https://github.test/o/r/compare/b?expand=1"),
        ("ssh://git@gitlab.test:22/o/g/r", "https://gitlab.test/o/g/r/-/merge_requests/new?"),
    ],
)
def test_with_no_client_outside_the_workspace_the_address_is_printed(project, url, form):
    project.write("tools/gh", CLIENT, 0o755)
    project.host("mkdir ~/bin; ln -s $PWD/tools/gh ~/bin/gh")
    pose_as(project, url)
    work(project)
    path = f"tools:{project.workspace}/tools:{project.home}/bin"
    result = ship(project, "--pr", env={"PATH": path})
    assert form in result.stderr
    assert "made-up" not in result.stderr + project("receipt", "x").stdout
    assert is_pushed(project)
    assert not (project.home / "calls").exists()


def test_a_terminal_shows_the_commits_and_asks(project):
    project.run(WORK, "--name", "x")
    project.env["PAGER"] = "cat"
    argv = [project.program, "apply", "x", "--branch", "b", "--push"]
    with Terminal(project, argv) as terminal:
        terminal.expect("Show them?")
        terminal.type("y\n")
        for text in ("+1", f"to origin ({project.origin}), as the branch b", "Add to a", "Push?"):
            terminal.expect(text)
        terminal.type("\n")
        assert terminal.wait() == 1
    assert remote_tip(project) == ""
    with Terminal(project, argv) as terminal:
        terminal.expect("Push?")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert is_pushed(project)


@pytest.mark.parametrize("flags", [["--push"], ["--pr"], ["--branch", "b", "--remote", "origin"]])
def test_flags_that_lack_their_partner_exit_2(project, flags):
    work(project)
    project("apply", "x", *flags, code=2)


def test_the_commits_are_shown_with_the_headers_that_git_log_leaves_out(project):
    project.run(WORK, "--name", "x")
    assert "a header" not in project("diff", "x", "--commits").stdout
    add = "git cat-file commit HEAD | sed '/^committer /a note first\\n     second'"
    project.run(f"git reset -q $({add} | git hash-object -wt commit --stdin)", "--name", "x")
    shown = project("diff", "x", "--commits").stdout
    assert ": note first\n" in shown
    assert ":      second\n" in shown
