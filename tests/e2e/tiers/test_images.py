"""--image: an OCI layout or archive as the box's root."""

import fcntl

import pytest
from harness.images import busybox, layer, write_layout
from harness.machine import wait_for

# A sanitizer's runtime cannot be linked statically, so that build's init runs in no image.
pytestmark = pytest.mark.plain_build


def make_image(machine, *extra_layers, name="image", **options):
    layers = [layer(busybox()), *map(layer, extra_layers)]
    return machine.own(write_layout(machine.root / name, layers, **options))


def unpacked(machine):
    return sorted(
        path.parent.name
        for path in machine.state.glob("images/*/rootfs")
        if not path.parent.is_symlink()
    )


def test_an_image_is_the_root(any_box):
    first = {
        "opt/tool/hello": b"#!/bin/sh\necho hello $MARK\n",
        "etc/kept": b"kept\n",
        "etc/gone": b"",
    }
    first["etc/passwd"] = b"image:x:1000:1000::/:/bin/sh\n"
    variables = ["PATH=/opt/tool:/bin", "MARK=image", "HOME=/wrong", "OTHER=image"]
    image = make_image(any_box, first, {"etc/.wh.gone": b""}, env=variables)
    any_box.write("input", "from the workspace\n")
    script = """hello; echo $OTHER $HOME; cat /etc/kept input; whoami; date >output
        for path in /etc/gone /usr/bin/env /etc/debian_version; do ls $path; done
        for path in /bin/new /etc/kept /opt/new; do touch $path && echo wrote; done; true"""
    shown = any_box.run(script, "--image", image, "--env", "OTHER=flag")
    expected = ["hello image", f"flag {any_box.home}", "kept", "from the workspace", "user"]
    assert shown.stdout.splitlines() == expected
    assert "1 file changed" in shown.stderr


def test_an_image_is_unpacked_once_whatever_its_form(cordon):
    image = make_image(cordon, {"etc/mark": b"one"})
    cordon.host(f"tar -C {image} -cf {image}.tar .")
    for source in (image, f"{image}.tar", f"oci:{image}:latest"):
        assert cordon.run("cat /etc/mark", "--image", source).stdout == "one"
    assert len(unpacked(cordon)) == 1
    no_tools = cordon.policy({"engines": {"skopeo": "/nonexistent", "umoci": "/nonexistent"}})
    cordon.run("true", "--image", image, "--policy", no_tools)
    other = make_image(cordon, name="other")
    refusal = cordon.run("true", "--image", other, "--policy", no_tools, code=125).stderr
    assert "install skopeo" in refusal


SAVE = "skopeo --insecure-policy copy -q oci:. docker-archive:../saved:a:b"
ARCHIVES = {
    "docker save": f"{SAVE} && mv ../saved ../archive",
    "gzipped docker save": f"{SAVE} && gzip -1 <../saved >../archive",
    "docker save in zstd": f"{SAVE} && zstd -1 <../saved >../archive",
    "no folder entries": "find . -type f | tar -cf ../archive -T -",
    "gzipped, of another owner": "tar --owner=77 --group=78 -czf ../archive .",
}


@pytest.mark.parametrize("form", ARCHIVES)
def test_each_form_of_archive_is_taken(cordon, form):
    cordon.host(ARCHIVES[form], cwd=make_image(cordon, {"etc/mark": b"packed"}))
    assert cordon.run("cat /etc/mark", "--image", cordon.root / "archive").stdout == "packed"


@pytest.mark.parametrize("compression", ["", "+zstd"])
def test_layers_need_not_be_gzipped(cordon, compression):
    image = make_image(cordon, {"etc/mark": b"layer"}, compression=compression)
    assert cordon.run("cat /etc/mark", "--image", image).stdout == "layer"


def test_a_bad_archive_is_refused_for_its_real_fault(cordon):
    image = make_image(cordon)
    cordon.host(f"""tar -cf plain -C / bin/busybox; cd {image}
        find . -type f | tar -cf - -T - | head -c 99999 >{cordon.workspace}/cut""")
    for name, cause in {"plain": "neither index.json nor", "cut": "unexpected EOF"}.items():
        refusal = cordon.run("true", "--image", name, code=125).stderr
        assert cause in refusal and "subuid" not in refusal


def test_a_tag_chooses_and_a_restarted_box_keeps_its_image(cordon):
    make_image(cordon, {"etc/mark": b"one"}, tag="one")
    image = make_image(cordon, {"etc/mark": b"two"}, tag="two")
    assert "more than one" in cordon.run("true", "--image", image, code=125).stderr
    assert cordon.run("cat /etc/mark", "--image", f"{image}:two", "--name", "a").stdout == "two"
    assert cordon.run("cat /etc/mark", "--image", f"{image}:one").stdout == "one"
    cordon.host(f"rm -r {image}")
    assert cordon("run", "--name", "a", input="cat /etc/mark").stdout == "two"
    assert '"image"' in cordon("audit", "a", "--json").stdout


def flip_a_bit(image):
    blob = max((image / "blobs/sha256").iterdir(), key=lambda path: path.stat().st_size)
    content = bytearray(blob.read_bytes())
    content[len(content) // 2] ^= 1
    blob.write_bytes(content)
    return image


DAMAGE = {
    "missing": lambda image: image / "nowhere",
    "plain folder": lambda image: image / "blobs",
    "plain file": lambda image: image / "oci-layout",
    "no such tag": lambda image: f"{image}:other",
    "changed layer": flip_a_bit,
    "other machine": lambda image: write_layout(image / "x", [layer({})], architecture="s390x"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_image_is_refused(cordon, damage):
    source = DAMAGE[damage](make_image(cordon))
    cordon.own(cordon.root)
    assert str(source) in cordon.run("true", "--image", source, code=125).stderr
    assert unpacked(cordon) == []
    assert cordon.json("ps", "--all") == []


@pytest.mark.parametrize("as_root", [False, True])
def test_layers_write_nothing_outside_the_root(new_machine, as_root):
    machine = new_machine(as_root=as_root)
    outside = machine.write(machine.root / "outside/canary", "untouched").parent
    climb = "../" * 12
    hostile = {
        f"{climb}{outside}/dots": b"x",
        "door": ("link", str(outside)),
        "door/canary": b"x",
        "etc": ("link", str(outside)),
        "var": ("link", f"{climb}{outside}"),
        "control": b"arrived",
    }
    image = make_image(machine, hostile)
    assert machine.run("cat /control", "--image", image).stdout == "arrived"
    assert [path.name for path in outside.iterdir()] == ["canary"]
    assert (outside / "canary").read_text() == "untouched"


def test_scratch_is_an_image_with_nothing_in_it(box):
    box.write("busybox", busybox()["bin/busybox"].read_bytes(), 0o755)
    listed = box("run", "--tier", box.tier, "--image", "scratch", "./busybox", "ls", "/").stdout
    assert "etc" in listed.split()
    assert "usr" not in listed.split()


def test_prune_deletes_the_images_that_no_box_uses(cordon):
    images = [make_image(cordon, {"mark": name.encode()}, name=name) for name in ("kept", "unused")]
    cordon.run("true", "--image", images[0], "--name", "user")
    [kept] = unpacked(cordon)
    cordon.run("true", "--image", images[1], "--rm")
    [unused] = set(unpacked(cordon)) - {kept}
    disks = [cordon.write(cordon.state / f"images/{each}.ext4", "") for each in (kept, unused)]
    assert "images" not in cordon.json("prune", "--older-than", "1h")
    assert f"would delete the image or set-up {unused[:12]}" in cordon("prune", "--dry-run").stderr
    assert len(unpacked(cordon)) == 2
    assert cordon.json("prune") == {"removed": ["user"], "kept": [], "images": [unused]}
    assert [disk.exists() for disk in disks] == [True, False]
    assert cordon.json("prune", "--trash", "--dry-run")["images"] == [kept]
    cordon("restore", "user")
    assert cordon.run("cat /mark", "--name", "user").stdout == "kept"
    cordon("rm", "user")
    cordon("prune", "--trash")
    assert [path.name for path in cordon.state.glob("images/*")] == ["lock"]
    assert cordon.run("cat /mark", "--image", images[1]).stdout == "unused"


def test_prune_leaves_the_image_of_a_box_that_is_being_made(cordon):
    image = make_image(cordon)
    # With this lock taken, a start waits after it has its image and before its box exists.
    with cordon.write(cordon.state / "names.lock", "").open() as names:
        cordon.state.chmod(0o700)
        fcntl.flock(names, fcntl.LOCK_EX)
        start = cordon.start("run", "--tier=process", "--name=a", "--rm", "--image", image, "true")
        wait_for(lambda: unpacked(cordon), "the image")
        assert "images" not in cordon.json("prune")
    assert start.wait() == 0
    assert len(cordon.json("prune")["images"]) == 1
