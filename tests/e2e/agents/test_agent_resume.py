"""The real agents go on with their conversations."""

import json

import pytest
from harness import models
from harness.machine import wait_for
from harness.terminal import Tmux
from real_agents import AGENTS, Session

pytestmark = pytest.mark.slow

FIRST_ANSWER = "The aardvark is mended."
FEEDBACK = '--help "me" $(touch ran)\nwith this'


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_resumes_a_headless_conversation_from_a_subfolder(new_machine, upstream, name):
    machine = new_machine()
    machine.commit({"part/file": ""})
    session = Session(machine, upstream, AGENTS[name], FIRST_ANSWER, "The badger too.")

    def was_asked_with_history(text, *history):
        wanted = [json.dumps(part)[1:-1] for part in (text, FIRST_ANSWER, *history)]
        return any(
            all(part in turn.text for part in wanted) for turn in session.model.asked("turn")
        )

    first = ["--name", "work", "--", *session.agent.headless, "Mend it"]
    machine(*session.start(), *first, cwd=machine.workspace / "part")
    assert "badger" in machine("resume", "work", "--message", FEEDBACK, cwd="/").stdout
    assert was_asked_with_history(FEEDBACK)

    with Tmux(machine) as tmux:
        tmux.command("cordon", "resume", "--message", "--and a third")
        wait_for(lambda: was_asked_with_history("--and a third", FEEDBACK), "the third request")
        # Only the agent's own screen shows the first answer.
        tmux.see(FIRST_ANSWER)
        tmux.see(models.DONE)
        assert "auto mode" not in tmux.screen()
        machine("stop", "work", "--time", "0")
    assert machine.json("diff")["changes"] == []
