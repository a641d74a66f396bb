import socket

import pytest
from harness.machine import Machine
from harness.upstream import Upstream

TIERS = ["gvisor", "process"]


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests need a network namespace of their own: run scripts/e2e", 2)


@pytest.fixture
def new_machine():
    made = []

    def make(*arguments, **options):
        made.append(Machine(*arguments, **options))
        return made[-1]

    yield make
    for machine in made:
        machine.close()


@pytest.fixture
def cordon(new_machine):
    """An ordinary user on the process tier: for behaviour that does not depend on the tier."""
    return new_machine()


@pytest.fixture(params=TIERS)
def box(request, new_machine):
    """An ordinary user, on each tier."""
    return new_machine(request.param)


@pytest.fixture(params=[f"{tier}-{who}" for tier in TIERS for who in ("user", "root")])
def any_box(request, new_machine):
    """An ordinary user and root, on each tier."""
    tier, who = request.param.split("-")
    return new_machine(tier, as_root=who == "root")


@pytest.fixture
def upstream():
    """A server on loopback that stands in for any host, by HTTPS or plain HTTP."""
    with Upstream() as server:
        yield server
