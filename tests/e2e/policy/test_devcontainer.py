"""What `cordon init` proposes from a devcontainer.json."""

import json

import pytest

EXAMPLE = """\ufeff// A comment.
{
    "image": "registry.test/base:1", /* another */
    "initializeCommand": "touch on-the-host",
    "features": {"registry.test/features/go:1": {}},
    "postCreateCommand": {
        "python": "pip install -r ${containerWorkspaceFolder}/requirements.txt // no comment",
        "words": ["sh", "./tools/set up.sh", "$HOME", "it's"],
    },
    "onCreateCommand": "sudo apt-get update && npm ci",
}
"""


def proposed(cordon):
    cordon("init")
    cordon("trust")
    return cordon.json("policy", "show")


@pytest.mark.parametrize("folder", [".devcontainer/", ".", ".devcontainer/python/"])
def test_its_image_and_commands_become_a_setup(cordon, folder):
    cordon.write(folder + "devcontainer.json", EXAMPLE)
    for name in ("requirements.txt", "package.json"):
        cordon.write(name, "")
    system = proposed(cordon)["system"]
    assert (system["image"], system["sudo"]) == ("docker://registry.test/base:1", False)
    assert system["setup"]["run"] == [
        "sudo apt-get update && npm ci",
        "pip install -r ${PWD}/requirements.txt // no comment",
        r"sh './tools/set up.sh' '$HOME' 'it'\''s'",
    ]
    assert system["setup"]["files"] == ["package.json", "requirements.txt"]
    assert system["setup"]["extends"] == ["apt", "npm", "pypi"]
    assert "`features` is not carried over" in (cordon.workspace / ".cordon.yaml").read_text()


def test_its_text_stays_text(cordon):
    text = 'a"\nfiles: {read: [/etc]}\r\x1b[2J\u2028\x85\u202e\U000e0001 # \\ \u00e9\t'
    cordon.write(".devcontainer.json", json.dumps({"image": text, "postCreateCommand": text}))
    policy = proposed(cordon)
    assert policy["files"]["read"] == [] and policy["system"]["setup"]["run"] == [text]
    assert "\x1b" not in (cordon.workspace / ".cordon.yaml").read_text()


@pytest.mark.parametrize("make", ["echo '{/*' >", "true >", "mkfifo", "ln -s ~/outside.json"])
def test_a_file_that_cannot_be_read_is_passed_over(cordon, make):
    cordon.write(cordon.home / "outside.json", EXAMPLE)
    cordon.host(f"{make} .devcontainer.json")
    assert "no set-up is proposed" in cordon("init").stderr
    assert "system:" not in (cordon.workspace / ".cordon.yaml").read_text()
