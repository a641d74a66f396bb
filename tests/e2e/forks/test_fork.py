"""A fork has its parent's files and rights, and from then on neither box affects the other."""

import json
import os
import subprocess

import pytest
from harness.asking import Asker, records
from harness.machine import CHECKOUT, wait_for
from harness.traffic import CURL, KEY, keyed
from harness.trees import box_folder, git, refused, statuses

pytestmark = pytest.mark.sanitized

# Prints what a fork must keep of each path.
DESCRIBE = r"""find . ~/own \( -type l -printf '%p %l\n' \) -o \( -type p -printf '%p %m\n' \) \
    -o \( -type f -printf '%p %m %n %s %T@\n' \) -o -printf '%p %m\n' | sort; cat a ~/own/note"""
WORK = """set -e; echo box > a; rm b; mkdir -p out/empty ~/own; echo built > out/o; ln out/o out/p
    ln -s /etc/passwd link; echo home > ~/own/note; chmod 751 a; touch -d 2001-02-03 a"""


def project(machine):
    machine.commit({".gitignore": "out/\ndeps/\n", "a": "a\n", "b": "b\n", "c": "c\n"})
    return machine


def inside(machine, name, script):
    return machine.run(script, "--name", name).stdout


def names(machine):
    return sorted(box["name"] for box in machine.json("ps", "--all"))


@pytest.mark.every_tier
def test_a_fork_has_its_parents_files_and_outlives_it(any_box):
    inside(project(any_box), "p", WORK + "; git commit -qam work")
    seen = inside(any_box, "p", DESCRIBE)
    digest = any_box.json("diff", "p")["digest"]
    any_box("fork", "p", "--name", "f")
    inside(any_box, "p", "echo later >> a; echo later >> ~/own/note")
    any_box("rm", "--force", "p")
    assert any_box.json("diff", "f")["digest"] == digest
    assert inside(any_box, "f", DESCRIBE) == seen
    assert inside(any_box, "f", "git log --format=%s; git fsck") == "work\nstart\n"
    any_box("apply", "f", "--branch", "won", "--accept", "link")
    assert git(any_box, "show won:a") == "box"


@pytest.mark.every_tier
def test_a_running_box_is_forked_as_it_is_now_and_goes_on(box):
    name = project(box).detach("sleep 1000")
    box("exec", name, "sh", "-c", "echo now > a")
    box("fork", name, "--name", "f")
    assert box("exec", name, "sh", "-c", "echo later > c; cat a").stdout == "now\n"
    assert [row["name"] for row in box.json("ps")] == [name]
    assert statuses(box, "f") == {"a": "modified"}


def test_layers_keep_their_removals_and_their_place(any_box):
    project(any_box).host("mkdir -p deps/p deps/q; cd deps; touch p/f q/f; seq 600 | xargs touch")
    inside(any_box, "p", "cd deps; rm 1 2; rm -r p; mkdir p; echo new > p/n; echo edit > q/f")
    assert (box_folder(any_box, "p") / "layer-0").exists()
    any_box("fork", "p", "--name", "f")
    assert statuses(any_box, "f", "--ignored") == statuses(any_box, "p", "--ignored") != {}
    script = "cd deps; ls | wc -l; ls p; cat q/f; rm 3"
    assert inside(any_box, "f", script) == inside(any_box, "p", script) == "600\nn\nedit\n"


def test_a_hostile_tree_is_copied_as_it_is_and_nothing_is_followed(any_box):
    canary = any_box.write(any_box.root / "outside/canary", "made-up canary")
    script = f"""set -e; ln -s {canary.parent} out; ln -s {canary} ~/link; mkfifo pipe ~/pipe
        truncate -s 1T sparse; mkdir -p shut/in; echo shut > shut/in/f; ln shut/in/f z
        chmod 0 z shut/in shut; mkdir -p $(printf 'd/%.0s' $(seq 300))"""
    inside(project(any_box), "p", script)
    any_box("fork", "p", "--name", "f")
    copy = box_folder(any_box, "f") / "copy"
    assert (copy / "out").is_symlink()
    assert (copy / "pipe").is_fifo() or any_box.tier == "gvisor"  # which keeps FIFOs in memory
    assert ((copy / "sparse").stat().st_size, (copy / "sparse").stat().st_blocks) == (2**40, 0)
    script = "stat -c '%a %h' z; chmod 700 shut shut/in z; cat shut/in/f; find d | wc -l"
    assert inside(any_box, "f", script) == "0 2\nshut\n300\n"
    assert os.listdir(canary.parent) == ["canary"]


def test_a_fork_that_fails_or_is_killed_leaves_no_box(cordon):
    deep = "import os\nfor _ in range(2100): os.mkdir('d'); os.chdir('d')"
    inside(project(cordon), "p", f'cd; python3 -c "{deep}"')
    assert "more than 2048 deep" in cordon("fork", "p", "--name", "f", code=1).stderr
    assert len(os.listdir(cordon.state / "boxes")) == 1
    inside(cordon, "p", "cd; mv d/$(printf 'd/%.0s' $(seq 100)) e; rm -r d")
    forking = cordon.start("fork", "p", "--name", "f")
    wait_for(lambda: len(list(cordon.state.glob("boxes/*/home/e"))) == 2)
    forking.kill()
    forking.wait()
    wait_for(lambda: names(cordon) == ["p"], "the half fork to go")
    assert len(os.listdir(cordon.state / "boxes")) == 1
    cordon("fork", "p", "--name", "f")


def test_the_index_and_unchanged_large_files_count_as_in_the_parent(cordon):
    project(cordon).host("truncate -s 600M large")
    inside(cordon, "p", "mkdir out; echo o > out/o; git add -f out/o; touch -r a t; echo A > a")
    inside(cordon, "p", "touch -r t a; rm t")
    cordon("fork", "p", "--name", "f")
    cordon("fork", "f", "--name", "g")
    changes = cordon.json("diff", "g")
    assert changes["left_out"] == [] and changes["digest"] == cordon.json("diff", "p")["digest"]
    assert statuses(cordon, "g") == {"a": "modified", "out/o": "added"}


def test_applied_work_stays_applied_and_only_its_own_box_undoes_it(cordon):
    inside(project(cordon), "p", "echo first > a")
    cordon("apply", "p")
    cordon("fork", "p", "--name", "f")
    assert statuses(cordon, "f") == {}
    assert "of its own" in refused(cordon, "undo", "f")
    inside(cordon, "f", "echo second >> a")
    assert "+second" in cordon("diff", "f").stdout
    cordon("apply", "f")
    cordon("undo", "f")
    assert (cordon.workspace / "a").read_text() == "first\n"
    refused(cordon, "undo", "f")
    cordon("rm", "--force", "f")
    cordon("undo", "p")
    assert (cordon.workspace / "a").read_text() == "a\n"


def test_a_fork_starts_from_any_checkpoint_even_one_before_a_sync(any_box):
    inside(project(any_box), "p", "echo first > a; git commit -qam first")
    first = any_box("checkpoint", "p").stdout.strip()
    any_box.commit({"c": "user\n"})
    any_box("sync", "p")
    inside(any_box, "p", "rm b; echo later > ~/note")
    for name, at in [("now", []), ("then", ["--at", first]), ("start", ["--at", "0"])]:
        any_box("fork", "p", "--name", name, *at)
    assert first in any_box("fork", "p", "--name", "never", "--at", "99", code=2).stderr
    assert statuses(any_box, "p") == {"a": "modified", "b": "deleted"}
    any_box("rm", "--force", "p")
    assert names(any_box) == ["now", "start", "then"]
    assert statuses(any_box, "now") == {"a": "modified", "b": "deleted"}
    assert (statuses(any_box, "then"), statuses(any_box, "start")) == ({"a": "modified"}, {})
    script = "cat a c ~/note; git log --format=%s; git status -s"
    assert inside(any_box, "then", script) == "first\nc\nlater\nfirst\nstart\n"
    assert inside(any_box, "start", script) == "a\nc\nlater\nstart\n"
    any_box("sync", "then")
    assert inside(any_box, "then", "cat a c") == "first\nuser\n"


def test_a_fork_has_lasting_grants_and_no_request_or_single_use_grant(cordon, upstream):
    asker = Asker(cordon, {"network": upstream.network("api.test", "other.test", "third.test")})
    lasting = asker.request("host", "api.test")
    cordon("approve", lasting)
    cordon("approve", asker.request("host", "other.test"), "--once")
    asker.request("host", "third.test")
    cordon("fork", asker.name, "--name", "f")
    fork = Asker(cordon, None, "--name", "f")
    assert (len(asker.pending()), fork.pending()) == (1, [])
    urls = ["https://api.test/", "https://other.test/"]
    assert [fork.status(url) for url in urls] == [200, 403]
    assert [asker.status(url) for url in urls] == [200, 200]
    cordon("grants", "--revoke", lasting)
    assert fork.status(urls[0]) == asker.status(urls[0]) == 403


def test_a_key_that_the_agent_saved_still_works_and_usage_and_roles_carry_over(cordon, upstream):
    rules = [{"host": "issues.test", "role": "source"}, {"host": "other.test", "role": "action"}]
    script = f"echo $KEY > ~/saved; {CURL} https://issues.test/"
    cordon.run(script, "--name", "p", "--policy", keyed(cordon, upstream, *rules))
    counts = dict.fromkeys(["estimated_requests", "cache_read_tokens", "cache_write_tokens"], 0)
    used = counts | {"model": "m", "requests": 1, "input_tokens": 7, "output_tokens": 3}
    cordon.write(box_folder(cordon, "p") / "usage.json", json.dumps({"models": [used]}))
    cordon("fork", "p", "--name", "f")
    cordon("fork", "f", "--name", "g")
    fork = Asker(cordon, None, "--name", "g")
    fork.sh(f'{CURL} -H "x-api-key: $(cat ~/saved)" https://api.test/')
    assert upstream.header("api.test", "x-api-key") == KEY
    assert "has read from a source" in fork.hold("https://other.test/", "-d x")[1]["summary"]
    assert cordon.json("usage", "g")["input_tokens"] == 7
    assert cordon.json("usage", "--all")["input_tokens"] == 7


def test_the_log_and_the_receipt_name_the_parent(cordon):
    inside(cordon, "p", "true")
    made = cordon.json("fork", "--name", "f")
    parents = records(cordon, "p")
    created, forked = records(cordon, "f")
    assert made == {"box": "f", "id": created["box"], "parent": "p"}
    assert (forked["parent"], forked["parent_name"]) == (parents[0]["box"], "p")
    assert parents[forked["parent_records"] - 1]["mac"] == forked["parent_head"]
    assert cordon.json("receipt", "f")["forked"]["parent"] == forked["parent"]
    assert cordon("logs", "f").stdout == ""


def test_a_name_is_needed_and_must_be_free(cordon):
    cordon.run("echo x > x", "--name", "p", "--workspace-mode", "none")
    cordon("fork", "p", code=2)
    cordon("fork", "p", "--name", "../f", code=2)
    assert "in use" in cordon("fork", "p", "--name", "p", code=1).stderr
    cordon("fork", "p", "--name", "f")
    assert (names(cordon), inside(cordon, "f", "ls")) == (["f", "p"], "x\n")


def test_a_box_of_the_first_release_forks(cordon):
    archive = CHECKOUT / "tests/samples/0.1-applied.tar.gz"
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    (record,) = cordon.state.glob("boxes/*/box.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"uid": cordon.uid}))
    cordon.own(cordon.home)
    cordon("fork", "sample", "--name", "f")
    cordon("rm", "--force", "sample")
    assert cordon.json("diff", "f")["digest"] == (cordon.home / "digest").read_text()
    cordon("apply", "f", "--into", ".", "--branch", "second", "--accept", "x.o")
    assert git(cordon, "show second:z/f") == "2"


def test_a_fork_does_not_fill_the_disk(new_machine):
    root = new_machine(as_root=True)
    script = f"""mkdir -p {root.state}; mount -t tmpfs -o size=60M,mode=700 tmpfs {root.state}
        c={root.program}; $c run --tier process --name p sh -c 'head -c 30M /dev/zero > ~/big'
        $c fork p --name f; echo "refused $?"; ls {root.state}/boxes | wc -l
        $c run --name p sh -c 'truncate -s 5M ~/big'; $c fork p --name f"""
    result = root.execute(["unshare", "--mount", "sh", "-c", script])
    assert result.stdout == "refused 1\n1\n" and "big: No space left" in result.stderr
