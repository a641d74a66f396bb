"""What a release stored opens whole in every later one. A folder in tests/samples is never edited:
a new format gets a new one. Its keys are made up."""

import json
import shutil
import subprocess

import pytest
from harness.machine import CHECKOUT
from harness.traffic import CURL
from harness.trees import git, lines

SAMPLES = sorted(path for path in (CHECKOUT / "tests/samples").iterdir() if path.is_dir())
# These hold repositories, which git cannot keep as folders.
APPLIED = sorted((CHECKOUT / "tests/samples").glob("*-applied.tar.gz"))


def update_record(machine, **fields):
    (record,) = machine.state.glob("boxes/*/box.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | fields))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request, cordon):
    """Makes the sample's state the machine's own, and gives the sample's folder."""
    sample = shutil.copytree(request.param, cordon.root / "sample")
    cordon.state.parent.mkdir(parents=True)
    (sample / "state").rename(cordon.state)
    # Git keeps no modes, and the box has to work on a folder that is here.
    for path in [cordon.state, *cordon.state.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    update_record(cordon, workspace=str(cordon.workspace), uid=cordon.uid)
    cordon.write("edited", "old\n")
    cordon.write("deleted", "gone\n")
    cordon.own(cordon.root)
    return sample


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_box_starts_again_and_its_work_applies(cordon, sample):
    (box,) = cordon.json("ps", "--all")
    assert (box["name"], box["state"], box["exit_code"]) == ("sample", "stopped", 3)
    assert cordon("logs", "sample").stdout == "output\n"
    assert cordon.run("cat ~/note added", "--name", "sample").stdout == "kept\nwork\n"
    assert cordon("diff", "--name-status").stdout == "A\tadded\nD\tdeleted\nM\tedited\n"
    cordon("apply")
    applied = {path.name: path.read_text() for path in cordon.workspace.iterdir()}
    assert applied == {"added": "work\n", "edited": "new\n"}


@pytest.mark.parametrize("archive", APPLIED, ids=lambda path: path.name)
def test_a_box_with_applies_keeps_its_digest_and_applies_and_undoes(cordon, archive):
    """It has gone to a branch and to the files, then failed to apply, and has more work."""
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    update_record(cordon, uid=cordon.uid)
    cordon.own(cordon.home)
    digest = (cordon.home / "digest").read_text()
    assert cordon.json("diff", "sample", "--peek")["digest"] == digest
    assert [entry["event"] for entry in cordon.json("receipt", "sample")["applies"]] == [
        "apply"
    ] * 2
    cordon("apply", "sample", "--into", ".", "--branch", "second", "--accept", "x.o")
    assert git(cordon, "show second:z/f") == "2"
    cordon("apply", "--digest", digest)
    assert (cordon.workspace / "new").read_text() == lines(9, 50)
    for _ in range(4):
        cordon("undo")
    assert (git(cordon, "status -s"), git(cordon, "branch")) == ("M a", "* main")
    assert (cordon.workspace / "a").read_text() == f"user\n{lines(9)}"
    cordon("audit", "verify")


def test_the_vault_gives_its_secret_under_the_stored_policy(cordon, sample, upstream):
    route = cordon.policy({"network": upstream.network("api.test")})
    cordon.run(
        f'{CURL} -H "x-api-key: $KEY" https://api.test/', "--name", "sample", "--policy", route
    )
    assert upstream.header("api.test", "x-api-key") == "made-up-sample-key"


def test_the_log_and_the_receipt_verify(cordon, sample):
    cordon("audit", "verify", "sample")
    assert "no.test" in cordon("audit", "sample").stdout
    key = (sample / "receipt.key").read_text()
    assert cordon("receipt", "key").stdout == key
    cordon("receipt", "verify", sample / "receipt.json", "--key", key.strip())


NEWER = {
    "state": ("format", b"1", ["ps"]),
    "vault": ("vault", b" 1", ["secret", "rm", "key"]),
    "master key": ("master*", b" 1", ["secret", "rm", "key"]),
    "log": ("audit/*.head", b"head 1", ["run", "--name", "sample", "true"]),
    "receipt": ("../../../../sample/receipt.json", b'"receipt": 1', ["receipt", "verify"]),
}


@pytest.mark.parametrize("kind", NEWER)
def test_a_newer_version_is_refused_untouched(cordon, sample, kind):
    pattern, version, command = NEWER[kind]
    (path,) = cordon.state.glob(pattern)
    if kind == "receipt":
        command = [*command, path, "--key", (sample / "receipt.key").read_text().strip()]
    newer = path.read_bytes().replace(version, version + b"0", 1)
    assert newer != path.read_bytes()
    path.write_bytes(newer)
    logs = contents(cordon.state / "audit")
    result = cordon(*command, code=None)
    assert result.returncode != 0 and "newer Cordon" in result.stderr
    assert path.read_bytes() == newer and contents(cordon.state / "audit") == logs


@pytest.mark.parametrize("archive", APPLIED, ids=lambda path: path.name)
def test_a_box_from_before_checkpoints_syncs_and_rewinds(cordon, archive):
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    update_record(cordon, uid=cordon.uid)
    cordon.own(cordon.home)
    cordon("apply", "sample", "--into", ".", "--exclude", ".")
    digest = cordon.json("diff", "--peek")["digest"]
    cordon.host("echo user > later; git add later; git commit -qm later")
    cordon("sync")
    assert cordon.run("git log --format=%s later", "--name", "sample").stdout == "later\n"
    cordon("rewind", "--to", "1")
    assert cordon.json("diff", "--peek")["digest"] == digest
    assert ".git stays as it is" in cordon("rewind", "--to", "0").stderr
    cordon.run("git fsck", "--name", "sample")


def test_a_box_with_checkpoints_and_syncs_opens_whole(cordon):
    """It has been applied and synced, and holds a large file as differences."""
    archive = CHECKOUT / "tests/samples/checkpoints-1.tar.gz"
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    update_record(cordon, uid=cordon.uid)
    cordon.own(cordon.home)
    assert cordon.json("history", "sample") == json.loads((cordon.home / "history").read_text())
    assert cordon("diff", "sample", "--name-status").stdout == "M\tbig\n"
    assert cordon("diff", "sample", "--from", "1", "--to", "4", "--", "big").stdout.endswith(
        "+end\n"
    )
    cordon("apply", "sample", "--into", ".", "--exclude", ".")
    assert "up to date" in cordon("sync").stderr
    cordon("rewind", "--to", "0")
    assert cordon.run("git log --format=%s; git status -s", "--name", "sample").stdout == "start\n"


def test_a_box_whose_branch_was_pushed_opens_whole(cordon):
    """Its commits have been shown, and it has a proposal."""
    archive = CHECKOUT / "tests/samples/shipped-1.tar.gz"
    subprocess.run(["tar", "xzf", archive, "-C", cordon.home], check=True)
    update_record(cordon, uid=cordon.uid)
    cordon.own(cordon.home)
    cordon.state.chmod(0o700)
    cordon.host("git init -q --bare ~/remote; git remote set-url origin ~/remote")
    cordon("apply", "sample", "--into", ".", "--exclude", ".")
    assert "already has" in cordon("apply", "sample", "--branch", "b", "--push").stderr
    assert len(json.loads(cordon("receipt", "sample").stdout)["shipped"]) == 2
    assert "cannot take back a push" in cordon("undo", "sample").stderr
