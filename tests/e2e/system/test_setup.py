"""`system.setup` and `cordon prepare`."""

import json
import stat
import subprocess

import pytest
from harness.images import busybox, layer, write_layout
from harness.machine import wait_for
from harness.packages import USE_MIRROR, apt_mirror, make_package

pytestmark = [pytest.mark.gvisor_box, pytest.mark.plain_build]

STAMP = "cat /proc/sys/kernel/random/uuid > /opt/stamp || date +%N > /opt/stamp"
KEY = "made-up-key-7c1e04b9"


def with_setup(machine, *commands, policy=None, **keys):
    """The flags for a policy with this set-up."""
    whole = (policy or {}) | {"system": {"setup": {"run": commands, **keys}}}
    return "--policy", machine.policy(whole)


def results(machine):
    return sorted(path.parent for path in machine.state.glob("images/[0-9a-f]*/rootfs"))


def library_package(folder):
    (folder / "answer.c").write_text("int answer(void) { return 42; }")
    subprocess.run(["cc", "-shared", "-fPIC", "answer.c", "-o", "lib.so"], cwd=folder, check=True)
    files = {
        "usr/lib/answer/libanswer.so": (folder / "lib.so").read_bytes(),
        "usr/include/answer.h": "int answer(void);\n",
        "etc/ld.so.conf.d/answer.conf": "/usr/lib/answer\n",
        "DEBIAN/postinst": "#!/bin/sh\nldconfig\n",
    }
    return make_package(folder, "libanswer-dev", files)


def test_a_later_box_with_no_network_compiles_against_what_it_installed(cordon, upstream, tmp_path):
    rule = apt_mirror(upstream, [library_package(tmp_path)])
    cordon.write("main.c", "#include <answer.h>\nint main(void) { return answer(); }\n")
    build = "cc main.c -L/usr/lib/answer -lanswer -o /tmp/main && /tmp/main"
    cordon.run(build, code=1)
    system = {"setup": {"run": [USE_MIRROR, "apt-get install -y libanswer-dev"]}}
    system["setup"]["network"] = {"rules": [rule]}
    cordon.write(".cordon.yaml", json.dumps({"system": system}))
    routes = json.dumps({"network": upstream.network(rule["host"])})
    cordon.write(cordon.home / ".config/cordon/policy.yaml", routes)
    assert "not trusted" in cordon("prepare").stderr and not upstream.seen()
    cordon("trust")
    assert "Setting up libanswer-dev" in cordon("prepare").stdout
    downloads = len(upstream.seen())
    for flags in (["--tier", "process"], ["--tier", "gvisor"], ["--tier", "gvisor", "--sudo"]):
        script = f"curl -fs http://{rule['host']}/debian/Packages; {build}"
        cordon.run(script, *flags, code=42)
        assert cordon("diff").stdout == ""
    assert len(upstream.seen()) == downloads


CHANGES = """
    rm /usr/bin/{gone}; mkdir -p /opt/tool /new/deep; echo tool > /opt/tool/a
    echo new > /new/deep/b
    ln /opt/tool/a /opt/tool/hard; ln -s /opt/tool/a /top; echo set > /etc/tool.conf
    rm -r /usr/{emptied}; mkdir /usr/{emptied}; echo only > /usr/{emptied}/only
    mkdir -p /var/lib/db; echo rows > /var/lib/db/data; chown -R 70:71 /var/lib/db
    chmod 700 /var/lib/db; echo plain > /var/lib/db/roots
    echo x > /opt/tool/setuid; chmod 6755 /opt/tool/setuid; mkfifo /opt/tool/fifo
    echo x > /opt/tool/closed; chmod 0 /opt/tool/closed; mknod /opt/tool/device c 1 3 || true
"""
LOOK = """cat /opt/tool/hard /top /new/deep/b /etc/tool.conf; ls /usr/{emptied}
    [ -e /usr/bin/{gone} ] || echo gone; touch /opt/tool/x /etc/x /usr/x 2>/dev/null; ls /usr/x"""
SEEN = "tool\ntool\nnew\nset\nonly\ngone\n"
OWNERS = """sudo sh -c 'cd /var/lib/db; stat -c "%u:%g %a" . data /opt/tool/setuid; cat *'"""
OWNED = "70:71 700\n70:71 644\n0:0 6755\nrows\nplain\n"
ON_HOST = {"gone": "tac", "emptied": "share/base-files"}
ON_IMAGE = {"gone": "gone", "emptied": "emptied"}


def small_image(machine):
    files = busybox() | dict.fromkeys(["usr/bin/gone", "usr/emptied/old", "etc/motd"], b"x")
    return "--image", machine.own(write_layout(machine.root / "image", [layer(files)]))


@pytest.mark.parametrize(("as_root", "has_image"), [(False, False), (False, True), (True, False)])
def test_additions_removals_and_owners_reach_each_box(new_machine, as_root, has_image):
    cordon = new_machine(as_root=as_root)
    names = ON_IMAGE if has_image else ON_HOST
    flags = with_setup(cordon, "set -e" + CHANGES.format(**names))
    flags += small_image(cordon) if has_image else ()
    look = LOOK.format(**names)
    for more in (["--tier", "process"], ["--tier", "gvisor"], ["--tier", "gvisor", "--sudo"]):
        assert cordon.run(look, *flags, *more, code=None).stdout == SEEN
    owner = [*flags, "--tier", "gvisor", "--sudo", "--name", "owner"]
    assert cordon.run(OWNERS, *owner).stdout == OWNED
    assert cordon.run(OWNERS + "; sudo rm /new/deep/b", *owner).stdout == OWNED
    cordon.run("cat /new/deep/b", *flags)
    other = with_setup(cordon, "true")
    assert "another set-up" in cordon.run("true", *owner, *other, code=125).stderr
    for path in cordon.state.glob("images/*/rootfs/**/*"):
        status = path.lstat()
        assert not status.st_mode & (stat.S_ISUID | stat.S_ISGID) and not status.st_rdev
        assert not stat.S_ISFIFO(status.st_mode)


@pytest.mark.slow
@pytest.mark.parametrize("tier", ["microvm", "vm"])
def test_it_is_built_and_used_on_a_vm_tier(new_guest, tier):
    guest = new_guest(tier)
    names = ON_IMAGE if tier == "vm" else ON_HOST
    flags = with_setup(guest, "set -e" + CHANGES.format(**names))
    flags += small_image(guest) if tier == "vm" else ()
    assert guest.run(LOOK.format(**names), *flags, code=None).stdout == SEEN


def test_it_sees_only_its_files_and_runs_again_when_they_change(cordon):
    cordon.commit({"deps/list": "one\n", "deps/.env": "KEY=x\n", "other": "x"})
    cordon.write(cordon.home / "private", "x")
    cordon.host("ln -s ~/private deps/link")
    look = "find . ! -type d | sort > /opt/seen; cat deps/* >> /opt/seen; touch made"
    flags = with_setup(cordon, look, STAMP, files=["deps"])
    first = cordon.run("cat /opt/seen /opt/stamp; ls made", *flags, "--name", "a", code=2).stdout
    assert first.split()[:-1] == ["./deps/link", "./deps/list", "one"]
    cordon.write("other", "changed")
    assert cordon.run("cat /opt/seen /opt/stamp", *flags).stdout == first
    cordon.write("deps/list", "two\n")
    assert "two" in cordon.run("cat /opt/seen", *flags).stdout
    assert cordon.run("cat /opt/seen /opt/stamp", "--name", "a").stdout == first


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"files": ["absent"]}, "cannot read absent"),
        ({"files": [".env"]}, "files.show"),
        ({"files": ["out/private"]}, "through a link"),
        ({"extends": ["pipy"]}, "unknown profile"),
    ],
)
def test_what_cannot_be_given_is_an_error(cordon, keys, said):
    cordon.write(".env", "KEY=x\n")
    cordon.write(cordon.home / "private", "x")
    cordon.host("ln -s ~ out")
    error = cordon.run("true", *with_setup(cordon, "true", **keys), code=125).stderr
    assert said in error and "policy.yaml:1" in error


def test_it_has_its_own_network_and_only_its_own_secrets(cordon, upstream):
    for name in ("own", "other"):
        cordon("secret", "set", name, input=KEY + name)
    policy = {
        "network": upstream.network("own.test", "box.test", "denied.test"),
        "secrets": {"own": {"env": "OWN"}, "other": {"env": "OTHER"}},
        "env": {"set": {"SETTING": "x"}},
    }
    policy["network"]["rules"] = [
        {"host": "box.test", "secret": "other"},
        {"host": "denied.test", "action": "deny"},
    ]
    own = {"rules": [{"host": "own.test", "secret": "own"}, {"host": "denied.test"}]}
    fetch = 'for h in own box denied; do curl -s -H "x-api-key: $OWN" https://$h.test/; done'
    flags = with_setup(cordon, fetch, 'echo "[$OTHER$SETTING]"', policy=policy, network=own)
    assert "[]\n" in cordon("prepare", *flags).stdout
    assert upstream.header("own.test", "x-api-key") == KEY + "own" and len(upstream.seen()) == 1
    cordon.run("curl -s https://own.test/ https://box.test/", *flags)
    assert len(upstream.seen("box.test")) == 1 and len(upstream.seen()) == 2


def test_ten_boxes_at_once_build_it_once(cordon):
    flags = with_setup(cordon, STAMP)
    argv = ("run", "--tier", "process", *flags, "cat", "/opt/stamp")
    started = [cordon.start(*argv) for _ in range(10)]
    outputs = [process.communicate(timeout=120) for process in started]
    assert [process.returncode for process in started] == [0] * 10
    assert len({stamp for stamp, _ in outputs}) == len(results(cordon)) == 1
    assert sum("running the set-up, in box" in said for _, said in outputs) == 1


def test_a_failure_shows_its_output_and_leaves_nothing(cordon):
    flags = with_setup(
        cordon, "touch /opt/half", r"printf 'no \033[2J%s' luck >&2; exit 3", "echo late"
    )
    said = cordon.run("true", *flags, code=125).stderr
    assert "[2Jluck" in said and "exited with 3" in said
    assert "\033" not in said and "late" not in said.replace("later", "")
    assert results(cordon) == [] == list(cordon.state.glob("boxes/*"))


def test_a_killed_build_leaves_nothing(cordon):
    process = cordon.start("prepare", *with_setup(cordon, "touch /opt/half", "sleep 1000"))
    while "sleep" not in process.stdout.readline():
        assert process.poll() is None
    process.kill()
    wait_for(lambda: cordon.json("ps", "--all") == [], "the set-up's box to go")
    assert results(cordon) == []


def test_a_rebuild_serves_new_boxes_and_prune_clears_what_none_uses(cordon):
    flags = with_setup(cordon, STAMP)
    first = cordon.run("cat /opt/stamp; touch work", *flags, "--name", "old").stdout
    assert not cordon.json("prepare", *flags)["built"]
    assert cordon.json("prepare", "--rebuild", *flags)["built"]
    assert cordon.run("cat /opt/stamp", *flags, "--rm").stdout != first
    assert len(results(cordon)) == 2
    cordon("prune")
    assert len(results(cordon)) == 1
    assert cordon.run("cat /opt/stamp", "--name", "old").stdout == first
    cordon("rm", "--force", "old")
    cordon("prune")
    assert results(cordon) == []


def test_another_workspace_builds_its_own(cordon):
    flags = with_setup(cordon, STAMP)
    other = cordon.write(cordon.home / "other/file", "x").parent
    first = cordon.run("cat /opt/stamp", *flags).stdout
    assert cordon.run("cat /opt/stamp", *flags, "--workspace", other).stdout != first
    assert "wasm tier" in cordon("run", "--tier", "wasm", *flags, code=125).stderr
