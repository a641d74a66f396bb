"""`cordon propose`: the box's words name its work, and stay text."""

import json

import pytest

PROPOSE = "cordon propose --title 'Fix the parser' --body 'It dropped a line.'"


def message(cordon, branch="b"):
    return cordon.host(f"git log -1 --format=%B {branch}").stdout.rstrip("\n")


@pytest.mark.every_tier
def test_a_proposal_is_shown_as_the_boxs_words_and_names_the_commit(box):
    box.commit({"a": "1\n"})
    result = box.run(f"echo 2 > a; HOME=/tmp {PROPOSE}", "--name", "x")
    assert "in its own words: Fix the parser" in result.stderr
    assert "in the box's own words: Fix the parser" in box("show").stdout
    diff = box("diff")
    assert "| Fix the parser\ncordon: |\ncordon: | It dropped a line.\n" in diff.stderr
    assert "parser" not in diff.stdout
    proposal = {"title": "Fix the parser", "body": "It dropped a line."}
    assert box.json("diff")["proposal"] == box.json("show")["proposal"] == proposal
    box("apply", "--branch", "b")
    assert message(box) == "Fix the parser\n\nIt dropped a line."


def test_the_digest_and_the_last_diff_cover_the_proposal(cordon):
    cordon.commit({"a": "1\n"})
    cordon.run("echo 2 > a", "--name", "x")
    plain = cordon.json("diff")
    assert plain["proposal"] is None
    cordon.run(PROPOSE, "--name", "x")
    assert "proposal of box x has changed" in cordon("apply", "--branch", "b", code=1).stderr
    cordon("apply", "--branch", "b", "--digest", plain["digest"], code=1)
    digest = cordon.json("diff")["digest"]
    assert digest != plain["digest"]
    assert json.loads(cordon("receipt", "x").stdout)["diff"]["digest"] == digest
    cordon("apply", "--branch", "b", "--digest", digest)
    cordon.run("rm ~/.cordon-proposal", "--name", "x")
    assert cordon.json("diff")["digest"] == plain["digest"]


@pytest.mark.parametrize(
    "body",
    [
        "Signed-off-by: A <a@example.test>",
        "Text.\n\nCo-authored-by: A <a@example.test>\nReviewed-by : B\n\n\n",
        "Text.\n\nSigned-off-by: A <a@example.test>\n---\n\nMore.",
        "Text.\n\nSigned-off-by: A <a@example.test>\n\n# comment",
    ],
)
def test_a_body_is_never_a_trailer(cordon, body):
    cordon.commit({"a": "1\n"})
    cordon.run("echo 2 > a; cordon propose --title=--amend --body-file -", input=body)
    cordon("apply", "--branch", "b")
    parse = "git interpret-trailers --parse"
    assert cordon.host(parse, input=f"Title\n\n{body}\n").stdout
    assert cordon.host(f"git log -1 --format=%B b | {parse}").stdout == ""
    assert cordon.host("git log -1 --format='%s%(trailers)' b").stdout == "--amend\n"


def test_a_body_as_people_save_it_is_clean_and_controls_are_escaped(cordon):
    cordon.write("body", "\ufeff\r\nOne\r\n\r\x1b[2Jtwo é\r\n")
    cordon.run("cordon propose --title ' T\x07 ' --body-file body")
    assert cordon.json("diff")["proposal"] == {"title": "T\\x07", "body": "One\n\n\\x1b[2Jtwo é"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give --title"),
        ("--title ' '", "1 to 256"),
        ("--title $(printf %0257d 1)", "1 to 256"),
        ("--title 'a\nb'", "one line"),
        ("--title a --body b --body-file c", "at most one"),
        ("--title a --body-file absent", "absent"),
        ("--title a --body-file /dev/zero", "at most 61440"),
        ("--title a --body-file /bin/true", "not text"),
    ],
)
def test_a_bad_proposal_is_refused_and_the_last_one_stays(cordon, words, cause):
    assert cause in cordon.run(f"{PROPOSE}; cordon propose {words}", code=2).stderr
    assert cordon.json("diff")["proposal"]["title"] == "Fix the parser"


def test_what_is_no_proposal_counts_as_none(cordon):
    canary = cordon.write(cordon.root / "canary", "a title\n")
    for make in ("mkfifo", "mkdir", f"ln -s {canary}", "truncate -s 1G", "touch"):
        cordon.run(f"{make} ~/.cordon-proposal")
        assert cordon.json("diff")["proposal"] is None
    cordon.run("echo 'a title' > ~/.cordon-proposal")
    assert cordon.json("diff")["proposal"] == {"title": "a title", "body": ""}


def test_propose_is_an_mcp_tool(cordon):
    def call(number, method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    calls = [
        call(1, "initialize", protocolVersion="2025-06-18"),
        call(2, "tools/call", name="propose", arguments={"title": "T", "body": "B"}),
        call(3, "tools/call", name="propose", arguments={"title": "a\nb"}),
    ]
    lines = cordon.run("cordon mcp", input="\n".join(calls) + "\n").stdout.splitlines()
    assert [bool(json.loads(line)["result"].get("isError")) for line in lines[1:]] == [False, True]
    assert cordon.json("diff")["proposal"] == {"title": "T", "body": "B"}
