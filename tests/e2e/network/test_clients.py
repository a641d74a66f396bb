"""Real clients, with no set-up of their own, against real servers."""

import base64
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from harness.machine import TOOLS, require, wait_for
from harness.servers import git_backend, nginx, sshd
from harness.traffic import CURL, KEY, keyed, message

FETCH = "fetch('https://api.test/').then(r => r.text()).then(t => process.stdout.write(t))"
URLOPEN = (
    "import urllib.request as r; print(r.urlopen('https://api.test/').read().decode(), end='')"
)
JAVA = """class Get { public static void main(String[] a) throws Exception {
    new java.net.URL("https://api.test/").openStream().transferTo(System.out); } }"""


def tool(folder, name):
    """The flags that lend a folder of .tools to a box and put it in PATH."""
    require((TOOLS / folder / "bin" / name).exists() or Path("/usr/bin", name).exists(), folder)
    if not (TOOLS / folder).exists():
        return []
    return ["--read", TOOLS / folder, "--env", f"PATH={TOOLS / folder}/bin:/usr/bin:/bin"]


def website(machine, upstream, locations=""):
    """The flags for a policy that allows api.test, which is nginx."""
    machine.write(machine.root / "www/index.html", "from nginx\n")
    port = nginx(machine, upstream.authority.issue("api.test"), locations)
    network = {"hosts": {"api.test": f"127.0.0.1:{port}"}}
    return ["--policy", machine.policy(upstream.policy("api.test", network=network))]


def test_system_clients_trust_the_box_ca(box, upstream):
    commands = [
        f"{CURL} https://api.test/",
        f"{CURL} --noproxy '*' https://api.test/",
        f"{CURL} --http2 --compressed https://api.test/",
        f"{CURL} --tls-max 1.2 https://api.test/",
        "wget -qO- https://api.test/",
        f'python3 -c "{URLOPEN}"',
        """python3 -c 'import requests; print(requests.get("https://api.test/").text, end="")'""",
    ]
    result = box.run(" && ".join(commands), *website(box, upstream))
    assert result.stdout == "from nginx\n" * len(commands)


def test_node_20_ignores_the_proxy_and_is_under_the_same_policy(box, upstream):
    script = f'node -v; node -e "{FETCH}"; node -e "{FETCH.replace("api", "no")}"'
    result = box.run(script, *website(box, upstream), *tool("node20", "node"))
    version, allowed, refused = result.stdout.splitlines()
    assert version.startswith("v20.") and allowed == "from nginx" and "no.test" in message(refused)


def test_python_313_accepts_the_certificates(box, upstream):
    flags = [*website(box, upstream), *tool("python313", "python3.13")]
    assert box.run(f'python3.13 -c "{URLOPEN}"', *flags).stdout == "from nginx\n"


def test_java_trusts_the_box_ca(box, upstream):
    require(shutil.which("javac", path="/usr/bin"), "a JDK")
    box.write("Get.java", JAVA)
    box.host("javac -J-XX:TieredStopAtLevel=1 -nowarn Get.java")
    result = box.run("java -XX:TieredStopAtLevel=1 Get", *website(box, upstream))
    assert result.stdout == "from nginx\n"


def test_encoded_slash_is_sent_unchanged(cordon, upstream):
    flags = website(cordon, upstream, "location /@ { return 200 $request_uri; }")
    assert cordon.run(f"{CURL} https://api.test/@team%2flib", *flags).stdout == "/@team%2flib"


def test_client_that_speaks_only_http2_is_pointed_to_tunnel(cordon, upstream):
    source = """
        const session = require('http2').connect('https://api.test', process.argv[1] &&
            {ca: require('fs').readFileSync(process.argv[1])});
        session.request().on('end', () => session.close()).pipe(process.stdout)"""
    cordon.write("ca.pem", upstream.ca.read_text())
    flags = [*website(cordon, upstream), *tool("node", "node")]
    result = cordon.run(f'node -e "{source}"', *flags)
    assert "tunnel: true" in message(result.stdout) and "HTTP/2" in result.stderr
    policy = json.loads(flags[1].read_text())
    policy["network"]["rules"][0]["tunnel"] = True
    cordon.policy(policy)
    assert cordon.run(f'node -e "{source}" ca.pem', *flags).stdout == "from nginx\n"


def test_npm_installs_a_scoped_package(cordon, upstream):
    described = {"name": "@team/lib", "version": "1.0.0"}
    version = described | {"dist": {"tarball": "https://api.test/lib.tgz"}}
    listing = described | {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    cordon.write(cordon.root / "www/@team/lib", json.dumps(listing))
    cordon.write(cordon.root / "package/package.json", json.dumps(described))
    cordon.host("tar czf www/lib.tgz package", cwd=cordon.root)
    script = "npm i -s --no-audit --registry https://api.test @team/lib && ls node_modules/@team"
    assert cordon.run(script, *website(cordon, upstream), *tool("node", "npm")).stdout == "lib\n"


def test_pip_installs_a_wheel(cordon, upstream):
    name = "lib-1.0-py3-none-any.whl"
    index = cordon.write(cordon.root / "www/lib/index.html", f'<a href="{name}">{name}</a>')
    with zipfile.ZipFile(index.parent / name, "w") as wheel:
        wheel.writestr("lib.py", "print('installed')")
        wheel.writestr(
            "lib-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1.0"
        )
        wheel.writestr("lib-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("lib-1.0.dist-info/RECORD", "")
    script = "python3 -m pip install -q -i https://api.test -t . lib && python3 -m lib"
    assert cordon.run(script, *website(cordon, upstream)).stdout == "installed\n"


@pytest.fixture
def remote(upstream):
    """Makes r.git on api.test, and gives a policy that may fetch from it, with more rules."""

    def make(machine, *rules):
        machine.commit({"file": "one\n"})
        machine.host(f"git clone -q --bare . {machine.root}/r.git")
        authorization = "Basic " + base64.b64encode(f"bot:{KEY}".encode()).decode()
        upstream.on("/", git_backend(machine, authorization))
        policy = json.loads(keyed(machine, upstream, *rules).read_text())
        policy["network"]["rules"][0]["paths"] = ["/r.git/info/refs", "/r.git/git-upload-pack"]
        return machine.policy(policy)

    return make


CLONE = "git clone -q https://bot:$KEY@api.test/r.git ~/r && cd ~/r && cat file"
PUSH = (
    f"{CLONE} && head -c 3M /dev/urandom >big && git add big && "
    "git -c user.name=a -c user.email=a@a.test commit -qm big && git push -q origin HEAD:topic"
)
MAY_PUSH = {"host": "api.test", "paths": ["/r.git/git-receive-pack"], "secret": "key"}


def branches(machine):
    return machine.host(f"git -C {machine.root}/r.git branch --format='%(refname:short)'").stdout


def test_git_may_fetch_without_being_allowed_to_push(box, remote):
    result = box.run(PUSH, "--policy", remote(box), code=1)
    assert result.stdout == "one\n" and "403" in result.stderr and branches(box) == "main\n"


def test_git_pushes_with_a_rule_for_it(box, remote):
    box.run(PUSH, "--policy", remote(box, MAY_PUSH))
    assert branches(box) == "main\ntopic\n"


def test_held_push_shows_its_refs(cordon, upstream, remote):
    box = cordon.detach(PUSH, "--policy", remote(cordon, MAY_PUSH | {"action": "ask"}))
    for shown in ["nothing", "refs/heads/topic"]:
        (held,) = wait_for(lambda: cordon.json("pending"))
        assert shown in held["summary"] and branches(cordon) == "main\n"
        cordon("approve", held["id"])
    cordon("wait", box)
    assert branches(cordon) == "main\ntopic\n"


def test_ssh_needs_a_tunnel_rule(box):
    box.commit({"file": "one\n"})
    hosts = {"git.test": f"127.0.0.1:{sshd(box)}"}
    ssh = "GIT_SSH_COMMAND=ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=no"
    script = f"git ls-remote ssh://git@git.test:2222{box.workspace}"

    def attempt(code, *rules):
        policy = box.policy(
            {"network": {"hosts": hosts, "rules": rules}, "files": {"show": ["key"]}}
        )
        return box.run(script, "--policy", policy, "--env", ssh, code=code)

    rule = {"host": "git.test", "port": 2222}
    assert "refs/heads/main" in attempt(0, rule | {"tunnel": True}).stdout
    assert "git.test port 2222" in attempt(128).stderr
    assert "git.test:2222" in attempt(128, rule).stderr
