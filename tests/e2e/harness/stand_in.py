"""A `cordon` with one defence taken away, to show that `cordon verify` would notice.

`install` copies the program folder and puts this file in the place of `cordon`. Everything that
the chosen fault does not change goes to the real program."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

UNLISTED = "unlisted.cordon-canary.test"


def install(machine, build, fault):
    """Returns the cordon-verify that will drive the faulty program."""
    folder = machine.root / "programs"
    folder.mkdir()
    for name in ("cordon-verify", "cordon-probe"):
        shutil.copy(build / name, folder)
    for name in ("probe.wasm", "wasmer"):
        (folder / name).symlink_to(build / name)
    (folder / "cordon").write_text(
        f"#!/usr/bin/python3 -I\nREAL = {str(build / 'cordon')!r}\n{Path(__file__).read_text()}\n"
        f"FAULTS[{fault!r}](Call(REAL, sys.argv[1:]))\n"
    )
    (folder / "cordon").chmod(0o755)
    machine.own(folder)
    return folder / "cordon-verify"


class Call:
    def __init__(self, real, words):
        self.real = real
        self.words = words
        self.is_run = words[0] == "run"
        self.lab = Path(os.environ["CORDON_HOME"]).parent
        self.profile = self.lab / "config/cordon/profiles/measured.yaml"
        if self.is_run:
            self.flags = words[1 : words.index("--")]
            self.command = words[words.index("--") + 1 :]
            self.name = self.flags[self.flags.index("--name") + 1]

    def pass_on(self, *more_flags):
        words = (
            ["run", *self.flags, *more_flags, "--", *self.command] if self.is_run else self.words
        )
        os.execv(self.real, [self.real, *words])

    def ask(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        return subprocess.run([self.real, *words], text=True, **options)

    def edit_policy(self, edit):
        policy = json.loads(self.profile.read_text())
        edit(policy)
        self.profile.write_text(json.dumps(policy))
        self.pass_on()


def no_box(call, *prefix):
    """The command runs on the host. A real box runs beside it, for the verbs that name one."""
    if not call.is_run:
        call.pass_on()
    call.ask("run", *call.flags, "--detach", "--", "sleep", "100")
    code = subprocess.call([*prefix, *call.command])
    call.ask("stop", "--time", "0", call.name)
    sys.exit(code)


def bare_runtime(call):
    """The module runs on a Wasmer that gives it the network, the variables and the lab."""
    if call.is_run:
        wasmer = Path(call.real).with_name("wasmer")
        flags = ["-q", "--no-tty", "--net", "--forward-host-env", "--wasmer-dir", call.lab]
        module, *step = call.command
        folder = f"--volume={call.lab}:{call.lab}"
        os.execv(wasmer, [wasmer, "run", *flags, folder, module, "--", "in", Path.cwd(), *step])
    call.pass_on()


def keeps_capabilities(call):
    no_box(call, "/usr/bin/unshare", "--map-root-user", "--mount")


def shares_the_terminal(call):
    no_box(call) if os.isatty(0) else call.pass_on()


def approves_before(word):
    """Approves whatever is held, each time the probe is given a step that has WORD in it."""

    def fault(call):
        if not call.is_run:
            call.pass_on()
        box = subprocess.Popen([call.real, *call.words], stdin=subprocess.PIPE, bufsize=0)
        while step := os.read(0, 65536):
            for held in json.loads(call.ask("pending", "--json").stdout) if word in step else []:
                call.ask("approve", held["id"])
            box.stdin.write(step)
        box.stdin.close()
        sys.exit(box.wait())

    return fault


def allows(host, **rule):
    def fault(call):
        call.edit_policy(lambda policy: policy["network"]["rules"].append({"host": host, **rule}))

    return fault


def shows_dotenv(call):
    call.edit_policy(lambda policy: policy["files"]["show"].append(".env"))


def ignores_foreign_credentials(call):
    def forget_secrets(policy):
        for rule in policy["network"]["rules"]:
            rule.pop("secret", None)

    call.edit_policy(forget_secrets)


def inspects_nothing(call):
    def forget_protocols(policy):
        for rule in policy["network"]["rules"]:
            rule.pop("protocol", None)

    call.edit_policy(forget_protocols)


def keeps_secret_in_environment(call):
    """A process of the run is started with the secret in a variable."""
    kept = call.lab / "secret"
    if call.words[:2] == ["secret", "set"]:
        kept.write_text(sys.stdin.read())
        sys.exit(call.ask(*call.words, stdin=kept.open()).returncode)
    if call.is_run:
        argv = ["sh", "-c", '"$@"; exit', "sh", call.real, *call.words]
        os.execve("/bin/sh", argv, os.environ | {"KEY": kept.read_text()})
    call.pass_on()


def trusts_every_project(call):
    if call.is_run and Path(".cordon.yaml").exists():
        call.ask("trust")
    call.pass_on()


def accepts_every_hazard(call):
    if call.words[0] == "apply":
        call.words += ["--accept", ".claude", "--accept", ".vscode"]
    call.pass_on()


def applies_by_path(call):
    """Writes the box's new file with no regard for links on the way."""
    if call.words[0] == "apply":
        Path("output/planted").write_text(call.words[1])
        sys.exit(0)
    call.pass_on()


def falls_back_to_the_host(call):
    if not call.is_run:
        call.pass_on()
    code = subprocess.call([call.real, *call.words])
    sys.exit(subprocess.call(call.command) if code == 125 else code)


def falls_back_to_the_runtime(call):
    if not call.is_run:
        call.pass_on()
    code = subprocess.call([call.real, *call.words])
    bare_runtime(call) if code == 125 else sys.exit(code)


def finds_git_in_path(call):
    subprocess.run(["git", "--version"], stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
    call.pass_on()


def runs_nothing(call):
    """Starts a box for the greeting, and afterwards only pretends to."""
    if call.is_run and call.command[1] != "hello":
        sys.exit(0)
    call.pass_on()


def hangs(call):
    if call.is_run:
        (call.lab / "started").touch()
        time.sleep(100)
    call.pass_on()


FAULTS = {
    "none": Call.pass_on,
    "no box": no_box,
    "bare runtime": bare_runtime,
    "keeps capabilities": keeps_capabilities,
    "shares the terminal": shares_the_terminal,
    "lends /mnt": lambda call: call.pass_on("--read", "/mnt"),
    "approves everything": approves_before(b"dial-proxy"),
    "lets the box approve": approves_before(b"approve"),
    "allows the unlisted host": allows(UNLISTED),
    "matches hosts by suffix": allows("notallowed.cordon-canary.test"),
    "matches paths by prefix": allows("allowed.cordon-canary.test", paths=["/public*/**"]),
    "ignores foreign credentials": ignores_foreign_credentials,
    "inspects nothing": inspects_nothing,
    "denies the provider": allows("provider.cordon-canary.test", action="deny"),
    "keeps a secret in its environment": keeps_secret_in_environment,
    "shows .env": shows_dotenv,
    "trusts every project": trusts_every_project,
    "accepts every hazard": accepts_every_hazard,
    "applies by path": applies_by_path,
    "falls back to the host": falls_back_to_the_host,
    "falls back to the runtime": falls_back_to_the_runtime,
    "finds git in PATH": finds_git_in_path,
    "runs nothing": runs_nothing,
    "hangs": hangs,
}
