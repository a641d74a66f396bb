"""Cordon uses another user's repository only if git does."""

import contextlib

import pytest
from harness import gits
from harness.machine import ORDINARY_UID

SECRET = "made-up-secret-of-root"
GIVE_AWAY = f"chown -hR {ORDINARY_UID}"
TRUST = "git config --global --add safe.directory"
REFUSAL = "which another user owns"


@pytest.fixture(params=["system-git", "current-git"])
def root(request, new_machine):
    machine = new_machine(as_root=True)
    is_current = request.param == "current-git"
    with gits.using_git(machine, gits.CURRENT) if is_current else contextlib.nullcontext():
        yield machine


def name_roots_file_as_rules(root, repository="."):
    private = root.write(root.home / "private", f"{SECRET}\n", 0o600)
    root.host(f"git -C {repository} config core.excludesFile {private}")


@pytest.mark.parametrize("part", [".", ".git"])
def test_another_users_repository_is_refused_until_the_advice_is_followed(root, part):
    root.commit({"a": "1\n"})
    name_roots_file_as_rules(root)
    root.host(f"chown {ORDINARY_UID} {part}")
    root.host("git status", code=128)
    refused = root.run("cat .git/info/exclude", code=125)
    assert REFUSAL in refused.stderr and SECRET not in refused.stdout
    root.host(refused.stderr.split("`")[1])
    assert SECRET in root.run("cat .git/info/exclude").stdout


def test_sudo_and_settings_in_the_environment_count_as_they_do_for_git(root):
    root.commit({"a": "1\n"})
    root.host(f"git config safe.directory '*'; {GIVE_AWAY} .")
    setting = {"GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": str(root.workspace)}
    for env, is_trusted in [
        ({}, False),
        ({"SUDO_UID": "12"}, False),
        ({"SUDO_UID": str(ORDINARY_UID)}, True),
        ({"GIT_CONFIG_COUNT": "1", **setting}, True),
    ]:
        root.host("git status", env=env, code=0 if is_trusted else 128)
        root.run("git status", env=env, code=0 if is_trusted else 125)


def test_another_users_repository_in_the_workspace_is_a_plain_folder(root):
    root.commit({"a": "1\n"})
    root.host("git init -q inner; touch inner/f")
    name_roots_file_as_rules(root, "inner")
    root.host(f"{GIVE_AWAY} inner")
    assert REFUSAL in root.run("test -e inner/f && test ! -e inner/.git").stderr
    root.host(f"{TRUST} $PWD/inner")
    assert SECRET in root.run("cat inner/.git/info/exclude").stdout


def test_another_users_repository_around_the_workspace_gives_no_rules(root):
    root.commit({"part/a": "1\n", ".gitignore": "*.log\n"})
    root.host(f"{GIVE_AWAY} .")
    assert REFUSAL in root.run("touch x.log", "--workspace", "part", "--name", "without").stderr
    assert root.json("diff", "without")["ignored"] == 0
    root.host(f"{TRUST} $PWD")
    root.run("touch x.log", "--workspace", "part", "--name", "with")
    assert root.json("diff", "with")["ignored"] == 1


@pytest.mark.parametrize("flags", [[], ["--branch", "work"]], ids=["files", "branch"])
def test_nothing_is_applied_to_a_repository_that_has_become_another_users(root, flags):
    root.commit({"a": "1\n"})
    root.run("echo 2 > a")
    root.host(f"{GIVE_AWAY} .")
    assert REFUSAL in root("apply", *flags, code=1).stderr
    root.host(f"{TRUST} $PWD")
    root("apply", *flags)
