"""`cordon sync`: files, and the box's git."""

import re

import pytest
from harness.days import GIT_STATE, Resident
from harness.machine import wait_for
from harness.trees import box_folder, git, lines, read_tree

FILES = {"a": lines(20), "src/b": lines(20, 100), "c": "c\n", ".gitignore": "*.log\n"}


def edit(path, number, text):
    return f"sed -i 's/^line {number}$/{text}/' {path}"


@pytest.fixture
def work(cordon):
    cordon.commit(FILES)
    return Resident(cordon)


def changed_lines(resident):
    return re.findall(r"^[-+][^-+].*", resident("diff").stdout, re.MULTILINE)


@pytest.mark.every_tier
@pytest.mark.parametrize("state", ["running", "stopped"])
def test_commits_and_edits_arrive_and_the_boxes_commits_stay_its_own(any_box, state):
    any_box.commit(FILES)
    work = Resident(any_box)
    if state == "running":
        work.start()
    work.sh(f"{edit('a', 1, 'box')}; git commit -qam own; echo new > n; git add n; git log")
    any_box.host(f"""set -e; {edit("a", 18, "user")}; git rm -q c; mkdir -p c/d; echo 1 > c/d/e
        ln -s a link; chmod +x src/b; git add -A; git commit -qm theirs; echo mine > notes""")
    assert work.json("sync") | {"box": 0} == {
        "box": 0,
        "files": 6,
        "merged": 1,
        "commits": 1,
        "conflicts": 0,
    }
    seen = work.sh("git log --format=%s; git status -s; cat notes c/d/e; git fsck --no-progress")
    assert seen == "own\ntheirs\nstart\nA  n\n?? notes\nmine\n1\n"
    assert changed_lines(work) == ["-line 1", "+box", "+new"]
    assert "up to date" in work("sync").stderr
    work("apply", "--branch", "done")
    assert git(any_box, "rev-parse done~2") == git(any_box, "rev-parse HEAD")
    assert git(any_box, "diff --name-only HEAD done") == "a\nn"


def test_file_watchers_in_a_running_box_fire(box):
    box.commit(FILES)
    watch = """import ctypes, os
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
libc.inotify_add_watch(fd, b"src", 0x8)  # IN_CLOSE_WRITE
print("watching", flush=True)
while b"b\\0" not in os.read(fd, 4096): pass
print(open("src/b").read()[-5:])"""
    box.write("watch.py", watch)
    work = Resident(box).start(script="cat src/b > /dev/null; python3 watch.py; sleep 1000")
    wait_for(lambda: "watching" in work("logs").stdout)
    box.host("echo user >> src/b")
    work("sync")
    wait_for(lambda: "user" in work("logs").stdout, "the watcher")


def test_a_restart_after_new_commits_names_sync(work):
    restart = lambda: work.machine.run("true", "--name", "work").stderr  # noqa: E731
    assert "sync" not in restart() + restart()
    work.machine.commit({"c": "new\n"})
    assert "cordon sync work" in restart()
    work("sync")
    assert "sync" not in restart()


def test_a_switch_of_branch_and_a_rebase_are_followed(any_git):
    any_git.commit(FILES)
    any_git.host("git branch gone; git switch -qc topic; echo 1 > t; git add t; git commit -qm t")
    work = Resident(any_git)
    work.sh("echo own > o; git add o; git commit -qm own; git branch private")
    private = work.sh("git rev-parse private")
    any_git.host("""set -e; git switch -q main; echo 2 > m; git add m; git commit -qm m; git tag v1
        git branch -qD gone; git rebase -q main topic""")
    work("sync")
    assert work.log() == ["own", "t", "m", "start"]
    any_git.host("git switch -q main")
    work("sync")
    assert work.log() == ["own", "m", "start"]
    assert work.sh(
        "git branch --show-current; git status -s; git branch --format='%(refname:short)'; git tag"
    ) == ("main\nmain\nprivate\ntopic\nv1\n")
    assert work.sh("git rev-parse topic private") == f"{git(any_git, 'rev-parse topic')}\n{private}"
    assert work.changes() == {"o": "added"}


def test_a_box_on_its_own_branch_stays_there(work):
    work.sh("git switch -qc agent; echo 1 > o; git add o; git commit -qm own")
    work.machine.host("git switch -qc other; git commit -q --allow-empty -m theirs")
    work("sync")
    assert (
        work.sh("git branch --show-current; git log --format=%s") == "agent\nown\ntheirs\nstart\n"
    )


def test_a_commit_that_the_user_takes_back_leaves_the_box(work):
    work.machine.commit({"mistake": "1\n"})
    work.sh("echo 1 > o; git add o; git commit -qm own")
    work.machine.host("git reset -q --hard HEAD~")
    work("sync")
    assert (work.log(), work.sh("git status -s; ls")) == (["own", "start"], "a\nc\no\nsrc\n")


def test_work_that_was_applied_and_committed_is_no_longer_the_boxes(work):
    work.sh(f"""{edit("a", 1, "first")}; echo 1 > tmp; git add -A; git commit -qm one
        sed -i s/first/second/ a; git rm -q tmp; git commit -qam two""")
    work("apply")
    work.machine.host("sed -i s/second/polished/ a; git commit -qam squashed")
    work("sync")
    assert (work.log(), work.sh("git status -s"), work.changes()) == (["squashed", "start"], "", {})
    work.sh("echo 1 >> c; git commit -qam three")
    work("diff")
    work("apply", "--branch", "next")
    assert git(work.machine, "log --format=%s next") == "three\nsquashed\nstart"


def test_applied_work_that_is_not_committed_can_still_go_on_a_branch(work):
    work.sh("echo 1 >> c; git commit -qam own")
    work("apply")
    work.machine.host("echo 1 >> a; git commit -qm theirs a")
    work("sync")
    work("apply", "--branch", "done")
    assert git(work.machine, "log --format=%s done") == "own\ntheirs\nstart"


def test_a_merged_branch_and_an_unmerged_one(work):
    work.sh("echo 1 >> c; git commit -qam own")
    work("apply", "--branch", "first")
    work("sync")
    work.machine.host("git commit -q --allow-empty -m theirs")
    work("sync")
    assert work.log() == ["own", "theirs", "start"]
    work("apply", "--branch", "second")
    work.machine.host("git merge -q second")
    work("sync")
    assert work.sh("git rev-parse HEAD; git status -s").strip() == git(
        work.machine, "rev-parse HEAD"
    )
    work("rm")


def test_an_undo_after_a_sync_gives_the_work_back_to_the_box(work):
    work.sh(edit("a", 1, "box"))
    work.machine.host(edit("a", 18, "user"))
    work("apply")
    work("sync")
    work("undo")
    work("sync")
    assert changed_lines(work) == ["-line 1", "+box"]
    assert b"user" in work.tree()["a"][1]


@pytest.mark.parametrize("renamer", ["user", "box"])
def test_an_edit_follows_the_other_sides_rename(work, renamer):
    rename = "git mv src/b moved; "
    work.sh(f"{edit('src/b', 101, 'box')}; {rename * (renamer == 'box')}git commit -qam own")
    work.machine.host(
        f"{edit('src/b', 118, 'user')}; {rename * (renamer == 'user')}git commit -qam t"
    )
    work("sync")
    assert work.sh("grep -v line moved; test ! -e src/b") == "box\nuser\n"
    assert changed_lines(work) == ["-line 101", "+box"]
    assert (work.log(), work.sh("git status -s")) == (["own", "t", "start"], "")


@pytest.fixture
def conflicting(work):
    work.machine.commit({"image": b"\0base", "gone": "1\n"})
    git_state = work.sh(f"""{edit("a", 1, "box")}; git commit -qam own
        printf '\\0box' > image; echo box > both; rm gone; echo box >> c; {GIT_STATE}""")
    work.machine.host(f"""{edit("a", 1, "user")}; printf '\\0user' > image; echo user > both
        echo 2 >> gone; rm c; echo clean > clean; git add -A; git commit -qm theirs""")
    return git_state


def test_a_conflict_names_the_files_and_writes_nothing(work, conflicting):
    files, lent = work.tree(), read_tree(box_folder(work.machine, "work") / "lent")
    said = work("sync", code=1).stderr
    assert re.findall(r"^cordon:   (\w+): ", said, re.M) == ["a", "both", "c", "gone", "image"]
    assert "--markers" in said
    assert work.json("sync", code=1)["error"]["kind"] == "conflict"
    assert (work.tree(), work.sh(GIT_STATE)) == (files, conflicting)
    assert read_tree(box_folder(work.machine, "work") / "lent") == lent


def test_markers_keep_both_sides_for_the_agent(work, conflicting):
    assert work.json("sync", "--markers")["conflicts"] == 5
    files = {path: content for path, (_, content) in work.tree().items()}
    for path in ("a", "both"):
        assert b"<<<<<<< box\nbox\n=======\nuser\n>>>>>>> user\n" in files[path]
    assert (files["image"], files["image~box"]) == (b"\0user", b"\0box")
    assert (files["c"], files["gone"], files["clean"]) == (b"c\nbox\n", b"1\n2\n", b"clean\n")
    assert work.log()[:2] == ["own", "theirs"] and "<<<" not in work.sh("git log -p")
    work.sh("rm image~box both c; git checkout -q both; sed -i '/^[<=>]/d; /^user/d' a")
    assert changed_lines(work) == ["-user", "+box"]
    work("apply")


def test_hidden_and_ignored_files_stay_out(cordon, work):
    cordon.commit({".npmrc": "registry=https://r.test/\n"})
    work.sh("echo own > x.log")
    cordon.write(cordon.config / "policy.yaml", "files: {hide: [private/]}\n")
    cordon.commit({"private/tracked": "committed\n"})
    for path in (".env", "private/key", "x.log", "sub/id_ed25519.log"):
        cordon.write(path, "TOKEN=canary-value\n")
    cordon.write(".npmrc", "//r.test/:_authToken=canary-value\n")
    cordon.host("git add -f .env; echo 1 > visible")
    work("sync")
    assert work.sh("git status -s; cat x.log; ls") == "?? visible\nown\na\nc\nsrc\nvisible\nx.log\n"
    everything = "git cat-file --batch-all-objects --batch; find . -type f -exec cat {} +"
    assert "canary-value" not in work.sh(everything)
    assert work.changes() == {}
    work("apply")
    assert (cordon.workspace / "private/tracked").exists()


def test_new_ignore_rules_arrive(work):
    work.sh("mkdir cache; echo 1 > cache/x")
    work.machine.host("echo cache/ >> .gitignore; git rm -q --cached c; echo c >> .gitignore")
    work("sync")
    assert work.changes() == {} and "c" in work.tree()


def test_an_edit_that_keeps_the_size_and_time_is_seen(work):
    work.sh("true")
    work.machine.host("cp -p c /tmp/$$; echo d > c; touch -r /tmp/$$ c; rm /tmp/$$")
    work("sync")
    assert work.sh("cat c") == "d\n"


@pytest.mark.parametrize("state", ["running", "stopped"])
def test_a_folder_that_becomes_a_repository_and_gains_a_submodule(cordon, state):
    cordon.write("a", "1\n")
    work = Resident(cordon)
    work.start() if state == "running" else work.sh("true")
    cordon.commit({"a": "2\n"})
    if state == "running":
        assert "cordon stop work" in work("sync", code=1).stderr
        work.stop()
    work("sync")
    if state == "running":
        work.start()
    assert work.sh("git log --format=%s; git status -s; cat a") == "start\n2\n"
    cordon.host(f"""set -e; git -c protocol.file.allow=always submodule -q add {cordon.origin} sub
        git commit -qm sub""")
    work("sync")
    cordon.host("cd sub; echo 3 > a; git commit -qam inner; cd ..; git commit -qam moved")
    work("sync")
    assert work.sh("git status -s; cd sub; git log --format=%s; cat a") == "inner\nstart\n3\n"
    assert work.changes() == {}


def test_a_box_in_the_middle_of_a_rebase_is_refused(work):
    work.sh(
        "git commit -q --allow-empty -m x; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi @~"
    )
    work.machine.commit({"c": "new\n"})
    assert "in the middle of" in work("sync", code=1).stderr
    work.sh("git rebase --abort")
    work("sync")


@pytest.mark.sanitized
@pytest.mark.parametrize("state", ["running", "stopped"])
def test_a_sync_follows_no_link_and_waits_on_no_fifo(any_box, state):
    any_box.commit(FILES)
    outside = any_box.write(any_box.home / "outside/b", "canary\n").parent
    work = Resident(any_box)
    if state == "running":
        work.start()
    work.sh(f"""mkdir -p {outside}; ln -s {outside} new; mkfifo pipe; rm .git/packed-refs .git/index
        mkfifo .git/packed-refs .git/index""")
    any_box.commit({"new/b": "user\n", "pipe": "user\n"})
    assert "new/b: " in work("sync", code=1).stderr
    assert work.sh(f"ls {outside}; rm new") == ""
    # gVisor keeps a FIFO to itself.
    assert "only the files are synced" in work("sync").stderr or any_box.tier == "gvisor"
    assert work.sh("cat new/b pipe") == "user\nuser\n"
    assert read_tree(outside) == {"b": (False, b"canary\n")}


def test_objects_that_a_link_leads_to_never_reach_the_box(cordon, work):
    other = cordon.home / "other"
    secret = cordon.host(f"""set -e; git clone -q . {other}; cd {other}; echo canary-value > s
        git add s; git commit -qm secret; git rev-parse HEAD""").stdout
    work.sh(
        f"echo {other}/.git/objects >> .git/objects/info/alternates; echo '{secret}' > .git/HEAD"
    )
    cordon.commit({"c": "new\n"})
    work("sync", code=None)
    assert "canary-value" not in work.sh("git cat-file --batch-all-objects --batch; cat a c")


def test_a_box_that_began_empty_or_whose_project_is_gone_is_refused(cordon, work):
    cordon.run("true", "--name", "blank", "--workspace-mode", "none")
    assert "began empty" in cordon("sync", "blank", code=1).stderr
    work.sh("true")
    files = work.tree()
    cordon.host("mv project moved; mkdir project", cwd=cordon.home)
    work("sync", code=1)
    assert work.tree() == files


def test_an_undo_after_a_sync_keeps_the_users_token_out_of_the_base(cordon, work):
    cordon.write(".npmrc", f"//r.test/:_authToken=canary-value\n{lines(9)}")
    work.sh("echo box >> .npmrc")
    cordon.host(edit(".npmrc", 1, "user"))
    work("apply", "--accept", ".npmrc")
    work("sync")
    work("undo")
    assert "canary-value" not in work("diff").stdout
    work("apply", "--accept", ".npmrc")
    text = (cordon.workspace / ".npmrc").read_text()
    assert "canary-value" in text and "user\n" in text and text.endswith("box\n")


def test_a_write_while_the_edits_are_being_made_is_kept(cordon, work):
    cordon.commit({f"many/{n}": "1\n" for n in range(1500)} | {"z": "1\n"})
    work.start(script="until grep -q user a; do :; done; echo meanwhile >> z; sleep 1000")
    cordon.host("for f in a many/* z; do echo user >> $f; done")
    work("sync")
    wait_for(lambda: "meanwhile" in work.sh("cat z*"), "the box's write")
    assert "user" in work.sh("cat z")


def test_a_file_that_becomes_ignored_is_not_deleted_by_a_clean_in_the_box(work):
    work.sh("true")
    work.machine.host("git rm -q --cached c; echo /c >> .gitignore; git commit -qam ignore")
    work("sync")
    work.sh("git clean -qfdx; test ! -e c")
    assert work.changes() == {}


def test_files_that_become_tracked_arrive_and_are_merged(cordon, work):
    cordon.write("cleaned.log", "1\n")
    cordon.write("edited.log", lines(9))
    work.sh(f"rm cleaned.log; {edit('edited.log', 1, 'box')}; echo box > new.log")
    cordon.host(f"{edit('edited.log', 8, 'user')}; echo user > new.log; git add -f *.log")
    assert re.findall(r"^cordon:   (\S+): ", work("sync", code=1).stderr, re.M) == ["new.log"]
    work.sh("rm new.log")
    work("sync")
    assert work.sh("cat cleaned.log new.log") == "1\nuser\n"
    assert changed_lines(work) == ["-line 1", "+box"]


def test_discarding_an_apply_names_the_checkpoint_that_has_the_work(work):
    work.sh("echo 1 > n")
    work("apply")
    work.machine.host("git clean -qf")
    (number,) = re.findall(r"checkpoint (\d+) has that work", work("sync").stderr)
    assert work.changes("--from", number) == {"n": "deleted"}


def test_a_rename_of_a_file_that_the_box_deleted_is_a_conflict(work):
    work.sh("git rm -q a; git commit -qm own")
    work.machine.host("git mv a renamed; git commit -qm theirs")
    assert "renamed: the box deleted it" in work("sync", code=1).stderr


def test_a_box_that_only_looks_at_another_branch_stays_there(cordon, work):
    cordon.host("git switch -qc feature; git commit -q --allow-empty -m f; git switch -q main")
    work.sh("git switch -q feature; git branch fix")
    cordon.host("git commit -q --allow-empty -m theirs; git branch fix/typo")
    assert work.json("sync")["commits"] == 0
    assert work.sh("git rev-parse HEAD main") == git(cordon, "rev-parse feature main") + "\n"


def test_git_catches_up_once_the_box_has_mended_it(work):
    work.sh("ln -s x .git/planted")
    work.machine.commit({"c": "new\n"})
    assert "only the files" in work("sync").stderr
    work.sh("rm .git/planted")
    work("sync")
    assert (work.log(), work.sh("git status -s; cat c")) == (["start", "start"], "new\n")


def test_a_sparse_checkout_and_a_removed_submodule_are_followed(cordon, work):
    cordon.host(f"""set -e; git -c protocol.file.allow=always submodule -q add {cordon.origin} sub
        git commit -qm sub""")
    work.sh("true")
    cordon.host("git rm -qf sub; git commit -qm gone; git sparse-checkout set nothing")
    work("sync")
    assert work.sh("git add -A; git status -s; ls") == "a\nc\n"
    cordon.host("git sparse-checkout disable")
    work("sync")
    assert work.sh("echo 1 >> src/b; git status -s") == " M src/b\n"


def test_a_filter_that_is_set_up_later_works_through_a_sync_and_a_rewind(cordon, work):
    work.sh("true")
    rot13 = "'tr a-z n-za-m'"
    cordon.host(f"""set -e; git config filter.x.clean {rot13}; git config filter.x.smudge {rot13}
        echo 'a filter=x' > .gitattributes; git add -A; git add --renormalize a
        git commit -qm x""")
    check = "touch a; git status -s; rm a; git checkout -q a; tail -1 a"
    work("sync")
    assert work.sh(check) == "line 19\n"
    number = work.checkpoint()
    cordon.host("echo more >> a; git commit -qam more")
    work("sync")
    assert work.sh(check) == "more\n"
    work.sh("rm -rf .git")
    work("rewind", "--to", number)
    assert work.sh(check) == "line 19\n"
