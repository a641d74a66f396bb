"""Git's filters, with the real git-crypt and git-lfs."""

import os

import pytest
from harness.trees import box_folder, git, hazards, read_tree, refused, statuses

BRANCH = ("apply", "--branch", "work")
SECRET = "made-up secret\n"
TOUCHED = "sleep 1; find . -path ./.git -prune -o -type f -exec touch {} +"


def with_git_crypt(machine):
    machine.host("git init -q && git-crypt init && git-crypt export-key ../key")
    attributes = "*.key filter=git-crypt diff=git-crypt\n"
    machine.commit({".gitattributes": attributes, "s.key": SECRET, "t.key": "t\n", "a": "1\n"})


def with_lfs(machine):
    machine.host("git init -q && git lfs install && git lfs track '*.bin'")
    machine.commit({"old.bin": b"\0old", "a": "1\n"})
    machine.host("git lfs push --all origin")


def fresh_clone(machine, then="true"):
    machine.host(f"""set -e; git push -q origin work
        git clone -q -b work file://{machine.origin} ../clone; cd ../clone; {then}""")
    return {path: content for path, (_, content) in read_tree(machine.home / "clone").items()}


def new_objects(machine):
    script = "git rev-list --objects main..work | cut -d' ' -f1 | git cat-file --batch"
    return machine.host(script, text=False).stdout


@pytest.mark.every_tier
def test_a_filtered_file_is_clean_in_a_box_that_has_no_key(any_box):
    with_git_crypt(any_box)
    script = f"{TOUCHED}; git status -s; echo x >> s.key; git status -s; git checkout -q s.key"
    assert any_box.run(script, "--name", "b").stdout == " M s.key\n"
    assert statuses(any_box) == {}
    key = (any_box.home / "key").read_bytes()[-40:]
    files = [path for path in box_folder(any_box, "b").rglob("*") if path.is_file()]
    assert not any(key in path.read_bytes() for path in files)
    assert key in (any_box.workspace / ".git/git-crypt/keys/default").read_bytes()


def test_an_untouched_secret_stays_encrypted_and_its_commit_keeps_its_id(any_git):
    with_git_crypt(any_git)
    script = f"{TOUCHED}; echo 2 > a; git commit -qam two; git rev-parse HEAD"
    made = any_git.run(script).stdout.strip()
    any_git(*BRANCH)
    assert git(any_git, "rev-parse work") == made
    assert git(any_git, "diff --name-only main work") == "a"


@pytest.mark.parametrize("flags", [[], ["--squash"]], ids=["commits", "squash"])
def test_git_crypt_from_an_edit_to_a_fresh_clone(any_git, flags):
    with_git_crypt(any_git)
    any_git.run("""set -e; echo secret between >> s.key; git mv t.key u.key; git commit -qam one
        echo secret last > s.key; echo secret new > n.key; git add -A; git commit -qm two
        echo secret rest > r.key""")
    any_git(*BRANCH, *flags)
    assert b"secret" not in new_objects(any_git) and b"GITCRYPT" in new_objects(any_git)
    files = fresh_clone(any_git, "git-crypt unlock ../key")
    secrets = [files[f"{name}.key"] for name in "sunr"]
    assert secrets == [b"secret last\n", b"t\n", b"secret new\n", b"secret rest\n"]


def test_the_box_cannot_choose_the_filter(cordon):
    with_git_crypt(cordon)
    mark = cordon.home / "MARK"
    cordon.host(f"git config filter.other.clean 'touch {mark}; cat'")
    cordon.run("""echo 'a filter=other' > .gitattributes; echo secret 2 | tee s.key
        echo 2 > a; git commit -qam two""")
    cordon(*BRANCH, "--accept", ".gitattributes")
    assert b"secret" not in new_objects(cordon) and not mark.exists()
    cordon.host("git checkout -q work; echo 3 > a; git add a")
    assert mark.exists()


@pytest.mark.parametrize(
    ("in_box", "on_host", "why"),
    [
        ("", "git-crypt lock", "git-crypt"),
        (
            "",
            "git config filter.git-crypt.clean false; git config filter.git-crypt.required 0",
            "1",
        ),
        ("", "echo '*.key -filter' > .gitattributes", "attributes"),
        ("git cat-file blob HEAD:t.key > s.key; echo >> s.key", "true", "encrypted"),
    ],
    ids=["locked", "failing", "changed attributes", "ciphertext"],
)
def test_what_cannot_be_filtered_is_refused_by_name(cordon, in_box, on_host, why):
    with_git_crypt(cordon)
    cordon.run(f"echo 2 | tee a s.key; {in_box}\ngit commit -qam two")
    cordon.host(on_host)
    said = refused(cordon, *BRANCH, "--accept", ".")
    assert "s.key cannot be stored" in said and why in said
    cordon(*BRANCH, "--exclude", "s.key")
    assert git(cordon, "diff --name-only main work") == "a"


def test_a_secret_that_is_renamed_out_of_its_filter_is_a_hazard(cordon):
    with_git_crypt(cordon)
    cordon.run("mv s.key plain; mv t.key u.key")
    said = refused(cordon, *BRANCH)
    assert " plain: it was renamed out" in said and "u.key" not in said


@pytest.mark.parametrize(("setup", "name"), [(with_git_crypt, "s.key"), (with_lfs, "old.bin")])
def test_a_stored_form_in_place_of_a_file_is_a_hazard(cordon, setup, name):
    setup(cordon)
    cordon.run(f"git cat-file blob HEAD:{name} | tee {name} > new-{name}; echo 2 > a")
    assert hazards(cordon) == {name, f"new-{name}"}


def test_root_runs_no_filter_that_another_user_has_set(new_machine):
    root = new_machine(as_root=True)
    with_git_crypt(root)
    root.run("echo 2 > s.key")
    root.host("chown 12 .git; git config --global safe.directory $PWD")
    assert "root runs no filter" in refused(root, *BRANCH)
    root.host("chown 0 .git")
    root(*BRANCH)


@pytest.mark.parametrize(
    "first",
    ["true", "git lfs install --skip-repo", "PATH=~/bin; hash -r"],
    ids=["as it comes", "installed again", "no git-lfs in the box"],
)
def test_lfs_from_an_edit_to_a_fresh_clone(any_git, first):
    with_lfs(any_git)
    any_git.run(f"""set -e; mkdir ~/bin; ln -s $(which git cat find touch sleep) ~/bin; {first}
        {TOUCHED}; test -z "$(git status -s)"
        printf '\\0between' > new.bin; git add -A; git commit -qm one
        printf '\\0last' > new.bin; git commit -qam two; printf '\\0rest' > rest.bin""")
    before = read_tree(any_git.workspace, folders=True)
    any_git(*BRANCH)
    assert read_tree(any_git.workspace, folders=True) == before
    assert b"\0last" not in new_objects(any_git)
    files = fresh_clone(any_git, "git checkout -q HEAD~2; cp new.bin first; git checkout -q work")
    contents = [files[name] for name in ("old.bin", "first", "new.bin", "rest.bin")]
    assert contents == [b"\0old", b"\0between", b"\0last", b"\0rest"]


def test_lfs_takes_a_pattern_that_the_box_has_added(box):
    with_lfs(box)
    box.run("""set -e; git lfs track '*.psd'; printf '\\0art' > a.psd; git add -A
        git commit -qm art; echo x >> old.bin; git checkout -q old.bin""")
    box(*BRANCH, "--accept", ".gitattributes")
    assert git(box, "log --format=%s main..work") == "art"
    assert git(box, "show work:a.psd").startswith("version")
    assert fresh_clone(box)["a.psd"] == b"\0art"


@pytest.mark.parametrize("damage", ["echo other > $f", "rm $f", "ln -sf /etc/passwd $f", "true"])
def test_an_lfs_object_comes_only_with_its_hash(cordon, damage):
    with_lfs(cordon)
    cordon.run(f"""set -e; printf '\\0between' > old.bin; git commit -qam one
        f=$(grep -rl between .git/lfs/objects); printf '\\0last' > old.bin; git commit -qam two
        {damage}""")
    if damage != "true":
        said = refused(cordon, *BRANCH)
        assert "old.bin cannot be stored" in said or "links" in said
    cordon(*BRANCH, *([] if damage == "true" else ["--squash"]))
    assert fresh_clone(cordon)["old.bin"] == b"\0last"


def test_a_filter_of_the_users_own_attributes_gets_large_and_odd_files(cordon):
    turn = "tr a-zA-Z n-za-mN-ZA-M"
    cordon.write(cordon.home / ".config/git/attributes", "*.r filter=turn\n")
    cordon.host(f"for s in clean smudge; do git config --global filter.turn.$s '{turn}'; done")
    large = os.urandom(100_000).hex()
    cordon.commit({"-a 'b'.r": "abc\n", "d/large.r": large, "empty.r": ""})
    script = f"{TOUCHED}; git status -s; echo abc >> d/large.r; git commit -qam more"
    assert cordon.run(script).stdout == ""
    cordon(*BRANCH)
    assert git(cordon, "cat-file blob work:d/large.r").endswith("nop")
    assert fresh_clone(cordon)["d/large.r"].decode() == f"{large}abc\n"
