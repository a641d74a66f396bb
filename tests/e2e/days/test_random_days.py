"""Random edits on both sides, mixed with sync, checkpoint, rewind, fork and apply.

Each edit writes a new word in a place of its own: a line of a shared file, or a new file. So no two
edits conflict, and the model is a set of words for each tree. CORDON_SEQUENCES sets how many run.
"""

import os
import random
import re

import pytest
from harness.days import Resident
from harness.trees import read_tree

STEPS = 45
SHARED = ["one", "src/two", "src/deep/three"]
WORD = re.compile(r"\b(?:user|box)\d+\b")
GIT_STATE = "git symbolic-ref -q HEAD; git rev-parse HEAD; git ls-files -s"


def words_in(tree):
    return {word for _, content in tree.values() for word in WORD.findall(content.decode())}


def by_user(words):
    return {word for word in words if word.startswith("user")}


class Days:
    def __init__(self, machine, seed):
        self.machine = machine
        self.random = random.Random(seed)
        self.step = 0
        places = "".join(f"place {n}\n" + f"gap {n}\n" * 2 for n in range(STEPS))
        machine.commit({path: f"{path}\n{places}" for path in SHARED})
        first = Resident(machine, "box-0")
        # For each box, its words, and its files and git at each checkpoint.
        self.words = {first: set()}
        self.saved = {first: {0: self.look(first)}}
        self.users = set()
        # A word that a rewind took from any box may also be taken from the others, by an apply.
        self.retracted = set()

    def look(self, box):
        git = box.sh(GIT_STATE)
        return box.tree(), git

    def edit(self, who):
        word = f"{who}{self.step}"
        if self.random.random() < 0.3:
            script = f"mkdir -p new; seq -f '{word} %g' 3 > new/{word}"
        else:
            script = f"sed -i 's/^place {self.step}$/{word}/' {self.random.choice(SHARED)}"
        ending = self.random.choice(["", "; git add -A", "; git add -A; git commit -qm edit"])
        return word, script + ending

    def user_edits(self, _):
        word, script = self.edit("user")
        self.machine.host(script)
        self.users.add(word)

    def user_deletes(self, _):
        own = sorted(self.machine.workspace.glob("new/user*"))
        if own:
            path = self.random.choice(own)
            path.unlink()
            self.users.remove(path.name)

    def user_moves_on(self, _):
        amend = "git add -A; git commit -q --amend --allow-empty -m amended"
        self.machine.host(self.random.choice([f"git switch -qc branch-{self.step}", amend]))

    def box_edits(self, box):
        word, script = self.edit("box")
        box.sh(script)
        self.words[box].add(word)

    def start_or_stop(self, box):
        box.stop() if box.is_running else box.start()

    def sync(self, box):
        box("sync")
        self.words[box] = self.words[box] - by_user(self.words[box]) | self.users
        head = self.machine.host("git rev-parse HEAD").stdout.strip()
        box.sh(f"git merge-base --is-ancestor {head} HEAD")

    def checkpoint(self, box):
        state = self.look(box)
        self.saved[box][box.checkpoint()] = state

    def go_back(self, box, number):
        assert self.look(box) == self.saved[box][number]
        words = words_in(box.tree())
        lost = self.words[box] - words
        self.retracted |= lost - by_user(lost)
        self.words[box] = words

    def rewind(self, box):
        if box.is_running:
            box.stop()
        state, number = self.look(box), self.random.choice(sorted(self.saved[box]))
        self.saved[box][box.json("rewind", "--to", number)["from"]] = state
        self.go_back(box, number)

    def fork(self, box):
        new = Resident(self.machine, f"box-{self.step + 1}")
        number = self.random.choice([None, *sorted(self.saved[box])])
        box("fork", "--name", new.name, *([] if number is None else ["--at", number]))
        self.words[new], self.saved[new] = set(self.words[box]), dict(self.saved[box])
        if number is not None:
            self.go_back(new, number)

    def apply(self, box):
        box("diff")
        box("apply")
        self.users |= self.words[box] - by_user(self.words[box])
        assert box.changes() == {}

    def check(self, box):
        assert words_in(box.tree()) - self.retracted == self.words[box] - self.retracted
        found = words_in(read_tree(self.machine.workspace))
        assert found - self.retracted == self.users - self.retracted
        changed = re.findall(r"^[-+].*", box("diff", "--peek").stdout, re.MULTILINE)
        assert not by_user(WORD.findall("\n".join(changed)))
        self.words[box] = words_in(box.tree())

    def live(self):
        weights = {self.user_edits: 4, self.box_edits: 5, self.sync: 4, self.apply: 2}
        weights |= {self.checkpoint: 2, self.rewind: 2, self.fork: 1, self.start_or_stop: 1}
        weights |= {self.user_deletes: 1, self.user_moves_on: 1}
        for self.step in range(STEPS):  # noqa: B020
            (action,) = self.random.choices(list(weights), list(weights.values()))
            box = self.random.choice(list(self.words))
            print(self.step, action.__name__, box.name)
            action(box)
            self.check(box)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CORDON_SEQUENCES", "5"))))
def test_no_edit_is_lost_and_the_diff_never_holds_the_users_work(cordon, seed):
    Days(cordon, seed).live()
