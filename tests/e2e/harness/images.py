"""OCI images, written byte by byte, so that a test can also make a hostile or a damaged one."""

import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

MEDIA = "application/vnd.oci.image."


def layer(entries):
    """A tar of {name: content}: bytes, a host's Path, ("link" or "hard", target), None (folder)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if isinstance(content, tuple):
                info.type = tarfile.SYMTYPE if content[0] == "link" else tarfile.LNKTYPE
                info.linkname, content = content[1], b""
            elif content is None:
                info.type, content = tarfile.DIRTYPE, b""
            elif isinstance(content, Path):
                info.mtime, content = int(content.stat().st_mtime), content.read_bytes()
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


COMPRESSORS = {
    "": lambda tar: tar,
    "+gzip": lambda tar: gzip.compress(tar, 1, mtime=0),
    "+zstd": lambda tar: subprocess.check_output(["zstd", "-1"], input=tar),
}


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Blobs(dict):
    """Contents by their digest. The methods give the descriptor of what they add."""

    def add(self, kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self[digest_of(content)] = content
        return {"mediaType": MEDIA + kind, "digest": digest_of(content), "size": len(content)}

    def add_image(self, layers, env=(), architecture="amd64", compression="+gzip", cmd=None):
        settings = {"Env": list(env)} | ({"Cmd": cmd} if cmd else {})
        config = {"architecture": architecture, "os": "linux", "config": settings}
        config["rootfs"] = {"type": "layers", "diff_ids": [digest_of(one) for one in layers]}
        manifest = {"schemaVersion": 2, "config": self.add("config.v1+json", config)}
        manifest["layers"] = [
            self.add("layer.v1.tar" + compression, COMPRESSORS[compression](one)) for one in layers
        ]
        return self.add("manifest.v1+json", manifest)


def write_layout(folder, layers, tag="latest", **options):
    """Adds an image to the layout in FOLDER, which is made if need be."""
    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    blobs = Blobs()
    entry = blobs.add_image(layers, **options)
    for digest, content in blobs.items():
        (folder / "blobs" / digest.replace(":", "/")).write_bytes(content)
    entry["annotations"] = {"org.opencontainers.image.ref.name": tag}
    index = folder / "index.json"
    others = json.loads(index.read_text())["manifests"] if index.exists() else []
    index.write_text(json.dumps({"schemaVersion": 2, "manifests": [*others, entry]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


def busybox():
    """The entries of a small system, with nothing of the host's but a static BusyBox."""
    names = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    links = {f"bin/{name}": ("link", "busybox") for name in names if name != "busybox"}
    return {"bin/busybox": Path("/bin/busybox"), **links}


def host_programs(paths):
    """The entries of a system that has these files of the host, and the libraries they need."""
    paths = [str(path) for path in paths]
    loaded = [path for path in paths if Path(path).read_bytes()[:4] == b"\x7fELF"]
    needs = subprocess.run(["ldd", *loaded], capture_output=True, text=True, check=False).stdout
    entries = {top: ("link", f"usr/{top}") for top in ("bin", "sbin", "lib", "lib64")}
    for path in paths + re.findall(r"(/\S+) \(0x", needs):
        entries["usr/" + path.removeprefix("/").removeprefix("usr/")] = Path(path)
    return entries
