"""scripts/demo. The tour checks each of its own claims, and exits 1 at a false one."""

import os
import shutil
import subprocess

import pytest
from harness.machine import BUILD, CHECKOUT

IN_ORDER = [
    "FAILED (failures=1)",
    "cordon-placeholder-",
    "paste.test",
    "[checked] The upload was refused",
    "$ cordon pending",
    "$ cordon approve",
    "House rule",
    "[checked] Your files are as they were",
    "+    share, left_over = divmod(cents, guests)",
    "$ cordon apply",
    "[checked] Now the mend is in your project",
    "$ cordon audit verify",
    "$ cordon receipt verify",
]


def assert_whole_tour(output):
    rest = output
    for words in IN_ORDER:
        assert words in rest, f"{words!r} is missing, or out of order\n{output}"
        rest = rest.split(words, 1)[1]
    assert "demo-key-" not in output
    assert "\033" not in output


def test_the_demo_runs_with_no_terminal_and_leaves_nothing(tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "CORDON_BUILD": str(BUILD)}
    environment["CORDON_HOME"] = str(tmp_path / "own-state")
    done = subprocess.run(
        [CHECKOUT / "scripts/demo"],
        env=environment,
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert_whole_tour(done.stdout)
    assert not (tmp_path / "own-state").exists()


@pytest.fixture
def tour(cordon):
    """Runs the demo, but for its set-up, as an ordinary user with a copy of its files."""
    for folder in ("demo", "scripts"):
        cordon.own(shutil.copytree(CHECKOUT / folder, cordon.workspace / folder))
    scratch = cordon.write(cordon.root / "scratch/kept", "").parent

    def run(code):
        command = ["scripts/isolated", "/usr/bin/python3", "-Bu", "demo/tour.py"]
        environment = {"CORDON_BUILD": str(BUILD), "TMPDIR": str(scratch)}
        done = cordon.execute(command, env=environment, code=code)
        assert [path.name for path in scratch.iterdir()] == ["kept"]
        return done

    return run


def test_the_tour_works_for_an_ordinary_user(tour):
    assert_whole_tour(tour(code=0).stdout)


def test_the_tour_fails_when_a_claim_is_false(cordon, tour):
    policy = cordon.workspace / "demo/policy.yaml"
    allowed = "    - {host: paste.test}\n    - {host: model.test"
    policy.write_text(policy.read_text().replace("    - {host: model.test", allowed))
    assert "is not: The upload was refused" in tour(code=1).stderr
