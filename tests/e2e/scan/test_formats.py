"""What `cordon scan` makes of each format's ways to say a thing."""

import json

import pytest
from harness.scanning import DEFAULTS, refusal, rules, scan

SOCKET = "engine-socket"
WRITABLE = "host-bind-writable"
SENSITIVE = "host-bind-sensitive"
PRIVILEGED_POD = {"containers": [{"name": "c", "securityContext": {"privileged": True}}]}


def services(cordon, cases, **top):
    """Scans one service for each case, and gives each one's rules."""
    named = {str(index): {"image": "x"} | case for index, case in enumerate(cases)}
    report = scan(cordon, "compose.yaml", {"services": named} | top)
    return [rules(report, name) for name in named]


def test_compose_settings(cordon):
    cases = [
        ({"privileged": "Yes"}, {"privileged"}),
        ({"privileged": False}, set()),
        ({"privileged": "${P:-false}"}, set()),
        ({"privileged": "${P-${Q:-true}}"}, {"privileged"}),
        ({"privileged": "${P}"}, {"unknown-value"}),
        ({"network_mode": "${MODE:?set it}"}, {"unknown-value"}),
        ({"pid": " host "}, {"host-pid"}),
        ({"ipc": "host"}, {"host-namespace"}),
        ({"pid": "service:other"}, set()),
        ({"devices": ["/dev/sda:/dev/sda"]}, {"host-device"}),
        ({"security_opt": ["apparmor=unconfined"]}, {"protection-disabled"}),
        ({"security_opt": ["seccomp=strict.json"]}, set()),
        ({"use_api_socket": True}, {SOCKET}),
        ({"provider": {"type": "tool"}}, {"host-command"}),
        ({"post_start": [{"command": "x", "privileged": True}]}, {"privileged"}),
        ({"user": "${UID}:${GID}"}, set()),
        ({"user": "0:1000"}, set()),
        ({"security_opt": ["no-new-privileges:false"]}, set()),
        ({"environment": {"DB_PASSWORD": "${P:-hunter2}"}}, {"secret-in-env"}),
        ({"environment": {"DB_PASSWORD": "pa$$word"}}, {"secret-in-env"}),
        ({"environment": {"DB": "db://me:hunter2@${HOST}/x"}}, {"secret-in-env"}),
        ({"environment": {"X": "ghp_madeup0123456789"}}, {"secret-in-env"}),
        ({"environment": {"DB_PASSWORD": "${P}", "API_KEY": None}}, {"secret-passed"}),
        ({"environment": ["API_KEY"]}, {"secret-passed"}),
        ({"environment": ["ALLOW_EMPTY_PASSWORD=yes", "TOKEN=", "U=http://a:80/@x"]}, set()),
    ]
    found = services(cordon, [case for case, _ in cases])
    assert found == [DEFAULTS | expected for _, expected in cases]


def test_compose_volumes(cordon):
    cases = [
        ("data:/data", set()),
        ("/data", set()),
        ("./src:/src", {WRITABLE}),
        ("./src:/src:z,ro", set()),
        ("${PWD}:/src:rw", {WRITABLE}),
        ("C:\\src:/src:ro", set()),
        ("/var/run/:/r:ro", {SOCKET}),
        ("//run/./x/../containerd:/r:ro", {SOCKET}),
        ("${XDG_RUNTIME_DIR}/podman:/r:ro", {SOCKET}),
        ("${SOCKET}:/var/run/docker.sock:ro", {SOCKET}),
        ("/run/flannel:/r:ro", set()),
        ("/:/host:ro", {SOCKET, SENSITIVE}),
        ("~/.ssh:/k:ro", {SENSITIVE}),
        ("/home/me/.aws/config:/k:ro", {SENSITIVE}),
        ("/etc/localtime:/etc/localtime:ro", set()),
        ("disguised:/d", {WRITABLE}),
        ({"type": "bind.", "source": "/srv", "target": "/a"}, {WRITABLE}),
        ({"type": "bind", "source": "./a", "target": "/a"}, {WRITABLE}),
        ({"type": "bind", "source": "./a", "target": "/a", "read_only": True}, set()),
        ({"type": "volume", "source": "data", "target": "/a"}, set()),
        ({"type": "tmpfs", "target": "/a"}, set()),
    ]
    volumes = {"disguised": {"driver_opts": {"type": "none", "o": "bind", "device": "/srv"}}}
    found = services(cordon, [{"volumes": [case]} for case, _ in cases], volumes=volumes)
    assert found == [DEFAULTS | expected for _, expected in cases]


def test_only_system_folders_cap_the_grade(cordon):
    system = ["/", "/etc/cron.d", "/usr/", "~", "$HOME", "/root", "/home/me", "/srv/../boot"]
    system += ["~/../..", "../../../../../etc", "/var/lib/docker"]
    ordinary = [".", "../..", "./etc", "/etcetera", "/srv/x", "~/project", "/var/lib/app", "$DATA"]
    named = {path: {"image": "x", "volumes": [f"{path}:/x"]} for path in system + ordinary}
    report = scan(cordon, "compose.yaml", {"services": named})
    assert {w["name"] for w in report["workloads"] if w["grade"] == "F"} == set(system)


def test_compose_egress_needs_every_network_internal(cordon):
    networks = {"in": {"internal": True}, "out": None}
    cases = [{"networks": ["in"]}, {"networks": {"in": None}}, {"network_mode": "none"}]
    cases += [{"networks": ["in", "out"]}, {}]
    found = services(cordon, cases, networks=networks)
    assert ["open-egress" in each for each in found] == [False, False, False, True, True]


def test_own_keys_beat_merged_ones_and_the_first_merge_wins(cordon):
    text = """
x-a: &a {image: x, privileged: true}
x-b: &b {privileged: false, pid: host}
services:
  own: {privileged: false, <<: *a}
  first: {<<: [*a, *b]}
  second: {<<: [*b, *a]}
  whole: *a
"""
    report = scan(cordon, "compose.yaml", text)
    found = [rules(report, name) - DEFAULTS for name in ("own", "first", "second", "whole")]
    assert found == [set(), {"privileged", "host-pid"}, {"host-pid"}, {"privileged"}]


def test_compose_takes_values_from_dotenv_and_not_from_the_caller(cordon):
    cordon.write("compose.yaml", "services: {a: {image: x, privileged: '${P:-false}'}}")
    assert "privileged" not in rules(cordon.json("scan", ".", env={"P": "true"}))
    cordon.write(".env", '# note\nexport Q="true"\r\nP=${Q} # why\n')
    assert "privileged" in rules(cordon.json("scan", "."))


def test_compose_follows_extends_and_include(cordon):
    cordon.write("lib/base.yaml", "services:\n  base:\n    image: x\n    privileged: true\n")
    cordon.write("lib/more.yaml", "services: {more: {image: x, pid: host}}")
    text = """
include: [lib/more.yaml]
services:
  child: {extends: {file: lib/base.yaml, service: base}}
  tamed: {extends: child, privileged: false}
"""
    report = scan(cordon, "compose.yaml", text)
    found = [
        (f["workload"], f["file"], f["line"])
        for f in report["findings"]
        if f["rule"] not in DEFAULTS
    ]
    assert found == [("child", "lib/base.yaml", 4), ("more", "lib/more.yaml", 1)]


def test_override_lies_on_top_of_the_main_file(cordon):
    cordon.write("compose.yaml", "services: {a: {image: x, user: me, cap_drop: [ALL]}}")
    report = scan(cordon, "compose.override.yaml", "services: {a: {cap_drop: !reset []}}")
    assert rules(report) == DEFAULTS - {"root-user"}


def manifest(kind, **fields):
    return {"apiVersion": "example/v1", "kind": kind, "metadata": {"name": "n"}} | fields


def test_every_workload_kind_in_documents_and_lists(cordon):
    template = {"template": {"spec": PRIVILEGED_POD}}
    kinds = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"]
    step = PRIVILEGED_POD["containers"][0] | {"image": "x"}
    objects = [
        *(manifest(kind, spec=template) for kind in kinds),
        manifest("Pod", spec=PRIVILEGED_POD),
        manifest("PodTemplate", **template),
        manifest("CronJob", spec={"jobTemplate": {"spec": template}}),
        manifest("Cluster", spec={"groups": [{"podTemplate": {"spec": PRIVILEGED_POD}}]}),
        manifest("Workflow", spec={"templates": [{"container": step}]}),
        manifest("Task", spec={"steps": [step]}),
    ]
    expected = {f"{each['kind']}/n/c" for each in objects}
    objects.append(manifest("Service", spec={"ports": []}))
    documents = "".join(f"---\n{json.dumps(each)}\n" for each in objects) + "---\n"
    for content in (documents, {"apiVersion": "v1", "kind": "List", "items": objects}):
        report = scan(cordon, "all.yaml", content)
        assert {f["workload"] for f in report["findings"] if f["rule"] == "privileged"} == expected


def test_container_settings_beat_the_pods(cordon):
    mount = {"name": "var", "mountPath": "/m", "readOnly": True}
    spec = {
        "securityContext": {"runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "initContainers": [{"name": "init", "securityContext": {"runAsUser": 0}}],
        "containers": [{"name": "main", "volumeMounts": [mount | {"subPath": "cache"}]}],
        "ephemeralContainers": [{"name": "debug", "volumeMounts": [mount | {"subPath": "run"}]}],
        "volumes": [{"name": "var", "hostPath": {"path": "/var"}}],
    }
    report = scan(cordon, "pod.json", manifest("Pod", spec=spec))
    common = DEFAULTS - {"root-user"} | {"service-account-token"}
    assert rules(report, "Pod/n/main") == common
    assert rules(report, "Pod/n/init") == common | {"root-user"}
    assert rules(report, "Pod/n/debug") == common | {SOCKET}


@pytest.mark.parametrize(
    ("change", "limited"),
    [
        ({}, True),
        ({"egress": [{"ports": [{"port": 53}]}, {"to": [{"podSelector": {}}]}]}, True),
        ({"podSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}, True),
        ({"podSelector": {"matchLabels": {"app": "other"}}}, False),
        ({"policyTypes": ["Ingress"]}, False),
        ({"egress": [{}]}, False),
        ({"egress": [{"to": [{"ipBlock": {"cidr": "0.0.0.0/0"}}]}]}, False),
    ],
)
def test_network_policy_in_another_file(cordon, change, limited):
    pod = manifest("Pod", spec=PRIVILEGED_POD, metadata={"name": "n", "labels": {"app": "a"}})
    spec = {"podSelector": {}, "policyTypes": ["Egress"]} | change
    policy = manifest("NetworkPolicy", spec=spec, apiVersion="networking.k8s.io/v1")
    cordon.write("pod.json", json.dumps(pod))
    cordon.write("policy.json", json.dumps(policy))
    assert ("open-egress" not in rules(cordon.json("scan", "."))) == limited


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"workspaceMount": None}, {WRITABLE}),
        ({"workspaceMount": "src=${localWorkspaceFolder},dst=/w,type=bind,ro"}, set()),
        ({"features": {"r.example/f/docker-in-docker:2": {}}, "privileged": False}, {"privileged"}),
        (
            {"features": {"r.example/f/docker-outside-of-docker@sha256:0": {}}},
            {SOCKET, "protection-disabled"},
        ),
        ({"features": {"r.example/f/node:1": {}}}, set()),
        ({"runArgs": ["--privileged=false", "--name", "host"]}, set()),
        ({"runArgs": ["--init", "--privileged"]}, {"privileged"}),
        ({"runArgs": ["--net", "host"]}, {"host-network"}),
        ({"mounts": ["type=volume,volume-opt=device=/srv,src=v,dst=/s"]}, {WRITABLE}),
        ({"runArgs": ["--name", "${localEnv:USER}"]}, set()),
        ({"runArgs": ["-itv", "/run/docker.sock:/s:ro"]}, {SOCKET}),
        ({"runArgs": ["--mount=type=bind,src=/srv,dst=/s,readonly=false"]}, {WRITABLE}),
        ({"runArgs": ["${localEnv:EXTRA}"]}, {"unknown-value"}),
        ({"mounts": ["src=${localEnv:HOME}${localEnv:USERPROFILE}/.ssh,dst=/k,ro"]}, {SENSITIVE}),
        ({"mounts": ["source=cache-${devcontainerId},target=/c,type=volume"]}, set()),
        ({"remoteEnv": {"API_KEY": "${localEnv:API_KEY}"}}, {"secret-passed"}),
        ({"initializeCommand": {"one": ["make"]}}, {"host-command"}),
        ({"postCreateCommand": "curl http://a.test // , ] ${"}, set()),
    ],
)
def test_devcontainer(cordon, config, expected):
    report = scan(cordon, "devcontainer.json", {"image": "x", "workspaceMount": ""} | config)
    assert rules(report) == DEFAULTS | expected


def test_devcontainer_on_compose(cordon):
    config = {"dockerComposeFile": ["../a.yml", "b.yml"], "service": "app", "remoteUser": "dev"}
    cordon.write("a.yml", "services: {app: {image: x, read_only: true}, db: {image: x}}")
    cordon.write(".devcontainer/devcontainer.json", json.dumps(config))
    assert "cannot read .devcontainer/b.yml" in refusal(cordon, ".devcontainer")
    cordon.write(".devcontainer/b.yml", "services: {app: {pid: host}}")
    report = cordon.json("scan", ".devcontainer/devcontainer.json")
    assert rules(report, "app") == DEFAULTS - {"root-user", "writable-rootfs"} | {"host-pid"}
    assert rules(report, "db") == DEFAULTS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FROM x\n", {"root-user"}),
        ("ARG U=me\nFROM x\nUSER $U\n", {"root-user"}),
        ("ARG U=me\nFROM x\nARG U\nUSER $U\n", set()),
        ("FROM x\nUSER me\nARG T=abc\nENV NPM_TOKEN=$T\n", {"secret-in-env"}),
        ("FROM x\nUSER me\nENV A='${' DB_PASSWORD=a\\$b\n", {"secret-in-env"}),
        ("from x as A\nuser me\nFROM a\n", set()),
        ("FROM x AS a\nUSER me\nFROM y\n", {"root-user"}),
        ("FROM x\nARG U=0\nUSER $U:1\n", {"root-user"}),
        ("FROM x\nUSER $UNKNOWN\n", {"root-user"}),
        ("FROM x\nRUN a \\\n\n  USER me\n", {"root-user"}),
        ("# escape=`\nFROM x\nRUN dir c:\\\nUSER me\n", set()),
        ("FROM x\nCOPY <<-'A' <<B /d/\n\tA\nUSER me\nB\n", {"root-user"}),
        ("FROM x\nRUN echo '<<A' $((1 << 2)) --network=host\nUSER me\n", set()),
        ("FROM x\nUSER me\nENV DB_PASSWORD hunter2\n", {"secret-in-env"}),
        ('FROM x\nUSER me\nARG A="b c" NPM_TOKEN=abc\n', {"secret-in-env"}),
        ("FROM x\nUSER me\nARG T\nENV NPM_TOKEN=$T\n", {"secret-passed"}),
    ],
)
def test_dockerfile(cordon, text, expected):
    assert rules(scan(cordon, "Dockerfile.dev", text)) == expected


def test_inspections_one_a_line_from_podman_and_of_images(cordon):
    podman = {"Name": "p", "OCIRuntime": "runsc", "BoundingCaps": None}
    podman["HostConfig"] = {"Runtime": "oci", "CapDrop": ["CAP_CHOWN"], "NetworkMode": "none"}
    joined = {"Name": "/j", "HostConfig": {"NetworkMode": "none", "Binds": ["/srv:/s"]}}
    joined["NetworkSettings"] = {"Networks": {"bridge": {}}}
    image = {"Id": "sha256:0", "RepoTags": ["i:1"], "RootFS": {}, "Config": {"User": ""}}
    report = scan(cordon, "out", "\n".join(map(json.dumps, [podman, joined, image])))
    assert rules(report, "p") == DEFAULTS - {"shared-kernel", "default-capabilities", "open-egress"}
    assert rules(report, "j") == DEFAULTS | {WRITABLE}
    assert rules(report, "i:1") == {"root-user"}
    assert [w["line"] for w in report["workloads"]] == [1, 2, 3]
