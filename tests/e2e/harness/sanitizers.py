"""Hears the reports of a sanitizer build, from confined programs too: src/lib/base/sanitizer.h."""

import os

REPORT_FD = 900


def listen():
    """Returns a function that takes what has been reported since its last call."""
    reports = os.memfd_create("sanitizer-reports")
    os.dup2(reports, REPORT_FD, inheritable=False)

    def take():
        text = os.pread(reports, 1 << 20, 0).decode(errors="replace")
        os.ftruncate(reports, 0)
        os.lseek(reports, 0, os.SEEK_SET)
        return text

    return take
