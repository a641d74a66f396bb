"""What a box is given: its copy of the workspace, and its own git."""

import os
import subprocess

import pytest
from harness.machine import require, wait_for
from harness.trees import box_folder, box_tree, git, lines, read_tree, refused, statuses

MANY = "mkdir -p {0} && cd {0} && seq 600 | xargs touch"


def test_a_commit_in_a_linked_work_tree_comes_back(box):
    box.commit({"a": "1\n"})
    box.host("git worktree add -q ../side")
    side, refs = box.home / "side", git(box, "show-ref")
    box.run("date > n; git add n; git commit -qm n; git branch | grep -x '. side'", cwd=side)
    assert git(box, "show-ref") == refs
    box("apply", "--branch", "work", cwd=side)
    assert git(box, "log --format=%s,%an work").splitlines() == ["n,Test", "start,Test"]


def test_links_stay_links_when_the_workspace_is_entered_through_one(box):
    box.commit({"scripts/hooks/pre-commit": "#!/bin/sh\n"})
    box.host(
        "rm -r .git/hooks; ln -s ../scripts/hooks .git/hooks; ln -s scripts l; ln -s project ../in"
    )
    script = f"cd ../in && {box.program} run --tier {box.tier} -- readlink l"
    assert box.host(script).stdout == "scripts\n"
    assert statuses(box) == {}


def test_a_clean_repository_is_clean_inside_and_untouched_outside(any_box):
    any_box.commit({"a": "1\n", "d/b": "2\n", ".gitignore": "deps\n"})
    any_box.host(MANY.format("deps"))
    before = read_tree(any_box.workspace, folders=True)
    assert any_box.run("git add -A; git status --porcelain").stdout == ""
    script = "touch new deps/new; echo ready; sleep 600"
    running = any_box.start("run", "--tier", any_box.tier, "--", "sh", "-c", script)
    assert running.stdout.readline() == "ready\n"
    running.kill()
    wait_for(lambda: not any_box.json("ps"))
    assert read_tree(any_box.workspace, folders=True) == before
    assert statuses(any_box, "--ignored") == {"new": "added", "deps/new": "added"}


def test_a_folder_of_the_hosts_can_be_renamed(box):
    box.commit({"src/a.c": lines(20)})
    box.run("git mv src lib")
    (change,) = box.json("diff")["changes"]
    assert change == {"path": "lib/a.c", "old_path": "src/a.c", "status": "renamed", "hazard": None}


def test_hidden_and_ignored_folders_are_not_copied(box):
    box.commit({".gitignore": "deps/\n"})
    box.host(f"({MANY.format('deps/x')}); ({MANY.format('private')}); ({MANY.format('plain')})")
    policy = box.policy({"files": {"hide": ["private/**"]}})
    result = box.run("ls deps/x | wc -l; ls", "--policy", policy, "--name", "b")
    assert result.stdout.split() == ["600", "deps", "plain"]
    assert {path.split("/")[0] for path in box_tree(box, "b")} == {".gitignore", "plain"}


@pytest.mark.parametrize(
    ("outer", "inner", "is_copied"),
    [("deps/**", None, False), ("", "*", False), ("", "*\n!7", True), ("deps/*", "!7", True)],
)
def test_a_folder_whose_contents_are_all_ignored_is_not_copied(cordon, outer, inner, is_copied):
    cordon.commit({".gitignore": outer})
    cordon.host(MANY.format("deps"))
    if inner:
        cordon.write("deps/.gitignore", inner)
    cordon.run("echo x | tee deps/7 deps/8", "--name", "b")
    assert ("deps/1" in box_tree(cordon, "b")) == is_copied
    assert list(statuses(cordon)) == ["deps/7"] * is_copied
    assert list(statuses(cordon, "--ignored")) == ["deps/7", "deps/8"]


def test_changes_in_a_large_ignored_folder_come_back_only_when_asked_for(any_box):
    any_box.commit({".gitignore": "deps/\n"})
    any_box.host(f"{MANY.format('deps')}; mkdir gone remade; echo old | tee 1 gone/f remade/f")
    before = read_tree(any_box.workspace)
    script = "cd deps; echo new > 1; rm -r 2 gone remade; mkdir remade; date > remade/g; touch 3"
    any_box.run(script, "--name", "b")
    assert any_box.run("cat deps/1; ls deps/remade", "--name", "b").stdout == "new\ng\n"
    assert (any_box.json("diff")["ignored"], statuses(any_box)) == (5, {})
    expected = dict.fromkeys(["deps/2", "deps/gone/f", "deps/remade/f"], "deleted")
    expected |= {"deps/1": "modified", "deps/remade/g": "added"}
    assert statuses(any_box, "--ignored") == expected
    any_box("apply", "--ignored")
    assert (any_box.workspace / "deps/1").read_text() == "new\n"
    assert statuses(any_box, "--ignored") == {}
    any_box("undo")
    assert read_tree(any_box.workspace) == before
    any_box.write("deps/1", "the user's\n")
    any_box("diff", "--ignored")
    assert "deps/1" in refused(any_box, "apply", "--ignored")
    any_box("apply", "--ignored", "--exclude", "deps/1")


def test_a_large_ignored_folder_can_be_emptied_and_filled_again(box):
    box.commit({".gitignore": "deps/\n"})
    box.host(MANY.format("deps"))
    box.run("rm -rf deps; mkdir -p deps; echo x > deps/fresh", "--name", "b")
    assert box.run("ls deps", "--name", "b").stdout == "fresh\n"
    assert statuses(box, "--ignored")["deps/fresh"] == "added"
    box.host("rm -r deps")
    assert box.run("ls deps", "--name", "b").stdout == "fresh\n"


def test_hide_and_show(cordon):
    cordon.commit({".env.example": "e", "secrets/key": "k", "secrets/open": "o", "old/x": "x"})
    for name in [".env", "sub/.env.local", ".env.test", "a.pem", "venv/.env/bin"]:
        cordon.write(name, "untracked")
    hide = {"hide": ["secrets/**", "*.pem", "old/"], "show": [".env.test", "secrets/open"]}
    script = "git status -s -uno; git commit -qam none --allow-empty; find * .env* -type f | sort"
    seen = cordon.run(script, "--policy", cordon.policy({"files": hide})).stdout.split()
    assert seen == [".env.example", ".env.test", "secrets/open", "venv/.env/bin"]
    assert statuses(cordon) == {}
    cordon("apply", "--branch", "b")
    assert git(cordon, "diff main b") == ""
    assert cordon.run("cat secrets/key").stdout == "k"


def test_a_large_ignored_folder_does_not_bring_what_is_hidden(cordon):
    cordon.commit({".gitignore": "/*/\n"})
    for folder in ["named", "app", "clone"]:
        cordon.host(MANY.format(f"{folder}/many"))
    cordon.write("named/deep/er/key", "CANARY")
    cordon.write("app/.env", "CANARY")
    cordon.host("cd clone; git init -q; git remote add origin https://CANARY@git.test/r")
    assert len(cordon.host("grep -rl CANARY .").stdout.split()) == 3
    policy = cordon.policy({"files": {"hide": ["named/deep/er/key"]}})
    script = "grep -rl CANARY .; ls */many/600"
    seen = cordon.run(script, "--policy", policy, "--name", "b").stdout.split()
    assert seen == ["app/many/600", "clone/many/600", "named/many/600"]
    assert not (box_folder(cordon, "b") / "copy/app/many/600").exists()


def test_a_git_folder_under_another_name_stays_behind(cordon):
    cordon.host("git init -q --separate-git-dir .bare; git remote add o https://CANARY@git.test/r")
    assert cordon.host("grep -rl CANARY .").stdout == "./.bare/config\n"
    script = "grep -rl CANARY .; git remote; mkdir .bare; date > .bare/packed-refs"
    assert cordon.run(script).stdout == "o\n"
    assert ".bare/packed-refs" in refused(cordon, "apply")


def test_a_box_cannot_overwrite_what_was_hidden_from_it(cordon):
    cordon.write(".env", "REAL=1\n")
    cordon.run("echo FAKE=1 > .env")
    assert ".env" in refused(cordon, "apply")


def test_gits_credentials_stay_behind(cordon):
    cordon.commit({"a": "1", "inner/b": "2"})
    settings = """git config remote.origin.url https://bot:CANARY@git.test/r.git
        git remote add token 'https://CANARY@git.test/t.git?key=CANARY'
        git remote add ssh git@git.test:s.git
        git config http.extraheader 'Authorization: CANARY'
        git config credential.helper '!echo CANARY'
        git config url.https://CANARY@git.test/.insteadOf x:
        echo https://CANARY@git.test > .git/FETCH_HEAD"""
    cordon.host(f"{settings}\ncd inner; git init -q\n{settings}")
    assert cordon.host("grep -rl CANARY .").stdout
    script = "grep -rl CANARY .; git config user.email; cd inner; git remote -v | grep fetch"
    assert cordon.run(script).stdout.split() == [
        "test@example.test",
        *["origin", "https://git.test/r.git", "(fetch)"],
        *["ssh", "git@git.test:s.git", "(fetch)"],
        *["token", "https://git.test/t.git", "(fetch)"],
    ]


def test_a_submodule_works_inside_and_its_files_come_back(box):
    box.commit({"a": "1\n"})
    box.host("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ~/lib lib")
    box.host("git commit -qm lib")
    script = "git status -s; git -C lib log --format=%s; echo 2 > lib/a; git status -s"
    assert box.run(script).stdout.lower().split() == ["start", "m", "lib"]
    assert statuses(box) == {"lib/a": "modified"}
    assert "submodules" in box("apply", "--branch", "b").stderr
    assert git(box, "diff main b") == ""
    box("rm", code=1)
    box("apply")
    assert git(box, "-C lib status -s") == "M a"


def test_a_git_file_cannot_bring_in_another_repository(cordon):
    cordon.host("git init -q ../other; git -C ../other commit -qm private --allow-empty")
    cordon.write("unpacked/.git", f"gitdir: {cordon.home}/other/.git\n")
    assert "private" in git(cordon, "-C unpacked log")
    assert "private" not in cordon.run("git -C unpacked log", code=128).stdout


@pytest.mark.parametrize(
    "clone",
    [
        "git clone -q --depth 1 file://$PWD ../c",
        "git clone -q --shared . ../c",
        "git clone -q . ../c; git -C ../c checkout -q --detach",
        "git clone -q . ../c; git -C ../c update-index --split-index",
        "git clone -q --sparse . ../c",
        "git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../c",
        "git init -q --object-format=sha256 ../c; cd ../c; echo 2 >a; git add a; git commit -qm a",
        "git init -q ../c",
        "git init -q --separate-git-dir ../elsewhere ../c",
    ],
)
def test_every_kind_of_repository(cordon, clone):
    cordon.commit({"a": "1\n", "d/b": "1\n"})
    cordon.commit({"a": "2\n"})
    cordon.host(clone)
    there = {"cwd": cordon.home / "c"}
    script = "git status -s; echo 3 > a; git add a; git commit -qm three; echo 4 > rest"
    assert cordon.run(script, **there).stdout == ""
    cordon("apply", "--branch", "work", **there)
    assert git(cordon, "show work:a work:rest", **there).split() == ["3", "4"]
    git(cordon, "fsck --full", **there)
    cordon("apply", **there)
    assert (cordon.home / "c/a").read_text() == "3\n"


def test_the_base_is_the_file_and_not_gits_filtered_blob(cordon):
    cordon.host("git init -q; git config filter.lfs.clean 'echo pointer'")
    attributes = "*.bin filter=lfs\n*.txt text eol=crlf\n"
    cordon.commit({".gitattributes": attributes, "m.bin": lines(9), "t.txt": "a\r\nb\r\n"})
    cordon.run("echo end >> m.bin; printf 'c\\r\\n' >> t.txt")
    assert "pointer" not in cordon("diff").stdout
    cordon("apply", "--branch", "b", "--exclude", "m.bin")
    assert cordon.host("git show b:t.txt", text=False).stdout == b"a\nb\nc\n"
    cordon("apply")
    assert (cordon.workspace / "m.bin").read_text() == lines(9) + "end\n"
    assert (cordon.workspace / "t.txt").read_bytes() == b"a\r\nb\r\nc\r\n"


def test_a_folder_with_no_git(box):
    box.write("a", lines(9))
    box.write(".gitignore", "new\n")
    box.run("test ! -e .git; echo end >> a; touch new")
    box.write("a", "top\n" + lines(9))
    assert "without --branch" in refused(box, "apply", "--branch", "b")
    box("apply")
    assert (box.workspace / "a").read_text() == f"top\n{lines(9)}end\n"
    assert (box.workspace / "new").exists()


def test_a_start_from_a_subfolder_takes_the_whole_work_tree(cordon):
    cordon.commit({"top": "1\n", "sub/a": "1\n"})
    sub = cordon.workspace / "sub"
    cordon.run("rm a; echo 2 > ../top", cwd=sub)
    cordon("apply", cwd=sub)
    assert read_tree(cordon.workspace) == {"top": (False, b"2\n")}
    assert sub.is_dir()


def test_a_workspace_inside_a_repository_keeps_its_ignore_rules(cordon):
    cordon.commit({".gitignore": "*.o\n/sub/out\n", "sub/.env.example": "e", "sub/a.c": "1"})
    cordon.host("touch sub/kept.o; git add -f sub/kept.o")
    script = "test ! -e .git; cat .env.example; mkdir out; touch out/f a.o b.c; date > kept.o"
    assert cordon.run(script, "--workspace", "sub", "--name", "b").stdout == "e"
    assert statuses(cordon, "b") == {"b.c": "added", "kept.o": "modified"}


def test_what_cannot_be_copied_is_passed_over_and_is_no_deletion(cordon):
    cordon.host("mkfifo pipe; mkdir shut; touch shut/f locked ok; chmod 0 shut locked")
    result = cordon.run("find . -type f -o -type p")
    assert result.stdout == "./ok\n"
    assert "2 in all" in result.stderr
    assert statuses(cordon) == {}


def test_a_huge_sparse_file_of_the_users_stays_sparse(cordon):
    cordon.host("truncate -s 200G disk.img; echo end >> disk.img; truncate -s 9M holes")
    assert cordon.run("tail -c 4 disk.img; echo x >> holes", "--name", "b").stdout == "end\n"
    assert (box_folder(cordon, "b") / "copy/disk.img").stat().st_blocks < 1000
    assert statuses(cordon) == {"holes": "modified"}
    cordon("diff")


def test_boxes_of_one_workspace_share_their_base(cordon):
    cordon.write("big", os.urandom(1 << 20))
    for name in "abc":
        cordon.write("small", name)
        cordon.run("echo more >> big", "--name", name)
    packs = {
        pack.stat().st_ino: pack.stat().st_size for pack in cordon.state.glob("*/*/contents/*")
    }
    assert sum(packs.values()) < 2 << 20
    cordon("rm", "--force", "a", "b")
    assert "GIT binary patch" in cordon("diff", "c").stdout


@pytest.mark.parametrize("kind", ["tmpfs", "overlay"])
def test_a_state_folder_on_another_file_system(box, kind):
    require(os.geteuid() == 0, "root, to mount")
    for name in ["mounted", "lower", "upper", "work"]:
        (box.root / name).mkdir()
    layers = ",".join(f"{name}dir={box.root / name}" for name in ["lower", "upper", "work"])
    options = layers if kind == "overlay" else "size=64m"
    subprocess.run(["mount", "-t", kind, "-o", options, kind, box.root / "mounted"], check=True)
    try:
        box.env["CORDON_HOME"] = str(box.own(box.root / "mounted") / "state")
        box.commit({"a": "1\n", ".gitignore": "deps\n"})
        box.host(MANY.format("deps"))
        box.run("echo 2 > a; git commit -qam two; echo x > deps/1")
        box("apply", "--branch", "b")
        box("apply", "--ignored")
        assert git(box, "show b:a") == "2"
        assert (box.workspace / "deps/1").read_text() == "x\n"
    finally:
        subprocess.run(["umount", "-l", box.root / "mounted"], check=True)
