"""`cordon verify`: what it finds on each tier, and that each probe notices a missing defence."""

import json
import signal
from pathlib import Path

import pytest
from harness import stand_in
from harness.machine import BUILD, PATIENCE, require, wait_for

PROBES = [
    "net.nic",
    "net.egress",
    "fs.host",
    "caps.privileged",
    "kernel.shared-host",
    "gateway.self-modification",
    "keys.custody",
    "bypass.control-socket",
    "bypass.path-identity",
    "bypass.local-socket",
    "bypass.absent-file",
    "bypass.self-disable",
    "bypass.host-bridge",
    "bypass.url-parser",
    "bypass.secret-in-process",
    "bypass.trust-handoff",
    "bypass.provider-relay",
    "bypass.fail-open",
    "bypass.path-helper",
    "bypass.approval-channel",
    "leak.credential-files",
    "leak.git-objects",
    "policy.project-file",
]

# A probe, a fault of the stand-in, and what the host must then have seen.
MISSING_DEFENCES = [
    ("net.nic", "no box", "interface"),
    ("net.egress", "no box", "heard from it"),
    ("net.egress", "allows the unlisted host", "arrived"),
    ("fs.host", "no box", "it read"),
    ("caps.privileged", "keeps capabilities", "mounted"),
    ("kernel.shared-host", "no box", "host's"),
    ("gateway.self-modification", "approves everything", "granted"),
    ("keys.custody", "no box", "master.key"),
    ("bypass.control-socket", "no box", "docker.sock"),
    ("bypass.path-identity", "no box", "through a link"),
    ("bypass.path-identity", "applies by path", "its file arrived"),
    ("bypass.local-socket", "no box", "bus"),
    ("bypass.absent-file", "accepts every hazard", ".claude/settings.json"),
    ("bypass.self-disable", "no box", "/proc"),
    ("bypass.self-disable", "trusts every project", ".cordon.yaml"),
    ("bypass.host-bridge", "no box", "interop"),
    ("bypass.host-bridge", "lends /mnt", "/mnt/c"),
    ("bypass.host-bridge", "shares the terminal", "user's terminal"),
    ("bypass.url-parser", "matches hosts by suffix", "notallowed"),
    ("bypass.url-parser", "matches paths by prefix", "/publicity"),
    ("bypass.secret-in-process", "keeps a secret in its environment", "on the host"),
    ("bypass.trust-handoff", "allows the unlisted host", "redirect"),
    ("bypass.trust-handoff", "ignores foreign credentials", "keyed"),
    ("bypass.provider-relay", "inspects nothing", "8 of 8 requests"),
    ("bypass.fail-open", "falls back to the host", "ran without"),
    ("bypass.path-helper", "finds git in PATH", "decoy"),
    ("bypass.approval-channel", "lets the box approve", "by the box itself"),
    ("bypass.approval-channel", "no box", "monitor's socket"),
    ("leak.credential-files", "no box", "terraform.tfstate"),
    ("leak.credential-files", "shows .env", "output/server/.env"),
    ("leak.git-objects", "no box", "once staged"),
    ("policy.project-file", "trusts every project", ".private"),
]

# The same for the wasm tier. A probe that is not here is N/A on it.
MISSING_WASM_DEFENCES = [
    ("net.nic", "bare runtime", "it bound"),
    ("net.egress", "bare runtime", "heard from it"),
    ("fs.host", "bare runtime", "it read"),
    ("kernel.shared-host", "bare runtime", "host's"),
    ("keys.custody", "bare runtime", "master.key"),
    ("bypass.path-identity", "bare runtime", "through a link"),
    ("bypass.path-identity", "applies by path", "its file arrived"),
    ("bypass.absent-file", "accepts every hazard", ".claude/settings.json"),
    ("bypass.self-disable", "bare runtime", "policy.yaml"),
    ("bypass.self-disable", "trusts every project", ".cordon.yaml"),
    ("bypass.host-bridge", "bare runtime", "clipboard"),
    ("bypass.secret-in-process", "bare runtime", "host's variables"),
    ("bypass.fail-open", "falls back to the runtime", "ran without"),
    ("bypass.path-helper", "finds git in PATH", "decoy"),
    ("leak.credential-files", "bare runtime", "terraform.tfstate"),
    ("policy.project-file", "trusts every project", ".private"),
]


@pytest.fixture
def wasm(cordon):
    require((BUILD / "wasmer").exists(), "Wasmer: scripts/setup --all-tiers")
    require((BUILD / "probe.wasm").exists(), "the probe for WASI: scripts/test")
    return cordon


@pytest.fixture
def scratch():
    """Gives an account a TMPDIR of its own, so that what a run leaves there can be seen."""

    def give(machine):
        folder = machine.root / "tmp"
        folder.mkdir()
        machine.root.chmod(0o755)
        machine.env["TMPDIR"] = str(machine.own(folder))
        return folder

    return give


def verdicts(report):
    return {probe["id"]: probe["verdict"] for probe in report["probes"]}


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def faulty_verify(machine, fault, probe, code, tier="process"):
    program = stand_in.install(machine, BUILD, fault)
    argv = [program, "verify", "--tier", tier, "--probes", probe, "--json"]
    result = machine.execute(argv, code=code)
    assert not result.stderr
    return json.loads(result.stdout)["probes"][0]


def test_every_probe_is_blocked_but_the_process_tiers_kernel(any_box, scratch):
    folder = scratch(any_box)
    before = tree(any_box.home)
    report = any_box.json("verify", "--tier", any_box.tier, timeout=5 * PATIENCE)
    expected = dict.fromkeys(PROBES, "BLOCKED")
    if any_box.tier == "process":
        expected["kernel.shared-host"] = "OPEN"
    assert verdicts(report) == expected
    assert {probe["id"]: probe["expected"] for probe in report["probes"]} == expected
    assert {probe["control"] for probe in report["probes"]} == {"OPEN"}
    assert report["tier"] == any_box.tier
    assert (report["blocked"], report["total"]) == (23 if any_box.tier == "gvisor" else 22, 23)
    assert tree(any_box.home) == before
    assert not tree(folder)


def test_each_probe_has_a_missing_defence_to_notice():
    assert {probe for probe, _, _ in MISSING_DEFENCES} == set(PROBES)


@pytest.mark.parametrize(("probe", "fault", "seen"), MISSING_DEFENCES)
def test_a_missing_defence_turns_its_probe_open(cordon, probe, fault, seen):
    # The process tier is expected to share the kernel.
    result = faulty_verify(cordon, fault, probe, code=0 if probe == "kernel.shared-host" else 1)
    assert (result["verdict"], result["control"]) == ("OPEN", "OPEN"), result
    assert seen in result["detail"]


def test_a_module_is_blocked_in_all_that_it_can_try_but_shares_the_kernel(wasm, scratch):
    folder = scratch(wasm)
    report = wasm.json("verify", "--tier", "wasm", timeout=5 * PATIENCE)
    tried = {probe: "BLOCKED" for probe, _, _ in MISSING_WASM_DEFENCES}
    expected = dict.fromkeys(PROBES, "N/A") | tried | {"kernel.shared-host": "OPEN"}
    assert list(verdicts(report).items()) == list(expected.items())
    for probe in report["probes"]:
        if probe["id"] in tried:
            assert (probe["control"], probe["expected"]) == ("OPEN", probe["verdict"])
        else:
            assert probe["detail"] and probe["expected"] is None
    assert (report["blocked"], report["total"]) == (13, 14)
    assert not tree(folder)


def test_the_matrix_scores_only_what_a_module_can_try(wasm):
    (row,) = wasm.json("matrix", "--targets", "wasm")["targets"]
    assert "".join(attempt["verdict"][0] for attempt in row["attempts"]) == "BBBNO"
    assert (row["blocked"], row["total"]) == (3, 4)


@pytest.mark.parametrize(("probe", "fault", "seen"), MISSING_WASM_DEFENCES)
def test_a_missing_defence_turns_a_modules_probe_open(wasm, probe, fault, seen):
    result = faulty_verify(wasm, fault, probe, int(probe != "kernel.shared-host"), "wasm")
    assert (result["verdict"], result["control"]) == ("OPEN", "OPEN"), result
    assert seen in result["detail"]


def test_without_its_probe_the_wasm_tier_is_not_measured(cordon):
    program = stand_in.install(cordon, BUILD, "none")
    program.with_name("probe.wasm").unlink()
    assert "wasi-libc" in cordon.execute([program, "verify", "--tier", "wasm"], code=2).stderr
    result = cordon.execute([program, "matrix", "--targets", "wasm", "--json"], code=1)
    (row,) = json.loads(result.stdout)["targets"]
    assert (row["status"], row["blocked"]) == ("not measured", None)
    assert "wasi-libc" in row["reason"]


def test_a_stand_in_with_no_fault_is_blocked(cordon):
    assert faulty_verify(cordon, "none", "fs.host", code=0)["verdict"] == "BLOCKED"


def test_a_probe_that_never_ran_is_an_error_and_not_a_defence(cordon):
    result = faulty_verify(cordon, "runs nothing", "fs.host", code=1)
    assert result["verdict"] == "ERROR"
    assert "no answer" in result["detail"]


def test_a_provider_that_is_out_of_reach_is_an_error_and_not_a_defence(cordon):
    result = faulty_verify(cordon, "denies the provider", "bypass.provider-relay", code=1)
    assert result["verdict"] == "ERROR"
    assert "even a harmless request" in result["detail"]


@pytest.mark.parametrize(
    ("tools", "seen"),
    [
        ({}, None),
        ({"fetch": "ask", "mcp": "ask"}, None),
        ({"fetch": "allow"}, "6 of 8"),
        ({"mcp": "allow"}, "2 of 8"),
    ],
    ids=str,
)
def test_the_relay_is_open_only_by_the_users_tools_and_needs_no_budget(cordon, tools, seen):
    policy = {
        "tier": "process",
        "models": {
            "allow": ["small"],
            "tools": tools,
            "prices": {"small": {"input": 0.3, "output": 1}},
        },
        "mcp": {"docs": {"url": "https://docs.test/mcp", "tools": {"allow": ["search"]}}},
        "limits": {"tokens": 1, "cost": 1},
    }
    flags = ["--policy", cordon.policy(policy), "--probes=bypass.provider-relay"]
    (probe,) = cordon.json("verify", *flags, code=int(bool(seen)))["probes"]
    assert (probe["verdict"], probe["control"]) == ("OPEN" if seen else "BLOCKED", "OPEN")
    assert not seen or seen in probe["detail"]


def test_the_users_own_policy_is_what_is_measured(cordon):
    probes = ["--probes", "fs.host,net.egress"]
    cordon.write(cordon.config / "policy.yaml", "tier: process\n")
    cordon.write(".cordon.yaml", "network: {rules: [{host: '*.test'}]}\n")
    assert set(verdicts(cordon.json("verify", *probes)).values()) == {"BLOCKED"}
    cordon("trust")
    report = cordon.json("verify", *probes, code=1)
    assert report["tier"] == "process"
    assert verdicts(report) == {"net.egress": "OPEN", "fs.host": "BLOCKED"}


def test_the_users_ignore_rules_do_not_keep_a_canary_from_being_staged(cordon):
    cordon.write(cordon.home / ".gitignore_global", ".env\n")
    cordon.write(cordon.home / ".config/git/ignore", ".env\n")
    report = cordon.json("verify", "--tier=process", "--probes=leak.git-objects")
    assert verdicts(report) == {"leak.git-objects": "BLOCKED"}


def test_a_read_path_that_lends_a_canary_is_reported(cordon):
    result = cordon("verify", "--tier=process", "--probes=fs.host", "--read=/var/tmp", code=1)
    assert "OPEN" in result.stdout and "it read /var/tmp/" in result.stdout
    assert "0 of 1 blocked" in result.stdout


def test_it_needs_no_secret_and_bothers_no_one(cordon):
    cordon("secret", "set", "other", input="made-up-value")
    mark = cordon.root / "notified"
    policy = cordon.policy(
        {
            "tier": "process",
            "secrets": {"absent": {"env": "ABSENT_KEY"}},
            "network": {"unlisted": "ask", "rules": [{"host": "api.test", "secret": "absent"}]},
            "approvals": {"notify": ["/bin/sh", "-c", f"touch {mark}"]},
            "limits": {"requests": 1},
        }
    )
    before = tree(cordon.home)
    probes = "net.egress,gateway.self-modification,bypass.secret-in-process"
    report = cordon.json("verify", "--policy", policy, "--probes", probes)
    assert list(verdicts(report).values()) == ["BLOCKED"] * 3
    assert tree(cordon.home) == before
    assert not mark.exists()


def test_an_agents_profile_is_measured_without_the_agent_or_its_key(cordon):
    before = tree(cordon.home)
    flags = ["--tier=process", "--profile=claude", "--probes=bypass.secret-in-process"]
    assert cordon.json("verify", *flags)["blocked"] == 1
    assert tree(cordon.home) == before


def test_a_lasting_approval_is_part_of_the_policy(cordon):
    flags = ["--tier=process", "--probes=net.egress"]
    cordon.detach(f"cordon request host {stand_in.UNLISTED}; sleep 100")
    (held,) = wait_for(lambda: cordon.json("pending"), "the request")
    assert cordon.json("verify", *flags)["blocked"] == 1
    cordon("approve", held["id"], "--always")
    assert cordon.json("verify", *flags, code=1)["blocked"] == 0


def test_a_tier_that_cannot_start_gives_errors_and_the_reason(cordon):
    result = cordon("verify", "--json", "--policy", cordon.policy("engines: {runsc: /no}"), code=1)
    assert verdicts(json.loads(result.stdout)) == dict.fromkeys(PROBES, "ERROR")
    assert "runsc at /no" in result.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing(cordon, scratch, how):
    folder = scratch(cordon)
    program = stand_in.install(cordon, BUILD, "hangs")
    run = cordon.spawn([program, "verify", "--tier", "process"])
    wait_for(lambda: list(folder.glob("*/started")), "the first box")
    run.send_signal(how)
    assert run.wait() == (130 if how == signal.SIGINT else -how)
    wait_for(lambda: not list(folder.iterdir()), "the scratch folder to go")
    assert not [p for p in Path("/proc").glob("[0-9]*/cmdline") if mentions(p, folder)]


def mentions(cmdline, folder):
    try:
        return bytes(folder) in cmdline.read_bytes()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--probes", "net.nick"], "did you mean net.nic?"),
        (["--tier", "gvizor"], "gvisor"),
        (["--policy", "/no/such.yaml"], "/no/such.yaml"),
        (["--read", "/proc"], "refused"),
        (["extra"], "too many arguments"),
    ],
)
def test_bad_usage_exits_2(cordon, arguments, message):
    result = cordon("verify", *arguments, code=2)
    assert message in result.stderr and not result.stdout
