"""Short ways to put a configuration through `cordon scan`."""

import json

from harness.machine import CHECKOUT

FIXTURES = CHECKOUT / "tests/fixtures/scan"
DEFAULTS = {
    "root-user",
    "open-egress",
    "shared-kernel",
    "writable-rootfs",
    "default-capabilities",
    "privilege-escalation",
    "no-memory-limit",
}


def scan(cordon, name, content):
    """The report on one file, given as text or as data."""
    cordon.write(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return cordon.json("scan", name)


def rules(report, workload=None):
    return {found["rule"] for found in report["findings"] if workload in (None, found["workload"])}


def copy_fixtures(cordon):
    for path in FIXTURES.rglob("*"):
        if path.is_file():
            cordon.write(path.relative_to(FIXTURES), path.read_bytes())


def refusal(cordon, *arguments):
    """The message of a scan that has to exit 2, with no result."""
    result = cordon("scan", *arguments, code=2)
    if "--json" in arguments:
        assert list(json.loads(result.stdout)) == ["error"]
    else:
        assert result.stdout == ""
    return result.stderr
