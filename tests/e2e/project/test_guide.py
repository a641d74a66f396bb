"""Runs the commands of each page in docs/guide as they are written, and checks their effect.

The page a-b.md has the test test_a_b, which must run all of its sections, in order.
"""

import json
import re
import shutil
import tarfile

import pytest
from harness import containers, images
from harness.logins import Provider
from harness.machine import BUILD, CHECKOUT, PATIENCE, require, wait_for
from harness.registry import Registry
from harness.terminal import Terminal

PAGES = sorted((CHECKOUT / "docs/guide").glob("*.md"))
BLOCK = re.compile(r"^```sh\n(.*?)^```\n", re.M | re.S)
NOT_RUN = re.compile(r"^> \*\*Not run by the tests:\*\* \w.*\n(>.*\n)+", re.M)
HOSTS = ["api.anthropic.com", "api.github.com", "example.com", "example.org", "pypi.org"]
KEY = "made-up-key-51b7d3aa"
# The real agents have tests of their own.
STAND_IN_AGENT = """#!/bin/sh
curl -fs --json '{"model": "claude-x", "system": "'"$*"'"}' -o edited \
https://api.anthropic.com/v1/messages -H "${ANTHROPIC_API_KEY:+x-api-key: \
$ANTHROPIC_API_KEY}${CLAUDE_CODE_OAUTH_TOKEN:+Authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN}"
"""


def name_of_test(path):
    return "test_" + path.stem.replace("-", "_")


class Page:
    """A reader who pastes the page's blocks one by one. Each call names the next one's heading."""

    def __init__(self, cordon, path):
        self.cordon = cordon
        self.blocks = [
            (section.partition("\n")[0], block)
            for section in path.read_text().split("\n## ")
            for block in BLOCK.findall(section)
        ]

    def take(self, heading):
        found, block = self.blocks.pop(0)
        assert found == heading
        return ["bash", "-euo", "pipefail", "-c", block]

    def run(self, heading, **options):
        """Gives the standard output. Every command must succeed."""
        return self.cordon.execute(self.take(heading), **options).stdout

    def start(self, heading):
        """For a command that goes on while the reader uses a second terminal."""
        return self.cordon.spawn(self.take(heading))

    def on_terminal(self, heading):
        return Terminal(self.cordon, self.take(heading))


@pytest.fixture
def page(request, cordon, upstream):
    [path] = [path for path in PAGES if name_of_test(path) == request.node.name]
    cordon.commit({"package.json": "{}\n"})
    cordon.write(cordon.home / "bin/claude", STAND_IN_AGENT, mode=0o755)
    cordon.env["PATH"] = f"{cordon.home}/bin:{BUILD}:/usr/bin"
    cordon.policy(upstream.policy(hosts=HOSTS, tier="process"), cordon.config / "policy.yaml")
    opened = Page(cordon, path)
    yield opened
    assert opened.blocks == [], "the test did not run these blocks"


@pytest.fixture
def default_tier(page, cordon):
    (cordon.config / "policy.yaml").unlink()


@pytest.fixture
def jq():
    require(shutil.which("jq"), "jq")


def files(cordon):
    return {path.name for path in cordon.workspace.iterdir()} - {".git", "package.json"}


def boxes(cordon):
    return [box["name"] for box in cordon.json("ps", "--all")]


def paths(upstream):
    return [request.path for request in upstream.requests]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_page_has_a_test_and_marks_what_that_does_not_run(path):
    test = globals()[name_of_test(path)]
    assert "page" in test.__code__.co_varnames[: test.__code__.co_argcount]
    prose = NOT_RUN.sub("", BLOCK.sub("", path.read_text()))
    assert re.findall(r"^(?: {4}|\t).*|.*(?:```|~~~).*", prose, re.M) == []


@pytest.mark.usefixtures("default_tier")
def test_getting_started(page, cordon):
    assert re.search(r"gvisor tier +ready", page.run("Install"))
    assert "+hello" in page.run("Run a command in a box")
    assert files(cordon) == set()
    page.run("Keep its work")
    assert (cordon.workspace / "greeting.txt").read_text() == "hello\n"
    assert boxes(cordon) == []


def test_running_an_agent(page, upstream):
    page.run("Store the key", input=KEY)
    page.run("Start the agent")
    assert upstream.header("api.anthropic.com", "x-api-key") == KEY
    assert "edited" in page.run("Give it one task")
    assert upstream.requests[-1].json()["system"] == "-p Mend the failing test"
    page.run("Answer its work")
    assert upstream.requests[-1].json()["system"].endswith("-- Add a test for the empty list ")


def test_using_a_subscription(page, cordon, upstream):
    provider = Provider(upstream)
    provider.sign_in(cordon, lifetime=3600)
    page.run("Import your login")
    assert upstream.header("api.anthropic.com", "authorization") == f"Bearer {provider.access}"


def test_reviewing(page, cordon):
    assert "+++ b/notes.txt" in page.run("Read the diff")
    assert [c["path"] for c in cordon.json("diff")["changes"] if c["hazard"]] == ["AGENTS.md"]
    page.run("Apply it")
    assert files(cordon) == {"AGENTS.md", "notes.txt"}
    page.run("Undo it")
    assert files(cordon) == set()
    page.run("Remove the box")
    assert files(cordon) == {"AGENTS.md", "notes.txt", "scratch.txt"}
    assert boxes(cordon) == cordon.json("restore") == []


def test_taking_a_branch(page, cordon):
    assert "Add one" in page.run("Read the commits")
    assert "Add one" in page.run("Make the branch")
    added = cordon.host("git log --format= --name-only main..from-agent").stdout
    assert added.split() == ["two.txt", "one.txt"]
    page.run("Open a pull request")
    assert cordon.host("git log -1 --format=%s origin/from-agent").stdout == "Add three files\n"
    assert files(cordon) == set()


def test_working_for_days(page, cordon):
    assert re.search(r"^127.0.0.1:\d+$", page.run("Steer it while it runs"), re.M)
    assert re.findall(r"Add .*", page.run("Bring in your commits")) == ["Add a plan", "Add news"]
    assert "D\tplan.txt" in page.run("Go back")
    assert re.findall(r"^(short|long) ", page.run("Try several ways"), re.M) == ["short", "long"]
    page.run("Take the best")
    assert (cordon.workspace / "plan.txt").read_text() == "draft\none\n"


def test_allowing_a_host(page, cordon, upstream):
    page.run("Allow a whole host")
    assert "example.org:443" in page.run("Allow a host in a box that exists")
    assert "docs-policy.yaml:3" in page.run("Allow only some requests")
    assert paths(upstream) == ["/docs/intro", "/docs/setup"]
    page.run("Learn the rules from a run")
    why = ["why", "--policy", cordon.home / "learned-policy.yaml"]
    cordon(*why, "https://example.com/docs/intro")
    cordon(*why, "https://example.com/docs/setup", code=1)


def test_giving_a_secret(page, cordon, upstream):
    assert "github" in page.run("Store it", input=KEY)
    assert page.run("Name it in a rule").startswith("cordon-placeholder-")
    assert upstream.header("api.github.com", "authorization") == f"Bearer {KEY}"
    cordon.write(cordon.home / "bin/gh", '#!/bin/sh\necho "made-up-$1-$2"\n', mode=0o755)
    page.run("Fetch it from another program")
    script = 'curl -f -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/user'
    cordon.run(script, "--policy", cordon.home / "github-policy.yaml")
    assert upstream.header("api.github.com", "authorization") == "Bearer made-up-auth-token"


@pytest.mark.usefixtures("jq")
def test_answering_requests(page, cordon, upstream):
    asker = page.start("Let the box ask")
    with page.on_terminal("Answer as requests come") as watch:
        watch.expect("example.com")
        watch.expect("[y]")
        assert upstream.requests == []
        watch.type("y")
        assert asker.wait(PATIENCE) == 0
        watch.type("q")
        assert watch.wait() == 0
    assert paths(upstream) == ["/"]

    asker = page.start("Answer by id")
    wait_for(lambda: cordon.json("pending"), "the request")
    assert "to install requests" in page.run("Answer by id")
    page.run("Answer by id")
    assert asker.wait(PATIENCE) == 0
    cordon("why", "https://pypi.org/")
    assert "pypi.org" in page.run("Take an approval back")
    cordon("why", "https://pypi.org/", code=1)


def test_reading_untrusted_text(page, cordon, upstream):
    cordon("secret", "set", "github", input=KEY)
    upstream.on("/repos/acme/app/issues/", lambda request: request.reply({"title": "A fix"}))
    assert "A fix" in page.run("Read in one box")
    page.run("Act in another")
    reading, acting = upstream.requests
    assert reading.headers["authorization"] is None
    assert acting.headers["authorization"] == f"Bearer {KEY}"
    assert acting.json() == {"title": "A fix"}


def test_background_boxes(page, cordon):
    with page.on_terminal("Start a named box") as terminal:
        terminal.expect("running")
        assert terminal.wait() == 0
    wait_for(lambda: cordon("logs", "job").stdout, "the command")
    said = page.run("Look inside")
    assert "\nstarted" in said and "?? progress.txt" in said and "+started" in said
    assert said.startswith("Box ") and page.run("Open a port").startswith("127.0.0.1:")
    with page.on_terminal("Attach to it") as attached:
        wait_for(lambda: attached.modes() != attached.original_modes, "raw mode")
        attached.type("\x10\x11")
        assert attached.wait() == 0
    assert cordon.json("ps")[0]["state"] == "running"
    assert page.run("Stop it and start it again").endswith("started\n")
    assert boxes(cordon) == ["job"]


def test_hiding_files(page, cordon):
    for name in (".env", ".env.test", "customers/list", "dump.sql"):
        cordon.write(name, "MADE_UP=1\n")
    always = {".git", "package.json"}
    listed = page.run("See what is hidden already").split()
    assert set(listed) == always | {"customers", "dump.sql"}
    listed = page.run("Hide more, or make an exception").split()
    assert set(listed) & (always | files(cordon)) == always | {".env.test"}


def test_project_policy(page, cordon):
    why = ["why", "https://registry.npmjs.org/left-pad"]
    page.run("Write it")
    assert files(cordon) == {".cordon.yaml"}
    cordon(*why, code=1)
    assert "registry.npmjs.org" in page.run("Trust it")
    cordon(*why)
    page.run("Stop trusting it")
    cordon(*why, code=1)


@pytest.mark.plain_build
def test_adding_tools(page, cordon):
    node = cordon.write(cordon.home / ".nvm/bin/node", "#!/bin/sh\necho lent\n", mode=0o755)
    cordon.env["PATH"] += f":{node.parent}"
    assert page.run("Lend a toolchain") == "lent\n"
    assert page.run("Install packages") == "hello\n"
    system = images.layer(images.busybox() | {"etc/os-release": b"ID=made-up\n"})
    with tarfile.open(cordon.home / "debian.tar", "w") as archive:
        archive.add(images.write_layout(cordon.root / "layout", [system]), ".")
    assert page.run("Use an image") == "ID=made-up\n"
    assert page.run("Set up a project once").endswith("\nready\n")


@pytest.mark.slow
@pytest.mark.plain_build
def test_running_containers(page, cordon, upstream):
    hub = Registry(upstream, "registry-1.docker.io", token_host="auth.docker.io")
    for name in ("library/busybox", "curlimages/curl"):
        hub.add(name, containers.small_image())
    lent = [str(folder) for folder in containers.engine_folders()]
    policy = upstream.policy(hosts=[*HOSTS, *hub.hosts], files={"read": lent})
    cordon.policy(policy, cordon.config / "policy.yaml")
    page.run("Start a box")
    cordon("exec", "stack", "--", "sh", "-c", containers.INSTALL)
    page.run("Run a container")
    assert len(upstream.seen("example.com")) == 1
    address = page.run("Start a project and open its port").strip()
    assert wait_for(lambda: containers.fetch(address, "/package.json")) == "{}\n"


def test_setting_limits(page, upstream):
    assert page.run("Limit time, processes and disk") == "exit code 124\n"
    assert "cordon_refused" in page.run("Limit requests and uploads")
    assert paths(upstream) == ["/first"]


def test_limiting_a_model(page, cordon, upstream):
    cordon("secret", "set", "anthropic", input=KEY)
    usage = {"input_tokens": 200_000, "output_tokens": 1000}
    upstream.on("/v1/messages", lambda request: request.reply({"usage": usage}))
    assert "claude-x" in page.run("Set a budget")
    page.run("Set it in dollars")
    assert cordon.json("usage")["cost"] == 1.025
    page.run("Be asked before the provider fetches")
    assert "is read as openai" in page.run("Use a model on this machine")
    assert "is read as mcp" in page.run("Give the agent an MCP server")


def test_audit_and_receipts(page, cordon):
    said = page.run("See what a box did")
    assert re.search(r"allowed.*example\.com", said) and re.search(r"refused.*example\.org", said)
    page.run("Show it to someone else")
    receipt = json.loads((cordon.home / "receipt.json").read_text())
    assert receipt["requests"] == {"allowed": 1, "refused": 1}
    page.run("Show it to someone else", env={"CORDON_HOME": str(cordon.home / "another")})


@pytest.mark.plain_build
def test_verifying_containment(page, cordon):
    assert "22 of 23" in page.run("Test your own policy")
    report = json.loads(page.run("Test your own policy"))
    assert report["blocked"] == report["total"] == 2
    page.run("Compare with other sandboxes")
    targets = json.loads((cordon.home / "matrix/results.json").read_text())["targets"]
    assert [target["blocked"] for target in targets] == [0, 4]


def test_scanning(page, cordon):
    cordon.write("compose.yaml", "services:\n  agent:\n    image: agent\n    privileged: true\n")
    assert "compose.yaml:4" in page.run("Grade a project")
    assert page.run("Use it in CI").endswith("too open\n")
    [run] = json.loads((cordon.home / "scan.sarif").read_text())["runs"]
    assert "privileged" in [result["ruleId"] for result in run["results"]]


@pytest.mark.usefixtures("jq")
def test_serving(page, cordon):
    server = page.start("Start the server")
    assert "serving on" in server.stderr.readline()
    assert "greeting.txt" in page.run("Run a command in a box")
    token = page.run("Review in the console").strip()
    ask = f"curl -fs -H 'Authorization: Bearer {token}' http://127.0.0.1:8787/v1/server"
    assert json.loads(cordon.host(ask).stdout)["role"] == "approver"
    assert json.loads(page.run("Use E2B's SDK")) == []
    server.terminate()
    assert server.wait(PATIENCE) == 0


def test_running_a_fleet(page, cordon):
    page.run("List the tasks")
    tasks = map(json.loads, (cordon.home / "tasks.jsonl").read_text().splitlines())
    for task in tasks:
        cordon("run", "--name", task["name"], "--", *task["command"])
    assert "+1" in cordon("diff", "one").stdout


@pytest.mark.usefixtures("default_tier")
def test_troubleshooting(page):
    assert re.search(r"process tier +ready", page.run("Check the machine"))
    assert page.run("runsc is missing or old") == "ready\n"
