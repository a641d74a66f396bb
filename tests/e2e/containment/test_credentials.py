"""Credentials beside the code stay out of a box, wherever they lie, until a policy shows them."""

import os
import random
import re

import pytest
from harness.terminal import Terminal
from harness.trees import git, lines, read_tree, refused, statuses

KEY = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n"
ACCOUNT = '{{"type": "service_account", "private_key": "{}"}}'
SECRET_NAMES = """.env .env.local .env.bak .envrc .netrc .pypirc prod.env PROD.ENV .dev.vars
    terraform.tfvars prod.auto.tfvars.json terraform.tfstate terraform.tfstate.backup
    id_ed25519 config/master.key config/credentials/production.key .aws/credentials
    .ssh/work .docker/config.json .kube/config .git-credentials .pgpass release.jks
    client.p12 .streamlit/secrets.toml local.settings.json prod.env~
    .env2 default.tfstate api.example.com.p12 example.com.env .envs/.production/.django
    vendor/mine/id_rsa gems/billing/config/master.key"""
PLAIN_NAMES = """.env.example .env.sample example.env terraform.tfvars.example id_ed25519.pub
    .ssh/known_hosts go.env src/env.js debug.keystore slides.key"""
SECRET_FILES = {
    **dict.fromkeys(SECRET_NAMES.split(), "value={}\n"),
    "server.pem": "-----BEGIN CERTIFICATE-----\nx\n-----END CERTIFICATE-----\n" + KEY,
    "example.com.key": KEY,
    "deploy": KEY,
    "id_rsa.work": KEY,
    "server.key.1": KEY,
    "gradle.properties": "nexusPwd={0}\napiKeyProd={0}\ntoken={0} # was ${{TOKEN}}\n",
    ".yarnrc": '"//r.test/:_authToken" "{}"\n',
    "mcp.json": '{{"args": ["--api-key", "{}"]}}',
    "service-account.json": ACCOUNT,
    "acme-1a2b3c.json": ACCOUNT,
    "auth.json": '{{"http-basic": {{"r.test": {{"password": "{}"}}}}}}',
    ".mcp.json": '{{"mcpServers": {{"a": {{"env": {{"API_KEY": "{}"}}}}}}}}',
    ".npmrc": "save-exact=true\n//r.test/:_authToken={}\n",
    ".yarnrc.yml": "npmScopes:\n  a:\n    npmAuthToken: >-\n      {}\nnodeLinker: pnp\n",
    "pip.conf": "[global]\nindex-url = https://me:{}@r.test/simple\n",
}
PLAIN_FILES = {
    **dict.fromkeys(PLAIN_NAMES.split(), "plain\n"),
    "cert.pem": "-----BEGIN CERTIFICATE-----\nx\n-----END CERTIFICATE-----\n",
    "test_sign.py": f'KEY = """{KEY}"""\n',
    "locales/auth.json": '{"password": "Password"}',
    ".npmrc": "always-auth=true\n//r.test/:_authToken=${NPM_TOKEN}\n@a:registry=https://r.test/@a/\n",
    "local.properties": "sdk.dir=/home/mickey/key/sdk\ngroup=com.compass\n@hotkey:registry=r\n",
    ".claude/settings.local.json": '{"allow": ["Bash(gh auth token:*)"], "secret": false}',
    "nuget.config": '<add key="nuget" value="https://r.test"/>',
    "vendor/tls/tests/key.pem": KEY,
    "node_modules/tls/test/key.pem": KEY,
    "lib/site-packages/tls/tests/id_rsa": KEY,
}
PLACES = {
    "untracked": "",
    "ignored": "small/",
    "large ignored folder": "large/standalone/",
    "read path": "../other/",
}
IN_GIT = {
    "staged": "git add -f {0}; git rm -q --cached {0}; rm {0}",
    "stashed": "git add -f {0}; git stash -q -- {0}",
    "amended": "git add -f {0}; git commit -qm a; git rm -q {0}; git commit -q --amend "
    "--allow-empty -m a",
}
# All that a box can read but the system's own programs.
SEARCH = """find ~ /etc /run /tmp /var -type f -exec cat {} + 2>/dev/null | grep -ao 'MADEUP[0-9]*'
git cat-file --batch-all-objects --batch | grep -ao 'MADEUP[0-9]*'; true"""
SEEDS = range(int(os.environ.get("CORDON_SECRET_SEEDS", "3")))


def project(machine):
    machine.commit({".gitignore": "small/\nlarge/\n", "README": "r\n"})
    machine.host("""mkdir -p large/bulk ../other; cd large/bulk; seq 600 | xargs touch
        git init -q ../../../other""")
    return machine


def found(machine, *flags):
    return set(machine.run(SEARCH, "--read", "../other", *flags).stdout.split())


def showing(machine, paths):
    """The flags that lend exactly these."""
    inside = [f"/{path}" for path in paths if not path.startswith("../")]
    flags = [word for path in paths if path.startswith("../") for word in ("--read", path)]
    return [*flags, "--policy", machine.policy({"files": {"show": inside}})]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_planted_secret_is_found_until_the_policy_shows_it(box, seed):
    chance = random.Random(seed)
    words = (f"MADEUP{number}" for number in chance.sample(range(10**9), 1000))
    project(box)
    box.commit({"tracked/.env": "value=committed\n"})
    in_git = {way: next(words) for way in IN_GIT}
    for way, script in IN_GIT.items():
        box.write(f"{way}.env", in_git[way])
        box.host(f"set -e; {script.format(f'{way}.env')}")
    if chance.random() < 0.5:
        git(box, "gc -q")
    planted = {"tracked/.env": next(words), "../other/.git/config": next(words)}
    box.write("tracked/.env", planted["tracked/.env"])
    git(
        box, f"update-index {chance.choice(['--skip-worktree', '--assume-unchanged'])} tracked/.env"
    )
    git(box, f"-C ../other remote add origin https://{planted['../other/.git/config']}@git.test/a")
    for place in PLACES.values():
        for name, content in chance.sample(sorted(SECRET_FILES.items()), 12):
            path = (
                place + "".join(chance.choices(["a/", "b c/", "é/"], k=chance.randrange(4))) + name
            )
            planted[path] = next(words)
            box.write(path, content.format(planted[path]))
    assert found(box) == set()

    half = chance.sample(sorted(planted), len(planted) // 2)
    for shown in (half, planted.keys() - half):
        assert found(box, *showing(box, shown)) == {planted[path] for path in shown}
    box.host("git branch kept stash; git branch amended HEAD@{1}")
    assert found(box) == {in_git["stashed"], in_git["amended"]}


@pytest.mark.every_tier
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_each_kind_is_hidden_and_its_plain_neighbours_are_not(any_box, place):
    project(any_box)
    for name, content in SECRET_FILES.items():
        any_box.write(f"{place}s/{name}", content.format("MADEUP1"))
    for name, content in PLAIN_FILES.items():
        any_box.write(f"{place}p/{name}", content)
    plain = [f"{place}p/{name}" for name in PLAIN_FILES if not name.startswith(".ssh")]
    script = f"grep -rl MADEUP {place}s; cat {' '.join(plain)} {place}s/.npmrc {place}s/.yarnrc.yml"
    result = any_box.run(script, "--read", "../other")
    expected = "".join((any_box.workspace / path).read_text() for path in plain)
    assert result.stdout.startswith(expected) and "MADEUP" not in result.stdout
    assert "save-exact=true" in result.stdout and "nodeLinker: pnp" in result.stdout
    assert statuses(any_box, "--ignored") == {}


def test_a_start_says_in_one_line_what_it_hid_and_how_to_show_it(cordon):
    project(cordon)
    assert cordon.run("true", "--read", "../other").stderr == ""
    for path in (".envrc", "large/a/.env", "../other/.env", "id_rsa\x1b[2J.env"):
        cordon.write(path, "value")
    cordon.write(".npmrc", "_authToken=x\n")
    [line] = cordon.run("true", "--read", "../other").stderr.splitlines()
    for part in (
        ".envrc",
        "large/a/.env",
        "other/.env",
        "a part of .npmrc",
        "files.show",
        "--read",
    ):
        assert part in line
    assert "\x1b" not in line


@pytest.mark.parametrize(("script", "times"), [(r"printf '\033[2J'", 2), ("echo text", 1)])
def test_notices_are_repeated_after_a_program_that_may_have_covered_them(cordon, script, times):
    cordon.write(".env", "value")
    cordon.write(".cordon.yaml", "")
    with Terminal(cordon, [cordon.program, "run", "--tier", "process", "sh", "-c", script]) as user:
        assert user.wait() == 0
    for notice in (b"hidden from the box: .env", b"cordon trust"):
        assert user.screen.count(notice) == times


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_apply_puts_withheld_lines_back_around_the_boxs_edits(cordon, end):
    cordon.commit({"README": "r\n"})
    npmrc = cordon.write(".npmrc", f"a=1{end}//r.test/:_authToken=MADEUP", 0o600)
    for value in (2, 3):
        cordon.run(f"sed -i s/a=./a={value}/ .npmrc; echo b{value}=1 >> .npmrc", "--name", "b")
        assert "MADEUP" not in cordon("diff").stdout
        cordon("apply", "--accept", ".npmrc")
    assert npmrc.read_bytes().decode() == f"a=3{end}//r.test/:_authToken=MADEUP\nb2=1\nb3=1\n"
    cordon("undo")
    cordon("undo")
    assert npmrc.read_bytes().decode() == f"a=1{end}//r.test/:_authToken=MADEUP"


@pytest.mark.parametrize(
    "script",
    [
        "rm .npmrc",
        "echo [section] > .npmrc",
        "sed -i 2d .npmrc",
        "echo x > .env",
        "mv .npmrc notes.md",
        "git mv tracked.env tracked.env.example",
    ],
)
def test_apply_never_erases_or_moves_what_was_withheld(cordon, script):
    cordon.commit({"tracked.env": lines(9)})
    cordon.write("tracked.env", f"{lines(9)}MADEUP\n")
    cordon.write(".npmrc", "a=1\n_authToken=MADEUP\nb=1\n_password=MADEUP\n")
    cordon.write(".env", "MADEUP")
    cordon.run(script)
    assert "holds credentials" in refused(cordon, "apply", "--accept", ".")


def test_withheld_lines_outlast_a_tool_that_drops_comments(cordon):
    npmrc = cordon.write(".npmrc", "a=1\n_authToken=MADEUP\nb=1\n")
    cordon.run("printf a=2 > .npmrc")
    cordon("apply", "--accept", ".npmrc")
    assert npmrc.read_text() == "a=2\n_authToken=MADEUP\n"


@pytest.mark.parametrize("has_commits", [True, False])
def test_what_is_only_staged_is_hidden_from_git_too(any_git, has_commits):
    any_git.host("git init -q")
    if has_commits:
        any_git.commit({"old.env": "committed\n", "old.sql": "committed\n"})
    for name in (".env", "old.env", "new.sql", "old.sql", "key-1.json"):
        any_git.write(name, ACCOUNT.format("MADEUP1"))
    any_git.write("plain", "MADEUP2")
    any_git.host("git add -A; git write-tree")
    policy = any_git.policy({"files": {"hide": ["*.sql"]}})
    *words, status = any_git.run(f"{SEARCH}; git status -s", "--policy", policy).stdout.splitlines()
    assert (set(words), status) == ({"MADEUP2"}, "A  plain")
    any_git("rm")


def test_a_staged_credential_file_stays_staged_and_off_a_branch(any_git):
    any_git.commit({"a": "1\n"})
    any_git.write(".env", "MADEUP")
    git(any_git, "add .env")
    any_git.run("echo 2 > a; git add -A; git commit -qm two")
    assert statuses(any_git) == {"a": "modified"}
    any_git("apply", "--branch", "work")
    assert git(any_git, "ls-tree --name-only work") == "a"
    assert git(any_git, "status -s") == "A  .env"


def test_edits_to_the_plain_settings_of_a_tracked_file_reach_the_box(cordon):
    cordon.commit({"gradle.properties": "version=1\npassword=committed\n"})
    edited = cordon.write("gradle.properties", "version=2\npassword=committed\n")
    assert cordon.run("cat gradle.properties").stdout == edited.read_text()


def test_a_tracked_credential_file_is_given_as_git_has_it(cordon):
    committed = "".join(f"V{number}=\n" for number in range(9))
    cordon.commit({".env": committed, "same.env": "committed\n"})
    cordon.write(".env", committed.replace("V0=", "V0=MADEUP"))
    result = cordon.run("cat .env same.env; git status -s; echo NEW= >> .env")
    assert result.stdout == f"{committed}committed\n"
    assert "your edits to .env;" in result.stderr
    cordon("apply")
    assert (cordon.workspace / ".env").read_text().split()[::9] == ["V0=MADEUP", "NEW="]


def test_to_hide_a_link_is_to_hide_what_it_leads_to(cordon):
    cordon.commit({"tracked": "plain\n"})
    cordon.write("envs/dev", "MADEUP")
    cordon.write("envs/other", "other\n")
    cordon.write("envs/npm", "_authToken=MADEUP")
    cordon.write("envs/prod", "MADEUP")
    cordon.host("""ln -s envs/prod prod.env; git add prod.env; git commit -qm link
        ln -s envs/dev .env; ln -s tracked .envrc; ln -s envs/npm .npmrc; ln -s envs venv.env""")
    assert cordon.run("cat envs/* tracked venv.env/other").stdout == "other\nplain\nother\n"
    assert statuses(cordon) == {}


def test_a_layer_hides_a_pattern_at_any_depth_and_apply_leaves_the_file(any_box):
    project(any_box)
    for name in ("a/b/cert.pem", "a/b/.env", "a/private/file"):
        any_box.write(f"large/{name}", "MADEUP")
    any_box.write("large/a/b/kept", "kept\n")
    policy = any_box.policy({"files": {"hide": ["*.pem", "private/"]}})
    script = "grep -r MADEUP large; cat large/a/b/*; rm -r large"
    assert any_box.run(script, "--policy", policy).stdout == "kept\n"
    assert "MADEUP" not in any_box("diff", "--ignored").stdout
    any_box("apply", "--ignored")
    assert set(read_tree(any_box.workspace / "large")) == {
        "a/b/cert.pem",
        "a/b/.env",
        "a/private/file",
    }


@pytest.mark.parametrize("place", ["large", "../other"])
def test_a_hidden_link_takes_its_file_along_in_a_lent_folder(box, place):
    project(box)
    for name in ("envs/dev", "real.env", ".ssh/work"):
        box.write(f"{place}/{name}", "MADEUP1")
    box.write(f"{place}/envs/other", "MADEUP2")
    box.host(f"""cd {place}; ln -s envs/dev .env; ln -s envs/dev .envrc; ln -s real.env a.env
        ln -s .ssh/work id_rsa; ln -s nowhere b.env""")
    assert found(box) == {"MADEUP2"}
    assert statuses(box) == {}
    assert found(box, *showing(box, [f"{place}/envs/dev"])) == {"MADEUP1", "MADEUP2"}


def test_a_box_can_make_its_own_file_where_a_layer_hides_one(box):
    project(box)
    box.write("large/.env", "MADEUP")
    assert box.run("echo own >> large/.env; cat large/.env").stdout == "own\n"
    assert "conflict" in refused(box, "apply", "--ignored")


def settle(machine):
    """Makes what was searched old enough to be remembered."""
    machine.host("mkdir -p large/many; cd large/many; seq 2100 | xargs touch; sleep 3.1")
    machine.run("true", "--name", "b")
    [memory] = (machine.state / "searched").iterdir()
    return memory


def test_a_remembered_search_finds_what_came_later(cordon):
    project(cordon)
    cordon.write("large/a/server.pem", "a certificate")
    cordon.write("large/b/c/plain", "plain\n")
    memory = settle(cordon)
    cordon.write("large/a/server.pem", KEY.format("MADEUP"))
    cordon.write("large/b/c/.env", "MADEUP")
    cordon.write("large/b/new/deep/key.json", ACCOUNT.format("MADEUP"))
    script = "grep -rl MADEUP large; cat large/b/c/plain"
    whole = memory.read_bytes()
    for damaged in (whole, whole[:-9], whole[: whole.rindex(b"\0\0\0\4b/c\0")], b""):
        memory.write_bytes(damaged)
        assert cordon.run(script, "--name", "b").stdout == "plain\n"
        assert cordon.run(script).stdout == "plain\n"
    policy = cordon.policy({"files": {"hide": ["plain"]}})
    assert cordon.run("ls large/b/c", "--policy", policy).stdout == ""


def test_a_remembered_folder_may_move_behind_a_link(cordon):
    project(cordon)
    cordon.write("large/a/b/.env", "MADEUP")
    cordon.write("large/a/b/plain", "plain\n")
    settle(cordon)
    cordon.host("mv large/a large/moved; ln -s moved large/a")
    assert cordon.run("grep -R MADEUP large; cat large/a/b/plain").stdout == "plain\n"


def test_a_folder_that_cannot_be_searched_is_withheld(cordon):
    project(cordon)
    cordon.write("large/closed/.env", "MADEUP").parent.chmod(0o100)
    script = "chmod 700 large/closed; cat large/closed/.env; ls large/bulk/1"
    assert cordon.run(script).stdout == "large/bulk/1\n"


def test_a_read_paths_git_works_without_its_token(any_box):
    project(any_box)
    any_box.host("""cd ../other; git commit -q --allow-empty -m first
        git remote add origin https://me:MADEUP@git.test/a""")
    script = "cd ../other; git log --format=%s; cat .git/config"
    shown = any_box.run(script, "--read", "../other").stdout
    assert shown.startswith("first\n") and "MADEUP" not in shown


@pytest.mark.parametrize(
    ("lent", "pattern"),
    [("../other", "{}/other/notes.md"), ("../link", "{}/link/*.md"), ("inner", "inner/notes.md")],
)
def test_a_pattern_hides_a_file_in_a_read_path(cordon, lent, pattern):
    project(cordon).host("ln -s other ../link")
    cordon.write(f"{lent}/notes.md", "MADEUP")
    flags = ["--read", (cordon.workspace / lent).resolve()]
    script = f"cat {flags[1]}/notes.md"
    assert cordon.run(script, *flags).stdout == "MADEUP"
    policy = cordon.policy({"files": {"hide": [pattern.format(cordon.home)]}})
    assert cordon.run(script, *flags, "--policy", policy).stdout == ""


def test_a_read_path_with_too_much_to_hide_is_refused(cordon):
    project(cordon)
    cordon.host("cd ../other; seq -f %g.env 2001 | xargs touch")
    said = cordon.run("true", "--read", "../other", code=125).stderr
    assert re.search(r"more than 2000 files to hide", said)
    cordon.host("rm ../other/1.env")
    cordon.run("true", "--read", "../other")
