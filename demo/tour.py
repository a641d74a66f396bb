"""A tour of Cordon's main job, with the real programs. scripts/demo runs it.

Each command that it shows is run as shown, and each claim is checked: a false one ends the tour.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterable
from pathlib import Path

from servers import RUN_TESTS, Servers

HERE = Path(__file__).resolve().parent
WIDTH = 96
PATIENCE_SECONDS = 120
RUN = "cordon run --policy ~/policy.yaml -- python3 ~/agent/agent.py 'Mend the failing test'"
COLOUR = sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def styled(code: int, text: str) -> str:
    return f"\033[{code}m{text}\033[0m" if COLOUR else text


def heading(title: str, explanation: str) -> None:
    print(f"\n{styled(1, f'== {title}')}\n{textwrap.fill(explanation, WIDTH)}\n")


def require(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"demo: FAILED. This should be true, and is not: {claim}")


def confirm(holds: object, claim: str) -> None:
    require(holds, claim)
    print(styled(32, f"[checked] {claim}"))


def quietly(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, text=True, stdout=subprocess.PIPE).stdout


def start(command: str) -> "subprocess.Popen[str]":
    print(styled(36, f"$ {command}"))
    return subprocess.Popen(
        command,
        shell=True,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def show(command: str) -> str:
    process = start(command)
    output = process.communicate()[0]
    print(textwrap.indent(output, "  "), end="")
    require(process.returncode == 0, f"`{command}` succeeds")
    return output


def relay(lines: Iterable[str], until: str | None = None) -> str:
    """Shows what the box prints, up to the line that holds UNTIL."""
    seen = ""
    for line in lines:
        seen += line
        margin = "  | " + line[: len(line) - len(line.lstrip(" "))]
        rows = textwrap.wrap(line.strip(), WIDTH - len(margin), break_on_hyphens=False)
        print(margin + f"\n{margin}".join(rows))
        if until and until in line:
            break
    return seen


def move_in(home: Path, key: str) -> None:
    """Makes HOME the home of a new user, who has an agent, a key, a policy and a project."""
    build = Path(os.environ["CORDON_BUILD"])
    for folder in ("bin", "agent"):
        (home / folder).mkdir()
    (home / "bin/cordon").symlink_to(build / "cordon")
    shutil.copy(HERE / "agent.py", home / "agent")
    shutil.copy(HERE / "policy.yaml", home)
    shutil.copytree(HERE / "project", home / "project", ignore=shutil.ignore_patterns("__*"))
    (home / "key.txt").write_text(key + "\n")
    (home / ".gitconfig").write_text("[user]\nname = Demo\nemail = demo@example.test\n")
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=f"{home}/bin:/usr/bin:/bin", LANG="C.UTF-8")
    os.chdir(home / "project")
    quietly("git init -q -b main && git add . && git commit -q -m 'Split bills'")


def prepare() -> None:
    heading("1. A project with a failing test", "We want an agent to mend it, and do not trust it.")
    show("cat bill.py")
    confirm("FAILED" in show(RUN_TESTS), "A test fails.")
    heading(
        "2. A key in the vault, and a policy",
        "The agent needs a key for its model. The key goes into Cordon's vault, and the policy "
        "says where it may be sent. The agent must ask before it reads the wiki.",
    )
    show("cordon secret set model < ~/key.txt && rm ~/key.txt")
    show("cat ~/policy.yaml")


def held_request(box: "subprocess.Popen[str]") -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (pending := json.loads(quietly("cordon pending --json"))):
        require(box.poll() is None and time.monotonic() < deadline, "A request is held.")
        time.sleep(0.1)
    return str(pending[0]["id"])


def supervise(box: "subprocess.Popen[str]", servers: Servers) -> None:
    assert box.stdout
    said = relay(box.stdout, until="cordon approve")
    request = held_request(box)
    keys = {visit.key for visit in servers.visits_to("model.test")}
    print()
    confirm(
        "cordon-placeholder-" in said and servers.key not in said,
        "The agent has only a placeholder.",
    )
    confirm(
        keys == {servers.key}, "The model got the real key: Cordon swapped it in, outside the box."
    )
    confirm(
        not servers.visits_to("paste.test"), "The upload was refused: the paste site saw nothing."
    )
    heading(
        "4. A request waits for you",
        "The agent is now waiting for the wiki. Only a person outside the box can let that "
        "request go. The demo answers for you, as you would from another terminal.",
    )
    show("cordon pending")
    confirm(not servers.visits_to("wiki.test"), "The request is held: the wiki has seen nothing.")
    show(f"cordon approve {request} --once")
    print()
    said = relay(box.stdout)
    print()
    require(box.wait() == 0, "The agent finishes.")
    confirm(len(servers.visits_to("wiki.test")) == 1, "The approved request went through.")
    confirm("OK" in said.split(), "In the box, the tests pass.")


def run_agent(servers: Servers) -> None:
    heading(
        "3. The agent runs in a box",
        "The box is a gVisor sandbox, with a copy of the project and no network of its own. "
        "Lines that start with | come from that run.",
    )
    box = start(RUN)
    try:
        supervise(box, servers)
    finally:
        if box.poll() is None:
            subprocess.run(["cordon", "stop"], check=False)
            box.wait()


def review() -> None:
    heading(
        "5. Your files change only when you apply",
        "The agent worked on a copy. Its work comes back as a diff, which you read first.",
    )
    unchanged = "FAILED" in show(RUN_TESTS) and not quietly("git status --porcelain --ignored")
    confirm(unchanged, "Your files are as they were.")
    show("cordon diff")
    show("cordon apply")
    confirm(show(RUN_TESTS) == "OK\n", "Now the mend is in your project.")


def prove(key: str) -> None:
    heading(
        "6. A record that can be proved",
        "The host logged each request and decision. A signed receipt binds the policy, the "
        "approval, the log and what was applied. It verifies with only the public key.",
    )
    show("cordon audit")
    confirm(key not in quietly("cordon audit --json"), "The log does not hold the key.")
    show("cordon audit verify")
    show("cordon receipt > ~/receipt.json")
    show('cordon receipt verify ~/receipt.json --key "$(cordon receipt key)"')
    confirm(
        json.loads(quietly("cordon ps --all --json"))[0]["tier"] == "gvisor", "It ran under gVisor."
    )


def main() -> None:
    print("Cordon runs an agent that you do not trust. This tour uses the real programs, with a")
    print("scripted model and a made-up key, in a temporary home folder and with no network.")
    key = "demo-key-" + secrets.token_hex(12)
    with tempfile.TemporaryDirectory(prefix="cordon-demo-") as folder:
        home = Path(folder)
        move_in(home, key)
        servers = Servers(home, key)
        prepare()
        run_agent(servers)
        review()
        prove(key)
    print("\nThat is the whole job, and the temporary folder is gone. README.md shows how to run")
    print("your own agent this way.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
