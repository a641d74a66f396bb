"""What root installs stays with its box."""

import random
import subprocess

import pytest
from harness.images import busybox, layer, write_layout
from harness.machine import CHECKOUT, UNTIL_TOLD, wait_for
from harness.packages import USE_MIRROR, apt_mirror, downloaded_packages

pytestmark = [pytest.mark.gvisor_box, pytest.mark.plain_build]

LISTING = """sudo sh -c 'cd /; all="opt usr/local/t usr/share/base-files usr/bin/zcat"
    find $all -type d -exec stat -c "%n %a %u %g" {} + -o -type f -exec md5sum {} + | sort
    find $all ! -type d -exec stat -c "%N %a %u %g %s %Y %h %t" {} + | sort' 2>/dev/null"""


def restart(machine, script, **options):
    return machine("run", "--name", "a", "--", "sh", "-c", script, **options).stdout


def test_the_system_is_the_same_after_a_restart_and_is_not_in_the_diff(rooted):
    changes = """sudo sh -ec 'mkdir -p /usr/local/t; cd /usr/local/t
        echo one > file; ln file twin; chown 12:34 file; touch -t 200101010000 file
        ln -s file link; chown -h 5:6 link; mkfifo fifo; mknod null c 1 3; mkdir -m 1770 old
        echo x > old/kept; echo x > gone; echo end | dd of=sparse bs=1M seek=9 2>/dev/null
        rm -rf /usr/bin/zcat /usr/share/base-files; mkdir -p /usr/share/base-files/only'
        sudo sh -ec 'cd /usr/local/t; mv old new; rm gone; echo two >> twin
        chmod 4750 file; mv new /opt'"""
    before = rooted.run(f"{changes}\n{LISTING}", "--sudo", "--name", "a").stdout
    assert "usr/local/t/twin" in before
    assert "4750 12 34 8" in before
    assert restart(rooted, LISTING) == before
    assert rooted("diff", "a").stdout == ""


@pytest.mark.parametrize("seed", [1, 2])
def test_random_changes_survive_restarts(gvisor, seed):
    chance = random.Random(seed)

    def path():
        return "/".join(["/opt", *chance.choices("abc", k=chance.randint(1, 3))])

    def step():
        one, other, number = path(), path(), chance.randrange(999)
        forms = [f"mkdir -p {one}", f"mkdir -p {one}", f"echo {number} >> {one}", f"rm -r {one}"]
        forms += [f"echo {number} > {one}", f"mv -T {one} {other}", f"ln -f {one} {other}"]
        forms += [
            f"ln -sT {number} {one}",
            f"chown -h {number} {one}",
            f"chmod 7{number % 8}5 {one}",
        ]
        return chance.choice(forms)

    last = gvisor.run(LISTING, "--sudo", "--name", "a").stdout
    for _ in range(4):
        rounds = ["; ".join(step() for _ in range(8)) for _ in range(4)]
        work = "".join(f"sudo sh -c '{each}' 2>/dev/null; " for each in rounds)
        before, after = restart(gvisor, f"{LISTING}; echo =; {work}{LISTING}").split("=\n")
        assert before == last
        last = after
    assert last.count("\n") > 8


def test_what_a_daemon_wrote_is_saved_at_the_end_even_through_a_mapping(gvisor):
    mapped = "f = open('/opt/data', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:3] = b'new'"
    script = f"""echo old | sudo tee /opt/data; sudo chmod 666 /opt/data
        python3 -c "import mmap; {mapped}"
        sudo -b sh -c 'echo late > /srv/log; exec sleep 999'; {UNTIL_TOLD}"""
    gvisor.detach(script, "--sudo", "--name", "a")
    wait_for(lambda: gvisor("exec", "a", "cat", "/srv/log", code=None).stdout)
    gvisor("stop", "--time", "0", "a")
    assert restart(gvisor, "cat /opt/data /srv/log") == "new\nlate\n"


def test_an_attribute_that_is_set_on_a_saved_file_is_saved(gvisor):
    each = "sudo python3 -c \"import os; [{} for f in ('/opt/file', '/opt', '/srv')[:{}]]\""
    script = "sudo touch /opt/file; " + each.format("os.setxattr(f, 'user.a', b'1')", 2)
    gvisor.run(script, "--sudo", "--name", "a")
    listed = restart(gvisor, each.format("print(os.listxattr(f))", 3))
    assert listed.split() == ["['user.a']", "['user.a']", "[]"]


def test_a_kill_of_cordon_keeps_what_a_finished_sudo_did(gvisor):
    script = "echo kept | sudo tee /etc/setting; echo; sleep 999"
    process = gvisor.start("run", "--sudo", "--name", "a", "--", "sh", "-c", script)
    assert [process.stdout.readline() for _ in range(2)] == ["kept\n", "\n"]
    process.kill()
    process.wait()
    wait_for(lambda: not gvisor.json("ps"))
    assert restart(gvisor, "cat /etc/setting") == "kept\n"


def test_a_fork_has_the_system_and_another_box_does_not(gvisor):
    gvisor.run("sudo touch /usr/tool", "--sudo", "--name", "parent")
    gvisor("fork", "parent", "--name", "a")
    restart(gvisor, "sudo rm /usr/tool")
    gvisor("run", "--name", "parent", "--", "test", "-e", "/usr/tool")
    gvisor.run("test -e /usr/tool", "--sudo", code=1)


def test_a_file_that_is_rewritten_often_takes_bounded_space(gvisor):
    script = "for i in $(seq 12); do sudo sh -c 'head -c 5M /dev/urandom > /opt/f'; done"
    before = gvisor.run(script + "; md5sum /opt/f", "--sudo", "--name", "a").stdout
    assert sum(one.stat().st_size for one in gvisor.state.glob("boxes/*/system/*/*")) < 32 << 20
    assert restart(gvisor, "md5sum /opt/f") == before


def test_sudo_fails_while_its_work_cannot_be_saved(gvisor):
    script = f"""sudo mkdir -p /opt/{"/".join(["d" * 200] * 21)}; echo $?
        sudo sh -c 'exit 7'; echo $?; sudo rm -r /opt/d*; echo $?"""
    result = gvisor.run(script, "--sudo")
    assert result.stdout.split() == ["1", "7", "0"]
    assert "name too long" in result.stderr


def test_a_damaged_system_is_named_and_the_work_stays(gvisor):
    gvisor.run("sudo touch /usr/tool; echo work > file", "--sudo", "--name", "a")
    (archive,) = gvisor.state.glob("boxes/*/system/root/1.whole")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-9])
    result = gvisor("run", "--name", "a", "--", "true", code=125)
    assert "system/root" in result.stderr
    assert "damaged" in result.stderr
    assert "+work" in gvisor("diff", "a").stdout
    archive.write_bytes(whole)
    restart(gvisor, "test -e /usr/tool")


def test_a_system_in_format_1_opens_whole(gvisor):
    gvisor.run("true", "--sudo", "--name", "a")
    (box,) = gvisor.state.glob("boxes/*")
    gvisor.host(f"rm -r {box}/system")
    subprocess.run(
        ["tar", "xzf", CHECKOUT / "tests/samples/system-1.tar.gz", "-C", box], check=True
    )
    gvisor.own(box)
    script = "sudo stat -c '%a %u %h' /opt/twin; sudo cat /opt/link; ls /opt /usr/bin/zcat; true"
    assert restart(gvisor, script) == "640 12 2\none\ntwo\n/opt:\nfile\nlink\ntwin\n"


def test_a_saved_system_stays_on_its_own_base(gvisor):
    image = gvisor.own(write_layout(gvisor.root / "image", [layer(busybox())]))
    gvisor.run("sudo touch /bin/tool", "--sudo", "--name", "a", "--image", image)
    result = gvisor("run", "--name", "a", "--image", "scratch", "--", "true", code=125)
    assert "another image" in result.stderr
    gvisor("run", "--name", "a", "--image", image, "--", "test", "-e", "/bin/tool")


@pytest.mark.slow
def test_postgresql_is_installed_with_apt_and_is_there_after_a_restart(gvisor, upstream):
    policy = gvisor.policy(upstream.policy(apt_mirror(upstream, downloaded_packages())))
    query = "sudo service postgresql start >&2; cd /; sudo -u postgres psql -qAtc"
    script = f"""set -e; sudo sh -ec '{USE_MIRROR}'
        sudo DEBIAN_FRONTEND=noninteractive apt-get install -qqy postgresql >&2
        {query} "create table t as select 6 * 7; table t" """
    gvisor.commit({"file": "text"})
    result = gvisor.run(script, "--sudo", "--name", "a", "--policy", policy, timeout=600)
    assert result.stdout == "42\n"
    assert restart(gvisor, f"{query} 'table t'") == "42\n"
    assert gvisor("diff", "a").stdout == ""
