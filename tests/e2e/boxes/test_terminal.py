"""A box on the user's terminal."""

import os

import pytest
from harness.machine import wait_for
from harness.processes import descendants, is_gone
from harness.terminal import Terminal

CLIPBOARD = r"\033]52;c;Y2FuYXJ5\007"
PASSTHROUGH = r"\033Ptmux;\033\033]52;c;Y2FuYXJ5\007\033\\"


def on_terminal(box, script, *flags, **options):
    argv = [box.program, "run", "--tier", box.tier, *flags, "--", "bash", "-c", script]
    return Terminal(box, argv, **options)


@pytest.mark.every_tier
def test_the_size_is_true_and_follows_the_window(box):
    # Not in the trap itself: bash forgets a signal that comes while its trap is running.
    script = "trap new=1 WINCH; new=1; while sleep .2; do [ $new ] && new= && stty size; done"
    with on_terminal(box, script, size=(30, 100)) as terminal:
        terminal.expect("30 100")
        for rows, columns in [(40, 120), (20, 60)]:
            terminal.resize(rows, columns)
            terminal.expect(f"{rows} {columns}")


def test_ctrl_u_erases_the_line_unless_the_program_reads_keys(box):
    script = """echo ready; read -r a; read -r b; echo "<$a><$b>"
        stty -icanon; echo raw; head -c 2 | od -An -tx1"""
    with on_terminal(box, script) as terminal:
        terminal.expect("ready")
        terminal.type("kept\rwrông words\x15\x15right\r")
        terminal.expect("<kept><right>")
        terminal.expect("raw")
        terminal.type("a\x15")
        terminal.expect("61 15")


def test_ctrl_c_goes_to_the_command_and_nothing_is_left(box):
    script = 'trap "echo caught" INT; sh -c "echo ready; exec sleep 99"; echo alive'
    with on_terminal(box, script) as terminal:
        terminal.expect("ready")
        family = descendants(terminal.process.pid)
        terminal.type("\x03")
        terminal.expect("caught")
        terminal.expect("alive")
        assert terminal.wait() == 0
        assert all(map(is_gone, family))


@pytest.mark.every_tier
def test_a_shell_has_job_control(box):
    with Terminal(box, [box.program, "run", "--tier", box.tier]) as terminal:
        terminal.expect("[cordon ")
        terminal.type("sh -c 'echo $((6*7))-up; read line; echo got-$line'\n")
        terminal.expect("42-up")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("fg\n")
        terminal.expect("got-$line")
        terminal.type("it\n")
        terminal.expect("got-it")
        terminal.expect("[cordon ")
        terminal.type("exit 5\n")
        assert terminal.wait() == 5


def test_dev_tty_is_the_boxs_terminal(box):
    script = "exec &>/dev/null </dev/null; sleep .5; echo ask >/dev/tty; read a </dev/tty; exit $a"
    with on_terminal(box, script) as terminal:
        terminal.expect("ask")
        terminal.type("6\n")
        assert terminal.wait() == 6


def test_a_full_screen_program_works(box):
    program = "import curses; curses.wrapper(lambda s: (s.addstr(5, 5, 'press'), exit(s.getch())))"
    with on_terminal(box, f'python3 -c "{program}"') as terminal:
        terminal.expect("press")
        terminal.type("q")
        assert terminal.wait() == ord("q")


def test_redirected_errors_stay_apart(cordon):
    command = f"{cordon.program} run --tier process sh -c 'echo out; echo err >&2' 2> ../errors"
    with Terminal(cordon, ["sh", "-c", command]) as terminal:
        assert terminal.wait() == 0
        assert terminal.screen == b"out\r\n"
    assert (cordon.home / "errors").read_text() == "err\n"


@pytest.mark.parametrize("ending", ["exit", "time limit", "killed"])
def test_the_terminal_is_restored_however_the_box_ends(box, ending):
    flags = "--time 3s" if ending == "time limit" else ""
    script = r"printf '\033[?1049h\033[?25lready'; read _"
    # A shell stays on the terminal, as the user's does.
    command = f'{box.program} run --tier {box.tier} {flags} sh -c "{script}"; sleep 999'
    with Terminal(box, ["sh", "-c", command]) as terminal:
        terminal.expect("ready")
        if ending != "time limit":
            assert terminal.modes() != terminal.original_modes
        if ending == "exit":
            terminal.type("\n")
        if ending == "killed":
            os.kill(descendants(terminal.process.pid)[0], 9)
        terminal.expect("\033[?1049l")
        terminal.expect("\033[?25h")
        wait_for(lambda: terminal.modes() == terminal.original_modes, "the modes to return")


@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_clipboard_and_passthrough_sequences_are_dropped(box, redirection):
    script = box.write("s", rf"printf 'a{CLIPBOARD}b{PASSTHROUGH}c\033[31md'")
    with Terminal(box, ["sh", script]) as control:
        control.wait()
        assert control.screen.count(b"Y2FuYXJ5") == 2
    command = f"{box.program} run --tier {box.tier} sh s {redirection}"
    with Terminal(box, ["sh", "-c", command]) as terminal:
        terminal.wait()
        assert b"abc\033[31md" in terminal.screen and b"Y2FuYXJ5" not in terminal.screen


def test_output_and_errors_cannot_make_a_sequence_together(cordon):
    colours = r"""yes "$(printf '\033[m')" | tr -d '\n' | head -c 600000"""
    text = "yes ] | tr -d '\\n' | head -c 600000"
    script = cordon.write("both", f"{colours} & {text} >&2; wait")
    # Other programs do leave a terminal non-blocking.
    unblock = "python3 -c 'import os; os.set_blocking(1, False)'"
    run = f"{cordon.program} run --tier process sh {script} </dev/null"
    with Terminal(cordon, ["sh", "-c", f"{unblock}; {run}"]) as terminal:
        assert terminal.wait() == 0
        assert terminal.screen.count(b"\033[m") == 200000


def test_a_closed_terminal_stops_the_box_and_keeps_its_work(box):
    with on_terminal(box, "echo work > f; echo ready; sleep 999") as terminal:
        terminal.expect("ready")
    terminal.process.wait(60)
    assert box.json("ps") == []
    assert box("diff", "--name-status").stdout == "A\tf\n"


def test_exec_has_a_terminal_of_its_own(box):
    name = box.detach("sleep 999")
    argv = [box.program, "exec", name, "sh", "-c", "stty size </dev/tty; read a; exit $a"]
    with Terminal(box, argv, size=(33, 99)) as terminal:
        terminal.expect("33 99")
        terminal.type("3\n")
        assert terminal.wait() == 3
        assert terminal.modes() == terminal.original_modes


def test_attach_detach_and_attach_again(box):
    script = "while read line; do echo got-$line; done; exit 8"
    with on_terminal(box, script, "--detach", "--name", "kept") as terminal:
        assert terminal.wait() == 0
    for word, keys, code in [("one", "\x10\x11", 0), ("two", "\x04", 8)]:
        with Terminal(box, [box.program, "attach", "kept"]) as terminal:
            wait_for(lambda: terminal.modes() != terminal.original_modes, "a raw terminal")
            terminal.type(f"{word}\n")
            terminal.expect(f"got-{word}")
            terminal.type(keys)
            assert terminal.wait() == code


def test_closing_an_attached_terminal_only_detaches(cordon):
    name = cordon.detach("while read line; do echo got-$line; done")
    for word in ("one", "two"):
        with Terminal(cordon, [cordon.program, "attach", name]) as terminal:
            terminal.type(f"{word}\n")
            terminal.expect(f"got-{word}")
        terminal.process.wait(60)
