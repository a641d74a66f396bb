"""--image docker://NAME and system.image, against a registry on loopback."""

import json
import re

import pytest
from harness.images import busybox, layer
from harness.machine import wait_for
from harness.registry import Registry

# A sanitizer's runtime cannot be linked statically, so that build's init runs in no image.
pytestmark = pytest.mark.plain_build

IMAGE = "docker://registry.test/team/tool:1"
LOGIN = "me:made-up-password"


def publish(registry, name="team/tool:1", mark="one", **options):
    return registry.add(name, [layer(busybox()), layer({"mark": mark.encode()})], **options)


def policy_for(machine, registry, *rules, **more):
    network = registry.network() | {"rules": list(rules)}
    return "--policy", machine.policy({"network": network} | more)


@pytest.fixture
def registry(upstream):
    return Registry(upstream, token_host="auth.test", blob_host="cdn.test")


@pytest.mark.parametrize("as_root", [False, True])
def test_a_pull_is_audited_and_gives_the_box_no_rule(new_machine, registry, upstream, as_root):
    machine = new_machine(as_root=as_root)
    digest = publish(registry, architectures=["arm64", "amd64"], compression="+zstd")
    script = "cat /mark; wget -qO- http://registry.test:443/from-the-box"
    shown = machine.run(script, "--image", IMAGE, *policy_for(machine, registry), code=1)
    assert shown.stdout == "one"
    assert digest in shown.stderr and "refused registry.test" in shown.stderr
    paths = [request.path for request in upstream.requests]
    assert f"/v2/team/tool/manifests/{digest}" in paths and "/from-the-box" not in paths
    log = machine("audit", re.search(r"pull-\w+", shown.stderr)[0], "--json").stdout
    assert all(host in log for host in registry.hosts)
    assert len(machine.json("ps", "--all")) == 1


def test_a_tag_is_resolved_once_for_boxes_that_ask_together(cordon, registry, upstream):
    digest = publish(registry)
    flags = policy_for(cordon, registry, system={"image": IMAGE}, tier="process")
    boxes = [cordon.start("run", *flags, f"--name=b{n}", "cat", "/mark") for n in range(3)]
    assert [box.communicate()[0] for box in boxes] == ["one"] * 3
    assert len(upstream.seen("cdn.test")) == 3  # two layers and the configuration
    publish(registry, mark="two")
    upstream.requests.clear()
    for again in (["--name=b0"], flags, ["--image", f"{IMAGE}@{digest}"]):
        assert cordon.run("cat /mark", *again).stdout == "one"
    assert upstream.requests == []
    cordon("rm", "--force", *[box["id"] for box in cordon.json("ps", "--all")])
    cordon("prune")
    assert cordon.run("cat /mark", *flags).stdout == "two"


def test_a_short_name_is_on_docker_hub(cordon, upstream):
    hub = Registry(upstream, "registry-1.docker.io", token_host="auth.docker.io")
    publish(hub, "library/tool")
    flags = policy_for(cordon, hub)
    for name in ("tool", "library/tool:latest", "docker.io/tool", "index.docker.io/library/tool"):
        assert cordon.run("cat /mark", "--image", f"docker://{name}", *flags).stdout == "one"
    assert sum(request.path.endswith("/manifests/latest") for request in upstream.requests) == 1


def test_the_restrictions_of_the_policy_hold(cordon, registry, upstream):
    publish(registry)
    for rule in (
        {"host": "*", "action": "deny"},
        {"host": "registry.test", "paths": ["/v2/team/**"], "action": "ask"},
        {"host": "cdn.test", "action": "deny"},
    ):
        flags = policy_for(cordon, registry, rule)
        assert "policy.yaml:1" in cordon.run("true", "--image", IMAGE, *flags, code=125).stderr
    assert upstream.seen("cdn.test") == [] and cordon.json("ps", "--all") == []
    other = {"host": "registry.test", "paths": ["/v2/other/**"], "action": "deny"}
    cordon.run("true", "--image", IMAGE, *policy_for(cordon, registry, other))


@pytest.mark.parametrize("token_host", [None, "registry.test", "auth.test"])
def test_a_login_goes_only_to_the_hosts_whose_rules_name_it(cordon, upstream, token_host):
    registry = Registry(upstream, token_host=token_host, blob_host="cdn.test", login=LOGIN)
    publish(registry)
    cordon("secret", "set", "login", input=LOGIN)
    rules = [{"host": host, "secret": "login"} for host in registry.hosts[:-1]]
    flags = policy_for(cordon, registry, *rules[:-1], secrets={"login": {}})
    assert "USER:PASSWORD" in cordon.run("true", "--image", IMAGE, *flags, code=125).stderr
    flags = policy_for(cordon, registry, *rules, secrets={"login": {}})
    assert cordon.run("cat /mark", "--image", IMAGE, *flags).stdout == "one"
    assert not any(map(registry.is_logged_in, upstream.seen("cdn.test")))


def test_a_failed_pull_gives_its_cause_and_leaves_nothing(cordon, registry):
    manifest = json.loads(registry.blobs[publish(registry)])
    registry.blobs[manifest["layers"][1]["digest"]] = b"x" * manifest["layers"][1]["size"]
    registry.add("arm", [layer({})], architectures=["arm64"])
    flags = policy_for(cordon, registry)
    for name, cause in {
        "registry.test/team/tool:1": "igest did not match",
        "registry.test/team/tool:2": "check its name and its tag",
        "registry.test/arm": "amd64",
        "localhost:5000/tool": "network.hosts",
        "https://registry.test/tool": "no URL",
        "Tool": "lower-case",
        "a//b": "lower-case",
        "": "lower-case",
        "tool:": "a tag has",
        "tool@sha256:12": "a digest is",
    }.items():
        assert cause in cordon.run("true", "--image", f"docker://{name}", *flags, code=125).stderr
    assert not [*cordon.state.glob("boxes/*"), *cordon.state.glob("images/*/rootfs")]


def test_a_pull_that_is_killed_stops_and_can_be_done_again(cordon, registry, upstream):
    publish(registry)
    flags = ["--image", IMAGE, *policy_for(cordon, registry)]
    upstream.on("/", lambda request: (request.socket.recv(1), request.hang_up()), host="cdn.test")
    start = cordon.start("run", "--tier=process", *flags, "true")
    wait_for(lambda: upstream.seen("cdn.test"), "the download")
    start.kill()
    wait_for(lambda: cordon.json("ps", "--all") == [], "the helper box to go")
    upstream.handlers.pop(0)
    assert cordon.run("cat /mark", *flags).stdout == "one"
