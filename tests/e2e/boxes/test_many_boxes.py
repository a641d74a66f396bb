"""More boxes than descriptors: every list is whole, or the verb fails."""

import json
import resource
import shutil

import pytest
from harness.asking import Asker
from harness.serving import Server

COPIES = 520


def few_files(limit=256):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}


def multiply(cordon, box_id, copies=COPIES):
    """Copies a stopped box, which is much quicker than running more. Gives the newest first."""
    original = cordon.state / "boxes" / box_id
    record = json.loads((original / "box.json").read_text())
    for number in range(copies):
        copy = original.with_name(f"{number:012x}")
        shutil.copytree(original, copy, ignore=shutil.ignore_patterns("control.sock"))
        changed = {"name": f"copy-{number}", "created": record["created"] - 1 - number}
        (copy / "box.json").write_text(json.dumps(record | changed))
    cordon.own(cordon.state)
    return [record["name"], *(f"copy-{number}" for number in range(copies))]


@pytest.fixture
def names(cordon):
    cordon.run("exit 7", "--workspace-mode", "none", code=7)
    return multiply(cordon, cordon.json("ps", "--all")[0]["id"])


def test_ps_lists_them_all(cordon, names):
    assert [box["name"] for box in cordon.json("ps", "--all", **few_files())] == names


def test_each_can_be_found_and_its_name_is_taken(cordon, names):
    for name in names[::65]:
        cordon("wait", name, code=7, **few_files())
        tasks = cordon.write("tasks.jsonl", json.dumps({"name": name, "command": ["true"]}))
        refusal = cordon("fleet", "run", tasks, code=None, **few_files()).stderr
        assert f"a box is named {name};" in refusal


def test_prune_removes_them_all(cordon, names):
    assert cordon.json("prune", **few_files()) == {"removed": names, "kept": []}
    assert cordon.json("ps", "--all") == []


def test_held_requests_are_listed_and_answered(cordon, names):
    for number in range(COPIES):
        (cordon.state / "fleet" / f"batch-{number}").mkdir(parents=True)
    cordon.own(cordon.state)
    askers = [Asker(cordon) for _ in range(8)]
    ids = [asker.request("host", "api.test") for asker in askers]
    assert [held["id"] for held in cordon.json("pending", **few_files())] == ids

    watch = cordon.start("watch", **few_files())
    unseen = set(ids)
    while unseen:
        line = watch.stdout.readline()
        assert line
        unseen = {held for held in unseen if held not in line}
    for held in ids:
        cordon("reject", held, **few_files())
    assert cordon.json("pending") == []


def test_the_server_lists_and_counts_them_all(cordon):
    server = Server(cordon, "--max-boxes", COPIES + 1, **few_files())
    box = server.create()
    server("POST", f"{box}/stop")
    names = multiply(cordon, server("GET", box)["id"])
    assert [box["name"] for box in server("GET", "/v1/boxes")] == names
    assert server("GET", f"/v1/boxes/{names[-1]}")["served"]
    server.refusal(429, "POST", "/v1/boxes")


@pytest.mark.plain_build
@pytest.mark.parametrize("verb", ["ps", "pending"])
def test_with_too_few_descriptors_a_list_is_whole_or_the_verb_fails(cordon, verb):
    Asker(cordon).request("host", "api.test")
    whole = cordon.json(verb)
    results = [
        cordon(verb, "--json", code=None, **few_files(limit)) for limit in (*range(4, 12), 16, 32)
    ]
    for result in results:
        if result.returncode == 0:
            assert json.loads(result.stdout) == whole != []
    assert results[-1].returncode == 0
    assert any("cannot list the boxes: Too many open files" in r.stderr for r in results)


def test_a_box_that_cannot_be_read_is_named(cordon):
    cordon.run("true")
    names = multiply(cordon, cordon.json("ps", "--all")[0]["id"], copies=3)
    damaged, closed = (cordon.state / "boxes" / f"{number:012x}" for number in (1, 2))
    (damaged / "box.json").write_text("")
    closed.chmod(0)
    result = cordon("ps", "--all", "--json")
    assert [box["name"] for box in json.loads(result.stdout)] == names[:2]
    assert str(damaged) in result.stderr and str(closed) in result.stderr
