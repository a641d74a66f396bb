"""What a profile finds on the host and brings into a box, shown with stand-ins for the agents."""

import json
import tomllib

import pytest

CANARY = "made-up-canary-credential"


def store_key(machine, name):
    machine("secret", "set", name, input="made-up-key-0123456789")


def put_first_in_path(machine, folder):
    machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"


def run(machine, profile, *command, **options):
    return machine("run", "--tier", machine.tier, "--profile", profile, *command, **options)


def test_an_agent_from_nvm_comes_with_its_runtime_and_nothing_else(any_box):
    prefix = any_box.home / ".nvm/versions/node/v24"
    package = prefix / "lib/node_modules/@openai/codex"
    any_box.write(prefix / "bin/node", '#!/bin/sh\necho own node; exec sh "$@"', 0o755)
    any_box.write(package / "bin/codex.js", f"#!/usr/bin/env node\ncat {package}/data", 0o755)
    any_box.write(package / "data", "agent\n")
    any_box.write(prefix / "etc/npmrc", CANARY)
    any_box.host(f"ln -s ../lib/node_modules/@openai/codex/bin/codex.js {prefix}/bin/codex")
    put_first_in_path(any_box, prefix / "bin")
    store_key(any_box, "openai")

    assert run(any_box, "codex").stdout == "own node\nagent\n"
    script = f"cat {prefix}/etc/npmrc; echo x > {package}/data"
    result = any_box.run(script, "--profile", "codex", code=2)
    assert result.stdout == ""
    assert "npmrc: No such file" in result.stderr and "data: Read-only file" in result.stderr
    assert any_box.host(script).stdout == CANARY


def test_a_native_install_is_found_again_after_it_updates(cordon):
    def install(version):
        cordon.host("rm -rf ~/.local/share/claude")
        path = cordon.home / ".local/share/claude/versions" / version
        cordon.write(path, f"#!/bin/sh\necho {version}; ls ~/.local/bin", 0o755)
        cordon.host(f"ln -sf {path} ~/.local/bin/claude")

    cordon.write(cordon.home / ".local/bin/private-script", CANARY)
    put_first_in_path(cordon, cordon.home / ".local/bin")
    store_key(cordon, "anthropic")
    install("1.0")
    assert run(cordon, "claude", "--name", "work", code=2).stdout == "1.0\n"
    install("2.0")
    assert cordon("run", "--name", "work", code=2).stdout == "2.0\n"


def test_an_agent_in_the_project_runs_and_its_links_lend_nothing(cordon):
    outside = cordon.write(cordon.home / "private/tool", f"#!/bin/sh\necho {CANARY}", 0o755)
    cordon.write("node_modules/agent/main", "#!/bin/sh\necho local", 0o755)
    cordon.host("mkdir node_modules/.bin && ln -s ../agent/main node_modules/.bin/claude")
    put_first_in_path(cordon, "node_modules/.bin")
    store_key(cordon, "anthropic")
    assert run(cordon, "claude").stdout == "local\n"

    cordon.host(f"ln -sf {outside} node_modules/.bin/claude")
    assert CANARY in cordon.host("claude").stdout
    assert run(cordon, "claude", code=127).stdout == ""


def test_what_is_missing_is_named_with_its_fix(cordon):
    profile = "command: [absent-agent]\nagent: {programs: {absent-agent: npm install -g absent}}"
    cordon.write(cordon.config / "profiles/mine.yaml", profile)
    assert "`npm install -g absent`" in run(cordon, "mine", code=125).stderr
    assert "cordon secret set gemini" in run(cordon, "gemini", "true", code=125).stderr
    assert "did you mean 'gemini'" in run(cordon, "gemnii", code=125).stderr
    assert cordon.json("ps", "--all") == []
    assert run(cordon, "mine", "echo", "other").stdout == "other\n"


def test_instructions_and_settings_come_without_credentials(any_box):
    home = any_box.home
    settings = {
        "model": "opus",
        "env": {"TOKEN": CANARY},
        "sandbox": {"enabled": True},
        "permissions": {"allow": [f"Bash(curl -u {CANARY})"], "deny": ["WebFetch"]},
    }
    any_box.write(home / ".claude/settings.json", "\ufeff" + json.dumps(settings))
    any_box.write(home / ".claude.json", json.dumps({"theme": "light", "primaryApiKey": CANARY}))
    any_box.write(home / ".claude/.credentials.json", CANARY)
    any_box.write(home / ".claude/skills/one/.env", CANARY)
    any_box.write(home / ".claude/skills/one/prod.env", CANARY)
    any_box.write(home / ".claude/skills/one/run", "#!/bin/sh\necho skill", 0o755)
    any_box.write(home / "dotfiles/CLAUDE.md", "instructions\n")
    any_box.write(home / "key", CANARY)
    any_box.host("ln -s ~/dotfiles/CLAUDE.md ~/.claude; ln -s ~/key ~/.claude/skills/one/notes.md")
    store_key(any_box, "anthropic")

    def inside(script, **options):
        return any_box.run(script, "--profile", "claude", **options).stdout

    assert any_box.host(f"grep -Rl {CANARY} ~/.claude ~/.claude.json | wc -l").stdout == "6\n"
    assert inside(f"grep -Rl {CANARY} ~", code=1) == ""
    used = "cd ~/.claude && cat CLAUDE.md && skills/one/run && date >> CLAUDE.md && :> skills/new"
    assert inside(used) == "instructions\nskill\n"
    brought, first_run = map(
        json.loads, inside("cd; cat .claude/settings.json; echo; cat .claude.json").splitlines()
    )
    assert (brought["model"], brought["sandbox"]) == ("opus", {"enabled": False})
    assert brought["permissions"] == {"deny": ["WebFetch"], "defaultMode": "bypassPermissions"}
    assert (first_run["theme"], list(first_run["projects"])) == ("light", [str(any_box.workspace)])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_toml_settings_are_picked_out(cordon, ending):
    lines = ['model = "mine" # kept', 'sandbox_mode = "read-only"', f'model_key = "{CANARY}"']
    lines += ["[mcp_servers.x]", f'model = "{CANARY}"']
    cordon.write(cordon.home / ".codex/config.toml", ending.join(lines))
    workspace = cordon.write(cordon.home / 'a "b" \\ é/file', "").parent
    store_key(cordon, "openai")
    text = cordon.run("cat ~/.codex/config.toml", "--profile", "codex", cwd=workspace).stdout
    settings = tomllib.loads(text)
    assert (settings["model"], settings["sandbox_mode"]) == ("mine", "danger-full-access")
    assert list(settings["projects"]) == [str(workspace)]
    assert CANARY not in text


def test_broken_settings_are_left_out_with_a_notice(cordon):
    cordon.write(cordon.home / ".gemini/settings.json", '{"model": ')
    store_key(cordon, "gemini")
    result = cordon.run("cat ~/.gemini/settings.json", "--profile", "gemini")
    assert "~/.gemini/settings.json is not brought" in result.stderr
    assert json.loads(result.stdout)["tools"] == {"sandbox": False}


def test_a_restart_keeps_its_home_and_piles_nothing_up(cordon):
    store_key(cordon, "anthropic")
    flags = ["--name", "work", "--profile", "claude", "--allow", "a.test", "--env", "RAW=\udcff"]
    cordon.run("echo changed > ~/.claude.json", *flags)
    before = cordon.json("policy", "show", "work")
    assert cordon.run("cat ~/.claude.json", *flags).stdout == "changed\n"
    assert cordon.json("policy", "show", "work") == before
    assert cordon.run("printenv RAW", "--name", "work").stdout == "\udcff\n"


def test_the_briefing_stands_beside_the_users_rules_unless_they_have_their_own(cordon):
    cordon.write(cordon.home / ".claude/rules/mine.md", "mine\n")
    store_key(cordon, "anthropic")

    def rules():
        return cordon.run("cat ~/.claude/rules/*", "--profile", "claude").stdout.splitlines()

    briefing, mine = rules()
    assert briefing.startswith("You are in a Cordon box") and mine == "mine"
    cordon.write(cordon.home / ".claude/rules/cordon-box.md", "my words\n")
    assert rules() == ["my words", "mine"]


@pytest.mark.parametrize(
    "value",
    [
        r'"say \"é\" \\" # a "comment"',
        r"'C:\dir\'",
        '""',
        '"""\r\none\r\n[two]\\"""\r\nmodel = "3""""',
        "'''\none \\\n'two'\n'''",
    ],
)
def test_codex_gets_the_briefing_and_then_the_users_developer_instructions(cordon, value):
    own = f'model = "mine"\ndeveloper_instructions={value}\n[table]\nkey = "{CANARY}"\n'
    cordon.write(cordon.home / ".codex/config.toml", own)
    store_key(cordon, "openai")
    text = cordon.run("cat ~/.codex/config.toml", "--profile", "codex").stdout
    ours, _, theirs = tomllib.loads(text)["developer_instructions"].partition("ship it. ")
    assert ours.startswith("You are in a Cordon box")
    assert theirs.lstrip("\n") == tomllib.loads(own)["developer_instructions"]
    assert tomllib.loads(text)["model"] == "mine" and CANARY not in text
