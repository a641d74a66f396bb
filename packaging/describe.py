#!/usr/bin/env python3
"""describe.py CORDON SCHEMA VERSION FOLDER: writes the man pages and shell completions.

They come from the built program's own --help and from the policy's schema, so they cannot drift.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LIST_BOXES = "cordon ps --all --quiet 2>/dev/null"
LIST_TRASH = "cordon restore 2>/dev/null | awk 'NR > 1 { print $2 }'"

PAGE_END = r""".SH EXIT STATUS
run, exec and wait exit with the command's code; 128+N for signal N; 124 at the time limit; 125 for
bad usage and when Cordon fails or refuses; 126 and 127 as a shell does.
Other commands exit 0; 1 for a refusal or a negative answer; 2 for bad usage or input.
.SH ENVIRONMENT
.TP
.B CORDON_HOME
The state folder. Default: $XDG_STATE_HOME/cordon.
.TP
.B XDG_CONFIG_HOME
Its folder cordon holds the user's policy.yaml and profiles.
.TP
.B NO_COLOR
Turns colour off.
.SH SEE ALSO
.BR cordon-policy (5),
and the manual in share/doc/cordon.
"""


@dataclass
class Command:
    words: list[str]
    synopsis: list[str]
    summary: str
    options: list[tuple[str, str]]
    subcommands: list[tuple[str, str]]

    @property
    def flags(self) -> list[str]:
        return [flag for form, _ in self.options for flag in re.findall(r"--[\w-]+", form)]

    @property
    def flags_with_values(self) -> list[str]:
        forms = [form for form, _ in self.options if re.search(r" [^-]", form)]
        return [flag for form in forms for flag in re.findall(r"(?<!\S)-[\w-]+", form)]

    @property
    def list_boxes(self) -> str:
        """The shell command that prints the names that may be operands, or nothing."""
        synopsis = " ".join(self.synopsis)
        if re.search(r"\bBOX:", synopsis):
            return f"{LIST_BOXES} | sed 's/$/:/'"
        if not re.search(r"\bBOX\b", synopsis):
            return ""
        return LIST_TRASH if self.words == ["restore"] else LIST_BOXES


def rows(tables: list[str]) -> list[tuple[str, str]]:
    lines = [line for table in tables for line in table.splitlines()[1:]]
    pattern = r"  ((?:-\w, )?\S+(?: [A-Z]\S*)?) +(.*)"
    return [(row[1], row[2]) for line in lines if (row := re.fullmatch(pattern, line))]


def commands(program: str, words: list[str]) -> Iterator[Command]:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    usage, *paragraphs = text.split("\n\n")
    synopsis = [line.removeprefix("Usage:").strip() for line in usage.splitlines()]
    tables = [p for p in paragraphs if re.match(r"[A-Z][a-z ]+:\n  ", p)]
    prose = [p for p in paragraphs if p not in tables and not p.startswith("`cordon")]
    subcommands = rows([p for p in tables if not p.startswith("Options:")])
    yield Command(
        words,
        synopsis,
        " ".join(prose),
        rows([p for p in tables if p.startswith("Options:")]),
        subcommands,
    )
    for name, _ in subcommands:
        yield from commands(program, [*words, name])


def roff(text: str) -> str:
    return "\\&" + " ".join(text.replace("\\", "\\e").replace("-", "\\-").split())


def tagged(pairs: list[tuple[str, str]]) -> str:
    return "".join(f".TP\n\\fB{roff(tag)}\\fR\n{roff(text)}\n" for tag, text in pairs)


def command_page(found: list[Command], version: str) -> str:
    page = f'.TH CORDON 1 "" "Cordon {version}"\n.SH NAME\n'
    page += "cordon \\- run an AI agent that you do not trust\n"
    page += f".SH SYNOPSIS\n{roff(found[0].synopsis[0])}\n.SH DESCRIPTION\n"
    page += "Cordon runs a command in a box with no network interface and no real keys, on a copy\n"
    page += "of the workspace. Requests leave through a broker, and work comes back as a diff.\n"
    page += ".SH COMMANDS\n"
    for command in (command for command in found if not command.subcommands):
        page += f".SS {roff(' '.join(command.words))}\n"
        page += "".join(f"{roff(line)}\n.br\n" for line in command.synopsis)
        page += f".PP\n{roff(command.summary)}\n{tagged(command.options)}"
    return page + PAGE_END


def policy_keys(node: Any, schema: Any, path: str) -> Iterator[tuple[str, str]]:
    if not isinstance(node, dict):
        return
    if "description" in node and not path.endswith(("NAME", "[]")):
        yield path, node["description"]
    if node.get("$ref", "").startswith("#/$defs/"):
        shared = schema["$defs"][node["$ref"].rpartition("/")[2]]
        node = {key: value for key, value in shared.items() if key != "description"}
    for name, child in node.get("properties", {}).items():
        yield from policy_keys(child, schema, f"{path}.{name}".lstrip("."))
    yield from policy_keys(node.get("items"), schema, f"{path}[]")
    yield from policy_keys(node.get("additionalProperties"), schema, f"{path}.NAME")


def policy_page(schema: Any, version: str) -> str:
    page = f'.TH CORDON-POLICY 5 "" "Cordon {version}"\n.SH NAME\n'
    page += "cordon-policy \\- what a box may do\n.SH DESCRIPTION\n"
    page += "A policy is a YAML file in which every key is optional. Sources merge in this order:\n"
    page += "the user's policy.yaml; the project's .cordon.yaml, once it is trusted; profiles and\n"
    page += "policy files; flags.\n.SH KEYS\n"
    return page + tagged(list(policy_keys(schema, schema, ""))) + ".SH SEE ALSO\n.BR cordon (1)\n"


def cases(found: list[Command]) -> str:
    """The arms of a shell `case` on the words typed so far, the longest first."""
    arms = [f"    'run '*'--name ') operands=$({LIST_BOXES}) ;;\n", "    *' -- '*) ;;\n"]
    for command in sorted(found, key=lambda command: -len(command.words)):
        pattern = f"'{''.join(f'{word} ' for word in command.words)}'*"
        if valued := [f"{pattern}'{flag} '" for flag in command.flags_with_values]:
            arms.append(f"    {' | '.join(valued)}) ;;\n")
        names = " ".join(name for name, _ in command.subcommands)
        operands = f"$({command.list_boxes})" if command.list_boxes else names
        flags = " ".join([*command.flags, "--help"])
        arms.append(f'    {pattern}) flags="{flags}" operands="{operands}" ;;\n')
    return "".join(arms)


def bash(found: list[Command]) -> str:
    return f"""_cordon() {{
    local flags= operands= word=${{COMP_WORDS[COMP_CWORD]}}
    case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{cases(found)}    esac
    [[ $word != -* ]] || operands=$flags
    # Bash ends a word at a colon, and what follows BOX: is a path.
    [[ ${{COMP_WORDS[COMP_CWORD-1]}} != : ]] || operands=
    mapfile -t COMPREPLY < <(compgen -W "$operands" -- "$word")
    if [[ ${{COMPREPLY[0]-}} == *: ]]; then
        compopt -o nospace
        mapfile -t -O ${{#COMPREPLY[@]}} COMPREPLY < <(compgen -f -- "$word")
    fi
}}
complete -o default -F _cordon cordon
"""


def zsh(found: list[Command]) -> str:
    return f"""#compdef cordon
local flags operands
case "${{words[2,CURRENT-1]}} " in
{cases(found)}esac
[[ $PREFIX != -* ]] || operands=$flags
if [[ $operands == *: ]]; then
    _alternative 'boxes:box:{{compadd -S "" -- ${{=operands}}}}' 'files:file:_files'
else
    compadd -- ${{=operands}} || _files
fi
"""


def fish(found: list[Command]) -> str:
    def quoted(text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    lines = [
        "function __cordon_at; commandline -opc | string join ' ' | string match -qr $argv; end",
        f"complete -c cordon -n '__fish_seen_subcommand_from run' -l name -x -a '({LIST_BOXES})'",
    ]
    for command in found:
        typed = "^\\S+" + "".join(f" {word}" for word in command.words)
        at = "complete -c cordon -n " + quoted(f"__cordon_at {quoted(typed + '$')}")
        within = "complete -c cordon -n " + quoted(f"__cordon_at {quoted(typed + '( |$)')}")
        lines += [f"{at} -f -a {name} -d {quoted(text)}" for name, text in command.subcommands]
        for flag, (_, text) in zip(command.flags, command.options, strict=True):
            value = " -r" * (flag in command.flags_with_values)
            lines.append(f"{within} -l {flag[2:]}{value} -d {quoted(text)}")
        if command.list_boxes:
            no_files = "" if "BOX:" in command.synopsis[0] else " -f"
            before_command = quoted("not __cordon_at ' --( |$)'")
            lines.append(
                f"{within} -n {before_command}{no_files} -a {quoted(f'({command.list_boxes})')}"
            )
    return "\n".join(lines) + "\n"


def main(program: str, schema: str, version: str, folder: str) -> None:
    found = list(commands(str(Path(program).resolve()), []))
    files = {
        "cordon.1": command_page(found, version),
        "cordon-policy.5": policy_page(json.loads(Path(schema).read_text()), version),
        "cordon.bash": bash(found),
        "_cordon": zsh(found),
        "cordon.fish": fish(found),
    }
    for name, text in files.items():
        (Path(folder) / name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
