import os
import subprocess
from pathlib import Path

import pytest
from harness.machine import require, wait_for
from harness.terminal import Terminal

FORK_UNTIL_REFUSED = """python3 -c '
import os, time
for made in range(60):
    try:
        os.fork() or time.sleep(999)
    except BlockingIOError:
        break
print(made)'"""


def allocate(megabytes):
    return f"python3 -c 'held = b\"x\" * ({megabytes} << 20)'; sleep 0"


def test_time(box):
    result = box.run("trap '' TERM; touch f; echo began; sleep 999", "--time", "2s", code=124)
    assert "time limit" in result.stderr
    box("wait", code=124)
    box.run("true", "--time", "10m")


def test_cpus(box):
    total = len(os.sched_getaffinity(0))
    require(total > 1, "two processors")
    widen = f"taskset -c 0-{os.cpu_count() - 1} nproc || nproc"
    assert box.run(f"nproc; {widen}", "--cpus", "1").stdout == "1\n1\n"
    assert box.run(widen).stdout == f"{total}\n"
    beyond = box.run("nproc", "--cpus", "9999")
    assert beyond.stdout == f"{total}\n" and f"only {total} here" in beyond.stderr


def test_cpus_binds_the_engine_too_and_boxes_take_turns(box):
    require(len(os.sched_getaffinity(0)) > 1, "two processors")

    def descendants(pid):
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        return children + [each for child in children for each in descendants(child)]

    def processors_of_a_new_box():
        run = box.start("run", "--tier", box.tier, "--cpus=1", "sh", "-c", "echo; exec sleep 999")
        run.stdout.readline()
        own = os.readlink("/proc/self/ns/pid")
        inside = [pid for pid in descendants(run.pid) if os.readlink(f"/proc/{pid}/ns/pid") != own]
        return set().union(*map(os.sched_getaffinity, inside))

    first, second = processors_of_a_new_box(), processors_of_a_new_box()
    assert len(first) == len(second) == 1 and first != second


def test_time_holds_while_nobody_reads_standard_error(cordon):
    script = "echo up; yes >&2 & sleep 1; cordon request host a.test >/dev/null; sleep 999"
    process = cordon.start("run", "--tier", "process", "--time", "4s", "sh", "-c", script)
    assert process.stdout.readline() == "up\n"
    wait_for(lambda: "limit" in cordon("audit").stdout, "the time limit")
    process.communicate(timeout=60)
    assert process.returncode == 124


def test_time_holds_for_a_background_job_under_tostop(cordon):
    run = f"{cordon.program} run --tier process --time 1s sh -c 'echo up; sleep 999'"
    with Terminal(cordon, ["bash", "-mc", f"stty tostop; {run} 2>/dev/null & wait $!"]) as terminal:
        assert terminal.wait() == 124


def test_a_command_that_exec_started_exits_124_at_the_time_limit(cordon):
    name = cordon.detach("sleep 999", "--time", "8s")
    assert "time limit" in cordon("exec", name, "sleep", "999", code=124).stderr


def test_pids(any_box):
    assert int(any_box.run(FORK_UNTIL_REFUSED, "--pids", "20").stdout) in range(10, 20)
    assert int(any_box.run(FORK_UNTIL_REFUSED).stdout) == 59


@pytest.mark.parametrize("tier", ["gvisor", "process"])
def test_memory(new_machine, tier):
    root = new_machine(tier, as_root=True)
    root.run(allocate(20), "--memory", "200M")
    process = root.start("run", "--tier", tier, "--memory", "200M", "sh", "-c", allocate(600))
    assert "memory limit" in process.communicate(timeout=120)[1]
    assert process.returncode == 137
    assert list(Path("/sys/fs/cgroup").glob(f"**/cordon-{process.pid}")) == []


def test_memory_without_a_cgroup_is_refused(cordon):
    require(os.geteuid() == 0, "an account that is known to have no cgroup")
    result = cordon.run("echo ran", "--memory", "1G", code=125)
    assert result.stdout == "" and "systemd-run" in result.stderr


@pytest.mark.parametrize("place", [".", "~", "/tmp"])
def test_disk(box, place):
    hide = f"mkdir {place}/d; exec > {place}/d/f; chmod 0 {place}/d"
    script = f"{hide}; head -c 40M /dev/zero; sleep 999"
    assert "disk limit" in box.run(script, "--disk", "20M", code=125).stderr


def test_disk_is_measured_once_more_at_the_end(any_box):
    any_box.run("head -c 2M /dev/zero > f", "--disk", "20M")
    any_box.run("fallocate -l 40M f", "--disk", "20M", code=125)


def nest(depth, then=""):
    """A command that goes down into new nested folders, and runs Python code there."""
    down = f'for _ in range({depth}): os.mkdir("d"); os.chdir("d")'
    return f"python3 -c 'import os, time\n{down}\n{then}'"


def test_disk_counts_what_lies_under_nested_folders(box):
    write = 'open("f", "wb").write(bytes({} << 20))'.format
    box.run(nest(2000, write(2)), "--disk", "20M")
    result = box.run(nest(2000, write(40) + "; time.sleep(999)"), "--disk", "20M", code=125)
    assert "past its disk limit" in result.stderr


@pytest.mark.plain_build
def test_40000_nested_folders_are_measured_within_a_limit_on_processor_time(new_machine):
    """A walk whose every step climbs to the top, or reads a whole path, is killed by the limit."""
    cordon = new_machine()
    cordon.env["CORDON_HOME"] = str(new_machine(parent="/dev/shm").state)
    grow = 'for _ in range(40000): os.mkdir("n"); os.rename("d", "n/d"); os.rename("n", "d")'
    cordon.run(f"cd; mkdir d; fallocate -l 8M d/f; python3 -c 'import os\n{grow}'", "--name=b")
    again = ["prlimit", "--cpu=3", cordon.program, "run", "--name=b"]
    cordon.execute([*again, "--disk=1G", "true"])
    assert "past its disk limit" in cordon.execute([*again, "--disk=4M", "true"], code=125).stderr


def test_disk_counts_a_file_with_two_names_once(cordon):
    cordon.run("fallocate -l 8M a; ln a b", "--disk", "12M")
    cordon.run("fallocate -l 8M a; fallocate -l 8M b", "--disk", "12M", code=125)


def test_disk_counts_the_copy_once(cordon):
    cordon.commit({"large": os.urandom(8 << 20)})
    cordon.run("true", "--disk", "12M")
    cordon.run("mkdir contents; cp large contents", "--disk", "12M", code=125)


def test_a_box_is_stopped_before_it_fills_the_disk(new_machine):
    root = new_machine(as_root=True)
    fill = "echo work > f; while head -c 200K /dev/zero >> ~/big; do sleep .1; done"
    script = f"""mkdir -p {root.state}; mount -t tmpfs -o size=100M,mode=700 tmpfs {root.state}
        {root.program} run --tier process sh -c 'head -c 90M /dev/zero > ~/big; {fill}'
        echo $?; {root.program} diff --name-status"""
    result = root.execute(["unshare", "--mount", "sh", "-c", script], stderr=subprocess.STDOUT)
    assert "left; its work is kept" in result.stdout
    assert result.stdout.endswith("125\nA\tf\n")


def test_a_box_is_stopped_before_it_takes_every_inode(new_machine):
    root = new_machine(as_root=True)
    fill = "cd; seq 3850 | xargs touch; sleep 60"
    script = f"""mkdir -p {root.state}; mount -t tmpfs -o nr_inodes=4000,mode=700 tmpfs {root.state}
        {root.program} run --tier process sh -c '{fill}'"""
    assert "inodes left" in root.execute(["unshare", "-m", "sh", "-c", script], code=125).stderr


def test_the_users_history_does_not_count_as_disk(cordon):
    cordon.commit({"large": os.urandom(6 << 20)})
    cordon.host("git rm -q large && git commit -qm smaller")
    cordon.run("git cat-file -e HEAD~:large", "--disk", "4M")
    cordon.run("git show HEAD~:large > large", "--disk", "4M", code=125)


def test_more_files_than_the_host_gives_descriptors_can_be_worked_on(box):
    script = """
for name in range(1500):
    with open(f"f{name}", "w") as file:
        file.write("x")
    with open(f"f{name}") as file:
        assert file.read() == "x"
print(len([open(f"f{name}") for name in range(200)]))"""
    command = [box.program, "run", "--tier", box.tier, "python3", "-c", script]
    assert box.execute(["prlimit", "--nofile=2048", *command]).stdout == "200\n"
