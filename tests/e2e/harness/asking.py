"""A box that stays up, and the person who answers it."""

import json

from harness.machine import wait_for

STATUS = "curl -s -o /dev/null -w %{http_code}"


class Asker:
    def __init__(self, cordon, policy=None, *flags):
        self.cordon = cordon
        if policy is not None:
            flags = ("--policy", cordon.policy(policy), *flags)
        self.name = cordon.detach("sleep 1000", *flags)

    def sh(self, script, **options):
        return self.cordon("exec", self.name, "--", "sh", "-c", script, **options)

    def begin(self, script):
        """Starts a script that will be held, and returns its process."""
        return self.cordon.start("exec", self.name, "--", "sh", "-c", script)

    def request(self, *words, **options):
        """The id that `cordon request WORDS` prints."""
        done = self.cordon("exec", self.name, "--", "cordon", "request", *words, **options)
        return done.stdout.strip()

    def status(self, url, options=""):
        return int(self.sh(f"{STATUS} {options} '{url}'", code=None).stdout)

    def pending(self):
        return [held for held in self.cordon.json("pending") if held["box"] == self.name]

    def held(self):
        """The one request that is held, once there is one."""
        [held] = wait_for(self.pending, "a held request")
        return held

    def hold(self, url, options=""):
        """Sends traffic that must ask. Returns the client's process, and the held request."""
        return self.begin(f"{STATUS} {options} '{url}'"), self.held()

    def restart(self):
        self.cordon("stop", "--time", "0", self.name)
        self.cordon.detach("sleep 1000", "--name", self.name)

    def records(self, event):
        return [record for record in records(self.cordon, self.name) if record["event"] == event]


def records(cordon, *box):
    return [json.loads(line) for line in cordon("audit", *box, "--json").stdout.splitlines()]


def outcome(process):
    """What a process that was held printed, once it has ended."""
    return process.communicate(timeout=60)[0]


def log_path(cordon, box):
    return cordon.state / "audit" / f"{records(cordon, box)[0]['box']}.jsonl"
