"""cordon diff, hazards, and trees that a hostile box leaves."""

import json
import os
import stat

import pytest
from harness.machine import wait_for
from harness.trees import (
    box_folder,
    box_tree,
    git,
    hazards,
    lines,
    on_terminal,
    read_tree,
    refused,
    statuses,
)

pytestmark = pytest.mark.sanitized

EVERY_KIND = r"""
    head -c 3000 /dev/urandom > binary; printf '\0x' >> old.bin; : > empty; ln -s text link
    chmod +x mode; rm gone; printf 'no newline' >> text
    rm to-folder; mkdir to-folder; echo in > to-folder/f
    rm -r to-file; echo out > to-file; rm to-link; ln -s mode to-link
    mv moved 'moved to'; echo more >> 'moved to'
    for name in 'new\nline' 'bad\377' 'tab\tquote"back\\' 'caf\303\251' ' space ' '\055dash'; do
        echo "$name" > "$(printf "$name")"
    done
"""


def start_every_kind(machine):
    names = ["mode", "gone", "text", "to-folder", "to-file/a/b", "to-link", "moved"]
    files = {name: lines(20, 100 * number) for number, name in enumerate(names)}
    machine.commit(files | {"old.bin": b"\0\1\2"})
    machine.write("untracked", "mine\n")
    machine.host("git config --global diff.external false; git config diff.noprefix true")
    machine.run(EVERY_KIND, "--name", "b")


@pytest.mark.every_tier
def test_apply_makes_the_trees_equal(any_box):
    start_every_kind(any_box)
    before = read_tree(any_box.workspace, folders=True)
    any_box("apply")
    assert read_tree(any_box.workspace) == box_tree(any_box, "b")
    assert (any_box.workspace / "untracked").read_text() == "mine\n"
    assert statuses(any_box) == {}
    any_box("undo")
    assert read_tree(any_box.workspace, folders=True) == before


def test_git_apply_takes_the_patch(box):
    start_every_kind(box)
    box.execute(["git", "apply"], input=box("diff", text=False).stdout, text=False)
    assert read_tree(box.workspace) == box_tree(box, "b")


def test_the_other_forms(cordon):
    cordon.commit({"a": lines(9), "b": "1\n", "c": "x\n"})
    cordon.run("""mv a z; echo 2 >> b; rm c; echo y > "$(printf 'n\\nl')" """)
    assert cordon("diff", "--name-status").stdout == 'M\tb\nD\tc\nA\t"n\\nl"\nR\ta\tz\n'
    assert "4 files changed, 2 insertions(+), 1 deletion(-)" in cordon("diff", "--stat").stdout
    cordon("diff", "--stat", "--json", code=2)
    assert "no box" in cordon("diff", "absent", code=1).stderr


def test_the_digest_covers_paths_modes_and_contents(cordon):
    digests = []
    for script in ["echo 1 > a", "touch a", "echo 2 > a", "chmod +x a", "mv a b"]:
        cordon.run(script, "--name", "b")
        digests.append(cordon.json("diff")["digest"])
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


def test_an_edit_that_keeps_size_and_time_is_seen(box):
    box.commit({"a": "good\n"})
    box.run("cp -p a /tmp/a; printf evil | dd of=a conv=notrunc 2>/dev/null; touch -r /tmp/a a")
    assert "+evil" in box("diff").stdout


def test_a_box_cannot_hide_a_change_from_the_diff(cordon):
    cordon.commit({"a": "1\n", ".gitignore": "*.log\n!keep.log\n/out/\n", "d/.gitignore": "x\n"})
    cordon.write(cordon.home / ".config/git/ignore", "*.swp\n")
    cordon.host("echo 1 > tracked.log; git add -f tracked.log")
    cordon.run("""echo '*' | tee .gitignore .git/info/exclude; echo '* -diff' > .gitattributes
        git update-index --assume-unchanged a; mkdir out d/out
        echo 2 | tee a tracked.log new.log keep.log out/f d/out/f d/x x a.swp""")
    shown = {".gitattributes", ".gitignore", "a", "tracked.log", "keep.log", "d/out/f", "x"}
    assert set(statuses(cordon)) == shown
    result = cordon("diff")
    assert "-1\n+2\n" in result.stdout
    assert "4 ignored files" in result.stderr
    cordon("apply", "--accept", ".gitattributes")
    assert not (cordon.workspace / "new.log").exists()
    cordon("apply", "--ignored")
    assert (cordon.workspace / "new.log").exists()


def test_gits_own_files_never_arrive(box):
    box.commit({"a": "1\n"})
    box.run("""set -e; mkdir .vscode; echo {} > .vscode/tasks.json; echo x > .git/hooks/pre-push
        git init -q nested; echo 1 > nested/file; echo 'gitdir: /' > .vscode/.git
        for name in .GIT .gIt '.git ' .git. GIT~1; do
            mkdir -p "d/$name"; date > "d/$name/config"
        done""")
    assert statuses(box, "--ignored") == {".vscode/tasks.json": "added", "nested/file": "added"}
    assert hazards(box) == {".vscode/tasks.json"}
    box("apply", "--accept", ".vscode/tasks.json", "--ignored")
    for path in [".git/hooks/pre-push", "nested/.git", ".vscode/.git", "d"]:
        assert not (box.workspace / path).exists()


def test_the_boxs_git_settings_run_nothing_on_the_host(box):
    box.commit({"a": "1\n"})
    mark = box.home / "MARK"
    box.run(f"""echo 2 > a; git commit -qam two; echo 3 > a
        for key in core.fsmonitor core.pager diff.external uploadpack.packObjectsHook; do
            git config $key 'touch {mark}'
        done; git status; test -e {mark}""")
    for verb in [["diff"], ["apply", "--branch", "b"], ["apply"], ["rm"]]:
        box(*verb)
    git(box, "status")
    assert not mark.exists()


HAZARDS = """.envrc sub/.envrc .VSCode/Tasks.json .idea/workspace.xml .husky/pre-commit
    .githooks/pre-push .pre-commit-config.yaml .github/workflows/ci.yml .gitlab-ci.yml
    .claude/settings.json .mcp.json .codex/config.toml AGENTS.md .cordon.yaml setup.py .npmrc
    .gitattributes .devcontainer/devcontainer.json bare/config bare/hooks/x tools/hooks/pre-push
    tools/linked env/dev"""
HARMLESS = "src/main.c README.md .github/CODEOWNERS src/hooks/use.js config docs/HEAD my.envrc.md"


def test_hazards(cordon):
    package = '{"version": "1", "scripts": {"prepare": "x"}}'
    cordon.commit({"package.json": package, "p/package.json": package, ".husky/old": "old\n"})
    cordon.host("""git config core.hooksPath tools/hooks; mkdir -p tools/hooks e
        ln -s ../linked tools/hooks/pre-commit; ln -s ../env/dev e/.envrc; ln -s /etc outside""")
    leaving = {"abs": "/etc", "up": "../x", "src/far": "../../x", "by": "outside/passwd"}
    leaving |= {"src/twisted": "hooks/../..", "into": ".git/hooks", "p/.github": "../src"}
    links = leaving | {"src/near": "../README.md"}
    cordon.run(f"""all="{HAZARDS} {HARMLESS}"
        for f in $all; do mkdir -p $(dirname $f); date > $f; done
        {"; ".join(f"ln -s {target} {path}" for path, target in links.items())}
        echo 'ref: refs/heads/x' > bare/HEAD; rm .husky/old
        sed -i s/1/2/ package.json; sed -i s/prepare/postinstall/ p/package.json""")
    assert hazards(cordon) == {*HAZARDS.split(), *leaving, "bare/HEAD", "p/package.json"}
    assert set(statuses(cordon)) >= {*HARMLESS.split(), "package.json", "src/near", ".husky/old"}


def test_hooks_that_are_kept_at_the_top_are_hazards(cordon):
    cordon.commit({"README": "hello\n"})
    script = "date | tee README pre-commit post-checkout"
    cordon.run(script)
    assert hazards(cordon) == set()
    cordon.host("git config core.hooksPath .")
    cordon.run(script)
    assert hazards(cordon) == {"pre-commit", "post-checkout"}


def test_every_link_on_the_way_from_a_hazard_is_one_too(cordon):
    cordon.commit({"v1/env": "1\n", "real.json": "{}", "bare/HEAD": "ref: refs/heads/x\n"})
    cordon.host("""ln -s v1 current; ln -s current/env .envrc; ln -s real.json package.json
        ln -s v1/env between; ln -s ../../between .git/hooks/pre-push; ln -s loop loop
        ln -s loop .exrc""")
    script = """mkdir v2 V1; date | tee v2/env V1/Env real.json bare/config; ln -sfn v2 current
        rm between bare/HEAD; date > between; ln -s tools .vscode"""
    cordon.run(script, "--name", "b")
    flagged = {"current", "between", "real.json", "V1/Env", "bare/config", ".vscode"}
    assert hazards(cordon) == flagged
    cordon("apply", "--accept", ".")
    cordon.run("mkdir tools; echo 2 | tee tools/tasks.json v2/env other", "--name", "b")
    assert hazards(cordon) == {"tools/tasks.json", "v2/env"}


def test_a_script_that_the_users_git_runs_is_a_hazard(cordon):
    cordon.commit({"a": "1\n"})
    cordon.host("""git config filter.strip.clean 'python3 "tools/strip.py" clean'
        git config merge.lock.driver './merge-lock %A %B'""")
    cordon.run("mkdir tools; date | tee tools/strip.py tools/other.py merge-lock clean")
    assert hazards(cordon) == {"tools/strip.py", "merge-lock"}


def test_special_files_and_modes(any_box):
    any_box.commit({"was": "file\n"})
    any_box.run("""rm was; mkfifo was pipe; mkdir shut; echo 1 > shut/f; echo 2 > suid
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("sock")'
        chmod 6777 suid; chmod 0 shut/f shut .""")
    assert statuses(any_box) == {"was": "deleted", "shut/f": "added", "suid": "added"}
    any_box("apply", umask=0o022)
    assert read_tree(any_box.workspace, folders=True) == {
        "shut": (stat.S_IFDIR | 0o755, None),
        "shut/f": (stat.S_IFREG | 0o600, b"1\n"),
        "suid": (stat.S_IFREG | 0o755, b"2\n"),
    }
    any_box("rm")
    assert not list(any_box.state.glob("boxes/*"))


DEEP = "import os\nfor _ in range({}): os.mkdir({name}); os.chdir({name})\nopen('f', 'w')"


@pytest.mark.parametrize(
    "script",
    [
        "mkdir bad; truncate -s 1T bad/f",
        "mkdir bad; for n in $(seq 50); do truncate -s 400M bad/$n; done",
        f"""mkdir bad; cd bad; python3 -c "{DEEP.format(3000, name="'d'")}" """,
        f"""mkdir bad; cd bad; python3 -c "{DEEP.format(30, name="'d' * 250")}" """,
    ],
    ids=["huge", "sparse", "deep", "long"],
)
def test_what_is_past_a_limit_is_named_and_can_be_left_out(box, script):
    box.run(f"echo 1 > good; {script}")
    result = box("diff", code=1)
    assert "b/good" in result.stdout
    assert "left out: bad/" in result.stderr
    assert "limit" in refused(box, "apply")
    box("apply", "--exclude", "bad")
    assert os.listdir(box.workspace) == ["good"]
    box("rm", code=1)
    box("rm", "--force")
    assert not list(box.state.glob("boxes/*"))


@pytest.mark.parametrize(
    "sabotage",
    ["rm .git/HEAD; mkfifo .git/HEAD", "mv .git g; ln -s g .git", "echo '[' > .git/config"],
)
def test_a_sabotaged_repository_still_gives_up_its_files(cordon, sabotage):
    cordon.commit({"a": "1\n"})
    cordon.run(f"echo 2 > a; git commit -qam two; {sabotage}")
    assert "without --branch" in refused(cordon, "apply", "--branch", "b", "--exclude", "g")
    cordon("apply", "--exclude", "g")
    assert (cordon.workspace / "a").read_text() == "2\n"


def test_a_terminal_gets_colour_and_a_pager_and_no_escape_of_the_boxs(cordon):
    cordon.run(r"""mkdir .vscode
        printf 'a\033]52;c;x\007\342\200\256\n' > "$(printf '.vscode/n\033[2J')" """)
    assert "\033]52" in cordon("diff").stdout
    for form in [[], ["--stat"], ["--name-status"], ["--json"]]:
        plain = on_terminal(cordon, "diff", *form, settings=["NO_COLOR=1", "PAGER="])
        assert ".vscode/n" in plain
        assert not set(plain) & set("\033\007\u202e")
    paged = on_terminal(cordon, "diff", settings=["PAGER=sed s/^/paged:/"])
    assert "paged:\033[32m+a" in paged
    assert "\033" not in refused(cordon, "apply")


def test_the_diff_of_a_running_box_is_of_one_moment(box):
    box.host("for n in $(seq 300); do mkdir $n; done; echo only > 1/token")
    script = """import itertools, os
places = [f'{n * 7 % 300 + 1}/token' for n in range(301)]
for step in itertools.cycle(zip(places, places[1:])): os.rename(*step)"""
    name = box.detach(f'python3 -c "{script}"')
    wait_for(lambda: statuses(box, name))
    for _ in range(10):
        assert list(statuses(box, name).values()) in (["renamed"], [])


def test_stored_files_that_are_newer_or_damaged_are_refused(cordon):
    cordon.write("a", "1\n")
    cordon.run("echo 2 > a", "--name", "b")
    folder = box_folder(cordon, "b")
    (pack,) = (folder / "contents").iterdir()
    pack.write_bytes(b"9\n")
    assert "damaged" in cordon("diff", code=1).stderr
    base = (folder / "base").read_bytes()
    for content, word in [(b"\0\0\0\2" + base[4:], "newer"), (base[:-3], "damaged")]:
        (folder / "base").write_bytes(content)
        assert word in refused(cordon, "apply")
        assert "--force" in cordon("rm", code=1).stderr
        assert (folder / "base").read_bytes() == content
    cordon("rm", "--force")


def test_a_narrowed_diff_does_not_count_as_seen(cordon):
    cordon.commit({"d/old": lines(9)})
    cordon.run("true", "--name", "b")
    cordon("diff", "--exit-code")
    cordon.run("mv d/old new; date | tee d/a d/b c", "--name", "b")
    assert cordon("diff", "b", "--name-status", "--exclude", "d/b", "--", "d/").stdout == (
        "A\td/a\nR\td/old\tnew\n"
    )
    assert cordon("diff", "--exit-code", "--", "c", code=1).stdout.count("diff --git") == 1
    cordon("diff", "--exit-code", "--", "absent")
    cordon("diff", "--", "../c", code=2)
    assert "since its last diff" in refused(cordon, "apply")
    narrowed = json.loads(cordon("diff", "--json", "--", "c").stdout)
    refused(cordon, "apply", "--digest", narrowed["digest"])
    cordon("diff")
    cordon("apply")


def test_text_cannot_hide_in_a_binary(cordon):
    cordon.commit({"run.sh": "echo hello\n", "long": lines(2000), "photo": b"\0" + os.urandom(999)})
    cordon.run(r"""printf '# \0\necho UNSEEN\n' | tee -a run.sh long photo new.sh >/dev/null
        head -c 999 /dev/urandom | tee program data >/dev/null; printf '\0' | tee -a program data
        chmod +x program""")
    assert hazards(cordon) == {"run.sh", "long", "new.sh", "program"}
    assert "run.sh" in refused(cordon, "apply") and "run.sh" in refused(
        cordon, "apply", "--branch=b"
    )
    shown = on_terminal(cordon, "diff")
    assert shown.count("+echo UNSEEN") == 3 and "\0" not in shown
    as_text = cordon("diff", "--text").stdout
    assert as_text.count("+echo UNSEEN") == 4 and "\0" not in as_text
    assert cordon.json("diff", "--peek")["text_patch"].count("+echo UNSEEN") == 3
    cordon.execute(["git", "apply"], input=cordon("diff", text=False).stdout, text=False)
    assert (cordon.workspace / "run.sh").read_bytes().endswith(b"\0\necho UNSEEN\n")


def test_a_rename_does_not_hide_that_text_became_binary(cordon):
    cordon.commit({"run.sh": lines(30)})
    cordon.run("mv run.sh go.sh; head -c 100 /dev/zero >> go.sh")
    assert hazards(cordon) == {"go.sh"} and "hazard: go.sh" in cordon("diff").stderr


def test_git_apply_takes_the_patch_of_large_files(cordon):
    big = "head -c 9000001 /dev/urandom >"
    cordon.host(f"for f in edited gone moved to-link; do {big} $f; done; seq 1500000 > text")
    cordon.commit({})
    before = read_tree(cordon.workspace)
    script = f"""date >> edited; rm gone to-link; mv moved there; ln -s text to-link; {big} new
        echo end >> text; head -c 9M /dev/zero > zeros; chmod +x edited"""
    cordon.run(script, "--name", "b")
    stat = cordon("diff", "--stat").stdout
    assert "7 files changed" in stat and "Bin 0 -> 9000001 bytes" in stat
    assert "Binary files" in on_terminal(cordon, "diff")
    patch = cordon("diff", text=False).stdout
    cordon.execute(["git", "apply"], input=patch, text=False)
    assert read_tree(cordon.workspace) == box_tree(cordon, "b")
    cordon.execute(["git", "apply", "-R", "--exclude=to-link"], input=patch, text=False)
    assert read_tree(cordon.workspace) | {"to-link": None} == before | {"to-link": None}


@pytest.mark.plain_build
@pytest.mark.parametrize("form", [[], ["--stat"]])
def test_the_diff_of_a_binary_fits_in_less_memory_than_the_file(cordon, form):
    cordon.run("head -c 100M /dev/urandom > big")
    limited = ["prlimit", f"--data={40 << 20}", cordon.program, "diff", *form]
    result = cordon.execute(["sh", "-c", '"$@" > ../patch', "sh", *limited])
    assert "left out" not in result.stderr
    assert (cordon.home / "patch").stat().st_size > (0 if form else 100 << 20)


@pytest.mark.plain_build
def test_a_file_of_too_many_lines_is_left_out_alone(cordon):
    cordon.commit({"a.txt": "1\n"})
    cordon.run("echo note >> a.txt; yes | head -n 20000000 > ids.txt")
    result = cordon("diff", code=1)
    assert "+note" in result.stdout and "left out: ids.txt: " in result.stderr
    assert " ids.txt: " in refused(cordon, "apply")
    cordon("apply", "--exclude", "ids.txt")
    assert set(read_tree(cordon.workspace)) == {"a.txt"}
    cordon("diff", "--name-status")
    cordon("apply")
    assert (cordon.workspace / "ids.txt").stat().st_size == 40_000_000
