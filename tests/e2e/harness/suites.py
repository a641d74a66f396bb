"""Runs someone else's test suite in a box and on the host, and compares them test by test."""

import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from xml.etree import ElementTree

from harness.engines import engine_name, known_differences
from harness.machine import TOOLS, require

PATIENCE = 1800
JUNIT_OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}
OUTCOMES = {"ok": "passed", "PASS": "passed", "ignored": "skipped", "SKIP": "skipped"}


def read_junit(report):
    for case in ElementTree.fromstring(report).iter("testcase"):
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        marks = [JUNIT_OUTCOMES[child.tag] for child in case if child.tag in JUNIT_OUTCOMES]
        yield name, min(marks, default="passed")


def read_lines(pattern):
    def read(report):
        for line in re.finditer(pattern, report, re.MULTILINE):
            yield line["name"], OUTCOMES.get(line["outcome"], "failed")

    return read


@dataclass
class Suite:
    folder: str  # in .tools/suites
    script: str  # prints the report, and all else on standard error
    read: Callable  # gives each test's name and outcome from the report
    least: int  # this many must pass on the host, or the comparison would say little
    tool: str | None = None  # a folder in .tools whose programs it needs


def cpython(modules, least):
    """No -u option is given, so the tests that need a network or other resources skip themselves.
    Their files are made in the workspace, and their temporary ones in /tmp."""
    names = " ".join(f"test_{module}" for module in modules.split())
    script = f"""usr/bin/python3 -m test -j1 -W --timeout 600 --tempdir "$PWD/scratch" \
        --junit-xml report.xml {names} >&2; cat report.xml"""
    return Suite("cpython", script, read_junit, least)


QUICK = {
    "cpython-files": cpython("os posix fcntl mmap shutil pty", least=500),
    "click": Suite(
        "click",
        "PYTHONPATH=src python3 -m pytest -q --junit-xml report.xml >&2; cat report.xml",
        read_junit,
        least=500,
    ),
    "send": Suite("send", "node --test --test-reporter junit", read_junit, least=150, tool="node"),
}
REST = {
    "cpython-more-files": cpython(
        "fileio file io tempfile glob pathlib stat posixpath tarfile",
        least=1500,
    ),
    "cpython-processes": cpython(
        "subprocess signal fork1 wait3 wait4 resource threading time pwd grp", least=500
    ),
    "cpython-polling": cpython("select selectors poll epoll openpty", least=90),
    "jansson": Suite(
        "jansson",
        """cmake -B build -D JANSSON_BUILD_DOCS=OFF >&2 && make -C build -j2 >&2 &&
        ctest --test-dir build --output-junit report.xml >&2; cat build/report.xml""",
        read_junit,
        least=150,
    ),
    "afero": Suite(
        "afero",
        "GOPROXY=off GOTOOLCHAIN=local go test -v ./...",
        read_lines(r"^ *--- (?P<outcome>PASS|FAIL|SKIP): (?P<name>\S+)"),
        least=100,
        tool="go",
    ),
    "tempfile": Suite(
        "tempfile",
        # On one thread, because two of its tests change the working folder.
        "cargo test --offline --no-fail-fast -- --test-threads=1",
        read_lines(r"^test (?P<name>.*) \.\.\. (?P<outcome>ok|FAILED|ignored)"),
        least=80,
        tool="rust",
    ),
    "commons-cli": Suite(
        "commons_cli",
        """javac -encoding UTF-8 -nowarn -cp junit.jar -d classes $(find src -name '*.java') >&2 &&
        java -jar junit.jar execute -cp classes --scan-classpath --reports-dir reports >&2
        cat reports/TEST-junit-vintage.xml""",
        read_junit,
        least=300,
    ),
}


def outcomes_of(suite, run):
    """Tests of one name are numbered, so that none hides another."""
    assert run.stdout, run.stderr
    seen, outcomes = Counter(), {}
    for name, outcome in suite.read(run.stdout):
        seen[name] += 1
        outcomes[f"{name} #{seen[name]}" if seen[name] > 1 else name] = outcome
    return outcomes


def known_outcomes(machine):
    """What the manual lists for this engine, as (pattern, outcome in a box)."""
    rows = known_differences(machine, "Other people's suites")
    return [(name, outcome) for tests, outcome, _ in rows for name in re.findall("`(.*?)`", tests)]


def unknown_differences(on_host, in_box, known):
    """A test with no result counts as failed. To pass in a box is never a fault."""
    pairs = {n: (on_host.get(n, "failed"), in_box.get(n, "failed")) for n in on_host | in_box}
    return {
        name: (host, box)
        for name, (host, box) in pairs.items()
        if box not in (host, "passed")
        and not any(box == outcome and fnmatchcase(name, f"*.{test}") for test, outcome in known)
    }


def host_environment(machine):
    """As in a box, the user has a temporary folder of their own, a name and a named group."""
    uid = machine.uid
    users = f"root:x:0:0::/root:/bin/sh\nuser:x:{uid}:{uid}::{machine.home}:/bin/sh\n"
    users += "nobody:x:65534:65534::/:/bin/sh\n"
    groups = f"root:x:0:\nuser:x:{uid}:\nnogroup:x:65534:\n"
    return {
        "TMPDIR": str(machine.write(machine.root / "tmp/.keep", "").parent),
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_PASSWD": str(machine.write(machine.root / "passwd", users)),
        "NSS_WRAPPER_GROUP": str(machine.write(machine.root / "group", groups)),
    }


def compare(machine, suite):
    source = TOOLS / "suites" / suite.folder
    require(source.exists(), f"the suite {suite.folder}; run scripts/suites")
    shutil.copytree(source, machine.workspace, symlinks=True, dirs_exist_ok=True)
    machine.own(machine.workspace)
    tool = suite.tool and TOOLS / suite.tool
    # A tool from conda-forge would look for OpenSSL's settings in the checkout.
    script = f"export PATH={tool}/bin:$PATH OPENSSL_CONF=/dev/null\n" * bool(tool) + suite.script

    # The box goes first, because the host's run leaves its files in the workspace.
    options = {"code": None, "timeout": PATIENCE}
    box_run = machine.run(script, *(["--read", tool] if tool else []), **options)
    host_run = machine.host(script, env=host_environment(machine), **options)
    in_box, on_host = outcomes_of(suite, box_run), outcomes_of(suite, host_run)

    engine = engine_name(machine)
    passed = sum(outcome == "passed" for outcome in on_host.values())
    different = len(unknown_differences(on_host, in_box, []))
    print(f"{engine}: {len(on_host)} tests, {passed} pass on the host, {different} differ")
    assert passed >= suite.least, f"too few pass on the host\n{host_run.stderr}"
    unknown = unknown_differences(on_host, in_box, known_outcomes(machine))
    lines = [f"{name}: {host} on the host, {box} in a box" for name, (host, box) in unknown.items()]
    assert not unknown, "\n".join([*lines, box_run.stderr])
