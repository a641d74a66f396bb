"""Running things: streams, signals, exit codes, and what ordinary programs expect of a system."""

import hashlib
import os
import platform
import random
import signal
import struct
import subprocess

import pytest
from harness.machine import require, wait_for

pytestmark = pytest.mark.sanitized


def start(box, script, *flags, **options):
    return box.start("run", "--tier", box.tier, *flags, "--", "sh", "-c", script, **options)


@pytest.mark.every_tier
def test_streams_and_exit_code_are_the_commands_own(any_box):
    result = any_box.run("cat; echo problem >&2; exit 7", input="typed\n", code=7)
    assert (result.stdout, result.stderr) == ("typed\n", "problem\n")


@pytest.mark.gvisor_box
def test_the_default_tier_is_gvisor(cordon):
    assert "gVisor" in cordon("run", "dmesg").stdout
    assert cordon.json("ps", "--all")[0]["tier"] == "gvisor"


@pytest.mark.every_tier
def test_binary_data_passes_both_ways_unchanged(box):
    data = random.Random(1).randbytes(8 << 20)
    result = box.run("cat", input=data, text=False)
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()


def test_files_serve_as_standard_streams(cordon):
    source, sink = cordon.write(cordon.root / "in", "text\n"), cordon.root / "out"
    with source.open() as stdin, sink.open("w") as stdout:
        cordon.run("cat", stdin=stdin, stdout=stdout)
    assert sink.read_text() == "text\n"


def test_output_that_cannot_be_written_is_a_failure(cordon):
    name = cordon.detach("sleep 999")
    for verb in (["run", "--tier", "process"], ["exec", name]):
        cordon(*verb, "echo", "text", stdout=subprocess.DEVNULL)
        with open("/dev/full", "w") as full:
            result = cordon(*verb, "echo", "text", stdout=full, code=125)
        assert "No space left" in result.stderr


def test_a_slow_reader_holds_the_command_back(box):
    process = start(box, "head -c 100M /dev/zero; touch /tmp/done", "--name", "slow", text=False)
    assert process.stdout.read(1)
    box("exec", "slow", "--", "sh", "-c", "sleep 1; test ! -e /tmp/done")
    assert len(process.stdout.read()) == (100 << 20) - 1
    assert process.wait() == 0


def test_a_reader_that_leaves_ends_the_command(box):
    process = start(box, "exec yes")
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


def test_input_that_never_ends_does_not_hold_up_the_exit(box):
    assert start(box, "exit 4", stdin=subprocess.PIPE).wait(60) == 4


def test_a_background_process_does_not_hold_up_the_exit(box):
    assert box.run("sleep 1000 & echo started").stdout == "started\n"


def test_exit_codes_follow_the_shell(box):
    box.write("data", "not a program")
    box.write("script", "exit 9\n", mode=0o755)
    run = ("run", "--tier", box.tier)
    assert "no-such-program" in box(*run, "no-such-program", code=127).stderr
    box(*run, "./data", code=126)
    box(*run, "./script", code=9)
    box.run("kill -USR1 $$", code=128 + signal.SIGUSR1)


def elf32(machine, code):
    """The smallest static program with a 32-bit header."""
    start, size = 0x8048000, 84 + len(code)
    header = struct.pack("<2H5I6H", 2, machine, 1, start + 84, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    segment = struct.pack("<8I", 1, 0, start, start, size, size, 5, 4096)
    return b"\x7fELF\1\1\1" + bytes(9) + header + segment + code


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these programs are for x86")
def test_a_32_bit_program_is_named_as_the_cause(box):
    # Each only calls exit(7).
    box.write("i386", elf32(3, bytes.fromhex("b801000000 bb07000000 cd80")), 0o755)
    box.write("x32", elf32(62, bytes.fromhex("b83c000040 bf07000000 0f05")), 0o755)
    name = box.detach("sleep 600")
    for program in ("./i386", "./x32"):
        for verb in (("run", "--tier", box.tier), ("exec", name)):
            result = box(*verb, program, code=None)
            assert result.returncode in (126, 159) and "32-bit" in result.stderr
    result = box.run("seq 200000; ./i386", code=None)
    assert result.stdout.endswith("\n200000\n")
    assert ("32-bit" if result.returncode == 159 else "Exec format error") in result.stderr


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_signals_reach_the_command(box, name):
    process = start(box, f"trap 'exit 42' {name}; echo ready; while :; do sleep .1; done")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(60) == 42


def test_repeated_interrupts_stop_a_command_that_ignores_them(cordon):
    process = start(cordon, "trap '' INT; echo ready; sleep 1000")
    assert process.stdout.readline() == "ready\n"
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll())
    assert process.returncode == 130


def test_arguments_and_odd_folder_names_arrive_exactly(box):
    folder = box.write(box.home / ".a b,c:d/f", "").parent
    words = ["x y", "", "!z", os.fsdecode(b"\xff")]
    result = box("run", "--tier", box.tier, "printf", "[%s]", *words, cwd=folder)
    assert result.stdout == "".join(f"[{word}]" for word in words)


def test_a_long_command_line_arrives(cordon):
    words = ["x" * 1000] * 1000
    result = cordon("run", "--tier", "process", "sh", "-c", "echo $#", "sh", *words)
    assert result.stdout == "1000\n"


def test_the_command_starts_in_the_current_folder(box):
    box.commit({"sub/f": "x"})
    folder = box.workspace / "sub"
    assert box.run("pwd; ls", cwd=folder).stdout == f"{folder}\nf\n"


def test_a_workspace_outside_tmp_works(new_machine, box):
    elsewhere = new_machine(box.tier, parent="/var/lib" if os.geteuid() == 0 else "/var/tmp")
    elsewhere.write("f", "one\n")
    assert elsewhere.run("cat f; echo two > g; echo x > ~/h").stdout == "one\n"
    assert elsewhere("diff", "--name-status").stdout == "A\tg\n"


def test_a_host_with_shared_mounts_a_noatime_proc_and_a_tight_umask(any_box):
    require(os.geteuid() == 0, "root")
    script = f"""set -e; mount --make-rshared /; mount -o remount,bind,noatime /proc; umask 077
        before=$(cat /proc/self/mounts)
        {" ".join(any_box.become())} {any_box.program} run --tier {any_box.tier} touch f
        test "$before" = "$(cat /proc/self/mounts)"
    """
    argv = ["unshare", "--mount", "sh", "-c", script]
    subprocess.run(
        argv, env=any_box.env, cwd=any_box.workspace, stdin=subprocess.DEVNULL, check=True
    )
    assert any_box("diff", "--name-status").stdout == "A\tf\n"


def test_without_a_snapshot_the_folder_is_empty(box):
    box.write("f", "x")
    assert box.run("ls -A; touch g", "--workspace-mode", "none").stdout == ""
    box.run("touch g", "--workspace-mode", "none", cwd="/")


def test_home_is_private_and_writable(box):
    box.run("mkdir -p ~/.cache/x && date > ~/.cache/x/f")
    assert not (box.home / ".cache").exists()
    assert box.json("diff")["changes"] == []


def test_ordinary_programs_work(box):
    box.write("hello.c", '#include <stdio.h>\nint main(void) { puts("built"); }\n')
    result = box.run("""set -e
        python3 -c 'import asyncio,time;asyncio.run(asyncio.to_thread(time.sleep,.1))'
        python3 -c 'import multiprocessing as m;print(m.Pool(2).map(abs,[-4,-5]))'
        mkdir p q; :>p/f; ln p/f q/g; python3 -c 'import os;os.rename("p/f","q/f")'
        cc hello.c -o /tmp/hello && /tmp/hello
        echo a b | awk '{print $2}'
        whoami
        getent ahostsv4 localhost | awk 'NR == 1 {print $1}'
        bash -lc 'command -v cordon'
        bash -c 'cat <(echo substituted) > /dev/stdout'
    """)
    assert result.stdout.splitlines() == [
        "[4, 5]",
        "built",
        "b",
        "user",
        "127.0.0.1",
        "/run/cordon-bin/cordon",
        "substituted",
    ]


def test_a_caller_may_ignore_sigchld(box):
    box.commit({"f": "x"})
    box.run("git log", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_orphans_are_reaped(box):
    box.run("""
        for i in $(seq 40); do (true &); done
        for try in $(seq 100); do
            grep -qs '^State:.Z' /proc/[0-9]*/status || exit 0
            sleep .2
        done
        exit 1""")


def test_the_environment_holds_what_the_policy_gives(cordon):
    policy = cordon.policy({"env": {"set": {"A": "1", "B": "1"}, "pass": ["C", "ABSENT"]}})
    flags = ("--policy", policy, "--env", "B=two words")
    result = cordon.run(
        'echo "$A,$B,$C,${D-unset},${ABSENT-unset}"', *flags, env={"C": "3", "D": "4"}
    )
    assert result.stdout == "1,two words,3,unset,unset\n"


@pytest.mark.every_tier
def test_a_read_path_is_there_and_cannot_be_written(any_box):
    tool = any_box.write(any_box.home / ".tools/bin/tool", "#!/bin/sh\necho ran\n", mode=0o700)
    single = any_box.write(any_box.home / "notes", "private\n", mode=0o600)
    script = f"tool; cat {single}; echo x >> {tool} || echo x >> {single} || echo refused"
    flags = ("--read", tool.parents[1], "--read", single)
    result = any_box.run(script, *flags, env={"PATH": f"{tool.parent}:/usr/bin"})
    assert result.stdout == "ran\nprivate\nrefused\n"
    assert result.stderr.count("Read-only file system") == 2
    any_box.run(f"test ! -e {tool}")


def test_a_read_path_that_is_a_link_works_by_both_names(box):
    real = box.write(box.root / "store/f", "x\n").parent
    box.host(f"ln -s {real} ~/.toolchain")
    assert (
        box.run(f"cat ~/.toolchain/f {real}/f", "--read", box.home / ".toolchain").stdout
        == "x\nx\n"
    )


def test_a_toolchain_works_in_a_home_that_is_reached_through_a_link(new_machine, box):
    require(box.tier == "process" or os.geteuid() == 0, "root, for a home outside /tmp")
    box = new_machine(box.tier, parent="/var/lib" if os.geteuid() == 0 else "/var/tmp")
    link = box.root / "link"
    link.symlink_to(box.home)
    box.write(box.home / ".tools/bin/tool", f"#!/bin/sh\ncat {link}/.tools/data\n", mode=0o755)
    box.write(box.home / ".tools/data", "found\n")
    policy = box.policy({"files": {"read": ["~/.tools"]}})
    env = {"HOME": str(link), "PATH": f"{link}/.tools/bin:/usr/bin"}
    assert box.run("tool", "--policy", policy, env=env).stdout == "found\n"


def test_credentials_under_a_read_path_stay_hidden(box):
    box.write(box.home / ".cargo/credentials.toml", "token\n")
    box.write(box.home / ".cargo/config.toml", "settings\n")
    script = "cat ~/.cargo/*.toml"
    assert box.host(script).stdout == "settings\ntoken\n"
    assert box.run(script, "--read", box.home / ".cargo").stdout == "settings\n"


@pytest.mark.parametrize("option", ["--read", "--workspace"])
def test_dangerous_paths_are_refused(cordon, option):
    cordon.host("ln -s ~ ../door; mkdir -p ~/.config/cordon ~/fine")
    state, config = cordon.state, cordon.config
    cordon.run("true", option, cordon.home / "fine")
    for path in ["/", cordon.home, cordon.home / "door", "/proc/1", "/sys", "/dev", "/run"] + [
        state / "boxes",
        state.parent,
        config,
        config.parent,
    ]:
        assert "is refused" in cordon.run("true", option, path, code=125).stderr


def test_the_usual_state_folder_is_refused_while_another_is_in_use(cordon):
    local = cordon.write(cordon.home / ".local/f", "").parent
    env = {"CORDON_HOME": str(cordon.root / "state")}
    cordon.run("true", "--read", local, env=env)
    cordon("ps")
    assert "is refused" in cordon.run("true", "--read", local, env=env, code=125).stderr


def test_etc_is_lent_only_in_parts(cordon):
    assert "name a file" in cordon.run("true", "--read", "/etc", code=125).stderr
    cordon.run("test ! -e /etc/hostname")
    cordon.run("test -s /etc/hostname && whoami", "--read", "/etc/hostname", "--read", "/etc/ssl")


def test_ssh_remotes_of_a_brokered_host_become_https(cordon):
    script = "git ls-remote --get-url git@git.test:a/b.git; git ls-remote --get-url git@x.test:c"
    result = cordon.run(script, "--allow", "git.test")
    assert result.stdout == "https://git.test/a/b.git\ngit@x.test:c\n"


def test_git_knows_the_user_in_any_repository(cordon):
    script = (
        "git init -q /tmp/r; cd /tmp/r; git commit -q --allow-empty -m x; git log --format=%an/%ae"
    )
    assert cordon.run(script).stdout == "Test/test@example.test\n"
    cordon.host("git config --global user.name Renamed")
    assert cordon.run(script).stdout == "Renamed/test@example.test\n"
    cordon.host("git config --global include.path more")
    for name in ("First", "Second"):
        cordon.write(cordon.home / "more", f"[user]\nname = {name}\n")
        assert cordon.run(script).stdout == f"{name}/test@example.test\n"
    (cordon.home / ".gitconfig").unlink()
    assert cordon.run(script).stdout == "Cordon box/box@cordon.invalid\n"


def test_the_end_of_a_box_says_what_to_do_next(cordon):
    said = cordon.run("touch a b; curl -s https://other.test/", "--name", "job").stderr
    assert "2 files changed" in said and "cordon diff job" in said
    assert "--allow other.test" in said
