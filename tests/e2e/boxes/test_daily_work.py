"""What carries over from the user's shell, and which box a bare verb takes."""

import pytest
import yaml


def test_a_bare_verb_names_its_box_if_another_holds_work_or_runs(cordon):
    cordon.commit({"file": "old\n"})
    cordon.run("true", "--name", "idle")
    cordon.run("echo new > file", "--name", "work")
    assert cordon("diff").stderr == ""
    cordon.detach("sleep 999", "--name", "server")
    cordon.run("true", "--name", "glance")
    for verb in ("diff", "logs", "audit"):
        assert (
            "using box glance, the newest here; server is running; work holds unapplied work\n"
            in cordon(verb).stderr
        )
    assert cordon("diff", "glance").stderr == ""
    cordon("stop", "server")
    cordon("apply", "work")
    assert cordon("diff").stderr == ""


@pytest.mark.parametrize("spelling", ["project", "link"])
def test_an_active_virtual_environment_is_active_in_the_box(cordon, spelling):
    cordon.commit({".gitignore": ".venv\n"})
    cordon.host("python3 -m venv --without-pip .venv; ln -s project ../link; mkdir ../bin")
    venv = cordon.home / spelling / ".venv"
    active = {"PATH": f"{venv}/bin:{cordon.home}/bin:/usr/bin", "VIRTUAL_ENV": str(venv)}
    script = "python -c 'import sys; print(sys.prefix)'; echo $VIRTUAL_ENV; echo $PATH"
    prefix, variable, path = cordon.run(script, env=active).stdout.splitlines()
    assert prefix == variable == f"{cordon.workspace}/.venv"
    assert f"{cordon.home}/bin" not in path
    assert ".venv" not in cordon.run("echo $PATH $VIRTUAL_ENV").stdout


@pytest.mark.parametrize(
    ("prefix", "lent"),
    [(".local/share/uv/python/cpython-3.13", "~/.local/share/uv/python"), ("conda", "~/conda")],
)
def test_init_finds_uv_and_the_interpreter_of_a_virtual_environment(cordon, prefix, lent):
    cordon.commit({".gitignore": ".venv\n"})
    python = cordon.write(cordon.home / prefix / "bin/python3.13", "#!/bin/sh\necho python", 0o755)
    cordon.write(cordon.home / prefix / "lib/python3.13/os.py", "")
    uv = cordon.write(cordon.home / ".local/bin/uv", "#!/bin/sh\necho uv", 0o755)
    cordon.host(f"mkdir -p .venv/bin; ln -s {python} .venv/bin/python")
    cordon.env["PATH"] = f"{cordon.workspace}/.venv/bin:{uv.parent}:/usr/bin"
    cordon.run(".venv/bin/python || uv", code=127)
    cordon("init")
    written = yaml.safe_load((cordon.workspace / ".cordon.yaml").read_text())
    assert (written["extends"], written["files"]["read"]) == (["pypi"], ["~/.local/bin/uv", lent])
    cordon("trust")
    assert cordon.run("python; uv").stdout == "python\nuv\n"


def test_init_lends_nothing_for_a_link_that_leads_to_no_python(cordon):
    target = cordon.write(cordon.home / "private/bin/python3.13", "")
    cordon.host(f"mkdir -p .venv/bin; ln -s {target} .venv/bin/python")
    cordon("init")
    assert "private" not in (cordon.workspace / ".cordon.yaml").read_text()
