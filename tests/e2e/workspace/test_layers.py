"""A large ignored folder can be removed and moved as a plain one can."""

import shutil

import pytest
from harness.trees import box_folder, read_tree, refused, statuses

RENAME = """python3 -c 'import os; os.rename("app/deps/p", "app/deps/q")'"""
# Runs its arguments as some container runtimes do: with a seccomp listener.
UNDER_A_LISTENER = """
import ctypes, subprocess, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
seccomp.seccomp_rule_add(rules, 0x7FC00000, seccomp.seccomp_syscall_resolve_name(b"acct"), 0)
assert seccomp.seccomp_load(rules) == 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


def with_layer(machine):
    machine.commit({".gitignore": "deps/\n", "app/main": "m\n"})
    machine.host("mkdir -p app/deps/p; cd app/deps; echo old > p/f; seq 600 | xargs touch")
    return machine


def again(machine, script):
    return machine.run(script, "--name", "b").stdout


@pytest.mark.every_tier
@pytest.mark.parametrize("path", ["app/deps", "$PWD/app/deps/"])
def test_it_can_be_removed_and_made_again(any_box, path):
    with_layer(any_box)
    again(any_box, f"set -e; rm -rf {path}; mkdir app/deps; echo new > app/deps/1")
    assert again(any_box, "ls app/deps") == "1\n"
    changes = statuses(any_box, "--ignored")
    assert (changes.pop("app/deps/1"), set(changes.values())) == ("modified", {"deleted"})
    any_box("apply", "--ignored")
    assert read_tree(any_box.workspace / "app/deps") == {"1": (False, b"new\n")}


def test_its_removal_reaches_the_user_only_when_asked_for(box):
    with_layer(box)
    assert again(box, "rm -r app; ls") == again(box, "ls") == ""
    assert statuses(box) == {"app/main": "deleted"}
    box("apply")
    assert len(read_tree(box.workspace / "app/deps")) == 601
    assert len(statuses(box, "--ignored")) == 601


def test_it_is_not_removed_or_replaced_while_it_holds_files(box):
    with_layer(box)
    script = """mkdir empty other; rmdir app/deps 2>&1; mv -T empty app/deps; cat app/deps/p/f
        mv -T empty other && rmdir other && ls"""
    refusal, *rest = again(box, script).splitlines()
    assert "not empty" in refusal and rest == ["old", "app"]


def test_it_moves_with_the_folder_above_it(any_box):
    with_layer(any_box)
    script = "cd app/deps; echo new > n; rm 1; cd ../..; mv app moved; mkdir -p app/deps"
    again(any_box, script)
    seen = again(any_box, "ls app/deps; cd moved/deps; cat n p/f; ls | wc -l; echo later >> n")
    assert seen == "new\nold\n601\n"
    expected = read_tree(any_box.workspace / "app/deps") | {"n": (False, b"new\nlater\n")}
    del expected["1"]
    any_box("apply", "--ignored")
    assert read_tree(any_box.workspace / "moved/deps") == expected
    assert read_tree(any_box.workspace / "app") == {}


def test_what_is_moved_to_a_name_that_is_not_ignored_is_in_the_diff(new_machine):
    machine = with_layer(new_machine("gvisor"))
    again(machine, "mv app/deps vendor; rm -r vendor/p; mkdir vendor/p; echo new > vendor/p/g")
    machine("apply")
    assert len(read_tree(machine.workspace / "vendor")) == 601
    assert read_tree(machine.workspace / "vendor/p") == {"g": (False, b"new\n")}


def test_the_box_cannot_look_into_the_guard(cordon):
    script = """grep -c as-layer-guard /proc/2/cmdline; ls /proc/$$/root/ > /dev/null
        { ls /proc/2/root/; cat /proc/2/environ; } 2>&1 | sed 's/.*: //'"""
    assert again(with_layer(cordon), script) == "1\nPermission denied\nPermission denied\n"


def test_it_is_copied_where_it_cannot_be_guarded(box):
    run = ["python3", "-c", UNDER_A_LISTENER, box.program, "run", "--tier", box.tier]
    with_layer(box).execute([*run, "--", "sh", "-ec", f"{RENAME}; rm -r app/deps"])
    again(box, "true")
    assert "start a new box" in box.execute([*run, "--name", "b"], code=125).stderr


def test_a_layer_from_before_mount_points_had_numbers_opens_whole(cordon):
    again(with_layer(cordon), "echo new > app/deps/p/f")
    folder = box_folder(cordon, "b")
    (folder / "layer-0/numbered").unlink()
    shutil.rmtree(folder / "copy/app/deps")
    cordon.host(f"mkdir {folder}/copy/app/deps")
    assert statuses(cordon, "--ignored") == {"app/deps/p/f": "modified"}
    assert again(cordon, "mv app moved; ls moved/deps | wc -l") == "601\n"
    assert again(cordon, "cat moved/deps/p/f") == "new\n"


@pytest.mark.parametrize("pattern", ["deps", "app/deps/", "app", "app/deps/**", "app/deps/p"])
def test_files_copy_makes_a_plain_folder(box, pattern):
    with_layer(box)
    assert "cross-device" in box.run(RENAME, code=1).stderr
    policy = box.policy({"files": {"copy": [pattern]}})
    assert box.run(f"{RENAME} && cat app/deps/q/f", "--policy", policy).stdout == "old\n"
    assert (statuses(box), statuses(box, "--ignored")) == ({}, {"app/deps/q/f": "renamed"})


def test_files_copy_hides_what_is_hidden_and_cannot_be_added_later(cordon):
    with_layer(cordon).write("app/deps/p/.env", "CANARY")
    policy = ("--policy", cordon.policy({"files": {"copy": ["deps"]}}))
    assert cordon.run("ls -A app/deps/p", "--name", "a", *policy).stdout == "f\n"
    cordon.run("true", "--name", "a", *policy)
    again(cordon, "true")
    assert "files.copy" in cordon.run("true", "--name", "b", *policy, code=125).stderr


@pytest.mark.parametrize(
    "replace",
    [
        "mv ~/download/p/f app/deps/p/f",
        "rm -r app/deps/p; mv ~/download/p app/deps/p",
        "rm -r app/deps; mv ~/download app/deps",
    ],
)
def test_an_older_file_that_the_user_moved_there_is_a_conflict(cordon, replace):
    with_layer(cordon).host("mkdir -p ~/download/p; echo download > ~/download/p/f")
    again(cordon, "echo box >> app/deps/p/f")
    for _ in range(2):
        cordon("apply", "--ignored")
        cordon("undo")
    cordon.host(replace)
    assert " app/deps/p/f: you changed it" in refused(cordon, "apply", "--ignored")
