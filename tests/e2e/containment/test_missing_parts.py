"""When a layer cannot be set up, the command does not run, and nothing weaker is tried."""

import shutil
from pathlib import Path

import pytest
from harness.machine import BUILD

WITHOUT_SYSCALL = (Path(__file__).parents[1] / "harness/without_syscall.py").read_text()


def refused(box, *flags, prefix=(), tier=None):
    """Runs a box that must not start, and gives what Cordon said."""
    command = [box.program, "run", "--tier", tier or box.tier, *flags, "echo", "ran"]
    result = box.execute([*prefix, *command], code=125)
    assert result.stdout == ""
    assert box.json("ps", "--all") == []
    return result.stderr


def lacking(syscall):
    return ["python3", "-c", WITHOUT_SYSCALL, syscall]


def with_runsc(cordon, script):
    runsc = cordon.write(cordon.root / "runsc", f"#!/bin/sh\n{script}\n", mode=0o755)
    return "--policy", cordon.policy({"engines": {"runsc": str(runsc)}})


def test_a_missing_runsc(cordon):
    policy = cordon.policy({"engines": {"runsc": "/nonexistent/runsc"}})
    said = refused(cordon, "--policy", policy, tier="gvisor")
    assert "/nonexistent/runsc" in said and "scripts/setup" in said


def test_a_runsc_that_is_too_old(cordon):
    said = refused(cordon, *with_runsc(cordon, "echo runsc version 0.0~20221219.0"), tier="gvisor")
    assert "too old" in said and "20240729" in said


def test_a_program_that_is_not_runsc(cordon):
    assert "does not answer" in refused(cordon, *with_runsc(cordon, "echo hello"), tier="gvisor")


def test_an_engine_that_fails_is_quoted(cordon):
    script = '[ "$1" != --version ] || exec echo runsc version release-20250101.0; echo woe >&2'
    assert "woe" in refused(cordon, *with_runsc(cordon, script), tier="gvisor")


def test_runsc_finds_the_programs_that_come_with_it(cordon):
    script = """#!/bin/sh
        [ "$1" != --version ] || exec echo runsc version release-20261123.0
        exec "${0%/*}/gvisor-bin/gvisor_sentry"
    """
    runsc = cordon.write(cordon.root / "release/runsc", script, mode=0o755)
    cordon.write(runsc.parent / "gvisor-bin/gvisor_sentry", "#!/bin/sh\necho found\n", mode=0o755)
    policy = cordon.policy({"engines": {"runsc": str(runsc)}})
    assert "last words were: found" in cordon("run", "--policy", policy, "true", code=125).stderr


def test_runsc_is_never_looked_for_in_path(cordon):
    cordon.write(cordon.root / "bin/runsc", f"#!/bin/sh\ntouch {cordon.root}/ran\n", mode=0o755)
    env = {"PATH": f"{cordon.root}/bin:/usr/bin"}
    cordon("run", "true", env=env)
    assert not (cordon.root / "ran").exists()
    cordon.host("runsc", env=env)
    assert (cordon.root / "ran").exists()


def test_no_user_namespaces(box):
    def limited_to(count):
        limit = f"echo {count} > /proc/sys/user/max_user_namespaces"
        drop = 'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
        return ["unshare", "-c", "--keep-caps", "sh", "-c", f"{limit} && {drop}", "sh"]

    said = refused(box, prefix=limited_to(0))
    assert "user namespaces" in said and "max_user_namespaces" in said
    box.execute([*limited_to(99), box.program, "run", "--tier", box.tier, "true"])


@pytest.mark.parametrize(
    ("syscall", "cause"),
    [("landlock_create_ruleset", "Landlock"), ("seccomp", "seccomp"), ("pivot_root", "root")],
)
def test_a_kernel_that_lacks_a_layer(box, syscall, cause):
    assert cause in refused(box, prefix=lacking(syscall))


def test_a_kernel_that_lacks_only_what_is_not_needed(box):
    box.execute([*lacking("acct"), box.program, "run", "--tier", box.tier, "true"])


@pytest.mark.parametrize("helper", ["cordon-init", "cordon-gate", "cordon-monitor"])
def test_a_missing_helper(cordon, helper):
    folder = cordon.root / "programs"
    folder.mkdir()
    for program in BUILD.glob("cordon*"):
        if program.is_file() and program.name != helper:
            shutil.copy(program, folder)
    cordon.program = folder / "cordon"
    assert helper in refused(cordon)
    shutil.copy(BUILD / helper, folder)
    cordon.run("true")


def test_a_policy_that_does_not_parse(cordon):
    policy = cordon.policy("tier: process\nnetwrk: {}\n")
    assert f"{policy}:2" in refused(cordon, "--policy", policy)


def test_a_secret_that_is_not_in_the_vault(cordon):
    policy = cordon.policy({"secrets": {"api": {"env": "KEY"}}})
    assert "cordon secret set api" in refused(cordon, "--policy", policy)
    cordon("secret", "set", "api", input="made-up-key-0001")
    cordon.run("true", "--policy", policy)


def test_a_vault_secret_in_the_environment(cordon):
    cordon("secret", "set", "api", input="made-up-key-0001")
    said = refused(cordon, "--env", "TOKEN=made-up-key-0001")
    assert "TOKEN" in said and "made-up-key" not in said
    cordon.run("true", "--env", "TOKEN=another-value")


@pytest.mark.parametrize(
    "flags",
    [
        ("--detatch",),
        ("--name", "a/b"),
        ("--name", ""),
        ("--publish", "80:x"),
        ("--time", "soon"),
        ("--workspace-mode", "live"),
        ("--workspace", "/nonexistent"),
        ("--read", "/nonexistent"),
    ],
)
def test_bad_usage(cordon, flags):
    assert refused(cordon, *flags).startswith("cordon: ")


def test_a_namespaces_own_root_is_an_ordinary_user(box):
    box.execute(["unshare", "-r", box.program, "run", "--tier", box.tier, "touch", "f"])
    box.execute(["unshare", "-r", box.program, "apply"])
    assert (box.workspace / "f").exists()


def test_the_hosts_root_with_no_other_uid_is_refused(new_machine):
    root = new_machine(as_root=True)
    assert "ordinary user" in refused(root, prefix=["unshare", "-r"])
