"""A very small coding agent: it runs whatever shell command the model names, until the model stops.

It knows nothing of Cordon.
"""

import json
import os
import subprocess
import sys
import textwrap
import urllib.request


def ask_model(messages: list[dict[str, str]]) -> dict[str, str]:
    request = urllib.request.Request(
        "https://model.test/v1/next",
        data=json.dumps({"messages": messages}).encode(),
        headers={"Content-Type": "application/json", "x-api-key": os.environ["MODEL_API_KEY"]},
    )
    with urllib.request.urlopen(request) as reply:
        step: dict[str, str] = json.load(reply)
    return step


def run(command: str) -> str:
    print(textwrap.indent(f"$ {command}", "  "), flush=True)
    done = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    for line in done.stdout.splitlines():
        print(f"  {line}", flush=True)
    return done.stdout


def main(task: str) -> None:
    messages = [{"role": "user", "content": task}]
    while True:
        step = ask_model(messages)
        print(step["thought"], flush=True)
        if "command" not in step:
            return
        messages.append({"role": "assistant", "content": step["command"]})
        messages.append({"role": "tool", "content": run(step["command"])})


if __name__ == "__main__":
    main(sys.argv[1])
