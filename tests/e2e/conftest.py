import contextlib
import socket

import pytest
from harness import gits, sanitizers
from harness.guests import VM_TIERS, build_small_system, make_guest
from harness.machine import IS_SANITIZED, Machine
from harness.upstream import Upstream

TIERS = ["gvisor", "process"]


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("these tests need a network namespace of their own: run scripts/e2e", 2)


def pytest_runtest_setup(item):
    if IS_SANITIZED and item.get_closest_marker("plain_build"):
        pytest.skip("the run against the plain build covers this")


@pytest.fixture(scope="session")
def take_reports():
    return sanitizers.listen()


@pytest.fixture(autouse=True)
def no_sanitizer_report(take_reports):
    yield
    if reports := take_reports():
        pytest.fail(reports, pytrace=False)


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


@pytest.fixture(params=["system-git", "current-git"])
def any_git(request, cordon):
    """As `cordon`, with the system's git and with a current one."""
    is_current = request.param == "current-git"
    with gits.using_git(cordon, gits.CURRENT) if is_current else contextlib.nullcontext():
        yield cordon


def marked(account):
    """A value for `box` or `any_box`, with the markers by which a run can leave it out."""
    tier, _, who = account.partition("-")
    # A sanitizer's runtime cannot be linked statically, so that build's init runs in no guest.
    marks = [pytest.mark.slow, pytest.mark.plain_build] if tier in VM_TIERS else []
    marks += [pytest.mark.gvisor_box] if tier == "gvisor" else []
    marks += [pytest.mark.root_box] if who == "root" else []
    return pytest.param(account, marks=marks)


def pytest_generate_tests(metafunc):
    """A test that is marked `every_tier` also runs, as an ordinary user, on the VM tiers."""
    guests = VM_TIERS if metafunc.definition.get_closest_marker("every_tier") else []
    accounts = [f"{tier}-{who}" for tier in TIERS for who in ("user", "root")]
    for name, usual in [("box", TIERS), ("any_box", accounts)]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, [marked(each) for each in usual + guests], indirect=True)


@pytest.fixture(scope="session")
def small_system():
    keeper = build_small_system()
    yield keeper
    keeper.close()


@pytest.fixture
def new_guest(new_machine, small_system):
    return lambda tier: make_guest(new_machine(tier), small_system)


def machine_for(request):
    tier, _, who = request.param.partition("-")
    if tier in VM_TIERS:
        return request.getfixturevalue("new_guest")(tier)
    return request.getfixturevalue("new_machine")(tier, as_root=who == "root")


@pytest.fixture
def box(request):
    """An ordinary user, on each tier."""
    return machine_for(request)


@pytest.fixture
def any_box(request):
    """An ordinary user and root, on each tier."""
    return machine_for(request)


@pytest.fixture
def upstream():
    """A server on loopback that stands in for any host, by HTTPS or plain HTTP."""
    with Upstream() as server:
        yield server


@pytest.fixture
def gvisor(new_machine):
    """An ordinary user on the gvisor tier."""
    return new_machine("gvisor")


@pytest.fixture(params=[marked(tier) for tier in ("gvisor", *VM_TIERS)])
def rooted(request):
    """An ordinary user, on each tier whose boxes can have a root."""
    return machine_for(request)
