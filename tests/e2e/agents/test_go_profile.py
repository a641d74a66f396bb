"""Go's servers call the host that a module names, so the go profile asks about unknown ones."""

import io
import zipfile

import pytest
from harness.asking import Asker, outcome
from harness.machine import TOOLS, require

PROXY, SUMS = "https://proxy.golang.org", "https://sum.golang.org"
PLACES = [PROXY, f"{SUMS}/lookup", f"{PROXY}/sumdb/sum.golang.org/lookup"]


def verdict(cordon, url, *flags):
    said = cordon("why", *flags, url, code=None)
    return next(
        w for w in ("allowed", "approval", "refused", "denied") if w in said.stdout + said.stderr
    )


def serve_module(request):
    module, _, file = request.path[1:].partition("/@v/")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as content:
        content.writestr(f"{module}@v1.0.0/m.go", "package m\n")
    files = {
        "list": "v1.0.0\n",
        "v1.0.0.info": {"Version": "v1.0.0"},
        "v1.0.0.mod": f"module {module}\n",
        "v1.0.0.zip": archive.getvalue(),
    }
    request.reply(files.get(file, ""), 200 if file in files else 404)


def go_box(cordon, upstream, *flags):
    policy = upstream.policy(hosts=["proxy.golang.org", "sum.golang.org"])
    return Asker(cordon, policy, "--profile", "go", *flags)


def test_go_asks_once_for_a_module_from_an_unknown_host(cordon, upstream):
    go = (TOOLS / "go/bin/go").resolve()
    require(go.exists(), "Go: scripts/test")
    upstream.on("/", serve_module)
    asker = go_box(cordon, upstream, "--read", go.parents[1])
    download = f"GOSUMDB=off GOPROXY={PROXY} {go} mod download"
    asker.sh(f"{download} github.com/acme/m@latest")

    client = asker.begin(f"{download} vanity.test/m@latest && echo done")
    held = asker.held()
    assert "covers all under /vanity.test" in held["summary"]
    assert not [request for request in upstream.requests if "vanity" in request.path]
    cordon("approve", held["id"])
    assert outcome(client) == "done\n" and len(asker.records("held")) == 1


@pytest.mark.parametrize("place", PLACES)
def test_an_approval_for_one_module_host_opens_no_other(cordon, upstream, place):
    asker = go_box(cordon, upstream)
    client, held = asker.hold(f"{place}/vanity.test/m/@v/list")
    cordon("approve", held["id"])
    assert outcome(client) == "200"
    asker.restart()
    assert asker.status(f"{place}/vanity.test/other/@v/list") == 200
    for host in ("evil.test", "vanity.test.evil.test", "github.com.evil.test"):
        client, held = asker.hold(f"{place}/{host}/DATA/@v/list")
        cordon("reject", held["id"])
        assert outcome(client) == "403"
    assert len(upstream.requests) == 2


def test_the_known_hosts_are_the_same_at_every_server(cordon):
    rules = cordon.json("policy", "show", "--profile", "go")["network"]["rules"]
    hosts = [path.split("/")[1] for path in rules[0]["paths"]]
    assert "github.com" in hosts
    for url in [f"{place}/{host}/m@v1.0.0" for place in PLACES for host in hosts]:
        assert verdict(cordon, url, "--profile", "go") == "allowed"
    assert verdict(cordon, f"{SUMS}/tile/8/0/001", "--profile", "go") == "allowed"
    assert verdict(cordon, f"{PROXY}/sumdb/evil.test/latest", "--profile", "go") == "refused"


def test_init_allows_the_module_hosts_that_the_project_uses(cordon):
    cordon.write("go.work", "use (\n\t./app\n)\nreplace a.test/m => fork.test/m v1.0.0\n")
    needs = 'require "direct.test/m" v1.2.3 // not comment.test/m v1.0.0\r\nrequire *.test v1.0.0'
    cordon.write("app/go.mod", f"module own.test/app\n{needs}")
    cordon.write("app/go.sum", "summed.test v0.1.0/go.mod h1:AAAA=\n")
    cordon.host("mkfifo go.sum")
    cordon("init")
    cordon("trust")
    for place in PLACES:
        for host in ("fork", "direct", "summed"):
            assert verdict(cordon, f"{place}/{host}.test/m@v1.0.0") == "allowed"
        for host in ("own", "comment", "evil"):
            assert verdict(cordon, f"{place}/{host}.test/m@v1.0.0") == "approval"
    assert verdict(cordon, f"{SUMS}/lookup/summed.test@v0.1.0") == "allowed"


def test_a_fallback_rule_yields_to_every_other_rule(cordon):
    fallback = {"host": "a.test", "paths": ["/*/**"], "action": "ask", "fallback": True}
    others = [{"host": "a.test", "paths": [f"/{a}/**"], "action": a} for a in ("allow", "deny")]
    for rules in ([fallback, *others], [*others, fallback]):
        flags = ["--policy", cordon.policy({"network": {"rules": rules}})]
        seen = [verdict(cordon, f"https://a.test/{p}/x", *flags) for p in ("allow", "deny", "new")]
        assert seen == ["allowed", "denied", "approval"]
    for wrong in ({"action": "deny"}, {"role": "source"}, {"private": True}):
        policy = cordon.policy({"network": {"rules": [fallback | wrong]}})
        assert "fallback" in cordon("policy", "check", policy, code=2).stderr
