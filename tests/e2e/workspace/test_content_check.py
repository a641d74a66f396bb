"""Hazards that depend on a file's content, which only the confined cordon-changes parses."""

import json

from harness.trees import hazards

BY_CONTENT = """mkdir bad hook install plain bare; echo '{,}' > bad/package.json
    echo '{"husky": {}}' > hook/package.json; echo '{}' > plain/package.json
    echo '{"scripts": {"post-install-cmd": "x"}}' > install/composer.json
    echo 'ref: refs/heads/x' > bare/HEAD; echo words > HEAD
    ln -s /etc out; ln -s .git/config into; ln -s plain near"""
HARMLESS = {"plain/package.json", "HEAD", "near"}


def traced_diff(machine, *flags):
    """Gives each changed path's hazard, and how many content checks were started."""
    trace = machine.root / "trace"
    command = ["strace", "-f", "-o", trace, *flags, machine.program, "diff", "--json"]
    rows = json.loads(machine.execute(command).stdout)["changes"]
    started = trace.read_text().count('"--check-content"')
    return {row["path"]: row["hazard"] for row in rows}, started


def test_one_process_checks_every_file_and_none_starts_without_need(cordon):
    cordon.run("date | tee README .envrc")
    assert traced_diff(cordon)[1] == 0
    cordon.run(BY_CONTENT)
    found, started = traced_diff(cordon)
    assert started == 1
    assert {path for path, why in found.items() if not why} == HARMLESS
    assert "not plain enough JSON" in found["bad/package.json"]
    assert "run a hook" in found["hook/package.json"]
    assert "when it installs" in found["install/composer.json"]
    assert "bare repository" in found["bare/HEAD"]
    assert "out of the workspace" in found["out"]
    assert "git's own files" in found["into"]


def test_a_file_whose_check_fails_is_a_hazard(cordon):
    cordon.run("echo '{}' > package.json; ln -s package.json z")
    assert traced_diff(cordon)[0] == {"package.json": None, "z": None}
    found, started = traced_diff(cordon, "--inject=sendmsg:error=EPIPE:when=1")
    assert found == {"package.json": "Cordon could not check its content", "z": None}
    assert started == 2


def test_a_long_target_cannot_hide_that_it_leaves_through_the_users_link(any_box):
    any_box.host("mkdir folder; ln -s /etc folder/outside")
    padding = "/" * 4080
    any_box.run(f"ln -s outside{padding}passwd folder/long; ln -s missing folder/short")
    assert hazards(any_box) == {"folder/long"}
