"""The profiles apt, docker, maven, gradle and conda: their rules, and real clients under them."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile

import pytest
from harness.machine import require

POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
BASE = "<groupId>test.made</groupId><artifactId>base</artifactId><version>1</version>"
DOWNLOADS = {
    "apt": [
        "http://deb.debian.org/debian/pool/main/g/gcc/g%2b%2b_4~1.deb",
        "https://deb.debian.org/debian-security/dists/trixie-security/InRelease",
        "http://ftp.de.debian.org/debian/dists/trixie/InRelease",
        "http://de.archive.ubuntu.com/ubuntu/dists/noble/InRelease",
    ],
    "docker": [
        "https://registry-1.docker.io/v2/",
        "https://auth.docker.io/token?scope=repository:library/debian:pull",
        "https://ghcr.io/v2/o/r/blobs/uploads/",
    ],
    "maven": ["https://repo.maven.apache.org/maven2/a/b/1/b-1.jar"],
    "gradle": [
        "https://repo.maven.apache.org/maven2/a/b/1/b-1.jar",
        "https://plugins.gradle.org/m2/a/b/1/b-1.pom",
        "https://services.gradle.org/distributions/gradle-9.0-bin.zip",
    ],
    "conda": ["https://conda.anaconda.org/conda-forge/noarch/repodata.json.zst"],
}


@pytest.mark.parametrize("profile", DOWNLOADS)
def test_a_profile_allows_downloads_and_nothing_else(cordon, profile):
    for url in DOWNLOADS[profile]:
        cordon("why", "--profile", profile, "GET", url)
        for method in ("POST", "PUT"):
            cordon("why", "--profile", profile, method, url, code=1)
    for url in ("https://salsa.debian.org/someone/x", "https://github.com/o/r/releases/download/f"):
        cordon("why", "--profile", profile, url, code=1)
    system = cordon.json("policy", "show", "--profile", profile)["system"]
    assert system["sudo"] == (profile in ("apt", "docker"))
    assert system["containers"] == (profile == "docker")


def serve(machine, upstream, host, files):
    """Gives the flags that lead HOST to a server of these files. They allow nothing."""

    def answer(request):
        request.reply(files.get(request.path, ""), 200 if request.path in files else 404)

    upstream.on("/", answer, host=host)
    return "--policy", machine.policy({"network": upstream.network(host)})


@pytest.fixture
def central(cordon, upstream):
    pom = POM.format(BASE + "<packaging>pom</packaging>")
    files = {"/maven2/test/made/base/1/base-1.pom": pom}
    return serve(cordon, upstream, "repo.maven.apache.org", files)


@pytest.mark.slow
def test_maven_needs_no_settings(cordon, central):
    require(shutil.which("mvn"), "Maven")
    cordon.write("pom.xml", POM.format(f"<parent>{BASE}</parent><artifactId>app</artifactId>"))
    assert "403" in cordon.run("mvn -B validate", *central, code=1).stdout
    assert "BUILD SUCCESS" in cordon.run("mvn -B validate", *central, "--profile", "maven").stdout


@pytest.mark.skipif("CORDON_GRADLE" not in os.environ, reason="set CORDON_GRADLE to its folder")
@pytest.mark.parametrize("tier", ["process", "gvisor"])
def test_gradle_needs_no_settings(cordon, central, tier):
    folder = os.environ["CORDON_GRADLE"]
    cordon.tier = tier
    build = """repositories { mavenCentral() }; configurations { used }
        dependencies { used 'test.made:base:1@pom' }; println configurations.used.singleFile.name"""
    cordon.write("build.gradle", build)
    script, flags = f"{folder}/bin/gradle -q help", [*central, "--read", folder]
    assert "403" in cordon.run(script, *flags, code=1).stderr
    assert "base-1.pom" in cordon.run(script, *flags, "--profile", "gradle").stdout


def conda_channel():
    index = {"name": "made", "version": "1", "build": "0", "build_number": 0, "depends": []}
    contents = {"info/index.json": json.dumps(index), "info/files": "mark\n", "mark": "installed"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as tar:
        for name, text in contents.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    package = packed.getvalue()
    record = index | {"size": len(package), "sha256": hashlib.sha256(package).hexdigest()}

    def listing(packages):
        return subprocess.check_output(["zstd"], input=json.dumps({"packages": packages}).encode())

    return {
        "/conda-forge/linux-64/repodata.json.zst": listing({"made-1-0.tar.bz2": record}),
        "/conda-forge/noarch/repodata.json.zst": listing({}),
        "/conda-forge/linux-64/made-1-0.tar.bz2": package,
    }


def test_micromamba_needs_no_settings(box, upstream):
    require(program := shutil.which("micromamba"), "micromamba")
    box.env["PATH"] += f":{os.path.dirname(program)}"
    flags = serve(box, upstream, "conda.anaconda.org", conda_channel())
    script = "micromamba create -y -p ~/env -c conda-forge made >&2 && cat ~/env/mark"
    assert "refused" in box.run(script, *flags, "--read", program, code=1).stderr
    assert box.run(script, *flags, "--profile", "conda").stdout == "installed"


def test_init_proposes_them(cordon):
    cordon.commit(dict.fromkeys(["pom.xml", "build.gradle.kts", "environment.yml"], ""))
    cordon("init")
    cordon("trust")
    for profile in ("gradle", "conda"):
        cordon("why", DOWNLOADS[profile][-1])
