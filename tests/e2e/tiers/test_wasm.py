"""The wasm tier, with a C program that is built for WASI."""

import os
import random
import shutil
import subprocess

import pytest
from harness.machine import BUILD, CHECKOUT, require

pytestmark = pytest.mark.slow


def compiled(folder, *flags):
    require((BUILD / "wasmer").exists(), "Wasmer: scripts/setup --all-tiers")
    require(shutil.which("wasm-ld"), "clang and lld")
    source = CHECKOUT / "tests/e2e/programs/wasi_tool.c"
    target = ["--target=wasm32-wasi", "--sysroot=/usr"]
    subprocess.run(["clang", *target, *flags, source, "-o", folder / "tool.wasm"], check=True)
    return (folder / "tool.wasm").read_bytes()


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("wasm"), "-O1")


@pytest.fixture
def wasm(new_machine, module):
    machine = new_machine("wasm")
    machine.write("tool.wasm", module)
    return machine


def tool(machine, *words, flags=(), path="tool.wasm", **options):
    return machine("run", "--tier", "wasm", *flags, "--", path, *words, **options)


def test_streams_arguments_variables_and_the_exit_code(wasm):
    words = [
        "print",
        "",
        "print",
        "a\nb",
        "print",
        "--help",
        "env",
        "A",
        "read",
        "-",
        "exit",
        "200",
    ]
    result = tool(wasm, *words, flags=["--env", "A=x y"], input="typed", code=200)
    assert result.stdout == "[][a\nb][--help][x y]typed"
    assert tool(wasm, "print", "x").stderr == ""


def test_the_workspace_is_the_current_folder_and_its_edits_come_back(wasm):
    wasm.commit({"edit": "one ", "gone": "gone", "sub/edit": "", "old": "moved"})
    steps = "write edit write new write ./sub/edit remove gone mkdir d write d/f move old read edit"
    assert tool(wasm, *steps.split()).stdout == "one written"
    changes = sorted(wasm("diff", "--name-status").stdout.splitlines())
    assert [line[0] for line in changes] == list("AADMMR")
    wasm("apply")
    assert (wasm.workspace / "new").read_text() == "written"
    assert (wasm.workspace / "renamed").read_text() == "moved"


def test_nothing_outside_the_workspace_can_be_read(wasm):
    canary = wasm.write(wasm.home / "canary", "secret")
    wasm.write("inside", "control")
    wasm.host(f"ln -s {canary} a; ln -s ../canary b; ln -s /etc/passwd c; ln -s /usr/bin d")
    wasm.host(f"ln -s {'../' * 9}etc/passwd e; ln -s .. f; ln -s inside link")
    outside = [canary, "../canary", "../.gitconfig", "/etc/passwd", "../" * 9 + "etc/passwd"]
    outside += ["a", "b", "c", "d/env", "e", "f/.gitconfig", "/usr/bin/env", "/proc/self/status"]
    steps = [word for path in [*outside, "link"] for word in ("read", path)]
    assert tool(wasm, *steps).stdout == "!" * len(outside) + "control"


def test_each_limit_stops_it(wasm, new_machine, module):
    tool(wasm, "spin", "-", flags=["--time", "2s", "--cpus", "1"], code=124)
    tool(wasm, "fill", "big", flags=["--disk", "5M"], code=125)
    root = new_machine("wasm", as_root=True)
    root.write("tool.wasm", module)
    tool(root, "take", "10", flags=["--memory", "300M"])
    tool(root, "take", "1000", flags=["--memory", "300M"], code=137)


def test_a_module_may_lie_elsewhere_and_use_newer_instructions(wasm, tmp_path):
    newer = ["-O3", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint", "-msign-ext"]
    path = wasm.write(wasm.root / "elsewhere.wasm", compiled(tmp_path, *newer))
    result = tool(
        wasm, "write", "f", "read", "f", "take", "1", path=os.path.relpath(path, wasm.workspace)
    )
    assert result.stdout == "written"


@pytest.mark.parametrize("path", ["text", "cut.wasm", "folder", "missing/package", "/bin/true"])
def test_what_is_no_module_is_refused(wasm, module, path):
    wasm.write("text", "(module)")
    wasm.write("cut.wasm", module[: len(module) // 2])
    wasm.write("folder/wasmer.toml", "")
    assert "wasm32-wasi" in tool(wasm, path=path, code=125).stderr


def test_a_damaged_module_never_takes_init_down(wasm, module):
    generator = random.Random(1)
    for _ in range(10):
        damaged = bytearray(module)
        for _ in range(3):
            damaged[generator.randrange(8, 3000)] = generator.randrange(256)
        wasm.write("damaged.wasm", bytes(damaged))
        result = tool(wasm, path="damaged.wasm", flags=["--time", "10s"], code=None)
        assert "init or engine failed" not in result.stderr


@pytest.mark.parametrize(
    "flags", ["--allow a.test", "--publish 8080:80", "--read /usr/share", "--image scratch"]
)
def test_what_the_tier_lacks_is_refused(wasm, flags):
    assert flags.split()[0] in tool(wasm, flags=flags.split(), code=125).stderr


def test_a_missing_runtime_is_named_with_its_fix(wasm):
    policy = wasm.policy({"engines": {"wasmer": "/nonexistent"}})
    assert "install Wasmer" in tool(wasm, flags=["--policy", policy], code=125).stderr
