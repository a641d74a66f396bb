"""Boxes that live on: names, the background, exec, logs, restarts and ports."""

import signal
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.machine import UNTIL_TOLD, wait_for
from harness.processes import descendants, status
from harness.traffic import recorded

pytestmark = pytest.mark.sanitized

CURL_CANNOT_CONNECT = 7


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/f", timeout=30).read()
    except OSError:
        return None


def test_a_detached_box_is_listed_joined_and_awaited(any_box):
    name = any_box.detach(
        f"echo out; echo err >&2; {UNTIL_TOLD}; echo late; exit 3", "--name", "job"
    )
    assert name == "job"
    [row] = any_box.json("ps")
    expected = {"name": "job", "tier": any_box.tier, "state": "running", "exit_code": None}
    assert row.items() >= (expected | {"workspace": str(any_box.workspace)}).items()
    waiter, follower = any_box.start("wait", "job"), any_box.start("logs", "--follow", "job")
    any_box("exec", row["id"][:6], "touch", "/tmp/go", code=None)
    assert waiter.wait(60) == 3
    assert any_box.json("ps") == []
    assert any_box.json("ps", "--all")[0].items() >= {"state": "stopped", "exit_code": 3}.items()
    any_box("wait", "job", code=3)
    assert follower.communicate(timeout=60) == ("out\nlate\n", "err\n")
    assert any_box("logs").stdout == "out\nlate\n"


def test_detach_reports_a_command_that_cannot_start(cordon):
    result = cordon("run", "--tier", "process", "--detach", "no-such-program", code=127)
    assert result.stdout == "" and "no-such-program" in result.stderr


def test_exec_has_its_own_streams_and_the_boxs_world(box):
    name = box.detach("sleep 999", "--env", "A=1")
    result = box("exec", name, "--", "sh", "-c", "cat; echo $A >&2; exit 6", input="in\n", code=6)
    assert (result.stdout, result.stderr) == ("in\n", "1\n")
    assert box("exec", name, "id", "-u").stdout == "1000\n"
    assert len(box("exec", name, "head", "-c", "5M", "/dev/zero").stdout) == 5 << 20
    box("exec", name, "no-such-program", code=127)
    box("exec", name, "unshare", "-r", "true", code=1)


def test_exec_returns_and_leaves_a_server_running(box):
    name = box.detach("sleep 999")
    script = f"({UNTIL_TOLD}; echo unheard; touch /tmp/lived) & echo started"
    assert box("exec", name, "sh", "-c", script).stdout == "started\n"
    box("exec", name, "sh", "-c", "touch /tmp/go; until [ -e /tmp/lived ]; do sleep .1; done")


def test_signals_to_exec_reach_only_its_command(box):
    name = box.detach("sleep 999")
    process = box.start("exec", name, "sh", "-c", "echo ready; exec sleep 999")
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert len(box.json("ps")) == 1


def test_exec_under_nohup_passes_no_hangup_on(cordon):
    name = cordon.detach("sleep 999")
    argv = ["nohup", cordon.program, "exec", name, "sh", "-c", "echo up; exec sleep 999"]
    process = cordon.spawn(argv)
    assert process.stdout.readline() == "up\n"
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 128 + signal.SIGTERM


def test_exec_needs_a_running_box(cordon):
    cordon.run("true", "--name", "done")
    assert "not running" in cordon("exec", "done", "true", code=125).stderr
    assert "no box" in cordon("exec", "absent", "true", code=125).stderr
    cordon("wait", "absent", code=125)
    cordon("stop", "absent", code=1)
    cordon("attach", "done", code=1)


def test_attach_without_a_terminal(cordon):
    name = cordon.detach("read line; echo got-$line; exit 2")
    assert cordon("attach", name, input="it\n", code=2).stdout == "got-it\n"


def test_attach_reports_output_that_it_cannot_write(cordon):
    name = cordon.detach("read line; echo text")
    with open("/dev/full", "w") as full:
        result = cordon("attach", name, input="go\n", stdout=full, code=125)
    assert "No space left" in result.stderr
    cordon("wait", name, code=0)


def test_stop_asks_first_and_then_insists(box):
    polite = box.detach("trap 'exit 9' TERM; echo ready; while :; do sleep .1; done")
    deaf = box.detach("trap '' TERM; echo ready; sleep 999")
    wait_for(lambda: box("logs", polite).stdout and box("logs", deaf).stdout)
    box("stop", "--time", "1m", polite)
    box("stop", "--time", "200ms", deaf)
    box("wait", polite, code=9)
    box("wait", deaf, code=137)
    box("stop", deaf)


def test_a_named_box_starts_again_with_its_files_home_and_policy(any_box):
    any_box.run("echo a > f; echo b > ~/h; touch /tmp/t", "--name", "again", "--env", "A=c")
    result = any_box("run", "--name", "again", "sh", "-c", "cat f ~/h; echo $A; test ! -e /tmp/t")
    assert result.stdout == "a\nb\nc\n"
    assert [row["tier"] for row in any_box.json("ps", "--all")] == [any_box.tier]


def test_a_failed_restart_loses_nothing(cordon):
    cordon.run("echo a > f", "--name", "again")
    cordon.run("true", "--name", "again", "--rm", "--read", "/nonexistent", code=125)
    assert cordon.run("cat f", "--name", "again").stdout == "a\n"


def test_a_box_starts_again_after_a_read_path_has_gone(cordon):
    gone, kept = (cordon.write(cordon.home / name, name) for name in ("gone", "kept"))
    cordon.run("true", "--name", "again", "--read", gone, "--read", kept)
    gone.unlink()
    result = cordon.run("cat ~/kept", "--name", "again")
    assert result.stdout == "kept" and f"{gone} has gone" in result.stderr


def test_a_name_in_use_is_refused(cordon):
    cordon.detach("sleep 999", "--name", "taken")
    assert "in use" in cordon.run("true", "--name", "taken", code=125).stderr
    cordon("stop", "taken")
    other = cordon.write(cordon.home / "other/f", "").parent
    assert "in use" in cordon.run("true", "--name", "taken", "--workspace", other, code=125).stderr
    cordon.run("true", "--name", "taken")


def test_rm_discards_the_box_and_keeps_its_log(cordon):
    assert "discarded" in cordon.run("touch f", "--rm").stderr
    assert cordon.json("ps", "--all") == []
    assert list((cordon.state / "boxes").iterdir()) == []
    assert len(list((cordon.state / "audit").glob("*.jsonl"))) == 1


def test_the_log_of_endless_output_is_bounded(cordon):
    cordon.run("head -c 40M /dev/zero; echo end", stdout=subprocess.DEVNULL)
    kept = cordon("logs").stdout
    assert kept.endswith("end\n") and 7 << 20 < len(kept) < 17 << 20


def test_suspending_cordon_suspends_the_box(cordon):
    # With no fork: a shell whose child is stopped before its exec waits in another state.
    process = cordon.start("run", "--tier", "process", "sh", "-c", "echo up; exec sleep 999")
    assert process.stdout.readline() == "up\n"
    command = descendants(process.pid)[-1]
    process.send_signal(signal.SIGTSTP)
    wait_for(lambda: status(process.pid)[0] == "T")
    wait_for(lambda: status(command)[0] == "T")
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: status(command)[0] != "T")


def test_a_server_is_reached_from_the_host_only_if_published(box):
    box.write("f", "served")
    port, published = free_port(), free_port()
    serve = f"python3 -m http.server {port} --bind 127.0.0.1"
    name = box.detach(serve, "--publish", f"{published}:{port}")
    assert wait_for(lambda: fetch(published)) == b"served"
    assert box("exec", name, "curl", "-s", f"http://localhost:{port}/f").stdout == "served"
    assert fetch(port) is None


def test_a_published_server_may_listen_on_any_of_the_boxs_usual_addresses(box):
    box.write("f", "served")
    ports = {address: free_port() for address in ("::1", "::", "0.0.0.0", "$(hostname)")}
    script = "".join(f"python3 -m http.server {port} -b {at} & " for at, port in ports.items())
    unserved = free_port()
    box.detach(script + "wait", *(f"--publish={p}:{p}" for p in [*ports.values(), unserved]))
    for port in ports.values():
        assert wait_for(lambda port=port: fetch(port)) == b"served"
    assert fetch(unserved) is None


def test_a_port_in_use_is_refused(cordon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--publish" in cordon.run("true", "--publish", f"{port}:80", code=125).stderr
    cordon.run("true", "--publish", f"{port}:80")


def test_a_service_leads_to_its_port_of_the_host_alone(box, upstream):
    upstream.on("/", lambda request: request.reply("database"))
    policy = box.policy({"network": {"services": {"5432": f"127.0.0.1:{upstream.port}"}}})
    script = f"curl -s localhost:5432 && curl -s localhost:{upstream.port}"
    assert box.run(script, "--policy", policy, code=CURL_CANNOT_CONNECT).stdout == "database"


def test_a_service_cannot_lead_to_cordons_own_listener(cordon):
    cordon.write("f", "served")
    port = free_port()
    cordon.detach("python3 -m http.server 8000 --bind 127.0.0.1", "--publish", f"{port}:8000")
    assert wait_for(lambda: fetch(port)) == b"served"
    policy = cordon.policy({"network": {"services": {"8000": f"127.0.0.1:{port}"}}})
    result = cordon.run("curl -s localhost:8000/f", "--policy", policy, code=None)
    assert result.returncode != 0 and result.stdout == ""
    assert [record["action"] for record in recorded(cordon, "service")] == ["refused"]


def test_wait_gives_the_code_of_a_box_that_rm_has_already_discarded(cordon):
    cordon.run("exit 7", "--rm", "--name", "gone", code=7)
    assert cordon("wait", "gone", code=7).stderr == ""
    cordon("wait", code=7)
    assert "there is no box" in cordon("wait", "never", code=125).stderr


def test_the_name_of_a_removed_box_is_not_the_id_prefix_of_another(cordon):
    cordon.run("echo work > file", "--name", "kept")
    [kept] = cordon.json("ps", "--all")
    name = kept["id"][:2]
    cordon.run("true", "--name", name)
    cordon("rm", "--force", name)
    assert "any more" in cordon("rm", "--force", name, code=1).stderr
    assert cordon.json("audit", "verify", name)["box"] == name
    assert cordon.json("diff", kept["id"][:3])["box"] == "kept"


def test_the_record_of_a_discarded_box_is_the_newest_until_an_older_box_is_used(cordon):
    cordon.run("echo work > file", "--name", "older")
    cordon.run("true", "--rm", "--name", "gone")
    assert cordon.json("audit", "verify")["box"] == "gone"
    cordon("apply")
    assert cordon.json("audit", "verify")["box"] == "older"


def test_a_restart_cannot_pretend_to_hide_what_was_copied(cordon):
    cordon.commit({"first.key": "1", "second.key": "2"})
    first = cordon.policy({"files": {"hide": ["first.key"]}})
    for _ in range(2):
        assert cordon.run("ls", "--name", "job", "--policy", first).stdout == "second.key\n"
    second = cordon.policy({"files": {"hide": ["second.key"]}})
    refusal = cordon.run("ls", "--name", "job", "--policy", second, code=125)
    assert "second.key" in refusal.stderr and refusal.stdout == ""


def test_a_command_that_ends_while_another_starts_is_noticed(box):
    # A script with no first line is started twice, and its first try ends during the second.
    box.write("script", "exit 9\n", mode=0o755)
    name = box.detach("sleep 999")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: box("exec", name, "./script", code=9), range(120)))
