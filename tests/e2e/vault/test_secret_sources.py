"""Secrets from commands, and changes to the vault, as a running box meets them."""

import pytest

CALL = 'curl -sS -o /dev/null -w "%{http_code}" -H "x-api-key: $KEY" https://api.test/'


@pytest.fixture
def flags(cordon, upstream):
    policy = upstream.policy({"host": "api.test", "secret": "api"}, secrets={"api": {"env": "KEY"}})
    return ["--policy", cordon.policy(policy)]


def test_a_command_runs_on_the_host_once_for_many_requests(cordon, upstream, flags):
    script = "#!/bin/sh\necho >> runs; echo noise >&2; echo made-up-$1\n"
    program = cordon.write(cordon.home / "bin/get key", script, 0o755)
    cordon("secret", "set", "api", "--command", program, "printed")
    assert not (cordon.home / "runs").exists()
    done = cordon.run(f"{CALL}; {CALL}; env", *flags)
    assert [request.headers["x-api-key"] for request in upstream.seen()] == ["made-up-printed"] * 2
    assert "made-up" not in done.stdout
    assert "noise" not in done.stderr
    assert (cordon.home / "runs").read_text() == "\n"


@pytest.mark.parametrize("interpreter", [[], ["/bin/sh"]], ids=["program", "script"])
def test_a_command_in_the_workspace_is_never_run(cordon, flags, interpreter):
    program = cordon.write("get-key", "#!/bin/sh\ntouch ~/ran; echo made-up\n", 0o755)
    cordon("secret", "set", "api", "--command", *interpreter, program)
    assert "lies in the workspace" in cordon.run("true", *flags, code=125).stderr
    assert not (cordon.home / "ran").exists()
    elsewhere = cordon.write(cordon.home / "elsewhere/file", "").parent
    cordon.run("true", "--workspace", elsewhere, *flags)
    assert (cordon.home / "ran").exists()


def test_a_command_that_fails_stops_the_start(cordon, flags):
    cordon("secret", "set", "api", "--command", "/bin/sh", "-c", "echo made-up; exit 3")
    done = cordon.run("echo ran", *flags, code=125)
    assert done.stdout == ""
    assert "exited with 3" in done.stderr
    assert "made-up" not in done.stderr


@pytest.mark.slow
def test_a_command_that_hangs_is_ended_even_with_its_output_closed(cordon, flags):
    cordon(
        "secret", "set", "api", "--command", "/bin/sh", "-c", "echo made-up; exec >&-; sleep 600"
    )
    assert "no answer in 30 seconds" in cordon.run("true", *flags, code=125).stderr


def test_a_running_box_follows_the_vault(cordon, upstream, flags):
    cordon("secret", "set", "api", input="made-up-first")
    name = cordon.detach("sleep 300", *flags)

    def key_sent():
        status = cordon("exec", name, "--", "sh", "-c", CALL).stdout
        return upstream.header("api.test", "x-api-key") if status == "200" else None

    assert key_sent() == "made-up-first"
    cordon("secret", "rotate-key")
    assert key_sent() == "made-up-first"
    cordon("secret", "set", "api", "--command", "/bin/echo", "made-up-second")
    assert key_sent() == "made-up-second"
    cordon("secret", "rm", "api")
    assert key_sent() is None
    assert len(upstream.seen()) == 3


def test_a_log_still_verifies_after_the_key_is_rotated(cordon):
    cordon.run("true")
    public = cordon("receipt", "key").stdout
    cordon("secret", "rotate-key")
    cordon("audit", "verify")
    assert cordon("receipt", "key").stdout == public
