"""`cordon secret`, and the files behind it."""

import os
import pty
import signal
import termios
from pathlib import Path

import pytest
from harness import vault
from harness.machine import wait_for

KEY = "made-up-key-0123456789"


def files_of(cordon):
    return {path.name: path.read_bytes() for path in cordon.state.iterdir() if path.is_file()}


def test_a_secret_is_stored_listed_replaced_and_removed(cordon):
    assert cordon.json("secret", "list") == []
    assert cordon("secret", "set", "github", input=KEY).stdout == ""
    cordon("secret", "set", "api", input="other")
    assert vault.bodies(cordon) == {"api": b"other", "github": KEY.encode()}
    listed = [(row["name"], row["kind"]) for row in cordon.json("secret", "list")]
    assert listed == [("api", "value"), ("github", "value")]

    assert "replaced" in cordon("secret", "set", "api", input="newer").stderr
    cordon("secret", "rm", "github")
    assert vault.bodies(cordon) == {"api": b"newer"}
    assert "(it has 'api')" in cordon("secret", "rm", "apo", code=1).stderr
    cordon("secret", "rm", "api")
    assert cordon.json("secret", "list") == []


def test_no_file_or_listing_shows_a_value(cordon):
    cordon("secret", "set", "github", input=KEY)
    cordon("secret", "set", "fetched", "--command", "/bin/echo", KEY)
    listings = cordon("secret", "list").stdout + cordon("secret", "list", "--json").stdout
    assert "github" in listings
    assert "/bin/echo" in listings
    assert KEY not in listings
    for name, content in files_of(cordon).items():
        assert KEY.encode() not in content
        assert (cordon.state / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", " {} \n \n"])
@pytest.mark.parametrize("value", [KEY, "pass wörd", "k" * 16384], ids=["key", "phrase", "longest"])
def test_a_mark_and_white_space_are_not_part_of_the_value(cordon, form, value):
    cordon("secret", "set", "a", input=form.format(value))
    assert vault.bodies(cordon) == {"a": value.encode()}


BAD_VALUES = {
    "empty": (b"", "empty"),
    "blank line": (b"\xef\xbb\xbf\r\n", "empty"),
    "two lines": (KEY.encode() + b"\r\nHost: other.test", "several lines"),
    "escape": (KEY.encode() + b"\x1b[201~", "control character"),
    "UTF-16": (KEY.encode("utf-16"), "UTF-16"),
    "one too long": (b"k" * 16385, "longer than"),
    "far too long": (b"k" * 60000, "longer than"),
}


@pytest.mark.parametrize(("value", "cause"), BAD_VALUES.values(), ids=BAD_VALUES)
def test_a_value_that_cannot_go_in_a_header_is_refused(cordon, value, cause):
    cordon("secret", "set", "a", input="kept")
    said = cordon("secret", "set", "a", input=value, text=False, code=2).stderr.decode()
    assert cause in said
    assert KEY not in said
    assert vault.bodies(cordon) == {"a": b"kept"}


@pytest.mark.parametrize(
    "words", [["a", KEY], [f"a={KEY}"], ["a", f"--value={KEY}"], ["../a"], [""]]
)
def test_a_value_is_never_an_argument_and_is_not_repeated(cordon, words):
    assert KEY not in cordon("secret", "set", *words, input="x", code=2).stderr
    assert cordon.json("secret", "list") == []


@pytest.fixture
def prompt(cordon):
    """`secret set a` on a terminal, once it has asked: the process, and the user's end."""
    master, slave = pty.openpty()
    process = cordon.start("secret", "set", "a", stdin=slave, stderr=slave)
    os.close(slave)
    shown = b""
    while not shown.endswith(b"(not shown): "):
        shown += os.read(master, 1024)
    yield process, master
    os.close(master)


def echoes(terminal):
    return bool(termios.tcgetattr(terminal)[3] & termios.ECHO)


def test_a_terminal_gets_a_prompt_and_no_echo(cordon, prompt):
    process, terminal = prompt
    assert not echoes(terminal)
    os.write(terminal, KEY.encode() + b"\r")
    assert process.wait() == 0
    assert KEY.encode() not in os.read(terminal, 4096)
    assert echoes(terminal)
    assert vault.bodies(cordon) == {"a": KEY.encode()}


def test_an_interrupted_prompt_turns_the_echo_back_on(prompt):
    process, terminal = prompt
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert echoes(terminal)


def test_a_line_that_the_terminal_cut_short_is_refused(cordon, prompt):
    process, terminal = prompt
    os.write(terminal, b"k" * 5000 + b"\r")
    assert process.wait() == 2
    assert cordon.json("secret", "list") == []


@pytest.mark.plain_build
def test_the_value_is_read_into_locked_memory_of_a_process_that_dumps_no_core(cordon, prompt):
    process, _ = prompt
    folder = Path(f"/proc/{process.pid}")
    fields = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    core = next(line for line in (folder / "limits").read_text().splitlines() if "core" in line)
    assert core.split()[4:6] == ["0", "0"]
    assert int(fields["VmLck"].split()[0]) >= 16
    other = cordon.spawn(["sleep", "100"])
    wait_for(lambda: Path(f"/proc/{other.pid}/comm").read_text() == "sleep\n")
    cordon.execute(["cat", f"/proc/{other.pid}/maps"])
    cordon.execute(["cat", folder / "maps"], code=1)


def test_racing_first_uses_and_rotations_lose_nothing(cordon):
    cordon.host(
        f"""for i in $(seq 16); do
                (echo value-$i | {cordon.program} secret set name-$i || touch failed) &
                [ $((i % 4)) != 0 ] || ({cordon.program} secret rotate-key || touch failed) &
            done; wait; ! test -e failed"""
    )
    assert vault.bodies(cordon) == {f"name-{i}": b"value-%d" % i for i in range(1, 17)}


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


HARM = {
    "changed": (lambda data: flip(data, 50), "damaged"),
    "cut": (lambda data: data[:-1], "damaged"),
    "extended": (lambda data: data + b"\n", "damaged"),
    "emptied": (lambda data: b"", "damaged"),
    "newer": (lambda data: data.replace(b" 1\n", b" 12\n", 1), "newer Cordon"),
}


@pytest.mark.parametrize("name", ["vault", "master.key"])
@pytest.mark.parametrize(("harm", "cause"), HARM.values(), ids=HARM)
def test_a_damaged_or_newer_file_is_refused_untouched(cordon, name, harm, cause):
    cordon("secret", "set", "a", input=KEY)
    path = cordon.state / name
    sound = path.read_bytes()
    path.write_bytes(harm(sound))
    before = files_of(cordon)
    for words in (["list"], ["set", "b"], ["rm", "a"], ["rotate-key"]):
        said = cordon("secret", *words, input="x", code=1).stderr
        assert f"{path} " in said
        assert cause in said
    assert files_of(cordon) == before
    path.write_bytes(sound)
    assert len(cordon.json("secret", "list")) == 1


def test_a_lost_master_key_is_not_replaced_in_silence(cordon):
    cordon("secret", "set", "a", input=KEY)
    (cordon.state / "master.key").unlink()
    assert "master.key is missing" in cordon("secret", "set", "b", input="x", code=1).stderr
    assert not (cordon.state / "master.key").exists()
    (cordon.state / "vault").unlink()
    cordon("secret", "set", "b", input="x")


def test_the_old_key_does_not_open_a_rotated_vault(cordon):
    cordon("secret", "set", "a", input=KEY)
    root, old, _ = vault.keys(cordon)
    assert vault.decrypt((cordon.state / "vault").read_bytes(), old)
    cordon("secret", "rotate-key")
    assert vault.decrypt((cordon.state / "vault").read_bytes(), old) is None
    assert old not in vault.keys(cordon)
    assert vault.keys(cordon)[0] == root
    assert vault.bodies(cordon) == {"a": KEY.encode()}


def rotate_with_fault(cordon, calls, fault, step):
    inject = f"inject={calls}:{fault}:when={step}"
    tracer = ["strace", "-o", "/dev/null", "-e", inject]
    return cordon.execute([*tracer, cordon.program, "secret", "rotate-key"], code=None).returncode


@pytest.mark.parametrize(
    ("calls", "fault"),
    [("/^rename", "signal=KILL"), ("fsync", "signal=KILL"), ("fsync", "error=ENOSPC")],
)
def test_a_rotation_can_be_cut_short_at_every_step(cordon, calls, fault):
    cordon("secret", "set", "a", input=KEY)
    root, old, _ = vault.keys(cordon)
    step = 1
    # Each attempt starts from what the one before left.
    while rotate_with_fault(cordon, calls, fault, step) != 0:
        assert len(cordon.json("secret", "list")) == 1
        assert vault.bodies(cordon) == {"a": KEY.encode()}
        step += 1
        assert step < 20
    assert step > 4
    assert vault.keys(cordon)[0] == root
    assert sorted(files_of(cordon)) == ["format", "master.key", "vault", "vault.lock"]
    assert not any(old in content for content in files_of(cordon).values())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["echo", "x"], "absolute path"),
        (["./echo"], "absolute path"),
        (["/no/such/program"], "No such file"),
        (["/etc/passwd"], "Permission denied"),
        (["/usr/bin"], "not a file"),
        ([], "needs a program"),
    ],
)
def test_a_command_must_be_a_program_by_its_absolute_path(cordon, words, cause):
    assert cause in cordon("secret", "set", "a", "--command", *words, code=2).stderr
    assert cordon.json("secret", "list") == []
    cordon("secret", "set", "a", "--command", "/bin/echo", "--help", "-n")
    assert vault.bodies(cordon)["a"].endswith(b"--help\0\0\0\0\3-n\0")
