"""`cordon fleet` on one real Nomad server and two clients."""

import contextlib
import json
import re
import struct
from pathlib import Path

import pytest
from harness.fleet import NODES, Front, Site, Submitter
from harness.machine import BUILD, CHECKOUT, wait_for
from harness.upstream import Authority

pytestmark = pytest.mark.slow

REAL_KEY = "made-up-key-4c1e90b2"


@pytest.fixture(scope="module")
def site():
    made = Site()
    try:
        made.cluster.wait_until_ready()
        yield made
    finally:
        made.close()


@pytest.fixture
def fleet(cordon, site, upstream):
    submitter = Submitter(cordon, site, upstream)
    yield submitter
    submitter.released.set()
    site.cluster.stop_jobs()


def test_a_result_is_an_ordinary_box(fleet, site):
    cordon = fleet.cordon
    cordon.write(".env", "HIDDEN=1\n")
    edit = """
        test ! -e .env && git log --oneline | grep -q start || exit 9
        echo more >> README; rm old; mkdir new; echo x > new/tool; chmod 4755 new/tool; chmod 0 new
        ln -s /etc/passwd link; mkfifo pipe; echo x > build.log; echo said"""
    commit = "echo c > c; git add c; git -c user.name=A -c user.email=a@a.test commit -qm remote"
    process, batch = fleet.start({"edit": edit, "commit": commit, "fails": "echo x > half; exit 3"})
    cordon.write("later", "the user's own\n")
    said = process.communicate()[1]
    assert process.returncode == 1, said
    assert {b["name"]: (b["state"], b["exit_code"]) for b in cordon.json("ps", "--all")} == {
        "edit": ("stopped", 0),
        "commit": ("stopped", 0),
        "fails": ("stopped", 3),
    }, said
    changed = {"README": "modified", "old": "deleted", "new/tool": "added", "link": "added"}
    assert fleet.changed("edit") == changed
    assert fleet.changed("fails") == {"half": "added"}
    assert cordon("logs", "edit").stdout == "said\n"

    assert "link" in cordon("apply", "edit", code=1).stderr
    cordon("apply", "edit", "--exclude", "link")
    assert (cordon.workspace / "README").read_text() == "hello\nmore\n"
    assert (cordon.workspace / "new/tool").stat().st_mode & 0o7100 == 0o100
    assert (cordon.workspace / "later").exists()
    cordon("apply", "commit", "--branch", "fetched")
    assert cordon.host("git log --format=%s fetched").stdout == "remote\nstart\n"

    cordon("audit", "verify", "edit")
    records = map(json.loads, cordon("audit", "edit", "--json").stdout.splitlines())
    sources = {record["event"]: (record["source"], record.get("node_source")) for record in records}
    assert {sources[event] for event in ("start", "policy", "stop")} == {("box", "host")}
    assert {sources[event] for event in ("created", "collected", "apply")} == {("host", None)}
    assert sources["selfcheck"] == ("box", "box")
    remote = fleet.receipt("edit", cordon("receipt", "key").stdout.strip())["remote"]
    assert remote["batch"] == batch and remote["node"] in NODES
    assert cordon.run("cat half", "--name", "fails").stdout == "x\n"
    assert site.results(f"{batch}.*") == site.cluster.call(f"vars?prefix=cordon/{batch}") == []
    assert [node.json("ps", "--all") for node in site.nodes.values()] == [[], []]


def assert_each_came_back(fleet, names):
    key = fleet.cordon("receipt", "key").stdout.strip()
    for name in names:
        diff, receipt = fleet.cordon.json("diff", name), fleet.receipt(name, key)
        assert [change["path"] for change in diff["changes"]] == [f"{name}.txt"]
        assert receipt["diff"]["digest"] == diff["digest"] and receipt["audit"]["closed"]


def test_a_hundred_tasks_spread_over_both_clients_and_all_come_back(fleet):
    names = [f"t{number}" for number in range(100)]
    process, _ = fleet.start({name: fleet.counted(name) for name in names}, "--cpu", "300")
    said = process.communicate()[1]
    assert process.returncode == 0, said
    assert {task["node"] for task in fleet.tasks().values()} == set(NODES)
    assert fleet.starts == dict.fromkeys(names, 1)
    assert_each_came_back(fleet, names)


def test_a_hundred_tasks_run_once_each_though_the_submitter_and_a_client_are_killed(fleet, site):
    def is_half_way():
        """Between two tasks a client may have none, and killing it then would cut nothing off."""
        held = set(fleet.held)
        own = {name: task for name, task in fleet.tasks().items() if task["node"] == NODES[0]}
        return held & set(own) and any(task["state"] == "done" for task in own.values())

    names = [f"t{number}" for number in range(100)]
    fleet.hold_after = 60
    process, _ = fleet.start({name: fleet.counted(name) for name in names}, "--cpu", "300")
    fleet.wait_for_starts(25)
    process.kill()
    said = process.communicate()[1]
    process = fleet.cordon.start("fleet", "collect")
    fleet.wait_for_starts(60)
    wait_for(is_half_way, "a task that is under way")
    with site.without(NODES[0]):
        fleet.released.set()
        said += process.communicate()[1]
        assert process.returncode == 1
        places = {(task["state"], task["node"]) for task in fleet.tasks().values()}
        assert places >= {("done", NODES[0]), ("done", NODES[1]), ("unknown", NODES[0])}
        assert {state for state, node in places if node != NODES[0]} == {"done"}
    whole = fleet.collect_the_rest()
    # Each of the client's four tasks may have been in the middle of its claim.
    assert len(whole) >= 96
    assert [said.count(f"sent the snapshot to {node}") for node in NODES] == [1, 1]
    assert_each_came_back(fleet, whole)


def test_tasks_go_on_without_their_submitter_and_outlast_the_engines_memory(fleet, site):
    names = [f"t{number}" for number in range(7)]
    process, batch = fleet.start({name: fleet.counted(name, hold=True) for name in names})
    fleet.wait_for_starts(4)
    process.kill()
    fleet.released.set()
    site.wait_until_ended(batch, len(names))
    assert {task["state"] for task in fleet.tasks().values()} == {"finished"}
    site.cluster.call(f"job/cordon-{batch}?purge=true", "DELETE")
    site.cluster.call("system/gc", "PUT")

    interrupted = fleet.cordon.start("fleet", "collect")
    assert "done" in interrupted.stderr.readline()
    interrupted.kill()
    fleet.cordon("fleet", "collect")
    assert sorted(box["name"] for box in fleet.cordon.json("ps", "--all")) == names
    assert [fleet.changed(name) for name in names] == [{f"{name}.txt": "added"} for name in names]
    assert fleet.starts == dict.fromkeys(names, 1)


def test_a_killed_client_leaves_unknowns_and_only_a_willing_task_runs_again(fleet, site):
    names = ["a", "b", "c", "willing"]
    scripts = {name: fleet.counted(name, hold=True) for name in names}
    process, _ = fleet.start(scripts, may_rerun=["willing"])
    fleet.wait_for_starts(4)
    placed = {name: task["node"] for name, task in fleet.tasks().items()}
    lost = placed.pop("willing")
    with site.without(lost):
        fleet.released.set()
        said = process.communicate()[1]
        assert process.returncode == 1
        expected = {name: "unknown" if node == lost else "done" for name, node in placed.items()}
        assert "unknown" in expected.values() and "1 unknown" in said
        assert {n: t["state"] for n, t in fleet.tasks().items()} == expected | {"willing": "done"}
    wait_for(lambda: fleet.cordon("fleet", "collect", code=None).returncode == 0, "the node")
    assert [fleet.changed(name) for name in names] == [{f"{name}.txt": "added"} for name in names]
    assert fleet.starts == {"a": 1, "b": 1, "c": 1, "willing": 2}


# What a task's program does, once it has killed its client, to stand at each point of its claim.
CLAIM_STAGES = {
    "unsent": "",
    "unanswered": """curl -fs -X PUT $SERVER/v1/var/cordon/$2/$5 \\
        -d '{"Items": {"allocation": "'$NOMAD_ALLOC_ID'"}}' """,
    "granted": 'rm "$NOMAD_SECRETS_DIR/api.sock"; export CORDON_FLEET_AGENT=$SERVER',
}


@pytest.mark.parametrize("stage", CLAIM_STAGES)
def test_no_task_runs_twice_when_its_client_dies_before_reporting_it(fleet, site, stage):
    """To Nomad such a task is still pending, and it places it again whatever the job says."""
    clients = site.cluster.clients
    victims = " ".join(f"{n}) kill -9 {clients[n].process.pid};;" for n in NODES)
    mark = fleet.cordon.root / "armed/killed"
    killing_once = f"""#!/bin/sh
        if [ "$1" = task ] && mkdir {mark} 2>/dev/null; then
            case $CLIENT in {victims} esac
            : > {mark}/$CLIENT
            SERVER={site.cluster.address}
            {CLAIM_STAGES[stage]}
        fi
        exec {BUILD}/cordon-fleet "$@"\n"""
    program = site.ground.write("program", killing_once, mode=0o755)
    scripts = {f"t{number}": fleet.counted(f"t{number}", hold=True) for number in range(5)}
    process, _ = fleet.start(scripts, "--node-program", program)
    fleet.wait_for_starts(4)
    mark.parent.mkdir()
    fleet.released.set()
    wait_for(lambda: list(mark.glob("*")), "the kill")
    with site.without(next(mark.iterdir()).name):
        process.communicate()
    whole = fleet.collect_the_rest()
    assert len(whole) >= (4 if stage == "unanswered" else 5)
    assert all(fleet.changed(name) == {f"{name}.txt": "added"} for name in whole)


def test_a_second_process_for_a_task_waits_for_the_first(fleet, site):
    doubling = f"""#!/bin/sh
        if [ "$1" = task ]; then
            {BUILD}/cordon-fleet "$@" &
            until [ -d "$HOME/.local/state/cordon/fleet-node/$2.$3/$5" ]; do sleep 0.1; done
        fi
        exec {BUILD}/cordon-fleet "$@"\n"""
    program = site.ground.write("program", doubling, mode=0o755)
    fleet.run({"a": f"sleep 2; {fleet.counted('a')}"}, "--node-program", program)
    assert fleet.starts == {"a": 1} and fleet.changed("a") == {"a.txt": "added"}


def test_a_task_does_not_run_again_when_an_operator_resubmits_its_job(fleet, site):
    call = site.cluster.call
    process, batch = fleet.start({"a": fleet.counted("a", hold=True)})
    fleet.wait_for_starts(1)
    process.kill()
    fleet.released.set()
    site.wait_until_ended(batch, 1)
    # Away from the node that remembers it.
    first = site.allocations(batch)[0]["NodeName"]
    elsewhere = [{"LTarget": "${node.unique.name}", "Operand": "!=", "RTarget": first}]
    job = call(f"job/cordon-{batch}") | {"Constraints": elsewhere, "Meta": {"edited": "yes"}}
    call("jobs", "POST", {"Job": job})
    wait_for(lambda: "failed" in {a["ClientStatus"] for a in site.allocations(batch)}, "a refusal")
    fleet.cordon("fleet", "collect")
    assert fleet.starts == {"a": 1} and fleet.changed("a") == {"a.txt": "added"}
    assert site.results(f"{batch}.*") == []


def test_the_manuals_acl_policies_suffice_and_no_task_starts_without_its_claim(cordon, upstream):
    manual = (CHECKOUT / "docs/reference/fleet.md").read_text()
    submitters, workloads = re.findall(r'(?ms)^ {7}namespace "default".*?^ {7}}', manual)
    with contextlib.closing(Site(acls=True)) as site:
        call = site.cluster.call
        site.cluster.wait_until_ready()
        fleet = Submitter(cordon, site, upstream)
        call("acl/policy/submit", "POST", {"Name": "submit", "Rules": submitters})
        token = call("acl/token", "POST", {"Type": "client", "Policies": ["submit"]})
        cordon.env["NOMAD_TOKEN"] = token["SecretID"]
        said = fleet.run({"a": fleet.counted("a")}, code=1).stderr
        assert "could not be claimed" in said and "variables cordon/*" in said
        assert not fleet.starts
        bound = {"Name": "claim", "Rules": workloads, "JobACL": {"Namespace": "default"}}
        call("acl/policy/claim", "POST", bound)
        fleet.run({"a": fleet.counted("a")})
        assert fleet.starts == {"a": 1} and call("vars") == site.results("*") == []


def test_a_task_that_nomad_moves_does_not_run_again(fleet, site):
    process, batch = fleet.start({"moved": fleet.counted("moved", hold=True)})
    fleet.wait_for_starts(1)
    process.kill()
    node = site.allocations(batch)[0]["NodeID"]
    site.cluster.call(f"node/{node}/drain", "POST", {"DrainSpec": {"Deadline": -1}})
    try:
        site.wait_until_ended(batch, 1)
    finally:
        site.cluster.call(f"node/{node}/drain", "POST", {"DrainSpec": None, "MarkEligible": True})
    fleet.released.set()
    fleet.cordon("fleet", "collect", code=1)
    assert fleet.starts == {"moved": 1} and len(site.allocations(batch)) == 1
    assert fleet.tasks()["moved"]["exit_code"] == 143


def test_stop_cancels_the_queue_and_brings_home_what_was_under_way(fleet):
    process, _ = fleet.start({f"t{n}": fleet.counted(f"t{n}", hold=True) for n in range(6)})
    fleet.wait_for_starts(4)
    fleet.cordon("fleet", "stop")
    assert process.wait() == 1
    for name, task in fleet.tasks().items():
        ran = name in fleet.starts
        assert (task["state"], task["exit_code"]) == (("done", 143) if ran else ("cancelled", None))
        assert not ran or fleet.changed(name) == {f"{name}.txt": "added"}
    assert fleet.starts.total() == 4


def test_a_remote_request_is_answered_at_home(fleet):
    cordon = fleet.cordon
    ask = "cordon request host more.test --why because --wait"
    process, _ = fleet.start({"lucky": ask, "unlucky": ask})
    wait_for(lambda: len(cordon.json("pending")) == 2, "the requests")
    held = {request["box"]: request for request in cordon.json("pending")}
    assert "more.test" in held["lucky"]["summary"] and held["lucky"]["why"] == "because"
    assert f"on the node {held['lucky']['node']}" in cordon("pending").stdout
    cordon("approve", held["lucky"]["id"], "--always", code=2)
    cordon("approve", held["lucky"]["id"])
    cordon("approve", held["lucky"]["id"], code=1)
    cordon("reject", held["unlucky"]["id"])
    process.wait()
    assert {n: t["exit_code"] for n, t in fleet.tasks().items()} == {"lucky": 0, "unlucky": 1}


def test_each_node_uses_its_own_vault_and_nomad_sees_nothing(fleet, site, upstream):
    cordon, token = fleet.cordon, "made-up-token-77f0"
    site.nodes["node-1"]("secret", "set", "api", input=REAL_KEY)
    cordon("secret", "set", "api", input="made-up-home-key")
    cordon.write("notes", "CANARY\n")
    rules = upstream.policy({"host": "api.test", "secret": "api"})
    fleet.policy = cordon.policy(rules | {"secrets": {"api": {"env": "KEY"}}})
    authority = Authority()
    front = Front(site.cluster.server.ports["http"], authority.issue("127.0.0.1"))
    cordon.env |= {"NOMAD_ADDR": front.address, "NOMAD_TOKEN": token}
    script = 'cat notes; cp notes copy; curl -fs -H "x-api-key: $KEY" https://api.test/start/x/go'
    scripts = {f"t{number}": f"{script} # CANARY" for number in range(4)}
    try:
        assert "no task was submitted" in fleet.run(scripts, code=1).stderr
        cordon.env["NOMAD_CACERT"] = str(authority.path)
        fleet.run(scripts, "--env", "WORD=CANARY", code=1)
        tasks = fleet.tasks().values()
    finally:
        front.close()
        authority.close()
    assert {(t["node"], t["state"]) for t in tasks} == {("node-1", "done"), ("node-2", "failed")}
    assert all("secret" in t["note"] and "api" in t["note"] for t in tasks if t["state"] != "done")
    assert {request.headers["x-api-key"] for request in upstream.seen()} == {REAL_KEY}

    assert all(f"X-Nomad-Token: {token}".encode() in sent for sent in front.sent)
    assert all(stream.startswith(b"cordon-fleet 1\n") for stream in front.streams())
    assert max(map(len, front.streams())) > 2000
    assert not any(b"CANARY" in passed for passed in front.streams() + front.sent + front.received)

    def files_with(word):
        files = filter(Path.is_file, site.ground.root.rglob("*"))
        return {path.name for path in files if word.encode() in path.read_bytes()}

    assert files_with("CORDON_FLEET_SUBMITTER") > {"raft.db"}
    assert files_with(REAL_KEY) | files_with("CANARY") == set()
    # The server's own journal keeps each call's token, whoever the caller is.
    assert files_with(token) <= {"raft.db"}


def test_a_task_is_under_the_nodes_and_the_submitters_restrictions_on_models(fleet, site):
    theirs = {"models": {"allow": ["a-*"], "tools": {"code": "deny"}}}
    own = [node.policy(theirs, node.config / "policy.yaml") for node in site.nodes.values()]
    sent = {"models": {"allow": ["a-1"]}, "mcp": {"a": {"url": "https://a.test/mcp"}}}
    path = fleet.cordon.policy(sent | {"limits": {"cost": 0.25}}, "models.yaml")
    try:
        fleet.run({"task": "true"}, "--policy", path)
    finally:
        for file in own:
            file.unlink()
    records = map(json.loads, fleet.cordon("audit", "task", "--json").stdout.splitlines())
    policy = next(record["policy"] for record in records if record["event"] == "policy")
    assert policy["models"]["allow"] == [["a-*"], ["a-1"]]
    assert (policy["models"]["tools"]["code"], policy["limits"]["cost"]) == ("deny", 0.25)
    assert [rule["host"] for rule in policy["network"]["rules"]].count("a.test") == 1


def test_a_result_keeps_the_tokens_that_its_task_used(fleet, upstream):
    usage = {"input_tokens": 40, "output_tokens": 2}
    upstream.on("/v1/messages", lambda request: request.reply({"usage": usage}))
    rules = [{"host": "api.test", "protocol": "anthropic"}]
    path = fleet.cordon.policy({"network": {"rules": rules}}, "models.yaml")
    ask = """curl -fsS --json '{"model": "m"}' https://api.test/v1/messages"""
    fleet.run({"task": f"{ask} && {ask}"}, "--policy", path)
    used = fleet.cordon.json("usage", "task")
    assert (used["input_tokens"], used["output_tokens"], used["requests"]) == (80, 4, 2)


def test_a_node_that_lacks_the_tier_or_the_program_says_so(fleet, site):
    own = [
        n.policy({"engines": {"runsc": "/no/runsc"}}, n.config / "policy.yaml")
        for n in site.nodes.values()
    ]
    try:
        said = fleet.run({"tier": "true"}, "--tier", "gvisor", code=1).stderr
    finally:
        for path in own:
            path.unlink()
    assert "tier: failed on node-" in said and "/no/runsc" in said
    said = fleet.run({"program": "true"}, "--node-program", "/no/cordon-fleet", code=1).stderr
    assert "program: failed on node-" in said and "could not run /no/cordon-fleet" in said
    assert fleet.cordon.json("ps", "--all") == []
    fleet.run({"tier": "true"}, "--tier", "gvisor")


def tree(*records):
    """A changes.tree of (kind, name, data), between its opening and its closing record."""

    def blob(content):
        return struct.pack(">I", len(content)) + content

    fields = [(0, b"", b""), *records, (8, b"", b"")]
    return b"".join(
        blob(bytes([kind]) + blob(name + b"\0") + struct.pack(">HQ", 0o755, 0) + blob(data))
        for kind, name, data in fields
    )


def test_what_a_node_returns_is_checked(fleet, site):
    cordon = fleet.cordon
    enter, leave, new, keep, link = 1, (2, b"", b""), (3, b"", b""), 5, 6
    outward = (link, b"out", bytes(cordon.workspace) + b"\0")
    forgeries = {
        "through": ("changes.tree", tree(outward, (enter, b"out", b""), new, (keep, b"x", b""))),
        "upward": ("changes.tree", tree(new, (keep, b"../x", b""))),
        "leaving": ("changes.tree", tree(leave, new, (keep, b"x", b""))),
        "short": ("changes.tree", tree()[:-1]),
        "applied": ("audit.jsonl", b'{"event":"apply","source":"host","time":""}\n'),
        "code": ("result.json", b'{"exit_code":-1,"box":"000000000000"}'),
    }
    process, batch = fleet.start({name: fleet.counted(name, hold=True) for name in forgeries})
    fleet.wait_for_starts(4)
    process.kill()
    fleet.released.set()
    site.wait_until_ended(batch, len(forgeries))
    for number, (file, content) in enumerate(forgeries.values()):
        site.results(f"{batch}.*/{number}/{file}")[0].write_bytes(content)
    assert cordon("fleet", "collect", code=1).stderr.count("its result was not taken in") == 5
    assert [box["name"] for box in cordon.json("ps", "--all")] == ["through"]
    assert fleet.changed("through") == {"out/x": "added"}
    assert not (cordon.workspace / "x").exists()
    cordon("fleet", "stop", "--abandon")
    assert [task["state"] for task in fleet.tasks().values()] == ["done"] + ["failed"] * 5
    assert site.results(f"{batch}.*") == []


def test_a_node_is_cleared_though_the_way_in_closes_at_the_end(fleet, site):
    dying_once = f"""#!/bin/sh
        if [ "$1" = serve ] && mkdir "$HOME/died" 2>/dev/null; then
            strace -o/dev/null -P "$HOME/.local/state/cordon/fleet-node/$2.$3/seed" \\
                -einject=unlinkat:signal=KILL {BUILD}/cordon-fleet "$@"
            exec echo "so that the submitter need not wait out the silence"
        fi
        exec {BUILD}/cordon-fleet "$@"\n"""
    program = site.ground.write("program", dying_once, mode=0o755)
    said = fleet.run({"a": "true"}, "--node-program", program).stderr
    assert any((node.home / "died").exists() for node in site.nodes.values())
    assert site.results(f"{fleet.cordon.json('fleet', 'status')['batch']}.*") == [], said
