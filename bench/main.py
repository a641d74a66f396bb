"""Prints the benchmarks as a Markdown table. scripts/bench sets up and runs this."""

import argparse
import os
import platform
import re
from pathlib import Path

import days
import egress
import files
import growth
import inspection
import pool
import starting
from lab import RUNSC, Lab
from report import HEADER

GROUPS = {
    "start": starting.run,
    "setup": starting.run_setup,
    "microvm": starting.run_microvm,
    "pool": pool.run,
    "files": files.run,
    "days": days.run,
    "egress": egress.run,
    "inspection": inspection.run,
    "growth": growth.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
    chosen = parser.parse_args().groups or list(GROUPS)
    if unknown := set(chosen) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unknown"]
    with Lab() as lab:
        runsc = lab.run([RUNSC, "--version"]).splitlines()[0]
        print(f"{os.cpu_count()} cores of {processor[0]}, Linux {platform.release()}, {runsc}\n")
        print(HEADER, flush=True)
        for name in chosen:
            GROUPS[name](lab)


if __name__ == "__main__":
    main()
