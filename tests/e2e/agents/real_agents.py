"""The real agents, each with a scripted model behind the name of its provider's host."""

import json
from dataclasses import dataclass, replace

from harness import models
from harness.logins import ACCOUNT, Provider
from harness.machine import TOOLS, require

REAL_KEY = "made-up-key-0123456789abcdefghij"


def install(machine):
    folders = [TOOLS / "npm/node_modules/.bin", TOOLS / "node/bin"]
    require(all(folder.exists() for folder in folders), "the agents, which scripts/test installs")
    machine.env["PATH"] = ":".join([*map(str, folders), machine.env["PATH"]])


def through(machine, upstream, profile, *hosts, mapped=(), rules=(), **more):
    """The start of a `cordon run` whose policy leads the hosts to the test server. `mapped` and
    `rules` add to its network, and other keywords are its keys."""
    install(machine)
    network = upstream.network(*hosts) | {"rules": rules}
    network["hosts"].update(mapped)
    policy = machine.policy({"network": network} | more)
    return ["run", "--tier", machine.tier, "--profile", profile, "--policy", policy]


@dataclass(frozen=True)
class Agent:
    profile: str
    provider: type
    instructions: str  # the user's own, from the home folder
    headless: tuple  # the command, less its task
    shell_tool: str
    has_login: bool = False

    def shell(self, command, **more):
        if self.shell_tool == "exec":
            script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
            return models.Call("exec", script, **more)
        key = "cmd" if self.shell_tool == "exec_command" else "command"
        return models.Call(self.shell_tool, {key: command, "description": "A step"}, **more)


CLAUDE = Agent("claude", models.Anthropic, ".claude/CLAUDE.md", ("claude", "-p"), "Bash")
CODEX = Agent("codex", models.OpenAI, ".codex/AGENTS.md", ("codex", "exec"), "exec")
GEMINI = Agent(
    "gemini", models.Gemini, ".gemini/GEMINI.md", ("gemini", "--yolo", "-p"), "run_shell_command"
)
OPENCODE = Agent(
    "opencode", models.Anthropic, ".config/opencode/AGENTS.md", ("opencode", "run"), "bash"
)
AGENTS = {agent.profile: agent for agent in (CLAUDE, CODEX, GEMINI, OPENCODE)}
# Each other way in which they reach a model.
VARIANTS = {
    "claude-login": replace(CLAUDE, has_login=True),
    "codex-http": replace(CODEX, provider=models.OpenAIWithoutWebSocket),
    "codex-login": replace(CODEX, has_login=True),
    "codex-login-http": replace(CODEX, provider=models.OpenAIWithoutWebSocket, has_login=True),
    # With this model, Codex lists its tools apart from its input, and may list the provider's.
    "codex-older-model": replace(
        CODEX, headless=("codex", "exec", "--model", "gpt-5.5"), shell_tool="exec_command"
    ),
    # With this model, Gemini has the provider count an image's tokens.
    "gemini-older-model": replace(GEMINI, headless=("gemini", "-y", "-m", "gemini-2.5-pro", "-p")),
    "opencode-openai": replace(OPENCODE, provider=models.OpenAI),
    "opencode-gemini": replace(OPENCODE, provider=models.Gemini),
}


class Session:
    """An agent with a key or a login in the vault, and a model that will take these steps."""

    def __init__(self, machine, upstream, agent, *steps):
        self.machine, self.upstream, self.agent = machine, upstream, agent
        self.model = agent.provider(*steps)
        self.hosts = [self.model.host]
        upstream.on("/", lambda request: request.reply({}, 404))
        upstream.on("/v1", self.model.answer)
        if agent.has_login:
            self.sign_in()
        else:
            machine("secret", "set", self.model.secret, input=REAL_KEY)

    def sign_in(self):
        self.login = Provider(self.upstream, self.agent.profile)
        self.login.sign_in_and_import(self.machine)
        if self.agent.profile == "codex":
            routing = {"workspace_backend_origin": "https://chatgpt.com"}
            account = routing | {"id": ACCOUNT, "account_routing_override": "NO_CONSTRAINT"}
            self.upstream.on("/backend-api/wham/", lambda r: r.reply({"accounts": [account]}))
            self.upstream.on("/backend-api/codex/responses", self.model.answer)
            self.hosts = ["chatgpt.com"]
        self.hosts.append(self.login.host)

    def start(self, **policy):
        return through(self.machine, self.upstream, self.agent.profile, *self.hosts, **policy)

    def run(self, task="Mend it", *more, code=0, **policy):
        """Runs the agent to its end. A second call starts the same box again."""
        command = [*self.agent.headless, task, *more]
        start = [*self.start(**policy), "--name", "work"]
        return self.machine(*start, "--", *command, code=code, timeout=400)
