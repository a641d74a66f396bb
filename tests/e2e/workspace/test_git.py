"""A box's git follows the user's symbolic refs and settings, as the host's does."""

import pytest
from harness.gits import using_git
from harness.trees import git, hazards, statuses

REFUSING_HOOK = "#!/bin/sh\necho the hook refuses >&2; exit 1\n"
COMMIT = "git commit -q --allow-empty -m next"
SYMBOLIC_REFS = "git for-each-ref --format='%(refname) %(symref) %(objectname)'"


@pytest.fixture
def with_git_2_52(cordon):
    with using_git(cordon, "2.52"):
        yield cordon


def test_symbolic_refs_stay_symbolic(any_box):
    any_box.commit({"a": "1\n"})
    any_box.host("git symbolic-ref refs/heads/old/name refs/heads/main")
    assert any_box.run(SYMBOLIC_REFS).stdout == any_box.host(SYMBOLIC_REFS).stdout
    script = f"""set -e; git symbolic-ref refs/remotes/origin/HEAD
        {COMMIT}; git pack-refs --all; git log -1 --format=%s old/name
        git remote set-head origin -d; git branch old/other; git branch -r"""
    assert any_box.run(script).stdout.split() == ["refs/remotes/origin/main", "next", "origin/main"]
    assert git(any_box, "symbolic-ref refs/remotes/origin/HEAD") == "refs/remotes/origin/main"


@pytest.mark.parametrize(
    "setting",
    [
        "core.hooksPath tools/hooks",
        "--global core.hooksPath tools/hooks",
        "core.hooksPath $PWD/tools/hooks",
        "core.hooksPath '~/project/tools/hooks'",
        "core.hooksPath ~/link/tools/hooks",
    ],
)
def test_the_projects_hooks_run_in_the_box(cordon, setting):
    cordon.write("tools/hooks/pre-commit", REFUSING_HOOK, 0o755)
    cordon.commit({"sub/a": "1\n"})
    cordon.host(f"ln -s project ~/link; git config {setting}")
    script = f"cd sub; {COMMIT} || {COMMIT} --no-verify"
    assert cordon.run(script).stderr.startswith(cordon.host(script).stderr)
    assert "the hook refuses" in cordon.run(COMMIT, code=1).stderr


def test_huskys_ignored_hooks_run_in_the_box_and_never_on_the_host(box):
    box.commit({".husky/pre-commit": REFUSING_HOOK, "secret": "s"})
    box.write(".husky/_/.gitignore", "*\n")
    box.write(".husky/_/pre-commit", '#!/bin/sh\nsh "$(dirname "$0")/../pre-commit"\n', 0o755)
    box.host("git config core.hooksPath .husky/_")
    canary = box.root / "ran"
    for hook in ("post-index-change", "reference-transaction"):
        box.write(f".husky/_/{hook}", f"#!/bin/sh\ntouch {canary} 2>/dev/null || :\n", 0o755)
    policy = box.policy({"files": {"hide": ["secret"]}})
    script = f"{COMMIT} || {{ date > new; git add new; {COMMIT} --no-verify; date > rest; }}"
    assert "the hook refuses" in box.run(script, "--policy", policy).stderr
    box("apply", "--branch", "work")
    box("apply")
    assert not canary.exists()
    git(box, "branch control")
    assert canary.exists()


@pytest.mark.parametrize("value", ["~/hooks", "../hooks"])
def test_hooks_outside_the_workspace_are_not_lent(cordon, value):
    cordon.commit({"a": "1\n"})
    cordon.write(cordon.home / "hooks/pre-commit", REFUSING_HOOK, 0o755)
    cordon.host(f"git config --global core.hooksPath '{value}'")
    assert "the hook refuses" in cordon.host(COMMIT, code=1).stderr
    cordon.run(f"test ! -e ~/hooks && {COMMIT}")


@pytest.mark.parametrize(
    ("value", "ignored"),
    [("~/rules", "named"), (":(optional)~/rules", "named"), (":(optional)~/missing", "usual")],
)
def test_the_ignore_rules_are_those_that_git_reads(with_git_2_52, value, ignored):
    cordon = with_git_2_52
    cordon.commit({"a": "1\n"})
    cordon.write(cordon.home / "rules", "named\n")
    cordon.write(cordon.home / ".config/git/ignore", "usual\n")
    cordon.host(f"git config --global core.excludesFile '{value}'")
    script = "touch named usual; git check-ignore named usual"
    assert cordon.run(script).stdout == f"{ignored}\n"
    assert set(statuses(cordon)) == {"named", "usual"} - {ignored}
    assert cordon.host(script).stdout == f"{ignored}\n"


def test_an_optional_folder_of_hooks_runs_and_is_a_hazard_even_while_missing(with_git_2_52):
    cordon = with_git_2_52
    cordon.commit({"a": "1\n"})
    cordon.host("git config core.hooksPath ':(optional)checks'")
    script = f"mkdir -p checks; date | tee checks/pre-push other; {COMMIT}"
    cordon.run(script)
    assert hazards(cordon) == {"checks/pre-push"}
    cordon.write("checks/pre-commit", REFUSING_HOOK, 0o755)
    assert "the hook refuses" in cordon.run(script, code=1).stderr
    assert hazards(cordon) == {"checks/pre-push"}


def test_a_setting_that_the_repository_overrides_can_be_set_again(cordon):
    cordon.commit({"a": "1"})
    cordon.host("git config user.name Local")
    script = "git config user.name; git config user.name New; git config user.name"
    assert cordon.run(script).stdout == "Local\nNew\n"
