"""One named box that a test returns to, whether it is running or stopped."""

from harness.trees import box_tree, statuses

GIT_STATE = (
    "git symbolic-ref -q HEAD; git show-ref --head; git ls-files -sv; git stash list; git status -s"
)


class Resident:
    def __init__(self, machine, name="work"):
        self.machine = machine
        self.name = name
        self.is_running = False

    def __call__(self, verb, *arguments, **options):
        """cordon VERB NAME ARGUMENTS"""
        return self.machine(verb, self.name, *arguments, **options)

    def json(self, verb, *arguments, **options):
        return self.machine.json(verb, self.name, *arguments, **options)

    def sh(self, script, *flags):
        """Runs a script in the box, which a stopped box starts for, and gives its output."""
        if self.is_running:
            return self("exec", "--", "sh", "-ec", script).stdout
        return self.machine.run(f"set -e\n{script}", "--name", self.name, *flags).stdout

    def start(self, *flags, script="exec sleep 1000"):
        self.machine.detach(script, "--name", self.name, *flags)
        self.is_running = True
        return self

    def stop(self):
        self("stop", "--time", "0")
        self.is_running = False

    def checkpoint(self, *flags):
        return int(self("checkpoint", *flags).stdout)

    def numbers(self):
        return [row["number"] for row in self.json("history")]

    def tree(self):
        return box_tree(self.machine, self.name)

    def changes(self, *arguments):
        return statuses(self.machine, self.name, *arguments)

    def log(self):
        return self.sh("git log --format=%s").split("\n")[:-1]
