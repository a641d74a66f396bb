"""The keys under `system`, `limits.cpus`, and `cordon request sudo`."""

import json

import pytest
from harness.asking import Asker

SETUP = {
    "run": ["apt-get update", "make", "apt-get update"],
    "files": ["./deps//list.txt"],
    "extends": ["pypi"],
    "network": {"rules": [{"host": "mirror.test", "port": 80}]},
}
GRANTS = {"containers": True, "image": "docker://registry.test/base:1", "setup": SETUP}


def system(cordon, *arguments):
    return cordon.json("policy", "show", *arguments)["system"]


def switches(cordon, *arguments):
    shown = system(cordon, *arguments)
    return shown["sudo"], shown["containers"]


def test_containers_bring_sudo_and_no_sudo_takes_them_away(cordon):
    assert switches(cordon) == switches(cordon, "--profile", "claude") == (False, False)
    assert switches(cordon, "--sudo") == (True, False)
    assert switches(cordon, "--containers") == (True, True)
    on = cordon.policy({"system": {"containers": True}}, "on.yaml")
    off = cordon.policy({"system": {"sudo": False}}, "off.yaml")
    assert switches(cordon, "--policy", on, "--policy", off) == (False, False)
    assert switches(cordon, "--policy", off, "--policy", on) == (True, True)


def test_what_policy_show_prints_reads_back(cordon):
    path = cordon.policy({"system": GRANTS, "limits": {"cpus": 2}})
    again = cordon.policy(cordon("policy", "show", "--policy", path).stdout, "again.yaml")
    shown = cordon.json("policy", "show", "--policy", again)
    setup = shown["system"]["setup"]
    assert (setup["run"], setup["files"]) == (SETUP["run"], ["deps/list.txt"])
    assert [rule["host"] for rule in setup["network"]["rules"]] == ["mirror.test"]
    assert (shown["network"]["rules"], shown["limits"]["cpus"]) == ([], 2)


def test_a_projects_grants_wait_for_trust(cordon):
    nothing = system(cordon)
    cordon.write(".cordon.yaml", json.dumps({"system": GRANTS}))
    assert system(cordon) == nothing
    cordon("trust")
    shown = system(cordon)
    assert (shown["sudo"], shown["image"]) == (True, GRANTS["image"]) and shown["setup"]["run"]


@pytest.mark.parametrize(("asked", "cpus"), [(1, 1), (8, 4)])
def test_an_untrusted_project_can_narrow(cordon, asked, cpus):
    own = {"system": {"containers": True}, "limits": {"cpus": 4}}
    cordon.write(cordon.home / ".config/cordon/policy.yaml", json.dumps(own))
    assert switches(cordon) == (True, True)
    cordon.write(".cordon.yaml", json.dumps({"system": {"sudo": False}, "limits": {"cpus": asked}}))
    assert switches(cordon) == (False, False)
    assert cordon.json("policy", "show")["limits"]["cpus"] == cpus


@pytest.mark.parametrize(
    "line",
    [
        "limits: {cpus: 0}",
        "limits: {cpus: 1.5}",
        "system: {sudo: maybe}",
        "system: {sudo: false, containers: true}",
        "system: {image: 'https://registry.test/base'}",
        "system: {setup: make}",
        "system: {setup: {run: ['']}}",
        "system: {setup: {run: [{a: b}]}}",
        "system: {setup: {network: {hosts: {a.test: '127.0.0.1:1'}}}}",
        "system: {setup: {network: {rules: [{host: a.test, secret: unlisted}]}}}",
        *(
            f"system: {{setup: {{files: ['{path}']}}}}"
            for path in ("/etc/x", "a/../..", "~/x", ".")
        ),
    ],
)
def test_a_bad_value_names_its_line(cordon, line):
    path = cordon.policy(f"version: 1\n{line}\n")
    assert f"{path}:2" in cordon("policy", "check", path, code=2).stderr


@pytest.mark.parametrize("tier", ["process", "wasm"])
@pytest.mark.parametrize("switch", ["--sudo", "--containers"])
def test_a_tier_on_the_hosts_kernel_refuses_a_switch(cordon, tier, switch):
    assert f"{switch}: the {tier} tier" in cordon("run", "--tier", tier, switch, code=125).stderr
    assert cordon.json("ps", "--all") == []


def test_a_request_for_sudo_is_refused_where_it_cannot_be_granted(cordon):
    assert "process tier" in cordon.run("cordon request sudo", code=1).stderr
    cordon.run("cordon request sudo now", code=2)
    cordon.run("cordon request limit cpus=2")


def test_sudo_is_granted_for_the_next_start_and_can_be_revoked(new_machine):
    cordon = new_machine("gvisor")
    box = Asker(cordon)
    call = {"name": "request_sudo", "arguments": {"why": "to install a library"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    box.sh("cordon mcp", input=json.dumps(message) + "\n")
    request = box.held()["id"]
    assert box.request("sudo") == request and not system(cordon, box.name)["sudo"]
    cordon("approve", request, "--once", code=2)
    assert f"cordon resume {box.name}" in cordon("approve", request).stderr
    assert [entry["grant"] for entry in cordon.json("grants", box.name)] == [{"kind": "sudo"}]
    assert box.sh("sudo id -u", code=None).stdout == "" and system(cordon, box.name)["sudo"]
    box.restart()
    assert "stopped box" in cordon("grants", "--revoke", request).stderr
    assert not system(cordon, box.name)["sudo"]
