"""The cost of checkpoints and of a sync."""

import itertools
from collections.abc import Callable
from pathlib import Path

from files import FILES, repository
from lab import CORDON, Lab
from report import Figure, compare, in_turns, state

NUMBERS = itertools.count()


def edit() -> str:
    """A small edit, to another file each time."""
    number = next(NUMBERS) * 37 % FILES
    return f"echo '/* edit */' >> src/{number // 100}/{number}.c"


def after(prepare: Callable[[], object], sampler: Callable[[], float]) -> Callable[[], float]:
    def sample() -> float:
        prepare()
        return sampler()

    return sample


def checkpoint_megabytes(lab: Lab) -> float:
    return (
        int(lab.shell("du -ck .local/state/cordon/boxes/*/checkpoints", lab.home).split()[-2]) / 1e3
    )


def hundred_checkpoints(lab: Lab, root: Path, work: str, ending: str) -> None:
    with lab.box("--tier", "process", cwd=root) as box:
        before = checkpoint_megabytes(lab)
        for _ in range(100):
            lab.run([*box, "sh", "-c", edit() + ending])
            lab.run([CORDON, "checkpoint", box[-1]])
        state(work, Figure(work, [checkpoint_megabytes(lab) - before], "MB"), 5)


def on_tier(lab: Lab, root: Path, tier: str) -> None:
    status = lab.timed(["git", "status"], root)
    with lab.box("--tier", tier, cwd=root) as box:
        save, sync = (lab.timed([CORDON, verb, box[-1]]) for verb in ("checkpoint", "sync"))
        edited = after(lambda: lab.run([*box, "sh", "-c", edit()]), save)
        figures = in_turns({"Cordon": edited, "`git status`": status}, 15)
        compare(f"a checkpoint after one edit in 20,000 files, {tier}", figures, 2)
        commit = "; git -c gc.auto=0 commit -qam edit; sleep 1; git status"
        committed = after(lambda: lab.shell(edit() + commit, root), sync)
        syncs = {"Cordon": committed, "`git status`": status}
        compare(f"a sync of one commit into it, {tier}, running", in_turns(syncs, 15), 4)
        lab.run([CORDON, "stop", box[-1]])
        compare("the same, stopped", in_turns(syncs, 15), 4)


def run(lab: Lab) -> None:
    root = lab.folder("days")
    lab.shell(f"cp -a {repository(lab, FILES)}/. .; sleep 1; git status; sync", root)
    for tier in ("process", "gvisor"):
        on_tier(lab, root, tier)
    hundred_checkpoints(lab, root, "100 checkpoints of one small edit each", "")
    hundred_checkpoints(lab, root, "the same, each edit committed", "; git commit -qam edit")
