"""Everyday tools find in a box what they find on the host, and nothing private comes with it."""

import hashlib
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from harness.guests import VM_TIERS, require_vms
from harness.images import busybox, host_programs, layer, write_layout
from harness.machine import CHECKOUT, TOOLS, require, wait_for
from harness.terminal import Terminal
from harness.upstream import Upstream

CHROMIUM = Path("/usr/bin/chromium")
CANARY = "canary-7f3a"


@pytest.fixture
def own_etc():
    """Gives a machine an /etc, a /var and locales of its own. The result writes files there."""
    require(os.geteuid() == 0 and Path("/var/lib/dpkg/status").exists(), "root and dpkg")
    holders = []

    def give(machine):
        script = """set -e; mkdir layers; mount -t tmpfs none layers; cd layers
            for top in etc var/lib var/cache var/log usr/lib/locale; do
                mkdir -p $top $top.work
                mount -t overlay none -o lowerdir=/$top,upperdir=$top,workdir=$top.work /$top
            done; echo ready; exec cat"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen(["unshare", "-m", "sh", "-c", script], cwd=machine.root, **pipes)
        holders.append((machine, holder))
        assert holder.stdout.readline() == b"ready\n"
        machine.enter(holder.pid)
        return HostFiles(Path(f"/proc/{holder.pid}/root"))

    yield give
    for machine, holder in holders:
        machine.enter(None)
        holder.communicate()


class HostFiles:
    def __init__(self, root):
        self.root = root

    def write(self, path, text, mode=0o644):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def install(self, name, conffiles=None, fields="", postinst=None):
        """Records a package as dpkg would."""
        record = f"Package: {name}\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"
        record += f"Maintainer: test\nDescription: test\n{fields}"
        record += "Conffiles:\n" if conffiles else ""
        for path, text in (conffiles or {}).items():
            self.write(path, text)
            record += f" {path} {hashlib.md5(text.encode()).hexdigest()}\n"
        if postinst:
            self.write(f"/var/lib/dpkg/info/{name}.postinst", postinst, 0o755)
        with (self.root / "var/lib/dpkg/status").open("a") as status:
            status.write(record + "\n")


def copies(machine):
    return sorted(path.name for path in (machine.state / "host-files").glob("*-*"))


def test_programs_find_their_packaged_files(any_box):
    script = "set -e; MANWIDTH=80 man git | head; dpkg -s git; dpkg -S /usr/bin/git; dpkg -L git"
    script += "; chromium --version" if CHROMIUM.exists() else ""
    assert any_box.run(script).stdout == any_box.host(script).stdout


@pytest.mark.parametrize("flags", [(), ("--sudo",)], ids=["plain", "sudo"])
def test_only_files_that_are_still_as_shipped_reach_a_box(new_machine, own_etc, flags):
    machine = new_machine("gvisor" if flags else "process", as_root=True)
    host = own_etc(machine)
    # These lengths are the edges of MD5's padding.
    shipped = {f"/etc/tool/{size}": "x" * size for size in (0, 55, 56, 63, 64, 65, 200)}
    shipped["/etc/tool/blank"] = '# token = example\npassword = ""\nsecret = $SECRET\n'
    private = {
        "/etc/tool/edited": "password =\n",
        "/etc/tool/closed": CANARY,
        "/etc/tool/closed.d/inner": CANARY,
        "/etc/tool/login": f"url = https://me:{CANARY}@corp.test/\n",
        "/etc/tool/key": f'{{"api_key": "{CANARY}"}}\n',
        "/etc/tool/npmrc": f"//corp.test/:_authToken={CANARY}\n",
        "/etc/tool/pem": f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n",
        "/etc/apt/apt.conf.d/90corp": f'Acquire::http::Proxy "http://{CANARY}.test";\n',
    }
    host.install("tool", shipped | private)
    host.write("/etc/tool/edited", f"password = {CANARY}\n")
    host.write("/etc/tool/closed", CANARY, 0o640)
    (host.root / "etc/tool/closed.d").chmod(0o750)
    for path in (
        "/etc/tool/added",
        "/etc/apt/auth.conf.d/corp.conf",
        "/etc/apt/sources.list.d/corp.list",
        "/etc/pam.d/common-auth",
        "/etc/shadow",
        "/var/cache/debconf/config.dat",
        "/var/log/dpkg.log",
    ):
        host.write(path, CANARY)
    host.write(
        "/etc/apt/sources.list",
        f"deb http://open.test/debian stable main # {CANARY}\n"
        f"deb http://me:{CANARY}@corp.test/debian stable main\n"
        f"deb http://me:{CANARY}#1@corp.test/debian stable main\n"
        f"deb http://{CANARY}.test/0123456789abcdef/debian stable main\n"
        f"deb http://{CANARY}.test/00000000-1111-2222-3333-444444444444 stable main\n",
    )
    host.write(
        "/etc/apt/sources.list.d/debian.sources",
        f"Types: deb\nURIs: http://corp.test/debian?key={CANARY}\nSuites: private\n\n"
        f"Types: deb\n# {CANARY}\nURIs: http://open.test/debian-security.list\nSuites: open\n",
    )

    search = f"grep -rls {CANARY} /etc"
    script = f"{'sudo' if flags else ''} {search} /var --exclude-dir=info; echo /etc/tool/*"
    assert machine.run(script, *flags).stdout.split() == sorted(shipped)
    assert set(private) <= set(machine.host(search).stdout.split())
    if flags:
        sources = machine.run("cd /etc/apt; cat sources.list sources.list.d/*", *flags).stdout
        assert sources.split() == [
            *("deb", "http://open.test/debian", "stable", "main"),
            *("Types:", "deb", "URIs:", "http://open.test/debian-security.list", "Suites:", "open"),
        ]


@pytest.mark.parametrize("flags", [(), ("--sudo",)], ids=["plain", "sudo"])
def test_edited_settings_of_languages_come_without_credentials(new_machine, own_etc, flags):
    machine = new_machine("gvisor" if flags else "process")
    host = own_etc(machine)
    host.write("/etc/R/Renviron.site", f"http_proxy=http://me:{CANARY}@proxy.test\n")
    host.write("/etc/R/Rprofile.site", f'Sys.setenv(GITHUB_PAT = "{CANARY}")\n')
    host.write("/etc/java-99/net.properties", f"http.proxyPassword={CANARY}\n")
    host.write("/etc/java-99/jmxremote.password", f"admin {CANARY}\n", 0o600)
    machine.own(host.root / "etc/java-99/jmxremote.password")
    host.write("/etc/php/9/mods-available/a.ini", f"extension=a.so\na.license={CANARY}\n")
    script = f"grep -rls {CANARY} /etc; cat /etc/java-99/own /etc/php/9/*/a.ini"
    for setting in ("size=1", "size=2"):
        host.write("/etc/java-99/own", f"#password={CANARY}\n{setting}\n")
        assert machine.run(script, *flags).stdout.split() == [setting, "extension=a.so"]
    assert "/etc/java-99/jmxremote.password" in machine.host(script).stdout


def test_sudo_is_refused_if_root_would_find_a_hidden_file_in_the_system(new_machine, own_etc):
    machine = new_machine("gvisor")
    host = own_etc(machine)
    for folder in ("/usr/lib/locale/lent", "/usr/lib/locale/project", "/etc/lent"):
        host.write(f"{folder}/.env", CANARY)
    refusal = machine.run("true", "--sudo", "--read", "/usr/lib/locale/lent", code=125).stderr
    assert "/usr/lib/locale/lent/.env cannot be hidden" in refusal
    # The system has no copy of these two.
    places = "/etc/lent /usr/lib/locale/project"
    script = f"cd /; sudo umount -l {places} && ! sudo grep -r {CANARY} {places}"
    machine.run(script, "--sudo", "--read", "/etc/lent", "--workspace", "/usr/lib/locale/project")


def test_a_box_with_sudo_is_told_that_the_hosts_services_are_not_installed(new_machine, own_etc):
    machine = new_machine("gvisor")
    host = own_etc(machine)
    host.install("t-common", postinst="adduser --system t\n", fields="Provides: t-virtual\n")
    host.install("t-server", fields="Depends: libc6, t-virtual (>= 1)\n")
    host.install("t-meta", fields="Pre-Depends: t-server:any\n")
    host.install("t-daemon", {"/etc/init.d/t-daemon": "#!/bin/sh\n"})
    host.install("t-client", fields="Depends: t-server | libc6\n")
    host.install("t-bus", postinst="adduser --system bus\n")
    host.install("t-library", fields="Section: libs\nDepends: t-bus\n")
    listing = "dpkg -l 't-*' | awk '/^ii/ { print $2 }'"
    inside = machine.run(f"sudo apt-get -qq check && {listing}", "--sudo").stdout
    assert inside.split() == ["t-bus", "t-client", "t-library"]
    assert len(machine.host(listing).stdout.split()) == 7


def test_the_copy_follows_the_hosts_packages_and_outlasts_the_boxes_that_use_it(cordon, own_etc):
    host = own_etc(cordon)
    host.install("old", {"/etc/old.conf": "old\n"})
    starts = [cordon.start("run", "--tier", "process", "cat", "/etc/old.conf") for _ in range(6)]
    assert [start.communicate()[0] for start in starts] == ["old\n"] * 6
    (first,) = copies(cordon)
    running = cordon.detach("exec sleep 1000")

    host.install("new", {"/etc/new.conf": "new\n"})
    assert cordon.run("cat /etc/new.conf").stdout == "new\n"
    cordon("prune")
    assert cordon("exec", running, "cat", "/etc/old.conf").stdout == "old\n"
    assert len(copies(cordon)) == 2
    cordon("stop", "--time", "0", running)
    wait_for(lambda: cordon("prune") and len(copies(cordon)) == 1)
    assert copies(cordon) != [first]


def test_a_host_without_dpkg_gives_what_it_has(new_machine, own_etc):
    machine = new_machine("gvisor")
    (own_etc(machine).root / "var/lib/dpkg/status").unlink()
    script = "cat /etc/os-release; awk 'BEGIN { print 1 }'"
    assert machine.run(script).stdout == machine.host(script).stdout
    assert machine.run(f"sudo true && {script}", "--sudo").stdout == machine.host(script).stdout


def test_a_read_path_in_etc_joins_the_packaged_files(box, own_etc):
    own_etc(box).write("/etc/dpkg/mine/settings", "mine\n")
    script = "cat /etc/dpkg/mine/settings; ls /etc/dpkg/dpkg.cfg; touch /etc/new || echo read-only"
    done = box.run(script, "--read", "/etc/dpkg/mine")
    assert done.stdout.split() == ["mine", "/etc/dpkg/dpkg.cfg", "read-only"]


@pytest.mark.slow
@pytest.mark.plain_build
def test_playwright_tests_a_served_page_and_chromium_trusts_only_the_boxs_ca(box, upstream):
    playwright = TOOLS / "npm/node_modules/playwright-core"
    require(CHROMIUM.exists() and playwright.exists(), "chromium and the npm packages")
    shutil.copytree(playwright, box.workspace / "node_modules/playwright-core")
    box.write("browse.mjs", (CHECKOUT / "tests/npm/browse.mjs").read_text())
    box.own(box.workspace)
    allow_all = {"access-control-allow-origin": "*"}
    upstream.on("/word", lambda request: request.reply("trusted", headers=allow_all))
    with Upstream() as stranger:
        policy = upstream.policy("api.test", {"host": "stranger.test", "tunnel": True})
        policy["network"]["hosts"]["stranger.test"] = stranger.address
        flags = ("--policy", box.policy(policy), "--read", TOOLS / "node")
        script = f"OPENSSL_CONF=/dev/null {TOOLS}/node/bin/node browse.mjs {CHROMIUM}"
        assert box.run(script, *flags).stdout.split() == ["trusted", "ERR_CERT_AUTHORITY_INVALID"]


def test_javas_trust_store_opens_with_its_usual_password(cordon):
    keytool = "keytool -list -cacerts -storepass"
    assert "trustedCertEntry" in cordon.run(f"{keytool} changeit && ! {keytool} mistaken").stdout


SYS = """lscpu -p=cpu | grep -c '^[0-9]'; nproc --all
    ls /sys/class/net /sys/class/dmi/id /sys/block /sys/bus/pci/devices 2>/dev/null | xargs"""


def test_sys_has_the_processors_and_no_device(any_box):
    counted, expected, *rest = any_box.run(SYS).stdout.split()
    assert counted == expected != "0"
    assert rest in ([], ["/sys/block:"])
    assert "lo" in any_box.host(SYS).stdout.split()


def write_tools(machine):
    """A program for each installer. To save a build, Go is only asked where it would put it."""
    machine.write("js/package.json", '{"name": "js", "version": "1.0.0", "bin": {"js-tool": "t"}}')
    machine.write("js/t", "#!/bin/sh\necho js-tool\n", 0o755)
    machine.write("go/go.mod", "module go-tool\n")
    machine.write("go/main.go", "package main\nfunc main() {}\n")
    wheel = machine.workspace / "tool-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tool.py", "def main(): print('py-tool')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\npy-tool = tool:main\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"tool-1.dist-info/{name}", text)
    machine.own(wheel)


@pytest.mark.slow
@pytest.mark.parametrize("tier, lent", [("gvisor", []), ("process", [".local/bin", "go"])])
def test_installers_put_programs_in_home_and_on_path(new_machine, tier, lent):
    require((TOOLS / "go/bin/go").exists(), "Go; run scripts/test")
    machine = new_machine(tier)
    write_tools(machine)
    paths = [machine.write(machine.home / folder / "mine", "").parent for folder in lent]
    flags = [f"--read={path}" for path in (*paths, TOOLS / "go", TOOLS / "node")]
    script = """set -e; exec 3>&1 >&2; export OPENSSL_CONF=/dev/null
        npm install --offline -g ./js
        /usr/bin/pip install --no-index *.whl
        target=$(cd go && GOTOOLCHAIN=local go list -f '{{.Target}}')
        echo 'echo go-tool' > tool; install -D tool $target
        for tool in js-tool py-tool go-tool; do $tool; command -v $tool; done >&3"""
    path = {"PATH": f"{TOOLS}/node/bin:{TOOLS}/go/bin:/usr/bin:/bin"}
    lines = machine.run(script, *flags, env=path).stdout.split()
    assert lines[::2] == ["js-tool", "py-tool", "go-tool"]
    assert all(Path(line).is_relative_to(machine.home) for line in lines[1::2])


def test_roots_npm_installs_in_the_system(new_machine):
    script = "echo $NPM_CONFIG_GLOBALCONFIG; sudo -E sh -c 'echo ${NPM_CONFIG_GLOBALCONFIG-none}'"
    done = new_machine("gvisor").run(script, "--sudo")
    assert done.stdout.split() == ["/etc/cordon/npmrc", "none"]


def small_image(machine, files=None, **options):
    programs = host_programs(Path("/usr/bin", name) for name in ("date", "locale", "lscpu", "tput"))
    entries = {f"usr/{name}": content for name, content in busybox().items()} | programs
    folder = write_layout(machine.root / "image", [layer(entries | (files or {}))], **options)
    return "--image", machine.own(folder)


def test_an_images_read_only_folders_for_installers_give_way_to_home(cordon):
    image = small_image(cordon, env=["GOPATH=/go", "CARGO_HOME=/usr/local/cargo"])
    done = cordon.run("echo $GOPATH $CARGO_HOME", *image)
    assert done.stdout.split() == [f"{cordon.home}/go", f"{cordon.home}/.cargo"]


@pytest.mark.parametrize("with_image", [False, True], ids=["host", "image"])
def test_the_users_time_zone_holds(cordon, own_etc, with_image):
    localtime = own_etc(cordon).root / "etc/localtime"
    localtime.unlink(missing_ok=True)
    localtime.symlink_to("../usr/share/zoneinfo/Asia/Kolkata")
    own = cordon.write(cordon.home / "zone", Path("/usr/share/zoneinfo/Asia/Seoul").read_bytes())
    private = cordon.write(cordon.home / "private", CANARY)
    flags = small_image(cordon) if with_image else ()
    for zone, name in {
        None: "IST",
        "Asia/Tokyo": "JST",
        ":/etc/localtime": "IST",
        f":{own}": "KST",
        "ABC-3": "ABC",
        "": "UTC",
        str(private): "UTC",
    }.items():
        script = f"/usr/bin/date +%Z; grep -rs {CANARY} /etc/localtime /run/cordon-host; true"
        done = cordon.run(script, *flags, env={} if zone is None else {"TZ": zone})
        assert done.stdout == f"{name}\n", zone


@pytest.mark.parametrize("has_locale", [True, False])
def test_the_users_locale_holds_if_the_system_has_it(cordon, has_locale):
    files = {
        f"usr/lib/locale/{name}/{file.relative_to('/usr/lib/locale/C.utf8')}": file
        for name in ["C.utf8"] + ["xx_XX.utf8"] * has_locale
        for file in Path("/usr/lib/locale/C.utf8").rglob("*")
        if file.is_file()
    }
    env = {"LANG": "xx_XX.UTF-8", "LC_TIME": "yy_YY.UTF-8", "LC_COLLATE": "C"}
    script = "echo $LANG $LC_TIME $LC_COLLATE; locale charmap 2>&1"
    done = cordon.run(script, *small_image(cordon, files), env=env)
    assert done.stdout.split() == ["xx_XX.UTF-8" if has_locale else "C.UTF-8", "C", "UTF-8"]


def test_a_locale_in_the_hosts_archive_holds(cordon, own_etc):
    require(Path("/usr/share/i18n/locales/de_DE").exists(), "locales")
    own_etc(cordon)
    enter = ("nsenter", "-m", f"-t{cordon.namespace_of}")
    subprocess.run([*enter, "localedef", "-i", "de_DE", "-f", "ISO-8859-1", "de_DE"], check=True)
    script = "echo $LANG; date -d 2020-01-06 +%A"
    assert cordon.run(script, env={"LANG": "de_DE.ISO-8859-1"}).stdout.split()[1] == "Montag"
    assert cordon.run(script, env={"LANG": "xx_XX"}).stdout.split() == ["C.UTF-8", "Monday"]


def add_terminal(machine, name, colours, folder):
    source = machine.write(machine.root / "entry", f"{name}|a test,\n\tcolors#{colours},\n")
    machine.execute(["tic", "-o", machine.home / folder, source])


def on_terminal(machine, settings, *arguments):
    with Terminal(machine, ["env", *settings, machine.program, *arguments]) as terminal:
        terminal.expect("colours: 77.")
        assert terminal.wait() == 0


def test_each_job_gets_the_entry_of_its_own_terminal(box):
    add_terminal(box, "first", 77, ".terminfo")
    add_terminal(box, "second", 77, "elsewhere")
    command = ("sh", "-c", "echo colours: $(tput colors).")
    on_terminal(box, ["TERM=first"], "run", "--tier", box.tier, "--", *command)
    name = box.detach("exec sleep 1000", *small_image(box))
    on_terminal(box, ["TERM=second", f"TERMINFO={box.home}/elsewhere"], "exec", name, *command)


@pytest.mark.slow
@pytest.mark.plain_build
@pytest.mark.parametrize("tier", VM_TIERS)
def test_a_guest_has_sys_and_the_users_zone_and_terminal(new_machine, tier):
    require_vms()
    machine = new_machine(tier)
    add_terminal(machine, "first", 77, ".terminfo")
    # The vm tier would first copy all of this host's /usr.
    flags = small_image(machine) if tier == "vm" else ()
    script = """set -ex; lscpu; [ "$(ls /sys/class/net)" = lo ]; [ "$(/usr/bin/date +%Z)" = JST ]
        [ ! -x /usr/bin/git ] || { dpkg -s git; man -w git; }; echo colours: $(tput colors)."""
    run = ("run", "--tier", tier, "--emulate", *flags, "--", "sh", "-c", script)
    on_terminal(machine, ["TERM=first", "TZ=Asia/Tokyo"], *run)
