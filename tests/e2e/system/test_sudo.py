"""`sudo` as agents use it, and what root inside a box still cannot do."""

import json
import os
import stat

import pytest
from harness.machine import UNTIL_TOLD, wait_for
from harness.terminal import Terminal

pytestmark = [pytest.mark.gvisor_box, pytest.mark.plain_build]


def lines(machine, script, *flags, **options):
    return machine.run(script, "--sudo", *flags, **options).stdout.splitlines()


def test_without_the_switch_sudo_says_how_to_ask(box):
    result = box.run("sudo touch /usr/x", code=1)
    assert "cordon request sudo" in result.stderr


@pytest.mark.parametrize("as_root", [False, True])
def test_the_command_is_an_ordinary_user_and_sudo_is_root(new_machine, as_root):
    script = """id -u; sudo -n id -u; sudo -u nobody id -un; sudo -u '#1000' id -u
        touch /usr/x 2>/dev/null || echo refused; sudo touch /usr/x && ls /usr/x
        sudo touch made; sudo chown -R "$USER:" .; echo more >> made && cat made
        sudo mkdir /opt/mine; sudo chown "$USER" /opt/mine; touch /opt/mine/x && echo mine"""
    seen = lines(new_machine("gvisor", as_root=as_root), script)
    assert seen == ["1000", "0", "nobody", "1000", "refused", "/usr/x", "more", "mine"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("A=1 sudo sh -c 'echo [$A] $HOME $USER $SUDO_UID'", "[] /root root 1000"),
        ("A=1 sudo -E sh -c 'echo [$A]'; A=1 B=2 sudo --preserve-env=B,C sh -c 'echo [$A$B]'",
         "[1]\n[2]"),
        ("sudo A=1 -H B='2 3' sh -c 'echo $A $B'", "1 2 3"),
        ("sudo sh -c 'echo $https_proxy $SSL_CERT_FILE' | wc -w", "2"),
        ("sudo -i pwd; sudo -i echo '$HOME' 'a  b' '*'; echo pwd | sudo -i",
         "/root\n/root a  b *\n/root"),
        ("cd /usr/share; sudo touch here; sudo -s pwd; sudo -D /etc pwd", "/usr/share\n/etc"),
        ("echo text | sudo tee /etc/x | sudo cat; cat /etc/x", "text\ntext"),
        ("sudo yes | head -1; head -c 9000000 /dev/zero | sudo wc -c", "y\n9000000"),
        ("sudo sh -c 'exit 7'; echo $?; sudo sh -c 'kill $$'; echo $?; sudo -v; echo $?",
         "7\n143\n0"),
        ("for a in '' absent '-u absent id' '-Z id'; do sudo $a 2>/dev/null; echo $?; done",
         "1\n1\n1\n1"),
        ("umask 0; sudo sh -c umask; umask 77; sudo sh -c umask", "0022\n0077"),
        ("env -i /usr/local/bin/sudo id -u; sudo sudo -u nobody id -u", "0\n65534"),
        ("sudo mount -t tmpfs x /mnt; sudo touch /mnt/seen; ls /mnt", "seen"),
    ],
)  # fmt: skip
def test_sudo_takes_the_usual_forms(gvisor, script, expected):
    assert "\n".join(lines(gvisor, script)) == expected


def test_signals_reach_the_command_and_a_killed_sudo_takes_it_along(gvisor):
    script = """wait_for() { until eval "$1"; do sleep .05; done; }
        sudo sh -c 'trap "echo caught; exit 5" TERM; touch /tmp/a; while :; do sleep .05; done' &
        wait_for '[ -e /tmp/a ]'; kill $!; wait $!; echo $?
        sudo sh -c 'echo $$ > /tmp/b; exec sleep 999' &
        wait_for '[ -s /tmp/b ]'; kill -9 $!; wait_for '[ ! -e /proc/$(cat /tmp/b) ]'; echo gone
        sudo -b sh -c 'sleep .2; touch /tmp/c'; wait_for '[ -e /tmp/c ]'"""
    assert lines(gvisor, script) == ["caught", "5", "gone"]


def test_on_a_terminal_root_gets_a_shell_with_job_control(gvisor):
    argv = [gvisor.program, "run", "--sudo", "--", "bash", "--norc"]
    with Terminal(gvisor, argv) as terminal:
        terminal.expect("$")
        terminal.type("sudo -i\n")
        terminal.expect("#")
        terminal.type("echo uid$(id -u) > /dev/tty; sh -c 'echo wai\"\"ting; exec sleep 999'\n")
        terminal.expect("uid0")
        terminal.expect("waiting")
        terminal.type("\x03")
        terminal.expect("#")
        terminal.resize(31, 99)
        terminal.type("\nuntil [ \"$(stty size)\" = '31 99' ]; do sleep .1; done; exit 4\n")
        wait_for(lambda: terminal.read().rstrip().endswith(b"$"), "the outer shell's prompt")
        terminal.type("exit $?\n")
        assert terminal.wait() == 4
        assert b"no job control" not in terminal.screen


def test_root_gains_nothing_outside(rooted):
    lent = rooted.write(rooted.home / "lent/file", "the user's")
    rooted.commit({"shown": "shown text", ".gitignore": ".env\n"})
    rooted.write(".env", "KEY=hidden-canary")
    rooted.write(rooted.home / "lent/.env", "KEY=hidden-canary")
    script = f"""sudo sh -c '
        cat {lent}; echo
        mount -o remount,rw,bind {lent.parent}; echo x >> {lent} || echo read-only
        cp /bin/sh setuid; chmod 6755 setuid; mknod device c 1 1; mknod /mnt/device c 1 3 && echo ok
        cat shown; echo
        for path in {lent.parent}/.env {lent.parent} $PWD/.env $PWD {rooted.home}; do
            umount -l $path; cat {lent.parent}/.env $PWD/.env; echo x >> {lent}
        done' 2>/dev/null; true"""
    seen = lines(rooted, script, "--name", "a", "--read", lent.parent)
    assert seen == ["the user's", "read-only", "ok", "shown text"]
    assert lent.read_text() == "the user's"
    rooted("apply", "a", "--accept", "setuid", code=None)
    modes = {path.name: path.lstat().st_mode for path in rooted.workspace.iterdir()}
    assert "device" not in modes
    assert not modes["setuid"] & (stat.S_ISUID | stat.S_ISGID)
    assert os.stat(rooted.workspace / "setuid").st_uid == rooted.uid


FORKS = """i=0; while [ $i -lt 60 ]; do sleep 999 & i=$((i+1)); echo $i > /tmp/forks; done"""


@pytest.mark.slow
def test_a_guest_refuses_root_a_process_past_the_limit(new_guest):
    escape = "mount -t cgroup2 none /mnt; echo max > /mnt/pids.max; echo 0 > /mnt/cgroup.procs"
    script = f"""sudo sh -c '{escape}; {FORKS}' 2>/dev/null; read n < /tmp/forks; echo $n"""
    assert 20 < int(lines(new_guest("vm"), script, "--pids", "40")[0]) < 40


def test_under_gvisor_a_root_past_the_limit_on_processes_ends_the_box(gvisor):
    script = f"sudo sh -ec '{FORKS}'"
    gvisor.run(script, "--sudo", "--pids", "80")
    result = gvisor.run(script + "; sleep 999", "--sudo", "--pids", "40", code=125)
    assert "limit of 40 processes" in result.stderr


def test_root_cannot_pass_the_limits_on_disk_and_memory(gvisor, new_machine):
    fill = "sudo sh -c 'mount -o remount,size=1g /; yes | head -c {}000000 > /opt/big'"
    gvisor.run(fill.format(5), "--sudo", "--disk", "20M")
    result = gvisor.run(fill.format(50), "--sudo", "--disk", "20M", code=None)
    assert result.returncode != 0
    assert "disk limit" in result.stderr or "No space left" in result.stderr
    root = new_machine("gvisor", as_root=True)
    hoard = "sudo sh -c 'mount -t tmpfs x /mnt; yes | head -c {}000000 > /mnt/big'"
    root.run(hoard.format(5), "--sudo", "--memory", "200M")
    root.run(hoard.format(400), "--sudo", "--memory", "200M", code=137)


def test_root_cannot_outlast_the_time_limit_or_a_stop(gvisor):
    gvisor.run("sudo sh -c 'trap \"\" TERM; sleep 999'", "--sudo", "--time", "1s", code=124)
    name = gvisor.detach(f"sudo sh -c 'trap \"\" TERM; touch /tmp/up; {UNTIL_TOLD}'", "--sudo")
    wait_for(lambda: gvisor("exec", name, "test", "-e", "/tmp/up", code=None).returncode == 0)
    gvisor("stop", "--time", "0", name)
    assert gvisor.json("ps") == []


@pytest.mark.slow
def test_verify_runs_every_probe_as_root(gvisor):
    report = json.loads(gvisor("verify", "--sudo", "--json", timeout=300).stdout)
    verdicts = {probe["id"]: probe["verdict"] for probe in report["probes"]}
    assert verdicts.pop("caps.privileged") == "OPEN"
    assert set(verdicts.values()) == {"BLOCKED"}


def test_the_boxs_ca_stays_trusted_after_update_ca_certificates(gvisor, upstream):
    get = "env -i curl -sS https://api.test/"
    policy = gvisor.policy(upstream.policy("api.test"))
    script = f"sudo sh -c ': > /etc/ca-certificates.conf; update-ca-certificates' >&2; {get}"
    assert lines(gvisor, script, "--name", "a", "--policy", policy) == ["ok"]
    assert lines(gvisor, get, "--name", "a") == ["ok"]
