"""Subscription logins: importing them, and refreshing them on the host."""

import json
import os
import socket
import threading
import time
from pathlib import Path

import pytest
from harness import vault
from harness.logins import ACCOUNT, ENDPOINTS, Provider
from harness.machine import require, wait_for

CALL = 'curl -sS -H "Authorization: Bearer $TOKEN" https://api.test/'


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


@pytest.fixture(params=ENDPOINTS)
def each_provider(request, upstream):
    return Provider(upstream, request.param)


def policy_for(machine, provider, **network):
    policy = provider.upstream.policy(
        {"host": "api.test", "secret": provider.secret},
        hosts=[provider.host],
        secrets={provider.secret: {"env": "TOKEN"}},
        network=network,
    )
    return ["--policy", machine.policy(policy)]


def token_used(provider):
    return provider.upstream.header("api.test", "authorization").removeprefix("Bearer ")


def test_a_login_is_imported_and_the_agents_file_is_left_alone(cordon, each_provider):
    provider = each_provider
    path = provider.sign_in(cordon, lifetime=3600)
    before = path.read_bytes()
    assert "may stop working" in cordon("secret", "import", provider.profile).stderr
    assert path.read_bytes() == before
    assert [row["kind"] for row in cordon.json("secret", "list")] == ["login"]
    held = vault.login(cordon, provider.secret)
    assert (held["access"], held["refresh"]) == (provider.access, provider.refresh)
    assert (held["renew_at"], held["expires_at"]) == (provider.expires - 300, provider.expires)
    assert held["account"] == (ACCOUNT if provider.profile == "codex" else "")

    cordon.run(CALL, *policy_for(cordon, provider))
    assert token_used(provider) == provider.access
    assert provider.requests() == []


def test_a_login_is_found_in_the_agents_other_folder_and_with_a_mark(cordon, provider):
    path = provider.sign_in(cordon)
    text = "\ufeff" + path.read_text().replace("\n", "\r\n")
    path.unlink()
    assert "claude auth login" in cordon("secret", "import", "claude", code=1).stderr
    other = cordon.write(cordon.root / "other" / path.name, text).parent
    cordon("secret", "import", "claude", env={"CLAUDE_CONFIG_DIR": str(other)})
    assert vault.login(cordon, "claude-login")["refresh"] == provider.refresh


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"tokens": {"access_token": "made-up-token', "auth.json:2: this is not JSON"),
        ('{"OPENAI_API_KEY": "made-up-token", "tokens": null}', "no subscription login"),
        ('{"tokens": {"access_token": "made-up-token", "refresh_token": ""}}', "empty"),
        ('{"tokens": {"access_token": "made-up-token\\nx", "refresh_token": "r"}}', "lines"),
    ],
)
def test_a_file_with_no_login_is_refused_and_not_quoted(cordon, text, cause):
    cordon.write(cordon.home / ".codex/auth.json", text)
    said = cordon("secret", "import", "codex", code=2).stderr
    assert cause in said
    assert "made-up-token" not in said
    assert cordon.json("secret", "list") == []


@pytest.mark.parametrize("spelling", ["{}.0", '"{}"'])
def test_a_tokens_end_may_be_spelled_another_way(cordon, provider, spelling):
    path = provider.sign_in(cordon, lifetime=3600)
    end = str(provider.expires * 1000)
    path.write_text(path.read_text().replace(end, spelling.format(end)))
    cordon("secret", "import", "claude")
    assert vault.login(cordon, provider.secret)["expires_at"] == provider.expires


def test_only_a_profile_with_a_login_can_be_imported(cordon):
    assert "claude|codex" in cordon("secret", "import", "gemini", code=2).stderr


@pytest.mark.parametrize("as_root", [False, True], ids=["user", "root"])
def test_an_ended_login_is_refreshed_on_the_host_and_stored(new_machine, each_provider, as_root):
    cordon, provider = new_machine(as_root=as_root), each_provider
    provider.sign_in_and_import(cordon)
    flags = policy_for(cordon, provider)
    for _ in range(2):
        cordon.run(CALL, *flags)
        assert token_used(provider) == provider.access
    [request] = provider.requests()
    assert request.tls
    assert request.json()["grant_type"] == "refresh_token"
    held = vault.login(cordon, provider.secret)
    assert held["refresh"] == provider.refresh == "made-up-refresh-2"
    assert abs(held["expires_at"] - provider.expires) < 60

    assert "left as it is" in cordon("secret", "import", provider.profile).stderr
    assert vault.login(cordon, provider.secret) == held


def test_the_box_has_no_token_and_cannot_reach_the_endpoint(box, provider):
    provider.sign_in_and_import(box)
    script = f"""{CALL}; env; grep -r made-up ~; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        curl -sS -o /dev/null -w 'status %{{http_code}}' -d x https://{provider.host}/v1/oauth/token"""
    seen = box.run(script, *policy_for(box, provider)).stdout
    assert token_used(provider) == provider.access
    assert "TOKEN=cordon-placeholder-" in seen
    assert "made-up-access" not in seen
    assert "made-up-refresh" not in seen
    assert seen.endswith("status 403")
    assert len(provider.requests()) == 1


def waiting_for_lock(machine):
    inode = (machine.state / "login.lock").stat().st_ino
    locks = Path("/proc/locks").read_text().splitlines()
    return sum("->" in line and f":{inode} " in line for line in locks)


def test_many_boxes_spend_a_refresh_token_once(cordon, provider):
    provider.sign_in_and_import(cordon)
    provider.open.clear()
    flags = ["--tier", "process", *policy_for(cordon, provider)]
    boxes = [cordon.start("run", *flags, "--", "sh", "-c", CALL) for _ in range(5)]
    wait_for(lambda: provider.requests() and waiting_for_lock(cordon) == 4, "the others to queue")
    provider.open.set()
    assert [box.wait() for box in boxes] == [0] * 5
    assert len(provider.requests()) == 1
    used = [request.headers["authorization"] for request in provider.upstream.seen("api.test")]
    assert used == [f"Bearer {provider.access}"] * 5


def test_a_running_box_outlasts_its_token(cordon, provider):
    provider.sign_in_and_import(cordon)
    provider.lifetime = 2
    name = cordon.detach("sleep 300", *policy_for(cordon, provider))

    def call():
        cordon("exec", name, "--", "sh", "-c", CALL)
        return token_used(provider)

    first = call()
    assert wait_for(lambda: call() != first)
    assert token_used(provider) == provider.access
    assert len(provider.requests()) == provider.issued - 1


@pytest.fixture
def refreshing(cordon, provider):
    """A box's monitor, once its refresh token is spent and before the answer has come."""
    provider.sign_in_and_import(cordon)
    provider.open.clear()
    flags = policy_for(cordon, provider)
    monitor = cordon.start("run", "--tier", "process", *flags, "--", "sh", "-c", CALL)
    wait_for(lambda: provider.issued == 2, "the refresh")
    yield monitor
    provider.open.set()


def test_a_refresh_is_stored_even_if_the_box_is_killed(cordon, provider, refreshing):
    refreshing.kill()
    refreshing.wait()
    provider.open.set()
    wait_for(lambda: vault.login(cordon, provider.secret)["refresh"] == provider.refresh)


def test_a_refresh_does_not_bring_a_removed_login_back(cordon, provider, refreshing):
    cordon("secret", "rm", provider.secret)
    provider.open.set()
    assert refreshing.wait() == 125
    assert cordon.json("secret", "list") == []


def test_a_refresh_does_not_replace_a_newer_import(cordon, provider, refreshing):
    provider.sign_in_and_import(cordon, lifetime=3600)
    provider.open.set()
    assert refreshing.wait() == 0
    assert vault.login(cordon, provider.secret)["refresh"] == "made-up-refresh-3"


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield Path(f"/proc/{child}")
            yield from descendants(child)


@pytest.mark.plain_build
def test_the_half_that_talks_to_the_endpoint_is_confined(refreshing):
    require(os.geteuid() == 0, "root, to look into a process that cannot be traced")
    keeper, talker = (
        folder
        for folder in descendants(refreshing.pid)
        if (folder / "comm").read_text() == "cordon-login\n"
    )

    def open_things(folder):
        return {os.readlink(fd).split(":")[0] for fd in (folder / "fd").iterdir()}

    assert os.readlink(keeper / "ns/net") == os.readlink("/proc/self/ns/net")
    assert os.readlink(talker / "ns/net") != os.readlink("/proc/self/ns/net")
    assert any(name.endswith("login.lock") for name in open_things(keeper))
    assert open_things(talker) <= {"socket", "pipe", "anon_inode", "/dev/null"}
    status = (talker / "status").read_text()
    assert "Seccomp:\t2" in status
    assert "CapEff:\t0000000000000000" in status


BAD_ANSWERS = {
    "refused": ({"body": {"error": "made-up-refresh-1"}, "status": 400}, "secret import claude"),
    "down": ({"status": 503}, "status 503"),
    "redirect": ({"status": 307, "headers": {"Location": "https://api.test/"}}, "status 307"),
    "not JSON": ({"body": "<html>made-up-refresh-1"}, "not JSON"),
    "no token": ({"body": {"access_token": "two\r\nlines"}}, "no access token"),
    "too long": ({"body": {"access_token": "a" * 100_000}}, "cannot talk to"),
}


@pytest.mark.parametrize(("answer", "cause"), BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_a_failed_refresh_stops_the_start_and_loses_nothing(cordon, provider, answer, cause):
    provider.sign_in_and_import(cordon)
    provider.upstream.on("/", lambda request: request.reply(**answer), host=provider.host)
    flags = policy_for(cordon, provider)
    said = cordon.run(CALL, *flags, code=125).stderr
    assert cause in said
    assert "made-up" not in said
    assert provider.upstream.requests == provider.requests()
    provider.upstream.on("/", provider.answer, host=provider.host)
    cordon.run(CALL, *flags)
    assert token_used(provider) == "made-up-access-2"


def test_a_token_that_lasts_is_used_while_the_endpoint_is_down(cordon, provider):
    provider.sign_in_and_import(cordon, lifetime=3600)
    provider.upstream.on("/", lambda request: request.reply(status=503), host=provider.host)
    flags, past = policy_for(cordon, provider), int(time.time()) - 60
    vault.set_login_times(cordon, provider.secret, renew_at=past, expires_at=provider.expires)
    assert cordon.run(CALL, *flags).stdout == "ok\n"
    assert provider.requests()
    assert token_used(provider) == provider.access

    vault.set_login_times(cordon, provider.secret, renew_at=past, expires_at=past)
    said = cordon.run(CALL, *flags, code=125).stderr
    assert "cannot refresh the login" in said and "503" in said
    assert len(provider.upstream.seen("api.test")) == 1


@pytest.mark.parametrize("fault", ["unknown root", "other name"])
def test_a_refresh_token_goes_only_over_verified_tls(cordon, provider, fault):
    provider.sign_in_and_import(cordon)
    upstream = provider.upstream
    if fault == "other name":
        upstream.certificate_for = lambda name: upstream.authority.issue("other.test")
    flags = policy_for(cordon, provider, **({"ca": []} if fault == "unknown root" else {}))
    assert "certificate" in cordon.run(CALL, *flags, code=125).stderr
    assert upstream.requests == []
    upstream.certificate_for = upstream.authority.issue
    cordon.run(CALL, *policy_for(cordon, provider))


def test_a_refresh_goes_through_the_company_proxy(cordon, provider):
    provider.sign_in_and_import(cordon)
    upstream, heads = provider.upstream, []

    def proxy(listener):
        connection, peer = listener.accept()
        with connection.makefile("rb", buffering=0) as head:
            heads.extend(iter(head.readline, b"\r\n"))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        upstream.finish_request(connection, peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=proxy, args=[listener], daemon=True).start()
        place = f"127.0.0.1:{listener.getsockname()[1]}"
        hosts = {"api.test": upstream.address, "proxy.test": place}
        flags = policy_for(cordon, provider, hosts=hosts, proxy="http://me:p%40ss@proxy.test:3128")
        cordon.run(CALL, *flags)
    assert heads[0].startswith(b"CONNECT platform.claude.com:443 ")
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n" in heads
    assert token_used(provider) == "made-up-access-2"


def test_a_profile_uses_the_login_when_there_is_no_key(cordon, each_provider):
    provider = each_provider
    key = {"claude": "anthropic", "codex": "openai"}[provider.profile]

    def secrets_used():
        shown = cordon.json("policy", "show", "--profile", provider.profile)
        assert provider.host not in json.dumps(shown)
        used = {*shown["secrets"], *(rule.get("secret") for rule in shown["network"]["rules"])}
        return [name for name in (key, provider.secret) if name in used]

    provider.sign_in_and_import(cordon)
    assert secrets_used() == [provider.secret]
    cordon("secret", "set", key, input="made-up-key")
    assert secrets_used() == [key]
