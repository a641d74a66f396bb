"""The process of cordon-login that resolves names. Each test has a network of its own."""

import contextlib
import os
from pathlib import Path

import pytest
from harness import vault
from harness.lab import Lab
from harness.logins import Provider
from harness.machine import require, wait_for
from harness.processes import descendants, is_gone
from harness.upstream import Upstream

ADDRESS = "10.9.0.5"


@pytest.fixture
def lab(cordon):
    with contextlib.closing(Lab(cordon)) as made:
        yield made


@pytest.fixture
def provider(cordon, lab):
    """A token endpoint that no name leads to yet, and a login that is due."""
    with Upstream(listener=lab.listen(ADDRESS, 443)) as server:
        made = Provider(server)
        made.sign_in_and_import(cordon)
        yield made


def run_arguments(cordon, provider, **network):
    rules = [{"host": "api.test", "secret": provider.secret}]
    policy = {
        "network": {"rules": rules, "ca": [str(provider.upstream.ca)], **network},
        "secrets": {provider.secret: {"env": "TOKEN"}},
    }
    return ["run", "--tier", "process", "--policy", cordon.policy(policy), "--", "true"]


def is_refreshed(cordon, provider):
    return vault.login(cordon, provider.secret)["refresh"] == "made-up-refresh-2"


def test_the_endpoint_is_found_through_the_name_server(cordon, lab, provider):
    run = run_arguments(cordon, provider)
    assert f"cannot find {provider.host}: " in cordon(*run, code=125).stderr
    lab.dns.names = {provider.host: ["10.9.0.6"]}
    refused = f"cannot connect to {provider.host} port 443: Connection refused"
    assert refused in cordon(*run, code=125).stderr
    assert not is_refreshed(cordon, provider)

    lab.dns.names = {provider.host: ["10.9.0.6", ADDRESS]}
    cordon(*run)
    assert is_refreshed(cordon, provider)


def test_the_resolver_cannot_open_a_file_of_the_users(cordon, lab, provider):
    line, run = f"{ADDRESS} {provider.host}\n", run_arguments(cordon, provider)
    (lab.etc / "hosts").unlink()
    (lab.etc / "hosts").symlink_to(cordon.write(cordon.home / "hosts", line))
    assert f"cannot find {provider.host}: " in cordon(*run, code=125).stderr
    assert provider.requests() == []

    lab.write("hosts", line)
    cordon(*run)
    assert is_refreshed(cordon, provider)


def open_files(pid):
    return [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]


def has_udp_socket(pid):
    rows = Path(f"/proc/{pid}/net/udp").read_text().splitlines()[1:]
    return any(f"socket:[{row.split()[9]}]" in open_files(pid) for row in rows)


def writable_memory(pid):
    parts = []
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(number, 16) for number in span.split("-"))
            if rights.startswith("rw"):
                parts.append(os.pread(memory.fileno(), end - start, start))
    return b"".join(parts)


@pytest.mark.plain_build
def test_the_process_that_asks_the_name_server_is_confined_and_has_no_secret(cordon, lab, provider):
    require(os.geteuid() == 0, "root, to look into a process that cannot be traced")
    lab.write("resolv.conf", "nameserver 127.0.0.53\noptions timeout:30 attempts:5\n")
    lab.dns.silent = {"proxy.test"}
    proxy = "http://me:made-up-password@proxy.test:3128"
    run = cordon.start(*run_arguments(cordon, provider, proxy=proxy))
    wait_for(lambda: "proxy.test" in lab.dns.asked, "the look-up")
    parent, *children = (
        pid
        for pid in descendants(run.pid)
        if Path(f"/proc/{pid}/comm").read_text() == "cordon-login\n"
    )
    try:
        assert not has_udp_socket(parent)
        [resolver] = filter(has_udp_socket, children)
        status = Path(f"/proc/{resolver}/status").read_text()
        for line in ("Seccomp:\t2", "NoNewPrivs:\t1", "CapEff:\t0000000000000000"):
            assert line in status
        assert any(name.endswith("login.lock") for name in open_files(parent))
        assert {name.split(":")[0] for name in open_files(resolver)} <= {"socket", "/dev/null"}
        for secret in (provider.refresh.encode(), b"made-up-password"):
            assert secret in writable_memory(parent)
            assert secret not in writable_memory(resolver)
    finally:
        os.kill(parent, 9)
    wait_for(lambda: all(map(is_gone, children)), "the children to end with their parent")
    assert run.wait() == 125
