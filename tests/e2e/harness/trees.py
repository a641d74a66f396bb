"""Trees of files as values that can be compared, and the changes that a box reports."""

import os
import stat

from harness.terminal import Terminal


def read_tree(root, folders=False):
    """Maps each path but git's own to its kind and content; with `folders`, to its mode too."""
    found = {}
    for parent, subfolders, files in os.walk(os.fsencode(root)):
        for name in [*subfolders, *files]:
            path = os.path.join(parent, name)
            key = os.fsdecode(os.path.relpath(path, os.fsencode(root)))
            mode = os.lstat(path).st_mode
            if name == b".git":
                subfolders[:] = [other for other in subfolders if other != name]
            elif stat.S_ISLNK(mode):
                found[key] = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[key] = (mode if folders else bool(mode & stat.S_IXUSR), file.read())
            elif folders:
                found[key] = (mode, None)
    return found


def box_folder(machine, name):
    (found,) = [box["id"] for box in machine.json("ps", "--all") if box["name"] == name]
    return machine.state / "boxes" / found


def box_tree(machine, name):
    return read_tree(box_folder(machine, name) / "copy")


def statuses(machine, *arguments):
    return {row["path"]: row["status"] for row in machine.json("diff", *arguments)["changes"]}


def hazards(machine, *arguments):
    return {row["path"] for row in machine.json("diff", *arguments)["changes"] if row["hazard"]}


def lines(count, start=0):
    return "".join(f"line {number}\n" for number in range(start, start + count))


def git(machine, arguments, **options):
    return machine.host(f"git {arguments}", **options).stdout.strip()


def refused(machine, *arguments):
    """Runs a verb that must exit 1 with the workspace untouched, and returns what it said."""
    before = read_tree(machine.workspace, folders=True)
    said = machine(*arguments, code=1).stderr
    assert read_tree(machine.workspace, folders=True) == before
    return said


def on_terminal(machine, *arguments, typed="", code=0, settings=("PAGER=",)):
    """Runs a verb on a terminal, with the answers typed ahead, and returns what it showed."""
    with Terminal(machine, ["env", *settings, machine.program, *arguments]) as terminal:
        terminal.type(typed)
        assert terminal.wait() == code
        return terminal.screen.decode()
