"""What `cordon fleet` does before any cluster is needed."""

import socket

import pytest

GOOD = '{"name": "one", "command": ["true"]}'


@pytest.fixture
def refusing(cordon, upstream):
    """A stand-in for Nomad that refuses each job. What it sees was submitted."""
    upstream.on("/v1/", lambda request: request.reply("Permission denied", 403))
    cordon.env["NOMAD_ADDR"] = f"http://127.0.0.1:{upstream.server_address[1]}"
    return upstream


def submit(cordon, text, code, *flags):
    return cordon("fleet", "run", cordon.write("../tasks.jsonl", text), *flags, code=code).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"name": "two", "command": ["true"]', "'}' expected"),
        ('["true"]', "one object"),
        ('{"command": ["true"]}', '"name"'),
        ('{"name": "../two", "command": ["true"]}', "cannot name a box"),
        ('{"name": "two", "command": "true"}', "a list of strings"),
        ('{"name": "two", "command": []}', "a list of strings"),
        ('{"name": "two", "command": ["sleep", 1]}', "a list of strings"),
        ('{"name": "two", "command": ["true"], "retry": 1}', 'unknown key "retry"'),
        ('{"name": "two", "command": ["true"], "may_rerun": "no"}', "true or false"),
        ('{"name": "two", "name": "three", "command": ["true"]}', "duplicate"),
        (GOOD, "line 1 has the name one too"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_submitted(cordon, refusing, line, cause):
    said = submit(cordon, f"{GOOD}\n\n{line}\n", 2)
    assert "tasks.jsonl:3: " in said and cause in said
    assert refusing.seen() == []


def test_a_mark_crlf_and_blank_lines_are_fine(cordon, refusing):
    said = submit(cordon, f"\ufeff{GOOD}\r\n \r\n\r\n{GOOD.replace('one', 'two')}", 1)
    assert "403" in said and "NOMAD_TOKEN" in said
    assert len(refusing.seen()) == 1


def test_an_empty_file_a_name_in_use_and_an_unknown_tier_are_refused(cordon, refusing):
    assert "has no task" in submit(cordon, "\n", 2)
    assert "gvsor" in submit(cordon, GOOD, 2, "--tier", "gvsor")
    cordon.run("true", "--name", "one")
    assert "tasks.jsonl:1: a box is named one" in submit(cordon, GOOD, 2)
    assert refusing.seen() == []


def test_a_setup_that_needs_files_is_refused(cordon, refusing):
    policy = cordon.policy({"system": {"setup": {"run": ["true"], "files": ["a"]}}})
    assert "system.setup.files" in submit(cordon, GOOD, 2, "--policy", policy)
    assert refusing.seen() == []
    submit(cordon, GOOD, 1, "--policy", cordon.policy({"system": {"setup": {"run": ["true"]}}}))
    assert len(refusing.seen()) == 1


def test_an_unreachable_cluster_is_named_and_nothing_is_kept(cordon):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cordon.env["NOMAD_ADDR"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        said = submit(cordon, GOOD, 1)
    assert f"no task was submitted: cannot reach Nomad at {cordon.env['NOMAD_ADDR']}" in said
    assert cordon.json("ps", "--all") == []
    assert "there is no batch" in cordon("fleet", "status", code=1).stderr
