"""Where cordon-wasm, which parses a hostile module, may run."""

import pytest
from harness.machine import BUILD, require
from harness.traffic import replace_program

pytestmark = pytest.mark.slow


@pytest.fixture
def wasm(new_machine):
    require((BUILD / "wasmer").exists(), "Wasmer: scripts/setup --all-tiers")
    machine = new_machine("wasm")
    machine.write("tool.wasm", "text")
    return machine


def refusal(machine):
    return machine("run", "--tier", "wasm", "--", "tool.wasm", code=125).stderr


def test_it_runs_in_the_box_and_refuses_to_on_the_host(wasm):
    assert "is no WebAssembly module" in refusal(wasm)
    done = wasm.host(f"{BUILD}/cordon-wasm tool.wasm 2>&1; echo $?")
    assert "only inside a box" in done.stdout and done.stdout.endswith("\n2\n")


def test_its_crash_is_a_refusal(wasm):
    replace_program(wasm, "cordon-wasm", "#!/bin/sh\nkill -KILL $$\n")
    assert "cordon-wasm ended with 137" in refusal(wasm)


def test_a_box_of_another_tier_lacks_it(cordon):
    script = "test -e /run/cordon-bin/cordon && ! test -e /run/cordon-engine/rewriter"
    cordon("run", "--tier", "process", "--", "sh", "-c", script)
