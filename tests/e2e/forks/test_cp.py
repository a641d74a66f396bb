"""`cordon cp` moves plain files between a box and the host, and nothing else."""

import os
import signal
import stat

import pytest
from harness.asking import records
from harness.machine import wait_for
from harness.trees import box_folder, read_tree, refused, statuses

pytestmark = pytest.mark.sanitized

TREE = """set -e; mkdir -p d/sub d/empty; echo one > d/f; echo two > d/sub/g; chmod 755 d/f
    ln -s ../f d/sub/link; echo home > ~/note"""
COPIED = {"f": (True, b"one\n"), "sub/g": (False, b"two\n"), "sub/link": ("link", b"../f")}


@pytest.fixture(params=["stopped", "running"])
def state(request):
    return request.param


def prepare(machine, state, script):
    """Makes the box `b`, and gives a function that runs a script in it."""

    def inside(script):
        if state == "running":
            return machine("exec", "b", "sh", "-c", script).stdout
        return machine.run(script, "--name", "b").stdout

    if state == "running":
        machine.detach("sleep 1000", "--name", "b")
    inside(script)
    return inside


def outside(machine):
    return machine.write(machine.root / "out/mine", "mine\n").parent


@pytest.mark.every_tier
def test_files_go_out_of_a_box_and_into_it(any_box, state):
    inside, out = prepare(any_box, state, TREE), outside(any_box)
    any_box("cp", "b:d", out)
    any_box("cp", "b:~/note", out / "renamed")
    assert read_tree(out / "d") == COPIED and (out / "d/empty").is_dir()
    assert ((out / "renamed").read_text(), (out / "renamed").stat().st_uid) == (
        "home\n",
        any_box.uid,
    )
    any_box("cp", out / "d", "b:new/back")
    any_box("cp", out / "mine", "b:~")
    any_box("cp", out / "mine", "b:d/f")
    script = "cat new/back/sub/link ~/mine d/f; ls new/back; echo more >> new/back/f"
    assert inside(script) == "one\nmine\nmine\nempty\nf\nsub\n"
    copies = [record for record in records(any_box, "b") if record["event"] == "copy"]
    assert [(copy["direction"], copy["files"]) for copy in copies[:3]] == [
        ("out", 3),
        ("out", 1),
        ("in", 3),
    ]


def test_destinations_are_read_as_docker_reads_them(cordon, state):
    prepare(cordon, state, TREE)
    out = outside(cordon)
    cordon("cp", "b:d", out / "named")
    cordon("cp", ":d/.", out)
    cordon("cp", f"b:{cordon.workspace}/d/sub/../f", out / "empty")
    assert read_tree(out / "named") == COPIED
    assert sorted(os.listdir(out)) == ["empty", "f", "mine", "named", "sub"]
    assert os.listdir(out / "empty") == ["f"]
    for source, dest in [("b:d/f", "missing/"), ("b:d", "missing/x"), ("b:missing", ".")]:
        assert "missing" in refused(cordon, "cp", source, dest)
    for words in [("a", "b"), ("b:a", "b:c"), ("b:d", "-"), ("b:d",)]:
        cordon("cp", *words, code=2)
    cordon("cp", f"{out}/named/.", "b:d/empty")
    cordon("cp", f"{out}/named/sub/", "b:d/empty/sub")
    cordon("cp", out / "mine", "b:made/")
    assert {"d/empty/f", "d/empty/sub/sub/g", "made/mine"} <= set(statuses(cordon))
    assert "no folder" in cordon("cp", out, "b:d/f", code=1).stderr


def test_only_a_running_box_offers_its_other_folders(box):
    prepare(box, "running", "echo scratch > /tmp/t")
    box("cp", "b:/tmp/t", ".")
    box("cp", "t", "b:/var/tmp")
    assert box("exec", "b", "cat", "/var/tmp/t").stdout == "scratch\n"
    box("cp", "t", "b:/usr/t", code=1)
    box("stop", "--time", "0", "b")
    assert "not running" in refused(box, "cp", "b:/etc/passwd", ".")
    assert "not running" in box("cp", "t", "b:/tmp", code=1).stderr


def test_nothing_is_replaced_without_force_and_no_link_of_the_users_is_followed(cordon):
    prepare(cordon, "stopped", TREE)
    out = outside(cordon)
    cordon.host(f"mkdir d; ln -s {out}/mine d/f; ln -s {out} d/sub")
    assert "d/f: it exists" in refused(cordon, "cp", "b:d", ".")
    cordon("cp", "b:d", ".", "--force")
    assert read_tree(cordon.workspace / "d") == COPIED
    assert read_tree(out) == {"mine": (False, b"mine\n")}
    cordon.host("rm d/f; mkdir d/f")
    assert "never replaced" in refused(cordon, "cp", "b:d", ".", "--force")


def test_what_a_box_planted_stays_behind(any_box, state):
    out = outside(any_box)
    any_box.host(f"mkdir {out}/d; ln -s .. {out}/d/users")
    script = f"""{TREE}; cd d; ln -s {out}/mine absolute; ln -s ../mine up; ln -s . here
        ln -s here/../mine around; ln -s users/mine through; mkfifo pipe; chmod 6777 f
        mkdir -p sub/.git; echo x > sub/.git/config; ln -s sub/.git/config into"""
    prepare(any_box, state, script)
    result = any_box.json("cp", "b:d", out, umask=0o022)
    links = {"here": ("link", b"."), "users": ("link", b"..")}
    assert read_tree(out / "d") == COPIED | links and not (out / "d/sub/.git").exists()
    assert not (out / "d/pipe").exists() and stat.S_IMODE((out / "d/f").stat().st_mode) == 0o755
    left = ["d/absolute", "d/around", "d/into", "d/sub/.git", "d/through", "d/up"]
    assert sorted(entry["path"] for entry in result["left_out"]) == left
    for path in ["d/pipe", "d/absolute", "d/sub/.git"]:
        refused(any_box, "cp", f"b:{path}", ".")


def test_a_planted_link_leads_no_copy_out_of_the_box(any_box, state):
    out = outside(any_box)
    prepare(any_box, state, f"ln -s {out} folder; ln -s {out}/mine file; mkfifo pipe")
    refused(any_box, "cp", "b:folder/mine", ".")
    source = any_box.write("source", "new\n")
    for dest in ["folder", "folder/mine", "folder/new", "file"]:
        any_box("cp", source, f"b:{dest}", code=1)
    any_box("cp", source, "b:pipe")
    assert read_tree(out) == {"mine": (False, b"mine\n")}


def test_a_hazard_in_a_folder_enters_the_project_only_by_force(cordon):
    prepare(cordon, "stopped", "mkdir -p d/.vscode; echo x > d/.vscode/tasks.json; echo x > .envrc")
    assert "an editor may run" in refused(cordon, "cp", "b:d", ".")
    assert "hazard: d/.vscode/tasks.json" in cordon("cp", "b:d", outside(cordon)).stderr
    assert "hazard: .envrc" in cordon("cp", "b:.envrc", ".").stderr
    cordon("cp", "b:d", ".", "--force")
    assert (cordon.workspace / "d/.vscode/tasks.json").exists()


def test_hidden_files_enter_a_box_only_by_name(cordon):
    inside = prepare(cordon, "stopped", "true")
    for name in [".env", ".git/config", "plain"]:
        cordon.write(f"d/{name}", "KEY=made-up\n")
    assert "left out: .env" in cordon("cp", "d", "b:").stderr
    assert inside("ls -A d") == "plain\n"
    cordon("cp", "d/.env", "b:d")
    assert inside("ls -A d") == ".env\nplain\n"
    assert "refused" in cordon("cp", cordon.state / "master.key", "b:", code=1).stderr


def test_a_layer_is_read_as_the_box_sees_it(any_box, state):
    any_box.commit({".gitignore": "deps/\n", "app/main": ""})
    any_box.host("mkdir -p app/deps/p; cd app/deps; echo K=1 > .env; touch p/f $(seq 600)")
    script = "cd app/deps; rm -r 1 p; mkdir p; touch p/new; echo edit > 2; cd ../..; mv app moved"
    any_box.run(script, "--name", "b")
    assert (box_folder(any_box, "b") / "layer-0").exists()
    inside, out = prepare(any_box, state, "true"), outside(any_box)
    any_box("cp", "b:moved", out)
    any_box("cp", "b:moved/deps/3", out)
    found = read_tree(out / "moved/deps")
    assert set(found) == {"p/new", *map(str, range(2, 601))} and found["2"][1] == b"edit\n"
    any_box("cp", out / "mine", "b:moved/deps", code=int(state == "stopped"))
    assert inside("ls moved/deps | wc -l") == ("600\n" if state == "stopped" else "601\n")


def test_a_copy_past_a_limit_leaves_nothing(cordon, state):
    deep = "mkdir -p $(printf 'd/%.0s' $(seq 300))"
    prepare(cordon, state, f"truncate -s 1T huge; truncate -s 1G holes; {deep}")
    assert "limit of 16G" in refused(cordon, "cp", "b:huge", ".")
    assert "256 deep" in refused(cordon, "cp", "b:d", ".")
    cordon("cp", "b:holes", ".")
    holes = (cordon.workspace / "holes").stat()
    assert (holes.st_size, holes.st_blocks) == (2**30, 0)


def test_ctrl_c_leaves_nothing_though_the_box_does_not_answer(cordon):
    prepare(cordon, "running", "seq 20000 | xargs touch")
    stopper = "while :; do kill -STOP -1; done"
    cordon("stop", "--time", "0", "b")
    cordon.detach(stopper, "--name", "b")
    copying = cordon.start("cp", "b:.", ".")
    wait_for(lambda: os.listdir(cordon.workspace), "the staging folder")
    copying.send_signal(signal.SIGINT)
    assert (copying.wait(), os.listdir(cordon.workspace)) == (-signal.SIGINT, [])


def test_work_that_a_copy_replaces_is_in_a_checkpoint(cordon, state):
    cordon.commit({"f": "mine\n"})
    inside = prepare(cordon, state, "echo work > f")
    cordon("cp", "f", "b:")
    assert inside("cat f") == "mine\n"
    assert "+work" in cordon("diff", "b", "--from", "0", "--to", "1").stdout


def test_force_replaces_no_file_that_was_hidden_from_the_box(cordon):
    for path in (".env", ".npmrc", "plain"):
        cordon.write(path, "//r.test/:_authToken=made-up\nTOKEN=made-up\n")
    cordon.run("echo box | tee -a .env .npmrc plain", "--name", "b")
    for source in (".env", ".npmrc", "."):
        assert "hidden from the box" in refused(cordon, "cp", f"b:{source}", ".", "--force")
    cordon("cp", "b:plain", ".", "--force")
    cordon("cp", "b:.npmrc", "theirs")


def test_a_copy_into_a_box_hides_what_its_start_would(cordon):
    cordon.commit({".gitignore": "envs\nprod.yml\n", "config/plain": "1\n"})
    cordon.write(".cordon.yaml", "files: {hide: [config/prod.yml]}\n")
    cordon.run("true", "--name", "b")
    cordon.write("app/envs/real", "TOKEN=made-up\n")
    cordon.host("""set -e; ln -s envs/real app/.env; echo 1 > app/plain
        git worktree add -q ../other; echo secret > ../other/config/prod.yml""")
    cordon("cp", "app", "b:")
    cordon("cp", "../other/config", "b:copied")
    found = cordon.run("find app copied -type f", "--name", "b").stdout
    assert found.split() == ["app/plain", "copied/plain"]


def test_a_copy_from_above_reaches_neither_the_policy_nor_a_hazard_in_the_project(cordon):
    paths = ["policy/.config/cordon/policy.yaml", "hazard/project/.envrc", "plain/project/notes"]
    cordon.run("; ".join(f"mkdir -p $(dirname {p}); echo > {p}" for p in paths), "--name", "b")
    assert "configuration" in refused(cordon, "cp", "b:policy/.", cordon.home, "--force")
    assert not (cordon.config / "policy.yaml").exists()
    assert ".envrc" in refused(cordon, "cp", "b:hazard/.", cordon.home)
    cordon("cp", "b:plain/.", cordon.home)
    assert (cordon.workspace / "notes").exists()
