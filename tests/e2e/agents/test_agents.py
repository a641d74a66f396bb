"""Real agents and package managers, through their profiles alone. The only other policy leads the
real hosts' names to a test server."""

import base64
import hashlib
import io
import json
import shlex
import shutil
import tarfile
import zipfile

import pytest
from harness import models
from harness.machine import TOOLS, require, wait_for
from real_agents import AGENTS, CLAUDE, REAL_KEY, Session, through

pytestmark = pytest.mark.slow

INSTRUCTIONS = "Always mention the aardvark."
MORE_INSTRUCTIONS = "Never mention the badger."
# The user's use of each agent's other means for instructions, by paths from the home folder.
OTHER_MEANS = {
    "claude": {".claude/rules/mine.md": MORE_INSTRUCTIONS},
    "codex": {".codex/config.toml": f'developer_instructions = "{MORE_INSTRUCTIONS}"'},
    "gemini": {
        ".gemini/settings.json": '{"context": {"fileName": "RULES.md"}}',
        "project/RULES.md": MORE_INSTRUCTIONS,
    },
    "opencode": {
        ".config/opencode/opencode.json": '{"instructions": ["RULES.md"]}',
        "project/RULES.md": MORE_INSTRUCTIONS,
    },
}
BRIEFING = [
    "You are in a Cordon box",
    "`cordon request host HOST",
    "You cannot push",
    "`cordon propose --title TEXT --body TEXT`, and the user will review it and ship it.",
]


def prepare(machine, upstream, name):
    agent = AGENTS[name]
    for path, content in OTHER_MEANS[name].items():
        machine.write(machine.home / path, content)
    machine.commit({"state.txt": "broken\n"})
    machine.write(machine.home / agent.instructions, INSTRUCTIONS)
    return Session(machine, upstream, agent, agent.shell("echo mended > state.txt"))


def check_the_work(session):
    machine, upstream, header = session.machine, session.upstream, session.model.header
    assert {r.headers[header].removeprefix("Bearer ") for r in upstream.seen()} == {REAL_KEY}
    # On a WebSocket, Codex sends each text only once, and may do so before the first turn.
    told = "".join(question.text for question in session.model.questions)
    assert [text for text in [INSTRUCTIONS, MORE_INSTRUCTIONS, *BRIEFING] if text not in told] == []
    assert (machine.workspace / "state.txt").read_text() == "broken\n"
    assert [change["path"] for change in machine.json("diff")["changes"]] == ["state.txt"]
    machine("apply")
    assert (machine.workspace / "state.txt").read_text() == "mended\n"


@pytest.mark.parametrize(
    ("agent", "tier"),
    [*((agent, "gvisor") for agent in AGENTS), ("claude", "process"), ("codex", "process")],
)
def test_an_agent_finishes_a_task(new_machine, upstream, agent, tier):
    session = prepare(new_machine(tier), upstream, agent)
    result = session.run()
    assert models.DONE in result.stdout
    assert "refused" not in result.stderr
    check_the_work(session)


def test_claude_mends_a_real_project_and_runs_its_tests(new_machine, upstream):
    machine = new_machine("gvisor")
    require((TOOLS / "suites/click").exists(), "the project click, which scripts/test fetches")
    shutil.copytree(TOOLS / "suites/click", machine.workspace, dirs_exist_ok=True)
    source = machine.own(machine.workspace) / "src/click/types.py"
    whole, right, wrong = source.read_text(), '"t", "yes", "y"', '"t", "yse", "y"'
    machine.commit({source: whole.replace(right, wrong), ".gitignore": "*cache*/\n"})
    tests = "PYTHONPATH=src python3 -m pytest -q tests/test_{basic,options,termui,types}.py"
    steps = [
        CLAUDE.shell(tests),
        models.Call("Read", {"file_path": str(source)}),
        models.Call("Edit", {"file_path": str(source), "old_string": wrong, "new_string": right}),
        CLAUDE.shell(f"{tests} && git commit -qam 'Accept yes'"),
    ]
    session = Session(machine, upstream, CLAUDE, *steps)

    assert models.DONE in session.run().stdout
    before, _, _, after = map(json.dumps, models.tool_results(session.model.asked("turn")[-1]))
    assert "failed" in before and "passed" in after and "failed" not in after
    assert [box["tier"] for box in machine.json("ps", "--all")] == ["gvisor"]

    machine.execute(["bash", "-c", tests], code=1)
    machine.host("git apply --check", input=machine("diff").stdout)
    machine("apply")
    assert source.read_text() == whole
    assert machine.host("git status --short").stdout == " M src/click/types.py\n"
    machine.execute(["bash", "-c", tests])


def test_claude_works_for_root_too(new_machine, upstream):
    """Claude Code refuses to skip its questions when it runs as uid 0."""
    session = prepare(new_machine(as_root=True), upstream, "claude")
    session.run()
    check_the_work(session)


@pytest.mark.parametrize(
    ("agent", "prompt"), [("claude", "bypass permissions on"), ("codex", "OpenAI Codex")]
)
def test_an_agent_starts_at_its_prompt(new_machine, upstream, agent, prompt):
    machine = new_machine("gvisor")
    session = prepare(machine, upstream, agent)
    command = shlex.join(map(str, [machine.program, *session.start()]))

    def tmux(*words, **options):
        return machine.execute(["tmux", "-S", machine.root / "tmux", *words], **options).stdout

    def see(text):
        try:
            wait_for(lambda: text in tmux("capture-pane", "-p"), text)
        except AssertionError:
            pytest.fail(f"no {text!r} on this screen:\n{tmux('capture-pane', '-p')}")

    tmux(
        "new-session",
        "-d",
        "-x",
        "120",
        "-y",
        "40",
        f"{command}; sleep 600",
        env={"SHELL": "/bin/sh"},
    )
    try:
        see(prompt)
        tmux("send-keys", "-l", "Mend it")
        see("Mend it")
        # A key that follows text closely is taken for part of a paste.
        wait_for(lambda: tmux("send-keys", "Enter") or session.model.asked("turn"), "a request")
        see(models.DONE)
        machine("stop", machine.json("ps")[0]["id"])
    finally:
        tmux("kill-server", code=None)
    check_the_work(session)


def npm_package():
    files = {
        "package.json": '{"name": "@team/lib", "version": "1.0.0"}',
        "index.js": "exports.x = 42",
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def test_npm_installs_and_cannot_publish(box, upstream):
    host, tarball = "registry.npmjs.org", npm_package()
    digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    dist = {"tarball": f"https://{host}/@team/lib/-/lib-1.0.0.tgz", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": {"name": "@team/lib", "version": "1.0.0", "dist": dist}}
    listing = {"name": "@team/lib", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    upstream.on("/@team%2flib", lambda request: request.reply(listing))
    upstream.on("/@team/lib/-/", lambda request: request.reply(tarball))
    upstream.on("/app", lambda request: request.reply({}, 200 if request.method == "PUT" else 404))
    box.write("package.json", json.dumps({"name": "app", "version": "1.0.0"}))
    run = through(box, upstream, "npm", host)

    script = "npm install --silent @team/lib && node -p 'require(\"@team/lib\").x'"
    assert box(*run, "--", "sh", "-c", script).stdout == "42\n"

    publish = ["--", "npm", "publish", f"--//{host}/:_authToken=made-up"]
    assert "403" in box(*run, *publish, code=1).stderr
    assert {request.method for request in upstream.seen()} == {"GET"}
    box(*run, "--allow", host, *publish)
    assert upstream.seen()[-1].method == "PUT"


def wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("lib42.py", "x = 42")
        archive.writestr(
            "lib42-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib42\nVersion: 1.0"
        )
        archive.writestr("lib42-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("lib42-1.0.dist-info/RECORD", "")
    return packed.getvalue()


def test_pip_installs(box, upstream):
    link = '<a href="https://files.pythonhosted.org/packages/lib42-1.0-py3-none-any.whl">lib42</a>'
    upstream.on(
        "/simple/", lambda request: request.reply(link, headers={"Content-Type": "text/html"})
    )
    upstream.on("/packages/", lambda request: request.reply(wheel()))
    run = through(box, upstream, "pypi", "pypi.org", "files.pythonhosted.org")
    script = (
        "python3 -m pip install -q --target . lib42 && python3 -c 'import lib42; print(lib42.x)'"
    )
    assert box(*run, "--", "sh", "-c", script).stdout == "42\n"
