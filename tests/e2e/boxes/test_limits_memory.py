"""A box's memory with no cgroup: its folders in memory, and a host that runs short.

The host is never really short. Cordon reads a made-up /proc/meminfo, in a mount namespace of the
test's own.
"""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from harness.machine import PATIENCE, require, wait_for
from harness.processes import descendants, status
from harness.traffic import talking

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
SHELL = 'echo work > made; while read -r line; do eval "$line"; echo $?; done'
WRITABLE_MOUNTS = """for d in $(cut -d' ' -f2 /proc/mounts) $(find /dev /run -type d); do
    (chmod u+w $d; mkdir $d/probe && rmdir $d/probe && stat -f -c '%n %b %S' $d) 2>/dev/null
    done | sort -u"""


def fill(megabytes, path):
    return f"head -c {megabytes << 20} /dev/zero >{path}"


def python(code):
    """A command that runs the code in a process which then stays, holding what it took."""
    program = f"import ctypes, mmap, os, time; first = os.getpid(); {code}; "
    program += "os.getpid() == first and print(flush=True); time.sleep(999)"
    return f"(python3 -c '{program}' &) | read -r ready"


HOLDERS = {
    "heap": python('held = b"x" * (150 << 20)'),
    "shared": python("held = mmap.mmap(-1, 150 << 20); held.write(bytes(150 << 20))"),
    "memfd": python(
        'fd = os.memfd_create("m"); [os.write(fd, bytes(1 << 20)) for _ in range(150)]'
    ),
    "tmpfs": "for d in /tmp /var/tmp /dev/shm; do head -c 50M /dev/zero > $d/f; done",
}
LOWER_SCORE = 'open("/proc/self/oom_score_adj", "w").write("0")'


class SmallHost:
    """From now on, the machine's programs see a host with half of this much memory available."""

    def __init__(self, machine, megabytes=800):
        require(os.geteuid() == 0, "root")
        self.total = megabytes << 10
        self.file = machine.write(machine.root / "meminfo", "")
        self.leave(percent=50)
        # The kernel gives a box its own /proc only while a whole one is mounted somewhere.
        script = f"""mount --mkdir -t proc proc {machine.root}/proc
            mount --bind {self.file} /proc/meminfo; echo ready; exec sleep 999"""
        keeper = subprocess.Popen(["unshare", "-m", "sh", "-ec", script], stdout=subprocess.PIPE)
        assert keeper.stdout.readline() == b"ready\n"
        self.keeper = keeper
        machine.enter(keeper.pid)

    def leave(self, percent):
        with self.file.open("r+") as file:
            available = self.total * percent // 100
            file.write(f"MemTotal: {self.total} kB\nMemAvailable: {available:9} kB\n")


@pytest.fixture
def small_host():
    made = []

    def make(machine, **options):
        made.append((machine, SmallHost(machine, **options)))
        return made[-1][1]

    yield make
    for machine, host in made:
        machine.enter(None)
        host.keeper.kill()
        host.keeper.communicate()


def await_count(monitor, field):
    """Waits until a counter of the monitor has moved three more times."""
    for _ in range(3):
        before = field(monitor.pid)
        wait_for(lambda before=before: field(monitor.pid) != before, "the monitor to look")


def reads(pid):
    return Path(f"/proc/{pid}/io").read_text()


def page_faults_of_ended_children(pid):
    return status(pid)[8]


def scores(monitor):
    """The OOM score adjustment of each process that is in the box's pid namespace."""
    found, own = [], os.readlink("/proc/self/ns/pid")
    for pid in descendants(monitor.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if os.readlink(f"/proc/{pid}/ns/pid") != own:
                found.append(int(Path(f"/proc/{pid}/oom_score_adj").read_text()))
    return found


def assert_stopped_with_its_work(machine, process, reason="the box holds"):
    assert process.wait(PATIENCE) == 137
    said = process.stderr.read()
    assert "of memory left" in said and reason in said
    assert machine("diff", "--name-status").stdout == "A\tmade\n"


def test_every_folder_in_memory_has_a_bound(box):
    rows = [line.split() for line in box.run(WRITABLE_MOUNTS).stdout.splitlines()]
    sizes = {path: int(blocks) * int(size) for path, blocks, size in rows}
    del sizes[str(box.home)], sizes[str(box.workspace)]
    assert sizes.pop("/run/cordon") == 16 << 20
    assert sorted(sizes) == ["/dev/shm", "/tmp", "/var/tmp"]
    assert 0 < sum(sizes.values()) <= MEMORY // 2 + (64 << 10)


def test_files_in_memory_count_as_disk(box):
    under = f"{fill(5, '/dev/shm/f')}; {fill(5, '/run/cordon/f')}; {fill(5, 'f')}"
    box.run(under, "--disk", "20M")
    unlinked = f"exec 3> /dev/shm/g; rm /dev/shm/g; {fill(8, '&3')}"
    result = box.run(f"{under}; {unlinked}; sleep 999", "--disk", "20M", code=125)
    assert "past its disk limit" in result.stderr


def test_shared_memory_never_holds_more_than_the_disk_limit(box):
    result = box.run("fallocate -l 600M /dev/shm/f || echo refused", "--disk", "20M")
    assert result.stdout == "refused\n"
    assert "No space left on device" in result.stderr
    result = box.run("head -c 600M /dev/zero > /dev/shm/f", "--disk", "20M", code=125)
    assert "holds 20" in result.stderr
    box.run("fallocate -l 30M /dev/shm/f")


@pytest.mark.slow
@pytest.mark.plain_build
def test_disk_counts_what_a_vm_guest_does_not_send_back(new_guest):
    guest = new_guest("vm")
    deep = f"for i in $(seq 300); do mkdir d; cd d; done; {fill(12, 'f')}"
    guest.run(deep, "--disk", "20M")
    result = guest.run(f"{deep}; {fill(12, '/dev/shm/f')}; sleep 999", "--disk", "20M", code=125)
    assert "past its disk limit" in result.stderr


def test_the_kernel_picks_a_box_first(any_box):
    require(os.geteuid() == 0, "root")
    with talking(any_box, SHELL, any_box.policy({})) as (process, ask):
        assert ask("true") == "0"
        assert set(scores(process)) == {1000}
        own = Path("/proc/self/oom_score_adj").read_text()
        assert Path(f"/proc/{process.pid}/oom_score_adj").read_text() == own


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_main_consumer_is_stopped_when_the_host_is_short(box, small_host, holder):
    host = small_host(box)
    with talking(box, SHELL, box.policy({})) as (process, ask):
        assert ask(HOLDERS[holder]) == "0"
        host.leave(percent=6)
        await_count(process, reads)
        assert ask("true") == "0"
        host.leave(percent=4)
        assert_stopped_with_its_work(box, process)


def test_a_small_box_runs_on_while_the_host_is_short(any_box, small_host):
    host = small_host(any_box, megabytes=1600)
    with talking(any_box, SHELL, any_box.policy({})) as (process, ask):
        assert ask(python('held = b"x" * (40 << 20); os.fork(); os.fork(); os.fork()')) == "0"
        host.leave(percent=1)
        await_count(process, page_faults_of_ended_children)
        assert ask("true") == "0"
        ask(python('held = b"x" * (300 << 20)'))
        assert_stopped_with_its_work(any_box, process)


@pytest.mark.slow
@pytest.mark.plain_build
@pytest.mark.parametrize("tier", ["microvm", "vm"])
def test_a_guest_is_stopped_when_the_host_is_short(new_guest, small_host, tier):
    guest = new_guest(tier)
    host = small_host(guest, megabytes=2000)
    with talking(guest, SHELL, guest.policy({})) as (process, ask):
        assert ask("[ $(df -k /run/cordon | grep -c ' 16384 ') = 1 ]") == "0"
        assert set(scores(process)) == {1000}
        host.leave(percent=4)
        await_count(process, page_faults_of_ended_children)
        assert ask("true") == "0"
        ask(fill(300, "/tmp/f"))
        assert_stopped_with_its_work(guest, process)


def test_a_lowered_score_is_raised_again_or_the_box_is_stopped(cordon, small_host):
    host = small_host(cordon)
    with talking(cordon, SHELL, cordon.policy({})) as (process, ask):
        assert ask(python(LOWER_SCORE)) == "0"
        assert 0 in scores(process)
        host.leave(percent=4)
        wait_for(lambda: set(scores(process)) == {1000}, "the score")
        assert ask("true") == "0"
        host.leave(percent=50)
        await_count(process, reads)
        assert ask(python(f"{LOWER_SCORE}; ctypes.CDLL(None).prctl(4, 0)")) == "0"
        host.leave(percent=4)
        assert_stopped_with_its_work(cordon, process, "cannot be accounted for")
