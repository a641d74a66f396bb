"""The engine that the tests run on, what the manual says of it, and stand-ins that wrap it."""

import re
import shutil

from harness.machine import BUILD, CHECKOUT, require

# The release from which gVisor keeps one record for a file that has several names.
HARD_LINKS_MENDED = 20250820


def real_runsc():
    found = shutil.which("runsc", path=f"{BUILD}:/usr/local/bin:/usr/bin")
    require(found, "runsc: scripts/setup")
    return found


def runsc_release(machine):
    return int(re.search(r"\d{8}", machine.execute([real_runsc(), "--version"]).stdout)[0])


def engine_name(machine):
    if machine.tier != "gvisor":
        return machine.tier
    return "old gvisor" if runsc_release(machine) < HARD_LINKS_MENDED else "new gvisor"


def known_differences(machine, heading):
    """The rows of one table in the manual that hold for this engine, without their first cell."""
    page = (CHECKOUT / "docs/reference/compatibility.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [row.split(" | ") for row in re.findall(r"^\| (.*) \|$", section, re.M)]
    names = {"all", machine.tier, engine_name(machine)}
    return [rest for where, *rest in rows if names & set(where.split(", "))]


def runsc_with(machine, flag, replacement):
    """The flags of `cordon run` for the real runsc, with one of Cordon's own flags replaced."""
    script = f"""#!/bin/bash
        exec -a runsc "${{0%/*}}/gvisor-bin/runsc" "${{@/#{flag}/{replacement}}}"
    """
    wrapper = machine.write(machine.root / "engine/runsc", script, 0o755)
    machine.execute(["install", "-D", real_runsc(), wrapper.parent / "gvisor-bin/runsc"])
    return "--policy", machine.policy({"engines": {"runsc": str(wrapper)}})
