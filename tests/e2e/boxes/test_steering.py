"""Ports, and the views of boxes that live on: `port`, `ps`, `show`, `logs --all` and `wait`."""

import contextlib
import json
import re
import signal
import socket

import pytest
from harness.asking import Asker, records
from harness.machine import wait_for

SERVER = "echo a > ~/index.html; exec busybox httpd -f -p 3000 -h ~"


def is_served(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return b" 200 " in connection.recv(100)
    return False


def port_in(text):
    return int(re.search(r"127\.0\.0\.1:(\d+)", text)[1])


def row(cordon, name, *flags):
    return next(each for each in cordon.json("ps", "--all", *flags) if each["name"] == name)


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.mark.every_tier
def test_port_publishes_now_and_for_this_run(box):
    name = box.detach(SERVER)
    box("exec", name, "--", "cordon", "port", "3000", code=None)
    assert row(box, name)["ports"] == []
    printed = box("port", "0:3000").stdout
    port = port_in(printed)
    assert printed == f"127.0.0.1:{port}\n" == box("port", name, f"{port}:3000").stdout
    wait_for(lambda: is_served(port))
    ports = {"host_port": port, "box_port": 3000}
    assert row(box, name)["ports"] == [ports] and f"{port}:3000" in box("ps").stdout
    [decision] = json.loads(box("receipt").stdout)["approvals"]
    assert decision["grant"] == {"kind": "port"} | ports
    box("stop", "--time", "0")
    assert not is_served(port) and row(box, name)["ports"] == []
    assert "not running" in box("port", "3000", code=1).stderr


def test_a_port_that_is_taken_or_malformed_harms_nothing(cordon, taken):
    name = cordon.detach(SERVER)
    first = port_in(cordon("port", "0:3000").stdout)
    assert "0:3000" in cordon("port", f"{taken}:3000", code=1).stderr
    assert port_in(cordon("port", str(taken)).stdout) != taken
    for text in ("0", "3000:0", "70000", "a", "1:2:3", ":3000", "0.0.0.0:80:80", name):
        cordon("port", text, code=2)
    for box_port in range(4000, 4020):
        cordon("port", f"0:{box_port}")
    wait_for(lambda: is_served(first))


def test_a_policys_ports_are_published_at_each_start(cordon, taken):
    policy = cordon.policy({"network": {"publish": ["0:3000"]}})
    for flags in (["--policy", policy], []):
        start = [
            "run",
            "--tier",
            "process",
            "-d",
            "--name",
            "one",
            *flags,
            "--",
            "sh",
            "-c",
            SERVER,
        ]
        port = port_in(cordon(*start).stderr)
        wait_for(lambda port=port: is_served(port))
        assert [r for r in records(cordon) if r["event"] == "publish"][-1]["host_port"] == port
        cordon("stop", "--time", "0")

    policy = cordon.policy({"network": {"publish": [f"{taken}:3000"]}})
    assert "--publish 0:3000" in cordon.run("true", "--policy", policy, code=125).stderr
    assert port_in(cordon.run("true", "--policy", policy, "--publish", "0:3000").stderr) != taken
    cordon.run("true", "--policy", policy, "--no-publish")


def test_a_projects_ports_wait_for_trust(cordon):
    cordon.write(".cordon.yaml", 'network: {publish: ["0:3000"]}\n')
    assert row(cordon, cordon.detach("sleep 1000"))["ports"] == []
    cordon("trust")
    assert len(row(cordon, cordon.detach("sleep 1000"))["ports"]) == 1


def test_ps_follows_a_boxs_unapplied_changes(cordon):
    cordon.run("echo a > a; head -c 3000000 /dev/urandom > ~/big", "--name", "one")
    stopped = row(cordon, "one", "--size")
    assert stopped["changes"] == 1 and stopped["finished"] >= stopped["created"]
    assert 3e6 < stopped["size"] < 4e6 and "size" not in row(cordon, "one")
    for verb, changes in [("apply", 0), ("undo", 1)]:
        cordon(verb, "one")
        assert row(cordon, "one")["changes"] == changes
    cordon("cp", cordon.write(cordon.home / "c", "c"), "one:c")
    assert row(cordon, "one")["changes"] == 2
    cordon("rewind", "one", "--to", "0")
    assert row(cordon, "one")["changes"] == 0
    cordon.detach("sleep 1000", "--name", "one")
    cordon("exec", "one", "--", "touch", "a", "b")
    assert (row(cordon, "one")["changes"], row(cordon, "one")["finished"]) == (2, None)
    titles, cells = (line.split() for line in cordon("ps").stdout.splitlines())
    assert titles[1] == "NAME" and cells[titles.index("CHANGES")] == "2"


def test_ps_and_show_need_no_answer_from_a_monitor(cordon):
    process = cordon.start("run", "--tier", "process", "--publish", "0:80", "--", "sleep", "1000")
    wait_for(lambda: any(each["ports"] for each in cordon.json("ps")))
    process.send_signal(signal.SIGSTOP)
    try:
        assert cordon.json("ps")[0]["changes"] == cordon.json("show")["changes"] == 0
    finally:
        process.send_signal(signal.SIGCONT)


def test_show_has_what_the_host_saw_on_one_screen(cordon, upstream):
    asker = Asker(cordon, upstream.policy("api.test"))
    asker.sh(r"""touch "$(printf '0\033[2J\nHeld')" $(seq 50)
        curl -s https://api.test/ https://api.test/ 'https://h[1-230].test/' >/dev/null""")
    cordon("reject", asker.request("host", "no.test", "--why", "TRUST-ME"))
    held = asker.request("limit", "time=9h", "--why", "TRUST-ME")
    cordon("checkpoint", "--label", "before lunch")
    shown = cordon.json("show")
    assert shown["checkpoints"] == {"count": 1, "newest": cordon.json("history")[-1]}
    assert (shown["state"], shown["changes"], shown["truncated"]) == ("running", 51, True)
    assert [(each["host"], each["requests"]) for each in shown["hosts"]] == [("api.test", 2)]
    assert [each["outcome"] for each in shown["answers"]] == ["rejected"]
    assert [each["id"] for each in shown["held"]] == [held]
    text = cordon("show").stdout
    assert f"`cordon allow {asker.name} h230.test`" in text and held in text
    assert "before lunch" in text
    assert len(text.splitlines()) < 30 and text.count("\nHeld") == 1
    assert "\x1b" not in text and "TRUST-ME" not in text
    cordon("stop", "--time", "0")
    assert cordon.json("show")["held"] == []


def test_logs_all_has_every_run_up_to_its_limit(cordon):
    for script in ("echo one; echo bad >&2", "true", "echo two", "echo three"):
        cordon.run(script, "--name", "job")
    assert cordon("logs").stdout == "three\n"
    done = cordon("logs", "--all")
    assert (done.stdout, done.stderr) == ("one\ntwo\nthree\n", "bad\n")
    for letter in "abcd":
        cordon.detach(f"head -c 12000000 /dev/zero | tr '\\0' {letter}", "--name", "job")
        cordon("wait", "job")
    kept = cordon("logs", "--all").stdout
    assert kept.endswith("".join(letter * 12000000 for letter in "bcd"))
    assert len(kept) < 12000000 + (32 << 20) and "one" not in kept


def test_wait_gives_the_first_code_that_is_not_zero_once_all_have_stopped(cordon):
    for name, code in [("good", 0), ("bad", 3)]:
        cordon.run(f"exit {code}", "--name", name, code=code)
    cordon.detach("until [ -e end ]; do sleep 0.05; done; exit 4", "--name", "slow", "--rm")
    cordon("wait", "slow", "absent", code=125)
    waiting = cordon.start("wait", "good", "bad", "slow")
    cordon("wait", "good", "good")
    assert waiting.poll() is None
    cordon("exec", "slow", "--", "touch", "end", code=None)
    assert waiting.wait(timeout=60) == 3
    cordon("wait", "good", "slow", "bad", code=4)
