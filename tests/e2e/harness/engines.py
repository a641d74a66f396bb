"""The runsc that the tests run on, and stand-ins that wrap it."""

import re
import shutil

from harness.machine import BUILD, require

# The release from which gVisor keeps one record for a file that has several names.
HARD_LINKS_MENDED = 20250820


def real_runsc():
    found = shutil.which("runsc", path=f"{BUILD}:/usr/local/bin:/usr/bin")
    require(found, "runsc: scripts/setup")
    return found


def runsc_release(machine):
    return int(re.search(r"\d{8}", machine.execute([real_runsc(), "--version"]).stdout)[0])


def runsc_with(machine, flag, replacement):
    """The flags of `cordon run` for the real runsc, with one of Cordon's own flags replaced."""
    script = f"""#!/bin/bash
        exec -a runsc "${{0%/*}}/gvisor-bin/runsc" "${{@/#{flag}/{replacement}}}"
    """
    wrapper = machine.write(machine.root / "engine/runsc", script, 0o755)
    machine.execute(["install", "-D", real_runsc(), wrapper.parent / "gvisor-bin/runsc"])
    return "--policy", machine.policy({"engines": {"runsc": str(wrapper)}})
