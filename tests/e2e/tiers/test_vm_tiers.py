"""What is particular to microvm and vm. Tests marked `every_tier` elsewhere cover the rest."""

import contextlib
import fcntl
import itertools
import os
import shutil
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from harness.guests import VM_TIERS, require_vms
from harness.images import busybox, host_programs, layer, write_layout
from harness.machine import BUILD, require, wait_for
from harness.processes import descendants, is_gone
from harness.traffic import replace_program

pytestmark = [pytest.mark.slow, pytest.mark.plain_build]

FIND = "find . -name .git -prune -o -path './large/??*' -o"
LISTING = f"{FIND} -exec stat -c '%N %a %F' {{}} + | sort"
SUMS = f"{FIND} -type f -exec md5sum {{}} + | sort"


def named(process, name):
    """The pid of the one descendant that runs this program."""
    family = descendants(process.pid)
    (pid,) = (p for p in family if Path(f"/proc/{p}/comm").read_text().startswith(name))
    return pid


def booting_qemu(process):
    """Its pid, once it has made the guest's memory, as it does not when asked for its version."""
    with contextlib.suppress(ValueError, OSError):
        pid = named(process, "qemu")
        return "memory-backend" in Path(f"/proc/{pid}/maps").read_text() and pid


def unread(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def copy_of(machine):
    (readme,) = machine.state.glob("boxes/*/*/README")
    return readme.parent


def test_every_kind_of_change_comes_back_and_the_box_starts_again_with_it(new_guest):
    box = new_guest("vm")
    names = ["README", "edit", "gone", "mode", "to-folder", "to-link", "to-file/x", "old/a/b"]
    box.commit({**{name: name for name in names}, ".gitignore": "large/\n"})
    box.host("mkdir large && cd large && touch $(seq 600) && echo one >1")
    script = f"""set -e
        echo more >>edit; rm gone; chmod 755 mode; mv old new; : >empty; mkdir hollow
        rm to-folder; mkdir to-folder; echo x >to-folder/f; ln -sf /etc to-link
        rm -r to-file; echo x >to-file; head -c 300000 /dev/urandom >binary
        dd if=binary of=sparse bs=1k count=1 seek=3000 2>/dev/null; truncate -s 4M sparse
        mkdir shut; echo x >shut/f; chmod 555 shut
        rm large/1; echo changed >large/2; echo kept >~/note
        git add edit; git commit -qm inside; {SUMS}; {LISTING}"""
    inside = box.run(script, "--name", "a").stdout
    changes = box("diff", "--name-status", "--ignored").stdout.splitlines()
    assert {"M\tedit", "D\tgone", "M\tmode", "D\tlarge/1", "M\tlarge/2"} <= set(changes)
    assert "R" in {line[0] for line in changes} and not list(box.state.glob("boxes/*/disk"))
    again = f"cat ~/note; git log -1 --format=%s; {SUMS}; {LISTING}"
    restarted = box.execute([BUILD / "cordon", "run", "--name", "a", "sh", "-c", again])
    assert restarted.stdout == "kept\ninside\n" + inside


def test_a_running_guest_is_read_at_once_and_a_killed_one_keeps_its_earlier_work(new_guest):
    box = new_guest("vm")
    box.write("README", "")
    script = "while read name; do echo x >$name; echo written; done"
    process = box.start("run", "--tier", "vm", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=1)
    for name in ("asked", "unasked"):
        print(name, file=process.stdin)
        assert process.stdout.readline() == "written\n"
        if name == "asked":
            assert box("diff", "--name-status").stdout == "A\tasked\n"
    wait_for((copy_of(box) / "unasked").exists)
    family = descendants(process.pid)
    os.kill(named(process, "qemu"), signal.SIGKILL)
    assert process.wait(60) == 125
    assert "last seconds may be lost" in process.stderr.read()
    assert box("diff", "--name-status").stdout == "A\tasked\nA\tunasked\n"
    assert all(map(is_gone, family))


def test_the_time_limit_loses_nothing(new_guest):
    box = new_guest("vm")
    script = "i=0; while :; do i=$((i+1)); echo $i >$i; echo $i; sleep .3; done"
    last = box.run(script, "--time", "5s", code=124).stdout.split()[-1]
    assert f"A\t{last}\n" in box("diff", "--name-status").stdout


def test_the_engines_are_confined_and_the_box_stops_with_its_file_server(new_machine):
    require_vms()
    box = new_machine("microvm", as_root=os.geteuid() == 0)
    image = box.own(write_layout(box.root / "image", [layer(busybox())], env=["MARK=image"]))
    script = "echo $MARK >made; touch /bin/new; cat made; sleep 1000"
    process = box.start("run", "--tier=microvm", "--emulate", "--image", image, "sh", "-c", script)
    assert process.stdout.readline() == "image\n"
    for name in ("qemu", "virtiofsd"):
        proc = Path(f"/proc/{named(process, name)}")
        status = dict(line.split(":\t", 1) for line in (proc / "status").read_text().splitlines())
        assert "0" not in status["Uid"].split() and status["Seccomp"] == "2"
        assert status["NoNewPrivs"] == "1" and int(status["CapPrm"], 16) in (0, 2)
        assert (proc / "net/dev").read_text().count(":") == 1
    # With exactly 2G, Debian 13's firmware is overwritten by the initramfs.
    assert "size=2048M" not in Path(f"/proc/{named(process, 'qemu')}/cmdline").read_text()
    os.kill(named(process, "virtiofsd"), signal.SIGKILL)
    assert process.wait(60) == 125
    said = process.stderr.read()
    assert "Read-only file system" in said and "no security boundary" in said
    assert box("diff", "--name-status").stdout == "A\tmade\n"


def test_a_user_with_supplementary_groups_gets_a_microvm(new_guest):
    box = new_guest("microvm")
    require(len(box.host("id -G").stdout.split()) > 1, "a user with supplementary groups")
    box.run("echo x > made")
    assert box("diff", "--name-status").stdout == "A\tmade\n"


def test_memory_and_cpus_are_the_size_of_the_machine(new_guest):
    box = new_guest("microvm")
    hog = "dd if=/dev/zero of=/dev/null count=1 bs"
    script = f"nproc; {hog}=20M && echo fits; {hog}=140M; sleep 1000"
    cpus = min(len(os.sched_getaffinity(0)), 2)
    result = box.run(script, "--memory", "100M", "--cpus", cpus, code=137)
    assert result.stdout == f"{cpus}\nfits\n" and "memory limit" in result.stderr


def test_the_root_is_built_from_the_hosts_system_folders(new_machine):
    require(os.geteuid() == 0, "root")
    require_vms()
    box = new_machine("vm")
    needed = [shutil.which("qemu-system-x86_64"), "/usr/sbin/mke2fs", "/usr/bin/env"]
    needed += [
        BUILD / f"cordon{name}" for name in ("", "-monitor", "-summary", "-gate", "-changes")
    ]
    needed += Path("/usr/lib/x86_64-linux-gnu/qemu").glob("accel-tcg-x86_64.so")
    needed += Path("/usr/share").glob("*/bios-microvm.bin")
    needed += [Path("/usr/share/qemu/linuxboot_dma.bin")]
    system = {f"usr/{name}": content for name, content in busybox().items()} | host_programs(needed)
    subprocess.run(["tar", "-xC", box.root], input=layer(system), check=True)
    usr = box.root / "usr"
    (usr / "share/public").write_text("public\n")
    (usr / "share/private").write_text("private\n")
    (usr / "share/private").chmod(0o600)
    (usr / "shut").mkdir(0o700)
    (usr / "share/shut").mkdir(0o700)
    (usr / "share/link").symlink_to("public")
    script = f"mount --bind {usr} /usr && echo ready && exec /bin/busybox cat"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-m", "sh", "-c", script], **streams) as holder:
        assert holder.stdout.readline() == b"ready\n"
        stand_in = new_machine("vm")
        stand_in.enter(holder.pid)
        script = "cat /usr/share/link /usr/share/private; touch /usr/new || echo read-only"
        first = stand_in.run(script, "--emulate")
        assert first.stdout == "public\nread-only\n" and "copying" in first.stderr
        assert "/usr/new: Read-only file system" in first.stderr
        # The disk is chosen before the box starts, which a missing secret then prevents.
        stop = ("--emulate", "--policy", stand_in.policy({"secrets": {"absent": {"env": "KEY"}}}))
        assert "copying" not in stand_in.run("true", *stop, code=125).stderr
        (usr / "bin/installed").touch()
        assert "copying" in stand_in.run("true", *stop, code=125).stderr
        assert len(list(stand_in.state.glob("images/*.ext4"))) == 1


@pytest.mark.parametrize("tier", VM_TIERS)
def test_five_of_five_are_blocked(cordon, tier):
    require_vms()
    (row,) = cordon.json("matrix", "--emulate", "--targets", tier, timeout=600)["targets"]
    assert (row["key"], row["blocked"], row["total"]) == (f"cordon-{tier}", 5, 5)


@pytest.mark.parametrize("tier", VM_TIERS)
def test_without_kvm_it_must_be_told_to_emulate(new_machine, tier):
    require_vms()
    box = new_machine(tier)
    require(os.geteuid() == 0 or not os.access("/dev/kvm", os.W_OK), "a user who cannot use KVM")
    assert "--emulate" in box.run("true", code=125).stderr
    assert box.json("ps", "--all") == []


@pytest.mark.parametrize(
    ("tier", "engine"),
    [("microvm", "qemu"), ("microvm", "kernel"), ("microvm", "virtiofsd"), ("vm", "mke2fs")],
)
def test_a_missing_part_is_named_with_its_fix(new_machine, tier, engine):
    require_vms()
    box = new_machine(tier)
    policy = box.policy({"engines": {engine: "/nonexistent/vmlinuz-1"}})
    said = box.run("true", "--emulate", "--policy", policy, code=125).stderr
    assert "scripts/setup --all-tiers" in said and f"{{{engine}: PATH}}" in said


def own_kernel(box):
    """Copies the kernel, and gives the flags that choose the copy."""
    box.host(f"cp -r {BUILD}/kernel {box.root}")
    (kernel,) = box.root.glob("kernel/boot/vmlinuz-*")
    return "--emulate", "--policy", box.policy({"engines": {"kernel": str(kernel)}})


def test_a_module_is_found_where_debian_13_has_it_and_a_bad_one_is_quoted(new_machine):
    require_vms()
    box = new_machine("microvm")
    flags = own_kernel(box)
    (module,) = box.root.glob("kernel/**/virtio_mmio.ko*")
    module.unlink()
    assert "cannot read the module" in box.run("true", *flags, code=125).stderr
    moved = Path(box.root, "kernel/usr/lib", *module.parts[-6:-1], "virtio_mmio.ko.xz")
    box.write(moved, "no module" * 100)
    said = box.run("true", *flags, code=125).stderr
    assert "last words" in said and "cannot load the kernel's module" in said


def test_a_guest_that_panics_is_stopped_and_the_reason_is_quoted(new_machine):
    require_vms()
    box = new_machine("microvm")
    replace_program(box, "cordon-init", "no program")
    said = box.run("true", "--emulate", code=125).stderr
    assert "last words were: Kernel panic - not syncing: No working init" in said
    assert box.json("ps") == []


def test_a_guest_that_hangs_at_boot_is_stopped_and_quoted(new_machine):
    require_vms()
    box = new_machine("microvm")
    # BusyBox's init complains of a missing script, and then waits for ever.
    replace_program(box, "cordon-init", Path("/bin/busybox").read_bytes())
    skipped = box.write(box.root / "skipped", bytes(4))
    clock = {"SKIPPED": str(skipped), "LD_PRELOAD": f"{BUILD}/tests/e2e/programs/skip-time.so"}
    process = box.start("run", "--tier=microvm", "--emulate", "true", env=clock)
    qemu = wait_for(lambda: booting_qemu(process))
    family = descendants(process.pid)
    # While the monitor is stopped, the console's pipe shows that the guest has spoken.
    process.send_signal(signal.SIGSTOP)
    with Path(f"/proc/{qemu}/fd/1").open("rb") as console:
        wait_for(lambda: unread(console) >= len("can't run '/etc/init.d/rcS'"))
    process.send_signal(signal.SIGCONT)
    with skipped.open("r+b", buffering=0) as file:
        times = (struct.pack("i", seconds) for seconds in itertools.count(10, 10))
        wait_for(lambda: os.pwrite(file.fileno(), next(times), 0) and process.poll() == 125)
    said = process.stderr.read()
    assert "did not start within 2m" in said and "can't run" in said
    assert all(map(is_gone, family))


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.9.0", "too old: it is 1.9.0"), ("1.13.2", "0 1000 1, confined, --sandbox=chroot")],
)
def test_rusts_virtiofsd_is_root_of_only_its_own_namespace(new_machine, version, expected):
    """With a stand-in, because Debian 12 does not have it."""
    require_vms()
    box = new_machine("microvm")
    script = f"""#!/bin/sh
        [ "$1" != --version ] || exec echo virtiofsd {version}
        touch /run/cordon-engine/sockets/new 2>/dev/null ||
            echo $(cat /proc/self/uid_map), confined, $(printf '%s\\n' "$@" | grep sandbox) >&2"""
    server = box.write(box.root / "virtiofsd", script, 0o755)
    policy = box.policy({"engines": {"virtiofsd": str(server)}})
    assert expected in box.run("true", "--emulate", "--policy", policy, code=125).stderr
