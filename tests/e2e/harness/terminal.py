"""A pseudo-terminal with a program on it, as a user would have."""

import contextlib
import fcntl
import os
import select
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
