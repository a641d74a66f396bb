"""Which names are resolved, and which addresses are dialled. Each test has a network of its own."""

import contextlib
import fcntl

import pytest
from harness.lab import OWN, Lab
from harness.machine import wait_for
from harness.traffic import CURL, STATUS, message, recorded, talking
from harness.upstream import Upstream

LOOP = f"while read host; do {CURL} https://$host/; done"


@pytest.fixture
def lab(cordon):
    with contextlib.closing(Lab(cordon)) as made:
        yield made


@pytest.fixture
def server_at(lab):
    with contextlib.ExitStack() as servers:
        yield lambda address: servers.enter_context(Upstream(listener=lab.listen(address, 443)))


def allowing(cordon, server, *rules, **network):
    return cordon.policy({"network": {"rules": rules, "ca": [str(server.ca)], **network}})


def private(host):
    return {"host": host, "private": True}


def test_private_address_needs_the_word_private(cordon, lab, server_at):
    server = server_at("10.9.0.5")
    lab.dns.names = {"wiki.test": ["10.9.0.5"], "api.test": ["10.9.0.5"]}
    policy = allowing(cordon, server, private("wiki.test"), {"host": "api.test"})
    script = f"{CURL} https://wiki.test/ https://api.test/"
    allowed, refused = cordon.run(script, "--policy", policy).stdout.splitlines()
    assert allowed == "ok" and "private: true" in message(refused) and server.connections == 1


def test_name_that_resolves_to_this_machine_is_refused(cordon, lab, server_at):
    server = server_at("::")
    lab.dns.names = {
        "loop.test": ["127.0.0.1"],
        "loop6.test": ["::1"],
        "mapped.test": ["::ffff:127.0.0.1"],
        "zero.test": ["0.0.0.0"],
        "own.test": [OWN],
        "mixed.test": ["10.9.0.5", "127.0.0.1"],
    }
    hosts = [*lab.dns.names, "localhost", "127.0.0.1", OWN]
    policy = allowing(cordon, server, *map(private, [*hosts, "ok.test"]), hosts={"ok.test": OWN})
    script = f"for host in {' '.join(hosts)} ok.test; do {STATUS} --noproxy '' https://$host/; done"
    assert cordon.run(script, "--policy", policy).stdout.split() == ["403"] * len(hosts) + ["200"]
    assert server.connections == 1


def test_a_service_is_found_at_the_ipv6_address_of_its_name(cordon, lab, server_at):
    server_at("::1")
    lab.write("hosts", "127.0.0.1 localhost\n::1 localhost\n")
    lab.write("host.conf", "multi on\n")
    policy = cordon.policy({"network": {"services": {"5432": "localhost:443"}}})
    assert cordon.run(f"{CURL} localhost:5432", "--policy", policy).stdout == "ok\n"


def test_address_that_was_checked_is_the_one_dialled(cordon, lab, server_at):
    server, local = server_at("10.9.0.5"), server_at("127.0.0.1")

    class Rebinding(dict):
        def get(self, name, default):
            return ["10.9.0.5" if len(lab.dns.asked) <= 2 else "127.0.0.1"]  # A, and AAAA

    lab.dns.names = Rebinding()
    server.on("/", lambda request: request.reply(headers={"Connection": "close"}))
    script = f"{STATUS} https://api.test/; {STATUS} https://api.test/"
    result = cordon.run(script, "--policy", allowing(cordon, server, private("api.test")))
    assert result.stdout.split() == ["200", "403"] and local.connections == 0


def test_no_query_leaves_for_a_name_that_is_not_allowed(cordon, lab, server_at):
    server = server_at("10.9.0.5")
    lab.dns.names = {"api.test": ["10.9.0.5"]}
    rules = [private("api.test"), {"host": "denied.test", "action": "deny"}]
    rules += [{"host": "get.test", "methods": ["GET"]}]
    script = (
        f"getent hosts stub.test; {STATUS} --noproxy '*' https://direct.test/; "
        f"{STATUS} https://denied.test/; {STATUS} -d x https://get.test/; {STATUS} https://api.test/"
    )
    result = cordon.run(script, "--policy", allowing(cordon, server, *rules))
    assert result.stdout.split()[-4:] == ["403", "403", "403", "200"]
    assert set(lab.dns.asked) == {"api.test"}


def test_no_query_leaves_once_the_budget_is_spent(cordon, lab):
    policy = cordon.policy({"network": {"rules": [{"host": "*.test"}]}, "limits": {"requests": 1}})
    result = cordon.run(
        f"{STATUS} https://one.test/; {STATUS} https://two.test/", "--policy", policy
    )
    assert result.stdout.split() == ["502", "403"] and set(lab.dns.asked) == {"one.test"}


def test_held_name_is_resolved_only_once_it_is_approved(cordon, lab, server_at):
    server = server_at("10.9.0.5")
    lab.dns.names = {"api.test": ["10.9.0.5"]}
    policy = allowing(cordon, server, private("api.test") | {"action": "ask"})
    box = cordon.detach(f"{CURL} https://api.test/", "--policy", policy)
    (held,) = wait_for(lambda: cordon.json("pending"))
    assert lab.dns.asked == []
    cordon("approve", held["id"])
    cordon("wait", box)
    assert len(server.requests) == 1


@pytest.mark.parametrize("other", ["closed", "silent"])
@pytest.mark.parametrize("live, dead", [("10.9.0.5", "fd00:9::5"), ("fd00:9::5", "10.9.0.5")])
def test_ipv4_and_ipv6_are_raced(cordon, lab, server_at, live, dead, other):
    server = server_at(live)
    if other == "silent":  # with its queue full, a listener lets attempts wait
        lab.listen(dead, 443, backlog=0)
        lab.bind(dead).connect((dead, 443))
    lab.dns.names = {"api.test": [live, dead]}
    policy = allowing(cordon, server, private("api.test"))
    assert cordon.run(f"{CURL} https://api.test/", "--policy", policy).stdout == "ok\n"


def test_resolving_survives_a_replaced_resolv_conf(cordon, lab, server_at):
    server = server_at("10.9.0.5")
    second = lab.name_server("127.0.0.54")
    lab.dns.names, second.names = {"one.test": ["10.9.0.5"]}, {"two.test": ["10.9.0.5"]}
    with talking(cordon, LOOP, allowing(cordon, server, private("*.test"))) as (_, ask):
        assert ask("one.test") == "ok" and "cannot be resolved" in message(ask("two.test"))
        lab.write("resolv.conf", "nameserver 127.0.0.54\n")
        assert ask("two.test") == "ok"


def test_name_server_that_does_not_answer_holds_up_nothing_else(cordon, lab, server_at):
    server = server_at("10.9.0.5")
    lab.write("resolv.conf", "nameserver 127.0.0.53\noptions timeout:30 attempts:5\n")
    lab.dns.names, lab.dns.silent = {"api.test": ["10.9.0.5"]}, {"slow.test"}
    script = f"{CURL} https://slow.test/ & {LOOP}"
    with talking(cordon, script, allowing(cordon, server, private("*.test"))) as (_, ask):
        wait_for(lambda: "slow.test" in lab.dns.asked)
        assert ask("api.test") == "ok"


def test_name_that_the_box_chose_is_on_record_before_it_is_resolved(cordon, lab):
    lab.write("resolv.conf", "nameserver 127.0.0.53\noptions timeout:30 attempts:5\n")
    lab.dns.silent = {"chosen.wide.test"}
    policy = cordon.policy({"network": {"rules": [{"host": "*.wide.test"}, {"host": "api.test"}]}})
    script = f"{CURL} https://api.test/; {CURL} https://chosen.wide.test/ & read line"
    with talking(cordon, script, policy) as (_, ask):
        wait_for(lambda: "chosen.wide.test" in lab.dns.asked)
        assert [record["host"] for record in recorded(cordon, "lookup")] == ["chosen.wide.test"]
        ask()


def test_system_roots_are_trusted(cordon, lab, server_at):
    server = server_at("127.0.0.1")
    policy = cordon.policy({"network": {"hosts": {"api.test": "127.0.0.1"}}})
    run = [f"{STATUS} https://api.test/", "--policy", policy, "--allow", "api.test"]
    assert cordon.run(*run).stdout == "502\n"
    lab.write("ssl/certs/ca-certificates.crt", server.ca.read_text())
    assert cordon.run(*run).stdout == "200\n"


def test_nothing_opens_a_port_on_which_cordon_listens(cordon, upstream):
    policy = cordon.policy(upstream.policy("api.test"))
    cordon("ps")
    mark = cordon.write(cordon.state / f"listeners/{upstream.port}", "")
    with talking(cordon, LOOP, policy) as (_, ask):
        with mark.open() as locked:
            fcntl.flock(locked, fcntl.LOCK_EX)
            assert "Cordon itself listens" in message(ask("api.test"))
            assert upstream.connections == 0
        assert ask("api.test") == "ok"
