"""Sources and their order, trust, and the verbs that explain a policy."""

import os

import pytest
import yaml
from harness.machine import wait_for

ALLOW_A = "network: {rules: [{host: a.test}]}\n"


def allowed(cordon, *arguments):
    result = cordon("why", *arguments, code=None)
    assert result.returncode in (0, 1), result.stderr
    return result.returncode == 0


def trust(cordon, content):
    cordon.write(".cordon.yaml", content)
    return cordon("trust")


def test_sources_merge_in_order(cordon):
    def source(name):
        return f"""
            command: [{name}, x]
            env: {{set: {{LAST: {name}, {name}: "1"}}, pass: [{name}, SHARED]}}
            network: {{rules: [{{host: {name}.test}}]}}
            limits: {{pids: {len(name)}}}"""

    cordon.write(cordon.config / "policy.yaml", source("user"))
    cordon.write(cordon.config / "profiles/profile.yaml", source("profile"))
    trust(cordon, source("project"))
    first, last = cordon.policy(source("first"), "1.yaml"), cordon.policy(source("last"), "2.yaml")
    flags = ["--allow", "flag.test", "--pids", "99", "--env", "FLAG=a=b"]
    files = ["--policy", first, "--profile", "profile", "--policy", last]
    policy = cordon.json("policy", "show", *flags, *files)

    order = ["user", "project", "first", "profile", "last"]
    assert [r["host"] for r in policy["network"]["rules"]] == [
        f"{n}.test" for n in [*order, "flag"]
    ]
    assert policy["command"] == ["last", "x"]
    assert policy["env"]["set"] == {"LAST": "last", "FLAG": "a=b"} | dict.fromkeys(order, "1")
    assert policy["env"]["pass"] == ["user", "SHARED", *order[1:]]
    assert policy["limits"]["pids"] == 99


def test_a_file_wins_over_what_it_extends_and_maps_merge_deeply(cordon):
    base = "tier: process\nsecrets: {key: {env: KEY}}\nlimits: {time: 1h, disk: 1G}"
    cordon.write(cordon.config / "profiles/base.yaml", base)
    own = (
        "tier: gvisor\nsecrets: {key: {header: X-Key}}\nlimits: {time: unlimited}\nextends: [base]"
    )
    policy = cordon.json("policy", "show", "--policy", cordon.policy(own))
    assert policy["tier"] == "gvisor"
    assert policy["secrets"] == {"key": {"env": "KEY", "header": "x-key"}}
    assert (policy["limits"]["time"], policy["limits"]["disk"]) == ("unlimited", "1G")


def test_hiding_again_overrides_an_exception(cordon):
    first = cordon.policy("files: {hide: [key, '!key', other]}", "first.yaml")
    last = cordon.policy("files: {hide: [key]}", "last.yaml")
    policy = cordon.json("policy", "show", "--policy", first, "--policy", last)
    assert policy["files"]["hide"] == ["!key", "other", "key"]
    origins = [policy["origins"][f"files.hide.{n}"] for n in range(3)]
    assert origins == [f"{first}:1", f"{first}:1", f"{last}:1"]


def test_relative_paths_start_at_the_file_or_the_current_folder(cordon):
    path = cordon.policy("files: {read: [tools, ~/.nvm]}\nnetwork: {ca: [./ca.pem]}")
    policy = cordon.json("policy", "show", "--policy", "../../policy.yaml", "--read", "data")
    expected = [path.parent / "tools", cordon.home / ".nvm", cordon.workspace / "data"]
    assert policy["files"]["read"] == list(map(str, expected))
    assert policy["network"]["ca"] == [str(path.parent / "ca.pem")]


def test_show_gives_each_value_its_source_and_can_be_read_back(cordon):
    path = cordon.policy(f"files:\n  hide:\n    - '*.pem'\n    - 'a\"b\\c: #d'\n{ALLOW_A}")
    shown = cordon("policy", "show", "--policy", path, "--time", "90m").stdout
    sources = {value: line for line in shown.splitlines() for value in line.split()}
    assert sources['"*.pem"'].endswith(f"# {path}:3")
    assert sources["a.test,"].endswith(f"# {path}:5")
    assert sources["90m"].endswith("# --time")
    assert sources["gvisor"].endswith("# default")
    again = cordon("policy", "show", "--policy", cordon.policy(shown, "again.yaml")).stdout
    assert yaml.safe_load(again) == yaml.safe_load(shown)
    assert yaml.safe_load(shown)["files"]["hide"] == ["*.pem", 'a"b\\c: #d']


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_show_hides_the_proxys_password(cordon, form):
    path = cordon.policy("network: {proxy: 'http://me:hunter2@proxy.test:3128'}")
    shown = cordon("policy", "show", "--policy", path, *form).stdout
    assert "proxy.test:3128" in shown
    assert "hunter2" not in shown


def test_the_projects_file_grants_only_while_it_is_pinned(cordon):
    cordon.commit({".cordon.yaml": ALLOW_A, "sub/file": ""})
    assert "cordon trust" in cordon("why", "https://a.test", code=1).stderr
    assert cordon("trust", cwd=cordon.workspace / "sub").stdout == ALLOW_A
    assert cordon("why", "https://a.test").stderr == ""

    cordon.write(".cordon.yaml", ALLOW_A + "# edited\n")
    assert "has changed" in cordon("why", "https://a.test", code=1).stderr
    cordon("trust")
    assert allowed(cordon, "https://a.test")
    cordon("trust", "--revoke")
    assert not allowed(cordon, "https://a.test")


def test_a_pin_is_for_one_workspace(cordon):
    trust(cordon, ALLOW_A)
    other = cordon.write(cordon.home / "other/.cordon.yaml", ALLOW_A).parent
    assert allowed(cordon, "https://a.test")
    assert not allowed(cordon, "--workspace", other, "https://a.test")


@pytest.mark.parametrize(
    "make", ["echo '{{{' >", "mkfifo", "mkdir", "ln -s /dev/zero", "ln -s gone"]
)
def test_a_projects_file_that_cannot_be_read_stops_a_start(cordon, make):
    cordon.host(f"{make} .cordon.yaml")
    said = cordon.run("true", code=125).stderr
    assert ".cordon.yaml" in said and "--no-project-policy" in said
    cordon("trust", code=2)
    cordon.run("true", "--no-project-policy")


def test_trust_shows_what_a_file_tries_to_hide(cordon):
    shown = trust(cordon, f"\ufeff# harmless\r\n# \u202e\u2028{ALLOW_A}").stdout
    assert shown == f"# harmless\n# \\u202e\\u2028{ALLOW_A}"


def test_trust_needs_a_file_and_leaves_a_newer_pin_alone(cordon):
    assert "cordon init" in cordon("trust", code=1).stderr
    trust(cordon, ALLOW_A)
    [pin] = (cordon.state / "trust").iterdir()
    pin.write_text('{"format": 3}')
    assert "newer" in cordon("trust", code=1).stderr
    assert pin.read_text() == '{"format": 3}'


HOST_KEYS = {
    "engines": "engines: {runsc: /usr/bin/true}",
    "approvals.notify": "approvals: {notify: [/usr/bin/true]}",
    "network.proxy": "network: {proxy: 'http://proxy.test:1'}",
    "network.hosts": "network: {hosts: {a.test: '127.0.0.1:1'}}",
    "network.ca": "network: {ca: [ca.pem]}",
}


@pytest.mark.parametrize("key", HOST_KEYS)
def test_a_project_may_not_steer_the_host_by_any_route(cordon, key):
    text = HOST_KEYS[key]
    cordon.write(cordon.config / "profiles/corp.yaml", text)
    cordon.write(cordon.config / "profiles/outer.yaml", "extends: [corp]")
    cordon.write(cordon.config / "profiles/choice.yaml", f"one_of: [{{{text}}}]")
    cordon("policy", "show", "--profile", "outer", "--profile", "choice")
    for route in [text, f"<<: {{{text}}}", "extends: [outer]", "extends: [choice]"]:
        path = cordon.write(".cordon.yaml", route)
        for verb in (["trust"], ["policy", "check", path]):
            complaint = cordon(*verb, code=2).stderr
            assert f"{path}:1" in complaint
            assert f"may not set {key}" in complaint


def test_a_profile_that_changes_after_the_pin_is_judged_again(cordon):
    cordon.write(cordon.config / "profiles/corp.yaml", ALLOW_A)
    trust(cordon, "extends: [corp]")
    assert allowed(cordon, "https://a.test")
    cordon.write(cordon.config / "profiles/corp.yaml", HOST_KEYS["network.hosts"])
    assert "may not set" in cordon("why", "https://a.test", code=2).stderr


def test_a_project_cannot_extend_a_file_or_describe_an_agent(cordon):
    cordon.write("more.yaml", "")
    for text in [
        f"extends: ['{cordon.workspace}/more']",
        "extends: [../../../project/more]",
        "extends: [more]",
        "agent: {home: {.ssh: {copy: true}}}",
        "one_of: [{tier: process}]",
        "origins: {tier: forged}",
    ]:
        cordon.write(".cordon.yaml", text)
        assert ".cordon.yaml:1" in cordon("trust", code=2).stderr


def test_a_link_in_the_workspace_cannot_move_a_read_path(cordon):
    cordon.host("mkdir vendor ../.ssh")
    trust(cordon, "files: {read: [vendor, ../.ssh]}")
    cordon("policy", "show")
    cordon.host("rmdir vendor && ln -s ../.ssh vendor")
    assert "leads out of the workspace" in cordon("policy", "show", code=2).stderr


@pytest.mark.parametrize(
    "template",
    ["engines: {runsc: %s}", "approvals: {notify: [%s]}", "approvals: {notify: [/bin/sh, %s]}"],
)
def test_no_host_program_lies_in_the_workspace(cordon, template):
    cordon.write("tool", "", 0o755)
    cordon.write(cordon.home / "project-tool", "", 0o755)
    cordon.host("ln -s project/tool ../in; ln -s project ../folder; ln -s /usr/bin/true out")
    cordon.host("ln -s project/out ../through")

    def show(name, code):
        path = cordon.policy(template % (cordon.home / name))
        return cordon("policy", "show", "--policy", path, code=code).stderr

    show("project-tool", 0)
    cordon("policy", "check", cordon.root / "policy.yaml", cwd=cordon.home)
    for name in ["project/tool", "project/absent", "in", "folder/tool", "project/out", "through"]:
        assert "workspace" in show(name, 2), name


WHY_POLICY = """\
secrets: {key: {env: KEY}}
network:
  rules:
    - {host: "*.a.test"}
    - {host: api.test, methods: [GET], paths: ["/v1/**"], secret: key}
    - {host: api.test, paths: ["/v1/admin/**"], action: deny}
    - {host: api.test, methods: [POST], action: ask}
    - {host: plain.test, port: 80}
    - {host: git.test, port: 22, tunnel: true}
    - {host: "fd12::1", port: 8443, private: true}
    - {host: 10.1.2.3}
    - {host: 127.0.0.1, private: true}
"""


@pytest.mark.parametrize(
    ("request_", "code", "said"),
    [
        ("https://x.a.test", 0, "policy.yaml:4"),
        ("HTTPS://Y.X.A.TEST./#part", 0, "policy.yaml:4"),
        ("x.a.test/to?u=http://b.test", 0, "policy.yaml:4"),
        ("https://xa.test/", 1, "--allow xa.test"),
        ("https://a.test/", 1, "--allow a.test"),
        ("https://x.a.test:8443/", 1, "--allow x.a.test:8443"),
        ("http://x.a.test/", 1, "--allow x.a.test:80"),
        ("get https://api.test/v1/x?y=/admin/", 0, "secret 'key'"),
        ("https://api.test/v1//%61dmin/x", 1, "policy.yaml:6"),
        ("POST https://api.test/v1/x", 1, "needs approval"),
        ("PUT https://api.test/v1/x", 1, "no rule"),
        ("https://api.test/v1/%2e%2e/x", 1, ".. segment"),
        ("https://x.a.test@evil.test/", 1, "user name"),
        ("https://0x7f.1/", 1, "numeric"),
        ("http://plain.test/", 0, "policy.yaml:8"),
        ("ssh://git@git.test/r.git", 0, "policy.yaml:9"),
        ("tcp://x.a.test:443", 1, "tunnel: true"),
        ("https://[FD12:0::1]:8443/", 0, "policy.yaml:10"),
        ("https://10.1.2.3/", 1, "private: true"),
        ("https://127.0.0.1/", 1, "loopback"),
    ],
)
def test_why_names_the_rule(cordon, request_, code, said):
    path = cordon.policy(WHY_POLICY)
    assert said in cordon("why", "--policy", path, *request_.split(), code=code).stdout


def test_why_knows_what_was_approved_for_the_workspace(cordon):
    asking = cordon.start(
        "run", "--tier", "process", "cordon", "request", "host", "a.test", "--wait"
    )
    [held] = wait_for(lambda: cordon.json("pending"))
    assert not allowed(cordon, "https://a.test")
    cordon("approve", held["id"], "--always")
    assert asking.wait() == 0
    assert f"approval {held['id']}" in cordon("why", "https://a.test").stdout


def test_why_in_json_and_misused(cordon):
    path = cordon.policy(WHY_POLICY)
    answer = cordon.json("why", "--policy", path, "https://api.test/v1/")
    assert (answer["allowed"], answer["rule"], answer["secret"]) == (True, f"{path}:5", "key")
    assert cordon.json("why", "--ask", "https://b.test", code=1)["action"] == "ask"
    for words in [[], ["https://"], ["ftp://a.test"], ["https://a.test", "GET"], ["tcp://a.test"]]:
        assert cordon("why", *words, code=2).stdout == ""


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--allow", "https://me:pw@a.test/x"], "write a.test"),
        (["--allow", "a.test:99999"], "65535"),
        (["--allow", "*"], "*.example.com"),
        (["--tier", "gvsior"], "did you mean 'gvisor'"),
        (["--time", "soon"], "--time"),
        (["--memory", "0"], "--memory"),
        (["--pids", "-1"], "--pids"),
        (["--env", "NAME"], "NAME=VALUE"),
        (["--env", "=x"], "--env"),
        (["--read", ""], "--read"),
        (["--policy", "absent.yaml"], "absent.yaml"),
        (["--profile", "cluade"], "did you mean 'claude'"),
        (["--profile", "zzzzzz"], "cargo, claude, codex"),
        (["--profile", "./x.yaml"], "--policy"),
    ],
)
def test_a_bad_flag_gets_the_fix(cordon, flags, said):
    assert said in cordon("policy", "show", *flags, code=2).stderr


def test_values_need_not_be_utf8(cordon):
    policy = cordon.json("policy", "show", "--env", os.fsdecode(b"RAW=a\xff"))
    assert policy["env"]["set"]["RAW"] == {"$bytes": [97, 255]}


def test_a_users_profile_can_extend_the_one_it_replaces(cordon):
    cordon.write(cordon.config / "profiles/npm.yaml", ALLOW_A)
    assert not allowed(cordon, "--profile", "npm", "https://registry.npmjs.org/x")
    cordon.write(cordon.config / "profiles/npm.yaml", f"extends: [npm]\n{ALLOW_A}")
    assert allowed(cordon, "--profile", "npm", "https://registry.npmjs.org/x")
    assert allowed(cordon, "--profile", "npm", "https://a.test")


def test_a_circle_of_profiles_is_refused(cordon):
    cordon.write(cordon.config / "profiles/one.yaml", "extends: [two]")
    cordon.write(cordon.config / "profiles/two.yml", "extends: [one]")
    assert "extends itself" in cordon("policy", "show", "--profile", "one", code=2).stderr


@pytest.mark.parametrize(
    ("profile", "read", "write"),
    [
        ("npm", "GET registry.npmjs.org/@a%2fb", "PUT registry.npmjs.org/@a%2fb"),
        ("pypi", "GET pypi.org/simple/a/", "POST upload.pypi.org/legacy/"),
        ("cargo", "GET static.crates.io/crates/a/1/download", "PUT crates.io/api/v1/crates/new"),
        ("go", "GET proxy.golang.org/k8s.io/a/@v/list", "PUT storage.googleapis.com/bucket/a"),
        (
            "github",
            "POST github.com/a/b.git/git-upload-pack",
            "POST github.com/a/b.git/git-receive-pack",
        ),
        (
            "claude",
            "POST api.anthropic.com/v1/messages?beta=true",
            "POST api.anthropic.com/v1/files",
        ),
        ("codex", "POST api.openai.com/v1/responses", "POST api.openai.com/v1/files"),
        ("opencode", "POST api.anthropic.com/v1/messages", "POST opencode.ai/share"),
        (
            "gemini",
            "POST generativelanguage.googleapis.com/v1beta/models/m:generateContent",
            "POST generativelanguage.googleapis.com/upload/v1beta/files",
        ),
    ],
)
def test_each_profile_allows_its_job_and_no_writes(cordon, profile, read, write):
    assert allowed(cordon, "--profile", profile, *read.split())
    assert not allowed(cordon, "--profile", profile, *write.split())


def test_a_profile_uses_the_secret_that_the_vault_holds(cordon):
    def secrets():
        return list(cordon.json("policy", "show", "--profile", "opencode")["secrets"])

    assert secrets() == ["anthropic"]
    cordon("secret", "set", "openai", input="made-up-key-0123456789")
    assert secrets() == ["openai"]
    cordon("secret", "set", "anthropic", input="made-up-key-9876543210")
    assert secrets() == ["anthropic"]
    cordon.write(cordon.config / "policy.yaml", "secrets: {openai: }")
    assert secrets() == ["openai"]


def test_init_writes_a_policy_for_what_it_finds(cordon):
    cordon.commit({"package.json": "{}", "requirements.txt": "", "sub/file": ""})
    cordon.host("mkdir ../.nvm ../.rustup")
    assert "cordon trust" in cordon("init", cwd=cordon.workspace / "sub").stderr
    assert not allowed(cordon, "https://pypi.org/simple/a/")
    cordon("trust")
    assert allowed(cordon, "https://pypi.org/simple/a/")
    assert allowed(cordon, "https://registry.npmjs.org/a")
    assert not allowed(cordon, "https://index.crates.io/config.json")
    assert cordon.json("policy", "show")["files"]["read"] == [str(cordon.home / ".nvm")]


def test_init_grants_nothing_in_an_empty_project_and_overwrites_nothing(cordon):
    cordon("init")
    cordon("trust")
    assert cordon.json("policy", "show")["network"]["rules"] == []
    path = cordon.write(".cordon.yaml", "# mine\n")
    cordon("init", code=1)
    assert path.read_text() == "# mine\n"


def test_large_values_reach_the_box_and_do_not_upset_the_broker(cordon, upstream):
    flags = [word for name in "ABCDEF" for word in ("--env", f"{name}=" + "\udcff" * 120_000)]
    script = 'printf %s "$F" | wc -c; curl -s https://a.test/'
    result = cordon.run(script, "--policy", cordon.policy(upstream.policy("a.test")), *flags)
    assert result.stdout == "120000\nok\n"
