"""Policy files as people really save them, the editors' schema, and imported settings."""

import json
import re

import jsonschema
import pytest
import yaml
from harness.machine import CHECKOUT

MANUAL = (CHECKOUT / "docs/reference/policy.md").read_text()
EXAMPLE = r"(?s)```yaml\n(.*?)```"
EXAMPLES = re.findall(EXAMPLE, MANUAL)
SCHEMA = json.loads((CHECKOUT / "docs/policy.schema.json").read_text())
PROFILES = sorted((CHECKOUT / "profiles").glob("*.yaml"))

CLEAN = """\
version: 1
env: {set: {NAME: "né"}}
network:
  rules:
    - host: api.test
      port: 8443
      methods: [GET]
      private: true
limits: {pids: 100, memory: 2G}
"""

SAME_AS_CLEAN = {
    "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "utf-16-unmarked": CLEAN.encode("utf-16-le"),
    "quoted": re.sub(r": (1|8443|100|true)\b", r': "\1"', CLEAN),
    "empty-sections": CLEAN + "files:\nsecrets: {}\napprovals: ~\nextends: []\nengines:\n",
    "letter-case": CLEAN.replace("api.test", "API.Test.")
    .replace("GET", "get")
    .replace("2G", "2gb"),
    "markers": f"---\n{CLEAN}...\n---\n",
    "single-value": CLEAN.replace("[GET]", "GET"),
    "alias": CLEAN.replace("- host", "- &r\n      host").replace(
        "limits", "    - {<<: *r}\nlimits"
    ),
    "json": json.dumps(yaml.safe_load(CLEAN), indent="\t"),
}


def meaning(cordon, content):
    policy = cordon.json(
        "policy", "show", "--policy", cordon.write(cordon.root / "p.yaml", content)
    )
    for rule in policy["network"]["rules"]:
        del rule["origin"]
    return policy | {"origins": None}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_a_file_saved_another_way_means_the_same(cordon, variant):
    assert meaning(cordon, SAME_AS_CLEAN[variant]) == meaning(cordon, CLEAN)


@pytest.mark.parametrize(
    "content", ["", "\n", "# nothing\n", "---\n", "{}", b"\xef\xbb\xbf", b"\xff\xfe"]
)
def test_an_empty_file_grants_nothing(cordon, content):
    assert meaning(cordon, content) == cordon.json("policy", "show") | {"origins": None}


def rule(text):
    return f"network:\n  rules:\n    - {text}\n"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)

BAD = [
    ("network:\n\trules: []\n", 2, "tab"),
    ("files:\n  read:\n    - a\n\t- b\n", 4, "tab"),
    ("\nnetwrok:\n", 2, "did you mean 'network'"),
    ("version:\u00a01\ntier: process\n", 2, "no-break space"),
    ("```yaml\ntier: process\n```\n", 1, "Markdown"),
    ("Network: {}", 1, "did you mean 'network'"),
    ("network:\n  allow: [a.test]\n", 2, "the keys here are unlisted, rules"),
    (rule("host: a.test\n      method: [GET]"), 4, "did you mean 'methods'"),
    ("tier: process\n\ntier: gvisor\n", 3, "first on line 1"),
    ("env:\n  set:\n    A: 1\n    'A': 2\n", 4, "repeated"),
    ("network:\n  hosts:\n    a.test: b.test\n    A.test: c.test\n", 4, "repeated"),
    (rule("host: https://a.test/v1"), 3, "write a.test"),
    (rule("host: a.test/v1"), 3, "write a.test"),
    (rule("host: a.test:8443"), 3, "port: 8443"),
    (rule("host: *.a.test"), 3, "quotes"),
    (rule("host: 'a.*.test'"), 3, "*.example.com"),
    (rule("host: 127.1"), 3, "numeric"),
    (rule("host: bücher.test"), 3, "xn--"),
    (rule("a.test"), 3, "- host:"),
    (rule("{port: 80}"), 3, "needs a host"),
    (rule("{host: a.test, port: 70000}"), 3, "65535"),
    (rule("{host: a.test, methods: []}"), 3, "methods is empty"),
    (rule("host: a.test\n      paths:"), 4, "paths is empty"),
    (rule("{host: a.test, methods: 'GET, POST'}"), 3, "[GET, POST]"),
    (rule("{host: a.test, paths: [v1]}"), 3, "start with /"),
    (rule("{host: a.test, paths: ['/a?b=c']}"), 3, "query"),
    (rule("{host: a.test, paths: [/a/../b]}"), 3, "segment"),
    (rule("{host: a.test, action: block}"), 3, "allow, ask or deny"),
    (rule("{host: a.test, private: maybe}"), 3, "true"),
    (rule("{host: a.test, secret: key}"), 3, "secrets: {key:"),
    (rule("{host: a.test, secret: gihub}") + "secrets: {github: }", 3, "did you mean 'github'"),
    (rule("{host: a.test, tunnel: true, methods: [GET]}"), 3, "tunnel"),
    (rule("{host: '*.a.test', tunnel: true}\n    - {host: x.a.test, paths: [/a]}"), 4, "p.yaml:3"),
    (
        rule("{host: '*.test', methods: [GET]}\n    - {host: '*.a.test', tunnel: true}"),
        4,
        "overlaps",
    ),
    ("network: {unlisted: allow}", 1, "ask or deny"),
    ("network: {proxy: proxy.test}", 1, "http://"),
    ("network: {services: {5432: db.test}}", 1, "needs a port"),
    ("secrets: {key: {env: KEY}}\nenv: {pass: [KEY]}", 2, "placeholder"),
    ("secrets: {key: {env: KEY}}\nenv: {set: {KEY: x}}", 2, "placeholder"),
    ("secrets: {key: pasted-value}", 1, "cordon secret set key"),
    ("secrets: {key: {header: Host}}", 1, "cannot carry"),
    ("engines: {runsc: runsc}", 1, "absolute"),
    ("approvals: {notify: [notify-send]}", 1, "absolute"),
    ("files:\n  read:\n    - absent\n    - ~\n", 4, "whole home folder"),
    ("files: {read: [$HOME/x]}", 1, "~/"),
    ("files:\n  hide:\n    - !keep\n", 3, "quotes"),
    ("command: make test", 1, "[make, test]"),
    ("limits: {memory: lots}", 1, "4G"),
    ("network: {rules: [{host: a.test, protocol: antropic}]}", 1, "did you mean 'anthropic'"),
    ("network: {rules: [{host: a.test, protocol: none}]}", 1, "openai, gemini"),
    ("network:\n  rules:\n    - host: a.test\n      protocol:\n", 4, "protocol is empty"),
    ("network: {rules: [{host: a.test, protocol: mcp, tunnel: true}]}", 1, "pass unread"),
    ("network: {rules: [{host: a.test, protocol: mcp, action: deny}]}", 1, "allows the host"),
    (
        "network: {rules: [{host: a.test, protocol: mcp, action: ask, paths: /a, fallback: on}]}",
        1,
        "allows the host",
    ),
    (
        "network: {rules: [{host: '*.test', tunnel: true}]}\nmcp: {a: {url: 'https://a.test'}}",
        2,
        "overlaps",
    ),
    ("secrets: {llm: }\nnetwork: {rules: [{host: a, secret: lmm, protocol: openai}]}", 2, "'llm'?"),
    ("models:\n  allow: []", 2, "allow is empty"),
    ("models:\n  allow:\n    - [a]\n    - []", 4, "allow is empty"),
    ("models:\n  allow: a, b", 2, "its own item"),
    ("models:\n  tools:\n    fecth: deny", 3, "did you mean 'fetch'"),
    ("models: {tools: {Search: deny}}", 1, "did you mean 'search'"),
    ("models: {tools: {'web_*': deny}}", 1, "in full"),
    ("models: {tools: {fetch: false}}", 1, "allow, ask or deny"),
    ("models: {tools: {code: }}", 1, "allow, ask or deny"),
    ("models: {prices: {m: {input: 3}}}", 1, "both prices"),
    ("models: {prices: {m: 3}}", 1, "both prices"),
    *[
        (f"models: {{prices: {{m: {{input: '{price}', output: 1}}}}}}", 1, "US dollars")
        for price in ("-1", "nan", ".inf", "1e999", "0,25", "0x10")
    ],
    ("mcp: {a.b: {command: [x]}}", 1, "letters, digits"),
    ("mcp:\n  a:\n", 2, "either a url"),
    ("mcp: {a: {url: 'https://a.test', command: [x]}}", 1, "either a url"),
    ("mcp: {a: {url: a.test/mcp}}", 1, "https://HOST"),
    ("mcp: {a: {url: 'https://a.test/\"'}}", 1, "double quote"),
    ("mcp: {a: {url: 'https://me:pw@a.test/'}}", 1, "use `secret`"),
    ("mcp: {a: {url: 'https://a.test/**'}}", 1, "one path"),
    ("mcp: {a: {url: 'https://a.test/a/../b'}}", 1, ".. segment"),
    ("mcp: {a: {url: 'http://a.test', secret: key}}", 1, "https url"),
    ("mcp: {a: {command: [x], secret: key}}", 1, "https url"),
    ("mcp:\n  a:\n    command: [x]\n    tools: {allow: [y]}", 4, "cannot see"),
    ("mcp: {a: {url: 'https://a.test', tools: {}}}", 1, "tools is empty"),
    ("mcp: {a: {url: 'https://a.test', tools: {allow: []}}}", 1, "tools is empty"),
    ("mcp: {a: {url: 'https://a.test', tools: [x]}}", 1, "{allow: [NAME"),
    ("limits: {tokens: '2,000'}", 1, "2M"),
    ("limits: {cost: 5 EUR}", 1, "US dollars"),
    ("future: 1\nversion: 2", 2, "newer"),
    ("extends: [nmp]", 1, "did you mean 'npm'"),
    ("tier: gvisor\n---\ntier: process\n", 2, "second document"),
    ("tier:process", 1, "space after the colon"),
    ("- a\n- b\n", 1, "must be a map"),
    ("command: [a, b\ntier: process\n", 1, "brackets"),
    ('command: ["a\\0b"]', 1, "NUL"),
    (b"tier: process\n# caf\xe9 au lait\n", 2, "UTF-8"),
    ("a: &a [*a]", 1, "no anchor"),
    (BOMB, 5, "too large"),
    ("command: " + "[" * 200_000, 1, "nested"),
]


@pytest.mark.parametrize(
    ("content", "line", "fix"), BAD, ids=[f"{n}-{b[2]}" for n, b in enumerate(BAD)]
)
def test_a_mistake_gets_its_line_and_the_fix(cordon, content, line, fix):
    path = cordon.write(cordon.root / "p.yaml", content)
    result = cordon("policy", "check", path, code=2)
    assert result.stderr.startswith(f"cordon: {path}:{line}: ")
    assert fix in result.stderr
    assert result.stdout == ""


def test_check_reports_in_json_and_bounds_its_input(cordon):
    assert cordon.json("policy", "check", cordon.policy(CLEAN))["valid"]
    assert "1 MiB" in cordon.json("policy", "check", "/dev/zero", code=2)["error"]


def sections(schema, wrap):
    """Each map of the schema that has fixed keys, with a way to put a document's part there."""
    if schema.get("$ref") == "#/$defs/rule":
        schema = SCHEMA["$defs"]["rule"]
    if "properties" in schema:
        yield set(schema["properties"]), wrap
        for key, inner in schema["properties"].items():
            yield from sections(inner, lambda part, key=key: wrap({key: part}))
    if isinstance(schema.get("additionalProperties"), dict):
        yield from sections(schema["additionalProperties"], lambda part: wrap({"name": part}))
    if "items" in schema:
        yield from sections(schema["items"], lambda part: wrap([part]))


def test_the_schema_has_the_parsers_keys(cordon):
    found = list(sections(SCHEMA, lambda part: part))
    assert len(found) > 10
    for keys, wrap in found:
        document = wrap({"no-such-key-at-all": 1})
        path = cordon.write(cordon.root / "profiles/p.yaml", json.dumps(document))
        complaint = cordon("policy", "check", path, code=2).stderr
        assert set(complaint.partition("the keys here are ")[2].strip().split(", ")) == keys
        assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(document)


def test_the_schema_and_the_parser_take_the_manuals_examples_and_the_profiles(cordon):
    assert EXAMPLES
    assert PROFILES
    agents = (CHECKOUT / "docs/reference/agents.md").read_text()
    examples = [cordon.policy(text, f"{n}.yaml") for n, text in enumerate(EXAMPLES)]
    examples += [cordon.policy(re.search(EXAMPLE, agents)[1], "profiles/example.yaml")]
    examples += [cordon.policy(path.read_text(), f"profiles/{path.name}") for path in PROFILES]
    for path in examples:
        cordon("policy", "check", path)
        jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)


def test_the_manuals_git_rules_grant_fetch_and_push_apart(cordon):
    path = cordon.policy(next(text for text in EXAMPLES if "git-upload-pack" in text))

    def action(method, repository, end):
        url = f"https://git.example.com/acme/{repository}.git/{end}"
        return cordon.json("why", "--policy", path, method, url, code=None)["action"]

    assert action("GET", "lib", "info/refs?service=git-upload-pack") == "allow"
    assert action("POST", "lib", "git-upload-pack") == "allow"
    assert action("POST", "lib", "git-receive-pack") == "deny"
    assert action("POST", "lib", "git-receive-pack?/git-upload-pack") == "deny"
    assert action("POST", "app", "git-receive-pack") == "ask"


def imported(cordon, settings):
    source = cordon.write(cordon.root / "srt.json", json.dumps(settings, indent=2))
    result = cordon("policy", "import", source)
    path = cordon.policy(result.stdout)
    cordon("policy", "check", path)

    def action(request):
        return cordon.json("why", "--policy", path, *request.split(), code=None)["action"]

    return yaml.safe_load(result.stdout), result.stderr, action


def test_import_carries_what_it_can_and_names_the_rest(cordon):
    network = {
        "allowedDomains": ["a.test", "*.b.test", "x.b.test:8443"],
        "deniedDomains": ["x.b.test"],
        "allowRead": ["docs.test/api/**", {"path": "maybe.test", "when": "asked"}],
        "askWrite": [{"path": ["a.test/admin/**"], "unless": ["a.test/admin/ok"]}],
        "parentProxy": {"https": "http://proxy.test:3128", "noProxy": "corp.test"},
        "allowUnixSockets": ["/run/some.sock"],
        "allowLocalBinding": True,
    }
    filesystem = {
        "denyRead": ["~/.ssh", "./secrets", "**/*.pem"],
        "allowRead": ["~/tools", "/opt/*/bin"],
        "allowWrite": ["."],
        "denyWrite": [".env"],
    }
    rest = {"ignoreViolations": {"*": ["/usr/bin"]}, "enableWeakerNestedSandbox": False}
    policy, notes, action = imported(cordon, {"network": network, "filesystem": filesystem} | rest)

    assert policy["files"] == {"read": ["~/tools"], "hide": ["/secrets", "**/*.pem"]}
    assert policy["network"]["proxy"] == "http://proxy.test:3128"
    for request in ["a.test", "y.b.test", "docs.test/api/x"]:
        assert action(request) == "allow"
    for request in ["x.b.test", "x.b.test:8443", "POST docs.test/api/x", "maybe.test"]:
        assert action(request) == "deny"
    assert action("POST a.test/admin/x") == "ask"
    left = (
        "unless noProxy allowUnixSockets allowLocalBinding ~/.ssh /opt/*/bin allowWrite denyWrite"
    )
    for name in [*left.split(), *rest]:
        assert re.search(rf"srt.json:\d+: .*{re.escape(name)} is not carried over", notes), name
    assert "allowedDomains" not in notes


def test_a_restriction_that_import_cannot_carry_takes_its_grants_with_it(cordon):
    network = {"allowedDomains": ["a.test", "a.test:22"], "deniedDomains": ["*:22"]}
    _, notes, action = imported(cordon, {"network": network})
    assert (action("a.test"), action("a.test:22")) == ("allow", "deny")
    assert "*:22" in notes
    _, _, action = imported(cordon, {"network": network | {"deniedDomains": ["*"]}})
    assert action("a.test") == "deny"


@pytest.mark.parametrize("content", ["", "[]", "not json", '{"network": {'])
def test_import_refuses_what_is_no_settings_file(cordon, content):
    result = cordon("policy", "import", cordon.policy(content, "srt.json"), code=2)
    assert "srt.json:1" in result.stderr
    assert result.stdout == ""
