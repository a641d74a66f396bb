"""Output that is unread when a box stops: its reader gets all of it, or is told otherwise."""

import subprocess

import pytest
from harness.machine import UNTIL_TOLD, wait_for

pytestmark = pytest.mark.sanitized

# More than the pipes to a reader hold, but little enough for the command to write it and end.
SIZE = 600 << 10
WRITE = f"exec head -c {SIZE} /dev/zero"
CUT = "before all of the output was read"


def let_the_main_command_end(box, name):
    """Returns once it has ended, because that kills every other command."""
    box("exec", name, "sh", "-c", "touch /tmp/go; exec sleep 999", code=137)


def unread_exec(box):
    name = box.detach(UNTIL_TOLD, "--name", "job")
    reader = box.start("exec", name, "sh", "-c", f"echo $$ >/tmp/pid; {WRITE}")
    ended = "until [ -s /tmp/pid ] && ! kill -0 $(cat /tmp/pid); do sleep .1; done"
    box("exec", name, "sh", "-c", ended)
    return reader


def unread_run(box, *flags, script=WRITE, **options):
    command = ["sh", "-c", f"{UNTIL_TOLD}; {script}"]
    reader = box.start("run", "--tier", box.tier, "--name", "job", *flags, *command, **options)
    wait_for(lambda: box("exec", "job", "true", code=None).returncode == 0)
    let_the_main_command_end(box, "job")
    return reader


def unread_attach(box):
    name = box.detach(f"{UNTIL_TOLD}; read line; {WRITE}", "--name", "job")
    reader = box.start("attach", name, stdin=subprocess.PIPE)
    reader.stdin.write("joined\n")
    reader.stdin.flush()
    let_the_main_command_end(box, name)
    return reader


def assert_whole(reader):
    output, errors = reader.communicate(timeout=60)
    assert (len(output), reader.returncode, errors) == (SIZE, 0, "")


def assert_cut(reader):
    output, errors = reader.communicate(timeout=60)
    assert len(output) < SIZE
    assert reader.returncode == 125 and CUT in errors


@pytest.mark.parametrize("start", [unread_exec, unread_run, unread_attach])
def test_a_late_reader_gets_all_of_the_output(box, start):
    assert_whole(start(box))


@pytest.mark.parametrize("start", [unread_exec, unread_run, unread_attach])
def test_output_that_a_stop_cuts_is_no_success(box, start):
    reader = start(box)
    box("stop", "job", "--time", "1s")
    assert_cut(reader)


@pytest.mark.parametrize("start", [unread_run, unread_attach])
def test_a_reader_does_not_change_the_boxs_exit_code(cordon, start):
    reader = start(cordon)
    cordon("stop", "job", "--time", "1s")
    cordon("wait", "job", code=0)
    assert_cut(reader)


def test_a_box_stops_though_nobody_reads_its_output_or_cordons_last_words(cordon):
    script = "head -c 100K /dev/zero; exit 3"
    reader = unread_run(cordon, "--rm", script=script, stderr=subprocess.STDOUT)
    cordon("wait", "job", code=3)
    output, _ = reader.communicate(timeout=60)
    assert reader.returncode == 3
    assert output.startswith("\0" * (100 << 10) + "cordon: discarded box job")


@pytest.mark.every_tier
def test_a_box_that_ends_waits_for_a_reader_of_exec(box):
    reader = unread_exec(box)
    let_the_main_command_end(box, "job")
    assert_whole(reader)
    box("wait", "job", code=0)


def test_a_reader_of_exec_cannot_keep_a_box_for_ever(cordon):
    reader = unread_exec(cordon)
    let_the_main_command_end(cordon, "job")
    cordon("wait", "job", code=0)
    assert_cut(reader)
