"""Leaving a box that runs on the terminal, coming back, and being told of a request meanwhile."""

import os
import signal
from pathlib import Path

import pytest
from harness.machine import wait_for
from harness.processes import descendants, is_gone
from harness.terminal import Terminal, Tmux

ECHO = "echo ready; while read -r line; do echo got-$line; done; exit 8"
# It draws on SIGWINCH only if the size differs, as Node does, and sets the title at every key.
FULL_SCREEN = r"""
import os, signal, subprocess, tty
def draw(*_, last=[None]):
    if last[0] != (size := os.get_terminal_size()):
        last[0] = size
        os.write(1, b"\033[2J\033[Hthe agent's screen, %d wide" % size.columns)
tty.setraw(0)
os.write(1, b"\033[?1049h\033[?1;2004h\033[?25l\033]0;the agent's title\a")
signal.signal(signal.SIGWINCH, draw)
draw()
while key := os.read(0, 1):
    if key == b"r":
        subprocess.Popen("cordon request host a.test >/dev/null 2>&1", shell=True)
    if key == b"t":
        os.write(1, b"\033]0;the agent's title\a!")
"""


def run(box, script, *flags):
    argv = [box.program, "run", "--tier", box.tier, "--name", "work", *flags, "sh", "-c", script]
    return Terminal(box, argv)


def test_a_detached_run_outlives_its_terminal_and_is_joined_again(box):
    with run(box, ECHO) as terminal:
        terminal.expect("ready")
        terminal.type("\x10\x11")
        assert terminal.wait() == 0
        assert b"`cordon attach work`" in terminal.screen
        assert terminal.modes() == terminal.original_modes
    with Terminal(box, [box.program, "attach"]) as terminal:
        wait_for(lambda: terminal.modes() != terminal.original_modes, "a raw terminal")
        terminal.type("\x15again\n")
        terminal.expect("got-again")
        terminal.type("\x04")
        assert terminal.wait() == 8
    assert "got-again" in box("logs").stdout


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("\x10", "\x11"),
        ("\033[112;5u", "\033[113;5u"),
        ("\033[112;133:1u\033[112;133:3u", "\033[113;133:1u"),
        ("\033[27;5;112~", "\033[27;5;113~"),
    ],
    ids=["plain", "kitty", "kitty with releases and Num Lock", "xterm"],
)
def test_only_the_two_keys_in_a_row_detach_and_neither_waits(cordon, first, second):
    with run(cordon, "stty raw -echo; echo ready; cat -v") as terminal:
        terminal.expect("ready")
        for keys in (second, first, "x", second, first):
            terminal.type(keys)
            terminal.expect(keys.translate({0x10: "^P", 0x11: "^Q", 0x1B: "^["}))
        terminal.type(second)
        assert terminal.wait() == 0
    assert [box["name"] for box in cordon.json("ps")] == ["work"]


def test_a_detached_box_keeps_its_limits_and_none_of_the_callers_pipes(cordon):
    command = f"{cordon.program} run --tier process --time 3s sh -c 'echo ready; exec yes' "
    with Terminal(
        cordon, ["bash", "-c", f"{command} 2> >(cat; echo closed) 7>&2; read _"]
    ) as terminal:
        terminal.expect("ready")
        terminal.type("\x10\x11")
        terminal.expect("closed")
        assert len(cordon.json("ps")) == 1
    cordon("wait", code=124)


def test_until_it_detaches_the_box_follows_cordon_run(cordon):
    def is_suspended(pid):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"

    with run(cordon, "trap 'echo got-usr1' USR1; echo ready; while :; do read _; done") as terminal:
        terminal.expect("ready")
        front = terminal.process.pid
        family = descendants(front)
        os.kill(front, signal.SIGTSTP)
        wait_for(lambda: is_suspended(front) and is_suspended(family[0]), "the suspension")
        os.kill(front, signal.SIGCONT)
        os.kill(front, signal.SIGUSR1)
        terminal.expect("got-usr1")
        os.kill(front, signal.SIGKILL)
        wait_for(lambda: all(map(is_gone, family)), "the box to die")


@pytest.fixture
def screen(cordon):
    """A tmux in which a full-screen program has started."""
    cordon.write("agent.py", FULL_SCREEN)
    with Tmux(cordon) as tmux:
        tmux.command("cordon", "run", "--tier", cordon.tier, "python3", "agent.py")
        tmux.see("120 wide")
        yield tmux


def modes(tmux):
    return [tmux.value(name) for name in ("alternate_on", "keypad_cursor_flag", "cursor_flag")]


def test_attach_brings_back_the_screen_and_its_modes(screen):
    for _ in range(2):
        assert modes(screen) == ["1", "1", "0"]
        screen("send-keys", "C-p", "C-q")
        screen.see("cordon attach")
        assert modes(screen) == ["0", "0", "1"]
        screen.command("cordon", "attach")
        screen.see("120 wide")


def test_a_request_under_a_full_screen_program_shows_only_in_the_title(cordon, screen):
    def is_announced():
        return "is held" in screen.value("pane_title") and "a.test" in screen.value("pane_title")

    before = screen.screen()
    screen("send-keys", "r")
    wait_for(is_announced, "the title")
    assert screen.value("window_bell_flag") == "1"
    assert screen.screen() == before
    screen("send-keys", "t")
    screen.see("!")
    wait_for(is_announced, "the title to return")

    screen("send-keys", "C-p", "C-q")
    wait_for(lambda: not is_announced(), "the title to go with the box")
    screen.command("cordon", "attach")
    wait_for(is_announced, "the title to come with the box")
    cordon("reject", cordon.json("pending")[0]["id"])
    wait_for(lambda: not is_announced(), "the title to go with the answer")


def test_a_request_under_a_plain_program_is_a_line_also_after_attach(cordon):
    with run(cordon, "read _; cordon request host a.test", "--detach") as terminal:
        assert terminal.wait() == 0
    with Terminal(cordon, [cordon.program, "attach"]) as terminal:
        wait_for(lambda: terminal.modes() != terminal.original_modes, "a raw terminal")
        terminal.type("\n")
        terminal.expect("is held")
        terminal.expect("`cordon watch`\r\n")
