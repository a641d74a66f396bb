"""What is shipped: hardened programs, their descriptions, and the two ways to install them."""

import os
import shutil
import subprocess

import pytest
from harness.machine import BUILD, CHECKOUT, require
from harness.main_job import run_main_job
from harness.terminal import Tmux

PROGRAMS = sorted(path.name for path in BUILD.glob("cordon*") if not path.suffix)
DESCRIPTIONS = BUILD / "packaging"


def output_of(*argv, **options):
    return subprocess.check_output(argv, text=True, **options)


@pytest.mark.plain_build
@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_is_hardened(name):
    elf = output_of("readelf", "-W", "--segments", "--dynamic", "--syms", BUILD / name)
    assert "Position-Independent Executable" in elf
    assert "GNU_RELRO" in elf and "BIND_NOW" in elf
    assert [line.split()[-2] for line in elf.splitlines() if "GNU_STACK" in line] == ["RW"]
    assert "__stack_chk_fail" in elf
    assert "printf_chk" in elf
    # The compiler notes its options in each unit's debugging information.
    units = output_of("readelf", "--debug-dump=info", "--dwarf-depth=1", BUILD / name)
    producers = [line for line in units.splitlines() if "DW_AT_producer" in line]
    assert producers and all("-fstack-clash-protection" in line for line in producers)


def test_the_man_pages_render_without_warnings():
    for page, expected in [("cordon.1", "--workspace-mode"), ("cordon-policy.5", "rules[].host")]:
        command = ["man", "--warnings", "-l", DESCRIPTIONS / page]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert expected in result.stdout and result.stderr == ""


SHELLS = {
    "bash": ["bash --norc", f". {DESCRIPTIONS}/cordon.bash"],
    "zsh": ["zsh -f", f"fpath+={DESCRIPTIONS}; autoload compinit; compinit -uD"],
    "fish": ["fish -N", f"set fish_autosuggestion_enabled 0; source {DESCRIPTIONS}/cordon.fish"],
}
# What is typed before the tab key, and what the shell adds.
COMPLETIONS = {
    "doc": "tor ",
    "secret rot": "ate-key ",
    "run --rm --publ": "ish ",
    "run --name nig": "htly ",
    "diff nig": "htly ",
    "rewi": "nd ",
    "resume nightly --mes": "sage ",
    "compare nightly wee": "kly ",
    "wait weekly nig": "htly ",
    "restore rem": "oved ",
    "cp nig": "htly:",
    "cp file wee": "kly:",
    "cp weekly:file n-": "file ",
    "apply --into n": "-file ",
    "compare weekly -- n": "-file ",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(cordon, shell):
    for name in ("nightly", "weekly", "removed"):
        cordon.run("true", "--name", name)
    cordon("rm", "removed")
    cordon.write("n-file", "")
    cordon.env["XDG_RUNTIME_DIR"] = str(cordon.root)
    start, set_up = SHELLS[shell]
    with Tmux(cordon) as tmux:
        tmux.command(*start.split())
        tmux("send-keys", "-l", f"{set_up}; printf 'is-%s' ready\n")
        tmux.see("is-ready")
        for typed, added in COMPLETIONS.items():
            tmux("send-keys", "-l", f"\x15cordon {typed}\t%")
            tmux.see(f"cordon {typed}{added}%")


@pytest.mark.slow
def test_the_main_job_runs_from_the_installed_deb(cordon, upstream):
    require(os.geteuid() == 0, "root")
    package = output_of(CHECKOUT / "scripts/package", cordon.root).strip()
    # The machine's own /usr and package database are left as they are.
    install = f"""set -e
        mount -t tmpfs tmpfs /mnt
        for folder in /usr /etc /var/lib/dpkg /var/log /var/cache; do
            mkdir -p /mnt$folder/upper /mnt$folder/work
            mount -t overlay overlay $folder \
                -o lowerdir=$folder,upperdir=/mnt$folder/upper,workdir=/mnt$folder/work
        done
        dpkg --no-triggers --install {package} >&2
        echo installed; read _"""
    command = ["unshare", "--mount", "sh", "-c", install]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as system:
        assert system.stdout.readline() == b"installed\n"
        cordon.enter(system.pid)
        cordon.program = "/usr/bin/cordon"
        run_main_job(cordon, upstream)
        assert "cordon.1" in cordon.host("man -w cordon").stdout
        # The package has the wasm tier's probe, and leaves its runtime to the user.
        cordon.write(cordon.config / "policy.yaml", f"engines: {{wasmer: {BUILD}/wasmer}}")
        assert cordon.json("verify", "--tier=wasm", "--probes=fs.host")["blocked"] == 1
        cordon.enter(None)
        cordon.program = BUILD / "cordon"


@pytest.mark.slow
def test_the_main_job_runs_from_a_prefix_with_the_checkout_gone(cordon, upstream):
    clone, prefix = cordon.root / "clone", cordon.home / ".local"
    output_of("git", "clone", "-q", "--depth=1", f"file://{CHECKOUT}", clone)
    # The tests have no network, so what set-up would fetch is put where it would put it.
    (clone / "build").mkdir()
    for fetched in BUILD.glob("runsc*"):
        shutil.copy(fetched, clone / "build")
    cordon.own(clone)
    # The test of the .deb covers the optimised programs. A cache that starts empty only costs time.
    quickly = {"CFLAGS": "-O0 -g0", "CCACHE_DISABLE": "1"}
    cordon.execute([clone / "scripts/setup", "--install"], env=quickly, timeout=1500)
    shutil.rmtree(clone)
    cordon.program = prefix / "bin/cordon"
    run_main_job(cordon, upstream)
    assert (prefix / "share/man/man1/cordon.1").exists()
    assert (prefix / "lib/cordon/probe.wasm").exists()
