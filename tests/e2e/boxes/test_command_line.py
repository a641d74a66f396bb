import json
import os

import pytest


def test_a_mistyped_verb_gets_a_suggestion(cordon):
    assert "did you mean `cordon version`?" in cordon("verison", code=2).stderr


def test_a_mistyped_flag_gets_a_suggestion(cordon):
    assert "did you mean --json?" in cordon("ps", "--jsno", code=2).stderr


def test_the_state_folder_is_private_and_has_a_format(cordon):
    assert cordon.json("ps", "--all") == []
    assert cordon.state.stat().st_mode & 0o777 == 0o700
    assert (cordon.state / "format").read_text() == "1\n"


def test_a_newer_state_folder_is_refused_untouched(cordon):
    cordon.write(cordon.state / "format", "2\n")
    assert "newer Cordon" in cordon("ps", code=1).stderr
    assert [path.name for path in cordon.state.iterdir()] == ["format"]


def test_help_with_a_verb_describes_that_verb(cordon):
    assert cordon("help", "run").stdout == cordon("run", "--help").stdout
    assert "rotate-key" in cordon("help", "secret").stdout


def test_the_version_comes_as_text_or_json(cordon):
    assert cordon("--version").stdout == f"cordon {cordon.json('version')['version']}\n"


def test_another_users_closed_home_gives_way_to_the_accounts_own(new_machine):
    root = new_machine(as_root=True)
    root.write(root.config / "policy.yaml", "tier: process\n")
    root.host("chmod 755 ../..; install -d -o nobody ../../state ../../work")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

    def tier():
        shown = root.execute(
            [*nobody, root.program, "policy", "show", "--json"],
            env={"CORDON_HOME": str(root.root / "state")},
            cwd=root.root / "work",
        )
        return json.loads(shown.stdout)["tier"]

    assert tier() == "process"
    root.home.chmod(0o700)
    assert tier() == "gvisor"


PRINTING_COMMANDS = [
    "--help",
    "--version",
    "ps --help",
    "ps",
    "ps --json",
    "diff job",
    "diff job --name-status",
    "audit job",
    "receipt job",
    "policy show",
    "secret --help",
    "token",
    "scan --help",
    "verify --help",
    "fleet --help",
    "run --tier process --detach -- true",
    "apply job --json",
    "rm job --force",
]


@pytest.mark.parametrize("command", PRINTING_COMMANDS)
def test_output_that_cannot_be_written_is_a_failure(new_machine, command):
    control, cordon = new_machine(), new_machine()
    if "job" in command:
        for machine in (control, cordon):
            machine.run("echo new > file", "--name", "job")
    assert control(*command.split()).stdout
    with open("/dev/full", "w") as full:
        said = cordon(*command.split(), stdout=full, code=125).stderr
    assert said.count("No space left on device") == 1


def test_the_command_in_a_box_fails_if_it_cannot_write_its_output(cordon):
    cordon.run("cordon --help")
    assert "No space left" in cordon.run("cordon --help > /dev/full", code=125).stderr


def test_a_reader_that_leaves_early_does_not_fail_a_diff(cordon):
    cordon.run("seq 100000 > file")
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "w") as closed:
        assert cordon("diff", stdout=closed).stderr == ""
