"""The cost of the copy, of the diff, and of working on files inside."""

import functools
import itertools
import random
from collections.abc import Callable
from pathlib import Path

from lab import CORDON, Lab
from report import compare, in_turns
from starting import plain_runsc

FILES = 20_000
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "unistd"))
STEPS = {
    "compiling 20 files": "for f in src/0/[1-2]?.c; do cc -c $f -o /tmp/o; done",
    "grep": "grep -r needle src",
    "`git status`": "git status",
}
WORK = "; ".join(STEPS.values())


def fill(folder: Path, count: int) -> None:
    numbers = random.Random(count)
    for index in range(count):
        if index % 100 == 0:
            (folder / str(index // 100)).mkdir(parents=True)
        body = "".join(f"int f{n}(void) {{ return {numbers.random()}; }}\n" for n in range(20))
        (folder / f"{index // 100}/{index}.c").write_text(f"{HEADERS}/* needle */\n{body}")


@functools.cache
def repository(lab: Lab, files: int, ignored: int = 0) -> Path:
    root = lab.folder(f"repository-{files}-{ignored}")
    fill(root / "src", files)
    fill(root / "node_modules", ignored)
    (root / ".gitignore").write_text("node_modules/\n")
    lab.shell("git init -q; git add -A; git -c gc.auto=0 commit -qm all; git gc -q; sync", root)
    # So that no file is as new as the index, which git would have to read again each time.
    lab.shell("sleep 1; touch .gitignore; git status", root)
    return root


def starting_on(lab: Lab, root: Path) -> Callable[[], float]:
    return lab.timed([CORDON, "run", "--tier", "process", "true"], root)


def copying(lab: Lab, root: Path) -> Callable[[], float]:
    copies = itertools.count()
    return lambda: lab.timed(["cp", "-a", str(root), f"{lab.folder('copies')}/{next(copies)}"])()


def diffing(lab: Lab, root: Path) -> Callable[[], float]:
    lab.run([CORDON, "run", "--tier", "process", "sh", "-c", "echo >> src/0/0.c"], root)
    return lab.timed([CORDON, "diff"], root)


def under_gvisor(lab: Lab, root: Path, scripts: dict[str, str], goal: float | None = None) -> None:
    with lab.box(cwd=root) as box, plain_runsc(lab, root) as peer:
        for work, script in scripts.items():
            ours, theirs = lab.self_timed(box, script), lab.self_timed(peer, script)
            compare(work, in_turns({"Cordon": ours, "runsc's defaults": theirs}, 5), goal)


def run(lab: Lab) -> None:
    root, cluttered = repository(lab, FILES), repository(lab, FILES, 200_000)
    starts = {
        "Cordon": starting_on(lab, root),
        "`cp -a`": copying(lab, root),
        "cluttered": starting_on(lab, cluttered),
    }
    plain, copy, clutter = in_turns(starts, 15)
    compare("start to exit on 20,000 files, process tier", [plain, copy], 1.0)
    plain.name = "without"
    compare("the same with 200,000 ignored files more", [clutter, plain], 1.1)
    diffs = {"Cordon": diffing(lab, root), "`git status`": lab.timed(["git", "status"], root)}
    compare("`diff` after one edit in it", in_turns(diffs, 15), 2)

    under_gvisor(lab, root, {"compile, grep and `git status`, gVisor": WORK}, 0.6)
    under_gvisor(lab, root, {f"of that, {name}": step for name, step in STEPS.items()})
    under_gvisor(lab, repository(lab, FILES // 10), {"grep on 2,000 files": STEPS["grep"]})
    with lab.box("--tier", "process", cwd=root) as box:
        on_host = WORK.replace("/tmp/o", f"{lab.home}/o")
        work = {"Cordon": lab.self_timed(box, WORK), "the host": lab.self_timed([], on_host, root)}
        compare("compile, grep and `git status`, process tier", in_turns(work, 9), 1.15)
