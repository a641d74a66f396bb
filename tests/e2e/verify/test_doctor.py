"""`cordon doctor`: each tier is ready, or has its fix."""

import json
import re
import shlex

import pytest
from harness.machine import BUILD

NO_MORE_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces"


def by_name(report):
    return {row.get("id") or row["name"]: row for row in report["checks"] + report["tiers"]}


def fake_runsc(machine, version):
    path = machine.write(
        machine.root / "runsc", f"#!/bin/sh\necho runsc version {version}\n", 0o755
    )
    machine.write(machine.config / "policy.yaml", f"engines: {{runsc: {path}}}\n")
    return path


def doctor_after(machine, script, code=1):
    """Runs doctor in namespaces of its own, in which SCRIPT has changed how the machine looks."""
    script = f'{script} && exec "$0" doctor --json'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, machine.program]
    return by_name(json.loads(machine.execute(argv, code=code, env={"container": ""}).stdout))


def kernel_setting(name, value):
    """Covers /proc/sys/kernel, which also makes a new /proc impossible to mount."""
    return f"mount -t tmpfs none /proc/sys/kernel && echo {value} >/proc/sys/kernel/{name}"


@pytest.mark.parametrize("as_root", [False, True])
def test_a_working_machine_is_ready(new_machine, as_root):
    machine = new_machine(as_root=as_root)
    before = sorted(machine.home.rglob("*"))
    report = machine.json("doctor")
    rows = by_name(report)
    assert rows["gvisor"]["ready"] and rows["process"]["ready"]
    runsc = report["engines"]["runsc"]
    assert runsc["version"] in machine.execute([runsc["path"], "--version"]).stdout
    assert runsc["age_days"] >= 0
    assert re.search(r"^gvisor tier +ready$", machine("doctor").stdout, re.MULTILINE)
    assert sorted(machine.home.rglob("*")) == before


def test_an_old_runsc_stops_only_its_own_tier(cordon):
    path = fake_runsc(cordon, "0.0~20221219.0")
    report = cordon.json("doctor", code=1)
    rows = by_name(report)
    assert report["engines"]["runsc"]["path"] == str(path)
    assert not rows["gvisor"]["ready"] and "too old" in rows["gvisor"]["fix"]
    assert rows["runsc"]["status"] == "note" and "days old" in rows["runsc"]["detail"]
    assert rows["process"]["ready"]


def test_a_runsc_that_only_claims_to_work_is_not_ready(cordon):
    fake_runsc(cordon, "release-20260101.0")
    assert not by_name(cordon.json("doctor", code=1))["gvisor"]["ready"]


def test_the_exit_code_follows_the_tier_that_the_policy_uses(cordon):
    cordon.write(cordon.config / "policy.yaml", "tier: process\nengines: {runsc: /no/runsc}\n")
    assert "/no/runsc" in by_name(cordon.json("doctor"))["gvisor"]["fix"]


def test_a_broken_policy_is_named_with_its_line(cordon):
    cordon.write(cordon.config / "policy.yaml", "version: 1\nteir: process\n")
    assert "policy.yaml:2" in cordon("doctor", code=1).stdout


def test_forbidden_user_namespaces_get_their_sysctl(cordon):
    rows = doctor_after(cordon, NO_MORE_NAMESPACES)
    assert rows["user-namespaces"]["status"] == "problem"
    for tier in ("gvisor", "process"):
        assert not rows[tier]["ready"] and "user.max_user_namespaces=" in rows[tier]["fix"]


def test_ubuntus_restriction_gets_a_command_that_fits_the_profile_to_this_folder(cordon):
    setting = kernel_setting("apparmor_restrict_unprivileged_userns", 1)
    fix = doctor_after(cordon, setting)["process"]["fix"]
    profile = cordon.execute(shlex.split(fix.split("Run: ")[1].split(" | sudo")[0])).stdout
    assert f'\n@{{cordon}}="{BUILD}"\n' in profile and "userns," in profile


def test_a_container_gets_its_options(cordon):
    script = f"{kernel_setting('unused', 0)} && export container=podman"
    rows = doctor_after(cordon, script)
    assert rows["container"]["status"] == "note"
    assert "--security-opt" in rows["process"]["fix"]


def test_wsl_1_is_told_to_become_wsl_2(cordon):
    rows = doctor_after(cordon, kernel_setting("osrelease", "4.4.0-19041-Microsoft"))
    assert "wsl --set-version" in rows["process"]["fix"]


def test_no_cgroup_is_a_note_with_its_fix(cordon):
    rows = doctor_after(cordon, "mount -t tmpfs -o ro none /sys/fs/cgroup", code=None)
    assert rows["cgroups"]["status"] == "note" and "systemd-run" in rows["cgroups"]["fix"]
