"""A program in a box reads back what it wrote, and sees a host's file whole."""

import pytest
from harness.machine import UNTIL_TOLD
from harness.trees import read_tree

# As Node does: it asks for the size, and then reads no more than that.
READ_BY_SIZE = 'for f in {}; do head -c "$(stat -c %s "$f")" "$f"; done'


@pytest.mark.every_tier
def test_both_names_of_a_file_show_the_same(box):
    script = """
        echo one > a; ln a b; echo two-longer >> a; echo three >> b; cat a
        ln -f a b; ln a c; rm c; stat -c %h a"""
    assert box.run(script).stdout == "one\ntwo-longer\nthree\n2\n"
    box("apply")
    assert read_tree(box.workspace) == dict.fromkeys("ab", (False, b"one\ntwo-longer\nthree\n"))


def test_listing_a_link_gives_no_error(box):
    listed = box.run("ln -s a l; ln -s a ~/l; ls -l l ~/l /bin 2>&1").stdout.splitlines()
    assert [line[0] for line in listed] == ["l", "l", "l"]


@pytest.mark.parametrize(
    "tier",
    [
        "gvisor",
        "process",
        pytest.param("microvm", marks=[pytest.mark.slow, pytest.mark.plain_build]),
    ],
)
def test_a_file_that_the_user_makes_longer_is_never_cut(request, tier):
    box = request.getfixturevalue("new_guest" if tier == "microvm" else "new_machine")(tier)
    box.commit({".gitignore": "deps/\n"})
    box.host("mkdir deps; cd deps; seq 600 | xargs touch")
    lent = [box.home / "folder/f", box.home / "single", box.root / "outside/f"]
    files = [box.write(path, "old\n") for path in [*lent, "deps/f"]]
    flags = [
        word for path in (lent[0].parent, lent[1], lent[2].parent) for word in ("--read", path)
    ]
    name, read = box.detach(UNTIL_TOLD, *flags), READ_BY_SIZE.format(" ".join(map(str, files)))
    box("exec", name, "--", "stat", *files)
    for path in files:
        path.write_text("new and longer\n")
    # A VM tier has its own copy of a large ignored folder.
    last = "old\n" if tier == "microvm" else "new and longer\n"
    assert box("exec", name, "--", "sh", "-c", read).stdout == "new and longer\n" * 3 + last


def test_a_lent_folder_cannot_be_removed(box):
    lent = box.write(box.home / "lent/f", "there\n").parent
    assert box.run(f"rmdir {lent} || cat {lent}/f", "--read", lent).stdout == "there\n"
