"""`cordon scan` as a whole: grades, output, searching, and input that it must refuse."""

import json
import os
import re

import pytest
from harness.machine import CHECKOUT
from harness.scanning import DEFAULTS, FIXTURES, copy_fixtures, refusal, rules, scan

PLAIN = "services:\n  app:\n    image: x\n"
SECRET = "made-up-secret-1"
# What the line of each finding in the careless fixtures has to hold.
EVIDENCE = {
    "privileged": "privileged|insecure",
    "engine-socket": "docker.sock",
    "host-bind-writable": "/etc",
    "host-network": "host",
    "host-pid": "host",
    "added-capability": "SYS_ADMIN",
    "seccomp-unconfined": "unconfined",
    "root-user": "root|runAsUser",
    "secret-in-env": SECRET,
}
IMAGE_RULES = ["privileged", "host-network", "root-user", "secret-in-env"]
# Files full of settings that do not matter, and which of the worst findings each one has.
EVERYDAY = {
    "compose-router.yml": {"added-capability", "engine-socket", "host-network"},
    "compose-shop.yaml": {"host-bind-writable"},
    "devcontainer.json": {"engine-socket", "host-bind-writable"},
    "log-shipper.yaml": {"added-capability", "host-bind-writable", "host-network"},
    "nightly-report.yaml": set(),
    "profiler-list.yaml": {"host-pid", "privileged"},
}


def fixtures(folder):
    paths = sorted(path for path in (FIXTURES / folder).rglob("*") if path.is_file())
    return [str(path.relative_to(FIXTURES)) for path in paths]


@pytest.mark.parametrize("name", fixtures("hardened"))
def test_hardened_file_has_no_finding(cordon, name):
    report = scan(cordon, name, (FIXTURES / name).read_text())
    assert (report["score"], report["grade"], report["findings"]) == (100, "A", [])


@pytest.mark.parametrize("name", fixtures("careless"))
def test_each_finding_has_its_line_and_a_fix(cordon, name):
    text = (FIXTURES / name).read_text()
    report = scan(cordon, name, text)
    assert report["grade"] == "F"
    for rule in IMAGE_RULES if name.endswith("Dockerfile") else EVIDENCE:
        [found] = [found for found in report["findings"] if found["rule"] == rule]
        assert re.search(EVIDENCE[rule], text.splitlines()[found["line"] - 1], re.IGNORECASE)
        assert found["file"] == name
        assert all(found[key] for key in ("severity", "workload", "fix"))


@pytest.mark.parametrize("name", fixtures("careless"))
def test_windows_encodings_give_the_same_report(cordon, name):
    text = (FIXTURES / name).read_text()
    expected = scan(cordon, name, text)
    for encoding in ("utf-8-sig", "utf-16"):
        assert scan(cordon, name, text.replace("\n", "\r\n").encode(encoding)) == expected


@pytest.mark.parametrize("name", EVERYDAY)
def test_everyday_file_has_its_own_findings_and_no_false_ones(cordon, name):
    report = scan(cordon, name, (CHECKOUT / "tests/fixtures/everyday" / name).read_bytes())
    assert report["workloads"]
    assert rules(report) & set().union(*EVERYDAY.values()) == EVERYDAY[name]


def test_default_container_is_a_c(cordon):
    report = scan(cordon, "compose.yaml", PLAIN)
    assert (report["score"], report["grade"], rules(report)) == (57, "C", DEFAULTS)


@pytest.mark.parametrize(
    ("old", "new", "score"),
    [
        ("    user:", "    privileged: true\n    user:", 24),
        ("./prompts:/prompts:ro", "/run/docker.sock:/s:ro", 24),
        ("./prompts:/prompts:ro", "/etc:/e", 24),
        ("./prompts:/prompts:ro", "./prompts:/prompts", 90),
        ("runsc", "runc", 92),
        ("runsc", "io.containerd.kata.v2", 100),
        ("runsc", "not-katakana", 92),
    ],
)
def test_one_change_to_a_hardened_file(cordon, old, new, score):
    text = (FIXTURES / "hardened/compose.yaml").read_text().replace(old, new)
    assert scan(cordon, "compose.yaml", text)["score"] == score


def test_exits_1_only_below_the_minimum(cordon):
    copy_fixtures(cordon)
    cordon.write("compose.yaml", PLAIN)
    cordon("scan", "careless")
    cordon("scan", "compose.yaml", "--min-score", "57")
    assert "Grade C, score 57" in cordon("scan", "compose.yaml", "--min-score=58", code=1).stdout
    cordon("scan", "hardened", "careless", "--min-score", "1", code=1)
    assert "0 to 100" in refusal(cordon, "compose.yaml", "--min-score", "101")
    assert "not both" in refusal(cordon, "compose.yaml", "--json", "--sarif")


def test_manual_gives_every_rule(cordon):
    cordon.write("compose.yaml", PLAIN)
    [run] = json.loads(cordon("scan", "compose.yaml", "--sarif").stdout)["runs"]
    manual = (CHECKOUT / "docs/reference/scan.md").read_text()
    listed = set(re.findall(r"^\| `([a-z-]+)` \| \w+ \| \d+ \|", manual, re.MULTILINE))
    assert listed == {rule["id"] for rule in run["tool"]["driver"]["rules"]}


def test_sarif_holds_the_same_findings(cordon):
    name = "my app/ü.yaml"
    report = scan(cordon, name, (FIXTURES / "careless/compose.yaml").read_text())
    log = json.loads(cordon("scan", name, "--sarif").stdout)
    [run] = log["runs"]
    declared = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert log["version"] == "2.1.0"
    assert len(declared) == len(set(declared))
    for result, found in zip(run["results"], report["findings"], strict=True):
        assert result["ruleId"] == found["rule"] in declared
        assert result["level"] in ("error", "warning", "note")
        assert found["fix"] in result["message"]["text"]
        assert result["locations"][0]["physicalLocation"] == {
            "artifactLocation": {"uri": "my%20app/%C3%BC.yaml"},
            "region": {"startLine": found["line"]},
        }


@pytest.mark.parametrize("form", [[], ["--json"], ["--sarif"]])
def test_no_output_holds_a_secret(cordon, form):
    copy_fixtures(cordon)
    cordon.write("more/.env", f"HIDDEN={SECRET}\n")
    cordon.write(
        "more/compose.yaml",
        PLAIN + "    volumes: ['/srv/${HIDDEN}:/x']\n    cap_add: [$HIDDEN]\n"
        f"    environment: ['DB_PASSWORD {SECRET}', 'URL=db://me:{SECRET}@db', 'A_KEY=$HIDDEN']\n",
    )
    output = cordon("scan", ".", *form).stdout
    assert "API_TOKEN" in output
    assert "HIDDEN" in output
    assert SECRET not in output


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"key": 1 "%s"}'),
        ("a.json", '{"key": "%s\\q"}'),
        ("a.yaml", "key: *%s"),
        ("a.yaml", PLAIN + "    privileged: %s"),
        ("Dockerfile", "FROM x\nENV TOKEN=\n%s"),
    ],
)
def test_no_error_holds_a_secret(cordon, name, text):
    cordon.write(name, text % SECRET)
    assert SECRET not in refusal(cordon, name)


def test_names_cannot_drive_the_terminal(cordon):
    cordon.write("compose.yaml", 'services: {"a\\e[2J\\u202e": {image: x}}')
    assert "a\\x1b[2J\\u202e" in cordon("scan", "compose.yaml").stdout


def test_reads_standard_input(cordon):
    report = cordon.json("scan", "-", input=(FIXTURES / "careless/inspect.json").read_text())
    assert {found["file"] for found in report["findings"]} == {"stdin"}


def test_search_finds_each_kind_and_passes_over_the_rest(cordon):
    copy_fixtures(cordon)
    others = {
        "package.json": '{"name": "x", "image": "logo.png"}',
        "broken.json": "{",
        "ci.yml": "services: [docker]\n",
        "node_modules/x/compose.yaml": PLAIN,
        "Dockerfile.dockerignore": "*.md\n",
        ".env/pyvenv.cfg": "",
    }
    for name, text in others.items():
        cordon.write(f"hardened/{name}", text)
    (cordon.workspace / "hardened/loop").symlink_to("..")
    everything = cordon.json("scan", ".")
    assert {w["file"] for w in everything["workloads"]} == {
        *fixtures("hardened"),
        *fixtures("careless"),
    }
    assert everything["grade"] == "F"
    assert cordon.json("scan", ".", "--exclude", "careless")["grade"] == "A"


def laughs(merging):
    lines = ["a0: &a0 {k: [x, x, x, x]}"]
    for level in range(1, 30):
        aliases = ", ".join([f"*a{level - 1}"] * 9)
        value = f"{{<<: [{aliases}]}}" if merging else f"[{aliases}]"
        lines.append(f"a{level}: &a{level} {value}")
    return "\n".join(lines) + "\n" + PLAIN


DOUBLING = "".join(f"ENV A{n + 1}=$A{n}$A{n}\n" for n in range(60))
HEIRS = "".join(f"  s{n}: {{extends: app}}\n" for n in range(1000))
POD = "apiVersion: v1\nkind: Pod\nspec:\n"
BAD_FILES = {
    "empty": ("a.yaml", "", "a.yaml: is empty"),
    "unknown": ("a.yaml", "colour: blue\n", "a.yaml: is not a Compose file"),
    "prose": ("notes.txt", "From here on, we talk.\n", "notes.txt:"),
    "binary": ("a.yaml", b"\x7fELF\0\0", "is not text"),
    "latin-1": ("a.yaml", PLAIN.encode() + b"# caf\xe9\n", "a.yaml:4: "),
    "syntax": ("a.yaml", PLAIN + "   pid: [\n", "a.yaml:4: not valid YAML"),
    "tabs": ("a.yaml", "services:\n\tapp: {}\n", "indent with spaces"),
    "template": ("a.yaml", "kind: {{ .Values.kind }}\n", "helm template"),
    "json syntax": ("a.json", '{\n"image": "x"\n"b": 1}', "a.json:3: not valid JSON"),
    "open comment": ("a.json", '{"image": "x"}\n/* ', "a.json:2: this comment never ends"),
    "repeated key": ("a.yaml", PLAIN + "    image: y\n", "a.yaml:4: this key repeats"),
    "repeated json key": ("a.json", '{"image": "x",\n"image": "y"}', "a.json:2: "),
    "no boolean": ("a.yaml", PLAIN + "    privileged: maybe\n", "a.yaml:4: privileged must be"),
    "wrong type": ("a.yaml", PLAIN + "    volumes: /:/host\n", "a.yaml:4: volumes is a single"),
    "stranger": ("a.yaml", PLAIN + "---\ncolour: blue\n", "a.yaml:5: this part is not"),
    "no workload": ("a.yaml", "apiVersion: v1\nkind: Service\n", "found no container"),
    "no containers": ("a.yaml", POD + "  containers: {name: a}\n", "no list of containers"),
    "no stage": ("Dockerfile", "# empty\n", "has no FROM"),
    "aliases": ("a.yaml", laughs(False), "expands to over"),
    "merges": ("a.yaml", laughs(True), "expands to over"),
    "alias cycle": ("a.yaml", "services: &s {app: *s}\n", "a.yaml:1: an alias"),
    "deep yaml": ("a.yaml", "a: " + "[" * 100_000, "nested more than 100"),
    "deep json": ("a.json", "[" * 500 + "]" * 500, "nested more than 100"),
    "deep variable": ("a.yaml", PLAIN + "    user: " + "${A:-" * 99 + "}" * 99, "nested"),
    "doubling": ("Dockerfile", "FROM x\nENV A0=aaaa\n" + DOUBLING, "expands past"),
    "many heirs": ("a.yaml", PLAIN + "    secrets: [" + "a," * 50_000 + "]\n" + HEIRS, "too much"),
    "extends cycle": ("a.yaml", "services: {a: {extends: b}, b: {extends: a}}", "in a circle"),
    "include cycle": ("a.yaml", "include: [a.yaml, a.yaml, a.yaml]\n", "include one another"),
    "missing include": ("a.yaml", "include: [b.yaml]\n" + PLAIN, "a.yaml:1: cannot read b.yaml"),
    "endless include": ("a.yaml", "include: [/dev/zero]\n" + PLAIN, "a.yaml:1: cannot read"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file_exits_2_even_beside_a_good_one(cordon, case):
    name, content, message = BAD_FILES[case]
    cordon.write(name, content)
    assert message in refusal(cordon, name)
    cordon.write("good.yaml", PLAIN)
    cordon("scan", "good.yaml", name, code=0 if case == "no workload" else 2)


def test_unreadable_input_exits_2(cordon):
    assert "found no container" in refusal(cordon, ".")
    assert "absent: cannot be read" in refusal(cordon, "absent")
    assert "over 16 MiB" in refusal(cordon, "/dev/zero")
    os.mkfifo(cordon.workspace / "pipe")
    assert "empty" in refusal(cordon, "pipe")
    cordon.write("compose.yaml", PLAIN)
    cordon("scan", ".")
    cordon.write("sub/compose.yaml", PLAIN, mode=0)
    assert "Permission denied" in refusal(cordon, ".")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("compose.yaml", "colour: blue\n"),
        ("stack.yaml", PLAIN + " ]"),
        ("chart.yaml", POD + "  containers:\n  {{- toYaml .Values.c }}\n"),
        ("data.yaml", laughs(False).removesuffix(PLAIN)),
    ],
    ids=["named", "broken", "template", "aliases"],
)
def test_search_does_not_pass_over_a_broken_file(cordon, name, text):
    cordon.write("good.yaml", PLAIN)
    cordon.write(f"sub/{name}", text)
    assert f"sub/{name}" in refusal(cordon, ".")
    cordon("scan", ".", "--exclude", "sub/*.yaml")
