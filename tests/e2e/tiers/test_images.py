"""--image: an OCI layout or archive as the box's root."""

import pytest
from harness.images import busybox, layer, write_layout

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


def test_what_docker_saves_is_taken_too(cordon):
    image = make_image(cordon, {"etc/mark": b"saved"})
    cordon.host(f"skopeo --insecure-policy copy oci:{image} docker-archive:{image}.tar:a:b")
    assert cordon.run("cat /etc/mark", "--image", f"{image}.tar").stdout == "saved"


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
