"""The host's view of the processes that a test started."""

import contextlib
from pathlib import Path


def status(pid):
    """The fields of /proc/PID/stat that follow the name, or [] if there is no such process."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def is_gone(pid):
    return status(pid)[:1] in ([], ["Z"], ["X"])


def descendants(ancestor):
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    parents = {pid: int(fields[1]) for pid in pids if (fields := status(pid))}
    found = [ancestor]
    for parent in found:
        found += [pid for pid in parents if parents[pid] == parent]
    return found[1:]


def leftovers(machine):
    """The living processes that have the machine's folder among their mounts or arguments, as every
    process in one of its boxes has."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        for read in ("mountinfo", "cmdline"):
            with contextlib.suppress(OSError):
                if bytes(machine.root) in (folder / read).read_bytes():
                    found.append(int(folder.name))
    return found
