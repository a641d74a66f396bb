"""An image's JSON documents are parsed by cordon-image, and `cordon` checks its answers."""

import json
import struct
import subprocess
from pathlib import Path

import pytest
from harness.images import busybox, layer, write_layout
from harness.machine import wait_for
from harness.traffic import replace_program

# A sanitizer's runtime cannot be linked statically, so that build's init runs in no image.
pytestmark = pytest.mark.plain_build


def make_image(machine, name="image", **options):
    return machine.own(write_layout(machine.root / name, [layer(busybox())], **options))


def answer_with(machine, record):
    """Replaces cordon-image by a program that prints these bytes."""
    escaped = "".join(f"\\{byte:03o}" for byte in record)
    replace_program(machine, "cordon-image", f"#!/bin/sh\nprintf '{escaped}'\n")


def string(text):
    return struct.pack(">I", len(text) + 1) + text + b"\0"


def test_the_parser_confines_itself_before_it_reads(cordon):
    program = cordon.program.with_name("cordon-image")
    parser = cordon.spawn([program, "config"], stdin=subprocess.PIPE)
    wait_for(lambda: "Seccomp:\t2" in Path(f"/proc/{parser.pid}/status").read_text(), "its filter")


def test_a_digest_that_is_a_path_is_refused(cordon):
    image = make_image(cordon)
    answer_with(cordon, string(b"sha256:" + b"../" * 20 + b"lock"))
    assert "no configuration" in cordon.run("true", "--image", image, code=125).stderr
    assert not list(cordon.state.glob("images/*/rootfs"))
    # A box without an image never asks the parser.
    cordon.run("true")


def test_the_stored_variables_come_from_the_parser_and_are_checked(cordon):
    image = make_image(cordon, env=["MARK=image"])
    assert cordon.run("echo $MARK", "--image", image).stdout == "image\n"
    one = struct.pack(">I", 1)
    answer_with(cordon, one + string(b"MARK=parser"))
    assert cordon.run("echo $MARK", "--image", image).stdout == "parser\n"
    for record in (b"", one, one + string(b"MARK"), one + string(b"MARK=parser") + b"more"):
        answer_with(cordon, record)
        refusal = cordon.run("true", "--image", image, code=125).stderr
        assert "cordon-image could not read" in refusal


@pytest.mark.parametrize(("stored", "shown"), [(None, ""), (["BARE", None, "MARK=é=b"], "é=b")])
def test_an_image_that_an_earlier_release_unpacked_opens(cordon, stored, shown):
    """Those releases stored the configuration's Env as it was."""
    image = make_image(cordon)
    cordon.run("true", "--image", image)
    next(cordon.state.glob("images/*/image.json")).write_text(json.dumps({"env": stored}))
    assert cordon.run("echo $MARK", "--image", image).stdout == f"{shown}\n"


def test_the_variables_are_bounded(cordon):
    many = [f"V{number}=x" for number in range(10001)]
    for name, variables in {"many": many, "large": ["V=" + "x" * 2**21]}.items():
        image = make_image(cordon, name, env=variables)
        assert "more than 10000 variables" in cordon.run("true", "--image", image, code=125).stderr
    assert cordon.run("echo $V9999", "--image", make_image(cordon, env=many[:-1])).stdout == "x\n"
