"""The differential test: random file operations give the same results in a box as on the host.

CORDON_SEQUENCES sets how many sequences run in each folder. programs/file_ops.c makes them.
"""

import os
import re

import pytest
from harness.engines import engine_name, known_differences, runsc_with
from harness.machine import BUILD
from harness.trees import box_folder, read_tree

SEQUENCES = int(os.environ.get("CORDON_SEQUENCES", 0))
USUAL_COUNT = {"gvisor": 200, "process": 500, "microvm": 30, "vm": 30}
IN_ONE_BOX = 500
FOLDERS = {"workspace": "own", "layer": "deps/own", "HOME": "~/own", "/tmp": "/tmp/own"}


def avoided_in(machine, folder):
    rows = known_differences(machine, "File operations")
    return [name.strip("`") for where, name, _ in rows if {folder, "all"} & set(where.split(", "))]


def sequences_in(output):
    return [sequence.splitlines() for sequence in output.split("sequence ")[1:]]


def first_difference(on_host, in_box):
    """The calls that led up to it, and then both results."""
    at = next((i for i, line in enumerate(on_host) if [line] != in_box[i : i + 1]), len(on_host))
    return "\n".join([*on_host[:at], f"host: {on_host[at:][:1]}", f"box:  {in_box[at:][:1]}"])


def run_sequences(machine, first, count, *flags):
    """Runs them in each folder, on the host and in a new box, and gives the differences."""
    machine.host(f"""set -e; rm -rf own deps ~/host; mkdir deps ~/host; cd deps
        seq 600 | xargs touch; cp {BUILD}/tests/e2e/programs/file-ops ..""")
    seeds, script, expected = f"{first} {count}", "set -e", []
    for folder, path in FOLDERS.items():
        twin = machine.home / "host" / folder.strip("/")
        known = " ".join(avoided_in(machine, folder))
        machine.host(f"./file-ops prepare {twin} {seeds}")
        expected += sequences_in(machine.host(f"./file-ops run {twin} {seeds} {known}").stdout)
        if path[0] in "~/":
            script += f"; ./file-ops prepare {path} {seeds} > /dev/null"
        else:
            machine.host(f"./file-ops prepare {path} {seeds}")
        script += f"; ./file-ops run {path} {seeds} {known}"
    found = sequences_in(machine.run(script, "--name", "b", *flags, timeout=1200).stdout)
    assert len(found) == len(expected) == count * len(FOLDERS)
    return [
        f"in {list(FOLDERS)[i // count]}, sequence {first_difference(one, other)}"
        for i, (one, other) in enumerate(zip(expected, found, strict=True))
        if one != other
    ]


@pytest.mark.every_tier
def test_every_result_and_the_applied_tree_agree_with_the_host(box):
    box.commit({".gitignore": "deps/\n"})
    total = SEQUENCES or USUAL_COUNT[box.tier]
    for first in range(0, total, IN_ONE_BOX):
        differences = run_sequences(box, first, min(IN_ONE_BOX, total - first))
        assert not differences, f"{len(differences)} differ. The first is {differences[0]}"
        has_layer = (box_folder(box, "b") / "layer-0").exists()
        assert has_layer == (box.tier in ("gvisor", "process"))
        box("apply", "b", "--ignored", "--accept", ".")
        for folder in ("workspace", "layer"):
            applied = read_tree(box.workspace / FOLDERS[folder])
            assert applied and applied == read_tree(box.home / "host" / folder)
        box("rm", "b")


def test_the_sequences_find_the_faults_of_gvisors_exclusive_mode(new_machine):
    machine = new_machine("gvisor")
    machine.commit({".gitignore": "deps/\n"})
    flags = runsc_with(machine, "--file-access-mounts=shared", "--file-access-mounts=exclusive")
    differences = run_sequences(machine, 0, 40, *flags)
    in_workspace = [calls for calls in differences if calls.startswith("in workspace")]
    assert in_workspace
    # Each comes after a file has been given a second name.
    assert all(re.search(r"^link \S+ \S+ -> 0", calls, re.M) for calls in in_workspace)
    if engine_name(machine) == "old gvisor":
        assert any(re.search(r"^host: \['(cat|read) ", calls, re.M) for calls in in_workspace)


def test_a_writable_system_agrees_with_the_host_also_after_a_restart(rooted):
    """/var is an overlay. What the first run prepares is changed by the second."""
    seeds = f"0 {SEQUENCES or USUAL_COUNT[rooted.tier] // 3}"
    known = " ".join(avoided_in(rooted, "system"))
    rooted.host(f"cp {BUILD}/tests/e2e/programs/file-ops .; ./file-ops prepare ~/own {seeds}")
    expected = sequences_in(rooted.host(f"./file-ops run ~/own {seeds} {known}").stdout)
    script = f"sudo mkdir -m 777 /var/own; ./file-ops prepare /var/own/a {seeds}"
    rooted.run(script, "--sudo", "--name", "b")
    again = rooted.run(f"./file-ops run /var/own/a {seeds} {known}", "--name", "b", timeout=1200)
    pairs = zip(expected, sequences_in(again.stdout), strict=True)
    differences = [first_difference(one, other) for one, other in pairs if one != other]
    assert not differences, f"{len(differences)} differ. The first is {differences[0]}"
