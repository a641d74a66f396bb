"""The keys `checkpoints`, `network.publish` and `agent.resume`."""

import json

import pytest

BOTH = 'checkpoints: {every: %s}\nnetwork: {publish: ["0:3000"]}\n'


def values(cordon, *arguments):
    shown = cordon.json("policy", "show", *arguments)
    return shown["checkpoints"]["every"], shown["network"]["publish"]


def test_the_last_interval_wins_and_ports_add_up(cordon):
    assert values(cordon) == ("2m", [])
    first = cordon.policy("checkpoints: {every: 1}\nnetwork: {publish: [8080:3000, 81]}", "a.yaml")
    last = cordon.policy('checkpoints: {every: Never}\nnetwork: {publish: ["81:81", "0:5"]}')
    assert values(cordon, "--policy", first) == ("1s", ["8080:3000", "81:81"])
    wanted = ("never", ["8080:3000", "81:81", "0:5"])
    assert values(cordon, "--policy", first, "--policy", last) == wanted
    again = cordon.policy(cordon("policy", "show", "--policy", first, "--policy", last).stdout)
    assert values(cordon, "--policy", again) == wanted


@pytest.mark.parametrize(
    "line",
    [
        *(f"checkpoints: {{every: {value}}}" for value in ("0", "999ms", "unlimited", "[1s]")),
        *(
            f"network: {{publish: {json.dumps([value])}}}"
            for value in ("0", "80:0", ":80", "65536:80", "80:", "0.0.0.0:80:80", "80:80/udp")
        ),
    ],
)
def test_a_bad_value_names_its_line(cordon, line):
    path = cordon.policy(f"version: 1\n{line}\n")
    assert f"{path}:2" in cordon("policy", "check", path, code=2).stderr


@pytest.mark.parametrize(("every", "untrusted"), [("never", "2m"), ("1h", "2m"), ("10s", "10s")])
def test_ports_and_rarer_checkpoints_wait_for_trust(cordon, every, untrusted):
    cordon.write(".cordon.yaml", BOTH % every)
    assert values(cordon) == (untrusted, [])
    cordon("trust")
    assert values(cordon) == (every, ["0:3000"])


def test_a_restart_takes_only_more_frequent_checkpoints_from_the_project(cordon):
    cordon.run("true", "--name", "a")
    for every, wanted in (("never", "2m"), ("10s", "10s")):
        cordon.write(".cordon.yaml", BOTH % every)
        cordon("trust")
        assert values(cordon, "a") == (wanted, [])
