"""Docker in a box. Most tests share one box, since its engine takes seconds to start."""

import os
import socket

import pytest
from harness.containers import BUNDLE, ENGINE, INSTALL, PROGRAMS, fetch, lend_engine, small_image
from harness.images import host_programs, write_layout
from harness.machine import Machine, wait_for
from harness.registry import Registry
from harness.upstream import Upstream

pytestmark = [pytest.mark.slow, pytest.mark.plain_build]

IMAGE = "registry.test/base"
PROJECT = {
    "api/Dockerfile": f"""FROM {IMAGE}
RUN mkdir /srv && curl -fsS -o /srv/answer https://files.test/answer
CMD ["httpd", "-f", "-p", "8000", "-h", "/srv"]
""",
    "site/cgi-bin/ask": "#!/bin/sh\necho; curl -fsS http://api:8000/answer\n",
    "compose.yaml": f"""services:
  api:
    build: api
    healthcheck: {{test: curl -f localhost:8000/answer, interval: 1s, retries: 60}}
    stop_signal: SIGKILL
  web:
    image: {IMAGE}
    command: httpd -f -h /site
    depends_on: {{api: {{condition: service_healthy}}}}
    volumes: ["./site:/site:ro"]
    ports: ["80:80"]
    stop_signal: SIGKILL
""",
}


def serve_image(machine, upstream):
    """The flags of a box that may pull IMAGE, and reach files.test but not other.test."""
    registry = Registry(upstream, token_host="auth.test", blob_host="cdn.test")
    registry.add("base", small_image())
    upstream.on("/answer", lambda request: request.reply("forty-two"))
    policy = upstream.policy(*registry.hosts, "files.test", hosts=["other.test"])
    return ["--containers", "--policy", machine.policy(policy), *lend_engine()]


class Shared:
    def __init__(self, machine, upstream):
        self.cordon, self.upstream = machine, upstream
        machine.commit(PROJECT)
        (machine.workspace / "site/cgi-bin/ask").chmod(0o755)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        flags = [*serve_image(machine, upstream), "--publish", f"{self.port}:80"]
        self.name = machine.detach("sleep infinity", *flags)
        self(f"{INSTALL} docker pull {IMAGE}")

    def __call__(self, script, **options):
        return self.cordon("exec", self.name, "--", "sh", "-ec", script, **options)

    def contain(self, script, flags="", **options):
        return self(f"docker run --rm -i {flags} {IMAGE} sh -e", input=script, **options)


@pytest.fixture(scope="module")
def docker():
    machine = Machine("gvisor")
    try:
        with Upstream() as upstream:
            yield Shared(machine, upstream)
    finally:
        machine.close()


def test_a_compose_project_builds_through_the_broker_and_answers(docker):
    docker("docker compose up --build --detach")
    assert wait_for(lambda: fetch(f"127.0.0.1:{docker.port}", "/cgi-bin/ask")) == "forty-two"
    opened = docker.cordon("port", docker.name, "0:80").stdout.strip()
    assert fetch(opened, "/cgi-bin/ask") == "forty-two"
    through_docker_dns = "docker compose exec -T web curl -fsS https://files.test/answer"
    assert docker(through_docker_dns).stdout == "forty-two"
    docker("docker compose down")
    log = docker.cordon("audit", docker.name).stdout
    assert "files.test" in log and "cdn.test" in log


def test_a_container_reaches_allowed_hosts_and_nothing_else(docker):
    port = docker.upstream.server_address[1]
    said = docker.contain(f"""
        curl -fsS https://files.test/answer; echo
        env -i curl -fsS https://files.test/answer; echo
        curl -sS -o /dev/null -w '%{{http_code}}\\n' https://other.test/answer
        gateway=$(ip route | awk '/default/ {{print $3}}')
        curl -s http://$gateway:{port}/answer || echo $?
        curl -s http://absent/ || echo $?
    """)
    assert said.stdout.split() == ["forty-two", "forty-two", "403", "7", "6"]
    assert fetch(f"127.0.0.1:{port}", "/answer") == "forty-two"
    assert docker.upstream.seen("other.test") == []


def test_a_container_writes_the_workspace_and_keeps_its_own_settings(docker):
    flags = "-v $PWD:/work -e SSL_CERT_FILE=/own --ulimit core=-1"
    docker.contain("echo $SSL_CERT_FILE > /work/made", flags)
    assert "+/own" in docker.cordon("diff", docker.name).stdout
    assert not (docker.cordon.workspace / "made").exists()


def test_a_containers_other_users_read_the_workspace(docker):
    flags = "-v $PWD:/work -u 101 --cap-add SYS_NICE"
    assert docker.contain("cat /work/compose.yaml", flags).stdout == PROJECT["compose.yaml"]


@pytest.mark.parametrize("buildkit", [0, 1])
def test_a_built_image_has_no_trace_of_the_ca(docker, buildkit):
    steps = f"""FROM {IMAGE}
        RUN grep -q 'BEGIN CERT' {BUNDLE} && echo '# added {buildkit}' >> {BUNDLE}
        RUN cp {BUNDLE} /tmp/new && mv /tmp/new {BUNDLE} && curl -fsS https://files.test/
    """
    docker(f"DOCKER_BUILDKIT={buildkit} docker build -t built -", input=steps)
    said = docker(f"docker cp $(docker create built sh):{BUNDLE} - | tar -xO").stdout
    assert said == f"# the image's own\n# added {buildkit}\n"
    assert "cordon" not in docker("docker inspect built; docker history built").stdout.lower()


def test_exec_runs_inside_the_container_which_leaves_no_process(docker):
    said = docker(f"""
        docker run -d --name job {IMAGE} sh -c 'sleep 4321 & sleep 4322' > /dev/null
        echo typed | docker exec -i -u 70:71 -w /tmp -e KEY=value job sh -c 'cat; id -u; id -g
            pwd; echo $KEY; ps | grep -c "0 *sleep 4321$"; exit 7' || echo $?
        docker exec -t job tty
        docker exec job absent > /dev/null || echo $?
        pgrep -c -f '^sleep 4321'""")
    expected = ["typed", "70", "71", "/tmp", "value", "1", "7", "/dev/pts/0", "126", "1"]
    assert said.stdout.split() == expected
    docker("docker rm -f job; ! pgrep -f '^sleep 4321'")


def test_images_and_volumes_survive_a_restart_and_the_pids_limit_holds(new_machine, upstream):
    cordon = new_machine("gvisor")
    cordon.commit(PROJECT)
    script = f"""set -e; {INSTALL}
        if sudo dockerd 2> /dev/null; then exit 1; fi
        docker build -q -t api api
        docker network inspect own > /dev/null || docker network create own > /dev/null
        docker run --rm --network own -v kept:/kept api sh -c '
            curl -fsS https://files.test/answer >> /kept/log; cat /kept/log
            mkfifo never; for i in $(seq FORKS); do read line < never & done'"""
    flags = ["--name", "kept", "--pids", 200]
    first = cordon.run(script.replace("FORKS", "10"), *flags, *serve_image(cordon, upstream))
    assert cordon.json("diff", "kept")["changes"] == []
    upstream.requests.clear()
    second = cordon.run(script.replace("FORKS", "1000"), *flags, code=None)
    assert second.stdout.split() == [first.stdout.split()[0], "forty-two" * 2]
    assert [request.host for request in upstream.requests] == ["files.test"]
    assert "can't fork" in second.stderr or "limit of 200 processes" in second.stderr


def test_a_box_says_what_it_lacks(new_machine):
    cordon = new_machine("gvisor")
    image = cordon.own(write_layout(cordon.root / "image", small_image()))
    script = f"""exec 2>&1; docker ps; echo "exit $?"
        {ENGINE}/usr/bin/docker ps
        sudo mkdir -p /usr/sbin
        printf '#!/bin/sh\\necho out of order; exit 1' | sudo tee /usr/sbin/dockerd > /dev/null
        sudo chmod +x /usr/sbin/dockerd; {ENGINE}/usr/bin/docker ps"""
    said = cordon.run(script, "--containers", "--image", image, *lend_engine(), code=1).stdout
    no_client, code, no_engine, broken = said.splitlines()
    assert "no docker; install it with `sudo apt-get" in no_client and code == "exit 127"
    assert "no container engine" in no_engine and "docker.io" in no_engine
    assert broken.endswith("/run/docker.log ends with: out of order")


def test_a_box_without_the_switch_has_no_engine(new_machine):
    cordon = new_machine("gvisor")
    script = "test -S /var/run/docker.sock"
    cordon.run(script, "--containers")
    cordon.run(script, "--sudo", code=1)


@pytest.mark.parametrize("tier", os.environ.get("CORDON_CONTAINER_TIERS", "").split())
def test_a_virtual_machine_runs_a_project(new_guest, upstream, tier):
    """Only on request: emulated, it takes minutes, and a busy machine runs dockerd out of time."""
    cordon = new_guest(tier)
    cordon.commit(PROJECT)
    for name, source in host_programs(PROGRAMS).items():
        if name.startswith("usr/lib/"):
            cordon.write(f"libraries/{source.name}", source.read_bytes())
    script = f"""set -e; {INSTALL}
        sudo cp -n libraries/* /usr/lib/x86_64-linux-gnu/; chmod +x site/cgi-bin/ask
        docker compose up --build --detach --quiet-pull >&2
        curl -fsS --retry 9 --retry-all-errors localhost/cgi-bin/ask
        docker run --rm {IMAGE} sh -c 'mkfifo never
            for i in $(seq 300); do read line < never & done' 2>&1 || true"""
    said = cordon.run(script, "--pids", 250, *serve_image(cordon, upstream), timeout=900).stdout
    assert said.startswith("forty-two") and "can't fork" in said
