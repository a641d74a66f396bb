"""A pseudo-terminal with a program on it, as a user would have."""

import contextlib
import fcntl
import os
import select
import shlex
import termios

from harness.machine import wait_for


class Terminal:
    def __init__(self, machine, argv, size=(24, 80)):
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, machine.uid, -1)
        self.resize(*size)
        self.original_modes = self.modes()
        self.screen = b""
        self.seen = 0
        self.process = machine.spawn(
            argv,
            env={"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if failure[0]:
            print("the terminal showed:", self.screen)
        for fd in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(fd)

    def modes(self):
        return termios.tcgetattr(self.master)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.screen += os.read(self.master, 65536)
        return self.screen

    def expect(self, text):
        """Waits for text that follows what was last expected."""
        wait_for(lambda: text.encode() in self.read()[self.seen :], repr(text))
        self.seen = self.screen.index(text.encode(), self.seen) + len(text.encode())

    def wait(self):
        wait_for(lambda: (self.read(), self.process.poll())[1] is not None, "the program to end")
        self.read()
        return self.process.returncode


class Tmux:
    """A terminal that draws: a tmux of the test's own, with a shell in it."""

    PROMPT = "host-shell>"

    def __init__(self, machine):
        self.machine = machine

    def __call__(self, *words, **options):
        server = ["tmux", "-S", self.machine.root / "tmux", "-f", "/dev/null"]
        return self.machine.execute([*server, *words], **options).stdout

    def __enter__(self):
        shell = f"PATH={self.machine.program.parent}:$PATH PS1='{self.PROMPT} ' exec bash --norc"
        self("new-session", "-d", "-x", "120", "-y", "40", shell, env={"SHELL": "/bin/sh"})
        self.see(self.PROMPT)
        return self

    def __exit__(self, *failure):
        if failure[0]:
            print("the screen showed:", self.screen(), sep="\n")
        self("kill-server", code=None)

    def screen(self):
        return self("capture-pane", "-p", "-J")

    def value(self, name):
        """One of tmux's variables, such as pane_title."""
        return self("display-message", "-p", f"#{{{name}}}").strip()

    def see(self, text):
        wait_for(lambda: text in self.screen(), repr(text))

    def command(self, *words):
        """Types a command at the shell's prompt, on an empty screen."""
        wait_for(lambda: self.screen().rstrip().endswith(self.PROMPT), "the shell's prompt")
        self("send-keys", "C-l")
        wait_for(lambda: self.screen().strip() == self.PROMPT, "an empty screen")
        self("send-keys", "-l", "--", shlex.join(map(str, words)) + "\n")
